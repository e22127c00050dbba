// SPDX-License-Identifier: MIT
/*
 * The cyclic barrier.
 *
 * The value is the number of the round.  A party takes the internal lock, stores an arrival record
 * in its thread page, increments the arrival count, and waits for the value to change.  The last
 * party increments the value instead.  It enters the module only to wake sleeping parties, or to
 * have the records checked if the death count has changed.
 *
 * A party must be able to break the barrier at its deadline even if the lock's holder is stopped.
 * A break and a trip are therefore each one compare-and-exchange of the word, so only one of them
 * ends a round.  A reset keeps the number of the round, and has the module clear the records of its
 * parties.  However late a party runs, its round has thus completed if the value has changed and
 * its record has not.
 */
#include "../core/callback.h"
#include "../core/liveness.h"
#include "../core/lock.h"
#include "barrier.h"

DEFINE_OBJECT_CAST(barrier, struct aqs_cyclic_barrier);

/*
 * Until a barrier's first use sets this flag, it has the layout of format 1: the value counts the
 * arrivals, and the arrival_count field holds the round.
 */
constexpr __u8 BARRIER_VALUE_IS_ROUND = 0x10;

struct party_operation {
	struct aqs_operation base;
	struct aqs_thread_page *page;
	__u64 arrival;
};

struct action_call {
	struct aqs_cyclic_barrier *barrier;
	int (*action)(void *arg);
	void *arg;
};

int aqs_barrier_init(aqs_barrier_t *opaque, int32_t parties)
{
	struct aqs_cyclic_barrier *barrier = to_barrier(opaque);
	int rc;

	if (parties < 1)
		return EINVAL;
	rc = aqs_init_object(&barrier->group.object, sizeof(*barrier), 0, 0);
	if (!rc)
		barrier->party_count = parties;
	return rc;
}

static __u32 get_barrier_id(const struct aqs_cyclic_barrier *barrier)
{
	return load_relaxed(&barrier->group.user_data);
}

static int send_barrier_op(struct aqs_cyclic_barrier *barrier, enum aqs_barrier_op op, __u32 slot)
{
	struct aqs_barrier_request arg = { .object = to_address(barrier), .op = op, .slot = slot };

	return -aqs_call_device_attached(AQS_IOC_BARRIER, &arg);
}

static int send_member_op(struct aqs_cyclic_barrier *barrier, enum aqs_member_op op)
{
	return aqs_send_member_op(&barrier->group, AQS_VALUE_QUEUE, op, nullptr);
}

/* Break the barrier and wake its parties, unless its state differs from *@state, as EAGAIN says. */
static int try_break_barrier(struct aqs_object *object, struct aqs_object *state)
{
	struct aqs_object next = *state;

	next.flags |= AQS_OBJECT_BROKEN;
	return aqs_update_state(object, state, next);
}

static int break_barrier(struct aqs_cyclic_barrier *barrier)
{
	struct aqs_object state = aqs_load_state(&barrier->group.object);
	int rc;

	do {
		rc = try_break_barrier(&barrier->group.object, &state);
	} while (rc == EAGAIN);
	return rc;
}

/* Convert a new or stored barrier, whose arrivals are all dead.  A death here loses nothing. */
static noinline void prepare_first_use(struct aqs_cyclic_barrier *barrier)
{
	struct aqs_object *object = &barrier->group.object;
	struct aqs_object state = aqs_load_state(object), next;

	while (!(state.flags & BARRIER_VALUE_IS_ROUND)) {
		next = state;
		next.value = load_relaxed(&barrier->arrival_count);
		next.flags |= BARRIER_VALUE_IS_ROUND | (state.value ? AQS_OBJECT_BROKEN : 0);
		if (cmpxchg_seq_cst(&object->word, &state.word, next.word))
			break;
	}
	store_release(&barrier->arrival_count, 0);
	store_release(&barrier->group.user_data, aqs_generate_object_id());
}

/* Parties often arrive together and hold the lock for a few instructions, so they barge. */
AQS_INLINE int lock_barrier(struct aqs_cyclic_barrier *barrier, struct aqs_timeout timeout)
{
	struct aqs_object *object = &barrier->group.object;
	int rc = aqs_acquire_internal_lock_until(object, AQS_TYPE_BARRIER, TRY_BARGE, timeout);

	if (unlikely(rc == EOWNERDEAD))
		break_barrier(barrier);
	else if (unlikely(rc))
		return rc;
	if (unlikely(!get_barrier_id(barrier) ||
		     !(load_relaxed(&object->flags) & BARRIER_VALUE_IS_ROUND)))
		prepare_first_use(barrier);
	return 0;
}

