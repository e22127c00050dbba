/* SPDX-License-Identifier: MIT */
/*
 * The acquire loop, on which the synchronizers are built.
 *
 * A synchronizer supplies a struct aqs_object and a function that makes one attempt to acquire it.
 * aqs_acquire_object() adds spinning, queueing, fairness, deadlines and interrupts, and lock.h adds
 * ownership and recovery.  Throughout the library, a function that returns an int returns 0 or a
 * positive errno unless its comment says otherwise.
 *
 * Each @timeout here must have passed aqs_check_timeout().
 */
#ifndef AQS_ACQUIRE_H
#define AQS_ACQUIRE_H

#include "spin.h"

#pragma GCC visibility push(hidden)

/* Try @op, spin, and then queue.  Returns the result of the last attempt or of the wait. */
[[nodiscard]] int aqs_acquire_object(struct aqs_operation *op, struct aqs_timeout timeout);

/* The same for an attached caller whose first attempt has already failed. */
[[nodiscard]] int aqs_spin_and_queue(struct aqs_operation *op, struct aqs_timeout timeout);

/* Queue for @op without first trying or spinning.  The caller must be attached. */
[[nodiscard]] int aqs_acquire_queued(struct aqs_operation *op, struct aqs_timeout timeout);

/* Wait without a queue position, and try @op whenever one of the @predicates holds. */
[[nodiscard]] int aqs_acquire_unqueued(struct aqs_operation *op,
				       const struct aqs_predicate *predicates,
				       size_t predicate_count, struct aqs_timeout timeout);

/*
 * Release the owner field of @op's object, wait on @cond until @timeout, and then perform @op with
 * no timeout.  *@released is false if the wait failed before the release.  Returns EOWNERDEAD if a
 * holder's death ended the wait, or if @op returned it.
 */
[[nodiscard]] int aqs_wait_and_reacquire(struct aqs_operation *op, aqs_cond_t *cond,
					 struct aqs_timeout timeout, bool *released);

/*
 * Convert @wait_result, which is 0 or a negative errno from the module, to the result of a public
 * call.  The module reports an interrupt as ECANCELED, which becomes EINTR and clears the flag.
 */
[[nodiscard]] int aqs_translate_wait_error(int wait_result);

/*
 * After a failed attempt, return EINTR or ETIMEDOUT if the wait must end, and otherwise EBUSY.  The
 * module tests for both only while the predicate is false, but an attempt can fail regardless.
 */
[[nodiscard]] int aqs_check_wait_expiry(__u32 wait_flags, int64_t deadline_ns);

#pragma GCC visibility pop

#endif /* AQS_ACQUIRE_H */
