// SPDX-License-Identifier: MIT
/*
 * The user-defined synchronizer.
 *
 * The program's rules run with the internal lock held.  The value is a sequence number that counts
 * the changes to the state.  A thread whose acquire rule returns EBUSY waits until the sequence
 * number differs from the one at which the rule ran.
 *
 * The compare-and-exchange that takes the lock is the only atomic instruction of a call.  It also
 * orders the caller against a waiter that is about to sleep:
 *
 *   caller				head waiter, in the module
 *
 *   set the owner			wake = 1
 *   read the wake field		smp_mb()
 *   increment the value		if (no owner, and then the same value)
 *   clear the owner				sleep
 *
 * If the waiter finds no owner, then either the caller has yet to take the lock and will see the
 * wake field, or it has released the lock and the waiter sees the new value.
 */
#include "../core/callback.h"
#include "cond.h"

DEFINE_OBJECT_CAST(sync, struct aqs_sync_object);

struct sync_operation {
	struct aqs_operation base;
	const struct aqs_rules *rules;
	uint64_t arg;
};

int aqs_sync_init(aqs_sync_t *opaque, uint64_t state, unsigned int flags)
{
	struct aqs_sync_object *sync = to_sync(opaque);
	int rc = aqs_init_object(&sync->object, sizeof(*sync), flags, AQS_FAIR);

	if (!rc)
		sync->state = state;
	return rc;
}

/* One store changes the state, so a thread that dies with the lock leaves nothing to repair. */
static int lock_sync(struct aqs_object *object, enum aqs_try_flags try_flags,
		     struct aqs_timeout timeout)
{
	return aqs_ignore_owner_death(
		aqs_acquire_internal_lock_until(object, AQS_TYPE_SYNC, try_flags, timeout));
}

/* One call of a rule.  @op is the operation that makes it, or null outside the acquire loop. */
struct rule_call {
	struct aqs_attempt attempt;
	int (*rule)(struct aqs_attempt *attempt);
	const struct aqs_operation *op;
};

static int call_rule(void *context)
{
	struct rule_call *call = context;

	return call->rule ? call->rule(&call->attempt) : EINVAL;
}

/* A rule that unwinds the stack also skips the end of the acquire loop, which ends a lease. */
static void abort_rule(void *context, bool is_thread_exiting)
{
	const struct rule_call *call = context;
	struct aqs_object *object = &to_sync(call->attempt.sync)->object;

	if (call->op)
		aqs_end_lease_now(object, call->op->wait.slot);
	aqs_release_lock(object);
}

/*
 * Make @call with the internal lock held, and store its state if it succeeds.  Sets *@must_wake if
 * the caller must then wake the first waiter.
 */
AQS_INLINE int apply_rule(struct rule_call *call, bool *must_wake)
{
	struct aqs_sync_object *sync = to_sync(call->attempt.sync);
	int rc;

	call->attempt.state = sync->state;
	rc = aqs_call_with_cleanup(call_rule, abort_rule, call);
	if (likely(!rc))
		aqs_sync_commit(sync, call->attempt.state);
	*must_wake = !rc && aqs_clear_wake_flag(&sync->object);
	return rc;
}

AQS_INLINE int apply_rule_and_unlock(struct rule_call *call)
{
	struct aqs_object *object = &to_sync(call->attempt.sync)->object;
	bool must_wake;
	int rc = apply_rule(call, &must_wake);

	if (unlikely(must_wake))
		aqs_release_lock_and_wake(object);
	else
		aqs_release_lock(object);
	return rc;
}

/*
 * Run the acquire rule once.  After EBUSY, the caller waits for the sequence number to differ from
 * the predicate's value.  That is the current number only if the rule ran and no thread was queued
 * ahead.  In the other cases a retry can succeed with the same state, so it is an outdated number,
 * and the caller waits only to reach the head of the queue.
 */
static int try_acquire_sync(struct aqs_operation *base, enum aqs_try_flags try_flags)
{
	const struct sync_operation *op = (struct sync_operation *)base;
	struct aqs_object *object = aqs_get_object(base);
	struct rule_call call = { { .sync = (aqs_sync_t *)object, .arg = op->arg },
				  op->rules->acquire,
				  base };
	int rc = lock_sync(object, try_flags, base->timeout);

	call.attempt.behind = aqs_must_queue(object, AQS_VALUE_QUEUE, try_flags);
	base->wait.predicate.value = (__u32)load_relaxed(&object->value) -
				     (rc || call.attempt.behind);
	return rc ?: apply_rule_and_unlock(&call);
}

static struct sync_operation make_sync_operation(aqs_sync_t *sync, const struct aqs_rules *rules,
						 uint64_t arg)
{
	__u32 shared_flag = rules->shared ? AQS_WAIT_SHARED : 0;

	return (struct sync_operation){
		.base.try_acquire = try_acquire_sync,
		.base.wait.predicate.object = to_address(sync),
		.base.wait.predicate.kind = AQS_PREDICATE_CHANGE,
		.base.wait.predicate.type = AQS_TYPE_SYNC,
		.base.wait.predicate.flags = AQS_PREDICATE_OWNED,
		.base.wait.flags = aqs_get_queueing_flags(&to_sync(sync)->object) | shared_flag,
		.rules = rules,
		.arg = arg,
	};
}

