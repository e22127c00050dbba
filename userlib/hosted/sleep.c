// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sleeping, waking and yielding.  Replaces kmod/stall.c.
 *
 * The kernel ends a request before it runs a signal handler.  Here the handler runs during the sleep,
 * where the thread holds no lock, and the request ends afterwards.  The waiter is therefore not
 * suspended while its handler runs, until the stall timer finds that it blocks another waiter.
 */
#include <stdio.h>
#include <unistd.h>

#include "port.h"

/* The CPU time that one sched_yield() is assumed to take.  Measuring it would take as long. */
constexpr u64 YIELD_NS = 1000;

void aqs_port_yield(void)
{
	sched_yield();
	current->se.sum_exec_runtime += YIELD_NS;
}

/* Returns whether a signal has arrived whose handler will run, and must end @request. */
static bool is_handler_pending(const struct port_request *request)
{
	struct sigaction action;
	sigset_t pending;

	sigpending(&pending);
	for (int signal = 1; signal < NSIG; signal++)
		if (sigismember(&pending, signal) == 1 &&
		    !sigismember(&request->caller_mask, signal) &&
		    !sigaction(signal, nullptr, &action) && action.sa_handler != SIG_DFL &&
		    action.sa_handler != SIG_IGN &&
		    !(request->is_restartable && (action.sa_flags & SA_RESTART)))
			return true;
	return false;
}

/* Sleeps until a wake-up, a signal or *@deadline, which may be null.  It may also return early. */
void aqs_port_sleep(const ktime_t *deadline, clockid_t clock)
{
	struct port_request *request = get_current_request();
	auto wait_futex = request->is_restartable ? aqs_port_wait_futex_restartable :
						    aqs_port_wait_futex;
	ktime_t end_time = deadline ? *deadline : KTIME_MAX;
	u32 *state = &current->__state;
	int rc;

	/* A signal that arrived between two sleeps would be handled before the futex call. */
	current->sigpending = request->has_slept && is_handler_pending(request);
	if (current->sigpending)
		return;
	request->has_slept = true;
	if (request->shared_address)
		end_time = min(end_time, read_clock(clock) + SCAN_INTERVAL_NS);

	aqs_port_set_awake(to_port_task(current), false);
	aqs_port_end_request();
	rc = wait_futex(state, TASK_INTERRUPTIBLE, end_time, clock);
	aqs_port_block_signals(nullptr);
	aqs_port_begin_request(request);

	current->sigpending = rc == EINTR;
	if (request->shared_address)
		current->fatal_error = aqs_port_check_sharing(request->shared_address);
}

/* The task is runnable on return, even if another waker has been preempted before its futex call. */
int aqs_port_wake_up(struct rcuwait *wait)
{
	struct task_struct *task;
	bool was_asleep;

	smp_mb(); /* Pairs with set_current_state(). */
	task = READ_ONCE(wait->task);
	if (!task)
		return false;
	was_asleep = xchg(&task->__state, TASK_RUNNING) != TASK_RUNNING;
	aqs_port_set_awake(to_port_task(task), true);
	aqs_port_wake_futex(&task->__state);
	return was_asleep;
}

/* Returns whether the kernel reports that @task is in an interruptible sleep, or is stopped. */
static bool is_task_blocked(const struct task_struct *task)
{
	char text[64];
	const char *name_end;
	ssize_t length;
	int fd;

	snprintf(text, sizeof(text), "/proc/self/task/%d/stat", task->pid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	length = read(fd, text, sizeof(text));
	close(fd);
	/* The file begins with "TID (NAME) STATE", and NAME has at most 15 bytes. */
	name_end = length == sizeof(text) ? memrchr(text, ')', length - 2) : nullptr;
	return name_end && strchr("STt", name_end[2]);
}

/* A thread is stalled if it is blocked in the program's code, such as in a signal handler. */
bool aqs_thread_is_stalled(struct aqs_thread *thread)
{
	const struct port_task *task = to_port_task(thread->task);
	u32 phase = READ_ONCE(task->phase);

	return phase % 2 == 0 && READ_ONCE(task->task.__state) == TASK_RUNNING &&
	       is_task_blocked(&task->task) && READ_ONCE(task->phase) == phase;
}

static int wake_blocking_head(struct aqs_wait_queue *queue, void *unused)
{
	if (queue->key.kind == AQS_COND_QUEUE || READ_ONCE(queue->nr_active) < 2)
		return 0;
	mutex_lock(&queue->lock);
	aqs_wait_queue_wake_head(queue);
	aqs_wait_queue_unlock(queue);
	return 0;
}

/* The stall timer checks only a head that has been woken, so wake each that blocks another waiter. */
void aqs_port_check_heads(void)
{
	struct aqs_user *user = aqs_user_get_next(nullptr);

	aqs_visit_wait_queues(&user->queue_lists[aqs_get_private_list_index(current->mm)],
			      wake_blocking_head, nullptr);
}
