// SPDX-License-Identifier: GPL-2.0-only
/* The cyclic barrier. */
#include "fixture.h"

/* The barrier has three parties. */
FIXTURE(barrier)
{
	aqs_barrier_t *barrier;
};

SETUP_WITH_ACTORS(barrier)
{
	self->barrier = NEW(aqs_barrier_t);
	ASSERT_OK(aqs_barrier_init(self->barrier, 3));
}

KIND_VARIANTS(barrier, with, nullptr, 0);

TEST_F(barrier, returns_arrival_index_and_counts_rounds)
{
	int32_t *index = actors_alloc(3 * sizeof(*index));
	aqs_barrier_t *barrier = self->barrier;

	for (int round = 0; round < 3; round++) {
		ASSERT_EQ(round, aqs_barrier_round(barrier));
		memset(index, 0xff, 3 * sizeof(*index));
		START_QUEUED(A, aqs_barrier_wait, barrier, &index[2]);
		START_QUEUED(B, aqs_barrier_wait_until, barrier, &index[1], FUTURE);
		/* The last party does not wait, so its expired deadline has no effect. */
		ASSERT_OK(aqs_barrier_wait_until(barrier, &index[0], PAST));
		ASSERT_RETURNS(A, 0);
		ASSERT_RETURNS(B, 0);
		for (int i = 0; i < 3; i++)
			ASSERT_RC(i, index[i]);
		ASSERT_EQ(0, COUNT_WAITERS(barrier));
	}
}

TEST_F(barrier, init_validates_party_count)
{
	ASSERT_RC(EINVAL, aqs_barrier_init(self->barrier, 0));
	ASSERT_RC(EINVAL, aqs_barrier_init(self->barrier, -1));
	ASSERT_OK(aqs_barrier_init(self->barrier, 1));
	ASSERT_OK(aqs_barrier_wait(self->barrier, nullptr));
	ASSERT_EQ(1, aqs_barrier_round(self->barrier));
	ASSERT_OK(aqs_barrier_init(self->barrier, INT32_MAX));
	START_QUEUED(A, aqs_barrier_wait, self->barrier, nullptr);
}

static int count_and_park(void *run_count)
{
	++*(int *)run_count;
	return aqs_park(nullptr);
}

TEST_F(barrier, last_party_runs_action_before_any_returns)
{
	int *run_count = NEW(int);

	START_QUEUED(A, aqs_barrier_wait_action, self->barrier, nullptr, count_and_park, run_count);
	START_QUEUED(B, aqs_barrier_wait, self->barrier, nullptr);
	ASSERT_EQ(0, *run_count);
	START_BLOCKED(C, aqs_barrier_wait_action_until, self->barrier, nullptr, count_and_park,
		      run_count, nullptr);
	ASSERT_BLOCKED(A);
	ASSERT_BLOCKED(B);
	ASSERT_OK(aqs_unpark(actor_get_id(C)));
	for (int i = A; i <= C; i++)
		ASSERT_RETURNS(i, 0);
	ASSERT_EQ(1, *run_count);
}

static int reenter_barrier_and_fail(void *barrier)
{
	MUST(aqs_barrier_wait(barrier, nullptr) == EDEADLK);
	MUST(aqs_barrier_break(barrier) == EDEADLK);
	MUST(aqs_barrier_reset(barrier) == EDEADLK);
	MUST(aqs_barrier_mend(barrier) == EDEADLK);
	MUST(aqs_barrier_status(barrier) == EDEADLK);
	MUST(aqs_barrier_round(barrier) == 0);
	return EIO;
}

TEST_F(barrier, failed_action_breaks_barrier)
{
	aqs_barrier_t *barrier = self->barrier;

	START_QUEUED(A, aqs_barrier_wait, barrier, nullptr);
	START_QUEUED(B, aqs_barrier_wait, barrier, nullptr);
	ASSERT_RC(EIO,
		  aqs_barrier_wait_action(barrier, nullptr, reenter_barrier_and_fail, barrier));
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_RC(EPIPE, aqs_barrier_status(barrier));
	ASSERT_EQ(0, aqs_barrier_round(barrier));
}

TEST_F(barrier, timeout_and_interrupt_break_barrier)
{
	aqs_barrier_t *barrier = self->barrier;

	for (int cause = 0; cause < 3; cause++) {
		const struct timespec *deadline;

		START_QUEUED(A, aqs_barrier_wait, barrier, nullptr);
		if (cause == 0) {
			deadline = actors_make_deadline(5);
			ASSERT_RC(ETIMEDOUT, aqs_barrier_wait_until(barrier, nullptr, deadline));
			ASSERT_TRUE(os_is_deadline_reached(deadline));
		} else if (cause == 1) {
			aqs_interrupt_self();
			ASSERT_RC(EINTR, aqs_barrier_wait_until(barrier, nullptr, nullptr));
			ASSERT_FALSE(aqs_is_interrupted());
		} else {
			START_QUEUED(B, aqs_barrier_wait_until, barrier, nullptr,
				     actors_make_deadline(INT64_MAX));
			INTERRUPT_ACTOR(B);
		}
		ASSERT_RETURNS(A, EPIPE);
		ASSERT_RC(EPIPE, aqs_barrier_wait(barrier, nullptr));
		ASSERT_OK(aqs_barrier_reset(barrier));
		ASSERT_OK(aqs_barrier_status(barrier));
	}
}

