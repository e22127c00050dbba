// SPDX-License-Identifier: GPL-2.0-only
/*
 * Detecting that a thread or process has died, or has called vfork().
 *
 * The kernel's exit, exec and signal tracepoints are the only exact notification available to
 * a module: file descriptors are inherited, and mappings outlive threads.
 *
 * Other threads can see an exit or an exec before its tracepoint.  Before Linux 6.16, for example,
 * pthread_join() can return first.  The module then finds the death in the task's own state, but
 * the death count would be late.  It is therefore maintained only if two earlier kprobes exist.
 */
#include <linux/binfmts.h>
#include <linux/kprobes.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/tracepoint.h>
#include <trace/events/sched.h>
#include <trace/events/signal.h>

#include "compat.h"
#include "module.h"

/* The body of aqs_probe_process_exit(), whose prototype depends on the kernel's version. */
void aqs_handle_task_exit(struct task_struct *task)
{
	if (atomic_read(&task->signal->live))
		aqs_handle_thread_exit(task);
	else
		aqs_handle_process_exit(task);
}

/* The caller is certain to exit, but is still counted in signal->live. */
static void handle_imminent_exit(void)
{
	if (atomic_read(&current->signal->live) == 1)
		aqs_handle_process_exit(current);
	else
		aqs_handle_thread_exit(current);
}

/*
 * A killed task is certain to die once SIGKILL is delivered.  That can be much earlier than
 * the exit tracepoint, which may follow the teardown of a large address space.
 */
static void probe_signal_deliver(void *data, int signal, struct kernel_siginfo *info,
				 struct k_sigaction *action)
{
	if (signal == SIGKILL && (current->signal->flags & SIGNAL_GROUP_EXIT))
		handle_imminent_exit();
}

static int probe_do_exit(struct kprobe *kprobe, struct pt_regs *regs)
{
	handle_imminent_exit();
	return 0;
}

/* Unless the caller is exiting, it is in an exec that cannot return, and is the last thread. */
static int probe_mm_release(struct kprobe *kprobe, struct pt_regs *regs)
{
	if (!(current->flags & PF_EXITING))
		aqs_handle_process_exit(current);
	return 0;
}

static struct kprobe exit_kprobe = { .symbol_name = "do_exit", .pre_handler = probe_do_exit };
static struct kprobe exec_kprobe;

static int __init register_exec_kprobe(const char *function_name)
{
	exec_kprobe = (struct kprobe){ .symbol_name = function_name,
				       .pre_handler = probe_mm_release };
	return register_kprobe(&exec_kprobe);
}

/* Starts the death count in @page, if the kernel allows the kprobes. */
void __init aqs_start_death_count(struct aqs_device_page *page)
{
	if (register_kprobe(&exit_kprobe))
		goto err_report;
	/* Newer kernels have one function for exit and exec. */
	if (register_exec_kprobe("exec_mm_release") && register_exec_kprobe("mm_exit_exec_release"))
		goto err_unregister;
	page->death_count = get_random_u64() ?: 1;
	aqs_device_page = page;
	return;

err_unregister:
	unregister_kprobe(&exit_kprobe);
err_report:
	pr_info("aqs: without kprobes, a try call on a held lock makes a system call\n");
}

static void probe_process_exec(void *data, struct task_struct *task, pid_t old_pid,
			       struct linux_binprm *bprm)
{
	aqs_handle_process_exit(task);
}

/* This runs in @parent before @child starts.  See activate_thread_page() for the reason. */
static void probe_process_fork(void *data, struct task_struct *parent, struct task_struct *child)
{
	struct aqs_thread *thread;

	if (child->mm != parent->mm || same_thread_group(child, parent))
		return;
	thread = aqs_find_thread(parent);
	if (!thread)
		return;
	WRITE_ONCE(thread->page->active_id, 0);
	WRITE_ONCE(thread->page->descriptor, 0);
}

/**
 * struct aqs_probe - a probe on a kernel tracepoint
 * @name: the tracepoint's name.  These tracepoints are not exported, so they are found by name.
 * @function: the probe
 * @tracepoint: the tracepoint, once @function is registered with it
 */
struct aqs_probe {
	const char *name;
	void *function;
	struct tracepoint *tracepoint;
};

static struct aqs_probe probes[] = {
	{ "sched_process_exit", aqs_probe_process_exit },
	{ "sched_process_exec", probe_process_exec },
	{ "sched_process_fork", probe_process_fork },
	{ "signal_deliver", probe_signal_deliver },
};

static void register_probe_if_matching(struct tracepoint *tracepoint, void *arg)
{
	struct aqs_probe *probe = arg;

	if (!strcmp(tracepoint->name, probe->name) &&
	    !tracepoint_probe_register(tracepoint, probe->function, NULL))
		probe->tracepoint = tracepoint;
}

void aqs_unregister_exit_probes(void)
{
	struct aqs_probe *probe;

	if (aqs_device_page) {
		unregister_kprobe(&exec_kprobe);
		unregister_kprobe(&exit_kprobe);
	}
	for (probe = probes; probe < probes + ARRAY_SIZE(probes); probe++)
		if (probe->tracepoint)
			tracepoint_probe_unregister(probe->tracepoint, probe->function, NULL);
	tracepoint_synchronize_unregister();
}

int __init aqs_register_exit_probes(void)
{
	struct aqs_probe *probe;

	/* Registration is untyped, so these empty functions check the prototypes at build time. */
	check_trace_callback_type_sched_process_exit(aqs_probe_process_exit);
	check_trace_callback_type_sched_process_exec(probe_process_exec);
	check_trace_callback_type_sched_process_fork(probe_process_fork);
	check_trace_callback_type_signal_deliver(probe_signal_deliver);

	for (probe = probes; probe < probes + ARRAY_SIZE(probes); probe++) {
		for_each_kernel_tracepoint(register_probe_if_matching, probe);
		if (!probe->tracepoint) {
			pr_err("aqs: cannot attach to the %s tracepoint\n", probe->name);
			aqs_unregister_exit_probes();
			return -ENODEV;
		}
	}
	return 0;
}
