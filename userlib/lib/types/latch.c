// SPDX-License-Identifier: MIT
/*
 * The count-down latch.  Its value is the negated count, so that the latch opens when the value
 * rises to 0.  AQS_OBJECT_BROKEN is never cleared.
 *
 * A member counts down before it ends its membership, so that a death between the two steps is
 * detected.  The thread that opens or breaks the latch then ends the other memberships.  Both hold
 * the internal lock meanwhile.  A waiter that finds that lock held waits for its release before
 * returning, and so cannot free the latch while the module still writes to it.
 */
#include "../core/lock.h"
#include "predicates.h"

DEFINE_OBJECT_CAST(latch, struct aqs_group);

int aqs_latch_init(aqs_latch_t *opaque, int32_t count)
{
	struct aqs_group *latch = to_latch(opaque);
	int rc = count < 0 ? EINVAL : aqs_init_object(&latch->object, sizeof(*latch), 0, 0);

	if (!rc)
		latch->object.value = -count;
	return rc;
}

/* Returns 0 if @state is that of an open latch, EPIPE if it is broken, and otherwise EBUSY. */
static int get_state_status(struct aqs_object state)
{
	if (state.flags & AQS_OBJECT_BROKEN)
		return EPIPE;
	return state.value ? EBUSY : 0;
}

static int get_latch_status(const struct aqs_group *latch)
{
	return get_state_status(aqs_load_state(&latch->object));
}

enum latch_update {
	LATCH_COUNT_DOWN,
	LATCH_BREAK
};

/* Change the state from *@old by @update.  Returns as aqs_update_state() does. */
static int try_update_latch(struct aqs_group *latch, struct aqs_object *old,
			    enum latch_update update)
{
	struct aqs_object next = *old;

	if (update == LATCH_BREAK)
		next.flags |= AQS_OBJECT_BROKEN;
	else
		next.value++;
	/* A latch that stays pending keeps its wake field, because no waiter can proceed. */
	if (get_state_status(next) == EBUSY)
		return cmpxchg_seq_cst(&latch->object.word, &old->word, next.word) ? 0 : EAGAIN;
	return aqs_update_state(&latch->object, old, next);
}

/* Apply @update unless the latch is open or broken.  Returns EPIPE if it is broken afterwards. */
static int update_latch(struct aqs_group *latch, enum latch_update update)
{
	struct aqs_object old = aqs_load_state(&latch->object);
	int rc;

	do {
		rc = get_state_status(old);
		if (rc != EBUSY)
			return rc;
		rc = try_update_latch(latch, &old, update);
	} while (rc == EAGAIN);
	return rc ?: (update == LATCH_BREAK ? EPIPE : 0);
}

static void end_memberships_and_unlock(struct aqs_group *latch)
{
	if (get_latch_status(latch) != EBUSY)
		aqs_end_memberships(latch);
	aqs_release_lock(&latch->object);
}

static int count_down_as_member(struct aqs_group *latch)
{
	int rc = aqs_acquire_internal_lock(&latch->object, AQS_TYPE_LATCH);
	int leave_result;

	if (!AQS_HELD(rc))
		return rc;
	rc = update_latch(latch, LATCH_COUNT_DOWN);
	leave_result = aqs_send_member_op(latch, AQS_VALUE_QUEUE, AQS_MEMBER_LEAVE, nullptr);
	end_memberships_and_unlock(latch);
	return rc ?: leave_result;
}

/* Ending the memberships is optional, so this does not wait for the internal lock. */
static int update_latch_without_waiting(struct aqs_group *latch, enum latch_update update)
{
	bool is_final = update == LATCH_BREAK || load_relaxed(&latch->object.value) == -1;
	bool locked = is_final && load_relaxed(&latch->members) &&
		      AQS_HELD(aqs_barge_internal_lock(&latch->object));
	int rc = update_latch(latch, update);

	if (locked)
		end_memberships_and_unlock(latch);
	return rc;
}

/*
 * If a member is dead, break the latch and return its status.  Otherwise return EBUSY, or the
 * module's error.  *@is_member, if not null, receives whether the caller is a member.
 */
