// SPDX-License-Identifier: GPL-2.0-only
/*
 * Executing a memory barrier in another thread, by interrupting its CPU.
 *
 * This lets the fast paths in user space omit their own barriers.  membarrier() uses the
 * same technique, but cannot target one thread and is not exported.  Barriers (A) and (B)
 * are those of the timeline in owner_waiters.c.
 */
#include <linux/smp.h>

#include "module.h"

/*
 * Returns the CPU to interrupt for @thread, or -1 if no interrupt is needed.  A task that
 * is neither on a run queue nor running has passed a barrier in the scheduler since its
 * last store, and will pass another before its next load.  The caller has executed (A).
 */
int aqs_get_cpu_to_fence(const struct aqs_thread *thread)
{
	struct task_struct *task = thread->task;

	if (task == current)
		return -1;
#ifdef CONFIG_SMP
	/* Read on_rq before on_cpu, as try_to_wake_up() does. */
	if (smp_load_acquire(&task->on_rq) || smp_load_acquire(&task->on_cpu))
		return task_cpu(task);
#endif
	return -1;
}

static void handle_fence_ipi(void *unused)
{
	smp_mb(); /* Orders the accesses of the interrupted thread. */
}

/* Executes a full barrier on each of @cpus.  The caller has executed (A). */
void aqs_fence_cpus(const struct cpumask *cpus)
{
	on_each_cpu_mask(cpus, handle_fence_ipi, NULL, true);
	smp_mb(); /* (B) */
}

/* Acts as a full barrier in the caller and in @thread, whether or not @thread is running. */
void aqs_fence_thread(const struct aqs_thread *thread)
{
	int cpu;

	smp_mb(); /* (A) */
	cpu = aqs_get_cpu_to_fence(thread);
	if (cpu >= 0)
		smp_call_function_single(cpu, handle_fence_ipi, NULL, true);
	smp_mb(); /* (B) */
}
