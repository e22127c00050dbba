/* SPDX-License-Identifier: GPL-2.0-only */
/* Allocation, RCU, the xarray, and access to the program's memory. */
#ifndef AQS_HOSTED_MEMORY_H
#define AQS_HOSTED_MEMORY_H

#include "sched.h"

#define GFP_KERNEL	   0
#define GFP_KERNEL_ACCOUNT 0
#define __GFP_NOWARN	   0

void *aqs_port_allocate(size_t size);
void aqs_port_free(void *memory);

#define kzalloc(size, gfp)		 ((void)(gfp), aqs_port_allocate(size))
#define kvmalloc_array(count, size, gfp) kzalloc((count) * (size), gfp)
#define kmalloc				 kzalloc
#define kfree				 aqs_port_free
#define kvfree				 aqs_port_free

struct rcu_head {
	struct llist_node node;
	void *memory;
};

void aqs_port_free_rcu(void *memory, struct rcu_head *head);

/* A thread is in a read-side critical section whenever it is in a request and is not asleep. */
#define rcu_read_lock()		  ((void)0)
#define rcu_read_unlock()	  ((void)0)
#define kfree_rcu(memory, member) aqs_port_free_rcu(memory, &(memory)->member)

/* A process has at most a few hundred entries, so they are in an unsorted list. */
struct xarray {
	spinlock_t lock; /* protects @slots */
	struct hlist_head slots;
};

struct xarray_slot {
	struct hlist_node node;
	unsigned long index;
	void *entry;
};

void *aqs_port_xa_load(struct xarray *array, unsigned long index);
void *aqs_port_xa_store(struct xarray *array, unsigned long index, void *entry, int gfp);
void aqs_port_xa_destroy(struct xarray *array);

#define XA_FLAGS_ACCOUNT	    0
#define xa_init_flags(array, flags) ((void)(flags), *(array) = (struct xarray){})
#define xa_load			    aqs_port_xa_load
#define xa_store		    aqs_port_xa_store
#define xa_destroy		    aqs_port_xa_destroy
#define xa_err			    PTR_ERR_OR_ZERO

/* No other thread may use @array during the iteration. */
#define xa_for_each(array, index_, entry_)                                                      \
	for (struct xarray_slot *slot_ = (void *)(array)->slots.first;                          \
	     slot_ && ((index_) = slot_->index, (void)(index_), (entry_) = slot_->entry, true); \
	     slot_ = (void *)slot_->node.next)

/* The address space is the caller's own, so it needs no references and no lock. */
struct mm_struct;
struct vm_area_struct;
struct page;

bool aqs_port_is_mapped(u64 address);

#define mmgrab(mm)	       ((void)(mm))
#define mmdrop(mm)	       ((void)(mm))
#define mmget_not_zero(mm)     ((mm) == current->mm)
#define mmput_async(mm)	       ((void)(mm))
#define mmap_read_trylock(mm)  ((void)(mm), true)
#define mmap_read_unlock(mm)   ((void)(mm))
#define mmap_assert_locked(mm) ((void)(mm))

#define untagged_addr(address)	 (address)
#define u64_to_user_ptr(address) ((void *)(uintptr_t)(address))
#define access_ok(pointer, size) ((void)(pointer), (void)(size), true)

/* A VMA or a page is represented by an address in it. */
#define FOLL_NOFAULT	       0
#define page_address(page)     ((void *)(page))
#define offset_in_page(offset) ((void)(offset), 0)
#define put_page(page)	       ((void)(page))

static inline struct vm_area_struct *vma_lookup(struct mm_struct *mm, u64 address)
{
	return aqs_port_is_mapped(address) ? u64_to_user_ptr(address) : nullptr;
}

static inline struct page *aqs_get_remote_page(struct mm_struct *mm, u64 address, int flags)
{
	return (struct page *)vma_lookup(mm, address);
}

/*
 * The module disables page faults to access the object of a request, which the library has just
 * accessed too.  Elsewhere it may read an address that has been unmapped since it was recorded.
 */
#define pagefault_disable() (current->pagefault_disabled = true)
#define pagefault_enable()  (current->pagefault_disabled = false)

#define get_user(x, pointer)                                                                     \
	({                                                                                       \
		typedef typeof(*(pointer)) field_t __attribute__((aligned(sizeof(*(pointer))))); \
		field_t *source_ = (pointer);                                                    \
		bool is_mapped_ = current->pagefault_disabled ||                                 \
				  aqs_port_is_mapped((uintptr_t)source_);                        \
		(x) = is_mapped_ ? READ_ONCE(*source_) : 0;                                      \
		is_mapped_ ? 0 : -EFAULT;                                                        \
	})
#define put_user(value, pointer)                   \
	({                                         \
		smp_store_release(pointer, value); \
		0;                                 \
	})

static inline int copy_from_user(void *destination, const void *source, size_t size)
{
	memcpy(destination, source, size);
	return 0;
}

#define copy_to_user copy_from_user

#endif /* AQS_HOSTED_MEMORY_H */
