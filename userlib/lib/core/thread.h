/* SPDX-License-Identifier: MIT */
/* The calling thread's attachment to the module, and its private state. */
#ifndef AQS_THREAD_H
#define AQS_THREAD_H

#include "device.h"
#include "timeout.h"

#pragma GCC visibility push(hidden)

/* The number of lock groups for which a thread remembers that its process has registered. */
constexpr unsigned int GROUP_CACHE_SIZE = 64;

/* The number of queues for which a thread can remember that it has joined them. */
constexpr unsigned int QUEUE_CACHE_SIZE = 256;

/* The size of the direct-mapped table in park.c, which fills the rest of the process area. */
constexpr unsigned int PARK_SLOT_COUNT = 31;

/**
 * struct aqs_thread_state - the per-thread state that the module does not use
 * @inline_state: aqs_inline.h expects this directly after the thread page
 * @lease_object: while the thread page's lease_bit is set, the lock whose release ends a lease
 * @lease_slot: the wait slot that has that lease
 * @wait_depth: the number of nested waits in progress
 * @has_registered_as_reader: false while the thread cannot have a read record
 * @recovering_lock: the read-write lock that the thread is taking over from a dead owner, or null
 * @generated_id_count: the number of calls of aqs_generate_object_id()
 * @party_slot_keys: for each party slot, the aqs_make_count_key() of its barrier
 * @assigned_slot_count: the number of times that a party slot has been assigned
 * @registered_groups: a direct-mapped cache of the groups given to AQS_IOC_REGISTER_READER
 * @joined_queue_ids: a direct-mapped cache of the queues of which the thread is a producer
 */
struct aqs_thread_state {
	struct aqs_inline_state inline_state;
	const struct aqs_object *lease_object;
	unsigned int lease_slot;
	unsigned int wait_depth;
	bool has_registered_as_reader;
	const void *recovering_lock;
	__u64 generated_id_count;
	__u64 party_slot_keys[AQS_PARTY_SLOTS];
	unsigned int assigned_slot_count;
	__u32 registered_groups[GROUP_CACHE_SIZE];
	__u32 joined_queue_ids[QUEUE_CACHE_SIZE];
};

/*
 * The library's state follows the pages that it gives to the module, and is not in variables.
 * Every copy of the library in a process gets the same pages from the module, and so the same state.
 */
struct aqs_thread_area {
	alignas(AQS_PAGE_SIZE) struct aqs_thread_page page;
	struct aqs_thread_state state;
};

/* @thread is 0, the id of a spinning thread, or its complement.  It has a pair of cache lines. */
struct aqs_park_slot {
	alignas(128) __aligned_u64 thread;
};

struct aqs_process_area {
	alignas(AQS_PAGE_SIZE) struct aqs_undo_table undo_table;
	/* The greatest distance from its hash bucket at which any undo record has been stored. */
	unsigned int max_probe_distance;
	struct aqs_park_slot park_slots[PARK_SLOT_COUNT];
};
static_assert(sizeof(struct aqs_process_area) == 2 * AQS_PAGE_SIZE);

[[nodiscard]] int aqs_ensure_attached_slow(void);

/*
 * Make aqs_internal_thread_page the calling thread's own page, attaching the thread if necessary.
 * Outside the fast paths, a call must do this before it uses the page or the functions below.
 */
[[nodiscard]] static inline int aqs_ensure_attached(void)
{
	return likely(aqs_internal_thread_page->active_id) ? 0 : aqs_ensure_attached_slow();
}

static inline struct aqs_thread_state *aqs_get_thread_state(void)
{
	return &((struct aqs_thread_area *)aqs_internal_thread_page)->state;
}

static inline struct aqs_process_area *aqs_get_process_area(void)
{
	return (struct aqs_process_area *)(uintptr_t)aqs_internal_thread_page->undo_table;
}

/* Returns a non-zero number that looks random to other threads, for the id of an object. */
__u32 aqs_generate_object_id(void);

/* Send a request to the module.  Returns its result or a negative errno, and preserves errno. */
[[nodiscard]] static inline int aqs_call_device(unsigned long request, const void *arg)
{
	return aqs_send_request(aqs_internal_thread_page, request, arg);
}

/* Attach the thread, and then act as aqs_call_device(), which returns a negative errno. */
[[nodiscard]] int aqs_call_device_attached(unsigned long request, const void *arg);

/*
 * Perform the checks with which an _until call begins.  Returns EINVAL for a malformed deadline,
 * or EINTR after clearing a pending interrupt.  The other modes always pass.
 */
[[nodiscard]] static inline int aqs_check_timeout(struct aqs_timeout timeout)
{
	if (unlikely(timeout.mode == TIMEOUT_MODE_INVALID))
		return EINVAL;
	return aqs_is_interruptible(timeout) && aqs_clear_interrupt() ? EINTR : 0;
}

#pragma GCC visibility pop

#endif /* AQS_THREAD_H */
