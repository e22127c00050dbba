// SPDX-License-Identifier: GPL-2.0-only
/*
 * aqsctl shows only the processes that /proc would show its user, with the PIDs of its own PID
 * namespace.
 */
#include <grp.h>
#include <poll.h>
#include <sys/prctl.h>

#include "fixture.h"

#include "ctl.h"

constexpr uid_t VIEWER_UID = 54321;
constexpr uid_t OTHER_UID = 54322;

static int set_credentials(uid_t id)
{
	return setgroups(0, nullptr) || setresgid(id, id, id) || setresuid(id, id, id) ||
	       prctl(PR_SET_DUMPABLE, 1);
}

static void switch_to_viewer(void)
{
	MUST(!set_credentials(VIEWER_UID));
}

FIXTURE(users)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(users)
{
	self->mutex = NEW_NAMED(aqs_mutex_t, "m");
	ctl_spawn_actors();
}

#define REQUIRE_TEST_VM()                                                       \
	do {                                                                    \
		if (!os_is_test_vm())                                           \
			SKIP(return, "changing user IDs requires the test VM"); \
	} while (0)

TEST_F(users, threads_of_other_users_are_hidden)
{
	REQUIRE_TEST_VM();
	CALL_OK(B, set_credentials, OTHER_UID);
	CALL_OK(C, set_credentials, VIEWER_UID);
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);

	ctl_pre_exec_hook = switch_to_viewer;
	ASSERT_LOCKS("");
	ASSERT_CONTAINS(ctl_run("locks %d", actor_get_tid(B)), "you may not inspect");
	ASSERT_EQ(2, ctl_exit_status);
	START_QUEUED(C, aqs_mutex_lock, self->mutex);
	ASSERT_LOCKS("mutex m: owner ? hidden | ? hidden, C lock");

	ctl_pre_exec_hook = nullptr;
	ASSERT_LOCKS("mutex m: owner A | B lock, C lock");
}

TEST_F(users, names_and_deadlocks_of_other_users_are_hidden)
{
	aqs_mutex_t *secret = NEW_NAMED(aqs_mutex_t, "secret");

	REQUIRE_TEST_VM();
	CALL_OK(B, set_credentials, VIEWER_UID);
	CALL_OK(A, aqs_mutex_lock, secret);
	CALL_OK(B, aqs_mutex_lock, self->mutex);
	START_QUEUED(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock, secret);
	ASSERT_DEADLOCKS("A lock m <- owner B, B lock secret <- owner A");

	ctl_pre_exec_hook = switch_to_viewer;
	ASSERT_DEADLOCKS("");
	ASSERT_CONTAINS(ctl_run("locks"), "mutex 0x");
}

TEST_F(users, held_objects_parked_threads_and_counters_of_other_users_are_hidden)
{
	aqs_mutex_t *secret = NEW_NAMED(aqs_mutex_t, "secret");

	REQUIRE_TEST_VM();
	CALL_OK(A, aqs_mutex_lock, secret);
	CALL_OK(B, set_credentials, OTHER_UID);
	CALL_EXPECT(B, ETIMEDOUT, aqs_mutex_lock_until, secret, actors_make_deadline(5));
	START_BLOCKED(B, aqs_park, nullptr);
	ASSERT_CONTAINS(ctl_run("metrics"), "secret");
	ASSERT_CONTAINS(ctl_run("locks --all"), "secret");

	ctl_pre_exec_hook = switch_to_viewer;
	ASSERT_ALL_LOCKS("");
	ASSERT_STREQ("{\"metrics\": []}\n", ctl_run("metrics --json"));
}

static int poll_semaphore(aqs_sem_t *sem)
{
	struct pollfd descriptor = { .events = POLLIN };

	return aqs_sem_pollfd(sem, 1, &descriptor.fd) ?: poll(&descriptor, 1, -1);
}

TEST_F(users, pollers_of_other_users_are_hidden)
{
	aqs_sem_t *sem = NEW_NAMED(aqs_sem_t, "s");

	REQUIRE_TEST_VM();
	CALL_OK(B, set_credentials, OTHER_UID);
	CALL_OK(C, set_credentials, VIEWER_UID);
	START_BLOCKED(B, poll_semaphore, sem);
	ctl_pre_exec_hook = switch_to_viewer;
	ASSERT_LOCKS("");
	START_BLOCKED(C, poll_semaphore, sem);
	ASSERT_CONTAINS(ctl_summarize_locks(), ": | ? hidden, C acquire 1 via poll");
}

