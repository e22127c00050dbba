/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kselftest harness, with actors.  A test is a sequence of steps:
 *
 *	FIXTURE(mutex) { aqs_mutex_t *mutex; };
 *	SETUP_WITH_ACTORS(mutex)
 *	{
 *		self->mutex = NEW(aqs_mutex_t);
 *		ASSERT_OK(aqs_mutex_init(self->mutex, test_variant.flags));
 *	}
 *	DEATH_VARIANTS(mutex, by, NULL);
 *
 *	TEST_F(mutex, waiter_acquires_after_holder_dies)
 *	{
 *		CALL_OK(A, aqs_mutex_lock, self->mutex);
 *		START_QUEUED(B, aqs_mutex_lock, self->mutex);
 *		KILL_ACTOR(A);
 *		ASSERT_RETURNS(B, EOWNERDEAD);
 *	}
 *
 *	TEST_MAIN
 *
 * Tests never sleep to order events. They poll until a thread is queued, and then continue.
 */
#ifndef SELFTESTS_FIXTURE_H
#define SELFTESTS_FIXTURE_H

#include <aqs.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "kselftest_harness.h"

#include "actor.h"
#include "os.h"
#include "program.h"
#include "type.h"

/* Longer than the timeout of WAIT_UNTIL(), so that a hang is reported with its line number. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 180

/* The parameters of one variant of a fixture. */
struct test_variant {
	const struct type *type;
	unsigned int flags;
	enum death death; /* how KILL_ACTOR() ends an actor; also selects processes or threads */
};

/* The variant of the running test, and a shorthand for test_variant.type. */
static struct test_variant test_variant;
static const struct type *type;

/* A test may set this to a function that the teardown calls, even after a failure. */
[[maybe_unused]] static void (*test_cleanup)(void);

static inline bool variant_has_processes(void)
{
	return test_variant.death < DEATH_THREAD_EXIT;
}

static inline bool variant_is_fair(void)
{
	return test_variant.flags & AQS_FAIR;
}

/* Replaces FIXTURE_SETUP(). It also defines the variant structure and the teardown. */
#define SETUP_WITH_ACTORS(fixture)                                       \
	FIXTURE_VARIANT(fixture)                                         \
	{                                                                \
		struct test_variant test_variant;                        \
	};                                                               \
	static void fixture##_prepare(struct __test_metadata *_metadata, \
				      FIXTURE_DATA(fixture) * self);     \
	FIXTURE_SETUP(fixture)                                           \
	{                                                                \
		if (variant)                                             \
			test_variant = variant->test_variant;            \
		type = test_variant.type;                                \
		scratch_init_path();                                     \
		actors_open(variant_has_processes());                    \
		fixture##_prepare(_metadata, self);                      \
	}                                                                \
	FIXTURE_TEARDOWN(fixture)                                        \
	{                                                                \
		actors_close();                                          \
		scratch_remove();                                        \
		if (test_cleanup)                                        \
			test_cleanup();                                  \
	}                                                                \
	static void fixture##_prepare(struct __test_metadata *_metadata, \
				      FIXTURE_DATA(fixture) * self)

/* clang-format off */
/* A fixture with no data. */
#define EMPTY_FIXTURE(fixture) FIXTURE(fixture) {}; SETUP_WITH_ACTORS(fixture) {}

/* Add a variant. A fixture without variants uses processes and DEATH_KILL. */
#define VARIANT(fixture, name, type, flags, death) \
	FIXTURE_VARIANT_ADD(fixture, name) { { type, flags, death } }
/* clang-format on */

#define KILL_VARIANT(fixture, name, type, flags) VARIANT(fixture, name, type, flags, DEATH_KILL)

