/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A mutual exclusion checker that remains valid when a thread is killed at any instruction.
 *
 * Each thread has a slot, which is one byte of a 64-bit word.  While the thread is in its critical
 * section, the slot holds its weight: 1 for a shared hold, or CHECKER_EXCLUSIVE_WEIGHT.  The sum of
 * the weights shows whether holds overlap.  A slot is marked as dying before its thread is killed,
 * and other threads then leave it out of the sum, because the lock may be recovered before the slot
 * is cleared.
 */
#ifndef SELFTESTS_EXCLUSION_CHECKER_H
#define SELFTESTS_EXCLUSION_CHECKER_H

#include <stdatomic.h>

#include "os.h"
#include "type.h"

static constexpr int CHECKER_SLOT_COUNT = 8;
static constexpr int CHECKER_EXCLUSIVE_WEIGHT = 64; /* also the largest valid sum */
static constexpr int CHECKER_DYING_FLAG = 0x80;

struct exclusion_checker {
	_Atomic uint64_t slots;
	atomic_int death_count;
	atomic_int repair_count;
	atomic_bool dirty; /* a writer has started an update and has not finished it */
};

static inline uint64_t checker_shift_to_slot(int slot, unsigned int value)
{
	return (uint64_t)value << 8 * slot;
}

/* Sum the weights in @slots.  A dying slot counts only if it is @caller_slot. */
static inline int checker_sum_weights(uint64_t slots, int caller_slot)
{
	int total = 0;

	for (int slot = 0; slots; slot++, slots >>= 8)
		if (slot == caller_slot || !(slots & CHECKER_DYING_FLAG))
			total += slots & (CHECKER_DYING_FLAG - 1);
	return total;
}

/* Add @weight to @slot, and return the sum of the weights, including this one. */
static inline int checker_add_weight(struct exclusion_checker *checker, int slot, int weight)
{
	uint64_t increment = checker_shift_to_slot(slot, weight);

	return checker_sum_weights(atomic_fetch_add(&checker->slots, increment) + increment, slot);
}

static inline void checker_remove_weight(struct exclusion_checker *checker, int slot)
{
	checker->slots &= ~checker_shift_to_slot(slot, CHECKER_DYING_FLAG - 1);
}

/* Call this before killing the thread that uses @slot. */
static inline void checker_mark_dying(struct exclusion_checker *checker, int slot)
{
	checker->death_count++;
	checker->slots |= checker_shift_to_slot(slot, CHECKER_DYING_FLAG);
}

/* Call this once the thread that used @slot is dead. */
static inline void checker_clear_slot(struct exclusion_checker *checker, int slot)
{
	checker->slots &= ~checker_shift_to_slot(slot, 0xff);
}

/*
 * Enter the critical section after acquiring @object with result @rc, and check exclusion.  @rc
 * must be EOWNERDEAD if a writer left an update unfinished, and may be EOWNERDEAD only if a death
 * has not been repaired yet.
 */
static inline void checker_enter(struct exclusion_checker *checker, int slot,
				 const struct type *lock_type, void *object, int rc)
{
	MUST(AQS_HELD(rc));
	MUST(checker_add_weight(checker, slot, lock_type->shared ? 1 : CHECKER_EXCLUSIVE_WEIGHT) <=
	     CHECKER_EXCLUSIVE_WEIGHT);
	MUST(rc ? checker->repair_count < checker->death_count : !checker->dirty);
	if (!lock_type->mark_consistent)
		return;
	checker->dirty = true;
	if (rc) {
		MUST(!lock_type->mark_consistent(object));
		checker->repair_count++;
	}
}

/* Leave the critical section.  Call this before releasing the lock. */
static inline void checker_leave(struct exclusion_checker *checker, int slot,
				 const struct type *lock_type)
{
	if (lock_type->mark_consistent)
		checker->dirty = false;
	checker_remove_weight(checker, slot);
}

#endif
