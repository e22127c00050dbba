// SPDX-License-Identifier: GPL-2.0-only
/* What a child holds after fork(), and after _Fork() and clone(), which run no atfork handlers. */
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "fixture.h"

struct objects {
	aqs_mutex_t mutex;
	aqs_rwlock_t write_locked, read_locked;
	aqs_sem_t sem;
	aqs_future_t future;
	aqs_barrier_t barrier;
	aqs_latch_t latch;
};

static struct objects *create_objects(bool shared)
{
	struct objects *objects = os_map(sizeof(*objects), shared);

	MUST(!aqs_mutex_init(&objects->mutex, test_variant.flags));
	MUST(!aqs_rwlock_init(&objects->write_locked, test_variant.flags) &&
	     !aqs_rwlock_init(&objects->read_locked, test_variant.flags));
	MUST(!aqs_sem_init(&objects->sem, 1, test_variant.flags | AQS_UNDO));
	MUST(!aqs_barrier_init(&objects->barrier, 2) && !aqs_latch_init(&objects->latch, 1));
	return objects;
}

static int hold_all(struct objects *objects)
{
	MUST(!aqs_mutex_lock(&objects->mutex) && !aqs_mutex_lock(&objects->mutex));
	MUST(!aqs_rwlock_wrlock(&objects->write_locked) &&
	     !aqs_rwlock_rdlock(&objects->read_locked));
	MUST(!aqs_sem_acquire(&objects->sem, 1) && !aqs_future_claim(&objects->future));
	MUST(!aqs_barrier_join(&objects->barrier) && !aqs_latch_join(&objects->latch));
	return 0;
}

static int check_held_by_another(struct objects *objects)
{
	MUST(!aqs_mutex_holds(&objects->mutex) && aqs_mutex_unlock(&objects->mutex) == EPERM);
	MUST(aqs_mutex_trylock(&objects->mutex) == EBUSY);
	MUST(aqs_rwlock_wrunlock(&objects->write_locked) == EPERM);
	MUST(aqs_rwlock_tryrdlock(&objects->write_locked) == EBUSY);
	MUST(aqs_rwlock_rdunlock(&objects->read_locked) == EPERM &&
	     aqs_rwlock_trywrlock(&objects->read_locked) == EBUSY);
	MUST(aqs_sem_release(&objects->sem, 1) == EPERM &&
	     aqs_sem_tryacquire(&objects->sem, 1) == EBUSY);
	MUST(aqs_future_complete(&objects->future, 0) == EPERM);
	MUST(aqs_barrier_leave(&objects->barrier) == EPERM &&
	     !aqs_barrier_status(&objects->barrier));
	MUST(aqs_latch_trywait(&objects->latch) == EBUSY);
	return 0;
}

/* A child never inherits read holds or undoable permits. */
static void check_shared_holds_are_dead(struct objects *objects)
{
	MUST(aqs_rwlock_rdunlock(&objects->read_locked) == EPERM &&
	     !aqs_rwlock_trywrlock(&objects->read_locked));
	MUST(aqs_sem_release(&objects->sem, 1) == EPERM && !aqs_sem_tryacquire(&objects->sem, 1));
}

static int check_all_dead(struct objects *objects)
{
	MUST(aqs_mutex_unlock(&objects->mutex) == EPERM &&
	     aqs_mutex_lock(&objects->mutex) == EOWNERDEAD);
	MUST(aqs_mutex_holds(&objects->mutex) == 1);
	MUST(aqs_rwlock_rdlock(&objects->write_locked) == EOWNERDEAD);
	check_shared_holds_are_dead(objects);
	MUST(aqs_future_get(&objects->future, nullptr) == EPIPE);
	MUST(aqs_barrier_wait_until(&objects->barrier, nullptr, PAST) == EPIPE);
	MUST(aqs_latch_trywait(&objects->latch) == EPIPE);
	return 0;
}

static int check_inherited(struct objects *objects)
{
	MUST(aqs_mutex_holds(&objects->mutex) == 2 &&
	     aqs_mutex_owner(&objects->mutex) == aqs_self());
	MUST(!aqs_mutex_unlock(&objects->mutex) && !aqs_mutex_unlock(&objects->mutex));
	MUST(!aqs_mutex_lock_until(&objects->mutex, PAST));
	MUST(!aqs_rwlock_wrunlock(&objects->write_locked) &&
	     !aqs_rwlock_rdlock_until(&objects->write_locked, PAST));
	check_shared_holds_are_dead(objects);
	return 0;
}

