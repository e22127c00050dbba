// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cumulative counters of a process, for each object that it has waited for.
 *
 * Only requests that wait or that report a recovery update them, so the fast paths do not.  They
 * belong to a process and not to a wait queue, which is freed with its last waiter.  That also
 * gives them the same visibility as everything else that inspection shows about the process.
 *
 * The hash table only grows until its process is freed, so a lookup needs no lock.
 */
#include <linux/hash.h>
#include <linux/mm.h>
#include <linux/nospec.h>
#include <linux/slab.h>

#include "module.h"

static struct aqs_counter_entry *search_chain(struct aqs_counter_entry *entry, u64 address,
					      u16 type)
{
	while (entry && (entry->address != address || entry->type != type))
		entry = entry->next;
	return entry;
}

/* Returns the number of entries with @type and an address.  Conditions have the last element. */
static atomic_t *get_entry_count(struct aqs_process *process, u16 type)
{
	unsigned int index = min_t(unsigned int, type, AQS_NR_TYPES);

	return &process->nr_counter_entries[array_index_nospec(index, AQS_NR_TYPES + 1)];
}

/* Returns the entry for @address and @type, or NULL if it is missing and cannot be created. */
static struct aqs_counter_entry *find_or_create_entry(struct aqs_process *process, u64 address,
						      u16 type)
{
	struct aqs_counter_entry **chain = &process->counters[hash_64(address, AQS_COUNTER_BITS)];
	/* Pairs with the try_cmpxchg() below. */
	struct aqs_counter_entry *first = smp_load_acquire(chain);
	struct aqs_counter_entry *new_entry, *entry = search_chain(first, address, type);
	atomic_t *nr_entries = get_entry_count(process, type);

	if (entry || (address && atomic_read(nr_entries) >= AQS_MAX_COUNTED_OBJECTS))
		return entry;
	new_entry = kzalloc(sizeof(*new_entry), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!new_entry)
		return NULL;
	new_entry->address = address;
	new_entry->type = type;
	spin_lock_init(&new_entry->lock);

	do {
		new_entry->next = first;
		if (try_cmpxchg(chain, &first, new_entry)) {
			atomic_add(!!address, nr_entries);
			return new_entry;
		}
		entry = search_chain(first, address, type);
	} while (!entry);
	kfree(new_entry);
	return entry;
}

/*
 * Returns the entry for the object of @type at @address, or NULL if there is no memory.  Beyond
 * the limit, objects share the entry for address 0.  The limit applies to each type separately,
 * so that many short-lived futures do not use up the entries of a program's locks.
 */
struct aqs_counter_entry *aqs_get_counter_entry(struct aqs_process *process, u64 address, u16 type)
{
	return find_or_create_entry(process, untagged_addr(address), type) ?:
		       find_or_create_entry(process, 0, type);
}

/*
 * Records that a thread blocks, and returns the time.  The time is subtracted from the total now
 * and the end time is added later, which lets aqs_read_counters() include unfinished waits.
 */
ktime_t aqs_count_wait_start(struct aqs_counter_entry *entry, bool is_new_wait)
{
	ktime_t now;

	if (!entry)
		return ktime_get();
	spin_lock(&entry->lock);
	now = ktime_get();
	entry->counters.waits += is_new_wait;
	entry->counters.waiters++;
	entry->counters.wait_time -= now;
	spin_unlock(&entry->lock);
	return now;
}

void aqs_count_wait_end(struct aqs_counter_entry *entry, bool timed_out)
{
	if (!entry)
		return;
	spin_lock(&entry->lock);
	entry->counters.timeouts += timed_out;
	entry->counters.waiters--;
	entry->counters.wait_time += ktime_get();
	spin_unlock(&entry->lock);
}

struct aqs_counters aqs_read_counters(struct aqs_counter_entry *entry)
{
	struct aqs_counters counters;

	spin_lock(&entry->lock);
	counters = entry->counters;
	counters.wait_time += counters.waiters * ktime_get();
	spin_unlock(&entry->lock);
	return counters;
}

int aqs_ioctl_recovered(struct aqs_thread *self, const struct aqs_recovered *arg)
{
	struct aqs_counter_entry *entry;

	if (arg->type >= AQS_NR_TYPES || arg->reserved || !IS_ALIGNED(arg->object, 8))
		return -EINVAL;
	entry = aqs_get_counter_entry(self->process, arg->object, arg->type);
	if (!entry)
		return -ENOMEM;
	spin_lock(&entry->lock);
	entry->counters.recoveries++;
	spin_unlock(&entry->lock);
	return 0;
}
