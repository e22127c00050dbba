/* SPDX-License-Identifier: GPL-2.0-only */
/* What the death log remembers of a thread.  Only identity.c writes the fields. */
#ifndef AQS_IDENTITY_H
#define AQS_IDENTITY_H

#include <linux/capability.h>
#include <linux/uidgid.h>

#include "module.h"

/* A caller whose PID namespace is nested more deeply than this sees no identity. */
#define AQS_IDENTITY_LEVELS 8

struct aqs_identity_level {
	const struct pid_namespace *ns;
	pid_t pid;
	pid_t tid;
};

/**
 * struct aqs_identity - a snapshot of a task, whose pointers are only compared
 * @time_ns: when the snapshot was taken
 * @uid: the task's user id, or INVALID_UID if it had several or was not dumpable
 * @gid: its group id, or INVALID_GID if it had several
 * @capabilities: its permitted capabilities
 * @user_namespace: its user namespace
 * @name: its command name
 * @was_killed: a signal was ending its process
 * @levels: its numbers in each PID namespace, from the initial one, followed by zeros
 */
struct aqs_identity {
	u64 time_ns;
	kuid_t uid;
	kgid_t gid;
	kernel_cap_t capabilities;
	const struct user_namespace *user_namespace;
	char name[TASK_COMM_LEN];
	bool was_killed;
	struct aqs_identity_level levels[AQS_IDENTITY_LEVELS];
};

void aqs_capture_identity(struct aqs_identity *identity, const struct aqs_thread *thread);
int aqs_describe_identity(const struct aqs_identity *identity, struct aqs_death_query *query);
bool aqs_process_existed_at(u64 time_ns);

#endif /* AQS_IDENTITY_H */
