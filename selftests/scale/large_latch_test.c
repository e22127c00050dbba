// SPDX-License-Identifier: GPL-2.0-only
/* A latch with many members, which the module does not test one by one. */
#include <pthread.h>

#include "fixture.h"

static constexpr int IDLE_MEMBER_COUNT = 100;

static pthread_barrier_t phase_barrier;

static void *join_and_count_down(void *latch)
{
	MUST(!aqs_latch_join(latch));
	pthread_barrier_wait(&phase_barrier);
	pthread_barrier_wait(&phase_barrier);
	MUST(!aqs_latch_count_down(latch));
	return nullptr;
}

FIXTURE(large_latch)
{
	aqs_latch_t *latch;
};

/* A and the idle members have joined, and the count is 2. */
SETUP_WITH_ACTORS(large_latch)
{
	self->latch = NEW(aqs_latch_t);
	ASSERT_OK(aqs_latch_init(self->latch, 2));
	CALL_OK(A, aqs_latch_join, self->latch);
	ASSERT_OK(pthread_barrier_init(&phase_barrier, nullptr, IDLE_MEMBER_COUNT + 1));
	for (int i = 0; i < IDLE_MEMBER_COUNT; i++)
		ASSERT_OK(
			pthread_create(&(pthread_t){}, nullptr, join_and_count_down, self->latch));
	pthread_barrier_wait(&phase_barrier);
}

CAUSE_VARIANTS(large_latch, by, nullptr, 0);

TEST_F(large_latch, never_opens_after_a_death)
{
	ASSERT_OK(aqs_latch_count_down(self->latch));
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, aqs_latch_count_down(self->latch));
	ASSERT_RC(EPIPE, aqs_latch_trywait(self->latch));
}

TEST_F(large_latch, next_count_down_reports_a_death)
{
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, aqs_latch_count_down(self->latch));
	ASSERT_EQ(2, aqs_latch_count(self->latch));
}

TEST_F(large_latch, opens_when_no_member_dies_first)
{
	CALL_OK(A, aqs_latch_count_down, self->latch);
	KILL_ACTOR(A);
	ASSERT_RC(EBUSY, aqs_latch_trywait(self->latch));
	pthread_barrier_wait(&phase_barrier);
	ASSERT_OK(aqs_latch_wait(self->latch));
}

TEST_MAIN
