// SPDX-License-Identifier: GPL-2.0-only
/*
 * The list of tasks, and the boundary between the program and the module.  Replaces kmod/task.c.
 *
 * A thread is inside the module while it runs a request and is not asleep.  It then has every signal
 * blocked, and may hold the module's locks and RCU pointers.  An RCU grace period and a fork() both
 * wait until each thread has been outside.
 */
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "port.h"

/* How often a thread checks whether another has left the module. */
constexpr struct timespec PHASE_POLL_INTERVAL = { 0, 20 * NSEC_PER_USEC };

thread_local struct task_struct *aqs_port_current;
struct port_task aqs_port_worker_task;
unsigned int aqs_port_cpu_count;

/* No thread takes this lock while it is inside the module. */
static struct mutex tasks_lock;
static LIST_HEAD(tasks);
static cpu_set_t allowed_cpus;
static bool is_forking;
static unsigned int awake_count;
static unsigned int exiting_count;

/* The process that the state belongs to, and a count of forks that identifies it to the module. */
static pid_t own_pid;
static uintptr_t fork_count;

/*
 * If the program runs under ThreadSanitizer and the port is not instrumented, the sanitizer sees the
 * port's calls to libc but not its locks.  It must therefore ignore what a thread does inside.
 */
static void call_sanitizer(void (*function)(void))
{
#ifndef __SANITIZE_THREAD__
	if (function)
		function();
#endif
}

void aqs_port_block_signals(sigset_t *saved_mask)
{
	sigset_t all_signals;

	sigfillset(&all_signals);
	pthread_sigmask(SIG_SETMASK, &all_signals, saved_mask);
}

void aqs_port_leave_module(void)
{
	struct port_task *self = to_port_task(current);

	/* Pairs with the loads in wait_until_outside(). */
	smp_store_release(&self->phase, self->phase + 1);
	call_sanitizer(__tsan_ignore_thread_end);
}

void aqs_port_enter_module(void)
{
	struct port_task *self = to_port_task(current);

	for (;;) {
		call_sanitizer(__tsan_ignore_thread_begin);
		/* Pairs with the barrier in wait_until_outside(). */
		smp_store_mb(self->phase, self->phase + 1);
		if (!READ_ONCE(is_forking))
			return;
		aqs_port_leave_module();
		mutex_lock(&tasks_lock);
		mutex_unlock(&tasks_lock);
	}
}

static void wait_until_outside(const struct port_task *task)
{
	u32 phase;

	smp_mb(); /* A task that enters after the next load sees the caller's earlier stores. */
	phase = READ_ONCE(task->phase);
	while (phase % 2 && READ_ONCE(task->phase) == phase)
		syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &PHASE_POLL_INTERVAL, nullptr);
}

static void wait_for_all_tasks(void)
{
	const struct port_task *task;

	wait_until_outside(&aqs_port_worker_task);
	list_for_each_entry(task, &tasks, link)
		wait_until_outside(task);
}

void aqs_port_wait_for_grace_period(void)
{
	mutex_lock(&tasks_lock);
	wait_for_all_tasks();
	mutex_unlock(&tasks_lock);
}

/* Keeps every thread outside the module until aqs_port_resume_tasks(). */
void aqs_port_stop_tasks(void)
{
	mutex_lock(&tasks_lock);
	WRITE_ONCE(is_forking, true);
	wait_for_all_tasks();
}

void aqs_port_resume_tasks(void)
{
	WRITE_ONCE(is_forking, false);
	mutex_unlock(&tasks_lock);
}

static void set_process_identity(struct task_struct *task)
{
	task->mm = (struct mm_struct *)fork_count;
	task->signal = (struct signal_struct *)fork_count;
}

/*
 * Starts a process with no tasks.  After a fork, the module keeps its records of the parent's
 * threads and wait queues, as the kernel module does, but they belong to another address space.
 */
void aqs_port_reset_tasks(void)
{
	CPU_ZERO(&allowed_cpus);
	own_pid = getpid();
	fork_count++;
	current = nullptr;
	awake_count = 0;
	exiting_count = 0;
	INIT_LIST_HEAD(&tasks);
	aqs_port_worker_task.phase = 0;
	set_process_identity(&aqs_port_worker_task.task);
}

/* Returns false in a child whose fork handlers have not run. */
bool aqs_port_is_own_process(void)
{
	return getpid() == own_pid;
}

void aqs_port_set_awake(struct port_task *task, bool is_awake)
{
	if (xchg(&task->is_awake, is_awake) != is_awake)
		__atomic_fetch_add(&awake_count, is_awake ? 1 : -1, __ATOMIC_RELAXED);
}

