// SPDX-License-Identifier: MIT
/*
 * Parking: each thread has one permit, which aqs_unpark() sets and aqs_park() consumes.
 *
 * The permit is in the thread's page, which only the module can find from an id.  To spare another
 * thread of its process that request, a thread that spins in aqs_park() stores its id in a park slot
 * of the process.  aqs_unpark() grants the permit by complementing that id.  The spinning thread
 * empties the slot with an exchange, so it either receives the permit or makes that grant fail.
 */
#include "../core/spin.h"

static struct aqs_park_slot *get_park_slot(aqs_thread_t thread)
{
	return &aqs_get_process_area()->park_slots[(__u32)thread % PARK_SLOT_COUNT];
}

static bool cmpxchg_park_slot(struct aqs_park_slot *slot, __u64 expected, __u64 value)
{
	return cmpxchg_seq_cst(&slot->thread, &expected, value);
}

/* Spin until the thread has its permit or an interrupt, while that is cheaper than sleeping. */
static void spin_for_permit(int64_t deadline_ns)
{
	struct aqs_backoff backoff = aqs_make_backoff(aqs_is_cpu_oversubscribed() ? 0 : SPIN_NS,
						      deadline_ns);
	struct aqs_thread_page *page = aqs_internal_thread_page;
	const aqs_thread_t self = page->id;
	struct aqs_park_slot *slot = get_park_slot(self);
	__u64 value;

	while (!load_relaxed(&page->permit) && !load_relaxed(&page->interrupt)) {
		if (!load_relaxed(&slot->thread))
			cmpxchg_park_slot(slot, 0, self);
		if (!aqs_back_off(&backoff) || load_relaxed(&slot->thread) == ~self)
			break;
	}
	value = load_relaxed(&slot->thread);
	/* Unlike a store, an exchange keeps the release ordering of a permit that the module has set. */
	if ((value == self || value == ~self) && exchange_seq_cst(&slot->thread, 0) == ~self)
		exchange_seq_cst(&page->permit, 1);
}

/* Unlike the _until calls, this leaves the interrupt flag set when it returns EINTR. */
int aqs_park(const struct timespec *deadline)
{
	struct aqs_timeout timeout = aqs_make_timeout(deadline);
	int rc = timeout.mode == TIMEOUT_MODE_INVALID ? EINVAL : aqs_ensure_attached();
	struct aqs_park_wait arg = { aqs_get_deadline_ns(timeout), timeout.wait_flags, 0 };

	if (rc)
		return rc;
	spin_for_permit(arg.deadline);
	while (!aqs_is_interruptible(timeout) || !aqs_is_interrupted()) {
		if (exchange_seq_cst(&aqs_internal_thread_page->permit, 0))
			return 0;
		rc = -aqs_call_device(AQS_IOC_PARK, &arg);
		if (rc && rc != ECANCELED && (rc != EINTR || aqs_ends_on_signal(arg.flags)))
			return rc;
	}
	return EINTR;
}

int aqs_unpark(aqs_thread_t thread)
{
	if (thread && aqs_internal_thread_page->active_id &&
	    cmpxchg_park_slot(get_park_slot(thread), thread, ~thread))
		return 0;
	return -aqs_call_device(AQS_IOC_UNPARK, &thread);
}
