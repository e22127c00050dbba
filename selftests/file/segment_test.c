// SPDX-License-Identifier: GPL-2.0-only
/* aqs_open_segment(): descriptors, discovering the size, and growing. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "fixture.h"

static constexpr size_t HEADER_SIZE = 4096;
static constexpr size_t INITIAL_SIZE = 100;
static constexpr size_t GROWN_SIZE = 300000;
static constexpr size_t MAX_SIZE = 64 << 20;

/* The calling thread's mapping. */
static thread_local char *segment;

/* The test's file is this memfd, or scratch_path if it is -1. */
static int memfd = -1;

static int mark_first_byte(void *mem, void *arg)
{
	MUST(!*(char *)mem);
	*(char *)mem = 1;
	return 0;
}

static int open_segment(size_t size, size_t max_size)
{
	const struct aqs_segment_options options = {
		.path = memfd < 0 ? scratch_path : nullptr,
		.fd = memfd,
		.mode = 0600,
		.size = size,
		.max_size = max_size,
		.init = mark_first_byte,
	};

	return aqs_open_segment(&options, (void **)&segment);
}

static int get_size(void)
{
	size_t size;

	MUST(!aqs_get_segment_size(segment, &size, nullptr));
	return size;
}

static int grow_segment(size_t size)
{
	return aqs_grow_segment(segment, size);
}

static int lock_mutex_at(size_t offset)
{
	return aqs_mutex_lock((aqs_mutex_t *)(segment + offset));
}

static off_t get_file_length(void)
{
	struct stat status;

	MUST(!(memfd < 0 ? stat(scratch_path, &status) : fstat(memfd, &status)));
	return status.st_size;
}

FIXTURE(segment){};

/* The variant's flags select a memfd. */
SETUP_WITH_ACTORS(segment)
{
	if (test_variant.flags)
		memfd = memfd_create("segment", MFD_CLOEXEC);
	else
		ASSERT_OK(close(creat(scratch_path, 0600)));
}

KIND_VARIANTS(segment, path, nullptr, false);
KIND_VARIANTS(segment, memfd, nullptr, true);

TEST_F(segment, size_is_discovered_once_the_file_is_initialized)
{
	size_t max_size;

	ASSERT_RC(ENODATA, open_segment(0, 0));
	ASSERT_EQ(0, get_file_length());
	CALL_OK(A, open_segment, INITIAL_SIZE, 0);
	ASSERT_OK(open_segment(0, 0));
	ASSERT_EQ(1, segment[0]);
	ASSERT_EQ(INITIAL_SIZE, get_size());
	ASSERT_OK(aqs_get_segment_size(segment, nullptr, &max_size));
	ASSERT_EQ(INITIAL_SIZE, max_size);
	ASSERT_OK(grow_segment(INITIAL_SIZE));
	ASSERT_RC(EOVERFLOW, grow_segment(INITIAL_SIZE + 1));
}

TEST_F(segment, growth_appears_in_every_mapping)
{
	static constexpr size_t MUTEX_OFFSET = GROWN_SIZE - sizeof(aqs_mutex_t);

	ASSERT_OK(open_segment(INITIAL_SIZE, MAX_SIZE));
	ASSERT_EQ(HEADER_SIZE + INITIAL_SIZE, get_file_length());
	CALL_OK(A, open_segment, 0, 0);
	CALL_OK(B, open_segment, INITIAL_SIZE, MAX_SIZE);
	CALL_OK(A, grow_segment, GROWN_SIZE);
	CALL_OK(B, grow_segment, GROWN_SIZE - 1);
	ASSERT_EQ(GROWN_SIZE, get_size());
	ASSERT_EQ(HEADER_SIZE + GROWN_SIZE, get_file_length());
	for (size_t i = 0; i < GROWN_SIZE; i++)
		ASSERT_EQ(i == 0, segment[i]);

	CALL_OK(A, lock_mutex_at, MUTEX_OFFSET);
	START_BLOCKED(B, lock_mutex_at, MUTEX_OFFSET);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
	CALL_OK(C, open_segment, INITIAL_SIZE, MAX_SIZE);
	CALL_EXPECT(C, GROWN_SIZE, get_size);
}

TEST_F(segment, sizes_that_do_not_match_change_nothing)
{
	ASSERT_RC(EINVAL, open_segment(INITIAL_SIZE, INITIAL_SIZE - 1));
	ASSERT_RC(EOVERFLOW, open_segment(INITIAL_SIZE, SIZE_MAX));
	ASSERT_OK(open_segment(INITIAL_SIZE, MAX_SIZE));
	ASSERT_RC(EINVAL, open_segment(INITIAL_SIZE, 0));
	ASSERT_RC(EINVAL, open_segment(INITIAL_SIZE + 1, MAX_SIZE));
	ASSERT_RC(EINVAL, open_segment(0, MAX_SIZE + 1));
	ASSERT_RC(EOVERFLOW, grow_segment(MAX_SIZE + 1));
	ASSERT_EQ(INITIAL_SIZE, get_size());
	ASSERT_EQ(HEADER_SIZE + INITIAL_SIZE, get_file_length());
}

TEST_F(segment, closing_leaves_only_the_descriptors_of_the_program)
{
	int descriptor_count = os_count_descriptors();

	ASSERT_OK(open_segment(INITIAL_SIZE, MAX_SIZE));
	ASSERT_OK(grow_segment(GROWN_SIZE));
	ASSERT_OK(aqs_close(segment));
	ASSERT_EQ(descriptor_count, os_count_descriptors());
	if (memfd >= 0)
		ASSERT_EQ(0, lseek(memfd, 0, SEEK_CUR));
	ASSERT_RC(EINVAL, grow_segment(GROWN_SIZE));
	ASSERT_RC(EINVAL, aqs_get_segment_size(segment, nullptr, nullptr));
}

EMPTY_FIXTURE(file);

TEST_F(file, discovery_creates_nothing)
{
	ASSERT_RC(ENOENT, open_segment(0, 0));
	ASSERT_EQ(-1, access(scratch_path, F_OK));
	ASSERT_RC(EINVAL, aqs_open_segment(nullptr, (void **)&segment));
	ASSERT_RC(EBADF,
		  aqs_open_segment(&(struct aqs_segment_options){ .fd = -1 }, (void **)&segment));
}

TEST_F(file, growth_needs_either_the_descriptor_or_the_path)
{
	ASSERT_OK(open_segment(INITIAL_SIZE, MAX_SIZE));
	CALL_OK(A, close_range, STDERR_FILENO + 1, ~0U, 0);
	CALL_OK(A, grow_segment, 2 * INITIAL_SIZE);
	ASSERT_OK(unlink(scratch_path));
	CALL_EXPECT(A, EBADF, grow_segment, GROWN_SIZE);
	ASSERT_OK(grow_segment(GROWN_SIZE));
	CALL_EXPECT(A, GROWN_SIZE, get_size);
}

TEST_F(file, descriptor_of_other_data_is_refused)
{
	char text[8] = {};

	memfd = memfd_create("other", MFD_CLOEXEC);
	ASSERT_EQ(5, write(memfd, "hello", 5));
	ASSERT_RC(EINVAL, open_segment(0, 0));
	ASSERT_RC(EINVAL, open_segment(INITIAL_SIZE, 0));
	ASSERT_EQ(5, pread(memfd, text, sizeof(text), 0));
	ASSERT_STREQ("hello", text);
}

TEST_MAIN
