// SPDX-License-Identifier: MIT
/* Reporting a release, or the end of a lease, to the module. */
#include "notify.h"

static void send_end_lease(const struct aqs_object *object, unsigned int slot, __u32 flags)
{
	struct aqs_end_lease arg = { .object = to_address(object), .slot = slot, .flags = flags };

	(void)aqs_call_device(AQS_IOC_END_LEASE, &arg);
}

void aqs_end_lease_now(const struct aqs_object *object, unsigned int slot)
{
	send_end_lease(object, slot, 0);
}

void aqs_end_lease_on_release(const struct aqs_object *object, unsigned int slot)
{
	aqs_get_thread_state()->lease_slot = slot;
	aqs_get_thread_state()->lease_object = object;
	store_relaxed(&aqs_internal_thread_page->lease_bit, AQS_WAITER_BIT(to_address(object)));
}

/*
 * This is the slow path of aqs_finish_release(), and returns 0.  Another thread may already have
 * freed @object, so only its address is used.  The waiter bit depends only on the offset in the
 * page, which is the same in every mapping of the object.
 */
int aqs_internal_notify_release(const struct aqs_object *object)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;
	__u32 waiter_bit = AQS_WAITER_BIT(to_address(object));

	if (page->lease_bit == waiter_bit) {
		store_relaxed(&page->lease_bit, 0);
		send_end_lease(aqs_get_thread_state()->lease_object,
			       aqs_get_thread_state()->lease_slot, AQS_END_LEASE_RELEASED);
	}
	if (load_relaxed(&page->waiter_bits) & waiter_bit)
		(void)aqs_call_device(AQS_IOC_RELEASED, object);
	return 0;
}
