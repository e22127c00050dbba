// SPDX-License-Identifier: GPL-2.0-only
/* AQS_IOC_PARK, _UNPARK and _INTERRUPT: blocking on the flags in a thread's own page. */
#include <linux/sched/signal.h>

#include "module.h"

int aqs_ioctl_park(struct aqs_thread *self, const struct aqs_park_wait *arg)
{
	ktime_t deadline = aqs_deadline_to_ktime(arg->deadline, arg->flags);
	int err;

	if ((arg->flags & ~AQS_WAIT_TIMEOUT_FLAGS) || arg->reserved)
		return -EINVAL;
	aqs_update_oversubscribed(self);
	for (;;) {
		aqs_prepare_to_sleep(self);
		if (READ_ONCE(self->page->permit))
			return 0;
		err = aqs_check_interrupt_and_deadline(self, arg->flags, deadline);
		if (err)
			return err;
		if (signal_pending(current))
			return -EINTR;
		aqs_sleep_until_woken(self, arg->flags, deadline);
	}
}

/* Sets the u32 at @flag_offset in the page of thread @id to 1, and wakes that thread. */
static int set_flag_and_wake(u64 id, size_t flag_offset)
{
	struct aqs_thread *thread = aqs_thread_get_by_id(id);
	int err = 0;

	if (!thread || aqs_thread_is_dead(thread)) {
		err = -ESRCH;
	} else if (!aqs_may_signal_task(thread->task)) {
		err = -EPERM;
	} else {
		u32 *flag = (void *)thread->page + flag_offset;

		/* Publishes the caller's earlier stores.  Pairs with an acquire in user space. */
		smp_store_release(flag, 1);
		aqs_wake_thread(thread);
	}
	aqs_thread_put(thread);
	return err;
}

int aqs_ioctl_unpark(u64 id)
{
	return set_flag_and_wake(id, offsetof(struct aqs_thread_page, permit));
}

int aqs_ioctl_interrupt(u64 id)
{
	return set_flag_and_wake(id, offsetof(struct aqs_thread_page, interrupt));
}
