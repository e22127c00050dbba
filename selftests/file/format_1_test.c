// SPDX-License-Identifier: GPL-2.0-only
/*
 * Files of format 1, as release 0.1.0 wrote them, must open in every release.  The tests build
 * them from that release's byte offsets, and use none of the library's structures.
 */
#include <fcntl.h>

#include "fixture.h"

/* Offsets in the header. */
enum {
	VERSION_OFFSET = 8,
	READY_OFFSET = 12,
	SIZE_OFFSET = 16,
	HEADER_LOCK_OFFSET = 24,
	HEADER_SIZE = 4096
};

/* Offsets in every object, and the bits of its flags. */
enum {
	VALUE_OFFSET = 8,
	WAKE_OFFSET = 12,
	LOCK_QUEUED_OFFSET = 13,
	VALUE_QUEUED_OFFSET = 14,
	FLAGS_OFFSET = 15
};

enum {
	FLAG_BROKEN = 0x01,
	FLAG_FAIR = 0x02,
	FLAG_UNDO = 0x08,
	FLAG_FAILED = 0x10,
	FLAG_CLAIMED = 0x40
};

/* The offset of each object in the program's memory. */
enum {
	HELD_MUTEX = 0,
	BROKEN_MUTEX = 16,
	COND = 32,
	READ_RWLOCK = 48,
	BIASED_RWLOCK = 80,
	WRITTEN_RWLOCK = 112,
	PLAIN_SEM = 144,
	UNDO_SEM = 168,
	LATCH = 192,
	ABANDONED_LATCH = 216,
	BARRIER = 240,
	ABANDONED_BARRIER = 272,
	COMPLETED_FUTURE = 304,
	FAILED_FUTURE = 328,
	ABANDONED_FUTURE = 352,
	SYNC = 376,
	QUEUE = 400,
	QUEUE_END_SIZE = 128,
	QUEUE_ITEMS = QUEUE + 2 * QUEUE_END_SIZE,
	MEMORY_SIZE = QUEUE_ITEMS + 4 * 8
};

/* The id of a thread of an earlier boot. */
static constexpr uint64_t DEAD_THREAD = 0x1234567890abcdef;

static unsigned char image[HEADER_SIZE + MEMORY_SIZE];
static char *memory;
static int init_count;

#define OBJECT(offset) ((void *)(memory + (offset)))

/* Store a little-endian integer of @width bytes at @offset in the file. */
static void put_integer(int offset, int width, uint64_t value)
{
	for (int i = 0; i < width; i++)
		image[offset + i] = value >> 8 * i;
}

static void put_field(int object, int offset, int width, uint64_t value)
{
	put_integer(HEADER_SIZE + object + offset, width, value);
}

static void put_object(int object, uint64_t owner, int32_t value, uint8_t flags)
{
	put_field(object, 0, 8, owner);
	put_field(object, VALUE_OFFSET, 4, value);
	put_field(object, FLAGS_OFFSET, 1, flags);
}

