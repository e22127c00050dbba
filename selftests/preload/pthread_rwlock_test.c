// SPDX-License-Identifier: GPL-2.0-only
/* Tests the behaviour that POSIX and glibc specify for read-write locks. */
#include "kselftest_harness.h"

#include "job.h"

static int check_write_locks_fail(pthread_rwlock_t *lock)
{
	const struct timespec *deadline = DEADLINE_IN_MS(CLOCK_REALTIME, 10);

	MUST(pthread_rwlock_timedwrlock(lock, deadline) == ETIMEDOUT &&
	     is_deadline_reached(CLOCK_REALTIME, deadline));
	deadline = DEADLINE_IN_MS(CLOCK_MONOTONIC, 10);
	MUST(pthread_rwlock_clockwrlock(lock, CLOCK_MONOTONIC, deadline) == ETIMEDOUT &&
	     is_deadline_reached(CLOCK_MONOTONIC, deadline));
	MUST(pthread_rwlock_timedwrlock(lock, INVALID_DEADLINE) == EINVAL);
	return pthread_rwlock_trywrlock(lock);
}

static int check_read_locks_fail(pthread_rwlock_t *lock)
{
	const struct timespec *deadline = DEADLINE_IN_MS(CLOCK_REALTIME, 10);

	MUST(pthread_rwlock_timedrdlock(lock, deadline) == ETIMEDOUT &&
	     is_deadline_reached(CLOCK_REALTIME, deadline));
	deadline = DEADLINE_IN_MS(CLOCK_MONOTONIC, 10);
	MUST(pthread_rwlock_clockrdlock(lock, CLOCK_MONOTONIC, deadline) == ETIMEDOUT &&
	     is_deadline_reached(CLOCK_MONOTONIC, deadline));
	MUST(pthread_rwlock_clockrdlock(lock, CLOCK_PROCESS_CPUTIME_ID, MAX_DEADLINE) == EINVAL);
	return pthread_rwlock_tryrdlock(lock);
}

TEST(readers_share)
{
	static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
	struct job *writer;

	ASSERT_EQ(0, pthread_rwlock_rdlock(&lock));
	EXPECT_EQ(0, CALL_IN_THREAD(rdlock_and_unlock, &lock));
	EXPECT_EQ(EBUSY, CALL_IN_THREAD(check_write_locks_fail, &lock));
	EXPECT_EQ(EBUSY, check_write_locks_fail(&lock));

	writer = START_THREAD(wrlock_and_unlock, &lock);
	ASSERT_TRUE(job_is_blocked(writer));
	EXPECT_EQ(0, rdlock_and_unlock(&lock));
	ASSERT_EQ(0, pthread_rwlock_unlock(&lock));
	EXPECT_EQ(0, job_wait_result(writer));
	EXPECT_EQ(0, pthread_rwlock_destroy(&lock));
}

TEST(writer_excludes)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *reader;

	ASSERT_EQ(0, pthread_rwlock_wrlock(lock));
	EXPECT_EQ(EBUSY, CALL_IN_THREAD(check_read_locks_fail, lock));
	EXPECT_EQ(EBUSY, CALL_IN_THREAD(check_write_locks_fail, lock));
	reader = START_PROCESS(rdlock_and_unlock, lock);
	ASSERT_TRUE(job_is_blocked(reader));
	ASSERT_EQ(0, pthread_rwlock_unlock(lock));
	EXPECT_EQ(0, job_wait_result(reader));
}

TEST(writer_cannot_reenter)
{
	static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

	ASSERT_EQ(0, pthread_rwlock_wrlock(&lock));
	EXPECT_EQ(EDEADLK, pthread_rwlock_wrlock(&lock));
	EXPECT_EQ(EDEADLK, pthread_rwlock_rdlock(&lock));
	EXPECT_EQ(EDEADLK, pthread_rwlock_timedrdlock(&lock, MAX_DEADLINE));
	EXPECT_EQ(EBUSY, pthread_rwlock_trywrlock(&lock));
	EXPECT_EQ(EBUSY, pthread_rwlock_tryrdlock(&lock));
	ASSERT_EQ(0, pthread_rwlock_unlock(&lock));
	EXPECT_EQ(0, CALL_IN_THREAD(wrlock_and_unlock, &lock));
}

