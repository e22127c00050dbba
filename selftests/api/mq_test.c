// SPDX-License-Identifier: GPL-2.0-only
/* The message queue.  The suites that cover every type also test its receive calls. */
#include <linux/aqs.h>
#include <poll.h>
#include <sys/mman.h>

#include "fixture.h"

/* This is not a power of two, so the ring has more entries than the queue has slots. */
static constexpr int CAPACITY = 3;
static constexpr size_t MAX_SIZE = 100;

static aqs_mq_t *create_mq(size_t capacity, size_t max_size)
{
	aqs_mq_t *mq = actors_alloc(aqs_mq_bytes(capacity, max_size));

	MUST(!aqs_mq_init(mq, capacity, max_size, test_variant.flags));
	return mq;
}

static int send_number(aqs_mq_t *mq, int number)
{
	return aqs_mq_send(mq, &number, sizeof(number));
}

static int commit_number(aqs_mq_t *mq, const struct aqs_message *message, int number)
{
	*(int *)message->data = number;
	return aqs_mq_commit(mq, message, sizeof(number));
}

static int get_number(const struct aqs_message *message)
{
	MUST(message->size == sizeof(int));
	return *(int *)message->data;
}

/* Receive and acknowledge.  Returns the number, which is negative in these tests, or an errno. */
static int consume_number(aqs_mq_t *mq)
{
	struct aqs_message message;
	int number = aqs_mq_receive(mq, &message) ?: get_number(&message);

	return number < 0 ? aqs_mq_ack(mq, &message) ?: number : number;
}

static struct aqs_mq_info get_info(const aqs_mq_t *mq)
{
	struct aqs_mq_info info;

	aqs_mq_get_info(mq, &info);
	return info;
}

static int poll_events(int fd, int timeout_ms)
{
	struct pollfd pollfd = { .fd = fd, .events = POLLIN };

	MUST(poll(&pollfd, 1, timeout_ms) >= 0);
	return pollfd.revents;
}

static int wait_for_choice(aqs_mq_t *mq, int kind, struct aqs_message *message)
{
	aqs_future_t future = {};
	struct aqs_choice choices[] = { { AQS_CHOOSE_FUTURE, 0, &future, nullptr },
					{ kind, 0, mq, message } };
	size_t index;
	int rc = aqs_wait_any(choices, 2, &index);

	MUST(index == 1);
	return rc;
}

#define ASSERT_DELIVERY(message, number, count)              \
	do {                                                 \
		ASSERT_EQ(number, get_number(message));      \
		ASSERT_EQ(count, (message)->delivery_count); \
	} while (0)

static aqs_mq_t *mq;
static struct aqs_message *first, *second, *third;

static void create_shared_objects(void)
{
	mq = create_mq(CAPACITY, MAX_SIZE);
	first = NEW(struct aqs_message);
	second = NEW(struct aqs_message);
	third = NEW(struct aqs_message);
}

static void fill_queue(void)
{
	for (int i = 1; i <= CAPACITY; i++)
		MUST(!send_number(mq, -i));
}

FIXTURE(mq){};

SETUP_WITH_ACTORS(mq)
{
	create_shared_objects();
}

VARIANT(mq, threads, nullptr, 0, DEATH_THREAD_EXIT);
VARIANT(mq, processes, nullptr, 0, DEATH_KILL);
VARIANT(mq, fair_processes, nullptr, AQS_FAIR, DEATH_KILL);

