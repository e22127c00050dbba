/* SPDX-License-Identifier: MIT */
/*
 * The ring of a message queue, which records who has each slot.
 *
 * Messages stay in fixed slots, and a ring of entries orders the slots.  Each end has an internal
 * lock and two positions, which count entries modulo 2^32.  They divide the ring into four ranges:
 *
 *   consumers        consumers      producers      producers       consumers
 *   released         acquired       released       acquired        released + capacity
 *       | being processed | ready to receive | being written |  free  |
 *
 * The two ends work alike.  A thread acquires the first entry after its end's held range, and stores
 * its id in it.  To pass an entry to the other end, it swaps the entry to the start of the held
 * range and increments the released position.  To return one, it swaps the entry to the last index
 * of that range and decrements the acquired position.  A slow holder therefore keeps only its own
 * slot, and the search for dead holders covers only the entries that are held.
 *
 * Each operation takes effect with the store to a position.  A swap changes no entry's state, and
 * is logged, so that the thread that takes the lock from a dead owner can finish it.
 *
 * Threads wait on the other end's released position, with AQS_PREDICATE_RING.  A held entry counts
 * as a hold in the thread page, so its owner's death makes the module evaluate that predicate, which
 * searches the held range upward.  It cannot miss a dead owner because of a concurrent swap.  A
 * release moves other entries upward and writes the new copy first.  A return, and the repair of an
 * interrupted swap, both wake the waiters afterwards.
 */
#ifndef AQS_MQ_RING_H
#define AQS_MQ_RING_H

#include "../core/lock.h"

#pragma GCC visibility push(hidden)

/**
 * struct mq_entry - an element of the ring
 * @owner: while the entry is held, the id of the thread that holds it
 * @token: while the entry is held, distinguishes this hold from the owner's other and earlier ones
 * @slot: the index of the slot
 * @size: the length of the message in bytes
 * @delivery_count: how often the message has been received
 */
struct mq_entry {
	__aligned_u64 owner;
	__u32 token;
	__u32 slot;
	__u32 size;
	__u32 delivery_count;
};

static_assert(sizeof(struct mq_entry) == sizeof(struct aqs_ring_entry));

/* The next step of a swap. */
enum mq_swap_step : __u32 {
	SWAP_NONE,
	SWAP_WRITE_SOURCE, /* Copy the entry at the target position to the source position. */
	SWAP_WRITE_TARGET, /* Copy the saved entry to the target position. */
};

/**
 * struct mq_end - the state of the producers or of the consumers
 * @ring: the internal lock and the two positions.  The object's value is the released position.
 * @capacity: the number of slots
 * @max_size: the limit on the length of a message
 * @slots_offset: the offset in bytes from the queue to its first slot
 * @cached_limit: the acquired position that this end can reach without reading the other end
 * @checked_epoch: the epoch in which aqs_mq_recover_if_due() last looked for dead holders
 * @swap_step: with the next three fields, the log of the swap in progress
 * @swap_source: the position of the entry that the thread is moving
 * @swap_target: the position to which it is moving the entry
 * @swap_entry: a copy of that entry
 * @padding: keeps the two ends in separate pairs of cache lines
 */
struct mq_end {
	struct aqs_ring_end ring;
	__u32 capacity;
	__u32 max_size;
	__u32 slots_offset;
	__u32 cached_limit;
	__u32 checked_epoch;
	enum mq_swap_step swap_step;
	__u32 swap_source;
	__u32 swap_target;
	struct mq_entry swap_entry;
	__u8 padding[40];
};

static_assert(sizeof(struct mq_end) == 128);

struct aqs_mq {
	struct mq_end ends[2]; /* The index is an enum aqs_queue_end. */
	struct mq_entry entries[];
};

static inline struct mq_entry *aqs_mq_get_entry(aqs_mq_t *mq, const struct mq_end *end,
						__u32 position)
{
	return &mq->entries[position & end->ring.index_mask];
}

static inline __u32 aqs_mq_load_released(const struct mq_end *end)
{
	return load_seq_cst(&end->ring.object.value);
}

/* Finish the swap of a thread that died with the lock of @side, which the caller now holds. */
void aqs_mq_repair_end(aqs_mq_t *mq, enum aqs_queue_end side);

[[nodiscard]] static inline int aqs_mq_lock_end(aqs_mq_t *mq, enum aqs_queue_end side,
						enum aqs_try_flags try_flags,
						struct aqs_timeout timeout)
{
	int rc = aqs_acquire_internal_lock_until(&mq->ends[side].ring.object, AQS_TYPE_MQ,
						 try_flags, timeout);

	if (unlikely(rc == EOWNERDEAD))
		aqs_mq_repair_end(mq, side);
	return aqs_ignore_owner_death(rc);
}

/* The functions below require the lock of @side or @end. */

/* Exchange the held entries at the positions @source and @target. */
void aqs_mq_swap_entries(aqs_mq_t *mq, struct mq_end *end, __u32 source, __u32 target);

/* Make the held entry at @position the next one that @side acquires. */
void aqs_mq_return_entry(aqs_mq_t *mq, enum aqs_queue_end side, __u32 position);

/* Return each entry of @side whose owner is dead. */
[[nodiscard]] int aqs_mq_recover_entries(aqs_mq_t *mq, enum aqs_queue_end side);

/* Do the same, if a holder has died or about 16 ms have passed since this function last did. */
void aqs_mq_recover_if_due(aqs_mq_t *mq, enum aqs_queue_end side);

#pragma GCC visibility pop

#endif /* AQS_MQ_RING_H */
