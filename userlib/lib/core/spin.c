// SPDX-License-Identifier: MIT
/*
 * The spin policy.  Every spin is a loop around aqs_back_off(), and has a time limit.
 *
 * A thread collides with another when its atomic instruction on an object fails.  It should then
 * usually retry at once.  But if the threads acquire more often than a cache line can move between
 * their cores, one thread alone is faster than all of them together.  A thread's pause after a
 * collision therefore doubles for as long as it acquires at that rate between collisions.
 *
 * A lock is saturated if that pause reaches its maximum.  Its contenders then queue, so that they
 * use no CPU, and the first of them waits for one time slice before it takes over.
 */
#include "spin.h"

/* When the calling thread's latest collision ended, and its pause after the next one. */
static thread_local int64_t collision_end_ns;
static thread_local int32_t collision_pause_ns;

/* The number of calls of spin_or_yield_for_value() since the last in which the value changed. */
static thread_local unsigned int idle_wait_count;

thread_local unsigned int aqs_internal_acquire_count;

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

static int64_t min_ns(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static int64_t max_ns(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

bool aqs_back_off(struct aqs_backoff *backoff)
{
	int64_t start_ns = aqs_get_time_ns();

	if (!backoff->now_ns)
		backoff->limit_ns = min_ns(backoff->limit_ns, start_ns + backoff->duration_ns);
	backoff->now_ns = start_ns;
	cpu_relax();
	while (backoff->now_ns < start_ns + backoff->pause_ns) {
		cpu_relax();
		backoff->now_ns = aqs_get_time_ns();
	}
	backoff->pause_ns = min_ns(2 * backoff->pause_ns, MAX_PAUSE_NS);
	return backoff->now_ns < backoff->limit_ns;
}

void aqs_internal_handle_collision(const struct aqs_object *object)
{
	struct aqs_backoff backoff = { .pause_ns = max_ns(collision_pause_ns, MIN_PAUSE_NS) };

	/* An inline fast path and then the library can both report one collision. */
	if (!aqs_internal_acquire_count)
		return;
	/* A pause would not change the order of a fair object, nor help a thread that re-enters. */
	if ((load_relaxed(&object->flags) & OBJECT_FAIR) ||
	    load_relaxed(&object->owner) == aqs_internal_thread_page->id)
		return;
	backoff.now_ns = aqs_get_time_ns();
	if (backoff.now_ns - collision_end_ns <
	    COLLISION_NS + TRANSFER_NS * aqs_internal_acquire_count)
		aqs_back_off(&backoff);
	else
		backoff.pause_ns /= 4;
	collision_end_ns = backoff.now_ns;
	collision_pause_ns = backoff.pause_ns;
	aqs_internal_acquire_count = 0;
}

bool aqs_spin_while_owned(const struct aqs_object *object, struct aqs_backoff *backoff)
{
	while (load_relaxed(&object->owner))
		if (!aqs_back_off(backoff))
			return false;
	return true;
}

/* Returns whether a lock that was just seen free stays free for longer than a saturated one would. */
static bool is_lock_idle(const struct aqs_object *object)
{
	struct aqs_backoff backoff = aqs_make_backoff(2 * COLLISION_NS, AQS_FOREVER);

	while (!load_relaxed(&object->owner))
		if (!aqs_back_off(&backoff))
			return true;
	return false;
}

/* Only an exclusive, non-fair lock can be saturated, and it is while its handoff flag is set. */
static bool is_lock_saturated(const struct aqs_operation *op)
{
	return op->wait.predicate.kind == AQS_PREDICATE_LOCK &&
	       !(op->wait.flags & (AQS_WAIT_SHARED | AQS_WAIT_FAIR)) &&
	       (aqs_must_queue(aqs_get_object(op), AQS_LOCK_QUEUE, TRY_DEFAULT) ||
		collision_pause_ns == MAX_PAUSE_NS);
}

static int spin_for_lock(struct aqs_operation *op)
{
	struct aqs_backoff backoff = aqs_make_backoff(SPIN_NS, op->wait.deadline);
	const struct aqs_object *object = aqs_get_object(op);
	int rc;

	do {
		if (is_lock_saturated(op)) {
			op->wait.flags |= AQS_WAIT_KEEP_LEASE;
			return EBUSY;
		}
		if (aqs_must_queue(object, AQS_LOCK_QUEUE, TRY_DEFAULT) ||
		    !aqs_spin_while_owned(object, &backoff))
			return EBUSY;
		rc = op->try_acquire(op, TRY_DEFAULT);
	} while (rc == EBUSY && aqs_back_off(&backoff));
	return rc;
}

/*
 * A thread that competes for the value pauses, so that the thread that changes it keeps the cache
 * line for longer.  One that only waits for an event, such as a barrier's trip, polls continuously.
 */
static int spin_for_value(struct aqs_operation *op, int64_t duration_ns)
{
	struct aqs_backoff backoff = aqs_make_backoff(duration_ns, op->wait.deadline);
	const struct aqs_object *object = aqs_get_object(op);
	int rc = EBUSY;

	backoff.pause_ns = op->wait.flags & AQS_WAIT_LEASE ? MIN_PAUSE_NS : 0;
	while (rc == EBUSY && !aqs_must_queue(object, AQS_VALUE_QUEUE, TRY_DEFAULT) &&
	       aqs_back_off(&backoff)) {
		if (backoff.now_ns + backoff.pause_ns >= backoff.limit_ns)
			return op->try_acquire(op, TRY_DEFAULT);
		rc = op->try_acquire(op, TRY_SPINNING);
	}
	return rc;
}

/*
 * On an oversubscribed CPU, the thread that would change the value may be waiting for this CPU, so
 * yield instead of spinning.  A yield can take a long time, so a waiter does not yield if it could
 * miss its deadline or a signal, or lose its position in a fair queue.
 */
static int yield_for_value(struct aqs_operation *op)
{
	/* Threads that kept competing for the value without queueing would starve those that queue. */
	int yield_count = op->wait.flags & AQS_WAIT_LEASE ? 1 : YIELD_COUNT;
	int rc = EBUSY;

	if (op->wait.deadline != AQS_FOREVER || (op->wait.flags & AQS_WAIT_FAIR) ||
	    aqs_ends_on_signal(op->wait.flags))
		return EBUSY;
	for (int i = 0; i < yield_count && rc == EBUSY; i++) {
		if (aqs_must_queue(aqs_get_object(op), AQS_VALUE_QUEUE, TRY_DEFAULT) ||
		    aqs_call_device(AQS_IOC_YIELD, nullptr) <= 0)
			break;
		rc = op->try_acquire(op, TRY_DEFAULT);
	}
	return rc;
}

/*
 * Threads that compete for a value on oversubscribed CPUs are fastest if they spin briefly and then
 * sleep.  That leaves one thread running on each side, whereas a yield lets a competitor run.  But a
 * spin is useless if the other side shares the caller's CPU.  A thread that has long seen no change
 * during its spins therefore yields instead, and spins only occasionally.
 */
static int spin_or_yield_for_value(struct aqs_operation *op)
{
	const struct aqs_object *object = aqs_get_object(op);
	__s32 value = load_relaxed(&object->value);
	int rc;

	if (aqs_must_queue(object, AQS_VALUE_QUEUE, TRY_DEFAULT))
		return EBUSY;
	if (++idle_wait_count > MAX_IDLE_SPINS && idle_wait_count % WAITS_PER_IDLE_SPIN)
		return yield_for_value(op);
	rc = spin_for_value(op, OVERSUBSCRIBED_SPIN_NS);
	if (rc != EBUSY || load_relaxed(&object->value) != value)
		idle_wait_count = 0;
	return rc;
}

int aqs_spin_to_acquire(struct aqs_operation *op)
{
	if (aqs_get_queue_kind(op) == AQS_LOCK_QUEUE)
		return spin_for_lock(op);
	if (!aqs_is_cpu_oversubscribed())
		return spin_for_value(op, SPIN_NS);
	return op->wait.flags & AQS_WAIT_LEASE ? spin_or_yield_for_value(op) : yield_for_value(op);
}

bool aqs_spin_for_time_slice(struct aqs_operation *op)
{
	struct aqs_object *object = aqs_get_object(op);
	struct aqs_backoff backoff;

	if (!op->slice.duration_ns) {
		op->slice = aqs_make_backoff(TIME_SLICE_NS, op->wait.deadline);
		op->slice.pause_ns = MAX_PAUSE_NS;
	}
	do {
		backoff = aqs_make_backoff(SPIN_NS, op->wait.deadline);
		/* Continuous polling would keep taking the cache line from the holder. */
		backoff.pause_ns = COLLISION_NS;
		if (!aqs_spin_while_owned(object, &backoff))
			return false;
		if (is_lock_idle(object))
			return true;
	} while (aqs_back_off(&op->slice));

	/* The slice has ended.  Set the handoff flag, so that the holder queues next time. */
	store_relaxed(&object->queued[AQS_LOCK_QUEUE], 1);
	backoff = aqs_make_backoff(SPIN_NS, op->wait.deadline);
	while (aqs_spin_while_owned(object, &backoff) && !is_lock_idle(object) &&
	       aqs_back_off(&backoff))
		;
	return true;
}