static int unlock_and_return(struct aqs_cyclic_barrier *barrier, int rc)
{
	aqs_release_lock(&barrier->group.object);
	return rc;
}

/* Break the barrier, release the internal lock and return @error. */
static int fail_round(struct aqs_cyclic_barrier *barrier, int error)
{
	break_barrier(barrier);
	return unlock_and_return(barrier, error);
}

/* Returns EPIPE if a party or a member is dead.  The module is asked once for each death count. */
static int check_deaths(struct aqs_cyclic_barrier *barrier)
{
	__u64 key = aqs_make_count_key(&barrier->group.object, get_barrier_id(barrier));
	__u64 death_count = aqs_get_death_count();
	int rc;

	if (likely(aqs_is_cached_as_live(key)))
		return 0;
	rc = send_barrier_op(barrier, AQS_BARRIER_CHECK, 0);
	if (!rc)
		aqs_cache_as_live(key, death_count);
	return rc;
}

static int call_action(void *context)
{
	const struct action_call *call = context;

	return call->action(call->arg);
}

/* An action that unwinds the stack has failed, unless it does so in a child that it forked. */
static void abort_action(void *context, bool is_thread_exiting)
{
	struct aqs_cyclic_barrier *barrier = ((struct action_call *)context)->barrier;

	if (aqs_is_lock_owner(&barrier->group.object))
		fail_round(barrier, 0);
}

/* Start the next round unless the barrier is broken, and release the internal lock. */
static int advance_round(struct aqs_cyclic_barrier *barrier)
{
	struct aqs_object *object = &barrier->group.object;
	struct aqs_object state = aqs_load_state(object), next;

	store_relaxed(&barrier->arrival_count, 0);
	do {
		if (unlikely(state.flags & AQS_OBJECT_BROKEN))
			return unlock_and_return(barrier, EPIPE);
		next = state;
		next.value = state.value + 1U;
		next.wake = 0;
	} while (!cmpxchg_seq_cst(&object->word, &state.word, next.word));
	return state.wake ? aqs_release_lock_and_wake(object) : aqs_release_lock(object);
}

/* As the last party, run the action and trip the barrier.  This releases the internal lock. */
static int trip_barrier(struct action_call *call)
{
	struct aqs_cyclic_barrier *barrier = call->barrier;
	int rc = check_deaths(barrier);

	if (!rc && call->action) {
		rc = aqs_call_with_cleanup(call_action, abort_action, call);
		/* A child that the action forked returns here too, but is not a party. */
		if (!aqs_is_lock_owner(&barrier->group.object))
			return rc ?: EPIPE;
		rc = rc ?: check_deaths(barrier);
	}
	return rc ? fail_round(barrier, rc) : advance_round(barrier);
}

/* Store in *@slot the caller's party slot for @barrier.  A new one replaces the oldest. */
static int get_party_slot(struct aqs_cyclic_barrier *barrier, __u32 *slot)
{
	struct aqs_thread_state *thread = aqs_get_thread_state();
	__u64 key = aqs_make_count_key(&barrier->group.object, get_barrier_id(barrier));
	int rc;

	for (*slot = 0; *slot < AQS_PARTY_SLOTS; ++*slot)
		if (thread->party_slot_keys[*slot] == key)
			return 0;
	*slot = thread->assigned_slot_count++ % AQS_PARTY_SLOTS;
	rc = send_barrier_op(barrier, AQS_BARRIER_ASSIGN_SLOT, *slot);
	if (!rc)
		thread->party_slot_keys[*slot] = key;
	return rc;
}

/* Returns 0, EPIPE or EBUSY for the round of @op.  @state must have been loaded first. */
static int get_round_result(const struct party_operation *op, struct aqs_object state)
{
	if (unlikely(load_relaxed(&op->page->arrival) != op->arrival)) {
		/* The caller may free the barrier, so wait until the reset request has ended. */
		(void)aqs_query_count(aqs_get_object(&op->base), AQS_COUNT_PARTIES);
		return EPIPE;
	}
	if (state.value != op->base.wait.predicate.value)
		return 0;
	return state.flags & AQS_OBJECT_BROKEN ? EPIPE : EBUSY;
}

static int try_pass_barrier(struct aqs_operation *base, enum aqs_try_flags try_flags)
{
	return get_round_result((struct party_operation *)base,
				aqs_load_state(aqs_get_object(base)));
}