TEST_F(barrier, other_events_do_not_break_barrier)
{
	aqs_barrier_t *barrier = self->barrier;

	START_QUEUED(A, aqs_barrier_wait, barrier, nullptr);
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	actor_signal(A, SIGUSR1, nullptr);
	ASSERT_OK(aqs_barrier_mend(barrier));
	ASSERT_RC(EINVAL, aqs_barrier_wait_until(barrier, nullptr, &(struct timespec){ 0, -1 }));
	ASSERT_BLOCKED(A);

	START_QUEUED(B, aqs_barrier_wait, barrier, nullptr);
	ASSERT_OK(aqs_barrier_wait(barrier, nullptr));
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, true, take_interrupt);
	CALL_OK(A, aqs_park, PAST);
}

TEST_F(barrier, break_and_reset_fail_current_waiters)
{
	aqs_barrier_t *barrier = self->barrier;

	START_QUEUED(A, aqs_barrier_wait, barrier, nullptr);
	ASSERT_OK(aqs_barrier_break(barrier));
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_RC(EPIPE, aqs_barrier_status(barrier));
	ASSERT_OK(aqs_barrier_mend(barrier));

	START_QUEUED(A, aqs_barrier_wait, barrier, nullptr);
	ASSERT_OK(aqs_barrier_reset(barrier));
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_OK(aqs_barrier_status(barrier));
	ASSERT_EQ(0, aqs_barrier_round(barrier));

	START_QUEUED(A, aqs_barrier_wait, barrier, nullptr);
	START_QUEUED(B, aqs_barrier_wait, barrier, nullptr);
	ASSERT_OK(aqs_barrier_wait(barrier, nullptr));
}

TEST_F(barrier, suspended_waiter_gets_result_of_its_own_round)
{
	aqs_barrier_t *barrier = self->barrier;
	int32_t *index = NEW(int32_t);

	/* A's round completes and D's round breaks. Several rounds pass before they resume. */
	START_QUEUED(A, aqs_barrier_wait, barrier, index);
	if (variant_has_processes())
		actor_stop(A);
	else
		actor_block_in_handler(A);
	START(B, aqs_barrier_wait, barrier, nullptr);
	ASSERT_OK(aqs_barrier_wait(barrier, nullptr));
	ASSERT_RETURNS(B, 0);
	START_QUEUED(D, aqs_barrier_wait, barrier, nullptr);
	actor_block_in_handler(D);

	for (int i = 0; i < 3; i++) {
		ASSERT_OK(aqs_barrier_reset(barrier));
		START(B, aqs_barrier_wait, barrier, nullptr);
		START(C, aqs_barrier_wait, barrier, nullptr);
		ASSERT_OK(aqs_barrier_wait(barrier, nullptr));
		ASSERT_RETURNS(B, 0);
		ASSERT_RETURNS(C, 0);
	}
	actor_resume(D);
	ASSERT_RETURNS(D, EPIPE);
	ASSERT_OK(aqs_barrier_break(barrier));
	actor_resume(A);
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(2, *index);
}

TEST_F(barrier, join_and_leave_do_not_change_party_count)
{
	ASSERT_RC(EPERM, aqs_barrier_leave(self->barrier));
	CALL_OK(A, aqs_barrier_join, self->barrier);
	CALL_EXPECT(A, EALREADY, aqs_barrier_join, self->barrier);
	ASSERT_RC(EPERM, aqs_barrier_leave(self->barrier));
	CALL_OK(A, aqs_barrier_leave, self->barrier);
	CALL_EXPECT(A, EPERM, aqs_barrier_leave, self->barrier);

	/* The barrier still needs three parties. */
	START_QUEUED(B, aqs_barrier_wait, self->barrier, nullptr);
	KILL_ACTOR(A);
	START_QUEUED(C, aqs_barrier_wait, self->barrier, nullptr);
	ASSERT_OK(aqs_barrier_wait(self->barrier, nullptr));
}

struct counters {
	atomic_int arrivals;
	atomic_int index_counts;
	int actions;
};

static int check_round(void *arg)
{
	struct counters *counters = arg;

	return counters->arrivals == 3 * ++counters->actions ? 0 : EILSEQ;
}

