/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_BASELINE_H
#define BENCH_BASELINE_H

#include <errno.h>
#include <stdint.h>

static inline int baseline_cas(void *word)
{
	return __sync_bool_compare_and_swap((uint64_t *)word, 0, 1) ? 0 : EBUSY;
}

static inline int baseline_store(void *word)
{
	__atomic_store_n((uint64_t *)word, 0, __ATOMIC_RELEASE);
	return 0;
}

/* The same two operations, as calls into libbaseline.so. */
int baseline_lock(void *word);
int baseline_unlock(void *word);

#endif /* BENCH_BASELINE_H */
