// SPDX-License-Identifier: GPL-2.0-only
/* aqsctl locks: holders, waiters and names. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "fixture.h"

#include "ctl.h"

FIXTURE(any){};

SETUP_WITH_ACTORS(any)
{
	ctl_spawn_actors();
}

VARIANTS(any, , nullptr);

TEST_F(any, mutex_has_its_waiters_in_order)
{
	aqs_mutex_t *mutex = NEW_NAMED(aqs_mutex_t, "m");

	ASSERT_OK(aqs_mutex_init(mutex, test_variant.flags));
	CALL_OK(C, aqs_mutex_lock, mutex);
	ASSERT_LOCKS("");
	START_QUEUED(D, aqs_mutex_lock_until, mutex, NULL);
	START_QUEUED(A, aqs_mutex_lock_until, mutex, FUTURE);
	START_QUEUED(B, aqs_mutex_lock, mutex);
	ASSERT_LOCKS("mutex m: owner C | D lock, A lock timed, B lock");
	INTERRUPT_ACTOR(A);
	CALL_OK(C, aqs_mutex_unlock, mutex);
	ASSERT_RETURNS(D, 0);
	actor_block_in_handler(B);
	ASSERT_LOCKS("mutex m: owner D | B lock in handler");
}

TEST_F(any, rwlock_has_readers_or_a_writer)
{
	aqs_rwlock_t *lock = NEW_NAMED(aqs_rwlock_t, "rw");

	ASSERT_OK(aqs_rwlock_init(lock, test_variant.flags));
	CALL_OK(A, aqs_rwlock_rdlock, lock);
	START_QUEUED(B, aqs_rwlock_wrlock, lock);
	START_QUEUED(C, aqs_rwlock_rdlock, lock);
	ASSERT_LOCKS("rwlock rw: reader A | B write, C read");
	CALL_OK(A, aqs_rwlock_rdunlock, lock);
	ASSERT_RETURNS(B, 0);
	ASSERT_LOCKS("rwlock rw: writer B | C read");
}

FIXTURE(types){};

SETUP_WITH_ACTORS(types)
{
	ctl_spawn_actors();
}

KIND_VARIANTS(types, , nullptr, 0);

TEST_F(types, condition)
{
	aqs_mutex_t *mutex = NEW_NAMED(aqs_mutex_t, "m");
	aqs_cond_t *cond = NEW_NAMED(aqs_cond_t, "c");

	CALL_OK(A, aqs_mutex_lock, mutex);
	START_QUEUED(A, aqs_cond_wait_until, cond, mutex, FUTURE);
	ASSERT_LOCKS("condition c: | A be signalled timed");
	CALL_OK(B, aqs_mutex_lock, mutex);
	ASSERT_LOCKS("condition c: lock owner B | A be signalled timed");
	ASSERT_OK(aqs_cond_signal(cond));
	ASSERT_LOCKS("mutex m: owner B | A lock");
}

TEST_F(types, latch)
{
	aqs_latch_t *latch = NEW_NAMED(aqs_latch_t, "l");

	ASSERT_OK(aqs_latch_init(latch, 2));
	CALL_OK(A, aqs_latch_join, latch);
	CALL_OK(B, aqs_latch_join, latch);
	CALL_OK(A, aqs_latch_count_down, latch);
	START_QUEUED(C, aqs_latch_wait, latch);
	ASSERT_LOCKS("latch l: member B | C pass");
}

TEST_F(types, barrier)
{
	aqs_barrier_t *barrier = NEW_NAMED(aqs_barrier_t, "b");

	ASSERT_OK(aqs_barrier_init(barrier, 3));
	CALL_OK(A, aqs_barrier_join, barrier);
	START_QUEUED(C, aqs_barrier_wait, barrier, NULL);
	START_QUEUED(B, aqs_barrier_wait, barrier, NULL);
	ASSERT_LOCKS("barrier b: member A | C pass, B pass");
}

TEST_F(types, future)
{
	aqs_future_t *future = NEW_NAMED(aqs_future_t, "f");

	CALL_OK(A, aqs_future_claim, future);
	START_QUEUED(B, aqs_future_get, future, NULL);
	ASSERT_LOCKS("future f: claimant A | B get");
}

TEST_F(types, both_ends_of_a_queue_have_its_name)
{
	aqs_queue_t *queue = actors_alloc(aqs_queue_bytes(1, sizeof(int)));
	int *item = NEW(int);

	ASSERT_OK(aqs_queue_init(queue, 1, sizeof(int), 0));
	ASSERT_OK(aqs_set_name(queue, "q"));
	CALL_OK(A, aqs_queue_join, queue);
	START_QUEUED(B, aqs_queue_take, queue, item);
	ASSERT_LOCKS("queue q: producer A | B take");
	CALL_OK(A, aqs_queue_put, queue, item);
	ASSERT_RETURNS(B, 0);
	CALL_OK(A, aqs_queue_put, queue, item);
	START_QUEUED(A, aqs_queue_put, queue, item);
	ASSERT_LOCKS("queue q: | A put");
}

TEST_F(types, both_ends_of_a_message_queue_have_its_name)
{
	aqs_mq_t *mq = actors_alloc(aqs_mq_bytes(1, 1));
	struct aqs_message *message = NEW(struct aqs_message);

	ASSERT_OK(aqs_mq_init(mq, 1, 1, 0));
	ASSERT_OK(aqs_set_name(mq, "m"));
	START_QUEUED(B, aqs_mq_receive, mq, message);
	ASSERT_LOCKS("message queue m: | B receive");
	ASSERT_OK(aqs_mq_send(mq, "", 1));
	ASSERT_RETURNS(B, 0);
	START_QUEUED(A, aqs_mq_reserve, mq, message);
	ASSERT_LOCKS("message queue m: | A send");
}

TEST_F(types, user_defined)
{
	void *sync_object = actors_alloc(OBJECT_SIZE);

	type = &type_sync_gate;
	ASSERT_OK(type->init(sync_object, 0));
	ASSERT_OK(aqs_set_name(sync_object, "g"));
	CALL_OK(A, type->make_unavailable, sync_object);
	START_QUEUED(B, type->acquire, sync_object);
	ASSERT_LOCKS("sync g: | B acquire");
}

FIXTURE(processes)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(processes)
{
	ctl_spawn_actors();
	self->mutex = NEW_NAMED(aqs_mutex_t, "m");
}

#define HOLD_AND_WAIT(mutex)                            \
	do {                                            \
		CALL_OK(A, aqs_mutex_lock, mutex);      \
		START_QUEUED(B, aqs_mutex_lock, mutex); \
	} while (0)

TEST_F(processes, names_exactly_the_stopped_reader)
{
	aqs_rwlock_t *lock = NEW_NAMED(aqs_rwlock_t, "rw");

	for (int reader = A; reader <= C; reader++)
		CALL_OK(reader, aqs_rwlock_rdlock, lock);
	CALL_OK(A, aqs_rwlock_rdunlock, lock);
	CALL_OK(C, aqs_rwlock_rdunlock, lock);
	START_QUEUED(D, aqs_rwlock_wrlock, lock);
	actor_stop(B);
	ASSERT_LOCKS("rwlock rw: reader B stopped | D write");
	actor_stop(D);
	ASSERT_LOCKS("rwlock rw: reader B stopped | D write stopped");
}

TEST_F(processes, permits_belong_to_processes)
{
	aqs_sem_t *sem = NEW_NAMED(aqs_sem_t, "s");

	ASSERT_OK(aqs_sem_init(sem, 4, AQS_UNDO));
	CALL_OK(A, aqs_sem_acquire, sem, 3);
	START_QUEUED(B, aqs_sem_acquire, sem, 2);
	ASSERT_LOCKS("semaphore s: holder A 3 | B acquire 2");
}

TEST_F(processes, stopped_threads_and_then_a_dead_owner)
{
	HOLD_AND_WAIT(self->mutex);
	actor_stop(A);
	actor_stop(B);
	ASSERT_LOCKS("mutex m: owner A stopped | B lock stopped");
	KILL_ACTOR(A);
	ASSERT_LOCKS("mutex m: owner ? dead | B lock stopped");
	actor_resume(B);
	ASSERT_RETURNS(B, EOWNERDEAD);
}

static json_t *get_single_object(void)
{
	json_t *objects = json_object_get(ctl_run_json("locks"), "objects");

	MUST(json_array_size(objects) == 1);
	return json_array_get(objects, 0);
}

static const char *get_object_string(const char *key)
{
	return json_string_value(json_object_get(get_single_object(), key));
}

TEST_F(processes, reports_the_wait_duration)
{
	int64_t start = os_get_time_ns(CLOCK_MONOTONIC);
	double waited;

	HOLD_AND_WAIT(self->mutex);
	os_sleep_ns(200 * NS_PER_MS);
	ASSERT_OK(json_unpack(get_single_object(), "{s:[{s:F}]}", "waiters", "waited", &waited));
	ASSERT_TRUE(waited >= 0.2);
	ASSERT_TRUE(waited * NS_PER_SEC <= os_get_time_ns(CLOCK_MONOTONIC) - start);
}

TEST_F(processes, filters_by_pid)
{
	HOLD_AND_WAIT(self->mutex);
	ASSERT_CONTAINS(ctl_run("locks %d", actor_get_tid(A)), "mutex m");
	ASSERT_CONTAINS(ctl_run("locks %d", actor_get_tid(B)), "mutex m");
	ASSERT_STREQ("Nothing is contended.\n", ctl_run("locks %d", actor_get_tid(C)));
	ASSERT_EQ(0, ctl_exit_status);
	ASSERT_CONTAINS(ctl_run("locks %d", INT_MAX), "there is no process");
	ASSERT_EQ(2, ctl_exit_status);
}

static int rename_self(const char *name)
{
	return prctl(PR_SET_NAME, name);
}

TEST_F(processes, names_are_escaped)
{
	ASSERT_OK(aqs_set_name(self->mutex, "caf\xc3\xa9 \033[2J\n\"\\ \xc2\x9b \xff"));
	CALL_OK(A, rename_self, "a\033]0;b\a");
	HOLD_AND_WAIT(self->mutex);
	ASSERT_CONTAINS(ctl_run("locks"),
			"mutex caf\xc3\xa9 \\x1b[2J\\x0a\"\\x5c \\xc2\\x9b \\xff,");
	ASSERT_CONTAINS(ctl_run("locks"), "(a\\x1b]0;b\\x07)");
	ASSERT_STREQ("caf\xc3\xa9 \033[2J\n\"\\ \xc2\x9b \xef\xbf\xbd", get_object_string("name"));
}

TEST_F(processes, a_name_can_be_changed_and_removed)
{
	char address[32];

	HOLD_AND_WAIT(self->mutex);
	ASSERT_OK(aqs_set_name(self->mutex, "other"));
	ASSERT_STREQ("other", get_object_string("name"));
	ASSERT_STREQ("program", get_object_string("name_source"));
	ASSERT_OK(aqs_set_name(self->mutex, nullptr));
	snprintf(address, sizeof(address), "%p", self->mutex);
	ASSERT_STREQ(address, get_object_string("name"));
}

FIXTURE(locations){};

SETUP_WITH_ACTORS(locations)
{
}

static aqs_mutex_t in_data = { { 0, 1ULL << 63 } };

/* The padding puts the mutex beyond the file's last page, in an anonymous mapping. */
static struct {
	char padding[1 << 20];
	aqs_mutex_t mutex;
} in_bss;

