// SPDX-License-Identifier: GPL-2.0-only
/* Recognizing an exit or an exec from the task itself, before the probes have reported it. */
#include <linux/pid.h>

#include "module.h"

/* Returns whether @task, which had the address space @mm, is exiting or has called exec. */
bool aqs_task_has_left_mm(const struct task_struct *task, const struct mm_struct *mm)
{
	/* Neither field ever changes back, so a stale value only delays the detection. */
	return (data_race(task->flags) & PF_EXITING) || data_race(task->mm) != mm;
}

bool aqs_process_has_new_mm(const struct aqs_process *process)
{
	const struct task_struct *leader;
	const struct mm_struct *mm;

	rcu_read_lock();
	leader = pid_task(process->pid, PIDTYPE_TGID);
	/* The pointer is only compared.  It is NULL if the leader alone has exited. */
	mm = leader ? data_race(leader->mm) : NULL;
	rcu_read_unlock();
	return mm && mm != process->mm;
}
