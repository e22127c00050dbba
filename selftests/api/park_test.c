// SPDX-License-Identifier: GPL-2.0-only
/* Thread ids, park, unpark, interrupts and deadlines. */
#include <pthread.h>

#include "fixture.h"

EMPTY_FIXTURE(park);
KIND_VARIANTS(park, with, nullptr, 0);

TEST_F(park, thread_ids_are_nonzero_unique_and_stable)
{
	aqs_thread_t id = aqs_self(), dead_id = actor_get_id(A);

	ASSERT_NE(0, id);
	ASSERT_NE(0, dead_id);
	ASSERT_NE(id, dead_id);
	ASSERT_OK(aqs_init());
	ASSERT_EQ(id, aqs_self());
	KILL_ACTOR(A);
	ASSERT_NE(dead_id, actor_get_id(A));
}

TEST_F(park, unpark_wakes_only_its_target)
{
	START_BLOCKED(A, aqs_park, nullptr);
	START_BLOCKED(B, aqs_park, FUTURE);
	ASSERT_OK(aqs_unpark(actor_get_id(B)));
	ASSERT_RETURNS(B, 0);
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, ETIMEDOUT, aqs_park, PAST);
}

TEST_F(park, permits_do_not_accumulate)
{
	for (int i = 0; i < 3; i++)
		ASSERT_OK(aqs_unpark(actor_get_id(A)));
	CALL_OK(A, aqs_park, nullptr);
	CALL_EXPECT(A, ETIMEDOUT, aqs_park, PAST);

	ASSERT_OK(aqs_unpark(aqs_self()));
	ASSERT_OK(aqs_park(nullptr));
}

TEST_F(park, deadline_is_validated_and_never_early)
{
	const struct timespec *deadline = actors_make_deadline(10);

	ASSERT_RC(ETIMEDOUT, aqs_park(deadline));
	ASSERT_TRUE(os_is_deadline_reached(deadline));
	ASSERT_RC(ETIMEDOUT, aqs_park(AQS_IN_MS(INT64_MIN)));
	ASSERT_RC(EINVAL, aqs_park(&(struct timespec){ 0, NS_PER_SEC }));
	START_BLOCKED(A, aqs_park, actors_make_deadline(INT64_MAX));
}

TEST_F(park, park_does_not_clear_interrupt_flag)
{
	START_BLOCKED(A, aqs_park, nullptr);
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	ASSERT_RETURNS(A, EINTR);
	CALL_EXPECT(A, EINTR, aqs_park, nullptr);
	CALL_EXPECT(A, true, take_interrupt);
	CALL_EXPECT(A, ETIMEDOUT, aqs_park, PAST);
}

TEST_F(park, interrupt_is_one_sticky_flag)
{
	ASSERT_FALSE(aqs_is_interrupted());
	aqs_interrupt_self();
	ASSERT_OK(aqs_interrupt(aqs_self()));
	ASSERT_TRUE(aqs_is_interrupted());
	ASSERT_TRUE(aqs_is_interrupted());
	CALL_EXPECT(A, false, take_interrupt);
	ASSERT_TRUE(aqs_clear_interrupt());
	ASSERT_FALSE(aqs_clear_interrupt());
	ASSERT_FALSE(aqs_is_interrupted());
}

static aqs_thread_t target;

static void unpark_target(void)
{
	MUST(!aqs_unpark(target));
}

static void interrupt_target(void)
{
	MUST(!aqs_interrupt(target));
}

static void unpark_self(void)
{
	MUST(!aqs_unpark(aqs_self()));
}

TEST_F(park, signal_handler_may_unpark_and_interrupt)
{
	target = actor_get_id(B);
	START_BLOCKED(A, aqs_park, nullptr);
	START_BLOCKED(B, aqs_park, nullptr);
	actor_signal(A, SIGUSR1, unpark_target);
	ASSERT_RETURNS(B, 0);
	START_BLOCKED(B, aqs_park, nullptr);
	actor_signal(A, SIGUSR2, interrupt_target);
	ASSERT_RETURNS(B, EINTR);
	ASSERT_BLOCKED(A);

	actor_signal(A, SIGUSR2, unpark_self);
	ASSERT_RETURNS(A, 0);
	START_BLOCKED(A, aqs_park, nullptr);
	actor_signal(A, SIGUSR2, aqs_interrupt_self);
	ASSERT_RETURNS(A, EINTR);
}

