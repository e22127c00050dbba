// SPDX-License-Identifier: GPL-2.0-only
/*
 * The waiter's state machine.  enum aqs_waiter_state in module.h lists the transitions.
 *
 * These functions run in the waiter's own thread, except that its reaper also calls
 * aqs_waiter_abort().  None of them waits for the object: wait.c does that between calls
 * of aqs_waiter_step().
 *
 * If a fatal signal interrupts one of them while it waits for a lock, it returns with the wait
 * still in its slot.  The thread is certain to exit, and its reaper then aborts the wait.
 */
#include <linux/sched/signal.h>

#include "module.h"
#include "trace.h"

/* Makes @waiter idle, and wakes any waiter that takes over from it.  Writes no user memory. */
static void dequeue_waiter(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;
	bool was_head;

	lockdep_assert_held(&queue->lock);
	switch (waiter->state) {
	case AQS_WAITER_AWAITING_SIGNAL:
		aqs_requeue_list_remove(waiter);
		/* This party may be dead, so another must check the barrier. */
		if (waiter->flags & AQS_WAIT_PARTY)
			queue->needs_recheck = true;
		if (queue->needs_recheck)
			aqs_wait_queue_wake_head(queue);
		break;
	case AQS_WAITER_QUEUED:
	case AQS_WAITER_LEASED:
		was_head = aqs_wait_queue_peek_head(queue) == waiter;
		aqs_unregister_owner_waiter(waiter);
		aqs_unlink_waiter(waiter);
		if (was_head)
			aqs_wait_queue_wake_head(queue);
		break;
	default:
		break;
	}
	waiter->state = AQS_WAITER_IDLE;
}

/* Also updates the object, so it requires the waiter's own thread and a valid object. */
static void dequeue_and_withdraw_flag(struct aqs_waiter *waiter)
{
	bool was_queued = aqs_waiter_is_queued(waiter);

	dequeue_waiter(waiter);
	if (was_queued) {
		aqs_withdraw_handoff_flag(waiter);
		aqs_update_waiters_flag(waiter, waiter->predicate.object);
	}
}

/* The waiters flag stays set, so that history.c learns of the holder's next release. */
static void dequeue_after_timeout(struct aqs_waiter *waiter)
{
	bool was_queued = aqs_waiter_is_queued(waiter);

	trace_aqs_timeout(waiter);
	dequeue_waiter(waiter);
	if (was_queued)
		aqs_withdraw_handoff_flag(waiter);
}

/* Lets other waiters go ahead while the thread of @waiter handles a POSIX signal or stops. */
static void suspend_waiter(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;
	bool was_head = aqs_wait_queue_peek_head(queue) == waiter;

	aqs_unregister_owner_waiter(waiter);
	aqs_set_suspended(waiter, true);
	if (waiter->state == AQS_WAITER_QUEUED)
		aqs_withdraw_handoff_flag(waiter);
	if (was_head || queue->needs_recheck)
		aqs_wait_queue_wake_head(queue);
}

/*
 * Returns whether the successors of @waiter may acquire before it does.  A shared waiter with a
 * lease on a value can consume what they need, so only the end of its lease wakes the next one.
 */
static bool allows_parallel_wakeup(const struct aqs_waiter *waiter)
{
	return (waiter->flags & AQS_WAIT_SHARED) &&
	       (waiter->queue->key.kind == AQS_LOCK_QUEUE || !(waiter->flags & AQS_WAIT_LEASE));
}

/* Wakes the shared waiters that directly follow @waiter, so that they acquire in parallel. */
static void propagate_wakeup(struct aqs_waiter *waiter)
{
	struct aqs_waiter *successor = waiter;

	list_for_each_entry_continue(successor, &waiter->queue->waiters, link) {
		if (successor->suspended)
			continue;
		if (!(successor->flags & AQS_WAIT_SHARED) || successor->wakeup_propagated)
			break;
		if (successor->state == AQS_WAITER_QUEUED) {
			successor->wakeup_propagated = true;
			aqs_wake_waiter(successor);
		}
	}
}

/*
 * Ends the waits that a broadcast requeued directly behind @leader, so that those threads
 * contend for the lock as new acquirers.  If they stayed queued, each would have to wait for
 * the wake-up of its predecessor.  @leader keeps its position ahead of the remaining waiters.
 */
static void complete_broadcast_batch(struct aqs_waiter *leader)
{
	struct aqs_waiter *waiter = list_next_entry(leader, link), *next;

	leader->in_broadcast_batch = false;
	list_for_each_entry_safe_from(waiter, next, &leader->queue->waiters, link) {
		if (waiter->suspended)
			continue;
		if (!waiter->in_broadcast_batch)
			break;
		dequeue_waiter(waiter);
		waiter->state = AQS_WAITER_COMPLETED;
		aqs_wake_waiter(waiter);
	}
}

