// SPDX-License-Identifier: GPL-2.0-only
/*
 * A process closes the library's descriptor, and then cannot reopen the device or reuses the
 * descriptor's number.  Actor A is that process.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <pty.h>
#include <stdarg.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "fixture.h"

/* The library's descriptor is below this number when a test begins. */
static constexpr int REUSED_FD_LIMIT = 16;

enum loss {
	LOSS_CHROOT,
	LOSS_REPLACED_NODE,
	LOSS_FULL_TABLE,
	LOSS_ONLY_STDIN_FREE,
	LOSS_HUNG_UP_TERMINAL,
	LOSS_OTHER_DRIVER,
};

/* Kill the process if it sends an ioctl to a descriptor below REUSED_FD_LIMIT. */
static void forbid_ioctl_on_reused_descriptors(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, REUSED_FD_LIMIT, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	MUST(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		    &(struct sock_fprog){ ARRAY_SIZE(filter), filter }));
}

/* Replace every descriptor from 3 to REUSED_FD_LIMIT - 1 with a duplicate of @fd. */
static void reuse_descriptors(int fd)
{
	for (int i = STDERR_FILENO + 1; i < REUSED_FD_LIMIT; i++)
		MUST(dup2(fd, i) == i);
}

static int open_hung_up_terminal(void)
{
	int master, slave;

	MUST(!openpty(&master, &slave, nullptr, nullptr, nullptr) && !close(master));
	return slave;
}

/* The new root is a removed directory, so nothing is left behind. */
static void enter_empty_root(void)
{
	char path[] = "/tmp/aqs-root-XXXXXX";

	MUST(mkdtemp(path) && !chdir(path) && !rmdir(path) && !chroot("."));
}

static void replace_device_node(void)
{
	struct stat null_device;

	MUST(!stat("/dev/null", &null_device));
	MUST(!unshare(CLONE_NEWNS) && !mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr));
	MUST(!mount("none", "/dev", "tmpfs", 0, nullptr));
	MUST(!mknod("/dev/aqs", S_IFCHR | 0666, null_device.st_rdev));
}

static int lose_descriptor(void)
{
	switch (test_variant.flags) {
	case LOSS_CHROOT:
		closefrom(STDERR_FILENO + 1);
		enter_empty_root();
		break;
	case LOSS_REPLACED_NODE:
		closefrom(STDERR_FILENO + 1);
		replace_device_node();
		break;
	case LOSS_FULL_TABLE:
	case LOSS_ONLY_STDIN_FREE:
		reuse_descriptors(memfd_create("other", 0));
		MUST(!setrlimit(RLIMIT_NOFILE,
				&(struct rlimit){ REUSED_FD_LIMIT, REUSED_FD_LIMIT }));
		if (test_variant.flags == LOSS_ONLY_STDIN_FREE)
			MUST(!close(STDIN_FILENO));
		break;
	case LOSS_HUNG_UP_TERMINAL:
		reuse_descriptors(open_hung_up_terminal());
		break;
	case LOSS_OTHER_DRIVER:
		reuse_descriptors(open("/dev/zero", O_RDWR));
		break;
	}
	forbid_ioctl_on_reused_descriptors();
	return 0;
}

FIXTURE(lost)
{
	aqs_mutex_t *mutex;
	aqs_sem_t *sem;
};

SETUP_WITH_ACTORS(lost)
{
	if (test_variant.flags <= LOSS_REPLACED_NODE && geteuid())
		SKIP(return, "needs root");
	self->mutex = NEW(aqs_mutex_t);
	self->sem = NEW(aqs_sem_t);
	ASSERT_OK(aqs_sem_init(self->sem, 0, 0));
}

KILL_VARIANT(lost, chroot, nullptr, LOSS_CHROOT);
KILL_VARIANT(lost, replaced_node, nullptr, LOSS_REPLACED_NODE);
KILL_VARIANT(lost, full_table, nullptr, LOSS_FULL_TABLE);
KILL_VARIANT(lost, only_stdin_free, nullptr, LOSS_ONLY_STDIN_FREE);
KILL_VARIANT(lost, hung_up_terminal, nullptr, LOSS_HUNG_UP_TERMINAL);
KILL_VARIANT(lost, other_driver, nullptr, LOSS_OTHER_DRIVER);

TEST_F(lost, release_wakes_waiter)
{
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	START_QUEUED(C, aqs_sem_acquire, self->sem, 1);
	CALL_OK(A, lose_descriptor);
	CALL_OK(A, aqs_mutex_unlock, self->mutex);
	ASSERT_RETURNS(B, 0);
	CALL_OK(A, aqs_sem_release, self->sem, 1);
	ASSERT_RETURNS(C, 0);
}

