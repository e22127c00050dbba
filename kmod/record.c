// SPDX-License-Identifier: GPL-2.0-only
/*
 * Deciding whether a read record, an undo record or an arrival record refers to a given object.
 *
 * A record has the object's id and the address through which the hold was taken.  The id alone
 * almost always decides: it is the same through every mapping, it moves with the object, and
 * initializing the object again erases it.  But a copy of an idle object, or of its file, is a
 * different object with the same id.  A record with the right id is therefore a hold unless its
 * address proves that it belongs to a copy, by mapping a different object with that id.  An
 * address that is unmapped or has been reused proves nothing, so the hold persists.
 *
 * A record has only the lower 32 bits of an id, so only those are compared.
 */
#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "compat.h"
#include "module.h"

static_assert(offsetof(struct aqs_undo_sem, id) == offsetof(struct aqs_group, user_data));

/* Only a read-write lock, a semaphore and a barrier have an id.  The caller has checked @type. */
u64 aqs_get_id_address(u64 object_address, enum aqs_type type)
{
	return object_address + (type == AQS_TYPE_RWLOCK ? offsetof(struct aqs_write_lock, id) :
							   offsetof(struct aqs_undo_sem, id));
}

/* Reads the id of the object of @type at @address.  Returns 0 or -EFAULT. */
int aqs_read_object_id(u64 address, enum aqs_type type, u64 *id)
{
	void __user *id_field = u64_to_user_ptr(aqs_get_id_address(address, type));

	if (type == AQS_TYPE_RWLOCK)
		return get_user(*id, (u64 __user *)id_field);
	return get_user(*id, (u32 __user *)id_field);
}

/* Describes the object at @address for a scan under the lock of its @queue.  Returns 0 or -EFAULT. */
int aqs_init_scan_target(struct aqs_scan_target *target, struct aqs_wait_queue *queue, u64 address,
			 enum aqs_type type)
{
	lockdep_assert_held(&queue->lock);
	target->key = &queue->key;
	target->type = type;
	target->needs_rescan = &queue->needs_rescan;
	return aqs_nofault(aqs_read_object_id(address, type, &target->id));
}

/* Returns whether the object at @address in @mm is resident and has the id of @target. */
static bool has_target_id(struct mm_struct *mm, u64 address, const struct aqs_scan_target *target)
{
	struct page *page;
	void *id_field;
	u64 id;

	mmap_assert_locked(mm);
	address = aqs_get_id_address(address, target->type);
	page = aqs_get_remote_page(mm, address, FOLL_NOFAULT);
	if (!page)
		return false;
	id_field = page_address(page) + offset_in_page(address);
	id = target->type == AQS_TYPE_RWLOCK ? READ_ONCE(*(u64 *)id_field) :
					       READ_ONCE(*(u32 *)id_field);
	put_page(page);
	return lower_32_bits(id) == lower_32_bits(target->id);
}

/*
 * Compares @target with a record of @process, which has its id and the given @address.  The caller
 * may hold a wait queue's lock, so this must not wait for another process's mmap lock or page
 * fault.  A page that is not resident counts as a match, which preserves exclusion.
 */
enum aqs_record_match aqs_compare_record(struct aqs_process *process, u64 address,
					 const struct aqs_scan_target *target)
{
	enum aqs_record_match match = AQS_RECORD_SAME;
	const struct aqs_key *key = target->key;
	struct mm_struct *mm = process->mm;
	struct vm_area_struct *vma;

	address = round_down(untagged_addr(address), 8);
	/* No mapping changes an object's offset in its page. */
	if ((address ^ key->offset) % AQS_PAGE_SIZE)
		return AQS_RECORD_OTHER;
	if (!key->shared && mm != key->space)
		return AQS_RECORD_OTHER;
	if ((!key->shared && address == key->offset) || !mmget_not_zero(mm))
		return AQS_RECORD_SAME;

	if (mmap_read_trylock(mm)) {
		vma = vma_lookup(mm, address);
		if (vma && aqs_vma_has_other_key(vma, address, key) &&
		    has_target_id(mm, address, target))
			match = AQS_RECORD_OTHER;
		mmap_read_unlock(mm);
	} else {
		/* User space must not cache a scan result that depends on AQS_RECORD_UNKNOWN. */
		aqs_count_death();
		match = AQS_RECORD_UNKNOWN;
	}
	mmput_async(mm);
	return match;
}

/* For a holder scan: AQS_RECORD_UNKNOWN counts as a hold until the scan is repeated. */
bool aqs_record_matches(struct aqs_process *process, u64 address,
			const struct aqs_scan_target *target)
{
	enum aqs_record_match match = aqs_compare_record(process, address, target);

	if (match == AQS_RECORD_UNKNOWN && target->needs_rescan)
		*target->needs_rescan = true;
	return match != AQS_RECORD_OTHER;
}

/* The same decision for a record of the caller.  This one is exact, because it may sleep. */
int aqs_ioctl_is_copy(const struct aqs_is_copy *arg)
{
	struct aqs_key key, other_key;
	u64 id, other_id;
	int err;

	if ((arg->type != AQS_TYPE_RWLOCK && arg->type != AQS_TYPE_SEM) || arg->reserved)
		return -EINVAL;
	err = aqs_get_key(arg->object, AQS_LOCK_QUEUE, &key) ?:
		      aqs_read_object_id(arg->object, arg->type, &id);
	if (err)
		return err;
	if ((arg->object ^ arg->other) % AQS_PAGE_SIZE)
		return true;

	err = aqs_get_key(arg->other, AQS_LOCK_QUEUE, &other_key) ?:
		      aqs_read_object_id(arg->other, arg->type, &other_id);
	if (err)
		return err == -EFAULT ? false : err;
	return lower_32_bits(other_id) == lower_32_bits(id) &&
	       !aqs_keys_are_equal(&key, &other_key);
}
