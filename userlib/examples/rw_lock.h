/* SPDX-License-Identifier: MIT */
/*
 * A non-reentrant read-write lock built on aqs_sync_t.  The state is either RW_WRITER or the number
 * of readers.  The argument of a rule is what one hold adds to the state: RW_WRITER or 1.
 */
#ifndef RW_LOCK_H
#define RW_LOCK_H

#include <aqs.h>

constexpr uint64_t RW_WRITER = 1ULL << 63;

struct rw {
	aqs_sync_t sync;
};

static inline int rw_lock_rule(struct aqs_attempt *attempt)
{
	uint64_t conflict_mask = attempt->arg == RW_WRITER ? UINT64_MAX : RW_WRITER;

	if (attempt->behind || (attempt->state & conflict_mask))
		return EBUSY;
	attempt->state += attempt->arg;
	return 0;
}

static inline int rw_unlock_rule(struct aqs_attempt *attempt)
{
	if (!attempt->state || (attempt->state == RW_WRITER) != (attempt->arg == RW_WRITER))
		return EPERM;
	attempt->state -= attempt->arg;
	return 0;
}

static const struct aqs_rules rw_read = {
	.acquire = rw_lock_rule,
	.release = rw_unlock_rule,
	.shared = true,
};

static const struct aqs_rules rw_write = {
	.acquire = rw_lock_rule,
	.release = rw_unlock_rule,
};

static inline int rw_init(struct rw *lock, unsigned int flags)
{
	return aqs_sync_init(&lock->sync, 0, flags);
}

static inline int rw_rdlock(struct rw *lock)
{
	return aqs_sync_acquire(&lock->sync, &rw_read, 1);
}

static inline int rw_tryrdlock(struct rw *lock)
{
	return aqs_sync_tryacquire(&lock->sync, &rw_read, 1);
}

static inline int rw_rdlock_until(struct rw *lock, const struct timespec *deadline)
{
	return aqs_sync_acquire_until(&lock->sync, &rw_read, 1, deadline);
}

static inline int rw_rdunlock(struct rw *lock)
{
	return aqs_sync_release(&lock->sync, &rw_read, 1);
}

static inline int rw_wrlock(struct rw *lock)
{
	return aqs_sync_acquire(&lock->sync, &rw_write, RW_WRITER);
}

static inline int rw_trywrlock(struct rw *lock)
{
	return aqs_sync_tryacquire(&lock->sync, &rw_write, RW_WRITER);
}

static inline int rw_wrlock_until(struct rw *lock, const struct timespec *deadline)
{
	return aqs_sync_acquire_until(&lock->sync, &rw_write, RW_WRITER, deadline);
}

static inline int rw_wrunlock(struct rw *lock)
{
	return aqs_sync_release(&lock->sync, &rw_write, RW_WRITER);
}

#endif
