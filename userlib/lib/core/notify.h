/* SPDX-License-Identifier: MIT */
/*
 * Requests that make the module wake other threads.  Their errors are ignored, because the change
 * that they report has already taken effect and cannot be undone.
 *
 * When the module wakes the head of a wait queue, it can grant that waiter a lease: the waiter
 * stays queued, and the waiters behind it sleep on, while it tries to acquire.  The waiter must
 * then either resume its wait or end the lease.
 */
#ifndef AQS_NOTIFY_H
#define AQS_NOTIFY_H

#include "thread.h"

#pragma GCC visibility push(hidden)

/* Have the module check the waiters for @object's value.  It does not access @object. */
static inline void aqs_notify_value_change(const void *object)
{
	(void)aqs_call_device(AQS_IOC_WAKE, object);
}

/*
 * Call this after an acquisition that may have made a predicate on @object false.  The module
 * evaluates a predicate whenever its descriptor is polled, but libaqs-hosted has to be told.
 */
static inline void aqs_refresh_pollers(const struct aqs_object *object)
{
#ifdef AQS_HOSTED
	if (unlikely(load_seq_cst(&aqs_hosted_has_pollers)) && load_seq_cst(&object->wake))
		aqs_notify_value_change(object);
#endif
}

/* End the lease on @object that the caller has in wait slot @slot. */
void aqs_end_lease_now(const struct aqs_object *object, unsigned int slot);

/* End that lease when the caller releases @object.  A thread can defer only one lease at a time. */
void aqs_end_lease_on_release(const struct aqs_object *object, unsigned int slot);

#pragma GCC visibility pop

#endif /* AQS_NOTIFY_H */
