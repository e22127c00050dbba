// SPDX-License-Identifier: GPL-2.0-only
/* What aqs_open() maps and aqs_close() unmaps: after fork, for other users and on hugetlbfs. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "fixture.h"

#define PROTECTED_REGULAR_PATH "/proc/sys/fs/protected_regular"
#define HUGE_PAGE_COUNT_PATH   "/proc/sys/vm/nr_hugepages"
#define HUGE_MOUNT_POINT       "/tmp/aqs-huge"
#define HUGE_FILE_PATH	       HUGE_MOUNT_POINT "/state"

static constexpr size_t HEADER_SIZE = 4096;
static constexpr size_t HUGE_PAGE_SIZE = 2 << 20;

struct state {
	aqs_mutex_t mutex;
	aqs_rwlock_t rwlock;
	aqs_sem_t sem;
	int value;
};

static int init_state(void *mem, void *arg)
{
	struct state *state = mem;

	MUST(!state->value);
	state->value = 42;
	return aqs_sem_init(&state->sem, 1, AQS_UNDO);
}

static int open_state(struct state **state)
{
	return aqs_open(scratch_path, 0666, sizeof(**state), init_state, nullptr, (void **)state);
}

/* Return the size of this process's address space, in pages. */
static long count_mapped_pages(void)
{
	int fd = open("/proc/self/statm", O_RDONLY);
	char text[128] = {};

	MUST(read(fd, text, sizeof(text) - 1) > 0 && !close(fd));
	return strtol(text, nullptr, 10);
}

EMPTY_FIXTURE(file);

static int recreate_with_larger_size(void)
{
	void *mem;

	MUST(!truncate(scratch_path, 0));
	return aqs_open(scratch_path, 0600, 256 << 10, nullptr, nullptr, &mem);
}

TEST_F(file, close_unmaps_exactly_its_mapping_whatever_the_file_contains)
{
	struct state *first, *second;
	long page_count;

	actor_spawn(A, true);
	ASSERT_OK(aqs_init());
	page_count = count_mapped_pages();
	ASSERT_OK(open_state(&first));
	ASSERT_OK(open_state(&second));
	CALL_OK(A, recreate_with_larger_size);
	ASSERT_OK(aqs_close(second));
	KILL_ACTOR(A);
	ASSERT_OK(truncate(scratch_path, 0));
	ASSERT_OK(aqs_close(first));
	ASSERT_EQ(page_count, count_mapped_pages());
}

TEST_F(file, close_and_recover_reject_other_addresses)
{
	size_t page_size = getpagesize();
	char *anonymous = os_map(4 * page_size, false), *mem;
	char *anonymous_memory = anonymous + page_size + HEADER_SIZE;

	ASSERT_OK(aqs_open(scratch_path, 0600, 4 * page_size, nullptr, nullptr, (void **)&mem));
	errno = EDOM;
	ASSERT_RC(EINVAL, aqs_close(nullptr));
	ASSERT_RC(EINVAL, aqs_close((void *)HEADER_SIZE));
	ASSERT_RC(EINVAL, aqs_close(mem + 8));
	ASSERT_RC(EINVAL, aqs_close(mem + 2 * page_size));
	ASSERT_RC(EINVAL, aqs_close(anonymous_memory));
	ASSERT_RC(EINVAL, aqs_recover_file(anonymous_memory, init_state, nullptr));
	ASSERT_RC(EINVAL, aqs_recover_file(mem, nullptr, nullptr));
	ASSERT_OK(mprotect(anonymous, 4 * page_size, PROT_NONE));
	ASSERT_RC(EINVAL, aqs_close(anonymous_memory));

	memset(mem, 1, 4 * page_size);
	ASSERT_OK(aqs_close(mem));
	ASSERT_RC(EINVAL, aqs_close(mem));
	ASSERT_EQ(EDOM, errno);
}

