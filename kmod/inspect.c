// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reporting one object to AQS_IOC_INSPECT, with its waiters and the threads that block them.
 *
 * The inspected threads may be stopped, so inspection cannot ask them for anything.  They may
 * also be running, so it must not delay them.  Under a lock it only collects references to
 * them.  The permission checks, the reads of the object through a waiter's address space and
 * the copies to the caller all happen after the lock has been released.
 */
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "inspect.h"

/* An internal addition to enum aqs_role: a process that may have a name for the object. */
#define ROLE_NAME_SOURCE U32_MAX

/* The limits for one object. */
#define MAX_ENTRIES	 65536
#define MAX_NAME_SOURCES 1024

static siphash_key_t cookie_key __ro_after_init;

/* Returns whether to skip the rest of the inspected user's data, and if so records the omission. */
bool aqs_check_user_limits(struct inspection *ctx)
{
	bool exceeded = ktime_after(ktime_get(), ctx->deadline) ||
			ctx->output_size > ctx->max_output_size || fatal_signal_pending(current);

	ctx->incomplete |= exceeded;
	return exceeded;
}

/* Reads through the reference waiter.  A failure is an omission, unless that waiter has exited. */
static bool read_waiter_memory(struct inspection *ctx, u64 address, void *buffer, int size)
{
	const struct aqs_remote *remote = &ctx->reference_waiter.remote;

	if (aqs_remote_read(remote, address, buffer, size))
		return true;
	ctx->incomplete |= aqs_remote_is_live(remote);
	return false;
}

/* Returns a new entry with @role, or NULL if aqs_collect_entries() must grow the array and retry. */
static struct inspect_entry *add_entry(struct inspection *ctx, u32 role)
{
	struct inspect_entry *entry;

	if (ctx->nr_entries == ctx->capacity) {
		ctx->nr_dropped++;
		return NULL;
	}
	entry = &ctx->entries[ctx->nr_entries++];
	*entry = (struct inspect_entry){ .info.role = role };
	return entry;
}

struct inspect_entry *aqs_add_thread_entry(struct inspection *ctx, const struct aqs_thread *thread,
					   u32 role)
{
	struct inspect_entry *entry = add_entry(ctx, role);

	if (entry)
		entry->remote = aqs_remote_get_thread(thread);
	return entry;
}

static void add_process_entry(struct inspection *ctx, struct aqs_process *process, u32 role,
			      u64 address, s32 value)
{
	struct inspect_entry *entry = add_entry(ctx, role);

	if (!entry)
		return;
	entry->remote = aqs_remote_get_process(process);
	entry->address = address;
	entry->info.value = value;
}

/* Makes @entry describe a wait for @predicate that has the AQS_WAIT_* flags @wait_flags. */
void aqs_init_waiter_entry(struct inspect_entry *entry, const struct aqs_predicate *predicate,
			   u32 wait_flags, ktime_t start_time)
{
	entry->address = predicate->object;
	entry->predicate = *predicate;
	entry->info.enqueue_time = start_time;
	entry->info.value = predicate->value;
	if (wait_flags & AQS_WAIT_SHARED)
		entry->info.flags |= AQS_INFO_SHARED;
}

static void add_waiter_entry(struct inspection *ctx, const struct aqs_waiter *waiter, u32 role,
			     u64 address)
{
	struct inspect_entry *entry = aqs_add_thread_entry(ctx, waiter->thread, role);
	struct aqs_history history;

	lockdep_assert_held(&waiter->queue->lock);
	if (!entry)
		return;
	aqs_init_waiter_entry(entry, &waiter->predicate, waiter->flags, waiter->enqueue_time);
	entry->address = address;
	if (waiter->suspended)
		entry->info.flags |= AQS_INFO_SUSPENDED;
	if (waiter->deadline == KTIME_MAX || waiter->requeued)
		return;

	entry->info.flags |= AQS_INFO_TIMED;
	history = aqs_read_history(waiter->thread);
	if (history.nr_timeouts && history.predicate.object == address) {
		entry->info.timeouts = history.nr_timeouts;
		entry->info.retry_start = history.retry_start;
	}
}

