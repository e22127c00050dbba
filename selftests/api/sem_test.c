// SPDX-License-Identifier: GPL-2.0-only
/* Semaphores, plain and with AQS_UNDO. */
#include "fixture.h"

static int get_available(aqs_sem_t *sem)
{
	int32_t count;

	MUST(!aqs_sem_available(sem, &count));
	return count;
}

/* The semaphore starts with no permits. */
FIXTURE(sem)
{
	aqs_sem_t *sem;
};

SETUP_WITH_ACTORS(sem)
{
	self->sem = NEW(aqs_sem_t);
	ASSERT_OK(aqs_sem_init(self->sem, 0, test_variant.flags));
}

VARIANTS(sem, with, nullptr);

TEST_F(sem, initial_count_may_be_negative)
{
	ASSERT_OK(aqs_sem_init(self->sem, -2, test_variant.flags));
	ASSERT_EQ(-2, get_available(self->sem));
	ASSERT_RC(EBUSY, aqs_sem_tryacquire(self->sem, 0));
	START_QUEUED(A, aqs_sem_acquire, self->sem, 1);
	ASSERT_OK(aqs_sem_release(self->sem, 2));
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_sem_release(self->sem, 1));
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(0, get_available(self->sem));
	ASSERT_OK(aqs_sem_acquire(self->sem, 0));
}

TEST_F(sem, count_overflow_returns_eoverflow)
{
	aqs_sem_t *sem = self->sem;

	ASSERT_OK(aqs_sem_release(sem, INT32_MAX));
	ASSERT_RC(EOVERFLOW, aqs_sem_release(sem, 1));
	ASSERT_RC(EOVERFLOW, aqs_sem_adjust(sem, 1));
	ASSERT_OK(aqs_sem_acquire(sem, INT32_MAX));
	ASSERT_OK(aqs_sem_adjust(sem, INT32_MIN));
	ASSERT_RC(EOVERFLOW, aqs_sem_adjust(sem, -1));
	ASSERT_RC(EBUSY, aqs_sem_tryacquire(sem, 1));
	ASSERT_EQ(INT32_MIN, get_available(sem));

	/* Repeat with a waiter, which makes releases call the module. */
	ASSERT_OK(aqs_sem_init(sem, 2, test_variant.flags));
	START_QUEUED(A, aqs_sem_acquire, sem, 3);
	ASSERT_RC(EOVERFLOW, aqs_sem_release(sem, INT32_MAX));
	ASSERT_EQ(2, get_available(sem));
}

TEST_F(sem, draining_a_negative_count_zeroes_it)
{
	int32_t count;

	ASSERT_OK(aqs_sem_adjust(self->sem, -3));
	START_QUEUED(A, aqs_sem_acquire, self->sem, 0);
	ASSERT_OK(aqs_sem_drain(self->sem, &count));
	ASSERT_EQ(-3, count);
	ASSERT_EQ(0, get_available(self->sem));
	ASSERT_RETURNS(A, 0);
}

/* The semaphore starts with ten permits, all held by the test's thread. */
FIXTURE(permits)
{
	aqs_sem_t *sem;
};

SETUP_WITH_ACTORS(permits)
{
	self->sem = create_object();
	ASSERT_OK(aqs_sem_adjust(self->sem, 9));
	ASSERT_OK(aqs_sem_acquire(self->sem, 10));
}

VARIANTS(permits, with, &type_sem);
VARIANTS(permits, undo, &type_undo);

TEST_F(permits, one_release_satisfies_several_waiters)
{
	for (int i = A; i <= D; i++)
		START_QUEUED(i, aqs_sem_acquire, self->sem, i + 1);
	ASSERT_OK(aqs_sem_release(self->sem, 9));
	for (int i = A; i <= C; i++)
		ASSERT_RETURNS(i, 0);
	ASSERT_BLOCKED(D);
	ASSERT_EQ(3, get_available(self->sem));
	ASSERT_OK(aqs_sem_adjust(self->sem, 1));
	ASSERT_RETURNS(D, 0);
	ASSERT_EQ(0, get_available(self->sem));
}

TEST_F(permits, large_request_is_not_overtaken)
{
	aqs_sem_t *sem = self->sem;

	START_QUEUED(A, aqs_sem_acquire, sem, 3);
	START_QUEUED(B, aqs_sem_acquire, sem, 1);
	ASSERT_OK(aqs_sem_release(sem, 2));
	ASSERT_BLOCKED(A);
	ASSERT_BLOCKED(B);
	ASSERT_RC(EBUSY, aqs_sem_tryacquire(sem, 3));
	ASSERT_EQ(2, get_available(sem));

	/* Only a try is guaranteed to barge. */
	ASSERT_OK(aqs_sem_tryacquire(sem, 1));
	if (variant_is_fair())
		ASSERT_RC(ETIMEDOUT, aqs_sem_acquire_until(sem, 1, PAST));
	ASSERT_OK(aqs_sem_release(sem, 2));
	ASSERT_RETURNS(A, 0);
	ASSERT_BLOCKED(B);
	ASSERT_OK(aqs_sem_release(sem, 1));
	ASSERT_RETURNS(B, 0);
}

