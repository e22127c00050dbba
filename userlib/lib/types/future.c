// SPDX-License-Identifier: MIT
/*
 * The future.
 *
 * The claimant is the owner of the object.  The owner field is not cleared on completion, because
 * a waiter may already have freed the future.
 *
 * The value is -n while attempt number n is pending, and n + 1 once that attempt is done.  A reset,
 * or a claim after the claimant's death, begins the next attempt.  Even a waiter that runs late can
 * therefore tell that the attempt for which it waited produced no result.
 *
 * A cancellation that interrupts the claimant has two steps.  It sets FUTURE_CANCELLED, and then
 * the module sends the interrupt and marks the attempt done.  Any thread that finds the first step
 * complete requests the second, which takes effect only once.  The interrupt therefore cannot
 * arrive during the claimant's next task, and no thread waits for the canceller.
 */
#include "../core/callback.h"
#include "../core/lock.h"
#include "predicates.h"

/* The future's own bits of aqs_object.flags. */
enum [[clang::flag_enum]] future_flags {
	FUTURE_FAILED = 0x10,	 /* The result is the task's error. */
	FUTURE_CANCELLED = 0x20, /* On a pending attempt: the interrupt has yet to be sent. */
	FUTURE_CLAIMED = 0x40,	 /* The owner has completed its claim of this attempt. */
};

struct future {
	struct aqs_object object;
	__u64 result;
};

DEFINE_OBJECT_CAST(future, struct future);

struct get_operation {
	struct aqs_operation base;
	uint64_t *value;
};

static bool is_done(struct aqs_object state)
{
	return state.value > 0;
}

/* Returns whether the outcome is fixed, which includes a cancellation that is in progress. */
static bool is_decided(struct aqs_object state)
{
	return is_done(state) || (state.flags & FUTURE_CANCELLED);
}

/* Returns the pending value of the attempt that follows @value.  Attempt numbers wrap to 0. */
static __s32 get_next_attempt(__s32 value)
{
	__s32 next = value > 0 ? -value : value - 1;

	return next == -INT32_MAX ? 0 : next;
}

static struct aqs_object make_done_state(struct aqs_object state, enum future_flags flags)
{
	state.value = 1 - state.value;
	state.flags |= flags;
	return state;
}

/*
 * Returns the outcome as aqs_future_get() does, or EBUSY if the future is not done.  *@state
 * receives the state that was read.  The loop repeats if a reset intervenes.
 */
static int read_result(const struct future *future, struct aqs_object *state, uint64_t *value)
{
	__u64 result;

	do {
		*state = aqs_load_state(&future->object);
		if (!is_done(*state))
			return EBUSY;
		result = load_seq_cst(&future->result);
	} while (load_relaxed(&future->object.value) != state->value);

	if (state->flags & FUTURE_CANCELLED)
		return ECANCELED;
	if (value)
		*value = result;
	return state->flags & FUTURE_FAILED ? EREMOTE : 0;
}

static int try_get_result(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct future *future = (struct future *)aqs_get_object(op);
	aqs_thread_t owner = load_seq_cst(&future->object.owner);
	int rc, owner_state = AQS_OWNER_LIVE;
	struct aqs_object state;

	/* Query the owner before reading the result, because it may complete and then exit. */
	if (owner && (try_flags & TRY_CHECK_LIVENESS))
		owner_state = aqs_query_owner_state(&future->object, owner);
	rc = read_result(future, &state, ((struct get_operation *)op)->value);
	if (rc != EBUSY)
		return rc;
	if (owner_state < 0)
		return -owner_state;
	if (owner_state == AQS_OWNER_DEAD || state.value != op->wait.predicate.value)
		return EPIPE;
	return EBUSY;
}

struct aqs_predicate aqs_future_make_predicate(aqs_future_t *future)
{
	return (struct aqs_predicate){
		.object = to_address(future),
		.value = 1,
		.kind = AQS_PREDICATE_COUNT,
		.type = AQS_TYPE_FUTURE,
		.flags = AQS_PREDICATE_OWNER_DEAD,
	};
}

/* Wait for the end of the attempt whose value is @pending_value, and return its outcome. */
static int wait_for_attempt(struct future *future, __s32 pending_value, uint64_t *value,
			    struct aqs_timeout timeout)
{
	struct get_operation op = {
		.base.try_acquire = try_get_result,
		.base.wait.predicate = aqs_future_make_predicate((aqs_future_t *)future),
		.base.wait.flags = AQS_WAIT_SHARED,
		.value = value,
	};