/*
 * Lets @waiter, whose predicate holds, return to user space.  Returns its AQS_WOKE_* bits.
 * Ending a lease costs another ioctl, so a waiter that asks for one gets it only if its
 * position matters: other waiters exist, or it has AQS_WAIT_FAIR or AQS_WAIT_KEEP_LEASE.
 */
static int finish_successful_wait(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;
	bool has_others;

	trace_aqs_handoff(waiter);
	if (waiter->in_broadcast_batch)
		complete_broadcast_batch(waiter);
	/* A fair waiter may leave the handoff flag to its successor only if that one is active. */
	if (waiter->flags & AQS_WAIT_FAIR)
		has_others = queue->nr_active > 1;
	else
		has_others = queue->nr_waiters > 1 ||
			     (waiter->consumed_signal && !list_empty(&waiter->cond->waiters));
	if (allows_parallel_wakeup(waiter) && !waiter->wakeup_propagated)
		propagate_wakeup(waiter);

	if (!(waiter->flags & AQS_WAIT_LEASE)) {
		dequeue_and_withdraw_flag(waiter);
		return waiter->result;
	}
	if (!has_others && !(waiter->flags & (AQS_WAIT_FAIR | AQS_WAIT_KEEP_LEASE))) {
		dequeue_waiter(waiter);
		aqs_update_waiters_flag(waiter, waiter->predicate.object);
		return waiter->result;
	}

	aqs_unregister_owner_waiter(waiter);
	waiter->state = AQS_WAITER_LEASED;
	queue->last_lease_time = ktime_get();
	return waiter->result | AQS_WOKE_LEASE | (has_others ? AQS_WOKE_OTHERS : 0);
}

/*
 * Evaluates the predicate if @waiter is the head or a wake-up was propagated to it.  Returns
 * AQS_WOKE_* bits or an error of aqs_predicate_evaluate(), and sets *@blocker as that does.
 */
static int check_wait_predicate(struct aqs_waiter *waiter, struct aqs_thread **blocker)
{
	const struct aqs_predicate *predicate = &waiter->predicate;
	struct aqs_wait_queue *queue = waiter->queue;
	bool is_head = aqs_wait_queue_peek_head(queue) == waiter;
	int ret = -EAGAIN;

	if (is_head && !waiter->head_time)
		waiter->head_time = ktime_get();
	if ((is_head || (waiter->flags & AQS_WAIT_FAIR)) &&
	    aqs_set_handoff_flag(waiter, predicate->object))
		return -EFAULT;

	if (is_head || waiter->wakeup_propagated)
		ret = aqs_predicate_evaluate(queue, predicate, blocker);
	/* Before the head sleeps on a value, it follows the protocol in wait_queue.c. */
	if (ret == -EAGAIN && is_head && queue->key.kind == AQS_VALUE_QUEUE) {
		ret = aqs_predicate_request_wake(predicate);
		if (!ret)
			ret = aqs_predicate_evaluate(queue, predicate, blocker);
	}
	if (ret == -EFAULT || (*blocker && aqs_update_waiters_flag(waiter, predicate->object)))
		return -EFAULT;

	if (ret >= 0)
		ret |= finish_successful_wait(waiter);
	waiter->wakeup_propagated = false;
	return ret;
}

/**
 * aqs_waiter_step() - make whichever transition is due for a waiter
 * @waiter: a waiter of the calling thread; the caller holds the lock of its queue
 * @blocker: may receive a reference to a thread that holds the lock that @waiter needs
 *
 * Return:
 * * AQS_WOKE_* bits if the wait has succeeded.  The waiter is idle or has a lease.
 * * -ETIMEDOUT or -ECANCELED if the wait has failed.  The waiter is idle.
 * * -EINTR if a POSIX signal is pending.  Unless that is fatal, the waiter is suspended.
 * * -EFAULT if the caller must fault the object in and call again.
 * * -EAGAIN if the caller must wait and call again.
 * * Any other error if the wait cannot continue.  The caller must abort it.
 */