static int run_ping_pong(const aqs_thread_t *other, bool goes_first)
{
	for (int i = 0; i < 1000; i++) {
		MUST(!goes_first || !aqs_unpark(*other));
		MUST(!aqs_park(nullptr));
		MUST(goes_first || !aqs_unpark(*other));
	}
	return aqs_park(PAST);
}

TEST_F(park, ping_pong_loses_no_permit)
{
	aqs_thread_t *ids = actors_alloc(2 * sizeof(*ids));

	ids[A] = actor_get_id(A);
	ids[B] = actor_get_id(B);
	START(A, run_ping_pong, &ids[B], true);
	CALL_EXPECT(B, ETIMEDOUT, run_ping_pong, &ids[A], false);
	ASSERT_RETURNS(A, ETIMEDOUT);
}

EMPTY_FIXTURE(dead_thread);
CAUSE_VARIANTS(dead_thread, by, nullptr, 0);

TEST_F(dead_thread, cannot_be_woken)
{
	aqs_thread_t id = actor_get_id(A);

	START_BLOCKED(A, aqs_park, nullptr);
	KILL_ACTOR(A);
	ASSERT_RC(ESRCH, aqs_unpark(id));
	ASSERT_RC(ESRCH, aqs_interrupt(id));
}

EMPTY_FIXTURE(user);

static int switch_to_nobody_user(void)
{
	return setuid(65534) ? errno : 0;
}

static int wake_thread(const aqs_thread_t *thread, bool interrupt)
{
	return interrupt ? aqs_interrupt(*thread) : aqs_unpark(*thread);
}

TEST_F(user, unpark_and_interrupt_require_permission_to_signal)
{
	aqs_thread_t *id = NEW(aqs_thread_t);

	if (geteuid())
		SKIP(return, "needs root");
	*id = aqs_self();
	CALL_OK(A, switch_to_nobody_user);
	CALL_EXPECT(A, EPERM, wake_thread, id, false);
	CALL_EXPECT(A, EPERM, wake_thread, id, true);
	ASSERT_RC(ETIMEDOUT, aqs_park(PAST));

	*id = actor_get_id(B);
	CALL_OK(B, switch_to_nobody_user);
	CALL_OK(A, wake_thread, id, false);
	CALL_OK(B, aqs_park, nullptr);
}

static void handle_signal(int signal)
{
	aqs_interrupt_self();
}

TEST(interrupt_before_first_use_is_kept)
{
	aqs_mutex_t mutex = {};

	signal(SIGUSR1, handle_signal);
	raise(SIGUSR1);
	ASSERT_TRUE(aqs_is_interrupted());
	ASSERT_RC(EINTR, aqs_park(nullptr));
	ASSERT_RC(EINTR, aqs_mutex_lock_until(&mutex, nullptr));
	ASSERT_FALSE(aqs_is_interrupted());
}

TEST(deadline_in_ms_is_normalized_and_saturates)
{
	struct timespec deadline;

	for (int64_t ms = 0; ms < 3000; ms += 333) {
		int64_t before = os_get_time_ns(CLOCK_MONOTONIC), ns;

		ASSERT_EQ(&deadline, aqs_deadline_in_ms(&deadline, ms));
		ASSERT_LT(deadline.tv_nsec, NS_PER_SEC);
		ns = deadline.tv_sec * NS_PER_SEC + deadline.tv_nsec - ms * NS_PER_MS;
		ASSERT_LE(before, ns);
		ASSERT_LE(ns, os_get_time_ns(CLOCK_MONOTONIC));
	}
	ASSERT_GE(AQS_IN_MS(INT64_MAX)->tv_sec, INT32_MAX);
	ASSERT_LE(AQS_IN_MS(INT64_MIN)->tv_sec, 0);
}

TEST_MAIN
