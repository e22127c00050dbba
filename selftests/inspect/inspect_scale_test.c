// SPDX-License-Identifier: GPL-2.0-only
/* Runs the locks, deadlocks and top commands with ten thousand waiters to list. */
#include <pthread.h>

#include "fixture.h"

#include "ctl.h"

constexpr int WAITER_COUNT = 10000;

FIXTURE(scale)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(scale)
{
	self->mutex = NEW_NAMED(aqs_mutex_t, "hot");
}

static void *lock_and_unlock(void *mutex)
{
	MUST(!aqs_mutex_lock(mutex) && !aqs_mutex_unlock(mutex));
	return nullptr;
}

/* The threads queue behind a deadlock, and all acquire the mutex once it is broken. */
TEST_F_TIMEOUT(scale, ten_thousand_waiters, 600)
{
	aqs_mutex_t *other = NEW_NAMED(aqs_mutex_t, "other");
	static pthread_t threads[WAITER_COUNT];
	pthread_attr_t small_stack;
	json_t *waiters;

	ctl_spawn_actors();
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	CALL_OK(B, aqs_mutex_lock, other);
	START_QUEUED(A, aqs_mutex_lock_until, other, NULL);
	START_QUEUED(B, aqs_mutex_lock_until, self->mutex, NULL);

	ASSERT_OK(pthread_attr_init(&small_stack) || pthread_attr_setguardsize(&small_stack, 0) ||
		  pthread_attr_setstacksize(&small_stack, PTHREAD_STACK_MIN));
	for (int i = 0; i < WAITER_COUNT; i++)
		ASSERT_OK(pthread_create(&threads[i], &small_stack, lock_and_unlock, self->mutex));
	AWAIT(COUNT_WAITERS(self->mutex) == WAITER_COUNT + 1);

	ASSERT_DEADLOCKS("A lock other <- owner B, B lock hot <- owner A, +10000");
	ASSERT_CONTAINS(ctl_run("top -n 1 -d 0.01"), "10002.00 threads waiting");
	ASSERT_OK(json_unpack(ctl_run_json("locks"), "{s:[{}, {s:o}]}", "objects", "waiters",
			      &waiters));
	ASSERT_EQ(WAITER_COUNT + 1, json_array_size(waiters));

	INTERRUPT_ACTOR(A);
	INTERRUPT_ACTOR(B);
	CALL_OK(A, aqs_mutex_unlock, self->mutex);
	for (int i = 0; i < WAITER_COUNT; i++)
		ASSERT_OK(pthread_join(threads[i], nullptr));
}

TEST_MAIN
