/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/* Internal: this file is the only source of the release number.  The build reads it too. */
#ifndef _UAPI_LINUX_AQS_VERSION_H
#define _UAPI_LINUX_AQS_VERSION_H

/* <linux/aqs_version.h> defines the number of the release that the headers belong to. */
#define AQS_VERSION_MAJOR 0
#define AQS_VERSION_MINOR 2
#define AQS_VERSION_PATCH 0

#endif /* _UAPI_LINUX_AQS_VERSION_H */
