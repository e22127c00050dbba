// SPDX-License-Identifier: GPL-2.0-only
/* Workers wake each other through objects that have no owner.  An operation is one wake-up. */
#include <string.h>

#include "workloads.h"

struct wake_chain {
	struct {
		struct object object __cache_aligned;
	} events[2];
	uint64_t sequence __cache_aligned;
	bool finished;
};

static void wake_chain_setup(struct run *run)
{
	alloc_state(run, sizeof(struct wake_chain));
}

/* The worker that waits on an event initializes it, because some events belong to a thread. */
static void init_event(struct worker *worker)
{
	struct wake_chain *chain = worker->run->state;

	if (worker->id < 2)
		MUST_SUCCEED(worker->run->impl->init(&chain->events[worker->id].object, 0,
						     worker->run->bench_case->processes));
}

static void reinit_event(struct worker *worker, struct object *event)
{
	if (worker->run->impl->destroy)
		worker->run->impl->destroy(event);
	memset(event, 0, sizeof(*event));
	init_event(worker);
}

/* Worker 0 waits on event 0 and releases event 1.  All other workers do the reverse. */
static void wake_chain_work(struct worker *worker)
{
	const struct implementation *impl = worker->run->impl;
	const unsigned int side = worker->id != 0;
	struct wake_chain *chain = worker->run->state;
	struct object *wait_event = &chain->events[side].object;
	struct object *wake_event = &chain->events[!side].object;

	if (!side) {
		chain->sequence = 1;
		MUST_SUCCEED(impl->release(wake_event));
	}
	for (;;) {
		uint64_t begin = wait_begin(worker);

		MUST_SUCCEED(impl->acquire(wait_event));
		wait_end(worker, begin);
		if (chain->finished)
			return;
		if (chain->sequence++ % 2 != side)
			fail_sample("a worker was woken out of sequence");
		count_ops(worker, 1);
		if (!side && is_stopping(worker->run))
			break;
		if (impl->one_shot)
			reinit_event(worker, wait_event);
		MUST_SUCCEED(impl->release(wake_event));
	}
	chain->finished = true;
	for (unsigned int i = 1; i < worker->run->bench_case->workers; i++)
		MUST_SUCCEED(impl->release(wake_event));
}

const struct workload wake_chain_workload = {
	.setup = wake_chain_setup,
	.prepare = init_event,
	.work = wake_chain_work,
};
