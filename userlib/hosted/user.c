// SPDX-License-Identifier: GPL-2.0-only
/* Replaces kmod/user.c.  A process has one user, whose structure is never freed. */
#include <stdlib.h>

#include "port.h"

struct workqueue_struct *aqs_recovery_workqueue;

static struct aqs_user only_user;
static struct mutex user_lock;

u64 aqs_port_get_random(void)
{
	u64 value;

	arc4random_buf(&value, sizeof(value));
	return value;
}

u64 aqs_get_random_thread_id(void)
{
	u64 id = get_random_u64();

	return aqs_port_is_module_loaded() ? id | AQS_HOSTED_ID_TAG : id & ~1ULL;
}

u32 aqs_get_current_lock_group(void)
{
	return aqs_port_is_module_loaded() ? AQS_HOSTED_LOCK_GROUP : AQS_LOCK_GROUP_VALID;
}

unsigned long aqs_get_current_user_id(void)
{
	return only_user.id;
}

bool aqs_may_signal_task(struct task_struct *task)
{
	return true;
}

struct aqs_user *aqs_user_get_current(work_func_t run_reaper, work_func_t run_notifier)
{
	mutex_lock(&user_lock);
	if (!only_user.reap_work.function) {
		INIT_WORK(&only_user.reap_work, run_reaper);
		INIT_DELAYED_WORK(&only_user.notify_work, run_notifier);
	}
	mutex_unlock(&user_lock);
	return &only_user;
}

struct aqs_user *aqs_user_get_next(struct aqs_user *prev)
{
	return prev ? nullptr : &only_user;
}

void aqs_user_put(struct aqs_user *user)
{
}
