// SPDX-License-Identifier: GPL-2.0-only
/* Replaces lib/core/device.c: a request is a function call into the module's code. */
#include "../lib/core/device.h"
#include "request.h"

const struct aqs_device_page *aqs_internal_device_page = &aqs_port_device_page;
bool aqs_hosted_has_pollers;

int aqs_get_descriptor(struct aqs_thread_page *page)
{
	return -1;
}

int aqs_send_request(struct aqs_thread_page *page, unsigned long request, const void *arg)
{
	int saved_errno = errno, ret;

	if (request == AQS_IOC_POLLFD)
		store_relaxed(&aqs_hosted_has_pollers, true);
	ret = aqs_port_run_request(request, arg);
	errno = saved_errno;
	return ret;
}
