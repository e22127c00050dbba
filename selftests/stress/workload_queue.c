// SPDX-License-Identifier: GPL-2.0-only
/* Half of the workers put numbered items in a queue, and the others take them out. */
#include "workload.h"

static constexpr int PRODUCER_COUNT = WORKER_COUNT / 2;
static constexpr int ITEMS_PER_PRODUCER = 8000;
static constexpr int MAX_BATCH = 3;

/* Flags that record what has happened to an item. */
static constexpr int ITEM_PUT = 0x1;
static constexpr int ITEM_REFUSED = 0x2;
static constexpr int ITEM_TAKEN = 0x4;

struct item {
	uint32_t producer;
	uint32_t number;
	uint32_t checksum;
};

struct queue_state {
	atomic_uint next_number[PRODUCER_COUNT];
	atomic_uchar item_flags[PRODUCER_COUNT][ITEMS_PER_PRODUCER];
	atomic_bool closed;
	aqs_sem_t empty; /* a choice for aqs_wait_any() that is never ready */
};

static aqs_queue_t *get_queue(void)
{
	return (aqs_queue_t *)shared->object;
}

static uint32_t compute_checksum(uint32_t producer, uint32_t number)
{
	return ~(number * 2654435761U + producer);
}

static void set_up_queue(unsigned int flags)
{
	struct queue_state *queue = GET_STATE(queue);

	MUST(!aqs_sem_init(&queue->empty, 0, 0));
	MUST(!aqs_queue_init(get_queue(), 1 + random_below(8), sizeof(struct item), flags));
}

static void produce_items(struct queue_state *queue)
{
	while (!shared->quiescing &&
	       queue->next_number[current_slot] + MAX_BATCH <= ITEMS_PER_PRODUCER) {
		struct attempt attempt = choose_attempt();
		size_t count = 1 + random_below(MAX_BATCH), moved_count;
		uint32_t first = atomic_fetch_add(&queue->next_number[current_slot], count);
		struct item items[MAX_BATCH];
		int rc;

		for (size_t i = 0; i < count; i++)
			items[i] = (struct item){ current_slot, first + i,
						  compute_checksum(current_slot, first + i) };
		rc = ATTEMPT(&attempt, aqs_queue_put_many, aqs_queue_tryput_many,
			     aqs_queue_put_many_until, get_queue(), items, count, &moved_count);
		MUST(check_attempt_failed(&attempt, rc) ?
			     !moved_count :
			     !rc && moved_count && moved_count <= count);
		for (size_t i = 0; i < count; i++)
			queue->item_flags[current_slot][first + i] |= i < moved_count ?
									      ITEM_PUT :
									      ITEM_REFUSED;
		simulate_work();
	}
}

static int take_items(struct queue_state *queue, struct attempt *attempt, struct item *items,
		      size_t *moved_count)
{
	const struct aqs_choice choices[] = {
		{ .kind = AQS_CHOOSE_SEM, .n = 1, .object = &queue->empty },
		{ .kind = AQS_CHOOSE_TAKE, .object = get_queue(), .data = items },
	};
	size_t index;
	int rc;

	if (!random_one_in(4))
		return ATTEMPT(attempt, aqs_queue_take_many, aqs_queue_trytake_many,
			       aqs_queue_take_many_until, get_queue(), items,
			       1 + random_below(MAX_BATCH), moved_count);
	rc = ATTEMPT(attempt, aqs_wait_any, aqs_trywait_any, aqs_wait_any_until, choices, 2,
		     &index);
	MUST(rc || index == 1);
	*moved_count = !rc;
	return rc;
}

static void consume_items(struct queue_state *queue)
{
	uint32_t min_number[PRODUCER_COUNT] = {};

	for (;;) {
		struct attempt attempt = choose_attempt();
		struct item items[MAX_BATCH];
		size_t moved_count;
		int rc = take_items(queue, &attempt, items, &moved_count);

		if (check_attempt_failed(&attempt, rc))
			continue;
		if (rc) {
			MUST(rc == EPIPE && queue->closed);
			return;
		}
		for (const struct item *item = items; item < items + moved_count; item++) {
			atomic_uchar *flags = &queue->item_flags[item->producer][item->number];

			MUST(item->checksum == compute_checksum(item->producer, item->number));
			MUST(item->number >= min_number[item->producer]);
			min_number[item->producer] = item->number + 1;
			MUST(!(atomic_fetch_or(flags, ITEM_TAKEN) & ITEM_TAKEN));
		}
		simulate_work();
	}
}

static void run_queue_worker(void)
{
	struct queue_state *queue = GET_STATE(queue);

	(current_slot < PRODUCER_COUNT ? produce_items : consume_items)(queue);
}

/*
 * Closing the queue wakes every consumer, which would hide a lost wake-up.  So close it only when
 * the producers have finished and it is empty.
 */
static void close_queue_if_drained(void)
{
	struct queue_state *queue = GET_STATE(queue);

	for (int i = 0; i < PRODUCER_COUNT; i++)
		if (!shared->finished[i])
			return;
	if (!aqs_queue_size(get_queue()) && !atomic_exchange(&queue->closed, true))
		MUST(!aqs_queue_close(get_queue()));
}

static void verify_queue(void)
{
	struct queue_state *queue = GET_STATE(queue);
	int lost_count = 0;

	for (int i = 0; i < PRODUCER_COUNT; i++) {
		for (unsigned int number = 0; number < queue->next_number[i]; number++) {
			MUST(queue->item_flags[i][number] != (ITEM_REFUSED | ITEM_TAKEN));
			lost_count += queue->item_flags[i][number] == ITEM_PUT;
		}
	}
	MUST(lost_count <= MAX_BATCH * shared->checker.death_count);
}

const struct workload workload_queue = {
	.set_up = set_up_queue,
	.run_worker = run_queue_worker,
	.poll_quiescence = close_queue_if_drained,
	.verify = verify_queue,
};