static int run_rounds(aqs_barrier_t *barrier, struct counters *counters)
{
	for (int round = 1; round <= 500; round++) {
		int32_t index;

		counters->arrivals++;
		MUST(!aqs_barrier_wait_action(barrier, &index, check_round, counters));
		MUST(counters->actions == round);
		counters->index_counts += 1 << (10 * index);
	}
	return 0;
}

TEST_F(barrier, parties_stay_in_same_round)
{
	struct counters *counters = NEW(struct counters);

	for (int i = A; i <= C; i++)
		START(i, run_rounds, self->barrier, counters);
	for (int i = A; i <= C; i++)
		ASSERT_RETURNS(i, 0);
	ASSERT_EQ(500 << 20 | 500 << 10 | 500, atomic_load(&counters->index_counts));
	ASSERT_EQ(500, aqs_barrier_round(self->barrier));
}

/* The barrier has four parties. */
FIXTURE(death)
{
	aqs_barrier_t *barrier;
};

SETUP_WITH_ACTORS(death)
{
	self->barrier = NEW(aqs_barrier_t);
	ASSERT_OK(aqs_barrier_init(self->barrier, 4));
}

CAUSE_VARIANTS(death, by, nullptr, 0);

static int mend_and_wait(aqs_barrier_t *barrier)
{
	return aqs_barrier_mend(barrier) ?: aqs_barrier_wait(barrier, nullptr);
}

/* Modelled on a killed worker in Python's multiprocessing. */
TEST_F(death, dead_waiter_breaks_barrier)
{
	for (int i = A; i <= C; i++)
		START_QUEUED(i, aqs_barrier_wait, self->barrier, nullptr);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_RETURNS(C, EPIPE);
	ASSERT_RC(EPIPE, aqs_barrier_wait(self->barrier, nullptr));

	for (int i = A; i <= C; i++)
		START(i, mend_and_wait, self->barrier);
	ASSERT_OK(mend_and_wait(self->barrier));
	for (int i = A; i <= C; i++)
		ASSERT_RETURNS(i, 0);
}

TEST_F(death, dead_sole_waiter_breaks_barrier)
{
	START_QUEUED(A, aqs_barrier_wait, self->barrier, nullptr);
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, aqs_barrier_status(self->barrier));
	CALL_EXPECT(B, EPIPE, aqs_barrier_wait, self->barrier, nullptr);
}

TEST_F(death, member_death_before_arrival_breaks_barrier)
{
	aqs_barrier_t *barrier = self->barrier;

	for (int i = A; i <= D; i++)
		CALL_OK(i, aqs_barrier_join, barrier);

	/* Membership survives aqs_barrier_mend(), so the second death also breaks the barrier. */
	for (int target = A; target <= B; target++) {
		for (int i = A; i <= D; i++)
			if (i != target)
				START_QUEUED(i, aqs_barrier_wait, barrier, nullptr);
		KILL_ACTOR(target);
		for (int i = A; i <= D; i++)
			if (i != target)
				ASSERT_RETURNS(i, EPIPE);

		CALL_OK(target, aqs_barrier_join, barrier);
		for (int i = A; i <= D; i++)
			START(i, mend_and_wait, barrier);
		for (int i = A; i <= D; i++)
			ASSERT_RETURNS(i, 0);
	}
}

TEST_F(death, member_death_between_rounds_breaks_barrier)
{
	CALL_OK(A, aqs_barrier_join, self->barrier);
	CALL_OK(B, aqs_barrier_join, self->barrier);
	KILL_ACTOR(A);
	CALL_EXPECT(C, EPIPE, aqs_barrier_wait, self->barrier, nullptr);
	KILL_ACTOR(B);
	ASSERT_OK(aqs_barrier_reset(self->barrier));
	ASSERT_OK(aqs_barrier_status(self->barrier));
	START_QUEUED(C, aqs_barrier_wait, self->barrier, nullptr);
}

TEST_F(death, death_during_action_breaks_barrier)
{
	for (int i = A; i <= C; i++)
		START_QUEUED(i, aqs_barrier_wait, self->barrier, nullptr);
	START_BLOCKED(D, aqs_barrier_wait_action, self->barrier, nullptr, count_and_park, NEW(int));
	KILL_ACTOR(D);
	for (int i = A; i <= C; i++)
		ASSERT_RETURNS(i, EPIPE);
	START_QUEUED(A, mend_and_wait, self->barrier);
}

TEST_F(death, death_after_round_does_not_break_barrier)
{
	for (int i = A; i <= C; i++)
		START(i, aqs_barrier_wait, self->barrier, nullptr);
	ASSERT_OK(aqs_barrier_wait(self->barrier, nullptr));
	ASSERT_RETURNS(A, 0);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_barrier_status(self->barrier));
}

TEST_MAIN
