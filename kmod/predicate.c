// SPDX-License-Identifier: GPL-2.0-only
/*
 * Evaluating predicates.
 *
 * The module never acquires an object.  A predicate only says when an attempt in user space
 * is worthwhile: because the object is available, or because a death needs recovery.
 */
#include <linux/sched/signal.h>

#include "module.h"

#define MEMBER_FLAGS (AQS_PREDICATE_ANY_DEAD | AQS_PREDICATE_ALL_DEAD)
#define COUNT_FLAGS  (AQS_PREDICATE_UNDO | AQS_PREDICATE_OWNER_DEAD | MEMBER_FLAGS)
#define RING_FLAGS   (AQS_PREDICATE_RING | AQS_PREDICATE_DRAIN)
#define CHANGE_FLAGS (AQS_PREDICATE_OWNER_DEAD | AQS_PREDICATE_OWNED)

/* Returns 0, or -EINVAL if @predicate has a field or flag that its kind does not allow. */
int aqs_predicate_validate(const struct aqs_predicate *predicate)
{
	u32 flags = predicate->flags;

	if (predicate->kind > AQS_PREDICATE_CHANGE || predicate->type >= AQS_NR_TYPES)
		return -EINVAL;
	if (predicate->kind == AQS_PREDICATE_COUNT) {
		bool is_ring = (flags & AQS_PREDICATE_RING) && predicate->base;
		u32 valid_flags = is_ring ? RING_FLAGS : COUNT_FLAGS;

		return (flags & ~valid_flags) || !IS_ALIGNED(predicate->base, 8) ? -EINVAL : 0;
	}
	if (predicate->kind == AQS_PREDICATE_CHANGE)
		return (flags & ~CHANGE_FLAGS) || predicate->base ? -EINVAL : 0;
	if (predicate->kind == AQS_PREDICATE_LOCK)
		flags &= ~(AQS_PREDICATE_NO_RECOVERY | AQS_PREDICATE_NO_LATE_PARTY);
	return flags || predicate->base || predicate->value ? -EINVAL : 0;
}

enum aqs_queue_kind aqs_predicate_get_queue_kind(const struct aqs_predicate *predicate)
{
	return predicate->kind <= AQS_PREDICATE_WRITE ? AQS_LOCK_QUEUE : AQS_VALUE_QUEUE;
}

/* Reads the fields after the common ones, and limits the mask.  Returns 0 or -EFAULT. */
static int read_ring_fields(struct aqs_ring_end *copy, u64 address)
{
	struct aqs_ring_end __user *end = u64_to_user_ptr(address);

	if (get_user(copy->acquired, &end->acquired) ||
	    get_user(copy->index_mask, &end->index_mask) ||
	    get_user(copy->entries_offset, &end->entries_offset))
		return -EFAULT;
	copy->index_mask &= AQS_MAX_RING_ENTRIES - 1;
	return 0;
}

/* Like aqs_fixup_fault(), for the struct aqs_ring_end at @address and its entries. */
static bool fixup_ring_fault(int err, u64 address)
{
	struct aqs_ring_end end;

	return aqs_fixup_fault(err, address, sizeof(end)) && !read_ring_fields(&end, address) &&
	       aqs_fixup_fault(err, address + end.entries_offset,
			       (end.index_mask + 1) * sizeof(struct aqs_ring_entry));
}

/* Like aqs_fixup_fault(), for all the memory that the evaluation of @predicate accesses. */
bool aqs_predicate_fixup_fault(int err, const struct aqs_predicate *predicate)
{
	size_t size = predicate->flags & MEMBER_FLAGS ? sizeof(struct aqs_group) :
							sizeof(struct aqs_object);

	if (predicate->base && !aqs_fixup_fault(err, predicate->object + predicate->base, size))
		return false;
	if ((predicate->flags & AQS_PREDICATE_RING) &&
	    !fixup_ring_fault(err, predicate->object + predicate->base))
		return false;
	if (predicate->flags & AQS_PREDICATE_UNDO)
		size = sizeof(struct aqs_undo_sem);
	else if (predicate->flags & AQS_PREDICATE_NO_LATE_PARTY)
		size = sizeof(struct aqs_group);
	else if (predicate->kind == AQS_PREDICATE_WRITE)
		size = sizeof(struct aqs_write_lock);
	return aqs_fixup_fault(err, predicate->object, size);
}

/*
 * Asks the next thread that changes the object's value to call AQS_IOC_WAKE.  The caller
 * must evaluate @predicate afterwards.  Returns 0 or -EFAULT.
 */
int aqs_predicate_request_wake(const struct aqs_predicate *predicate)
{
	int err = aqs_nofault(put_user(1, &aqs_to_user_object(predicate->object)->wake));

	smp_mb(); /* (C) in wait_queue.c */
	return err;
}

/*
 * Every member of a large group may ask for this count, so it must not test every member.  Where
 * the death count is maintained, the probes precede all other evidence of a death.  A group is
 * then known to have no dead member on its list unless a probe has marked it.
 */
