/* SPDX-License-Identifier: MIT */
/* The description of one acquisition, which a type passes to the spin and acquire layers. */
#ifndef AQS_OPERATION_H
#define AQS_OPERATION_H

#include "object.h"
#include "tuning.h"

enum [[clang::flag_enum]] aqs_try_flags {
	TRY_DEFAULT = 0,
	TRY_BARGE = 0x1,	  /* Try even if the object shows that other threads are queued. */
	TRY_CHECK_LIVENESS = 0x2, /* Ask the module whether the current holders are dead. */
	TRY_SPINNING = 0x4,	  /* The caller is spinning and will try again shortly. */
};

/**
 * struct aqs_backoff - the state of a spin; see aqs_back_off()
 * @duration_ns: how long the spin may last from its first pause, so that it reads no clock before
 * @limit_ns: when the spin ends
 * @now_ns: when the latest pause ended, or 0 before the first
 * @pause_ns: the length of the next pause, which doubles each time.  0 polls continuously.
 */
struct aqs_backoff {
	int64_t duration_ns;
	int64_t limit_ns;
	int64_t now_ns;
	int64_t pause_ns;
};

static inline struct aqs_backoff aqs_make_backoff(int64_t duration_ns, int64_t deadline_ns)
{
	return (struct aqs_backoff){ .duration_ns = duration_ns, .limit_ns = deadline_ns };
}

/**
 * struct aqs_operation - an acquisition in progress
 * @try_acquire: makes one attempt.  It returns EBUSY if the caller should wait; any other result
 *	ends the operation.
 * @wait: the argument of AQS_IOC_WAIT.  The type sets the predicate and the queueing flags.
 * @timeout: the timeout of the call, which @try_acquire applies to any internal lock
 * @slice: the spin of aqs_spin_for_time_slice(), which continues across sleeps
 */
struct aqs_operation {
	int (*try_acquire)(struct aqs_operation *op, enum aqs_try_flags try_flags);
	struct aqs_wait wait;
	struct aqs_timeout timeout;
	struct aqs_backoff slice;
};

static inline struct aqs_object *aqs_get_object(const struct aqs_operation *op)
{
	return (struct aqs_object *)(uintptr_t)op->wait.predicate.object;
}

static inline enum aqs_queue_kind aqs_get_queue_kind(const struct aqs_operation *op)
{
	return op->wait.predicate.kind <= AQS_PREDICATE_WRITE ? AQS_LOCK_QUEUE : AQS_VALUE_QUEUE;
}

/* Returns the AQS_WAIT_* flags for a waiter that competes with others to acquire @object. */
static inline __u32 aqs_get_queueing_flags(const struct aqs_object *object)
{
	return AQS_WAIT_LEASE | (load_relaxed(&object->flags) & OBJECT_FAIR ? AQS_WAIT_FAIR : 0);
}

/* Returns whether the caller must let the threads in @object's wait queue go first. */
static inline bool aqs_must_queue(const struct aqs_object *object, enum aqs_queue_kind kind,
				  enum aqs_try_flags try_flags)
{
	return !(try_flags & TRY_BARGE) && load_relaxed(&object->queued[kind]);
}

#endif /* AQS_OPERATION_H */
