// SPDX-License-Identifier: GPL-2.0-only
/*
 * The lists of a wait queue, its stall timer and its handoff flag.
 *
 * The head of a wait queue is its first waiter that is not suspended.  Only the head, and the
 * shared waiters that propagate_wakeup() wakes, evaluate their predicates.  A waiter whose
 * predicate holds returns to user space to try to acquire.  If it has a lease, it keeps its
 * position meanwhile.
 *
 * Everything that removes or suspends the head calls aqs_wait_queue_wake_head() to wake the next
 * one: the end of a wait, a timeout, a POSIX signal, the stall timer, and a death.
 *
 * It is therefore enough that the head misses no release.  owner_waiters.c shows that for
 * a lock.  For a value, the protocol is:
 *
 *   releaser, in user space		head, under queue->lock
 *
 *   in one exchange of the word:	object->wake = 1
 *	change value, clear wake	smp_mb()			(C)
 *   if (wake was set)			if (the predicate is false)
 *	AQS_IOC_WAKE				sleep
 *
 * Either the exchange comes first and the head sees the new value, or the releaser sees the
 * wake flag.  The releaser counts the pending call as a hold in its thread page, so that if
 * it dies between the exchange and the call, notify.c wakes the queue instead.  A releaser that
 * holds an internal lock exchanges the value and then loads the flag; see aqs_publish_value().
 *
 * The other waiters also depend on the head's thread being able to run.  The stall timer is
 * pending whenever the head is awake and has an active waiter behind it, and it suspends a
 * head that is stalled.  A holder wakes the head without queue->lock, so either side may have
 * to start the timer:
 *
 *   holder				new waiter, under queue->lock
 *
 *   head->woken_by_holder = true	queue->nr_active++
 *   smp_mb()		(D)		smp_mb()			(E)
 *   if (queue->nr_active > 1)		if (head->woken_by_holder)
 *	start the timer				start the timer
 *
 * The same timer has the head and the pollers repeat a holder scan that was inconclusive, because
 * they may be waiting for the holder of a copy of the object; see record.c.
 */
#include <linux/poll.h>

#include "module.h"
#include "trace.h"

/* How long the head lets new acquirers barge before it sets the handoff flag. */
#define HANDOFF_TIMEOUT_NS NSEC_PER_MSEC
/*
 * A head that is not stalled is suspended after this many checks, which take about 50 ms.  It
 * may be throttled on a busy CPU, where stall.c cannot detect that, or in a long signal handler.
 */
#define MAX_STALL_CHECKS DIV_ROUND_UP(HZ, 40)

static struct aqs_waiter *find_first_active(const struct list_head *list)
{
	struct aqs_waiter *waiter;

	list_for_each_entry(waiter, list, link)
		if (!waiter->suspended)
			return waiter;
	return NULL;
}

/* Returns the first waiter that is not suspended, or NULL. */
struct aqs_waiter *aqs_wait_queue_peek_head(const struct aqs_wait_queue *queue)
{
	lockdep_assert_held(&queue->lock);
	return find_first_active(&queue->waiters);
}

/* Returns the head if it is awake and blocks another waiter, and otherwise NULL. */
static struct aqs_waiter *peek_awake_head(const struct aqs_wait_queue *queue)
{
	struct aqs_waiter *head;

	if (queue->nr_active < 2)
		return NULL;
	head = aqs_wait_queue_peek_head(queue);
	smp_mb(); /* (E) */
	return head->awake || READ_ONCE(head->woken_by_holder) ? head : NULL;
}

static void run_stall_timer(struct work_struct *work);

static void init_stall_timer(struct aqs_wait_queue *queue)
{
	if (queue->stall_work_initialized)
		return;
	INIT_DELAYED_WORK(&queue->stall_work, run_stall_timer);
	queue->stall_work_initialized = true;
}

/*
 * Starts the stall timer if it is needed.  Call this after the head or its state changes, and after
 * a holder scan.
 */
void aqs_update_stall_timer(struct aqs_wait_queue *queue)
{
	lockdep_assert_held(&queue->lock);
	if (queue->needs_rescan) {
		init_stall_timer(queue);
		queue_delayed_work(aqs_stall_workqueue, &queue->stall_work, 1);
	} else if (!delayed_work_pending(&queue->stall_work) && peek_awake_head(queue)) {
		aqs_arm_stall_timer(queue);
	}
}

