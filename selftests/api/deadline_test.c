// SPDX-License-Identifier: GPL-2.0-only
/* The flags that aqs_make_deadline() adds to a deadline, with every blocking call. */
#include "fixture.h"

static const struct timespec *make_deadline(const struct timespec *time, unsigned int flags)
{
	return aqs_make_deadline(NEW(struct timespec), time, flags);
}

static const struct timespec *make_realtime_deadline(int64_t ms)
{
	int64_t ns = os_get_time_ns(CLOCK_REALTIME) + ms * NS_PER_MS;

	return make_deadline(&(struct timespec){ ns / NS_PER_SEC, ns % NS_PER_SEC }, AQS_REALTIME);
}

/* The calls that type.h does not cover.  They need no more than the members below. */

struct monitor {
	aqs_mutex_t mutex;
	aqs_cond_t cond;
};

static int keep_zeroed(void *object, unsigned int flags)
{
	return 0;
}

static int wait_on_monitor(void *object, const struct timespec *deadline)
{
	struct monitor *monitor = object;
	int rc = aqs_mutex_lock(&monitor->mutex) ?:
			 aqs_cond_wait_until(&monitor->cond, &monitor->mutex, deadline);

	MUST(!aqs_mutex_unlock(&monitor->mutex));
	return rc;
}

static int signal_monitor(void *monitor)
{
	return aqs_cond_signal(&((struct monitor *)monitor)->cond);
}

static int init_barrier(void *barrier, unsigned int flags)
{
	return aqs_barrier_init(barrier, 2);
}

static int mend_and_arrive_until(void *barrier, const struct timespec *deadline)
{
	return aqs_barrier_mend(barrier) ?: aqs_barrier_wait_until(barrier, nullptr, deadline);
}

static int arrive_at_barrier(void *barrier)
{
	return aqs_barrier_wait(barrier, nullptr);
}

static int wait_for_any_until(void *future, const struct timespec *deadline)
{
	size_t index;

	return aqs_wait_any_until(&(struct aqs_choice){ .kind = AQS_CHOOSE_FUTURE,
							.object = future },
				  1, &index, deadline);
}

static int complete_future(void *future)
{
	return aqs_future_complete(future, 0);
}

static int park_until(void *unused, const struct timespec *deadline)
{
	return aqs_park(deadline);
}

static int unpark_actor(void *unused)
{
	return aqs_unpark(actor_get_id(A));
}

#define WAIT_TYPE(name, init_function, wait_function, wake_function)        \
	static const struct type name = { .init = (init_function),          \
					  .acquire_until = (wait_function), \
					  .make_available = (wake_function) }

WAIT_TYPE(type_cond, keep_zeroed, wait_on_monitor, signal_monitor);
WAIT_TYPE(type_barrier, init_barrier, mend_and_arrive_until, arrive_at_barrier);
WAIT_TYPE(type_any, keep_zeroed, wait_for_any_until, complete_future);
WAIT_TYPE(type_park, keep_zeroed, park_until, unpark_actor);

FIXTURE(flags)
{
	void *object;
};

SETUP_WITH_ACTORS(flags)
{
	self->object = create_object();
	if (type->make_unavailable)
		ASSERT_OK(type->make_unavailable(self->object));
}

KIND_VARIANTS(flags, mutex, &type_mutex, 0);
KIND_VARIANTS(flags, cond, &type_cond, 0);
KIND_VARIANTS(flags, barrier, &type_barrier, 0);
KIND_VARIANTS(flags, any, &type_any, 0);
KIND_VARIANTS(flags, park, &type_park, 0);
KIND_VARIANTS(flags, sem, &type_sem, 0);
KILL_VARIANT(flags, fair_mutex, &type_mutex, AQS_FAIR);
KILL_VARIANT(flags, wrlock, &type_wrlock, 0);
KILL_VARIANT(flags, rdlock, &type_rdlock, 0);
KILL_VARIANT(flags, fair_undo, &type_undo, AQS_FAIR);
KILL_VARIANT(flags, latch, &type_latch, 0);
KILL_VARIANT(flags, future, &type_future, 0);
KILL_VARIANT(flags, take, &type_take, 0);
KILL_VARIANT(flags, receive, &type_receive, 0);
KILL_VARIANT(flags, put, &type_put, 0);
KILL_VARIANT(flags, sync_lock, &type_sync_lock, 0);

