// SPDX-License-Identifier: GPL-2.0-only
/*
 * AQS_IOC_POLLFD and AQS_IOC_WAIT_ANY: waiting for a count without a queue position.
 *
 * Every poller of an object is woken on every change, and evaluates its own predicate.
 *
 * The exception is the EPOLLEXCLUSIVE waiters of one descriptor, of which a change wakes one.
 * The releaser has cleared the object's wake flag, so later releases are not reported until some
 * thread polls and sets the flag again.  That poll therefore wakes as many more waiters as the
 * count allows.  The woken thread may be stopped or killed before it acquires, so a timer wakes
 * more waiters until a poll finds the predicate false.  It starts with one, because the thread is
 * usually only late.
 */
#include <linux/anon_inodes.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "module.h"

/* How long the exclusive waiters of a descriptor depend on the one that was woken. */
#define EXCLUSIVE_TIMEOUT_MS 10
/* After this many timeouts with no poll, the timer wakes all the waiters and stops. */
#define MAX_EXCLUSIVE_TIMEOUTS 8

/**
 * struct aqs_pollfd - the state of a poll descriptor
 * @poller: its predicate and its entry in the object's wait queue
 * @waiters: the poll() calls, epoll instances and io_uring requests that wait for it
 * @subscribers: the threads behind @waiters, for inspection
 * @timeout_work: pending from the wake-up of an exclusive waiter until a poll fails
 * @nr_timeouts: how often @timeout_work has run since the latest change of the object
 */
struct aqs_pollfd {
	struct aqs_poller poller;
	wait_queue_head_t waiters;
	struct aqs_subscribers subscribers;
	struct delayed_work timeout_work;
	int nr_timeouts;
};

/* Validates poller->predicate, and has each change of its object call @wake for @private. */
static int add_poller(struct aqs_poller *poller, wait_queue_func_t wake, void *private)
{
	const struct aqs_predicate *predicate = &poller->predicate;

	if (predicate->kind != AQS_PREDICATE_COUNT || aqs_predicate_validate(predicate))
		return -EINVAL;
	poller->queue = aqs_wait_queue_get(predicate->object, AQS_VALUE_QUEUE);
	if (IS_ERR(poller->queue))
		return PTR_ERR(poller->queue);
	init_waitqueue_func_entry(&poller->entry, wake);
	poller->entry.private = private;
	add_wait_queue(&poller->queue->pollers, &poller->entry);
	return 0;
}

static void remove_poller(struct aqs_poller *poller)
{
	remove_wait_queue(&poller->queue->pollers, &poller->entry);
	aqs_wait_queue_put(poller->queue);
}

/*
 * Returns as aqs_predicate_evaluate_count() does.  It sets the object's wake flag even if
 * the predicate holds, because an edge-triggered poller does not poll again until it is woken.
 */
static int evaluate_poller(const struct aqs_poller *poller, int *surplus)
{
	struct aqs_wait_queue *queue = poller->queue;
	int ret;

	do {
		if (mutex_lock_killable(&queue->lock))
			return -EINTR;
		ret = aqs_predicate_request_wake(&poller->predicate);
		if (!ret)
			ret = aqs_predicate_evaluate_count(queue, &poller->predicate, surplus);
		if (ret == -EAGAIN)
			aqs_update_stall_timer(queue);
		aqs_wait_queue_unlock(queue);
	} while (aqs_predicate_fixup_fault(ret, &poller->predicate));
	return ret;
}

/*
 * Returns whether the predicate's address still refers to the same object for the caller.
 * The descriptor may have been passed to another process, or the memory may be unmapped.
 */
static bool caller_maps_object(const struct aqs_poller *poller)
{
	struct aqs_key key;

	return current->mm && !aqs_get_key(poller->predicate.object, AQS_VALUE_QUEUE, &key) &&
	       aqs_keys_are_equal(&key, &poller->queue->key);
}

static void start_exclusive_timer(struct aqs_pollfd *pollfd)
{
	queue_delayed_work(aqs_stall_workqueue, &pollfd->timeout_work,
			   msecs_to_jiffies(EXCLUSIVE_TIMEOUT_MS));
}

static __poll_t aqs_pollfd_poll(struct file *file, poll_table *table)
{
	struct aqs_pollfd *pollfd = file->private_data;
	int ret, surplus = INT_MAX;
	bool must_propagate;

	poll_wait(file, &pollfd->waiters, table);
	aqs_record_subscriber(&pollfd->subscribers, table);
	if (!caller_maps_object(&pollfd->poller))
		return EPOLLERR;
	must_propagate = delayed_work_pending(&pollfd->timeout_work) &&
			 cancel_delayed_work(&pollfd->timeout_work);
	ret = evaluate_poller(&pollfd->poller, &surplus);
	if (ret == -EAGAIN)
		return 0;
	WRITE_ONCE(pollfd->subscribers.start_time, ktime_get());
	if (must_propagate)
		start_exclusive_timer(pollfd);
	if (must_propagate && surplus)
		wake_up_nr(&pollfd->waiters, surplus);
	return ret < 0 ? EPOLLERR : EPOLLIN | EPOLLRDNORM;
}

static void run_exclusive_timeout(struct work_struct *work)
{
	struct aqs_pollfd *pollfd = container_of(work, struct aqs_pollfd, timeout_work.work);
	int nr_timeouts = READ_ONCE(pollfd->nr_timeouts);

	if (nr_timeouts >= MAX_EXCLUSIVE_TIMEOUTS) {
		wake_up_all(&pollfd->waiters);
		return;
	}
	WRITE_ONCE(pollfd->nr_timeouts, nr_timeouts + 1);
	start_exclusive_timer(pollfd);
	wake_up_nr(&pollfd->waiters, 1 << nr_timeouts);
}

