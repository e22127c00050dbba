// SPDX-License-Identifier: GPL-2.0-only
/* Tests the behaviour that POSIX and glibc specify for mutexes. */
#include "kselftest_harness.h"

#include "job.h"

FIXTURE(mutex)
{
	pthread_mutex_t *m;
};

FIXTURE_VARIANT(mutex)
{
	int type, robustness, protocol;
	pthread_mutex_t *static_mutex; /* from a static initialiser */
};

#define MUTEX_VARIANT(name, mutex_type, ...)    \
	FIXTURE_VARIANT_ADD(mutex, name)        \
	{                                       \
		.type = mutex_type, __VA_ARGS__ \
	}
#define STATIC_VARIANT(name, type, value) \
	MUTEX_VARIANT(name, type, .static_mutex = &(pthread_mutex_t)value)

MUTEX_VARIANT(normal, PTHREAD_MUTEX_NORMAL);
MUTEX_VARIANT(errorcheck, PTHREAD_MUTEX_ERRORCHECK);
MUTEX_VARIANT(recursive, PTHREAD_MUTEX_RECURSIVE);
MUTEX_VARIANT(robust_normal, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
MUTEX_VARIANT(robust_errorcheck, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_ROBUST);
MUTEX_VARIANT(robust_recursive, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ROBUST);
MUTEX_VARIANT(robust_inheriting, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_ROBUST,
	      PTHREAD_PRIO_INHERIT);
STATIC_VARIANT(static_normal, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_INITIALIZER);
STATIC_VARIANT(static_adaptive, PTHREAD_MUTEX_NORMAL, PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP);
STATIC_VARIANT(static_errorcheck, PTHREAD_MUTEX_ERRORCHECK,
	       PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP);
STATIC_VARIANT(static_recursive, PTHREAD_MUTEX_RECURSIVE, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP);

FIXTURE_SETUP(mutex)
{
	self->m = variant->static_mutex;
	if (!self->m)
		self->m = create_mutex(variant->type, variant->robustness, variant->protocol);
}

FIXTURE_TEARDOWN(mutex)
{
}

static int check_timed_locks_fail(pthread_mutex_t *m)
{
	const struct timespec *deadline = DEADLINE_IN_MS(CLOCK_REALTIME, 10);

	MUST(pthread_mutex_timedlock(m, deadline) == ETIMEDOUT &&
	     is_deadline_reached(CLOCK_REALTIME, deadline));
	deadline = DEADLINE_IN_MS(CLOCK_MONOTONIC, 10);
	MUST(pthread_mutex_clocklock(m, CLOCK_MONOTONIC, deadline) == ETIMEDOUT &&
	     is_deadline_reached(CLOCK_MONOTONIC, deadline));
	MUST(pthread_mutex_timedlock(m, &(struct timespec){}) == ETIMEDOUT);
	return pthread_mutex_timedlock(m, INVALID_DEADLINE);
}

static int lock_with_maximum_deadline(pthread_mutex_t *m)
{
	return pthread_mutex_timedlock(m, MAX_DEADLINE) ?: pthread_mutex_unlock(m);
}

TEST_F(mutex, excludes_other_threads)
{
	struct job *untimed, *timed;

	/* A free mutex is acquired without validating the deadline. */
	ASSERT_EQ(0, pthread_mutex_timedlock(self->m, INVALID_DEADLINE));
	EXPECT_EQ(EBUSY, CALL_IN_THREAD(trylock_and_unlock, self->m));
	EXPECT_EQ(EINVAL, CALL_IN_THREAD(check_timed_locks_fail, self->m));
	EXPECT_EQ(EINVAL, pthread_mutex_clocklock(self->m, CLOCK_PROCESS_CPUTIME_ID, MAX_DEADLINE));
	EXPECT_EQ(EINVAL, pthread_mutex_consistent(self->m));
	if (!variant->robustness)
		EXPECT_EQ(EBUSY, pthread_mutex_destroy(self->m));

	untimed = START_THREAD(lock_and_unlock, self->m);
	timed = START_THREAD(lock_with_maximum_deadline, self->m);
	EXPECT_TRUE(job_is_blocked(untimed) && job_is_blocked(timed));
	/* pthread_mutex_lock() is not a cancellation point. */
	ASSERT_EQ(0, pthread_cancel(job_get_thread(untimed)));
	ASSERT_EQ(0, pthread_mutex_unlock(self->m));
	EXPECT_EQ(0, job_wait_result(untimed));
	EXPECT_EQ(0, job_wait_result(timed));
	EXPECT_EQ(0, pthread_mutex_destroy(self->m));
}

TEST_F(mutex, relocks_by_type)
{
	ASSERT_EQ(0, pthread_mutex_lock(self->m));
	if (variant->type == PTHREAD_MUTEX_RECURSIVE) {
		EXPECT_EQ(0, lock_and_unlock(self->m));
		EXPECT_EQ(0, trylock_and_unlock(self->m));
	} else if (variant->type == PTHREAD_MUTEX_ERRORCHECK) {
		EXPECT_EQ(EDEADLK, pthread_mutex_lock(self->m));
		EXPECT_EQ(EDEADLK, pthread_mutex_timedlock(self->m, MAX_DEADLINE));
	} else {
		EXPECT_EQ(EINVAL, check_timed_locks_fail(self->m));
	}
	/* For a robust error-checking mutex, glibc deviates from POSIX and returns EDEADLK. */
	if (variant->type != PTHREAD_MUTEX_RECURSIVE && !variant->robustness)
		EXPECT_EQ(EBUSY, pthread_mutex_trylock(self->m));

	EXPECT_EQ(EBUSY, CALL_IN_THREAD(trylock_and_unlock, self->m));
	if (variant->type != PTHREAD_MUTEX_NORMAL || variant->robustness)
		EXPECT_EQ(EPERM, CALL_IN_THREAD(pthread_mutex_unlock, self->m));
	ASSERT_EQ(0, pthread_mutex_unlock(self->m));
	if (variant->type != PTHREAD_MUTEX_NORMAL || variant->robustness)
		EXPECT_EQ(EPERM, pthread_mutex_unlock(self->m));
	EXPECT_EQ(0, CALL_IN_THREAD(trylock_and_unlock, self->m));
}

TEST_F(mutex, holder_exits)
{
	ASSERT_EQ(0, CALL_IN_THREAD(pthread_mutex_lock, self->m));
	if (!variant->robustness) {
		EXPECT_EQ(EBUSY, pthread_mutex_trylock(self->m));
		EXPECT_EQ(EINVAL, check_timed_locks_fail(self->m));
		EXPECT_EQ(EINVAL, pthread_mutex_consistent(self->m));
		return;
	}

	/* If the new owner dies before the repair, the next one also gets EOWNERDEAD. */
	ASSERT_EQ(EOWNERDEAD, CALL_IN_THREAD(pthread_mutex_lock, self->m));
	ASSERT_EQ(EOWNERDEAD, pthread_mutex_trylock(self->m));
	if (variant->type == PTHREAD_MUTEX_RECURSIVE)
		ASSERT_EQ(0, pthread_mutex_lock(self->m));
	ASSERT_EQ(0, pthread_mutex_consistent(self->m));
	if (variant->type == PTHREAD_MUTEX_RECURSIVE)
		ASSERT_EQ(0, pthread_mutex_unlock(self->m));
	ASSERT_EQ(0, pthread_mutex_unlock(self->m));
	EXPECT_EQ(0, CALL_IN_THREAD(lock_and_unlock, self->m));
}

constexpr int ROUNDS = 20000;

static volatile long counter;

static int increment_counter(pthread_mutex_t *m)
{
	for (int i = 0; i < ROUNDS; i++) {
		MUST(!pthread_mutex_lock(m));
		counter = counter + 1;
		MUST(!pthread_mutex_unlock(m));
	}
	return 0;
}

TEST(loses_no_update)
{
	pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
	struct job *jobs[4];

	for (int i = 0; i < 4; i++)
		jobs[i] = START_THREAD(increment_counter, &m);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(0, job_wait_result(jobs[i]));
	EXPECT_EQ(4 * ROUNDS, counter);
}

TEST(unrepaired_becomes_unrecoverable)
{
	pthread_mutex_t *m = create_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, 0);
	struct job *holder = START_PROCESS(pthread_mutex_lock, m), *waiter;

	ASSERT_EQ(0, job_wait_result(holder));
	job_kill(holder);
	ASSERT_EQ(EOWNERDEAD, pthread_mutex_lock(m));
	waiter = START_THREAD(lock_and_unlock, m);
	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, pthread_mutex_unlock(m));

	EXPECT_EQ(ENOTRECOVERABLE, job_wait_result(waiter));
	EXPECT_EQ(ENOTRECOVERABLE, pthread_mutex_lock(m));
	EXPECT_EQ(ENOTRECOVERABLE, pthread_mutex_timedlock(m, MAX_DEADLINE));
	EXPECT_EQ(ENOTRECOVERABLE, pthread_mutex_trylock(m));
	EXPECT_EQ(0, pthread_mutex_destroy(m));
}

