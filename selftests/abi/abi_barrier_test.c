// SPDX-License-Identifier: GPL-2.0-only
/* Barriers: AQS_IOC_BARRIER, AQS_WAIT_PARTY and AQS_PREDICATE_NO_LATE_PARTY. */
#include "raw.h"
#include "fixture.h"

FIXTURE(barrier)
{
	volatile struct aqs_cyclic_barrier *barrier;
	volatile struct aqs_object *object;
};

SETUP_WITH_ACTORS(barrier)
{
	raw_attach();
	self->barrier = NEW(struct aqs_cyclic_barrier);
	self->barrier->group.user_data = thread_page->id;
	self->object = &self->barrier->group.object;
}

KIND_VARIANTS(barrier, with, nullptr, 0);

static int has_arrival_record(void)
{
	return !!thread_page->arrival;
}

TEST_F(barrier, one_wake_request_ends_the_wait_of_every_party)
{
	START_BLOCKED(A, raw_arrive_and_wait, self->barrier, 0);
	START_BLOCKED(B, raw_arrive_and_wait, self->barrier, 0);
	ASSERT_EQ(2, raw_count(self->barrier, AQS_COUNT_PARTIES));
	ASSERT_OK(raw_barrier(self->barrier, AQS_BARRIER_CHECK));
	ASSERT_OK(raw_complete_round(self->barrier));
	ASSERT_EQ(0, raw_count(self->barrier, AQS_COUNT_PARTIES));
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(B, 0);
}

TEST_F(barrier, missing_record_breaks_barrier)
{
	START_BLOCKED(A, raw_arrive_and_wait, self->barrier, 0);
	self->barrier->arrival_count++;
	ASSERT_RC(-EPIPE, raw_barrier(self->barrier, AQS_BARRIER_CHECK));
	ASSERT_EQ(AQS_OBJECT_BROKEN, self->object->flags);
	ASSERT_RETURNS(A, 0);
}

TEST_F(barrier, records_of_other_rounds_and_positions_do_not_count)
{
	CALL_OK(A, raw_arrive, self->barrier);
	ASSERT_OK(raw_complete_round(self->barrier));
	self->barrier->arrival_count = 1;
	CALL_OK(B, raw_arrive, self->barrier);
	self->barrier->arrival_count = 1;
	ASSERT_RC(-EPIPE, raw_barrier(self->barrier, AQS_BARRIER_CHECK));
}

TEST_F(barrier, dead_member_breaks_barrier)
{
	CALL_OK(A, raw_member, self->barrier, AQS_VALUE_QUEUE, AQS_MEMBER_JOIN);
	START_BLOCKED(B, raw_arrive_and_wait, self->barrier, 0);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	ASSERT_EQ(AQS_OBJECT_BROKEN, self->object->flags);
}

TEST_F(barrier, reset_clears_only_the_records_of_its_round)
{
	CALL_OK(A, raw_arrive, self->barrier);
	ASSERT_OK(raw_complete_round(self->barrier));
	START_BLOCKED(B, raw_arrive_and_wait, self->barrier, 0);
	ASSERT_OK(raw_take_ownership(self->object));
	self->object->flags = AQS_OBJECT_BROKEN;
	ASSERT_OK(raw_barrier(self->barrier, AQS_BARRIER_RESET));
	ASSERT_RETURNS(B, 0);
	CALL_EXPECT(A, true, has_arrival_record);
	CALL_EXPECT(B, false, has_arrival_record);
	ASSERT_EQ(0, self->object->owner | self->object->flags | self->barrier->arrival_count);
	ASSERT_EQ(1, self->object->value);
}

static int wait_for_late_parties(volatile struct aqs_cyclic_barrier *barrier)
{
	return RAW(WAIT, wait, .predicate.object = address_of(barrier),
		   .predicate.flags = AQS_PREDICATE_NO_LATE_PARTY, .deadline = AQS_FOREVER);
}

static int leave_barrier(volatile struct aqs_cyclic_barrier *barrier)
{
	thread_page->arrival = 0;
	return raw_ioctl(AQS_IOC_RELEASED, barrier);
}

TEST_F(barrier, late_parties_block_until_they_leave_or_die)
{
	CALL_OK(A, raw_arrive, self->barrier);
	CALL_OK(B, raw_arrive, self->barrier);
	ASSERT_OK(wait_for_late_parties(self->barrier));
	ASSERT_OK(raw_complete_round(self->barrier));
	START_BLOCKED(C, wait_for_late_parties, self->barrier);
	CALL_OK(A, leave_barrier, self->barrier);
	ASSERT_BLOCKED(C);
	KILL_ACTOR(B);
	ASSERT_RETURNS(C, 0);
}

TEST_MAIN
