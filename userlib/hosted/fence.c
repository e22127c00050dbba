// SPDX-License-Identifier: GPL-2.0-only
/* Replaces kmod/fence.c.  membarrier() interrupts every CPU that runs a thread of this process. */
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "port.h"

/* Returns 0, or -ENODEV if the kernel or a seccomp filter does not allow the system call. */
int aqs_port_register_fences(void)
{
	return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0) ? -ENODEV : 0;
}

/* A thread that is asleep in the module may be running a signal handler, so it needs a fence too. */
int aqs_get_cpu_to_fence(const struct aqs_thread *thread)
{
	return thread->task == current || aqs_task_has_left_mm(thread->task, current->mm) ? -1 : 0;
}

void aqs_fence_cpus(const struct cpumask *cpus)
{
	if (cpus->has_cpus)
		syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0);
	smp_mb(); /* (B) in kmod/owner_waiters.c */
}

void aqs_fence_thread(const struct aqs_thread *thread)
{
	aqs_fence_cpus(&(struct cpumask){ aqs_get_cpu_to_fence(thread) >= 0 });
}
