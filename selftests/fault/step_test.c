// SPDX-License-Identifier: GPL-2.0-only
/*
 * Kill the tracee, or stop and continue it, at each instruction of each operation.  The other
 * processes must finish without help, mutual exclusion must hold, and all counts must be exact.
 *
 * By default each suite tests a random sample of the instructions.
 *
 *   AQS_SEED		seeds the sample
 *   AQS_SWEEP=all	tests every instruction
 *   AQS_SWEEP=edges	tests those next to a change of shared memory or a call out of libaqs
 *   AQS_SCENARIO	limits a sweep to the scenarios of this name
 */
#include "rng.h"
#include "scenario.h"
#include "fixture.h"

static constexpr int64_t SAMPLE_NS = NS_PER_SEC / 2;
static constexpr int SAMPLES_PER_SCENARIO = 4; /* roughly, for each kind of fault */
static constexpr int MIN_SAMPLE_SIZE = 40;

/*
 * The percentage of a suite's attempted faults that must be injected.
 *
 * A fault misses if its run does not reach the recorded point.  Timing decides only a few branches:
 * when a spin ends, whether a lease expires, and which of two runnable threads acquires first.  So
 * the load on the host can change which retry paths run, but every run executes the operation's
 * entry, first attempt and exit.  A broken tracer, in contrast, misses almost everywhere.
 *
 * A full sweep averages over all the scenarios of a suite.  Any other run may consist of just the
 * scenario with the longest retry path, so its limit is lower.  A sample has at least
 * MIN_SAMPLE_SIZE attempts however slow the host is, so load does not add to its sampling error.
 */
static constexpr int MIN_INJECTED_PERCENT_FULL = 50;
static constexpr int MIN_INJECTED_PERCENT_PARTIAL = 25;

struct shared_state *shared;
const struct suite *suite;
thread_local unsigned int rng_state;

static enum {
	SAMPLE,
	EDGES,
	ALL
} sweep_mode;
static struct trace trace;
static struct {
	long point_count, attempt_count, injected_count;
} totals;

/* The scenario and the fault of the current run, which on_abort() prints. */
static char run_description[256];
static pid_t controller_pid;

static void on_abort(int signal)
{
	if (getpid() == controller_pid)
		dprintf(STDERR_FILENO, "# in %s\n", run_description);
}

static int call_in_slot(int actor, int (*fn)(void))
{
	current_slot = actor;
	return fn();
}

static bool has_pending_call[MAX_ACTORS];

int wait_for_result(int actor)
{
	if (!has_pending_call[actor])
		return 0;
	RESUME_UNTIL(!actor_is_blocked(actor) && actor_is_done(actor));
	has_pending_call[actor] = false;
	return actor_wait_result(actor);
}

void start_call(int actor, int (*fn)(void))
{
	MUST(!wait_for_result(actor));
	has_pending_call[actor] = true;
	START(actor, call_in_slot, actor, fn);
	sched_yield();
	actor_is_blocked(actor);
}

/* The module does not know who holds an aqs_sync_t, so a survivor must release it after a death. */
static bool needs_manual_recovery(void)
{
	return suite == &suite_sync_lock || suite == &suite_sync_cond;
}

static int recover_slot(void)
{
	return slot_lock_recover(shared->object, current_slot) ? aqs_cond_broadcast(&shared->cond) :
								 0;
}

void kill_actor(int actor)
{
	MUST(actor_is_blocked(actor) || !wait_for_result(actor));
	has_pending_call[actor] = false;
	checker_mark_dying(&shared->checker, actor);
	actor_die(actor, DEATH_KILL);
	checker_clear_slot(&shared->checker, actor);
	/*
	 * A new actor recovers the lock, because the controller must not block: the recovery can
	 * wait for an internal lock that the frozen tracee holds.
	 */
	if (needs_manual_recovery())
		start_call(actor, recover_slot);
}

void on_tracee_dying(void)
{
	checker_mark_dying(&shared->checker, TRACEE);
}

void on_tracee_dead(void)
{
	checker_clear_slot(&shared->checker, TRACEE);
	MUST(!needs_manual_recovery() || !call_in_slot(TRACEE, recover_slot));
}

static void run_scenario(const struct scenario *scenario, unsigned int flags)
{
	memset(shared, 0, sizeof(*shared));
	suite->set_up(flags);
	scenario->run();
	RESUME_UNTIL(tracee_has_exited());
	for (int actor = A; actor < TRACEE; actor++)
		MUST(!wait_for_result(actor));
	suite->tear_down();
}

static bool select_point(const struct trace_point *point, int edge_count)
{
	if (sweep_mode == SAMPLE)
		return random_below(point->is_edge ? edge_count : 2 * trace.point_count) <
		       SAMPLES_PER_SCENARIO;
	return sweep_mode == ALL || point->is_edge;
}

