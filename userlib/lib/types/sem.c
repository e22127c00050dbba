// SPDX-License-Identifier: MIT
/*
 * The counting semaphore.  Without AQS_UNDO, permits have no owner, so each operation is one
 * compare-and-exchange.  sem_undo.c implements AQS_UNDO.
 */
#include <stdckdint.h>

#include "predicates.h"
#include "sem.h"

static inline bool has_undo(struct aqs_object state)
{
	return unlikely(state.flags & OBJECT_UNDO);
}

int aqs_sem_init(aqs_sem_t *opaque, int32_t permits, unsigned int flags)
{
	struct sem *sem = to_sem(opaque);
	__u32 id = (flags & ~AQS_FAIR) == AQS_UNDO ? aqs_discard_undo_record(sem) : 0;
	int rc = aqs_init_object(&sem->object, sizeof(*sem), flags, AQS_FAIR | AQS_UNDO);

	if (rc)
		return rc;
	sem->object.value = permits;
	sem->id = id;
	return 0;
}

AQS_INLINE int try_take_permits(struct sem *sem, int32_t n, enum aqs_try_flags try_flags,
				struct aqs_timeout timeout)
{
	struct aqs_object next, old = aqs_load_state(&sem->object);

	if (has_undo(old))
		return aqs_undo_try_acquire(sem, n, try_flags, timeout);
	do {
		if (old.value < n || (old.queued[AQS_VALUE_QUEUE] && !(try_flags & TRY_BARGE)))
			return EBUSY;
		next = old;
		next.value -= n;
	} while (!cmpxchg_seq_cst(&sem->object.word, &old.word, next.word));
	aqs_refresh_pollers(&sem->object);
	return 0;
}

static int try_acquire_sem(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct sem *sem = (struct sem *)aqs_get_object(op);

	return try_take_permits(sem, op->wait.predicate.value, try_flags, op->timeout);
}

struct aqs_predicate aqs_sem_make_predicate(aqs_sem_t *sem, int32_t n)
{
	return (struct aqs_predicate){
		.object = to_address(sem),
		.value = n,
		.kind = AQS_PREDICATE_COUNT,
		.type = AQS_TYPE_SEM,
		.flags = has_undo(aqs_load_state(&to_sem(sem)->object)) ? AQS_PREDICATE_UNDO : 0,
	};
}

static noinline int wait_for_permits(aqs_sem_t *sem, int32_t n, struct aqs_timeout timeout)
{
	struct aqs_operation op = {
		.try_acquire = try_acquire_sem,
		.wait.predicate = aqs_sem_make_predicate(sem, n),
		.wait.flags = aqs_get_queueing_flags(&to_sem(sem)->object),
	};

	return aqs_acquire_object(&op, timeout);
}

static noinline int acquire_permits_slow(aqs_sem_t *sem, int32_t n, struct aqs_timeout timeout)
{
	bool is_try = timeout.mode == TIMEOUT_MODE_TRY;
	enum aqs_try_flags try_flags = is_try ? TRY_BARGE | TRY_CHECK_LIVENESS : TRY_DEFAULT;
	int rc = n < 0 ? EINVAL : try_take_permits(to_sem(sem), n, try_flags, timeout);

	return rc == EBUSY && !is_try ? wait_for_permits(sem, n, timeout) : rc;
}

AQS_INLINE int acquire_permits(aqs_sem_t *sem, int32_t n, struct aqs_timeout timeout)
{
	return aqs_sem_acquire_fast(sem, n) ? 0 : acquire_permits_slow(sem, n, timeout);
}

int aqs_sem_acquire(aqs_sem_t *sem, int32_t n)
{
	return acquire_permits(sem, n, NO_TIMEOUT);
}

int aqs_sem_tryacquire(aqs_sem_t *sem, int32_t n)
{
	return aqs_sem_lacks_permits(sem, n) ? EBUSY : acquire_permits(sem, n, TRY_TIMEOUT);
}

int aqs_sem_acquire_until(aqs_sem_t *sem, int32_t n, const struct timespec *deadline)
{
	struct aqs_timeout timeout = aqs_make_timeout(deadline);

	return aqs_check_timeout(timeout) ?: acquire_permits(sem, n, timeout);
}

/* @old is the caller's latest snapshot of the state. */
static int add_permits(struct sem *sem, struct aqs_object old, int32_t delta)
{
	struct aqs_object next;
	int rc;

	do {
		next = old;
		if (ckd_add(&next.value, old.value, delta))
			return EOVERFLOW;
		rc = aqs_update_state(&sem->object, &old, next);
	} while (rc == EAGAIN);
	return rc;
}

static noinline int release_permits_slow(struct sem *sem, int32_t n)
{
	struct aqs_object old = aqs_load_state(&sem->object);

	if (n < 0)
		return EINVAL;
	return has_undo(old) ? aqs_undo_release_permits(sem, n) : add_permits(sem, old, n);
}

int aqs_sem_release(aqs_sem_t *sem, int32_t n)
{
	return aqs_sem_release_fast(sem, n) ? 0 : release_permits_slow(to_sem(sem), n);
}

int aqs_sem_adjust(aqs_sem_t *opaque, int32_t delta)
{
	struct sem *sem = to_sem(opaque);
	struct aqs_object old = aqs_load_state(&sem->object);

	return has_undo(old) ? aqs_undo_adjust_permits(sem, delta) : add_permits(sem, old, delta);
}

int aqs_sem_drain(aqs_sem_t *opaque, int32_t *n)
{
	struct sem *sem = to_sem(opaque);
	struct aqs_object next, old = aqs_load_state(&sem->object);
	int rc;

	if (has_undo(old))
		return aqs_undo_drain_permits(sem, n);
	do {
		next = old;
		next.value = 0;
		rc = aqs_update_state(&sem->object, &old, next);
	} while (rc == EAGAIN);
	if (!rc)
		*n = old.value;
	return rc;
}

int aqs_sem_available(aqs_sem_t *sem, int32_t *n)
{
	struct aqs_object state = aqs_load_state(&to_sem(sem)->object);

	if (has_undo(state))
		return aqs_undo_get_available(to_sem(sem), n);
	*n = state.value;
	return 0;
}

int aqs_sem_waiters(aqs_sem_t *sem, unsigned int *count)
{
	return aqs_get_waiter_count(sem, AQS_COUNT_VALUE_WAITERS, count);
}

int aqs_sem_pollfd(aqs_sem_t *sem, int32_t n, int *fd)
{
	return n < 0 ? EINVAL : aqs_open_pollfd(aqs_sem_make_predicate(sem, n), fd);
}
