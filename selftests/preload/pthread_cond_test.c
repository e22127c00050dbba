// SPDX-License-Identifier: GPL-2.0-only
/* Tests the behaviour that POSIX specifies for conditions, including cancellation of waiters. */
#include <signal.h>

#include "kselftest_harness.h"

#include "job.h"

FIXTURE(cond)
{
	struct monitor *m;
};

FIXTURE_VARIANT(cond)
{
	clockid_t clock;
	int protocol;
};

#define COND_VARIANT(name, clock, protocol) \
	FIXTURE_VARIANT_ADD(cond, name)     \
	{                                   \
		clock, protocol             \
	}

COND_VARIANT(realtime, CLOCK_REALTIME, PTHREAD_PRIO_NONE);
COND_VARIANT(monotonic, CLOCK_MONOTONIC, PTHREAD_PRIO_NONE);
COND_VARIANT(inheriting, CLOCK_REALTIME, PTHREAD_PRIO_INHERIT);

static clockid_t cond_clock;

FIXTURE_SETUP(cond)
{
	cond_clock = variant->clock;
	self->m = create_monitor(create_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_ROBUST,
					      variant->protocol),
				 variant->clock);
}

FIXTURE_TEARDOWN(cond)
{
}

static void ignore_signal(int signal)
{
}

TEST_F(cond, wakes_threads_and_processes)
{
	struct job *first = START_THREAD(take_token, self->m), *second, *third;

	ASSERT_TRUE(job_is_blocked(first));
	ASSERT_EQ(0,
		  sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore_signal }, nullptr));
	ASSERT_EQ(0, pthread_kill(job_get_thread(first), SIGUSR1));
	add_tokens(self->m, 1);
	EXPECT_EQ(0, job_wait_result(first));

	second = START_PROCESS(take_token, self->m);
	ASSERT_TRUE(job_is_blocked(second));
	third = START_THREAD(take_token, self->m);
	ASSERT_TRUE(job_is_blocked(third));
	add_tokens(self->m, 2);
	EXPECT_EQ(0, job_wait_result(second));
	EXPECT_EQ(0, job_wait_result(third));
}

TEST_F(cond, times_out_on_either_clock)
{
	clockid_t other_clock = variant->clock == CLOCK_REALTIME ? CLOCK_MONOTONIC : CLOCK_REALTIME;
	const struct timespec *deadline = DEADLINE_IN_MS(variant->clock, 20);
	pthread_mutex_t *mutex = self->m->mutex;
	pthread_cond_t *cond = self->m->cond;

	EXPECT_EQ(EPERM, pthread_cond_wait(cond, mutex));
	ASSERT_EQ(0, pthread_mutex_lock(mutex));
	/* A signal with no waiter has no effect on a later wait. */
	ASSERT_EQ(0, pthread_cond_signal(cond));
	EXPECT_EQ(ETIMEDOUT, pthread_cond_timedwait(cond, mutex, deadline));
	EXPECT_TRUE(is_deadline_reached(variant->clock, deadline));

	deadline = DEADLINE_IN_MS(other_clock, 20);
	EXPECT_EQ(ETIMEDOUT, pthread_cond_clockwait(cond, mutex, other_clock, deadline));
	EXPECT_TRUE(is_deadline_reached(other_clock, deadline));

	EXPECT_EQ(ETIMEDOUT, pthread_cond_timedwait(cond, mutex, &(struct timespec){ -1, 0 }));
	EXPECT_EQ(EINVAL, pthread_cond_timedwait(cond, mutex, INVALID_DEADLINE));
	EXPECT_EQ(EINVAL,
		  pthread_cond_clockwait(cond, mutex, CLOCK_PROCESS_CPUTIME_ID, MAX_DEADLINE));
	EXPECT_EQ(0, pthread_mutex_unlock(mutex));
}

static int wait_an_hour(struct monitor *m)
{
	int rc;

	MUST(!pthread_mutex_lock(m->mutex));
	rc = pthread_cond_timedwait(m->cond, m->mutex, DEADLINE_IN_MS(cond_clock, 3600000));
	MUST(!pthread_mutex_unlock(m->mutex));
	return rc;
}

TEST_F(cond, clock_step_affects_only_realtime_waits)
{
	struct job *waiter;

	if (!os_is_test_vm())
		SKIP(return, "setting the clock requires the test VM");
	waiter = START_THREAD(wait_an_hour, self->m);
	ASSERT_TRUE(job_is_blocked(waiter));
	step_clock(3600000);
	if (variant->clock == CLOCK_MONOTONIC)
		add_tokens(self->m, 1);
	EXPECT_EQ(variant->clock == CLOCK_MONOTONIC ? 0 : ETIMEDOUT, job_wait_result(waiter));
	step_clock(-3600000);
}

/* take_token()'s cleanup handler aborts unless it holds the mutex. */
TEST_F(cond, cancelled_waiter_holds_the_mutex)
{
	struct job *waiter = START_THREAD(take_token, self->m);

	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, pthread_cancel(job_get_thread(waiter)));
	EXPECT_EQ(JOB_CANCELLED, job_wait_result(waiter));
	EXPECT_EQ(0, trylock_and_unlock(self->m->mutex));
}

