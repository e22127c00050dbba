// SPDX-License-Identifier: GPL-2.0-only
/*
 * The users among which the module divides its wait queues and its deferred work.
 *
 * A kernel worker runs outside the cgroup of the process that it works for.  Each user therefore
 * has its own reaper and notifier, which occupy at most two workers and do not wait for those of
 * other users.  A process belongs to the user that it had when it attached.
 *
 * Each user holds a reference to the module until its work items have finished.
 */
#include <linux/cred.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/siphash.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "module.h"

/* Distinguishes the inode number of a user namespace from a user id. */
#define NAMESPACE_ID_FLAG BIT(32)

/*
 * Runs the users' work items.  main.c creates and destroys it.  It is separate from
 * aqs_stall_workqueue because one user's stall timers can occupy every worker of that.
 */
struct workqueue_struct *aqs_recovery_workqueue;

/* The users by id.  A reference count drops to zero only under this array's lock. */
static DEFINE_XARRAY(users);

static siphash_key_t lock_group_key __ro_after_init;

/*
 * Returns the caller's real user id or, in a user namespace, that of the owner of the outermost
 * namespace, so that a user gains nothing from subordinate ids.  A namespace that root created
 * is a container, and counts as a user of its own.
 */
unsigned long aqs_get_current_user_id(void)
{
	const struct user_namespace *ns = current_user_ns();

	if (!ns->parent)
		return __kuid_val(current_uid());
	while (ns->parent->parent)
		ns = ns->parent;
	if (uid_eq(ns->owner, GLOBAL_ROOT_UID))
		return ns->ns.inum | NAMESPACE_ID_FLAG;
	return __kuid_val(ns->owner);
}

/* Returns the group of the read-write locks to which the caller's processes give an id. */
u32 aqs_get_current_lock_group(void)
{
	u32 group = siphash_1u32(__kuid_val(current_uid()), &lock_group_key) | AQS_LOCK_GROUP_VALID;

	return min(group, AQS_HOSTED_LOCK_GROUP - 1);
}

u64 aqs_get_random_thread_id(void)
{
	u64 id = get_random_u64();

	return aqs_is_hosted_id(id) ? id - 1 : id;
}

/*
 * Any process that shares a lock can read thread ids from it, so knowing an id must permit
 * no more than kill() does.  @task must have a PID in the caller's namespace, and must pass the
 * credential check of kill_ok_by_cred(), which is repeated here because it is not exported.
 * The security_task_kill() hook is not exported either, and is not called.
 */
bool aqs_may_signal_task(struct task_struct *task)
{
	const struct cred *caller = current_cred();
	const struct cred *target;
	bool allowed;

	if (same_thread_group(current, task))
		return true;
	if (!task_pid_vnr(task))
		return false;
	target = get_task_cred(task);
	allowed = uid_eq(caller->euid, target->suid) || uid_eq(caller->euid, target->uid) ||
		  uid_eq(caller->uid, target->suid) || uid_eq(caller->uid, target->uid) ||
		  ns_capable(target->user_ns, CAP_KILL);
	put_cred(target);
	return allowed;
}

static void free_user(struct work_struct *work)
{
	struct aqs_user *user = container_of(to_rcu_work(work), struct aqs_user, free_work);

	cancel_work_sync(&user->reap_work);
	cancel_delayed_work_sync(&user->notify_work);
	kfree(user);
	module_put(THIS_MODULE);
}

/* The structure is not charged to a cgroup, because all the cgroups of the user share it. */
static struct aqs_user *create_user(unsigned long id, work_func_t run_reaper,
				    work_func_t run_notifier)
{
	struct aqs_user *user = kzalloc(sizeof(*user), GFP_KERNEL);
	int i, err;

	if (!user)
		return ERR_PTR(-ENOMEM);
	user->id = id;
	refcount_set(&user->refs, 1);
	INIT_WORK(&user->reap_work, run_reaper);
	INIT_DELAYED_WORK(&user->notify_work, run_notifier);
	INIT_RCU_WORK(&user->free_work, free_user);
	for (i = 0; i < AQS_NR_QUEUE_LISTS; i++)
		spin_lock_init(&user->queue_lists[i].lock);

	err = xa_insert(&users, id, user, GFP_KERNEL);
	if (err) {
		kfree(user);
		return ERR_PTR(err);
	}
	__module_get(THIS_MODULE);
	return user;
}

/* Returns a reference to the user with the lowest id from @min_id to @max_id, or NULL. */
static struct aqs_user *get_user_in_range(unsigned long min_id, unsigned long max_id)
{
	struct aqs_user *user;

	xa_lock(&users);
	user = xa_find(&users, &min_id, max_id, XA_PRESENT);
	if (user)
		refcount_inc(&user->refs);
	xa_unlock(&users);
	return user;
}

/*
 * Returns a reference to the caller's user, or an error pointer.  If the user is new, its work
 * items get the functions @run_reaper and @run_notifier.
 */
struct aqs_user *aqs_user_get_current(work_func_t run_reaper, work_func_t run_notifier)
{
	unsigned long id = aqs_get_current_user_id();
	struct aqs_user *user;

	do {
		user = get_user_in_range(id, id) ?: create_user(id, run_reaper, run_notifier);
	} while (user == ERR_PTR(-EBUSY));
	return user;
}

/*
 * Returns a reference to the user after @prev, or to the first if @prev is NULL.  Drops the
 * caller's reference to @prev.
 */
struct aqs_user *aqs_user_get_next(struct aqs_user *prev)
{
	struct aqs_user *user = get_user_in_range(prev ? prev->id + 1 : 0, ULONG_MAX);

	aqs_user_put(prev);
	return user;
}

/* Drops a reference to @user, which may be NULL.  The user's own work items may call this. */
void aqs_user_put(struct aqs_user *user)
{
	if (!user || !refcount_dec_and_lock(&user->refs, &users.xa_lock))
		return;
	__acquire(&users.xa_lock);
	__xa_erase(&users, user->id);
	xa_unlock(&users);
	queue_rcu_work(aqs_recovery_workqueue, &user->free_work);
}

void __init aqs_user_init(void)
{
	get_random_bytes(&lock_group_key, sizeof(lock_group_key));
}
