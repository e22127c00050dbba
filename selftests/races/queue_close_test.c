// SPDX-License-Identifier: GPL-2.0-only
/* A thread dies while another thread, or the same one, leaves or closes a queue. */
#include "fixture.h"
#include "trap.h"

FIXTURE(full_queue)
{
	aqs_queue_t *queue;
};

static int put_item(aqs_queue_t *queue)
{
	return aqs_queue_put(queue, &(int){ 1 });
}

SETUP_WITH_ACTORS(full_queue)
{
	self->queue = actors_alloc(aqs_queue_bytes(1, sizeof(int)));
	ASSERT_OK(aqs_queue_init(self->queue, 1, sizeof(int), 0));
	ASSERT_OK(put_item(self->queue));
	CALL_OK(A, aqs_queue_join, self->queue);
}

TEST_F(full_queue, blocked_put_ends_if_other_producer_dies_during_leave)
{
	struct trap *before_leave;

	CALL_OK(B, aqs_queue_join, self->queue);
	START_QUEUED(C, put_item, self->queue);
	before_leave = trap_set(B, AQS_IOC_MEMBER);
	before_leave->skip_count = 1;
	START(B, aqs_queue_leave, self->queue);
	ASSERT_TRUE(trap_wait_until_hit(before_leave));
	KILL_ACTOR(A);
	ASSERT_BLOCKED(C);
	trap_clear(before_leave);
	ASSERT_RETURNS(B, 0);
	ASSERT_RETURNS(C, EPIPE);
}

TEST_F(full_queue, exit_after_epipe_is_no_crash_if_closer_died)
{
	struct trap *before_ending_memberships = trap_set(B, AQS_IOC_MEMBER);
	unsigned int crash_count;

	START(B, aqs_queue_close, self->queue);
	ASSERT_TRUE(trap_wait_until_hit(before_ending_memberships));
	KILL_ACTOR(B);
	CALL_EXPECT(A, EPIPE, put_item, self->queue);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_queue_crashes(self->queue, &crash_count));
	ASSERT_EQ(0, crash_count);
}

TEST_MAIN
