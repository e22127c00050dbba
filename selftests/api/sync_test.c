// SPDX-License-Identifier: GPL-2.0-only
/*
 * The guarantees that aqs_sync_t gives to the callbacks in struct aqs_rules. The other suites test
 * the example synchronizers that are built on it.
 */
#include <stdckdint.h>

#include "fixture.h"

/* The value of attempt->behind in this thread's latest acquire callback. */
static thread_local bool last_behind;

/* A pool of tokens. */
struct pool {
	aqs_sync_t sync;
	bool closed;
	volatile int call_count;
};

static int try_take_tokens(struct aqs_attempt *attempt)
{
	struct pool *pool = (struct pool *)attempt->sync;
	uint64_t tokens = attempt->state;

	pool->call_count++;
	last_behind = attempt->behind;
	/* The library must discard this change unless the callback returns 0. */
	attempt->state -= attempt->arg;
	if (pool->closed)
		return ESHUTDOWN;
	return tokens < attempt->arg ? EBUSY : 0;
}

static int add_tokens(struct aqs_attempt *attempt)
{
	struct pool *pool = (struct pool *)attempt->sync;

	pool->call_count++;
	return ckd_add(&attempt->state, attempt->state, attempt->arg) ? ERANGE : 0;
}

static const struct aqs_rules rules = { try_take_tokens, add_tokens, .shared = true };

static int take_tokens(aqs_sync_t *sync, int count)
{
	return aqs_sync_acquire(sync, &rules, count);
}

FIXTURE(sync)
{
	struct pool *pool;
	aqs_sync_t *sync;
};

SETUP_WITH_ACTORS(sync)
{
	self->pool = NEW(struct pool);
	self->sync = &self->pool->sync;
	ASSERT_OK(aqs_sync_init(self->sync, 0, test_variant.flags));
}

VARIANTS(sync, with, nullptr);

TEST_F(sync, state_has_64_bits_and_changes_only_on_success)
{
	aqs_sync_t *sync = self->sync;

	ASSERT_OK(aqs_sync_init(sync, UINT64_MAX, test_variant.flags));
	ASSERT_RC(ERANGE, aqs_sync_release(sync, &rules, 5));
	ASSERT_EQ(UINT64_MAX, aqs_sync_state(sync));
	ASSERT_OK(aqs_sync_acquire(sync, &rules, UINT64_MAX - 1));
	ASSERT_RC(EBUSY, aqs_sync_tryacquire(sync, &rules, 2));
	ASSERT_RC(ETIMEDOUT, aqs_sync_acquire_until(sync, &rules, 2, AQS_IN_MS(1)));
	ASSERT_EQ(1, aqs_sync_state(sync));
}

static int try_take_slowly(struct aqs_attempt *attempt)
{
	usleep(1000);
	return try_take_tokens(attempt);
}

/* One attempt precedes the spin, and the first attempt within the spin exceeds its time limit. */
TEST_F(sync, spin_is_bounded_by_time)
{
	static const struct aqs_rules slow_rules = { try_take_slowly, add_tokens, .shared = true };

	ASSERT_RC(ETIMEDOUT, aqs_sync_acquire_until(self->sync, &slow_rules, 1, AQS_IN_MS(30)));
	ASSERT_GE(2, self->pool->call_count);
}

TEST_F(sync, one_release_wakes_consecutive_shared_waiters)
{
	for (int i = A; i <= C; i++)
		START_QUEUED(i, take_tokens, self->sync, 2);
	ASSERT_OK(aqs_sync_release(self->sync, &rules, 6));
	for (int i = A; i <= C; i++)
		ASSERT_RETURNS(i, 0);
	ASSERT_EQ(0, aqs_sync_state(self->sync));
}

TEST_F(sync, failed_try_waits_again)
{
	START_QUEUED(A, take_tokens, self->sync, 2);
	START_QUEUED(B, take_tokens, self->sync, 2);
	ASSERT_OK(aqs_sync_release(self->sync, &rules, 1));
	AWAIT(actor_is_blocked(A) && actor_is_blocked(B) && COUNT_WAITERS(self->sync) == 2);
	ASSERT_OK(aqs_sync_release(self->sync, &rules, 3));
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(B, 0);
}