	op.base.wait.predicate.kind = AQS_PREDICATE_CHANGE;
	op.base.wait.predicate.value = pending_value;
	return aqs_acquire_object(&op.base, timeout);
}

static int get_result(aqs_future_t *opaque, uint64_t *value, struct aqs_timeout timeout)
{
	struct future *future = to_future(opaque);
	struct aqs_object state;
	int rc = read_result(future, &state, value);

	if (rc != EBUSY)
		return rc;
	if (aqs_is_lock_owner(&future->object))
		return EDEADLK;
	if (timeout.mode == TIMEOUT_MODE_TRY &&
	    (!load_relaxed(&future->object.owner) || aqs_has_live_owner(&future->object)))
		return EBUSY;
	return aqs_check_timeout(timeout) ?: wait_for_attempt(future, state.value, value, timeout);
}

int aqs_future_get(aqs_future_t *future, uint64_t *value)
{
	return get_result(future, value, NO_TIMEOUT);
}

int aqs_future_tryget(aqs_future_t *future, uint64_t *value)
{
	return get_result(future, value, TRY_TIMEOUT);
}

int aqs_future_get_until(aqs_future_t *future, uint64_t *value, const struct timespec *deadline)
{
	return get_result(future, value, aqs_make_timeout(deadline));
}

/* Perform the second step of the cancellation that @state shows, unless another thread has. */
static int finish_cancellation(struct future *future, struct aqs_object state)
{
	struct aqs_cancel arg = {
		.object = to_address(future),
		.expected = state.value,
		.value = make_done_state(state, 0).value,
		.expected_flags = state.flags,
	};

	return -aqs_call_device_attached(AQS_IOC_CANCEL, &arg);
}

/* The caller found @state already decided.  Make sure that it is done, and return EALREADY. */
static int finish_decided_attempt(struct future *future, struct aqs_object state)
{
	return (is_done(state) ? 0 : finish_cancellation(future, state)) ?: EALREADY;
}

/*
 * The caller became the owner, but found @state decided.  The module may have sent it the interrupt
 * that was meant for a dead claimant.  That interrupt cannot arrive once the attempt is done.
 */
static int abandon_claim(struct future *future, struct aqs_object state, bool was_interrupted)
{
	int rc;

	aqs_release_lock(&future->object);
	rc = finish_decided_attempt(future, state);
	if (!was_interrupted && (state.flags & FUTURE_CANCELLED) && (state.flags & FUTURE_CLAIMED))
		aqs_clear_interrupt();
	return rc;
}

/* *@state receives the last state that was read.  Returns EDEADLK if the caller has the claim. */
static int claim_future(struct future *future, struct aqs_object *state)
{
	struct aqs_object *object = &future->object;
	bool was_interrupted = aqs_is_interrupted();
	struct aqs_object next;
	int rc;

	*state = aqs_load_state(object);
	if (is_decided(*state))
		return finish_decided_attempt(future, *state);
	rc = aqs_ensure_attached() ?: aqs_try_lock(object, TRY_BARGE | TRY_CHECK_LIVENESS);
	*state = aqs_load_state(object);
	if (!AQS_HELD(rc))
		return is_decided(*state) ? finish_decided_attempt(future, *state) : rc;

	while (!is_decided(*state)) {
		next = *state;
		next.flags |= FUTURE_CLAIMED;
		if (rc == EOWNERDEAD)
			next.value = get_next_attempt(next.value);
		if (!aqs_update_state(object, state, next))
			return 0;
	}
	return abandon_claim(future, *state, was_interrupted);
}

int aqs_future_claim(aqs_future_t *future)
{
	struct aqs_object state;
	int rc = claim_future(to_future(future), &state);

	return rc == EDEADLK ? EBUSY : rc;
}

/* As the claimant, store @result and mark the attempt done.  *@state is kept up to date. */
static int publish_result(struct future *future, struct aqs_object *state, uint64_t result,
			  enum future_flags flags)
{
	store_release(&future->result, result);
	while (!is_decided(*state)) {
		if (!aqs_update_state(&future->object, state, make_done_state(*state, flags))) {
			aqs_end_hold(aqs_internal_thread_page);
			return 0;
		}
	}
	return finish_decided_attempt(future, *state);
}

