// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scenarios for objects that are acquired and released: locks and undoable permits.  The tracee and
 * C acquire the object as @tracee_type, and A and B as @other_type.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "read_bucket.h"
#include "scenario.h"

/* This declares the fast paths, but does not substitute them for calls to the library. */
#define AQS_LIBRARY
#include <aqs_inline.h>

struct lock_ops {
	const struct type *tracee_type;
	const struct type *other_type;
	bool biased;
};

static const struct lock_ops *get_ops(void)
{
	return suite->ops;
}

static const struct type *get_caller_type(void)
{
	return current_slot <= B ? get_ops()->other_type : get_ops()->tracee_type;
}

static int enter_critical_section(int rc)
{
	checker_enter(&shared->checker, current_slot, get_caller_type(), shared->object, rc);
	return 0;
}

static int acquire_lock(void)
{
	return enter_critical_section(get_caller_type()->acquire(shared->object));
}

static int release_lock(void)
{
	checker_leave(&shared->checker, current_slot, get_caller_type());
	return get_caller_type()->release(shared->object);
}

/* The call to aqs_self() provides injection points inside the critical section. */
static int enter_and_release(int rc)
{
	enter_critical_section(rc);
	MUST(aqs_self());
	return release_lock();
}

static int acquire_and_release(void)
{
	return enter_and_release(get_caller_type()->acquire(shared->object));
}

static int try_acquire_and_release(void)
{
	int rc = get_caller_type()->try_acquire(shared->object);

	return rc == EBUSY ? 0 : enter_and_release(rc);
}

static int acquire_interruptibly_and_release(void)
{
	int rc = get_caller_type()->acquire_until(shared->object, nullptr);

	return rc == EINTR ? 0 : enter_and_release(rc);
}

/*
 * B still holds the lock when the tracee resumes, so the exclusion checker catches a tracee that
 * enters wrongly.
 */
static void resume_while_b_holds(void)
{
	start_call(C, acquire_and_release);
	tracee_resume();
	start_call(B, release_lock);
}

static void run_then_contend(void)
{
	tracee_run_to_end();
	start_call(B, acquire_lock);
	resume_while_b_holds();
}

static void acquire_uncontended(void)
{
	tracee_start(nullptr, acquire_and_release);
	run_then_contend();
}

static void release_to_waiters(void)
{
	tracee_start(acquire_lock, release_lock);
	start_call(B, acquire_lock);
	start_call(C, acquire_and_release);
	tracee_run_to_end();
	tracee_resume();
	start_call(B, release_lock);
}

/* The second half of the object's memory is unused by any lock type. */
static aqs_mutex_t *get_second_mutex(void)
{
	return (aqs_mutex_t *)((char *)shared->object + OBJECT_SIZE / 2);
}

static int acquire_both(void)
{
	return acquire_lock() ?: aqs_mutex_lock(get_second_mutex());
}

static int release_both(void)
{
	return release_lock() ?: aqs_mutex_unlock(get_second_mutex());
}

static int use_second_mutex(void)
{
	int rc = aqs_mutex_lock(get_second_mutex());

	return AQS_HELD(rc) ? aqs_mutex_unlock(get_second_mutex()) : rc;
}

/* The waiter for the second mutex makes the tracee test the first one's waiters flag. */
static void release_with_unrelated_waiter(void)
{
	tracee_start(acquire_both, release_both);
	start_call(D, use_second_mutex);
	run_then_contend();
}

static void wait_as_head(void)
{
	start_call(A, acquire_lock);
	tracee_start(nullptr, acquire_and_release);
	tracee_run_until_blocked();
	start_call(B, acquire_lock);
	start_call(A, release_lock);
	tracee_run_until_blocked();
	resume_while_b_holds();
}

static void wait_as_only_waiter(void)
{
	start_call(A, acquire_lock);
	tracee_start(nullptr, acquire_and_release);
	tracee_run_until_blocked();
	start_call(A, release_lock);
	run_then_contend();
}

static void wait_behind_head(void)
{
	start_call(A, acquire_lock);
	start_call(B, acquire_lock);
	tracee_start(nullptr, acquire_and_release);
	tracee_run_until_blocked();
	start_call(C, acquire_and_release);
	start_call(A, release_lock);
	start_call(B, release_lock);
	tracee_run_until_blocked();
}

static void cancel_wait(void)
{
	start_call(A, acquire_lock);
	tracee_start(nullptr, acquire_interruptibly_and_release);
	tracee_run_until_blocked();
	start_call(B, acquire_lock);
	tracee_interrupt();
	tracee_run_to_end();
	start_call(A, release_lock);
	resume_while_b_holds();
}