TEST_F(lost, wait_handles_deadline_interrupt_and_signal)
{
	ASSERT_OK(aqs_mutex_lock(self->mutex));
	CALL_OK(A, lose_descriptor);
	CALL_EXPECT(A, ETIMEDOUT, aqs_mutex_lock_until, self->mutex, actors_make_deadline(2));
	START_QUEUED(A, aqs_mutex_lock_until, self->mutex, FUTURE);
	INTERRUPT_ACTOR(A);

	START_QUEUED(A, aqs_mutex_lock, self->mutex);
	actor_signal(A, SIGUSR1, nullptr);
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_mutex_unlock(self->mutex));
	ASSERT_RETURNS(A, 0);
}

static void *acquire_and_release(void *sem)
{
	MUST(!aqs_sem_acquire(sem, 1) && !aqs_sem_release(sem, 2));
	return nullptr;
}

static int run_in_thread(aqs_sem_t *sem)
{
	pthread_t thread;

	return pthread_create(&thread, nullptr, acquire_and_release, sem) ?:
		       pthread_join(thread, nullptr);
}

static int run_in_fork_child(aqs_sem_t *sem)
{
	pid_t pid = fork();

	if (!pid)
		_exit(!!acquire_and_release(sem));
	return os_reap(pid);
}

static int run_in_vfork_child(aqs_sem_t *sem)
{
	pid_t pid = vfork();

	if (!pid)
		_exit(!!acquire_and_release(sem));
	return os_reap(pid);
}

TEST_F(lost, new_threads_and_children_wait_and_wake)
{
	int (*const runners[])(aqs_sem_t *sem) = { run_in_thread, run_in_fork_child,
						   run_in_vfork_child };

	CALL_OK(A, lose_descriptor);
	for (int i = 0; i < ARRAY_SIZE(runners); i++) {
		START(A, runners[i], self->sem);
		AWAIT(COUNT_WAITERS(self->sem) == 1);
		START_QUEUED(B, aqs_sem_acquire, self->sem, 2);
		ASSERT_OK(aqs_sem_release(self->sem, 1));
		ASSERT_RETURNS(A, 0);
		ASSERT_RETURNS(B, 0);
	}
}

/* The child is forked before this process has made any call other than aqs_sem_init(). */
TEST_F(lost, first_call_can_follow_the_loss)
{
	pid_t pid = fork();

	if (!pid)
		_exit(lose_descriptor() || acquire_and_release(self->sem));
	AWAIT(COUNT_WAITERS(self->sem) == 1);
	ASSERT_OK(aqs_sem_release(self->sem, 1));
	ASSERT_OK(os_reap(pid));
}

/* If set, the interposed fstat() or ioctl() runs this once, as a concurrent thread might. */
static void (*after_fstat_hook)(void), (*before_ioctl_hook)(void);

static void run_hook(void (**hook)(void))
{
	void (*function)(void) = *hook;

	if (function) {
		*hook = nullptr;
		function();
	}
}

int fstat(int fd, struct stat *status)
{
	int ret = fstatat(fd, "", status, AT_EMPTY_PATH);

	run_hook(&after_fstat_hook);
	return ret;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	run_hook(&before_ioctl_hook);
	return syscall(SYS_ioctl, fd, request, arg);
}

static void reuse_for_terminal(void)
{
	reuse_descriptors(open_hung_up_terminal());
}

static void reuse_and_forbid_ioctl(void)
{
	reuse_for_terminal();
	forbid_ioctl_on_reused_descriptors();
}

/* Closing any descriptor of the device makes the library verify its own again. */
static int close_during_verification(void)
{
	after_fstat_hook = reuse_and_forbid_ioctl;
	return close(open("/dev/aqs", O_RDWR));
}

static int close_during_request(void)
{
	before_ioctl_hook = reuse_for_terminal;
	return 0;
}

static int has_pending_hook(void)
{
	return after_fstat_hook || before_ioctl_hook;
}

EMPTY_FIXTURE(race);

TEST_F(race, release_wakes_waiter_despite_concurrent_close)
{
	int (*const arm_hook[])(void) = { close_during_verification, close_during_request };

	for (int i = 0; i < ARRAY_SIZE(arm_hook); i++) {
		aqs_mutex_t *mutex = NEW(aqs_mutex_t);

		CALL_OK(A, aqs_mutex_lock, mutex);
		START_QUEUED(B, aqs_mutex_lock, mutex);
		CALL_OK(A, arm_hook[i]);
		CALL_OK(A, aqs_mutex_unlock, mutex);
		CALL_EXPECT(A, false, has_pending_hook);
		ASSERT_RETURNS(B, 0);
		KILL_ACTOR(A);
	}
}

TEST_MAIN