/* Enters the module, to begin or continue @request.  The caller has blocked all signals. */
void aqs_port_begin_request(struct port_request *request)
{
	/* The port uses open() and read(), which are cancellation points. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &request->caller_cancel_state);
	request->mapped_page = 0;
	to_port_task(current)->request = request;
	current->sigpending = false;
	current->fatal_error = 0;
	aqs_port_set_awake(to_port_task(current), true);
	aqs_port_enter_module();
}

/* Leaves the module, and unblocks the signals that the caller had not blocked. */
void aqs_port_end_request(void)
{
	const struct port_request *request = get_current_request();

	aqs_port_leave_module();
	pthread_setcancelstate(request->caller_cancel_state, nullptr);
	pthread_sigmask(SIG_SETMASK, &request->caller_mask, nullptr);
}

bool aqs_port_is_asleep(const struct task_struct *task)
{
	return !READ_ONCE(to_port_task(task)->is_awake);
}

bool aqs_port_has_cpu_per_task(void)
{
	return READ_ONCE(awake_count) <= num_online_cpus();
}

static void lock_for_life(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(mutex, &attributes);
	pthread_mutex_trylock(mutex);
}

/* A CPU counts as online if any task was allowed to run on it when that task was created. */
static void add_allowed_cpus(void)
{
	cpu_set_t cpus;

	/* The call fails only if the machine has more CPUs than the set can hold. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		memset(&cpus, 0xff, sizeof(cpus));
	CPU_OR(&allowed_cpus, &allowed_cpus, &cpus);
	WRITE_ONCE(aqs_port_cpu_count, CPU_COUNT(&allowed_cpus));
}

/* Sets current.  Returns 0 or -ENOMEM. */
int aqs_port_create_task(void)
{
	struct port_task *task;

	call_sanitizer(__tsan_ignore_thread_begin);
	mutex_lock(&tasks_lock);
	task = kzalloc(sizeof(*task), GFP_KERNEL);
	if (task) {
		refcount_set(&task->task.usage, 1);
		task->task.pid = gettid();
		prctl(PR_GET_NAME, task->task.comm);
		set_process_identity(&task->task);
		lock_for_life(&task->life_lock);
		list_add_tail(&task->link, &tasks);
		add_allowed_cpus();
		current = &task->task;
	}
	mutex_unlock(&tasks_lock);
	call_sanitizer(__tsan_ignore_thread_end);
	return task ? 0 : -ENOMEM;
}

void aqs_port_put_task(struct task_struct *task)
{
	if (refcount_dec_and_test(&task->usage))
		kfree_rcu(to_port_task(task), rcu);
}

/*
 * The kernel marks a robust mutex after the last instruction of its owner, however that exits, and
 * before pthread_join() returns.  The word is read directly, because locking would clear the mark.
 */
static bool has_exited(const struct task_struct *task)
{
	const struct port_task *port_task = to_port_task(task);

	/* The kernel and pthread_mutex_trylock() write the word. */
	if (!(data_race(READ_ONCE(port_task->life_lock.__data.__lock)) & FUTEX_OWNER_DIED))
		return false;
	/* ThreadSanitizer cannot see the kernel's ordering, so acquire the task's last releases. */
	(void)READ_ONCE(port_task->is_exiting);
	(void)READ_ONCE(port_task->phase);
	return true;
}

bool aqs_task_has_left_mm(const struct task_struct *task, const struct mm_struct *mm)
{
	return task->mm != current->mm || has_exited(task);
}

bool aqs_process_has_new_mm(const struct aqs_process *process)
{
	return process->mm != current->mm;
}

/* Records that the caller has begun to run its destructors. */
void aqs_port_begin_exit(void)
{
	prctl(PR_GET_NAME, current->comm);
	/* Pairs with the load in has_exited(). */
	smp_store_release(&to_port_task(current)->is_exiting, true);
	__atomic_fetch_add(&exiting_count, 1, __ATOMIC_SEQ_CST);
}

bool aqs_port_has_exiting_tasks(void)
{
	return __atomic_load_n(&exiting_count, __ATOMIC_SEQ_CST);
}

/* Tells the module about each task that has exited.  The caller is outside the module. */
void aqs_port_report_exits(void)
{
	struct port_task *task, *next;

	mutex_lock(&tasks_lock);
	aqs_port_enter_module();
	list_for_each_entry_safe(task, next, &tasks, link) {
		if (!has_exited(&task->task))
			continue;
		list_del(&task->link);
		aqs_handle_thread_exit(&task->task);
		aqs_port_set_awake(task, false);
		__atomic_fetch_sub(&exiting_count, task->is_exiting, __ATOMIC_SEQ_CST);
		put_task_struct(&task->task);
	}
	aqs_port_leave_module();
	mutex_unlock(&tasks_lock);
}

bool aqs_port_has_tasks(void)
{
	return !list_empty(&tasks);
}

bool aqs_port_has_several_tasks(void)
{
	return READ_ONCE(tasks.next) != READ_ONCE(tasks.prev);
}