/* After a wait has failed with @error, break its round.  Returns 0 if that has completed first. */
static int cancel_arrival(const struct party_operation *op, int error)
{
	struct aqs_object *object = aqs_get_object(&op->base);
	struct aqs_object state = aqs_load_state(object);
	int rc;

	do {
		rc = get_round_result(op, state);
	} while (rc == EBUSY && try_break_barrier(object, &state) == EAGAIN);
	if (rc)
		return error;
	/* A late interrupt stays pending.  A negative deadline means that a signal caused EINTR. */
	if (error == EINTR && op->base.wait.deadline >= 0)
		aqs_interrupt_self();
	return 0;
}

/*
 * As any party but the last, wait for the trip.  This releases the internal lock, but keeps the
 * hold in the thread page, so that the caller's death is counted and wakes the sleeping parties.
 */
static int wait_for_last_party(struct aqs_cyclic_barrier *barrier, __u32 position,
			       struct aqs_timeout timeout)
{
	struct aqs_object *object = &barrier->group.object;
	struct party_operation op = {
		.base.try_acquire = try_pass_barrier,
		.base.wait.predicate.object = to_address(barrier),
		.base.wait.predicate.value = load_relaxed(&object->value),
		.base.wait.predicate.kind = AQS_PREDICATE_CHANGE,
		.base.wait.predicate.type = AQS_TYPE_BARRIER,
		.base.wait.flags = AQS_WAIT_PARTY,
		.page = aqs_internal_thread_page,
	};
	__u32 slot;
	int rc = get_party_slot(barrier, &slot);

	if (rc)
		return fail_round(barrier, rc);
	op.arrival = AQS_ARRIVAL(op.base.wait.predicate.value, position, slot);
	store_relaxed(&op.page->arrival, op.arrival);
	store_release(&barrier->arrival_count, position);
	store_release(&object->owner, 0);
	aqs_finish_release(op.page, object);

	rc = aqs_acquire_object(&op.base, timeout);
	if (unlikely(rc && rc != EPIPE))
		rc = cancel_arrival(&op, rc);
	store_release(&op.page->arrival, 0);
	aqs_end_hold(op.page);
	aqs_finish_release(op.page, object);
	return rc;
}

/* A wait that siglongjmp() ended has left its record.  Its barrier now treats it as a death. */
static noinline void abandon_arrival(void)
{
	store_release(&aqs_internal_thread_page->arrival, 0);
	(void)aqs_call_device(AQS_IOC_COUNT_DEATH, nullptr);
}

static int arrive_at_barrier(aqs_barrier_t *opaque, int32_t *index, int (*action)(void *arg),
			     void *arg, struct aqs_timeout timeout)
{
	struct aqs_cyclic_barrier *barrier = to_barrier(opaque);
	int32_t remaining_parties;
	__u32 position;
	int rc;

	if (timeout.mode == TIMEOUT_MODE_INVALID)
		return EINVAL;
	rc = lock_barrier(barrier, timeout);
	if (rc == ETIMEDOUT || rc == EINTR)
		break_barrier(barrier);
	if (rc)
		return rc;
	/* A read before the lock would fetch the cache line twice. */
	if (barrier->party_count < 1)
		return unlock_and_return(barrier, EINVAL);
	/* A pending interrupt breaks the barrier, so it is tested with the lock held. */
	rc = aqs_check_timeout(timeout);
	if (rc)
		return fail_round(barrier, rc);
	if (load_relaxed(&barrier->group.object.flags) & AQS_OBJECT_BROKEN)
		return unlock_and_return(barrier, EPIPE);
	if (unlikely(load_relaxed(&aqs_internal_thread_page->arrival)))
		abandon_arrival();

	position = load_relaxed(&barrier->arrival_count) + 1;
	remaining_parties = barrier->party_count - position;
	if (remaining_parties)
		rc = wait_for_last_party(barrier, position, timeout);
	else
		rc = trip_barrier(&(struct action_call){ barrier, action, arg });
	if (!rc && index)
		*index = remaining_parties;
	return rc;
}

int aqs_barrier_wait(aqs_barrier_t *barrier, int32_t *index)
{
	return arrive_at_barrier(barrier, index, nullptr, nullptr, NO_TIMEOUT);
}

int aqs_barrier_wait_until(aqs_barrier_t *barrier, int32_t *index, const struct timespec *deadline)
{
	return arrive_at_barrier(barrier, index, nullptr, nullptr, aqs_make_timeout(deadline));
}

