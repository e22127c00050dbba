// SPDX-License-Identifier: GPL-2.0-only
/* aqsctl deadlocks: each kind of wait-for edge, and a similar state that is not a deadlock. */
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "fixture.h"

#include "ctl.h"

#define LOCKS_FIXTURE(fixture)                                            \
	FIXTURE(fixture)                                                  \
	{                                                                 \
		aqs_mutex_t *m, *n;                                       \
		aqs_rwlock_t *rw;                                         \
	};                                                                \
	SETUP_WITH_ACTORS(fixture)                                        \
	{                                                                 \
		ctl_spawn_actors();                                       \
		self->m = NEW_NAMED(aqs_mutex_t, "m");                    \
		self->n = NEW_NAMED(aqs_mutex_t, "n");                    \
		self->rw = NEW_NAMED(aqs_rwlock_t, "rw");                 \
		ASSERT_OK(aqs_mutex_init(self->m, test_variant.flags));   \
		ASSERT_OK(aqs_mutex_init(self->n, test_variant.flags));   \
		ASSERT_OK(aqs_rwlock_init(self->rw, test_variant.flags)); \
		CALL_OK(A, aqs_mutex_lock, self->m);                      \
	}                                                                 \
	struct fixture

/* In both fixtures, actor A starts as the owner of mutex m. */
LOCKS_FIXTURE(any);
VARIANTS(any, , nullptr);
LOCKS_FIXTURE(processes);

