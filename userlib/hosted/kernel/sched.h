/* SPDX-License-Identifier: GPL-2.0-only */
/* Clocks, tasks, CPUs and sleeping. */
#ifndef AQS_HOSTED_SCHED_H
#define AQS_HOSTED_SCHED_H

#include <sched.h>
#include <time.h>

#include "list.h"
#include "lock.h"

#define NSEC_PER_USEC 1000LL
#define NSEC_PER_MSEC 1000000LL
#define NSEC_PER_SEC  1000000000LL
#define HZ	      250
#define TICK_NSEC     (NSEC_PER_SEC / HZ)
#define KTIME_MAX     INT64_MAX

typedef s64 ktime_t;

#define timespec64		     timespec
#define timens_add_monotonic(offset) ((void)(offset))
#define ktime_get()		     read_clock(CLOCK_MONOTONIC)
#define ktime_get_ns()		     ktime_get()
#define ktime_get_real()	     read_clock(CLOCK_REALTIME)
#define ktime_add_ns(time, ns)	     ((time) + (ns))
#define ktime_sub(a, b)		     ((a) - (b))
#define ktime_before(a, b)	     ((a) < (b))
#define msecs_to_jiffies(ms)	     DIV_ROUND_UP((ms) * NSEC_PER_MSEC, TICK_NSEC)
#define nsecs_to_jiffies(ns)	     ((ns) / TICK_NSEC)

static inline s64 timespec64_to_ns(const struct timespec *time)
{
	return time->tv_sec * NSEC_PER_SEC + time->tv_nsec;
}

static inline ktime_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec64_to_ns(&now);
}

enum : u32 {
	TASK_RUNNING,
	TASK_INTERRUPTIBLE,
};

#define SCHED_NORMAL  SCHED_OTHER
#define TASK_COMM_LEN 16

typedef u32 kuid_t, kgid_t, kernel_cap_t;

/**
 * struct task_struct - the part of a thread's state that the module accesses; see struct port_task
 * @usage: the reference count
 * @pid: the thread id
 * @comm: its name when it was created, or when it began to exit
 * @__state: TASK_RUNNING or TASK_INTERRUPTIBLE.  The thread sleeps on this word.
 * @mm: identifies the process
 * @signal: also identifies the process
 * @vfork_done: always null
 * @policy: always SCHED_NORMAL
 * @timer_slack_ns: unused, because the futex system call applies the slack
 * @se: the estimated CPU time that the thread has spent in yield()
 * @sigpending: a signal handler has interrupted a sleep of the current request
 * @fatal_error: 0, or the error with which the current request must end
 * @pagefault_disabled: user memory is known to be mapped, so accesses need no check
 */
struct task_struct {
	refcount_t usage;
	pid_t pid;
	char comm[TASK_COMM_LEN];
	u32 __state;
	struct mm_struct *mm;
	struct signal_struct *signal;
	void *vfork_done;
	int policy;
	u64 timer_slack_ns;
	struct {
		u64 sum_exec_runtime;
	} se;
	bool sigpending;
	int fatal_error;
	bool pagefault_disabled;
};

extern thread_local struct task_struct *aqs_port_current;
extern unsigned int aqs_port_cpu_count;

void aqs_port_put_task(struct task_struct *task);
bool aqs_port_is_asleep(const struct task_struct *task);
bool aqs_port_has_cpu_per_task(void);
void aqs_port_yield(void);
void aqs_port_sleep(const ktime_t *deadline, clockid_t clock);

#define current			   aqs_port_current
#define put_task_struct		   aqs_port_put_task
#define fatal_signal_pending(task) ((task)->fatal_error != 0)
#define task_tgid(task)		   ((void)(task), (struct pid *)nullptr)
#define get_pid(pid)		   (pid)
#define put_pid(pid)		   ((void)(pid))

static inline struct task_struct *get_task_struct(struct task_struct *task)
{
	refcount_inc(&task->usage);
	return task;
}

static inline bool signal_pending(const struct task_struct *task)
{
	return task->sigpending || fatal_signal_pending(task);
}

/* The scheduler does not publish who is running, so these count the tasks that are not asleep. */
#define CONFIG_SMP
#define num_online_cpus()     READ_ONCE(aqs_port_cpu_count)
#define single_task_running() aqs_port_has_cpu_per_task()
#define owner_on_cpu(task)    (single_task_running() && !aqs_port_is_asleep(task))
#define need_resched()	      false
#define cond_resched()	      ((void)0)
#define yield()		      aqs_port_yield()

/* Per-CPU variables are only hints, so CPUs may share a copy. */
#define PER_CPU_COPIES		    64
#define DEFINE_PER_CPU(type, name)  type name[PER_CPU_COPIES]
#define this_cpu_ptr(name)	    (&(name)[(unsigned int)sched_getcpu() % PER_CPU_COPIES])
#define this_cpu_read(name)	    READ_ONCE(*this_cpu_ptr(name))
#define this_cpu_write(name, value) WRITE_ONCE(*this_cpu_ptr(name), value)
#define this_cpu_xchg(name, value)  xchg(this_cpu_ptr(name), value)

/* membarrier() cannot select CPUs, so a mask records only whether it is empty. */
struct cpumask {
	bool has_cpus;
};

typedef struct cpumask cpumask_var_t[1];

#define zalloc_cpumask_var(cpus, gfp) ((void)(gfp), memset(cpus, 0, sizeof(cpumask_var_t)))
#define free_cpumask_var(cpus)	      ((void)(cpus))
#define __cpumask_set_cpu(cpu, cpus)  ((void)(cpu), (cpus)->has_cpus = true)

struct rcuwait {
	struct task_struct *task;
};

#define rcuwait_init(wait)	 ((wait)->task = nullptr)
#define prepare_to_rcuwait(wait) smp_store_release(&(wait)->task, current)
#define rcuwait_active(wait)	 (READ_ONCE((wait)->task) != nullptr)
#define set_current_state(state) smp_store_mb(current->__state, state)

static inline void finish_rcuwait(struct rcuwait *wait)
{
	WRITE_ONCE(wait->task, nullptr);
	WRITE_ONCE(current->__state, TASK_RUNNING);
}

int aqs_port_wake_up(struct rcuwait *wait);
#define rcuwait_wake_up aqs_port_wake_up

enum hrtimer_mode {
	HRTIMER_MODE_ABS
};

static inline void schedule_hrtimeout_range_clock(const ktime_t *deadline, u64 slack_ns,
						  enum hrtimer_mode mode, clockid_t clock)
{
	aqs_port_sleep(deadline, clock);
}

#endif /* AQS_HOSTED_SCHED_H */