/* Record a run of @scenario with no fault, and then rerun it for each selected point and fault. */
static void inject_faults(const struct scenario *scenario, unsigned int flags)
{
	static const char *const fault_names[] = { "killed", "killed late", "stopped" };
	const char *fair_suffix = flags ? ", fair" : "";
	int edge_count = 0, attempt_count = 0, injected_count = 0;

	snprintf(run_description, sizeof(run_description), "%s%s, with no fault", scenario->name,
		 fair_suffix);
	tracee_plan_recording(&trace);
	run_scenario(scenario, flags);
	for (int i = 0; i < trace.point_count; i++)
		edge_count += trace.points[i].is_edge;
	MUST(edge_count);
	totals.point_count += trace.point_count;

	for (int i = 0; i < trace.point_count * NR_FAULTS; i++) {
		const struct trace_point *point = &trace.points[i / NR_FAULTS];
		enum fault fault = i % NR_FAULTS;

		if (!select_point(point, edge_count))
			continue;
		snprintf(run_description, sizeof(run_description),
			 "%s%s, %s at step %d, libaqs+%#lx", scenario->name, fair_suffix,
			 fault_names[fault], point->step, get_library_offset(point));
		tracee_plan_fault(point, fault);
		run_scenario(scenario, flags);
		attempt_count++;
		injected_count += tracee_fault_was_injected();
	}
	totals.attempt_count += attempt_count;
	totals.injected_count += injected_count;
	if (sweep_mode != SAMPLE)
		dprintf(STDOUT_FILENO, "# %s%s: %d of %d faults injected, %d instructions\n",
			scenario->name, fair_suffix, injected_count, attempt_count,
			trace.point_count);
}

static void run_sweep(void)
{
	const char *name_filter = getenv("AQS_SCENARIO");

	for (const struct scenario *scenario = suite->scenarios; scenario->run; scenario++) {
		if (name_filter && strcmp(name_filter, scenario->name) != 0)
			continue;
		inject_faults(scenario, 0);
		if (suite->has_fairness)
			inject_faults(scenario, AQS_FAIR);
	}
}

static void run_sample(void)
{
	int64_t end_ns = os_get_time_ns(CLOCK_MONOTONIC) + SAMPLE_NS;
	unsigned int seed = choose_seed(), scenario_count = 1, next;

	ksft_print_msg("AQS_SEED=%u\n", seed);
	fflush(stdout);
	rng_state = seed;
	while (suite->scenarios[scenario_count].run)
		scenario_count++;
	next = random_below(scenario_count);
	do {
		inject_faults(&suite->scenarios[next++ % scenario_count],
			      suite->has_fairness && random_one_in(2) ? AQS_FAIR : 0);
	} while (totals.attempt_count < MIN_SAMPLE_SIZE ||
		 os_get_time_ns(CLOCK_MONOTONIC) < end_ns);
}

/* Only one thread runs at a time, and a single step across CPUs is several times slower. */
static void pin_to_current_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	MUST(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

FIXTURE(step){};

FIXTURE_VARIANT(step)
{
	const struct suite *suite;
};

#define SUITE(name)                     \
	FIXTURE_VARIANT_ADD(step, name) \
	{                               \
		&suite_##name           \
	}

SUITE(mutex);
SUITE(mutex_extras);
SUITE(writer);
SUITE(writer_extras);
SUITE(writer_among_readers);
SUITE(writer_ending_bias);
SUITE(reader);
SUITE(reader_extras);
SUITE(biased_reader);
SUITE(undo);
SUITE(undo_extras);
SUITE(sync_lock);
SUITE(cond);
SUITE(rwlock_cond);
SUITE(sync_cond);
SUITE(sem);
SUITE(undo_adjust);
SUITE(take);
SUITE(put);
SUITE(wait_any);
SUITE(mq);
SUITE(latch);
SUITE(future);
SUITE(sync_gate);
SUITE(queue_end);
SUITE(barrier);
SUITE(open);
SUITE(growth);

FIXTURE_SETUP(step)
{
	const char *mode_name = getenv("AQS_SWEEP");

	sweep_mode = !mode_name ? SAMPLE : strcmp(mode_name, "edges") ? ALL : EDGES;
	suite = variant->suite;
	current_slot = TRACEE;
	controller_pid = getpid();
	MUST(!sigaction(SIGABRT, &(struct sigaction){ .sa_handler = on_abort }, nullptr));
	pin_to_current_cpu();
	actors_open(true);
	shared = actors_alloc(sizeof(*shared));
	trace.shared_memory = shared;
	trace.shared_size = sizeof(*shared);
	ASSERT_OK(aqs_init());
}

FIXTURE_TEARDOWN(step)
{
	actors_close();
}

TEST_F_TIMEOUT(step, survives_faults, getenv("AQS_SWEEP") ? 4 * 3600 : TEST_TIMEOUT_DEFAULT)
{
	bool is_full_sweep = sweep_mode == ALL && !getenv("AQS_SCENARIO");
	int min_percent = is_full_sweep ? MIN_INJECTED_PERCENT_FULL : MIN_INJECTED_PERCENT_PARTIAL;

	if (sweep_mode == SAMPLE)
		run_sample();
	else
		run_sweep();
	TH_LOG("%ld of %ld faults injected, %ld instructions", totals.injected_count,
	       totals.attempt_count, totals.point_count);
	ASSERT_GT(totals.injected_count, 0);
	ASSERT_GE(100 * totals.injected_count / totals.attempt_count, min_percent);
}

TEST_MAIN