static int break_if_member_dead(struct aqs_group *latch, bool *is_member)
{
	struct aqs_member members = {};
	int rc = 0;

	if (load_relaxed(&latch->members))
		rc = aqs_send_member_op(latch, AQS_VALUE_QUEUE, AQS_MEMBER_COUNT, &members);
	if (is_member)
		*is_member = members.joined;
	return rc ?: (members.dead ? update_latch_without_waiting(latch, LATCH_BREAK) : EBUSY);
}

int aqs_latch_break(aqs_latch_t *latch)
{
	int rc = update_latch_without_waiting(to_latch(latch), LATCH_BREAK);

	return rc == EPIPE ? 0 : rc;
}

int aqs_latch_count_down(aqs_latch_t *opaque)
{
	struct aqs_group *latch = to_latch(opaque);
	bool is_member;
	int rc;

	prefetch_for_write(latch);
	rc = break_if_member_dead(latch, &is_member);
	if (rc != EBUSY)
		return rc;
	if (is_member)
		return count_down_as_member(latch);
	return update_latch_without_waiting(latch, LATCH_COUNT_DOWN);
}

/* Wait for the thread that has opened or broken the latch to release the internal lock. */
static int wait_for_update_to_finish(struct aqs_group *latch, struct aqs_timeout timeout)
{
	int rc = aqs_acquire_internal_lock_until(&latch->object, AQS_TYPE_LATCH, TRY_DEFAULT,
						 timeout);

	if (!AQS_HELD(rc))
		return rc;
	end_memberships_and_unlock(latch);
	return 0;
}

static int try_wait_latch(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct aqs_group *latch = (struct aqs_group *)aqs_get_object(op);
	int rc = get_latch_status(latch);

	if (rc == EBUSY && (try_flags & TRY_CHECK_LIVENESS))
		rc = break_if_member_dead(latch, nullptr);
	if (rc == EBUSY || !load_seq_cst(&latch->object.owner))
		return rc;
	return wait_for_update_to_finish(latch, op->timeout) ?: rc;
}

struct aqs_predicate aqs_latch_make_predicate(aqs_latch_t *latch)
{
	return (struct aqs_predicate){
		.object = to_address(latch),
		.kind = AQS_PREDICATE_COUNT,
		.type = AQS_TYPE_LATCH,
		.flags = AQS_PREDICATE_ANY_DEAD,
	};
}

static int wait_for_latch(aqs_latch_t *latch, struct aqs_timeout timeout)
{
	struct aqs_operation op = {
		.try_acquire = try_wait_latch,
		.wait.predicate = aqs_latch_make_predicate(latch),
		.wait.flags = AQS_WAIT_SHARED,
	};

	return aqs_acquire_object(&op, timeout);
}

int aqs_latch_wait(aqs_latch_t *latch)
{
	return wait_for_latch(latch, NO_TIMEOUT);
}

int aqs_latch_trywait(aqs_latch_t *latch)
{
	return aqs_latch_is_pending(latch) ? EBUSY : wait_for_latch(latch, TRY_TIMEOUT);
}

int aqs_latch_wait_until(aqs_latch_t *latch, const struct timespec *deadline)
{
	struct aqs_timeout timeout = aqs_make_timeout(deadline);

	return aqs_check_timeout(timeout) ?: wait_for_latch(latch, timeout);
}

int aqs_latch_join(aqs_latch_t *opaque)
{
	struct aqs_group *latch = to_latch(opaque);
	int rc = get_latch_status(latch);

	/* No death can break an open latch, so it needs no members. */
	if (rc == EBUSY)
		rc = break_if_member_dead(latch, nullptr);
	if (rc != EBUSY)
		return rc;
	return aqs_send_member_op(latch, AQS_VALUE_QUEUE, AQS_MEMBER_JOIN, nullptr);
}

int32_t aqs_latch_count(const aqs_latch_t *latch)
{
	return -load_seq_cst(&to_latch(latch)->object.value);
}

int aqs_latch_waiters(aqs_latch_t *latch, unsigned int *count)
{
	return aqs_get_waiter_count(latch, AQS_COUNT_VALUE_WAITERS, count);
}

int aqs_latch_pollfd(aqs_latch_t *latch, int *fd)
{
	return aqs_open_pollfd(aqs_latch_make_predicate(latch), fd);
}