TEST_F(mq, delivers_every_length_in_order_and_in_bounds)
{
	size_t byte_count = aqs_mq_bytes(CAPACITY, MAX_SIZE);
	unsigned char *memory = memset(actors_alloc(byte_count + 1), 0xa5, byte_count + 1);
	unsigned char input[MAX_SIZE + 1][MAX_SIZE];

	mq = (aqs_mq_t *)memory;
	ASSERT_OK(aqs_mq_init(mq, CAPACITY, MAX_SIZE, test_variant.flags));
	ASSERT_OK(aqs_mq_send(mq, nullptr, 0));
	for (size_t size = 0; size <= MAX_SIZE; size++) {
		if (size < MAX_SIZE)
			ASSERT_OK(
				aqs_mq_send(mq, memset(input[size + 1], size, MAX_SIZE), size + 1));
		ASSERT_OK(aqs_mq_receive(mq, first));
		ASSERT_EQ(size, first->size);
		ASSERT_EQ(1, first->delivery_count);
		ASSERT_EQ(0, ((unsigned char *)first->data - memory) % 64);
		ASSERT_OK(memcmp(first->data, input[size], size));
		ASSERT_OK(aqs_mq_ack(mq, first));
	}
	ASSERT_RC(EBUSY, aqs_mq_tryreceive(mq, first));
	ASSERT_EQ(0xa5, memory[byte_count]);
}

TEST_F(mq, oversized_message_changes_nothing)
{
	static const char input[MAX_SIZE + 1];
	size_t byte_count = aqs_mq_bytes(CAPACITY, MAX_SIZE);
	void *snapshot = actors_alloc(byte_count);

	ASSERT_OK(aqs_mq_reserve(mq, first));
	ASSERT_EQ(MAX_SIZE, first->size);
	memcpy(snapshot, mq, byte_count);
	ASSERT_RC(EMSGSIZE, aqs_mq_send(mq, input, MAX_SIZE + 1));
	ASSERT_RC(EMSGSIZE, aqs_mq_trysend(mq, input, SIZE_MAX));
	ASSERT_RC(EMSGSIZE, aqs_mq_send_until(mq, input, MAX_SIZE + 1, PAST));
	ASSERT_RC(EMSGSIZE, aqs_mq_commit(mq, first, MAX_SIZE + 1));
	ASSERT_OK(memcmp(snapshot, mq, byte_count));
	ASSERT_OK(aqs_mq_commit(mq, first, MAX_SIZE));
}

TEST_F(mq, invalid_arguments_are_rejected)
{
	aqs_mq_t *zeros = actors_alloc(aqs_mq_bytes(1, 1));
	int fd;

	ASSERT_EQ(0, aqs_mq_bytes(0, 1) | aqs_mq_bytes(1, 0));
	ASSERT_EQ(0, aqs_mq_bytes(AQS_MAX_MESSAGES + 1, 1));
	ASSERT_EQ(0, aqs_mq_bytes(1, AQS_MAX_MESSAGE_SIZE + 1));
	ASSERT_GT(aqs_mq_bytes(AQS_MAX_MESSAGES, 1), AQS_MAX_MESSAGES);
	ASSERT_GT(aqs_mq_bytes(1, AQS_MAX_MESSAGE_SIZE), AQS_MAX_MESSAGE_SIZE);
	ASSERT_RC(EINVAL, aqs_mq_init(nullptr, 1, 1, 0));
	ASSERT_RC(EINVAL, aqs_mq_init(zeros, 0, 1, 0));
	ASSERT_RC(EINVAL, aqs_mq_init(zeros, 1, 1, AQS_UNDO));
	ASSERT_RC(EINVAL, aqs_mq_init((aqs_mq_t *)((char *)zeros + 4), 1, 1, 0));
	ASSERT_RC(EINVAL, aqs_mq_send(zeros, "", 0));
	ASSERT_RC(EINVAL, aqs_mq_send(zeros, "", 1));
	ASSERT_RC(EINVAL, aqs_mq_reserve(zeros, first));
	ASSERT_RC(EINVAL, aqs_mq_receive(zeros, first));
	ASSERT_RC(EINVAL, aqs_mq_pollfd(mq, AQS_QUEUE_PUT + 1, &fd));
}