static void run_after_holder_death(int (*operation)(void))
{
	start_call(A, acquire_lock);
	kill_actor(A);
	tracee_start(nullptr, operation);
	run_then_contend();
}

static void recover_in_try_acquire(void)
{
	run_after_holder_death(try_acquire_and_release);
}

static void recover_while_queued(void)
{
	start_call(A, acquire_lock);
	tracee_start(nullptr, acquire_and_release);
	tracee_run_until_blocked();
	start_call(C, acquire_and_release);
	kill_actor(A);
	tracee_run_to_end();
	start_call(B, acquire_lock);
	tracee_resume();
	start_call(B, release_lock);
}

static int try_twice(void)
{
	return try_acquire_and_release() ?: try_acquire_and_release();
}

/* The tracee's first try caches that A is alive, and its second uses the cache. */
static void fail_repeated_try(void)
{
	start_call(A, acquire_lock);
	tracee_start(nullptr, try_twice);
	tracee_run_to_end();
	start_call(A, release_lock);
	start_call(B, acquire_lock);
	resume_while_b_holds();
}

static const struct scenario scenarios[] = {
	SCENARIO(acquire_uncontended),	SCENARIO(release_to_waiters),
	SCENARIO(wait_as_only_waiter),	SCENARIO(wait_as_head),
	SCENARIO(wait_behind_head),	SCENARIO(cancel_wait),
	SCENARIO(fail_repeated_try),	SCENARIO(recover_in_try_acquire),
	SCENARIO(recover_while_queued), {},
};

/* A writer revokes the reader bias.  In these scenarios none does so before the tracee starts. */
static const struct scenario biased_reader_scenarios[] = {
	SCENARIO(acquire_uncontended),
	SCENARIO(release_to_waiters),
	{},
};

static const struct scenario ending_bias_scenarios[] = {
	SCENARIO(acquire_uncontended),
	SCENARIO(wait_as_head),
	SCENARIO(recover_in_try_acquire),
	{},
};

/* Operations that only some of the types have */

static int reenter_and_release(void)
{
	MUST(AQS_HELD(get_caller_type()->acquire(shared->object)));
	return get_caller_type()->release(shared->object) ?: release_lock();
}

static void reenter_lock(void)
{
	tracee_start(acquire_lock, reenter_and_release);
	start_call(B, acquire_lock);
	tracee_run_to_end();
	resume_while_b_holds();
}

static void attach_on_first_use(void)
{
	tracee_start_unattached(acquire_and_release);
	run_then_contend();
}

static int downgrade_and_release(void)
{
	int rc = aqs_rwlock_rdlock((aqs_rwlock_t *)shared->object) ?: release_lock();

	checker_enter(&shared->checker, current_slot, &type_rdlock, shared->object, rc);
	checker_leave(&shared->checker, current_slot, &type_rdlock);
	return aqs_rwlock_rdunlock((aqs_rwlock_t *)shared->object);
}

static void downgrade_write_lock(void)
{
	tracee_start(acquire_lock, downgrade_and_release);
	start_call(B, acquire_lock);
	tracee_run_to_end();
	resume_while_b_holds();
}

static int repair_data(void *arg)
{
	MUST(checker_add_weight(&shared->checker, current_slot, CHECKER_EXCLUSIVE_WEIGHT) ==
	     CHECKER_EXCLUSIVE_WEIGHT);
	checker_leave(&shared->checker, current_slot, &type_wrlock);
	return 0;
}

static int read_lock_with_repair(void)
{
	int rc = aqs_rwlock_rdlock_repair((aqs_rwlock_t *)shared->object, repair_data, nullptr);

	return rc ?: enter_and_release(0);
}

static void repair_as_reader(void)
{
	run_after_holder_death(read_lock_with_repair);
}

static aqs_rwlock_t *second_mapping;

static int reenter_through_second_mapping(void)
{
	return aqs_rwlock_rdlock(second_mapping)	   ?:
		       aqs_rwlock_rdunlock(second_mapping) ?:
							     release_lock();
}

static int acquire_and_map_again(void)
{
	size_t offset = (uintptr_t)shared->object % getpagesize();
	char *mapping = mremap((char *)shared->object - offset, 0, offset + OBJECT_SIZE,
			       MREMAP_MAYMOVE);

	MUST(mapping != MAP_FAILED);
	second_mapping = (aqs_rwlock_t *)(mapping + offset);
	return acquire_lock();
}

static void reenter_second_mapping(void)
{
	tracee_start(acquire_and_map_again, reenter_through_second_mapping);
	start_call(B, acquire_lock);
	tracee_run_to_end();
	resume_while_b_holds();
}

