/* SPDX-License-Identifier: MIT */
/*
 * The owner field of an object: an exclusive lock that can be recovered when its holder dies.
 *
 * A mutex, a write lock and the claim on a future are such locks.  The other types use the field as
 * an internal lock, which they hold for a few instructions to change several fields atomically.
 */
#ifndef AQS_LOCK_H
#define AQS_LOCK_H

#include "acquire.h"
#include "liveness.h"

#pragma GCC visibility push(hidden)

/*
 * Make one attempt to become the owner of @object.  Returns EOWNERDEAD if the caller replaced a
 * dead owner, EDEADLK if it was the owner already, and EBUSY if it must wait.
 */
[[nodiscard]] int aqs_try_lock(struct aqs_object *object, enum aqs_try_flags try_flags);

/*
 * Ask the module about @owner, and cache the answer if it is alive.  Returns an enum aqs_owner_state
 * other than AQS_OWNER_LOCAL, or a negative errno.
 */
[[nodiscard]] int aqs_query_owner_state(struct aqs_object *object, aqs_thread_t owner);

bool aqs_is_lock_owner_slow(struct aqs_object *object, aqs_thread_t owner);

/* Spin briefly for the lock, and ignore its queue.  Returns as aqs_try_lock() does. */
[[nodiscard]] int aqs_barge_internal_lock(struct aqs_object *object);

/* Record that a holder died, unless the lock has AQS_NO_REPAIR. */
void aqs_mark_lock_broken(struct aqs_object *object);

/* Clear that record.  Returns EPERM unless the caller is the owner. */
[[nodiscard]] int aqs_mark_lock_consistent(struct aqs_object *object);

/* Record that as the owner, and end the condition waits as its death would.  EPERM as above. */
[[nodiscard]] int aqs_mark_lock_inconsistent(struct aqs_object *object);

/* Returns whether the caller owns @object.  In a forked child, this may inherit the lock. */
static inline bool aqs_is_lock_owner(struct aqs_object *object)
{
	aqs_thread_t owner = load_relaxed(&object->owner);

	return owner && (likely(owner == aqs_internal_thread_page->active_id) ||
			 aqs_is_lock_owner_slow(object, owner));
}

/* Returns the result of a successful lock call: EOWNERDEAD if the data needs repair, or 0. */
static inline int aqs_get_lock_status(const struct aqs_object *object)
{
	return load_relaxed(&object->flags) & AQS_OBJECT_BROKEN ? EOWNERDEAD : 0;
}

/* Release a lock of any kind that the caller owns.  Returns 0, so that it can be a tail call. */
static inline int aqs_release_lock(struct aqs_object *object)
{
	return aqs_release_hold(aqs_internal_thread_page, object);
}

/*
 * The same, but also wake the threads that wait for the value.  The hold ends only after that, so
 * the module still checks those waiters if the caller dies first.
 */
static inline int aqs_release_lock_and_wake(struct aqs_object *object)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;

	store_release(&object->owner, 0);
	aqs_notify_value_change(object);
	aqs_end_hold(page);
	return aqs_finish_release(page, object);
}

[[nodiscard]] int aqs_acquire_internal_lock_slow(struct aqs_object *object, enum aqs_type type,
						 enum aqs_try_flags try_flags,
						 struct aqs_timeout timeout);

/*
 * Acquire the internal lock of @object for a call that has @timeout.  A try form gets EBUSY if the
 * holder cannot run, and an _until form ETIMEDOUT or EINTR.  Returns EOWNERDEAD, with the lock
 * held, to the one thread that replaces a dead owner.  With TRY_BARGE it first tries to bypass the
 * queue.  @type is used for inspection and tracing.
 */
[[nodiscard]] static inline int aqs_acquire_internal_lock_until(struct aqs_object *object,
								enum aqs_type type,
								enum aqs_try_flags try_flags,
								struct aqs_timeout timeout)
{
	if (likely(aqs_acquire_lock_fast(object, AQS_WORD_QUEUED)))
		return 0;
	return aqs_acquire_internal_lock_slow(object, type, try_flags, timeout);
}

[[nodiscard]] static inline int aqs_acquire_internal_lock(struct aqs_object *object,
							  enum aqs_type type)
{
	return aqs_acquire_internal_lock_until(object, type, TRY_DEFAULT, NO_TIMEOUT);
}

/* Filters a lock result for a type that is consistent wherever the lock's holder dies. */
[[nodiscard]] static inline int aqs_ignore_owner_death(int rc)
{
	return rc == EOWNERDEAD ? 0 : rc;
}

/* Clear the wake field, with the internal lock held.  Returns true if the caller must now wake. */
[[nodiscard]] static inline bool aqs_clear_wake_flag(struct aqs_object *object)
{
	/* Store-load: the module sets the wake field and then reads the object. */
	if (likely(!load_seq_cst(&object->wake)))
		return false;
	store_relaxed(&object->wake, 0);
	return true;
}

/* Set the value, with the internal lock held.  Returns true if the caller must wake its waiters. */
[[nodiscard]] static inline bool aqs_publish_value(struct aqs_object *object, __s32 value)
{
	exchange_seq_cst(&object->value, value);
	return aqs_clear_wake_flag(object);
}

/* Set the value, release the internal lock, and wake the waiters for the value.  Returns 0. */
AQS_INLINE int aqs_publish_and_release(struct aqs_object *object, __s32 value)
{
	if (unlikely(aqs_publish_value(object, value)))
		return aqs_release_lock_and_wake(object);
	return aqs_release_lock(object);
}

#pragma GCC visibility pop

#endif /* AQS_LOCK_H */
