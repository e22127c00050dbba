/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The constants that affect only speed.  spin.c, wait.c and waiter.c describe the policies that
 * use them, and `make bench-quick` measures their effect on real cores.
 */
#ifndef AQS_MODULE_TUNING_H
#define AQS_MODULE_TUNING_H

#include <linux/ktime.h>

/* The maximum time that a waiter spins before it sleeps: a few times the cost of a sleep. */
#define AQS_SPIN_NS (50 * NSEC_PER_USEC)

/* Leases that begin less than this far apart are frequent enough for an early wake-up. */
#define AQS_EARLY_WAKEUP_WINDOW_NS (4 * AQS_SPIN_NS)

/* In a fair queue with more waiters, waking the head is faster than yielding to it. */
#define AQS_MAX_FAIR_YIELDERS 8

/* A task that runs for longer than the scheduler's shortest slice counts as CPU-bound. */
#define AQS_CPU_BOUND_NS (700 * NSEC_PER_USEC)

/* Yields may cost a CPU AQS_LOSS_BURST_NS at once, and then 1/AQS_LOSS_RATIO of its time. */
#define AQS_LOSS_BURST_NS (32 * NSEC_PER_MSEC)
#define AQS_LOSS_RATIO	  32

/* A longer delay after a yield is more likely to mean that the whole machine was paused. */
#define AQS_MAX_LOSS_NS (250 * NSEC_PER_MSEC)

#endif /* AQS_MODULE_TUNING_H */
