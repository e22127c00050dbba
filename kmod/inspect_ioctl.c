// SPDX-License-Identifier: GPL-2.0-only
/*
 * AQS_IOC_INSPECT: visiting the wait queues and the processes of each user.
 *
 * No user may be able to make another's inspection fail or hang.  Therefore what exceeds a limit,
 * or cannot be read, is omitted, and the caller is told that the list is incomplete.
 */
#include <linux/capability.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "inspect.h"

#define VALID_FLAGS (AQS_INSPECT_HELD | AQS_INSPECT_RETRIES | AQS_INSPECT_COUNTERS)

/* The limits for all the objects of one user. */
#define USER_TIMEOUT_MS	     5000
#define MAX_USER_OUTPUT_SIZE SZ_64M

static int inspect_user(struct inspection *ctx, struct aqs_user *user)
{
	struct aqs_process *process = NULL;
	int i, ret = 0;

	ctx->deadline = ktime_add_ms(ktime_get(), USER_TIMEOUT_MS);
	ctx->max_output_size = ctx->output_size + MAX_USER_OUTPUT_SIZE;
	for (i = 0; i < AQS_NR_QUEUE_LISTS && !ret && !(ctx->flags & AQS_INSPECT_COUNTERS); i++)
		ret = aqs_visit_wait_queues(&user->queue_lists[i], aqs_inspect_wait_queue, ctx);
	while (!ret && (process = aqs_process_get_next(user, process))) {
		ret = aqs_inspect_process(ctx, process);
		cond_resched();
	}
	if (process)
		aqs_process_put(process);
	return fatal_signal_pending(current) ? -EINTR : min(ret, 0);
}

int aqs_ioctl_inspect(struct aqs_inspect __user *user_arg)
{
	struct aqs_user *user = NULL;
	struct inspection ctx = {};
	struct aqs_inspect arg;
	int err = 0;

	if (copy_from_user(&arg, user_arg, sizeof(arg)))
		return -EFAULT;
	if ((arg.flags & ~VALID_FLAGS) || !IS_ALIGNED(arg.buffer, 8))
		return -EINVAL;

	ctx.buffer = u64_to_user_ptr(arg.buffer);
	ctx.buffer_size = arg.size;
	ctx.flags = arg.flags;
	ctx.is_privileged = ns_capable_noaudit(&init_user_ns, CAP_SYS_PTRACE);
	arg.start_time = ktime_get();
	while (!err && (user = aqs_user_get_next(user)))
		err = inspect_user(&ctx, user);
	aqs_user_put(user);
	kvfree(ctx.entries);
	if (err)
		return err;

	arg.size = ctx.output_size;
	arg.incomplete = ctx.incomplete;
	if (copy_to_user(user_arg, &arg, sizeof(arg)))
		return -EFAULT;
	return ctx.output_size > ctx.buffer_size ? -EMSGSIZE : 0;
}
