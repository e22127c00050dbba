// SPDX-License-Identifier: GPL-2.0-only
/* Tests behaviour of libaqs-pthread.so that glibc does not have.  It must run with the preload. */
#include <aqs.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "kselftest_harness.h"

#include "job.h"

#define WAIT_UNTIL_QUEUED(type, object)                                         \
	({                                                                      \
		unsigned int n_;                                                \
		WAIT_UNTIL(!aqs_##type##_waiters((void *)(object), &n_) && n_); \
	})

TEST(waiters_are_in_the_module)
{
	struct monitor *m = create_monitor(CREATE_NORMAL_MUTEX(), CLOCK_REALTIME);
	pthread_mutex_t *mutex = CREATE_NORMAL_MUTEX();
	pthread_barrier_t *barrier = create_barrier(2);
	static pthread_rwlock_t private_lock;
	pthread_rwlock_t *lock = &private_lock;
	sem_t *sem = create_sem(0);

	ASSERT_EQ(0, pthread_mutex_lock(mutex) | pthread_rwlock_rdlock(lock));
	START_THREAD(wait_on_sem, sem);
	START_THREAD(lock_and_unlock, mutex);
	START_THREAD(take_token, m);
	START_THREAD(wrlock_and_unlock, lock);
	START_THREAD(pthread_barrier_wait, barrier);
	EXPECT_TRUE(WAIT_UNTIL_QUEUED(mutex, mutex));
	EXPECT_TRUE(WAIT_UNTIL_QUEUED(cond, m->cond));
	EXPECT_TRUE(WAIT_UNTIL_QUEUED(rwlock, lock));
	EXPECT_TRUE(WAIT_UNTIL_QUEUED(sem, (char *)sem + 16));
	EXPECT_TRUE(WAIT_UNTIL_QUEUED(barrier, barrier));
}

TEST(priority_inheritance_stays_with_glibc)
{
	pthread_mutex_t *mutex = create_mutex(PTHREAD_MUTEX_NORMAL, 0, PTHREAD_PRIO_INHERIT);

	ASSERT_EQ(0, pthread_mutex_lock(mutex));
	EXPECT_EQ(gettid(), mutex->__data.__lock);
}

/* Returns a function of a second, unmodified libc, as a process without the preload has it. */
static void *find_plain_function(const char *name)
{
	static void *libc;

	libc = libc ?: dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);
	MUST(libc);
	return dlsym(libc, name);
}

#define PLAIN(name) ((typeof(name) *)find_plain_function(#name))

TEST(glibc_cannot_acquire_the_preloads_shared_locks)
{
	const struct timespec *expired = &(struct timespec){};
	pthread_mutex_t *mutex = CREATE_NORMAL_MUTEX();
	pthread_rwlock_t *lock = create_rwlock();

	EXPECT_EQ(EINVAL, PLAIN(pthread_mutex_lock)(mutex));
	EXPECT_EQ(EAGAIN, PLAIN(pthread_rwlock_rdlock)(lock));
	EXPECT_EQ(EBUSY, PLAIN(pthread_rwlock_trywrlock)(lock));
	EXPECT_EQ(ETIMEDOUT, PLAIN(pthread_rwlock_timedwrlock)(lock, expired));
	EXPECT_EQ(0, lock_and_unlock(mutex) | rdlock_and_unlock(lock) | wrlock_and_unlock(lock));
}

TEST(glibc_cannot_wait_on_the_preloads_shared_cond)
{
	struct monitor *m = create_monitor(CREATE_NORMAL_MUTEX(), CLOCK_REALTIME);
	struct job *waiter = START_THREAD(take_token, m);

	ASSERT_TRUE(job_is_blocked(waiter));
	EXPECT_EQ(EINVAL, PLAIN(pthread_cond_wait)(m->cond, m->mutex));
	add_tokens(m, 1);
	EXPECT_EQ(0, job_wait_result(waiter));
}

static int get_exit_status(int (*function)(sem_t *sem), sem_t *sem)
{
	pid_t pid = fork();

	if (!pid)
		_exit(setrlimit(RLIMIT_CORE, &(struct rlimit){}) || function(sem));
	return os_reap(pid);
}

TEST(glibc_cannot_use_the_preloads_semaphore)
{
	sem_t *sem = create_sem(1);

	capture_log();
	EXPECT_EQ(-1, PLAIN(sem_trywait)(sem));
	EXPECT_EQ(128 + SIGABRT, get_exit_status(PLAIN(sem_wait), sem));
	EXPECT_EQ(128 + SIGABRT, get_exit_status(PLAIN(sem_post), sem));
	EXPECT_EQ(2, count_log_lines("futex"));
	EXPECT_EQ(1, get_sem_value(sem));
}