/* Exclusive waiters are at the tail of a wait queue. */
static bool has_exclusive_waiter(wait_queue_head_t *head)
{
	unsigned long flags;
	bool found;

	spin_lock_irqsave(&head->lock, flags);
	found = !list_empty(&head->head) &&
		(list_last_entry(&head->head, struct wait_queue_entry, entry)->flags &
		 WQ_FLAG_EXCLUSIVE);
	spin_unlock_irqrestore(&head->lock, flags);
	return found;
}

static int wake_pollfd_waiters(struct wait_queue_entry *entry, unsigned int mode, int flags,
			       void *key)
{
	struct aqs_pollfd *pollfd = entry->private;
	u16 type = pollfd->poller.predicate.type;

	/* A waiter for a latch or a future consumes nothing, so all can proceed. */
	if (type == AQS_TYPE_LATCH || type == AQS_TYPE_FUTURE) {
		wake_up_all(&pollfd->waiters);
		return 0;
	}
	if (has_exclusive_waiter(&pollfd->waiters)) {
		WRITE_ONCE(pollfd->nr_timeouts, 0);
		start_exclusive_timer(pollfd);
	}
	wake_up(&pollfd->waiters);
	return 0;
}

static void free_pollfd(struct aqs_pollfd *pollfd)
{
	remove_poller(&pollfd->poller);
	cancel_delayed_work_sync(&pollfd->timeout_work);
	aqs_free_subscribers(&pollfd->subscribers);
	kfree(pollfd);
}

static int aqs_pollfd_release(struct inode *inode, struct file *file)
{
	free_pollfd(file->private_data);
	return 0;
}

static const struct file_operations aqs_pollfd_fops = {
	.owner = THIS_MODULE,
	.poll = aqs_pollfd_poll,
	.release = aqs_pollfd_release,
};

int aqs_ioctl_pollfd(const struct aqs_predicate *predicate)
{
	struct aqs_pollfd *pollfd = kzalloc(sizeof(*pollfd), GFP_KERNEL_ACCOUNT);
	int ret;

	if (!pollfd)
		return -ENOMEM;
	pollfd->poller.predicate = *predicate;
	init_waitqueue_head(&pollfd->waiters);
	pollfd->subscribers.head = &pollfd->waiters;
	pollfd->poller.subscribers = &pollfd->subscribers;
	INIT_DELAYED_WORK(&pollfd->timeout_work, run_exclusive_timeout);
	ret = add_poller(&pollfd->poller, wake_pollfd_waiters, pollfd);
	if (ret) {
		kfree(pollfd);
		return ret;
	}
	ret = anon_inode_getfd("[aqs]", &aqs_pollfd_fops, pollfd, O_RDONLY | O_CLOEXEC);
	if (ret < 0)
		free_pollfd(pollfd);
	return ret;
}

static int wake_polling_thread(struct wait_queue_entry *entry, unsigned int mode, int flags,
			       void *key)
{
	aqs_wake_thread(entry->private);
	return 0;
}

static int add_thread_poller(struct aqs_poller *poller,
			     const struct aqs_predicate __user *predicate, struct aqs_thread *self)
{
	if (copy_from_user(&poller->predicate, predicate, sizeof(*predicate)))
		return -EFAULT;
	poller->subscribers = NULL;
	return add_poller(poller, wake_polling_thread, self);
}

/* Returns the index of a poller whose predicate holds, or a negative error code. */
static int wait_for_any_poller(struct aqs_thread *self, const struct aqs_poller *pollers,
			       const struct aqs_wait_any *arg)
{
	ktime_t deadline = aqs_deadline_to_ktime(arg->deadline, arg->flags);
	int ret, i, surplus;

	for (;;) {
		aqs_prepare_to_sleep(self);
		for (i = 0; i < arg->count; i++) {
			ret = evaluate_poller(&pollers[i], &surplus);
			if (ret != -EAGAIN)
				return ret < 0 ? ret : i;
			cond_resched();
		}
		ret = aqs_check_interrupt_and_deadline(self, arg->flags, deadline);
		if (ret)
			return ret;
		if (signal_pending(current))
			return -EINTR;
		aqs_sleep_until_woken(self, arg->flags, deadline);
	}
}

int aqs_ioctl_wait_any(struct aqs_thread *self, const struct aqs_wait_any *arg)
{
	const struct aqs_predicate __user *predicates = u64_to_user_ptr(arg->predicates);
	struct aqs_poller *pollers;
	int ret = 0, nr_added;

	if (!arg->count || arg->count > AQS_MAX_PREDICATES ||
	    (arg->flags & ~AQS_WAIT_TIMEOUT_FLAGS))
		return -EINVAL;
	pollers = kvmalloc_array(arg->count, sizeof(*pollers), GFP_KERNEL_ACCOUNT);
	if (!pollers)
		return -ENOMEM;

	/* In libaqs-hosted, a signal handler can abandon the call and leave the pollers listed. */
	refcount_inc(&self->refs);
	for (nr_added = 0; nr_added < arg->count; nr_added++) {
		ret = add_thread_poller(&pollers[nr_added], &predicates[nr_added], self);
		if (ret)
			break;
	}
	if (!ret)
		ret = wait_for_any_poller(self, pollers, arg);

	while (nr_added--)
		remove_poller(&pollers[nr_added]);
	kvfree(pollers);
	aqs_thread_put(self);
	return ret;
}
