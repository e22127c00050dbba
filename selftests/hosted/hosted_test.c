// SPDX-License-Identifier: GPL-2.0-only
/* What is particular to libaqs-hosted: its threads, forks, mappings and other processes. */
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "fixture.h"

/* Map @fd, which is a file of one page. */
static void *map_file(int fd)
{
	void *memory = mmap(nullptr, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	MUST(memory != MAP_FAILED);
	return memory;
}

static int create_file(void)
{
	int fd = memfd_create("objects", MFD_CLOEXEC);

	MUST(fd >= 0 && !ftruncate(fd, getpagesize()));
	return fd;
}

/* A hosted process refuses every shared mapping while the module is loaded. */
#define REQUIRE_NO_MODULE()                                                 \
	do {                                                                \
		if (!access("/sys/module/aqs", F_OK))                       \
			SKIP(return, "needs a machine without the module"); \
	} while (0)

FIXTURE(processes)
{
	void *object;
};

SETUP_WITH_ACTORS(processes)
{
	REQUIRE_NO_MODULE();
	self->object = create_object();
}

ALL_TYPES(KILL_VARIANT, processes);

TEST_F(processes, wait_for_other_process_fails)
{
	ASSERT_OK(type->make_unavailable(self->object));
	CALL_EXPECT(B, EXDEV, type->acquire, self->object);
}

TEST_F(processes, sleeper_fails_when_other_process_arrives)
{
	actor_spawn(A, false);
	ASSERT_OK(type->make_unavailable(self->object));
	START_BLOCKED(A, type->acquire, self->object);
	CALL(B, type->try_acquire, self->object);
	ASSERT_RETURNS(A, EXDEV);
}

EMPTY_FIXTURE(shared);

TEST_F(shared, reader_in_other_process_excludes_writer)
{
	aqs_rwlock_t *lock = NEW(aqs_rwlock_t);

	REQUIRE_NO_MODULE();
	CALL_OK(A, aqs_rwlock_rdlock, lock);
	ASSERT_RC(EXDEV, aqs_rwlock_wrlock(lock));
}

TEST_F(shared, live_holder_in_other_process_is_not_reported_dead)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);

	REQUIRE_NO_MODULE();
	CALL_OK(A, aqs_mutex_lock, mutex);
	ASSERT_RC(EXDEV, aqs_mutex_trylock(mutex));
	KILL_ACTOR(A);
	ASSERT_RC(EOWNERDEAD, aqs_mutex_trylock(mutex));
}

TEST_F(shared, error_is_printed_once)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	char text[512] = {};
	int fds[2];

	CALL_OK(A, aqs_mutex_lock, mutex);
	ASSERT_OK(pipe(fds));
	ASSERT_EQ(STDERR_FILENO, dup2(fds[1], STDERR_FILENO));
	ASSERT_RC(EXDEV, aqs_mutex_lock(mutex));
	ASSERT_RC(EXDEV, aqs_mutex_lock(mutex));
	ASSERT_GT(read(fds[0], text, sizeof(text) - 1), 0);
	ASSERT_TRUE(strstr(text, "libaqs-hosted: ") == text);
	ASSERT_STREQ("\n", strchr(text, '\n'));
}

/* The child has every mapping of its parent, but does not access the object. */
TEST_F(shared, idle_child_causes_no_error)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);

	REQUIRE_NO_MODULE();
	actor_spawn(A, true);
	actor_spawn(B, false);
	ASSERT_OK(aqs_mutex_lock(mutex));
	START_QUEUED(B, aqs_mutex_lock, mutex);
	ASSERT_OK(aqs_mutex_unlock(mutex));
	ASSERT_RETURNS(B, 0);
}

TEST_F(shared, two_mappings_in_one_process_are_one_object)
{
	int fd = create_file();
	aqs_sem_t *sem = map_file(fd), *alias = map_file(fd), *other = map_file(create_file());

	REQUIRE_NO_MODULE();
	actor_spawn(A, false);
	actor_spawn(B, false);
	START_QUEUED(A, aqs_sem_acquire, other, 1);
	START_QUEUED(B, aqs_sem_acquire, sem, 1);
	ASSERT_EQ(1, COUNT_WAITERS(alias));
	ASSERT_OK(aqs_sem_release(alias, 1));
	ASSERT_RETURNS(B, 0);
	ASSERT_BLOCKED(A);
}