static int finish_future(aqs_future_t *opaque, uint64_t result, enum future_flags flags)
{
	struct future *future = to_future(opaque);
	struct aqs_object state;
	int rc;

	prefetch_for_write(future);
	rc = claim_future(future, &state);
	if (!rc || rc == EDEADLK)
		rc = publish_result(future, &state, result, flags);
	if (rc != EALREADY || !(state.flags & FUTURE_CANCELLED))
		return rc == EBUSY ? EPERM : rc;

	/* A cancelled claimant releases its claim, which permits aqs_future_reset(). */
	if (aqs_is_lock_owner(&future->object))
		aqs_release_lock(&future->object);
	return ECANCELED;
}

int aqs_future_complete(aqs_future_t *future, uint64_t value)
{
	return finish_future(future, value, 0);
}

int aqs_future_fail(aqs_future_t *future, uint64_t error)
{
	return finish_future(future, error, FUTURE_FAILED);
}

struct task_call {
	aqs_future_t *future;
	int (*task)(void *arg, uint64_t *value);
	void *arg;
	uint64_t value;
	bool was_interrupted;
};

static int run_task(void *context)
{
	struct task_call *call = context;

	return call->task(call->arg, &call->value);
}

static int finish_task(const struct task_call *call, int error)
{
	int rc = error ? aqs_future_fail(call->future, error) :
			 aqs_future_complete(call->future, call->value);

	if (rc == ECANCELED && !call->was_interrupted)
		aqs_clear_interrupt();
	return rc;
}

/* A thread that exits keeps its claim, so that its death lets another thread run the task. */
static void abort_task(void *context, bool is_thread_exiting)
{
	if (!is_thread_exiting)
		finish_task(context, ENOTRECOVERABLE);
}

int aqs_future_run(aqs_future_t *future, int (*task)(void *arg, uint64_t *value), void *arg)
{
	struct task_call call = { future, task, arg, 0, aqs_is_interrupted() };

	return aqs_future_claim(future) ?:
		       finish_task(&call, aqs_call_with_cleanup(run_task, abort_task, &call));
}

int aqs_future_cancel(aqs_future_t *opaque, bool interrupt)
{
	struct future *future = to_future(opaque);
	struct aqs_object *object = &future->object;
	struct aqs_object next, old = aqs_load_state(object);
	bool must_interrupt;
	int rc;

	do {
		if (is_decided(old))
			return finish_decided_attempt(future, old);
		must_interrupt = interrupt && (old.flags & FUTURE_CLAIMED);
		next = old;
		next.flags |= FUTURE_CANCELLED;
		rc = aqs_update_state(object, &old,
				      must_interrupt ? next : make_done_state(next, 0));
	} while (rc == EAGAIN);
	if (rc || !must_interrupt)
		return rc;

	/* Another thread may already have finished the cancellation and unmapped the future. */
	rc = finish_cancellation(future, next);
	return rc == EFAULT ? 0 : rc;
}

int aqs_future_reset(aqs_future_t *opaque)
{
	struct future *future = to_future(opaque);
	struct aqs_object next, old = aqs_load_state(&future->object);
	__u64 owner = load_relaxed(&future->object.owner);
	int rc;

	if (!is_done(old))
		return EBUSY;
	if (owner && (old.flags & FUTURE_CANCELLED)) {
		int owner_state = aqs_query_owner_state(&future->object, owner);

		if (owner_state != AQS_OWNER_DEAD)
			return owner_state < 0 ? -owner_state : EBUSY;
	}

	cmpxchg_seq_cst(&future->object.owner, &owner, 0);
	do {
		next = old;
		next.value = get_next_attempt(old.value);
		next.flags = 0;
		rc = is_done(old) ? aqs_update_state(&future->object, &old, next) : EBUSY;
	} while (rc == EAGAIN);
	return rc;
}

int aqs_future_waiters(aqs_future_t *future, unsigned int *count)
{
	return aqs_get_waiter_count(future, AQS_COUNT_VALUE_WAITERS, count);
}

int aqs_future_pollfd(aqs_future_t *future, int *fd)
{
	return aqs_open_pollfd(aqs_future_make_predicate(future), fd);
}
