// SPDX-License-Identifier: MIT
/* Reordering the held entries of a message queue, and recovering those of dead threads. */
#include "mq_ring.h"

constexpr int64_t CHECK_PERIOD_NS = 1 << 24;

/* The fences order the steps both for the module's search and for a death between them. */
static void set_swap_step(struct mq_end *end, enum mq_swap_step step)
{
	__atomic_thread_fence(__ATOMIC_RELEASE);
	store_relaxed(&end->swap_step, step);
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

/* Each step can be repeated, because it does not write to the entry that it reads. */
static void finish_swap(aqs_mq_t *mq, struct mq_end *end)
{
	struct mq_entry *target = aqs_mq_get_entry(mq, end, end->swap_target);

	if (end->swap_step == SWAP_WRITE_SOURCE) {
		*aqs_mq_get_entry(mq, end, end->swap_source) = *target;
		set_swap_step(end, SWAP_WRITE_TARGET);
	}
	if (end->swap_step == SWAP_WRITE_TARGET) {
		*target = end->swap_entry;
		set_swap_step(end, SWAP_NONE);
	}
}

void aqs_mq_swap_entries(aqs_mq_t *mq, struct mq_end *end, __u32 source, __u32 target)
{
	end->swap_source = source;
	end->swap_target = target;
	end->swap_entry = *aqs_mq_get_entry(mq, end, source);
	set_swap_step(end, SWAP_WRITE_SOURCE);
	finish_swap(mq, end);
}

void aqs_mq_repair_end(aqs_mq_t *mq, enum aqs_queue_end side)
{
	finish_swap(mq, &mq->ends[side]);
	aqs_notify_value_change(&mq->ends[!side]);
}

void aqs_mq_return_entry(aqs_mq_t *mq, enum aqs_queue_end side, __u32 position)
{
	struct aqs_object *opposite = &mq->ends[!side].ring.object;
	struct mq_end *end = &mq->ends[side];
	__u32 last = end->ring.acquired - 1;

	if (position != last)
		aqs_mq_swap_entries(mq, end, position, last);
	exchange_seq_cst(&end->ring.acquired, last);
	/* Store-load: the module sets the wake field and then reads the acquired position. */
	if (load_seq_cst(&opposite->wake))
		aqs_notify_value_change(opposite);
}

/* The search runs downward, so the entries of a single dead holder keep their order. */
int aqs_mq_recover_entries(aqs_mq_t *mq, enum aqs_queue_end side)
{
	struct mq_end *end = &mq->ends[side];
	aqs_thread_t self = aqs_internal_thread_page->id, queried_owner = self;
	int state = AQS_OWNER_SELF;

	for (__u32 position = end->ring.acquired; position != aqs_mq_load_released(end);) {
		struct mq_entry *entry = aqs_mq_get_entry(mq, end, --position);

		if (entry->owner == self || aqs_has_live_owner((struct aqs_object *)entry))
			continue;
		if (entry->owner != queried_owner) {
			queried_owner = entry->owner;
			state = aqs_query_owner_state((struct aqs_object *)entry, queried_owner);
		}
		if (state < 0)
			return -state;
		if (state == AQS_OWNER_DEAD)
			aqs_mq_return_entry(mq, side, position);
	}
	return 0;
}

/*
 * The epoch changes with the death count.  It also changes with the clock, because a kernel may not
 * maintain that count, and because a fork makes the holders in a private copy dead without a death.
 */
void aqs_mq_recover_if_due(aqs_mq_t *mq, enum aqs_queue_end side)
{
	struct mq_end *end = &mq->ends[side];
	struct timespec now;
	__u32 epoch;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	epoch = aqs_get_death_count() + aqs_timespec_to_ns(&now) / CHECK_PERIOD_NS;
	/* After an error, the next call tries again. */
	if (epoch != end->checked_epoch && !aqs_mq_recover_entries(mq, side))
		end->checked_epoch = epoch;
}
