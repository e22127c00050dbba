// SPDX-License-Identifier: MIT
/*
 * The reentrant mutex.  It uses the fields of its object as follows.
 *
 *   value		The number of holds beyond the first.
 *   wake		On a fair mutex, set while an unqueued thread spins as the successor.
 *   queued[1]		The waiters flag; see AQS_WAIT_SET_WAITERS_FLAG.
 *   AQS_OBJECT_BROKEN	Set from a holder's death until aqs_mutex_consistent().
 */
#include "cond.h"

DEFINE_OBJECT_CAST(mutex, struct aqs_object);

int aqs_mutex_init(aqs_mutex_t *mutex, unsigned int flags)
{
	return aqs_init_object(to_mutex(mutex), sizeof(*mutex), flags, AQS_FAIR | AQS_NO_REPAIR);
}

static int try_lock_mutex(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct aqs_object *mutex = aqs_get_object(op);
	int rc = aqs_try_lock(mutex, try_flags);

	if (rc == EDEADLK) {
		if (load_relaxed(&mutex->value) == AQS_MAX_HOLDS - 1)
			return EOVERFLOW;
		store_relaxed(&mutex->value, load_relaxed(&mutex->value) + 1);
	} else if (rc == EOWNERDEAD) {
		aqs_mark_lock_broken(mutex);
		store_relaxed(&mutex->value, 0);
		aqs_count_recovery(mutex, AQS_TYPE_MUTEX);
	} else if (rc) {
		return rc;
	}
	return aqs_get_lock_status(mutex);
}

static struct aqs_operation make_lock_operation(struct aqs_object *mutex)
{
	return (struct aqs_operation){
		.try_acquire = try_lock_mutex,
		.wait.predicate = { .object = to_address(mutex), .type = AQS_TYPE_MUTEX },
		.wait.flags = aqs_get_queueing_flags(mutex) | AQS_WAIT_SET_WAITERS_FLAG,
	};
}

/* A thread may spin behind one queued thread, or behind none if its CPU is oversubscribed. */
static bool can_spin_as_successor(const struct aqs_object *mutex)
{
	int max_queued = aqs_is_cpu_oversubscribed() ? 0 : 1;

	return load_relaxed(&mutex->queued[AQS_LOCK_QUEUE]) <= max_queued;
}

/*
 * One thread at a time may wait for a fair mutex without entering the module.  It becomes the
 * successor by setting the wake field, which keeps the holder from locking again ahead of it.  A
 * thread whose spin times out clears the field even if it did not set it, because the successor may
 * have died.  Returns EBUSY if the caller should queue.
 */
static int spin_as_successor(struct aqs_operation *op)
{
	struct aqs_object *mutex = aqs_get_object(op);
	struct aqs_backoff backoff = aqs_make_backoff(SPIN_NS, AQS_FOREVER);
	bool is_successor = false;
	int rc = EBUSY;

	while (can_spin_as_successor(mutex)) {
		if (!is_successor && !load_relaxed(&mutex->wake))
			is_successor = !exchange_seq_cst(&mutex->wake, 1);
		if (is_successor && aqs_spin_while_owned(mutex, &backoff))
			rc = try_lock_mutex(op, TRY_DEFAULT);
		if (rc != EBUSY || !aqs_back_off(&backoff)) {
			store_relaxed(&mutex->wake, 0);
			return rc;
		}
	}
	if (is_successor)
		store_relaxed(&mutex->wake, 0);
	return EBUSY;
}

static noinline int lock_mutex_slow(struct aqs_object *mutex, struct aqs_timeout timeout)
{
	struct aqs_operation op = make_lock_operation(mutex);
	int rc = aqs_ensure_attached();

	if (rc)
		return rc;
	if (!(op.wait.flags & AQS_WAIT_FAIR) || timeout.mode == TIMEOUT_MODE_TRY ||
	    load_relaxed(&mutex->owner) == aqs_internal_thread_page->id)
		return aqs_acquire_object(&op, timeout);
	rc = spin_as_successor(&op);
	return rc == EBUSY ? aqs_acquire_queued(&op, timeout) : rc;
}

AQS_INLINE int lock_mutex(aqs_mutex_t *mutex, struct aqs_timeout timeout)
{
	return aqs_mutex_lock_fast(mutex) ? 0 : lock_mutex_slow(to_mutex(mutex), timeout);
}