TEST_F(permits, small_request_proceeds_when_large_one_stops_waiting)
{
	for (int cause = 0; cause < 3; cause++) {
		START_QUEUED(A, aqs_sem_acquire_until, self->sem, 3, nullptr);
		START_QUEUED(B, aqs_sem_acquire, self->sem, 1);
		ASSERT_OK(aqs_sem_release(self->sem, 1));
		ASSERT_BLOCKED(B);
		if (cause == 0)
			INTERRUPT_ACTOR(A);
		else if (cause == 1)
			KILL_ACTOR(A);
		else
			actor_block_in_handler(A);
		ASSERT_RETURNS(B, 0);
	}
}

static int reacquire_continuously(aqs_sem_t *sem, atomic_int *stop)
{
	while (!*stop) {
		os_sleep_ns(NS_PER_MS);
		MUST(!aqs_sem_release(sem, 1) && !aqs_sem_acquire(sem, 1));
	}
	return 0;
}

TEST_F(permits, large_request_does_not_starve)
{
	atomic_int *stop = NEW(atomic_int);

	ASSERT_OK(aqs_sem_release(self->sem, 10));
	for (int i = A; i <= C; i++) {
		CALL_OK(i, aqs_sem_acquire, self->sem, 1);
		START(i, reacquire_continuously, self->sem, stop);
	}
	CALL_OK(D, aqs_sem_acquire, self->sem, 10);
}

TEST_F(permits, negative_counts_are_rejected_and_drain_takes_all)
{
	aqs_sem_t *sem = self->sem;
	int32_t count;
	int fd;

	ASSERT_OK(aqs_sem_release(sem, 4));
	ASSERT_RC(EINVAL, aqs_sem_acquire(sem, -1));
	ASSERT_RC(EINVAL, aqs_sem_tryacquire(sem, INT32_MIN));
	ASSERT_RC(EINVAL, aqs_sem_acquire_until(sem, -1, nullptr));
	ASSERT_RC(EINVAL, aqs_sem_release(sem, -1));
	ASSERT_RC(EINVAL, aqs_sem_pollfd(sem, -1, &fd));
	ASSERT_OK(aqs_sem_release(sem, 0));

	ASSERT_OK(aqs_sem_drain(sem, &count));
	ASSERT_EQ(4, count);
	ASSERT_OK(aqs_sem_drain(sem, &count));
	ASSERT_EQ(0, count);
	ASSERT_OK(aqs_sem_release(sem, 10));
	ASSERT_EQ(10, get_available(sem));
}

static int use_permits(aqs_sem_t *sem, int count, atomic_int *in_use)
{
	for (int i = 0; i < 300; i++) {
		int rc = aqs_sem_acquire_until(sem, count, AQS_IN_MS(i % 2));

		MUST(!rc || (rc == ETIMEDOUT && !aqs_sem_acquire(sem, count)));
		MUST(atomic_fetch_add(in_use, count) + count <= 10);
		sched_yield();
		*in_use -= count;
		MUST(!aqs_sem_release(sem, count));
	}
	return 0;
}

TEST_F(permits, are_conserved)
{
	atomic_int *in_use = NEW(atomic_int);

	for (int i = A; i <= D; i++)
		START(i, use_permits, self->sem, 2 * i + 1, in_use);
	ASSERT_OK(aqs_sem_release(self->sem, 10));
	for (int i = A; i <= D; i++)
		ASSERT_RETURNS(i, 0);
	ASSERT_EQ(10, get_available(self->sem));
}

/* The semaphore starts with four undoable permits. */
FIXTURE(undo)
{
	aqs_sem_t *sem;
};

SETUP_WITH_ACTORS(undo)
{
	self->sem = NEW(aqs_sem_t);
	ASSERT_OK(aqs_sem_init(self->sem, 4, test_variant.flags | AQS_UNDO));
}

WITH_FAIRNESS(KILL_VARIANT, undo, processes, nullptr);

TEST_F(undo, permits_belong_to_the_process)
{
	aqs_sem_t *sem = self->sem;

	actor_spawn(B, false);
	CALL_OK(B, aqs_sem_acquire, sem, 3);
	CALL_EXPECT(A, EPERM, aqs_sem_release, sem, 1);
	actor_die(B, DEATH_THREAD_EXIT);
	CALL_EXPECT(A, EBUSY, aqs_sem_tryacquire, sem, 2);

	ASSERT_RC(EPERM, aqs_sem_release(sem, 4));
	ASSERT_EQ(1, get_available(sem));
	ASSERT_OK(aqs_sem_release(sem, 3));
	ASSERT_RC(EPERM, aqs_sem_release(sem, 1));
	ASSERT_EQ(4, get_available(sem));
}

