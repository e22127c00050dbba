// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scenarios for one-time events that release every waiter: a latch or a gate opens, a future
 * completes, or a queue closes.
 */
#include "scenario.h"

static constexpr uint64_t FUTURE_VALUE = 42;

static const struct type *get_type(void)
{
	return suite->ops;
}

static void *get_object(void)
{
	return shared->object;
}

static int wait_for_event(void)
{
	uint64_t value = FUTURE_VALUE;
	int rc = get_type() == &type_future ? aqs_future_get(get_object(), &value) :
					      get_type()->acquire(get_object());

	MUST(value == FUTURE_VALUE);
	/* The wait must succeed if and only if the latch's count reached zero. */
	MUST(get_type() != &type_latch || !rc == !aqs_latch_count(get_object()));
	return rc;
}

static bool has_event_occurred(void)
{
	/* Read the state of an aqs_sync_t directly: a successful try would wake its waiters. */
	if (get_type() == &type_sync_gate)
		return aqs_sync_state(get_object());
	return get_type()->try_acquire(get_object()) != EBUSY;
}

static void expect_result(int actor, int expected)
{
	int rc = wait_for_result(actor);

	MUST(rc == expected ||
	     (rc == EPIPE && shared->checker.death_count && get_type() != &type_sync_gate));
}

/*
 * The tracee triggers the event with @trigger_fn, and the waiters must return @expected.  If
 * @register_fn is not null, the tracee first calls it to become a member or claimant, so that its
 * death also ends the waits.  A triggers the event instead only if the tracee died unregistered and
 * before it had any effect.
 */
static void run_trigger_scenario(int (*register_fn)(void), int (*trigger_fn)(void), int expected)
{
	tracee_start(register_fn, trigger_fn);
	start_call(B, wait_for_event);
	tracee_run_to_end();
	start_call(C, wait_for_event);
	RESUME_UNTIL(tracee_has_exited());
	if (!register_fn && !has_event_occurred()) {
		MUST(shared->checker.death_count);
		start_call(A, trigger_fn);
	}
	expect_result(B, expected);
	expect_result(C, expected);
}

static int wait_and_check(void)
{
	return wait_for_event() != (get_type() == &type_take ? EPIPE : 0);
}

/* The tracee is the first of three waiters.  Its fault must not cost the others their wake-up. */
static void run_waiter_scenario(int (*trigger_fn)(void))
{
	tracee_start(nullptr, wait_and_check);
	tracee_run_until_blocked();
	start_call(B, wait_and_check);
	start_call(C, wait_and_check);
	start_call(A, trigger_fn);
	tracee_run_to_end();
}

static void set_up(unsigned int flags)
{
	MUST(!get_type()->init(get_object(), flags));
}

static void tear_down(void)
{
	unsigned int waiter_count = 1;

	MUST(has_event_occurred());
	MUST(!get_type()->count_waiters(get_object(), &waiter_count) && !waiter_count);
}

/* Latches and gates */

static int open_object(void)
{
	return get_type()->make_available(get_object());
}

static int join_latch(void)
{
	return aqs_latch_join(get_object());
}

static int join_and_open(void)
{
	return join_latch() ?: open_object();
}

static int break_latch(void)
{
	return aqs_latch_break(get_object());
}

static void open_with_waiters(void)
{
	run_trigger_scenario(nullptr, open_object, 0);
}

static void wait_until_open(void)
{
	run_waiter_scenario(open_object);
}

static void count_down_as_member(void)
{
	run_trigger_scenario(join_latch, open_object, 0);
}

static void join_and_count_down(void)
{
	run_trigger_scenario(nullptr, join_and_open, 0);
}

static void break_with_waiters(void)
{
	run_trigger_scenario(nullptr, break_latch, EPIPE);
}

/* The tracee is not a member, and ends the membership of D. */
static void open_with_other_member(void)
{
	start_call(D, join_latch);
	MUST(!wait_for_result(D));
	open_with_waiters();
}

static int wait_for_break(void)
{
	return wait_for_event() != EPIPE;
}

/* A calls @register_fn and dies.  The tracee is the first waiter, which detects the death. */
static void run_dead_actor_scenario(int (*register_fn)(void))
{
	start_call(A, register_fn);
	tracee_start(nullptr, wait_for_break);
	tracee_run_until_blocked();
	start_call(B, wait_for_break);
	kill_actor(A);
	tracee_run_to_end();
	start_call(C, wait_for_break);
}

static void detect_dead_member(void)
{
	run_dead_actor_scenario(join_latch);
}

static const struct scenario gate_scenarios[] = { SCENARIO(open_with_waiters),
						  SCENARIO(wait_until_open),
						  {} };

