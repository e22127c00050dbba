// SPDX-License-Identifier: GPL-2.0-only
/* Tests locks in special contexts: before main(), inside malloc() and across fork(). */
#include <sys/resource.h>

#include "kselftest_harness.h"

#include "job.h"

static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
static long allocations;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

void *malloc(size_t size)
{
	void *memory;

	MUST(!pthread_mutex_lock(&heap_lock));
	allocations++;
	memory = __libc_malloc(size);
	MUST(!pthread_mutex_unlock(&heap_lock));
	return memory;
}

void *calloc(size_t count, size_t size)
{
	MUST(!lock_and_unlock(&heap_lock));
	return __libc_calloc(count, size);
}

static void lock_heap(void)
{
	MUST(!pthread_mutex_lock(&heap_lock));
}

static void unlock_heap(void)
{
	MUST(!pthread_mutex_unlock(&heap_lock));
}

static pthread_mutex_t early_mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static int early_result = -1;

/* This runs before all library constructors, so its fork handlers are registered first. */
static void lock_before_constructors(void)
{
	MUST(!pthread_mutex_lock(&early_mutex));
	early_result = pthread_mutex_lock(&early_mutex);
	MUST(!pthread_mutex_unlock(&early_mutex));
	MUST(!pthread_atfork(lock_heap, unlock_heap, unlock_heap));
}

[[gnu::used, gnu::section(".preinit_array")]]
static void (*const preinit)(void) = lock_before_constructors;

TEST(locks_before_main)
{
	EXPECT_EQ(EDEADLK, early_result);
}

static atomic_bool stop;

static int allocate_until_stopped(void *unused)
{
	do {
		void *volatile memory = malloc(100);

		free(memory);
	} while (!stop);
	return 0;
}

static int allocate_in_a_thread(void *unused)
{
	long count_before = allocations;

	stop = true;
	return CALL_IN_THREAD(allocate_until_stopped, nullptr) ?: allocations == count_before;
}

TEST(forks_while_others_allocate)
{
	struct job *first = START_THREAD(allocate_until_stopped, nullptr),
		   *second = START_THREAD(allocate_until_stopped, nullptr);

	for (int i = 0; i < 10; i++) {
		struct job *child = START_PROCESS(allocate_in_a_thread, nullptr);

		ASSERT_EQ(0, job_wait_result(child));
		job_kill(child);
	}
	stop = true;
	EXPECT_EQ(0, job_wait_result(first) | job_wait_result(second));
}

static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;

static int unlock_and_write(void *unused)
{
	return pthread_rwlock_unlock(&table_lock) ?: CALL_IN_THREAD(wrlock_and_unlock, &table_lock);
}

TEST(child_releases_a_read_lock)
{
	ASSERT_EQ(0, pthread_rwlock_rdlock(&table_lock));
	EXPECT_EQ(0, job_wait_result(START_PROCESS(unlock_and_write, nullptr)));
	EXPECT_EQ(0, pthread_rwlock_unlock(&table_lock));
}

static int lock_and_pause(pthread_mutex_t *mutex)
{
	return pthread_mutex_lock(mutex) ?: pause();
}

static int reinitialize_and_lock(pthread_mutex_t *mutex)
{
	MUST(pthread_mutex_trylock(mutex) == EBUSY);
	return pthread_mutex_init(mutex, nullptr) ?: lock_and_unlock(mutex);
}

TEST(mutex_of_another_thread_is_locked_in_the_child)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	ASSERT_TRUE(job_is_blocked(START_THREAD(lock_and_pause, &mutex)));
	EXPECT_EQ(0, job_wait_result(START_PROCESS(reinitialize_and_lock, &mutex)));
}

TEST(locks_work_after_closing_every_descriptor)
{
	pthread_mutex_t *mutex = CREATE_NORMAL_MUTEX();
	struct job *waiter;

	closefrom(STDERR_FILENO + 1);
	ASSERT_EQ(0, pthread_mutex_lock(mutex));
	waiter = START_THREAD(lock_and_unlock, mutex);
	ASSERT_TRUE(job_is_blocked(waiter));
	ASSERT_EQ(0, pthread_mutex_unlock(mutex));
	EXPECT_EQ(0, job_wait_result(waiter));
}

static int contend_for_new_mutex(void *unused)
{
	struct monitor *monitor = create_monitor(CREATE_NORMAL_MUTEX(), CLOCK_REALTIME);
	struct job *consumer = START_THREAD(take_token, monitor);

	add_tokens(monitor, 1);
	return job_wait_result(consumer);
}

TEST(locks_work_when_no_file_can_be_opened)
{
	closefrom(STDERR_FILENO + 1);
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){}));
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(0, job_wait_result(START_PROCESS(contend_for_new_mutex, nullptr)));
}

/* Returns zeroed shared memory that is aligned to 4 bytes, which suffices for a futex, but not to 8. */
static void *map_misaligned(void)
{
	return (char *)os_map(128, true) + 4;
}

TEST(misaligned_objects_work)
{
	struct monitor monitor = { .mutex = CREATE_NORMAL_MUTEX(), .cond = map_misaligned() };
	pthread_barrier_t *barrier = map_misaligned();
	pthread_rwlock_t *lock = map_misaligned();
	pthread_mutex_t *mutex = map_misaligned();
	sem_t *sem = map_misaligned();
	struct job *jobs[5];

#if !defined(__x86_64__) && !defined(__i386__)
	SKIP(return, "only x86 has misaligned atomic instructions");
#endif
	ASSERT_EQ(0, pthread_barrier_init(barrier, nullptr, 2) | sem_init(sem, false, 0));
	ASSERT_EQ(0, pthread_mutex_lock(mutex) | pthread_rwlock_rdlock(lock));
	jobs[0] = START_THREAD(lock_and_unlock, mutex);
	jobs[1] = START_THREAD(wrlock_and_unlock, lock);
	jobs[2] = START_THREAD(wait_on_sem, sem);
	jobs[3] = START_THREAD(take_token, &monitor);
	jobs[4] = START_THREAD(pthread_barrier_wait, barrier);
	for (int i = 0; i < 5; i++)
		ASSERT_TRUE(job_is_blocked(jobs[i]));

	ASSERT_EQ(0, pthread_mutex_unlock(mutex) | pthread_rwlock_unlock(lock) | sem_post(sem));
	add_tokens(&monitor, 1);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(0, job_wait_result(jobs[i]));
	EXPECT_EQ(PTHREAD_BARRIER_SERIAL_THREAD,
		  pthread_barrier_wait(barrier) + job_wait_result(jobs[4]));
}

TEST_HARNESS_MAIN
