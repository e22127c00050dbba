// SPDX-License-Identifier: GPL-2.0-only
/* Parties that have arrived at a barrier and still spin, so that they are in no wait queue. */
#include <setjmp.h>
#include <sys/syscall.h>

#include "fixture.h"
#include "trap.h"

/* Make @actor arrive at @barrier, and pause it just before it would sleep. */
static struct trap *arrive_without_sleeping(int actor, aqs_barrier_t *barrier)
{
	struct trap *before_wait = trap_set(actor, AQS_IOC_WAIT);

	START(actor, aqs_barrier_wait, barrier, nullptr);
	MUST(trap_wait_until_hit(before_wait));
	return before_wait;
}

/* Complete a round of three parties in which @last_actor arrives last, and so fills its cache. */
static void complete_round(aqs_barrier_t *barrier, int last_actor)
{
	struct trap *traps[] = { arrive_without_sleeping(D, barrier),
				 arrive_without_sleeping(E, barrier) };

	MUST(!CALL(last_actor, aqs_barrier_wait, barrier, nullptr));
	trap_clear(traps[0]);
	trap_clear(traps[1]);
	MUST(!actor_wait_result(D) && !actor_wait_result(E));
}

FIXTURE(death)
{
	aqs_barrier_t *barrier;
};

SETUP_WITH_ACTORS(death)
{
	self->barrier = NEW(aqs_barrier_t);
	ASSERT_OK(aqs_barrier_init(self->barrier, 3));
	complete_round(self->barrier, C);
}

CAUSE_VARIANTS(death, by, nullptr, 0);
VARIANT(death, by_raw_exit, nullptr, 0, DEATH_THREAD_RAW_EXIT);

TEST_F(death, last_party_finds_dead_party)
{
	struct trap *trap = arrive_without_sleeping(B, self->barrier);

	arrive_without_sleeping(A, self->barrier);
	KILL_ACTOR(A);
	CALL_EXPECT(C, EPIPE, aqs_barrier_wait, self->barrier, nullptr);
	trap_clear(trap);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_EQ(1, aqs_barrier_round(self->barrier));
}

TEST_F(death, last_party_finds_dead_member)
{
	CALL_OK(A, aqs_barrier_join, self->barrier);
	arrive_without_sleeping(B, self->barrier);
	arrive_without_sleeping(D, self->barrier);
	KILL_ACTOR(A);
	CALL_EXPECT(C, EPIPE, aqs_barrier_wait, self->barrier, nullptr);
}

TEST_F(death, sleeping_party_is_woken)
{
	START_QUEUED(B, aqs_barrier_wait, self->barrier, nullptr);
	arrive_without_sleeping(A, self->barrier);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EPIPE);
}

TEST_F(death, last_party_dies_before_it_wakes_the_others)
{
	struct trap *before_wake = trap_set(A, AQS_IOC_WAKE);

	START_QUEUED(B, aqs_barrier_wait, self->barrier, nullptr);
	START_QUEUED(C, aqs_barrier_wait, self->barrier, nullptr);
	START(A, aqs_barrier_wait, self->barrier, nullptr);
	ASSERT_TRUE(trap_wait_until_hit(before_wake));
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	ASSERT_RETURNS(C, 0);
	ASSERT_OK(aqs_barrier_status(self->barrier));
}

TEST_F(death, unrelated_death_does_not_break_barrier)
{
	struct trap *trap = arrive_without_sleeping(B, self->barrier);

	START_QUEUED(D, aqs_barrier_wait, self->barrier, nullptr);
	CALL_OK(A, aqs_mutex_lock, NEW(aqs_mutex_t));
	KILL_ACTOR(A);
	CALL_OK(C, aqs_barrier_wait, self->barrier, nullptr);
	trap_clear(trap);
	ASSERT_RETURNS(B, 0);
	ASSERT_RETURNS(D, 0);
}

FIXTURE(party)
{
	aqs_barrier_t *barrier;
};

SETUP_WITH_ACTORS(party)
{
	self->barrier = NEW(aqs_barrier_t);
	ASSERT_OK(aqs_barrier_init(self->barrier, 3));
}

KIND_VARIANTS(party, with, nullptr, 0);

TEST_F(party, trip_without_sleepers_makes_no_request)
{
	static const unsigned int requests[] = { AQS_IOC_BARRIER, AQS_IOC_WAKE };

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		__u64 death_count = aqs_get_death_count();
		struct trap *trap;

		complete_round(self->barrier, C);
		trap = trap_set(C, requests[i]);
		trap_clear(trap);
		complete_round(self->barrier, C);
		if (!death_count || death_count != aqs_get_death_count())
			SKIP(return, "deaths are not counted, or an unrelated thread died");
		ASSERT_FALSE(atomic_load(&trap->hit));
	}
}