TEST(shared_locks_that_glibc_initialized_stay_with_glibc)
{
	pthread_rwlock_t *lock = os_map(sizeof(*lock), true);
	sem_t *sem = os_map(sizeof(*sem), true);
	pthread_rwlockattr_t attr;
	struct job *reader, *taker;

	ASSERT_EQ(0, pthread_rwlockattr_init(&attr) | pthread_rwlockattr_setpshared(&attr, true));
	ASSERT_EQ(0, PLAIN(pthread_rwlock_init)(lock, &attr) | PLAIN(sem_init)(sem, true, 0));
	ASSERT_EQ(0, PLAIN(pthread_rwlock_wrlock)(lock));
	reader = START_PROCESS(rdlock_and_unlock, lock);
	taker = START_PROCESS(wait_on_sem, sem);
	ASSERT_TRUE(job_is_blocked(reader) && job_is_blocked(taker));
	ASSERT_EQ(0, PLAIN(pthread_rwlock_unlock)(lock) | PLAIN(sem_post)(sem));
	EXPECT_EQ(0, job_wait_result(reader) | job_wait_result(taker));
}

TEST(shared_cond_and_barrier_that_glibc_initialized_stay_with_glibc)
{
	struct monitor *m = create_monitor(CREATE_NORMAL_MUTEX(), CLOCK_REALTIME);
	pthread_barrier_t *barrier = os_map(sizeof(*barrier), true);
	pthread_mutexattr_t mutex_attr;
	pthread_condattr_t cond_attr;
	struct job *waiter, *party;

	pthread_mutexattr_init(&mutex_attr);
	pthread_mutexattr_setpshared(&mutex_attr, true);
	pthread_condattr_init(&cond_attr);
	pthread_condattr_setpshared(&cond_attr, true);
	ASSERT_EQ(0, PLAIN(pthread_mutex_init)(m->mutex, &mutex_attr));
	ASSERT_EQ(0, PLAIN(pthread_cond_init)(m->cond, &cond_attr));
	ASSERT_EQ(0, PLAIN(pthread_barrier_init)(barrier, nullptr, 2));
	waiter = START_PROCESS(take_token, m);
	party = START_THREAD(pthread_barrier_wait, barrier);
	ASSERT_TRUE(job_is_blocked(waiter) && job_is_blocked(party));

	m->tokens = 1;
	ASSERT_EQ(0, PLAIN(pthread_cond_signal)(m->cond));
	EXPECT_EQ(0, job_wait_result(waiter));
	EXPECT_EQ(PTHREAD_BARRIER_SERIAL_THREAD,
		  PLAIN(pthread_barrier_wait)(barrier) + job_wait_result(party));
}

TEST(every_lookup_in_libc_finds_the_preload)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	Dl_info info;

	ASSERT_NE(0, dladdr(dlsym(libc, "pthread_mutex_lock"), &info));
	EXPECT_TRUE(!!strstr(info.dli_fname, "libaqs-pthread"));
	ASSERT_NE(0, dladdr(dlvsym(RTLD_NEXT, "pthread_cond_clockwait", "GLIBC_2.30"), &info));
	EXPECT_TRUE(!!strstr(info.dli_fname, "libaqs-pthread"));
}

TEST(any_thread_can_release_a_write_hold)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *reader;

	ASSERT_EQ(0, pthread_rwlock_wrlock(lock));
	reader = START_THREAD(rdlock_and_unlock, lock);
	ASSERT_TRUE(job_is_blocked(reader));
	ASSERT_EQ(0, CALL_IN_THREAD(pthread_rwlock_unlock, lock));
	EXPECT_EQ(0, job_wait_result(reader));
	EXPECT_EQ(0, wrlock_and_unlock(lock));
}

TEST(rwlock_survives_a_dead_reader)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *reader = START_PROCESS(pthread_rwlock_rdlock, lock), *writer;

	ASSERT_EQ(0, job_wait_result(reader));
	writer = START_THREAD(wrlock_and_unlock, lock);
	ASSERT_TRUE(job_is_blocked(writer));
	job_kill(reader);
	EXPECT_EQ(0, job_wait_result(writer));
}

TEST(rwlock_survives_a_dead_waiter)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *writer;

	ASSERT_EQ(0, pthread_rwlock_rdlock(lock));
	writer = START_PROCESS(wrlock_and_unlock, lock);
	ASSERT_TRUE(job_is_blocked(writer));
	job_kill(writer);
	ASSERT_EQ(0, pthread_rwlock_unlock(lock));
	EXPECT_EQ(0, rdlock_and_unlock(lock) | wrlock_and_unlock(lock));
}

TEST(cond_survives_dead_waiters)
{
	struct monitor *m = create_monitor(CREATE_NORMAL_MUTEX(), CLOCK_REALTIME);

	for (int i = 0; i < 5; i++) {
		struct job *killed_waiter = START_PROCESS(take_token, m), *survivor;

		ASSERT_TRUE(job_is_blocked(killed_waiter));
		survivor = START_THREAD(take_token, m);
		ASSERT_TRUE(job_is_blocked(survivor));
		job_kill(killed_waiter);
		add_tokens(m, 1);
		ASSERT_EQ(0, job_wait_result(survivor));
	}
	EXPECT_EQ(0, pthread_cond_destroy(m->cond));
}

