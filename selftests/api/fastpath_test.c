// SPDX-License-Identifier: GPL-2.0-only
/* An uncontended call makes no system call, and neither does a try call that fails repeatedly. */
#include <aqs_inline.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "fixture.h"

static int *first_syscall;

static void handle_sigsys(int signal, siginfo_t *info, void *context)
{
	*first_syscall = info->si_syscall;
	_exit(0);
}

static void forbid_system_calls(void)
{
	struct sigaction action = { .sa_sigaction = handle_sigsys, .sa_flags = SA_SIGINFO };
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	MUST(!sigaction(SIGSYS, &action, nullptr) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

/* Return the number of the first system call that @work makes after its first run, or -1. */
static int find_first_syscall(int (*work)(void *object), void *object)
{
	pid_t pid;

	first_syscall = NEW(int);
	*first_syscall = -1;
	pid = fork();
	MUST(pid >= 0);
	if (!pid) {
		/* The first run attaches the thread, and clears any state left by contention. */
		MUST(!aqs_init() && !work(object));
		forbid_system_calls();
		for (int i = 0; i < 1000; i++)
			if (work(object))
				_exit(1);
		_exit(0);
	}
	MUST(!os_reap(pid));
	return *first_syscall;
}

FIXTURE(operation)
{
	void *object;
};

SETUP_WITH_ACTORS(operation)
{
	self->object = create_object();
}

WITH_FAIRNESS(KILL_VARIANT, operation, mutex, &type_mutex);
WITH_FAIRNESS(KILL_VARIANT, operation, wrlock, &type_wrlock);
WITH_FAIRNESS(KILL_VARIANT, operation, rdlock, &type_rdlock);
WITH_FAIRNESS(KILL_VARIANT, operation, sem, &type_sem);
WITH_FAIRNESS(KILL_VARIANT, operation, undo, &type_undo);
WITH_FAIRNESS(KILL_VARIANT, operation, take, &type_take);
WITH_FAIRNESS(KILL_VARIANT, operation, receive, &type_receive);
WITH_FAIRNESS(KILL_VARIANT, operation, sync_lock, &type_sync_lock);
KILL_VARIANT(operation, latch, &type_latch, 0);
KILL_VARIANT(operation, future, &type_future, 0);

static int acquire_in_each_mode(void *object)
{
	static const struct timespec deadline = { INT32_MAX, 0 };

	return type->acquire(object) || type->release(object) || type->try_acquire(object) ||
	       type->release(object) || type->acquire_until(object, &deadline) ||
	       type->release(object);
}

static int init_and_acquire(void *object)
{
	return type->init(object, test_variant.flags) || type->make_unavailable(object) ||
	       type->make_available(object) || acquire_in_each_mode(object);
}

TEST_F(operation, new_object_needs_no_syscall)
{
	ASSERT_RC(-1, find_first_syscall(init_and_acquire, self->object));
}

TEST_F(operation, previously_contended_object_needs_no_syscall)
{
	ASSERT_OK(type->make_unavailable(self->object));
	START_QUEUED(A, type->acquire, self->object);
	START_QUEUED(B, type->acquire_until, self->object, nullptr);
	INTERRUPT_ACTOR(B);
	ASSERT_OK(type->make_available(self->object));
	ASSERT_RETURNS(A, 0);
	CALL_OK(A, type->release, self->object);
	ASSERT_RC(-1, find_first_syscall(acquire_in_each_mode, self->object));
}

static int fail_to_acquire(void *object)
{
	return type->try_acquire(object) != EBUSY;
}

static void check_failed_try(struct __test_metadata *_metadata, void *object)
{
	__u64 death_count = aqs_get_death_count();
	int system_call = find_first_syscall(fail_to_acquire, object);

	if (!death_count)
		SKIP(return, "the kernel has no kprobes");
	/* Any counted death on the machine makes the next try call ask the module again. */
	if (death_count != aqs_get_death_count())
		SKIP(return, "an unrelated thread died with a hold");
	ASSERT_RC(-1, system_call);
}

TEST_F(operation, failed_try_needs_no_syscall)
{
	ASSERT_OK(type->make_unavailable(self->object));
	check_failed_try(_metadata, self->object);
}

EMPTY_FIXTURE(other);

TEST_F(other, failed_write_try_among_readers_needs_no_syscall)
{
	aqs_rwlock_t *lock = NEW(aqs_rwlock_t);

	CALL_OK(A, aqs_rwlock_rdlock, lock);
	CALL_OK(B, aqs_rwlock_rdlock, lock);
	type = &type_wrlock;
	check_failed_try(_metadata, lock);
}

/* The lock must not keep the handoff flag that A set, or else each later call would queue. */
TEST_F(other, stopped_waiter_leaves_fair_mutex_uncontended)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	cpu_set_t cpus = {};

	/* A shares this thread's CPU, so that it finds the CPU oversubscribed. */
	CPU_SET(sched_getcpu(), &cpus);
	ASSERT_OK(sched_setaffinity(0, sizeof(cpus), &cpus));
	ASSERT_OK(aqs_mutex_init(mutex, AQS_FAIR) ?: aqs_mutex_lock(mutex));
	START_QUEUED(B, aqs_mutex_lock, mutex);
	actor_stop(B);
	START(A, aqs_mutex_lock, mutex);
	/* WAIT_UNTIL() would sleep, and then A would find the CPU free. */
	for (struct poll_timer timer = {}; COUNT_WAITERS(mutex) < 2; sched_yield())
		ASSERT_TRUE(poll_timer_is_running(&timer));
	ASSERT_OK(aqs_mutex_unlock(mutex));
	ASSERT_RETURNS(A, 0);
	CALL_OK(A, aqs_mutex_unlock, mutex);
	ASSERT_EQ(0, ((struct aqs_object *)mutex)->queued[AQS_LOCK_QUEUE]);
}

static int reenter_and_signal(void *cond)
{
	static aqs_mutex_t mutex;

	aqs_interrupt_self();
	return !aqs_clear_interrupt() || aqs_mutex_lock(&mutex) || aqs_mutex_lock(&mutex) ||
	       aqs_mutex_owner(&mutex) != aqs_self() || aqs_cond_signal(cond) ||
	       aqs_cond_broadcast(cond) || aqs_mutex_unlock(&mutex) || aqs_mutex_unlock(&mutex);
}

TEST_F(other, reentry_and_signal_without_waiters_need_no_syscall)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	aqs_cond_t *cond = NEW(aqs_cond_t);

	ASSERT_OK(aqs_mutex_lock(mutex));
	ASSERT_RC(ETIMEDOUT, aqs_cond_wait_until(cond, mutex, AQS_IN_MS(1)));
	ASSERT_RC(-1, find_first_syscall(reenter_and_signal, cond));
}

