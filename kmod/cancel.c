// SPDX-License-Identifier: GPL-2.0-only
/*
 * AQS_IOC_CANCEL: interrupting the claimant of a future and marking the future done.
 *
 * As two steps in user space, these could be separated by a stop of any length, and the
 * interrupt could then reach the claimant during its next task.  As one conditional step, any
 * thread can perform them for a canceller that is stopped or dead.
 *
 * That canceller's own request may arrive after the memory has been zeroed or reused.  The value
 * of a pending future is usually 0, so the condition includes the flags.
 */
#include "module.h"

static int interrupt_owner_and_set_value(struct aqs_thread *self, struct aqs_wait_queue *queue,
					 const struct aqs_cancel *arg)
{
	struct aqs_object __user *object = aqs_to_user_object(arg->object);
	struct aqs_thread *owner;
	struct aqs_object old;

	/* The head runs only after the queue is unlocked, so it will see the new value. */
	aqs_wait_queue_wake_head(queue);
	if (aqs_nofault(get_user(old.word, &object->word) || get_user(old.owner, &object->owner)))
		return -EFAULT;
	if (old.value != arg->expected || old.flags != arg->expected_flags)
		return 0;

	owner = aqs_get_live_owner(&queue->key, self->process, old.owner);
	if (owner)
		aqs_ioctl_interrupt(owner->id);
	aqs_thread_put(owner);
	smp_mb(); /* An owner that reads the new value must find its interrupt flag set. */
	return aqs_nofault(put_user(arg->value, &object->value));
}

int aqs_ioctl_cancel(struct aqs_thread *self, const struct aqs_cancel *arg)
{
	struct aqs_wait_queue *queue;
	int err;

	if (arg->expected_flags > U8_MAX || arg->reserved)
		return -EINVAL;
	queue = aqs_wait_queue_get(arg->object, AQS_VALUE_QUEUE);
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	err = aqs_run_locked(queue, arg->object, sizeof(struct aqs_object),
			     interrupt_owner_and_set_value(self, queue, arg));
	aqs_wake_pollers(queue);
	aqs_wait_queue_put(queue);
	return err;
}
