/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The steps of the reference test: what the generator produces, the model predicts and the workers
 * execute.
 *
 * A segment is a page of OBJECT_COUNT objects: one of the shared files, or the private memory of
 * one process.  A view is an address in a process at which a segment can be mapped.
 */
#ifndef SELFTESTS_REFERENCE_STEP_H
#define SELFTESTS_REFERENCE_STEP_H

#include <stdint.h>
#include <stdio.h>

enum {
	PROCESS_COUNT = 4,
	THREADS_PER_PROCESS = 3,
	THREAD_COUNT = PROCESS_COUNT * THREADS_PER_PROCESS,
	FILE_COUNT = 2,
	SHARED_VIEW_COUNT = 3,
	PRIVATE_VIEW = SHARED_VIEW_COUNT,
	VIEW_COUNT,
	OBJECT_COUNT = 2,
	INITIAL_COUNT = 3, /* of a semaphore or a latch */
	QUEUE_CAPACITY = 2,
};

/* A kind is a group of steps that $AQS_REFERENCE_KINDS enables.  Object types come first. */
enum kind {
	KIND_MUTEX,
	KIND_RWLOCK,
	KIND_SEMAPHORE,
	KIND_UNDO,
	KIND_LATCH,
	KIND_FUTURE,
	KIND_QUEUE,
	TYPE_COUNT,
	KIND_CONDITION = TYPE_COUNT,
	KIND_INTERRUPT,
	KIND_INIT,
	KIND_COPY,
	KIND_MUNMAP,
	KIND_MAP_FIXED,
	KIND_MREMAP,
	KIND_DESCRIPTORS,
	KIND_CHROOT,
	KIND_RLIMIT,
	KIND_FORK,
	KIND_VFORK,
	KIND_EXEC,
	KIND_EXIT,
	KIND_STOP,
	KIND_HANDLER,
	KIND_LONGJMP,
	KIND_LIBRARY_COPY,
	KIND_COUNT
};

#define BIT(index) (1U << (index))
#define KIND(name) BIT(KIND_##name)

enum operation {
	/* These act on an object.  OP_LOCK takes a mutex or a write lock. */
	OP_LOCK,
	OP_UNLOCK,
	OP_GET_HOLDS,
	OP_MARK_CONSISTENT,
	OP_READ_LOCK,
	OP_READ_UNLOCK,
	OP_GET_READ_HOLDS,
	OP_COND_WAIT,
	OP_COND_SIGNAL,
	OP_COND_BROADCAST,
	OP_SEM_ACQUIRE,
	OP_SEM_RELEASE,
	OP_SEM_ADJUST,
	OP_SEM_DRAIN,
	OP_SEM_GET_AVAILABLE,
	OP_LATCH_WAIT,
	OP_LATCH_COUNT_DOWN,
	OP_LATCH_JOIN,
	OP_LATCH_BREAK,
	OP_LATCH_GET_COUNT,
	OP_FUTURE_GET,
	OP_FUTURE_CLAIM,
	OP_FUTURE_COMPLETE,
	OP_FUTURE_FAIL,
	OP_FUTURE_CANCEL,
	OP_FUTURE_RESET,
	OP_QUEUE_PUT,
	OP_QUEUE_TAKE,
	OP_QUEUE_CLOSE,
	OP_QUEUE_JOIN,
	OP_QUEUE_LEAVE,
	OP_QUEUE_GET_SIZE,
	OP_QUEUE_GET_CRASHES,
	OP_INIT_OBJECT,
	OP_ZERO_OBJECT,
	OP_COPY_OBJECT,

	/* These act on a view. */
	OP_MAP_FILE,
	OP_UNMAP_VIEW,
	OP_REMAP_VIEW,
	OP_MOVE_VIEW,
	OP_DUPLICATE_VIEW,

	/* These act on a thread or its process. */
	OP_CLOSE_DESCRIPTORS,
	OP_REUSE_DESCRIPTORS,
	OP_CHROOT,
	OP_LIMIT_DESCRIPTORS,
	OP_CREATE_THREAD,
	OP_FORK,
	OP_EXEC,
	OP_EXIT_PROCESS,
	OP_EXIT_THREAD,
	OP_RETURN_FROM_HANDLER,
	OP_LONGJMP,
	OP_SPAWN_PROCESS,
	OP_KILL_PROCESS,
	OP_STOP_PROCESS,
	OP_CONTINUE_PROCESS,
	OP_INTERRUPT_THREAD,
	OP_ENTER_HANDLER,
	OPERATION_COUNT
};

/* The forms of a call that can block. */
enum form {
	FORM_PLAIN,
	FORM_TRY,
	FORM_EXPIRED,	    /* the _until form with a deadline in the past */
	FORM_INTERRUPTIBLE, /* the _until form without a deadline */
	FORM_COUNT
};

struct step {
	enum operation operation;
	int thread; /* the caller, or the target of an operation that the controller executes */
	int view, object;
	enum form form;
	int argument;			/* see operation_info.argument_name */
	int target_view, target_object; /* the destination of a copy or of mremap() */
	bool in_vfork_child;
	bool in_library_copy; /* call a second copy of libaqs, which dlopen() has loaded */
};

struct result {
	int error;
	int value; /* a count, an item or the value of a future; otherwise 0 */
};

/* The parameters that are constant during one sequence of steps. */
struct configuration {
	unsigned int kinds;
	bool uses_aqs_open; /* map files with aqs_open() instead of mmap() */
	enum kind types[OBJECT_COUNT];
	unsigned int flags[OBJECT_COUNT];
};

enum operation_flag {
	CAN_BLOCK = BIT(0),
	USES_VIEW = BIT(1),
	USES_TARGET = BIT(2),
	ALLOWED_IN_HANDLER = BIT(3),
	ALLOWED_IN_VFORK_CHILD = BIT(4),
	EXECUTED_BY_CONTROLLER = BIT(5),
};

struct operation_info {
	const char *name;
	unsigned int weight; /* its relative frequency */
	unsigned int types;  /* the object types that it applies to, or 0 if it has no object */
	unsigned int kinds;  /* the kinds that must be enabled */
	unsigned int flags;
	const char *argument_name;
};

extern const struct operation_info operations[OPERATION_COUNT];
extern const char *const kind_names[KIND_COUNT];

static inline int get_process_index(int thread)
{
	return thread / THREADS_PER_PROCESS;
}

static inline int get_first_thread(int process)
{
	return process * THREADS_PER_PROCESS;
}

/* Each of these prints one line to @stream. */
void print_step(FILE *stream, const struct step *step);
void print_configuration(FILE *stream, const struct configuration *configuration);

#endif
