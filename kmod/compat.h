/* SPDX-License-Identifier: GPL-2.0-only */
/* The differences between supported kernels.  No other file tests the kernel's version. */
#ifndef AQS_COMPAT_H
#define AQS_COMPAT_H

#include <linux/capability.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/rcupdate.h>
#include <linux/sched.h>
#include <linux/sched/coredump.h>
#include <linux/version.h>

#include "module.h"

/*
 * aqs_dumpability_allows_access() returns whether @remote is dumpable, or the caller has
 * CAP_SYS_PTRACE in the user namespace in which @remote called exec.  Linux 7.2 moved both
 * fields from the address space to task->exec_state, whose accessors are not exported.
 */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 2, 0)
#include <linux/sched/exec_state.h>

static inline bool aqs_dumpability_allows_access(const struct aqs_remote *remote)
{
	const struct task_exec_state *state;
	bool allowed;

	rcu_read_lock();
	state = rcu_dereference(remote->task->exec_state);
	allowed = state && (READ_ONCE(state->dumpable) == TASK_DUMPABLE_OWNER ||
			    ns_capable_noaudit(state->user_ns, CAP_SYS_PTRACE));
	rcu_read_unlock();
	return allowed;
}

static inline bool aqs_thread_is_dumpable(const struct aqs_thread *thread)
{
	const struct task_exec_state *state;
	bool is_dumpable;

	rcu_read_lock();
	state = rcu_dereference(thread->task->exec_state);
	is_dumpable = state && READ_ONCE(state->dumpable) == TASK_DUMPABLE_OWNER;
	rcu_read_unlock();
	return is_dumpable;
}
#else
static inline bool aqs_dumpability_allows_access(const struct aqs_remote *remote)
{
	struct mm_struct *mm = remote->mm;

	return get_dumpable(mm) == SUID_DUMP_USER ||
	       ns_capable_noaudit(mm->user_ns, CAP_SYS_PTRACE);
}

static inline bool aqs_thread_is_dumpable(const struct aqs_thread *thread)
{
	return get_dumpable(thread->process->mm) == SUID_DUMP_USER;
}
#endif

/*
 * The probe of the sched_process_exit tracepoint, which has a second argument from Linux 6.16.
 * With control-flow integrity, calling a probe of the wrong type is an oops.
 */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 16, 0)
static inline void aqs_probe_process_exit(void *data, struct task_struct *task, bool group_dead)
{
	aqs_handle_task_exit(task);
}
#else
static inline void aqs_probe_process_exit(void *data, struct task_struct *task)
{
	aqs_handle_task_exit(task);
}
#endif

/* Returns a reference to the page at @address in @mm, or NULL.  @gup_flags are FOLL_* flags. */
static inline struct page *aqs_get_remote_page(struct mm_struct *mm, unsigned long address,
					       unsigned int gup_flags)
{
	struct page *page;
	long nr_pages;

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 5, 0)
	nr_pages = get_user_pages_remote(mm, address, 1, gup_flags, &page, NULL);
#else
	nr_pages = get_user_pages_remote(mm, address, 1, gup_flags, &page, NULL, NULL);
#endif
	return nr_pages == 1 ? page : NULL;
}

/* From Linux 6.3, a VMA's flags can be changed only through accessors. */
static inline void aqs_clear_vm_flags(struct vm_area_struct *vma, unsigned long flags)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
	vm_flags_clear(vma, flags);
#else
	vma->vm_flags &= ~flags;
#endif
}

/* Returns the offset of @folio in its file.  Before Linux 6.7, hugetlbfs counts in huge pages. */
static inline u64 aqs_get_folio_pos(struct folio *folio)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)
	if (folio_test_hugetlb(folio))
		return (u64)folio->index * folio_size(folio);
#endif
	return folio_pos(folio);
}

#endif /* AQS_COMPAT_H */
