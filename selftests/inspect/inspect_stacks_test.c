// SPDX-License-Identifier: GPL-2.0-only
/* aqsctl --stacks shows where threads are, and does not change what their calls return. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "fixture.h"

#include "ctl.h"

FIXTURE(stacks)
{
	aqs_mutex_t *mutex;
	int event_fd, epoll_fd;
};

SETUP_WITH_ACTORS(stacks)
{
	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, where ptrace is allowed");
	self->event_fd = eventfd(0, 0);
	self->epoll_fd = epoll_create1(0);
	ASSERT_OK(epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, self->event_fd,
			    &(struct epoll_event){ .events = EPOLLIN }));
	self->mutex = NEW_NAMED(aqs_mutex_t, "m");
	ASSERT_OK(aqs_mutex_init(self->mutex, AQS_FAIR));
	CALL_OK(A, aqs_mutex_lock, self->mutex);
}

/* Return the stack record of the first holder in the output of aqsctl. */
static const json_t *get_holder_stack(void)
{
	json_t *stack;

	MUST(!json_unpack(ctl_run_json("locks --all --stacks"), "{s:[{s:[{s:[o]}]}]}", "objects",
			  "holders", "stacks", &stack));
	return stack;
}

static bool has_frame(const json_t *stack, const char *function)
{
	json_t *frame;
	size_t i;

	json_array_foreach(json_object_get(stack, "frames"), i, frame)
		if (!strcmp(json_string_value(json_object_get(frame, "function")) ?: "", function))
			return true;
	return false;
}

static bool is_complete(const json_t *stack)
{
	return json_is_true(json_object_get(stack, "complete"));
}

constexpr int LOCK_LINE = __LINE__ + 3;
static int lock_in_named_function(aqs_mutex_t *mutex)
{
	return aqs_mutex_lock(mutex);
}

TEST_F(stacks, waiters_show_their_line_and_keep_their_order)
{
	char expected[64];

	START_QUEUED(B, lock_in_named_function, self->mutex);
	START_QUEUED(C, aqs_mutex_lock, self->mutex);
	snprintf(expected, sizeof(expected), "inspect_stacks_test.c:%d)\n", LOCK_LINE);
	ASSERT_CONTAINS(strstr(ctl_run("locks --stacks"), " at lock_in_named_function (") ?: "",
			expected);
	CALL_OK(A, aqs_mutex_unlock, self->mutex);
	ASSERT_RETURNS(B, 0);
	ASSERT_BLOCKED(C);
}

/* aqsctl stops a waiter only if its stack is incomplete, as it is beyond the limit on frames. */
[[gnu::noinline]] static int wait_in_deep_recursion(aqs_cond_t *cond, aqs_mutex_t *mutex, int depth)
{
	volatile int rc = depth ? wait_in_deep_recursion(cond, mutex, depth - 1) :
				  aqs_cond_wait(cond, mutex);

	return rc;
}

TEST_F(stacks, condition_wait_survives_a_stop)
{
	aqs_cond_t *cond = NEW(aqs_cond_t);
	long switch_count;

	START_QUEUED(A, wait_in_deep_recursion, cond, self->mutex, 300);
	switch_count = os_count_voluntary_switches(actor_get_tid(A));
	ASSERT_CONTAINS(ctl_run("locks --stacks"), "(the outer frames are unknown)");
	ASSERT_BLOCKED(A);
	ASSERT_LT(switch_count, os_count_voluntary_switches(actor_get_tid(A)));
	ASSERT_OK(aqs_cond_signal(cond));
	ASSERT_RETURNS(A, 0);
}

static int wait_for_event(int epoll_fd, int timeout_ms)
{
	struct epoll_event event;

	return epoll_wait(epoll_fd, &event, 1, timeout_ms) < 0 ? errno : 0;
}

