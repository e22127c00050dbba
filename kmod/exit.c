// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cleaning up after a death, and notifying the waiters that it affects.
 *
 * A probe in probe.c marks the thread dead and queues it for its user's reaper, which ends its
 * waits and memberships.
 *
 * The reaper never writes to an object.  It only makes waiters check their objects again, and
 * a waiter that then finds a dead holder recovers the object in its own context.
 */
#include <linux/rcupdate.h>

#include "module.h"

/* Returns whether the death may affect waiters of shared objects that are not yet notified. */
static bool reap_thread(struct aqs_thread *thread)
{
	bool must_notify = READ_ONCE(thread->page->held) || READ_ONCE(thread->page->nr_held);
	struct aqs_process *process = thread->process;
	int slot;

	aqs_wake_owner_waiters(thread, ~0U, NULL);
	for (slot = 0; slot < AQS_WAIT_SLOTS; slot++)
		aqs_waiter_abort(&thread->waiters[slot]);
	aqs_unassign_party_slots(thread);
	must_notify |= aqs_drop_memberships(thread);

	/* A fork child may have inherited private holds that its thread page does not show. */
	if (must_notify || thread->id == READ_ONCE(process->fork_child_id))
		aqs_notify_private_queues(process);

	aqs_unregister_reader(thread);
	aqs_registry_remove_thread(thread);
	aqs_thread_put(thread);
	return must_notify;
}

static void reap_process(struct aqs_process *process)
{
	aqs_notify_permit_waiters(process);
	aqs_scan_set_leave_all(process);
	aqs_registry_remove_process(process);
	aqs_process_put(process);
}

static void recheck_pending_queues(struct aqs_user *user)
{
	struct llist_node *queues = llist_del_all(&user->queues_to_recheck);
	struct aqs_wait_queue *queue, *next;

	llist_for_each_entry_safe(queue, next, queues, recheck_node) {
		/* A death that still finds the flag set is covered by the recheck below. */
		xchg(&queue->recheck_pending, 0);
		aqs_wait_queue_recheck(queue);
		aqs_wait_queue_put(queue);
		cond_resched();
	}
}

/* Reaps the dead threads and processes of one user, in the order of their deaths. */
void aqs_run_reaper(struct work_struct *work)
{
	struct aqs_user *user = container_of(work, struct aqs_user, reap_work);
	struct llist_node *processes = llist_reverse_order(llist_del_all(&user->dead_processes));
	struct llist_node *threads = llist_reverse_order(llist_del_all(&user->dead_threads));
	struct aqs_process *process, *next_process;
	struct aqs_thread *thread, *next_thread;
	bool must_notify = false;

	llist_for_each_entry_safe(thread, next_thread, threads, dead_node) {
		must_notify |= reap_thread(thread);
		cond_resched();
	}
	llist_for_each_entry_safe(process, next_process, processes, dead_node) {
		reap_process(process);
		cond_resched();
	}
	recheck_pending_queues(user);
	if (must_notify)
		aqs_notify_shared_queues();
}

/* A running reaper may drop the last reference to @user at once, so the caller must be in RCU. */
static void queue_for_reaping(struct aqs_user *user, struct llist_node *node,
			      struct llist_head *list)
{
	llist_add(node, list);
	queue_work(aqs_recovery_workqueue, &user->reap_work);
}

/* Changes the death count, unless no object can depend on @thread, which is the dying caller. */
static void publish_thread_death(struct aqs_thread *thread)
{
	if (READ_ONCE(thread->has_subscriber) || READ_ONCE(thread->page->held) ||
	    READ_ONCE(thread->page->nr_held) || thread->nr_memberships ||
	    aqs_has_read_record(thread))
		aqs_count_death();
	/* Pairs with aqs_thread_is_dead(). */
	smp_store_release(&thread->death_published, true);
}

/* The probes call this and the next function in every dying task.  Neither may sleep. */
void aqs_handle_thread_exit(struct task_struct *task)
{
	struct aqs_thread *thread;

	rcu_read_lock();
	thread = aqs_find_thread(task);
	if (thread)
		aqs_mark_memberships_dying(thread);
	if (thread && !cmpxchg(&thread->dead, 0, 1)) {
		struct aqs_user *user = thread->process->user;

		publish_thread_death(thread);
		aqs_wake_first_owner_waiter(thread);
		aqs_log_death(thread);
		queue_for_reaping(user, &thread->dead_node, &user->dead_threads);
	}
	rcu_read_unlock();
}

/* @task is the last thread of its process, and need not have attached itself. */
void aqs_handle_process_exit(struct task_struct *task)
{
	struct aqs_process *process;
	bool must_reap;

	rcu_read_lock();
	process = aqs_find_process(task);
	/* Mark the process first, so that the waiter that is woken next sees both deaths. */
	must_reap = process && !cmpxchg(&process->dead, 0, 1);
	if (must_reap && aqs_process_has_permits(process))
		aqs_count_death();
	aqs_handle_thread_exit(task);
	if (must_reap)
		queue_for_reaping(process->user, &process->dead_node,
				  &process->user->dead_processes);
	rcu_read_unlock();
}
