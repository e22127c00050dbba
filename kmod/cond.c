// SPDX-License-Identifier: GPL-2.0-only
/*
 * Condition variables: releasing a lock to wait, AQS_IOC_SIGNAL and AQS_IOC_BROADCAST.
 *
 * A condition waiter is on two lists: the waiters of the condition's wait queue, and the
 * requeue list of its lock's wait queue.  It releases its lock and joins both lists while it
 * holds the mutexes of both queues, so it cannot miss a signal.
 *
 * A signal, a timeout and a death can race to end the wait.  The first to move the waiter
 * out of AQS_WAITER_AWAITING_SIGNAL, under the mutex of the lock's queue, takes effect.  The
 * waiter may stay on the condition's list for a while afterwards, and signals skip it.
 */
#include "module.h"
#include "trace.h"

/**
 * struct signaller_hold - the lock that a signalling thread acquired last and still holds
 * @holder: the signalling thread
 * @address: the lock's address in the process of @holder, or 0 if it holds none
 * @queue: the result of aqs_wait_queue_get_existing() for the lock.  It is looked up only if the
 *	condition is shared, when a waiter may map the lock at another address.
 */
struct signaller_hold {
	struct aqs_thread *holder;
	u64 address;
	struct aqs_wait_queue *queue;
};

/* Which waiters of a condition to signal. */
enum signal_scope {
	SIGNAL_FIRST_ACTIVE, /* the first that is not suspended */
	SIGNAL_FIRST,	     /* the first, even if it is suspended */
	SIGNAL_ALL,
};

/* Clears the owner word of the waiter's lock.  Returns 0, -EPERM or -EFAULT. */
static int release_user_lock(struct aqs_waiter *waiter)
{
	struct aqs_object __user *object = aqs_to_user_object(waiter->predicate.object);
	u64 owner;

	if (aqs_nofault(get_user(owner, &object->owner)))
		return -EFAULT;
	if (owner != waiter->thread->id)
		return -EPERM;
	if (aqs_nofault(put_user(1, &aqs_to_user_object(waiter->cond_address)->wake)))
		return -EFAULT;

	smp_mb(); /* Orders the critical section and the wake flag before the release. */
	return aqs_nofault(put_user(0, &object->owner));
}

static int release_and_join_requeue_list(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;
	int err;

	if (mutex_lock_killable_nested(&queue->lock, SINGLE_DEPTH_NESTING))
		return -EINTR;
	err = release_user_lock(waiter);
	if (!err) {
		aqs_requeue_list_add(waiter);
		trace_aqs_wait(waiter);
	}
	aqs_wait_queue_unlock(queue);
	return err;
}

/*
 * Releases the lock of @waiter and, in the same step, starts its wait for a condition signal.
 * On failure the lock is still held.
 */
int aqs_release_and_await_signal(struct aqs_waiter *waiter)
{
	const size_t size = sizeof(struct aqs_object);
	struct aqs_wait_queue *cond = waiter->cond;
	struct aqs_thread *self = waiter->thread;
	u64 address = waiter->predicate.object;
	int err;

	do {
		if (mutex_lock_killable(&cond->lock))
			return -EINTR;
		err = release_and_join_requeue_list(waiter);
		if (!err)
			list_add_tail(&waiter->cond_link, &cond->waiters);
		aqs_wait_queue_unlock(cond);
	} while (aqs_fixup_fault(err, address, size) &&
		 aqs_fixup_fault(err, waiter->cond_address, size));

	/* Test the waiter bit after the release, as every holder must; see owner_waiters.c. */
	barrier();
	if (!err && (READ_ONCE(self->page->waiter_bits) & AQS_WAITER_BIT(address))) {
		struct aqs_key lock_key = waiter->queue->key;

		lock_key.kind = AQS_LOCK_QUEUE;
		aqs_wake_owner_waiters(self, AQS_WAITER_BIT(address), &lock_key);
	}
	return err;
}

