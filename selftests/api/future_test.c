// SPDX-License-Identifier: GPL-2.0-only
/* The future. */
#include "fixture.h"

static constexpr uint64_t VALUE = 0xfedcba9876543210;
static constexpr uint64_t POISON = 0xa5a5a5a5a5a5a5a5;

static int complete_future(aqs_future_t *future)
{
	return aqs_future_complete(future, VALUE);
}

static int run_successful_task(void *arg, uint64_t *value)
{
	*value = VALUE;
	return 0;
}

static int run_failing_task(void *arg, uint64_t *value)
{
	return ETIMEDOUT;
}

static int run_parking_task(void *arg, uint64_t *value)
{
	*value = VALUE;
	return aqs_park(nullptr);
}

FIXTURE(future)
{
	aqs_future_t *future;
	uint64_t *value;
};

SETUP_WITH_ACTORS(future)
{
	self->future = NEW(aqs_future_t);
	self->value = NEW(uint64_t);
	*self->value = POISON;
}

KIND_VARIANTS(future, with, nullptr, 0);

TEST_F(future, only_claimant_completes_claimed_future)
{
	aqs_future_t *future = self->future;

	START_QUEUED(A, aqs_future_get, future, self->value);
	CALL_OK(B, aqs_future_claim, future);
	CALL_EXPECT(B, EBUSY, aqs_future_claim, future);
	ASSERT_RC(EBUSY, aqs_future_claim(future));
	ASSERT_RC(EBUSY, aqs_future_run(future, run_failing_task, nullptr));
	ASSERT_RC(EPERM, aqs_future_complete(future, 1));
	ASSERT_RC(EPERM, aqs_future_fail(future, 1));
	ASSERT_RC(EBUSY, aqs_future_tryget(future, self->value));
	CALL_EXPECT(B, EDEADLK, aqs_future_get, future, nullptr);
	CALL_EXPECT(B, EDEADLK, aqs_future_get_until, future, nullptr, FUTURE);
	ASSERT_BLOCKED(A);
	ASSERT_EQ(POISON, *self->value);

	CALL_OK(B, complete_future, future);
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(VALUE, *self->value);
	CALL_OK(B, aqs_future_get, future, nullptr);
}

TEST_F(future, completed_future_cannot_change)
{
	aqs_future_t *future = self->future;

	CALL_OK(A, complete_future, future);
	CALL_EXPECT(A, EALREADY, complete_future, future);
	ASSERT_RC(EALREADY, aqs_future_claim(future));
	ASSERT_RC(EALREADY, aqs_future_complete(future, 1));
	ASSERT_RC(EALREADY, aqs_future_fail(future, 1));
	ASSERT_RC(EALREADY, aqs_future_run(future, run_failing_task, nullptr));
	ASSERT_RC(EALREADY, aqs_future_cancel(future, true));
	CALL_EXPECT(A, false, take_interrupt);

	aqs_interrupt_self();
	ASSERT_OK(aqs_future_get_until(future, self->value, PAST));
	ASSERT_EQ(VALUE, *self->value);
	ASSERT_TRUE(aqs_is_interrupted());
}

TEST_F(future, task_error_is_reported_as_eremote)
{
	aqs_future_t *future = self->future;

	START_QUEUED(A, aqs_future_get_until, future, self->value, FUTURE);
	ASSERT_OK(aqs_future_run(future, run_failing_task, nullptr));
	ASSERT_RETURNS(A, EREMOTE);
	ASSERT_EQ(ETIMEDOUT, *self->value);

	ASSERT_OK(aqs_future_reset(future));
	ASSERT_OK(aqs_future_fail(future, VALUE));
	aqs_interrupt_self();
	ASSERT_RC(EREMOTE, aqs_future_get_until(future, self->value, PAST));
	ASSERT_EQ(VALUE, *self->value);
	ASSERT_RC(EREMOTE, aqs_future_tryget(future, nullptr));
}

TEST_F(future, cancel_before_claim_fails_waiters)
{
	aqs_future_t *future = self->future;

	START_QUEUED(A, aqs_future_get, future, self->value);
	ASSERT_OK(aqs_future_cancel(future, true));
	ASSERT_RETURNS(A, ECANCELED);
	ASSERT_RC(EALREADY, aqs_future_cancel(future, false));
	ASSERT_RC(EALREADY, aqs_future_claim(future));
	ASSERT_RC(ECANCELED, complete_future(future));
	ASSERT_RC(ECANCELED, aqs_future_fail(future, 1));
	ASSERT_RC(ECANCELED, aqs_future_tryget(future, self->value));
	ASSERT_EQ(POISON, *self->value);
	ASSERT_FALSE(aqs_is_interrupted());
}

TEST_F(future, cancel_without_interrupt_leaves_task_running)
{
	aqs_future_t *future = self->future;

	START_BLOCKED(A, aqs_future_run, future, run_parking_task, nullptr);
	START_QUEUED(B, aqs_future_get, future, nullptr);
	ASSERT_OK(aqs_future_cancel(future, false));
	ASSERT_RETURNS(B, ECANCELED);
	ASSERT_BLOCKED(A);
	ASSERT_RC(EBUSY, aqs_future_reset(future));
	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	ASSERT_RETURNS(A, ECANCELED);
	ASSERT_RC(ECANCELED, aqs_future_get(future, nullptr));
	ASSERT_OK(aqs_future_reset(future));
}