TEST_F(mq, slot_is_freed_only_by_acknowledgement)
{
	int fd;

	fill_queue();
	ASSERT_OK(aqs_mq_pollfd(mq, AQS_QUEUE_PUT, &fd));
	ASSERT_OK(aqs_mq_receive(mq, first));
	ASSERT_RC(EBUSY, aqs_mq_trysend(mq, "", 0));
	ASSERT_RC(EBUSY, aqs_mq_tryreserve(mq, second));
	ASSERT_RC(ETIMEDOUT, aqs_mq_send_until(mq, "", 0, PAST));
	ASSERT_RC(ETIMEDOUT, aqs_mq_reserve_until(mq, second, AQS_IN_MS(1)));
	ASSERT_EQ(0, poll_events(fd, 0));
	START_QUEUED(A, aqs_mq_reserve_until, mq, second, FUTURE);
	INTERRUPT_ACTOR(A);
	START_QUEUED(A, send_number, mq, -4);
	ASSERT_EQ(CAPACITY, get_info(mq).capacity);
	ASSERT_EQ(MAX_SIZE, get_info(mq).max_size);
	ASSERT_EQ(CAPACITY, get_info(mq).message_count);
	ASSERT_EQ(1, get_info(mq).held_count);
	ASSERT_OK(aqs_mq_ack(mq, first));
	ASSERT_RETURNS(A, 0);
	for (int i = 2; i <= 4; i++)
		CALL_EXPECT(B, -i, consume_number, mq);
	ASSERT_EQ(POLLIN, poll_events(fd, 0));
	ASSERT_EQ(0, get_info(mq).message_count);
}

TEST_F(mq, slow_holders_delay_no_other_message)
{
	ASSERT_OK(send_number(mq, -100));
	CALL_OK(A, aqs_mq_receive, mq, first);
	CALL_OK(B, aqs_mq_reserve, mq, second);
	*(int *)second->data = -200;
	for (int i = 1; i <= 10 * CAPACITY; i++) {
		ASSERT_OK(aqs_mq_trysend(mq, &(int){ -i }, sizeof(int)));
		ASSERT_RC(EBUSY, aqs_mq_trysend(mq, "", 0));
		ASSERT_RC(-i, consume_number(mq));
	}
	ASSERT_EQ(-100, get_number(first));
	CALL_OK(A, aqs_mq_ack, mq, first);
	CALL_OK(B, aqs_mq_commit, mq, second, sizeof(int));
	ASSERT_RC(-200, consume_number(mq));
}

TEST_F(mq, commits_determine_the_order)
{
	ASSERT_OK(aqs_mq_reserve(mq, first) ?: aqs_mq_reserve(mq, second));
	ASSERT_OK(aqs_mq_reserve(mq, third));
	START_QUEUED(A, consume_number, mq);
	START_QUEUED(B, send_number, mq, -4);
	ASSERT_OK(commit_number(mq, third, -3));
	ASSERT_RETURNS(A, -3);
	ASSERT_RETURNS(B, 0);
	START_QUEUED(B, send_number, mq, -5);
	ASSERT_OK(commit_number(mq, second, -2));
	ASSERT_OK(aqs_mq_cancel(mq, first));
	ASSERT_RETURNS(B, 0);
	ASSERT_RC(-4, consume_number(mq));
	ASSERT_RC(-2, consume_number(mq));
	ASSERT_RC(-5, consume_number(mq));
}

TEST_F(mq, requeued_message_is_delivered_next)
{
	fill_queue();
	ASSERT_OK(aqs_mq_receive(mq, first) ?: aqs_mq_receive(mq, second));
	ASSERT_OK(aqs_mq_requeue(mq, first) ?: aqs_mq_receive(mq, first));
	ASSERT_DELIVERY(first, -1, 2);
	ASSERT_RC(-3, consume_number(mq));
	START_QUEUED(A, aqs_mq_receive, mq, third);
	ASSERT_OK(aqs_mq_requeue(mq, second));
	ASSERT_RETURNS(A, 0);
	ASSERT_DELIVERY(third, -2, 2);
}

