// SPDX-License-Identifier: GPL-2.0-only
/* Initializers, repair functions and tasks that throw an exception or end their thread. */
#include <fcntl.h>
#include <pthread.h>

#include "fixture.h"
#include "unwind_exception.h"

/* Set in a thread whose callbacks end by its cancellation, and not by an exception. */
static thread_local bool is_cancelled;

/* Wait for the test to queue another thread, and then unwind the stack. */
static int park_and_unwind(void)
{
	MUST(!aqs_park(nullptr));
	if (is_cancelled) {
		MUST(!pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr));
		MUST(!pthread_cancel(pthread_self()));
		pthread_testcancel();
	}
	throw_exception();
	return 0;
}

static int write_and_unwind(void *mem, void *arg)
{
	*(int *)mem = 1;
	return park_and_unwind();
}

static int unwind_in_repair(void *arg)
{
	return park_and_unwind();
}

static int unwind_in_task(void *arg, uint64_t *value)
{
	return park_and_unwind();
}

static int open_and_unwind(void *unused)
{
	void *mem;

	return aqs_open(scratch_path, 0600, sizeof(int), write_and_unwind, nullptr, &mem);
}

static int recover_and_unwind(void *mem)
{
	return aqs_recover_file(mem, write_and_unwind, nullptr);
}

static int repair_and_unwind(void *lock)
{
	return aqs_rwlock_rdlock_repair(lock, unwind_in_repair, nullptr);
}

static int run_and_unwind(void *future)
{
	return aqs_future_run(future, unwind_in_task, nullptr);
}

/* Store the initial value of a file's memory plus 2, which is 2 if it starts from zeros. */
static int add_two(void *mem, void *arg)
{
	*(int *)mem += 2;
	return 0;
}

static int open_and_get_value(void)
{
	void *mem;

	MUST(!aqs_open(scratch_path, 0600, sizeof(int), add_two, nullptr, &mem));
	return *(int *)mem;
}

static int get_cancel_state(void)
{
	int state;

	MUST(!pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state));
	return state;
}

static void *create_broken_lock(void)
{
	aqs_rwlock_t *lock = NEW(aqs_rwlock_t);

	MUST(!aqs_rwlock_wrlock(lock) && !aqs_rwlock_mark_inconsistent(lock));
	MUST(!aqs_rwlock_wrunlock(lock));
	return lock;
}

EMPTY_FIXTURE(exception);
KIND_VARIANTS(exception, by, nullptr, 0);

#define UNWIND_ACTOR(actor)                                 \
	do {                                                \
		ASSERT_OK(aqs_unpark(actor_get_id(actor))); \
		ASSERT_RETURNS(actor, CAUGHT);              \
	} while (0)

TEST_F(exception, next_opener_initializes_from_zeros)
{
	int descriptor_count = CALL(A, os_count_descriptors);

	START_BLOCKED(A, call_and_catch, open_and_unwind, nullptr);
	START_BLOCKED(B, open_and_get_value);
	UNWIND_ACTOR(A);
	ASSERT_RETURNS(B, 2);
	CALL_EXPECT(A, descriptor_count, os_count_descriptors);
	CALL_EXPECT(A, PTHREAD_CANCEL_ENABLE, get_cancel_state);
}

TEST_F(exception, file_still_needs_repair)
{
	static constexpr off_t NEEDS_REPAIR_OFFSET = 44;
	void *mem;
	int fd;

	ASSERT_OK(aqs_open(scratch_path, 0600, sizeof(int), nullptr, nullptr, &mem));
	fd = open(scratch_path, O_WRONLY);
	ASSERT_EQ(1, pwrite(fd, "\1", 1, NEEDS_REPAIR_OFFSET));
	START_BLOCKED(A, call_and_catch, recover_and_unwind, mem);
	START_BLOCKED(B, aqs_recover_file, mem, add_two, nullptr);
	UNWIND_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	ASSERT_EQ(3, *(int *)mem);
	CALL_EXPECT(A, PTHREAD_CANCEL_ENABLE, get_cancel_state);
}

TEST_F(exception, lock_is_released_and_still_needs_repair)
{
	aqs_rwlock_t *lock = create_broken_lock();

	START_BLOCKED(A, call_and_catch, repair_and_unwind, lock);
	START_QUEUED(B, aqs_rwlock_wrlock, lock);
	UNWIND_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
}

static int repair_in_task(void *lock, uint64_t *value)
{
	return repair_and_unwind(lock);
}

static aqs_rwlock_t *inner_lock;

static int run_nested_callbacks(void *future)
{
	return aqs_future_run(future, repair_in_task, inner_lock);
}

TEST_F(exception, future_fails_and_nested_calls_all_release)
{
	aqs_future_t *future = NEW(aqs_future_t);
	uint64_t *error = NEW(uint64_t);

	inner_lock = create_broken_lock();
	START_BLOCKED(A, call_and_catch, run_nested_callbacks, future);
	START_QUEUED(B, aqs_future_get, future, error);
	UNWIND_ACTOR(A);
	ASSERT_RETURNS(B, EREMOTE);
	ASSERT_EQ(ENOTRECOVERABLE, *error);
	ASSERT_RC(EOWNERDEAD, aqs_rwlock_trywrlock(inner_lock));
}

struct thread_call {
	int (*function)(void *arg);
	void *arg;
};

static void *run_until_cancelled(void *context)
{
	const struct thread_call *call = context;

	is_cancelled = true;
	MUST(!aqs_unpark(aqs_self()));
	call->function(call->arg);
	return nullptr;
}

static void call_in_cancelled_thread(int (*function)(void *arg), void *arg)
{
	struct thread_call call = { function, arg };
	pthread_t thread;
	void *result;

	MUST(!pthread_create(&thread, nullptr, run_until_cancelled, &call));
	MUST(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
}

EMPTY_FIXTURE(cancellation);

TEST_F(cancellation, callbacks_leave_nothing_held)
{
	aqs_future_t *future = NEW(aqs_future_t);
	aqs_rwlock_t *lock = create_broken_lock();
	int descriptor_count = os_count_descriptors();

	call_in_cancelled_thread(open_and_unwind, nullptr);
	ASSERT_EQ(descriptor_count, os_count_descriptors());
	CALL_EXPECT(A, 2, open_and_get_value);

	call_in_cancelled_thread(repair_and_unwind, lock);
	CALL_EXPECT(A, EOWNERDEAD, aqs_rwlock_trywrlock, lock);

	call_in_cancelled_thread(run_and_unwind, future);
	CALL_EXPECT(A, EPIPE, aqs_future_get, future, nullptr);
	CALL_OK(A, aqs_future_claim, future);
}

TEST_MAIN
