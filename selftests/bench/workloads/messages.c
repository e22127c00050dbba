// SPDX-License-Identifier: GPL-2.0-only
/*
 * Equal numbers of producers and consumers of a message queue.  An operation is one message that is
 * copied in, copied out and, with aqs, acknowledged.  A message begins and ends with its serial
 * number, and the serial number 0 ends a consumer.
 */
#include "workloads.h"

constexpr size_t MAX_WORD_COUNT = 4096 / sizeof(uint64_t);

struct message_channel {
	struct object queue;

	unsigned int finished_producers __cache_aligned;
};

static void set_up_messages(struct run *run)
{
	struct message_channel *channel = alloc_state(run, sizeof(*channel));

	if (run->bench_case->message_size > MAX_WORD_COUNT * sizeof(uint64_t))
		fail_sample("message_size exceeds the workers' buffers");
	MUST_SUCCEED(run->impl->create_message_queue(&channel->queue, run->bench_case));
}

static void send_serial(struct worker *worker, uint64_t *words, uint64_t serial)
{
	struct message_channel *channel = worker->run->state;
	size_t size = worker->run->bench_case->message_size;

	words[0] = words[size / sizeof(*words) - 1] = serial;
	MUST_SUCCEED(worker->run->impl->send(&channel->queue, words, size));
	worker->check_value += serial;
}

static void produce_messages(struct worker *worker, uint64_t *words)
{
	struct message_channel *channel = worker->run->state;
	unsigned int pair_count = worker->run->bench_case->workers / 2;

	for (uint64_t serial = 1; !is_stopping(worker->run); serial++)
		send_serial(worker, words, serial);
	if (__atomic_add_fetch(&channel->finished_producers, 1, __ATOMIC_ACQ_REL) == pair_count)
		for (unsigned int i = 0; i < pair_count; i++)
			send_serial(worker, words, 0);
}

static void consume_messages(struct worker *worker, uint64_t *words)
{
	struct message_channel *channel = worker->run->state;
	size_t size = worker->run->bench_case->message_size;

	for (;;) {
		uint64_t begin = wait_begin(worker);

		MUST_SUCCEED(worker->run->impl->receive(&channel->queue, words, size));
		if (!words[0])
			return;
		wait_end(worker, begin);
		if (words[size / sizeof(*words) - 1] != words[0])
			fail_sample("the first and last words of a message differ");
		worker->check_value -= words[0];
		count_ops(worker, 1);
	}
}

static void transfer_messages(struct worker *worker)
{
	uint64_t words[MAX_WORD_COUNT] __cache_aligned = {};

	worker->auxiliary = worker->id % 2;
	if (worker->auxiliary)
		produce_messages(worker, words);
	else
		consume_messages(worker, words);
}

const struct workload message_workload = {
	.setup = set_up_messages,
	.work = transfer_messages,
	.check = check_transfer_balance,
};