static void truncate_entries(struct inspection *ctx, size_t nr_entries)
{
	while (ctx->nr_entries > nr_entries)
		aqs_remote_put(&ctx->entries[--ctx->nr_entries].remote);
}

/*
 * Runs @collect, which appends entries.  It holds locks and so cannot allocate, so whenever
 * its entries do not fit, this grows the array and runs it again, up to MAX_ENTRIES.
 * Returns 0, -ENOMEM or the error of @collect.
 */
int aqs_collect_entries(struct inspection *ctx, int (*collect)(struct inspection *ctx))
{
	size_t nr_existing = ctx->nr_entries;

	for (;;) {
		struct inspect_entry *entries;
		size_t capacity;
		int err;

		ctx->nr_dropped = 0;
		err = collect(ctx);
		if (err || !ctx->nr_dropped || ctx->capacity == MAX_ENTRIES)
			return err;

		capacity = min_t(size_t, 2 * (ctx->nr_entries + ctx->nr_dropped), MAX_ENTRIES);
		truncate_entries(ctx, nr_existing);
		entries = kvmalloc_array(capacity, sizeof(*entries),
					 GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!entries)
			return -ENOMEM;
		if (nr_existing)
			memcpy(entries, ctx->entries, nr_existing * sizeof(*entries));
		kvfree(ctx->entries);
		ctx->entries = entries;
		ctx->capacity = capacity;
	}
}

/* A waiter that has a lease, or has been woken to acquire in parallel, is not blocked. */
static bool is_waiter_blocked(const struct aqs_waiter *waiter)
{
	return waiter->state == AQS_WAITER_QUEUED &&
	       (waiter->suspended || !waiter->wakeup_propagated);
}

struct poller_visit {
	struct inspection *ctx;
	const struct aqs_poller *poller;
	unsigned int nr_steps;
};

/* Adds @task, unless it is NULL.  Returns non-zero if the walk has become too long. */
static int add_subscriber_entry(struct task_struct *task, void *arg)
{
	struct poller_visit *visit = arg;
	struct inspect_entry *entry = task ? add_entry(visit->ctx, AQS_ROLE_WAITER) : NULL;

	if (entry) {
		entry->remote.task = get_task_struct(task);
		entry->info.flags = AQS_INFO_POLL;
		aqs_init_waiter_entry(entry, &visit->poller->predicate, 0,
				      READ_ONCE(visit->poller->subscribers->start_time));
	}
	return ++visit->nr_steps > MAX_ENTRIES;
}

static void add_wait_any_entry(struct inspection *ctx, const struct aqs_poller *poller)
{
	struct aqs_thread *thread = poller->entry.private;
	struct inspect_entry *entry = aqs_add_thread_entry(ctx, thread, AQS_ROLE_WAITER);
	struct aqs_history history = aqs_read_history(thread);

	if (!entry)
		return;
	entry->info.flags = AQS_INFO_WAIT_ANY | (history.is_call_timed ? AQS_INFO_TIMED : 0);
	aqs_init_waiter_entry(entry, &poller->predicate, 0, history.call_start);
}

static void collect_pollers(struct inspection *ctx)
{
	wait_queue_head_t *pollers = &ctx->queue->pollers;
	struct poller_visit visit = { .ctx = ctx };

	spin_lock_irq(&pollers->lock);
	list_for_each_entry_reverse(visit.poller, &pollers->head, entry.entry) {
		if (++visit.nr_steps > MAX_ENTRIES) {
			ctx->is_truncated = true;
			break;
		}
		if (visit.poller->subscribers)
			ctx->is_truncated |= aqs_visit_subscribers(visit.poller->subscribers,
								   add_subscriber_entry, &visit);
		else
			add_wait_any_entry(ctx, visit.poller);
	}
	spin_unlock_irq(&pollers->lock);
}

/* A task that has called exec since it added a descriptor to epoll no longer waits for it. */
static bool is_stale_subscriber(struct inspection *ctx, const struct inspect_entry *entry)
{
	struct aqs_key key;

	return aqs_remote_is_visible(&entry->remote) &&
	       (aqs_check_user_limits(ctx) ||
		!aqs_remote_get_key(&entry->remote, entry->address, ctx->key.kind, &key) ||
		!aqs_keys_are_equal(&key, &ctx->key));
}

