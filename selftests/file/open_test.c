// SPDX-License-Identifier: GPL-2.0-only
/* aqs_open(): creating, initializing and validating a file of shared objects. */
#include <fcntl.h>
#include <sys/stat.h>

#include "fixture.h"

struct shared {
	aqs_mutex_t lock;
	int ready;
	int open_count;
	char padding[5000];
};

struct init_config {
	atomic_int run_count;
	int result;
	bool parks;
};

static int init_shared(void *mem, void *arg)
{
	static const struct shared zeroes;
	struct shared *shared = mem;
	struct init_config *config = arg;

	MUST(!memcmp(shared, &zeroes, sizeof(zeroes)));
	config->run_count++;
	memset(shared->padding, 1, sizeof(shared->padding));
	if (config->parks)
		MUST(!aqs_park(nullptr));
	sched_yield();
	shared->ready = !config->result;
	return config->result;
}

static int open_shared(struct init_config *config, struct shared **shared)
{
	return aqs_open(scratch_path, 0600, sizeof(**shared), init_shared, config, (void **)shared);
}

/* Open the file and increment its open_count. Returns the negated count, or a positive errno. */
static int open_and_count(struct init_config *config)
{
	struct shared *shared;
	int rc = open_shared(config, &shared);

	if (rc)
		return rc;
	MUST(shared->ready && AQS_HELD(aqs_mutex_lock(&shared->lock)));
	rc = -++shared->open_count;
	MUST(!aqs_mutex_unlock(&shared->lock) && !aqs_close(shared));
	return rc;
}

