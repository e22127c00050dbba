// SPDX-License-Identifier: GPL-2.0-only
/* aqsctl metrics: what is counted, and the text format. */
#include <linux/aqs_inspect.h>

#include "fixture.h"

#include "ctl.h"

FIXTURE(metrics)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(metrics)
{
	ctl_spawn_actors();
	self->mutex = NEW_NAMED(aqs_mutex_t, "m");
}

/* Return the JSON record of @actor's process for @type_name and @name, or null. */
static const json_t *find_series(int actor, const char *type_name, const char *name)
{
	const json_t *list = json_object_get(ctl_run_json("metrics"), "metrics");
	const char *actual_type, *actual_name;
	json_t *series;
	size_t i;
	int pid;

	json_array_foreach(list, i, series) {
		MUST(!json_unpack(series, "{s:i, s:s, s:s}", "pid", &pid, "type", &actual_type,
				  "name", &actual_name));
		if (pid == actor_get_tid(actor) && !strcmp(actual_type, type_name) &&
		    !strcmp(actual_name, name))
			return series;
	}
	return nullptr;
}

static double get_number(const json_t *series, const char *key)
{
	return json_number_value(json_object_get(series, key));
}

static const char *summarize_series(int actor, const char *type_name, const char *name)
{
	const json_t *series = find_series(actor, type_name, name);
	static char summary[128];

	if (!series)
		return "absent";
	snprintf(summary, sizeof(summary), "waits %g, timeouts %g, recoveries %g, waiters %g",
		 get_number(series, "waits"), get_number(series, "timeouts"),
		 get_number(series, "recoveries"), get_number(series, "waiters"));
	return summary;
}

#define ASSERT_SERIES(actor, type_name, name, expected) \
	ASSERT_STREQ(expected, summarize_series(actor, type_name, name))

/* Interrupting a queued thread makes exactly one wait, whereas a short deadline may make none. */
#define WAIT_ONCE(actor, fn, ...)                              \
	do {                                                   \
		START_QUEUED(actor, fn, __VA_ARGS__, nullptr); \
		INTERRUPT_ACTOR(actor);                        \
	} while (0)

TEST_F(metrics, counts_waits_timeouts_and_recoveries)
{
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	ASSERT_SERIES(A, "mutex", "m", "absent");
	CALL_EXPECT(B, ETIMEDOUT, aqs_mutex_lock_until, self->mutex, actors_make_deadline(20));
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	actor_signal(B, SIGUSR1, nullptr);
	ASSERT_BLOCKED(B);
	ASSERT_SERIES(B, "mutex", "m", "waits 2, timeouts 1, recoveries 0, waiters 1");

	START_QUEUED(C, aqs_mutex_lock, self->mutex);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
	CALL_OK(B, aqs_mutex_unlock, self->mutex);
	ASSERT_RETURNS(C, EOWNERDEAD);
	ASSERT_SERIES(B, "mutex", "m", "waits 2, timeouts 1, recoveries 1, waiters 0");
	ASSERT_SERIES(C, "mutex", "m", "waits 1, timeouts 0, recoveries 0, waiters 0");
}

TEST_F(metrics, counts_a_recovery_without_a_wait)
{
	aqs_rwlock_t *lock = NEW_NAMED(aqs_rwlock_t, "rw");

	CALL_OK(A, aqs_rwlock_wrlock, lock);
	KILL_ACTOR(A);
	CALL_EXPECT(B, EOWNERDEAD, aqs_rwlock_trywrlock, lock);
	ASSERT_SERIES(B, "rwlock", "rw", "waits 0, timeouts 0, recoveries 1, waiters 0");
}

static double get_time_seconds(void)
{
	return (double)os_get_time_ns(CLOCK_MONOTONIC) / NS_PER_SEC;
}

TEST_F(metrics, waiting_time_includes_an_unfinished_wait)
{
	double start = get_time_seconds(), min_seconds, unfinished, finished;

	CALL_OK(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock_until, self->mutex, nullptr);
	min_seconds = get_time_seconds();
	os_sleep_ns(20 * NS_PER_MS);
	min_seconds = get_time_seconds() - min_seconds;
	unfinished = get_number(find_series(B, "mutex", "m"), "waited");
	INTERRUPT_ACTOR(B);
	finished = get_number(find_series(B, "mutex", "m"), "waited");
	ASSERT_TRUE(min_seconds <= unfinished && unfinished < finished);
	ASSERT_TRUE(finished <= get_time_seconds() - start);
	ASSERT_TRUE(finished == get_number(find_series(B, "mutex", "m"), "waited"));
}

TEST_F(metrics, conditions_and_parking_have_their_own_series)
{
	aqs_cond_t *cond = NEW_NAMED(aqs_cond_t, "c");

	CALL_OK(A, aqs_mutex_lock, self->mutex);
	CALL_EXPECT(A, ETIMEDOUT, aqs_cond_wait_until, cond, self->mutex, actors_make_deadline(5));
	ASSERT_SERIES(A, "condition", "c", "waits 1, timeouts 1, recoveries 0, waiters 0");
	CALL_EXPECT(A, ETIMEDOUT, aqs_park, actors_make_deadline(5));
	ASSERT_SERIES(A, "park", "", "waits 1, timeouts 1, recoveries 0, waiters 0");
}

static int wait_for_many_futures(int future_count)
{
	aqs_future_t *futures = os_map(future_count * sizeof(*futures), false);
	struct timespec deadline;

	for (int i = 0; i < future_count; i++)
		MUST(aqs_future_get_until(&futures[i], nullptr, aqs_deadline_in_ms(&deadline, 0)) ==
		     ETIMEDOUT);
	return 0;
}

TEST_F(metrics, objects_beyond_the_limit_are_summed_and_displace_no_other_type)
{
	CALL_OK(B, wait_for_many_futures, AQS_MAX_COUNTED_OBJECTS + 44);
	ASSERT_SERIES(B, "future", "", "waits 300, timeouts 300, recoveries 0, waiters 0");
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	WAIT_ONCE(B, aqs_mutex_lock_until, self->mutex);
	ASSERT_SERIES(B, "mutex", "m", "waits 1, timeouts 0, recoveries 0, waiters 0");
}

TEST_F(metrics, text_escapes_names_and_merges_equal_labels)
{
	static const char name[] = "a\"} 1\nb\\\xff\x1b\xc3\xa9";
	aqs_mutex_t *other = NEW_NAMED(aqs_mutex_t, name);
	char expected[512];

	ASSERT_OK(aqs_set_name(self->mutex, name));
	ASSERT_OK(aqs_mutex_lock(self->mutex));
	ASSERT_OK(aqs_mutex_lock(other));
	WAIT_ONCE(B, aqs_mutex_lock_until, self->mutex);
	WAIT_ONCE(B, aqs_mutex_lock_until, other);
	snprintf(expected, sizeof(expected),
		 "\naqs_waits_total{pid=\"%d\",command=\"inspect_metrics\",type=\"mutex\",%s} 2\n",
		 actor_get_tid(B), "name=\"a\\\"} 1\\nb\\\\\\\\xff\\\\x1b\xc3\xa9\"");
	ASSERT_CONTAINS(ctl_run("metrics"), expected);
	ASSERT_CONTAINS(ctl_run("metrics"), "\n# TYPE aqs_waits_total counter\naqs_waits_total{");
}

TEST_MAIN
