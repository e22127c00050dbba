// SPDX-License-Identifier: GPL-2.0-only
/* The hash table that maps keys to wait queues, and the lifetime of those queues. */
#include <linux/hash.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "module.h"

#define BUCKET_BITS 12

/**
 * struct aqs_bucket - a chain of the hash table
 * @lock: protects @queues.  A queue's reference count drops to zero only under this lock.
 * @queues: the wait queues, linked through &aqs_wait_queue.hash_node
 */
struct aqs_bucket {
	spinlock_t lock; /* protects @queues */
	struct hlist_head queues;
};

static struct aqs_bucket buckets[1 << BUCKET_BITS];

/* These are odd and secret, so that a user cannot choose addresses that fill one bucket. */
static u64 hash_multipliers[2] __ro_after_init;

static struct aqs_bucket *find_bucket(const struct aqs_key *key)
{
	u64 hash = (unsigned long)key->space * hash_multipliers[0] +
		   (aqs_get_hashable_offset(key) + key->kind) * hash_multipliers[1];

	return &buckets[hash >> (64 - BUCKET_BITS)];
}

static struct aqs_wait_queue *search_bucket(struct aqs_bucket *bucket, const struct aqs_key *key)
{
	struct aqs_wait_queue *queue;

	lockdep_assert_held(&bucket->lock);
	hlist_for_each_entry(queue, &bucket->queues, hash_node)
		if (aqs_keys_are_equal(&queue->key, key))
			break;
	return queue;
}

/*
 * Returns a snapshot of &aqs_wait_queue.nr_members for @key, without taking that queue's lock.
 * It includes dead members until they are reaped.
 */
unsigned int aqs_count_listed_members(const struct aqs_key *key)
{
	struct aqs_bucket *bucket = find_bucket(key);
	struct aqs_wait_queue *queue;
	unsigned int nr_members;

	spin_lock(&bucket->lock);
	queue = search_bucket(bucket, key);
	/* The count may be stale, but a notification follows the death of the last member. */
	nr_members = queue ? data_race(queue->nr_members) : 0;
	spin_unlock(&bucket->lock);
	return nr_members;
}

/*
 * Returns a new reference to the wait queue for @key.  If there is none, inserts and
 * returns @new_queue, which may be NULL.
 */
static struct aqs_wait_queue *find_or_insert_queue(const struct aqs_key *key,
						   struct aqs_wait_queue *new_queue)
{
	struct aqs_bucket *bucket = find_bucket(key);
	struct aqs_wait_queue *queue;

	spin_lock(&bucket->lock);
	queue = search_bucket(bucket, key);
	if (queue) {
		refcount_inc(&queue->refs);
	} else if (new_queue) {
		refcount_set(&new_queue->refs, 1);
		hlist_add_head(&new_queue->hash_node, &bucket->queues);
	}
	spin_unlock(&bucket->lock);
	return queue ?: new_queue;
}

/* Returns the index in &aqs_user.queue_lists of the list with the private queues of @mm. */
unsigned int aqs_get_private_list_index(const struct mm_struct *mm)
{
	return hash_ptr(mm, AQS_PRIVATE_LIST_BITS);
}

static struct aqs_queue_list *get_user_list(const struct aqs_wait_queue *queue)
{
	const struct aqs_key *key = &queue->key;

	return &queue->user->queue_lists[key->shared ? AQS_SHARED_LIST :
						       aqs_get_private_list_index(key->space)];
}

/* Frees @queue, which is in no bucket and has no references. */
static void free_wait_queue(struct aqs_wait_queue *queue)
{
	struct aqs_queue_list *list = get_user_list(queue);

	if (queue->stall_work_initialized)
		cancel_delayed_work_sync(&queue->stall_work);
	aqs_undo_index_update(queue, 0);
	spin_lock(&list->lock);
	hlist_del(&queue->user_node);
	spin_unlock(&list->lock);
	aqs_user_put(queue->user);
	if (!queue->key.shared)
		mmdrop(queue->key.space);
	kfree(queue);
}

/* Returns a reference to a new queue for @key, or to one that another thread created first. */
static struct aqs_wait_queue *create_wait_queue(const struct aqs_key *key)
{
	struct aqs_wait_queue *new_queue = kzalloc(sizeof(*new_queue), GFP_KERNEL_ACCOUNT);
	struct aqs_wait_queue *queue;
	struct aqs_queue_list *list;

