// SPDX-License-Identifier: GPL-2.0-only
/*
 * The index from the id of an AQS_UNDO semaphore to its wait queues.
 *
 * The undo table of a dead process names its semaphores only by id, because its addresses can no
 * longer be translated to keys.  A waiter therefore enters its queue in this index before it
 * counts the permits of live processes:
 *
 *   dying process, then its reaper	waiter or poller
 *
 *   process->dead = 1			add the queue to the index
 *   search the index			count the permits of live processes
 *   recheck the queues that it finds	sleep if too few are left
 *
 * Both sides take the bucket's lock, so either the search finds the queue or the count omits the
 * process.  The search also removes the queue, and the next count adds it again.  Each recheck
 * thus follows a count in a user's own context, so rechecks need no rate limit.
 */
#include <linux/random.h>
#include <linux/rcupdate.h>

#include "module.h"

#define BUCKET_BITS 10

static struct aqs_queue_list buckets[1 << BUCKET_BITS];

/* This is odd and secret, so that a user cannot choose the bucket of an id. */
static u64 hash_multiplier __ro_after_init;

static struct aqs_queue_list *find_undo_bucket(u32 id)
{
	return &buckets[(id * hash_multiplier) >> (64 - BUCKET_BITS)];
}

/*
 * Moves @queue to the entry for @id, or removes it from the index if @id is 0.  The caller holds
 * queue->lock, or is freeing @queue.
 */
void aqs_undo_index_update(struct aqs_wait_queue *queue, u32 id)
{
	struct aqs_queue_list *bucket;

	if (queue->undo_id) {
		bucket = find_undo_bucket(queue->undo_id);
		spin_lock(&bucket->lock);
		hlist_del_init(&queue->undo_node);
		spin_unlock(&bucket->lock);
	}
	queue->undo_id = id;
	if (id) {
		bucket = find_undo_bucket(id);
		spin_lock(&bucket->lock);
		hlist_add_head(&queue->undo_node, &bucket->queues);
		spin_unlock(&bucket->lock);
	}
}

/* The reaper of the queue's own user does the recheck, so that no user waits for another's lock. */
static void schedule_recheck(struct aqs_wait_queue *queue)
{
	struct aqs_user *user = queue->user;

	if (xchg(&queue->recheck_pending, 1) || !refcount_inc_not_zero(&queue->refs))
		return;
	/* A running reaper may drop the last reference to @user at once. */
	rcu_read_lock();
	llist_add(&queue->recheck_node, &user->queues_to_recheck);
	queue_work(aqs_recovery_workqueue, &user->reap_work);
	rcu_read_unlock();
}

/* Has the waiters of each semaphore with @id count its permits again. */
void aqs_undo_index_notify(u32 id)
{
	struct aqs_queue_list *bucket = find_undo_bucket(id);
	struct aqs_wait_queue *queue;
	struct hlist_node *next;

	spin_lock(&bucket->lock);
	hlist_for_each_entry_safe(queue, next, &bucket->queues, undo_node) {
		if (queue->undo_id == id) {
			hlist_del_init(&queue->undo_node);
			schedule_recheck(queue);
		}
	}
	spin_unlock(&bucket->lock);
}

void __init aqs_undo_index_init(void)
{
	int i;

	hash_multiplier = get_random_u64() | 1;
	for (i = 0; i < ARRAY_SIZE(buckets); i++)
		spin_lock_init(&buckets[i].lock);
}
