// SPDX-License-Identifier: GPL-2.0-only
/* The count-down latch. */
#include "fixture.h"

FIXTURE(latch)
{
	aqs_latch_t *latch;
};

SETUP_WITH_ACTORS(latch)
{
	self->latch = NEW(aqs_latch_t);
	ASSERT_OK(aqs_latch_init(self->latch, 2));
}

CAUSE_VARIANTS(latch, by, nullptr, 0);

TEST_F(latch, opens_at_zero_and_stays_open)
{
	aqs_latch_t *latch = self->latch;

	START_QUEUED(A, aqs_latch_wait, latch);
	START_QUEUED(B, aqs_latch_wait, latch);
	ASSERT_OK(aqs_latch_count_down(latch));
	ASSERT_EQ(1, aqs_latch_count(latch));
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_latch_count_down(latch));
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(B, 0);

	ASSERT_OK(aqs_latch_count_down(latch));
	ASSERT_OK(aqs_latch_break(latch));
	ASSERT_EQ(0, aqs_latch_count(latch));
	ASSERT_OK(aqs_latch_trywait(latch));
}

TEST_F(latch, init_validates_count)
{
	ASSERT_RC(EINVAL, aqs_latch_init(self->latch, -1));
	ASSERT_EQ(2, aqs_latch_count(self->latch));
	ASSERT_OK(aqs_latch_init(self->latch, 0));
	ASSERT_OK(aqs_latch_wait(self->latch));
	ASSERT_OK(aqs_latch_init(self->latch, INT32_MAX));
	ASSERT_OK(aqs_latch_count_down(self->latch));
	ASSERT_EQ(INT32_MAX - 1, aqs_latch_count(self->latch));
}

TEST_F(latch, break_is_permanent)
{
	aqs_latch_t *latch = self->latch;

	START_QUEUED(A, aqs_latch_wait, latch);
	ASSERT_OK(aqs_latch_break(latch));
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_RC(EPIPE, aqs_latch_count_down(latch));
	ASSERT_RC(EPIPE, aqs_latch_count_down(latch));
	ASSERT_RC(EPIPE, aqs_latch_join(latch));
	ASSERT_RC(EPIPE, aqs_latch_trywait(latch));
	ASSERT_RC(EPIPE, aqs_latch_wait_until(latch, PAST));
	ASSERT_EQ(2, aqs_latch_count(latch));
}

TEST_F(latch, dead_member_breaks_latch)
{
	CALL_OK(A, aqs_latch_join, self->latch);
	CALL_EXPECT(A, EALREADY, aqs_latch_join, self->latch);
	START_QUEUED(B, aqs_latch_wait, self->latch);
	START_QUEUED(C, aqs_latch_wait_until, self->latch, FUTURE);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_RETURNS(C, EPIPE);
}

TEST_F(latch, dead_member_is_reported_to_later_callers)
{
	aqs_latch_t *second = NEW(aqs_latch_t);

	ASSERT_OK(aqs_latch_init(second, 1));
	CALL_OK(A, aqs_latch_join, self->latch);
	CALL_OK(A, aqs_latch_join, second);
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, aqs_latch_trywait(self->latch));
	ASSERT_RC(EPIPE, aqs_latch_count_down(second));
	ASSERT_RC(EPIPE, aqs_latch_wait(second));
}

TEST_F(latch, dead_member_is_reported_to_a_later_member)
{
	CALL_OK(A, aqs_latch_join, self->latch);
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, aqs_latch_join(self->latch));
}

TEST_F(latch, member_death_after_count_down_does_not_break_latch)
{
	CALL_OK(A, aqs_latch_join, self->latch);
	CALL_OK(A, aqs_latch_count_down, self->latch);
	START_QUEUED(B, aqs_latch_wait, self->latch);
	KILL_ACTOR(A);
	ASSERT_BLOCKED(B);
	ASSERT_RC(EBUSY, aqs_latch_trywait(self->latch));
	ASSERT_OK(aqs_latch_count_down(self->latch));
	ASSERT_RETURNS(B, 0);
}

TEST_F(latch, member_death_does_not_break_open_latch)
{
	CALL_OK(A, aqs_latch_join, self->latch);
	ASSERT_OK(aqs_latch_count_down(self->latch));
	ASSERT_OK(aqs_latch_count_down(self->latch));
	KILL_ACTOR(A);
	ASSERT_OK(aqs_latch_trywait(self->latch));

	/* The death also does not break a latch that was initialized again in the same memory. */
	ASSERT_OK(aqs_latch_init(self->latch, 1));
	CALL_OK(A, aqs_latch_join, self->latch);
	ASSERT_OK(aqs_latch_count_down(self->latch));
	ASSERT_OK(aqs_latch_init(self->latch, 1));
	KILL_ACTOR(A);
	ASSERT_RC(EBUSY, aqs_latch_trywait(self->latch));
}

static int count_down_and_wait(aqs_latch_t *latch)
{
	for (int i = 0; i < 500; i++)
		MUST(!aqs_latch_count_down(latch));
	return aqs_latch_wait(latch) ?: aqs_latch_count(latch);
}

TEST_F(latch, no_count_is_lost)
{
	ASSERT_OK(aqs_latch_init(self->latch, 4 * 500));
	for (int i = A; i <= D; i++)
		START(i, count_down_and_wait, self->latch);
	for (int i = A; i <= D; i++)
		ASSERT_RETURNS(i, 0);
}

TEST_MAIN
