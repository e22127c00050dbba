// SPDX-License-Identifier: GPL-2.0-only
/* aqsctl deadlocks: cycles whose threads retry after timeouts, and threads that back off. */
#include "fixture.h"

#include "ctl.h"

/* Longer than the time for which a cycle must be retried before aqsctl reports it. */
constexpr int64_t OBSERVATION_NS = 1500 * NS_PER_MS;

FIXTURE(retry)
{
	aqs_mutex_t *m, *n;
};

SETUP_WITH_ACTORS(retry)
{
	ctl_spawn_actors();
	self->m = NEW_NAMED(aqs_mutex_t, "m");
	self->n = NEW_NAMED(aqs_mutex_t, "n");
}

static int lock_with_timeout(aqs_mutex_t *mutex, int timeout_ms)
{
	struct timespec deadline;

	return aqs_mutex_lock_until(mutex, aqs_deadline_in_ms(&deadline, timeout_ms));
}

static int retry_lock(aqs_mutex_t *mutex, int timeout_ms, int sleep_ms)
{
	int rc;

	while ((rc = lock_with_timeout(mutex, timeout_ms)) == ETIMEDOUT)
		os_sleep_ns(sleep_ms * NS_PER_MS);
	return rc;
}

#define AWAIT_DEADLOCKS(expected) AWAIT(!strcmp(expected, ctl_summarize_deadlocks()))

/* Thread B is almost never queued, because it sleeps much longer than it waits. */
TEST_F(retry, cycle_is_reported_and_marked)
{
	CALL_OK(A, aqs_mutex_lock, self->m);
	CALL_OK(B, aqs_mutex_lock, self->n);
	START(A, retry_lock, self->n, 50, 0);
	START(B, retry_lock, self->m, 1, 150);
	AWAIT_DEADLOCKS("A lock n <- owner B, B lock m <- owner A, retrying");
	ASSERT_EQ(1, ctl_exit_status);
	AWAIT(strstr(ctl_run("deadlocks"), "Deadlock of 2 threads, retrying after timeouts, for "));
	AWAIT(strstr(ctl_run("locks"), "with a deadline, after "));

	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
	ASSERT_DEADLOCKS("");
}

static int retry_acquire(aqs_sem_t *sem)
{
	struct timespec deadline;
	int rc;

	do {
		rc = aqs_sem_acquire_until(sem, 1, aqs_deadline_in_ms(&deadline, 20));
	} while (rc == ETIMEDOUT);
	return rc;
}

TEST_F(retry, one_retrying_thread_is_enough)
{
	aqs_sem_t *sem = NEW_NAMED(aqs_sem_t, "s");

	ASSERT_OK(aqs_sem_init(sem, 1, AQS_UNDO));
	CALL_OK(A, aqs_mutex_lock, self->m);
	CALL_OK(B, aqs_sem_acquire, sem, 1);
	START(A, retry_acquire, sem);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	AWAIT_DEADLOCKS("A acquire s <- holder B, B lock m <- owner A, retrying");
}

/* Back off in lockstep with the other thread, so that every attempt of both times out. */
static int back_off_forever(aqs_mutex_t *first, aqs_mutex_t *second, atomic_int *arrival_count)
{
	for (int round = 0; round < INT_MAX / 8; round++) {
		MUST(!aqs_mutex_lock(first));
		atomic_fetch_add(arrival_count, 1);
		MUST(WAIT_UNTIL(*arrival_count >= 4 * round + 2));
		MUST(lock_with_timeout(second, 50) == ETIMEDOUT);
		atomic_fetch_add(arrival_count, 1);
		MUST(WAIT_UNTIL(*arrival_count >= 4 * round + 4));
		MUST(!aqs_mutex_unlock(first));
	}
	return 0;
}

TEST_F(retry, threads_that_back_off_are_not_reported)
{
	atomic_int *arrival_count = NEW(atomic_int);
	int64_t end;

	START(A, back_off_forever, self->m, self->n, arrival_count);
	START(B, back_off_forever, self->n, self->m, arrival_count);
	AWAIT(*arrival_count > 8);
	end = os_get_time_ns(CLOCK_MONOTONIC) + OBSERVATION_NS;
	while (os_get_time_ns(CLOCK_MONOTONIC) < end)
		ASSERT_DEADLOCKS("");
	ASSERT_FALSE(actor_is_done(A) || actor_is_done(B));
}

/* A has been retrying for long, but has had no timeout at which to back off since B arrived. */
TEST_F(retry, timeouts_before_the_cycle_formed_do_not_count)
{
	int64_t end = os_get_time_ns(CLOCK_MONOTONIC) + OBSERVATION_NS;

	CALL_OK(A, aqs_mutex_lock, self->m);
	CALL_OK(B, aqs_mutex_lock, self->n);
	while (os_get_time_ns(CLOCK_MONOTONIC) < end)
		CALL_EXPECT(A, ETIMEDOUT, lock_with_timeout, self->n, 20);
	START_QUEUED(A, aqs_mutex_lock_until, self->n, FUTURE);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("");
}

TEST_MAIN