static int put_and_take_as_producer(void *queue)
{
	static bool joined;
	int item = 0;

	if (!joined)
		joined = !aqs_queue_init(queue, 1, sizeof(item), 0) && !aqs_queue_join(queue);
	return !joined || aqs_queue_put(queue, &item) || aqs_queue_take(queue, &item);
}

TEST_F(other, put_by_registered_producer_needs_no_syscall)
{
	void *queue = actors_alloc(aqs_queue_bytes(1, sizeof(int)));

	ASSERT_RC(-1, find_first_syscall(put_and_take_as_producer, queue));
}

static int call_sched_yield(void *unused)
{
	return sched_yield();
}

/* Return the number of page faults that a load from @source and a store to @destination cause. */
[[gnu::noinline]] static int count_page_faults(const volatile __u64 *source,
					       volatile __u64 *destination)
{
	struct rusage before, after;

	MUST(!getrusage(RUSAGE_THREAD, &before));
	*destination = *source;
	MUST(!getrusage(RUSAGE_THREAD, &after));
	return after.ru_minflt - before.ru_minflt;
}

static int count_liveness_cache_faults(void)
{
	__u64 word = 0;

	/* This call takes the faults for the test's own code and stack. */
	count_page_faults(&word, &word);
	return count_page_faults(&aqs_internal_device_page->death_count, aqs_get_liveness_slot(0));
}

/* A page fault can wait for all of another thread's mprotect(), which a try call must not do. */
TEST_F(other, attaching_maps_the_pages_that_a_try_call_uses)
{
	CALL_EXPECT(A, 0, count_liveness_cache_faults);
}

TEST_F(other, seccomp_filter_detects_syscall)
{
	ASSERT_RC(SYS_sched_yield, find_first_syscall(call_sched_yield, nullptr));
}

TEST_MAIN
