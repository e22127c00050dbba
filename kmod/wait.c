// SPDX-License-Identifier: GPL-2.0-only
/*
 * AQS_IOC_WAIT and AQS_IOC_END_LEASE.
 *
 * This file begins or resumes a wait, and then spins, yields or sleeps between the steps of
 * the state machine in waiter.c.
 */
#include <linux/nospec.h>
#include <linux/sched/signal.h>

#include "module.h"

#define VALID_WAIT_FLAGS                                                                     \
	(AQS_WAIT_TIMEOUT_FLAGS | AQS_WAIT_RESUME | AQS_WAIT_SHARED | AQS_WAIT_LEASE |       \
	 AQS_WAIT_FAIR | AQS_WAIT_IMMEDIATE_HANDOFF | AQS_WAIT_PARTY | AQS_WAIT_KEEP_LEASE | \
	 AQS_WAIT_SET_WAITERS_FLAG | AQS_WAIT_FRONT)

/* What a waiter does before its next step. */
enum wait_action {
	ACTION_SPIN_ON_OWNER,	 /* spin while the blocker runs and owns the lock */
	ACTION_FENCE_BLOCKER,	 /* complete its registration with the blocker */
	ACTION_SPIN_THEN_SLEEP,	 /* spin until woken, and sleep if that takes too long */
	ACTION_YIELD_THEN_SLEEP, /* the same on an oversubscribed CPU */
	ACTION_SLEEP,
};

static bool is_running_on_other_cpu(const struct aqs_thread *thread)
{
#ifdef CONFIG_SMP
	return thread->task != current && owner_on_cpu(thread->task);
#else
	return false;
#endif
}

/* Returns true if the owner word changed before spinning stopped being worthwhile. */
static bool spin_on_owner(struct aqs_waiter *waiter, struct aqs_thread *owner,
			  ktime_t spin_deadline)
{
	u64 __user *owner_word = &aqs_to_user_object(waiter->predicate.object)->owner;
	u64 id;

	while (is_running_on_other_cpu(owner) &&
	       aqs_continue_spinning(waiter->thread, spin_deadline) && !get_user(id, owner_word))
		if (id != owner->id)
			return true;
	return false;
}

/* With more waiters than CPUs, a spinning waiter delays a thread that it is waiting for. */
static bool has_cpu_per_waiter(const struct aqs_wait_queue *queue)
{
	return queue->nr_awaiting_signal + queue->nr_waiters <= num_online_cpus();
}

/*
 * Yielding is faster for a waiter that will be woken together with all the others: a party, or
 * a condition waiter that expects a broadcast.  Otherwise every earlier waiter is woken first,
 * which takes too long unless the queue is short, and fair so that no thread can barge.  spin.c
 * explains why deadlines are excluded.
 */
static bool is_worth_yielding(const struct aqs_waiter *waiter)
{
	if (waiter->deadline != KTIME_MAX)
		return false;
	if ((waiter->flags & AQS_WAIT_FAIR) && waiter->state == AQS_WAITER_QUEUED)
		return waiter->queue->nr_waiters <= AQS_MAX_FAIR_YIELDERS;
	return (waiter->flags & AQS_WAIT_PARTY) || (waiter->cond && waiter->was_in_broadcast_batch);
}

/*
 * Chooses the next action, under queue->lock, and registers @waiter with @blocker if that
 * action is ACTION_FENCE_BLOCKER.  @may_spin is false if spinning on the owner has just failed.
 */
static enum wait_action prepare_wait_action(struct aqs_waiter *waiter, struct aqs_thread *blocker,
					    bool may_spin)
{
	bool early_wakeup = waiter->early_wakeup;

	waiter->early_wakeup = false;
	if (!blocker && !aqs_cpu_is_uncontended())
		return is_worth_yielding(waiter) ? ACTION_YIELD_THEN_SLEEP : ACTION_SLEEP;
	if (waiter->state == AQS_WAITER_AWAITING_SIGNAL)
		return has_cpu_per_waiter(waiter->queue) ? ACTION_SPIN_THEN_SLEEP : ACTION_SLEEP;
	if (!blocker)
		return early_wakeup ? ACTION_SPIN_THEN_SLEEP : ACTION_SLEEP;
	if (aqs_is_owner_waiter(waiter, blocker))
		return ACTION_SLEEP;
	if (may_spin && is_running_on_other_cpu(blocker))
		return ACTION_SPIN_ON_OWNER;
	aqs_register_owner_waiter(waiter, blocker);
	return ACTION_FENCE_BLOCKER;
}

static ktime_t get_spin_deadline(ktime_t wait_deadline)
{
	return min(wait_deadline, ktime_add_ns(ktime_get(), AQS_SPIN_NS));
}