/* Hold another lock in the bucket of the shared one, whose record is then displaced. */
static int occupy_read_bucket(void)
{
	static aqs_rwlock_t other_lock;
	const struct aqs_write_lock *lock = (const void *)shared->object;
	int rc = acquire_and_release();

	assign_read_bucket(&other_lock, AQS_READ_BUCKET(lock->id), 0);
	return rc ?: aqs_rwlock_rdlock(&other_lock);
}

static void read_with_displaced_record(void)
{
	tracee_start(occupy_read_bucket, acquire_and_release);
	run_then_contend();
}

/* D takes and releases the semaphore's internal lock, as a thread that is preempted with it would. */
static int take_internal_lock(void)
{
	return aqs_init() ?: !aqs_acquire_lock_fast((struct aqs_object *)shared->object, 0);
}

static int release_internal_lock(void)
{
	return aqs_release_hold(aqs_internal_thread_page, (struct aqs_object *)shared->object);
}

/* The release changes only the undo record, and B must get the permit with no later release. */
static void release_past_internal_lock(void)
{
	tracee_start(acquire_lock, release_lock);
	start_call(B, acquire_lock);
	start_call(D, take_internal_lock);
	tracee_run_to_end();
	start_call(D, release_internal_lock);
	resume_while_b_holds();
}

static int drain_and_release(void)
{
	int32_t permit_count;

	return aqs_sem_drain((aqs_sem_t *)shared->object, &permit_count) ?:
		       permit_count					 ? enter_and_release(0) :
									   0;
}

static void drain_after_holder_death(void)
{
	run_after_holder_death(drain_and_release);
}

static const struct scenario mutex_extras[] = { SCENARIO(release_with_unrelated_waiter),
						SCENARIO(reenter_lock),
						SCENARIO(attach_on_first_use),
						{} };
static const struct scenario writer_extras[] = { SCENARIO(reenter_lock),
						 SCENARIO(downgrade_write_lock),
						 {} };
static const struct scenario reader_extras[] = { SCENARIO(reenter_lock),
						 SCENARIO(repair_as_reader),
						 SCENARIO(reenter_second_mapping),
						 SCENARIO(read_with_displaced_record),
						 {} };
static const struct scenario undo_extras[] = { SCENARIO(drain_after_holder_death),
					       SCENARIO(release_past_internal_lock),
					       {} };

static void set_up(unsigned int flags)
{
	MUST(!get_ops()->tracee_type->init(shared->object, flags));
	/* Take read locks until the bias is on, which makes a free lock's value non-zero. */
	for (int read_count = 0; get_ops()->biased && !shared->group.object.value; read_count++) {
		MUST(read_count < 1000000);
		MUST(!type_rdlock.acquire(shared->object) && !type_rdlock.release(shared->object));
	}
}

/* Check that the lock has no waiters, and that it can be acquired with exactly one hold. */
static void tear_down(void)
{
	const struct type *exclusive_type = get_ops()->tracee_type->shared ? get_ops()->other_type :
									     get_ops()->tracee_type;
	unsigned int waiter_count = 1;

	MUST(!exclusive_type->count_waiters(shared->object, &waiter_count) && !waiter_count);
	checker_enter(&shared->checker, current_slot, exclusive_type, shared->object,
		      exclusive_type->try_acquire(shared->object));
	MUST(exclusive_type->get_hold_count ? exclusive_type->get_hold_count(shared->object) == 1 :
					      exclusive_type->try_acquire(shared->object) == EBUSY);
	MUST(!exclusive_type->release(shared->object));
}

#define LOCK_SUITE(name, scenarios, tracee_type, other_type, biased)                        \
	const struct suite suite_##name = {                                                 \
		scenarios, set_up, tear_down, true,                                         \
		&(const struct lock_ops){ &type_##tracee_type, &type_##other_type, biased } \
	}

LOCK_SUITE(mutex, scenarios, mutex, mutex, false);
LOCK_SUITE(mutex_extras, mutex_extras, mutex, mutex, false);
LOCK_SUITE(writer, scenarios, wrlock, wrlock, false);
LOCK_SUITE(writer_extras, writer_extras, wrlock, wrlock, false);
LOCK_SUITE(writer_among_readers, scenarios, wrlock, rdlock, false);
LOCK_SUITE(writer_ending_bias, ending_bias_scenarios, wrlock, rdlock, true);
LOCK_SUITE(reader, scenarios, rdlock, wrlock, false);
LOCK_SUITE(reader_extras, reader_extras, rdlock, wrlock, false);
LOCK_SUITE(biased_reader, biased_reader_scenarios, rdlock, wrlock, true);
LOCK_SUITE(undo, scenarios, undo, undo, false);
LOCK_SUITE(undo_extras, undo_extras, undo, undo, false);
LOCK_SUITE(sync_lock, scenarios, slot_lock, slot_lock, false);