TEST_F(mq, only_a_current_hold_can_be_ended)
{
	aqs_mq_t *other = create_mq(CAPACITY, MAX_SIZE);

	ASSERT_RC(EPERM, aqs_mq_ack(mq, first));
	ASSERT_OK(send_number(mq, -1) ?: aqs_mq_receive(mq, first));
	ASSERT_OK(send_number(other, -1) ?: aqs_mq_receive(other, second));
	ASSERT_OK(aqs_mq_reserve(mq, third));
	CALL_EXPECT(A, EPERM, aqs_mq_ack, mq, first);
	CALL_EXPECT(A, EPERM, aqs_mq_requeue, mq, first);
	CALL_EXPECT(A, EPERM, aqs_mq_cancel, mq, third);
	ASSERT_RC(EPERM, aqs_mq_ack(mq, second));
	ASSERT_RC(EPERM, aqs_mq_ack(mq, third));
	ASSERT_RC(EPERM, aqs_mq_commit(mq, first, 0));

	ASSERT_OK(aqs_mq_requeue(mq, first) ?: aqs_mq_receive(mq, second));
	ASSERT_RC(EPERM, aqs_mq_ack(mq, first));
	ASSERT_OK(aqs_mq_ack(mq, second));
	ASSERT_RC(EPERM, aqs_mq_ack(mq, second));
}

TEST_F(mq, close_rejects_producers)
{
	ASSERT_OK(send_number(mq, -1) ?: send_number(mq, -2) ?: aqs_mq_reserve(mq, first));
	START_QUEUED(A, send_number, mq, -3);
	START_QUEUED(B, aqs_mq_reserve, mq, second);
	ASSERT_FALSE(get_info(mq).closed);
	ASSERT_OK(aqs_mq_close(mq));
	ASSERT_TRUE(get_info(mq).closed);
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_RC(EPIPE, commit_number(mq, first, -4));
	ASSERT_RC(EPERM, aqs_mq_cancel(mq, first));
	ASSERT_RC(-1, consume_number(mq));
	ASSERT_RC(-2, consume_number(mq));
	ASSERT_RC(EPIPE, aqs_mq_trysend(mq, "", 0));
	ASSERT_RC(EPIPE, aqs_mq_tryreceive(mq, first));
	ASSERT_RC(EPIPE, aqs_mq_receive_until(mq, first, PAST));
}

TEST_F(mq, closed_queue_ends_with_the_last_acknowledgement)
{
	int fd;

	ASSERT_OK(aqs_mq_pollfd(mq, AQS_QUEUE_TAKE, &fd));
	ASSERT_OK(send_number(mq, -1));
	CALL_OK(A, aqs_mq_receive, mq, first);
	START_QUEUED(B, aqs_mq_receive, mq, second);
	START_QUEUED(A, aqs_mq_receive, mq, third);
	ASSERT_OK(aqs_mq_close(mq));
	ASSERT_RETURNS(A, EDEADLK);
	CALL_EXPECT(A, EBUSY, aqs_mq_tryreceive, mq, third);
	ASSERT_RC(ETIMEDOUT, aqs_mq_receive_until(mq, third, AQS_IN_MS(1)));
	ASSERT_BLOCKED(B);
	START_BLOCKED(C, aqs_mq_receive, mq, second);
	START_BLOCKED(D, poll_events, fd, -1);
	CALL_OK(A, aqs_mq_ack, mq, first);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_RETURNS(C, EPIPE);
	ASSERT_RETURNS(D, POLLIN);
}

FIXTURE(death){};

SETUP_WITH_ACTORS(death)
{
	create_shared_objects();
}

CAUSE_VARIANTS(death, by, nullptr, 0);
VARIANT(death, fair_kill, nullptr, AQS_FAIR, DEATH_KILL);

TEST_F(death, waiting_consumers_get_the_message_with_a_rising_count)
{
	ASSERT_OK(send_number(mq, -1));
	CALL_OK(A, aqs_mq_receive, mq, first);
	START_QUEUED(B, aqs_mq_receive, mq, second);
	START_QUEUED(C, aqs_mq_receive, mq, third);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	ASSERT_DELIVERY(second, -1, 2);
	ASSERT_BLOCKED(C);
	KILL_ACTOR(B);
	ASSERT_RETURNS(C, 0);
	ASSERT_DELIVERY(third, -1, 3);
}