TEST_F(shared, second_mapping_does_not_hide_other_process)
{
	int fd = create_file();
	aqs_mutex_t *mutex = map_file(fd), *alias = map_file(fd);

	REQUIRE_NO_MODULE();
	CALL_OK(A, aqs_mutex_lock, mutex);
	ASSERT_RC(EXDEV, aqs_mutex_trylock(mutex));
	ASSERT_RC(EXDEV, aqs_mutex_trylock(alias));
}

EMPTY_FIXTURE(threads);
VARIANT(threads, only, nullptr, 0, DEATH_THREAD_EXIT);

static aqs_mutex_t static_mutex;

static void unlock_in_destructor(void *mutex)
{
	MUST(!aqs_mutex_unlock(mutex));
}

static int lock_until_exit(aqs_mutex_t *mutex)
{
	pthread_key_t key;

	return aqs_mutex_lock(mutex)				      ?:
		       pthread_key_create(&key, unlock_in_destructor) ?:
		       pthread_setspecific(key, mutex);
}

TEST_F(threads, unlock_in_later_destructor_is_not_a_death)
{
	CALL_OK(A, lock_until_exit, &static_mutex);
	START_QUEUED(B, aqs_mutex_lock, &static_mutex);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
}

TEST_F(threads, failed_try_is_not_cached_past_join)
{
	CALL_OK(A, aqs_mutex_lock, &static_mutex);
	ASSERT_RC(EBUSY, aqs_mutex_trylock(&static_mutex));
	KILL_ACTOR(A);
	ASSERT_RC(EOWNERDEAD, aqs_mutex_trylock(&static_mutex));
}

TEST_F(threads, worker_does_not_keep_process_alive)
{
	pid_t child = fork();
	int fd;

	if (!child) {
		MUST(!aqs_latch_pollfd(NEW(aqs_latch_t), &fd) && os_count_threads() == 2);
		pthread_exit(nullptr);
	}
	ASSERT_RC(0, os_reap(child));
}

static void *contend_for_mutex(void *is_done)
{
	while (!*(atomic_bool *)is_done)
		MUST(!aqs_mutex_lock(&static_mutex) && !aqs_mutex_unlock(&static_mutex));
	return nullptr;
}

/* The child inherits the hold, and can use the wait queues that other threads were changing. */
TEST_F(threads, fork_during_requests_leaves_child_usable)
{
	atomic_bool is_done = false;
	pthread_t threads[4];

	ASSERT_OK(aqs_mutex_init(&static_mutex, AQS_FAIR));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_OK(pthread_create(&threads[i], nullptr, contend_for_mutex, &is_done));
	for (int i = 0; i < 100; i++) {
		pid_t child;

		ASSERT_OK(aqs_mutex_lock(&static_mutex));
		child = fork();
		ASSERT_OK(aqs_mutex_unlock(&static_mutex));
		if (!child)
			_exit(aqs_mutex_lock(&static_mutex));
		ASSERT_RC(0, os_reap(child));
	}
	is_done = true;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_OK(pthread_join(threads[i], nullptr));
}

TEST_F(threads, closed_poll_descriptors_are_released)
{
	aqs_sem_t *sem = NEW(aqs_sem_t);
	int descriptor_count = os_count_descriptors(), fd, copy;

	ASSERT_OK(aqs_sem_pollfd(sem, 1, &fd));
	copy = dup(fd);
	ASSERT_OK(close(fd));
	ASSERT_OK(aqs_sem_release(sem, 1));
	ASSERT_EQ(1, poll(&(struct pollfd){ .fd = copy, .events = POLLIN }, 1, 0));
	ASSERT_OK(close(copy));
	AWAIT(os_count_descriptors() == descriptor_count);
}

TEST_MAIN
