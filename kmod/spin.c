// SPDX-License-Identifier: GPL-2.0-only
/*
 * The policy for spinning and yielding before a sleep.
 *
 * A waiter that has its CPU to itself may spin.  On an oversubscribed CPU it may yield
 * instead.  Threads that wait for each other in quick succession spend most of their time
 * leaving and rejoining the run queue, whereas a waiter that yields stays on the run queue
 * and needs no wake-up.  Progress never depends on yielding: the waiter sleeps afterwards.
 *
 * The risk is a yield to a CPU-bound task, which then runs for its whole time slice.  A
 * sleeping waiter would have preempted that task on wake-up.  Therefore a wait with a
 * deadline never yields, and yielding is disabled on a CPU that has lost time in this way
 * for long enough to keep the loss a small fraction of the total.
 */
#include <linux/percpu.h>
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>

#include "module.h"

/*
 * When a waiter last ran on this CPU, and when waiters may yield on it again.  Both are
 * hints, so it does not matter if a thread migrates between two accesses.
 */
static DEFINE_PER_CPU(ktime_t, last_waiter_time);
static DEFINE_PER_CPU(ktime_t, yield_disabled_until);

/* Pauses for one iteration of a spin loop, and returns whether to run another. */
bool aqs_continue_spinning(struct aqs_thread *self, ktime_t spin_deadline)
{
	cpu_relax();
	return !READ_ONCE(self->woken) && !need_resched() && !signal_pending(current) &&
	       ktime_before(ktime_get(), spin_deadline);
}

/* Returns true if no other task needs this CPU, and another CPU exists to run the waker. */
bool aqs_cpu_is_uncontended(void)
{
	return single_task_running() && num_online_cpus() > 1;
}

/* Tells user space whether spinning on this CPU would delay other tasks. */
void aqs_update_oversubscribed(struct aqs_thread *self)
{
	WRITE_ONCE(self->page->oversubscribed, !aqs_cpu_is_uncontended());
}

/* Takes @lost_ns from this CPU's token bucket. */
static void charge_lost_time(ktime_t now, s64 lost_ns)
{
	ktime_t start = now - AQS_LOSS_RATIO * AQS_LOSS_BURST_NS;
	s64 delay_ns = AQS_LOSS_RATIO * min_t(s64, lost_ns, AQS_MAX_LOSS_NS);

	start = max(start, this_cpu_read(yield_disabled_until));
	this_cpu_write(yield_disabled_until, start + delay_ns);
}

/*
 * Waking many threads can take as long as a time slice.  It is the work that the yielding
 * threads are waiting for, so it must not be charged as time lost to a CPU-bound task.
 */
void aqs_record_batch_wakeup(void)
{
	this_cpu_write(last_waiter_time, ktime_get());
}

/* Returns whether it yielded.  *@now is the current time, and is updated after a yield. */
static bool try_yield_cpu(ktime_t *now)
{
	ktime_t start_time = *now, last_time;

	this_cpu_write(last_waiter_time, *now);
	if (current->policy != SCHED_NORMAL || single_task_running() ||
	    *now < this_cpu_read(yield_disabled_until))
		return false;

	yield();
	*now = ktime_get();
	last_time = this_cpu_xchg(last_waiter_time, *now);
	/* After a migration, the new CPU's timestamp may be older than this yield. */
	last_time = max(last_time, start_time);
	if (*now - last_time > AQS_CPU_BOUND_NS)
		charge_lost_time(*now, *now - last_time);
	return true;
}

/* Yields repeatedly until @self is woken or has used AQS_SPIN_NS of CPU time. */
void aqs_yield_until_woken(struct aqs_thread *self)
{
	u64 start_runtime = current->se.sum_exec_runtime;
	ktime_t now = ktime_get();

	while (!READ_ONCE(self->woken) && !signal_pending(current) &&
	       current->se.sum_exec_runtime - start_runtime < AQS_SPIN_NS && try_yield_cpu(&now))
		;
}

int aqs_ioctl_yield(struct aqs_thread *self)
{
	ktime_t now = ktime_get();

	aqs_update_oversubscribed(self);
	return try_yield_cpu(&now);
}