static void wake_first_active(const struct list_head *list)
{
	struct aqs_waiter *waiter = find_first_active(list);

	if (waiter && waiter->state != AQS_WAITER_LEASED)
		aqs_wake_waiter(waiter);
}

/*
 * Wakes the head, unless it has a lease and so is already in user space.  If a death has not
 * been checked yet, also wakes one waiter on the requeue list to check it.
 */
void aqs_wait_queue_wake_head(struct aqs_wait_queue *queue)
{
	lockdep_assert_held(&queue->lock);
	wake_first_active(&queue->waiters);
	if (queue->needs_recheck)
		wake_first_active(&queue->requeue_list);
	aqs_update_stall_timer(queue);
}

static void add_to_active_count(struct aqs_wait_queue *queue, int delta)
{
	unsigned int nr_active = queue->nr_active + delta;

	if (nr_active > 1)
		init_stall_timer(queue);
	/* Publishes stall_work to aqs_arm_stall_timer(). */
	smp_store_release(&queue->nr_active, nr_active);
}

void aqs_set_suspended(struct aqs_waiter *waiter, bool suspended)
{
	lockdep_assert_held(&waiter->queue->lock);
	if (waiter->suspended != suspended && aqs_waiter_is_queued(waiter))
		add_to_active_count(waiter->queue, suspended ? -1 : 1);
	waiter->suspended = suspended;
}

/* Suspends @head, which is awake and so resumes by itself as soon as its thread runs. */
static void suspend_head(struct aqs_waiter *head)
{
	aqs_set_suspended(head, true);
	aqs_wait_queue_wake_head(head->queue);
}

static bool is_head_stalled(struct aqs_waiter *head)
{
	/* A sleeping thread shows no throttling, so complete a wake-up that has been deferred. */
	if (head->state == AQS_WAITER_QUEUED)
		rcuwait_wake_up(&head->thread->sleep);
	return aqs_thread_is_dead(head->thread) || aqs_thread_is_stalled(head->thread);
}

/* Suspends each head in succession that blocks another waiter and is stalled or dead. */
void aqs_suspend_stalled_heads(struct aqs_wait_queue *queue)
{
	struct aqs_waiter *head;

	while ((head = peek_awake_head(queue)) && is_head_stalled(head)) {
		suspend_head(head);
		cond_resched();
	}
}

static void run_stall_timer(struct work_struct *work)
{
	struct aqs_wait_queue *queue = container_of(work, struct aqs_wait_queue, stall_work.work);
	struct aqs_waiter *head;
	bool needs_rescan;

	mutex_lock(&queue->lock);
	needs_rescan = queue->needs_rescan;
	queue->needs_rescan = false;
	head = peek_awake_head(queue);
	if (head && ++head->nr_stall_checks > MAX_STALL_CHECKS)
		suspend_head(head);
	aqs_suspend_stalled_heads(queue);
	aqs_update_stall_timer(queue);
	aqs_wait_queue_unlock(queue);
	if (needs_rescan)
		aqs_wait_queue_recheck(queue);
}

/*
 * Adds @waiter to queue->waiters.  If it has already been the head during this acquisition,
 * it returns to the position of its original enqueue_time.  Otherwise it goes to the tail.
 * Waiters that have AQS_WAIT_FRONT precede all others.
 */
void aqs_enqueue_waiter(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;
	struct list_head *successor = &queue->waiters;

	lockdep_assert_held(&queue->lock);
	if (waiter->head_time) {
		list_for_each(successor, &queue->waiters) {
			struct aqs_waiter *other = list_entry(successor, struct aqs_waiter, link);

			if (!(other->flags & AQS_WAIT_FRONT) &&
			    other->enqueue_time > waiter->enqueue_time)
				break;
		}
	} else {
		waiter->enqueue_time = ktime_get();
	}
	if (waiter->flags & AQS_WAIT_FRONT)
		successor = queue->waiters.next;
	list_add_tail(&waiter->link, successor);
	queue->nr_waiters++;
	waiter->state = AQS_WAITER_QUEUED;
	add_to_active_count(queue, !waiter->suspended);
	aqs_update_stall_timer(queue);
}

/* Removes @waiter from queue->waiters.  The caller then changes its state. */
void aqs_unlink_waiter(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;

	lockdep_assert_held(&queue->lock);
	list_del(&waiter->link);
	queue->nr_waiters--;
	add_to_active_count(queue, -!waiter->suspended);
}

