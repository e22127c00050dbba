// SPDX-License-Identifier: GPL-2.0-only
/* Tests the behaviour that POSIX and glibc specify for named and unnamed semaphores. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

#include "kselftest_harness.h"

#include "job.h"

#define EXPECT_ERRNO(expected, call) EXPECT_EQ(expected, (call) == -1 ? errno : 0)

TEST(counts_permits)
{
	sem_t *sem = create_sem(2);
	struct job *waiter;

	ASSERT_EQ(0, sem_wait(sem) | sem_trywait(sem));
	EXPECT_EQ(EAGAIN, trywait_on_sem(sem));
	waiter = START_PROCESS(wait_on_sem, sem);
	ASSERT_TRUE(job_is_blocked(waiter));
	EXPECT_EQ(0, get_sem_value(sem));
	ASSERT_EQ(0, sem_post(sem) | sem_post(sem));
	EXPECT_EQ(0, job_wait_result(waiter));
	EXPECT_EQ(1, get_sem_value(sem));
	EXPECT_EQ(0, sem_destroy(sem));
}

TEST(rejects_invalid_arguments)
{
	sem_t *sem = create_sem(SEM_VALUE_MAX);

	EXPECT_ERRNO(EOVERFLOW, sem_post(sem));
	EXPECT_ERRNO(EINVAL, sem_timedwait(sem, INVALID_DEADLINE));
	EXPECT_ERRNO(EINVAL, sem_clockwait(sem, CLOCK_PROCESS_CPUTIME_ID, MAX_DEADLINE));
	EXPECT_ERRNO(EINVAL, sem_init(sem, false, SEM_VALUE_MAX + 1U));
	EXPECT_EQ(SEM_VALUE_MAX, get_sem_value(sem));
}

TEST(times_out_on_either_clock)
{
	const struct timespec *deadline = DEADLINE_IN_MS(CLOCK_REALTIME, 10);
	sem_t *sem = create_sem(1);

	EXPECT_EQ(0, sem_timedwait(sem, &(struct timespec){}));
	EXPECT_ERRNO(ETIMEDOUT, sem_timedwait(sem, deadline));
	EXPECT_TRUE(is_deadline_reached(CLOCK_REALTIME, deadline));
	deadline = DEADLINE_IN_MS(CLOCK_MONOTONIC, 10);
	EXPECT_ERRNO(ETIMEDOUT, sem_clockwait(sem, CLOCK_MONOTONIC, deadline));
	EXPECT_TRUE(is_deadline_reached(CLOCK_MONOTONIC, deadline));
	EXPECT_ERRNO(ETIMEDOUT, sem_timedwait(sem, &(struct timespec){ .tv_sec = -1 }));
}

TEST(stays_taken_after_a_death)
{
	sem_t *sem = create_sem(1);

	CALL_AND_DIE(wait_on_sem, sem);
	EXPECT_ERRNO(ETIMEDOUT, sem_timedwait(sem, DEADLINE_IN_MS(CLOCK_REALTIME, 10)));
	EXPECT_EQ(0, sem_post(sem) ?: sem_trywait(sem));
}

static atomic_int signal_count;
static sem_t *sem_to_post;

static void count_signal(int signal)
{
	MUST(!sem_to_post || !sem_post(sem_to_post));
	signal_count++;
}

/* Start @function(@sem) in a thread, and return when it has handled a signal with @flags. */
static struct job *start_and_signal(int (*function)(sem_t *sem), sem_t *sem, int flags)
{
	struct job *waiter = START_THREAD(function, sem);

	signal_count = 0;
	MUST(!sigaction(SIGUSR1,
			&(struct sigaction){ .sa_handler = count_signal, .sa_flags = flags },
			nullptr));
	MUST(job_is_blocked(waiter) && !pthread_kill(job_get_thread(waiter), SIGUSR1));
	MUST(WAIT_UNTIL(signal_count));
	return waiter;
}

static int wait_with_maximum_deadline(sem_t *sem)
{
	return sem_timedwait(sem, MAX_DEADLINE) ? errno : 0;
}

TEST(signal_ends_a_wait_unless_restarted)
{
	sem_t *sem = create_sem(0);
	struct job *waiter;

	EXPECT_EQ(EINTR, job_wait_result(start_and_signal(wait_on_sem, sem, 0)));
	EXPECT_EQ(EINTR,
		  job_wait_result(start_and_signal(wait_with_maximum_deadline, sem, SA_RESTART)));
	waiter = start_and_signal(wait_on_sem, sem, SA_RESTART);
	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, sem_post(sem));
	EXPECT_EQ(0, job_wait_result(waiter));
}

