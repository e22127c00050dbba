// SPDX-License-Identifier: GPL-2.0-only
/*
 * A supervisor replaces the producers and consumers of a message queue while they are killed at
 * random instants.  Every message must be acknowledged exactly once.
 *
 *   AQS_SEED		seeds the workers' choices and lifetimes
 *   AQS_KILLS		is the number of kills
 */
#include <sys/wait.h>

#include "rng.h"
#include "fixture.h"

static constexpr int PRODUCER_COUNT = 2;
static constexpr int WORKER_COUNT = 5;
static constexpr int CAPACITY = 6;
static constexpr size_t MAX_SIZE = 200;
static constexpr unsigned int MAX_MESSAGE_COUNT = 1 << 24;
static constexpr unsigned int MAX_LIFETIME_NS = 2 * NS_PER_MS;

/* The history of one message.  A worker updates it just before or just after each call. */
struct message_record {
	atomic_bool send_started, send_returned;
	atomic_uint delivery_count;  /* That of the latest delivery that a consumer recorded. */
	atomic_uint acking_delivery; /* That of the latest delivery that reached aqs_mq_ack(). */
	atomic_uint ack_return_count;
};

static struct {
	atomic_uint next_id;
	atomic_uint requeue_count;
	struct message_record records[MAX_MESSAGE_COUNT];
} *history;

static aqs_mq_t *mq;
thread_local unsigned int rng_state;

/* A message is its id, followed by bytes whose number and value depend on the id. */
static size_t write_message(void *buffer, unsigned int id)
{
	size_t size = sizeof(id) + id * 31 % (MAX_SIZE - sizeof(id) + 1);

	memcpy(memset(buffer, id, size), &id, sizeof(id));
	return size;
}

static void produce_message(void)
{
	unsigned int id = history->next_id++;
	struct message_record *record = &history->records[id];
	struct aqs_message message;
	char buffer[MAX_SIZE];
	size_t size;

	MUST(id < MAX_MESSAGE_COUNT);
	if (random_one_in(2)) {
		record->send_started = true;
		MUST(!aqs_mq_send(mq, buffer, write_message(buffer, id)));
	} else {
		MUST(!aqs_mq_reserve(mq, &message));
		size = write_message(message.data, id);
		if (random_one_in(8)) {
			MUST(!aqs_mq_cancel(mq, &message));
			return;
		}
		record->send_started = true;
		MUST(!aqs_mq_commit(mq, &message, size));
	}
	record->send_returned = true;
}

static struct message_record *verify_message(const struct aqs_message *message)
{
	unsigned int id = *(unsigned int *)message->data;
	char expected[MAX_SIZE];

	MUST(id < history->next_id && history->records[id].send_started);
	MUST(message->size == write_message(expected, id));
	MUST(!memcmp(message->data, expected, message->size));
	MUST(!history->records[id].ack_return_count);
	return &history->records[id];
}

static int record_delivery(const struct aqs_message *message)
{
	struct message_record *record = verify_message(message);

	MUST(atomic_exchange(&record->delivery_count, message->delivery_count) <
	     message->delivery_count);
	return 0;
}

static void finish_message(const struct aqs_message *message)
{
	struct message_record *record = verify_message(message);

	MUST(record->delivery_count == message->delivery_count);
	if (random_one_in(8)) {
		history->requeue_count++;
		MUST(!aqs_mq_requeue(mq, message));
		return;
	}
	record->acking_delivery = message->delivery_count;
	MUST(!aqs_mq_ack(mq, message));
	record->ack_return_count++;
}

/* Holds one or two messages, and finishes them in reverse order.  Returns false after EPIPE. */
static bool consume_messages(void)
{
	struct aqs_message first, second;
	int rc = aqs_mq_receive(mq, &first) ?: record_delivery(&first);

	if (rc == EPIPE)
		return false;
	MUST(!rc);
	rc = random_one_in(2) ? aqs_mq_tryreceive(mq, &second) ?: record_delivery(&second) : EBUSY;
	MUST(!rc || rc == EBUSY);
	if (!rc)
		finish_message(&second);
	finish_message(&first);
	return true;
}