/* Completes the entries that add_subscriber_entry() made under a spinlock, and empties stale ones. */
static void resolve_subscriber_entries(struct inspection *ctx)
{
	struct inspect_entry *entry;

	for (entry = ctx->entries; entry < ctx->entries + ctx->nr_entries; entry++) {
		if (!(entry->info.flags & AQS_INFO_POLL))
			continue;
		aqs_remote_find_process(&entry->remote);
		if (is_stale_subscriber(ctx, entry)) {
			aqs_remote_put(&entry->remote);
			entry->remote = (struct aqs_remote){};
		}
		cond_resched();
	}
}

static int collect_waiters_and_members(struct inspection *ctx)
{
	struct aqs_wait_queue *queue = ctx->queue;
	const struct aqs_membership *membership;
	const struct aqs_waiter *waiter;

	ctx->lock_key = queue->key;
	if (mutex_lock_killable(&queue->lock))
		return -EINTR;
	list_for_each_entry(waiter, &queue->requeue_list, link)
		if (!waiter->cond)
			add_waiter_entry(ctx, waiter, AQS_ROLE_PARTY, waiter->predicate.object);
	list_for_each_entry(waiter, &queue->waiters, link)
		if (is_waiter_blocked(waiter))
			add_waiter_entry(ctx, waiter, AQS_ROLE_WAITER, waiter->predicate.object);
	collect_pollers(ctx);
	if (ctx->nr_entries || ctx->nr_dropped)
		list_for_each_entry(membership, &queue->members, queue_link)
			aqs_add_thread_entry(ctx, membership->thread, AQS_ROLE_MEMBER);
	ctx->nr_members = queue->nr_members;
	aqs_wait_queue_unlock(queue);
	return 0;
}

static int collect_cond_waiters(struct inspection *ctx)
{
	struct aqs_wait_queue *cond = ctx->queue, *first_queue = NULL;
	const struct aqs_waiter *waiter;
	int err = 0;

	ctx->nr_members = 0;
	if (mutex_lock_killable(&cond->lock))
		return -EINTR;
	list_for_each_entry(waiter, &cond->waiters, cond_link) {
		struct aqs_wait_queue *queue = waiter->queue;

		if (!first_queue) {
			first_queue = queue;
			ctx->lock_key = queue->key;
		} else if (queue != first_queue) {
			ctx->lock_key.space = NULL;
		}
		err = mutex_lock_killable_nested(&queue->lock, SINGLE_DEPTH_NESTING);
		if (err)
			break;
		if (waiter->state == AQS_WAITER_AWAITING_SIGNAL)
			add_waiter_entry(ctx, waiter, AQS_ROLE_WAITER, waiter->cond_address);
		aqs_wait_queue_unlock(queue);
	}
	aqs_wait_queue_unlock(cond);
	return err;
}

static int add_reader_entry(struct aqs_thread *thread, void *ctx)
{
	aqs_add_thread_entry(ctx, thread, AQS_ROLE_READER);
	return 0;
}

static void add_permits_entry(struct aqs_process *process, u32 nr_permits, void *ctx)
{
	add_process_entry(ctx, process, AQS_ROLE_PERMITS, 0, min_t(u32, nr_permits, S32_MAX));
}

static void collect_shared_holders(struct inspection *ctx)
{
	const struct inspect_entry *waiter = &ctx->reference_waiter;
	struct aqs_scan_target target = { .key = &ctx->key };
	u64 object = waiter->predicate.object;
	u32 undo_id;

	if (waiter->predicate.flags & AQS_PREDICATE_UNDO) {
		target.type = AQS_TYPE_SEM;
		if (!read_waiter_memory(ctx, aqs_get_id_address(object, target.type), &undo_id,
					sizeof(undo_id)))
			return;
		target.id = undo_id;
		aqs_visit_permit_holders(&target, add_permits_entry, ctx);
	} else if (waiter->predicate.type == AQS_TYPE_RWLOCK &&
		   target.key->kind == AQS_LOCK_QUEUE) {
		target.type = AQS_TYPE_RWLOCK;
		if (read_waiter_memory(ctx, aqs_get_id_address(object, target.type), &target.id,
				       sizeof(target.id)))
			aqs_visit_readers(&target, add_reader_entry, ctx);
	}
}

