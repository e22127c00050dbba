// SPDX-License-Identifier: MIT
/* The queries that work in the same way for several types. */
#include <string.h>

#include "../core/object.h"

unsigned int aqs_get_flags(const void *object)
{
	__u8 flags = load_relaxed(&((const struct aqs_object *)object)->flags);

	return (flags & (OBJECT_FAIR | OBJECT_NO_REPAIR | OBJECT_UNDO)) / AQS_OBJECT_FLAG(1U);
}

static int find_waiter(const void *object, enum aqs_count_kind kind, aqs_thread_t thread,
		       bool *found)
{
	struct aqs_count arg = { .object = to_address(object), .kind = kind, .id = thread };
	int ret = thread ? aqs_call_device_attached(AQS_IOC_COUNT, &arg) : -EINVAL;

	if (ret < 0)
		return -ret;
	*found = ret;
	return 0;
}

int aqs_mutex_has_waiter(aqs_mutex_t *mutex, aqs_thread_t thread, bool *found)
{
	return find_waiter(mutex, AQS_COUNT_LOCK_WAITERS, thread, found);
}

int aqs_cond_has_waiter(aqs_cond_t *cond, aqs_thread_t thread, bool *found)
{
	return find_waiter(cond, AQS_COUNT_COND_WAITERS, thread, found);
}

int aqs_rwlock_has_waiter(aqs_rwlock_t *lock, aqs_thread_t thread, bool *found)
{
	return find_waiter(lock, AQS_COUNT_LOCK_WAITERS, thread, found);
}

int aqs_sem_has_waiter(aqs_sem_t *sem, aqs_thread_t thread, bool *found)
{
	return find_waiter(sem, AQS_COUNT_VALUE_WAITERS, thread, found);
}

int aqs_sync_has_waiter(aqs_sync_t *sync, aqs_thread_t thread, bool *found)
{
	return find_waiter(sync, AQS_COUNT_VALUE_WAITERS, thread, found);
}

int aqs_get_dead_holder(const void *object, struct aqs_dead_holder *holder)
{
	struct aqs_death_query query = { .object = to_address(object) };
	int ret = aqs_call_device_attached(AQS_IOC_DEATH, &query);

	if (ret)
		return -ret;
	*holder = (struct aqs_dead_holder){
		.thread = query.id,
		.pid = query.pid,
		.tid = query.tid,
		.marked = query.flags & AQS_DEATH_MARKED,
	};
	static_assert(sizeof(holder->name) == sizeof(query.name));
	memcpy(holder->name, query.name, sizeof(holder->name));
	return 0;
}