/* POSIX leaves an unlock by a non-owner undefined, but programs rely on it. */
TEST(non_owner_can_unlock_after_owner_death)
{
	pthread_mutex_t *m = CREATE_NORMAL_MUTEX();
	struct job *holder = START_PROCESS(pthread_mutex_lock, m), *waiter;

	ASSERT_EQ(0, job_wait_result(holder));
	waiter = START_THREAD(lock_and_unlock, m);
	ASSERT_TRUE(job_is_blocked(waiter));
	job_kill(holder);
	EXPECT_EQ(EINVAL, check_timed_locks_fail(m));
	ASSERT_TRUE(job_is_blocked(waiter));

	ASSERT_EQ(0, pthread_mutex_unlock(m));
	EXPECT_EQ(0, job_wait_result(waiter));
}

TEST(non_owner_can_unlock_while_owner_lives)
{
	pthread_mutex_t *m = CREATE_NORMAL_MUTEX();
	struct job *first, *second;

	ASSERT_EQ(0, job_wait_result(START_PROCESS(pthread_mutex_lock, m)));
	first = START_PROCESS(pthread_mutex_lock, m);
	ASSERT_TRUE(job_is_blocked(first));
	second = START_THREAD(lock_and_unlock, m);
	ASSERT_TRUE(job_is_blocked(second));

	ASSERT_EQ(0, pthread_mutex_unlock(m));
	ASSERT_EQ(0, job_wait_result(first));
	EXPECT_TRUE(job_is_blocked(second));
	ASSERT_EQ(0, pthread_mutex_unlock(m));
	EXPECT_EQ(0, job_wait_result(second));
}

