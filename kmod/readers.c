// SPDX-License-Identifier: GPL-2.0-only
/*
 * The holder scan for read locks.
 *
 * A thread records each read hold in its thread page.  The reader count in the lock is only a
 * cache of those records: it is too high after a reader has died, and readers of a biased lock
 * do not update it.  A scan finds the live readers from their records.
 *
 * Idle threads must not make a scan slower.  Therefore a thread may begin a read hold only while
 * it is registered in its process's list of readers, and a scan prunes it from the list if it is
 * asleep and has no record:
 *
 *   reader, in user space		scanner, under readers_lock
 *
 *   store the record			page->reader_registered = 0
 *   [a context switch is a barrier]	smp_mb()			(F)
 *   if (!page->reader_registered)	if (it is asleep and has no record)
 *	clear the record			unlink it
 *	AQS_IOC_REGISTER_READER
 *
 * If the reader went to sleep after its store, the scanner sees the record.  If it went to
 * sleep before the store, it sees the cleared flag when it runs again.  Registering takes
 * readers_lock, so the reader then sees every change that earlier scanners made to a lock.
 */
#include <linux/cpumask.h>
#include <linux/sched/signal.h>

#include "module.h"

struct reader_scan {
	const struct aqs_scan_target *target;
	aqs_reader_visitor_t *visit;
	void *arg;
};

/* A process joins the scan set of a group under the group's own number as the index. */
static int join_lock_group(struct aqs_process *process, u32 group)
{
	int err;

	lockdep_assert_held(&process->join_lock);
	if (xa_load(&process->scan_entries, group))
		return 0;
	if (process->nr_lock_groups == AQS_MAX_LOCK_GROUPS)
		return -EOVERFLOW;
	err = aqs_scan_set_join(process, group, aqs_lock_group_tag(group));
	process->nr_lock_groups += !err;
	return err;
}

int aqs_ioctl_register_reader(struct aqs_thread *self, u32 group)
{
	struct aqs_process *process = self->process;
	int err;

	if (!(group & AQS_LOCK_GROUP_VALID))
		return -EINVAL;
	/*
	 * Replacing an entry could hide the process from a scan in progress, so two threads must
	 * not join one group at once.
	 */
	if (mutex_lock_killable(&process->join_lock))
		return -EINTR;
	err = join_lock_group(process, process->own_lock_group) ?: join_lock_group(process, group);
	mutex_unlock(&process->join_lock);
	if (err)
		return err;

	if (mutex_lock_killable(&process->readers_lock))
		return -EINTR;
	list_move_tail(&self->reader_link, &process->readers);
	WRITE_ONCE(self->page->reader_registered, 1);
	mutex_unlock(&process->readers_lock);
	return 0;
}

/* Removes a dead @thread from its process's list of readers. */
void aqs_unregister_reader(struct aqs_thread *thread)
{
	mutex_lock(&thread->process->readers_lock);
	list_del(&thread->reader_link);
	mutex_unlock(&thread->process->readers_lock);
}

static u64 read_record_word(const struct aqs_read_record *record)
{
	/* Changing the id or the displaced count also ends a hold, so this is an acquire too. */
	return smp_load_acquire(&record->word);
}

static u64 read_record_address(const struct aqs_read_record *record)
{
	/* Pairs with the user-space stores that publish the record and that clear it. */
	return smp_load_acquire(&record->address);
}

bool aqs_has_read_record(const struct aqs_thread *thread)
{
	int i;

	for (i = 0; i < AQS_READ_RECORDS; i++)
		if (read_record_address(&thread->page->records[i]))
			return true;
	return false;
}

/* Returns whether @thread is asleep and has no read record. */
static bool is_idle_reader(const struct aqs_thread *thread)
{
	return thread->task != current && aqs_get_cpu_to_fence(thread) < 0 &&
	       !aqs_has_read_record(thread);
}

static void prune_reader_if_idle(struct aqs_thread *thread)
{
	lockdep_assert_held(&thread->process->readers_lock);
	if (!is_idle_reader(thread))
		return;
	/* (F): the check above only avoids the barrier, and the one below decides. */
	smp_store_mb(thread->page->reader_registered, 0);
	if (is_idle_reader(thread))
		list_del_init(&thread->reader_link);
	else
		WRITE_ONCE(thread->page->reader_registered, 1);
}