TEST_F(death, pollers_get_the_message)
{
	int fd;

	ASSERT_OK(aqs_mq_pollfd(mq, AQS_QUEUE_TAKE, &fd) ?: send_number(mq, -1));
	CALL_OK(A, aqs_mq_receive, mq, first);
	START_BLOCKED(B, poll_events, fd, -1);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, POLLIN);
	CALL_OK(B, aqs_mq_tryreceive, mq, second);
	ASSERT_EQ(0, poll_events(fd, 0));
	START_BLOCKED(C, wait_for_choice, mq, AQS_CHOOSE_RECEIVE, third);
	KILL_ACTOR(B);
	ASSERT_RETURNS(C, 0);
	ASSERT_DELIVERY(third, -1, 3);
}

TEST_F(death, only_the_dead_consumers_messages_return)
{
	fill_queue();
	CALL_OK(A, aqs_mq_receive, mq, first);
	CALL_OK(B, aqs_mq_receive, mq, second);
	CALL_OK(A, aqs_mq_receive, mq, third);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_mq_tryreceive(mq, first) ?: aqs_mq_tryreceive(mq, third));
	ASSERT_DELIVERY(first, -1, 2);
	ASSERT_DELIVERY(third, -3, 2);
	ASSERT_RC(EBUSY, aqs_mq_tryreceive(mq, first));
	CALL_OK(B, aqs_mq_ack, mq, second);
}

TEST_F(death, backlog_does_not_postpone_redelivery)
{
	fill_queue();
	CALL_OK(A, aqs_mq_receive, mq, first);
	ASSERT_RC(-2, consume_number(mq));
	KILL_ACTOR(A);
	/* The header promises the message to a call that begins this long after the death. */
	os_sleep_ns(30 * NS_PER_MS);
	ASSERT_RC(-1, consume_number(mq));
}

TEST_F(death, closed_queue_still_redelivers)
{
	ASSERT_OK(send_number(mq, -1));
	CALL_OK(A, aqs_mq_receive, mq, first);
	ASSERT_OK(aqs_mq_close(mq));
	START_BLOCKED(B, consume_number, mq);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, -1);
	ASSERT_RC(EPIPE, consume_number(mq));
}

TEST_F(death, reservation_is_freed_and_the_queue_stays_open)
{
	ASSERT_OK(send_number(mq, -1) ?: send_number(mq, -2));
	CALL_OK(A, aqs_mq_reserve, mq, first);
	START_BLOCKED(B, wait_for_choice, mq, AQS_CHOOSE_RESERVE, second);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	START_QUEUED(C, send_number, mq, -3);
	KILL_ACTOR(B);
	ASSERT_RETURNS(C, 0);
	KILL_ACTOR(C);
	for (int i = 1; i <= CAPACITY; i++)
		ASSERT_RC(-i, consume_number(mq));
	ASSERT_RC(EBUSY, aqs_mq_tryreceive(mq, first));
}

FIXTURE(process){};

SETUP_WITH_ACTORS(process)
{
	create_shared_objects();
}

TEST_F(process, stopped_consumer_keeps_only_its_message)
{
	fill_queue();
	CALL_OK(A, aqs_mq_receive, mq, first);
	actor_stop(A);
	ASSERT_RC(-2, consume_number(mq));
	ASSERT_RC(-3, consume_number(mq));
	ASSERT_RC(ETIMEDOUT, aqs_mq_receive_until(mq, second, AQS_IN_MS(1)));
	actor_resume(A);
	CALL_OK(A, aqs_mq_ack, mq, first);
}

TEST_F(process, hold_follows_the_queue_to_another_mapping)
{
	size_t size = aqs_mq_bytes(CAPACITY, MAX_SIZE);
	aqs_mq_t *original = os_map(size, true), *alias = mremap(original, 0, size, MREMAP_MAYMOVE);

	ASSERT_OK(aqs_mq_init(original, CAPACITY, MAX_SIZE, 0) ?: send_number(original, -1));
	ASSERT_OK(aqs_mq_receive(original, first) ?: munmap(original, size));
	CALL_EXPECT(A, EBUSY, aqs_mq_tryreceive, alias, second);
	ASSERT_OK(aqs_mq_ack(alias, first));
	ASSERT_EQ(0, get_info(alias).message_count);
}

