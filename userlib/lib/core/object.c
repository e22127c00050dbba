// SPDX-License-Identifier: MIT
/* Initializing, updating and querying an object of any type. */
#include <linux/aqs_inspect.h>
#include <string.h>

#include "object.h"

int aqs_init_object(struct aqs_object *object, size_t size, unsigned int flags,
		    unsigned int allowed_flags)
{
	if (!object || to_address(object) % 8 || (flags & ~allowed_flags))
		return EINVAL;
	memset(object, 0, size);
	object->flags = AQS_OBJECT_FLAG(flags);
	return 0;
}

/*
 * This is the slow path of aqs_update_state().  The thread that clears the wake field must notify
 * the module.  It records a hold meanwhile, so that the waiters are still checked if it dies
 * between the two steps.
 */
int aqs_update_state_and_wake(struct aqs_object *object, struct aqs_object *old,
			      struct aqs_object next)
{
	int rc = aqs_ensure_attached();

	if (rc)
		return rc;
	next.wake = 0;
	aqs_begin_hold(aqs_internal_thread_page, object);
	if (cmpxchg_seq_cst(&object->word, &old->word, next.word))
		aqs_notify_value_change(object);
	else
		rc = EAGAIN;
	aqs_end_hold(aqs_internal_thread_page);
	return rc;
}

void aqs_count_recovery(const void *object, enum aqs_type type)
{
	struct aqs_recovered arg = { .object = to_address(object), .type = type };

	/* A failure only leaves the counter too low. */
	(void)aqs_call_device(AQS_IOC_RECOVERED, &arg);
}

int aqs_query_count(const void *object, enum aqs_count_kind kind)
{
	struct aqs_count arg = { .object = to_address(object), .kind = kind };

	return aqs_call_device_attached(AQS_IOC_COUNT, &arg);
}

bool aqs_is_record_of_slow(const void *object, enum aqs_type type, __u64 record_address)
{
	struct aqs_is_copy arg = { to_address(object), record_address, type, 0 };

	return !aqs_call_device(AQS_IOC_IS_COPY, &arg);
}

int aqs_get_waiter_count(const void *object, enum aqs_count_kind kind, unsigned int *count)
{
	int ret = aqs_query_count(object, kind);

	if (ret < 0)
		return -ret;
	*count = ret;
	return 0;
}

int aqs_count_end_waiters(const void *take_end, const void *put_end, unsigned int *count)
{
	unsigned int producer_count = 0, consumer_count = 0;
	int rc = aqs_get_waiter_count(take_end, AQS_COUNT_VALUE_WAITERS, &producer_count) ?:
			 aqs_get_waiter_count(put_end, AQS_COUNT_VALUE_WAITERS, &consumer_count);

	if (!rc)
		*count = producer_count + consumer_count;
	return rc;
}

int aqs_send_member_op(struct aqs_group *group, enum aqs_queue_kind queue, enum aqs_member_op op,
		       struct aqs_member *result)
{
	struct aqs_member arg = { .object = to_address(group), .queue = queue, .op = op };
	int ret = aqs_call_device_attached(AQS_IOC_MEMBER, &arg);

	if (result)
		*result = arg;
	return -ret;
}

void aqs_end_memberships(struct aqs_group *group)
{
	if (load_relaxed(&group->members))
		(void)aqs_send_member_op(group, AQS_VALUE_QUEUE, AQS_MEMBER_END_ALL, nullptr);
}

int aqs_open_pollfd(struct aqs_predicate predicate, int *fd)
{
	int ret = aqs_call_device_attached(AQS_IOC_POLLFD, &predicate);

	if (ret < 0)
		return -ret;
	*fd = ret;
	return 0;
}