static bool waits_for_held_lock(const struct aqs_waiter *waiter, const struct signaller_hold *held)
{
	if (!held->address || waiter->queue->key.kind != AQS_LOCK_QUEUE)
		return false;
	return held->queue == waiter->queue || (waiter->thread->process == held->holder->process &&
						waiter->predicate.object == held->address);
}

/*
 * @waiter has just been requeued, and must check its lock if it is now the head.  If the
 * signaller holds that lock, the waiter would only register with it and sleep again.  In that
 * case the signaller registers the waiter itself, which saves a wake-up.
 */
static void wake_or_register_requeued(struct aqs_waiter *waiter, const struct signaller_hold *held)
{
	struct aqs_wait_queue *queue = waiter->queue;
	bool can_register = waits_for_held_lock(waiter, held) &&
			    !aqs_set_handoff_flag(waiter, held->address) &&
			    !aqs_update_waiters_flag(waiter, held->address);

	if (aqs_wait_queue_peek_head(queue) != waiter)
		return;
	if (can_register && rcuwait_active(&waiter->thread->sleep))
		aqs_register_owner_waiter(waiter, held->holder);
	else
		aqs_wait_queue_wake_head(queue);
}

/*
 * A broadcast batch is released when the predicate of its first waiter holds.  Only a lock
 * predicate implies that the signaller has unlocked, and a fair lock must keep its order.
 */
static bool can_join_broadcast_batch(const struct aqs_waiter *waiter)
{
	return waiter->queue->key.kind == AQS_LOCK_QUEUE && !(waiter->flags & AQS_WAIT_FAIR);
}

/*
 * Requeues the waiters in @scope, among those that began to wait no later than @cutoff_time.
 * Returns whether there was one.
 */
static bool signal_waiters(struct aqs_wait_queue *cond, enum signal_scope scope,
			   ktime_t cutoff_time, const struct signaller_hold *held)
{
	bool broadcast = scope == SIGNAL_ALL;
	struct aqs_waiter *waiter, *next;
	bool found = false;

	lockdep_assert_held(&cond->lock);
	list_for_each_entry_safe(waiter, next, &cond->waiters, cond_link) {
		struct aqs_wait_queue *queue = waiter->queue;

		if (found && !broadcast)
			break;
		/* This is not killable, because a broadcast must reach every waiter or none. */
		mutex_lock_nested(&queue->lock, SINGLE_DEPTH_NESTING);
		if (waiter->state == AQS_WAITER_AWAITING_SIGNAL &&
		    (scope != SIGNAL_FIRST_ACTIVE || !waiter->suspended) &&
		    waiter->enqueue_time <= cutoff_time) {
			waiter->consumed_signal = !broadcast;
			waiter->in_broadcast_batch = broadcast && can_join_broadcast_batch(waiter);
			waiter->was_in_broadcast_batch = waiter->in_broadcast_batch;
			aqs_requeue_waiter(waiter);
			wake_or_register_requeued(waiter, held);
			/* This may have been the waiter that was woken to check a death. */
			if (queue->needs_recheck)
				aqs_wait_queue_wake_head(queue);
			found = true;
		}
		if (waiter->state != AQS_WAITER_AWAITING_SIGNAL)
			list_del_init(&waiter->cond_link);
		aqs_wait_queue_unlock_nested(queue, cond);
		cond_resched();
	}
	return found;
}

/* Signals a suspended waiter only if there is no active one, because it cannot react yet. */
static void signal_one_waiter(struct aqs_wait_queue *cond, ktime_t cutoff_time,
			      const struct signaller_hold *held)
{
	if (!signal_waiters(cond, SIGNAL_FIRST_ACTIVE, cutoff_time, held))
		signal_waiters(cond, SIGNAL_FIRST, cutoff_time, held);
}

/*
 * @waiter has consumed a signal but its wait was aborted.  Gives the signal to another waiter
 * that was already waiting when @waiter was requeued.  Returns 0 or -EINTR.
 */
int aqs_cond_forward_signal(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *cond = waiter->cond;

	if (mutex_lock_killable(&cond->lock))
		return -EINTR;
	signal_one_waiter(cond, waiter->enqueue_time, &(struct signaller_hold){});
	aqs_wait_queue_unlock(cond);
	waiter->consumed_signal = false;
	return 0;
}

