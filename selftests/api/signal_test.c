// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waiters that run a signal handler or are stopped. cond_test.c and barrier_test.c cover the same
 * for their types.
 */
#include "fixture.h"

FIXTURE(signal)
{
	void *object;
};

SETUP_WITH_ACTORS(signal)
{
	self->object = create_object();
	ASSERT_OK(type->make_unavailable(self->object));
}

ALL_TYPES(KIND_VARIANTS, signal);

TEST_F(signal, signal_ends_wait_only_if_handler_interrupts)
{
	void *object = self->object;

	START_QUEUED(A, type->acquire_until, object, FUTURE);
	START_QUEUED(B, type->acquire, object);
	for (int i = A; i <= B; i++) {
		actor_signal(i, SIGUSR1, nullptr);
		ASSERT_BLOCKED(i);
		actor_signal(i, SIGUSR2, nullptr);
		ASSERT_BLOCKED(i);
		actor_signal(i, variant_is_fair() ? SIGUSR1 : SIGUSR2, aqs_interrupt_self);
	}
	ASSERT_RETURNS(A, EINTR);
	ASSERT_BLOCKED(B);
	ASSERT_EQ(1, COUNT_WAITERS(object));

	/* An interrupt or a release that occurs during the handler is not lost. */
	START_QUEUED(A, type->acquire_until, object, nullptr);
	actor_block_in_handler(A);
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	actor_resume(A);
	ASSERT_RETURNS(A, EINTR);

	actor_block_in_handler(B);
	ASSERT_OK(type->make_available(object));
	actor_resume(B);
	ASSERT_RETURNS(B, 0);
	CALL_EXPECT(B, true, take_interrupt);
}

TEST_F(signal, suspended_waiter_is_skipped_and_keeps_queue_position)
{
	void *object = self->object;

	for (int i = A; i <= C; i++)
		START_QUEUED(i, type->acquire, object);
	if (variant_has_processes())
		actor_stop(A);
	else
		actor_block_in_handler(A);
	ASSERT_EQ(3, COUNT_WAITERS(object));

	ASSERT_OK(type->make_available(object));
	ASSERT_RETURNS(B, 0);
	actor_resume(A);
	if (!type->shared) {
		ASSERT_BLOCKED(A);
		CALL_OK(B, type->release, object);
		ASSERT_RETURNS(A, 0);
		ASSERT_BLOCKED(C);
		CALL_OK(A, type->release, object);
	}
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(C, 0);
}

TEST_F(signal, suspended_waiter_does_not_block_new_acquirer)
{
	void *object = self->object;

	START_QUEUED(A, type->acquire, object);
	actor_block_in_handler(A);
	ASSERT_OK(type->make_available(object));
	ASSERT_OK(type->acquire(object));
	ASSERT_OK(type->release(object));
	actor_resume(A);
	ASSERT_RETURNS(A, 0);
}

FIXTURE(timed)
{
	void *object;
};

SETUP_WITH_ACTORS(timed)
{
	self->object = create_object();
	ASSERT_OK(type->make_unavailable(self->object));
}

KILL_VARIANT(timed, mutex, &type_mutex, 0);
KILL_VARIANT(timed, sem, &type_sem, 0);
KILL_VARIANT(timed, take, &type_take, 0);
KILL_VARIANT(timed, sync_lock, &type_sync_lock, 0);

TEST_F(timed, signals_do_not_move_deadline)
{
	const struct timespec *deadline = actors_make_deadline(100);

	START(A, type->acquire_until, self->object, deadline);
	AWAIT((actor_signal(A, SIGUSR1, nullptr), actor_is_done(A)));
	ASSERT_RETURNS(A, ETIMEDOUT);
	ASSERT_TRUE(os_is_deadline_reached(deadline));
}

TEST_F(timed, deadline_expires_while_waiter_is_stopped)
{
	const struct timespec *deadline;

	actor_spawn(A, true);
	deadline = actors_make_deadline(100);
	actor_is_blocked(START(A, type->acquire_until, self->object, deadline));
	actor_stop(A);
	AWAIT(os_is_deadline_reached(deadline));
	actor_resume(A);
	ASSERT_RETURNS(A, ETIMEDOUT);
	ASSERT_EQ(0, COUNT_WAITERS(self->object));
}

TEST_F(timed, killed_stopped_waiter_is_dequeued)
{
	START_QUEUED(A, type->acquire, self->object);
	START_QUEUED(B, type->acquire, self->object);
	actor_stop(A);
	KILL_ACTOR(A);
	AWAIT(COUNT_WAITERS(self->object) == 1);
	ASSERT_OK(type->make_available(self->object));
	ASSERT_RETURNS(B, 0);
}

TEST_MAIN