unsigned int aqs_count_live_members(const struct aqs_wait_queue *queue)
{
	const struct aqs_membership *membership;
	unsigned int nr_live = 0;

	lockdep_assert_held(&queue->lock);
	if (aqs_device_page && !atomic_read(&queue->nr_dying_members))
		return queue->nr_members;
	list_for_each_entry(membership, &queue->members, queue_link)
		nr_live += !aqs_thread_is_dead(membership->thread);
	return nr_live;
}

static int read_user_object(struct aqs_object *copy, u64 address)
{
	struct aqs_object __user *object = aqs_to_user_object(address);

	if (aqs_nofault(get_user(copy->owner, &object->owner)))
		return -EFAULT;
	smp_rmb(); /* For AQS_PREDICATE_OWNED: the word is as new as the release of the owner. */
	return aqs_nofault(get_user(copy->word, &object->word));
}

static int evaluate_lock(struct aqs_wait_queue *queue, const struct aqs_predicate *predicate,
			 const struct aqs_object *object, struct aqs_thread **blocker)
{
	struct aqs_scan_target target;
	int ret;

	if (object->owner) {
		*blocker = aqs_get_live_owner(&queue->key, aqs_find_process(current),
					      object->owner);
		if (predicate->flags & AQS_PREDICATE_NO_RECOVERY)
			return -EAGAIN;
	} else if (predicate->kind == AQS_PREDICATE_WRITE && (object->value & INT_MAX)) {
		if (object->value < 0)
			return -EAGAIN;
		ret = aqs_init_scan_target(&target, queue, predicate->object, AQS_TYPE_RWLOCK) ?:
			      aqs_get_live_reader(&target, blocker);
		if (ret < 0)
			return ret;
	} else {
		return 0;
	}
	return *blocker ? -EAGAIN : AQS_WOKE_RECOVER;
}

/* Evaluates AQS_PREDICATE_LOCK with AQS_PREDICATE_NO_LATE_PARTY. */
static int evaluate_late_parties(struct aqs_wait_queue *queue,
				 const struct aqs_predicate *predicate,
				 const struct aqs_object *object, struct aqs_thread **blocker)
{
	int ret = evaluate_lock(queue, predicate, object, blocker);
	struct aqs_scan_target target;
	int err;

	if (ret < 0)
		return ret;
	err = aqs_init_scan_target(&target, queue, predicate->object, AQS_TYPE_BARRIER) ?:
		      aqs_get_late_party(&target, object->value, blocker);
	if (err)
		return err;
	return *blocker ? -EAGAIN : ret;
}

/* Returns how many permits live processes hold, or an error.  A later death rechecks @queue. */
static int count_held_permits(struct aqs_wait_queue *queue, const struct aqs_predicate *predicate)
{
	struct aqs_scan_target target;
	int err = aqs_init_scan_target(&target, queue, predicate->object, AQS_TYPE_SEM);

	if (err)
		return err;
	aqs_undo_index_update(queue, target.id);
	return aqs_count_held_permits(&target);
}

/* Returns AQS_WOKE_RECOVER after a death that the predicate's flags select, or -EAGAIN. */
static int evaluate_death_flags(struct aqs_wait_queue *queue, const struct aqs_predicate *predicate,
				const struct aqs_object *object)
{
	/* Of two objects, the one at the higher address is the group. */
	s32 group_offset = max(predicate->base, 0);
	struct aqs_group __user *group = aqs_to_user_group(predicate->object + group_offset);
	struct aqs_key group_key = queue->key;
	unsigned int nr_live;
	u32 nr_joined;

	if (predicate->flags & AQS_PREDICATE_OWNER_DEAD) {
		int ret = aqs_check_owner_death(&queue->key, predicate->object, object->owner);

		if (ret)
			return ret < 0 ? ret : AQS_WOKE_RECOVER;
	}
	if (!(predicate->flags & MEMBER_FLAGS))
		return -EAGAIN;

	if (aqs_nofault(get_user(nr_joined, &group->members)))
		return -EFAULT;
	if (!nr_joined)
		return -EAGAIN;
	group_key.offset += group_offset;
	nr_live = group_offset ? aqs_count_listed_members(&group_key) :
				 aqs_count_live_members(queue);
	if (nr_live < nr_joined && (!nr_live || (predicate->flags & AQS_PREDICATE_ANY_DEAD)))
		return AQS_WOKE_RECOVER;
	return -EAGAIN;
}

/*
 * Returns AQS_WOKE_RECOVER if the owner of @end, which is a copy of the structure at @address, or
 * of one of its held entries is dead.  Otherwise it returns -EAGAIN, -EFAULT or -EINTR.
 */