TEST_F(sync, error_from_a_rule_reaches_every_waiter)
{
	START_QUEUED(A, take_tokens, self->sync, 1);
	START_QUEUED(B, take_tokens, self->sync, 1);
	self->pool->closed = true;
	ASSERT_OK(aqs_sync_release(self->sync, &rules, 0));
	ASSERT_RETURNS(A, ESHUTDOWN);
	ASSERT_RETURNS(B, ESHUTDOWN);
	ASSERT_RC(ESHUTDOWN, aqs_sync_tryacquire(self->sync, &rules, 0));
	ASSERT_EQ(0, COUNT_WAITERS(self->sync));
}

static bool is_new_acquirer_behind(struct pool *pool)
{
	MUST(!aqs_sync_acquire(&pool->sync, &rules, 0));
	return last_behind;
}

static int get_last_behind(void)
{
	return last_behind;
}

TEST_F(sync, behind_is_set_while_others_are_queued)
{
	struct pool *pool = self->pool;

	ASSERT_FALSE(is_new_acquirer_behind(pool));
	START_QUEUED(A, take_tokens, self->sync, 1);
	if (variant_is_fair())
		ASSERT_RC(true, is_new_acquirer_behind(pool));
	AWAIT(is_new_acquirer_behind(pool));
	ASSERT_BLOCKED(A);

	/* attempt->behind is false for a try, which barges, and for the head of the queue. */
	ASSERT_OK(aqs_sync_tryacquire(self->sync, &rules, 0));
	ASSERT_FALSE(last_behind);
	ASSERT_OK(aqs_sync_release(self->sync, &rules, 1));
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, false, get_last_behind);
	ASSERT_FALSE(is_new_acquirer_behind(pool));
}

static int run_rules(aqs_sync_t *sync)
{
	for (int i = 0; i < 5000; i++)
		MUST(!aqs_sync_release(sync, &rules, 1) && !aqs_sync_tryacquire(sync, &rules, 1));
	return 0;
}

TEST_F(sync, rules_run_one_at_a_time)
{
	for (int i = A; i <= C; i++)
		START(i, run_rules, self->sync);
	for (int i = A; i <= C; i++)
		ASSERT_RETURNS(i, 0);
	ASSERT_EQ(3 * 2 * 5000, self->pool->call_count);
	ASSERT_EQ(0, aqs_sync_state(self->sync));
}

static int try_take_fairly(struct aqs_attempt *attempt)
{
	return attempt->behind ? EBUSY : try_take_tokens(attempt);
}

static const struct aqs_rules fair_rules = { try_take_fairly, add_tokens, .shared = false };

static int modify_state_and_hang(struct aqs_attempt *attempt)
{
	if (!attempt->state)
		return EBUSY;
	attempt->state = 99;
	for (;;)
		pause();
}

static int hang_in_rule(aqs_sync_t *sync)
{
	static const struct aqs_rules hanging_rules = { modify_state_and_hang, add_tokens,
							.shared = false };

	return aqs_sync_acquire(sync, &hanging_rules, 0);
}

TEST_F(sync, survives_a_death_inside_a_rule)
{
	START_QUEUED(A, hang_in_rule, self->sync);
	START_QUEUED(B, take_tokens, self->sync, 1);
	ASSERT_OK(aqs_sync_release(self->sync, &rules, 1));
	ASSERT_BLOCKED(A);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	ASSERT_EQ(0, aqs_sync_state(self->sync));
}

TEST_F(sync, lease_of_dead_waiter_expires_immediately)
{
	/* On one CPU, SCHED_FIFO keeps the module's reaper from running before the next call. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	START_QUEUED(A, hang_in_rule, self->sync);
	ASSERT_OK(aqs_sync_release(self->sync, &rules, 1));
	ASSERT_BLOCKED(A);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_sync_acquire_until(self->sync, &fair_rules, 1, PAST));
}

TEST_F(sync, holder_death_does_not_change_state)
{
	ASSERT_OK(aqs_sync_release(self->sync, &rules, 1));
	CALL_OK(A, take_tokens, self->sync, 1);
	KILL_ACTOR(A);
	ASSERT_RC(EBUSY, aqs_sync_tryacquire(self->sync, &rules, 1));
}

TEST_MAIN
