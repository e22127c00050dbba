/* SPDX-License-Identifier: MIT */
/*
 * A reentrant lock with condition variables, built on aqs_sync_t.  The state is the owner's hold
 * count, and the argument of a rule is the number of holds to add or remove.
 */
#ifndef REENTRANT_LOCK_H
#define REENTRANT_LOCK_H

#include <aqs.h>

struct reentrant {
	aqs_sync_t sync;
	_Atomic aqs_thread_t owner; /* valid only while the state is non-zero */
};

static inline int reentrant_lock_rule(struct aqs_attempt *attempt)
{
	struct reentrant *lock = (struct reentrant *)attempt->sync;
	aqs_thread_t self = aqs_self();

	/* The owner can always re-enter.  A free lock is left to any thread that is queued. */
	if (attempt->state ? lock->owner != self : attempt->behind)
		return EBUSY;
	lock->owner = self;
	attempt->state += attempt->arg;
	return 0;
}

static inline int reentrant_unlock_rule(struct aqs_attempt *attempt)
{
	struct reentrant *lock = (struct reentrant *)attempt->sync;

	if (!attempt->state || lock->owner != aqs_self())
		return EPERM;
	attempt->state -= attempt->arg;
	return 0;
}

static const struct aqs_rules reentrant_rules = {
	.acquire = reentrant_lock_rule,
	.release = reentrant_unlock_rule,
};

static inline int reentrant_init(struct reentrant *lock, unsigned int flags)
{
	return aqs_sync_init(&lock->sync, 0, flags);
}

static inline int reentrant_lock(struct reentrant *lock)
{
	return aqs_sync_acquire(&lock->sync, &reentrant_rules, 1);
}

static inline int reentrant_trylock(struct reentrant *lock)
{
	return aqs_sync_tryacquire(&lock->sync, &reentrant_rules, 1);
}

static inline int reentrant_lock_until(struct reentrant *lock, const struct timespec *deadline)
{
	return aqs_sync_acquire_until(&lock->sync, &reentrant_rules, 1, deadline);
}

static inline int reentrant_unlock(struct reentrant *lock)
{
	return aqs_sync_release(&lock->sync, &reentrant_rules, 1);
}

static inline unsigned int reentrant_holds(struct reentrant *lock)
{
	uint64_t holds = aqs_sync_state(&lock->sync);

	return lock->owner == aqs_self() ? holds : 0;
}

static inline int reentrant_cond_wait(aqs_cond_t *cond, struct reentrant *lock)
{
	return aqs_sync_cond_wait(cond, &lock->sync, &reentrant_rules, reentrant_holds(lock));
}

static inline int reentrant_cond_wait_until(aqs_cond_t *cond, struct reentrant *lock,
					    const struct timespec *deadline)
{
	return aqs_sync_cond_wait_until(cond, &lock->sync, &reentrant_rules, reentrant_holds(lock),
					deadline);
}

#endif