static int write_handoff_flag(const struct aqs_wait_queue *queue, u64 address,
			      unsigned int nr_waiters)
{
	u8 __user *flag = &aqs_to_user_object(address)->queued[queue->key.kind];

	return aqs_nofault(put_user(min_t(unsigned int, nr_waiters, U8_MAX), flag));
}

/*
 * Sets the handoff flag, aqs_object.queued, which makes new acquirers queue instead of
 * barging.  A fair waiter always sets it.  Any other waiter sets it only once it has become
 * the head and the handoff timeout has passed.  @address is the object's address in the
 * calling process, which need not be the waiter's.  Returns 0 or -EFAULT.
 */
int aqs_set_handoff_flag(struct aqs_waiter *waiter, u64 address)
{
	if (!(waiter->flags & AQS_WAIT_FAIR)) {
		if (!waiter->head_time)
			return 0;
		if (!(waiter->flags & AQS_WAIT_IMMEDIATE_HANDOFF) &&
		    ktime_sub(ktime_get(), waiter->head_time) < HANDOFF_TIMEOUT_NS)
			return 0;
	}
	waiter->handoff_flag_set = true;
	return write_handoff_flag(waiter->queue, address, waiter->queue->nr_active);
}

/*
 * Clears the handoff flag if @waiter set it; a fair waiter stores the number of active
 * waiters instead.  Only the waiter's own thread may call this, while the object still exists.
 * A fault is ignored: a stale flag only makes a new acquirer queue, and that one clears it.
 */
void aqs_withdraw_handoff_flag(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;

	if (waiter->flags & AQS_WAIT_FAIR)
		write_handoff_flag(queue, waiter->predicate.object, queue->nr_active);
	else if (waiter->handoff_flag_set)
		write_handoff_flag(queue, waiter->predicate.object, 0);
	waiter->handoff_flag_set = false;
}

/*
 * If @waiter has AQS_WAIT_SET_WAITERS_FLAG, stores in that flag whether its queue has waiters.  This
 * must precede its registration with a holder; see owner_waiters.c.  @address is the object's
 * address in the calling process.  Returns 0 or -EFAULT.
 */
int aqs_update_waiters_flag(const struct aqs_waiter *waiter, u64 address)
{
	u8 __user *flag = &aqs_to_user_object(address)->queued[AQS_WAITERS_FLAG];

	lockdep_assert_held(&waiter->queue->lock);
	if (!(waiter->flags & AQS_WAIT_SET_WAITERS_FLAG))
		return 0;
	return aqs_nofault(put_user(waiter->queue->nr_waiters > 0, flag));
}

void aqs_requeue_list_add(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;

	lockdep_assert_held(&queue->lock);
	waiter->state = AQS_WAITER_AWAITING_SIGNAL;
	waiter->enqueue_time = ktime_get();
	list_add_tail(&waiter->link, &queue->requeue_list);
	queue->nr_awaiting_signal++;
}

/* Unlinks @waiter from the requeue list.  The caller then changes its state. */
void aqs_requeue_list_remove(struct aqs_waiter *waiter)
{
	lockdep_assert_held(&waiter->queue->lock);
	list_del(&waiter->link);
	waiter->queue->nr_awaiting_signal--;
}

/* Moves a condition waiter from the requeue list to queue->waiters, without waking it. */
void aqs_requeue_waiter(struct aqs_waiter *waiter)
{
	aqs_requeue_list_remove(waiter);
	waiter->requeued = true;
	aqs_enqueue_waiter(waiter);
}

/* Ends the wait of a barrier party, and wakes it.  User space finds the round's result. */
void aqs_complete_party(struct aqs_waiter *waiter)
{
	aqs_requeue_list_remove(waiter);
	waiter->state = AQS_WAITER_COMPLETED;
	trace_aqs_handoff(waiter);
	aqs_wake_waiter(waiter);
}

static bool has_parties(const struct aqs_wait_queue *queue)
{
	return queue->nr_awaiting_signal &&
	       (list_first_entry(&queue->requeue_list, struct aqs_waiter, link)->flags &
		AQS_WAIT_PARTY);
}

void aqs_complete_parties(struct aqs_wait_queue *queue)
{
	while (has_parties(queue))
		aqs_complete_party(list_first_entry(&queue->requeue_list, struct aqs_waiter, link));
}

