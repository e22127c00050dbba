// SPDX-License-Identifier: GPL-2.0-only
/* Workloads for condition variables: a ping-pong between two workers, and a broadcast. */
#include "monitor.h"
#include "workloads.h"

struct round_state {
	struct monitor monitor;
	uint64_t round;
	unsigned int ack_count;
	bool finished;
};

/* The argument of the wait predicates: the shared state and the values to wait for. */
struct waiter {
	struct round_state *state;
	uint64_t round;
	unsigned int ack_count;
};

static void rounds_setup(struct run *run)
{
	struct round_state *state = alloc_state(run, sizeof(*state));

	monitor_init(run, &state->monitor);
}

static bool is_round_reached(void *arg)
{
	const struct waiter *waiter = arg;

	return waiter->state->round >= waiter->round;
}

static bool is_round_acknowledged(void *arg)
{
	const struct waiter *waiter = arg;

	return waiter->state->ack_count == waiter->ack_count;
}

/* Lock the monitor and wait for round @waiter->round.  Returns false if the workload has ended. */
static bool enter_round(struct worker *worker, struct waiter *waiter, int cond)
{
	uint64_t begin = wait_begin(worker);

	monitor_enter(worker->run->impl, &waiter->state->monitor);
	monitor_await(worker->run->impl, &waiter->state->monitor, cond, is_round_reached, waiter);
	wait_end(worker, begin);
	if (waiter->state->round != waiter->round)
		fail_sample("a worker missed a round");
	return !waiter->state->finished;
}

/* Two workers signal each other alternately.  An operation is one hand-off. */
static void ping_pong_work(struct worker *worker)
{
	const struct implementation *impl = worker->run->impl;
	struct round_state *state = worker->run->state;
	struct waiter waiter = { .state = state, .round = worker->id };
	bool running;

	do {
		running = enter_round(worker, &waiter, worker->id) && !is_stopping(worker->run);
		state->finished = !running;
		state->round++;
		monitor_leave(impl, &state->monitor, !worker->id, impl->signal);
		waiter.round += 2;
		count_ops(worker, 1);
	} while (running);
}

const struct workload ping_pong_workload = {
	.setup = rounds_setup,
	.work = ping_pong_work,
};

enum {
	ROUND_STARTED,
	ROUND_ACKNOWLEDGED
};

static void broadcast_rounds(struct worker *worker, struct waiter *waiter)
{
	const struct implementation *impl = worker->run->impl;
	struct round_state *state = waiter->state;
	bool running;

	do {
		monitor_enter(impl, &state->monitor);
		if (state->round)
			monitor_await(impl, &state->monitor, ROUND_ACKNOWLEDGED,
				      is_round_acknowledged, waiter);
		running = !is_stopping(worker->run);
		state->finished = !running;
		state->ack_count = 0;
		state->round++;
		monitor_leave(impl, &state->monitor, ROUND_STARTED, impl->broadcast);
		count_ops(worker, 1);
	} while (running);
}

static void acknowledge_rounds(struct worker *worker, struct waiter *waiter)
{
	const struct implementation *impl = worker->run->impl;
	struct round_state *state = waiter->state;
	bool running;

	do {
		waiter->round++;
		running = enter_round(worker, waiter, ROUND_STARTED);
		state->ack_count++;
		monitor_leave(impl, &state->monitor, ROUND_ACKNOWLEDGED,
			      is_round_acknowledged(waiter) ? impl->signal : nullptr);
	} while (running);
}

/*
 * Worker 0 broadcasts and waits until all other workers acknowledge.  An operation is one such
 * round.
 */
static void broadcast_work(struct worker *worker)
{
	struct waiter waiter = { .state = worker->run->state,
				 .ack_count = worker->run->bench_case->workers - 1 };

	worker->auxiliary = worker->id;
	if (worker->auxiliary)
		acknowledge_rounds(worker, &waiter);
	else
		broadcast_rounds(worker, &waiter);
}

const struct workload broadcast_workload = {
	.setup = rounds_setup,
	.work = broadcast_work,
};