TEST(barrier_waits_for_a_replacement)
{
	pthread_barrier_t *barrier = create_barrier(3);
	struct job *killed_waiter = START_PROCESS(pthread_barrier_wait, barrier);
	struct job *first = START_THREAD(pthread_barrier_wait, barrier), *second;

	ASSERT_TRUE(job_is_blocked(killed_waiter) && job_is_blocked(first));
	job_kill(killed_waiter);
	second = START_THREAD(pthread_barrier_wait, barrier);
	ASSERT_TRUE(job_is_blocked(second) && job_is_blocked(first));
	EXPECT_EQ(PTHREAD_BARRIER_SERIAL_THREAD,
		  pthread_barrier_wait(barrier) + job_wait_result(first) + job_wait_result(second));
}

TEST(pthread_calls_preserve_an_aqs_interrupt)
{
	struct monitor *m = create_monitor(CREATE_NORMAL_MUTEX(), CLOCK_REALTIME);
	pthread_mutex_t *held = CREATE_NORMAL_MUTEX();

	ASSERT_EQ(0, job_wait_result(START_PROCESS(pthread_mutex_lock, held)));
	aqs_interrupt_self();
	EXPECT_EQ(ETIMEDOUT, pthread_mutex_timedlock(held, DEADLINE_IN_MS(CLOCK_REALTIME, 10)));
	ASSERT_EQ(0, pthread_mutex_lock(m->mutex));
	EXPECT_EQ(ETIMEDOUT,
		  pthread_cond_timedwait(m->cond, m->mutex, DEADLINE_IN_MS(CLOCK_REALTIME, 10)));
	EXPECT_TRUE(aqs_clear_interrupt());
}

TEST(logs_a_wait_for_a_dead_holder)
{
	pthread_mutex_t *mutex = CREATE_NORMAL_MUTEX();
	struct job *waiter;

	capture_log();
	CALL_AND_DIE(pthread_mutex_lock, mutex);
	waiter = START_THREAD(lock_and_unlock, mutex);
	EXPECT_TRUE(WAIT_UNTIL(count_log_lines("holder has died")));
	/* The waiter stays in the module, where aqsctl can see it. */
	EXPECT_TRUE(WAIT_UNTIL_QUEUED(mutex, mutex));
	ASSERT_EQ(0, pthread_mutex_unlock(mutex));
	EXPECT_EQ(0, job_wait_result(waiter));
	EXPECT_EQ(1, count_log_lines("holder has died"));
}

TEST(supervisor_can_release_a_dead_writer)
{
	pthread_rwlock_t *lock = create_rwlock();
	struct job *reader, *writer;

	CALL_AND_DIE(pthread_rwlock_wrlock, lock);
	reader = START_THREAD(rdlock_and_unlock, lock);
	writer = START_THREAD(wrlock_and_unlock, lock);
	ASSERT_TRUE(job_is_blocked(reader) && job_is_blocked(writer));
	ASSERT_EQ(0, pthread_rwlock_unlock(lock));
	EXPECT_EQ(0, job_wait_result(reader) | job_wait_result(writer));
}

/* The module refuses shared memory that is not a regular file, such as that of a block device. */
TEST(locks_work_in_memory_that_the_module_refuses)
{
	int fd = os_is_test_vm() ? open("/dev/ram0", O_RDWR) : -1;
	struct {
		pthread_mutex_t mutex;
		pthread_barrier_t barrier;
		sem_t sem;
	} *objects;
	struct job *locker, *taker, *party;

	if (fd < 0)
		SKIP(return, "this needs the test VM's RAM disk");
	objects = mmap(nullptr, sizeof(*objects), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, objects);
	ASSERT_EQ(0, pthread_mutex_init(&objects->mutex, nullptr) | sem_init(&objects->sem, 0, 0) |
			     pthread_barrier_init(&objects->barrier, nullptr, 2));
	ASSERT_EQ(0, pthread_mutex_lock(&objects->mutex));
	locker = START_THREAD(lock_and_unlock, &objects->mutex);
	taker = START_THREAD(wait_on_sem, &objects->sem);
	party = START_THREAD(pthread_barrier_wait, &objects->barrier);
	ASSERT_TRUE(job_is_blocked(locker) && job_is_blocked(taker) && job_is_blocked(party));
	ASSERT_EQ(0, pthread_mutex_unlock(&objects->mutex) | sem_post(&objects->sem));
	EXPECT_EQ(0, job_wait_result(locker) | job_wait_result(taker));
	EXPECT_EQ(PTHREAD_BARRIER_SERIAL_THREAD,
		  pthread_barrier_wait(&objects->barrier) + job_wait_result(party));
}

TEST_HARNESS_MAIN
