// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reading another process for inspection, without its cooperation.
 *
 * The task may call exec at any time, possibly of a privileged program.  Therefore every
 * read is followed by a check that the task still has the address space that it attached with.
 */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "compat.h"
#include "module.h"

/* A process can keep the locks of its own address space and files busy for as long as it likes. */
#define LOCK_TIMEOUT_MS 500

/* Returns a copy of @remote that has references of its own. */
struct aqs_remote aqs_remote_copy(const struct aqs_remote *remote)
{
	if (remote->process)
		refcount_inc(&remote->process->refs);
	mmgrab(remote->mm);
	get_task_struct(remote->task);
	return *remote;
}

static struct aqs_remote get_remote(struct aqs_process *process, struct task_struct *task)
{
	struct aqs_remote remote = { .process = process, .mm = process->mm, .task = task };

	return aqs_remote_copy(&remote);
}

/* Completes @remote, which has only a task.  A task can poll a descriptor without attaching. */
void aqs_remote_find_process(struct aqs_remote *remote)
{
	struct aqs_process *process;

	remote->mm = get_task_mm(remote->task);
	if (!remote->mm)
		return;
	mmgrab(remote->mm);
	mmput_async(remote->mm);

	rcu_read_lock();
	process = aqs_find_process(remote->task);
	if (process && refcount_inc_not_zero(&process->refs))
		remote->process = process;
	rcu_read_unlock();
}

struct aqs_remote aqs_remote_get_thread(const struct aqs_thread *thread)
{
	return get_remote(thread->process, thread->task);
}

/*
 * Returns any task of @process, attached or not, because all the attached ones may have
 * exited.  The result is empty if no task uses the process's address space any more.
 */
struct aqs_remote aqs_remote_get_process(struct aqs_process *process)
{
	struct task_struct *leader, *task;
	struct aqs_remote remote = {};

	rcu_read_lock();
	leader = pid_task(process->pid, PIDTYPE_TGID);
	if (leader) {
		for_each_thread(leader, task) {
			/* The pointer is only compared, and is checked again after each read. */
			if (data_race(task->mm) == process->mm) {
				remote = get_remote(process, task);
				break;
			}
		}
	}
	rcu_read_unlock();
	return remote;
}

void aqs_remote_put(const struct aqs_remote *remote)
{
	if (!remote->task)
		return;
	put_task_struct(remote->task);
	if (remote->mm)
		mmdrop(remote->mm);
	if (remote->process)
		aqs_process_put(remote->process);
}

/* Returns whether the task has neither exited nor called exec, which validates earlier reads. */
bool aqs_remote_is_live(const struct aqs_remote *remote)
{
	smp_rmb(); /* exec replaces the address space before it changes the credentials. */
	return remote->mm && data_race(remote->task->mm) == remote->mm;
}

/* Returns whether @target has only the caller's ids, and no capability that the caller lacks. */
static bool has_no_more_privilege(const struct cred *target)
{
	const struct cred *caller = current_cred();

	return uid_eq(caller->fsuid, target->uid) && uid_eq(caller->fsuid, target->euid) &&
	       uid_eq(caller->fsuid, target->suid) && gid_eq(caller->fsgid, target->gid) &&
	       gid_eq(caller->fsgid, target->egid) && gid_eq(caller->fsgid, target->sgid) &&
	       caller->user_ns == target->user_ns &&
	       cap_issubset(target->cap_permitted, caller->cap_effective);
}

/*
 * Returns whether the caller could read the task's /proc/PID/maps: the task has a PID in the
 * caller's namespace, and passes the checks of ptrace_may_access().  Those are repeated here
 * because that function is not exported.  The security_ptrace_access_check() hook is not
 * exported either, so a security module cannot deny the access.
 */
bool aqs_remote_is_visible(const struct aqs_remote *remote)
{
	const struct cred *target;
	bool allowed;

	if (!remote->mm || !task_pid_vnr(remote->task))
		return false;
	if (same_thread_group(current, remote->task))
		return true;

	target = get_task_cred(remote->task);
	allowed = has_no_more_privilege(target) ||
		  ns_capable_noaudit(target->user_ns, CAP_SYS_PTRACE);
	put_cred(target);
	smp_rmb(); /* commit_creds() makes a task undumpable before it drops privileges. */
	return allowed && aqs_dumpability_allows_access(remote) && aqs_remote_is_live(remote);
}

/* Sleeps between two attempts to take a lock.  Returns false if the caller must stop trying. */
static bool sleep_before_retry(unsigned long start_jiffies)
{
	schedule_timeout_killable(1);
	return !fatal_signal_pending(current) &&
	       time_before(jiffies, start_jiffies + msecs_to_jiffies(LOCK_TIMEOUT_MS));
}

/* Takes a reference to the mappings of @mm and locks them for reading, or returns false. */
static bool lock_remote_mm(struct mm_struct *mm)
{
	unsigned long start_jiffies = jiffies;

	if (!mmget_not_zero(mm))
		return false;
	while (!mmap_read_trylock(mm)) {
		if (!sleep_before_retry(start_jiffies)) {
			mmput_async(mm);
			return false;
		}
	}
	return true;
}

