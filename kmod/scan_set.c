// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scan sets: which processes a holder scan has to visit.
 *
 * A hold outlives the mapping through which it was taken, so the mappings of an object do not
 * tell who may hold it.  Visiting every process instead would let one user slow down the locks
 * of all others.  A process therefore joins a set before it records a hold, and a scan visits
 * one set.  A set is named by a 64-bit tag, of which there are three kinds:
 *
 *   aqs_mm_tag()		the processes of one address space, for private memory
 *   aqs_lock_group_tag()	the processes that may read any lock of one group
 *   aqs_undo_tag()		the processes that have an undo record for one semaphore
 *
 * Groups and semaphore ids are random, so a process can join another user's set only after it
 * has read one of that user's objects.  A scan holds no global lock while it visits a process.
 */
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "module.h"

#define BUCKET_BITS 12

/**
 * struct aqs_scan_entry - the membership of one process in one scan set
 * @tag: the set
 * @process: a reference to the process
 * @index: the position of this entry in &aqs_process.scan_entries
 * @refs: one for that array, and one for each scan that is visiting the process
 * @hash_node: entry in the bucket of @tag, until @refs drops to zero
 */
struct aqs_scan_entry {
	u64 tag;
	struct aqs_process *process;
	u32 index;
	refcount_t refs;
	struct hlist_node hash_node;
};

struct aqs_scan_bucket {
	spinlock_t lock; /* protects @entries, and the drop of their counts to zero */
	struct hlist_head entries;
};

static struct aqs_scan_bucket buckets[1 << BUCKET_BITS];

/* This is odd and secret, so that a user cannot choose tags that fill one bucket. */
static u64 hash_multiplier __ro_after_init;

static struct aqs_scan_bucket *find_scan_bucket(u64 tag)
{
	return &buckets[(tag * hash_multiplier) >> (64 - BUCKET_BITS)];
}

static void put_scan_entry(struct aqs_scan_entry *entry)
{
	struct aqs_scan_bucket *bucket;

	if (!entry)
		return;
	bucket = find_scan_bucket(entry->tag);
	if (!refcount_dec_and_lock(&entry->refs, &bucket->lock))
		return;
	__acquire(&bucket->lock);
	hlist_del(&entry->hash_node);
	spin_unlock(&bucket->lock);
	aqs_process_put(entry->process);
	kfree(entry);
}

/*
 * Adds the caller's @process to the set @tag, and removes it from the set that it last joined
 * under the same @index.  Returns 0 or -ENOMEM.
 */
int aqs_scan_set_join(struct aqs_process *process, u32 index, u64 tag)
{
	struct aqs_scan_entry *entry = kmalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	struct aqs_scan_bucket *bucket = find_scan_bucket(tag);
	struct aqs_scan_entry *replaced;
	int err;

	if (!entry)
		return -ENOMEM;
	entry->tag = tag;
	entry->process = process;
	entry->index = index;
	refcount_set(&entry->refs, 1);
	refcount_inc(&process->refs);

	spin_lock(&bucket->lock);
	hlist_add_head(&entry->hash_node, &bucket->entries);
	spin_unlock(&bucket->lock);

	replaced = xa_store(&process->scan_entries, index, entry, GFP_KERNEL_ACCOUNT);
	err = xa_err(replaced);
	put_scan_entry(err ? entry : replaced);
	return err;
}

/* Removes a dead @process from every set. */
void aqs_scan_set_leave_all(struct aqs_process *process)
{
	struct aqs_scan_entry *entry;
	unsigned long index;

	xa_for_each(&process->scan_entries, index, entry)
		put_scan_entry(entry);
	xa_destroy(&process->scan_entries);
}

/*
 * Returns a reference to the entry of set @tag that follows @prev, or to the first if @prev is
 * NULL.  Drops the caller's reference to @prev, which has kept @prev in the bucket until now.
 */
static struct aqs_scan_entry *get_next_scan_entry(u64 tag, struct aqs_scan_entry *prev)
{
	struct aqs_scan_bucket *bucket = find_scan_bucket(tag);
	struct aqs_scan_entry *entry;

	spin_lock(&bucket->lock);
	entry = hlist_entry_safe(prev ? prev->hash_node.next : bucket->entries.first,
				 struct aqs_scan_entry, hash_node);
	hlist_for_each_entry_from(entry, hash_node) {
		if (entry->tag == tag && !READ_ONCE(entry->process->dead)) {
			refcount_inc(&entry->refs);
			break;
		}
	}
	spin_unlock(&bucket->lock);
	put_scan_entry(prev);
	return entry;
}

/**
 * aqs_scan_set_visit() - call a function for each live process of a set
 * @tag: the set
 * @visit: receives the process, the index under which it joined, and @arg.  It may sleep.
 * @arg: passed to @visit
 *
 * A process that joins during the call may be missed.  It then sees everything that the caller
 * stored before the call, because both take the bucket's lock.
 *
 * Return: the first non-zero result of @visit, -EINTR if the caller is being killed, or 0.
 */
int aqs_scan_set_visit(u64 tag, aqs_process_visitor_t *visit, void *arg)
{
	struct aqs_scan_entry *entry = NULL;
	int ret = 0;

	while (!ret && (entry = get_next_scan_entry(tag, entry))) {
		ret = fatal_signal_pending(current) ? -EINTR :
						      visit(entry->process, entry->index, arg);
		cond_resched();
	}
	put_scan_entry(entry);
	return ret;
}

void __init aqs_scan_set_init(void)
{
	int i;

	hash_multiplier = get_random_u64() | 1;
	for (i = 0; i < ARRAY_SIZE(buckets); i++)
		spin_lock_init(&buckets[i].lock);
}