static void write_file(const void *data, size_t size)
{
	int fd = open(scratch_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	MUST(fd >= 0 && write(fd, data, size) == size && !close(fd));
}

static ssize_t read_file(void *data, size_t size)
{
	int fd = open(scratch_path, O_RDONLY);
	ssize_t length = read(fd, data, size);

	MUST(length >= 0 && !close(fd));
	return length;
}

FIXTURE(open)
{
	struct init_config *config;
};

SETUP_WITH_ACTORS(open)
{
	self->config = NEW(struct init_config);
}

TEST_F(open, initialises_once_and_keeps_the_contents)
{
	int descriptor_count;
	struct stat st;

	ASSERT_OK(aqs_init());
	descriptor_count = os_count_descriptors();
	umask(022);
	ASSERT_RC(-1, open_and_count(self->config));
	CALL_EXPECT(A, -2, open_and_count, self->config);
	ASSERT_RC(-3, open_and_count(self->config));
	ASSERT_EQ(1, atomic_load(&self->config->run_count));
	ASSERT_OK(stat(scratch_path, &st));
	ASSERT_EQ(S_IFREG | 0600, st.st_mode);
	ASSERT_EQ(descriptor_count, os_count_descriptors());
}

TEST_F(open, memory_is_zeroed_without_init_and_close_unmaps_it)
{
	unsigned char resident;
	char *mem;

	ASSERT_OK(aqs_open(scratch_path, 0600, 1, nullptr, nullptr, (void **)&mem));
	ASSERT_EQ(0, (uintptr_t)mem % 8);
	ASSERT_EQ(0, *mem);
	ASSERT_OK(aqs_close(mem));
	ASSERT_EQ(-1, mincore(mem - (uintptr_t)mem % getpagesize(), 1, &resident));
	ASSERT_OK(access(scratch_path, F_OK));
}

static int open_and_lock(struct init_config *config)
{
	struct shared *shared;

	return open_shared(config, &shared) ?: aqs_mutex_lock(&shared->lock);
}

TEST_F(open, dead_holder_is_reported_after_reopening)
{
	struct shared *shared = nullptr;

	CALL_OK(A, open_and_lock, self->config);
	KILL_ACTOR(A);
	ASSERT_OK(open_shared(self->config, &shared));
	ASSERT_RC(EOWNERDEAD, aqs_mutex_trylock(&shared->lock));
}

TEST_F(open, failed_init_leaves_zeroed_memory_for_next_caller)
{
	self->config->result = EIO;
	ASSERT_RC(EIO, open_and_count(self->config));
	self->config->result = 0;
	ASSERT_RC(-1, open_and_count(self->config));
	ASSERT_EQ(2, atomic_load(&self->config->run_count));
}

TEST_F(open, initialises_existing_empty_file)
{
	write_file("", 0);
	ASSERT_RC(-1, open_and_count(self->config));
}

TEST_F(open, rejects_different_size)
{
	void *mem;

	ASSERT_RC(EINVAL, aqs_open(scratch_path, 0600, 0, nullptr, nullptr, &mem));
	ASSERT_RC(-1, open_and_count(self->config));
	ASSERT_RC(EINVAL,
		  aqs_open(scratch_path, 0600, sizeof(struct shared) - 1, nullptr, nullptr, &mem));
	ASSERT_RC(EINVAL,
		  aqs_open(scratch_path, 0600, sizeof(struct shared) + 1, nullptr, nullptr, &mem));
	ASSERT_NE(0, aqs_open(scratch_path, 0600, SIZE_MAX, nullptr, nullptr, &mem));
	ASSERT_RC(-2, open_and_count(self->config));
}

TEST_F(open, rejects_foreign_file_without_modifying_it)
{
	static char valid[16384], data[sizeof(valid)], after[sizeof(valid)];
	size_t size;

	ASSERT_RC(-1, open_and_count(self->config));
	size = read_file(valid, sizeof(valid));

	/*
	 * The contents are: 0, short text; 1, text of the valid length; 2, data that starts with
	 * zeroes; 3, a valid file that is truncated.
	 */
	for (int kind = 0; kind < 4; kind++) {
		size_t length = kind == 0 ? 3 : kind == 3 ? size - 1 : size;

		memset(data, 'x', size);
		if (kind == 2)
			memset(data, 0, size - 1);
		if (kind == 3)
			memcpy(data, valid, size);
		write_file(data, length);
		ASSERT_RC(EINVAL, open_and_count(self->config));
		ASSERT_EQ(length, read_file(after, sizeof(after)));
		ASSERT_OK(memcmp(data, after, length));
	}
}

/* Files of format version 1 must open in every release. */
TEST_F(open, reads_version_1_and_rejects_unknown_version)
{
	static struct {
		char magic[8];
		uint32_t version, ready;
		uint64_t size;
		char padding[4096 - 24];
		struct shared shared;
	} file = { "aqsfile", 1, 1, sizeof(struct shared),
		   .shared = { .ready = 1, .open_count = 41 } };

	write_file(&file, sizeof(file));
	ASSERT_RC(-42, open_and_count(self->config));
	file.version = UINT32_MAX;
	write_file(&file, sizeof(file));
	ASSERT_RC(EPROTO, open_and_count(self->config));
	ASSERT_EQ(0, atomic_load(&self->config->run_count));
}

TEST_F(open, returns_system_errors_and_preserves_errno)
{
	void *mem;

	errno = EDOM;
	ASSERT_RC(ENOENT,
		  aqs_open("/tmp/aqs-no-such-directory/file", 0600, 8, nullptr, nullptr, &mem));
	ASSERT_RC(EISDIR, aqs_open("/tmp", 0600, 8, nullptr, nullptr, &mem));
	ASSERT_EQ(EDOM, errno);
	ASSERT_OK(mkfifo(scratch_path, 0600));
	ASSERT_RC(EINVAL, aqs_open(scratch_path, 0600, 8, nullptr, nullptr, &mem));
}

static int open_after_latch(aqs_latch_t *start, struct init_config *config)
{
	return aqs_latch_wait(start) ?: open_and_count(config);
}

/* Modelled on failures in posix_ipc and ROCm: processes race to create the object. */
TEST_F(open, concurrent_openers_share_one_object_despite_deaths)
{
	aqs_latch_t *start = NEW(aqs_latch_t);
	struct init_config *config = self->config;
	uint64_t ordinal_mask = 0;

	ASSERT_OK(aqs_latch_init(start, 1));
	for (int i = 0; i < 32; i++)
		START_QUEUED(i, open_after_latch, start, config);
	ASSERT_OK(aqs_latch_count_down(start));
	for (int i = 0; i < 32; i += 4)
		KILL_ACTOR(i);

	/* If there were two objects, two surviving processes would return the same ordinal. */
	for (int i = 0; i < 32; i++) {
		int ordinal = i % 4 ? -actor_wait_result(i) : 0;

		ASSERT_TRUE(i % 4 == 0 ||
			    (ordinal >= 1 && ordinal <= 32 && !(ordinal_mask >> ordinal & 1)));
		ordinal_mask |= 1ULL << ordinal;
	}
	ASSERT_LE(open_and_count(config), -25);
}

FIXTURE(creator)
{
	struct init_config *first, *others;
};

SETUP_WITH_ACTORS(creator)
{
	self->first = NEW(struct init_config);
	self->others = NEW(struct init_config);
	self->first->parks = true;

	START_BLOCKED(A, open_and_count, self->first);
	AWAIT(self->first->run_count && actor_is_blocked(A));
	START_BLOCKED(B, open_and_count, self->others);
	START_BLOCKED(C, open_and_count, self->others);
}

CAUSE_VARIANTS(creator, by, nullptr, 0);

TEST_F(creator, blocks_other_openers_until_init_returns)
{
	actor_signal(B, SIGUSR1, nullptr);
	ASSERT_BLOCKED(B);
	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	ASSERT_EQ(-1 - 2 - 3, actor_wait_result(A) + actor_wait_result(B) + actor_wait_result(C));
	ASSERT_EQ(0, atomic_load(&self->others->run_count));
}

TEST_F(creator, is_replaced_if_it_dies)
{
	KILL_ACTOR(A);
	ASSERT_EQ(-1 - 2, actor_wait_result(B) + actor_wait_result(C));
	ASSERT_EQ(1, atomic_load(&self->others->run_count));
}

TEST_MAIN