TEST_F(cond, cancellation_races_with_the_start_of_a_wait)
{
	for (int i = 0; i < 50; i++) {
		struct job *waiter = START_THREAD(take_token, self->m);

		os_sleep_ns(i * 10000);
		ASSERT_EQ(0, pthread_cancel(job_get_thread(waiter)));
		ASSERT_EQ(JOB_CANCELLED, job_wait_result(waiter));
	}
}

TEST_F(cond, cancelled_waiter_consumes_no_signal)
{
	for (int i = 0; i < 20; i++) {
		struct job *first = START_THREAD(take_token, self->m), *second;

		ASSERT_TRUE(job_is_blocked(first));
		second = START_THREAD(take_token, self->m);
		ASSERT_TRUE(job_is_blocked(second));
		if (i % 2)
			add_tokens(self->m, 1);
		ASSERT_EQ(0, pthread_cancel(job_get_thread(first)));
		if (!(i % 2))
			add_tokens(self->m, 1);
		if (job_wait_result(first) != JOB_CANCELLED)
			add_tokens(self->m, 1);
		ASSERT_EQ(0, job_wait_result(second));
	}
}

static int take_first_token_uncancellably(struct monitor *m)
{
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
	MUST(!take_token(m));
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
	return take_token(m);
}

TEST_F(cond, cancellation_can_be_disabled)
{
	struct job *waiter = START_THREAD(take_first_token_uncancellably, self->m);

	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, pthread_cancel(job_get_thread(waiter)));
	ASSERT_TRUE(job_is_blocked(waiter));
	add_tokens(self->m, 1);
	EXPECT_EQ(JOB_CANCELLED, job_wait_result(waiter));
	EXPECT_EQ(0, self->m->tokens);
}

TEST_F(cond, may_be_freed_after_a_broadcast)
{
	struct job *waiters[3];

	for (int i = 0; i < 3; i++) {
		waiters[i] = START_THREAD(take_token, self->m);
		ASSERT_TRUE(job_is_blocked(waiters[i]));
	}
	ASSERT_EQ(0, pthread_mutex_lock(self->m->mutex));
	self->m->tokens = 3;
	ASSERT_EQ(0, pthread_cond_broadcast(self->m->cond));
	ASSERT_EQ(0, pthread_cond_destroy(self->m->cond));
	ASSERT_EQ(0, munmap(self->m->cond, sizeof(pthread_cond_t)));
	ASSERT_EQ(0, pthread_mutex_unlock(self->m->mutex));
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(0, job_wait_result(waiters[i]));
}

static int signal_and_die(struct monitor *m)
{
	return pthread_mutex_lock(m->mutex) ?: pthread_cond_signal(m->cond);
}

TEST_F(cond, reports_a_dead_holder)
{
	struct job *waiter = START_THREAD(take_token, self->m);

	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, CALL_IN_THREAD(signal_and_die, self->m));
	EXPECT_EQ(EOWNERDEAD, job_wait_result(waiter));
	EXPECT_EQ(ENOTRECOVERABLE, pthread_mutex_lock(self->m->mutex));
}

TEST(non_robust_mutex_stays_locked_after_owner_death)
{
	struct monitor *m = create_monitor(CREATE_NORMAL_MUTEX(), CLOCK_REALTIME);
	struct job *waiter = START_THREAD(wait_an_hour, m);

	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, CALL_IN_THREAD(signal_and_die, m));
	EXPECT_EQ(ETIMEDOUT, pthread_mutex_timedlock(m->mutex, DEADLINE_IN_MS(CLOCK_REALTIME, 50)));
	EXPECT_TRUE(job_is_blocked(waiter));
}

static int wait_nested(struct monitor *m)
{
	return pthread_mutex_lock(m->mutex) ?: wait_an_hour(m) ?: pthread_mutex_unlock(m->mutex);
}

TEST(releases_one_recursive_hold)
{
	struct monitor *m = create_monitor(create_mutex(PTHREAD_MUTEX_RECURSIVE, 0, 0),
					   CLOCK_REALTIME);
	struct job *waiter = START_THREAD(wait_nested, m);

	ASSERT_TRUE(job_is_blocked(waiter));
	EXPECT_EQ(EBUSY, pthread_mutex_trylock(m->mutex));
	ASSERT_EQ(0, pthread_cond_signal(m->cond));
	EXPECT_EQ(0, job_wait_result(waiter));
}

constexpr int TOKEN_COUNT = 500;

static int take_all_tokens(struct monitor *m)
{
	for (int i = 0; i < TOKEN_COUNT; i++)
		MUST(!take_token(m));
	return 0;
}

TEST(static_objects_lose_no_signal)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
	struct monitor m = { &mutex, &cond, 0 };
	struct job *first = START_THREAD(take_all_tokens, &m),
		   *second = START_THREAD(take_all_tokens, &m);

	for (int i = 0; i < 2 * TOKEN_COUNT; i++)
		add_tokens(&m, 1);
	EXPECT_EQ(0, job_wait_result(first));
	EXPECT_EQ(0, job_wait_result(second));
	EXPECT_EQ(0, m.tokens);
}

TEST_HARNESS_MAIN
