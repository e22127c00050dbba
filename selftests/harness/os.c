// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os.h"

void os_abort(const char *file, int line, const char *condition)
{
	dprintf(STDERR_FILENO, "# %s:%d: failed: %s (errno: %s)\n", file, line, condition,
		strerror(errno));
	abort();
}

int64_t os_get_time_ns(clockid_t clock)
{
	struct timespec now;

	MUST(!clock_gettime(clock, &now));
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

void os_sleep_ns(int64_t ns)
{
	struct timespec remaining = { ns / NS_PER_SEC, ns % NS_PER_SEC };

	while (nanosleep(&remaining, &remaining))
		MUST(errno == EINTR);
}

bool os_is_deadline_reached(const struct timespec *deadline)
{
	return os_get_time_ns(CLOCK_MONOTONIC) >= deadline->tv_sec * NS_PER_SEC + deadline->tv_nsec;
}

bool poll_timer_is_running(struct poll_timer *timer)
{
	const char *seconds = getenv("AQS_TEST_TIMEOUT");
	int64_t now = os_get_time_ns(CLOCK_MONOTONIC);

	if (!timer->start_ns)
		timer->start_ns = now;
	return now - timer->start_ns < (seconds ? atoi(seconds) : 60) * NS_PER_SEC;
}

bool poll_timer_sleep(struct poll_timer *timer)
{
	if (!poll_timer_is_running(timer))
		return false;
	os_sleep_ns(NS_PER_MS / 10 + (os_get_time_ns(CLOCK_MONOTONIC) - timer->start_ns) / 16);
	return true;
}

void *os_map(size_t size, bool shared)
{
	int flags = MAP_ANONYMOUS | (shared ? MAP_SHARED : MAP_PRIVATE);
	void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	MUST(memory != MAP_FAILED);
	return memory;
}

int os_write(const char *text, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	int fd, rc;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return errno;
	rc = write(fd, text, strlen(text)) < 0 ? errno : 0;
	close(fd);
	return rc;
}

/*
 * Read the start of the thread's stat file, "TID (NAME) STATE ...", into @text and terminate it
 * after NAME. Returns a pointer to STATE, or null if the thread does not exist.
 */
static const char *read_stat(pid_t tid, char text[static 64])
{
	char *end;
	ssize_t length;
	int fd;

	snprintf(text, 64, "/proc/%d/task/%d/stat", tid, tid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return nullptr;
	length = read(fd, text, 63);
	close(fd);
	end = length > 0 ? memrchr(text, ')', length) : nullptr;
	if (!end)
		return nullptr;
	*end = '\0';
	return end + 2;
}

char os_get_task_state(pid_t tid)
{
	char text[64];
	const char *state = read_stat(tid, text);

	return state ? *state : 0;
}

bool os_task_is_named(pid_t tid, const char *name)
{
	char text[64];

	return read_stat(tid, text) && !strcmp(strchr(text, '(') + 1, name);
}

/* Return the number that follows @key in the thread's status file. */
static uint64_t read_status_number(pid_t tid, const char *key, int base)
{
	char path[64], line[256];
	bool is_found = false;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/status", tid, tid);
	file = fopen(path, "re");
	MUST(file);
	while (!is_found && fgets(line, sizeof(line), file))
		is_found = !strncmp(line, key, strlen(key));
	fclose(file);
	MUST(is_found);
	return strtoull(line + strlen(key), nullptr, base);
}

/*
 * A thread's state shows that it sleeps before the scheduler has counted the switch. Reading its
 * syscall file waits until such a thread has left its CPU, and returns at once for any other.
 */
static void wait_for_pending_switch(pid_t tid)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/syscall", tid, tid);
	file = fopen(path, "re");
	MUST(file);
	fgetc(file);
	fclose(file);
}

long os_count_voluntary_switches(pid_t tid)
{
	wait_for_pending_switch(tid);
	return read_status_number(tid, "voluntary_ctxt_switches:", 10);
}

bool os_is_signal_blocked(pid_t tid, int signal)
{
	return read_status_number(tid, "SigBlk:", 16) >> (signal - 1) & 1;
}

static int count_paths(const char *pattern)
{
	glob_t paths;
	int count;

	MUST(!glob(pattern, GLOB_NOSORT, nullptr, &paths));
	count = paths.gl_pathc;
	globfree(&paths);
	return count;
}

int os_count_descriptors(void)
{
	/* Exclude the descriptor with which glob() reads the directory. */
	return count_paths("/proc/self/fd/*") - 1;
}

int os_count_threads(void)
{
	return count_paths("/proc/self/task/*");
}

int os_reap(pid_t pid)
{
	int status;

	MUST(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool os_is_test_vm(void)
{
	return getenv("AQS_GUEST");
}

static bool is_hosted;

static int match_hosted_library(struct dl_phdr_info *library, size_t size, void *unused)
{
	return !strncmp(basename(library->dlpi_name), "libaqs-hosted", strlen("libaqs-hosted"));
}

[[gnu::constructor]] static void detect_hosted_library(void)
{
	is_hosted = dl_iterate_phdr(match_hosted_library, nullptr);
}

bool os_is_hosted(void)
{
	return is_hosted;
}
