// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sleeping and waking.  Every wait in the module is a loop of this form:
 *
 *	aqs_prepare_to_sleep();
 *	if (the awaited event has happened)
 *		return;
 *	aqs_sleep_until_woken();
 *
 * A thread that causes the event wakes the sleeper afterwards.  A wake-up only makes the
 * sleeper run the loop again, so a spurious one is harmless.
 */
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>

#include "module.h"
#include "trace.h"

/* Terminates a struct aqs_wake_q, because a NULL wake_q_next means "not on any list". */
#define AQS_WAKE_Q_TAIL ((struct aqs_thread *)1)

/* Runs the stall timers.  main.c creates and destroys it. */
struct workqueue_struct *aqs_stall_workqueue;

/*
 * Starts the stall timer of @queue, whose head is awake, if another waiter is behind the head.
 * The timer expires after one to two jiffies.  The caller need not hold queue->lock.
 */
void aqs_arm_stall_timer(struct aqs_wait_queue *queue)
{
	/* Pairs with add_to_active_count(), so that stall_work has been initialized. */
	if (smp_load_acquire(&queue->nr_active) > 1 && !delayed_work_pending(&queue->stall_work))
		queue_delayed_work(aqs_stall_workqueue, &queue->stall_work, 1);
}

/* Adds @thread to @wake_q.  Returns false if it is already on this list or another. */
static bool aqs_wake_q_add(struct aqs_wake_q *wake_q, struct aqs_thread *thread)
{
	if (cmpxchg(&thread->wake_q_next, NULL, wake_q->first ?: AQS_WAKE_Q_TAIL))
		return false;
	refcount_inc(&thread->refs);
	wake_q->first = thread;
	return true;
}

/* Removes the first thread from @wake_q, and returns the list's reference to it or NULL. */
static struct aqs_thread *aqs_wake_q_pop(struct aqs_wake_q *wake_q)
{
	struct aqs_thread *next, *thread = wake_q->first;

	if (!thread)
		return NULL;
	next = xchg(&thread->wake_q_next, NULL);
	wake_q->first = next == AQS_WAKE_Q_TAIL ? NULL : next;
	return thread;
}

static void aqs_wake_up_q(struct aqs_wake_q *wake_q)
{
	struct aqs_thread *thread;
	unsigned int nr_woken = 0;

	while ((thread = aqs_wake_q_pop(wake_q))) {
		nr_woken += rcuwait_wake_up(&thread->sleep);
		aqs_thread_put(thread);
	}
	if (nr_woken > 1)
		aqs_record_batch_wakeup();
}

static void set_woken_flag(struct aqs_thread *thread)
{
	/*
	 * Pairs with aqs_prepare_to_sleep(): if that overwrites this store, the check that
	 * follows it sees the event that this wake-up was for.
	 */
	smp_store_release(&thread->woken, true);
}

void aqs_wake_thread(struct aqs_thread *thread)
{
	set_woken_flag(thread);
	rcuwait_wake_up(&thread->sleep);
}

/*
 * Wakes the thread of @waiter when waiter->queue->lock is released.  If it were woken now,
 * it could preempt the caller and then block on that lock.
 */
void aqs_wake_waiter(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;
	struct aqs_thread *thread = waiter->thread;

	lockdep_assert_held(&queue->lock);
	trace_aqs_wake(waiter);
	waiter->awake = true;
	set_woken_flag(thread);
	/* Do not rely on the list of another waker, which may have been preempted. */
	if (!aqs_wake_q_add(&queue->wake_q, thread))
		rcuwait_wake_up(&thread->sleep);
}

/* Releases queue->lock, and then performs the wake-ups that aqs_wake_waiter() deferred. */
void aqs_wait_queue_unlock(struct aqs_wait_queue *queue)
{
	struct aqs_wake_q wake_q = queue->wake_q;

	queue->wake_q.first = NULL;
	mutex_unlock(&queue->lock);
	aqs_wake_up_q(&wake_q);
}

/*
 * Releases queue->lock while outer->lock stays held.  If @outer has no deferred wake-ups
 * yet, those of @queue are deferred further, until @outer is unlocked.
 */
void aqs_wait_queue_unlock_nested(struct aqs_wait_queue *queue, struct aqs_wait_queue *outer)
{
	lockdep_assert_held(&outer->lock);
	if (!outer->wake_q.first)
		swap(outer->wake_q, queue->wake_q);
	aqs_wait_queue_unlock(queue);
}

/*
 * Converts @deadline_ns from the caller's time namespace to the kernel's clock.  Returns
 * KTIME_MAX, which means no deadline, for AQS_FOREVER and on overflow.
 */
ktime_t aqs_deadline_to_ktime(s64 deadline_ns, u32 flags)
{
	struct timespec64 offset = {};
	ktime_t deadline;

	if (deadline_ns == AQS_FOREVER)
		return KTIME_MAX;
	if (!(flags & AQS_WAIT_REALTIME))
		timens_add_monotonic(&offset);
	if (check_sub_overflow(max_t(s64, deadline_ns, 0), timespec64_to_ns(&offset), &deadline))
		return KTIME_MAX;
	return deadline;
}

/* Returns -ECANCELED if a wait with @flags is interrupted, -ETIMEDOUT after @deadline, or 0. */
int aqs_check_interrupt_and_deadline(struct aqs_thread *self, u32 flags, ktime_t deadline)
{
	if ((flags & AQS_WAIT_INTERRUPTIBLE) && READ_ONCE(self->page->interrupt))
		return -ECANCELED;
	if (deadline != KTIME_MAX &&
	    !ktime_before(flags & AQS_WAIT_REALTIME ? ktime_get_real() : ktime_get(), deadline))
		return -ETIMEDOUT;
	return 0;
}

void aqs_prepare_to_sleep(struct aqs_thread *self)
{
	/* Clear the flag before the caller checks for its event; see set_woken_flag(). */
	smp_store_mb(self->woken, false);
}

/*
 * Sleeps until a wake-up since aqs_prepare_to_sleep(), a POSIX signal or @deadline.  The sleep
 * is not TASK_FREEZABLE, so that a freezer sends a signal and the waiter suspends itself.
 */
void aqs_sleep_until_woken(struct aqs_thread *self, u32 flags, ktime_t deadline)
{
	clockid_t clock = flags & AQS_WAIT_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;

	if (READ_ONCE(self->woken))
		return;
	prepare_to_rcuwait(&self->sleep);
	set_current_state(TASK_INTERRUPTIBLE);
	if (!READ_ONCE(self->woken))
		schedule_hrtimeout_range_clock(deadline == KTIME_MAX ? NULL : &deadline,
					       current->timer_slack_ns, HRTIMER_MODE_ABS, clock);
	finish_rcuwait(&self->sleep);
}
