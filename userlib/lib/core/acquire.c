// SPDX-License-Identifier: MIT
/*
 * The acquire loop: try, spin, queue in the module, and try again after each wake-up.
 *
 * A wait_result is the result of AQS_IOC_WAIT: AQS_WOKE_* bits, or a negative errno.
 */
#include "acquire.h"

/*
 * The deadline of a wait that a signal handler has ended.  No other deadline is negative.  Because
 * it has passed, the module either completes the wait or removes it from its queue in one step.
 */
constexpr int64_t SIGNALLED_DEADLINE_NS = -1;

static void set_wait_timeout(struct aqs_wait *wait, struct aqs_timeout timeout)
{
	wait->deadline = aqs_get_deadline_ns(timeout);
	wait->flags = (wait->flags & ~AQS_WAIT_TIMEOUT_FLAGS) | timeout.wait_flags;
}

int aqs_translate_wait_error(int wait_result)
{
	if (wait_result != -ECANCELED)
		return -wait_result;
	aqs_clear_interrupt();
	return EINTR;
}

int aqs_check_wait_expiry(__u32 wait_flags, int64_t deadline_ns)
{
	if ((wait_flags & AQS_WAIT_INTERRUPTIBLE) && aqs_clear_interrupt())
		return EINTR;
	if (deadline_ns == SIGNALLED_DEADLINE_NS)
		return EINTR;
	return aqs_has_deadline_passed(wait_flags, deadline_ns) ? ETIMEDOUT : EBUSY;
}

/*
 * Waits nest when an attempt waits for an internal lock, or when a signal handler waits, so each
 * level uses its own slot in the module.  The index wraps around, so a longjmp() that skips
 * pop_wait_slot() does not exhaust the slots.
 */
static void push_wait_slot(struct aqs_wait *wait)
{
	wait->slot = aqs_get_thread_state()->wait_depth++ % AQS_WAIT_SLOTS;
	wait->flags &= ~AQS_WAIT_RESUME;
	/* A new wait ends any lease that remains in its slot, so no release has to end it. */
	if (aqs_get_thread_state()->lease_slot == wait->slot)
		store_relaxed(&aqs_internal_thread_page->lease_bit, 0);
}

static void pop_wait_slot(void)
{
	aqs_get_thread_state()->wait_depth--;
}

/* Sleep in the module.  After a POSIX signal, and in later calls, the same wait is resumed. */
static int wait_in_module(struct aqs_wait *wait)
{
	int wait_result;

	do {
		wait_result = aqs_call_device(AQS_IOC_WAIT, wait);
		wait->flags |= AQS_WAIT_RESUME;
		if (wait_result == -EINTR && aqs_ends_on_signal(wait->flags))
			wait->deadline = SIGNALLED_DEADLINE_NS;
	} while (wait_result == -EINTR);
	if (wait_result == -ETIMEDOUT && wait->deadline == SIGNALLED_DEADLINE_NS)
		return -EINTR;
	return wait_result;
}

/*
 * Clear the handoff flag of a non-fair object, and end the caller's lease if it has one.
 * @acquire_result is the result of the operation.
 *
 * If the caller now holds a lock exclusively, the next waiter can do nothing before the release.
 * The lease is then kept until the release, where one ioctl both ends it and wakes that waiter.  A
 * fair lock cannot pass to any other thread, so its next waiter is woken early instead, unless it
 * would then compete with the caller for a CPU.
 */
static void leave_wait_queue(struct aqs_operation *op, int wait_result, int acquire_result)
{
	struct aqs_object *object = aqs_get_object(op);
	enum aqs_queue_kind kind = aqs_get_queue_kind(op);
	bool exclusive = kind == AQS_LOCK_QUEUE && !(op->wait.flags & AQS_WAIT_SHARED);
	bool fair = op->wait.flags & AQS_WAIT_FAIR;
	bool wakes_early = fair && !aqs_is_cpu_oversubscribed();

	if (!fair && load_relaxed(&object->queued[kind]))
		store_relaxed(&object->queued[kind], 0);
	if (!(wait_result & AQS_WOKE_LEASE))
		return;

	if (AQS_HELD(acquire_result) && exclusive && (wait_result & AQS_WOKE_OTHERS) &&
	    !wakes_early && !aqs_internal_thread_page->lease_bit)
		aqs_end_lease_on_release(object, op->wait.slot);
	else
		aqs_end_lease_now(object, op->wait.slot);
}

static int try_after_wakeup(struct aqs_operation *op, int wait_result)
{
	if (wait_result & AQS_WOKE_RECOVER)
		return op->try_acquire(op, TRY_BARGE | TRY_CHECK_LIVENESS);
	if ((op->wait.flags & AQS_WAIT_KEEP_LEASE) && !aqs_spin_for_time_slice(op))
		return EBUSY;
	return op->try_acquire(op, TRY_BARGE);
}

