// SPDX-License-Identifier: GPL-2.0-only
/*
 * Dispatching a request to its handler.  An open file has no state: every request acts on the
 * calling task, whichever file it arrives through.
 */
#include <linux/fs.h>

#include "module.h"

/* The argument of any _IOW() ioctl, which aqs_dispatch_ioctl() copies in for its handler. */
union aqs_ioctl_arg {
	u64 id;
	struct aqs_park_wait park;
	u32 lock_group;
	struct aqs_register_undo register_undo;
	struct aqs_is_copy is_copy;
	struct aqs_wait wait;
	struct aqs_end_lease end_lease;
	struct aqs_barrier_request barrier;
	struct aqs_cancel cancel;
	struct aqs_owner owner;
	struct aqs_count count;
	struct aqs_predicate predicate;
	struct aqs_wait_any wait_any;
	struct aqs_recovered recovered;
};

static int aqs_ioctl_version(struct aqs_version __user *user_arg)
{
	static const struct aqs_version version = { .abi = AQS_ABI_VERSION };

	return copy_to_user(user_arg, &version, sizeof(version)) ? -EFAULT : 0;
}

/* Converts the result @ret of a wait that has @flags to a restart code, if those ask for one. */
static int apply_restart_flags(int ret, u32 flags)
{
	if (ret == -EINTR && (flags & AQS_WAIT_RESTART_SYS))
		return -ERESTARTSYS;
	return ret == -EINTR && (flags & AQS_WAIT_RESTART_NOHAND) ? -ERESTARTNOHAND : ret;
}

/* A restart reads the argument again, and must resume the wait instead of beginning another. */
static int run_restartable_wait(struct aqs_thread *self, const struct aqs_wait *arg,
				struct aqs_wait __user *user_arg)
{
	int ret = aqs_wait_and_record(self, arg);

	if (apply_restart_flags(ret, arg->flags) == ret ||
	    put_user(arg->flags | AQS_WAIT_RESUME, &user_arg->flags))
		return ret;
	return apply_restart_flags(ret, arg->flags);
}

/* Dispatches the ioctls that require the calling thread to have attached. */
static long dispatch_attached_ioctl(unsigned int cmd, unsigned long raw_arg,
				    const union aqs_ioctl_arg *arg)
{
	struct aqs_thread *self = aqs_find_thread(current);

	if (!self)
		return -ENOTCONN;

	switch (cmd) {
	case AQS_IOC_PARK:
		return apply_restart_flags(aqs_park_and_record(self, &arg->park), arg->park.flags);
	case AQS_IOC_YIELD:
		return aqs_ioctl_yield(self);
	case AQS_IOC_REGISTER_READER:
		return aqs_ioctl_register_reader(self, arg->lock_group);
	case AQS_IOC_REGISTER_UNDO:
		return aqs_ioctl_register_undo(self, &arg->register_undo);
	case AQS_IOC_IS_COPY:
		return aqs_ioctl_is_copy(&arg->is_copy);
	case AQS_IOC_WAIT:
		return run_restartable_wait(self, &arg->wait, (void __user *)raw_arg);
	case AQS_IOC_END_LEASE:
		return aqs_ioctl_end_lease(self, &arg->end_lease);
	case AQS_IOC_RELEASED:
		aqs_record_release(self);
		return aqs_ioctl_released(self, raw_arg);
	case AQS_IOC_WAKE:
		aqs_record_release(self);
		return aqs_ioctl_wake(raw_arg, AQS_VALUE_QUEUE);
	case AQS_IOC_WAKE_LOCK:
		aqs_record_release(self);
		return aqs_ioctl_wake(raw_arg, AQS_LOCK_QUEUE);
	case AQS_IOC_SIGNAL:
		return aqs_ioctl_signal(self, raw_arg);
	case AQS_IOC_BROADCAST:
		return aqs_ioctl_broadcast(self, raw_arg);
	case AQS_IOC_INCONSISTENT:
		return aqs_ioctl_inconsistent(self, raw_arg);
	case AQS_IOC_DEATH:
		return aqs_ioctl_death((void __user *)raw_arg);
	case AQS_IOC_BARRIER:
		return aqs_ioctl_barrier(self, &arg->barrier);
	case AQS_IOC_CANCEL:
		return aqs_ioctl_cancel(self, &arg->cancel);
	case AQS_IOC_WAS_KILLED:
		return aqs_ioctl_was_killed(arg->id);
	case AQS_IOC_IS_STALLED:
		return aqs_ioctl_is_stalled(arg->id);
	case AQS_IOC_COUNT_DEATH:
		return aqs_ioctl_count_death(self);
	case AQS_IOC_MEMBER:
		return aqs_ioctl_member(self, (void __user *)raw_arg);
	case AQS_IOC_OWNER:
		return aqs_ioctl_owner(self, &arg->owner);
	case AQS_IOC_COUNT:
		return aqs_ioctl_count(&arg->count);
	case AQS_IOC_POLLFD:
		return aqs_ioctl_pollfd(&arg->predicate);
	case AQS_IOC_WAIT_ANY:
		return apply_restart_flags(aqs_wait_any_and_record(self, &arg->wait_any),
					   arg->wait_any.flags);
	case AQS_IOC_NAMES:
		return aqs_ioctl_names(self, (void __user *)raw_arg);
	case AQS_IOC_RECOVERED:
		return aqs_ioctl_recovered(self, &arg->recovered);
	default:
		return -ENOTTY;
	}
}

long aqs_dispatch_ioctl(struct file *file, unsigned int cmd, unsigned long raw_arg)
{
	void __user *user_arg = (void __user *)raw_arg;
	union aqs_ioctl_arg arg;

	if (_IOC_TYPE(cmd) != AQS_IOC_MAGIC)
		return -ENOTTY;
	if (_IOC_DIR(cmd) == _IOC_WRITE) {
		if (_IOC_SIZE(cmd) > sizeof(arg))
			return -ENOTTY;
		if (copy_from_user(&arg, user_arg, _IOC_SIZE(cmd)))
			return -EFAULT;
	}

	switch (cmd) {
	case AQS_IOC_VERSION:
		return aqs_ioctl_version(user_arg);
	case AQS_IOC_ATTACH:
		return aqs_ioctl_attach(user_arg);
	case AQS_IOC_UNPARK:
		return aqs_ioctl_unpark(arg.id);
	case AQS_IOC_INTERRUPT:
		return aqs_ioctl_interrupt(arg.id);
	case AQS_IOC_INSPECT:
		return aqs_ioctl_inspect(user_arg);
	default:
		return dispatch_attached_ioctl(cmd, raw_arg, &arg);
	}
}
