/* SPDX-License-Identifier: MIT */
/* The connection to the kernel module. */
#ifndef AQS_DEVICE_H
#define AQS_DEVICE_H

#include "atomic.h"

#pragma GCC visibility push(hidden)

/* Returns @pointer in the form that the ioctl ABI uses for addresses. */
static inline __u64 to_address(const void *pointer)
{
	return (uintptr_t)pointer;
}

/*
 * Returns a verified descriptor of the device, or a negative number if there is none.  If @page is
 * active, this reopens the device when necessary and caches the result.  It may change errno.
 */
int aqs_get_descriptor(struct aqs_thread_page *page);

/*
 * Send an AQS_IOC_* request to the module.  @page is the calling thread's page, which need not be
 * active.  Returns the request's result or a negative errno, and preserves errno.
 */
[[nodiscard]] int aqs_send_request(struct aqs_thread_page *page, unsigned long request,
				   const void *arg);

/* libaqs-hosted sets this when the process creates its first poll descriptor. */
extern bool aqs_hosted_has_pollers;

#pragma GCC visibility pop

#endif /* AQS_DEVICE_H */