TEST_F(file, child_closes_only_its_own_mapping)
{
	struct state *state;

	ASSERT_OK(open_state(&state));
	CALL_OK(A, aqs_close, state);
	CALL_EXPECT(A, EINVAL, aqs_close, state);
	ASSERT_EQ(42, state->value);
	ASSERT_OK(aqs_close(state));
}

TEST_F(file, second_library_copy_closes_mapping)
{
	int fd = open(scratch_path, O_WRONLY | O_CREAT, 0700);
	typeof(&aqs_close) close_in_copy;
	struct state *state;
	Dl_info library;

	ASSERT_TRUE(dladdr(dlsym(RTLD_NEXT, "aqs_close"), &library));
	ASSERT_LT(0, sendfile(fd, open(library.dli_fname, O_RDONLY), nullptr, INT_MAX));
	ASSERT_OK(close(fd));
	close_in_copy = dlsym(dlopen(scratch_path, RTLD_NOW | RTLD_DEEPBIND), "aqs_close");
	ASSERT_TRUE(close_in_copy && close_in_copy != aqs_close);
	ASSERT_OK(unlink(scratch_path));

	ASSERT_OK(open_state(&state));
	ASSERT_OK(close_in_copy(state));
	ASSERT_RC(EINVAL, aqs_close(state));
}

TEST_F(file, failed_open_leaves_no_mapping)
{
	struct state *state;
	long page_count;
	void *mem;

	ASSERT_OK(open_state(&state));
	page_count = count_mapped_pages();
	ASSERT_RC(EINVAL, aqs_open(scratch_path, 0600, 1, nullptr, nullptr, &mem));
	ASSERT_EQ(page_count, count_mapped_pages());
}

/* Return a mask of the objects that another process cannot acquire: mutex 1, rwlock 2, sem 4. */
static int find_held_objects(void)
{
	struct state *state;
	int mask = 0;

	MUST(!open_state(&state));
	mask |= aqs_mutex_trylock(&state->mutex) == EBUSY;
	mask |= (aqs_rwlock_trywrlock(&state->rwlock) == EBUSY) << 1;
	mask |= (aqs_sem_tryacquire(&state->sem, 1) == EBUSY) << 2;
	return mask;
}

