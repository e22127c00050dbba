// SPDX-License-Identifier: GPL-2.0-only
/* The bounded blocking queue. */
#include "fixture.h"

static constexpr int CAPACITY = 3;

static aqs_queue_t *create_queue(size_t capacity, size_t item_size)
{
	aqs_queue_t *queue = actors_alloc(aqs_queue_bytes(capacity, item_size));

	MUST(!aqs_queue_init(queue, capacity, item_size, test_variant.flags));
	return queue;
}

static int put_item(aqs_queue_t *queue, int item)
{
	return aqs_queue_put(queue, &item);
}

/* Returns the item or an errno. The tests use negative items, to distinguish the two. */
static int take_item(aqs_queue_t *queue)
{
	int item;

	return aqs_queue_take(queue, &item) ?: item;
}

static int get_crash_count(aqs_queue_t *queue)
{
	unsigned int count;

	MUST(!aqs_queue_crashes(queue, &count));
	return count;
}

FIXTURE(queue)
{
	aqs_queue_t *queue;
};

SETUP_WITH_ACTORS(queue)
{
	self->queue = create_queue(CAPACITY, sizeof(int));
}

VARIANTS(queue, with, nullptr);

TEST_F(queue, is_first_in_first_out)
{
	aqs_queue_t *queue = self->queue;
	int item = -1;

	for (int i = 1; i <= CAPACITY; i++) {
		ASSERT_OK(put_item(queue, -i));
		ASSERT_EQ(i, aqs_queue_size(queue));
	}
	ASSERT_RC(EBUSY, aqs_queue_tryput(queue, &item));
	START_QUEUED(A, put_item, queue, -4);
	ASSERT_RC(-1, take_item(queue));
	ASSERT_RETURNS(A, 0);
	for (int i = 2; i <= 4; i++)
		CALL_EXPECT(B, -i, take_item, queue);
	ASSERT_EQ(0, aqs_queue_size(queue));
	ASSERT_RC(EBUSY, aqs_queue_trytake(queue, &item));
	ASSERT_EQ(-1, item);
}

TEST_F(queue, items_of_any_size_stay_in_bounds)
{
	static const size_t sizes[] = { 1, 3, 8, 13, 4097 };
	static unsigned char in[4098], out[4098];

	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i], bytes = aqs_queue_bytes(CAPACITY, size);
		unsigned char *memory = memset(actors_alloc(bytes + 1), 0xa5, bytes + 1);
		aqs_queue_t *queue = (aqs_queue_t *)memory;

		ASSERT_OK(aqs_queue_init(queue, CAPACITY, size, test_variant.flags));
		for (int n = 1; n <= 3 * CAPACITY; n++) {
			memset(in, n, size);
			memset(out, 0, sizeof(out));
			ASSERT_OK(aqs_queue_put(queue, in));
			ASSERT_OK(aqs_queue_take(queue, out));
			ASSERT_OK(memcmp(in, out, size) || out[size]);
		}
		ASSERT_EQ(0xa5, memory[bytes]);
	}
}

TEST_F(queue, close_rejects_puts_and_lets_takes_drain)
{
	aqs_queue_t *queue = self->queue;
	int item = 0;

	for (int i = 1; i <= CAPACITY; i++)
		ASSERT_OK(put_item(queue, -i));
	START_QUEUED(A, put_item, queue, -4);
	START_QUEUED(B, put_item, queue, -5);
	ASSERT_OK(aqs_queue_close(queue));
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_OK(aqs_queue_close(queue));
	ASSERT_RC(EPIPE, aqs_queue_join(queue));
	for (int i = 1; i <= CAPACITY; i++) {
		ASSERT_RC(EPIPE, aqs_queue_tryput(queue, &item));
		ASSERT_RC(-i, take_item(queue));
	}
	ASSERT_RC(EPIPE, take_item(queue));
	ASSERT_RC(EPIPE, aqs_queue_trytake(queue, &item));
	ASSERT_RC(EPIPE, aqs_queue_take_until(queue, &item, PAST));
}