TEST_F(process, child_inherits_a_hold_only_in_private_memory)
{
	aqs_mq_t *private = os_map(aqs_mq_bytes(1, MAX_SIZE), false);
	pid_t pid;

	ASSERT_OK(aqs_mq_init(private, 1, MAX_SIZE, 0));
	ASSERT_OK(send_number(mq, -1) ?: aqs_mq_receive(mq, first));
	ASSERT_OK(send_number(private, -2) ?: aqs_mq_receive(private, second));
	pid = fork();
	if (!pid) {
		MUST(aqs_mq_ack(mq, first) == EPERM);
		MUST(aqs_mq_tryreceive(private, third) == EBUSY);
		_exit(aqs_mq_ack(private, second));
	}
	ASSERT_EQ(0, os_reap(pid));
	ASSERT_RC(EBUSY, aqs_mq_tryreceive(mq, third));
	ASSERT_OK(aqs_mq_ack(mq, first) ?: aqs_mq_ack(private, second));
}

/* A fair queue caches no position, so the test can move both ends to just before the wrap. */
TEST_F(process, positions_wrap_around)
{
	ASSERT_OK(aqs_mq_init(mq, CAPACITY, MAX_SIZE, AQS_FAIR));
	for (int side = AQS_QUEUE_TAKE; side <= AQS_QUEUE_PUT; side++) {
		struct aqs_ring_end *end = (struct aqs_ring_end *)((char *)mq + side * 128);

		end->acquired = end->object.value = -4;
	}
	for (int round = 0; round < CAPACITY; round++) {
		fill_queue();
		ASSERT_RC(EBUSY, aqs_mq_trysend(mq, "", 0));
		ASSERT_EQ(CAPACITY, get_info(mq).message_count);
		CALL_OK(B, aqs_mq_receive, mq, first);
		CALL_OK(B, aqs_mq_receive, mq, second);
		CALL_OK(A, aqs_mq_receive, mq, third);
		START_QUEUED(C, consume_number, mq);
		KILL_ACTOR(A);
		ASSERT_RETURNS(C, -3);
		CALL_OK(B, aqs_mq_ack, mq, second);
		CALL_OK(B, aqs_mq_ack, mq, first);
	}
}

/* The module reads the location and the length of the ring from user memory. */
TEST_F(process, corrupt_ring_fails_the_poll)
{
	struct aqs_ring_end *consumers = (struct aqs_ring_end *)mq;
	int fd;

	ASSERT_OK(aqs_mq_pollfd(mq, AQS_QUEUE_TAKE, &fd));
	consumers->acquired = INT32_MAX;
	consumers->index_mask = UINT32_MAX;
	consumers->entries_offset = -(__u64)(uintptr_t)mq;
	ASSERT_EQ(POLLERR, poll_events(fd, 0));
}

/* The module must fault in entries that the polling process has never accessed. */
TEST_F(process, poller_finds_a_dead_holder_in_a_page_that_is_not_mapped)
{
	constexpr size_t capacity = 4096;
	size_t size = aqs_mq_bytes(capacity, sizeof(int));
	int fd;

	mq = os_map(size, true);
	ASSERT_OK(aqs_mq_init(mq, capacity, sizeof(int), 0));
	for (size_t i = 1; i < capacity; i++)
		ASSERT_RC(-1, send_number(mq, -1) ?: consume_number(mq));
	ASSERT_OK(send_number(mq, -2) ?: aqs_mq_pollfd(mq, AQS_QUEUE_TAKE, &fd));
	CALL_OK(A, aqs_mq_receive, mq, first);
	ASSERT_OK(madvise(mq, size, MADV_DONTNEED));
	ASSERT_EQ(0, poll_events(fd, 0));
	KILL_ACTOR(A);
	ASSERT_OK(madvise(mq, size, MADV_DONTNEED));
	ASSERT_EQ(POLLIN, poll_events(fd, 0));
}

TEST_MAIN