TEST_F(file, holds_outlive_close)
{
	struct state *state, *reopened;

	actor_spawn(A, true);
	ASSERT_OK(open_state(&state));
	ASSERT_OK(aqs_mutex_lock(&state->mutex));
	ASSERT_OK(aqs_rwlock_rdlock(&state->rwlock));
	ASSERT_OK(aqs_sem_acquire(&state->sem, 1));
	ASSERT_OK(aqs_close(state));
	CALL_EXPECT(A, 1 | 2 | 4, find_held_objects);

	/* Occupy the old address, so that the file is mapped at another one. */
	ASSERT_NE(MAP_FAILED, mmap((char *)state - HEADER_SIZE, 2 * HEADER_SIZE, PROT_NONE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
	ASSERT_OK(open_state(&reopened));
	ASSERT_OK(aqs_mutex_unlock(&reopened->mutex));
	ASSERT_OK(aqs_rwlock_rdunlock(&reopened->rwlock));
	ASSERT_OK(aqs_sem_release(&reopened->sem, 1));
	CALL_EXPECT(A, 0, find_held_objects);
}

static int open_and_check_value(void)
{
	struct state *state;
	int rc = open_state(&state);

	MUST(rc || state->value == 42);
	return rc;
}

struct forking_init {
	int child_result;
	atomic_bool has_child_exited;
};

/* Fork a child that returns from the initializer, and block after that child has exited. */
static int fork_in_init(void *mem, void *arg)
{
	struct forking_init *config = arg;
	pid_t pid;

	MUST(!init_state(mem, nullptr));
	pid = fork();
	if (!pid)
		return config->child_result;
	MUST(os_reap(pid) == EPERM);
	config->has_child_exited = true;
	return aqs_park(nullptr);
}

static int open_with_forking_init(struct forking_init *config)
{
	pid_t parent_pid = getpid();
	void *mem;
	int rc = aqs_open(scratch_path, 0600, sizeof(struct state), fork_in_init, config, &mem);

	if (getpid() != parent_pid)
		_exit(rc);
	MUST(rc || ((struct state *)mem)->value == 42);
	return rc;
}

TEST_F(file, child_forked_in_initializer_neither_commits_nor_discards)
{
	for (int child_result = 0; child_result <= EIO; child_result += EIO) {
		struct forking_init *config = NEW(struct forking_init);

		config->child_result = child_result;
		START(A, open_with_forking_init, config);
		AWAIT(config->has_child_exited && actor_is_blocked(A));
		START_BLOCKED(B, open_and_check_value);
		ASSERT_OK(aqs_unpark(actor_get_id(A)));
		ASSERT_RETURNS(A, 0);
		ASSERT_RETURNS(B, 0);
		ASSERT_OK(unlink(scratch_path));
	}
}

static int reopen_in_init(void *mem, void *arg)
{
	MUST(!init_state(mem, nullptr) && open_and_check_value() == EDEADLK);
	return 0;
}

TEST_F(file, open_inside_initializer_returns_edeadlk)
{
	struct state *state;

	ASSERT_OK(aqs_open(scratch_path, 0600, sizeof(*state), reopen_in_init, nullptr,
			   (void **)&state));
	ASSERT_EQ(42, state->value);
}

TEST_F(file, conflicts_only_with_record_locks_on_first_byte)
{
	struct flock header_lock = { .l_type = F_WRLCK, .l_len = 1 };
	struct flock other_lock = { .l_type = F_WRLCK, .l_start = 1 };
	struct state *state;
	int fd;

	ASSERT_OK(open_state(&state));
	fd = open(scratch_path, O_RDWR);
	ASSERT_OK(flock(fd, LOCK_EX | LOCK_NB));
	ASSERT_OK(fcntl(fd, F_OFD_SETLK, &other_lock));
	ASSERT_OK(aqs_close(state));
	ASSERT_OK(fcntl(fd, F_OFD_SETLK, &header_lock));
	ASSERT_RC(EAGAIN, open_and_check_value());
	ASSERT_OK(close(fd));
	ASSERT_OK(open_and_check_value());
}

TEST_F(file, is_created_through_dangling_symbolic_link)
{
	char target[PATH_MAX];

	snprintf(target, sizeof(target), "%s.target", scratch_path);
	ASSERT_OK(symlink(target, scratch_path));
	ASSERT_OK(open_and_check_value());
	ASSERT_OK(unlink(target));
}

static int open_as_user(int uid)
{
	umask(0);
	MUST(!setresgid(uid, uid, uid) && !setresuid(uid, uid, uid));
	return open_and_check_value();
}

static void disable_protected_regular(void)
{
	MUST(!os_write("0", PROTECTED_REGULAR_PATH));
}

TEST_F(file, second_user_opens_it_in_sticky_directory)
{
	if (!os_is_test_vm())
		SKIP(return, "changes a sysctl");
	test_cleanup = disable_protected_regular;
	ASSERT_OK(os_write("2", PROTECTED_REGULAR_PATH));
	CALL_OK(A, open_as_user, 1000);
	ASSERT_EQ(-1, open(scratch_path, O_RDWR | O_CREAT, 0666));
	ASSERT_EQ(EACCES, errno);
	CALL_OK(B, open_as_user, 1001);
	ASSERT_OK(chmod(scratch_path, 0600));
	CALL_EXPECT(C, EACCES, open_as_user, 1001);
}

static void free_huge_pages(void)
{
	MUST(!os_write("0", HUGE_PAGE_COUNT_PATH));
}

FIXTURE(hugetlbfs){};

SETUP_WITH_ACTORS(hugetlbfs)
{
	if (!os_is_test_vm())
		SKIP(return, "reserves huge pages");
	test_cleanup = free_huge_pages;
	ASSERT_OK(os_write("3", HUGE_PAGE_COUNT_PATH));
	ASSERT_OK(unshare(CLONE_NEWNS));
	ASSERT_OK(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr));
	ASSERT_TRUE(!mkdir(HUGE_MOUNT_POINT, 0700) || errno == EEXIST);
	ASSERT_OK(mount("none", HUGE_MOUNT_POINT, "hugetlbfs", 0, "pagesize=2M"));
	ASSERT_OK(aqs_init());
}

/* With the header, the memory extends into a second huge page. */
static int open_huge_file(int (*init)(void *mem, void *arg), struct state **state)
{
	return aqs_open(HUGE_FILE_PATH, 0600, HUGE_PAGE_SIZE, init, nullptr, (void **)state);
}

static long count_huge_file_pages(void)
{
	struct stat status;

	MUST(!stat(HUGE_FILE_PATH, &status) && status.st_blocks * 512 == status.st_size);
	return status.st_size / HUGE_PAGE_SIZE;
}

static int lock_huge_file(void)
{
	struct state *state;

	return open_huge_file(init_state, &state) ?: aqs_mutex_lock(&state->mutex);
}

TEST_F(hugetlbfs, file_is_shared_and_unmapped)
{
	struct state *state;
	long page_count;
	void *mem;

	CALL_OK(A, lock_huge_file);
	START_BLOCKED(B, lock_huge_file);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);

	page_count = count_mapped_pages();
	ASSERT_RC(EINVAL,
		  aqs_open(HUGE_FILE_PATH, 0600, 2 * HUGE_PAGE_SIZE, nullptr, nullptr, &mem));
	ASSERT_EQ(2, count_huge_file_pages());
	ASSERT_OK(open_huge_file(init_state, &state));
	ASSERT_EQ(42, state->value);
	ASSERT_OK(aqs_close(state));
	ASSERT_EQ(page_count, count_mapped_pages());
}