constexpr int HANDOFF_COUNT = 500;

static pthread_mutex_t handoff_mutexes[2] = { PTHREAD_MUTEX_INITIALIZER,
					      PTHREAD_MUTEX_INITIALIZER };

/* Each thread relocks the mutex that it holds, until the other thread unlocks that. */
static int increment_alternately(pthread_mutex_t *own_mutex)
{
	int index = own_mutex - handoff_mutexes;

	for (int i = 0; i < HANDOFF_COUNT; i++) {
		MUST(!pthread_mutex_lock(own_mutex) && counter == 2 * i + index);
		counter = counter + 1;
		MUST(!pthread_mutex_unlock(&handoff_mutexes[!index]));
	}
	return 0;
}

TEST(works_as_a_binary_semaphore)
{
	struct job *second;

	ASSERT_EQ(0, pthread_mutex_lock(&handoff_mutexes[1]));
	second = START_THREAD(increment_alternately, &handoff_mutexes[1]);
	EXPECT_EQ(0, increment_alternately(&handoff_mutexes[0]));
	EXPECT_EQ(0, job_wait_result(second));
}

static int lock_within_an_hour(pthread_mutex_t *m)
{
	return pthread_mutex_timedlock(m, DEADLINE_IN_MS(CLOCK_REALTIME, 3600000));
}

TEST(timeout_follows_the_wall_clock)
{
	pthread_mutex_t *m = CREATE_NORMAL_MUTEX();
	struct job *waiter;

	if (!os_is_test_vm())
		SKIP(return, "setting the clock requires the test VM");
	ASSERT_EQ(0, pthread_mutex_lock(m));
	waiter = START_THREAD(lock_within_an_hour, m);
	ASSERT_TRUE(job_is_blocked(waiter));
	step_clock(3600000);
	EXPECT_EQ(ETIMEDOUT, job_wait_result(waiter));
	step_clock(-3600000);
}

TEST(priority_ceiling_is_kept)
{
	pthread_mutex_t *m = create_mutex(PTHREAD_MUTEX_NORMAL, 0, PTHREAD_PRIO_PROTECT);
	int ceiling;

	ASSERT_EQ(0, pthread_mutex_setprioceiling(m, 7, &ceiling));
	ASSERT_EQ(0, pthread_mutex_getprioceiling(m, &ceiling));
	EXPECT_EQ(7, ceiling);
	EXPECT_EQ(EINVAL, pthread_mutex_getprioceiling(CREATE_NORMAL_MUTEX(), &ceiling));
}

TEST_HARNESS_MAIN