/* A timer kills the worker, so the instant does not depend on when the supervisor runs. */
static pid_t spawn_worker(int index)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec lifetime = { .it_value.tv_nsec = 1 + random_below(MAX_LIFETIME_NS) };
	unsigned int seed = random_below(RAND_MAX);
	pid_t pid = fork();
	timer_t timer;

	MUST(pid >= 0);
	if (pid)
		return pid;
	rng_state = seed;
	MUST(!aqs_init() && !timer_create(CLOCK_MONOTONIC, &event, &timer));
	MUST(!timer_settime(timer, 0, &lifetime, nullptr));
	for (;;) {
		if (index < PRODUCER_COUNT)
			produce_message();
		else
			MUST(consume_messages());
	}
}

static void supervise_workers(long kill_count)
{
	pid_t pids[WORKER_COUNT];

	for (int i = 0; i < WORKER_COUNT; i++)
		pids[i] = spawn_worker(i);
	while (kill_count--) {
		int status;
		pid_t pid = wait(&status);

		MUST(pid > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
		for (int i = 0; i < WORKER_COUNT && kill_count >= WORKER_COUNT; i++)
			if (pids[i] == pid)
				pids[i] = spawn_worker(i);
	}
}

/* Every slot must be free, and must appear in the ring once. */
static void check_slots(void)
{
	struct aqs_message slots[CAPACITY + 1];

	for (int i = 0; i < CAPACITY; i++) {
		MUST(!aqs_mq_tryreserve(mq, &slots[i]));
		for (int j = 0; j < i; j++)
			MUST(slots[i].data != slots[j].data);
	}
	MUST(aqs_mq_tryreserve(mq, &slots[CAPACITY]) == EBUSY);
}

static long get_kill_count(void)
{
	return get_env_number("AQS_KILLS", 400);
}

EMPTY_FIXTURE(kills);

/* Each kill costs a fork, which is slow under emulation, so the timeout grows with their number. */
TEST_F_TIMEOUT(kills, every_message_is_acknowledged_exactly_once,
	       TEST_TIMEOUT_DEFAULT + get_kill_count() / 10)
{
	long kill_count = get_kill_count();
	unsigned int acked_count = 0, delivery_count = 0, killed_in_ack_count = 0;
	struct aqs_mq_info info;

	rng_state = choose_seed();
	TH_LOG("AQS_SEED=%u", rng_state);
	ASSERT_GE(kill_count, WORKER_COUNT);
	history = os_map(sizeof(*history), true);
	mq = os_map(aqs_mq_bytes(CAPACITY, MAX_SIZE), true);
	ASSERT_OK(aqs_mq_init(mq, CAPACITY, MAX_SIZE, 0));
	supervise_workers(kill_count);
	while (aqs_mq_get_info(mq, &info), info.message_count)
		ASSERT_TRUE(consume_messages());
	check_slots();
	ASSERT_OK(aqs_mq_close(mq));
	ASSERT_FALSE(consume_messages());

	for (unsigned int id = 0; id < history->next_id; id++) {
		const struct message_record *record = &history->records[id];

		/* A message whose producer died during the call need not have been sent. */
		if (!record->send_returned && !record->delivery_count)
			continue;
		/* The last delivery ended in aqs_mq_ack(), although that may not have returned. */
		ASSERT_GT(atomic_load(&record->delivery_count), 0);
		ASSERT_EQ(atomic_load(&record->delivery_count),
			  atomic_load(&record->acking_delivery));
		ASSERT_LE(atomic_load(&record->ack_return_count), 1);
		killed_in_ack_count += !record->ack_return_count;
		delivery_count += record->delivery_count;
		acked_count++;
	}
	TH_LOG("%ld kills, %u messages, %u deliveries, %u requeues, %u kills just after an ack",
	       kill_count, acked_count, delivery_count, history->requeue_count,
	       killed_in_ack_count);
	ASSERT_LE(killed_in_ack_count, kill_count);
	/* Some messages were delivered again because of a kill, and not because of a requeue. */
	ASSERT_GT(delivery_count, acked_count + history->requeue_count);
}

TEST_MAIN