static int add_name_source(struct aqs_process *process, u64 address, void *arg)
{
	struct inspection *ctx = arg;

	if (!READ_ONCE(process->name_table_address))
		return 0;
	add_process_entry(ctx, process, ROLE_NAME_SOURCE,
			  address + min(ctx->reference_waiter.predicate.base, 0), 0);
	return ++ctx->nr_name_sources == MAX_NAME_SOURCES;
}

/* Returns the owner word of the object that blocks the waiters, or 0 if it is unreadable. */
static u64 read_owner_id(struct inspection *ctx)
{
	u64 id;

	if (!read_waiter_memory(ctx, ctx->reference_waiter.predicate.object, &id, sizeof(id)))
		return 0;
	return id;
}

static void collect_owner(struct inspection *ctx)
{
	const struct inspect_entry *waiter = &ctx->reference_waiter;
	u64 id = read_owner_id(ctx);
	struct inspect_entry *entry;
	struct aqs_thread *owner;

	if (!id)
		return;
	owner = aqs_get_live_owner(&ctx->lock_key, waiter->remote.process, id);
	if (owner) {
		aqs_add_thread_entry(ctx, owner, AQS_ROLE_OWNER);
		aqs_thread_put(owner);
		return;
	}

	smp_rmb(); /* aqs_check_owner_death() explains why the owner word is read again. */
	entry = read_owner_id(ctx) == id ? add_entry(ctx, AQS_ROLE_OWNER) : NULL;
	if (entry)
		entry->info.flags = AQS_INFO_DEAD;
}

static int collect_name_sources(struct inspection *ctx)
{
	const struct inspect_entry *waiter = &ctx->reference_waiter;

	ctx->nr_name_sources = 0;
	aqs_visit_mappings(&waiter->remote, waiter->address, &ctx->key, add_name_source, ctx);
	return 0;
}

static int collect_holders(struct inspection *ctx)
{
	const struct inspect_entry *waiter = &ctx->reference_waiter;

	/*
	 * For waiters on a value, the owner word is an internal lock that does not block them.
	 * But the owner of a future is the thread that will complete it, and that of a semaphore
	 * without undo records, if it has one, is the last thread that took a permit.  The owner of
	 * a barrier may be running its action.
	 */
	if (ctx->lock_key.space &&
	    (ctx->lock_key.kind == AQS_LOCK_QUEUE || waiter->predicate.type == AQS_TYPE_FUTURE ||
	     waiter->info.role == AQS_ROLE_PARTY ||
	     (waiter->predicate.type == AQS_TYPE_SEM &&
	      !(waiter->predicate.flags & AQS_PREDICATE_UNDO))))
		collect_owner(ctx);
	collect_shared_holders(ctx);
	return collect_name_sources(ctx);
}

/* Returns the cookie of the object that begins @offset bytes from the location of @key. */
static u64 get_cookie(const struct aqs_key *key, s32 offset)
{
	return siphash_2u64((unsigned long)key->space, key->offset + offset, &cookie_key);
}

/*
 * Fills in @info by reading the object through the reference waiter.  Returns false if that
 * waiter has died or has unmapped the object.
 */
static bool read_object_info(struct inspection *ctx, struct aqs_object_info *info)
{
	const struct inspect_entry *waiter = &ctx->reference_waiter;
	const struct aqs_predicate *predicate = &waiter->predicate;
	const struct aqs_key *key = &ctx->key;
	s32 start_offset = min(predicate->base, 0);
	struct aqs_ring_end base = {};
	struct aqs_object combined;
	struct aqs_group group = {};
	bool has_members = ctx->nr_members || waiter->info.role == AQS_ROLE_PARTY ||
			   (predicate->flags & (AQS_PREDICATE_ANY_DEAD | AQS_PREDICATE_ALL_DEAD));

	if (!read_waiter_memory(ctx, waiter->address, &group,
				has_members ? sizeof(group) : sizeof(group.object)))
		return false;
	if (predicate->base &&
	    !read_waiter_memory(ctx, predicate->object + predicate->base, &base,
				predicate->flags & AQS_PREDICATE_RING ? sizeof(base) :
									sizeof(base.object)))
		return false;
	combined = aqs_predicate_combine_objects(predicate, &group.object, &base);

	*info = (struct aqs_object_info){
		.cookie = get_cookie(key, start_offset),
		.address = untagged_addr(waiter->address) + start_offset,
		.pid = task_tgid_vnr(waiter->remote.task),
		.tid = task_pid_vnr(waiter->remote.task),
		.value = combined.value,
		.dead_members = group.members - min(group.members, ctx->nr_members),
		.type = predicate->type,
		.queue = key->kind,
		.flags = combined.flags,
	};
	/* If the count is 0, the listed members joined an earlier object at this address. */
	while (!group.members && ctx->entries[ctx->nr_entries - 1].info.role == AQS_ROLE_MEMBER)
		truncate_entries(ctx, ctx->nr_entries - 1);
	return true;
}

