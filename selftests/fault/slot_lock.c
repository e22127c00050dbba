// SPDX-License-Identifier: GPL-2.0-only
#include "os.h"
#include "slot_lock.h"

thread_local int current_slot;

static int apply_lock_rule(struct aqs_attempt *attempt)
{
	if (attempt->state || attempt->behind)
		return EBUSY;
	attempt->state = attempt->arg;
	return 0;
}

static int apply_unlock_rule(struct aqs_attempt *attempt)
{
	if (attempt->state != attempt->arg)
		return EPERM;
	attempt->state = 0;
	return 0;
}

static const struct aqs_rules rules = { .acquire = apply_lock_rule, .release = apply_unlock_rule };

bool slot_lock_recover(void *lock, int dead_slot)
{
	if (aqs_sync_state(lock) != dead_slot + 1)
		return false;
	MUST(!aqs_sync_release(lock, &rules, dead_slot + 1));
	return true;
}

static int init_lock(void *lock, unsigned int flags)
{
	return aqs_sync_init(lock, 0, flags);
}

static int acquire_lock(void *lock)
{
	return aqs_sync_acquire(lock, &rules, current_slot + 1);
}

static int try_acquire_lock(void *lock)
{
	return aqs_sync_tryacquire(lock, &rules, current_slot + 1);
}

static int acquire_lock_until(void *lock, const struct timespec *deadline)
{
	return aqs_sync_acquire_until(lock, &rules, current_slot + 1, deadline);
}

static int release_lock(void *lock)
{
	return aqs_sync_release(lock, &rules, current_slot + 1);
}

static int count_waiters(void *lock, unsigned int *count)
{
	return aqs_sync_waiters(lock, count);
}

static int wait_on_cond(aqs_cond_t *cond, void *lock)
{
	return aqs_sync_cond_wait(cond, lock, &rules, current_slot + 1);
}

static int wait_on_cond_until(aqs_cond_t *cond, void *lock, const struct timespec *deadline)
{
	return aqs_sync_cond_wait_until(cond, lock, &rules, current_slot + 1, deadline);
}

const struct type type_slot_lock = {
	.init = init_lock,
	.make_unavailable = acquire_lock,
	.make_available = release_lock,
	.acquire = acquire_lock,
	.try_acquire = try_acquire_lock,
	.acquire_until = acquire_lock_until,
	.release = release_lock,
	.count_waiters = count_waiters,
	.cond_wait = wait_on_cond,
	.cond_wait_until = wait_on_cond_until,
};
