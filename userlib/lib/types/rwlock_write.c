// SPDX-License-Identifier: MIT
/* The writer's side of the protocol in rwlock.h. */
#include "../core/callback.h"
#include "cond.h"
#include "rwlock.h"

int aqs_rwlock_init(aqs_rwlock_t *opaque, unsigned int flags)
{
	constexpr unsigned int allowed_flags = AQS_FAIR | AQS_NO_REPAIR;
	struct aqs_rwlock_object *lock = to_rwlock(opaque);

	if (!(flags & ~allowed_flags))
		aqs_rwlock_discard_read_holds(lock);
	return aqs_init_object(&lock->object, sizeof(*lock), flags, allowed_flags);
}

/*
 * Decide when the bias may be set again, after a revocation that began at @start_tick.  It may be
 * set at once if it lasted long enough to amortize the cost of that revocation.
 */
static void schedule_next_bias(struct aqs_rwlock_object *lock, __u16 start_tick)
{
	__u16 end_tick = get_bias_tick(), cost = end_tick - start_tick;
	__u16 duration = start_tick - load_relaxed(&lock->bias_tick);
	int delay = duration > 2 * cost ? 0 : cost * UNBIASED_FACTOR;

	store_relaxed(&lock->read_count, delay ? 0 : READS_BEFORE_BIAS);
	store_relaxed(&lock->bias_tick,
		      end_tick + (delay < MAX_UNBIASED_TICKS ? delay : MAX_UNBIASED_TICKS));
}

static __u64 make_count_key(const struct aqs_rwlock_object *lock)
{
	return aqs_make_count_key(&lock->object, load_relaxed(&lock->id));
}

/*
 * The reader count is closed, so it can only fall.  If the module finds as many live readers as the
 * count had, none is dead, and until the next death a non-zero count proves that there is a reader.
 */
static void cache_if_count_is_exact(struct aqs_rwlock_object *lock)
{
	__u64 death_count = aqs_get_death_count();
	int reader_count = load_seq_cst(&lock->object.value) & AQS_RW_COUNT;

	if (reader_count && aqs_query_count(lock, AQS_COUNT_COUNTED_READERS) == reader_count)
		aqs_cache_as_live(make_count_key(lock), death_count);
}

/* Returns true if @lock has no owner, and has a reader that is known to be alive. */
static bool has_live_reader(const struct aqs_rwlock_object *lock)
{
	return (load_relaxed(&lock->object.value) & AQS_RW_COUNT) &&
	       !load_relaxed(&lock->object.owner) && aqs_is_cached_as_live(make_count_key(lock));
}

/*
 * Close the reader count, revoke the bias, and repeat the holder scan until no live thread has a
 * read record.  Returns EBUSY if a reader remains at the end of @backoff.
 */
static int run_holder_scan(struct aqs_rwlock_object *lock, struct aqs_backoff *backoff,
			   struct aqs_timeout timeout)
{
	__s32 *value = &lock->object.value;
	__s32 old = load_relaxed(value), next;
	__u16 start_tick = get_bias_tick();
	int scan_result;

	do {
		next = (old & ~AQS_RW_BIAS) | (old & AQS_RW_BIAS ? AQS_RW_SCAN : 0) | AQS_RW_CLOSED;
	} while (!cmpxchg_seq_cst(value, &old, next));

	/* Biased readers execute no barrier, so the first scan must run one on their CPUs. */
	scan_result = aqs_query_count(lock, next & AQS_RW_SCAN ? AQS_COUNT_ANY_READER_FENCED :
								 AQS_COUNT_ANY_READER);
	while (scan_result > 0 && aqs_back_off(backoff))
		scan_result = aqs_query_count(lock, AQS_COUNT_ANY_READER);
	if (scan_result > 0 && timeout.mode == TIMEOUT_MODE_TRY)
		cache_if_count_is_exact(lock);
	if (scan_result) {
		clear_bits_seq_cst(value, AQS_RW_CLOSED);
		return scan_result > 0 ? EBUSY : -scan_result;
	}

	store_relaxed(value, 0);
	if (next & AQS_RW_SCAN)
		schedule_next_bias(lock, start_tick);
	return 0;
}

/* As the owner, wait up to DRAIN_NS for the readers to leave.  Returns EBUSY if some remain. */
static int drain_readers(struct aqs_rwlock_object *lock, enum aqs_try_flags try_flags,
			 struct aqs_timeout timeout)
{
	/* Store-load: a reader increments the count and then reads the owner. */
	__s32 value = load_seq_cst(&lock->object.value);
	struct aqs_backoff backoff = aqs_make_backoff(DRAIN_NS, AQS_FOREVER);

	while ((value & AQS_RW_COUNT) && aqs_back_off(&backoff))
		value = load_seq_cst(&lock->object.value);
	if (!value)
		return 0;
	if ((value & AQS_RW_COUNT) && !(try_flags & TRY_CHECK_LIVENESS))
		return EBUSY;
	return run_holder_scan(lock, &backoff, timeout);
}

static int try_lock_write(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct aqs_rwlock_object *lock = get_rwlock(op);
	int rc = aqs_rwlock_try_own(lock, try_flags);

	if (rc == EDEADLK) {
		if (lock->write_holds == AQS_MAX_HOLDS)
			return EOVERFLOW;
		lock->write_holds++;
		return aqs_get_lock_status(&lock->object);
	}
	if (rc)
		return rc;

	store_relaxed(&lock->read_count, 0);
	rc = drain_readers(lock, try_flags, op->timeout);
	if (rc) {
		aqs_release_lock(&lock->object);
		return rc;
	}
	aqs_begin_write_hold(lock);
	return aqs_get_lock_status(&lock->object);
}

