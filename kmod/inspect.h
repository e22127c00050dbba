/* SPDX-License-Identifier: GPL-2.0-only */
/* The state and the functions that the files of AQS_IOC_INSPECT share. */
#ifndef AQS_INSPECT_H
#define AQS_INSPECT_H

#include "module.h"

/**
 * struct inspect_entry - a thread or process that has a role in the inspected object
 * @remote: the task; empty for a dead owner
 * @info: the record that will be copied to the caller
 * @address: for a waiter or a name source, the object's address in its process
 * @predicate: for a waiter, its predicate
 */
struct inspect_entry {
	struct aqs_remote remote;
	struct aqs_thread_info info;
	u64 address;
	struct aqs_predicate predicate;
};

/**
 * struct inspection - the state of one AQS_IOC_INSPECT
 * @buffer: the caller's output buffer
 * @buffer_size: its size in bytes
 * @output_size: the size of the output so far, which may exceed @buffer_size
 * @flags: AQS_INSPECT_* flags
 * @incomplete: something has been omitted from the output
 * @is_privileged: the caller may inspect every process
 * @deadline: when to stop inspecting the inspected user's objects
 * @max_output_size: the @output_size at which to stop inspecting them
 * @process: the process being inspected, if no wait queue is
 * @queue: the wait queue being inspected, or NULL
 * @key: the key of the object being reported.  The fields below describe that object.
 * @reference_waiter: a copy of the entry through whose address space the object is read
 * @lock_key: key of the object whose owner blocks the waiters.  Its space is NULL if the
 *	waiters of a condition use different locks.
 * @is_truncated: @queue has more pollers than were visited
 * @nr_members: the number of members that @queue lists
 * @nr_name_sources: the number of name sources that the current pass has found
 * @entries: the waiters, then the members, then the holders and name sources
 * @nr_entries: the number of @entries in use
 * @capacity: the number of @entries allocated
 * @nr_dropped: the number of entries that did not fit in the current pass
 */
struct inspection {
	char __user *buffer;
	u64 buffer_size;
	u64 output_size;
	u32 flags;
	bool incomplete;
	bool is_privileged;
	ktime_t deadline;
	u64 max_output_size;

	struct aqs_process *process;
	struct aqs_wait_queue *queue;
	struct aqs_key key;
	struct inspect_entry reference_waiter;
	struct aqs_key lock_key;
	bool is_truncated;
	unsigned int nr_members;
	unsigned int nr_name_sources;

	struct inspect_entry *entries;
	size_t nr_entries;
	size_t capacity;
	size_t nr_dropped;
};

/* inspect.c */
bool aqs_check_user_limits(struct inspection *ctx);
struct inspect_entry *aqs_add_thread_entry(struct inspection *ctx, const struct aqs_thread *thread,
					   u32 role);
void aqs_init_waiter_entry(struct inspect_entry *entry, const struct aqs_predicate *predicate,
			   u32 wait_flags, ktime_t start_time);
int aqs_collect_entries(struct inspection *ctx, int (*collect)(struct inspection *ctx));
int aqs_inspect_wait_queue(struct aqs_wait_queue *queue, void *arg);
int aqs_report_entry(struct inspection *ctx, const struct inspect_entry *entry,
		     struct aqs_object_info *object);
int aqs_report_retry(struct inspection *ctx, const struct inspect_entry *waiter);
int aqs_report_if_held(struct inspection *ctx, const struct aqs_remote *remote,
		       const struct aqs_name *name);

/* inspect_process.c */
int aqs_inspect_process(struct inspection *ctx, struct aqs_process *process);

#endif /* AQS_INSPECT_H */
