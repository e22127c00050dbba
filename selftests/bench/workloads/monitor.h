/* SPDX-License-Identifier: GPL-2.0-only */
/* A mutex with two conditions, used in the way that is fastest for each implementation. */
#ifndef BENCH_MONITOR_H
#define BENCH_MONITOR_H

#include "bench.h"

struct monitor {
	struct object mutex;
	struct object conds[2];
};

static inline void monitor_init(const struct run *run, struct monitor *monitor)
{
	const struct implementation *impl = run->impl;

	MUST_SUCCEED(impl->init(&monitor->mutex, 1, run->bench_case->processes));
	for (int i = 0; impl->cond_init && i < 2; i++)
		MUST_SUCCEED(impl->cond_init(&monitor->conds[i], run->bench_case->processes));
}

/* NOLINTBEGIN(clang-analyzer-core.CallAndMessage): as in loops.h. */

static __always_inline void monitor_enter(const struct implementation *impl,
					  struct monitor *monitor)
{
	MUST_SUCCEED(impl->acquire(&monitor->mutex));
}

/* Wait on the condition with index @cond until @ready(@arg) returns true. */
static __always_inline void monitor_await(const struct implementation *impl,
					  struct monitor *monitor, int cond,
					  bool (*ready)(void *arg), void *arg)
{
	while (!ready(arg)) {
		if (impl->await)
			impl->await(&monitor->mutex, ready, arg);
		else
			MUST_SUCCEED(impl->wait(&monitor->conds[cond], &monitor->mutex));
	}
}

/* Unlock the mutex, and call @wake, if it is not null, on the condition with index @cond. */
static __always_inline void monitor_leave(const struct implementation *impl,
					  struct monitor *monitor, int cond,
					  int (*wake)(void *cond))
{
	if (wake && !impl->signal_after_unlock)
		MUST_SUCCEED(wake(&monitor->conds[cond]));
	MUST_SUCCEED(impl->release(&monitor->mutex));
	if (wake && impl->signal_after_unlock)
		MUST_SUCCEED(wake(&monitor->conds[cond]));
}

/* NOLINTEND(clang-analyzer-core.CallAndMessage) */

#endif /* BENCH_MONITOR_H */