TEST(handler_can_post_the_awaited_semaphore)
{
	sem_to_post = create_sem(0);
	EXPECT_EQ(0, job_wait_result(start_and_signal(wait_on_sem, sem_to_post, SA_RESTART)));
}

TEST(wait_is_a_cancellation_point)
{
	sem_t *sem = create_sem(0);
	struct job *waiter = START_THREAD(wait_on_sem, sem);

	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, pthread_cancel(job_get_thread(waiter)));
	EXPECT_EQ(JOB_CANCELLED, job_wait_result(waiter));

	/* A request at any point of the call must take effect too. */
	for (int i = 0; i < 50; i++) {
		waiter = START_THREAD(wait_on_sem, sem);
		ASSERT_EQ(0, pthread_cancel(job_get_thread(waiter)));
		ASSERT_EQ(JOB_CANCELLED, job_wait_result(waiter));
	}
}

static int wait_with_cancellation_disabled(sem_t *sem)
{
	return pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr) ?: wait_on_sem(sem);
}

TEST(disabled_cancellation_does_not_end_a_wait)
{
	sem_t *sem = create_sem(0);
	struct job *waiter = START_THREAD(wait_with_cancellation_disabled, sem);

	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, pthread_cancel(job_get_thread(waiter)));
	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, sem_post(sem));
	EXPECT_EQ(0, job_wait_result(waiter));
}

constexpr int ROUNDS = 5000;

static volatile long counter;

static int increment_counter(sem_t *sem)
{
	for (int i = 0; i < ROUNDS; i++) {
		MUST(!sem_wait(sem));
		counter = counter + 1;
		MUST(!sem_post(sem));
	}
	return 0;
}

TEST(loses_no_update)
{
	sem_t *sem = create_sem(1);
	struct job *jobs[4];

	for (int i = 0; i < 4; i++)
		jobs[i] = START_THREAD(increment_counter, sem);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(0, job_wait_result(jobs[i]));
	EXPECT_EQ(4 * ROUNDS, counter);
	EXPECT_EQ(1, get_sem_value(sem));
}

FIXTURE(named)
{
	char name[32];
};

FIXTURE_SETUP(named)
{
	snprintf(self->name, sizeof(self->name), "/aqs-test-%d", getpid());
}

FIXTURE_TEARDOWN(named)
{
	sem_unlink(self->name);
}

#define EXPECT_OPEN_FAILS(expected, ...) \
	EXPECT_EQ(expected, sem_open(__VA_ARGS__) == SEM_FAILED ? errno : 0)

TEST_F(named, follows_the_open_flags)
{
	char long_name[NAME_MAX + 1] = "", path[64];
	struct stat status;
	sem_t *sem;

	memset(long_name, 'x', NAME_MAX);
	EXPECT_OPEN_FAILS(ENOENT, self->name, 0);
	EXPECT_OPEN_FAILS(EINVAL, "/a/b", O_CREAT, 0600, 0);
	EXPECT_OPEN_FAILS(EINVAL, self->name, O_CREAT, 0600, SEM_VALUE_MAX + 1U);
	EXPECT_EQ(SEM_FAILED, sem_open(long_name, O_CREAT, 0600, 0));

	umask(027);
	sem = sem_open(self->name, O_CREAT | O_EXCL, 0666, 3);
	ASSERT_NE(SEM_FAILED, sem);
	snprintf(path, sizeof(path), "/dev/shm/sem.%s", self->name + 1);
	ASSERT_EQ(0, stat(path, &status));
	EXPECT_EQ(0640, status.st_mode & 0777);
	EXPECT_EQ(1, status.st_nlink);

	EXPECT_OPEN_FAILS(EEXIST, self->name, O_CREAT | O_EXCL, 0600, 0);
	EXPECT_EQ(sem, sem_open(self->name, O_CREAT, 0600, 7));
	EXPECT_EQ(0, sem_close(sem) | sem_unlink(self->name));
	EXPECT_EQ(3, get_sem_value(sem));
	EXPECT_EQ(0, sem_close(sem));
}

static int open_and_wait(const char *name)
{
	sem_t *sem = sem_open(name, O_CREAT, 0600, 0);

	return sem == SEM_FAILED ? errno : wait_on_sem(sem);
}

TEST_F(named, concurrent_creators_share_one_semaphore)
{
	struct job *waiters[4];
	sem_t *sem;

	for (int i = 0; i < 4; i++)
		waiters[i] = START_PROCESS(open_and_wait, self->name);
	sem = sem_open(self->name, O_CREAT, 0600, 0);
	ASSERT_NE(SEM_FAILED, sem);
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, sem_post(sem));
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(0, job_wait_result(waiters[i]));
}

TEST_HARNESS_MAIN