TEST_F(hugetlbfs, growable_segment_takes_pages_only_as_it_grows)
{
	const struct aqs_segment_options options = { .path = HUGE_FILE_PATH,
						     .mode = 0600,
						     .size = 1,
						     .max_size = 8 * HUGE_PAGE_SIZE };
	char *memory;

	ASSERT_OK(aqs_open_segment(&options, (void **)&memory));
	ASSERT_RC(ENOSPC, aqs_grow_segment(memory, 4 * HUGE_PAGE_SIZE));
	ASSERT_EQ(1, count_huge_file_pages());
	ASSERT_OK(aqs_grow_segment(memory, 2 * HUGE_PAGE_SIZE));
	ASSERT_EQ(3, count_huge_file_pages());
	ASSERT_EQ(0, memory[2 * HUGE_PAGE_SIZE - 1]);
}

static int fill_memory_and_fail(void *mem, void *arg)
{
	memset(mem, 1, HUGE_PAGE_SIZE);
	return EIO;
}

TEST_F(hugetlbfs, failed_creation_frees_pages_and_zeroes_memory)
{
	long page_count = count_mapped_pages();
	struct state *state;
	void *mem;

	ASSERT_RC(ENOMEM,
		  aqs_open(HUGE_FILE_PATH, 0600, 8 * HUGE_PAGE_SIZE, nullptr, nullptr, &mem));
	ASSERT_RC(EIO, open_huge_file(fill_memory_and_fail, &state));
	ASSERT_EQ(1, count_huge_file_pages());
	ASSERT_EQ(page_count, count_mapped_pages());
	ASSERT_OK(open_huge_file(nullptr, &state));
	ASSERT_TRUE(!memchr(state, 1, HUGE_PAGE_SIZE));
}

TEST_MAIN
