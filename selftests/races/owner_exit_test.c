// SPDX-License-Identifier: GPL-2.0-only
/* An owner releases an object and exits after another thread has read its id.  That is no death. */
#include <pthread.h>
#include <sys/ioctl.h>
#include <fcntl.h>

#include "fixture.h"
#include "trap.h"

EMPTY_FIXTURE(owner);
VARIANT(owner, threads, nullptr, 0, DEATH_THREAD_EXIT);

/* Every liveness test of an owner shares this code, and only this ioctl can be paused in it. */
TEST_F(owner, module_reports_no_death_for_stale_id)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	struct aqs_owner arg = { .object = (uintptr_t)mutex, .id = actor_get_id(A) };
	int device_fd = open("/dev/aqs", O_RDWR);

	ASSERT_OK(aqs_init());
	CALL_OK(A, aqs_mutex_lock, mutex);
	ASSERT_EQ(AQS_OWNER_LOCAL, ioctl(device_fd, AQS_IOC_OWNER, &arg));
	CALL_OK(A, aqs_mutex_unlock, mutex);
	KILL_ACTOR(A);
	ASSERT_EQ(AQS_OWNER_CHANGED, ioctl(device_fd, AQS_IOC_OWNER, &arg));
}

/* A claim that races with a cancellation and a reset holds the owner word briefly, as here. */
TEST_F(owner, future_reports_no_death_for_stale_id)
{
	struct trap *before_liveness_test = trap_set(B, AQS_IOC_OWNER);
	aqs_future_t *future = NEW(aqs_future_t);
	struct aqs_object *object = (struct aqs_object *)future;

	object->owner = actor_get_id(A);
	START(B, aqs_future_tryget, future, nullptr);
	ASSERT_TRUE(trap_wait_until_hit(before_liveness_test));
	object->owner = 0;
	KILL_ACTOR(A);
	trap_clear(before_liveness_test);
	ASSERT_RETURNS(B, EBUSY);
}

constexpr int WAITER_COUNT = 8;
constexpr int ROUND_COUNT = 200;

static aqs_mutex_t mutexes[WAITER_COUNT];
static aqs_cond_t conds[WAITER_COUNT];

static void *lock_unlock_and_exit(void *unused)
{
	for (int i = 0; i < WAITER_COUNT; i++)
		MUST(!aqs_mutex_lock(&mutexes[i]));
	for (int i = 0; i < WAITER_COUNT; i++)
		MUST(!aqs_mutex_unlock(&mutexes[i]));
	return nullptr;
}

/* This death makes every condition waiter of the process check the owner of its mutex. */
static void *lock_and_exit(void *unused)
{
	static aqs_mutex_t unrelated_mutex;

	MUST(AQS_HELD(aqs_mutex_lock(&unrelated_mutex)));
	return nullptr;
}

static int run_threads_in_sequence(void *(*thread_function)(void *))
{
	pthread_t thread;

	for (int i = 0; i < ROUND_COUNT; i++)
		MUST(!pthread_create(&thread, nullptr, thread_function, nullptr) &&
		     !pthread_join(thread, nullptr));
	return 0;
}

/* A condition waiter cannot be paused in the module, so this test only samples interleavings. */
TEST_F(owner, condition_waiters_see_no_death_under_stress)
{
	constexpr int first_waiter = C;

	for (int i = 0; i < WAITER_COUNT; i++) {
		CALL_OK(first_waiter + i, aqs_mutex_lock, &mutexes[i]);
		START_QUEUED(first_waiter + i, aqs_cond_wait, &conds[i], &mutexes[i]);
	}
	START(A, run_threads_in_sequence, lock_unlock_and_exit);
	START(B, run_threads_in_sequence, lock_and_exit);
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(B, 0);

	for (int i = 0; i < WAITER_COUNT; i++) {
		ASSERT_FALSE(actor_is_done(first_waiter + i));
		ASSERT_OK(aqs_cond_signal(&conds[i]));
		ASSERT_RETURNS(first_waiter + i, 0);
	}
}

TEST_MAIN