TEST_F(any, two_mutexes)
{
	CALL_OK(B, aqs_mutex_lock, self->n);
	START_QUEUED(A, aqs_mutex_lock, self->n);
	START_QUEUED(C, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("");
	START_QUEUED(B, aqs_mutex_lock_until, self->m, NULL);
	ASSERT_DEADLOCKS("A lock n <- owner B, B lock m <- owner A, +1");
	INTERRUPT_ACTOR(B);
	START_QUEUED(B, aqs_mutex_lock_until, self->m, FUTURE);
	ASSERT_DEADLOCKS("");
}

TEST_F(any, through_a_reader_and_a_queued_writer)
{
	CALL_OK(B, aqs_rwlock_rdlock, self->rw);
	START_QUEUED(C, aqs_rwlock_wrlock, self->rw);
	START_QUEUED(A, aqs_rwlock_rdlock, self->rw);
	ASSERT_DEADLOCKS("");
	START_QUEUED(B, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("A read rw <- waiter C, C write rw <- reader B, B lock m <- owner A");
}

TEST_F(processes, not_through_a_timed_writer)
{
	CALL_OK(B, aqs_rwlock_rdlock, self->rw);
	START_QUEUED(C, aqs_rwlock_wrlock_until, self->rw, FUTURE);
	START_QUEUED(A, aqs_rwlock_rdlock, self->rw);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("");
}

TEST_F(processes, one_deadlocked_reader_blocks_a_writer)
{
	for (int reader = B; reader <= D; reader++)
		CALL_OK(reader, aqs_rwlock_rdlock, self->rw);
	START_QUEUED(A, aqs_rwlock_wrlock, self->rw);
	START_QUEUED(C, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("A write rw <- reader C, C lock m <- owner A");
}

TEST_F(processes, while_stopped_but_not_in_a_handler)
{
	CALL_OK(B, aqs_rwlock_wrlock, self->rw);
	START_QUEUED(A, aqs_rwlock_rdlock, self->rw);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	actor_block_in_handler(A);
	ASSERT_DEADLOCKS("");
	actor_resume(A);
	ASSERT_BLOCKED(A);
	actor_stop(A);
	actor_stop(B);
	ASSERT_DEADLOCKS("A read rw <- writer B, B lock m <- owner A");
}

TEST_F(processes, two_independent_cycles)
{
	aqs_future_t *future = NEW_NAMED(aqs_future_t, "f");

	CALL_OK(B, aqs_mutex_lock, self->n);
	START_QUEUED(A, aqs_mutex_lock, self->n);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	CALL_OK(C, aqs_future_claim, future);
	CALL_OK(D, aqs_rwlock_wrlock, self->rw);
	START_QUEUED(C, aqs_rwlock_wrlock, self->rw);
	START_QUEUED(D, aqs_future_get, future, NULL);
	ASSERT_DEADLOCKS(
		"A lock n <- owner B, B lock m <- owner A; C write rw <- writer D, D get f <- claimant C");
}

TEST_F(processes, not_through_a_finished_future)
{
	aqs_future_t *future = NEW_NAMED(aqs_future_t, "f");

	CALL_OK(B, aqs_future_claim, future);
	START_QUEUED(A, aqs_future_get, future, NULL);
	actor_stop(A);
	CALL_OK(B, aqs_future_complete, future, 0);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("");
}

TEST_F(processes, through_the_lock_of_a_condition)
{
	aqs_cond_t *cond = NEW_NAMED(aqs_cond_t, "c");

	CALL_OK(A, aqs_mutex_lock, self->n);
	START_QUEUED(A, aqs_cond_wait, cond, self->n);
	START_QUEUED(C, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("");
	CALL_OK(B, aqs_mutex_lock, self->n);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("A be signalled c <- lock owner B, B lock m <- owner A, +1");
}

TEST_F(processes, through_permits_only_if_the_rest_are_too_few)
{
	aqs_sem_t *sem = NEW_NAMED(aqs_sem_t, "s");

	ASSERT_OK(aqs_sem_init(sem, 3, AQS_UNDO));
	CALL_OK(B, aqs_sem_acquire, sem, 1);
	CALL_OK(C, aqs_sem_acquire, sem, 2);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	START_QUEUED(A, aqs_sem_acquire_until, sem, 2, NULL);
	ASSERT_DEADLOCKS("");
	INTERRUPT_ACTOR(A);
	START_QUEUED(A, aqs_sem_acquire, sem, 3);
	ASSERT_DEADLOCKS("A acquire s <- holder B, B lock m <- owner A");
}

TEST_F(processes, through_a_larger_request_ahead)
{
	aqs_sem_t *sem = NEW_NAMED(aqs_sem_t, "s");

	ASSERT_OK(aqs_sem_init(sem, 3, AQS_UNDO | AQS_FAIR));
	CALL_OK(B, aqs_sem_acquire, sem, 1);
	START_QUEUED(C, aqs_sem_acquire, sem, 3);
	START_QUEUED(B, aqs_sem_acquire, sem, 1);
	ASSERT_DEADLOCKS("B acquire s <- waiter C, C acquire s <- holder B");
}

static void *pause_thread(void *unused)
{
	pause();
	return nullptr;
}

static int add_thread(void)
{
	pthread_t thread;

	return pthread_create(&thread, nullptr, pause_thread, nullptr);
}

TEST_F(processes, not_through_permits_that_another_thread_may_release)
{
	aqs_sem_t *sem = NEW_NAMED(aqs_sem_t, "s");

	ASSERT_OK(aqs_sem_init(sem, 1, AQS_UNDO));
	CALL_OK(B, aqs_sem_acquire, sem, 1);
	CALL_OK(B, add_thread);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	START_QUEUED(A, aqs_sem_acquire, sem, 1);
	ASSERT_DEADLOCKS("");
}

TEST_F(processes, through_a_latch_once_all_its_members_are_blocked)
{
	aqs_latch_t *latch = NEW_NAMED(aqs_latch_t, "l");

	ASSERT_OK(aqs_latch_init(latch, 2));
	CALL_OK(B, aqs_latch_join, latch);
	CALL_OK(C, aqs_latch_join, latch);
	START_QUEUED(A, aqs_latch_wait, latch);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("");
	CALL_OK(C, aqs_latch_count_down, latch);
	ASSERT_DEADLOCKS("A pass l <- member B, B lock m <- owner A");
}

TEST_F(processes, through_a_barrier)
{
	aqs_barrier_t *barrier = NEW_NAMED(aqs_barrier_t, "b");

	ASSERT_OK(aqs_barrier_init(barrier, 3));
	for (int member = A; member <= C; member++)
		CALL_OK(member, aqs_barrier_join, barrier);
	START_QUEUED(A, aqs_barrier_wait, barrier, NULL);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	ASSERT_DEADLOCKS("");
	START_QUEUED(C, aqs_barrier_wait, barrier, NULL);
	ASSERT_DEADLOCKS("A pass b <- member B, B lock m <- owner A, +1");
}

TEST_F(processes, not_through_a_barrier_that_a_timeout_will_break)
{
	aqs_barrier_t *barrier = NEW_NAMED(aqs_barrier_t, "b");

	ASSERT_OK(aqs_barrier_init(barrier, 3));
	CALL_OK(B, aqs_barrier_join, barrier);
	START_QUEUED(A, aqs_barrier_wait, barrier, NULL);
	START_QUEUED(B, aqs_mutex_lock, self->m);
	START_QUEUED(C, aqs_barrier_wait_until, barrier, NULL, FUTURE);
	ASSERT_DEADLOCKS("");
}

static int lock_in_action(void *mutex)
{
	return aqs_mutex_lock(mutex);
}

TEST_F(processes, through_the_action_of_a_barrier)
{
	aqs_barrier_t *barrier = NEW_NAMED(aqs_barrier_t, "b");

	ASSERT_OK(aqs_barrier_init(barrier, 2));
	START_QUEUED(A, aqs_barrier_wait, barrier, NULL);
	START_BLOCKED(B, aqs_barrier_wait_action, barrier, NULL, lock_in_action, self->m);
	ASSERT_DEADLOCKS("A pass b <- owner B, B lock m <- owner A");
}

TEST_F(processes, a_consumer_that_is_the_only_producer)
{
	aqs_queue_t *queue = actors_alloc(aqs_queue_bytes(1, sizeof(int)));

	ASSERT_OK(aqs_queue_init(queue, 1, sizeof(int), 0));
	ASSERT_OK(aqs_set_name(queue, "q"));
	CALL_OK(A, aqs_queue_join, queue);
	CALL_OK(B, aqs_queue_join, queue);
	START_QUEUED(A, aqs_queue_take, queue, NEW(int));
	ASSERT_DEADLOCKS("");
	CALL_OK(B, aqs_queue_leave, queue);
	ASSERT_DEADLOCKS("A take q <- producer A");
}

static aqs_mutex_t *mutex_requested_by_b;

/*
 * A pre-exec hook that stops aqsctl with ptrace at the sleep between its two snapshots.  Meanwhile
 * B's wait is interrupted, and B starts a new wait for the same mutex.
 */
static void restart_wait_between_snapshots(void)
{
	struct __ptrace_syscall_info syscall_info = {};
	pid_t pid = fork();

	if (!pid) {
		MUST(!ptrace(PTRACE_TRACEME, 0, 0, 0));
		return;
	}
	MUST(waitpid(pid, nullptr, 0) == pid);
	MUST(!ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL));
	while (syscall_info.op != PTRACE_SYSCALL_INFO_ENTRY ||
	       syscall_info.entry.nr != SYS_clock_nanosleep) {
		MUST(!ptrace(PTRACE_SYSCALL, pid, 0, 0) && waitpid(pid, nullptr, 0) == pid);
		MUST(ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(syscall_info), &syscall_info) > 0);
	}
	MUST(!aqs_interrupt(actor_get_id(B)) && actor_wait_result(B) == EINTR);
	MUST(actor_is_blocked(START(B, aqs_mutex_lock, mutex_requested_by_b)));
	MUST(!ptrace(PTRACE_DETACH, pid, 0, 0));
	_exit(os_reap(pid));
}

TEST_F(processes, not_unless_the_same_waits_are_in_both_snapshots)
{
	CALL_OK(B, aqs_mutex_lock, self->n);
	START_QUEUED(A, aqs_mutex_lock, self->n);
	START_QUEUED(B, aqs_mutex_lock_until, self->m, NULL);
	mutex_requested_by_b = self->m;
	ctl_pre_exec_hook = restart_wait_between_snapshots;
	ASSERT_DEADLOCKS("");
	ctl_pre_exec_hook = nullptr;
	ASSERT_DEADLOCKS("A lock n <- owner B, B lock m <- owner A");
}

/*
 * The workers acquire the locks in one order, so they cannot deadlock.  Each hold is so short that
 * a snapshot, which is not atomic, can still show the locks held in any order.
 */
constexpr int CHURN_WORKER_COUNT = 8;
constexpr int CHURN_LOCK_COUNT = 4;

struct churn {
	aqs_mutex_t mutexes[CHURN_LOCK_COUNT];
	aqs_rwlock_t rwlocks[CHURN_LOCK_COUNT];
	aqs_sem_t sem;
	atomic_bool stop;
	atomic_int rounds;
};

static void acquire_from_level(struct churn *churn, int level, unsigned int *seed)
{
	int choice = rand_r(seed) % 4;

	if (level == CHURN_LOCK_COUNT) {
		MUST(!aqs_sem_acquire(&churn->sem, 1 + choice % 2));
		sched_yield();
		MUST(!aqs_sem_release(&churn->sem, 1 + choice % 2));
	} else if (choice == 0) {
		MUST(!aqs_mutex_lock(&churn->mutexes[level]));
		acquire_from_level(churn, level + 1, seed);
		MUST(!aqs_mutex_unlock(&churn->mutexes[level]));
	} else if (choice == 1) {
		MUST(!aqs_rwlock_wrlock(&churn->rwlocks[level]));
		acquire_from_level(churn, level + 1, seed);
		MUST(!aqs_rwlock_wrunlock(&churn->rwlocks[level]));
	} else if (choice == 2) {
		MUST(!aqs_rwlock_rdlock(&churn->rwlocks[level]));
		acquire_from_level(churn, level + 1, seed);
		MUST(!aqs_rwlock_rdunlock(&churn->rwlocks[level]));
	} else {
		acquire_from_level(churn, level + 1, seed);
	}
}

static int run_churn(struct churn *churn, unsigned int seed)
{
	for (; !churn->stop; churn->rounds++)
		acquire_from_level(churn, 0, &seed);
	return 0;
}

TEST_F(any, none_under_churn)
{
	struct churn *churn = NEW(struct churn);
	int run_count = atoi(getenv("AQS_CHURN_RUNS") ?: "8");

	for (int i = 0; i < CHURN_LOCK_COUNT; i++) {
		ASSERT_OK(aqs_mutex_init(&churn->mutexes[i], test_variant.flags));
		ASSERT_OK(aqs_rwlock_init(&churn->rwlocks[i], test_variant.flags));
	}
	ASSERT_OK(aqs_sem_init(&churn->sem, 2, test_variant.flags | AQS_UNDO));
	for (int actor = 0; actor < CHURN_WORKER_COUNT; actor++)
		START(actor, run_churn, churn, actor);
	while (run_count--) {
		int rounds_before = churn->rounds;

		ASSERT_DEADLOCKS("");
		AWAIT(churn->rounds != rounds_before);
	}
	churn->stop = true;
	for (int actor = 0; actor < CHURN_WORKER_COUNT; actor++)
		ASSERT_RETURNS(actor, 0);
}

TEST_MAIN
