/* SPDX-License-Identifier: GPL-2.0-only */
/* Included before each source file of aqsctl-next, to override its ABI version. */
#include <linux/aqs.h>

#undef AQS_ABI_VERSION
#define AQS_ABI_VERSION 1000
