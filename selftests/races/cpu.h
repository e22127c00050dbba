/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_CPU_H
#define SELFTESTS_CPU_H

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>

/* Bind the calling thread to @cpu, at the lowest priority of @policy.  Returns 0 or an errno. */
static inline int bind_to_cpu(int cpu, int policy)
{
	struct sched_param param = { .sched_priority = sched_get_priority_min(policy) };
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || sched_setscheduler(0, policy, &param))
		return errno;
	return 0;
}

/* Set *@running, and stay runnable until it is cleared. If @yields is true, keep yielding. */
static inline int keep_running(atomic_bool *running, bool yields)
{
	atomic_store(running, true);
	while (atomic_load(running))
		if (yields)
			sched_yield();
	return 0;
}

#endif
