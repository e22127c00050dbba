// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tests the ThreadSanitizer annotations with the ordinary, uninstrumented libaqs.so.
 *
 * In each hand-off, a producer thread writes a variable and performs a release operation.  The
 * consumer performs an acquire operation and reads the variable.  The sanitizer must report
 * nothing, but must report a race if the write comes after the release.
 */
#include <fcntl.h>
#include <pthread.h>

#include "fixture.h"

/* The exit status of a process in which the sanitizer reported a race. */
constexpr int EXIT_RACE_REPORTED = 66;

const char *__tsan_default_options(void)
{
	return "atexit_sleep_ms=0";
}

struct handoff {
	void (*prepare)(void); /* runs in the producer, before the consumer starts */
	void (*release)(void); /* if nullptr, the producer exits instead */
	void (*acquire)(void);
};

static aqs_mutex_t mutex;
static aqs_cond_t cond;
static aqs_rwlock_t rwlock;
static aqs_sem_t sem;
static aqs_latch_t latch;
static aqs_barrier_t cyclic_barrier;
static aqs_future_t future;
static aqs_sync_t sync_object;
static alignas(8) char queue_storage[1024];
static aqs_queue_t *const queue = (aqs_queue_t *)queue_storage;
static aqs_thread_t consumer_id;

/*
 * @item is large enough that the library's copy calls memcpy(), which the sanitizer intercepts.
 * @data fills one 8-byte shadow cell, so no other variable shares it.
 */
static char item[64];
static uint64_t data;

/* These are accessed with relaxed atomics, which the sanitizer does not treat as ordering. */
static atomic_bool prepared, written;

static void set_flag(atomic_bool *flag)
{
	atomic_store_explicit(flag, true, memory_order_relaxed);
}

static void wait_for_flag(atomic_bool *flag)
{
	MUST(WAIT_UNTIL(atomic_load_explicit(flag, memory_order_relaxed)));
}

alignas(8) static char mq_storage[512];
static aqs_mq_t *const mq = (aqs_mq_t *)mq_storage;
static thread_local struct aqs_message message;

/* Define the function @name, which makes @call and requires that it returns @result. */
#define DEFINE_STEP(name, result, call)   \
	static void name(void)            \
	{                                 \
		MUST((call) == (result)); \
	}

static int read_data(void *unused)
{
	return data > 1;
}

static int write_data(void *unused, uint64_t *value)
{
	data = 1;
	return 0;
}

static int acquire_if_open(struct aqs_attempt *attempt)
{
	return attempt->state == attempt->arg ? 0 : EBUSY;
}

static int release_to_open(struct aqs_attempt *attempt)
{
	attempt->state = attempt->arg;
	return 0;
}

static const struct aqs_rules rules = { .acquire = acquire_if_open, .release = release_to_open };

/* clang-format off */
DEFINE_STEP(lock, 0, aqs_mutex_lock(&mutex))
DEFINE_STEP(lock_until, 0, aqs_mutex_lock_until(&mutex, nullptr))
DEFINE_STEP(unlock, 0, aqs_mutex_unlock(&mutex))
DEFINE_STEP(lock_after_death, EOWNERDEAD, aqs_mutex_lock(&mutex))
DEFINE_STEP(rdlock, 0, aqs_rwlock_rdlock(&rwlock))
DEFINE_STEP(rdunlock, 0, aqs_rwlock_rdunlock(&rwlock))
DEFINE_STEP(wrlock, 0, aqs_rwlock_wrlock(&rwlock))
DEFINE_STEP(wrunlock, 0, aqs_rwlock_wrunlock(&rwlock))
DEFINE_STEP(repair, 0, aqs_rwlock_rdlock_repair(&rwlock, read_data, nullptr))
DEFINE_STEP(wait_for_signal, 0, aqs_mutex_lock(&mutex) ?: aqs_cond_wait(&cond, &mutex))
DEFINE_STEP(signal_waiter, 0, WAIT_UNTIL(COUNT_WAITERS(&cond)) ? aqs_cond_signal(&cond) : ETIME)
DEFINE_STEP(wait_unlocking, 0, aqs_cond_wait(&cond, &mutex) ?: aqs_mutex_unlock(&mutex))
DEFINE_STEP(lock_and_signal, 0, aqs_mutex_lock(&mutex) ?: read_data(nullptr) ?:
	    aqs_cond_signal(&cond) ?: aqs_mutex_unlock(&mutex))
DEFINE_STEP(release, 0, aqs_sem_release(&sem, 1))
DEFINE_STEP(acquire, 0, aqs_sem_acquire(&sem, 1))
DEFINE_STEP(join_latch, 0, aqs_latch_join(&latch))
DEFINE_STEP(count_down, 0, aqs_latch_count_down(&latch))
DEFINE_STEP(wait_for_latch, 0, aqs_latch_wait(&latch))
DEFINE_STEP(find_latch_broken, EPIPE, aqs_latch_wait(&latch))
DEFINE_STEP(arrive, 0, aqs_barrier_wait(&cyclic_barrier, nullptr))
DEFINE_STEP(arrive_and_act, 0,
	    aqs_barrier_wait_action(&cyclic_barrier, nullptr, read_data, nullptr))
