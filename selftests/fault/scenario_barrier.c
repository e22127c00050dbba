// SPDX-License-Identifier: GPL-2.0-only
/* Scenarios for a barrier of three parties: B, C and the tracee.  A replaces a dead tracee. */
#include "scenario.h"

static constexpr int PARTIES = 3;

/* Indices into shared->counters. */
enum {
	ACTION_COUNT,
	INDEX_MASK,
	TRACEE_RESULT
};

static aqs_barrier_t *get_barrier(void)
{
	return (aqs_barrier_t *)shared->object;
}

static int count_action(void *arg)
{
	shared->counters[ACTION_COUNT]++;
	return 0;
}

static int wait_at_barrier(void)
{
	int32_t index;
	int rc = aqs_barrier_wait_action_until(get_barrier(), &index, count_action, nullptr,
					       nullptr);

	if (rc)
		return rc;
	MUST(shared->counters[ACTION_COUNT] == 1 && index >= 0 && index < PARTIES);
	MUST(!(atomic_fetch_or(&shared->counters[INDEX_MASK], 1 << index) & 1 << index));
	return 0;
}

static int join_barrier(void)
{
	return aqs_barrier_join(get_barrier());
}

static int wait_and_leave(void)
{
	return wait_at_barrier() ?: aqs_barrier_leave(get_barrier());
}

static int wait_expecting_interrupt(void)
{
	return wait_at_barrier() != EINTR;
}

static int reset_barrier(void)
{
	return aqs_barrier_reset(get_barrier());
}

static int mend_barrier(void)
{
	return aqs_barrier_mend(get_barrier());
}

/*
 * Return whether @party_count parties are waiting and the tracee has left no change in the barrier.
 * This reads the state directly, because aqs_barrier_status() could wake the parties.
 */
static bool has_only_waiting_parties(unsigned int party_count)
{
	const volatile struct aqs_cyclic_barrier *barrier = (void *)shared->object;
	const volatile struct aqs_group *group = &barrier->group;
	unsigned int waiter_count;

	MUST(!aqs_barrier_waiters(get_barrier(), &waiter_count));
	return waiter_count == party_count && barrier->arrival_count == party_count &&
	       !group->object.owner && !(group->object.flags & AQS_OBJECT_BROKEN) &&
	       !group->members;
}

/* Check that B and C get the same result, and that the barrier breaks only after a death. */
static void check_round_result(void)
{
	int rc;

	RESUME_UNTIL(tracee_has_exited());
	RESUME_UNTIL((actor_is_done(B) && actor_is_done(C)) || has_only_waiting_parties(2));
	if (!actor_is_done(B))
		start_call(A, wait_at_barrier);
	rc = wait_for_result(B);
	MUST(wait_for_result(C) == rc && (!rc || (rc == EPIPE && shared->checker.death_count)));
}

static void run_first_arrival(int (*prologue)(void), int (*operation)(void))
{
	tracee_start(prologue, operation);
	tracee_run_until_blocked();
	start_call(B, wait_at_barrier);
	start_call(C, wait_at_barrier);
	tracee_run_until_blocked();
	check_round_result();
}

static void run_last_arrival(int (*prologue)(void), int (*operation)(void))
{
	tracee_start(prologue, operation);
	start_call(B, wait_at_barrier);
	start_call(C, wait_at_barrier);
	tracee_run_to_end();
	check_round_result();
}

static void arrive_first(void)
{
	run_first_arrival(nullptr, wait_at_barrier);
}

static void arrive_last(void)
{
	run_last_arrival(nullptr, wait_at_barrier);
}

static void arrive_first_as_member(void)
{
	run_first_arrival(join_barrier, wait_and_leave);
}

static void arrive_last_as_member(void)
{
	run_last_arrival(join_barrier, wait_and_leave);
}

static void expect_break(void)
{
	RESUME_UNTIL(tracee_has_exited());
	RESUME_UNTIL(actor_is_done(B) || has_only_waiting_parties(1));
	if (has_only_waiting_parties(1))
		MUST(shared->checker.death_count && !aqs_barrier_break(get_barrier()));
	MUST(wait_for_result(B) == EPIPE);
}

