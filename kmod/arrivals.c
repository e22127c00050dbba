// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finding the threads that have arrived at a barrier, including those that spin in user space.
 *
 * A party stores an arrival record in its thread page.  So that a scan visits only the threads that
 * use one barrier, each thread first assigns one of its party slots to that barrier.  The slot is
 * listed under the barrier's id and not under its key, because user space caches the assignment and
 * cannot tell when an address begins to map a copy of the barrier.  record.c tells copies apart.
 * If it cannot read the party's mappings, the key that the party last used with the slot decides.
 */
#include <linux/nospec.h>

#include "module.h"

/* The slots that are assigned to one id are listed in a wait queue with this key. */
static struct aqs_key make_party_list_key(u32 id)
{
	return (struct aqs_key){ .offset = id, .kind = AQS_PARTY_LIST, .shared = true };
}

static void unassign_slot(struct aqs_party_slot *slot)
{
	if (!slot->list)
		return;
	mutex_lock_nested(&slot->list->lock, SINGLE_DEPTH_NESTING);
	list_del(&slot->link);
	aqs_wait_queue_unlock(slot->list);
	aqs_wait_queue_put(slot->list);
	slot->list = NULL;
}

/* Assigns the caller's slot @index to the barrier at @address.  The caller has checked @index. */
int aqs_assign_party_slot(struct aqs_thread *self, u32 index, u64 address)
{
	struct aqs_party_slot *slot =
		&self->party_slots[array_index_nospec(index, AQS_PARTY_SLOTS)];
	struct aqs_wait_queue *list;
	struct aqs_key barrier_key, key;
	u64 id;
	int err = aqs_get_key(address, AQS_VALUE_QUEUE, &barrier_key) ?:
			  aqs_read_object_id(address, AQS_TYPE_BARRIER, &id);

	if (err)
		return err;
	key = make_party_list_key(id);
	list = aqs_wait_queue_get_by_key(&key);
	if (IS_ERR(list))
		return PTR_ERR(list);

	unassign_slot(slot);
	*slot = (struct aqs_party_slot){ .thread = self,
					 .list = list,
					 .address = address,
					 .key = barrier_key };
	mutex_lock_nested(&list->lock, SINGLE_DEPTH_NESTING);
	list_add_tail(&slot->link, &list->party_slots);
	aqs_wait_queue_unlock(list);
	return 0;
}

/* Records that the arrival of the caller, @self, is at the barrier whose value queue has @key. */
void aqs_update_party_slot(struct aqs_thread *self, const struct aqs_key *key)
{
	u64 arrival = READ_ONCE(self->page->arrival);
	struct aqs_party_slot *slot = &self->party_slots[AQS_ARRIVAL_SLOT(arrival)];

	if (!arrival || !slot->list || aqs_keys_are_equal(&slot->key, key))
		return;
	mutex_lock_nested(&slot->list->lock, SINGLE_DEPTH_NESTING);
	slot->key = *key;
	aqs_wait_queue_unlock(slot->list);
}

void aqs_unassign_party_slots(struct aqs_thread *thread)
{
	int i;

	for (i = 0; i < AQS_PARTY_SLOTS; i++)
		unassign_slot(&thread->party_slots[i]);
}

/* A trip and a reset cannot be undone or wait for a party's mmap lock, so no scan is repeated. */
static bool is_slot_for_barrier(const struct aqs_party_slot *slot,
				const struct aqs_scan_target *target)
{
	enum aqs_record_match match = aqs_compare_record(slot->thread->process, slot->address,
							 target);
	struct aqs_key slot_key = slot->key;

	if (match != AQS_RECORD_UNKNOWN)
		return match == AQS_RECORD_SAME;
	slot_key.kind = target->key->kind;
	return aqs_keys_are_equal(&slot_key, target->key);
}

/* Returns the record of the thread of @slot if it is alive and at the barrier @target, or 0. */
static u64 read_arrival(const struct aqs_party_slot *slot, const struct aqs_scan_target *target)
{
	struct aqs_thread *thread = slot->thread;
	/* Pairs with the party's store of 0, which follows its last access to the barrier. */
	u64 arrival = smp_load_acquire(&thread->page->arrival);

	if (!arrival || slot != &thread->party_slots[AQS_ARRIVAL_SLOT(arrival)] ||
	    aqs_thread_is_dead(thread) || !is_slot_for_barrier(slot, target))
		return 0;
	return arrival;
}

/**
 * aqs_visit_arrivals() - call a function for each live thread that has arrived at a barrier
 * @target: the barrier
 * @visit: receives the thread, its arrival record, which may be of any round, and @arg
 * @arg: passed to @visit
 *
 * Return: 0, or -EINTR if the caller is being killed.
 */
int aqs_visit_arrivals(const struct aqs_scan_target *target, aqs_arrival_visitor_t *visit,
		       void *arg)
{
	struct aqs_key key = make_party_list_key(target->id);
	struct aqs_wait_queue *list = aqs_wait_queue_find(&key);
	const struct aqs_party_slot *slot;
	int err;

	if (!list)
		return 0;
	err = mutex_lock_killable_nested(&list->lock, SINGLE_DEPTH_NESTING);
	if (!err) {
		list_for_each_entry(slot, &list->party_slots, link) {
			u64 arrival = read_arrival(slot, target);

			if (arrival)
				visit(slot->thread, arrival, arg);
			cond_resched();
		}
		aqs_wait_queue_unlock(list);
	}
	aqs_wait_queue_put(list);
	return err;
}

struct late_party_search {
	u32 current_round;
	struct aqs_thread *thread;
};

static void select_late_party(struct aqs_thread *thread, u64 arrival, void *arg)
{
	struct late_party_search *search = arg;

	if (search->thread || AQS_ARRIVAL_ROUND(arrival) == search->current_round)
		return;
	refcount_inc(&thread->refs);
	search->thread = thread;
}

/*
 * Sets *@thread to a reference to a live party that has yet to return from a round before
 * @current_round, or to NULL.  Returns 0 or -EINTR.
 */
int aqs_get_late_party(const struct aqs_scan_target *target, u32 current_round,
		       struct aqs_thread **thread)
{
	struct late_party_search search = { .current_round = current_round };
	int err = aqs_visit_arrivals(target, select_late_party, &search);

	*thread = search.thread;
	return err;
}