TEST_F(future, cancel_interrupts_the_claimant)
{
	aqs_future_t *future = self->future;

	START_BLOCKED(A, aqs_future_run, future, run_parking_task, nullptr);
	ASSERT_OK(aqs_future_cancel(future, true));
	ASSERT_RETURNS(A, ECANCELED);
	CALL_EXPECT(A, false, take_interrupt);

	ASSERT_OK(aqs_future_reset(future));
	CALL_OK(A, aqs_future_claim, future);
	ASSERT_OK(aqs_future_cancel(future, true));
	CALL_EXPECT(A, true, take_interrupt);
	CALL_EXPECT(A, ECANCELED, complete_future, future);
}

static int run_short_task(void *started, uint64_t *value)
{
	*(atomic_int *)started = true;
	for (volatile int spin = rand() % 2000; spin; spin--)
		;
	return run_successful_task(nullptr, value);
}

TEST_F(future, cancel_that_races_with_run_has_one_outcome)
{
	aqs_future_t *future = self->future;
	atomic_int *started = NEW(atomic_int);

	for (int round = 0; round < 100; round++) {
		int rc;

		*started = false;
		START(A, aqs_future_run, future, run_short_task, started);
		while (!*started && !actor_is_done(A))
			sched_yield();
		rc = aqs_future_cancel(future, true);
		ASSERT_TRUE(!rc || rc == EALREADY);
		ASSERT_RETURNS(A, rc ? 0 : ECANCELED);
		CALL_EXPECT(A, false, take_interrupt);
		ASSERT_RC(rc ? 0 : ECANCELED, aqs_future_tryget(future, nullptr));
		ASSERT_OK(aqs_future_reset(future));
	}
}

TEST_F(future, reset_makes_only_finished_future_reusable)
{
	aqs_future_t *future = self->future;

	ASSERT_RC(EBUSY, aqs_future_reset(future));
	ASSERT_OK(aqs_future_claim(future));
	ASSERT_RC(EBUSY, aqs_future_reset(future));
	ASSERT_OK(aqs_future_complete(future, 1));
	ASSERT_OK(aqs_future_reset(future));

	START_QUEUED(A, aqs_future_get, future, self->value);
	CALL_OK(B, aqs_future_run, future, run_successful_task, nullptr);
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(VALUE, *self->value);
}

FIXTURE(death)
{
	aqs_future_t *future;
};

SETUP_WITH_ACTORS(death)
{
	self->future = NEW(aqs_future_t);
	CALL_OK(A, aqs_future_claim, self->future);
}

CAUSE_VARIANTS(death, by, nullptr, 0);
VARIANT(death, thread_raw_exit, nullptr, 0, DEATH_THREAD_RAW_EXIT);

/* Modelled on nginx's cache locks: the worker that computes a shared result dies. */
TEST_F(death, claimant_death_fails_waiters_and_allows_one_new_claim)
{
	aqs_future_t *future = self->future;
	int winner = -1;
	uint64_t value;

	for (int i = B; i <= D; i++)
		START_QUEUED(i, aqs_future_get, future, nullptr);
	KILL_ACTOR(A);
	for (int i = B; i <= D; i++)
		ASSERT_RETURNS(i, EPIPE);
	ASSERT_RC(EPIPE, aqs_future_tryget(future, nullptr));

	for (int i = B; i <= D; i++)
		START(i, aqs_future_claim, future);
	for (int i = B; i <= D; i++) {
		if (winner < 0 && !actor_wait_result(i))
			winner = i;
		else
			ASSERT_RETURNS(i, EBUSY);
	}
	ASSERT_GE(winner, 0);
	START_QUEUED(A, aqs_future_get, future, nullptr);
	CALL_OK(winner, complete_future, future);
	ASSERT_RETURNS(A, 0);
	ASSERT_OK(aqs_future_get(future, &value));
	ASSERT_EQ(VALUE, value);
}

TEST_F(death, claimant_death_is_reported_to_later_callers)
{
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, aqs_future_tryget(self->future, nullptr));
	ASSERT_RC(EPIPE, aqs_future_get(self->future, nullptr));
	ASSERT_OK(complete_future(self->future));
	ASSERT_OK(aqs_future_get(self->future, nullptr));
}

TEST_F(death, death_of_claimant_that_followed_wait_fails_waiter)
{
	aqs_future_t *future = NEW(aqs_future_t);

	START_QUEUED(B, aqs_future_get, future, nullptr);
	START_BLOCKED(A, aqs_future_run, future, run_parking_task, nullptr);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EPIPE);
}

TEST_F(death, death_after_completion_changes_nothing)
{
	CALL_OK(A, complete_future, self->future);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_future_get(self->future, nullptr));
	ASSERT_RC(EALREADY, aqs_future_claim(self->future));
}

TEST_F(death, death_of_cancelled_claimant_allows_reset)
{
	ASSERT_OK(aqs_future_cancel(self->future, false));
	KILL_ACTOR(A);
	ASSERT_RC(ECANCELED, aqs_future_get(self->future, nullptr));
	ASSERT_OK(aqs_future_reset(self->future));
	ASSERT_RC(EBUSY, aqs_future_tryget(self->future, nullptr));
}

TEST_MAIN
