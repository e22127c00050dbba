// SPDX-License-Identifier: GPL-2.0-only
/* Unparking a thread that still spins in aqs_park(), and so has a park slot. */
#include "fixture.h"
#include "trap.h"

FIXTURE(spinning)
{
	struct trap *trap;
	aqs_thread_t id;
};

/* Thread A is paused at its first read of the clock, which is inside the spin. */
SETUP_WITH_ACTORS(spinning)
{
	self->trap = trap_set(A, TRAP_CLOCK);
	self->id = actor_get_id(A);
	START(A, aqs_park, nullptr);
	ASSERT_TRUE(trap_wait_until_hit(self->trap));
}

VARIANT(spinning, thread, nullptr, 0, DEATH_THREAD_EXIT);

static int unpark_thread(const aqs_thread_t *id)
{
	return aqs_unpark(*id);
}

TEST_F(spinning, unpark_sends_no_request)
{
	struct trap *request = trap_set(B, AQS_IOC_UNPARK);

	trap_clear(request);
	CALL_OK(B, unpark_thread, &self->id);
	ASSERT_FALSE(atomic_load(&request->hit));
	trap_clear(self->trap);
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, ETIMEDOUT, aqs_park, PAST);
}

TEST_F(spinning, permits_do_not_accumulate)
{
	CALL_OK(B, unpark_thread, &self->id);
	CALL_OK(B, unpark_thread, &self->id);
	trap_clear(self->trap);
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, ETIMEDOUT, aqs_park, PAST);
}

TEST_F(spinning, interrupt_keeps_the_permit)
{
	CALL_OK(B, unpark_thread, &self->id);
	ASSERT_OK(aqs_interrupt(self->id));
	trap_clear(self->trap);
	ASSERT_RETURNS(A, EINTR);
	CALL_EXPECT(A, true, take_interrupt);
	CALL_OK(A, aqs_park, PAST);
}

TEST_F(spinning, forked_child_does_not_use_its_copy_of_the_slot)
{
	actor_spawn(B, true);
	CALL_OK(B, unpark_thread, &self->id);
	trap_clear(self->trap);
	ASSERT_RETURNS(A, 0);
}

TEST_F(spinning, free_slot_is_not_a_thread)
{
	ASSERT_OK(aqs_init());
	for (aqs_thread_t id = 0; id < 64; id++)
		ASSERT_RC(ESRCH, aqs_unpark(id));
	trap_clear(self->trap);
	ASSERT_BLOCKED(A);
}

TEST_MAIN