TEST_F(queue, close_wakes_every_consumer)
{
	START_QUEUED(A, take_item, self->queue);
	START_QUEUED(B, take_item, self->queue);
	ASSERT_OK(aqs_queue_close(self->queue));
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_EQ(0, get_crash_count(self->queue));
}

TEST_F(queue, batch_operations_may_be_partial)
{
	static const int in[] = { -1, -2, -3, -4, -5 };
	aqs_queue_t *queue = self->queue;
	int out[5] = {};
	size_t moved = 99;

	ASSERT_RC(EBUSY, aqs_queue_trytake_many(queue, out, 5, &moved));
	ASSERT_EQ(0, moved);
	ASSERT_RC(ETIMEDOUT, aqs_queue_take_many_until(queue, out, 5, &moved, PAST));
	ASSERT_OK(aqs_queue_put_many(queue, in, 5, &moved));
	ASSERT_EQ(CAPACITY, moved);
	ASSERT_RC(EBUSY, aqs_queue_tryput_many(queue, in, 5, &moved));
	ASSERT_RC(ETIMEDOUT, aqs_queue_put_many_until(queue, in, 5, &moved, PAST));
	ASSERT_EQ(0, moved);

	/* The next put and the last take wrap around. */
	ASSERT_OK(aqs_queue_take_many(queue, out, 2, &moved));
	ASSERT_EQ(2, moved);
	ASSERT_OK(aqs_queue_tryput_many(queue, in + 3, 2, &moved));
	ASSERT_EQ(2, moved);
	ASSERT_OK(aqs_queue_trytake_many(queue, out + 2, SIZE_MAX, &moved));
	ASSERT_EQ(3, moved);
	ASSERT_OK(memcmp(in, out, sizeof(in)));
}

TEST_F(queue, one_batch_wakes_several_waiters)
{
	static const int in[] = { -1, -1, -1 };
	aqs_queue_t *queue = self->queue;
	int out[CAPACITY];
	size_t moved;

	for (int i = A; i <= C; i++)
		START_QUEUED(i, take_item, queue);
	ASSERT_OK(aqs_queue_put_many(queue, in, CAPACITY, &moved));
	for (int i = A; i <= C; i++)
		ASSERT_RETURNS(i, -1);

	ASSERT_OK(aqs_queue_put_many(queue, in, CAPACITY, &moved));
	for (int i = A; i <= C; i++)
		START_QUEUED(i, aqs_queue_put_many, queue, in, 1, NEW(size_t));
	ASSERT_OK(aqs_queue_take_many(queue, out, CAPACITY, &moved));
	for (int i = A; i <= C; i++)
		ASSERT_RETURNS(i, 0);
}

TEST_F(queue, last_producer_to_leave_closes_queue)
{
	aqs_queue_t *queue = self->queue;

	ASSERT_RC(EPERM, aqs_queue_leave(queue));
	CALL_OK(A, aqs_queue_join, queue);
	CALL_EXPECT(A, EALREADY, aqs_queue_join, queue);
	ASSERT_OK(aqs_queue_join(queue));
	START_QUEUED(B, take_item, queue);
	CALL_OK(A, aqs_queue_leave, queue);
	CALL_EXPECT(A, EPERM, aqs_queue_leave, queue);
	KILL_ACTOR(A);
	ASSERT_BLOCKED(B);
	ASSERT_OK(aqs_queue_leave(queue));
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_EQ(0, get_crash_count(queue));
}

static constexpr int ITEM_COUNT = 1000;

static int produce_items(aqs_queue_t *queue, int producer)
{
	for (int i = 1; i <= ITEM_COUNT; i++)
		MUST(!put_item(queue, -(2 * i + producer)));
	return aqs_queue_leave(queue);
}

static int consume_items(aqs_queue_t *queue, atomic_int *receive_counts)
{
	int last[2] = {}, item;

	while ((item = take_item(queue)) < 0) {
		MUST(item < last[item & 1]);
		last[item & 1] = item;
		receive_counts[-item - 2]++;
	}
	return item;
}

