// SPDX-License-Identifier: GPL-2.0-only
/*
 * Behaviour that all blocking operations share: the plain, try and _until calls, deadlines,
 * interrupts and dead waiters.
 */
#include "fixture.h"

#define TIME_MAX ((time_t)(~0ULL >> (65 - 8 * sizeof(time_t))))

FIXTURE(wait)
{
	void *object;
};

SETUP_WITH_ACTORS(wait)
{
	self->object = create_object();
	ASSERT_OK(type->make_unavailable(self->object));
}

ALL_TYPES(KIND_VARIANTS, wait);

TEST_F(wait, waiters_acquire_in_fifo_order)
{
	void *object = self->object;

	CALL_EXPECT(A, EBUSY, type->try_acquire, object);
	ASSERT_EQ(0, COUNT_WAITERS(object));
	START_QUEUED(A, type->acquire, object);
	START_QUEUED(B, type->acquire_until, object, nullptr);
	START_QUEUED(C, type->acquire_until, object, FUTURE);

	ASSERT_OK(type->make_available(object));
	for (int i = A; i <= C; i++) {
		ASSERT_RETURNS(i, 0);
		if (type->shared)
			continue;
		for (int later = i + 1; later <= C; later++)
			ASSERT_BLOCKED(later);
		ASSERT_EQ(C - i, COUNT_WAITERS(object));
		CALL_OK(i, type->release, object);
	}
	ASSERT_EQ(0, COUNT_WAITERS(object));
	CALL_OK(A, type->try_acquire, object);
}

static int acquire_with_timeout(void *object, int ms)
{
	struct timespec deadline;
	int rc;

	aqs_deadline_in_ms(&deadline, ms);
	errno = EDOM;
	rc = type->acquire_until(object, &deadline);
	MUST(errno == EDOM);
	MUST(os_is_deadline_reached(&deadline));
	return rc;
}

static const struct timespec *make_timespec(time_t seconds, long nanoseconds)
{
	struct timespec *deadline = NEW(struct timespec);

	*deadline = (struct timespec){ seconds, nanoseconds };
	return deadline;
}

TEST_F(wait, extreme_and_invalid_deadlines_are_handled)
{
	/* The second deadline is near the point where a 64-bit count of nanoseconds overflows. */
	const struct timespec *far_future[] = { make_timespec(TIME_MAX, NS_PER_SEC - 1),
						make_timespec(TIME_MAX / NS_PER_SEC + INT32_MAX - 2,
							      0),
						actors_make_deadline(INT64_MAX) };
	const struct timespec *past[] = { make_timespec(0, 0), make_timespec(-1, 0),
					  make_timespec(-TIME_MAX - 1, 0),
					  actors_make_deadline(INT64_MIN) };
	void *object = self->object;

	for (int ms = -1; ms <= 3; ms += 2)
		CALL_EXPECT(A, ETIMEDOUT, acquire_with_timeout, object, ms);
	for (int i = 0; i < ARRAY_SIZE(past); i++)
		CALL_EXPECT(A, ETIMEDOUT, type->acquire_until, object, past[i]);
	for (int i = 0; i < ARRAY_SIZE(far_future); i++) {
		START_QUEUED(A, type->acquire_until, object, far_future[i]);
		INTERRUPT_ACTOR(A);
	}
	CALL_EXPECT(A, EINVAL, type->acquire_until, object, make_timespec(0, NS_PER_SEC));
	CALL_EXPECT(A, EINVAL, type->acquire_until, object, make_timespec(TIME_MAX, -1));
	ASSERT_EQ(0, COUNT_WAITERS(object));

	/* An expired deadline has no effect if the call does not have to wait. */
	ASSERT_OK(type->make_available(object));
	CALL_OK(A, type->acquire_until, object, PAST);
}

