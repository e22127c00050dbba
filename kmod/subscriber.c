// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finding the threads that wait for a poll descriptor, for inspection.
 *
 * poll() and select() have an entry on the descriptor's wait queue for as long as they block, and
 * that entry leads to their task.  The entry of an epoll instance or of io_uring belongs to no
 * task, and the module does not learn who waits on it.  For those, the descriptor therefore records
 * the last thread of each process that added an entry.
 */
#include <linux/pid.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "module.h"

/**
 * struct aqs_subscriber - a process that has added a descriptor to an epoll instance or to io_uring
 * @node: entry in &aqs_subscribers.processes
 * @process: a reference to its PID
 * @thread: a reference to the PID of the thread that did so
 */
struct aqs_subscriber {
	struct hlist_node node;
	struct pid *process;
	struct pid *thread;
};

/* The wake function in the entries of poll() and select().  It is not exported, so it is learned. */
static wait_queue_func_t poll_wake_function;

static bool is_poll_call_entry(const struct wait_queue_entry *entry)
{
	return entry->func == READ_ONCE(poll_wake_function);
}

/* Returns whether @table belongs to poll() or select(), and so to a struct poll_wqueues. */
static bool is_poll_call(const poll_table *table)
{
	struct poll_wqueues call;

	poll_initwait(&call);
	return table->_qproc == call.pt._qproc;
}

/* Sets poll_wake_function from the entry that @call has just added to @head. */
static void learn_poll_wake_function(wait_queue_head_t *head, const struct poll_wqueues *call)
{
	const struct wait_queue_entry *entry;

	lockdep_assert_held(&head->lock);
	list_for_each_entry(entry, &head->head, entry)
		if (entry->private == call)
			WRITE_ONCE(poll_wake_function, entry->func);
}

static void free_subscriber_list(struct hlist_head *list)
{
	struct aqs_subscriber *subscriber;
	struct hlist_node *next;

	hlist_for_each_entry_safe(subscriber, next, list, node) {
		put_pid(subscriber->process);
		put_pid(subscriber->thread);
		kfree(subscriber);
	}
}

void aqs_free_subscribers(struct aqs_subscribers *subscribers)
{
	free_subscriber_list(&subscribers->processes);
	INIT_HLIST_HEAD(&subscribers->processes);
}

/* Without memory the caller is not shown by inspection, which is no reason to fail its call. */
static void add_subscriber(struct aqs_subscribers *subscribers)
{
	struct aqs_subscriber *subscriber, *new_subscriber;
	struct hlist_node *next;
	HLIST_HEAD(replaced);

	new_subscriber = kmalloc(sizeof(*new_subscriber), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!new_subscriber)
		return;
	new_subscriber->process = get_pid(task_tgid(current));
	new_subscriber->thread = get_pid(task_pid(current));

	spin_lock_irq(&subscribers->head->lock);
	hlist_for_each_entry_safe(subscriber, next, &subscribers->processes, node) {
		if (subscriber->process == new_subscriber->process ||
		    !pid_has_task(subscriber->process, PIDTYPE_TGID)) {
			hlist_del(&subscriber->node);
			hlist_add_head(&subscriber->node, &replaced);
		}
	}
	hlist_add_head(&new_subscriber->node, &subscribers->processes);
	spin_unlock_irq(&subscribers->head->lock);
	free_subscriber_list(&replaced);
}

/* Records the caller if @table has added an entry to the wait queue.  Call it after poll_wait(). */
void aqs_record_subscriber(struct aqs_subscribers *subscribers,
			   const struct poll_table_struct *table)
{
	bool has_task;

	if (!table || !table->_qproc)
		return;
	has_task = is_poll_call(table);
	spin_lock_irq(&subscribers->head->lock);
	if (list_is_singular(&subscribers->head->head)) {
		aqs_free_subscribers(subscribers);
		WRITE_ONCE(subscribers->start_time, ktime_get());
	}
	if (has_task && !READ_ONCE(poll_wake_function))
		learn_poll_wake_function(subscribers->head,
					 container_of(table, const struct poll_wqueues, pt));
	spin_unlock_irq(&subscribers->head->lock);
	if (!has_task)
		add_subscriber(subscribers);
}

static struct task_struct *find_subscriber_task(const struct aqs_subscriber *subscriber)
{
	return pid_task(subscriber->thread, PIDTYPE_PID) ?:
		       pid_task(subscriber->process, PIDTYPE_TGID);
}

/*
 * Calls @visit for each task that waits for the descriptor, until it returns non-zero, and returns
 * that result.  @visit must not sleep.  It gets a null task for each entry that has none, so that it
 * can limit the time for which interrupts are disabled.
 */
int aqs_visit_subscribers(struct aqs_subscribers *subscribers, aqs_task_visitor_t *visit, void *arg)
{
	const struct wait_queue_entry *entry;
	const struct aqs_subscriber *subscriber;
	bool has_other_entry = false;
	unsigned long flags;
	int ret = 0;

	rcu_read_lock();
	spin_lock_irqsave(&subscribers->head->lock, flags);
	list_for_each_entry(entry, &subscribers->head->head, entry) {
		const struct poll_wqueues *call = is_poll_call_entry(entry) ? entry->private : NULL;

		has_other_entry |= !call;
		ret = visit(call ? call->polling_task : NULL, arg);
		if (ret)
			break;
	}
	hlist_for_each_entry(subscriber, &subscribers->processes, node) {
		if (ret || !has_other_entry)
			break;
		ret = visit(find_subscriber_task(subscriber), arg);
	}
	spin_unlock_irqrestore(&subscribers->head->lock, flags);
	rcu_read_unlock();
	return ret;
}
