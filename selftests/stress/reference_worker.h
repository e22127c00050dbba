/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The workers of the reference test: threads that execute the steps that the controller sends.
 *
 * The harness's actors cannot fork, exec or accept calls inside a signal handler, so the test has
 * its own.  All of its files are in the current directory, which remains accessible after chroot().
 */
#ifndef SELFTESTS_REFERENCE_WORKER_H
#define SELFTESTS_REFERENCE_WORKER_H

#include <signal.h>
#include <stdatomic.h>

#include "reference_call.h"

/* This signal makes a worker execute the steps of its second mailbox, inside the handler. */
#define HANDLER_SIGNAL SIGUSR1

/* The name under which OP_EXEC executes the test program.  The argument is a thread index. */
#define WORKER_PROGRAM_NAME "reference_worker"

/* The controller sets the first two states, and the worker the others. */
enum mailbox_state {
	MAILBOX_STARTING,
	MAILBOX_REQUESTED,
	MAILBOX_EXECUTING,
	MAILBOX_IDLE,
};

struct mailbox {
	atomic_int state;
	struct step step;
	struct result result;
};

struct worker {
	pid_t pid, tid;
	aqs_thread_t id;	     /* valid during a call with FORM_INTERRUPTIBLE */
	struct mailbox mailboxes[2]; /* outside and inside the signal handler */
};

/* The memory that the controller shares with all workers. */
struct control_block {
	struct configuration configuration;
	atomic_int event_count;	  /* a futex that is incremented when a mailbox becomes idle */
	atomic_int program_count; /* the number of calls to run_worker_process() */
	struct worker workers[THREAD_COUNT];
};

extern struct control_block *control;

/* Set the variable control.  The first call creates its file. */
void map_control_block(void);

/* Replace the shared files with new ones, as control->configuration specifies. */
void create_files(void);

/* Return the result of aqs_cond_waiters() for an object in a shared file. */
unsigned int count_cond_waiters(int file, int object);

/* Make the calling process a worker process whose only thread has the index @thread. */
[[noreturn]] void run_worker_process(int thread);

#endif
