// SPDX-License-Identifier: GPL-2.0-only
/* Tests the behaviour that POSIX specifies for barriers. */
#include "kselftest_harness.h"

#include <signal.h>

#include "job.h"

constexpr int PARTIES = 3;
constexpr int ROUNDS = 50;

static atomic_int arrivals;

/* Wait at @barrier ROUNDS times, and return how often the caller was the serial thread. */
static int run_rounds(pthread_barrier_t *barrier)
{
	int rc, serial_count = 0;

	for (int round = 1; round <= ROUNDS; round++) {
		arrivals++;
		rc = pthread_barrier_wait(barrier);
		MUST((!rc || rc == PTHREAD_BARRIER_SERIAL_THREAD) && arrivals >= round * PARTIES);
		serial_count += !!rc;
	}
	return serial_count;
}

TEST(one_serial_thread_per_round)
{
	pthread_barrier_t *barrier = create_barrier(PARTIES);
	struct job *first = START_THREAD(run_rounds, barrier),
		   *second = START_THREAD(run_rounds, barrier);

	EXPECT_EQ(ROUNDS, run_rounds(barrier) + job_wait_result(first) + job_wait_result(second));
	EXPECT_EQ(0, pthread_barrier_destroy(barrier));
}

TEST(init_validates_the_count)
{
	pthread_barrier_t barrier;

	EXPECT_EQ(EINVAL, pthread_barrier_init(&barrier, nullptr, 0));
	EXPECT_EQ(EINVAL, pthread_barrier_init(&barrier, nullptr, ~0U));
	ASSERT_EQ(0, pthread_barrier_init(&barrier, nullptr, 1));
	EXPECT_EQ(PTHREAD_BARRIER_SERIAL_THREAD, pthread_barrier_wait(&barrier));
}

static atomic_int return_count;

static int wait_and_free_if_first(pthread_barrier_t *barrier)
{
	int rc = pthread_barrier_wait(barrier);

	if (return_count++ % PARTIES == 0)
		MUST(!pthread_barrier_destroy(barrier) && !munmap(barrier, sizeof(*barrier)));
	return rc;
}

TEST(first_party_to_return_may_free_it)
{
	for (int i = 0; i < ROUNDS; i++) {
		pthread_barrier_t *barrier = create_barrier(PARTIES);
		struct job *a = START_THREAD(wait_and_free_if_first, barrier);
		struct job *b = START_THREAD(wait_and_free_if_first, barrier);

		ASSERT_EQ(PTHREAD_BARRIER_SERIAL_THREAD, wait_and_free_if_first(barrier) +
								 job_wait_result(a) +
								 job_wait_result(b));
	}
}

static atomic_bool is_in_handler;

static void wait_in_handler(int signal)
{
	is_in_handler = true;
	MUST(WAIT_UNTIL(!is_in_handler));
}

TEST(destroy_waits_for_a_party_that_has_not_returned)
{
	pthread_barrier_t *barrier = create_barrier(2);
	struct job *party = START_THREAD(pthread_barrier_wait, barrier), *destroyer;

	ASSERT_TRUE(job_is_blocked(party));
	ASSERT_TRUE(signal(SIGUSR1, wait_in_handler) != SIG_ERR);
	ASSERT_EQ(0, pthread_kill(job_get_thread(party), SIGUSR1));
	ASSERT_TRUE(WAIT_UNTIL(is_in_handler));
	ASSERT_EQ(PTHREAD_BARRIER_SERIAL_THREAD, pthread_barrier_wait(barrier));

	destroyer = START_THREAD(pthread_barrier_destroy, barrier);
	EXPECT_TRUE(job_is_blocked(destroyer));
	is_in_handler = false;
	EXPECT_EQ(0, job_wait_result(destroyer));
	EXPECT_EQ(0, job_wait_result(party));
}

TEST_HARNESS_MAIN
