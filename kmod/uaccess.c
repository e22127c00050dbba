// SPDX-License-Identifier: GPL-2.0-only
/* Faulting in and pinning user memory. */
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>

#include "module.h"

/*
 * If @err is -EFAULT, faults in @size bytes at @address for writing.  Returns true if it
 * did so, in which case the caller should retry.  The caller must hold no module lock.
 */
bool aqs_fixup_fault(int err, u64 address, size_t size)
{
	if (err != -EFAULT || fatal_signal_pending(current))
		return false;
	cond_resched();
	return access_ok(u64_to_user_ptr(address), size) &&
	       !fault_in_safe_writeable(u64_to_user_ptr(untagged_addr(address)), size);
}

/*
 * Pins the thread page or undo table at @address, and returns its kernel address or an error
 * pointer.  These pages are the caller's own anonymous memory, so that they are charged to its
 * cgroup and fork() can wipe them.  The pin keeps one readable after an munmap() or a death.
 *
 * RLIMIT_MEMLOCK does not apply.  A thread pins one page, which is less than its kernel stack,
 * so the limits on tasks already bound the total.
 */
void *aqs_pin_page(u64 address, struct page **page)
{
	if (!IS_ALIGNED(address, AQS_PAGE_SIZE))
		return ERR_PTR(-EINVAL);
	if (pin_user_pages_fast(address, 1, FOLL_WRITE | FOLL_LONGTERM, page) != 1)
		return ERR_PTR(-EFAULT);
	if (!PageAnon(*page)) {
		unpin_user_page(*page);
		return ERR_PTR(-EFAULT);
	}
	atomic64_inc(&current->mm->pinned_vm);
	return page_address(*page) + offset_in_page(address);
}

void aqs_unpin_page(struct mm_struct *mm, struct page *page)
{
	atomic64_dec(&mm->pinned_vm);
	unpin_user_page(page);
}
