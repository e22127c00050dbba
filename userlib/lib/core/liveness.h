/* SPDX-License-Identifier: MIT */
/*
 * The liveness cache, which lets a try call fail without asking the module about the holder.
 * aqs_inline.h has its layout.  A key stands for one of these facts:
 *
 *   a thread id		That thread of this process is alive.
 *   aqs_make_owner_key()	That thread is alive for the objects in one page.  A thread of another
 *				process is alive only for shared memory, and not for a forked copy.
 *   aqs_make_count_key()	The object's count of shared holds includes no dead holder.
 *
 * Only the entry of a try call consults the cache.  A waiter always asks the module.
 */
#ifndef AQS_LIVENESS_H
#define AQS_LIVENESS_H

#include "thread.h"

#pragma GCC visibility push(hidden)

static inline __u64 aqs_make_owner_key(const struct aqs_object *object, aqs_thread_t owner)
{
	return owner + to_address(object) / AQS_PAGE_SIZE * 0xbf58476d1ce4e5b9;
}

/* @id is the id of a read-write lock or an AQS_UNDO semaphore. */
static inline __u64 aqs_make_count_key(const struct aqs_object *object, __u64 id)
{
	return id + to_address(object) / sizeof(*object) * 0x94d049bb133111eb;
}

/*
 * Cache the fact for @key, which the module confirmed after the caller had read @death_count.  A
 * vfork child caches nothing, because its parent may later read the child's page.
 */
static inline void aqs_cache_as_live(__u64 key, __u64 death_count)
{
	if (death_count && aqs_internal_thread_page->active_id)
		store_relaxed(aqs_get_liveness_slot(key),
			      aqs_make_liveness_entry(key, death_count));
}

/* Returns true if another thread owns @object, and is known to be alive. */
static inline bool aqs_has_live_owner(const struct aqs_object *object)
{
	aqs_thread_t owner = load_relaxed(&object->owner);

	return owner && (aqs_is_cached_as_live(owner) ||
			 aqs_is_cached_as_live(aqs_make_owner_key(object, owner)));
}

#pragma GCC visibility pop

#endif /* AQS_LIVENESS_H */
