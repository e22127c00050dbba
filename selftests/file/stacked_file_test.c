// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counting the users of a file on a stacked file system, such as overlayfs, where a mapping does
 * not reference the open file description that was given to mmap().  The interposed mmap64()
 * reproduces that on any file system.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "fixture.h"

static constexpr off_t IN_USE_OFFSET = 40;

static bool is_stacked;

/* The calling process's mapping. */
static void *memory;

void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
	typeof(&mmap64) next_mmap = dlsym(RTLD_NEXT, "mmap64");
	char path[32];
	void *result;

	if (!is_stacked || fd < 0)
		return next_mmap(address, length, protection, flags, fd, offset);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fd = open(path, O_RDWR);
	MUST(fd >= 0);
	result = next_mmap(address, length, protection, flags, fd, offset);
	MUST(!close(fd));
	return result;
}

static int open_file(void)
{
	return aqs_open(scratch_path, 0600, 1, nullptr, nullptr, &memory);
}

static int close_file(void)
{
	return aqs_close(memory);
}

static bool is_marked_in_use(void)
{
	int fd = open(scratch_path, O_RDONLY);
	uint32_t in_use;

	MUST(pread(fd, &in_use, sizeof(in_use), IN_USE_OFFSET) == sizeof(in_use) && !close(fd));
	return in_use;
}

/* Return the lowest descriptor that refers to the file, or -1. */
static int find_descriptor(void)
{
	struct stat expected, status;

	MUST(!stat(scratch_path, &expected));
	for (int fd = 0; fd < 64; fd++)
		if (!fstat(fd, &status) && status.st_dev == expected.st_dev &&
		    status.st_ino == expected.st_ino)
			return fd;
	return -1;
}

FIXTURE(stacked){};

SETUP_WITH_ACTORS(stacked)
{
	ASSERT_OK(aqs_init());
	/* The default directory may itself be on overlayfs. */
	sprintf(scratch_path, "/dev/shm/aqs-%08x", arc4random());
	is_stacked = true;
}

TEST_F(stacked, file_stays_in_use_until_last_user_closes)
{
	CALL_OK(A, open_file);
	CALL_OK(B, open_file);
	CALL_OK(A, close_file);
	ASSERT_TRUE(is_marked_in_use());
	CALL_OK(B, close_file);
	ASSERT_FALSE(is_marked_in_use());
}

TEST_F(stacked, forked_child_keeps_file_in_use)
{
	ASSERT_OK(open_file());
	actor_spawn(A, true);
	ASSERT_OK(close_file());
	ASSERT_TRUE(is_marked_in_use());
	CALL_OK(A, close_file);
	ASSERT_FALSE(is_marked_in_use());
}

TEST_F(stacked, descriptor_is_kept_only_while_needed)
{
	ASSERT_OK(open_file());
	ASSERT_EQ(FD_CLOEXEC, fcntl(find_descriptor(), F_GETFD));
	ASSERT_OK(close_file());
	ASSERT_EQ(-1, find_descriptor());

	is_stacked = false;
	ASSERT_OK(open_file());
	ASSERT_OK(open_file());
	ASSERT_EQ(-1, find_descriptor());
}

TEST_F(stacked, close_leaves_reused_descriptor_open)
{
	void *first_memory;
	int fd;

	ASSERT_OK(open_file());
	first_memory = memory;
	fd = find_descriptor();
	ASSERT_OK(close(fd));
	ASSERT_OK(open_file());
	ASSERT_EQ(fd, find_descriptor());
	ASSERT_OK(aqs_close(first_memory));
	ASSERT_EQ(fd, find_descriptor());
	ASSERT_TRUE(is_marked_in_use());
}

TEST_MAIN