	if (!new_queue)
		return ERR_PTR(-ENOMEM);
	new_queue->key = *key;
	if (!key->shared)
		mmgrab(key->space);
	new_queue->user = aqs_find_process(current)->user;
	refcount_inc(&new_queue->user->refs);
	init_waitqueue_head(&new_queue->pollers);
	mutex_init(&new_queue->reset_lock);
	mutex_init(&new_queue->lock);
	INIT_LIST_HEAD(&new_queue->waiters);
	INIT_LIST_HEAD(&new_queue->requeue_list);
	INIT_LIST_HEAD(&new_queue->party_slots);
	INIT_LIST_HEAD(&new_queue->members);

	/* The queue must be on the list before another thread can find it and wait in it. */
	list = get_user_list(new_queue);
	spin_lock(&list->lock);
	hlist_add_head(&new_queue->user_node, &list->queues);
	spin_unlock(&list->lock);

	queue = find_or_insert_queue(key, new_queue);
	if (queue != new_queue)
		free_wait_queue(new_queue);
	return queue;
}

/* Returns a reference to the wait queue for @key, or NULL. */
struct aqs_wait_queue *aqs_wait_queue_find(const struct aqs_key *key)
{
	return find_or_insert_queue(key, NULL);
}

/* The same, but creates a missing queue or returns an error pointer.  The caller has attached. */
struct aqs_wait_queue *aqs_wait_queue_get_by_key(const struct aqs_key *key)
{
	struct aqs_wait_queue *queue = aqs_wait_queue_find(key) ?: create_wait_queue(key);

	if (!IS_ERR(queue) && queue->user->id != aqs_get_current_user_id())
		WRITE_ONCE(queue->has_other_users, true);
	return queue;
}

/*
 * Returns a reference to the wait queue of @kind for the object at @address, NULL if that
 * queue does not exist, or an error pointer.
 */
struct aqs_wait_queue *aqs_wait_queue_get_existing(u64 address, enum aqs_queue_kind kind)
{
	struct aqs_key key;
	int err = aqs_get_key(address, kind, &key);

	return err ? ERR_PTR(err) : aqs_wait_queue_find(&key);
}

/* The same, but creates a missing queue.  The caller must have attached. */
struct aqs_wait_queue *aqs_wait_queue_get(u64 address, enum aqs_queue_kind kind)
{
	struct aqs_key key;
	int err = aqs_get_key(address, kind, &key);

	return err ? ERR_PTR(err) : aqs_wait_queue_get_by_key(&key);
}

/* Drops a reference to @queue, which may be NULL or an error pointer. */
void aqs_wait_queue_put(struct aqs_wait_queue *queue)
{
	struct aqs_bucket *bucket;

	if (IS_ERR_OR_NULL(queue))
		return;
	bucket = find_bucket(&queue->key);
	if (!refcount_dec_and_lock(&queue->refs, &bucket->lock))
		return;
	__acquire(&bucket->lock);
	hlist_del(&queue->hash_node);
	spin_unlock(&bucket->lock);
	free_wait_queue(queue);
}

/*
 * Returns a reference to the queue after @prev in @list, or to the first if @prev is NULL.
 * Drops the caller's reference to @prev, which has kept @prev on the list until now.
 */
static struct aqs_wait_queue *get_next_queue(struct aqs_queue_list *list,
					     struct aqs_wait_queue *prev)
{
	struct aqs_wait_queue *queue;

	spin_lock(&list->lock);
	queue = hlist_entry_safe(prev ? prev->user_node.next : list->queues.first,
				 struct aqs_wait_queue, user_node);
	/* A queue with no references is being created or freed, and has no waiters. */
	hlist_for_each_entry_from(queue, user_node)
		if (refcount_inc_not_zero(&queue->refs))
			break;
	spin_unlock(&list->lock);
	aqs_wait_queue_put(prev);
	return queue;
}

/*
 * Calls @visit, with no lock held, for at least every queue that is on @list throughout the
 * call.  Stops at the first non-zero result of @visit and returns it.
 */
int aqs_visit_wait_queues(struct aqs_queue_list *list, aqs_queue_visitor_t *visit, void *arg)
{
	struct aqs_wait_queue *queue = NULL;
	int ret = 0;

	while (!ret && (queue = get_next_queue(list, queue))) {
		ret = visit(queue, arg);
		cond_resched();
	}
	aqs_wait_queue_put(queue);
	return ret;
}

void __init aqs_hash_init(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(hash_multipliers); i++)
		hash_multipliers[i] = get_random_u64() | 1;
	for (i = 0; i < ARRAY_SIZE(buckets); i++)
		spin_lock_init(&buckets[i].lock);
}
