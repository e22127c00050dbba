/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The part of the kernel's API that the module's portable files use, for user space.
 *
 * The build includes this header ahead of each of those files, and makes the kernel headers that
 * they name empty.  Each name below has the contract that the kernel documents for it.  Functions
 * with external linkage have the prefix aqs_port_, because a static link exposes them.
 */
#ifndef AQS_HOSTED_KERNEL_H
#define AQS_HOSTED_KERNEL_H

#include "kernel/base.h"
#include "kernel/atomic.h"
#include "kernel/list.h"
#include "kernel/lock.h"
#include "kernel/sched.h"
#include "kernel/memory.h"
#include "kernel/work.h"
#include "kernel/file.h"

#endif /* AQS_HOSTED_KERNEL_H */