int aqs_waiter_step(struct aqs_waiter *waiter, struct aqs_thread **blocker)
{
	int expiry_err = aqs_check_interrupt_and_deadline(waiter->thread, waiter->flags,
							  waiter->deadline);
	int ret;

	aqs_set_suspended(waiter, false);
	waiter->awake = true;
	waiter->nr_stall_checks = 0;

	if (waiter->state == AQS_WAITER_AWAITING_SIGNAL) {
		bool needs_recheck = waiter->queue->needs_recheck;

		/* A party reports an earlier death, not a timeout, even if the reaper is late. */
		if (waiter->flags & AQS_WAIT_PARTY)
			ret = aqs_party_step(waiter, needs_recheck || expiry_err);
		else
			ret = needs_recheck ? aqs_requeue_list_check_deaths(waiter) : 0;
		if (ret)
			return ret;
	}
	if (waiter->state == AQS_WAITER_COMPLETED) {
		dequeue_waiter(waiter);
		return waiter->result;
	}
	if (signal_pending(current)) {
		suspend_waiter(waiter);
		return -EINTR;
	}
	if (waiter->state == AQS_WAITER_QUEUED) {
		/* Do not time out on an available object because the stall timer is not due. */
		if (expiry_err == -ETIMEDOUT)
			aqs_suspend_stalled_heads(waiter->queue);
		ret = check_wait_predicate(waiter, blocker);
		if (ret != -EAGAIN)
			return ret;
	}

	if (waiter->requeued) {
		waiter->deadline = KTIME_MAX;
		return -EAGAIN;
	}
	if (!expiry_err)
		return -EAGAIN;
	if (expiry_err == -ETIMEDOUT)
		dequeue_after_timeout(waiter);
	else
		dequeue_and_withdraw_flag(waiter);
	return expiry_err;
}

/*
 * On a fair object, each queued acquisition would include the latency of a wake-up.  While those
 * are frequent, each @new_waiter therefore wakes the successor of the head early, so that the
 * successor is already running when it becomes the head.
 */
static void wake_successor_early(struct aqs_wait_queue *queue, const struct aqs_waiter *new_waiter)
{
	struct aqs_waiter *waiter = aqs_wait_queue_peek_head(queue);

	if (!waiter || num_online_cpus() == 1 ||
	    ktime_sub(new_waiter->enqueue_time, queue->last_lease_time) >
		    AQS_EARLY_WAKEUP_WINDOW_NS)
		return;
	list_for_each_entry_continue(waiter, &queue->waiters, link) {
		if (!waiter->suspended) {
			waiter->early_wakeup = true;
			aqs_wake_waiter(waiter);
			return;
		}
	}
}

/* Starts the wait of an idle @waiter for its predicate. */
void aqs_waiter_start(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;

	if (mutex_lock_killable(&queue->lock))
		return;
	if (waiter->flags & AQS_WAIT_PARTY) {
		/* No party was here to be notified of a death before this one. */
		queue->needs_recheck |= !queue->nr_awaiting_signal;
		aqs_requeue_list_add(waiter);
	} else {
		aqs_enqueue_waiter(waiter);
	}
	if (waiter->flags & AQS_WAIT_FAIR) {
		/*
		 * No thread may overtake a fair waiter once it is visible in the queue.  If this
		 * store faults, check_wait_predicate() repeats it.
		 */
		aqs_set_handoff_flag(waiter, waiter->predicate.object);
		wake_successor_early(queue, waiter);
	}
	trace_aqs_wait(waiter);
	aqs_wait_queue_unlock(queue);
}

/*
 * Continues a wait at its old position, after a POSIX signal or after a failed attempt to
 * acquire under a lease.  @value and @deadline replace those of the earlier call.
 */
void aqs_waiter_resume(struct aqs_waiter *waiter, s32 value, ktime_t deadline)
{
	struct aqs_wait_queue *queue = waiter->queue;

	if (mutex_lock_killable(&queue->lock))
		return;
	if (waiter->state == AQS_WAITER_LEASED)
		waiter->state = AQS_WAITER_QUEUED;
	waiter->predicate.value = value;
	waiter->deadline = deadline;
	aqs_wait_queue_unlock(queue);
}

/* Drops the references of an idle @waiter, which frees its slot.  No lock may be held. */
void aqs_waiter_put_queues(struct aqs_waiter *waiter)
{
	if (waiter->cond && aqs_cond_remove_waiter(waiter))
		return;
	aqs_wait_queue_put(waiter->queue);
	waiter->queue = NULL;
}

/* Ends the wait of @waiter, which has a lease.  @flags are AQS_END_LEASE_* flags. */
void aqs_waiter_end_lease(struct aqs_waiter *waiter, u32 flags)
{
	if (mutex_lock_killable(&waiter->queue->lock))
		return;
	if (flags & AQS_END_LEASE_RELEASED)
		dequeue_waiter(waiter);
	else
		dequeue_and_withdraw_flag(waiter);
	aqs_wait_queue_unlock(waiter->queue);
	aqs_waiter_put_queues(waiter);
}

/*
 * Ends any wait in the slot of @waiter, when its thread will never act on the result.  This
 * accesses no user memory.  If the waiter had consumed a signal, another waiter gets it.
 */
void aqs_waiter_abort(struct aqs_waiter *waiter)
{
	if (!waiter->queue)
		return;
	if (mutex_lock_killable(&waiter->queue->lock))
		return;
	dequeue_waiter(waiter);
	aqs_wait_queue_unlock(waiter->queue);
	if (waiter->consumed_signal && aqs_cond_forward_signal(waiter))
		return;
	aqs_waiter_put_queues(waiter);
}
