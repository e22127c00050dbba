// SPDX-License-Identifier: MIT
/*
 * The protocol of the preload's read-write lock.
 *
 * As in aqs_rwlock_t, a writer acquires the owner word and then reads the value, while a reader
 * increments the value and then reads the owner word.  But here the value counts every read hold,
 * so any thread can release one.  The read records do not decide who holds the lock.  They only
 * tell the module which thread a writer waits for, and whether all counted readers are dead.
 *
 * The records stop matching the count if a thread releases another's hold, or has no free record.
 * The lock then becomes UNTRACKED for good: it no longer recovers from a reader's death, and the
 * last reader wakes the writer explicitly.
 *
 * A writer takes the owner word only when it has seen no live reader, so a writer that waits or
 * fails does not exclude readers.
 */
#include "../lib/types/rwlock.h"
#include "preload.h"

/* The fields of the value. */
enum : __s32 {
	READER_COUNT = 0x0fffffff,
	SCANNING = 0x10000000, /* Set before a holder scan, and cleared by any new reader. */
	UNTRACKED = INT32_MIN,
};

/* A bit of the object's flags, which is set once any writer has had to wait. */
constexpr __u8 WRITER_HAS_WAITED = 0x10;

/* How often a tryrdlock retries at once, and in all, while the owner word has no writer's hold. */
constexpr int IMMEDIATE_RETRY_COUNT = 100;
constexpr int MAX_RETRY_COUNT = 200;

/*
 * The wake field counts the holds that were released because their holders died.  A supervisor may
 * still unlock for each of them, which must not release a live thread's hold.
 */
static __u8 add_released_holds(struct aqs_object state, __s32 count)
{
	return count < UINT8_MAX - state.wake ? state.wake + count : UINT8_MAX;
}

static void clear_record(struct aqs_write_lock *lock, struct aqs_read_record *record)
{
	if (record)
		aqs_clear_pending_record(record, (struct aqs_rwlock_object *)lock);
}

/* Returns the caller's record for @lock, or null.  On an UNTRACKED lock it discards the record. */
static struct aqs_read_record *find_record(struct aqs_write_lock *lock)
{
	struct aqs_read_record *record = aqs_find_pending_record((struct aqs_rwlock_object *)lock);

	if (likely(load_relaxed(&lock->object.value) >= 0))
		return record;
	clear_record(lock, record);
	return nullptr;
}

/* Call this after decrementing the count of a lock whose state was @old.  @lock may be freed. */
static void wake_untracked_writer(struct aqs_write_lock *lock, struct aqs_object old)
{
	if (unlikely(old.value < 0) && (old.value & READER_COUNT) == 1 &&
	    (old.flags & WRITER_HAS_WAITED))
		wake_lock_queue(&lock->object);
}

static void leave_reader_count(struct aqs_write_lock *lock, struct aqs_read_record *record)
{
	struct aqs_object old = { .word = __atomic_fetch_sub(&lock->object.word, AQS_WORD_VALUE(1),
							     __ATOMIC_SEQ_CST) };

	clear_record(lock, record);
	wake_untracked_writer(lock, old);
}

/* Returns 0, EBUSY if the lock has an owner, or EAGAIN if it has too many readers. */
static int enter_reader_count(struct aqs_write_lock *lock)
{
	struct aqs_object next, old = aqs_load_state(&lock->object);
	struct aqs_read_record *record;

	if (load_relaxed(&lock->object.owner))
		return EBUSY;
	if (likely(old.value >= 0))
		record = aqs_publish_pending_record((struct aqs_rwlock_object *)lock);
	else
		record = find_record(lock);
	do {
		if (unlikely((old.value & READER_COUNT) == READER_COUNT)) {
			clear_record(lock, record);
			return EAGAIN;
		}
		next = old;
		next.value = ((old.value & ~SCANNING) + 1) | (record ? 0 : UNTRACKED);
	} while (!cmpxchg_seq_cst(&lock->object.word, &old.word, next.word));

	/* Store-load: a writer sets the owner word and then reads the count. */
	if (likely(!load_seq_cst(&lock->object.owner)))
		return 0;
	leave_reader_count(lock, record);
	return EBUSY;
}

/*
 * Replace @dead_owner with the caller, unless it had a write hold that must not be released.
 * The lock's user_data is non-zero if it is process-shared.
 */
