// SPDX-License-Identifier: GPL-2.0-only
/* Rules and barrier actions that throw an exception or end their thread.  It needs -fexceptions. */
#include <pthread.h>

#include "fixture.h"
#include "unwind_exception.h"

static int take_token(struct aqs_attempt *attempt)
{
	return attempt->behind || !attempt->state-- ? EBUSY : 0;
}

static int add_token(struct aqs_attempt *attempt)
{
	attempt->state++;
	return 0;
}

static int take_token_and_throw(struct aqs_attempt *attempt)
{
	if (!take_token(attempt))
		throw_exception();
	return EBUSY;
}

static int take_token_and_cancel(struct aqs_attempt *attempt)
{
	MUST(!take_token(attempt) && !pthread_cancel(pthread_self()));
	pthread_testcancel();
	return 0;
}

static const struct aqs_rules rules = { .acquire = take_token, .release = add_token };
static const struct aqs_rules throwing_rules = { .acquire = take_token_and_throw,
						 .release = take_token_and_throw };

static int acquire_inline(void *sync)
{
	return aqs_sync_acquire(sync, &throwing_rules, 0);
}

static int release_inline(void *sync)
{
	return aqs_sync_release(sync, &throwing_rules, 0);
}

/* The parentheses suppress the macros, so these two call the library. */
static int acquire_in_library(void *sync)
{
	return (aqs_sync_acquire)(sync, &throwing_rules, 0);
}

static int release_in_library(void *sync)
{
	return (aqs_sync_release)(sync, &throwing_rules, 0);
}

static int try_acquire(void *sync)
{
	return aqs_sync_tryacquire(sync, &throwing_rules, 0);
}

static int acquire_until(void *sync)
{
	return aqs_sync_acquire_until(sync, &throwing_rules, 0, nullptr);
}

static int wait_on_cond(void *sync)
{
	return aqs_sync_cond_wait(&(aqs_cond_t){}, sync, &throwing_rules, 0);
}

FIXTURE(rule)
{
	aqs_sync_t *sync;
};

SETUP_WITH_ACTORS(rule)
{
	self->sync = NEW(aqs_sync_t);
	ASSERT_OK(aqs_sync_init(self->sync, 0, test_variant.flags));
}

VARIANTS(rule, with, nullptr);

TEST_F(rule, exception_keeps_state_and_releases_internal_lock)
{
	int (*const calls[])(void *sync) = { acquire_inline,	 release_inline, acquire_in_library,
					     release_in_library, try_acquire,	 acquire_until,
					     wait_on_cond };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		CALL_OK(A, aqs_init);
		ASSERT_OK(aqs_sync_release(self->sync, &rules, 0));
		CALL_EXPECT(A, CAUGHT, call_and_catch, calls[i], self->sync);
		ASSERT_EQ(1, aqs_sync_state(self->sync));
		ASSERT_OK(aqs_sync_tryacquire(self->sync, &rules, 0));
	}
}

static int acquire_and_catch(aqs_sync_t *sync)
{
	return call_and_catch(acquire_inline, sync);
}

static int acquire_token(aqs_sync_t *sync)
{
	return aqs_sync_acquire(sync, &rules, 0);
}

TEST_F(rule, waiter_that_throws_leaves_the_queue)
{
	START_QUEUED(A, acquire_and_catch, self->sync);
	START_QUEUED(B, acquire_token, self->sync);
	ASSERT_OK(aqs_sync_release(self->sync, &rules, 0));
	ASSERT_RETURNS(A, CAUGHT);
	ASSERT_RETURNS(B, 0);
	ASSERT_EQ(0, COUNT_WAITERS(self->sync));
}

static void release_in_cleanup_handler(void *sync)
{
	MUST(!aqs_sync_release(sync, &rules, 0));
}

static void *acquire_and_be_cancelled(void *sync)
{
	static const struct aqs_rules cancelling_rules = { .acquire = take_token_and_cancel };

	pthread_cleanup_push(release_in_cleanup_handler, sync);
	MUST(!aqs_sync_acquire(sync, &cancelling_rules, 0));
	pthread_cleanup_pop(false);
	return nullptr;
}

TEST_F(rule, cancellation_releases_internal_lock_before_cleanup_handlers)
{
	pthread_t thread;
	void *result;

	ASSERT_OK(aqs_sync_release(self->sync, &rules, 0));
	ASSERT_OK(pthread_create(&thread, nullptr, acquire_and_be_cancelled, self->sync));
	ASSERT_OK(pthread_join(thread, &result));
	ASSERT_EQ(PTHREAD_CANCELED, result);
	ASSERT_EQ(2, aqs_sync_state(self->sync));
}

static int throw_in_action(void *unused)
{
	throw_exception();
	return 0;
}

static int arrive_and_throw(void *barrier)
{
	return aqs_barrier_wait_action(barrier, nullptr, throw_in_action, nullptr);
}

EMPTY_FIXTURE(action);
KIND_VARIANTS(action, with, nullptr, 0);

TEST_F(action, exception_breaks_barrier_and_releases_internal_lock)
{
	aqs_barrier_t *barrier = NEW(aqs_barrier_t);

	ASSERT_OK(aqs_barrier_init(barrier, 2));
	START_QUEUED(B, aqs_barrier_wait, barrier, nullptr);
	CALL_EXPECT(A, CAUGHT, call_and_catch, arrive_and_throw, barrier);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_OK(aqs_barrier_mend(barrier));
	START_QUEUED(A, aqs_barrier_wait, barrier, nullptr);
	ASSERT_OK(aqs_barrier_wait(barrier, nullptr));
	ASSERT_EQ(1, aqs_barrier_round(barrier));
}

TEST_MAIN
