// SPDX-License-Identifier: GPL-2.0-only
/* aqs_get_dead_holder(): who died, for how long that is known, and who may know it. */
#include <fcntl.h>
#include <grp.h>
#include <linux/aqs.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "fixture.h"

static int set_name_and_lock(void *lock)
{
	MUST(!prctl(PR_SET_NAME, "lock_holder"));
	return type->acquire(lock);
}

static int get_pid(void)
{
	return getpid();
}

FIXTURE(death)
{
	void *lock;
	struct aqs_dead_holder *holder;
};

SETUP_WITH_ACTORS(death)
{
	self->lock = create_object();
	self->holder = NEW(struct aqs_dead_holder);
}

CAUSE_VARIANTS(death, mutex, &type_mutex, 0);
KIND_VARIANTS(death, wrlock, &type_wrlock, 0);

TEST_F(death, latest_holder_is_reported_with_or_without_a_waiter)
{
	struct aqs_dead_holder *holder = self->holder;
	void *lock = self->lock;

	ASSERT_RC(ENODATA, aqs_get_dead_holder(lock, holder));
	for (int has_waiter = 0; has_waiter < 2; has_waiter++) {
		aqs_thread_t thread = actor_get_id(A);
		pid_t pid = CALL(A, get_pid), tid = actor_get_tid(A);

		CALL_EXPECT(A, has_waiter ? EOWNERDEAD : 0, set_name_and_lock, lock);
		if (has_waiter)
			START_QUEUED(B, type->acquire, lock);
		KILL_ACTOR(A);
		if (!has_waiter)
			START(B, type->acquire, lock);
		ASSERT_RETURNS(B, EOWNERDEAD);
		CALL_OK(B, aqs_get_dead_holder, lock, holder);
		ASSERT_EQ(thread, holder->thread);
		ASSERT_EQ(pid, holder->pid);
		ASSERT_EQ(tid, holder->tid);
		ASSERT_FALSE(holder->marked);
		if (test_variant.death != DEATH_EXEC)
			ASSERT_STREQ("lock_holder", holder->name);

		/* A thread that did not itself replace the dead owner gets the same answer. */
		CALL_OK(B, type->release, lock);
		ASSERT_OK(aqs_get_dead_holder(lock, holder));
		ASSERT_EQ(thread, holder->thread);
	}
	ASSERT_RC(ENODATA, aqs_get_dead_holder(create_object(), holder));
}

FIXTURE(log)
{
	aqs_mutex_t *mutex;
	struct aqs_dead_holder *holder;
};

SETUP_WITH_ACTORS(log)
{
	self->mutex = NEW(aqs_mutex_t);
	self->holder = NEW(struct aqs_dead_holder);
}

static int lock_and_unlock(aqs_mutex_t *mutex)
{
	int rc = aqs_mutex_lock(mutex);

	return aqs_mutex_unlock(mutex) ?: rc;
}

TEST_F(log, mark_replaces_an_earlier_death)
{
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	KILL_ACTOR(A);
	CALL_EXPECT(B, EOWNERDEAD, aqs_mutex_lock, self->mutex);
	CALL_OK(B, aqs_mutex_mark_inconsistent, self->mutex);
	ASSERT_OK(aqs_get_dead_holder(self->mutex, self->holder));
	ASSERT_TRUE(self->holder->marked);
	ASSERT_EQ(actor_get_tid(B), self->holder->tid);
}

TEST_F(log, dead_claimant_of_a_future_is_reported)
{
	aqs_future_t *future = NEW(aqs_future_t);
	pid_t tid = actor_get_tid(A);

	CALL_OK(A, aqs_future_claim, future);
	KILL_ACTOR(A);
	ASSERT_RC(EPIPE, aqs_future_get(future, nullptr));
	ASSERT_OK(aqs_get_dead_holder(future, self->holder));
	ASSERT_EQ(tid, self->holder->tid);
}

TEST_F(log, forgotten_death_is_not_answered_with_an_earlier_one)
{
	aqs_mutex_t other = {};

	CALL_OK(A, aqs_mutex_lock, self->mutex);
	KILL_ACTOR(A);
	CALL_EXPECT(A, EOWNERDEAD, aqs_mutex_lock, self->mutex);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_mutex_lock(&other));
	for (int i = 0; i < AQS_DEATH_LOG_SIZE; i++)
		ASSERT_OK(aqs_mutex_mark_inconsistent(&other));
	ASSERT_RC(EOWNERDEAD, aqs_mutex_lock(self->mutex));
	ASSERT_RC(ENODATA, aqs_get_dead_holder(self->mutex, self->holder));
}

static int become_user(uid_t uid, bool is_dumpable)
{
	MUST(!setgroups(0, nullptr) && !setresgid(uid, uid, uid) && !setresuid(uid, uid, uid));
	return prctl(PR_SET_DUMPABLE, is_dumpable);
}

static void *lock_and_exit(void *mutex)
{
	MUST(AQS_HELD(aqs_mutex_lock(mutex)));
	return nullptr;
}

static int recover_from_thread_exit(aqs_mutex_t *mutex)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, nullptr, lock_and_exit, mutex));
	MUST(!pthread_join(thread, nullptr));
	return lock_and_unlock(mutex);
}

TEST_F(log, only_those_who_could_inspect_the_thread_see_it)
{
	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, to change user IDs");
	CALL_OK(A, become_user, 1001, true);
	CALL_OK(B, become_user, 1001, false);
	CALL_OK(C, become_user, 1002, true);

	CALL_EXPECT(A, EOWNERDEAD, recover_from_thread_exit, self->mutex);
	CALL_EXPECT(C, EPERM, aqs_get_dead_holder, self->mutex, self->holder);
	ASSERT_EQ(0, self->holder->pid);
	CALL_OK(B, aqs_get_dead_holder, self->mutex, self->holder);
	ASSERT_EQ(actor_get_tid(A), self->holder->pid);

	/* A process that is not dumpable is visible only to itself and to root. */
	CALL_EXPECT(B, EOWNERDEAD, recover_from_thread_exit, self->mutex);
	CALL_EXPECT(A, EPERM, aqs_get_dead_holder, self->mutex, self->holder);
	CALL_OK(B, aqs_get_dead_holder, self->mutex, self->holder);
	ASSERT_OK(aqs_get_dead_holder(self->mutex, self->holder));
	ASSERT_EQ(actor_get_tid(B), self->holder->pid);
}

TEST_F(log, pids_are_those_of_the_callers_namespace)
{
	int own_namespace = open("/proc/self/ns/pid", O_RDONLY);

	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, to create PID namespaces");
	for (int actor = A; actor <= B; actor++) {
		ASSERT_OK(unshare(CLONE_NEWPID));
		actor_spawn(actor, true);
		ASSERT_OK(setns(own_namespace, CLONE_NEWPID));
	}

	CALL_EXPECT(A, EOWNERDEAD, recover_from_thread_exit, self->mutex);
	CALL_OK(A, aqs_get_dead_holder, self->mutex, self->holder);
	ASSERT_EQ(1, self->holder->pid);
	ASSERT_EQ(2, self->holder->tid);
	CALL_EXPECT(B, EPERM, aqs_get_dead_holder, self->mutex, self->holder);
	ASSERT_OK(aqs_get_dead_holder(self->mutex, self->holder));
	ASSERT_EQ(actor_get_tid(A), self->holder->pid);

	ASSERT_RC(EOWNERDEAD, recover_from_thread_exit(self->mutex));
	CALL_EXPECT(A, EPERM, aqs_get_dead_holder, self->mutex, self->holder);
}

TEST_MAIN