#define KIND_VARIANTS(fixture, name, type, flags)                         \
	VARIANT(fixture, name##_threads, type, flags, DEATH_THREAD_EXIT); \
	VARIANT(fixture, name##_processes, type, flags, DEATH_KILL)

#define CAUSE_VARIANTS(fixture, name, type, flags)                \
	VARIANT(fixture, name##_kill, type, flags, DEATH_KILL);   \
	VARIANT(fixture, name##_crash, type, flags, DEATH_CRASH); \
	VARIANT(fixture, name##_exec, type, flags, DEATH_EXEC);   \
	VARIANT(fixture, name##_thread_exit, type, flags, DEATH_THREAD_EXIT)

#define PROCESS_VARIANTS(fixture, name, type, flags)              \
	VARIANT(fixture, name##_kill, type, flags, DEATH_KILL);   \
	VARIANT(fixture, name##_crash, type, flags, DEATH_CRASH); \
	VARIANT(fixture, name##_exec, type, flags, DEATH_EXEC);   \
	VARIANT(fixture, name##_exit, type, flags, DEATH_EXIT)

#define WITH_FAIRNESS(variants, fixture, name, type) \
	variants(fixture, name, type, 0);            \
	variants(fixture, fair_##name, type, AQS_FAIR)

/* Fair and non-fair variants: for threads and processes, or for each cause of death. */
#define VARIANTS(fixture, name, type)	    WITH_FAIRNESS(KIND_VARIANTS, fixture, name, type)
#define DEATH_VARIANTS(fixture, name, type) WITH_FAIRNESS(CAUSE_VARIANTS, fixture, name, type)

/* Apply @variants (KIND_VARIANTS or CAUSE_VARIANTS) to every pollable type, or to every type. */
#define POLLABLE_TYPES(variants, fixture)                   \
	WITH_FAIRNESS(variants, fixture, sem, &type_sem);   \
	WITH_FAIRNESS(variants, fixture, undo, &type_undo); \
	WITH_FAIRNESS(variants, fixture, take, &type_take); \
	WITH_FAIRNESS(variants, fixture, put, &type_put);   \
	variants(fixture, receive, &type_receive, 0);       \
	variants(fixture, latch, &type_latch, 0);           \
	variants(fixture, future, &type_future, 0)

#define ALL_TYPES(variants, fixture)                                  \
	WITH_FAIRNESS(variants, fixture, mutex, &type_mutex);         \
	WITH_FAIRNESS(variants, fixture, wrlock, &type_wrlock);       \
	WITH_FAIRNESS(variants, fixture, rdlock, &type_rdlock);       \
	POLLABLE_TYPES(variants, fixture);                            \
	WITH_FAIRNESS(variants, fixture, sync_lock, &type_sync_lock); \
	variants(fixture, sync_gate, &type_sync_gate, 0)

#define NEW(object_type) ((object_type *)actors_alloc(sizeof(object_type)))

/* Allocate and initialize an object with the type and flags of the current variant. */
static inline void *create_object(void)
{
	void *object = actors_alloc(OBJECT_SIZE);

	MUST(!type->init(object, test_variant.flags));
	return object;
}

static inline const char *get_result_name(int result)
{
	if (result == ACTOR_HUNG || result == ACTOR_DIED)
		return result == ACTOR_HUNG ? "ACTOR_HUNG" : "ACTOR_DIED";
	return strerrorname_np(result) ?: "not an errno";
}

static inline void check_result(struct __test_metadata *_metadata, const char *file, int line,
				const char *expression, int expected, int actual)
{
	if (actual != expected)
		fprintf(TH_LOG_STREAM, "# %s:%d: %s: expected %d (%s), got %d (%s)\n", file, line,
			expression, expected, get_result_name(expected), actual,
			get_result_name(actual));
	ASSERT_EQ(expected, actual);
}

#define CHECK_RESULT(expression, expected, actual) \
	check_result(_metadata, __FILE__, __LINE__, expression, expected, actual)

/* Assert the result of a call that the test's own thread makes. */
#define ASSERT_RC(expected, call) CHECK_RESULT(#call, expected, call)
#define ASSERT_OK(call)		  CHECK_RESULT(#call, 0, call)

/* Make @actor call fn(...), and assert that the result is 0 or @expected. */
#define CALL_OK(actor, fn, ...) CHECK_RESULT(#fn, 0, CALL(actor, fn __VA_OPT__(, ) __VA_ARGS__))
#define CALL_EXPECT(actor, expected, fn, ...) \
	CHECK_RESULT(#fn, expected, CALL(actor, fn __VA_OPT__(, ) __VA_ARGS__))

/* Assert that the call that @actor has started returns @expected, or that it is blocked. */
#define ASSERT_RETURNS(actor, expected) \
	CHECK_RESULT("the call of " #actor, expected, actor_wait_result(actor))
#define ASSERT_BLOCKED(actor) CHECK_RESULT(#actor " blocks", ACTOR_HUNG, get_call_outcome(actor))

static inline int get_call_outcome(int actor)
{
	if (actor_is_blocked(actor))
		return ACTOR_HUNG;
	return actor_is_done(actor) ? actor_wait_result(actor) : ACTOR_DIED;
}

#define AWAIT(condition) \
	CHECK_RESULT("waiting until " #condition, 0, WAIT_UNTIL(condition) ? 0 : ETIME)

#define KILL_ACTOR(actor) actor_die(actor, test_variant.death)

/* Return the number of waiters on @object. A void pointer has the current variant's type. */
/* clang-format off */
#define COUNT_WAITERS(object)                                          \
	({                                                       \
		unsigned int count_ = -1;                        \
		MUST(!_Generic(object,                           \
			aqs_mutex_t * : aqs_mutex_waiters,       \
			aqs_cond_t * : aqs_cond_waiters,         \
			aqs_rwlock_t * : aqs_rwlock_waiters,     \
			aqs_sem_t * : aqs_sem_waiters,           \
			aqs_latch_t * : aqs_latch_waiters,       \
			aqs_barrier_t * : aqs_barrier_waiters,   \
			aqs_future_t * : aqs_future_waiters,     \
			aqs_queue_t * : aqs_queue_waiters,       \
			aqs_mq_t * : aqs_mq_waiters,             \
			aqs_sync_t * : aqs_sync_waiters,         \
			void * : type->count_waiters)(object, &count_)); \
		count_;                                          \
	})
/* clang-format on */

/* Make @actor start fn(...), and assert that it blocks. */
#define START_BLOCKED(actor, fn, ...)           \
	CHECK_RESULT(#fn " blocks", ACTOR_HUNG, \
		     get_call_outcome(START(actor, fn __VA_OPT__(, ) __VA_ARGS__)))

/* Make @actor start fn(object, ...), and assert that it blocks in the wait queue of @object. */
#define START_QUEUED(actor, fn, object, ...)                                  \
	do {                                                                  \
		auto object_ = (object);                                      \
		unsigned int before_ = COUNT_WAITERS(object_);                \
		START_BLOCKED(actor, fn, object_ __VA_OPT__(, ) __VA_ARGS__); \
		AWAIT(COUNT_WAITERS(object_) == before_ + 1);                 \
	} while (0)

/* Interrupt the actor's _until call, and assert that the call returns EINTR. */
#define INTERRUPT_ACTOR(actor)                                 \
	do {                                                   \
		ASSERT_OK(aqs_interrupt(actor_get_id(actor))); \
		ASSERT_RETURNS(actor, EINTR);                  \
	} while (0)

/* A deadline that has expired, and one that does not expire during any test. */
#define PAST   (&past_deadline)
#define FUTURE actors_make_deadline(24 * 3600 * 1000)

static const struct timespec past_deadline = { 0, 1 };

/* aqs_clear_interrupt() with an int result, so that an actor can call it. */
static inline int take_interrupt(void)
{
	return aqs_clear_interrupt();
}

/* Without /dev/aqs the tests are skipped, or fail if $AQS_REQUIRE_DEVICE is set. */
static inline int run_tests(int argc, char **argv)
{
	if (!os_is_hosted() && access("/dev/aqs", R_OK | W_OK)) {
		if (getenv("AQS_REQUIRE_DEVICE"))
			ksft_exit_fail_msg("/dev/aqs: %s\n", strerror(errno));
		ksft_print_header();
		ksft_exit_skip("/dev/aqs: %s\n", strerror(errno));
	}
	return test_harness_run(argc, argv);
}

#define TEST_MAIN                             \
	int main(int argc, char **argv)       \
	{                                     \
		return run_tests(argc, argv); \
	}

#endif
