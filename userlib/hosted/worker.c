// SPDX-License-Identifier: GPL-2.0-only
/*
 * The worker thread, which runs work items, reports exited threads to the module, and frees memory
 * after RCU grace periods.  It starts with the first wait or the second task, and has every signal
 * blocked.  It ends after the last task, so that it never keeps the process alive.
 */
#include "port.h"

/* How often the worker checks a thread that is running its destructors. */
constexpr s64 EXIT_POLL_NS = 500 * NSEC_PER_USEC;

static struct mutex work_lock;
static LIST_HEAD(pending_work); /* in order of due time */
static struct work_struct *running_work;

static u32 is_worker_started;
/* The worker zeroes this before it looks for something to do, and sleeps while it is zero. */
static u32 is_worker_needed;

static void wake_worker(void)
{
	if (!xchg(&is_worker_needed, true))
		aqs_port_wake_futex(&is_worker_needed);
}

void aqs_port_queue_work(struct work_struct *work, s64 delay_ns)
{
	struct list_head *prev;
	bool is_first = false;

	mutex_lock(&work_lock);
	if (list_empty(&work->link)) {
		work->due_time = ktime_get() + delay_ns;
		for (prev = pending_work.prev; prev != &pending_work; prev = prev->prev)
			if (list_entry(prev, struct work_struct, link)->due_time <= work->due_time)
				break;
		list_add(&work->link, prev);
		is_first = prev == &pending_work;
	}
	mutex_unlock(&work_lock);
	if (is_first)
		wake_worker();
}

/* Removes @work, and returns whether it was pending. */
bool aqs_port_dequeue_work(struct work_struct *work)
{
	bool was_pending;

	mutex_lock(&work_lock);
	was_pending = !list_empty(&work->link);
	list_del_init(&work->link);
	mutex_unlock(&work_lock);
	return was_pending;
}

/* Removes @work, and waits until it has finished if it is running. */
void aqs_port_cancel_work(struct work_struct *work)
{
	bool is_running;

	for (;;) {
		mutex_lock(&work_lock);
		list_del_init(&work->link);
		is_running = running_work == work;
		mutex_unlock(&work_lock);
		if (!is_running)
			return;
		sched_yield();
	}
}

/* The worker reports exits whenever it runs, so this item only has to become due. */
static void repeat_exit_poll(struct work_struct *work)
{
	if (aqs_port_has_exiting_tasks())
		aqs_port_schedule_exit_poll();
}

/* While a poll is pending, a further exit does not wake the worker. */
void aqs_port_schedule_exit_poll(void)
{
	static struct work_struct poll = { .link = { &poll.link, &poll.link },
					   .function = repeat_exit_poll };

	aqs_port_queue_work(&poll, EXIT_POLL_NS);
}

/* Runs the items that are due.  Returns the due time of the next one, or KTIME_MAX. */
static ktime_t run_due_work(void)
{
	for (;;) {
		struct work_struct *work;
		ktime_t due_time;
		bool is_due;

		mutex_lock(&work_lock);
		work = list_first_entry_or_null(&pending_work, struct work_struct, link);
		due_time = work ? work->due_time : KTIME_MAX;
		is_due = work && due_time <= ktime_get();
		running_work = is_due ? work : nullptr;
		if (is_due)
			list_del_init(&work->link);
		mutex_unlock(&work_lock);
		if (!is_due)
			return due_time;
		work->function(work);
	}
}

/* Handles exits and work items.  Returns the time at which it must run again, or KTIME_MAX. */
static ktime_t handle_events(void)
{
	ktime_t due_time;

	aqs_port_report_exits();
	aqs_port_enter_module();
	due_time = run_due_work();
	aqs_port_refresh_files();
	aqs_port_leave_module();
	return due_time;
}

/* Handles what nothing reports: grace periods, closed descriptors and waiters in signal handlers. */
static void run_periodic_scan(void)
{
	struct llist_node *batch = aqs_port_take_rcu_batch();

	if (batch)
		aqs_port_wait_for_grace_period();
	aqs_port_enter_module();
	aqs_port_free_rcu_batch(batch);
	aqs_port_release_closed_files();
	aqs_port_check_heads();
	aqs_port_leave_module();
}

/* Returns true if the worker must end.  A task that appears meanwhile may have seen it started. */
static bool try_stop_worker(void)
{
	if (aqs_port_has_tasks())
		return false;
	run_periodic_scan();
	xchg(&is_worker_started, false);
	return !aqs_port_has_tasks() || xchg(&is_worker_started, true);
}

static void *run_worker(void *unused)
{
	struct port_request request;
	ktime_t scan_time = 0;

	pthread_setname_np(pthread_self(), "aqs-hosted");
	current = &aqs_port_worker_task.task;
	aqs_port_worker_task.request = &request;
	for (;;) {
		ktime_t due_time;

		request = (struct port_request){};
		xchg(&is_worker_needed, false);
		due_time = handle_events();
		if (due_time == KTIME_MAX && try_stop_worker())
			return nullptr;
		if (ktime_get() >= scan_time) {
			run_periodic_scan();
			scan_time = ktime_get() + SCAN_INTERVAL_NS;
		}
		aqs_port_wait_futex(&is_worker_needed, false, min(due_time, scan_time),
				    CLOCK_MONOTONIC);
	}
}

/* The caller has a task, and has blocked all signals.  Returns 0 or -ENOMEM. */
int aqs_port_start_worker(void)
{
	pthread_t thread;

	smp_mb(); /* Orders the creation of the task before the test; see try_stop_worker(). */
	if (READ_ONCE(is_worker_started) || xchg(&is_worker_started, true))
		return 0;
	if (pthread_create(&thread, nullptr, run_worker, nullptr)) {
		WRITE_ONCE(is_worker_started, false);
		return -ENOMEM;
	}
	pthread_detach(thread);
	return 0;
}

/* A forked child has no worker thread. */
void aqs_port_reset_worker(void)
{
	is_worker_started = false;
}