/* Returns the address, with its flags, in a read record that @thread has for @target, or 0. */
static u64 find_read_record(const struct aqs_thread *thread, const struct aqs_scan_target *target)
{
	const struct aqs_read_record *records = thread->page->records;
	u32 id = lower_32_bits(target->id);
	u32 i = AQS_READ_BUCKET(id), end = i + 1;

	if (read_record_word(&records[i]) >= AQS_READ_DISPLACED) {
		i = 0;
		end = AQS_READ_RECORDS;
	}
	for (; i < end; i++) {
		u64 address = read_record_address(&records[i]);

		if (address && lower_32_bits(read_record_word(&records[i])) == id &&
		    aqs_record_matches(thread->process, address, target))
			return address;
	}
	return 0;
}

/* Returns whether @thread is alive and has a read record for @target. */
bool aqs_is_live_reader(const struct aqs_thread *thread, const struct aqs_scan_target *target)
{
	return find_read_record(thread, target) && !aqs_thread_is_dead(thread);
}

static int scan_process_readers(struct aqs_process *process, u32 index, void *arg)
{
	const struct reader_scan *scan = arg;
	struct aqs_thread *thread, *next;
	int ret = 0;

	if (mutex_lock_killable(&process->readers_lock))
		return -EINTR;
	list_for_each_entry_safe(thread, next, &process->readers, reader_link) {
		if (fatal_signal_pending(current))
			ret = -EINTR;
		else if (aqs_is_live_reader(thread, scan->target))
			ret = scan->visit(thread, scan->arg);
		else
			prune_reader_if_idle(thread);
		if (ret)
			break;
		cond_resched();
	}
	mutex_unlock(&process->readers_lock);
	return ret;
}

/* Returns the scan set of the processes that can have a read record for @target. */
static u64 get_reader_tag(const struct aqs_scan_target *target)
{
	return target->key->shared ? aqs_lock_group_tag(AQS_LOCK_GROUP(target->id)) :
				     aqs_mm_tag(target->key->space);
}

/* Calls @visit for each live reader of @target.  Returns as aqs_scan_set_visit() does. */
int aqs_visit_readers(const struct aqs_scan_target *target, aqs_reader_visitor_t *visit, void *arg)
{
	struct reader_scan scan = { .target = target, .visit = visit, .arg = arg };

	if (target->key->shared && AQS_LOCK_GROUP(target->id) == AQS_HOSTED_LOCK_GROUP)
		return -EXDEV;
	return aqs_scan_set_visit(get_reader_tag(target), scan_process_readers, &scan);
}

struct reader_count {
	const struct aqs_scan_target *target;
	int nr_readers;
};

static int add_reader_if_counted(struct aqs_thread *thread, void *arg)
{
	struct reader_count *count = arg;

	if (find_read_record(thread, count->target) & AQS_READ_COUNTED)
		count->nr_readers++;
	return 0;
}

/* Returns the number of live threads that the value of @target counts, or a negative errno. */
int aqs_count_counted_readers(const struct aqs_scan_target *target)
{
	struct reader_count count = { .target = target };

	return aqs_visit_readers(target, add_reader_if_counted, &count) ?: count.nr_readers;
}

static int take_reader_reference(struct aqs_thread *thread, void *arg)
{
	refcount_inc(&thread->refs);
	*(struct aqs_thread **)arg = thread;
	return 1;
}

/* Returns 1 and a reference in *@reader if a live thread reads @target, or else 0 or -EINTR. */
int aqs_get_live_reader(const struct aqs_scan_target *target, struct aqs_thread **reader)
{
	return aqs_visit_readers(target, take_reader_reference, reader);
}

static int add_reader_cpus(struct aqs_process *process, u32 index, void *arg)
{
	struct cpumask *cpus = arg;
	struct aqs_thread *thread;
	int cpu;

	if (mutex_lock_killable(&process->readers_lock))
		return -EINTR;
	list_for_each_entry(thread, &process->readers, reader_link) {
		cpu = aqs_get_cpu_to_fence(thread);
		if (cpu >= 0)
			__cpumask_set_cpu(cpu, cpus);
	}
	mutex_unlock(&process->readers_lock);
	return 0;
}

/*
 * Executes a barrier in every registered reader that could read @target.  While a lock is
 * reader-biased, a reader stores its record and then loads the object with no barrier in between,
 * so a writer that revokes the bias must supply it.  Returns 0, -ENOMEM or -EINTR.
 */
int aqs_fence_readers(const struct aqs_scan_target *target)
{
	cpumask_var_t cpus;
	int err;

	if (!zalloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;
	/* (A) in owner_waiters.c: orders the revocation before the reads of task states. */
	smp_mb();
	err = aqs_scan_set_visit(get_reader_tag(target), add_reader_cpus, cpus);
	if (!err)
		aqs_fence_cpus(cpus);
	free_cpumask_var(cpus);
	return err;
}
