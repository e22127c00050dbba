/* SPDX-License-Identifier: GPL-2.0-only */
/* The entry point of the port layer, which the library calls instead of ioctl(). */
#ifndef AQS_HOSTED_REQUEST_H
#define AQS_HOSTED_REQUEST_H

#include <linux/aqs.h>

extern struct aqs_device_page aqs_port_device_page;

/* Runs an AQS_IOC_* request.  Returns its result or a negative errno, and may change errno. */
int aqs_port_run_request(unsigned long cmd, const void *arg);

#endif /* AQS_HOSTED_REQUEST_H */
