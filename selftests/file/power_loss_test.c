// SPDX-License-Identifier: GPL-2.0-only
/*
 * aqs_open() on ext4, across power failures and on a full disk.
 *
 * A power failure is simulated by shutting down the file system on a RAM disk without flushing its
 * journal, and killing the actors.  A reboot mounts the disk again and changes the boot id, which
 * the test's mount namespace replaces with a regular file.
 */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "fixture.h"

#define DISK_PATH    "/dev/ram0"
#define MOUNT_POINT  "/tmp/aqs-disk"
#define FILE_PATH    MOUNT_POINT "/state"
#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

/* Debian 12's headers do not have <linux/ext4.h>. */
#define EXT4_IOC_SHUTDOWN _IOR('X', 125, uint32_t)
static constexpr uint32_t EXT4_GOING_FLAGS_NOLOGFLUSH = 2;

static constexpr int INITIAL_VALUE = 7;

/* The two values are equal whenever the data is consistent.  Each has its own page. */
struct state {
	aqs_mutex_t mutex;
	int first [[gnu::aligned(4096)]];
	int second [[gnu::aligned(4096)]];
};

/* What the callbacks have done, and what they do next.  This is shared with the actors. */
static struct callback_log {
	atomic_int init_count, repair_count;
	int result;
	bool blocks;
} *callbacks;

/* The calling process's mapping. */
static struct state *state;

static int finish_callback(void)
{
	return callbacks->blocks ? aqs_park(nullptr) : callbacks->result;
}

static int init_state(void *mem, void *arg)
{
	struct state *new_state = mem;

	MUST(!new_state->first && !new_state->second);
	new_state->first = INITIAL_VALUE;
	new_state->second = INITIAL_VALUE;
	callbacks->init_count++;
	return finish_callback();
}

static int repair_state(void *mem, void *arg)
{
	MUST(mem == state && arg == callbacks);
	state->second = state->first;
	callbacks->repair_count++;
	return finish_callback();
}

static int open_state(void)
{
	return aqs_open(FILE_PATH, 0600, sizeof(*state), init_state, nullptr, (void **)&state);
}

static int open_and_recover(void)
{
	return open_state() ?: aqs_recover_file(state, repair_state, callbacks);
}

static int close_state(void)
{
	return aqs_close(state);
}

static int store_values(int value)
{
	state->first = value;
	state->second = value;
	return 0;
}

/* Flush the pages of the program's memory that contain a range, and not the file's header. */
static int flush_range(void *address, size_t length)
{
	size_t offset = (uintptr_t)address % getpagesize();

	return msync((char *)address - offset, offset + length, MS_SYNC) ? errno : 0;
}

static int store_and_flush_values(int value)
{
	return store_values(value) ?: flush_range(state, sizeof(*state));
}

static int flush_half_of_update(int value)
{
	MUST(!aqs_mutex_lock(&state->mutex));
	state->first = value;
	return flush_range(&state->first, sizeof(state->first));
}

static void change_boot_id(void)
{
	static int boot_count;
	int fd = open(scratch_path, O_WRONLY | O_CREAT, 0600);

	MUST(dprintf(fd, "%036d\n", ++boot_count) > 0 && !close(fd));
}

static void simulate_power_loss(void)
{
	uint32_t flags = EXT4_GOING_FLAGS_NOLOGFLUSH;
	int fd = open(MOUNT_POINT, O_RDONLY);

	MUST(!ioctl(fd, EXT4_IOC_SHUTDOWN, &flags) && !close(fd));
	actor_die(A, DEATH_KILL);
	actor_die(B, DEATH_KILL);
	MUST(WAIT_UNTIL(!umount(MOUNT_POINT)));
	MUST(!mount(DISK_PATH, MOUNT_POINT, "ext4", 0, nullptr));
	change_boot_id();
}

/* The previous test's mount disappears with its namespace, which can take a moment. */
static bool is_disk_unmounted(void)
{
	int fd = open(DISK_PATH, O_RDONLY | O_EXCL);

	return fd >= 0 && !close(fd);
}

static long count_free_blocks(void)
{
	struct statvfs usage;

	sync();
	MUST(!statvfs(MOUNT_POINT, &usage));
	return usage.f_bfree;
}

FIXTURE(disk){};