DEFINE_STEP(complete, 0, aqs_future_complete(&future, 1))
DEFINE_STEP(run_task, 0, aqs_future_run(&future, write_data, nullptr))
DEFINE_STEP(get, 0, aqs_future_get(&future, nullptr))
DEFINE_STEP(put, 0, aqs_queue_put(queue, queue_storage + sizeof(queue_storage) - sizeof(item)))
DEFINE_STEP(take, 0, aqs_queue_take(queue, item))
DEFINE_STEP(close_queue, 0, aqs_queue_close(queue))
DEFINE_STEP(find_queue_closed, EPIPE, aqs_queue_take(queue, item))
DEFINE_STEP(choose, 0, aqs_wait_any(&(struct aqs_choice){ AQS_CHOOSE_TAKE, 0, queue, item }, 1,
				    &(size_t){ 0 }))
DEFINE_STEP(send_message, 0, aqs_mq_send(mq, "message", 8))
DEFINE_STEP(reserve, 0, aqs_mq_reserve(mq, &message))
DEFINE_STEP(commit, 0, aqs_mq_commit(mq, &message, 0))
DEFINE_STEP(cancel, 0, aqs_mq_cancel(mq, &message))
DEFINE_STEP(receive, 0, aqs_mq_receive(mq, &message))
DEFINE_STEP(hold_message, 0, aqs_mq_send(mq, "", 0) ?: aqs_mq_receive(mq, &message))
DEFINE_STEP(ack, 0, aqs_mq_ack(mq, &message))
DEFINE_STEP(requeue, 0, aqs_mq_requeue(mq, &message))
DEFINE_STEP(find_mq_drained, EPIPE, aqs_mq_close(mq) ?: aqs_mq_receive(mq, &message))
DEFINE_STEP(choose_message, 0,
	    aqs_wait_any(&(struct aqs_choice){ AQS_CHOOSE_RECEIVE, 0, mq, &message }, 1,
			 &(size_t){ 0 }))
DEFINE_STEP(unpark, 0, aqs_unpark(consumer_id))
DEFINE_STEP(park, 0, aqs_park(nullptr))
DEFINE_STEP(interrupt, 0, aqs_interrupt(consumer_id))
DEFINE_STEP(wait_until_interrupted, EINTR, aqs_sem_acquire_until(&sem, 1, nullptr))
DEFINE_STEP(release_sync, 0, aqs_sync_release(&sync_object, &rules, 7))
DEFINE_STEP(acquire_sync, 0, aqs_sync_acquire(&sync_object, &rules, 7))
DEFINE_STEP(unlock_and_relock, 0, aqs_mutex_unlock(&mutex) ?: aqs_mutex_lock(&mutex))
/* clang-format on */

static void fail_trylock(void)
{
	wait_for_flag(&written);
	MUST(aqs_mutex_trylock(&mutex) == EBUSY);
}

enum write_order {
	WRITE_BEFORE_RELEASE,
	WRITE_AFTER_RELEASE,
};

static const struct handoff *current_handoff;
static enum write_order write_order;

static void *run_producer(void *unused)
{
	if (current_handoff->prepare)
		current_handoff->prepare();
	set_flag(&prepared);
	if (write_order == WRITE_BEFORE_RELEASE)
		data = 1;
	if (current_handoff->release)
		current_handoff->release();
	if (write_order == WRITE_AFTER_RELEASE)
		data = 1;
	set_flag(&written);
	/* Stay alive, because exiting would release the thread's holds. */
	while (current_handoff->release)
		pause();
	return nullptr;
}

static int run_handoff(void)
{
	pthread_t thread;

	MUST(!aqs_sem_init(&sem, 0, 0) && !aqs_latch_init(&latch, 1));
	MUST(!aqs_barrier_init(&cyclic_barrier, 2) && !aqs_sync_init(&sync_object, 0, 0));
	MUST(!aqs_queue_init(queue, 2, sizeof(item), 0));
	MUST(aqs_mq_bytes(1, 8) <= sizeof(mq_storage) && !aqs_mq_init(mq, 1, 8, 0));
	consumer_id = aqs_self();
	MUST(!pthread_create(&thread, nullptr, run_producer, nullptr) && !pthread_detach(thread));

	wait_for_flag(&prepared);
	current_handoff->acquire();
	wait_for_flag(&written);
	return data != 1;
}

/* Run @handoff in a child process, and return its exit status, which is the sanitizer's result. */
static int run_in_child(const struct handoff *handoff, enum write_order order, int expected)
{
	pid_t pid = fork();

	if (pid)
		return os_reap(pid);
	if (expected == EXIT_RACE_REPORTED)
		dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
	current_handoff = handoff;
	write_order = order;
	exit(run_handoff());
}