static int replace_dead_owner(struct aqs_write_lock *lock, aqs_thread_t dead_owner)
{
	struct aqs_object next, old = aqs_load_state(&lock->object);

	if (load_seq_cst(&lock->writes) && !(release_on_death && lock->user_data))
		return load_seq_cst(&lock->object.owner) == dead_owner ? HOLDER_DIED : EBUSY;
	if (!replace_owner(&lock->object, dead_owner))
		return EBUSY;
	if (!exchange_seq_cst(&lock->writes, 0))
		return 0;
	do {
		next = old;
		next.wake = add_released_holds(old, 1);
	} while (!cmpxchg_seq_cst(&lock->object.word, &old.word, next.word));
	report_release(&lock->object, AQS_TYPE_RWLOCK);
	return 0;
}

/* Returns whether a reader must let a writer go first, on a lock that prefers writers. */
static bool must_yield_to_writer(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct aqs_write_lock *lock = (struct aqs_write_lock *)aqs_get_object(op);

	if (!load_relaxed(&lock->object.queued[AQS_LOCK_QUEUE]) || find_record(lock))
		return false;
	/* The flag outlasts a waiter that died, and a try call never queues to clear it. */
	if (op->timeout.mode == TIMEOUT_MODE_TRY)
		return aqs_query_count(lock, AQS_COUNT_LOCK_WAITERS) > 0;
	return !(try_flags & TRY_BARGE);
}

static int try_lock_read(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct aqs_write_lock *lock = (struct aqs_write_lock *)aqs_get_object(op);
	aqs_thread_t dead_owner = find_dead_owner(&lock->object, try_flags);
	int rc;

	if (dead_owner) {
		rc = replace_dead_owner(lock, dead_owner);
		if (rc)
			return rc;
		aqs_release_lock(&lock->object);
	}
	if (!(op->wait.flags & AQS_WAIT_FRONT) && must_yield_to_writer(op, try_flags))
		return EBUSY;
	rc = enter_reader_count(lock);
	if (rc == EBUSY && op->timeout.mode == TIMEOUT_MODE_TRY && !load_seq_cst(&lock->writes))
		return RETRY_OPERATION;
	return rc;
}

/* Returns the error of a call that the current writer makes fail at once, or 0. */
static int check_for_writer(struct aqs_write_lock *lock, struct aqs_timeout timeout)
{
	if (aqs_is_lock_owner(&lock->object))
		return timeout.mode == TIMEOUT_MODE_TRY ? EBUSY : EDEADLK;
	if (timeout.mode == TIMEOUT_MODE_TRY && load_relaxed(&lock->writes) &&
	    aqs_has_live_owner(&lock->object))
		return EBUSY;
	return 0;
}

static noinline int lock_read_slow(struct aqs_write_lock *lock, bool prefers_writer,
				   struct aqs_timeout timeout)
{
	const struct aqs_operation op = {
		.try_acquire = try_lock_read,
		.wait.predicate = { .object = to_address(lock), .type = AQS_TYPE_RWLOCK },
		.wait.flags = AQS_WAIT_LEASE | AQS_WAIT_SHARED |
			      (prefers_writer ? 0 : AQS_WAIT_FRONT),
	};
	int rc = check_for_writer(lock, timeout);

	if (rc)
		return rc;
	/* An owner that has no write hold is about to get one or to release the owner word. */
	for (int i = 0; i < MAX_RETRY_COUNT; i++) {
		rc = acquire_lock(&op, timeout);
		if (rc != RETRY_OPERATION)
			return rc;
		if (i >= IMMEDIATE_RETRY_COUNT)
			sleep_before_retry();
	}
	return EBUSY;
}

int lock_for_reading(struct aqs_write_lock *lock, bool prefers_writer, struct aqs_timeout timeout)
{
	if (likely(aqs_internal_thread_page->active_id) &&
	    !(prefers_writer && load_relaxed(&lock->object.queued[AQS_LOCK_QUEUE])) &&
	    likely(!enter_reader_count(lock)))
		return 0;
	return lock_read_slow(lock, prefers_writer, timeout);
}

/* Returns whether @lock has no reader or, with TRY_CHECK_LIVENESS, no live one. */
static bool lacks_readers(struct aqs_write_lock *lock, enum aqs_try_flags try_flags)
{
	__s32 value = load_seq_cst(&lock->object.value);

	return !(value & READER_COUNT) || (value >= 0 && (try_flags & TRY_CHECK_LIVENESS) &&
					   !aqs_query_count(lock, AQS_COUNT_ANY_READER));
}

/*
 * As the owner, zero the count if only dead readers remain in it.  A reader that increments it after
 * the scan has begun clears SCANNING, and any other live reader has a record or has left.
 */
