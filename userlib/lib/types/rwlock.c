// SPDX-License-Identifier: MIT
/* The parts of the read-write lock that readers and writers share.  rwlock.h has the protocol. */
#include "rwlock.h"

void aqs_rwlock_mark_broken_if_written(struct aqs_rwlock_object *lock)
{
	if (lock->write_holds)
		aqs_mark_lock_broken(&lock->object);
}

static int try_own_and_recover(struct aqs_rwlock_object *lock, enum aqs_try_flags try_flags)
{
	int rc = aqs_try_lock(&lock->object, try_flags);

	if (rc != EOWNERDEAD)
		return rc;
	aqs_rwlock_mark_broken_if_written(lock);
	store_release(&lock->write_holds, 0);
	clear_bits_seq_cst(&lock->object.value, AQS_RW_CLOSED);
	aqs_count_recovery(lock, AQS_TYPE_RWLOCK);
	return 0;
}

/*
 * The owner's signal handler may take a read lock after a dead owner has been replaced, but before
 * the lock is marked broken.  It finds recovering_lock set, and then marks the lock itself.
 */
int aqs_rwlock_try_own(struct aqs_rwlock_object *lock, enum aqs_try_flags try_flags)
{
	aqs_thread_t owner = load_relaxed(&lock->object.owner);
	struct aqs_thread_state *state = aqs_get_thread_state();
	const void *outer_lock = state->recovering_lock;
	int owner_state, rc;

	if (!(try_flags & TRY_CHECK_LIVENESS) || !owner || owner == aqs_internal_thread_page->id)
		return aqs_try_lock(&lock->object, try_flags & ~TRY_CHECK_LIVENESS);
	owner_state = aqs_query_owner_state(&lock->object, owner);
	if (owner_state < 0 || owner_state == AQS_OWNER_LIVE)
		return owner_state < 0 ? -owner_state : EBUSY;

	if (owner_state == AQS_OWNER_DEAD)
		state->recovering_lock = lock;
	compiler_barrier();
	rc = try_own_and_recover(lock, try_flags);
	compiler_barrier();
	state->recovering_lock = outer_lock;
	return rc;
}

int aqs_rwlock_consistent(aqs_rwlock_t *lock)
{
	return aqs_mark_lock_consistent(&to_rwlock(lock)->object);
}

int aqs_rwlock_mark_inconsistent(aqs_rwlock_t *lock)
{
	return aqs_mark_lock_inconsistent(&to_rwlock(lock)->object);
}

/* An owner that has no write hold is still waiting for readers to leave. */
aqs_thread_t aqs_rwlock_get_owner(const aqs_rwlock_t *opaque)
{
	const struct aqs_rwlock_object *lock = to_rwlock(opaque);
	aqs_thread_t owner;
	__u32 write_holds;

	do {
		owner = load_seq_cst(&lock->object.owner);
		write_holds = load_seq_cst(&lock->write_holds);
	} while (load_seq_cst(&lock->object.owner) != owner);
	return write_holds ? owner : 0;
}

int aqs_rwlock_count_readers(aqs_rwlock_t *lock, unsigned int *count)
{
	return aqs_get_waiter_count(lock, AQS_COUNT_READERS, count);
}

int aqs_rwlock_waiters(aqs_rwlock_t *lock, unsigned int *count)
{
	return aqs_get_waiter_count(lock, AQS_COUNT_LOCK_WAITERS, count);
}
