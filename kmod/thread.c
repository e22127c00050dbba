// SPDX-License-Identifier: GPL-2.0-only
/*
 * The registry of attached threads and their processes.
 *
 * attach.c creates the entries.  Once an entry is marked dead, a lookup by task no longer
 * finds it.  Its reaper in exit.c then removes it and drops the initial reference.
 */
#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "module.h"

/*
 * Changing the tables below requires this lock, and RCU suffices to search them.  All users
 * share it, so it is a spinlock: its holder cannot be preempted and then throttled.
 */
static DEFINE_SPINLOCK(registry_lock);

static DEFINE_HASHTABLE(threads_by_task, 12);
static DEFINE_HASHTABLE(threads_by_id, 12);
static DEFINE_HASHTABLE(processes_by_signal, 10);

/*
 * User space combines the death count with its cache keys, so each step changes many bits.  The step
 * is odd and the count has 64 bits, so no user can make it return to an earlier value.
 */
#define DEATH_COUNT_STEP 0x9e3779b97f4a7c15ULL

/* The page that user space maps.  It is NULL if deaths cannot be counted in time; see probe.c. */
struct aqs_device_page *aqs_device_page;

/* Invalidates all that user space has cached about live holders.  This is a full barrier. */
void aqs_count_death(void)
{
	u64 count;

	if (!aqs_device_page)
		return;
	do {
		count = READ_ONCE(aqs_device_page->death_count);
	} while (cmpxchg(&aqs_device_page->death_count, count, count + DEATH_COUNT_STEP) != count);
}

/*
 * Returns the thread of @task, or NULL if it has not attached.  @task must be current, so
 * that the thread cannot die and the caller needs no reference.
 */
struct aqs_thread *aqs_find_thread(const struct task_struct *task)
{
	struct aqs_thread *thread;

	rcu_read_lock();
	hash_for_each_possible_rcu(threads_by_task, thread, by_task, (unsigned long)task)
		if (thread->task == task && !READ_ONCE(thread->dead))
			break;
	rcu_read_unlock();
	return thread;
}

/*
 * Returns the process of @task, or NULL, without taking a reference.  The caller must be
 * in an RCU read-side critical section, unless @task is current and is not exiting.
 */
struct aqs_process *aqs_find_process(const struct task_struct *task)
{
	const struct signal_struct *signal = task->signal;
	struct aqs_process *process;

	rcu_read_lock();
	hash_for_each_possible_rcu(processes_by_signal, process, by_signal, (unsigned long)signal)
		if (process->signal == signal && !READ_ONCE(process->dead))
			break;
	rcu_read_unlock();
	return process;
}

/* Returns a reference to the thread with @id, or NULL.  It may be dead but not yet reaped. */
struct aqs_thread *aqs_thread_get_by_id(u64 id)
{
	struct aqs_thread *thread;

	rcu_read_lock();
	hash_for_each_possible_rcu(threads_by_id, thread, by_id, id)
		if (thread->id == id && refcount_inc_not_zero(&thread->refs))
			break;
	rcu_read_unlock();
	return thread;
}

/*
 * Returns true as soon as @thread can run no more user code.  That can be before the probes in
 * probe.c run, and is before pthread_join() returns.  The thread's last stores are then visible,
 * for which this may interrupt its CPU.
 */
bool aqs_thread_is_dead(const struct aqs_thread *thread)
{
	/* Pairs with the cmpxchg() in aqs_handle_thread_exit(). */
	if (smp_load_acquire(&thread->dead)) {
		/* The caller may report the death, which must not precede the count's change. */
		if (!smp_load_acquire(&thread->death_published))
			aqs_count_death();
		return true;
	}
	if (!aqs_task_has_left_mm(thread->task, thread->process->mm))
		return false;
	aqs_fence_thread(thread);
	return true;
}

/* Returns whether @thread is alive.  If it is, its death will change the death count. */
bool aqs_subscribe_to_death(struct aqs_thread *thread)
{
	/* Pairs with the cmpxchg() in aqs_handle_thread_exit(). */
	smp_store_mb(thread->has_subscriber, true);
	return !aqs_thread_is_dead(thread);
}

/*
 * Returns whether @process has exited or called exec.  The exec probe runs late, after the
 * descriptors have been closed, so this also looks for a new address space.
 */
bool aqs_process_is_dead(const struct aqs_process *process)
{
	return READ_ONCE(process->dead) || aqs_process_has_new_mm(process);
}

static void free_counters(struct aqs_process *process)
{
	struct aqs_counter_entry *entry, *next;
	int i;

	for (i = 0; i < ARRAY_SIZE(process->counters); i++) {
		for (entry = process->counters[i]; entry; entry = next) {
			next = entry->next;
			kfree(entry);
		}
	}
}

void aqs_process_put(struct aqs_process *process)
{
	if (!refcount_dec_and_test(&process->refs))
		return;
	spin_lock(&registry_lock);
	hlist_del_init(&process->user_node);
	spin_unlock(&registry_lock);
	free_counters(process);
	aqs_unpin_page(process->mm, process->pinned_page);
	mmdrop(process->mm);
	put_pid(process->pid);
	aqs_user_put(process->user);
	kfree_rcu(process, rcu);
}