#define EXPECT_EXIT_STATUS(expected, order, ...) \
	EXPECT_EQ(expected, run_in_child(&(struct handoff){ __VA_ARGS__ }, order, expected))

#define TEST_NO_RACE(name, ...)                                           \
	TEST(name##_is_clean)                                             \
	{                                                                 \
		EXPECT_EXIT_STATUS(0, WRITE_BEFORE_RELEASE, __VA_ARGS__); \
	}

#define TEST_RACE(name, ...)                                                               \
	TEST(name##_is_reported)                                                           \
	{                                                                                  \
		EXPECT_EXIT_STATUS(EXIT_RACE_REPORTED, WRITE_BEFORE_RELEASE, __VA_ARGS__); \
	}

#define TEST_ORDERING(name, ...)                                                          \
	TEST(name##_orders_only_what_came_before)                                         \
	{                                                                                 \
		EXPECT_EXIT_STATUS(0, WRITE_BEFORE_RELEASE, __VA_ARGS__);                 \
		EXPECT_EXIT_STATUS(EXIT_RACE_REPORTED, WRITE_AFTER_RELEASE, __VA_ARGS__); \
	}

static void *file_memory;

/* Open a file whose header says that it was in use in an earlier boot. */
static void open_damaged_file(void)
{
	constexpr off_t IN_USE_OFFSET = 40;
	int fd;

	scratch_init_path();
	MUST(!aqs_open(scratch_path, 0600, 8, nullptr, nullptr, &file_memory));
	MUST(!aqs_close(file_memory));
	fd = open(scratch_path, O_WRONLY);
	MUST(pwrite(fd, "\1\0\0\0\0\0\0\0?", 9, IN_USE_OFFSET) == 9 && !close(fd));
	MUST(!aqs_open(scratch_path, 0600, 8, nullptr, nullptr, &file_memory));
	scratch_remove();
}

static int write_in_repair(void *mem, void *arg)
{
	data = 1;
	set_flag(&prepared);
	return 0;
}

static void *recover_file(void *arg)
{
	MUST(!aqs_recover_file(file_memory, write_in_repair, nullptr));
	return nullptr;
}

TEST(file_repair_is_clean)
{
	pid_t pid = fork();
	pthread_t thread;

	if (!pid) {
		open_damaged_file();
		MUST(!pthread_create(&thread, nullptr, recover_file, nullptr));
		MUST(!pthread_detach(thread));
		wait_for_flag(&prepared);
		recover_file(nullptr);
		exit(data != 1);
	}
	EXPECT_EQ(0, os_reap(pid));
}

/* clang-format off */
TEST_ORDERING(mutex, lock, unlock, lock_until)
TEST_ORDERING(writer_to_reader, wrlock, wrunlock, rdlock)
TEST_ORDERING(reader_to_writer, rdlock, rdunlock, wrlock)
TEST_ORDERING(signal, nullptr, signal_waiter, wait_for_signal)
TEST_ORDERING(condition_wait, lock, wait_unlocking, lock_and_signal)
TEST_ORDERING(semaphore, nullptr, release, acquire)
TEST_ORDERING(latch, join_latch, count_down, wait_for_latch)
TEST_ORDERING(barrier, nullptr, arrive, arrive)
TEST_ORDERING(barrier_action, nullptr, arrive_and_act, arrive_and_act)
TEST_ORDERING(future, nullptr, complete, get)
TEST_ORDERING(future_task, nullptr, run_task, get)
TEST_ORDERING(queue, nullptr, put, take)
TEST_ORDERING(queue_close, nullptr, close_queue, find_queue_closed)
TEST_ORDERING(choice, nullptr, put, choose)
TEST_ORDERING(mq_send, nullptr, send_message, choose_message)
TEST_ORDERING(mq_commit, reserve, commit, receive)
TEST_ORDERING(mq_cancel, reserve, cancel, reserve)
TEST_ORDERING(mq_ack, hold_message, ack, reserve)
TEST_ORDERING(mq_requeue, hold_message, requeue, receive)
TEST_ORDERING(mq_drain, hold_message, ack, find_mq_drained)
TEST_ORDERING(unpark, nullptr, unpark, park)
TEST_ORDERING(interrupt, nullptr, interrupt, wait_until_interrupted)
TEST_ORDERING(sync, nullptr, release_sync, acquire_sync)

TEST_NO_RACE(dead_holder, lock, nullptr, lock_after_death)
TEST_NO_RACE(dead_reader, rdlock, nullptr, wrlock)
TEST_NO_RACE(repair_after_a_dead_writer, wrlock, nullptr, repair)
TEST_NO_RACE(dead_consumer, hold_message, nullptr, receive)
TEST_NO_RACE(dead_producer, reserve, nullptr, reserve)
TEST_NO_RACE(dead_member, join_latch, nullptr, find_latch_broken)

TEST_RACE(write_under_a_read_lock, rdlock, rdunlock, rdlock)
TEST_RACE(read_after_a_failed_try, lock, unlock_and_relock, fail_trylock)
/* clang-format on */

TEST_MAIN