TEST_F(flags, handler_ends_wait_unless_it_restarts)
{
	const struct timespec *deadline = make_deadline(nullptr, AQS_END_ON_SIGNAL);
	void *object = self->object;

	/* SIGUSR2 has SA_RESTART, and SIGUSR1 does not. */
	START_BLOCKED(A, type->acquire_until, object, deadline);
	actor_signal(A, SIGUSR2, nullptr);
	ASSERT_RETURNS(A, EINTR);

	START_BLOCKED(A, type->acquire_until, object, make_deadline(deadline, AQS_RESTART));
	actor_signal(A, SIGUSR2, nullptr);
	ASSERT_BLOCKED(A);
	actor_signal(A, SIGUSR1, nullptr);
	ASSERT_RETURNS(A, EINTR);
	CALL_EXPECT(A, false, take_interrupt);
	if (type->count_waiters)
		ASSERT_EQ(0, COUNT_WAITERS(object));

	START_BLOCKED(A, type->acquire_until, object, deadline);
	if (variant_has_processes()) {
		actor_stop(A);
		actor_resume(A);
		ASSERT_BLOCKED(A);
	}
	ASSERT_OK(type->make_available(object));
	ASSERT_RETURNS(A, 0);
}

TEST_F(flags, timed_wait_can_ignore_interrupts)
{
	void *object = self->object;

	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	CALL_EXPECT(A, ETIMEDOUT, type->acquire_until, object,
		    make_deadline(actors_make_deadline(2), AQS_NO_INTERRUPT));

	/* A signal that ends the wait leaves the interrupt flag set too. */
	START_BLOCKED(A, type->acquire_until, object,
		      make_deadline(FUTURE, AQS_NO_INTERRUPT | AQS_END_ON_SIGNAL));
	actor_signal(A, SIGUSR1, nullptr);
	ASSERT_RETURNS(A, EINTR);
	CALL_EXPECT(A, true, take_interrupt);

	START_BLOCKED(A, type->acquire_until, object, make_deadline(FUTURE, AQS_NO_INTERRUPT));
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	ASSERT_BLOCKED(A);
	ASSERT_OK(type->make_available(object));
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, true, take_interrupt);
}

TEST_F(flags, deadline_can_be_on_the_realtime_clock)
{
	int64_t start_ns = os_get_time_ns(CLOCK_REALTIME);

	CALL_EXPECT(A, ETIMEDOUT, type->acquire_until, self->object, make_realtime_deadline(3));
	ASSERT_GE(os_get_time_ns(CLOCK_REALTIME), start_ns + 3 * NS_PER_MS);
	START_BLOCKED(A, type->acquire_until, self->object, make_realtime_deadline(3600000));
	INTERRUPT_ACTOR(A);
}

FIXTURE(mutex)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(mutex)
{
	self->mutex = NEW(aqs_mutex_t);
	ASSERT_OK(aqs_mutex_lock(self->mutex));
}

TEST_F(mutex, restarted_wait_keeps_its_queue_position)
{
	START_QUEUED(A, aqs_mutex_lock_until, self->mutex,
		     make_deadline(nullptr, AQS_END_ON_SIGNAL | AQS_RESTART));
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	actor_signal(A, SIGUSR2, nullptr);
	ASSERT_BLOCKED(A);
	actor_stop(A);
	actor_resume(A);
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_mutex_unlock(self->mutex));
	ASSERT_RETURNS(A, 0);
	ASSERT_BLOCKED(B);
}

TEST_F(mutex, release_during_the_handler_is_not_lost)
{
	START_QUEUED(A, aqs_mutex_lock_until, self->mutex,
		     make_deadline(nullptr, AQS_END_ON_SIGNAL));
	actor_block_in_handler(A);
	ASSERT_OK(aqs_mutex_unlock(self->mutex));
	actor_resume(A);
	ASSERT_RETURNS(A, 0);
}

TEST_F(mutex, invalid_time_or_flags_are_rejected)
{
	const struct timespec unnormalized[] = { { 0, -1 },
						 { 0, NS_PER_SEC },
						 { 0, 2 * NS_PER_SEC - 2 },
						 { 0, 2 - 2 * NS_PER_SEC },
						 { 0, LONG_MIN } };

	for (size_t i = 0; i < ARRAY_SIZE(unnormalized); i++) {
		ASSERT_RC(EINVAL, aqs_mutex_lock_until(self->mutex, &unnormalized[i]));
		ASSERT_RC(EINVAL, aqs_park(AQS_DEADLINE(&unnormalized[i], AQS_NO_INTERRUPT)));
	}
	ASSERT_RC(EINVAL, aqs_park(AQS_DEADLINE(nullptr, AQS_FAIR)));
	ASSERT_RC(EINVAL, aqs_park(AQS_DEADLINE(AQS_DEADLINE(nullptr, 0x1000), 0)));
	ASSERT_RC(ETIMEDOUT, aqs_park(AQS_DEADLINE(&((struct timespec){ 0, NS_PER_SEC - 1 }), 0)));
}

TEST_MAIN
