/* SPDX-License-Identifier: MIT */
/*
 * The reentrant read-write lock.
 *
 * A writer acquires the owner field, which excludes new readers, and waits for the current readers
 * to leave.  If they take long, it releases the field and queues.  A writer that is only waiting
 * therefore blocks nobody if it is stopped, and does not mark the lock broken if it dies.
 *
 * A reader first publishes a read record in its thread page, and clears that record last.  In
 * between it increments the reader count in the value, unless the lock is biased towards readers.
 * The bias is also a bit of the value, so a writer that finds the value zero has exclusive access.
 *
 * Otherwise the writer can run a holder scan: it closes the count to new readers, and asks the
 * module whether any live thread has a read record for the lock.  If none has, the value is due to
 * dead readers or to the bias, and the writer zeroes it.
 *
 * A record names the lock by a random id, which the first reader stores in the lock.  A hold
 * therefore follows the lock through any mapping, and ends if the lock is initialized again.
 */
#ifndef AQS_RWLOCK_H
#define AQS_RWLOCK_H

#include "../core/lock.h"

#pragma GCC visibility push(hidden)

DEFINE_OBJECT_CAST(rwlock, struct aqs_rwlock_object);
static_assert(offsetof(struct aqs_rwlock_object, write_holds) ==
			      offsetof(struct aqs_write_lock, writes) &&
		      offsetof(struct aqs_rwlock_object, id) == offsetof(struct aqs_write_lock, id),
	      "the module reads the lock through struct aqs_write_lock");

/* The longest time for which a writer suppresses the bias: about 4 ms. */
constexpr __u16 MAX_UNBIASED_TICKS = 4096;

/* A tick is about a microsecond.  Its wrapping around can only mistime the bias. */
static inline __u16 get_bias_tick(void)
{
	return aqs_get_time_ns() >> 10;
}

static inline struct aqs_rwlock_object *get_rwlock(const struct aqs_operation *op)
{
	return (struct aqs_rwlock_object *)aqs_get_object(op);
}

/* Act as aqs_try_lock(), but clean up after a dead owner and then return 0, not EOWNERDEAD. */
[[nodiscard]] int aqs_rwlock_try_own(struct aqs_rwlock_object *lock, enum aqs_try_flags try_flags);

/* After replacing a dead owner, mark @lock broken if that owner can have changed the data. */
void aqs_rwlock_mark_broken_if_written(struct aqs_rwlock_object *lock);

/* Discard the caller's read holds on @lock, which is about to be initialized again. */
void aqs_rwlock_discard_read_holds(struct aqs_rwlock_object *lock);

/* Set the number of read holds that the caller has of @lock.  It must have at least one. */
void aqs_rwlock_set_read_holds(struct aqs_rwlock_object *lock, __u32 hold_count);

/*
 * The pthread preload has its own protocol for readers, and uses these to show its holds to the
 * module.  Its records stay pending.  The first two return null on failure.
 */
struct aqs_read_record *aqs_publish_pending_record(struct aqs_rwlock_object *lock);
struct aqs_read_record *aqs_find_pending_record(const struct aqs_rwlock_object *lock);
void aqs_clear_pending_record(struct aqs_read_record *record, struct aqs_rwlock_object *lock);

#pragma GCC visibility pop

#endif /* AQS_RWLOCK_H */