TEST_F(party, late_party_gets_result_of_its_own_round)
{
	aqs_barrier_t *barrier = self->barrier;
	struct trap *completed = arrive_without_sleeping(A, barrier), *failed;

	START_QUEUED(C, aqs_barrier_wait, barrier, nullptr);
	ASSERT_OK(aqs_barrier_wait(barrier, nullptr));
	ASSERT_RETURNS(C, 0);
	failed = arrive_without_sleeping(B, barrier);
	for (int i = 0; i < 2; i++) {
		ASSERT_OK(aqs_barrier_reset(barrier));
		complete_round(barrier, C);
	}
	trap_clear(failed);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_OK(aqs_barrier_break(barrier));
	trap_clear(completed);
	ASSERT_RETURNS(A, 0);
}

TEST_F(party, thread_uses_more_barriers_than_it_has_slots)
{
	constexpr int BARRIER_COUNT = AQS_PARTY_SLOTS + 1;
	aqs_barrier_t *barriers = actors_alloc(BARRIER_COUNT * sizeof(*barriers));

	for (int i = 0; i < BARRIER_COUNT; i++)
		ASSERT_OK(aqs_barrier_init(&barriers[i], 2));
	for (int i = 0; i < 2 * BARRIER_COUNT; i++) {
		START_QUEUED(A, aqs_barrier_wait, &barriers[i % BARRIER_COUNT], nullptr);
		ASSERT_OK(aqs_barrier_wait(&barriers[i % BARRIER_COUNT], nullptr));
		ASSERT_RETURNS(A, 0);
	}
}

TEST_F(party, reset_of_a_copy_does_not_fail_parties_of_the_original)
{
	aqs_barrier_t *copy = NEW(aqs_barrier_t);
	struct trap *trap;

	complete_round(self->barrier, C);
	*copy = *self->barrier;
	trap = arrive_without_sleeping(A, self->barrier);
	ASSERT_OK(aqs_barrier_reset(copy));
	START_QUEUED(B, aqs_barrier_wait, self->barrier, nullptr);
	ASSERT_OK(aqs_barrier_wait(self->barrier, nullptr));
	trap_clear(trap);
	ASSERT_RETURNS(A, 0);
}

static sigjmp_buf jump_buffer;

static void jump_out_of_wait(int signal)
{
	siglongjmp(jump_buffer, 1);
}

static int wait_until_jump(aqs_barrier_t *barrier)
{
	MUST(signal(SIGURG, jump_out_of_wait) != SIG_ERR);
	return sigsetjmp(jump_buffer, true) ? ECANCELED : aqs_barrier_wait(barrier, nullptr);
}

TEST_F(party, abandoned_arrival_does_not_complete_a_round)
{
	complete_round(self->barrier, C);
	START_QUEUED(A, wait_until_jump, self->barrier);
	ASSERT_OK(syscall(SYS_tkill, actor_get_tid(A), SIGURG));
	ASSERT_RETURNS(A, ECANCELED);
	arrive_without_sleeping(A, self->barrier);
	CALL_EXPECT(C, EPIPE, aqs_barrier_wait, self->barrier, nullptr);
}

TEST_F(party, abandoned_arrival_wakes_sleeping_party)
{
	aqs_barrier_t *other = NEW(aqs_barrier_t);

	ASSERT_OK(aqs_barrier_init(other, 1));
	START_QUEUED(B, aqs_barrier_wait, self->barrier, nullptr);
	START_QUEUED(A, wait_until_jump, self->barrier);
	ASSERT_OK(syscall(SYS_tkill, actor_get_tid(A), SIGURG));
	ASSERT_RETURNS(A, ECANCELED);
	CALL_OK(A, aqs_barrier_wait, other, nullptr);
	ASSERT_RETURNS(B, EPIPE);
}

EMPTY_FIXTURE(mapping);
VARIANT(mapping, threads, nullptr, 0, DEATH_THREAD_EXIT);

/* The threads' party slots were assigned for the original, and the library cannot tell. */
TEST_F(mapping, copy_at_the_same_address_finds_its_parties)
{
	aqs_barrier_t *barrier = os_map(getpagesize(), true), saved;
	struct trap *trap;

	ASSERT_OK(aqs_barrier_init(barrier, 3));
	complete_round(barrier, C);
	saved = *barrier;
	ASSERT_EQ(barrier, mmap(barrier, getpagesize(), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	*barrier = saved;
	trap = arrive_without_sleeping(D, barrier);
	ASSERT_OK(aqs_barrier_status(barrier));
	ASSERT_OK(aqs_barrier_reset(barrier));
	trap_clear(trap);
	ASSERT_RETURNS(D, EPIPE);
}

TEST_MAIN