/* Finds a waiter through which the caller may read the object, and fills in @info from it. */
static bool find_reference_waiter(struct inspection *ctx, struct aqs_object_info *info)
{
	size_t i;

	for (i = 0; i < ctx->nr_entries && ctx->entries[i].info.role != AQS_ROLE_MEMBER; i++) {
		ctx->reference_waiter = ctx->entries[i];
		if (aqs_remote_is_visible(&ctx->reference_waiter.remote) &&
		    read_object_info(ctx, info))
			return true;
		if (aqs_check_user_limits(ctx))
			break;
		cond_resched();
	}
	return false;
}

/* Completes entry->info.  Returns false if the task has died since it was collected. */
static bool fill_thread_info(struct inspect_entry *entry)
{
	struct aqs_thread_info *info = &entry->info;
	struct task_struct *task = entry->remote.task;

	if (!task)
		return info->flags & AQS_INFO_DEAD;

	info->pid = task_tgid_vnr(task);
	info->tid = task_pid_vnr(task);
	info->threads = atomic_read(&task->signal->live);
	get_task_comm(info->comm, task);
	if (aqs_task_is_stopped(task))
		info->flags |= AQS_INFO_STOPPED;

	if (!aqs_remote_is_visible(&entry->remote))
		*info = (struct aqs_thread_info){ .role = info->role, .flags = AQS_INFO_HIDDEN };
	return aqs_remote_is_live(&entry->remote);
}

/* Returns whether the value and flags in @object are enough to make @predicate true. */
static bool is_predicate_ready(const struct aqs_predicate *predicate,
			       const struct aqs_object_info *object, s64 nr_held_permits)
{
	if (predicate->kind == AQS_PREDICATE_CHANGE)
		return object->value != predicate->value;
	if (predicate->kind != AQS_PREDICATE_COUNT)
		return false;
	if (object->flags & AQS_OBJECT_BROKEN)
		return true;
	if (predicate->flags & AQS_PREDICATE_UNDO)
		return object->value < predicate->value ||
		       object->value - nr_held_permits >= predicate->value;
	return object->value >= predicate->value;
}

static s64 count_held_permits(const struct inspection *ctx)
{
	s64 nr_permits = 0;
	size_t i;

	for (i = 0; i < ctx->nr_entries; i++)
		if (ctx->entries[i].info.role == AQS_ROLE_PERMITS)
			nr_permits += ctx->entries[i].info.value;
	return nr_permits;
}

/* Copies @record to @offset in the caller's buffer, unless it does not fit. */
static int write_record(const struct inspection *ctx, u64 offset, const void *record, size_t size)
{
	if (offset + size > ctx->buffer_size)
		return 0;
	return copy_to_user(ctx->buffer + offset, record, size) ? -EFAULT : 0;
}

