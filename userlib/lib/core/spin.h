/* SPDX-License-Identifier: MIT */
/* Short waits that do not queue in the module. */
#ifndef AQS_SPIN_H
#define AQS_SPIN_H

#include "operation.h"

#pragma GCC visibility push(hidden)

/* Make one pause.  Returns false once the spin has reached its time limit. */
bool aqs_back_off(struct aqs_backoff *backoff);

/* Returns whether @object was seen to have no owner before the time limit of @backoff. */
bool aqs_spin_while_owned(const struct aqs_object *object, struct aqs_backoff *backoff);

/* Retry @op for a short time.  Returns its result, which is EBUSY if the caller should queue. */
[[nodiscard]] int aqs_spin_to_acquire(struct aqs_operation *op);

/*
 * As the waiter with the lease on a saturated lock, let the current holder keep using the lock
 * until it stops or its time slice ends.  Returns true if the caller should now try to acquire, and
 * false if the holder appears not to be running, in which case the caller should sleep again.
 */
bool aqs_spin_for_time_slice(struct aqs_operation *op);

/*
 * An end of a queue that has caught up with the other would take the other's cache line for every
 * item.  A spinning thread therefore holds back while its @backlog grows, up to half of @capacity.
 * *@previous is the backlog at its previous attempt, and is updated.
 */
static inline bool aqs_is_backlog_growing(__u32 *previous, __u32 backlog, __u32 capacity)
{
	bool growing = backlog > *previous && backlog < capacity / 2;

	*previous = backlog;
	return growing;
}

/* Returns the module's hint that other tasks need this CPU, so that spinning would delay them. */
static inline bool aqs_is_cpu_oversubscribed(void)
{
	return load_relaxed(&aqs_internal_thread_page->oversubscribed);
}

#pragma GCC visibility pop

#endif /* AQS_SPIN_H */