TEST(stays_locked_after_writer_death)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *writer = START_PROCESS(pthread_rwlock_wrlock, lock), *reader;

	ASSERT_EQ(0, job_wait_result(writer));
	reader = START_THREAD(rdlock_and_unlock, lock);
	ASSERT_TRUE(job_is_blocked(reader));
	job_kill(writer);
	EXPECT_EQ(EBUSY, check_read_locks_fail(lock));
	EXPECT_EQ(EBUSY, check_write_locks_fail(lock));
	EXPECT_TRUE(job_is_blocked(reader));
}

TEST(reader_overtakes_a_waiting_writer)
{
	static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
	struct job *writer;

	ASSERT_EQ(0, pthread_rwlock_rdlock(&lock));
	writer = START_THREAD(wrlock_and_unlock, &lock);
	ASSERT_TRUE(job_is_blocked(writer));
	EXPECT_EQ(0, CALL_IN_THREAD(rdlock_and_unlock, &lock));
	ASSERT_EQ(0, pthread_rwlock_unlock(&lock));
	EXPECT_EQ(0, job_wait_result(writer));
}

TEST(waiting_reader_precedes_an_earlier_writer)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *writer, *reader;

	ASSERT_EQ(0, pthread_rwlock_wrlock(lock));
	writer = START_PROCESS(pthread_rwlock_wrlock, lock);
	ASSERT_TRUE(job_is_blocked(writer));
	reader = START_PROCESS(pthread_rwlock_rdlock, lock);
	ASSERT_TRUE(job_is_blocked(reader));
	ASSERT_EQ(0, pthread_rwlock_unlock(lock));
	EXPECT_EQ(0, job_wait_result(reader));
	EXPECT_TRUE(job_is_blocked(writer));
}

TEST(waiting_writer_excludes_readers_if_preferred)
{
	static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	struct job *writer;

	ASSERT_EQ(0, pthread_rwlock_rdlock(&lock));
	writer = START_THREAD(wrlock_and_unlock, &lock);
	ASSERT_TRUE(job_is_blocked(writer));
	EXPECT_EQ(EBUSY, CALL_IN_THREAD(check_read_locks_fail, &lock));
	ASSERT_EQ(0, pthread_rwlock_unlock(&lock));
	EXPECT_EQ(0, job_wait_result(writer));
}

static atomic_int failed_write_count;

static int fail_to_write_repeatedly(pthread_rwlock_t *lock)
{
	for (; failed_write_count < 5000; failed_write_count++)
		MUST(pthread_rwlock_trywrlock(lock) == EBUSY);
	return 0;
}

TEST(failing_trywrlock_excludes_no_reader)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *writer;

	ASSERT_EQ(0, job_wait_result(START_PROCESS(pthread_rwlock_rdlock, lock)));
	writer = START_THREAD(fail_to_write_repeatedly, lock);
	while (failed_write_count < 5000)
		ASSERT_EQ(0, pthread_rwlock_tryrdlock(lock) ?: pthread_rwlock_unlock(lock));
	EXPECT_EQ(0, job_wait_result(writer));
}

TEST(any_thread_can_release_a_read_hold)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *writer;

	ASSERT_EQ(0, pthread_rwlock_rdlock(lock) | pthread_rwlock_rdlock(lock));
	writer = START_PROCESS(wrlock_and_unlock, lock);
	ASSERT_TRUE(job_is_blocked(writer));
	ASSERT_EQ(0, CALL_IN_THREAD(pthread_rwlock_unlock, lock));
	EXPECT_EQ(EBUSY, CALL_IN_THREAD(check_write_locks_fail, lock));
	ASSERT_EQ(0, CALL_IN_THREAD(pthread_rwlock_unlock, lock));
	EXPECT_EQ(0, job_wait_result(writer));

	/* The former reader holds nothing now, and its next hold counts. */
	ASSERT_EQ(0, wrlock_and_unlock(lock) ?: pthread_rwlock_rdlock(lock));
	writer = START_THREAD(wrlock_and_unlock, lock);
	ASSERT_TRUE(job_is_blocked(writer));
	ASSERT_EQ(0, pthread_rwlock_unlock(lock));
	EXPECT_EQ(0, job_wait_result(writer));
}

