// SPDX-License-Identifier: GPL-2.0-only
/* AQS_IOC_ATTACH: creating the module's state for the calling thread and its process. */
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "module.h"

static int get_process_user(struct aqs_process *process, u32 index, void *arg)
{
	refcount_inc(&process->user->refs);
	*(struct aqs_user **)arg = process->user;
	return 1;
}

/*
 * Returns a reference to the user for the caller's new process, or an error pointer.  Processes
 * that share an address space share its private wait queues, and so must have the same user.
 */
static struct aqs_user *get_user_for_new_process(void)
{
	struct aqs_user *user;
	int ret = aqs_scan_set_visit(aqs_mm_tag(current->mm), get_process_user, &user);

	if (ret)
		return ret < 0 ? ERR_PTR(ret) : user;
	return aqs_user_get_current(aqs_run_reaper, aqs_run_notifier);
}

static struct aqs_process *alloc_process(u64 undo_table_address)
{
	struct aqs_process *process = kzalloc(sizeof(*process), GFP_KERNEL_ACCOUNT);
	struct aqs_undo_table *undo_table;
	int err;

	if (!process)
		return ERR_PTR(-ENOMEM);
	process->user = get_user_for_new_process();
	err = PTR_ERR_OR_ZERO(process->user);
	if (err)
		goto err_free_process;
	undo_table = aqs_pin_page(undo_table_address, &process->pinned_page);
	err = PTR_ERR_OR_ZERO(undo_table);
	if (err)
		goto err_put_user;

	process->undo_table = undo_table;
	process->undo_table_address = undo_table_address;
	process->own_lock_group = aqs_get_current_lock_group();
	process->signal = current->signal;
	process->pid = get_pid(task_tgid(current));
	process->mm = current->mm;
	mmgrab(process->mm);
	refcount_set(&process->refs, 1);
	mutex_init(&process->threads_lock);
	INIT_LIST_HEAD(&process->threads);
	xa_init_flags(&process->scan_entries, XA_FLAGS_ACCOUNT);
	mutex_init(&process->join_lock);
	mutex_init(&process->readers_lock);
	INIT_LIST_HEAD(&process->readers);
	spin_lock_init(&process->free_list_lock);
	return process;

err_put_user:
	aqs_user_put(process->user);
err_free_process:
	kfree(process);
	return ERR_PTR(err);
}

/*
 * Returns the caller's process or an error pointer.  The caller needs no reference, because
 * its process cannot die while it runs.
 */
static struct aqs_process *find_or_create_process(u64 undo_table_address)
{
	struct aqs_process *process = aqs_find_process(current);
	struct aqs_process *new_process;
	int err;

	if (process)
		return process;
	new_process = alloc_process(undo_table_address);
	if (IS_ERR(new_process))
		return new_process;

	err = aqs_scan_set_join(new_process, AQS_MM_SCAN_INDEX, aqs_mm_tag(current->mm));
	process = err ? ERR_PTR(err) : aqs_registry_add_process(new_process);
	if (process != new_process) {
		aqs_scan_set_leave_all(new_process);
		aqs_process_put(new_process);
	}
	return process;
}

static void init_thread_state(struct aqs_thread *thread, struct aqs_process *process)
{
	int slot;

	thread->task = get_task_struct(current);
	thread->process = process;
	refcount_inc(&process->refs);
	refcount_set(&thread->refs, 1);
	rcuwait_init(&thread->sleep);
	mutex_init(&thread->owner_waiters_lock);
	INIT_LIST_HEAD(&thread->reader_link);
	INIT_LIST_HEAD(&thread->owner_waiters);
	spin_lock_init(&thread->history_lock);
	INIT_LIST_HEAD(&thread->memberships);
	for (slot = 0; slot < AQS_WAIT_SLOTS; slot++) {
		thread->waiters[slot].thread = thread;
		INIT_LIST_HEAD(&thread->waiters[slot].cond_link);
		INIT_LIST_HEAD(&thread->waiters[slot].holder_link);
	}
	memset(thread->page, 0, AQS_PAGE_SIZE);
	WRITE_ONCE(thread->page->undo_table, process->undo_table_address);
	WRITE_ONCE(thread->page->own_lock_group, process->own_lock_group);
	WRITE_ONCE(thread->page->reader_group, process->own_lock_group);
}

/*
 * A vfork() child uses its parent's thread-local variables, including the pointer to the thread
 * page.  So that neither acts through the other's page, the child's is never active, and
 * probe_process_fork() deactivates the parent's.  Each then attaches again before it acts.
 */
static void activate_thread_page(struct aqs_thread *self)
{
	if (!current->vfork_done)
		WRITE_ONCE(self->page->active_id, self->id);
}

/* Takes a page from the free list.  If there is none, tells the caller what it has to map. */
static int reuse_thread_page(struct aqs_attach __user *user_arg, struct aqs_attach *arg)
{
	struct aqs_process *process = aqs_find_process(current);
	u64 address;

	if (!aqs_pop_free_thread_page(&address)) {
		arg->thread_page = address;
		return put_user(address, &user_arg->thread_page);
	}
	return put_user(process ? process->undo_table_address : 0, &user_arg->undo_table) ?:
		       -ENOENT;
}

static int attach_thread(struct aqs_thread *thread, struct aqs_attach __user *user_arg,
			 struct aqs_attach *arg)
{
	struct aqs_process *process;
	int err;

	if (!arg->thread_page) {
		err = reuse_thread_page(user_arg, arg);
		if (err)
			return err;
	}
	thread->page_user_address = arg->thread_page;
	thread->page = aqs_pin_page(arg->thread_page, &thread->pinned_page);
	if (IS_ERR(thread->page))
		return PTR_ERR(thread->page);

	process = find_or_create_process(arg->undo_table);
	if (IS_ERR(process)) {
		aqs_unpin_page(current->mm, thread->pinned_page);
		return PTR_ERR(process);
	}
	init_thread_state(thread, process);
	aqs_registry_add_thread(thread, current->vfork_done ? 0 : arg->parent);
	activate_thread_page(thread);
	return 0;
}

int aqs_ioctl_attach(struct aqs_attach __user *user_arg)
{
	struct aqs_thread *thread;
	struct aqs_attach arg;
	int err;

	if (copy_from_user(&arg, user_arg, sizeof(arg)))
		return -EFAULT;
	if (arg.abi != AQS_ABI_VERSION)
		return -EPROTO;
	if (arg.reserved)
		return -EINVAL;

	thread = aqs_find_thread(current);
	if (thread) {
		activate_thread_page(thread);
		return put_user(thread->page_user_address, &user_arg->thread_page) ?: -EEXIST;
	}

	thread = kzalloc(sizeof(*thread), GFP_KERNEL_ACCOUNT);
	if (!thread)
		return -ENOMEM;
	err = attach_thread(thread, user_arg, &arg);
	if (err)
		kfree(thread);
	return err;
}