/* A debugger's stop would make this call fail with EINTR. */
TEST_F(stacks, epoll_wait_is_not_interrupted)
{
	const json_t *stack;

	START_BLOCKED(A, wait_for_event, self->epoll_fd, -1);
	stack = get_holder_stack();
	ASSERT_TRUE(has_frame(stack, "wait_for_event") && is_complete(stack));
	ASSERT_BLOCKED(A);
	ASSERT_OK(eventfd_write(self->event_fd, 1));
	ASSERT_RETURNS(A, 0);
}

/* A restart would extend the timeout. */
TEST_F(stacks, epoll_wait_with_a_timeout_is_not_woken)
{
	long switch_count;

	START_BLOCKED(A, wait_for_event, self->epoll_fd, INT_MAX);
	switch_count = os_count_voluntary_switches(actor_get_tid(A));
	ASSERT_TRUE(has_frame(get_holder_stack(), "wait_for_event"));
	ASSERT_BLOCKED(A);
	ASSERT_EQ(switch_count, os_count_voluntary_switches(actor_get_tid(A)));
}

static int spin_until_cleared(atomic_int *flag)
{
	*flag = 1;
	while (*flag)
		;
	return 0;
}

TEST_F(stacks, running_holder_continues)
{
	atomic_int *flag = NEW(atomic_int);
	const json_t *stack;

	START(A, spin_until_cleared, flag);
	AWAIT(*flag);
	stack = get_holder_stack();
	ASSERT_TRUE(has_frame(stack, "spin_until_cleared") && is_complete(stack));
	*flag = 0;
	ASSERT_RETURNS(A, 0);
}

static int pause_forever(void)
{
	while (pause())
		;
	return 0;
}

TEST_F(stacks, stopped_holder_stays_stopped)
{
	START_BLOCKED(A, pause_forever);
	actor_stop(A);
	ASSERT_TRUE(has_frame(get_holder_stack(), "pause_forever"));
	AWAIT(os_get_task_state(actor_get_tid(A)) == 'T');
}

TEST_F(stacks, holder_of_permits_shows_all_its_threads)
{
	aqs_sem_t *sem = NEW_NAMED(aqs_sem_t, "s");

	CALL_OK(A, aqs_mutex_unlock, self->mutex);
	ASSERT_OK(aqs_sem_init(sem, 1, AQS_UNDO));
	ASSERT_OK(aqs_sem_acquire(sem, 1));
	actor_spawn(B, false);
	START_BLOCKED(B, pause_forever);
	ASSERT_CONTAINS(ctl_run("locks --all --stacks"), " at pause_forever (");
}

static void forbid_ptrace(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		    &(struct sock_fprog){ ARRAY_SIZE(filter), filter }));
}

TEST_F(stacks, refusal_is_explained)
{
	atomic_int *flag = NEW(atomic_int);

	START(A, spin_until_cleared, flag);
	AWAIT(*flag);
	ctl_pre_exec_hook = forbid_ptrace;
	ASSERT_CONTAINS(ctl_run("locks --all --stacks"),
			"no stack: the thread is running, and ptrace is forbidden");
	ASSERT_EQ(0, ctl_exit_status);
}

#define PTRACE_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

static void reset_ptrace_scope(void)
{
	MUST(!os_write("0", PTRACE_SCOPE));
}

static int switch_user(void)
{
	return setresgid(54321, 54321, 54321) || setresuid(54321, 54321, 54321) ||
	       prctl(PR_SET_DUMPABLE, 1);
}

static void switch_user_before_exec(void)
{
	MUST(!switch_user());
}

/* Yama restricts ptrace but not inspection, so the thread is listed without its stack. */
TEST_F(stacks, yama_is_respected)
{
	if (os_write("1", PTRACE_SCOPE))
		SKIP(return, "the kernel has no Yama");
	test_cleanup = reset_ptrace_scope;
	CALL_OK(B, switch_user);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	ctl_pre_exec_hook = switch_user_before_exec;
	ASSERT_CONTAINS(ctl_run("locks --stacks"), "no stack: you may not ptrace this thread");
}

TEST_MAIN