SETUP_WITH_ACTORS(disk)
{
	struct program mke2fs;

	if (!os_is_test_vm() || access(DISK_PATH, F_OK))
		SKIP(return, "needs the guest's RAM disk");
	callbacks = NEW(struct callback_log);
	AWAIT(is_disk_unmounted());
	/* A file system of 4 MiB has room for a journal only if its blocks are small. */
	ASSERT_OK(setenv("MKE2FS_DEVICE_PHYS_SECTSIZE", "512", true));
	PROGRAM_START(&mke2fs, "/sbin/mke2fs", "-qF", "-t", "ext4", "-b", "1024", DISK_PATH, "4M");
	while (*program_read_line(&mke2fs))
		continue;
	ASSERT_OK(program_finish(&mke2fs));

	ASSERT_OK(unshare(CLONE_NEWNS));
	ASSERT_OK(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr));
	ASSERT_TRUE(!mkdir(MOUNT_POINT, 0700) || errno == EEXIST);
	ASSERT_OK(mount(DISK_PATH, MOUNT_POINT, "ext4", 0, nullptr));
	change_boot_id();
	ASSERT_OK(mount(scratch_path, BOOT_ID_PATH, nullptr, MS_BIND, nullptr));
	actor_spawn(A, true);
	actor_spawn(B, true);
}

TEST_F(disk, flushed_data_survives_power_loss)
{
	CALL_OK(A, open_state);
	CALL_OK(A, store_and_flush_values, 42);
	simulate_power_loss();
	ASSERT_OK(open_state());
	ASSERT_EQ(1, atomic_load(&callbacks->init_count));
	ASSERT_EQ(42, state->first);
	ASSERT_EQ(42, state->second);
}

TEST_F(disk, initialized_data_survives_power_loss)
{
	CALL_OK(A, open_state);
	simulate_power_loss();
	ASSERT_OK(open_state());
	ASSERT_EQ(1, atomic_load(&callbacks->init_count));
	ASSERT_EQ(INITIAL_VALUE, state->second);
}

/* The first failure commits only the file's length, and the second also its partial contents. */
TEST_F(disk, power_loss_during_creation_restarts_initialization)
{
	callbacks->blocks = true;
	for (int attempt = 1; attempt <= 2; attempt++) {
		int fd;

		START(A, open_state);
		AWAIT(callbacks->init_count == attempt && actor_is_blocked(A));
		fd = open(MOUNT_POINT "/other", O_WRONLY | O_CREAT | O_APPEND, 0600);
		ASSERT_EQ(1, write(fd, "x", 1));
		ASSERT_OK(attempt == 1 ? fsync(fd) : syncfs(fd));
		ASSERT_OK(close(fd));
		simulate_power_loss();
	}
	callbacks->blocks = false;
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(3, atomic_load(&callbacks->init_count));
	ASSERT_EQ(0, atomic_load(&callbacks->repair_count));
}

TEST_F(disk, file_in_use_is_repaired_once)
{
	CALL_OK(A, open_and_recover);
	CALL_OK(A, close_state);
	CALL_OK(A, open_and_recover);
	CALL_OK(A, flush_half_of_update, 42);
	ASSERT_EQ(0, atomic_load(&callbacks->repair_count));
	simulate_power_loss();

	CALL_OK(A, open_and_recover);
	ASSERT_EQ(1, atomic_load(&callbacks->repair_count));
	CALL_OK(B, open_and_recover);
	KILL_ACTOR(A);
	KILL_ACTOR(B);
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(1, atomic_load(&callbacks->repair_count));
	ASSERT_EQ(42, state->second);
	ASSERT_TRUE(AQS_HELD(aqs_mutex_trylock(&state->mutex)));
}

TEST_F(disk, closed_file_is_complete_and_needs_no_repair)
{
	CALL_OK(A, open_state);
	CALL_OK(B, open_state);
	CALL_OK(A, close_state);
	CALL_OK(B, store_values, 42);
	CALL_OK(B, close_state);
	simulate_power_loss();
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(0, atomic_load(&callbacks->repair_count));
	ASSERT_EQ(42, state->first);
	ASSERT_EQ(42, state->second);
}

TEST_F(disk, file_stays_in_use_until_last_user_closes)
{
	CALL_OK(A, open_state);
	CALL_OK(B, open_state);
	CALL_OK(A, close_state);
	simulate_power_loss();
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(1, atomic_load(&callbacks->repair_count));
}

TEST_F(disk, forked_child_keeps_file_in_use)
{
	KILL_ACTOR(A);
	ASSERT_OK(open_state());
	CALL_OK(A, store_values, 42);
	ASSERT_OK(close_state());
	simulate_power_loss();
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(1, atomic_load(&callbacks->repair_count));
}

TEST_F(disk, thread_that_closed_file_can_open_it_after_remount)
{
	ASSERT_OK(open_state());
	ASSERT_OK(close_state());
	simulate_power_loss();
	CALL_OK(A, open_and_recover);
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(0, atomic_load(&callbacks->repair_count));
}

TEST_F(disk, killed_user_does_not_prevent_clean_close)
{
	CALL_OK(A, open_state);
	KILL_ACTOR(A);
	CALL_OK(B, open_and_recover);
	CALL_OK(B, close_state);
	simulate_power_loss();
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(0, atomic_load(&callbacks->repair_count));
}