static int evaluate_ring_owners(struct aqs_wait_queue *queue, const struct aqs_ring_end *end,
				u64 address)
{
	u32 position = end->object.value;
	u32 nr_held = min(end->acquired - position, end->index_mask + 1);
	int ret = aqs_check_owner_death(&queue->key, address, end->object.owner);

	for (; !ret && nr_held; nr_held--, position++) {
		u64 entry = address + end->entries_offset +
			    (position & end->index_mask) * sizeof(struct aqs_ring_entry);
		u64 owner;

		smp_rmb(); /* User space may move an entry upward, and writes the new copy first. */
		if (aqs_nofault(get_user(owner, &aqs_to_user_object(entry)->owner)))
			return -EFAULT;
		if (fatal_signal_pending(current))
			return -EINTR;
		ret = aqs_check_owner_death(&queue->key, entry, owner);
		cond_resched();
	}
	return ret > 0 ? AQS_WOKE_RECOVER : ret ?: -EAGAIN;
}

/*
 * Returns the value and the AQS_OBJECT_BROKEN flag that @predicate tests, given copies of its
 * @object and its second object.  @base is zero if there is none.
 */
struct aqs_object aqs_predicate_combine_objects(const struct aqs_predicate *predicate,
						const struct aqs_object *object,
						const struct aqs_ring_end *base)
{
	u32 subtrahend = predicate->flags & AQS_PREDICATE_RING ? base->acquired :
								 base->object.value;
	struct aqs_object result = {};

	result.value = (u32)object->value - subtrahend;
	if (!(predicate->flags & AQS_PREDICATE_DRAIN) || object->value == base->object.value)
		result.flags = (object->flags | base->object.flags) & AQS_OBJECT_BROKEN;
	return result;
}

/*
 * Like aqs_predicate_evaluate(), for an AQS_PREDICATE_COUNT.  If that holds, *@surplus receives
 * the amount by which the count exceeds the predicate's value.  It receives INT_MAX if the
 * predicate holds for another reason, such as a death, which then affects every waiter.
 */
int aqs_predicate_evaluate_count(struct aqs_wait_queue *queue,
				 const struct aqs_predicate *predicate, int *surplus)
{
	bool has_undo = predicate->flags & AQS_PREDICATE_UNDO;
	bool is_ring = predicate->flags & AQS_PREDICATE_RING;
	u64 base_address = predicate->object + predicate->base;
	struct aqs_object object, combined;
	struct aqs_ring_end base = {};
	s64 count;

	*surplus = INT_MAX;
	if (read_user_object(&object, predicate->object) ||
	    (predicate->base && read_user_object(&base.object, base_address)))
		return -EFAULT;
	if (is_ring) {
		smp_rmb(); /* The end of the held range must be no older than its start. */
		if (aqs_nofault(read_ring_fields(&base, base_address)))
			return -EFAULT;
	}
	combined = aqs_predicate_combine_objects(predicate, &object, &base);
	if (combined.flags)
		return 0;

	count = combined.value;
	if (has_undo) {
		int nr_held;

		/* A request for more permits than exist must fail. */
		if (count < predicate->value)
			return AQS_WOKE_RECOVER;
		nr_held = count_held_permits(queue, predicate);
		if (nr_held < 0)
			return nr_held;
		count -= nr_held;
	}
	if (count < predicate->value)
		return is_ring ? evaluate_ring_owners(queue, &base, base_address) :
				 evaluate_death_flags(queue, predicate, &object);
	*surplus = min_t(s64, count - predicate->value, INT_MAX);
	return has_undo ? AQS_WOKE_RECOVER : 0;
}

/**
 * aqs_predicate_evaluate() - read an object and test a predicate on it
 * @queue: the object's wait queue, whose lock the caller holds
 * @predicate: the predicate, with addresses in the calling process
 * @blocker: if a lock predicate is false, receives a reference to a live thread that holds
 *	the lock.  It may be NULL for the other kinds.
 *
 * Return: 0 if the predicate holds, AQS_WOKE_RECOVER if it holds once the holds of dead
 * threads are discounted, -EAGAIN if it does not hold, -EFAULT, or -EINTR if the caller is
 * being killed.
 */
int aqs_predicate_evaluate(struct aqs_wait_queue *queue, const struct aqs_predicate *predicate,
			   struct aqs_thread **blocker)
{
	struct aqs_object object;
	int surplus;

	lockdep_assert_held(&queue->lock);
	if (predicate->kind == AQS_PREDICATE_COUNT)
		return aqs_predicate_evaluate_count(queue, predicate, &surplus);
	if (read_user_object(&object, predicate->object))
		return -EFAULT;
	if (predicate->flags & AQS_PREDICATE_NO_LATE_PARTY)
		return evaluate_late_parties(queue, predicate, &object, blocker);
	if (predicate->kind != AQS_PREDICATE_CHANGE)
		return evaluate_lock(queue, predicate, &object, blocker);
	if (object.value != predicate->value ||
	    (object.owner && (predicate->flags & AQS_PREDICATE_OWNED)))
		return 0;
	return evaluate_death_flags(queue, predicate, &object);
}