static void unlock_remote_mm(struct mm_struct *mm)
{
	mmap_read_unlock(mm);
	mmput_async(mm);
}

/*
 * Any user can run a FUSE server that never completes a page fault.  userfaultfd needs no such
 * test, because it fails a fault that cannot drop the mmap lock.
 */
static bool is_safe_to_fault(const struct vm_area_struct *vma)
{
	return !vma->vm_file || file_inode(vma->vm_file)->i_sb->s_magic != FUSE_SUPER_MAGIC;
}

static bool copy_from_locked_mm(struct mm_struct *mm, u64 address, void *buffer, size_t size)
{
	while (size) {
		size_t length = min_t(size_t, size, PAGE_SIZE - offset_in_page(address));
		struct vm_area_struct *vma = vma_lookup(mm, address);
		struct page *page;

		if (!vma)
			return false;
		page = aqs_get_remote_page(mm, address, is_safe_to_fault(vma) ? 0 : FOLL_NOFAULT);
		if (!page)
			return false;
		memcpy(buffer, page_address(page) + offset_in_page(address), length);
		put_page(page);
		address += length;
		buffer += length;
		size -= length;
	}
	return true;
}

/*
 * Copies @size bytes from @address in @remote to @buffer.  This may fault, so the caller must
 * hold no module lock.  Returns false if the memory is not readable, or if @remote has exited.
 */
bool aqs_remote_read(const struct aqs_remote *remote, u64 address, void *buffer, int size)
{
	struct mm_struct *mm = remote->mm;
	bool copied;

	if (!lock_remote_mm(mm))
		return false;
	copied = copy_from_locked_mm(mm, untagged_addr(address), buffer, size);
	unlock_remote_mm(mm);
	return copied && aqs_remote_is_live(remote);
}

/* Fills in @key for the object at @address in @remote.  Returns false if that is not mapped. */
bool aqs_remote_get_key(const struct aqs_remote *remote, u64 address, enum aqs_queue_kind kind,
			struct aqs_key *key)
{
	struct mm_struct *mm = remote->mm;
	struct vm_area_struct *vma;
	bool is_mapped;

	if (!IS_ALIGNED(address, 8) || !lock_remote_mm(mm))
		return false;
	address = untagged_addr(address);
	vma = vma_lookup(mm, address);
	is_mapped = vma && aqs_init_key(key, vma, address, kind);
	unlock_remote_mm(mm);
	return is_mapped;
}

/* Returns a reference to the file of the shared @key if @mm maps it at @address, or NULL. */
static struct file *get_mapped_file(struct mm_struct *mm, u64 address, const struct aqs_key *key)
{
	struct vm_area_struct *vma;
	struct file *file = NULL;

	if (!lock_remote_mm(mm))
		return NULL;
	vma = vma_lookup(mm, address);
	if (vma && aqs_vma_maps_key(vma, address, key))
		file = get_file(vma->vm_file);
	unlock_remote_mm(mm);
	return file;
}

struct mapping_visit {
	aqs_mapping_visitor_t *visit;
	u64 address;
	void *arg;
};

static int visit_mapping_process(struct aqs_process *process, u32 index, void *arg)
{
	const struct mapping_visit *mapping = arg;

	return mapping->visit(process, mapping->address, mapping->arg);
}

/*
 * The functions behind vma_interval_tree_foreach() are not exported, so this visits every
 * mapping of the file and tests the range itself.
 */
static void visit_file_mappings(struct address_space *mapping, u64 file_offset,
				struct mapping_visit *state)
{
	unsigned long start_jiffies = jiffies;
	struct rb_node *node;

	while (!i_mmap_trylock_read(mapping))
		if (!sleep_before_retry(start_jiffies))
			return;
	for (node = rb_first_cached(&mapping->i_mmap); node && !fatal_signal_pending(current);
	     node = rb_next(node)) {
		struct vm_area_struct *vma = rb_entry(node, struct vm_area_struct, shared.rb);
		u64 offset = file_offset - ((u64)vma->vm_pgoff << PAGE_SHIFT);

		state->address = vma->vm_start + offset;
		/* VM_SHARED is set only if the file was opened for writing. */
		if ((data_race(vma->vm_flags) & VM_SHARED) &&
		    offset < vma->vm_end - vma->vm_start &&
		    aqs_scan_set_visit(aqs_mm_tag(vma->vm_mm), visit_mapping_process, state))
			break;
		cond_resched();
	}
	i_mmap_unlock_read(mapping);
}

/*
 * Calls @visit with the address of each mapping of the object at @key in each live process,
 * until it returns non-zero.  @remote must map the object at @address.
 */
void aqs_visit_mappings(const struct aqs_remote *remote, u64 address, const struct aqs_key *key,
			aqs_mapping_visitor_t *visit, void *arg)
{
	struct mapping_visit state = { .visit = visit, .address = key->offset, .arg = arg };
	struct file *file;

	if (!key->shared) {
		aqs_scan_set_visit(aqs_mm_tag(key->space), visit_mapping_process, &state);
		return;
	}
	file = get_mapped_file(remote->mm, untagged_addr(address), key);
	if (!file)
		return;
	visit_file_mappings(file->f_mapping, key->offset, &state);
	fput(file);
}