/*
 * Returns a reference to the process of @user after @prev, or to the first if @prev is NULL.
 * Drops the caller's reference to @prev, which has kept @prev on the list until now.
 */
struct aqs_process *aqs_process_get_next(struct aqs_user *user, struct aqs_process *prev)
{
	struct aqs_process *process;

	spin_lock(&registry_lock);
	process = hlist_entry_safe(prev ? prev->user_node.next : user->processes.first,
				   struct aqs_process, user_node);
	hlist_for_each_entry_from(process, user_node)
		if (refcount_inc_not_zero(&process->refs))
			break;
	spin_unlock(&registry_lock);
	if (prev)
		aqs_process_put(prev);
	return process;
}

/*
 * Makes the page of a dead thread available to a new thread.  This must wait for the last
 * reference, because the holder of a reference may still set a flag in the page.
 */
static void push_free_thread_page(const struct aqs_thread *thread)
{
	struct aqs_process *process = thread->process;

	memset(thread->page, 0, offsetof(struct aqs_thread_page, records));
	spin_lock(&process->free_list_lock);
	WRITE_ONCE(thread->page->next_free, process->free_list);
	process->free_list = thread->page_user_address;
	spin_unlock(&process->free_list_lock);
}

/*
 * Takes a page from the calling process's free list and stores its user address in
 * *@address.  Returns 0 or -ENOENT.  The module keeps this list because user space cannot
 * know when the module has stopped using a dead thread's page.
 */
int aqs_pop_free_thread_page(u64 *address)
{
	struct aqs_process *process = aqs_find_process(current);
	struct aqs_thread_page __user *page;
	u64 next;
	int err;

	if (!process)
		return -ENOENT;
	do {
		spin_lock(&process->free_list_lock);
		*address = process->free_list;
		page = u64_to_user_ptr(*address);
		err = page ? aqs_nofault(get_user(next, &page->next_free)) : -ENOENT;
		if (!err)
			process->free_list = next;
		spin_unlock(&process->free_list_lock);
	} while (aqs_fixup_fault(err, *address, AQS_PAGE_SIZE));
	return err ? -ENOENT : 0;
}

/* Drops a reference to @thread, which may be NULL. */
void aqs_thread_put(struct aqs_thread *thread)
{
	if (!thread || !refcount_dec_and_test(&thread->refs))
		return;
	push_free_thread_page(thread);
	aqs_unpin_page(thread->process->mm, thread->pinned_page);
	put_task_struct(thread->task);
	aqs_process_put(thread->process);
	kfree_rcu(thread, rcu);
}

/*
 * Registers @new_process for the calling task and returns it.  If another thread has
 * registered the process first, returns that entry and leaves @new_process unchanged.
 */
struct aqs_process *aqs_registry_add_process(struct aqs_process *new_process)
{
	struct aqs_process *process;

	spin_lock(&registry_lock);
	process = aqs_find_process(current);
	if (!process) {
		process = new_process;
		memset(process->undo_table, 0, AQS_PAGE_SIZE);
		hlist_add_head(&process->user_node, &process->user->processes);
		hash_add_rcu(processes_by_signal, &process->by_signal,
			     (unsigned long)process->signal);
	}
	spin_unlock(&registry_lock);
	return process;
}

/* Returns an unused random id.  It has the fork id of @parent_id, unless that is 0. */
static u64 generate_thread_id(u64 parent_id)
{
	struct aqs_thread *other;
	u64 id;

	lockdep_assert_held(&registry_lock);
	do {
		id = aqs_get_random_thread_id();
		if (parent_id)
			id = (u64)AQS_FORK_ID(parent_id) << 32 | lower_32_bits(id);
		hash_for_each_possible(threads_by_id, other, by_id, id)
			if (other->id == id)
				break;
	} while (other || !id || id == parent_id);
	return id;
}

/* Gives @thread an id and registers it.  @parent_id is the thread that forked it, or 0. */
void aqs_registry_add_thread(struct aqs_thread *thread, u64 parent_id)
{
	spin_lock(&registry_lock);
	thread->id = generate_thread_id(parent_id);
	WRITE_ONCE(thread->page->id, thread->id);
	hash_add_rcu(threads_by_task, &thread->by_task, (unsigned long)thread->task);
	hash_add_rcu(threads_by_id, &thread->by_id, thread->id);
	if (parent_id)
		WRITE_ONCE(thread->process->fork_child_id, thread->id);
	spin_unlock(&registry_lock);

	mutex_lock(&thread->process->threads_lock);
	list_add_tail(&thread->process_link, &thread->process->threads);
	mutex_unlock(&thread->process->threads_lock);
}

void aqs_registry_remove_process(struct aqs_process *process)
{
	spin_lock(&registry_lock);
	hash_del_rcu(&process->by_signal);
	spin_unlock(&registry_lock);
}

void aqs_registry_remove_thread(struct aqs_thread *thread)
{
	spin_lock(&registry_lock);
	hash_del_rcu(&thread->by_task);
	hash_del_rcu(&thread->by_id);
	spin_unlock(&registry_lock);

	mutex_lock(&thread->process->threads_lock);
	list_del(&thread->process_link);
	mutex_unlock(&thread->process->threads_lock);
}
