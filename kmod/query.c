// SPDX-License-Identifier: GPL-2.0-only
/* Questions about an object or a thread that do not wait for it. */
#include "module.h"
#include "trace.h"

static int has_live_reader(const struct aqs_scan_target *target)
{
	struct aqs_thread *reader = NULL;
	int ret = aqs_get_live_reader(target, &reader);

	aqs_thread_put(reader);
	return ret;
}

static int increment_count(struct aqs_thread *thread, void *count)
{
	++*(int *)count;
	return 0;
}

static int count_live_readers(const struct aqs_scan_target *target)
{
	int count = 0;

	return aqs_visit_readers(target, increment_count, &count) ?: count;
}

static int count_holders(u64 address, enum aqs_count_kind kind)
{
	struct aqs_key key;
	struct aqs_scan_target target = {
		.key = &key,
		.type = kind == AQS_COUNT_PERMITS ? AQS_TYPE_SEM : AQS_TYPE_RWLOCK,
	};
	int err = aqs_get_key(address, AQS_LOCK_QUEUE, &key) ?:
			  aqs_read_object_id(address, target.type, &target.id);

	if (!err && kind == AQS_COUNT_ANY_READER_FENCED)
		err = aqs_fence_readers(&target);
	if (err)
		return err;
	if (kind == AQS_COUNT_READERS)
		return count_live_readers(&target);
	if (kind == AQS_COUNT_COUNTED_READERS)
		return aqs_count_counted_readers(&target);
	return kind == AQS_COUNT_PERMITS ? aqs_count_held_permits(&target) :
					   has_live_reader(&target);
}

/* Returns whether @waiter is alive and, unless @id is 0, belongs to the thread with that id. */
static bool is_counted(const struct aqs_waiter *waiter, u64 id)
{
	return (!id || waiter->thread->id == id) && !aqs_thread_is_dead(waiter->thread);
}

static int count_waiters(struct aqs_wait_queue *queue, enum aqs_count_kind kind, u64 id)
{
	struct aqs_waiter *waiter;
	int count = 0;

	if (mutex_lock_killable(&queue->lock))
		return -EINTR;
	if (kind == AQS_COUNT_PARTIES) {
		count = queue->nr_awaiting_signal;
	} else if (kind == AQS_COUNT_COND_WAITERS) {
		list_for_each_entry(waiter, &queue->waiters, cond_link) {
			/* Another mutex protects the state, but the count is only a snapshot. */
			if (data_race(waiter->state) == AQS_WAITER_AWAITING_SIGNAL)
				count += is_counted(waiter, id);
		}
	} else {
		/* A lease on a lock is not counted, because its thread may hold the lock by now. */
		list_for_each_entry(waiter, &queue->waiters, link)
			if (waiter->state == AQS_WAITER_QUEUED || kind == AQS_COUNT_VALUE_WAITERS)
				count += is_counted(waiter, id);
	}
	aqs_wait_queue_unlock(queue);
	return count;
}

static int wait_for_reset(struct aqs_wait_queue *queue)
{
	if (mutex_lock_killable(&queue->reset_lock))
		return -EINTR;
	mutex_unlock(&queue->reset_lock);
	return 0;
}

int aqs_ioctl_count(const struct aqs_count *arg)
{
	struct aqs_wait_queue *queue;
	int ret;

	if (arg->kind > AQS_COUNT_READERS || arg->reserved ||
	    (arg->id && arg->kind > AQS_COUNT_COND_WAITERS))
		return -EINVAL;
	if (arg->kind >= AQS_COUNT_PERMITS)
		return count_holders(arg->object, arg->kind);

	/* The first three kinds of count have the values of the queue kinds that they count. */
	queue = aqs_wait_queue_get_existing(arg->object, arg->kind <= AQS_COND_QUEUE ?
								 arg->kind :
								 AQS_VALUE_QUEUE);
	if (IS_ERR_OR_NULL(queue))
		return PTR_ERR_OR_ZERO(queue);
	ret = arg->kind == AQS_COUNT_PARTIES ? wait_for_reset(queue) : 0;
	if (!ret)
		ret = count_waiters(queue, arg->kind, arg->id);
	aqs_wait_queue_put(queue);
	return ret;
}

/*
 * Breaks the waits for a signal that the dead owner may have been about to send.  This must
 * happen before the caller takes the lock over, because the owner word is the only evidence
 * of the death.  Returns AQS_OWNER_DEAD, AQS_OWNER_CHANGED or -EFAULT.
 */
static int report_dead_owner(struct aqs_wait_queue *queue, const struct aqs_owner *arg)
{
	int ret = aqs_check_owner_death(&queue->key, arg->object, arg->id);

	if (ret <= 0)
		return ret ?: AQS_OWNER_CHANGED;
	trace_aqs_recover(arg->object, arg->id);
	aqs_log_dead_owner(&queue->key, arg->id);
	aqs_handle_dead_owner(queue, arg->object);
	return AQS_OWNER_DEAD;
}

int aqs_ioctl_owner(struct aqs_thread *self, const struct aqs_owner *arg)
{
	struct aqs_wait_queue *queue = aqs_wait_queue_get(arg->object, AQS_LOCK_QUEUE);
	struct aqs_thread *owner;
	int ret;

	if (IS_ERR(queue))
		return PTR_ERR(queue);
	owner = aqs_get_live_owner(&queue->key, self->process, arg->id);
	if (owner == self)
		ret = AQS_OWNER_SELF;
	else if (!arg->id)
		ret = -EINVAL;
	else if (!owner || !aqs_subscribe_to_death(owner))
		ret = aqs_run_locked(queue, arg->object, sizeof(arg->id),
				     report_dead_owner(queue, arg));
	else if (owner->id == arg->id && owner->process->mm == self->process->mm)
		ret = AQS_OWNER_LOCAL;
	else
		ret = AQS_OWNER_LIVE;
	aqs_thread_put(owner);
	aqs_wait_queue_put(queue);
	return ret;
}

int aqs_ioctl_is_stalled(u64 id)
{
	struct aqs_thread *thread = aqs_thread_get_by_id(id);
	int ret = thread && !aqs_thread_is_dead(thread) ? aqs_thread_is_stalled(thread) : -ESRCH;

	aqs_thread_put(thread);
	return ret;
}
