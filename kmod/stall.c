// SPDX-License-Identifier: GPL-2.0-only
/*
 * Detecting a stalled thread: one that would not run even if its CPU had nothing else to do.
 *
 * A thread is stalled if it is stopped, traced, frozen, in an interruptible sleep outside this
 * module, or throttled by a bandwidth limit.  A thread that is preempted, or is in an
 * uninterruptible sleep, continues without outside help, and so is not stalled.
 *
 * The test does not use elapsed time, so it is not misled by a virtual CPU that the host has
 * preempted.  Its result can be outdated at once, so no exclusion may depend on it.
 */
#include <linux/cgroup.h>
#include <linux/sched/stat.h>
#include <linux/smp.h>

#include "module.h"

/* The value of task_struct.on_rq that the scheduler's private header calls TASK_ON_RQ_QUEUED. */
#define ON_RQ_QUEUED 1

struct throttle_query {
	struct task_struct *task;
	bool throttled;
};

/* Returns whether @task is stopped by a signal, a debugger or either cgroup freezer. */
bool aqs_task_is_stopped(struct task_struct *task)
{
	if (task_is_stopped_or_traced(task) || (READ_ONCE(task->__state) & TASK_FROZEN))
		return true;
	/* The task may freeze or thaw right after the check, so a lock would not help. */
	return data_race(cgroup_task_frozen(task));
}

/* Returns whether the scheduler has no task for this CPU, other than the current one. */
static bool has_no_waiting_task(void)
{
	if (!is_idle_task(current))
		return single_task_running() && !need_resched();
	/* A polling idle loop gets no interrupt: need_resched() is what makes it run this call. */
	return !single_task_running() && !(in_hardirq() && need_resched());
}

static void handle_throttle_ipi(void *arg)
{
	struct throttle_query *query = arg;
	struct task_struct *task = query->task;

	query->throttled = task != current && task_is_running(task) &&
			   READ_ONCE(task->on_rq) == ON_RQ_QUEUED &&
			   task_cpu(task) == smp_processor_id() && has_no_waiting_task();
}

/*
 * The scheduler does not export whether a task is throttled.  Such a task is runnable and
 * queued on a CPU, but that CPU does not count it, which only the CPU itself can observe.
 */
static bool is_task_throttled(struct task_struct *task)
{
	struct throttle_query query = { .task = task };

	smp_call_function_single(task_cpu(task), handle_throttle_ipi, &query, true);
	return query.throttled;
}

static bool sample_thread_stall(struct aqs_thread *thread)
{
	struct task_struct *task = thread->task;

	/* A CPU completes a remote wake-up when it is next interrupted. */
	if (READ_ONCE(task->__state) == TASK_WAKING)
		aqs_fence_thread(thread);
	if (aqs_task_is_stopped(task))
		return true;
	if (READ_ONCE(task->__state) & TASK_INTERRUPTIBLE)
		return !rcuwait_active(&thread->sleep);
	return is_task_throttled(task);
}

/*
 * Returns whether @thread is stalled.  A single sample can be wrong while the thread migrates
 * or is woken, or while an idle CPU is about to schedule, so two must agree.
 */
bool aqs_thread_is_stalled(struct aqs_thread *thread)
{
	if (!sample_thread_stall(thread))
		return false;
	return sample_thread_stall(thread);
}
