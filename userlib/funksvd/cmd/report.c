// SPDX-License-Identifier: MIT
/* Log messages, error messages, signal handling and process exit. */
#include <stdarg.h>

#include "cmd.h"

bool is_quiet;
volatile sig_atomic_t caught_signal;

/* NOLINTBEGIN(clang-analyzer-security.VAList): it does not model C23's va_start(). */
static __printf(2, 0) void log_message(const char *prefix, const char *fmt, va_list list)
{
	fflush(stdout);
	fputs(prefix, stderr);
	vfprintf(stderr, fmt, list);
	fputc('\n', stderr);
}

void log_info(const char *fmt, ...)
{
	va_list list;

	va_start(list, fmt);
	if (!is_quiet)
		log_message("", fmt, list);
	va_end(list);
}

/* Re-raise a caught signal, because a shell aborts its script only if the command died of it. */
[[noreturn]] static void exit_or_reraise(int status)
{
	if (caught_signal) {
		signal(caught_signal, SIG_DFL);
		raise(caught_signal);
	}
	exit(status);
}

void exit_with_error(int status, const char *fmt, ...)
{
	va_list list;

	va_start(list, fmt);
	log_message("funksvd: ", fmt, list);
	va_end(list);
	exit_or_reraise(status);
}

/* NOLINTEND(clang-analyzer-security.VAList) */

void exit_on_error(int err)
{
	if (err)
		exit_with_error(EXIT_FAILURE, "%s", funksvd_error());
}

void *check_allocation(void *pointer)
{
	if (!pointer)
		exit_with_error(EXIT_FAILURE, "out of memory");
	return pointer;
}

void exit_successfully(void)
{
	if (fflush(stdout) || ferror(stdout))
		exit_with_error(EXIT_FAILURE, "standard output: %s", strerror(errno));
	exit_or_reraise(EXIT_SUCCESS);
}

static const int termination_signals[] = { SIGINT, SIGTERM, SIGHUP, 0 };

static void record_signal(int number)
{
	caught_signal = number;
}

/* A signal that the parent process ignored stays ignored. */
static void set_termination_handler(void (*handler)(int))
{
	for (const int *number = termination_signals; *number; number++)
		if (signal(*number, handler) == SIG_IGN)
			signal(*number, SIG_IGN);
}

void catch_signals(void)
{
	set_termination_handler(record_signal);
	/* Report an exceeded file size limit as a write error, and keep workers waitable. */
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
}

void restore_signals(void)
{
	set_termination_handler(SIG_DFL);
	if (caught_signal)
		exit_successfully();
}