TEST_F(undo, request_above_total_returns_edeadlk)
{
	aqs_sem_t *sem = self->sem;

	CALL_OK(A, aqs_sem_acquire, sem, 3);
	ASSERT_RC(EDEADLK, aqs_sem_acquire(sem, 5));
	ASSERT_RC(EDEADLK, aqs_sem_tryacquire(sem, 5));
	ASSERT_RC(EDEADLK, aqs_sem_acquire_until(sem, 5, nullptr));
	ASSERT_RC(EBUSY, aqs_sem_tryacquire(sem, 4));

	/* A queued request also fails once aqs_sem_adjust() has reduced the total below it. */
	START_QUEUED(B, aqs_sem_acquire, sem, 4);
	ASSERT_OK(aqs_sem_adjust(sem, -1));
	CALL_OK(A, aqs_sem_release, sem, 3);
	ASSERT_RETURNS(B, EDEADLK);
}

TEST_F(undo, too_many_semaphores_return_eoverflow)
{
	aqs_sem_t *sems = actors_alloc(AQS_MAX_UNDO_SEMS * sizeof(*sems));

	for (int i = 0; i < AQS_MAX_UNDO_SEMS; i++) {
		ASSERT_OK(aqs_sem_init(&sems[i], 2, AQS_UNDO));
		CALL_OK(A, aqs_sem_acquire, &sems[i], 1);
	}
	CALL_EXPECT(A, EOVERFLOW, aqs_sem_acquire, self->sem, 1);
	ASSERT_EQ(4, get_available(self->sem));
	CALL_OK(A, aqs_sem_acquire, &sems[0], 1);
	CALL_OK(A, aqs_sem_release, &sems[7], 1);
	CALL_OK(A, aqs_sem_acquire, self->sem, 1);
	KILL_ACTOR(A);
	for (int i = 0; i < AQS_MAX_UNDO_SEMS; i++)
		ASSERT_RC(2, get_available(&sems[i]));
}

FIXTURE(death)
{
	aqs_sem_t *sem;
};

SETUP_WITH_ACTORS(death)
{
	self->sem = NEW(aqs_sem_t);
	ASSERT_OK(aqs_sem_init(self->sem, 4, test_variant.flags | AQS_UNDO));
}

WITH_FAIRNESS(PROCESS_VARIANTS, death, by, nullptr);

/* Modelled on cargo's jobserver: a job is killed while it holds tokens. */
TEST_F(death, returns_undoable_permits)
{
	CALL_OK(A, aqs_sem_acquire, self->sem, 3);
	START_QUEUED(B, aqs_sem_acquire, self->sem, 2);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	ASSERT_EQ(2, get_available(self->sem));
	CALL_OK(B, aqs_sem_release, self->sem, 2);
	ASSERT_EQ(4, get_available(self->sem));
}

TEST_F(death, returns_held_permits_and_keeps_adjustments)
{
	aqs_sem_t *sem = self->sem;

	CALL_OK(A, aqs_sem_acquire, sem, 2);
	CALL_OK(A, aqs_sem_adjust, sem, 3);
	CALL_OK(B, aqs_sem_acquire, sem, 1);
	CALL_OK(A, aqs_sem_drain, sem, NEW(int32_t));
	CALL_OK(A, aqs_sem_release, sem, 1);
	KILL_ACTOR(A);
	ASSERT_RC(EBUSY, aqs_sem_tryacquire(sem, 7));
	ASSERT_OK(aqs_sem_tryacquire(sem, 6));
	KILL_ACTOR(B);
	ASSERT_EQ(1, get_available(sem));
}

TEST_F(death, returns_permits_after_holder_unmapped_semaphore)
{
	size_t size = getpagesize();
	aqs_sem_t *sem = os_map(size, true);

	ASSERT_OK(aqs_sem_init(sem, 1, test_variant.flags | AQS_UNDO));
	CALL_OK(A, aqs_sem_acquire, sem, 1);
	START_QUEUED(B, aqs_sem_acquire, sem, 1);
	CALL_OK(A, munmap, sem, size);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
}

TEST_F(death, returns_no_plain_permit)
{
	ASSERT_OK(aqs_sem_init(self->sem, 4, test_variant.flags));
	CALL_OK(A, aqs_sem_acquire, self->sem, 3);
	START_QUEUED(B, aqs_sem_acquire, self->sem, 2);
	KILL_ACTOR(A);
	ASSERT_BLOCKED(B);
	ASSERT_EQ(1, get_available(self->sem));
	ASSERT_OK(aqs_sem_release(self->sem, 1));
	ASSERT_RETURNS(B, 0);
}

TEST_MAIN