static pid_t raw_clone(void)
{
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static pid_t (*const fork_functions[])(void) = { fork, _Fork, raw_clone };

static int run_in_child(pid_t (*fork_function)(void), int (*check)(struct objects *),
			struct objects *objects)
{
	aqs_thread_t parent = aqs_self();
	pid_t pid = fork_function();

	MUST(pid >= 0);
	if (!pid) {
		MUST(!check(objects) && aqs_self() && aqs_self() != parent);
		_exit(0);
	}
	return os_reap(pid);
}

EMPTY_FIXTURE(fork);
WITH_FAIRNESS(KILL_VARIANT, fork, processes, nullptr);

TEST_F(fork, child_holds_nothing_in_shared_memory)
{
	struct objects *objects = create_objects(true);

	hold_all(objects);
	for (int i = 0; i < ARRAY_SIZE(fork_functions); i++)
		ASSERT_OK(run_in_child(fork_functions[i], check_held_by_another, objects));

	/* The children's exits released nothing. */
	CALL_OK(A, check_held_by_another, objects);
	ASSERT_EQ(2, aqs_mutex_holds(&objects->mutex));
	ASSERT_OK(aqs_rwlock_rdunlock(&objects->read_locked));
	ASSERT_OK(aqs_sem_release(&objects->sem, 1));
}

TEST_F(fork, child_inherits_private_locks_of_forking_thread)
{
	struct objects *objects = create_objects(false);

	hold_all(objects);
	ASSERT_OK(run_in_child(fork, check_inherited, objects));

	/* The parent's waiters are not queued in the child, and remain queued in the parent. */
	actor_spawn(A, false);
	actor_spawn(B, false);
	START_QUEUED(A, aqs_mutex_lock, &objects->mutex);
	START_QUEUED(B, aqs_rwlock_wrlock, &objects->write_locked);
	ASSERT_OK(run_in_child(fork, check_inherited, objects));
	ASSERT_OK(aqs_mutex_unlock(&objects->mutex));
	ASSERT_OK(aqs_mutex_unlock(&objects->mutex));
	ASSERT_OK(aqs_rwlock_wrunlock(&objects->write_locked));
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(B, 0);
}

static int check_in_grandchild(struct objects *objects)
{
	return run_in_child(fork, check_inherited, objects);
}

TEST_F(fork, grandchild_inherits_private_locks)
{
	struct objects *objects = create_objects(false);

	hold_all(objects);
	ASSERT_OK(run_in_child(fork, check_in_grandchild, objects));
}

static constexpr int MUTEX_COUNT = 3000;

static aqs_mutex_t mutexes[MUTEX_COUNT];

static int unlock_mutexes(struct objects *unused)
{
	for (int i = 0; i < MUTEX_COUNT; i++)
		MUST(!aqs_mutex_unlock(&mutexes[i]));
	return 0;
}

TEST_F(fork, child_inherits_thousands_of_locks)
{
	for (int i = 0; i < MUTEX_COUNT; i++)
		ASSERT_OK(aqs_mutex_lock(&mutexes[i]));
	ASSERT_OK(run_in_child(fork, unlock_mutexes, nullptr));
}

/* Modelled on Python's logging: one thread forks while another holds a lock. */
TEST_F(fork, other_threads_private_holds_are_dead)
{
	struct objects *objects = create_objects(false);

	actor_spawn(A, false);
	CALL_OK(A, hold_all, objects);
	for (int i = 0; i < ARRAY_SIZE(fork_functions); i++)
		ASSERT_OK(run_in_child(fork_functions[i], check_all_dead, objects));
	ASSERT_RC(EBUSY, aqs_mutex_trylock(&objects->mutex));
}

static int check_does_not_hang(struct objects *objects)
{
	MUST(AQS_HELD(aqs_mutex_lock(&objects->mutex)) &&
	     AQS_HELD(aqs_rwlock_wrlock(&objects->write_locked)));
	check_shared_holds_are_dead(objects);
	return 0;
}

TEST_F(fork, private_locks_can_be_acquired_without_atfork_handlers)
{
	struct objects *objects = create_objects(false);

	hold_all(objects);
	ASSERT_OK(run_in_child(_Fork, check_does_not_hang, objects));
	ASSERT_OK(run_in_child(raw_clone, check_does_not_hang, objects));
}

static int fork_sleeping_child(struct objects *objects, atomic_int *child)
{
	pid_t pid = fork();

	if (pid)
		return pid < 0 ? errno : 0;
	check_held_by_another(objects);
	*child = getpid();
	sleep(TEST_TIMEOUT_DEFAULT);
	_exit(0);
}

/* This differs from file locks, which stay held while a child has a copy of the descriptor. */
TEST_F(fork, child_does_not_keep_its_parents_holds_alive)
{
	struct objects *objects = create_objects(true);
	atomic_int *child = NEW(atomic_int);

	ASSERT_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	CALL_OK(A, hold_all, objects);
	CALL_OK(A, fork_sleeping_child, objects, child);
	AWAIT(*child);
	START_QUEUED(B, aqs_mutex_lock, &objects->mutex);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
	CALL_OK(B, aqs_mutex_unlock, &objects->mutex);
	CALL_OK(B, check_all_dead, objects);
	ASSERT_OK(kill(*child, SIGKILL));
	ASSERT_RC(128 + SIGKILL, os_reap(*child));
}

TEST_F(fork, posix_spawn_releases_no_holds)
{
	struct objects *objects = create_objects(true);
	char name[] = "true", *argv[] = { name, nullptr };
	pid_t pid;

	hold_all(objects);
	ASSERT_OK(posix_spawnp(&pid, argv[0], nullptr, nullptr, argv, environ));
	ASSERT_OK(os_reap(pid));
	CALL_OK(A, check_held_by_another, objects);
}

static int check_no_permit(struct objects *unused)
{
	return aqs_park(PAST) != ETIMEDOUT;
}

TEST_F(fork, park_permit_is_not_inherited)
{
	ASSERT_OK(aqs_unpark(aqs_self()));
	for (int i = 0; i < ARRAY_SIZE(fork_functions); i++)
		ASSERT_OK(run_in_child(fork_functions[i], check_no_permit, nullptr));
	ASSERT_OK(aqs_park(PAST));
}

TEST_MAIN
