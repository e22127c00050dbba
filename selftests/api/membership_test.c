// SPDX-License-Identifier: GPL-2.0-only
/* When memberships end, and what the module keeps of a process, a file or a freed object. */
#include <fcntl.h>
#include <linux/aqs.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "fixture.h"

static aqs_queue_t *create_queue(void)
{
	aqs_queue_t *queue = actors_alloc(aqs_queue_bytes(1, sizeof(int)));

	MUST(!aqs_queue_init(queue, 1, sizeof(int), 0));
	return queue;
}

static int get_crash_count(aqs_queue_t *queue)
{
	unsigned int count;

	MUST(!aqs_queue_crashes(queue, &count));
	return count;
}

static int put_item(aqs_queue_t *queue)
{
	return aqs_queue_put(queue, &(int){ 1 });
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 1;
}

FIXTURE(producers)
{
	aqs_queue_t *queue;
};

SETUP_WITH_ACTORS(producers)
{
	self->queue = create_queue();
	CALL_OK(A, aqs_queue_join, self->queue);
}

KIND_VARIANTS(producers, with, nullptr, 0);

TEST_F(producers, join_is_first_call_after_last_death)
{
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, aqs_queue_join(self->queue));
	ASSERT_EQ(1, get_crash_count(self->queue));
}

TEST_F(producers, put_is_first_call_after_last_death)
{
	int item;

	ASSERT_OK(put_item(self->queue));
	ASSERT_OK(aqs_queue_take(self->queue, &item));
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, put_item(self->queue));
	ASSERT_RC(EPIPE, aqs_queue_trytake(self->queue, &item));
	ASSERT_EQ(1, get_crash_count(self->queue));
}

TEST_F(producers, former_producer_sees_last_death)
{
	ASSERT_OK(aqs_queue_join(self->queue));
	ASSERT_OK(aqs_queue_leave(self->queue));
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, put_item(self->queue));
}

TEST_F(producers, last_death_ends_blocked_put)
{
	CALL_OK(B, aqs_queue_join, self->queue);
	ASSERT_OK(put_item(self->queue));
	START_QUEUED(C, put_item, self->queue);
	KILL_ACTOR(A);
	ASSERT_BLOCKED(C);
	KILL_ACTOR(B);
	ASSERT_RETURNS(C, EPIPE);
}

TEST_F(producers, last_death_makes_put_end_readable)
{
	int fd;

	ASSERT_OK(put_item(self->queue));
	ASSERT_OK(aqs_queue_pollfd(self->queue, AQS_QUEUE_PUT, &fd));
	ASSERT_FALSE(is_readable(fd));
	KILL_ACTOR(A);
	AWAIT(is_readable(fd));
	ASSERT_RC(EPIPE, aqs_queue_tryput(self->queue, &fd));
}

TEST_F(producers, close_keeps_crash_count_and_permits_one_leave)
{
	CALL_OK(B, aqs_queue_join, self->queue);
	CALL_OK(C, aqs_queue_join, self->queue);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_queue_close(self->queue));
	CALL_OK(B, aqs_queue_leave, self->queue);
	CALL_EXPECT(B, EPERM, aqs_queue_leave, self->queue);
	ASSERT_RC(EPERM, aqs_queue_leave(self->queue));
	KILL_ACTOR(C);
	ASSERT_EQ(1, get_crash_count(self->queue));
}

TEST_F(producers, ended_membership_is_not_that_of_new_queue)
{
	ASSERT_OK(aqs_queue_close(self->queue));
	ASSERT_OK(aqs_queue_init(self->queue, 1, sizeof(int), 0));
	CALL_EXPECT(A, EPERM, aqs_queue_leave, self->queue);
	CALL_OK(A, aqs_queue_join, self->queue);
	CALL_OK(A, aqs_queue_leave, self->queue);
	ASSERT_RC(EPIPE, put_item(self->queue));
}

EMPTY_FIXTURE(module);

static int join_new_latch(aqs_latch_t *latch)
{
	return aqs_latch_init(latch, 1) ?: aqs_latch_join(latch);
}

static int join_unused_latch(void)
{
	static aqs_latch_t latches[2 * AQS_MAX_MEMBERSHIPS];
	static int used_count;

	return join_new_latch(&latches[used_count++]);
}

#define ASSERT_ONE_MEMBERSHIP_IS_FREE()                    \
	do {                                               \
		ASSERT_OK(join_unused_latch());            \
		ASSERT_RC(EOVERFLOW, join_unused_latch()); \
	} while (0)