static void *lock_mutex(void *mutex)
{
	MUST(!aqs_mutex_lock(mutex));
	return nullptr;
}

/* Start a second thread in the caller's process, and wait until it is queued on @mutex. */
static int start_waiter_thread(aqs_mutex_t *mutex)
{
	unsigned int count;
	pthread_t thread;

	MUST(!pthread_create(&thread, nullptr, lock_mutex, mutex));
	return !WAIT_UNTIL(!aqs_mutex_waiters(mutex, &count) && count);
}

TEST_F(locations, symbol_in_data)
{
	ASSERT_OK(aqs_mutex_init(&in_data, 0));
	CALL_OK(A, aqs_mutex_lock, &in_data);
	CALL_OK(A, start_waiter_thread, &in_data);
	ASSERT_STREQ("in_data", get_object_string("name"));
	ASSERT_STREQ("symbol", get_object_string("name_source"));
}

TEST_F(locations, symbol_and_offset_in_zeroed_data)
{
	CALL_OK(A, aqs_mutex_lock, &in_bss.mutex);
	CALL_OK(A, start_waiter_thread, &in_bss.mutex);
	ASSERT_STREQ("in_bss+0x100000", get_object_string("name"));
}

TEST_F(locations, a_child_inherits_names_and_holds)
{
	pid_t child;
	int owner;

	ASSERT_OK(aqs_set_name(&in_bss.mutex, "inherited"));
	ASSERT_OK(aqs_mutex_lock(&in_bss.mutex));
	child = actor_get_tid(A);
	ASSERT_OK(aqs_set_name(&in_bss.mutex, "the parent's"));
	CALL_OK(A, start_waiter_thread, &in_bss.mutex);
	ASSERT_STREQ("inherited", get_object_string("name"));
	ASSERT_OK(json_unpack(get_single_object(), "{s:[{s:i}]}", "holders", "tid", &owner));
	ASSERT_EQ(child, owner);
}

TEST_F(locations, file_and_offset_or_a_name_from_another_mapping)
{
	char path[] = "/dev/shm/aqs locks XXXXXX", expected[64];
	int fd = mkstemp(path);
	aqs_mutex_t *mutex;
	char *whole_file;

	ASSERT_OK(ftruncate(fd, 1 << 17));
	mutex = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 1 << 16) + 0x40;
	HOLD_AND_WAIT(mutex);
	snprintf(expected, sizeof(expected), "%s+0x10040", path);
	EXPECT_STREQ(expected, get_object_string("name"));
	ASSERT_OK(unlink(path));

	whole_file = mmap(nullptr, 1 << 17, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ASSERT_OK(aqs_set_name(whole_file + 0x10040, "elsewhere"));
	ASSERT_STREQ("elsewhere", get_object_string("name"));
}

TEST_MAIN