int aqs_barrier_wait_action(aqs_barrier_t *barrier, int32_t *index, int (*action)(void *arg),
			    void *arg)
{
	return arrive_at_barrier(barrier, index, action, arg, NO_TIMEOUT);
}

int aqs_barrier_wait_action_until(aqs_barrier_t *barrier, int32_t *index, int (*action)(void *arg),
				  void *arg, const struct timespec *deadline)
{
	return arrive_at_barrier(barrier, index, action, arg, aqs_make_timeout(deadline));
}

/* The lock was taken to wait for an action.  After the break, a party may free @barrier. */
static int unlock_and_break(struct aqs_cyclic_barrier *barrier)
{
	aqs_release_lock(&barrier->group.object);
	return break_barrier(barrier);
}

static int check_and_unlock(struct aqs_cyclic_barrier *barrier)
{
	return unlock_and_return(barrier, send_barrier_op(barrier, AQS_BARRIER_CHECK, 0));
}

/* On success the module has released the internal lock, and a party may have freed @barrier. */
static int reset_and_unlock(struct aqs_cyclic_barrier *barrier)
{
	int rc = send_member_op(barrier, AQS_MEMBER_CLEAR_DEAD) ?:
			 send_barrier_op(barrier, AQS_BARRIER_RESET, 0);

	if (rc)
		return fail_round(barrier, rc);
	aqs_end_hold(aqs_internal_thread_page);
	return aqs_finish_release(aqs_internal_thread_page, &barrier->group.object);
}

static int mend_and_unlock(struct aqs_cyclic_barrier *barrier)
{
	int rc = send_barrier_op(barrier, AQS_BARRIER_CHECK, 0);

	return rc == EPIPE ? reset_and_unlock(barrier) : unlock_and_return(barrier, rc);
}

/* Acquire the internal lock and call @function, which releases it. */
static int lock_and_call(aqs_barrier_t *opaque, int (*function)(struct aqs_cyclic_barrier *barrier))
{
	struct aqs_cyclic_barrier *barrier = to_barrier(opaque);

	return lock_barrier(barrier, NO_TIMEOUT) ?: function(barrier);
}

int aqs_barrier_break(aqs_barrier_t *barrier)
{
	return lock_and_call(barrier, unlock_and_break);
}

int aqs_barrier_reset(aqs_barrier_t *barrier)
{
	return lock_and_call(barrier, reset_and_unlock);
}

int aqs_barrier_mend(aqs_barrier_t *barrier)
{
	return lock_and_call(barrier, mend_and_unlock);
}

int aqs_barrier_status(aqs_barrier_t *barrier)
{
	return lock_and_call(barrier, check_and_unlock);
}

int aqs_barrier_join(aqs_barrier_t *barrier)
{
	return send_member_op(to_barrier(barrier), AQS_MEMBER_JOIN);
}

int aqs_barrier_leave(aqs_barrier_t *barrier)
{
	return send_member_op(to_barrier(barrier), AQS_MEMBER_LEAVE);
}

/* The field of format 1 is read first, because it is zeroed only after the flag has been set. */
uint32_t aqs_barrier_round(const aqs_barrier_t *opaque)
{
	const struct aqs_cyclic_barrier *barrier = to_barrier(opaque);
	uint32_t stored_round = load_seq_cst(&barrier->arrival_count);
	struct aqs_object state = aqs_load_state(&barrier->group.object);

	return state.flags & BARRIER_VALUE_IS_ROUND ? (uint32_t)state.value : stored_round;
}

int32_t aqs_barrier_get_parties(const aqs_barrier_t *barrier)
{
	return to_barrier(barrier)->party_count;
}

int aqs_barrier_waiters(aqs_barrier_t *barrier, unsigned int *count)
{
	return aqs_get_waiter_count(barrier, AQS_COUNT_PARTIES, count);
}

/* The wait has no lease, so there is nothing to acquire once its predicate has been true. */
static int accept_wakeup(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	return 0;
}

int aqs_wait_for_late_parties(aqs_barrier_t *barrier)
{
	struct aqs_operation op = {
		.try_acquire = accept_wakeup,
		.wait.predicate.object = to_address(barrier),
		.wait.predicate.kind = AQS_PREDICATE_LOCK,
		.wait.predicate.type = AQS_TYPE_BARRIER,
		.wait.predicate.flags = AQS_PREDICATE_NO_LATE_PARTY,
	};

	return aqs_ensure_attached() ?: aqs_acquire_queued(&op, NO_TIMEOUT);
}