/* Appends @object and the records of its threads to the output. */
static int write_object_report(struct inspection *ctx, struct aqs_object_info *object)
{
	s64 nr_held_permits = count_held_permits(ctx);
	u64 object_offset = ctx->output_size;
	struct inspect_entry *entry;
	bool has_waiter = false;

	ctx->incomplete |= ctx->is_truncated || ctx->nr_entries == MAX_ENTRIES;
	ctx->output_size += sizeof(*object);
	for (entry = ctx->entries; entry < ctx->entries + ctx->nr_entries; entry++) {
		const struct aqs_remote *remote = &entry->remote;

		if (object->queue == AQS_VALUE_QUEUE &&
		    is_predicate_ready(&entry->predicate, object, nr_held_permits)) {
			/* A descriptor stays in an epoll instance while it is readable. */
			if (entry->info.flags & AQS_INFO_POLL)
				continue;
			entry->info.flags |= AQS_INFO_READY;
		}
		if (entry->info.role == ROLE_NAME_SOURCE) {
			if (!object->name[0] && remote->task && aqs_remote_is_visible(remote) &&
			    !aqs_check_user_limits(ctx))
				aqs_read_remote_name(remote, entry->address, object->name);
		} else if (fill_thread_info(entry)) {
			if (write_record(ctx, ctx->output_size, &entry->info, sizeof(entry->info)))
				return -EFAULT;
			ctx->output_size += sizeof(entry->info);
			object->nr_threads++;
			has_waiter |= entry->info.role == AQS_ROLE_WAITER ||
				      entry->info.role == AQS_ROLE_PARTY;
		}
		cond_resched();
	}
	if (object->listing == AQS_LISTING_WAITERS && !has_waiter) {
		ctx->output_size = object_offset;
		return 0;
	}
	return write_record(ctx, object_offset, object, sizeof(*object));
}

/* This keeps an unprivileged caller from taking the locks of queues that it cannot see. */
static bool may_have_visible_waiter(const struct inspection *ctx,
				    const struct aqs_wait_queue *queue)
{
	return ctx->is_privileged || READ_ONCE(queue->has_other_users) ||
	       queue->user->id == aqs_get_current_user_id();
}

/* Returns 0 to continue, 1 to skip the user's remaining queues, or a negative errno. */
int aqs_inspect_wait_queue(struct aqs_wait_queue *queue, void *arg)
{
	struct inspection *ctx = arg;
	struct aqs_object_info object;
	int err;

	if (fatal_signal_pending(current))
		return -EINTR;
	if (!may_have_visible_waiter(ctx, queue))
		return 0;
	if (aqs_check_user_limits(ctx))
		return 1;

	ctx->queue = queue;
	ctx->key = queue->key;
	ctx->is_truncated = false;
	err = aqs_collect_entries(ctx, queue->key.kind == AQS_COND_QUEUE ?
					       collect_cond_waiters :
					       collect_waiters_and_members);
	resolve_subscriber_entries(ctx);
	if (!err && find_reference_waiter(ctx, &object))
		err = aqs_collect_entries(ctx, collect_holders) ?:
								  write_object_report(ctx, &object);
	truncate_entries(ctx, 0);
	return err;
}

static int collect_reference_waiter(struct inspection *ctx)
{
	const struct inspect_entry *waiter = &ctx->reference_waiter;
	struct inspect_entry *entry = add_entry(ctx, waiter->info.role);

	if (entry) {
		*entry = *waiter;
		entry->remote = aqs_remote_copy(&waiter->remote);
	}
	return 0;
}

/*
 * Prepares to report the object of @reference without a wait queue.  Returns whether the object is
 * mapped.  @reference must be visible, and the caller keeps its references until the report ends.
 */
static bool select_object(struct inspection *ctx, const struct inspect_entry *reference,
			  enum aqs_queue_kind kind)
{
	ctx->reference_waiter = *reference;
	ctx->queue = NULL;
	ctx->is_truncated = false;
	ctx->nr_members = 0;
	if (!aqs_remote_get_key(&reference->remote, reference->address, kind, &ctx->key))
		return false;
	ctx->lock_key = ctx->key;
	return true;
}

/* Fills in the fields of @object that say where the selected object is. */
static void set_object_location(const struct inspection *ctx, struct aqs_object_info *object,
				bool is_mapped)
{
	const struct inspect_entry *reference = &ctx->reference_waiter;

	object->cookie = is_mapped ? get_cookie(&ctx->key, 0) : 0;
	object->address = untagged_addr(reference->address);
	object->pid = task_tgid_vnr(reference->remote.task);
	object->tid = task_pid_vnr(reference->remote.task);
}