static bool release_dead_readers(struct aqs_write_lock *lock)
{
	struct aqs_object next, old = aqs_load_state(&lock->object);

	next = old;
	next.value |= SCANNING;
	if (old.value < 0 || !cmpxchg_seq_cst(&lock->object.word, &old.word, next.word) ||
	    aqs_query_count(lock, AQS_COUNT_ANY_READER))
		return false;
	old = aqs_load_state(&lock->object);
	do {
		if (!(old.value & SCANNING))
			return false;
		next = old;
		next.value = 0;
		next.wake = add_released_holds(old, old.value & READER_COUNT);
	} while (!cmpxchg_seq_cst(&lock->object.word, &old.word, next.word));
	return true;
}

/* The hold must be recorded before the caller changes any data, in case it dies. */
static int begin_write_hold(struct aqs_write_lock *lock)
{
	store_relaxed(&lock->writes, 1);
	compiler_barrier();
	return 0;
}

static int try_lock_write(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct aqs_write_lock *lock = (struct aqs_write_lock *)aqs_get_object(op);
	aqs_thread_t dead_owner = find_dead_owner(&lock->object, try_flags);
	int rc = EBUSY;

	if (dead_owner)
		rc = replace_dead_owner(lock, dead_owner);
	else if (lacks_readers(lock, try_flags))
		rc = try_own_free_lock(&lock->object, try_flags);
	if (rc)
		return rc;
	if (lacks_readers(lock, TRY_DEFAULT) ||
	    ((try_flags & TRY_CHECK_LIVENESS) && release_dead_readers(lock)))
		return begin_write_hold(lock);
	aqs_release_lock(&lock->object);
	return EBUSY;
}

static noinline int lock_write_slow(struct aqs_write_lock *lock, struct aqs_timeout timeout)
{
	const struct aqs_operation op = {
		.try_acquire = try_lock_write,
		.wait.predicate.object = to_address(lock),
		.wait.predicate.kind = AQS_PREDICATE_WRITE,
		.wait.predicate.type = AQS_TYPE_RWLOCK,
		.wait.flags = AQS_WAIT_LEASE | AQS_WAIT_IMMEDIATE_HANDOFF,
	};
	int rc = check_for_writer(lock, timeout);

	if (rc)
		return rc;
	if (timeout.mode != TIMEOUT_MODE_TRY &&
	    !(load_seq_cst(&lock->object.flags) & WRITER_HAS_WAITED))
		set_bits_seq_cst(&lock->object.word, AQS_WORD_FLAGS(WRITER_HAS_WAITED));
	return acquire_lock(&op, timeout);
}

int lock_for_writing(struct aqs_write_lock *lock, struct aqs_timeout timeout)
{
	constexpr __u64 busy_mask = AQS_WORD_VALUE(READER_COUNT) | AQS_WORD_QUEUED;

	if (!(load_relaxed(&lock->object.word) & busy_mask) &&
	    likely(aqs_acquire_lock_fast(&lock->object, busy_mask)))
		return begin_write_hold(lock);
	return lock_write_slow(lock, timeout);
}

/* Release a hold for which the caller has no record.  Does nothing if there is no hold. */
static noinline void release_unrecorded_hold(struct aqs_write_lock *lock)
{
	struct aqs_object next, old = aqs_load_state(&lock->object);
	bool is_for_dead_holder;

	do {
		aqs_thread_t owner = load_seq_cst(&lock->object.owner);

		/* The readers of an untracked lock have no records, so the caller may be one. */
		is_for_dead_holder = old.wake &&
				     !((old.value & UNTRACKED) && (old.value & READER_COUNT));
		next = old;
		if (is_for_dead_holder) {
			next.wake--;
		} else if (owner && exchange_seq_cst(&lock->writes, 0)) {
			revoke_owner(&lock->object, owner);
			return;
		} else if (old.value & READER_COUNT) {
			next.value = ((old.value & ~SCANNING) - 1) | UNTRACKED;
		}
	} while (!cmpxchg_seq_cst(&lock->object.word, &old.word, next.word));
	if (!is_for_dead_holder) {
		old.value |= UNTRACKED;
		wake_untracked_writer(lock, old);
	}
}

void release_any_hold(struct aqs_write_lock *lock)
{
	struct aqs_read_record *record;

	if (aqs_is_lock_owner(&lock->object)) {
		store_release(&lock->writes, 0);
		aqs_release_lock(&lock->object);
		return;
	}
	record = aqs_ensure_attached() ? nullptr : find_record(lock);
	if (likely(record))
		leave_reader_count(lock, record);
	else
		release_unrecorded_hold(lock);
}