static noinline int acquire_sync(aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg,
				 struct aqs_timeout timeout)
{
	struct sync_operation op = make_sync_operation(sync, rules, arg);

	return aqs_acquire_object(&op.base, timeout);
}

/* The acquire rule has returned EBUSY at @sequence, with no thread queued ahead. */
static noinline int wait_for_sync(aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg,
				  __s32 sequence, struct aqs_timeout timeout)
{
	struct sync_operation op = make_sync_operation(sync, rules, arg);

	op.base.wait.predicate.value = sequence;
	return aqs_spin_and_queue(&op.base, timeout);
}

AQS_INLINE int acquire_or_wait(aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg,
			       struct aqs_timeout timeout)
{
	struct rule_call call = { .attempt = { .sync = sync, .arg = arg }, .rule = rules->acquire };
	__s32 sequence;
	int rc;

	if (!aqs_sync_lock_fast(to_sync(sync)))
		return acquire_sync(sync, rules, arg, timeout);
	sequence = load_relaxed(&to_sync(sync)->object.value);
	rc = apply_rule_and_unlock(&call);
	return likely(rc != EBUSY) ? rc : wait_for_sync(sync, rules, arg, sequence, timeout);
}

int aqs_sync_acquire(aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg)
{
	return acquire_or_wait(sync, rules, arg, NO_TIMEOUT);
}

int aqs_sync_tryacquire(aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg)
{
	struct rule_call call = { .attempt = { .sync = sync, .arg = arg }, .rule = rules->acquire };

	if (aqs_sync_lock_fast(to_sync(sync)))
		return apply_rule_and_unlock(&call);
	return acquire_sync(sync, rules, arg, TRY_TIMEOUT);
}

int aqs_sync_acquire_until(aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg,
			   const struct timespec *deadline)
{
	struct aqs_timeout timeout = aqs_make_timeout(deadline);

	return aqs_check_timeout(timeout) ?: acquire_or_wait(sync, rules, arg, timeout);
}

int aqs_sync_release(aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg)
{
	struct rule_call call = { .attempt = { .sync = sync, .arg = arg }, .rule = rules->release };
	int rc = 0;

	if (!aqs_sync_lock_fast(to_sync(sync)))
		rc = lock_sync(&to_sync(sync)->object, TRY_DEFAULT, NO_TIMEOUT);
	return rc ?: apply_rule_and_unlock(&call);
}

/*
 * The internal lock is held from the release rule until the module has queued the waiter, so no
 * thread can acquire the synchronizer and signal in between.
 */
static int wait_on_cond(aqs_cond_t *cond, aqs_sync_t *sync, const struct aqs_rules *rules,
			uint64_t arg, struct aqs_timeout timeout)
{
	struct sync_operation op = make_sync_operation(sync, rules, arg);
	struct aqs_object *object = &to_sync(sync)->object;
	int rc = aqs_check_cond_wait(object, timeout) ?: lock_sync(object, TRY_DEFAULT, NO_TIMEOUT);
	struct rule_call call = { .attempt = { .sync = sync, .arg = arg }, .rule = rules->release };
	bool must_wake, released;

	if (rc)
		return rc;
	op.base.wait.predicate.value = load_relaxed(&object->value);
	rc = apply_rule(&call, &must_wake);
	if (rc) {
		aqs_release_lock(object);
		return rc;
	}
	if (must_wake)
		aqs_notify_value_change(object);

	rc = aqs_wait_and_reacquire(&op.base, cond, timeout, &released);
	if (released)
		return rc;
	/* The wait failed after the release rule had run, so the acquire rule must undo that. */
	aqs_release_lock(object);
	return acquire_sync(sync, rules, arg, NO_TIMEOUT) ?: rc;
}

int aqs_sync_cond_wait(aqs_cond_t *cond, aqs_sync_t *sync, const struct aqs_rules *rules,
		       uint64_t arg)
{
	return wait_on_cond(cond, sync, rules, arg, NO_TIMEOUT);
}

int aqs_sync_cond_wait_until(aqs_cond_t *cond, aqs_sync_t *sync, const struct aqs_rules *rules,
			     uint64_t arg, const struct timespec *deadline)
{
	return wait_on_cond(cond, sync, rules, arg, aqs_make_timeout(deadline));
}

uint64_t aqs_sync_state(const aqs_sync_t *sync)
{
	return load_seq_cst(&to_sync(sync)->state);
}

int aqs_sync_waiters(aqs_sync_t *sync, unsigned int *count)
{
	return aqs_get_waiter_count(sync, AQS_COUNT_VALUE_WAITERS, count);
}
