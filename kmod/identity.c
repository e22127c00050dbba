// SPDX-License-Identifier: GPL-2.0-only
/*
 * Remembering who a thread was, and deciding which callers may learn that.
 *
 * A snapshot holds no references, which would keep a dead container's namespaces and memory cgroup
 * alive.  A namespace's address or a PID may therefore have been reused since the snapshot.  It has
 * not been if its current user already existed then.
 */
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/string.h>
#include <linux/user_namespace.h>

#include "compat.h"
#include "identity.h"

/* @thread must not have passed its exit probe, so that it still has its PIDs.  This never sleeps. */
void aqs_capture_identity(struct aqs_identity *identity, const struct aqs_thread *thread)
{
	const struct pid *tid = task_pid(thread->task), *pid = thread->process->pid;
	const struct cred *cred;
	unsigned int level;

	*identity = (struct aqs_identity){ .time_ns = ktime_get_ns() };
	/* A concurrent change of the name can only mix the two names. */
	data_race(strscpy(identity->name, thread->task->comm, sizeof(identity->name)));
	/* The low bits of a wait status are the number of the signal that ended the process. */
	identity->was_killed = data_race(thread->task->signal->group_exit_code) & 0x7f;
	for (level = 0; level <= pid->level && level < AQS_IDENTITY_LEVELS; level++) {
		identity->levels[level].ns = pid->numbers[level].ns;
		identity->levels[level].pid = pid->numbers[level].nr;
		identity->levels[level].tid = tid->numbers[level].nr;
	}

	rcu_read_lock();
	cred = __task_cred(thread->task);
	identity->uid = INVALID_UID;
	identity->gid = INVALID_GID;
	if (uid_eq(cred->uid, cred->euid) && uid_eq(cred->uid, cred->suid) &&
	    aqs_thread_is_dumpable(thread))
		identity->uid = cred->uid;
	if (gid_eq(cred->gid, cred->egid) && gid_eq(cred->gid, cred->sgid))
		identity->gid = cred->gid;
	identity->capabilities = cred->cap_permitted;
	identity->user_namespace = cred->user_ns;
	rcu_read_unlock();
}

static bool did_process_exist_at(struct pid *pid, u64 time_ns)
{
	const struct task_struct *leader;
	bool existed;

	rcu_read_lock();
	leader = pid_task(pid, PIDTYPE_TGID);
	/* An exec by another thread of the process copies the same value to that thread. */
	existed = leader && data_race(leader->start_time) <= time_ns;
	rcu_read_unlock();
	return existed;
}

/* Returns whether the calling process had already started at @time_ns. */
bool aqs_process_existed_at(u64 time_ns)
{
	return did_process_exist_at(task_tgid(current), time_ns);
}

/* Returns the numbers that @identity has in the caller's PID namespace, or NULL if it has none. */
static const struct aqs_identity_level *find_caller_level(const struct aqs_identity *identity)
{
	const struct pid_namespace *ns = task_active_pid_ns(current);
	bool existed;

	if (ns->level >= AQS_IDENTITY_LEVELS || identity->levels[ns->level].ns != ns)
		return NULL;
	rcu_read_lock();
	existed = did_process_exist_at(find_vpid(1), identity->time_ns);
	rcu_read_unlock();
	return existed ? &identity->levels[ns->level] : NULL;
}

/*
 * This follows aqs_remote_is_visible(), except that the task's user namespace may no longer exist.
 * CAP_SYS_PTRACE therefore counts only in the user namespace that owns the caller's PID namespace.
 */
static bool may_inspect_identity(const struct aqs_identity *identity)
{
	struct user_namespace *owner = task_active_pid_ns(current)->user_ns;
	const struct cred *caller = current_cred();

	if (identity->levels[0].pid == task_tgid_nr(current) &&
	    aqs_process_existed_at(identity->time_ns))
		return true;
	if (uid_eq(caller->fsuid, identity->uid) && gid_eq(caller->fsgid, identity->gid) &&
	    caller->user_ns == identity->user_namespace &&
	    cap_issubset(identity->capabilities, caller->cap_effective))
		return true;
	return (owner == &init_user_ns || owner == identity->user_namespace) &&
	       ns_capable_noaudit(owner, CAP_SYS_PTRACE);
}

/* Fills in the PIDs and the name in @query.  Returns 0, or -EPERM if the caller may not see them. */
int aqs_describe_identity(const struct aqs_identity *identity, struct aqs_death_query *query)
{
	const struct aqs_identity_level *level = find_caller_level(identity);

	if (!level || !may_inspect_identity(identity))
		return -EPERM;
	query->pid = level->pid;
	query->tid = level->tid;
	strscpy_pad(query->name, identity->name, sizeof(query->name));
	return 0;
}