/* Reports @object, whose memory need not be read, with @entry as its only thread. */
int aqs_report_entry(struct inspection *ctx, const struct inspect_entry *entry,
		     struct aqs_object_info *object)
{
	bool is_mapped = select_object(ctx, entry, AQS_LOCK_QUEUE);
	int err = aqs_collect_entries(ctx, collect_reference_waiter);

	set_object_location(ctx, object, is_mapped);
	if (object->type != AQS_TYPE_PARK) {
		/* The process's own name takes precedence, and outlasts the mapping. */
		aqs_read_remote_name(&entry->remote, object->address, object->name);
		if (!err && is_mapped && !object->name[0])
			err = aqs_collect_entries(ctx, collect_name_sources);
	}
	err = err ?: write_object_report(ctx, object);
	truncate_entries(ctx, 0);
	return err;
}

/* Reports the object for which @waiter is retrying, with its holders. */
int aqs_report_retry(struct inspection *ctx, const struct inspect_entry *waiter)
{
	struct aqs_object_info object;
	int err;

	if (!select_object(ctx, waiter, aqs_predicate_get_queue_kind(&waiter->predicate)))
		return 0;
	err = aqs_collect_entries(ctx, collect_reference_waiter);
	if (!err && read_object_info(ctx, &object)) {
		object.listing = AQS_LISTING_RETRY;
		err = aqs_collect_entries(ctx, collect_holders) ?:
								  write_object_report(ctx, &object);
	}
	truncate_entries(ctx, 0);
	return err;
}

/*
 * Collects the live holders of an object whose type is unknown, and whose memory may have been
 * reused.  Thread ids and object ids are random, so other data does not match a holder by chance.
 */
static int collect_untyped_holders(struct inspection *ctx)
{
	const struct inspect_entry *reference = &ctx->reference_waiter;
	struct aqs_scan_target target = { .key = &ctx->key };
	const struct aqs_remote *remote = &reference->remote;
	struct aqs_thread *owner;
	u64 owner_id;
	u32 undo_id;

	if (!aqs_remote_read(remote, reference->address, &owner_id, sizeof(owner_id)))
		return 0;
	owner = aqs_get_live_owner(&ctx->key, remote->process, owner_id);
	if (owner)
		aqs_add_thread_entry(ctx, owner, AQS_ROLE_OWNER);
	aqs_thread_put(owner);

	target.type = AQS_TYPE_RWLOCK;
	if (aqs_remote_read(remote, aqs_get_id_address(reference->address, target.type), &target.id,
			    sizeof(target.id)) &&
	    (AQS_LOCK_GROUP(target.id) & AQS_LOCK_GROUP_VALID))
		aqs_visit_readers(&target, add_reader_entry, ctx);

	target.type = AQS_TYPE_SEM;
	if (aqs_remote_read(remote, aqs_get_id_address(reference->address, target.type), &undo_id,
			    sizeof(undo_id))) {
		target.id = undo_id;
		aqs_visit_permit_holders(&target, add_permits_entry, ctx);
	}
	return 0;
}

/* Reports the object that @remote has given @name, if it has a live holder. */
int aqs_report_if_held(struct inspection *ctx, const struct aqs_remote *remote,
		       const struct aqs_name *name)
{
	struct inspect_entry reference = { .remote = *remote, .address = name->object };
	struct aqs_object_info object = { .listing = AQS_LISTING_HELD };
	int err;

	if (!select_object(ctx, &reference, AQS_LOCK_QUEUE))
		return 0;
	err = aqs_collect_entries(ctx, collect_untyped_holders);
	if (!err && ctx->nr_entries) {
		u32 role = ctx->entries[ctx->nr_entries - 1].info.role;

		if (role == AQS_ROLE_READER) {
			object.type = AQS_TYPE_RWLOCK;
		} else if (role == AQS_ROLE_PERMITS) {
			object.type = AQS_TYPE_SEM;
			object.queue = AQS_VALUE_QUEUE;
		}
		set_object_location(ctx, &object, true);
		strscpy_pad(object.name, name->text, sizeof(object.name));
		err = write_object_report(ctx, &object);
	}
	truncate_entries(ctx, 0);
	return err;
}

void __init aqs_inspect_init(void)
{
	get_random_bytes(&cookie_key, sizeof(cookie_key));
}
