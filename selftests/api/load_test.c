// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tests loading and unloading the module.  These run only in the guest, whose
 * runner stores the module's path in AQS_MODULE.  Only child processes load the
 * library, so the test process never holds a reference to the module.
 */
#include <aqs.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "kselftest_harness.h"

/* Each cycle adds and removes two kprobes, for which ftrace visits every function of the kernel. */
static constexpr int LOAD_CYCLE_COUNT = 20;
static constexpr int UNLOAD_TIMEOUT_MS = 10'000;

/* Look up a function of the library, which connects to the module when it is first loaded. */
#define FROM_LIBRARY(name) ((typeof(&name))dlsym(dlopen("libaqs.so", RTLD_NOW), #name))

static int load_module(void)
{
	int fd = open(getenv("AQS_MODULE") ?: "", O_RDONLY | O_CLOEXEC);
	int err;

	if (fd < 0)
		return errno;
	err = syscall(SYS_finit_module, fd, "", 0) ? errno : 0;
	close(fd);
	return err;
}

static bool is_module_loaded(void)
{
	return !access("/dev/aqs", F_OK);
}

static int try_unload_module(void)
{
	return syscall(SYS_delete_module, "aqs", O_NONBLOCK) ? errno : 0;
}

/* An exited task may drop its module references after waitpid() has returned. */
static int unload_module(void)
{
	int err = try_unload_module();

	for (int ms = 0; ms < UNLOAD_TIMEOUT_MS && err == EWOULDBLOCK; ms++) {
		usleep(1000);
		err = try_unload_module();
	}
	return err;
}

/*
 * Start a process that locks @mutex and stops.  Return its pid, or -1.  It is
 * killed when its parent exits, so a failed test cannot leave the module in use.
 */
static pid_t start_holder(aqs_mutex_t *mutex)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) || FROM_LIBRARY(aqs_mutex_lock)(mutex))
			_exit(1);
		/* Close the device, so that only the attached thread references the module. */
		closefrom(STDERR_FILENO + 1);
		_exit(raise(SIGSTOP));
	}
	return pid > 0 && waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status) ? pid : -1;
}

static bool kill_holder(pid_t pid)
{
	return pid > 0 && !kill(pid, SIGKILL) && waitpid(pid, nullptr, 0) == pid;
}

/* Create state for the module to free: a wait queue, a killed owner and an owner that exits. */
static bool create_module_state(aqs_mutex_t *mutex)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		struct timespec deadline;
		pid_t holder = FROM_LIBRARY(aqs_mutex_init)(mutex, 0) ? -1 : start_holder(mutex);
		int wait_result = FROM_LIBRARY(
			aqs_mutex_lock_until)(mutex,
					      FROM_LIBRARY(aqs_deadline_in_ms)(&deadline, 2));

		_exit(!kill_holder(holder) || wait_result != ETIMEDOUT ||
		      FROM_LIBRARY(aqs_mutex_lock)(mutex) != EOWNERDEAD);
	}
	return pid > 0 && waitpid(pid, &status, 0) == pid && !status;
}

FIXTURE(module)
{
	aqs_mutex_t *mutex;
};

FIXTURE_SETUP(module)
{
	if (!getenv("AQS_MODULE"))
		SKIP(return, "the module is unloaded only in a guest");
	/* A test that crashed or timed out did not run its teardown. */
	if (!is_module_loaded())
		ASSERT_EQ(0, load_module());
	self->mutex = mmap(nullptr, sizeof(*self->mutex), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, self->mutex);
}

FIXTURE_TEARDOWN(module)
{
	if (!is_module_loaded())
		EXPECT_EQ(0, load_module());
}

TEST_F(module, open_device_prevents_unload)
{
	int fd = open("/dev/aqs", O_RDWR);

	ASSERT_LE(0, fd);
	EXPECT_EQ(EWOULDBLOCK, try_unload_module());
	close(fd);
	EXPECT_EQ(0, unload_module());
}

TEST_F(module, attached_thread_prevents_unload)
{
	pid_t holder = start_holder(self->mutex);

	ASSERT_LT(0, holder);
	EXPECT_EQ(EWOULDBLOCK, try_unload_module());
	ASSERT_TRUE(kill_holder(holder));
	EXPECT_EQ(0, unload_module());
}

TEST_F_TIMEOUT(module, reloads_repeatedly, 600)
{
	for (int i = 0; i < LOAD_CYCLE_COUNT; i++) {
		ASSERT_TRUE(create_module_state(self->mutex));
		ASSERT_EQ(0, unload_module());
		ASSERT_FALSE(is_module_loaded());
		ASSERT_EQ(0, load_module());
	}
}

TEST_HARNESS_MAIN
