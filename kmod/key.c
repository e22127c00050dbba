// SPDX-License-Identifier: GPL-2.0-only
/*
 * Translating an address in the calling process to the key of the object there.
 *
 * The key normally comes from the page that is mapped at the address, as that of a futex does.
 * This takes no lock, so a request does not wait for another thread's mmap() or mprotect().  If no
 * writable page is mapped, the VMA gives the same key.  A futex would fault the page in instead,
 * but a wake-up must not do that to an object that may have been freed.
 */
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/mm.h>

#include "compat.h"
#include "module.h"

static void init_private_key(struct aqs_key *key, struct mm_struct *mm, u64 address,
			     enum aqs_queue_kind kind)
{
	*key = (struct aqs_key){ .space = mm, .offset = address, .kind = kind };
}

/* Fills in @key for @offset in @mapping.  Returns false if @mapping cannot contain objects. */
static bool init_shared_key(struct aqs_key *key, struct address_space *mapping, u64 offset,
			    enum aqs_queue_kind kind)
{
	const struct inode *inode = mapping ? READ_ONCE(mapping->host) : NULL;

	/* Unrelated users of a device or an anonymous inode would get equal keys. */
	if (!inode || !S_ISREG(inode->i_mode))
		return false;
	*key = (struct aqs_key){
		.space = mapping,
		/* A FUSE server can change the number of an inode that is in use. */
		.inode_number = inode->i_sb->s_magic == FUSE_SUPER_MAGIC ? 0 : inode->i_ino,
		.inode_generation = inode->i_generation,
		.offset = offset,
		.kind = kind,
		.shared = true,
	};
	return true;
}

/* Fills in @key for @address in @vma.  Returns false if @vma cannot contain objects. */
bool aqs_init_key(struct aqs_key *key, const struct vm_area_struct *vma, u64 address,
		  enum aqs_queue_kind kind)
{
	if (!(vma->vm_flags & VM_WRITE) || (vma->vm_flags & (VM_IO | VM_PFNMAP)))
		return false;
	if (!(vma->vm_flags & VM_SHARED)) {
		init_private_key(key, vma->vm_mm, address, kind);
		return true;
	}
	return vma->vm_file &&
	       init_shared_key(key, vma->vm_file->f_mapping,
			       ((u64)vma->vm_pgoff << PAGE_SHIFT) + (address - vma->vm_start),
			       kind);
}

/*
 * Fills in @key for @address, where the caller maps @page writably.  In a private mapping such a
 * page is always anonymous.  Returns false if the page does not identify its file.
 */
static bool init_key_from_page(struct aqs_key *key, struct page *page, u64 address,
			       enum aqs_queue_kind kind)
{
	struct folio *folio = page_folio(page);
	u64 offset = folio_page_idx(folio, page) * PAGE_SIZE + offset_in_page(address);
	bool found;

	if (folio_test_anon(folio)) {
		init_private_key(key, current->mm, address, kind);
		return true;
	}
	if (folio_is_zone_device(folio))
		return false;

	/* The folio may be truncated at any time, and RCU then keeps its inode allocated. */
	rcu_read_lock();
	found = init_shared_key(key, folio_mapping(folio), aqs_get_folio_pos(folio) + offset, kind);
	rcu_read_unlock();
	return found;
}

/* Fills in @key for the object at @address.  Returns 0 or a negative errno. */
int aqs_get_key(u64 address, enum aqs_queue_kind kind, struct aqs_key *key)
{
	struct vm_area_struct *vma;
	struct page *page;
	bool found;

	if (!IS_ALIGNED(address, 8))
		return -EINVAL;
	address = untagged_addr(address);
	if (get_user_page_fast_only(address, FOLL_WRITE, &page)) {
		found = init_key_from_page(key, page, address, kind);
		put_page(page);
		if (found)
			return 0;
	}

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	vma = vma_lookup(current->mm, address);
	found = vma && aqs_init_key(key, vma, address, kind);
	mmap_read_unlock(current->mm);
	return found ? 0 : -EFAULT;
}

/* Returns the part of key->offset that all equal keys have in common. */
u64 aqs_get_hashable_offset(const struct aqs_key *key)
{
	return key->offset;
}

bool aqs_keys_are_equal(const struct aqs_key *key, const struct aqs_key *other)
{
	return key->space == other->space && key->offset == other->offset &&
	       key->kind == other->kind && key->inode_number == other->inode_number &&
	       key->inode_generation == other->inode_generation;
}

/* Returns whether @address in @vma, which may belong to any process, is an object but not @key. */
bool aqs_vma_has_other_key(const struct vm_area_struct *vma, u64 address, const struct aqs_key *key)
{
	struct aqs_key other;

	return aqs_init_key(&other, vma, address, key->kind) && !aqs_keys_are_equal(key, &other);
}

/* Returns whether @vma, which may belong to any process, maps the object of @key at @address. */
bool aqs_vma_maps_key(const struct vm_area_struct *vma, u64 address, const struct aqs_key *key)
{
	struct aqs_key other;

	return address >= vma->vm_start && address < vma->vm_end &&
	       aqs_init_key(&other, vma, address, key->kind) && aqs_keys_are_equal(key, &other);
}

/*
 * Stores in *@address an address at which the caller maps the object of @key.  This searches
 * every VMA.  Returns 0, -EFAULT if there is no such address, or -EINTR.
 */
int aqs_find_key_address(const struct aqs_key *key, u64 *address)
{
	VMA_ITERATOR(iterator, current->mm, 0);
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	for_each_vma(iterator, vma) {
		*address = key->offset;
		if (key->shared)
			*address += vma->vm_start - ((u64)vma->vm_pgoff << PAGE_SHIFT);
		if (aqs_vma_maps_key(vma, *address, key))
			break;
	}
	mmap_read_unlock(current->mm);
	return vma ? 0 : -EFAULT;
}
