// SPDX-License-Identifier: MIT
/* Running the acquire loop of libaqs so that it fails only where glibc would. */
#include "preload.h"

/* Convert a POSIX @deadline, which may be null, to a timeout that no interrupt or signal ends. */
struct aqs_timeout make_timeout(clockid_t clock, const struct timespec *deadline)
{
	if (!deadline)
		return NO_TIMEOUT;
	if (!is_supported_clock(clock) || deadline->tv_nsec < 0 || deadline->tv_nsec >= NS_PER_SEC)
		return (struct aqs_timeout){ .mode = TIMEOUT_MODE_INVALID };
	return (struct aqs_timeout){
		.mode = TIMEOUT_MODE_DEADLINE,
		.wait_flags = clock == CLOCK_REALTIME ? AQS_WAIT_REALTIME : 0,
		.deadline_ns = aqs_timespec_to_ns(deadline),
	};
}

/* The module may be out of memory, or refuse a device's memory, or a sandbox may block it. */
static bool is_module_error(int rc)
{
	return rc && rc != EAGAIN && rc != EBUSY && rc != EINTR && rc != ETIMEDOUT &&
	       rc != HOLDER_DIED && rc != RETRY_OPERATION;
}

/* Act as aqs_acquire_object(), but poll for as long as the module cannot queue the caller. */
int run_operation(struct aqs_operation *op, struct aqs_timeout timeout)
{
	int rc;

	while (unlikely(rc = aqs_ensure_attached()))
		handle_module_error(aqs_get_object(op), rc);
	while (is_module_error(rc = aqs_acquire_object(op, timeout))) {
		rc = op->try_acquire(op, TRY_BARGE);
		if (rc == EBUSY)
			rc = aqs_check_wait_expiry(op->wait.flags, op->wait.deadline);
		if (rc != EBUSY)
			break;
		sleep_before_retry();
	}
	return rc;
}

/* Ends the operation as soon as the module has woken the caller. */
static int try_observe_release(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	return try_flags & TRY_BARGE ? 0 : EBUSY;
}

/* Wait until another thread unlocks the lock of @lock_op, whose holder is dead. */
static int wait_for_release(const struct aqs_operation *lock_op, struct aqs_timeout timeout)
{
	struct aqs_operation op = {
		.try_acquire = try_observe_release,
		.wait.predicate.object = lock_op->wait.predicate.object,
		.wait.predicate.kind = AQS_PREDICATE_LOCK,
		.wait.predicate.type = lock_op->wait.predicate.type,
		.wait.predicate.flags = AQS_PREDICATE_NO_RECOVERY,
		.wait.flags = lock_op->wait.flags & (AQS_WAIT_FRONT | AQS_WAIT_SHARED),
	};

	if (timeout.mode == TIMEOUT_MODE_NONE)
		log_message(aqs_get_object(&op), "waiting for a lock whose holder has died");
	return run_operation(&op, timeout);
}

/* Acquire a mutex or a read-write lock.  An invalid @timeout matters only if the lock is held. */
int acquire_lock(const struct aqs_operation *lock_op, struct aqs_timeout timeout)
{
	bool is_invalid = timeout.mode == TIMEOUT_MODE_INVALID;

	for (;;) {
		struct aqs_operation op = *lock_op;
		int rc = run_operation(&op, is_invalid ? TRY_TIMEOUT : timeout);

		if (rc != HOLDER_DIED && rc != EBUSY)
			return rc;
		if (op.timeout.mode == TIMEOUT_MODE_TRY)
			return is_invalid ? EINVAL : EBUSY;
		rc = wait_for_release(lock_op, timeout);
		if (rc)
			return rc;
	}
}