TEST_F(wait, interrupt_ends_only_until_calls)
{
	void *object = self->object;

	START_QUEUED(A, type->acquire_until, object, nullptr);
	INTERRUPT_ACTOR(A);
	CALL_EXPECT(A, false, take_interrupt);
	ASSERT_EQ(0, COUNT_WAITERS(object));

	/* The interrupt flag is checked before the deadline. */
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	CALL_EXPECT(A, EINTR, type->acquire_until, object, PAST);
	CALL_EXPECT(A, false, take_interrupt);

	/* The plain and try calls ignore the flag and leave it set, whenever it was set. */
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	CALL_EXPECT(A, EBUSY, type->try_acquire, object);
	START_QUEUED(A, type->acquire, object);
	START_QUEUED(B, type->acquire, object);
	ASSERT_OK(aqs_interrupt(actor_get_id(B)));
	ASSERT_BLOCKED(B);
	ASSERT_OK(type->make_available(object));
	for (int i = A; i <= B; i++) {
		ASSERT_RETURNS(i, 0);
		CALL_OK(i, type->release, object);
	}
	CALL_EXPECT(B, true, take_interrupt);

	/* The flag is also checked before the object's state, except by a completed future. */
	CALL_EXPECT(A, type == &type_future ? 0 : EINTR, type->acquire_until, object, nullptr);
	CALL_EXPECT(A, type == &type_future, take_interrupt);
	CALL_OK(A, type->try_acquire, object);
}

TEST_F(wait, wait_does_not_consume_park_permit)
{
	START_QUEUED(A, type->acquire_until, self->object, nullptr);
	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	ASSERT_BLOCKED(A);
	INTERRUPT_ACTOR(A);

	START_QUEUED(A, type->acquire, self->object);
	ASSERT_OK(type->make_available(self->object));
	ASSERT_RETURNS(A, 0);
	CALL_OK(A, aqs_park, PAST);
	CALL_EXPECT(A, ETIMEDOUT, aqs_park, PAST);
}

/* Modelled on OpenJDK bug 8191483: adjacent waiters cancel at the same time. */
TEST_F(wait, adjacent_waiters_cancel_concurrently)
{
	void *object = self->object;

	for (int round = 0; round < 3; round++) {
		const struct timespec *deadline = actors_make_deadline(2);

		START(A, type->acquire_until, object, deadline);
		START(B, type->acquire_until, object, deadline);
		ASSERT_RETURNS(A, ETIMEDOUT);
		ASSERT_RETURNS(B, ETIMEDOUT);
		ASSERT_EQ(0, COUNT_WAITERS(object));

		START_QUEUED(A, type->acquire_until, object, nullptr);
		START_QUEUED(B, type->acquire_until, object, nullptr);
		ASSERT_OK(aqs_interrupt(actor_get_id(A)));
		INTERRUPT_ACTOR(B);
		ASSERT_RETURNS(A, EINTR);
		ASSERT_EQ(0, COUNT_WAITERS(object));
	}
	ASSERT_OK(type->make_available(object));
	CALL_OK(A, type->acquire_until, object, PAST);
}

TEST_F(wait, cancellation_does_not_lose_wake_up)
{
	void *object = self->object;

	START_QUEUED(A, type->acquire_until, object, nullptr);
	START_QUEUED(B, type->acquire, object);
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	ASSERT_OK(type->make_available(object));

	/* A may return either result, but neither the interrupt nor the wake-up is lost. */
	if (actor_wait_result(A) == EINTR) {
		CALL_EXPECT(A, false, take_interrupt);
	} else {
		ASSERT_RETURNS(A, 0);
		CALL_EXPECT(A, true, take_interrupt);
		CALL_OK(A, type->release, object);
	}
	ASSERT_RETURNS(B, 0);
}

FIXTURE(dead_waiter)
{
	void *object;
};

SETUP_WITH_ACTORS(dead_waiter)
{
	self->object = create_object();
	ASSERT_OK(type->make_unavailable(self->object));
}

ALL_TYPES(CAUSE_VARIANTS, dead_waiter);

TEST_F(dead_waiter, consumes_no_wake_up)
{
	void *object = self->object;

	START_QUEUED(A, type->acquire, object);
	START_QUEUED(B, type->acquire, object);
	KILL_ACTOR(A);
	ASSERT_BLOCKED(B);
	AWAIT(COUNT_WAITERS(object) == 1);

	START_QUEUED(A, type->acquire, object);
	ASSERT_OK(type->make_available(object));
	ASSERT_RETURNS(B, 0);
	if (type->shared) {
		ASSERT_RETURNS(A, 0);
		return;
	}

	/* The dead last waiter must not leave a handoff flag that would fail a fair acquire. */
	KILL_ACTOR(A);
	CALL_OK(B, type->release, object);
	ASSERT_OK(type->acquire_until(object, PAST));
	ASSERT_EQ(0, COUNT_WAITERS(object));
}

TEST_MAIN