/* Alternate between trying and waiting.  @wait_result is the result of the first wait. */
static int retry_until_done(struct aqs_operation *op, int wait_result)
{
	for (; wait_result >= 0; wait_result = wait_in_module(&op->wait)) {
		int rc = try_after_wakeup(op, wait_result);

		/* A waiter with no lease has left the queue, so it spins like a new acquirer. */
		if (rc == EBUSY && !(wait_result & AQS_WOKE_LEASE))
			rc = aqs_spin_to_acquire(op);
		if (rc == EBUSY)
			rc = aqs_check_wait_expiry(op->wait.flags, op->wait.deadline);
		if (rc != EBUSY) {
			leave_wait_queue(op, wait_result, rc);
			return rc;
		}
	}
	return aqs_translate_wait_error(wait_result);
}

static int enqueue_and_acquire(struct aqs_operation *op)
{
	int rc;

	push_wait_slot(&op->wait);
	rc = retry_until_done(op, wait_in_module(&op->wait));
	pop_wait_slot();
	return rc;
}

int aqs_acquire_queued(struct aqs_operation *op, struct aqs_timeout timeout)
{
	op->timeout = timeout;
	set_wait_timeout(&op->wait, timeout);
	return enqueue_and_acquire(op);
}

int aqs_spin_and_queue(struct aqs_operation *op, struct aqs_timeout timeout)
{
	int rc;

	op->timeout = timeout;
	set_wait_timeout(&op->wait, timeout);
	rc = aqs_spin_to_acquire(op);
	return rc == EBUSY ? enqueue_and_acquire(op) : rc;
}

int aqs_acquire_object(struct aqs_operation *op, struct aqs_timeout timeout)
{
	int rc = aqs_ensure_attached();

	op->timeout = timeout;
	if (timeout.mode == TIMEOUT_MODE_TRY)
		return rc ?: op->try_acquire(op, TRY_BARGE | TRY_CHECK_LIVENESS);
	if (!rc)
		rc = op->try_acquire(op, TRY_DEFAULT);
	return rc == EBUSY ? aqs_spin_and_queue(op, timeout) : rc;
}

int aqs_acquire_unqueued(struct aqs_operation *op, const struct aqs_predicate *predicates,
			 size_t predicate_count, struct aqs_timeout timeout)
{
	struct aqs_wait_any arg = {
		.predicates = to_address(predicates),
		.deadline = aqs_get_deadline_ns(timeout),
		.count = predicate_count,
		.flags = timeout.wait_flags,
	};
	int rc;

	op->timeout = timeout;
	do {
		rc = aqs_call_device_attached(AQS_IOC_WAIT_ANY, &arg);
		if (rc < 0 && (rc != -EINTR || aqs_ends_on_signal(arg.flags)))
			return aqs_translate_wait_error(rc);
		rc = op->try_acquire(op, TRY_BARGE | TRY_CHECK_LIVENESS);
		if (rc == EBUSY)
			rc = aqs_check_wait_expiry(arg.flags, arg.deadline);
	} while (rc == EBUSY);
	return rc;
}

int aqs_wait_and_reacquire(struct aqs_operation *op, aqs_cond_t *cond, struct aqs_timeout timeout,
			   bool *released)
{
	const struct aqs_object *object = aqs_get_object(op);
	int wait_result, rc = ENOMEM;

	set_wait_timeout(&op->wait, timeout);
	op->wait.cond = to_address(cond);
	push_wait_slot(&op->wait);
	wait_result = wait_in_module(&op->wait);
	*released = wait_result >= 0 ||
		    load_relaxed(&object->owner) != aqs_internal_thread_page->id;
	if (*released)
		aqs_end_hold(aqs_internal_thread_page);

	/* A signalled waiter has been requeued on the lock, and continues in the same slot. */
	op->wait.cond = 0;
	op->timeout = NO_TIMEOUT;
	set_wait_timeout(&op->wait, NO_TIMEOUT);
	if (wait_result >= 0)
		rc = retry_until_done(op, wait_result);
	pop_wait_slot();
	if (!*released)
		return -wait_result;

	/*
	 * The caller must get the lock back, so retry while the module is out of memory.  After a
	 * failed wait, rc still has its initial value and this is the first attempt.
	 */
	while (rc == ENOMEM)
		rc = aqs_acquire_object(op, NO_TIMEOUT);
	if (rc)
		return rc;
	if (wait_result < 0)
		return wait_result == -ESTALE ? 0 : aqs_translate_wait_error(wait_result);
	if (!(wait_result & AQS_WOKE_BROKEN) || (load_relaxed(&object->flags) & OBJECT_NO_REPAIR))
		return 0;
	return EOWNERDEAD;
}
