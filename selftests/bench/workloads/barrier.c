// SPDX-License-Identifier: GPL-2.0-only
/* The workers wait at a cyclic barrier repeatedly.  An operation is one trip of the barrier. */
#include "monitor.h"
#include "workloads.h"

struct barrier_state {
	struct object barrier;
	/* These three emulate a cyclic barrier for an implementation that has none. */
	struct monitor monitor;
	unsigned int arrived;
	uint64_t round;

	uint64_t last_round __cache_aligned;
};

struct party {
	const struct barrier_state *state;
	uint64_t round;
};

static void barrier_setup(struct run *run)
{
	struct barrier_state *state = alloc_state(run, sizeof(*state));

	if (run->impl->arrive)
		MUST_SUCCEED(run->impl->init(&state->barrier, run->bench_case->workers,
					     run->bench_case->processes));
	else
		monitor_init(run, &state->monitor);
}

static bool is_round_complete(void *arg)
{
	const struct party *party = arg;

	return party->state->round == party->round;
}

static void wait_at_barrier(const struct run *run, struct barrier_state *state, uint64_t round)
{
	const struct implementation *impl = run->impl;
	struct party party = { state, round };
	bool is_last;

	if (impl->arrive) {
		MUST_SUCCEED(impl->arrive(&state->barrier));
		return;
	}
	monitor_enter(impl, &state->monitor);
	is_last = ++state->arrived == run->bench_case->workers;
	if (is_last) {
		state->arrived = 0;
		state->round++;
	}
	monitor_await(impl, &state->monitor, 0, is_round_complete, &party);
	monitor_leave(impl, &state->monitor, 0, is_last ? impl->broadcast : nullptr);
}

static void barrier_work(struct worker *worker)
{
	const struct run *run = worker->run;
	const struct worker *next_worker =
		&run->workers[(worker->id + 1) % run->bench_case->workers];
	struct barrier_state *state = run->state;
	uint64_t round = 0, begin;

	worker->auxiliary = worker->id;
	do {
		store_relaxed(&worker->check_value, ++round);
		if (!worker->id && is_stopping(run))
			store_relaxed(&state->last_round, round);
		begin = wait_begin(worker);
		wait_at_barrier(run, state, round);
		wait_end(worker, begin);
		if (load_relaxed(&next_worker->check_value) < round)
			fail_sample("a worker left the barrier before the next worker arrived");
		count_ops(worker, !worker->auxiliary);
	} while (load_relaxed(&state->last_round) != round);
}

const struct workload barrier_workload = {
	.setup = barrier_setup,
	.work = barrier_work,
};
