// SPDX-License-Identifier: GPL-2.0-only
/*
 * Notifying the wait queues that a death may have affected.
 *
 * Waiters for a signal or a count are not registered with any holder, yet a thread that died
 * with a hold may have been about to wake them.  Its addresses can no longer be translated to
 * keys, so every queue that it could have reached is notified: the private queues of its address
 * space, and all shared queues.
 *
 * Each user's queues are visited by that user's notifier, a work item that serves all the deaths
 * since it last began.  A user chooses how many queues it has, and any user can cause deaths, so
 * each notifier is limited to a fraction of one CPU.
 */
#include "module.h"

/* A token bucket lets a notifier run for BURST_NS at once, and then for 1/TIME_RATIO of the time. */
#define BURST_NS   (32 * NSEC_PER_MSEC)
#define TIME_RATIO 16

static void schedule_notifier(struct aqs_user *user, unsigned int list_index)
{
	/* A queue that this test misses was created after the death, so its waiters see that. */
	smp_mb();
	if (hlist_empty(&user->queue_lists[list_index].queues))
		return;
	set_bit(list_index, user->pending_lists);
	queue_delayed_work(aqs_recovery_workqueue, &user->notify_work, 0);
}

void aqs_notify_private_queues(const struct aqs_process *process)
{
	schedule_notifier(process->user, aqs_get_private_list_index(process->mm));
}

void aqs_notify_shared_queues(void)
{
	struct aqs_user *user = NULL;

	while ((user = aqs_user_get_next(user))) {
		schedule_notifier(user, AQS_SHARED_LIST);
		cond_resched();
	}
}

static int notify_queue(struct aqs_wait_queue *queue, void *unused)
{
	/* The waiters of a condition are notified through their locks. */
	if (queue->key.kind != AQS_COND_QUEUE)
		aqs_wait_queue_recheck(queue);
	return 0;
}

/* Returns an upper bound of the CPU time that it used, in nanoseconds. */
static s64 notify_pending_lists(struct aqs_user *user)
{
	u64 start_runtime = current->se.sum_exec_runtime;
	ktime_t start_time = ktime_get();
	unsigned int i;

	for (i = 0; i < AQS_NR_QUEUE_LISTS; i++)
		if (test_and_clear_bit(i, user->pending_lists))
			aqs_visit_wait_queues(&user->queue_lists[i], notify_queue, NULL);

	/* The elapsed time includes preemption, and the run time can be one tick out of date. */
	return min_t(s64, ktime_get() - start_time,
		     current->se.sum_exec_runtime - start_runtime + TICK_NSEC);
}

void aqs_run_notifier(struct work_struct *work)
{
	struct aqs_user *user = container_of(to_delayed_work(work), struct aqs_user, notify_work);
	ktime_t now = ktime_get();

	if (now < user->next_notify_time) {
		queue_delayed_work(aqs_recovery_workqueue, &user->notify_work,
				   nsecs_to_jiffies(user->next_notify_time - now) + 1);
		return;
	}
	user->next_notify_time = max(user->next_notify_time, now - TIME_RATIO * BURST_NS);
	user->next_notify_time += TIME_RATIO * notify_pending_lists(user);
}
