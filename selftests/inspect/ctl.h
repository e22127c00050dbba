/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs aqsctl, and reduces its JSON to a one-line summary that names actors by letter. */
#ifndef SELFTESTS_CTL_H
#define SELFTESTS_CTL_H

#include <jansson.h>
#include <sys/types.h>

/* Spawn the actors A to E, and record their TIDs for the summaries. */
void ctl_spawn_actors(void);

/* If set, this is called in the child process just before it executes aqsctl. */
extern void (*ctl_pre_exec_hook)(void);

/* The exit status of the most recent aqsctl run. */
extern int ctl_exit_status;

/*
 * Run aqsctl with space-separated arguments. ctl_run() returns its standard output and standard
 * error, and ctl_run_json() adds --json and returns the first JSON value. Each result is valid
 * until the next call.
 */
[[gnu::format(printf, 1, 2)]] const char *ctl_run(const char *format, ...);
json_t *ctl_run_json(const char *arguments);

/*
 * Summarize "aqsctl locks" in the form "TYPE NAME: HOLDERS | WAITERS; ...", for example "rwlock
 * table: reader A stopped | B write, C read timed".
 */
const char *ctl_summarize_listing(const char *arguments);
#define ctl_summarize_locks() ctl_summarize_listing("locks")

/*
 * Summarize "aqsctl deadlocks", for example as "A lock first <- owner B, B lock second <- owner A,
 * +1". Each cycle starts at its lowest letter, and "+1" counts the threads blocked behind it.
 */
const char *ctl_summarize_deadlocks(void);

/* Allocate an object like NEW(), and give it @name with aqs_set_name(). */
#define NEW_NAMED(object_type, name)                    \
	({                                              \
		object_type *named_ = NEW(object_type); \
		MUST(!aqs_set_name(named_, name));      \
		named_;                                 \
	})

#define ASSERT_LOCKS(expected)	   ASSERT_STREQ(expected, ctl_summarize_locks())
#define ASSERT_ALL_LOCKS(expected) ASSERT_STREQ(expected, ctl_summarize_listing("locks --all"))

#define ASSERT_DEADLOCKS(expected)                                 \
	do {                                                       \
		ASSERT_STREQ(expected, ctl_summarize_deadlocks()); \
		ASSERT_EQ(!!*(expected), ctl_exit_status);         \
	} while (0)

#define ASSERT_CONTAINS(text, substring)                                               \
	do {                                                                           \
		const char *text_ = (text);                                            \
		ASSERT_STREQ(substring, strstr(text_, substring) ? substring : text_); \
	} while (0)

#endif
