// SPDX-License-Identifier: MIT
/* A thread's identity, its thread page and its interrupt flag. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "thread.h"

/* Every thread starts with this read-only area, whose active_id is 0. */
static const struct aqs_thread_area unattached_area;

thread_local struct aqs_thread_page *aqs_internal_thread_page =
	(struct aqs_thread_page *)&unattached_area.page;

/* A copy of the thread's id that survives a fork, which zeroes the thread page. */
static thread_local aqs_thread_t saved_thread_id;

/* The interrupt flag, for as long as the thread cannot attach. */
static thread_local __u32 unattached_interrupt;

/*
 * The memory that a vfork child of this thread mapped for itself, in the shared address space.  It
 * is reused and never unmapped, because another copy of the library may still point to it.
 */
static thread_local void *vfork_child_areas;

constexpr size_t BOTH_AREAS_SIZE = sizeof(struct aqs_thread_area) + sizeof(struct aqs_process_area);

/*
 * Map new pages that read as zeroes in a child, even one that was forked by a raw system call.
 * They replace those at @address, unless that is null.  They are populated because a page fault can
 * wait for another thread's mprotect(), which a try call must not do.
 */
static void *map_wipe_on_fork(void *address, size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | (address ? MAP_FIXED : 0);
	void *memory = mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	if (memory == MAP_FAILED)
		return nullptr;
	if (!madvise(memory, size, MADV_WIPEONFORK))
		return memory;
	if (!address)
		munmap(memory, size);
	return nullptr;
}

/* Attach with a new thread area, and with a new process area unless @arg already has one. */
static int attach_with_new_area(struct aqs_attach *arg)
{
	size_t size = arg->undo_table ? sizeof(struct aqs_thread_area) : BOTH_AREAS_SIZE;
	struct aqs_thread_area *area = map_wipe_on_fork(vfork_child_areas, size);
	int ret;

	if (!area)
		return -ENOMEM;
	arg->thread_page = to_address(area);
	arg->undo_table = arg->undo_table ?: to_address(area + 1);
	ret = aqs_call_device(AQS_IOC_ATTACH, arg);
	if (!ret)
		vfork_child_areas = !area->page.active_id && size == BOTH_AREAS_SIZE ? area :
										       nullptr;
	else if (area != vfork_child_areas)
		munmap(area, size);
	return ret;
}

/*
 * The module returns the thread's page if it has one, which is so for a second copy of the library
 * and after vfork().  Otherwise it offers the page of an exited thread, so pages need no destructor.
 *
 * A vfork child shares this thread's variables but is a thread of its own.  The module leaves the
 * active_id of both at 0 meanwhile, so each of them comes here before it uses a page.
 */
static int attach_thread(void)
{
	/* NOLINTBEGIN(clang-analyzer-core.N*): the analyzer does not see the module fill in @arg. */
	struct aqs_attach arg = { .parent = saved_thread_id, .abi = AQS_ABI_VERSION };
	int ret = aqs_call_device(AQS_IOC_ATTACH, &arg);
	struct aqs_thread_area *area = (struct aqs_thread_area *)(uintptr_t)arg.thread_page;

	if (!ret)
		memset(&area->state, 0, sizeof(area->state));
	if (ret == -ENOENT)
		ret = attach_with_new_area(&arg);
	if (ret && ret != -EEXIST)
		return -ret;

	aqs_internal_thread_page = (struct aqs_thread_page *)(uintptr_t)arg.thread_page;
	if (!aqs_internal_thread_page->active_id)
		return 0;
	saved_thread_id = aqs_internal_thread_page->id;
	/* The program may install a seccomp filter after aqs_init(), so fill the cache now. */
	aqs_get_descriptor(aqs_internal_thread_page);
	/* Take the device page's fault now, and not in a try call.  A fork does not copy its entry. */
	(void)aqs_get_death_count();
	if (exchange_seq_cst(&unattached_interrupt, 0))
		store_relaxed(&aqs_internal_thread_page->interrupt, 1);
	return 0;
	/* NOLINTEND(clang-analyzer-core.N*) */
}

/* Signals are blocked so that no handler runs while the thread is partly attached. */
int aqs_ensure_attached_slow(void)
{
	int saved_errno = errno, rc;
	sigset_t all_signals, saved_mask;

	sigfillset(&all_signals);
	pthread_sigmask(SIG_SETMASK, &all_signals, &saved_mask);
	rc = aqs_internal_thread_page->active_id ? 0 : attach_thread();
	pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
	errno = saved_errno;
	return rc;
}

int aqs_call_device_attached(unsigned long request, const void *arg)
{
	int rc = aqs_ensure_attached();

	return rc ? -rc : aqs_call_device(request, arg);
}

/*
 * Attach at once, so that the child inherits the forking thread's holds before another of its
 * threads can find their owner dead.  After a failure, the thread's next call tries again.
 */
static void attach_fork_child(void)
{
	if (saved_thread_id)
		(void)aqs_ensure_attached();
}

[[gnu::constructor]] static void register_fork_handler(void)
{
	pthread_atfork(nullptr, nullptr, attach_fork_child);
}

/* The thread's id is random, and adding multiples of the golden ratio repeats no result early. */
__u32 aqs_generate_object_id(void)
{
	__u64 count = ++aqs_get_thread_state()->generated_id_count;
	__u64 seed = aqs_internal_thread_page->id;

	/* Forked threads share the upper half of their ids, so the lower half is mixed in. */
	return ((seed << 32 ^ seed) + count * 0x9e3779b97f4a7c15) >> 32 ?: 1;
}

int aqs_init(void)
{
	return aqs_ensure_attached();
}

aqs_thread_t aqs_self(void)
{
	return aqs_ensure_attached() ? 0 : aqs_internal_thread_page->id;
}

int aqs_interrupt(aqs_thread_t thread)
{
	return -aqs_call_device(AQS_IOC_INTERRUPT, &thread);
}

static __u32 *get_interrupt_flag(void)
{
	return aqs_ensure_attached() ? &unattached_interrupt : &aqs_internal_thread_page->interrupt;
}

void aqs_interrupt_self(void)
{
	store_relaxed(get_interrupt_flag(), 1);
}

bool aqs_is_interrupted(void)
{
	return load_seq_cst(get_interrupt_flag());
}

bool aqs_clear_interrupt(void)
{
	return aqs_is_interrupted() && exchange_seq_cst(get_interrupt_flag(), 0);
}