static void cancel_wait(void)
{
	start_call(B, wait_at_barrier);
	tracee_start(nullptr, wait_expecting_interrupt);
	tracee_run_until_blocked();
	tracee_interrupt();
	tracee_run_to_end();
	expect_break();
}

/* If the trip comes before the break, the party passes and its interrupt stays pending. */
static int wait_and_record_result(void)
{
	int rc = wait_at_barrier();

	shared->counters[TRACEE_RESULT] = rc ? EPIPE : 0;
	return rc ? rc != EINTR : !aqs_clear_interrupt();
}

static void cancel_wait_during_trip(void)
{
	int rc;

	start_call(B, wait_at_barrier);
	tracee_start(nullptr, wait_and_record_result);
	tracee_run_until_blocked();
	tracee_interrupt();
	tracee_run_to_end();
	start_call(C, wait_at_barrier);
	RESUME_UNTIL(tracee_has_exited());
	RESUME_UNTIL((actor_is_done(B) && actor_is_done(C)) || has_only_waiting_parties(2));
	if (!actor_is_done(B))
		MUST(shared->checker.death_count && !aqs_barrier_break(get_barrier()));
	rc = wait_for_result(B);
	MUST(wait_for_result(C) == rc);
	MUST(rc == shared->counters[TRACEE_RESULT] || shared->checker.death_count);
}

static int count_action_and_park(void *arg)
{
	return count_action(arg) ?: aqs_park(nullptr);
}

static int wait_with_blocking_action(void)
{
	return aqs_barrier_wait_action(get_barrier(), nullptr, count_action_and_park, nullptr);
}

/* The tracee breaks the barrier without its internal lock, which A holds in the action. */
static void cancel_wait_during_action(void)
{
	int rc;

	start_call(B, wait_at_barrier);
	start_call(C, wait_at_barrier);
	start_call(A, wait_with_blocking_action);
	tracee_start(nullptr, wait_expecting_interrupt);
	tracee_run_until_blocked();
	tracee_interrupt();
	tracee_run_to_end();
	RESUME_UNTIL(tracee_has_exited());

	MUST(!aqs_unpark(actor_get_id(A)));
	rc = wait_for_result(A);
	MUST(wait_for_result(B) == rc && wait_for_result(C) == rc);
	MUST(rc == EPIPE || (!rc && shared->checker.death_count));
}

static void reset_with_waiter(void)
{
	start_call(B, wait_at_barrier);
	tracee_start(nullptr, reset_barrier);
	tracee_run_to_end();
	expect_break();
}

static void mend_after_member_death(void)
{
	start_call(A, join_barrier);
	kill_actor(A);
	tracee_start(nullptr, mend_barrier);
	tracee_run_to_end();
	start_call(B, mend_barrier);
}

static const struct scenario scenarios[] = {
	SCENARIO(arrive_first),
	SCENARIO(arrive_last),
	SCENARIO(arrive_first_as_member),
	SCENARIO(arrive_last_as_member),
	SCENARIO(cancel_wait),
	SCENARIO(cancel_wait_during_trip),
	SCENARIO(cancel_wait_during_action),
	SCENARIO(reset_with_waiter),
	SCENARIO(mend_after_member_death),
	{},
};

static void set_up(unsigned int flags)
{
	MUST(!aqs_barrier_init(get_barrier(), PARTIES));
}

/* After any fault, the barrier can be mended, and then trips for exactly three parties. */
static void tear_down(void)
{
	shared->counters[ACTION_COUNT] = 0;
	shared->counters[INDEX_MASK] = 0;
	MUST(!mend_barrier());
	start_call(B, wait_at_barrier);
	start_call(C, wait_at_barrier);
	MUST(!actor_is_done(B) && !actor_is_done(C));
	MUST(!wait_at_barrier() && !wait_for_result(B) && !wait_for_result(C));
}

const struct suite suite_barrier = { scenarios, set_up, tear_down, false, nullptr };
