// SPDX-License-Identifier: GPL-2.0-only
/* Waiting for any of several objects. */
#include <sys/resource.h>

#include "fixture.h"

/* Two unavailable objects of the variant's type, and a struct aqs_choice for each. */
FIXTURE(any)
{
	struct aqs_choice *choices;
	void *objects[2];
	size_t *index;
};

SETUP_WITH_ACTORS(any)
{
	self->choices = actors_alloc(2 * sizeof(*self->choices));
	self->index = NEW(size_t);
	for (int i = 0; i < 2; i++) {
		self->objects[i] = create_object();
		ASSERT_OK(type->make_unavailable(self->objects[i]));
		self->choices[i] = type->make_choice(self->objects[i]);
	}
}

POLLABLE_TYPES(KIND_VARIANTS, any);

TEST_F(any, acquires_exactly_one_object)
{
	ASSERT_RC(EBUSY, aqs_trywait_any(self->choices, 2, self->index));
	ASSERT_EQ(2, *self->index);

	START_BLOCKED(A, aqs_wait_any, self->choices, 2, self->index);
	ASSERT_OK(type->make_available(self->objects[1]));
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(1, *self->index);
	ASSERT_RC(type->shared ? 0 : EBUSY, type->try_acquire(self->objects[1]));

	/* If both objects are available, it acquires the first and leaves the second available. */
	CALL_OK(A, type->release, self->objects[1]);
	ASSERT_OK(type->make_available(self->objects[0]));
	ASSERT_OK(aqs_wait_any_until(self->choices, 2, self->index, PAST));
	ASSERT_EQ(0, *self->index);
	ASSERT_OK(type->try_acquire(self->objects[1]));
}

TEST_F(any, unsuccessful_waiter_keeps_waiting)
{
	int winner;

	START_BLOCKED(A, aqs_wait_any, self->choices, 2, self->index);
	START_BLOCKED(B, aqs_wait_any_until, self->choices, 2, NEW(size_t), FUTURE);
	ASSERT_OK(type->make_available(self->objects[0]));
	AWAIT(actor_is_done(A) || actor_is_done(B));
	winner = actor_is_done(A) ? A : B;
	ASSERT_RETURNS(winner, 0);
	if (!type->shared) {
		ASSERT_BLOCKED(A + B - winner);
		CALL_OK(winner, type->release, self->objects[0]);
	}
	ASSERT_RETURNS(A + B - winner, 0);
}

FIXTURE(mixed)
{
	struct aqs_choice *choices;
	aqs_sem_t *sem;
	aqs_latch_t *latch;
	aqs_future_t *future;
	aqs_queue_t *queue;
	uint64_t *data;
	size_t *index;
};

SETUP_WITH_ACTORS(mixed)
{
	struct aqs_choice *choices = actors_alloc(4 * sizeof(*choices));

	self->choices = choices;
	self->sem = NEW(aqs_sem_t);
	self->latch = NEW(aqs_latch_t);
	self->future = NEW(aqs_future_t);
	self->queue = actors_alloc(aqs_queue_bytes(1, sizeof(uint64_t)));
	self->data = NEW(uint64_t);
	self->index = NEW(size_t);
	ASSERT_OK(aqs_sem_init(self->sem, 1, 0));
	ASSERT_OK(aqs_latch_init(self->latch, 1));
	ASSERT_OK(aqs_queue_init(self->queue, 1, sizeof(uint64_t), 0));
	choices[0] = (struct aqs_choice){ AQS_CHOOSE_SEM, 2, self->sem, nullptr };
	choices[1] = (struct aqs_choice){ AQS_CHOOSE_LATCH, 0, self->latch, nullptr };
	choices[2] = (struct aqs_choice){ AQS_CHOOSE_FUTURE, 0, self->future, self->data };
	choices[3] = (struct aqs_choice){ AQS_CHOOSE_TAKE, 0, self->queue, self->data };
}

KIND_VARIANTS(mixed, with, nullptr, 0);

TEST_F(mixed, returns_result_of_chosen_operation)
{
	uint64_t item = 42;

	START_BLOCKED(A, aqs_wait_any, self->choices, 4, self->index);
	ASSERT_OK(aqs_queue_put(self->queue, &item));
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(3, *self->index);
	ASSERT_EQ(42, *self->data);

	START_BLOCKED(A, aqs_wait_any, self->choices, 4, self->index);
	ASSERT_OK(aqs_future_fail(self->future, 7));
	ASSERT_RETURNS(A, EREMOTE);
	ASSERT_EQ(2, *self->index);
	ASSERT_EQ(7, *self->data);

	CALL_OK(B, aqs_latch_join, self->latch);
	START_BLOCKED(A, aqs_wait_any, self->choices, 2, self->index);
	KILL_ACTOR(B);
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_EQ(1, *self->index);
	ASSERT_OK(aqs_sem_tryacquire(self->sem, 1));
}

TEST_F(mixed, handles_deadlines_interrupts_and_signals)
{
	const struct timespec *deadline = actors_make_deadline(5);

	ASSERT_RC(ETIMEDOUT, aqs_wait_any_until(self->choices, 4, self->index, deadline));
	ASSERT_TRUE(os_is_deadline_reached(deadline));
	ASSERT_EQ(4, *self->index);

	*self->index = 0;
	START_BLOCKED(A, aqs_wait_any_until, self->choices, 4, self->index,
		      actors_make_deadline(INT64_MAX));
	actor_signal(A, SIGUSR1, nullptr);
	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	ASSERT_BLOCKED(A);
	INTERRUPT_ACTOR(A);
	ASSERT_EQ(4, *self->index);
	CALL_EXPECT(A, false, take_interrupt);
	CALL_OK(A, aqs_park, PAST);

	START_BLOCKED(A, aqs_wait_any, self->choices, 4, self->index);
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	ASSERT_BLOCKED(A);
	actor_block_in_handler(A);
	ASSERT_OK(aqs_latch_count_down(self->latch));
	actor_resume(A);
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, EINTR, aqs_wait_any_until, self->choices, 4, self->index, nullptr);
}

TEST_F(mixed, dead_waiter_acquires_nothing)
{
	START_BLOCKED(A, aqs_wait_any, self->choices, 4, self->index);
	START_BLOCKED(B, aqs_wait_any, self->choices, 4, self->index);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_sem_release(self->sem, 1));
	ASSERT_RETURNS(B, 0);
}

TEST_F(mixed, invalid_choices_return_einval)
{
	self->choices[1].kind = AQS_CHOOSE_RESERVE + 1;
	ASSERT_RC(EINVAL, aqs_wait_any(self->choices, 4, self->index));
	ASSERT_RC(EINVAL, aqs_wait_any(self->choices, 0, self->index));
	self->choices[0].n = -1;
	ASSERT_RC(EINVAL, aqs_wait_any(self->choices, 1, self->index));
}

TEST_F(mixed, max_choices_need_no_descriptors)
{
	struct aqs_choice *choices = actors_alloc((AQS_MAX_CHOICES + 1) * sizeof(*choices));

	for (int i = 0; i <= AQS_MAX_CHOICES; i++)
		choices[i] = type_future.make_choice(NEW(aqs_future_t));
	ASSERT_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }));
	ASSERT_RC(EOVERFLOW, aqs_wait_any(choices, AQS_MAX_CHOICES + 1, self->index));
	START_BLOCKED(A, aqs_wait_any, choices, AQS_MAX_CHOICES, self->index);
	ASSERT_OK(aqs_future_complete(choices[AQS_MAX_CHOICES - 1].object, 0));
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(AQS_MAX_CHOICES - 1, *self->index);
}

TEST_MAIN