TEST_F(queue, delivers_each_item_once_and_in_order)
{
	atomic_int *receive_counts = actors_alloc(2 * ITEM_COUNT * sizeof(*receive_counts));

	for (int i = A; i <= B; i++)
		CALL_OK(i, aqs_queue_join, self->queue);
	for (int i = A; i <= B; i++) {
		START(i, produce_items, self->queue, i);
		START(C + i, consume_items, self->queue, receive_counts);
	}
	for (int i = A; i <= D; i++)
		ASSERT_RETURNS(i, i <= B ? 0 : EPIPE);
	for (int i = 0; i < 2 * ITEM_COUNT; i++)
		ASSERT_RC(1, receive_counts[i]);
}

TEST(capacity_and_item_size_are_validated)
{
	uint64_t memory[OBJECT_SIZE / 8];
	aqs_queue_t *queue = (aqs_queue_t *)memory;

	ASSERT_EQ(0, aqs_queue_bytes(0, 1));
	ASSERT_EQ(0, aqs_queue_bytes(1, 0));
	ASSERT_EQ(0, aqs_queue_bytes((1 << 30) + 1, 1));
	ASSERT_EQ(0, aqs_queue_bytes(1, (1 << 30) + 1));
	ASSERT_EQ(0, aqs_queue_bytes(SIZE_MAX, SIZE_MAX));
	ASSERT_GT(aqs_queue_bytes(1 << 30, 1), 1 << 30);
	ASSERT_EQ(sizeof(size_t) == 4, !aqs_queue_bytes(1 << 30, 1 << 30));
	ASSERT_RC(EINVAL, aqs_queue_init(queue, 0, 1, 0));
	ASSERT_RC(EINVAL, aqs_queue_init(queue, 1, 0, 0));
	ASSERT_RC(EINVAL, aqs_queue_init(queue, SIZE_MAX, 1, 0));
}

FIXTURE(death)
{
	aqs_queue_t *queue;
};

SETUP_WITH_ACTORS(death)
{
	self->queue = create_queue(CAPACITY, sizeof(int));
}

DEATH_VARIANTS(death, by, nullptr);

TEST_F(death, last_producer_death_closes_queue)
{
	aqs_queue_t *queue = self->queue;

	CALL_OK(A, aqs_queue_join, queue);
	CALL_OK(B, aqs_queue_join, queue);
	START_QUEUED(C, take_item, queue);
	KILL_ACTOR(A);
	ASSERT_BLOCKED(C);
	ASSERT_EQ(1, get_crash_count(queue));
	KILL_ACTOR(B);
	ASSERT_RETURNS(C, EPIPE);
	ASSERT_EQ(2, get_crash_count(queue));
}

TEST_F(death, producer_death_loses_no_item)
{
	aqs_queue_t *queue = self->queue;
	int item;

	CALL_OK(A, aqs_queue_join, queue);
	CALL_OK(A, put_item, queue, -1);
	KILL_ACTOR(A);
	ASSERT_RC(-1, take_item(queue));
	ASSERT_RC(EPIPE, aqs_queue_trytake(queue, &item));
	ASSERT_RC(EPIPE, put_item(queue, -2));
	ASSERT_EQ(1, get_crash_count(queue));
}

static void hang_on_fault(int signal)
{
	for (;;)
		pause();
}

/* Put or take an item whose second page is PROT_NONE, so that the call hangs during the copy. */
static int hang_during_copy(aqs_queue_t *queue, bool is_put)
{
	size_t page = getpagesize();
	char *item = os_map(2 * page, false);

	MUST(!mprotect(item + page, page, PROT_NONE));
	MUST(!sigaction(SIGSEGV,
			&(struct sigaction){ .sa_handler = hang_on_fault,
					     .sa_flags = SA_RESETHAND | SA_NODEFER },
			nullptr));
	return is_put ? aqs_queue_put(queue, item) : aqs_queue_take(queue, item);
}

