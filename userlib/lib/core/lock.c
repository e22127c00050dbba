// SPDX-License-Identifier: MIT
/* Acquiring an object's owner field, and recovering it from a dead owner. */
#include "lock.h"

/*
 * A try call checks the holder of an internal lock after each BOUNDED_TIMEOUT.  It fails when
 * MAX_STALL_COUNT consecutive checks find the holder stalled, and after MAX_OWNER_CHECKS in any
 * case, because a runnable holder can be starved of CPU time indefinitely.
 */
constexpr int MAX_STALL_COUNT = 2;
constexpr int MAX_OWNER_CHECKS = 100;

int aqs_query_owner_state(struct aqs_object *object, aqs_thread_t owner)
{
	struct aqs_owner arg = { .object = to_address(object), .id = owner };
	__u64 death_count = aqs_get_death_count();
	int owner_state = aqs_call_device_attached(AQS_IOC_OWNER, &arg);

	if (owner_state == AQS_OWNER_LOCAL)
		aqs_cache_as_live(owner, death_count);
	else if (owner_state == AQS_OWNER_LIVE)
		aqs_cache_as_live(aqs_make_owner_key(object, owner), death_count);
	return owner_state == AQS_OWNER_LOCAL ? AQS_OWNER_LIVE : owner_state;
}

static bool cmpxchg_owner(struct aqs_object *object, aqs_thread_t expected_owner)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;

	return aqs_cmpxchg_owner_as(page, page->id, object, expected_owner);
}

bool aqs_is_lock_owner_slow(struct aqs_object *object, aqs_thread_t owner)
{
	if (aqs_ensure_attached())
		return false;
	if (owner == aqs_internal_thread_page->id)
		return true;
	/* A forked child takes over a lock in private memory that the forking thread held. */
	return AQS_FORK_ID(owner) == AQS_FORK_ID(aqs_internal_thread_page->id) &&
	       aqs_query_owner_state(object, owner) == AQS_OWNER_SELF &&
	       cmpxchg_owner(object, owner);
}

int aqs_try_lock(struct aqs_object *object, enum aqs_try_flags try_flags)
{
	aqs_thread_t owner = load_relaxed(&object->owner);
	int owner_state;

	if (owner == aqs_internal_thread_page->id)
		return EDEADLK;
	if (aqs_must_queue(object, AQS_LOCK_QUEUE, try_flags))
		return EBUSY;
	if (!owner)
		return cmpxchg_owner(object, 0) ? 0 : EBUSY;
	if (!(try_flags & TRY_CHECK_LIVENESS))
		return EBUSY;

	owner_state = aqs_query_owner_state(object, owner);
	if (owner_state < 0)
		return -owner_state;
	if (owner_state == AQS_OWNER_LIVE || !cmpxchg_owner(object, owner))
		return EBUSY;
	/* AQS_OWNER_SELF means that the caller inherited the lock in a fork. */
	return owner_state == AQS_OWNER_DEAD ? EOWNERDEAD : EDEADLK;
}

void aqs_mark_lock_broken(struct aqs_object *object)
{
	if (!(load_relaxed(&object->flags) & OBJECT_NO_REPAIR))
		set_bits_seq_cst(&object->flags, AQS_OBJECT_BROKEN);
}

int aqs_mark_lock_consistent(struct aqs_object *object)
{
	if (!aqs_is_lock_owner(object))
		return EPERM;
	clear_bits_seq_cst(&object->flags, AQS_OBJECT_BROKEN);
	return 0;
}

int aqs_mark_lock_inconsistent(struct aqs_object *object)
{
	if (!aqs_is_lock_owner(object))
		return EPERM;
	aqs_mark_lock_broken(object);
	return -aqs_call_device(AQS_IOC_INCONSISTENT, object);
}

static int try_acquire_owner(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	return aqs_try_lock(aqs_get_object(op), try_flags);
}

static int wait_for_internal_lock(struct aqs_object *object, enum aqs_type type,
				  struct aqs_timeout timeout)
{
	struct aqs_operation op = {
		.try_acquire = try_acquire_owner,
		.wait.predicate.object = to_address(object),
		.wait.predicate.kind = AQS_PREDICATE_LOCK,
		.wait.predicate.type = type,
		.wait.flags = AQS_WAIT_LEASE,
	};

	return aqs_acquire_object(&op, timeout);
}

/*
 * Spin for the lock and ignore its queue.  In the queue of a saturated lock, a try call would wait
 * one time slice for each thread ahead of it.
 */
int aqs_barge_internal_lock(struct aqs_object *object)
{
	struct aqs_backoff backoff = aqs_make_backoff(SPIN_NS, AQS_FOREVER);
	int rc = aqs_ensure_attached() ?: EBUSY;

	while (rc == EBUSY && aqs_spin_while_owned(object, &backoff)) {
		rc = aqs_try_lock(object, TRY_BARGE);
		if (rc == EBUSY && !aqs_back_off(&backoff))
			break;
	}
	return rc;
}

static bool is_owner_stalled(const struct aqs_object *object)
{
	aqs_thread_t owner = load_relaxed(&object->owner);

	return owner && aqs_call_device(AQS_IOC_IS_STALLED, &owner) > 0 &&
	       load_relaxed(&object->owner) == owner;
}

/* Wait for a holder that is running or preempted, and return EBUSY if it is stalled. */
static int wait_unless_owner_stalled(struct aqs_object *object, enum aqs_type type)
{
	int stall_count = 0;

	for (int i = 0; i < MAX_OWNER_CHECKS && stall_count < MAX_STALL_COUNT; i++) {
		int rc = aqs_barge_internal_lock(object);

		if (rc == EBUSY)
			rc = wait_for_internal_lock(object, type, BOUNDED_TIMEOUT);
		if (rc != ETIMEDOUT)
			return rc;
		stall_count = is_owner_stalled(object) ? stall_count + 1 : 0;
	}
	return EBUSY;
}

int aqs_acquire_internal_lock_slow(struct aqs_object *object, enum aqs_type type,
				   enum aqs_try_flags try_flags, struct aqs_timeout timeout)
{
	int rc;

	if (timeout.mode == TIMEOUT_MODE_TRY)
		return wait_unless_owner_stalled(object, type);
	rc = try_flags & TRY_BARGE ? aqs_barge_internal_lock(object) : EBUSY;
	if (rc == EBUSY)
		rc = wait_for_internal_lock(object, type, timeout);
	if (rc != ETIMEDOUT)
		return rc;
	/* A call whose deadline has passed still succeeds wherever its try form would. */
	rc = wait_unless_owner_stalled(object, type);
	return rc == EBUSY ? ETIMEDOUT : rc;
}