/*
 * Read holds can overlap indefinitely, so a writer requests an immediate handoff: new readers must
 * queue as soon as the writer reaches the head of the queue.
 */
static struct aqs_operation make_write_operation(struct aqs_rwlock_object *lock)
{
	return (struct aqs_operation){
		.try_acquire = try_lock_write,
		.wait.predicate.object = to_address(lock),
		.wait.predicate.kind = AQS_PREDICATE_WRITE,
		.wait.predicate.type = AQS_TYPE_RWLOCK,
		.wait.flags = aqs_get_queueing_flags(&lock->object) | AQS_WAIT_IMMEDIATE_HANDOFF,
	};
}

static noinline int lock_write_slow(struct aqs_rwlock_object *lock, struct aqs_timeout timeout)
{
	struct aqs_operation op = make_write_operation(lock);

	if (aqs_rwlock_read_holds((aqs_rwlock_t *)lock) && !aqs_is_lock_owner(&lock->object))
		return EDEADLK;
	if (timeout.mode != TIMEOUT_MODE_TRY)
		aqs_internal_handle_collision(&lock->object);
	return aqs_acquire_object(&op, timeout);
}

AQS_INLINE int lock_write(struct aqs_rwlock_object *lock, struct aqs_timeout timeout)
{
	return aqs_rwlock_wrlock_fast((aqs_rwlock_t *)lock) ? 0 : lock_write_slow(lock, timeout);
}

int aqs_rwlock_wrlock(aqs_rwlock_t *lock)
{
	return lock_write(to_rwlock(lock), NO_TIMEOUT);
}

int aqs_rwlock_trywrlock(aqs_rwlock_t *lock)
{
	if ((aqs_has_live_owner(&to_rwlock(lock)->object) || has_live_reader(to_rwlock(lock))) &&
	    !aqs_rwlock_read_holds(lock))
		return EBUSY;
	return lock_write(to_rwlock(lock), TRY_TIMEOUT);
}

int aqs_rwlock_wrlock_until(aqs_rwlock_t *lock, const struct timespec *deadline)
{
	struct aqs_timeout timeout = aqs_make_timeout(deadline);

	return aqs_check_timeout(timeout) ?: lock_write(to_rwlock(lock), timeout);
}

int aqs_rwlock_wrunlock(aqs_rwlock_t *opaque)
{
	struct aqs_rwlock_object *lock = to_rwlock(opaque);

	if (!aqs_is_lock_owner(&lock->object))
		return EPERM;
	aqs_release_write_hold(lock);
	return 0;
}

struct repair_call {
	aqs_rwlock_t *lock;
	int (*repair)(void *arg);
	void *arg;
};

static int run_repair(void *context)
{
	const struct repair_call *call = context;

	return call->repair(call->arg) ?: aqs_rwlock_consistent(call->lock);
}

static void abort_repair(void *context, bool is_thread_exiting)
{
	aqs_rwlock_wrunlock(((struct repair_call *)context)->lock);
}

int aqs_rwlock_rdlock_repair(aqs_rwlock_t *lock, int (*repair)(void *arg), void *arg)
{
	int rc = aqs_rwlock_rdlock(lock);

	if (rc != EOWNERDEAD)
		return rc;
	aqs_rwlock_rdunlock(lock);

	/* If this returns 0, another thread has repaired the data in the meantime. */
	rc = aqs_rwlock_wrlock(lock);
	if (!AQS_HELD(rc))
		return rc;
	if (rc)
		rc = aqs_call_with_cleanup(run_repair, abort_repair,
					   &(struct repair_call){ lock, repair, arg });
	if (!rc)
		rc = aqs_rwlock_rdlock(lock);
	aqs_rwlock_wrunlock(lock);
	return rc;
}

/* The caller's read holds and write holds are all released for the wait, and restored after it. */
static int wait_on_cond(aqs_cond_t *cond, aqs_rwlock_t *opaque, struct aqs_timeout timeout)
{
	struct aqs_rwlock_object *lock = to_rwlock(opaque);
	struct aqs_operation op = make_write_operation(lock);
	__u32 write_holds, read_holds = aqs_rwlock_read_holds(opaque);
	bool released;
	int rc;

	if (!aqs_is_lock_owner(&lock->object))
		return EPERM;
	rc = aqs_check_cond_wait(&lock->object, timeout);
	if (rc)
		return rc;

	if (read_holds) {
		aqs_rwlock_set_read_holds(lock, 1);
		aqs_rwlock_rdunlock(opaque);
	}
	write_holds = lock->write_holds;
	store_release(&lock->write_holds, 0);
	rc = aqs_wait_and_reacquire(&op, cond, timeout, &released);
	if (!aqs_is_lock_owner(&lock->object))
		return rc;

	store_relaxed(&lock->write_holds, write_holds);
	if (read_holds && AQS_HELD(aqs_rwlock_rdlock(opaque)))
		aqs_rwlock_set_read_holds(lock, read_holds);
	return rc;
}

int aqs_rwlock_cond_wait(aqs_cond_t *cond, aqs_rwlock_t *lock)
{
	return wait_on_cond(cond, lock, NO_TIMEOUT);
}

int aqs_rwlock_cond_wait_until(aqs_cond_t *cond, aqs_rwlock_t *lock,
			       const struct timespec *deadline)
{
	return wait_on_cond(cond, lock, aqs_make_timeout(deadline));
}

unsigned int aqs_rwlock_write_holds(aqs_rwlock_t *lock)
{
	return aqs_is_lock_owner(&to_rwlock(lock)->object) ? to_rwlock(lock)->write_holds : 0;
}
