// SPDX-License-Identifier: GPL-2.0-only
/*
 * A byte copy of an object has the original's id, so a holder scan tells the two apart by the
 * holder's mappings. Here the test's own process holds the original while it changes its mappings.
 */
#include "fixture.h"
#include "mapping_load.h"

/* Each round has about an even chance to find the address space's lock busy. */
static constexpr int ROUND_COUNT = 30;
static constexpr int PAUSE_NS = 200'000;

static atomic_int change_count;
static atomic_bool stop;

static void start_changing_mappings(void)
{
	actor_spawn(E, false);
	START(E, protect_repeatedly, &change_count, &stop, PAUSE_NS);
	MUST(WAIT_UNTIL(change_count));
}

FIXTURE(hold)
{
	void *copy;
	char initial_state[OBJECT_SIZE];
};

/* The initial state counts a dead holder, so that each acquisition of the copy needs a scan. */
SETUP_WITH_ACTORS(hold)
{
	void *original = os_map(OBJECT_SIZE, true);

	self->copy = os_map(OBJECT_SIZE, true);
	ASSERT_OK(type->init(original, 0));
	CALL_OK(A, type->acquire, original);
	KILL_ACTOR(A);
	memcpy(self->initial_state, original, OBJECT_SIZE);
	ASSERT_TRUE(AQS_HELD(type->acquire(original)));
	actor_spawn(B, true);
	start_changing_mappings();
}

KILL_VARIANT(hold, rdlock, &type_rdlock, 0);
KILL_VARIANT(hold, undo, &type_undo, 0);

TEST_F(hold, does_not_block_a_waiter_for_the_copy)
{
	const struct type *rival_type = type == &type_rdlock ? &type_wrlock : type;

	for (int round = 0; round < ROUND_COUNT; round++) {
		memcpy(self->copy, self->initial_state, OBJECT_SIZE);
		ASSERT_TRUE(AQS_HELD(CALL(B, rival_type->acquire, self->copy)));
		CALL_OK(B, rival_type->release, self->copy);
		os_sleep_ns(round * PAUSE_NS / 8);
	}
}

EMPTY_FIXTURE(party);

TEST_F(party, is_failed_only_by_a_reset_of_its_own_barrier)
{
	aqs_barrier_t *original = os_map(sizeof(*original), true);
	aqs_barrier_t *copy = os_map(sizeof(*copy), true);

	ASSERT_OK(aqs_barrier_init(original, 2));
	actor_spawn(B, true);
	actor_spawn(A, false);
	start_changing_mappings();
	for (int round = 0; round < ROUND_COUNT; round++) {
		START_QUEUED(A, aqs_barrier_wait, original, nullptr);
		*copy = *original;
		CALL_OK(B, aqs_barrier_reset, copy);
		CALL_OK(B, aqs_barrier_wait, original, nullptr);
		ASSERT_RETURNS(A, 0);

		START_QUEUED(A, aqs_barrier_wait, original, nullptr);
		CALL_OK(B, aqs_barrier_reset, original);
		ASSERT_RETURNS(A, EPIPE);
	}
}

TEST_F(party, at_a_copy_does_not_replace_a_dead_party)
{
	aqs_barrier_t *original = os_map(sizeof(*original), true);
	aqs_barrier_t *copy = os_map(sizeof(*copy), true);

	ASSERT_OK(aqs_barrier_init(original, 2) ?: aqs_barrier_status(original));
	*copy = *original;
	actor_spawn(B, true);
	actor_spawn(A, false);
	START_QUEUED(A, aqs_barrier_wait, copy, nullptr);
	start_changing_mappings();
	for (int round = 0; round < ROUND_COUNT; round++) {
		START_QUEUED(C, aqs_barrier_wait, original, nullptr);
		KILL_ACTOR(C);
		CALL_EXPECT(B, EPIPE, aqs_barrier_wait, original, nullptr);
		CALL_OK(B, aqs_barrier_reset, original);
	}
}

TEST_MAIN
