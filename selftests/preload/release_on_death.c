// SPDX-License-Identifier: GPL-2.0-only
/* Tests libaqs-pthread.so with AQS_ON_DEATH=release.  It must run with both. */
#include "kselftest_harness.h"

#include "job.h"

TEST(releases_a_shared_mutex)
{
	pthread_mutex_t *mutex = create_mutex(PTHREAD_MUTEX_RECURSIVE, 0, PTHREAD_PRIO_NONE);
	struct job *holder = START_PROCESS(pthread_mutex_lock, mutex), *waiter;

	capture_log();
	ASSERT_EQ(0, job_wait_result(holder));
	waiter = START_THREAD(lock_and_unlock, mutex);
	ASSERT_TRUE(job_is_blocked(waiter));
	job_kill(holder);
	EXPECT_EQ(0, job_wait_result(waiter));

	CALL_AND_DIE(pthread_mutex_lock, mutex);
	EXPECT_EQ(0, trylock_and_unlock(mutex));
	EXPECT_EQ(2, count_log_lines("released a mutex whose holder has died: process "));
}

TEST(keeps_a_private_mutex_and_reports_on_a_robust_one)
{
	pthread_mutex_t *robust = create_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, 0);
	pthread_mutex_t private = PTHREAD_MUTEX_INITIALIZER;

	ASSERT_EQ(0, CALL_IN_THREAD(pthread_mutex_lock, &private));
	EXPECT_EQ(EBUSY, pthread_mutex_trylock(&private));
	CALL_AND_DIE(pthread_mutex_lock, robust);
	EXPECT_EQ(EOWNERDEAD, pthread_mutex_lock(robust));
}

TEST(releases_a_write_lock)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *holder = START_PROCESS(pthread_rwlock_wrlock, lock), *reader;

	capture_log();
	ASSERT_EQ(0, job_wait_result(holder));
	reader = START_THREAD(rdlock_and_unlock, lock);
	ASSERT_TRUE(job_is_blocked(reader));
	job_kill(holder);
	EXPECT_EQ(0, job_wait_result(reader));

	CALL_AND_DIE(pthread_rwlock_wrlock, lock);
	EXPECT_EQ(0, wrlock_and_unlock(lock));
	EXPECT_EQ(2, count_log_lines("released a write lock"));
}

TEST(releases_a_semaphore_that_is_a_lock)
{
	sem_t *sem = create_sem(1);
	struct job *holder = START_PROCESS(wait_on_sem, sem), *first, *second;

	capture_log();
	ASSERT_EQ(0, job_wait_result(holder));
	first = START_PROCESS(wait_on_sem, sem);
	ASSERT_TRUE(job_is_blocked(first));
	second = START_PROCESS(wait_on_sem, sem);
	ASSERT_TRUE(job_is_blocked(second));

	job_kill(holder);
	EXPECT_EQ(0, job_wait_result(first));
	EXPECT_TRUE(job_is_blocked(second));
	job_kill(first);
	EXPECT_EQ(0, job_wait_result(second));
	job_kill(second);
	EXPECT_EQ(0, sem_trywait(sem) ?: sem_post(sem));
	EXPECT_EQ(1, get_sem_value(sem));
	EXPECT_EQ(3, count_log_lines("released a semaphore"));
}

TEST(supervisors_late_cleanup_spares_the_next_holder)
{
	pthread_mutex_t *mutex = CREATE_NORMAL_MUTEX();
	pthread_rwlock_t *lock = create_rwlock();
	sem_t *sem = create_sem(1);

	capture_log();
	CALL_AND_DIE(pthread_mutex_lock, mutex);
	CALL_AND_DIE(pthread_rwlock_wrlock, lock);
	CALL_AND_DIE(wait_on_sem, sem);
	ASSERT_EQ(0, job_wait_result(START_PROCESS(pthread_mutex_lock, mutex)));
	ASSERT_EQ(0, job_wait_result(START_PROCESS(pthread_rwlock_wrlock, lock)));
	ASSERT_EQ(0, job_wait_result(START_PROCESS(wait_on_sem, sem)));

	ASSERT_EQ(0, pthread_mutex_unlock(mutex) | pthread_rwlock_unlock(lock) | sem_post(sem));
	EXPECT_EQ(EBUSY, pthread_mutex_trylock(mutex));
	EXPECT_EQ(EBUSY, pthread_rwlock_tryrdlock(lock));
	EXPECT_EQ(EAGAIN, trywait_on_sem(sem));
}

/* Returns whether neither a try nor a wait finds a permit. */
static bool lacks_permit(sem_t *sem)
{
	return trywait_on_sem(sem) == EAGAIN &&
	       sem_timedwait(sem, DEADLINE_IN_MS(CLOCK_REALTIME, 10)) && errno == ETIMEDOUT;
}

static int post_and_wait(sem_t *sem)
{
	return sem_post(sem) ?: wait_on_sem(sem);
}

TEST(signalling_semaphore_gains_no_permit)
{
	sem_t *initially_empty = create_sem(0), *posted_by_other = create_sem(1);

	CALL_AND_DIE(post_and_wait, initially_empty);
	EXPECT_TRUE(lacks_permit(initially_empty));

	ASSERT_EQ(0, job_wait_result(START_PROCESS(wait_on_sem, posted_by_other)));
	ASSERT_EQ(0, sem_post(posted_by_other));
	CALL_AND_DIE(wait_on_sem, posted_by_other);
	EXPECT_TRUE(lacks_permit(posted_by_other));
}

TEST(counting_semaphore_gains_no_permit)
{
	sem_t *sem = create_sem(2);

	CALL_AND_DIE(wait_on_sem, sem);
	CALL_AND_DIE(wait_on_sem, sem);
	EXPECT_TRUE(lacks_permit(sem));
}

static sem_t *full_slots;

static int produce_item(sem_t *empty_slots)
{
	return wait_on_sem(empty_slots) ?: sem_post(full_slots);
}

TEST(first_producer_of_a_one_slot_buffer_frees_no_slot)
{
	sem_t *empty_slots = create_sem(1);

	full_slots = create_sem(0);
	CALL_AND_DIE(produce_item, empty_slots);
	EXPECT_TRUE(lacks_permit(empty_slots));
}

static int take_and_use_private_sem(sem_t *lock)
{
	sem_t private_sem;

	return wait_on_sem(lock) ?: sem_init(&private_sem, false, 0) ?: sem_post(&private_sem);
}

TEST(private_semaphores_do_not_affect_the_inference)
{
	sem_t *lock = create_sem(1);

	capture_log();
	CALL_AND_DIE(take_and_use_private_sem, lock);
	EXPECT_EQ(0, trywait_on_sem(lock));
}

static void wait_and_exit(sem_t *sem)
{
	pid_t pid = fork();

	if (!pid)
		_exit(wait_on_sem(sem));
	MUST(!os_reap(pid));
}

TEST(normal_exit_releases_only_a_proven_lock)
{
	sem_t *unused = create_sem(1), *lock = create_sem(1);

	capture_log();
	wait_and_exit(unused);
	EXPECT_TRUE(lacks_permit(unused));

	ASSERT_EQ(0, sem_wait(lock) ?: sem_post(lock));
	wait_and_exit(lock);
	EXPECT_EQ(0, sem_wait(lock));
}

TEST_HARNESS_MAIN