TEST_F(death, death_during_copy_leaves_no_partial_item)
{
	size_t size = 2 * getpagesize();
	aqs_queue_t *queue = create_queue(1, size);
	char *in = memset(actors_alloc(size), 7, size), *out = actors_alloc(size);

	START_BLOCKED(A, hang_during_copy, queue, true);
	START_BLOCKED(B, aqs_queue_take, queue, out);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_queue_put(queue, in));
	ASSERT_RETURNS(B, 0);
	ASSERT_OK(memcmp(in, out, size));

	/* The item is either still complete or removed, and its slot remains usable. */
	ASSERT_OK(aqs_queue_tryput(queue, in));
	START_BLOCKED(A, hang_during_copy, queue, false);
	KILL_ACTOR(A);
	if (aqs_queue_size(queue)) {
		ASSERT_OK(aqs_queue_trytake(queue, memset(out, 0, size)));
		ASSERT_OK(memcmp(in, out, size));
	}
	ASSERT_OK(aqs_queue_tryput(queue, in));
}

static constexpr int MAX_MESSAGES = 1 << 20;

struct message {
	uint32_t number;
	uint32_t words[63];
};

struct counters {
	atomic_uint next;
	atomic_int stop;
	atomic_char sent[MAX_MESSAGES], received[MAX_MESSAGES];
};

static struct message make_message(uint32_t number)
{
	struct message message = { .number = number };

	for (int i = 0; i < ARRAY_SIZE(message.words); i++)
		message.words[i] = number * 2654435761U + i;
	return message;
}

static int send_messages(aqs_queue_t *queue, struct counters *counters)
{
	while (!counters->stop) {
		struct message message = make_message(counters->next++);

		if (message.number >= MAX_MESSAGES)
			break;
		MUST(!aqs_queue_put(queue, &message));
		counters->sent[message.number] = true;
	}
	return 0;
}

static int receive_messages(aqs_queue_t *queue, struct counters *counters)
{
	struct message message, expected;
	int rc;

	while (!(rc = aqs_queue_take(queue, &message))) {
		expected = make_message(message.number);
		MUST(message.number < counters->next &&
		     !memcmp(&message, &expected, sizeof(message)));
		MUST(!counters->received[message.number]++);
	}
	return rc;
}

EMPTY_FIXTURE(churn);
WITH_FAIRNESS(KILL_VARIANT, churn, processes, nullptr);

/* Modelled on the queues of Python and PyTorch, whose workers are killed and replaced. */
TEST_F(churn, killed_consumer_loses_at_most_one_item)
{
	aqs_queue_t *queue = create_queue(CAPACITY, sizeof(struct message));
	struct counters *counters = NEW(struct counters);
	int consumers_killed = 0, lost = 0;
	struct message message = {};

	for (int round = 0; round < 64; round++) {
		int i = round % 4;
		unsigned int target_number = counters->next + 2 * CAPACITY + rand() % 32;

		if (round >= 4) {
			AWAIT(counters->next > target_number || counters->next >= MAX_MESSAGES);
			ASSERT_NE('Z', os_get_task_state(actor_get_tid(i)));
			KILL_ACTOR(i);
			consumers_killed += i >= C;
		}
		START(i, i >= C ? receive_messages : send_messages, queue, counters);
	}
	counters->stop = true;
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(B, 0);
	AWAIT(COUNT_WAITERS(queue) == 2 && !aqs_queue_size(queue) && actor_is_blocked(C) &&
	      actor_is_blocked(D));
	KILL_ACTOR(C);
	KILL_ACTOR(D);

	for (int i = 0; i < MAX_MESSAGES && i < counters->next; i++)
		lost += counters->sent[i] && !counters->received[i];
	ASSERT_LE(lost, consumers_killed);
	for (int i = 0; i <= CAPACITY; i++)
		ASSERT_RC(i < CAPACITY ? 0 : EBUSY, aqs_queue_tryput(queue, &message));
}

TEST_MAIN