static void wait_for_wakeup(struct aqs_waiter *waiter, enum wait_action action, ktime_t deadline)
{
	struct aqs_thread *self = waiter->thread;

	if (action == ACTION_SPIN_THEN_SLEEP) {
		ktime_t spin_deadline = get_spin_deadline(deadline);

		while (aqs_cpu_is_uncontended() && aqs_continue_spinning(self, spin_deadline))
			;
	} else if (action == ACTION_YIELD_THEN_SLEEP) {
		aqs_yield_until_woken(self);
	}
	aqs_sleep_until_woken(self, waiter->flags, deadline);
}

/* Like aqs_fixup_fault(), for all the memory that aqs_waiter_step() accesses. */
static bool fixup_waiter_fault(int err, const struct aqs_waiter *waiter)
{
	if (waiter->flags & AQS_WAIT_PARTY)
		return aqs_fixup_fault(err, waiter->predicate.object,
				       sizeof(struct aqs_cyclic_barrier));
	return aqs_predicate_fixup_fault(err, &waiter->predicate);
}

/* Returns the first result of aqs_waiter_step() that is not -EAGAIN or a recoverable fault. */
static int run_wait_loop(struct aqs_waiter *waiter)
{
	struct aqs_wait_queue *queue = waiter->queue;
	struct aqs_thread *self = waiter->thread;
	ktime_t spin_deadline = 0;
	bool may_spin = true;

	for (;;) {
		enum wait_action action = ACTION_SLEEP;
		struct aqs_thread *blocker = NULL;
		ktime_t deadline;
		int ret;

		aqs_prepare_to_sleep(self);
		if (mutex_lock_killable(&queue->lock))
			return -EINTR;
		ret = aqs_waiter_step(waiter, &blocker);
		if (ret == -EAGAIN) {
			action = prepare_wait_action(waiter, blocker, may_spin);
			waiter->awake = action == ACTION_SPIN_ON_OWNER ||
					action == ACTION_FENCE_BLOCKER;
		}
		aqs_update_stall_timer(queue);
		deadline = waiter->deadline;
		aqs_wait_queue_unlock(queue);

		if (ret != -EAGAIN) {
			aqs_thread_put(blocker);
			if (fixup_waiter_fault(ret, waiter))
				continue;
			return ret;
		}

		switch (action) {
		case ACTION_SPIN_ON_OWNER:
			spin_deadline = spin_deadline ?: get_spin_deadline(deadline);
			may_spin = spin_on_owner(waiter, blocker, spin_deadline);
			aqs_thread_put(blocker);
			break;
		case ACTION_FENCE_BLOCKER:
			aqs_fence_thread(blocker);
			aqs_thread_put(blocker);
			/* If the owner changes on every iteration, this loop never sleeps. */
			cond_resched();
			break;
		case ACTION_SPIN_THEN_SLEEP:
		case ACTION_YIELD_THEN_SLEEP:
		case ACTION_SLEEP:
			aqs_thread_put(blocker);
			wait_for_wakeup(waiter, action, deadline);
			may_spin = true;
			spin_deadline = 0;
			break;
		}
	}
}

/* Returns whether @arg asks to resume a wait that is still in the slot of @waiter. */
static bool can_resume_wait(const struct aqs_waiter *waiter, const struct aqs_wait *arg)
{
	return (arg->flags & AQS_WAIT_RESUME) && waiter->queue &&
	       waiter->predicate.object == arg->predicate.object &&
	       waiter->predicate.kind == arg->predicate.kind &&
	       (!arg->cond || arg->cond == waiter->cond_address);
}

/*
 * Returns whether @self inherited the lock at @address through fork(), so that the owner word
 * still has its parent's id.  If it queued for that lock, it would wait for itself forever.
 */
static bool is_inherited_lock(struct aqs_thread *self, const struct aqs_wait_queue *queue,
			      u64 address)
{
	u64 id;

	return !queue->key.shared && queue->key.kind == AQS_LOCK_QUEUE &&
	       self->id == READ_ONCE(self->process->fork_child_id) &&
	       !get_user(id, &aqs_to_user_object(address)->owner) && id != self->id &&
	       AQS_FORK_ID(id) == AQS_FORK_ID(self->id);
}

static bool has_lease(const struct aqs_waiter *waiter)
{
	/* No lock is needed: only the waiter's own thread enters or leaves this state. */
	return data_race(waiter->state) == AQS_WAITER_LEASED;
}

/* Ends the earlier wait in the slot of @waiter, if any.  Its object may no longer exist. */
static void clear_wait_slot(struct aqs_waiter *waiter)
{
	if (has_lease(waiter))
		aqs_waiter_end_lease(waiter, AQS_END_LEASE_RELEASED);
	else
		aqs_waiter_abort(waiter);
}

