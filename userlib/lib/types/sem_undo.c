// SPDX-License-Identifier: MIT
/*
 * AQS_UNDO semaphores, whose permits become available again when the holding process dies.
 *
 * A process records its permits in its undo table, with the semaphore's internal lock held.
 * Nothing is modified when it dies.  Instead, the next thread that finds too few permits has the
 * module add up the undo tables of the live processes, and stores the sum in held_count.
 *
 * held_count may therefore always be too high, and is never too low.  A release relies on that when
 * the internal lock is busy: it changes only the record, so it never waits.  Such a release and a
 * holder's death both change the death count, so a try call repeats no recount until that changes.
 */
#include <stdckdint.h>

#include "undo_table.h"

/*
 * The module's sum can include permits of a byte copy of @sem, so it may only lower held_count.
 * After a failure held_count stays too high, which is safe.
 */
static int recount_held_permits(struct sem *sem)
{
	__u64 death_count = aqs_get_death_count();
	int ret = aqs_query_count(sem, AQS_COUNT_PERMITS);

	if (ret < 0)
		return -ret;
	if (ret < sem->held_count)
		sem->held_count = ret;
	aqs_cache_as_live(aqs_make_count_key(&sem->object, sem->id), death_count);
	return 0;
}

static bool is_held_count_exact(const struct sem *sem)
{
	return sem->held_count != INT32_MAX &&
	       aqs_is_cached_as_live(aqs_make_count_key(&sem->object, sem->id));
}

/* A thread that died with the internal lock may have left held_count wrong, so recompute it. */
static inline int recover_if_owner_died(struct sem *sem, int lock_result)
{
	if (likely(lock_result != EOWNERDEAD))
		return lock_result;
	sem->held_count = INT32_MAX;
	recount_held_permits(sem);
	return 0;
}

static inline int lock_sem(struct sem *sem)
{
	return recover_if_owner_died(sem, aqs_acquire_internal_lock(&sem->object, AQS_TYPE_SEM));
}

static int64_t count_available_permits(const struct sem *sem)
{
	return (int64_t)load_relaxed(&sem->object.value) - sem->held_count;
}

AQS_INLINE int take_permits(struct sem *sem, int32_t n)
{
	int rc = n ? aqs_add_to_undo_record(sem, n) : 0;

	if (rc)
		return rc;
	sem->held_count += n;
	aqs_refresh_pollers(&sem->object);
	return 0;
}

int aqs_undo_try_acquire(struct sem *sem, int32_t n, enum aqs_try_flags try_flags,
			 struct aqs_timeout timeout)
{
	int rc;

	if (load_relaxed(&sem->object.value) < n)
		return EDEADLK;
	if (aqs_must_queue(&sem->object, AQS_VALUE_QUEUE, try_flags))
		return EBUSY;
	rc = aqs_acquire_internal_lock_until(&sem->object, AQS_TYPE_SEM, try_flags, timeout);
	rc = recover_if_owner_died(sem, rc);
	if (rc)
		return rc;

	if (count_available_permits(sem) < n && (try_flags & TRY_CHECK_LIVENESS) &&
	    !(timeout.mode == TIMEOUT_MODE_TRY && is_held_count_exact(sem)))
		rc = recount_held_permits(sem);
	if (!rc)
		rc = count_available_permits(sem) < n ? EBUSY : take_permits(sem, n);
	aqs_release_lock(&sem->object);
	return rc;
}

/*
 * The lock's holder may be stopped, or may be the code that this signal handler interrupted.
 * Another thread can take the permits and free @sem as soon as the record changes, so the waiters
 * are notified without a test of the wake field.
 */
static noinline int release_without_lock(struct sem *sem, struct aqs_undo_record *record, int32_t n)
{
	bool released;

	aqs_begin_hold(aqs_internal_thread_page, &sem->object);
	released = aqs_subtract_from_undo_record(record, load_relaxed(&sem->id), n);
	if (released) {
		(void)aqs_call_device(AQS_IOC_COUNT_DEATH, nullptr);
		aqs_notify_value_change(sem);
	}
	aqs_end_hold(aqs_internal_thread_page);
	return released ? 0 : EPERM;
}

int aqs_undo_release_permits(struct sem *sem, int32_t n)
{
	struct aqs_undo_record *record;
	int rc = n ? aqs_ensure_attached() : 0;

	if (!n || rc)
		return rc;
	record = aqs_find_undo_record(sem);
	if (!record)
		return EPERM;
	if (!aqs_acquire_lock_fast(&sem->object, 0) && aqs_barge_internal_lock(&sem->object))
		return release_without_lock(sem, record, n);

	if (sem->held_count < n || !aqs_subtract_from_undo_record(record, sem->id, n)) {
		aqs_release_lock(&sem->object);
		return EPERM;
	}
	sem->held_count -= n;
	if (unlikely(aqs_clear_wake_flag(&sem->object)))
		return aqs_release_lock_and_wake(&sem->object);
	return aqs_release_lock(&sem->object);
}

int aqs_undo_adjust_permits(struct sem *sem, int32_t delta)
{
	int rc = lock_sem(sem);
	__s32 total;

	if (rc)
		return rc;
	if (ckd_add(&total, load_relaxed(&sem->object.value), delta) ||
	    count_available_permits(sem) + delta < INT32_MIN) {
		aqs_release_lock(&sem->object);
		return EOVERFLOW;
	}
	return aqs_publish_and_release(&sem->object, total);
}

int aqs_undo_drain_permits(struct sem *sem, int32_t *n)
{
	int rc = lock_sem(sem);
	int32_t available;

	if (rc)
		return rc;
	rc = recount_held_permits(sem);
	available = count_available_permits(sem);
	if (!rc && available > 0)
		rc = take_permits(sem, available);
	if (!rc)
		*n = available;

	/* Raise a negative count to zero by making the total equal to the permits that are held. */
	if (!rc && available < 0)
		return aqs_publish_and_release(&sem->object, sem->held_count);
	aqs_release_lock(&sem->object);
	return rc;
}

int aqs_undo_get_available(struct sem *sem, int32_t *n)
{
	int rc = lock_sem(sem);

	if (rc)
		return rc;
	rc = recount_held_permits(sem);
	if (!rc)
		*n = count_available_permits(sem);
	aqs_release_lock(&sem->object);
	return rc;
}