static int switch_user_undumpable(void)
{
	return set_credentials(VIEWER_UID) || prctl(PR_SET_DUMPABLE, 0);
}

static int switch_user_keep_capabilities(void)
{
	return prctl(PR_SET_KEEPCAPS, 1) || set_credentials(VIEWER_UID);
}

static int switch_user_keep_saved_root(void)
{
	return setresgid(VIEWER_UID, VIEWER_UID, VIEWER_UID) ||
	       setresuid(VIEWER_UID, VIEWER_UID, 0) || prctl(PR_SET_DUMPABLE, 1);
}

static int switch_user_with_other_group(void)
{
	return setresgid(OTHER_UID, OTHER_UID, OTHER_UID) ||
	       setresuid(VIEWER_UID, VIEWER_UID, VIEWER_UID) || prctl(PR_SET_DUMPABLE, 1);
}

TEST_F(users, privileged_processes_of_the_viewer_are_hidden)
{
	REQUIRE_TEST_VM();
	CALL_OK(A, switch_user_undumpable);
	CALL_OK(B, switch_user_keep_capabilities);
	CALL_OK(C, switch_user_keep_saved_root);
	CALL_OK(D, switch_user_with_other_group);
	CALL_OK(E, set_credentials, VIEWER_UID);
	ASSERT_OK(aqs_mutex_lock(self->mutex));
	for (int actor = A; actor <= E; actor++)
		START_QUEUED(actor, aqs_mutex_lock, self->mutex);

	ctl_pre_exec_hook = switch_to_viewer;
	ASSERT_LOCKS("mutex m: owner ? hidden | ? hidden, ? hidden, ? hidden, ? hidden, E lock");
}

static aqs_mutex_t *contended_mutex;

/* A pre-exec hook.  PID 1 of a new namespace executes aqsctl once PID 2 is queued. */
static void enter_namespace(void)
{
	pid_t pid;

	MUST(!unshare(CLONE_NEWPID));
	pid = fork();
	if (pid)
		_exit(os_reap(pid));
	if (!fork())
		_exit(aqs_mutex_lock(contended_mutex));
	MUST(WAIT_UNTIL(COUNT_WAITERS(contended_mutex) == 2));
}

TEST_F(users, pids_are_those_of_the_viewers_namespace)
{
	const char *text;

	REQUIRE_TEST_VM();
	contended_mutex = self->mutex;
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	ctl_pre_exec_hook = enter_namespace;
	text = ctl_run("locks");
	ASSERT_CONTAINS(text, " in process 2\n"
			      "  owner      a thread that you may not inspect\n"
			      "  waiter     a thread that you may not inspect\n"
			      "  waiter     process 2 (");
}

TEST_F(users, counters_of_other_namespaces_are_hidden)
{
	int pid;

	REQUIRE_TEST_VM();
	contended_mutex = self->mutex;
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	ctl_pre_exec_hook = enter_namespace;
	ASSERT_OK(json_unpack(ctl_run_json("metrics"), "{s:[{s:i}!]}", "metrics", "pid", &pid));
	ASSERT_EQ(2, pid);
}

static int wait_as_process_one(aqs_mutex_t *mutex, pid_t *outer_pid)
{
	pid_t pid;

	MUST(!unshare(CLONE_NEWPID));
	pid = fork();
	if (!pid)
		_exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || aqs_mutex_lock(mutex));
	*outer_pid = pid;
	return 0;
}

TEST_F(users, a_child_namespace_is_visible_from_its_parent)
{
	pid_t *outer_pid = NEW(pid_t);
	int listed_pid;

	REQUIRE_TEST_VM();
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	CALL_OK(B, wait_as_process_one, self->mutex, outer_pid);
	AWAIT(COUNT_WAITERS(self->mutex) == 1);
	ASSERT_OK(json_unpack(ctl_run_json("locks"), "{s:[{s:[{s:i}]}]}", "objects", "waiters",
			      "pid", &listed_pid));
	ASSERT_EQ(*outer_pid, listed_pid);
}

TEST_MAIN