TEST_F(module, producer_can_leave_recently_closed_queue_at_limit)
{
	static aqs_latch_t latches[AQS_MAX_MEMBERSHIPS - 1];
	aqs_queue_t *queue = create_queue();

	for (size_t i = 0; i < ARRAY_SIZE(latches); i++)
		ASSERT_OK(join_new_latch(&latches[i]) || aqs_latch_init(&latches[i], 1));
	ASSERT_OK(aqs_queue_join(queue));
	CALL_OK(A, aqs_queue_close, queue);
	ASSERT_OK(join_unused_latch());
	ASSERT_OK(aqs_queue_leave(queue));
}

TEST_F(module, only_current_memberships_count_towards_limit)
{
	aqs_latch_t *opened = NEW(aqs_latch_t), *broken = NEW(aqs_latch_t);
	aqs_latch_t *crashed = NEW(aqs_latch_t), *reused = NEW(aqs_latch_t);
	aqs_latch_t *unmapped = os_map(getpagesize(), true), *moved = os_map(getpagesize(), true);
	aqs_latch_t *latches[] = { opened, broken, crashed, reused, unmapped, moved };
	aqs_queue_t *queue = create_queue();

	for (size_t i = 0; i < ARRAY_SIZE(latches); i++)
		ASSERT_OK(join_new_latch(latches[i]));
	ASSERT_OK(aqs_queue_join(queue));
	for (size_t i = ARRAY_SIZE(latches) + 1; i < AQS_MAX_MEMBERSHIPS; i++)
		ASSERT_OK(join_unused_latch());
	moved = mremap(moved, getpagesize(), getpagesize(), MREMAP_MAYMOVE | MREMAP_FIXED,
		       os_map(getpagesize(), false));
	ASSERT_RC(EOVERFLOW, join_unused_latch());

	CALL_OK(A, aqs_queue_close, queue);
	ASSERT_ONE_MEMBERSHIP_IS_FREE();
	CALL_OK(A, aqs_latch_count_down, opened);
	ASSERT_ONE_MEMBERSHIP_IS_FREE();
	CALL_OK(A, aqs_latch_break, broken);
	ASSERT_ONE_MEMBERSHIP_IS_FREE();
	CALL_OK(A, aqs_latch_join, crashed);
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, aqs_latch_trywait(crashed));
	ASSERT_ONE_MEMBERSHIP_IS_FREE();
	ASSERT_OK(aqs_latch_init(reused, 1));
	ASSERT_ONE_MEMBERSHIP_IS_FREE();
	ASSERT_OK(munmap(unmapped, getpagesize()));
	ASSERT_ONE_MEMBERSHIP_IS_FREE();

	ASSERT_EQ(0, get_crash_count(queue));
	ASSERT_RC(EBUSY, aqs_latch_trywait(moved));
}

/* Open the file of @fd again, which gives a new open file description. */
static int reopen_file(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, O_RDWR);
}

static aqs_latch_t *map_latch(int fd)
{
	void *latch = mmap(nullptr, sizeof(aqs_latch_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	MUST(latch != MAP_FAILED);
	return latch;
}

static int lock_file_and_join(int inherited_fd)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = reopen_file(inherited_fd);

	return flock(fd, LOCK_EX) || fcntl(fd, F_OFD_SETLK, &lock) || join_new_latch(map_latch(fd));
}

TEST_F(module, keeps_no_file_lock_of_dead_process)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = memfd_create("latch", 0);

	ASSERT_OK(ftruncate(fd, sizeof(aqs_latch_t)));
	CALL_OK(A, lock_file_and_join, fd);
	ASSERT_OK(aqs_latch_join(map_latch(fd)));
	ASSERT_EQ(-1, flock(fd, LOCK_EX | LOCK_NB));
	KILL_ACTOR(A);
	AWAIT(!flock(fd, LOCK_EX | LOCK_NB));
	AWAIT(!fcntl(fd, F_OFD_SETLK, &lock));
}

static long count_free_shm_blocks(void)
{
	struct statvfs status;

	MUST(!statvfs("/dev/shm", &status));
	return status.f_bfree;
}

TEST_F(module, keeps_no_deleted_file)
{
	long free_block_count = count_free_shm_blocks();
	int poll_fd, fd = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
	aqs_latch_t *latch = map_latch(fd);

	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, where nothing else uses /dev/shm");
	ASSERT_OK(ftruncate(fd, sizeof(*latch)));
	ASSERT_OK(join_new_latch(latch));
	ASSERT_OK(aqs_latch_pollfd(latch, &poll_fd));
	ASSERT_LT(count_free_shm_blocks(), free_block_count);
	ASSERT_OK(munmap(latch, sizeof(*latch)) || close(fd));
	ASSERT_EQ(free_block_count, count_free_shm_blocks());
}

TEST_MAIN