static void put_locks(void)
{
	/* Three holds, with one thread queued and another spinning. */
	put_object(HELD_MUTEX, DEAD_THREAD, 2, FLAG_FAIR);
	put_field(HELD_MUTEX, WAKE_OFFSET, 1, 1);
	put_field(HELD_MUTEX, LOCK_QUEUED_OFFSET, 1, 1);
	put_object(BROKEN_MUTEX, 0, 0, FLAG_BROKEN);
	put_field(COND, WAKE_OFFSET, 1, 1);

	/* The fields after the object are the write holds, the read count and the bias time. */
	put_object(READ_RWLOCK, 0, 2, 0);
	put_field(READ_RWLOCK, 20, 4, 122);
	put_field(READ_RWLOCK, 24, 8, 86'400'123'456'789);
	put_object(BIASED_RWLOCK, 0, 0x40000000, 0);
	put_field(BIASED_RWLOCK, 20, 4, 549);
	put_field(BIASED_RWLOCK, 24, 8, 5'123'456'789);
	put_object(WRITTEN_RWLOCK, DEAD_THREAD, 0, 0);
	put_field(WRITTEN_RWLOCK, 16, 4, 2);
}

static void put_counters(void)
{
	put_object(PLAIN_SEM, 0, 3, FLAG_FAIR);
	put_field(PLAIN_SEM, WAKE_OFFSET, 1, 1);
	put_field(PLAIN_SEM, VALUE_QUEUED_OFFSET, 1, 1);
	put_object(UNDO_SEM, 0, 5, FLAG_UNDO);
	put_field(UNDO_SEM, 16, 4, 2); /* permits held */

	put_object(LATCH, 0, -2, 0);
	put_object(ABANDONED_LATCH, 0, -1, 0);
	put_field(ABANDONED_LATCH, 16, 4, 1); /* members */

	/* The fields at offsets 24 and 28 are the parties and the round. */
	put_field(BARRIER, 24, 4, 1);
	put_field(BARRIER, 28, 4, 9);
	put_object(ABANDONED_BARRIER, 0, 1, 0);
	put_field(ABANDONED_BARRIER, 24, 4, 2);
	put_field(ABANDONED_BARRIER, 28, 4, 4);
}

static void put_values(void)
{
	put_object(COMPLETED_FUTURE, DEAD_THREAD, 1, FLAG_CLAIMED);
	put_field(COMPLETED_FUTURE, 16, 8, 0xfedcba9876543210);
	put_object(FAILED_FUTURE, DEAD_THREAD, 2, FLAG_CLAIMED | FLAG_FAILED);
	put_field(FAILED_FUTURE, 16, 8, 77);
	put_object(ABANDONED_FUTURE, DEAD_THREAD, 0, FLAG_CLAIMED);
	put_object(SYNC, 0, 12, 0);
	put_field(SYNC, 16, 8, 0x100000005);
}

/* A queue of four 8-byte items, after the puts of 100 to 105 and three takes. */
static void put_queue(void)
{
	static const struct {
		uint32_t position, first_slot_position, limit;
	} ends[] = { { 3, 0, 4 }, { 6, 4, 7 } }; /* the take end, and then the put end */

	for (int i = 0; i < 2; i++) {
		int end = QUEUE + i * QUEUE_END_SIZE;

		put_object(end, 0, ends[i].position, 0);
		put_field(end, 24, 4, 4);
		put_field(end, 28, 4, 8);
		put_field(end, 32, 4, ends[i].first_slot_position);
		put_field(end, 36, 4, ends[i].limit);
	}
	for (int position = 0; position < 6; position++)
		put_field(QUEUE_ITEMS, position % 4 * 8, 8, 100 + position);
}

static void write_image(size_t length)
{
	int fd = open(scratch_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	MUST(fd >= 0 && write(fd, image, length) == length && !close(fd));
}

static int count_init(void *mem, void *arg)
{
	static const char zeros[MEMORY_SIZE];

	MUST(!memcmp(mem, zeros, sizeof(zeros)));
	init_count++;
	return 0;
}

static int fail_repair(void *mem, void *arg)
{
	return EIO;
}

static int open_memory(void)
{
	return aqs_open(scratch_path, 0600, MEMORY_SIZE, count_init, nullptr, (void **)&memory);
}

FIXTURE(format_1){};

SETUP_WITH_ACTORS(format_1)
{
	memcpy(image, "aqsfile", 8);
	put_integer(VERSION_OFFSET, 4, 1);
	put_integer(READY_OFFSET, 4, 1);
	put_integer(SIZE_OFFSET, 8, MEMORY_SIZE);
	put_locks();
	put_counters();
	put_values();
	put_queue();
	write_image(sizeof(image));
}

TEST_F(format_1, memory_is_unchanged_and_needs_no_repair)
{
	ASSERT_OK(open_memory());
	ASSERT_OK(aqs_recover_file(memory, fail_repair, nullptr));
	ASSERT_EQ(0, init_count);
	ASSERT_OK(memcmp(memory, image + HEADER_SIZE, MEMORY_SIZE));
}

TEST_F(format_1, mutexes_and_condition_work)
{
	ASSERT_OK(open_memory());
	ASSERT_RC(EOWNERDEAD, aqs_mutex_lock(OBJECT(BROKEN_MUTEX)));
	ASSERT_RC(EOWNERDEAD, aqs_mutex_lock(OBJECT(HELD_MUTEX)));
	ASSERT_EQ(1, aqs_mutex_holds(OBJECT(HELD_MUTEX)));
	ASSERT_OK(aqs_mutex_consistent(OBJECT(HELD_MUTEX)));
	ASSERT_OK(aqs_cond_signal(OBJECT(COND)));
	ASSERT_RC(ETIMEDOUT, aqs_cond_wait_until(OBJECT(COND), OBJECT(HELD_MUTEX), AQS_IN_MS(1)));
	ASSERT_OK(aqs_mutex_unlock(OBJECT(HELD_MUTEX)));
	CALL_OK(A, aqs_mutex_lock, OBJECT(HELD_MUTEX));
}

TEST_F(format_1, read_write_locks_work)
{
	ASSERT_OK(open_memory());
	for (int lock = READ_RWLOCK; lock <= BIASED_RWLOCK; lock += BIASED_RWLOCK - READ_RWLOCK) {
		CALL_OK(A, aqs_rwlock_rdlock, OBJECT(lock));
		ASSERT_RC(EBUSY, aqs_rwlock_trywrlock(OBJECT(lock)));
		CALL_OK(A, aqs_rwlock_rdunlock, OBJECT(lock));
		ASSERT_OK(aqs_rwlock_wrlock(OBJECT(lock)));
	}
	ASSERT_RC(EOWNERDEAD, aqs_rwlock_wrlock(OBJECT(WRITTEN_RWLOCK)));
	ASSERT_OK(aqs_rwlock_consistent(OBJECT(WRITTEN_RWLOCK)));
	ASSERT_OK(aqs_rwlock_wrunlock(OBJECT(WRITTEN_RWLOCK)));
	CALL_OK(A, aqs_rwlock_rdlock, OBJECT(WRITTEN_RWLOCK));
}

TEST_F(format_1, semaphores_keep_their_permits)
{
	ASSERT_OK(open_memory());
	ASSERT_OK(aqs_sem_acquire(OBJECT(PLAIN_SEM), 3));
	ASSERT_RC(EBUSY, aqs_sem_tryacquire(OBJECT(PLAIN_SEM), 1));
	CALL_OK(A, aqs_sem_acquire, OBJECT(UNDO_SEM), 5);
	ASSERT_RC(EBUSY, aqs_sem_tryacquire(OBJECT(UNDO_SEM), 1));
	KILL_ACTOR(A);
	ASSERT_OK(aqs_sem_acquire(OBJECT(UNDO_SEM), 5));
}

TEST_F(format_1, latches_and_barriers_keep_their_counts)
{
	ASSERT_OK(open_memory());
	ASSERT_OK(aqs_latch_count_down(OBJECT(LATCH)));
	ASSERT_RC(EBUSY, aqs_latch_trywait(OBJECT(LATCH)));
	ASSERT_OK(aqs_latch_count_down(OBJECT(LATCH)));
	ASSERT_OK(aqs_latch_wait(OBJECT(LATCH)));
	ASSERT_RC(EPIPE, aqs_latch_wait(OBJECT(ABANDONED_LATCH)));

	ASSERT_OK(aqs_barrier_wait(OBJECT(BARRIER), nullptr));
	ASSERT_EQ(10, aqs_barrier_round(OBJECT(BARRIER)));
	ASSERT_RC(EPIPE, aqs_barrier_wait(OBJECT(ABANDONED_BARRIER), nullptr));
	ASSERT_EQ(4, aqs_barrier_round(OBJECT(ABANDONED_BARRIER)));
}

static int decrement_state(struct aqs_attempt *attempt)
{
	attempt->state--;
	return 0;
}

TEST_F(format_1, futures_and_synchronizer_keep_their_values)
{
	static const struct aqs_rules rules = { .acquire = decrement_state };
	uint64_t value;

	ASSERT_OK(open_memory());
	ASSERT_OK(aqs_future_get(OBJECT(COMPLETED_FUTURE), &value));
	ASSERT_EQ(0xfedcba9876543210, value);
	ASSERT_RC(EREMOTE, aqs_future_get(OBJECT(FAILED_FUTURE), &value));
	ASSERT_EQ(77, value);
	ASSERT_RC(EPIPE, aqs_future_get(OBJECT(ABANDONED_FUTURE), &value));
	ASSERT_OK(aqs_sync_acquire(OBJECT(SYNC), &rules, 0));
	ASSERT_EQ(0x100000004, aqs_sync_state(OBJECT(SYNC)));
}

TEST_F(format_1, queue_keeps_its_items)
{
	uint64_t item = 106;

	ASSERT_EQ(MEMORY_SIZE - QUEUE, aqs_queue_bytes(4, sizeof(item)));
	ASSERT_OK(open_memory());
	ASSERT_EQ(3, aqs_queue_size(OBJECT(QUEUE)));
	ASSERT_OK(aqs_queue_tryput(OBJECT(QUEUE), &item));
	ASSERT_RC(EBUSY, aqs_queue_tryput(OBJECT(QUEUE), &item));
	for (uint64_t expected = 103; expected <= 106; expected++) {
		ASSERT_OK(aqs_queue_trytake(OBJECT(QUEUE), &item));
		ASSERT_EQ(expected, item);
	}
	ASSERT_RC(EBUSY, aqs_queue_trytake(OBJECT(QUEUE), &item));
}

/* The header on disk is the one that the creator flushed while it still held the lock. */
TEST_F(format_1, data_without_ready_flag_is_kept_until_user_sets_flag)
{
	int fd;

	put_integer(READY_OFFSET, 4, 0);
	put_integer(HEADER_LOCK_OFFSET, 8, DEAD_THREAD);
	write_image(sizeof(image));
	ASSERT_RC(EUCLEAN, open_memory());
	ASSERT_RC(EUCLEAN, open_memory());

	fd = open(scratch_path, O_WRONLY);
	ASSERT_EQ(1, pwrite(fd, "\1", 1, READY_OFFSET));
	ASSERT_OK(open_memory());
	ASSERT_EQ(0, init_count);
	ASSERT_OK(memcmp(memory, image + HEADER_SIZE, MEMORY_SIZE));
}

/* The creator stopped after the signature, after the header, or inside the initializer. */
TEST_F(format_1, unfinished_creation_is_initialized_again)
{
	static const size_t lengths[] = { READY_OFFSET, HEADER_SIZE, sizeof(image) };

	put_integer(READY_OFFSET, 4, 0);
	put_integer(SIZE_OFFSET, 8, 0);
	put_integer(HEADER_LOCK_OFFSET, 8, DEAD_THREAD);
	put_integer(HEADER_LOCK_OFFSET + LOCK_QUEUED_OFFSET, 1, 2);
	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		write_image(lengths[i]);
		ASSERT_OK(open_memory());
		ASSERT_EQ(i + 1, init_count);
		ASSERT_OK(aqs_close(memory));
	}
}

/* A power failure during the creation committed the file's length and none of its pages. */
TEST_F(format_1, zero_filled_file_is_initialized_only_if_its_length_matches)
{
	memset(image, 0, sizeof(image));
	write_image(sizeof(image) - 1);
	ASSERT_RC(EINVAL, open_memory());
	write_image(sizeof(image));
	ASSERT_OK(open_memory());
	ASSERT_EQ(1, init_count);
}

TEST_MAIN
