/* SPDX-License-Identifier: MIT */
/* The operations on a struct aqs_object that every type shares, other than acquiring it. */
#ifndef AQS_OBJECT_H
#define AQS_OBJECT_H

#include "notify.h"

#pragma GCC visibility push(hidden)

/* Bits of aqs_object.flags, besides AQS_OBJECT_BROKEN.  Each type defines the upper four itself. */
enum aqs_object_flags : __u8 {
	OBJECT_FAIR = AQS_OBJECT_FLAG(AQS_FAIR),
	OBJECT_NO_REPAIR = AQS_OBJECT_FLAG(AQS_NO_REPAIR),
	OBJECT_UNDO = AQS_OBJECT_FLAG(AQS_UNDO),
};

/* Defines to_NAME(), which converts the opaque public type aqs_NAME_t to its real @type. */
#define DEFINE_OBJECT_CAST(name, type)                              \
	static_assert(sizeof(type) == sizeof(aqs_##name##_t));      \
	static inline type *to_##name(const aqs_##name##_t *opaque) \
	{                                                           \
		return (type *)opaque;                              \
	}                                                           \
	struct aqs_##name

/* Returns an atomic snapshot of every field of @object except the owner. */
static inline struct aqs_object aqs_load_state(const struct aqs_object *object)
{
	return (struct aqs_object){ .word = load_seq_cst(&object->word) };
}

/* Zero the @size bytes at @object and store @flags, which must be a subset of @allowed_flags. */
[[nodiscard]] int aqs_init_object(struct aqs_object *object, size_t size, unsigned int flags,
				  unsigned int allowed_flags);

[[nodiscard]] int aqs_update_state_and_wake(struct aqs_object *object, struct aqs_object *old,
					    struct aqs_object next);

/*
 * Change the state of @object from *@old to @next, and wake the threads that wait for a change.
 * The object is accessed only once, so a thread that sees the new state may free it.  Returns
 * EAGAIN, with the current state in *@old, if the state was not *@old.
 */
[[nodiscard]] static inline int aqs_update_state(struct aqs_object *object, struct aqs_object *old,
						 struct aqs_object next)
{
	if (unlikely(old->wake))
		return aqs_update_state_and_wake(object, old, next);
	return cmpxchg_seq_cst(&object->word, &old->word, next.word) ? 0 : EAGAIN;
}

/* Tell the module's counters that the caller has taken @object over from a dead owner. */
void aqs_count_recovery(const void *object, enum aqs_type type);

/* Ask the module for a count.  Returns the count or a negative errno. */
[[nodiscard]] int aqs_query_count(const void *object, enum aqs_count_kind kind);

[[gnu::cold]] bool aqs_is_record_of_slow(const void *object, enum aqs_type type,
					 __u64 record_address);

/*
 * Returns whether one of the caller's records, which has the id of @object and was made through
 * @record_address, is a hold on @object and not on a copy of it.  @type is that of @object.
 */
static inline bool aqs_is_record_of(const void *object, enum aqs_type type, __u64 record_address)
{
	return likely(record_address == to_address(object)) ||
	       aqs_is_record_of_slow(object, type, record_address);
}

/* Store the result of aqs_query_count() in *@count, as the public _waiters calls do. */
[[nodiscard]] int aqs_get_waiter_count(const void *object, enum aqs_count_kind kind,
				       unsigned int *count);

/* Store in *@count the number of threads that wait for the value of either end of a queue. */
[[nodiscard]] int aqs_count_end_waiters(const void *take_end, const void *put_end,
					unsigned int *count);

/* Apply @op to the members of @group.  @result, if not null, receives the earlier counts. */
[[nodiscard]] int aqs_send_member_op(struct aqs_group *group, enum aqs_queue_kind queue,
				     enum aqs_member_op op, struct aqs_member *result);

/*
 * End the memberships of a latch or a queue that no longer needs them.  A failure is harmless,
 * because the module reclaims memberships at the limit.
 */
void aqs_end_memberships(struct aqs_group *group);

/* Store in *@fd a new descriptor that polls readable while @predicate holds. */
[[nodiscard]] int aqs_open_pollfd(struct aqs_predicate predicate, int *fd);

#pragma GCC visibility pop

#endif /* AQS_OBJECT_H */
