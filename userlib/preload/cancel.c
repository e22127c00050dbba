// SPDX-License-Identifier: MIT
/*
 * pthread_cancel(), which ends a condition wait or a semaphore wait with an aqs interrupt.
 *
 * A waiter stores @waiter_id and then loads @cancelled.  pthread_cancel() stores @cancelled and
 * then loads @waiter_id.  All four accesses are sequentially consistent, so either pthread_cancel()
 * interrupts the wait, or the waiter sees the flag and does not rely on an interrupt.
 */
#include "preload.h"

struct cancel_state {
	aqs_thread_t waiter_id;
	bool cancelled;
};

static thread_local struct cancel_state own_cancel_state;

/* Static thread-local storage is at the same offset from every thread's pthread_t. */
static struct cancel_state *get_cancel_state(pthread_t thread)
{
	return (struct cancel_state *)((uintptr_t)&own_cancel_state - pthread_self() + thread);
}

int preload_pthread_cancel(pthread_t thread)
{
	struct cancel_state *target = get_cancel_state(thread);
	aqs_thread_t waiter_id;
	int type, rc;

	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
	__atomic_store_n(&target->cancelled, true, __ATOMIC_SEQ_CST);
	waiter_id = load_seq_cst(&target->waiter_id);
	/* The thread may exit during this call, so @target must not be used afterwards. */
	rc = GLIBC(pthread_cancel)(thread);
	if (waiter_id)
		aqs_interrupt(waiter_id);
	pthread_setcanceltype(type, nullptr);
	return rc;
}

/* Returns whether pthread_cancel() has begun for the caller.  glibc may not know of it yet. */
bool is_cancel_requested(void)
{
	return load_seq_cst(&own_cancel_state.cancelled);
}

/*
 * Returns true if the caller should wait with AQS_WAIT_INTERRUPTIBLE.  Otherwise it has been
 * cancelled already or has an interrupt that belongs to the program, and must wait in another way.
 */
bool begin_cancellable_wait(void)
{
	__atomic_store_n(&own_cancel_state.waiter_id, aqs_self(), __ATOMIC_SEQ_CST);
	return !is_cancel_requested() && !aqs_is_interrupted();
}

void end_cancellable_wait(void)
{
	store_relaxed(&own_cancel_state.waiter_id, 0);
}