static const struct scenario latch_scenarios[] = {
	SCENARIO(open_with_waiters),	  SCENARIO(wait_until_open),
	SCENARIO(count_down_as_member),	  SCENARIO(join_and_count_down),
	SCENARIO(break_with_waiters),	  SCENARIO(detect_dead_member),
	SCENARIO(open_with_other_member), {},
};

const struct suite suite_sync_gate = { gate_scenarios, set_up, tear_down, false, &type_sync_gate };
const struct suite suite_latch = { latch_scenarios, set_up, tear_down, false, &type_latch };

/* Futures */

static int claim_future(void)
{
	return aqs_future_claim(get_object());
}

static int complete_future(void)
{
	return aqs_future_complete(get_object(), FUTURE_VALUE);
}

static int compute_value(void *arg, uint64_t *value)
{
	*value = FUTURE_VALUE;
	return 0;
}

static int run_future(void)
{
	return aqs_future_run(get_object(), compute_value, nullptr);
}

static int cancel_future(void)
{
	int rc = aqs_future_cancel(get_object(), true);

	return rc == EALREADY && shared->checker.death_count ? 0 : rc;
}

static int complete_expecting_ecanceled(void)
{
	return complete_future() != ECANCELED;
}

static int reset_future(void)
{
	return aqs_future_reset(get_object());
}

static void run_with_waiters(void)
{
	run_trigger_scenario(nullptr, run_future, 0);
}

static void complete_claimed_future(void)
{
	run_trigger_scenario(claim_future, complete_future, 0);
}

static void wait_until_complete(void)
{
	run_waiter_scenario(complete_future);
}

static void detect_dead_claimant(void)
{
	run_dead_actor_scenario(claim_future);
}

static void take_over_from_dead_claimant(void)
{
	start_call(A, claim_future);
	kill_actor(A);
	run_trigger_scenario(nullptr, run_future, 0);
	MUST(complete_future() == EALREADY || !aqs_future_tryget(get_object(), nullptr));
}

static void cancel_claimed_future(void)
{
	start_call(D, claim_future);
	run_trigger_scenario(nullptr, cancel_future, ECANCELED);
	start_call(D, complete_expecting_ecanceled);
}

static void complete_cancelled_future(void)
{
	tracee_start(claim_future, complete_expecting_ecanceled);
	MUST(!cancel_future());
	tracee_run_to_end();
	RESUME_UNTIL(tracee_has_exited());
	MUST(wait_for_event() == ECANCELED && !reset_future() && !run_future());
}

static void reset_completed_future(void)
{
	MUST(!run_future());
	tracee_start(nullptr, reset_future);
	tracee_run_to_end();
	RESUME_UNTIL(tracee_has_exited());
	MUST(!has_event_occurred() ||
	     (shared->checker.death_count && !wait_for_event() && !reset_future()));
	start_call(B, wait_for_event);
	start_call(A, run_future);
}

static const struct scenario future_scenarios[] = {
	SCENARIO(run_with_waiters),
	SCENARIO(complete_claimed_future),
	SCENARIO(wait_until_complete),
	SCENARIO(detect_dead_claimant),
	SCENARIO(take_over_from_dead_claimant),
	SCENARIO(cancel_claimed_future),
	SCENARIO(complete_cancelled_future),
	SCENARIO(reset_completed_future),
	{},
};

const struct suite suite_future = { future_scenarios, set_up, tear_down, false, &type_future };

/* Closing a queue */

static int close_queue(void)
{
	return aqs_queue_close(get_object());
}

static int join_queue(void)
{
	return aqs_queue_join(get_object());
}

static int leave_queue(void)
{
	return aqs_queue_leave(get_object());
}

static int join_and_leave(void)
{
	return join_queue() ?: leave_queue();
}

static void close_with_waiters(void)
{
	run_trigger_scenario(nullptr, close_queue, EPIPE);
}

static void leave_as_last_producer(void)
{
	run_trigger_scenario(join_queue, leave_queue, EPIPE);
}

static void close_as_producer(void)
{
	run_trigger_scenario(join_queue, close_queue, EPIPE);
}

static void join_as_producer(void)
{
	run_trigger_scenario(nullptr, join_and_leave, EPIPE);
}

static void wait_until_closed(void)
{
	run_waiter_scenario(close_queue);
}

static void detect_dead_producer(void)
{
	run_dead_actor_scenario(join_queue);
}

static const struct scenario queue_scenarios[] = {
	SCENARIO(close_with_waiters),
	SCENARIO(leave_as_last_producer),
	SCENARIO(join_as_producer),
	SCENARIO(wait_until_closed),
	SCENARIO(detect_dead_producer),
	SCENARIO(close_as_producer),
	{},
};

const struct suite suite_queue_end = { queue_scenarios, set_up, tear_down, true, &type_take };