/* The process is gone, but its stores are only in the page cache. */
TEST_F(disk, power_loss_after_last_user_died_is_reported)
{
	CALL_OK(A, open_state);
	CALL_OK(A, store_values, 42);
	KILL_ACTOR(A);
	simulate_power_loss();
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(1, atomic_load(&callbacks->repair_count));
}

TEST_F(disk, need_for_repair_outlasts_failed_and_omitted_repairs)
{
	CALL_OK(A, open_state);
	simulate_power_loss();
	CALL_OK(A, open_state);
	CALL_OK(A, close_state);
	simulate_power_loss();

	callbacks->result = EIO;
	CALL_EXPECT(A, EIO, open_and_recover);
	CALL_OK(A, close_state);
	callbacks->result = 0;
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(2, atomic_load(&callbacks->repair_count));
}

TEST_F(disk, waiter_repairs_after_repairer_dies)
{
	CALL_OK(A, open_state);
	simulate_power_loss();
	callbacks->blocks = true;
	START(A, open_and_recover);
	AWAIT(callbacks->repair_count == 1 && actor_is_blocked(A));
	callbacks->blocks = false;
	START_BLOCKED(B, open_and_recover);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	ASSERT_EQ(2, atomic_load(&callbacks->repair_count));
}

TEST_F(disk, unreadable_boot_id_counts_as_reboot_only_without_other_users)
{
	ASSERT_OK(truncate(scratch_path, 0));
	CALL_OK(A, open_and_recover);
	CALL_OK(B, open_and_recover);
	ASSERT_EQ(0, atomic_load(&callbacks->repair_count));
	KILL_ACTOR(A);
	KILL_ACTOR(B);
	ASSERT_OK(open_and_recover());
	ASSERT_EQ(1, atomic_load(&callbacks->repair_count));
}

static int open_growable_state(void)
{
	const struct aqs_segment_options options = { .path = FILE_PATH,
						     .mode = 0600,
						     .size = sizeof(*state),
						     .max_size = 64 << 20 };

	return aqs_open_segment(&options, (void **)&state);
}

static int grow_and_flush_second_state(void)
{
	int rc = aqs_grow_segment(state, 2 * sizeof(*state));

	if (rc)
		return rc;
	state[1].second = 42;
	return flush_range(&state[1], sizeof(*state));
}

TEST_F(disk, grown_size_and_its_data_survive_power_loss)
{
	size_t size;

	CALL_OK(A, open_growable_state);
	CALL_OK(A, grow_and_flush_second_state);
	simulate_power_loss();
	ASSERT_OK(open_growable_state());
	ASSERT_OK(aqs_get_segment_size(state, &size, nullptr));
	ASSERT_EQ(2 * sizeof(*state), size);
	ASSERT_EQ(42, state[1].second);
}

TEST_F(disk, failed_growth_frees_space)
{
	long expected_block_count;
	size_t size;

	ASSERT_OK(open_growable_state());
	expected_block_count = count_free_blocks();
	ASSERT_RC(ENOSPC, aqs_grow_segment(state, 8 << 20));
	/* ext4 keeps the index block that the file's extent tree gained, even after truncation. */
	ASSERT_GE(count_free_blocks(), expected_block_count - 1);
	ASSERT_OK(aqs_get_segment_size(state, &size, nullptr));
	ASSERT_EQ(sizeof(*state), size);
	ASSERT_OK(grow_and_flush_second_state());
}

static int open_descriptor_and_recover(int fd)
{
	const struct aqs_segment_options options = { .fd = fd, .size = sizeof(*state) };

	return aqs_open_segment(&options, (void **)&state) ?:
		       aqs_recover_file(state, repair_state, callbacks);
}

TEST_F(disk, users_of_one_descriptor_need_no_boot_id)
{
	int fd = open(FILE_PATH, O_RDWR | O_CREAT, 0600);

	ASSERT_OK(truncate(scratch_path, 0));
	ASSERT_OK(open_descriptor_and_recover(fd));
	CALL_OK(C, open_descriptor_and_recover, fd);
	ASSERT_EQ(0, atomic_load(&callbacks->repair_count));
}

TEST_F(disk, failed_creation_frees_space)
{
	/* The header has four blocks of 1,024 bytes. */
	long expected_block_count = count_free_blocks() - 4;
	void *mem;

	ASSERT_RC(ENOSPC, aqs_open(FILE_PATH, 0600, 8 << 20, nullptr, nullptr, &mem));
	ASSERT_EQ(expected_block_count, count_free_blocks());
	callbacks->result = EIO;
	ASSERT_RC(EIO, open_state());
	ASSERT_EQ(expected_block_count, count_free_blocks());
	callbacks->result = 0;
	ASSERT_OK(open_state());
}

TEST_MAIN
