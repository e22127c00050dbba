// SPDX-License-Identifier: GPL-2.0-only
/*
 * Registering a waiter with the holder of a lock, so that unlocking can be a plain store.
 *
 * Before the head waiter of a lock sleeps, it adds itself to the holder's owner_waiters
 * list and sets a bit in the holder's thread page.  The holder tests that bit after every
 * release.  The holder executes no barrier, because the waiter supplies one for both:
 *
 *   holder, in user space		waiter
 *
 *   object->owner = 0			page->waiter_bits |= bit
 *					smp_mb()			(A)
 *   [the interrupt is a barrier]  <--	interrupt the holder's CPU
 *					smp_mb()			(B)
 *   if (page->waiter_bits & bit)	if (object->owner == holder)
 *	AQS_IOC_RELEASED			sleep
 *
 * If the interrupt arrives before the holder's load, that load sees the bit, because of
 * (A).  If it arrives after the load, it also follows the holder's store, so the waiter
 * sees the release, because of (B).  A read hold works in the same way, with the reader's
 * record instead of the owner word.
 *
 * Locks share bits, so a holder of several may find a bit that was set for another lock.  With
 * AQS_WAIT_SET_WAITERS_FLAG it can tell, because the waiter first sets a flag in the lock:
 *
 *   holder, in user space		waiter
 *
 *   acquire-load waiter_sequence	set the lock's waiters flag
 *   load the waiters flag		increment waiter_sequence, with release order
 *   object->owner = 0			continue from (A) above
 *   if (the flag was set or waiter_sequence has changed)
 *	test the bit as above
 *
 * A holder that misses the flag has read the old sequence number, so that number then does the
 * job of the bit.
 *
 * AQS_IOC_RELEASED and the holder's death both find the waiters through the list.  Neither
 * depends on the object's memory, so the object may be freed as soon as it has been released.
 */
#include <linux/rculist.h>

#include "module.h"
#include "trace.h"

static u32 get_waiter_bit(const struct aqs_waiter *waiter)
{
	return AQS_WAITER_BIT(waiter->predicate.object);
}

/*
 * Arranges for @waiter to be woken when @holder releases the object or dies.  Unless @holder
 * is the caller, the waiter must call aqs_fence_thread() and check the object again before
 * it sleeps.
 */
void aqs_register_owner_waiter(struct aqs_waiter *waiter, struct aqs_thread *holder)
{
	aqs_unregister_owner_waiter(waiter);
	refcount_inc(&holder->refs);
	waiter->holder = holder;

	mutex_lock(&holder->owner_waiters_lock);
	list_add_tail_rcu(&waiter->holder_link, &holder->owner_waiters);
	WRITE_ONCE(holder->page->waiter_bits,
		   READ_ONCE(holder->page->waiter_bits) | get_waiter_bit(waiter));
	/* Publishes the lock's waiters flag to the holder. */
	smp_store_release(&holder->page->waiter_sequence,
			  READ_ONCE(holder->page->waiter_sequence) + 1);
	mutex_unlock(&holder->owner_waiters_lock);
}

/* Leaves the waiter bit set, which costs the holder one unnecessary AQS_IOC_RELEASED. */
void aqs_unregister_owner_waiter(struct aqs_waiter *waiter)
{
	struct aqs_thread *holder = waiter->holder;

	lockdep_assert_held(&waiter->queue->lock);
	if (!holder)
		return;
	if (!list_empty_careful(&waiter->holder_link)) {
		mutex_lock(&holder->owner_waiters_lock);
		list_del_init(&waiter->holder_link);
		mutex_unlock(&holder->owner_waiters_lock);
	}
	waiter->holder = NULL;
	WRITE_ONCE(waiter->woken_by_holder, false);
	aqs_thread_put(holder);
}

/*
 * Returns whether @waiter is registered with @holder.  A true result can be stale, but then
 * the thread that unlinked the waiter is about to wake it.
 */
bool aqs_is_owner_waiter(const struct aqs_waiter *waiter, const struct aqs_thread *holder)
{
	return waiter->holder == holder && !list_empty_careful(&waiter->holder_link);
}

/*
 * Wakes one waiter of a dying @holder without the latency of its reaper.  The exit probe
 * cannot take the list's mutex, so the waiter may already be waiting for something else.
 * That is safe: RCU keeps its thread allocated, and a spurious wake-up is harmless.
 */
void aqs_wake_first_owner_waiter(struct aqs_thread *holder)
{
	struct aqs_waiter *waiter;

	waiter = list_first_or_null_rcu(&holder->owner_waiters, struct aqs_waiter, holder_link);
	if (!waiter)
		return;
	trace_aqs_wake(waiter);
	aqs_wake_thread(waiter->thread);
}

static void wake_owner_waiter(struct aqs_waiter *waiter)
{
	struct aqs_thread *thread = waiter->thread;

	trace_aqs_wake(waiter);
	/* The waiter keeps its queue alive only until it is unlinked. */
	smp_store_mb(waiter->woken_by_holder, true); /* (D) in wait_queue.c */
	aqs_arm_stall_timer(waiter->queue);

	/* Once the waiter is unlinked its thread may exit, so RCU must delay the free. */
	rcu_read_lock();
	list_del_init_careful(&waiter->holder_link);
	aqs_wake_thread(thread);
	rcu_read_unlock();
}

/*
 * Unlinks and wakes the waiters of @holder that have one of @waiter_bits and, unless @key is NULL,
 * wait in the queue of @key.  Only the bits of the others stay set in the page of @holder.
 * Returns whether it woke any.
 */
bool aqs_wake_owner_waiters(struct aqs_thread *holder, u32 waiter_bits, const struct aqs_key *key)
{
	struct aqs_waiter *waiter, *next;
	u32 remaining_bits = 0;
	bool found = false;

	mutex_lock(&holder->owner_waiters_lock);
	list_for_each_entry_safe(waiter, next, &holder->owner_waiters, holder_link) {
		if ((get_waiter_bit(waiter) & waiter_bits) &&
		    (!key || aqs_keys_are_equal(key, &waiter->queue->key))) {
			wake_owner_waiter(waiter);
			found = true;
		} else {
			remaining_bits |= get_waiter_bit(waiter);
		}
	}
	WRITE_ONCE(holder->page->waiter_bits, remaining_bits);
	mutex_unlock(&holder->owner_waiters_lock);
	return found;
}
