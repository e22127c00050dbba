// SPDX-License-Identifier: GPL-2.0-only
/*
 * The last worker repeats a try that always succeeds or, if the case sets tries_fail, always fails.
 * If there are two workers, the first holds the object and sleeps.
 */
#include "loops.h"
#include "workloads.h"

struct try_state {
	struct channel object; /* a queue is the largest object */
	bool finished;
};

static void try_setup(struct run *run)
{
	const struct implementation *impl = run->impl;
	struct try_state *state = alloc_state(run, sizeof(*state));

	if (!impl->try_acquire)
		fail_sample("the implementation has no try_acquire()");
	MUST_SUCCEED(impl->init(&state->object, impl->put ? QUEUE_CAPACITY : 1,
				run->bench_case->processes));
	/* On a queue, try_acquire() takes an item and release() puts one. */
	if (impl->put && !run->bench_case->tries_fail)
		MUST_SUCCEED(impl->release(&state->object));
}

static void try_prepare(struct worker *worker)
{
	worker->auxiliary = worker->id + 1 < worker->run->bench_case->workers;
	if (worker->auxiliary)
		MUST_SUCCEED(worker->run->impl->acquire(worker->run->state));
}

static void try_work(struct worker *worker)
{
	struct try_state *state = worker->run->state;

	if (!worker->auxiliary) {
		worker->run->impl->attempt(worker);
		__atomic_store_n(&state->finished, true, __ATOMIC_RELEASE);
		return;
	}
	while (!__atomic_load_n(&state->finished, __ATOMIC_ACQUIRE))
		sleep_ns(10 * NSEC_PER_MSEC);
	MUST_SUCCEED(worker->run->impl->release(&state->object));
}

const struct workload try_workload = {
	.setup = try_setup,
	.prepare = try_prepare,
	.work = try_work,
};
