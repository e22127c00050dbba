/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions that the files of the port layer share, in layer order. */
#ifndef AQS_HOSTED_PORT_H
#define AQS_HOSTED_PORT_H

#include <pthread.h>
#include <signal.h>

#include "kernel.h"
#include "module.h"

/* The interval of the checks for events that nothing reports, such as a closed descriptor. */
constexpr s64 SCAN_INTERVAL_NS = 100 * NSEC_PER_MSEC;

/**
 * struct port_request - one call into the module.  A signal handler can nest another during a sleep.
 * @caller_mask: the signal mask that the thread had before the call
 * @caller_cancel_state: its cancelability state before the call
 * @is_restartable: a signal handler that has SA_RESTART does not end the request
 * @has_slept: the request has slept before
 * @has_stale_files: the request has woken a poll descriptor
 * @shared_address: an object of the request that may be in a shared mapping, or 0
 * @object_address: an object that must stay mapped until the request returns, or 0
 * @mapped_page: a page that the request has found to be mapped, or 0
 */
struct port_request {
	sigset_t caller_mask;
	int caller_cancel_state;
	bool is_restartable;
	bool has_slept;
	bool has_stale_files;
	u64 shared_address;
	u64 object_address;
	u64 mapped_page;
};

/**
 * struct port_task - a thread that has sent a request, or the worker thread
 * @task: the part that the module accesses
 * @link: entry in the list of tasks, under its lock
 * @rcu: delays freeing, because a waker has no reference
 * @phase: incremented whenever the thread enters or leaves the module, so it is odd inside
 * @life_lock: a robust mutex that the thread never unlocks, so that the kernel marks its exit
 * @is_exiting: the thread has begun to run its destructors
 * @is_awake: the thread is counted by aqs_port_has_cpu_per_task()
 * @request: the request that the thread is running
 */
struct port_task {
	struct task_struct task;
	struct list_head link;
	struct rcu_head rcu;
	u32 phase;
	pthread_mutex_t life_lock;
	bool is_exiting;
	bool is_awake;
	struct port_request *request;
};

static inline struct port_task *to_port_task(const struct task_struct *task)
{
	return container_of(task, struct port_task, task);
}

static inline struct port_request *get_current_request(void)
{
	return to_port_task(current)->request;
}

/* These are null unless the program runs under ThreadSanitizer. */
[[gnu::weak, gnu::visibility("default")]] void __tsan_ignore_thread_begin(void);
[[gnu::weak, gnu::visibility("default")]] void __tsan_ignore_thread_end(void);

/* futex.c */
int aqs_port_wait_futex(u32 *word, u32 value, ktime_t deadline, clockid_t clock);
int aqs_port_wait_futex_restartable(u32 *word, u32 value, ktime_t deadline, clockid_t clock);

/* allocator.c */
struct llist_node *aqs_port_take_rcu_batch(void);
void aqs_port_free_rcu_batch(struct llist_node *batch);

/* sharing.c */
bool aqs_port_is_module_loaded(void);
int aqs_port_report_sharing(const char *reason);
int aqs_port_check_sharing(u64 address);

/* task.c */
extern struct port_task aqs_port_worker_task;
void aqs_port_block_signals(sigset_t *saved_mask);
void aqs_port_enter_module(void);
void aqs_port_leave_module(void);
void aqs_port_set_awake(struct port_task *task, bool is_awake);
void aqs_port_begin_request(struct port_request *request);
void aqs_port_end_request(void);
int aqs_port_create_task(void);
void aqs_port_begin_exit(void);
bool aqs_port_has_exiting_tasks(void);
void aqs_port_report_exits(void);
bool aqs_port_has_tasks(void);
bool aqs_port_has_several_tasks(void);
void aqs_port_wait_for_grace_period(void);
void aqs_port_stop_tasks(void);
void aqs_port_resume_tasks(void);
void aqs_port_reset_tasks(void);
bool aqs_port_is_own_process(void);

/* sleep.c */
void aqs_port_check_heads(void);

/* fence.c */
int aqs_port_register_fences(void);

/* pollfd.c */
void aqs_port_refresh_files(void);
void aqs_port_release_closed_files(void);
void aqs_port_reset_files(void);

/* worker.c */
int aqs_port_start_worker(void);
void aqs_port_schedule_exit_poll(void);
void aqs_port_reset_worker(void);

#endif /* AQS_HOSTED_PORT_H */