/* Unlinks an idle @waiter from its condition, and drops that queue.  Returns 0 or -EINTR. */
int aqs_cond_remove_waiter(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *cond = waiter->cond;

	if (mutex_lock_killable(&cond->lock))
		return -EINTR;
	list_del_init(&waiter->cond_link);
	aqs_wait_queue_unlock(cond);
	aqs_wait_queue_put(cond);
	waiter->cond = NULL;
	return 0;
}

static void find_held_lock(struct aqs_thread *self, const struct aqs_wait_queue *cond,
			   struct signaller_hold *held)
{
	u64 owner, address = READ_ONCE(self->page->held);

	*held = (struct signaller_hold){ .holder = self };
	if (!address || get_user(owner, &aqs_to_user_object(address)->owner) || owner != self->id)
		return;
	held->address = address;
	if (cond->key.shared)
		held->queue = aqs_wait_queue_get_existing(address, AQS_LOCK_QUEUE);
}

/* Fills in @held, and returns the locked wait queue of the condition or an error pointer. */
static struct aqs_wait_queue *begin_signalling(struct aqs_thread *self, u64 address,
					       struct signaller_hold *held)
{
	struct aqs_wait_queue *cond = aqs_wait_queue_get(address, AQS_COND_QUEUE);

	if (IS_ERR(cond))
		return cond;
	find_held_lock(self, cond, held);
	if (!mutex_lock_killable(&cond->lock))
		return cond;
	aqs_wait_queue_put(held->queue);
	aqs_wait_queue_put(cond);
	return ERR_PTR(-EINTR);
}

static void end_signalling(struct aqs_wait_queue *cond, const struct signaller_hold *held)
{
	aqs_wait_queue_unlock(cond);
	aqs_wait_queue_put(held->queue);
	aqs_wait_queue_put(cond);
}

/*
 * Tells user space that the condition at @address has no waiters.  This must precede the
 * signal, because the last waiter may free the condition as soon as it is woken.  A fault is
 * ignored: it only costs the next signaller an unnecessary ioctl.
 */
static void clear_wake_flag(u64 address)
{
	aqs_nofault(put_user(0, &aqs_to_user_object(address)->wake));
}

int aqs_ioctl_signal(struct aqs_thread *self, u64 address)
{
	struct aqs_wait_queue *cond;
	struct signaller_hold held;

	cond = begin_signalling(self, address, &held);
	if (IS_ERR(cond))
		return PTR_ERR(cond);
	if (list_empty(&cond->waiters) || list_is_singular(&cond->waiters))
		clear_wake_flag(address);
	signal_one_waiter(cond, KTIME_MAX, &held);
	end_signalling(cond, &held);
	return 0;
}

int aqs_ioctl_broadcast(struct aqs_thread *self, u64 address)
{
	struct aqs_wait_queue *cond;
	struct signaller_hold held;

	cond = begin_signalling(self, address, &held);
	if (IS_ERR(cond))
		return PTR_ERR(cond);
	clear_wake_flag(address);
	signal_waiters(cond, SIGNAL_ALL, KTIME_MAX, &held);
	end_signalling(cond, &held);
	return 0;
}

int aqs_ioctl_inconsistent(struct aqs_thread *self, u64 address)
{
	struct aqs_wait_queue *queue;
	struct aqs_key key;
	int err = aqs_get_key(address, AQS_LOCK_QUEUE, &key);

	if (err)
		return err;
	aqs_log_inconsistency(&key, self);
	queue = aqs_wait_queue_get_existing(address, AQS_LOCK_QUEUE);
	if (IS_ERR_OR_NULL(queue))
		return PTR_ERR_OR_ZERO(queue);
	err = mutex_lock_killable(&queue->lock);
	if (!err) {
		aqs_requeue_list_break(queue);
		aqs_wait_queue_unlock(queue);
	}
	aqs_wait_queue_put(queue);
	return err;
}