/* The preload's trywrlock recovers the lock first, and glibc's fails.  uWSGI's master does this. */
TEST(unlock_for_a_dead_reader_spares_a_live_one)
{
	for (int tries_first = 0; tries_first < 2; tries_first++) {
		pthread_rwlock_t *lock = create_rwlock();

		CALL_AND_DIE(pthread_rwlock_rdlock, lock);
		if (tries_first && !pthread_rwlock_trywrlock(lock))
			ASSERT_EQ(0, pthread_rwlock_unlock(lock));
		ASSERT_EQ(0, pthread_rwlock_rdlock(lock));
		ASSERT_EQ(0, CALL_IN_THREAD(pthread_rwlock_unlock, lock));
		EXPECT_EQ(EBUSY, CALL_IN_THREAD(check_write_locks_fail, lock));
		ASSERT_EQ(0, pthread_rwlock_unlock(lock));
		EXPECT_EQ(0, wrlock_and_unlock(lock));
	}
}

TEST(a_thread_can_read_many_locks)
{
	constexpr int lock_count = 1000;
	static pthread_rwlock_t locks[lock_count];
	struct job *writer;

	for (int i = 0; i < lock_count; i++)
		ASSERT_EQ(0, pthread_rwlock_rdlock(&locks[i]));
	writer = START_THREAD(wrlock_and_unlock, &locks[lock_count - 1]);
	ASSERT_TRUE(job_is_blocked(writer));
	for (int i = 0; i < lock_count; i++) {
		ASSERT_EQ(EBUSY, pthread_rwlock_trywrlock(&locks[i]));
		ASSERT_EQ(0, pthread_rwlock_unlock(&locks[i]));
		ASSERT_EQ(0, wrlock_and_unlock(&locks[i]));
	}
	EXPECT_EQ(0, job_wait_result(writer));
}

constexpr int ROUNDS = 10000;

static volatile long first_counter, second_counter;

static int read_and_write(pthread_rwlock_t *lock)
{
	for (int i = 0; i < ROUNDS; i++) {
		MUST(!(i % 10 ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(lock));
		MUST(first_counter == second_counter);
		if (!(i % 10)) {
			first_counter = first_counter + 1;
			second_counter = second_counter + 1;
		}
		MUST(!pthread_rwlock_unlock(lock));
	}
	return 0;
}

TEST(readers_see_no_partial_write)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *jobs[4];

	for (int i = 0; i < 4; i++)
		jobs[i] = START_THREAD(read_and_write, lock);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(0, job_wait_result(jobs[i]));
	EXPECT_EQ(4 * ROUNDS / 10, first_counter);
}

static sem_t handed_holds, free_slots;

static int read_and_hand_over(pthread_rwlock_t *lock)
{
	for (int i = 0; i < ROUNDS / 10; i++)
		MUST(!sem_wait(&free_slots) && !pthread_rwlock_rdlock(lock) &&
		     !sem_post(&handed_holds));
	return 0;
}

TEST(handed_over_read_holds_exclude_writers)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *first_writer, *second_writer, *reader;

	ASSERT_EQ(0, sem_init(&handed_holds, false, 0) | sem_init(&free_slots, false, 2));
	first_writer = START_THREAD(read_and_write, lock);
	second_writer = START_THREAD(read_and_write, lock);
	reader = START_THREAD(read_and_hand_over, lock);
	for (int i = 0; i < ROUNDS / 10; i++) {
		ASSERT_EQ(0, sem_wait(&handed_holds));
		ASSERT_EQ(first_counter, second_counter);
		ASSERT_EQ(0, pthread_rwlock_unlock(lock) | sem_post(&free_slots));
	}
	EXPECT_EQ(0, job_wait_result(reader) | job_wait_result(first_writer) |
			     job_wait_result(second_writer));
	EXPECT_EQ(2 * ROUNDS / 10, first_counter);
}

TEST_HARNESS_MAIN
