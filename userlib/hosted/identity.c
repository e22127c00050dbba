// SPDX-License-Identifier: GPL-2.0-only
/* Replaces kmod/identity.c.  Every thread belongs to the caller's process, and so is visible. */
#include <sys/prctl.h>
#include <unistd.h>

#include "port.h"

#include "identity.h"

void aqs_capture_identity(struct aqs_identity *identity, const struct aqs_thread *thread)
{
	identity->levels[0].tid = thread->task->pid;
	if (thread->task == current)
		prctl(PR_GET_NAME, identity->name);
	else
		memcpy(identity->name, thread->task->comm, sizeof(identity->name));
}

int aqs_describe_identity(const struct aqs_identity *identity, struct aqs_death_query *query)
{
	query->pid = getpid();
	query->tid = identity->levels[0].tid;
	strscpy_pad(query->name, identity->name, sizeof(query->name));
	return 0;
}

/* A key of the port never matches that of an earlier process. */
bool aqs_process_existed_at(u64 time_ns)
{
	return true;
}
