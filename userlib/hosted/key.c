// SPDX-License-Identifier: GPL-2.0-only
/*
 * Replaces kmod/key.c and kmod/uaccess.c.  A key is the object's address.  Two addresses are the same
 * object if they map the same memory, which requires that they have the same offset in their pages.
 */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "port.h"

bool aqs_port_is_mapped(u64 address)
{
	struct port_request *request = get_current_request();
	u64 page = round_down(address, getpagesize());
	unsigned char residency;

	if (page && page == round_down(request->object_address, getpagesize()))
		return true;
	if (!page ||
	    (page != request->mapped_page && mincore(u64_to_user_ptr(page), 1, &residency)))
		return false;
	request->mapped_page = page;
	return true;
}

/*
 * This futex operation fails with EINVAL if its two addresses have the same key in the kernel.
 * Otherwise it has no effect, because no thread waits on an object with a futex.
 */
static bool is_same_memory(u64 address, u64 other_address)
{
	if (address == other_address)
		return true;
	return (address ^ other_address) % AQS_PAGE_SIZE == 0 &&
	       syscall(SYS_futex, u64_to_user_ptr(address), FUTEX_CMP_REQUEUE_PI, 1, nullptr,
		       u64_to_user_ptr(other_address), 0) < 0 &&
	       errno == EINVAL;
}

int aqs_get_key(u64 address, enum aqs_queue_kind kind, struct aqs_key *key)
{
	if (!IS_ALIGNED(address, 8))
		return -EINVAL;
	*key = (struct aqs_key){ .space = current->mm, .offset = address, .kind = kind };
	return aqs_port_check_sharing(address);
}

u64 aqs_get_hashable_offset(const struct aqs_key *key)
{
	return key->offset % AQS_PAGE_SIZE;
}

bool aqs_keys_are_equal(const struct aqs_key *key, const struct aqs_key *other)
{
	return key->space == other->space && key->kind == other->kind &&
	       is_same_memory(key->offset, other->offset);
}

bool aqs_vma_has_other_key(const struct vm_area_struct *vma, u64 address, const struct aqs_key *key)
{
	return !is_same_memory(address, key->offset);
}

int aqs_find_key_address(const struct aqs_key *key, u64 *address)
{
	*address = key->offset;
	return aqs_port_is_mapped(*address) ? 0 : -EFAULT;
}

/* An access faults its page in by itself, so -EFAULT is always final. */
bool aqs_fixup_fault(int err, u64 address, size_t size)
{
	return false;
}

/* The library never unmaps a page that it has given to the module. */
void *aqs_pin_page(u64 address, struct page **page)
{
	return u64_to_user_ptr(address);
}

void aqs_unpin_page(struct mm_struct *mm, struct page *page)
{
}
