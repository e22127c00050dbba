// SPDX-License-Identifier: GPL-2.0-only
/* Equal numbers of producers and consumers.  An operation is one item put and taken. */
#include <aqs.h>

#include "loops.h"
#include "workloads.h"

static void queue_setup(struct run *run)
{
	struct channel *channel = alloc_state(run, sizeof(*channel));

	if (aqs_queue_bytes(QUEUE_CAPACITY, sizeof(uint64_t)) > sizeof(channel->queue))
		fail_sample("aqs_queue_bytes() exceeds the storage reserved for the queue");
	if (run->impl->put)
		MUST_SUCCEED(run->impl->init(channel->queue, QUEUE_CAPACITY,
					     run->bench_case->processes));
	else
		monitor_init(run, &channel->ring.monitor);
}

static void queue_work(struct worker *worker)
{
	worker->auxiliary = worker->id % 2;
	worker->run->impl->transfer(worker);
}

void check_transfer_balance(const struct run *run)
{
	uint64_t balance = 0;

	for (unsigned int i = 0; i < run->bench_case->workers; i++)
		balance += run->workers[i].check_value;
	if (balance)
		fail_sample("the items taken are not those that were put");
}

const struct workload queue_workload = {
	.setup = queue_setup,
	.work = queue_work,
	.check = check_transfer_balance,
};

/* The same with the producers counting the operations, so that the share is theirs. */
static void producer_share_work(struct worker *worker)
{
	worker->auxiliary = worker->id % 2 == 0;
	if (worker->auxiliary)
		consume_items(worker->run->impl, worker, worker->run->state, false);
	else
		produce_items(worker->run->impl, worker, worker->run->state, true);
}

const struct workload producer_share_workload = {
	.setup = queue_setup,
	.work = producer_share_work,
	.check = check_transfer_balance,
};
