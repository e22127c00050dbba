// SPDX-License-Identifier: GPL-2.0-only
/* Replaces kmod/main.c and kmod/probe.c: initialization, requests, thread exits and forks. */
#include "port.h"
#include "request.h"

struct aqs_device_page aqs_port_device_page = { .death_count = 1 };

static pthread_key_t exit_key;
static int init_error;
/* aqs_port_stop_tasks() admits one forking thread at a time. */
static sigset_t mask_before_fork;

/* Other destructors may still use the thread's locks, so the worker waits for the exit itself. */
static void handle_exit_destructor(void *task)
{
	sigset_t saved_mask;

	if (task != current)
		return;
	aqs_port_block_signals(&saved_mask);
	aqs_port_begin_exit();
	aqs_count_death();
	aqs_port_start_worker();
	aqs_port_enter_module();
	aqs_port_schedule_exit_poll();
	aqs_port_leave_module();
	pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
}

static void prepare_fork(void)
{
	sigset_t saved_mask;

	aqs_port_block_signals(&saved_mask);
	aqs_port_stop_tasks();
	mask_before_fork = saved_mask;
}

static void finish_fork(void)
{
	sigset_t saved_mask = mask_before_fork;

	aqs_port_resume_tasks();
	pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
}

static void finish_fork_in_child(void)
{
	int saved_errno = errno;

	aqs_port_reset_tasks();
	aqs_port_reset_worker();
	aqs_port_reset_files();
	finish_fork();
	errno = saved_errno;
}

/* The priority makes these fork handlers the last before a fork, and the first after it. */
[[gnu::constructor(102)]] static void init_port(void)
{
	int saved_errno = errno;

	aqs_port_reset_tasks();
	aqs_device_page = &aqs_port_device_page;
	aqs_hash_init();
	aqs_scan_set_init();
	aqs_undo_index_init();
	init_error = aqs_port_register_fences();
	if (pthread_key_create(&exit_key, handle_exit_destructor) ||
	    pthread_atfork(prepare_fork, finish_fork, finish_fork_in_child))
		init_error = -ENOMEM;
	errno = saved_errno;
}

/* Inspection is for other processes, which cannot reach this one's wait queues. */
int aqs_ioctl_inspect(struct aqs_inspect *user_arg)
{
	return -ENOTTY;
}

void aqs_record_subscriber(struct aqs_subscribers *subscribers,
			   const struct poll_table_struct *table)
{
}

void aqs_free_subscribers(struct aqs_subscribers *subscribers)
{
}

bool aqs_remote_read(const struct aqs_remote *remote, u64 address, void *buffer, int size)
{
	return false;
}

static int prepare_thread(unsigned long cmd)
{
	if (init_error)
		return init_error;
	if (cmd == AQS_IOC_ATTACH && !aqs_port_is_own_process())
		return aqs_port_report_sharing("the process was not created by fork()");
	if (!current && (aqs_port_create_task() || pthread_setspecific(exit_key, current)))
		return -ENOMEM;
	if (cmd == AQS_IOC_WAIT || cmd == AQS_IOC_WAIT_ANY || cmd == AQS_IOC_POLLFD ||
	    aqs_port_has_several_tasks())
		return aqs_port_start_worker();
	return 0;
}

/* These requests name no object, yet they let the thread take holds without further requests. */
static int check_registration(unsigned long cmd, const void *arg)
{
	if (cmd == AQS_IOC_REGISTER_UNDO && aqs_find_process(current)) {
		const struct aqs_undo_table *table = aqs_find_process(current)->undo_table;
		u32 index = ((const struct aqs_register_undo *)arg)->index;

		return aqs_port_check_sharing(READ_ONCE(table->records[index].address));
	}
	if (cmd == AQS_IOC_REGISTER_READER && aqs_port_is_module_loaded() &&
	    *(const u32 *)arg != AQS_HOSTED_LOCK_GROUP)
		return aqs_port_report_sharing("another process has used a read-write lock");
	return 0;
}

static bool is_restartable(unsigned long cmd, const void *arg)
{
	switch (cmd) {
	case AQS_IOC_WAIT:
		return ((const struct aqs_wait *)arg)->flags & AQS_WAIT_RESTART_SYS;
	case AQS_IOC_WAIT_ANY:
		return ((const struct aqs_wait_any *)arg)->flags & AQS_WAIT_RESTART_SYS;
	case AQS_IOC_PARK:
		return ((const struct aqs_park_wait *)arg)->flags & AQS_WAIT_RESTART_SYS;
	default:
		return false;
	}
}

static u64 get_object_address(unsigned long cmd, const void *arg)
{
	if (cmd == AQS_IOC_WAIT)
		return ((const struct aqs_wait *)arg)->predicate.object;
	return cmd == AQS_IOC_SIGNAL || cmd == AQS_IOC_BROADCAST ? (uintptr_t)arg : 0;
}

int aqs_port_run_request(unsigned long cmd, const void *arg)
{
	struct port_request request = {
		.is_restartable = is_restartable(cmd, arg),
		.object_address = get_object_address(cmd, arg),
	};
	int ret;

	aqs_port_block_signals(&request.caller_mask);
	ret = prepare_thread(cmd);
	if (ret) {
		pthread_sigmask(SIG_SETMASK, &request.caller_mask, nullptr);
		return ret;
	}

	/* The caller may have joined a thread that the worker has not yet seen exit. */
	if (aqs_port_has_exiting_tasks())
		aqs_port_report_exits();
	aqs_port_begin_request(&request);
	ret = check_registration(cmd, arg) ?: aqs_dispatch_ioctl(nullptr, cmd, (uintptr_t)arg);
	/* The sleep has already been restarted where that applies. */
	if (ret == -EINTR || ret == -ERESTARTSYS || ret == -ERESTARTNOHAND)
		ret = current->fatal_error ?: -EINTR;
	/* A thread exits at an unknown time after its destructors, so nobody may cache it as alive. */
	if (aqs_port_has_exiting_tasks())
		aqs_count_death();
	if (request.has_stale_files)
		aqs_port_refresh_files();
	aqs_port_end_request();
	return ret;
}
