/* SPDX-License-Identifier: GPL-2.0-only */
/* Operating system helpers for tests. Nothing here uses aqs. */
#ifndef SELFTESTS_OS_H
#define SELFTESTS_OS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define NS_PER_MS  1000000LL
#define NS_PER_SEC 1000000000LL

/* An assertion for code that cannot use ASSERT_*(), such as an actor. It aborts the process. */
#define MUST(condition) ((condition) ? (void)0 : os_abort(__FILE__, __LINE__, #condition))

/*
 * Poll until @condition is true, and return false on timeout. The timeout is $AQS_TEST_TIMEOUT
 * seconds, 60 by default. No passing test reaches it.
 */
#define WAIT_UNTIL(condition)                                 \
	({                                                    \
		struct poll_timer timer_ = {};                \
		bool met_;                                    \
		do {                                          \
			met_ = (condition);                   \
		} while (!met_ && poll_timer_sleep(&timer_)); \
		met_;                                         \
	})

/* The timeout of a polling loop. Initialize it to zero; it starts on first use. */
struct poll_timer {
	int64_t start_ns;
};

/* Return false once the timeout has expired. */
bool poll_timer_is_running(struct poll_timer *timer);

/* Sleep for an interval that grows with the elapsed time. Returns false on timeout. */
bool poll_timer_sleep(struct poll_timer *timer);

[[noreturn]] void os_abort(const char *file, int line, const char *condition);

int64_t os_get_time_ns(clockid_t clock);
void os_sleep_ns(int64_t ns);

/* Return whether CLOCK_MONOTONIC has reached @deadline. */
bool os_is_deadline_reached(const struct timespec *deadline);

/* Map @size bytes of zeroed anonymous memory, with MAP_SHARED if @shared is true. */
void *os_map(size_t size, bool shared);

/* Write @text to an existing file, such as one in /proc or /sys. Returns 0 or an errno. */
[[gnu::format(printf, 2, 3)]] int os_write(const char *text, const char *path_format, ...);

/* Return the thread's state letter, as ps shows it, or 0 if the thread does not exist. */
char os_get_task_state(pid_t tid);

/* Return whether the thread's command name is @name. */
bool os_task_is_named(pid_t tid, const char *name);

/* Return how many times the thread has gone to sleep. */
long os_count_voluntary_switches(pid_t tid);

bool os_is_signal_blocked(pid_t tid, int signal);

/* Count the open file descriptors, or the threads, of this process. */
int os_count_descriptors(void);
int os_count_threads(void);

/* Reap a child and return its exit status, or 128 plus the signal that ended it. */
int os_reap(pid_t pid);

/* Return whether this is the test VM, where a test may change the clock and the cgroups. */
bool os_is_test_vm(void);

/* Return whether the suite runs on libaqs-hosted instead of the module. */
bool os_is_hosted(void);

#endif
