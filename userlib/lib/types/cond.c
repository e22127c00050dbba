// SPDX-License-Identifier: MIT
/*
 * Conditions.  The module keeps the waiters, and sets the wake field while there are any.  Each
 * type of lock implements its own wait call with aqs_wait_and_reacquire().
 */
#include "cond.h"

DEFINE_OBJECT_CAST(cond, struct aqs_object);

int aqs_check_cond_wait(const struct aqs_object *lock, struct aqs_timeout timeout)
{
	if (timeout.mode == TIMEOUT_MODE_NONE)
		return 0;
	/* EOWNERDEAD takes precedence over EINTR, and leaves the interrupt flag set. */
	if (aqs_get_lock_status(lock) && aqs_is_interruptible(timeout) && aqs_is_interrupted())
		return EOWNERDEAD;
	return aqs_check_timeout(timeout);
}

static int signal_waiters(aqs_cond_t *cond, unsigned long request)
{
	return load_seq_cst(&to_cond(cond)->wake) ? -aqs_call_device_attached(request, cond) : 0;
}

int aqs_cond_signal(aqs_cond_t *cond)
{
	return signal_waiters(cond, AQS_IOC_SIGNAL);
}

int aqs_cond_broadcast(aqs_cond_t *cond)
{
	return signal_waiters(cond, AQS_IOC_BROADCAST);
}

int aqs_cond_waiters(aqs_cond_t *cond, unsigned int *count)
{
	return aqs_get_waiter_count(cond, AQS_COUNT_COND_WAITERS, count);
}
