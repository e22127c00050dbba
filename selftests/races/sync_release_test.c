// SPDX-License-Identifier: GPL-2.0-only
/* A thread begins to wait for a user-defined synchronizer while a release rule is running. */
#include "fixture.h"
#include "trap.h"

static int wait_for_open_state(struct aqs_attempt *attempt)
{
	return attempt->state ? 0 : EBUSY;
}

static int park_and_open(struct aqs_attempt *attempt)
{
	attempt->state = 1;
	return aqs_park(nullptr);
}

static const struct aqs_rules rules = { .acquire = wait_for_open_state, .release = park_and_open };

static int acquire_sync(aqs_sync_t *sync)
{
	return aqs_sync_acquire(sync, &rules, 0);
}

static int release_sync(aqs_sync_t *sync)
{
	return aqs_init() ?: aqs_sync_release(sync, &rules, 0);
}

EMPTY_FIXTURE(sync);
KIND_VARIANTS(sync, with, nullptr, 0);

/* The inline release reads the wake flag before its rule, so B must not rely on that flag. */
TEST_F(sync, waiter_that_arrives_during_release_rule_is_woken)
{
	struct trap *before_wait = trap_set(B, AQS_IOC_WAIT);
	aqs_sync_t *sync = NEW(aqs_sync_t);

	START(B, acquire_sync, sync);
	ASSERT_TRUE(trap_wait_until_hit(before_wait));
	START_BLOCKED(A, release_sync, sync);
	trap_clear(before_wait);
	/* B either sleeps on the value, or waits for the internal lock, which a mutex query shows. */
	AWAIT(((volatile struct aqs_object *)sync)->wake || COUNT_WAITERS((aqs_mutex_t *)sync));
	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(B, 0);
}

TEST_MAIN