static void init_waiter(struct aqs_waiter *waiter, const struct aqs_wait *arg, ktime_t deadline)
{
	/* A waiter that left without a lease and failed to acquire gets its position back. */
	if (!(arg->flags & AQS_WAIT_RESUME) || waiter->predicate.object != arg->predicate.object)
		waiter->head_time = 0;

	waiter->cond_address = arg->cond;
	waiter->flags = arg->flags;
	waiter->predicate = arg->predicate;
	waiter->deadline = deadline;
	waiter->result = 0;
	waiter->nr_stall_checks = 0;
	waiter->suspended = false;
	waiter->awake = true;
	waiter->wakeup_propagated = false;
	waiter->early_wakeup = false;
	waiter->in_broadcast_batch = false;
	waiter->handoff_flag_set = false;
	waiter->requeued = false;
	waiter->consumed_signal = false;
}

/* Returns -EAGAIN if the wait has begun.  Any other value is the result of the ioctl. */
static int begin_wait(struct aqs_waiter *waiter, const struct aqs_wait *arg, ktime_t deadline)
{
	struct aqs_wait_queue *queue, *cond = NULL;
	u64 address = arg->predicate.object;
	int err;

	if (arg->cond && (arg->flags & AQS_WAIT_RESUME))
		return -ESTALE;
	queue = aqs_wait_queue_get(address, aqs_predicate_get_queue_kind(&arg->predicate));
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	if (arg->cond)
		cond = aqs_wait_queue_get(arg->cond, AQS_COND_QUEUE);
	if (IS_ERR(cond) || (!arg->cond && is_inherited_lock(waiter->thread, queue, address))) {
		aqs_wait_queue_put(queue);
		return PTR_ERR_OR_ZERO(cond) ?: AQS_WOKE_RECOVER;
	}

	clear_wait_slot(waiter);
	if (waiter->queue) {
		/* A fatal signal has left the earlier wait in the slot. */
		aqs_wait_queue_put(cond);
		aqs_wait_queue_put(queue);
		return -EINTR;
	}
	waiter->queue = queue;
	waiter->cond = cond;
	init_waiter(waiter, arg, deadline);

	if (arg->cond) {
		err = aqs_release_and_await_signal(waiter);
		if (err) {
			aqs_waiter_put_queues(waiter);
			return err;
		}
	} else {
		aqs_waiter_start(waiter);
	}
	return -EAGAIN;
}

static int validate_wait(const struct aqs_wait *arg)
{
	if ((arg->flags & ~VALID_WAIT_FLAGS) || arg->slot >= AQS_WAIT_SLOTS)
		return -EINVAL;
	if ((arg->flags & AQS_WAIT_PARTY) && (arg->cond || (arg->flags & AQS_WAIT_FAIR) ||
					      arg->predicate.kind != AQS_PREDICATE_CHANGE))
		return -EINVAL;
	return aqs_predicate_validate(&arg->predicate);
}

static struct aqs_waiter *get_slot_waiter(struct aqs_thread *self, u32 slot)
{
	return &self->waiters[array_index_nospec(slot, AQS_WAIT_SLOTS)];
}

int aqs_ioctl_wait(struct aqs_thread *self, const struct aqs_wait *arg)
{
	ktime_t deadline = aqs_deadline_to_ktime(arg->deadline, arg->flags);
	int ret = validate_wait(arg);
	struct aqs_waiter *waiter;

	if (ret)
		return ret;
	waiter = get_slot_waiter(self, arg->slot);
	aqs_update_oversubscribed(self);

	if (can_resume_wait(waiter, arg)) {
		aqs_waiter_resume(waiter, arg->predicate.value, deadline);
	} else {
		ret = begin_wait(waiter, arg, deadline);
		if (ret != -EAGAIN)
			return ret;
	}

	/* The wait stays in its slot only after a non-fatal POSIX signal or with a lease. */
	ret = run_wait_loop(waiter);
	if (ret >= 0 ? ret & AQS_WOKE_LEASE : ret == -EINTR && !fatal_signal_pending(current))
		return ret;
	if (ret >= 0 || ret == -ETIMEDOUT || ret == -ECANCELED)
		aqs_waiter_put_queues(waiter);
	else
		aqs_waiter_abort(waiter);
	return ret;
}

int aqs_ioctl_end_lease(struct aqs_thread *self, const struct aqs_end_lease *arg)
{
	struct aqs_waiter *waiter;

	if ((arg->flags & ~AQS_END_LEASE_RELEASED) || arg->slot >= AQS_WAIT_SLOTS)
		return -EINVAL;
	waiter = get_slot_waiter(self, arg->slot);

	if (has_lease(waiter) && waiter->predicate.object == arg->object)
		aqs_waiter_end_lease(waiter, arg->flags);
	return 0;
}