/*
 * Ends each condition wait on queue->requeue_list with AQS_WOKE_BROKEN, because its signal may
 * never come.  The waiter still has to wait for its lock.
 */
void aqs_requeue_list_break(struct aqs_wait_queue *queue)
{
	struct aqs_waiter *waiter, *next;

	lockdep_assert_held(&queue->lock);
	queue->needs_recheck = false;
	list_for_each_entry_safe(waiter, next, &queue->requeue_list, link) {
		if (!waiter->cond)
			continue;
		waiter->result = AQS_WOKE_BROKEN;
		aqs_requeue_waiter(waiter);
	}
	aqs_wait_queue_wake_head(queue);
}

/*
 * Breaks the waits on the requeue list, because the dead owner of the object at @address may
 * have been about to signal.  The exception is a writer that died while it still waited for
 * readers: aqs_write_lock.writes is then 0.  If that field cannot be read, the waits break.
 */
void aqs_handle_dead_owner(struct aqs_wait_queue *queue, u64 address)
{
	struct aqs_write_lock __user *lock = u64_to_user_ptr(address);
	struct aqs_waiter *first;
	u32 writes;

	first = list_first_entry(&queue->requeue_list, struct aqs_waiter, link);
	if (list_empty(&queue->requeue_list) || first->predicate.kind != AQS_PREDICATE_WRITE ||
	    aqs_nofault(get_user(writes, &lock->writes)) || writes)
		aqs_requeue_list_break(queue);
}

/*
 * Checks whether the object's owner is dead, and breaks the waits on the requeue list if so.  The
 * thread of @waiter does this for the whole list, because the reaper cannot read user memory.
 * Returns 0 or -EFAULT.
 */
int aqs_requeue_list_check_deaths(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;
	int owner_died;
	u64 owner;

	if (aqs_nofault(get_user(owner, &aqs_to_user_object(waiter->predicate.object)->owner)))
		return -EFAULT;
	owner_died = aqs_check_owner_death(&queue->key, waiter->predicate.object, owner);
	if (owner_died < 0)
		return owner_died;

	queue->needs_recheck = false;
	if (owner_died)
		aqs_handle_dead_owner(queue, waiter->predicate.object);
	return 0;
}

void aqs_wake_pollers(struct aqs_wait_queue *queue)
{
	/*
	 * Pass no event mask.  Given one, io_uring would report the event without calling
	 * ->poll(), so nothing would set the object's wake flag again.
	 */
	if (wq_has_sleeper(&queue->pollers))
		wake_up_all(&queue->pollers);
}

/* Makes the head and the pollers check the object again, and releases queue->lock. */
static void notify_and_unlock(struct aqs_wait_queue *queue)
{
	aqs_wait_queue_wake_head(queue);
	aqs_wait_queue_unlock(queue);
	aqs_wake_pollers(queue);
}

/* Makes the waiters check the object again, because a death can make a predicate true. */
void aqs_wait_queue_recheck(struct aqs_wait_queue *queue)
{
	mutex_lock(&queue->lock);
	if ((queue->key.kind == AQS_LOCK_QUEUE && queue->nr_awaiting_signal) || has_parties(queue))
		queue->needs_recheck = true;
	notify_and_unlock(queue);
}

/*
 * A holder can defer the end of its lease until it releases the lock.  If another thread releases
 * the lock instead, that lease would block the queue.
 */
static void suspend_leased_head(struct aqs_wait_queue *queue)
{
	struct aqs_waiter *head = aqs_wait_queue_peek_head(queue);

	if (head && head->state == AQS_WAITER_LEASED)
		aqs_set_suspended(head, true);
}

/* AQS_IOC_WAKE and AQS_IOC_WAKE_LOCK, which differ in the @kind of queue. */
int aqs_ioctl_wake(u64 address, enum aqs_queue_kind kind)
{
	struct aqs_wait_queue *queue = aqs_wait_queue_get_existing(address, kind);
	int err;

	if (IS_ERR_OR_NULL(queue))
		return PTR_ERR_OR_ZERO(queue);
	/* A caller that is killed here has a hold, so its death notifies the queue instead. */
	err = mutex_lock_killable(&queue->lock);
	if (!err) {
		if (kind == AQS_LOCK_QUEUE)
			suspend_leased_head(queue);
		aqs_complete_parties(queue);
		notify_and_unlock(queue);
	}
	aqs_wait_queue_put(queue);
	return err;
}
