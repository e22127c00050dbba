// SPDX-License-Identifier: MIT
/* The preload's option, its messages, and the errors that pthread calls cannot return. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload.h"

/* The dynamic linker uses the same status when it cannot start a program. */
constexpr int EXIT_CANNOT_START = 127;

constexpr int64_t RETRY_INTERVAL_NS = NS_PER_MS;

bool release_on_death;

static char program_name[32];

/* Write a line to standard error.  This takes no lock and is not a cancellation point. */
static void write_log_line(const char *subject, const char *message)
{
	int saved_errno = errno;
	char line[320];

	snprintf(line, sizeof(line), "libaqs-pthread: %s[%d]: %.64s: %s\n", program_name, getpid(),
		 subject, message);
	syscall(SYS_write, STDERR_FILENO, line, strlen(line));
	errno = saved_errno;
}

void log_message(const void *object, const char *message)
{
	char address[32];

	snprintf(address, sizeof(address), "%p", object);
	write_log_line(address, message);
}

/* This uses the raw system call, because nanosleep() is a cancellation point. */
void sleep_before_retry(void)
{
	int saved_errno = errno;

	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = RETRY_INTERVAL_NS }, nullptr);
	errno = saved_errno;
}

/*
 * Return after a pause if @error, from an operation on @object that cannot proceed without the
 * module, is temporary.  Otherwise abort: few programs check the result of a lock call, so returning
 * an error would let them continue without the lock.
 */
void handle_module_error(const void *object, int error)
{
	if (error == ENOMEM) {
		sleep_before_retry();
		return;
	}
	log_message(object, "the aqs module cannot be used for this object");
	log_message(object, strerrordesc_np(error));
	abort();
}

[[noreturn]] static void exit_before_main(const char *subject, const char *message)
{
	write_log_line(subject, message);
	_exit(EXIT_CANNOT_START);
}

static void read_on_death_option(char **environment)
{
	static const char prefix[] = "AQS_ON_DEATH=";
	const char *value;

	while (*environment && strncmp(*environment, prefix, strlen(prefix)))
		environment++;
	value = *environment ? *environment + strlen(prefix) : "";
	release_on_death = !strcmp(value, "release");
	if (*value && !release_on_death && strcmp(value, "keep"))
		exit_before_main(*environment, "the value must be keep or release");
}

void initialize_runtime(char **arguments, char **environment)
{
	int err = aqs_init();

	snprintf(program_name, sizeof(program_name), "%s", basename(*arguments ?: ""));
	if (environment)
		read_on_death_option(environment);
	if (err)
		exit_before_main("cannot use /dev/aqs; run `aqsctl doctor` for the cause",
				 err == ENODEV ? "the aqs module is not loaded" :
				 err == EPROTO ? "the aqs module is of an incompatible version" :
						 strerrordesc_np(err));
}