int aqs_mutex_lock(aqs_mutex_t *mutex)
{
	return lock_mutex(mutex, NO_TIMEOUT);
}

int aqs_mutex_trylock(aqs_mutex_t *mutex)
{
	return aqs_has_live_owner(to_mutex(mutex)) ? EBUSY : lock_mutex(mutex, TRY_TIMEOUT);
}

int aqs_mutex_lock_until(aqs_mutex_t *mutex, const struct timespec *deadline)
{
	struct aqs_timeout timeout = aqs_make_timeout(deadline);

	return aqs_check_timeout(timeout) ?: lock_mutex(mutex, timeout);
}

/*
 * A waiter for another of the thread's locks may have the same waiter bit.  The waiters flag keeps
 * it from being woken by every release of this mutex; see kmod/owner_waiters.c.
 */
static int release_mutex(struct aqs_object *mutex)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;
	__u32 sequence = load_seq_cst(&page->waiter_sequence);

	if (load_relaxed(&mutex->queued[AQS_WAITERS_FLAG]) ||
	    page->lease_bit == AQS_WAITER_BIT(to_address(mutex)))
		return aqs_release_lock(mutex);
	store_release(&mutex->owner, 0);
	aqs_end_hold(page);
	AQS_COMPILER_BARRIER();
	if (load_seq_cst(&page->waiter_sequence) == sequence)
		return 0;
	return aqs_finish_release(page, mutex);
}

static noinline int unlock_mutex_slow(struct aqs_object *mutex)
{
	if (!aqs_is_lock_owner(mutex))
		return EPERM;
	if (!load_relaxed(&mutex->value))
		return release_mutex(mutex);
	store_relaxed(&mutex->value, load_relaxed(&mutex->value) - 1);
	return 0;
}

int aqs_mutex_unlock(aqs_mutex_t *mutex)
{
	return aqs_mutex_unlock_fast(mutex) ? 0 : unlock_mutex_slow(to_mutex(mutex));
}

static int wait_on_cond(aqs_cond_t *cond, struct aqs_object *mutex, struct aqs_timeout timeout)
{
	struct aqs_operation op = make_lock_operation(mutex);
	int rc, recursive_holds;
	bool released;

	if (!aqs_is_lock_owner(mutex))
		return EPERM;
	rc = aqs_check_cond_wait(mutex, timeout);
	if (rc)
		return rc;

	recursive_holds = load_relaxed(&mutex->value);
	store_relaxed(&mutex->value, 0);
	rc = aqs_wait_and_reacquire(&op, cond, timeout, &released);
	if (aqs_is_lock_owner(mutex))
		store_relaxed(&mutex->value, recursive_holds);
	return rc;
}

int aqs_cond_wait(aqs_cond_t *cond, aqs_mutex_t *mutex)
{
	return wait_on_cond(cond, to_mutex(mutex), NO_TIMEOUT);
}

int aqs_cond_wait_until(aqs_cond_t *cond, aqs_mutex_t *mutex, const struct timespec *deadline)
{
	return wait_on_cond(cond, to_mutex(mutex), aqs_make_timeout(deadline));
}

int aqs_cond_wait_realtime(aqs_cond_t *cond, aqs_mutex_t *mutex, const struct timespec *deadline)
{
	struct aqs_timeout timeout = aqs_make_timeout(deadline);

	timeout.wait_flags |= AQS_WAIT_REALTIME;
	return wait_on_cond(cond, to_mutex(mutex), timeout);
}

int aqs_mutex_consistent(aqs_mutex_t *mutex)
{
	return aqs_mark_lock_consistent(to_mutex(mutex));
}

int aqs_mutex_mark_inconsistent(aqs_mutex_t *mutex)
{
	return aqs_mark_lock_inconsistent(to_mutex(mutex));
}

unsigned int aqs_mutex_holds(aqs_mutex_t *mutex)
{
	return aqs_is_lock_owner(to_mutex(mutex)) ? load_relaxed(&to_mutex(mutex)->value) + 1U : 0;
}

aqs_thread_t aqs_mutex_owner(const aqs_mutex_t *mutex)
{
	return load_relaxed(&to_mutex(mutex)->owner);
}

int aqs_mutex_waiters(aqs_mutex_t *mutex, unsigned int *count)
{
	return aqs_get_waiter_count(mutex, AQS_COUNT_LOCK_WAITERS, count);
}
