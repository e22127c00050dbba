// SPDX-License-Identifier: MIT
/*
 * Operations on an object's owner word.  Unlike aqs_try_lock(), they let the caller decide whether
 * to replace a dead owner, and they let any thread release the object.
 */
#include <stdio.h>

#include "preload.h"

/* Returns the owner of @object if @try_flags has TRY_CHECK_LIVENESS and it is dead, or else 0. */
aqs_thread_t find_dead_owner(struct aqs_object *object, enum aqs_try_flags try_flags)
{
	aqs_thread_t owner = load_relaxed(&object->owner);

	/* In a fork child, the test for ownership also takes over an inherited lock. */
	if (!owner || !(try_flags & TRY_CHECK_LIVENESS) || aqs_is_lock_owner(object))
		return 0;
	return aqs_query_owner_state(object, owner) == AQS_OWNER_DEAD ? owner : 0;
}

/* Make the caller the owner of @object.  Fails unless the current owner is @owner. */
bool replace_owner(struct aqs_object *object, aqs_thread_t owner)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;

	return aqs_cmpxchg_owner_as(page, page->id, object, owner);
}

/* Returns whether a signal is known to have ended @thread, which died with a hold. */
bool was_killed(aqs_thread_t thread)
{
	return aqs_call_device(AQS_IOC_WAS_KILLED, &thread) > 0;
}

/* Log and count that release_on_death has let the caller replace the dead owner of @object. */
void report_release(struct aqs_object *object, enum aqs_type type)
{
	const char *type_name = type == AQS_TYPE_MUTEX ? "mutex" :
				type == AQS_TYPE_SEM   ? "semaphore" :
							 "write lock";
	struct aqs_dead_holder holder;
	char message[96];

	if (aqs_get_dead_holder(object, &holder))
		snprintf(message, sizeof(message), "released a %s whose holder has died",
			 type_name);
	else
		snprintf(message, sizeof(message),
			 "released a %s whose holder has died: process %d", type_name, holder.pid);
	log_message(object, message);
	aqs_count_recovery(object, type);
}

/* Returns 0 or EBUSY.  A caller that is the owner waits too, because any thread may unlock. */
int try_own_free_lock(struct aqs_object *object, enum aqs_try_flags try_flags)
{
	if (load_relaxed(&object->owner) || aqs_must_queue(object, AQS_LOCK_QUEUE, try_flags))
		return EBUSY;
	return replace_owner(object, 0) ? 0 : EBUSY;
}

/* Wake the first waiter, which may be registered with another thread.  @object may be freed. */
void wake_lock_queue(const struct aqs_object *object)
{
	(void)aqs_call_device_attached(AQS_IOC_WAKE_LOCK, object);
}

/*
 * Release @object on behalf of @owner, unless it has another owner by now.  The caller records a
 * hold meanwhile, so that the waiters are still woken if it dies between the two steps.
 */
void revoke_owner(struct aqs_object *object, aqs_thread_t owner)
{
	bool is_attached = !aqs_ensure_attached();
	__u64 expected_owner = owner;

	if (is_attached)
		aqs_begin_hold(aqs_internal_thread_page, object);
	if (cmpxchg_seq_cst(&object->owner, &expected_owner, 0))
		wake_lock_queue(object);
	if (is_attached)
		aqs_end_hold(aqs_internal_thread_page);
}
