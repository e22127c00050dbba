// SPDX-License-Identifier: GPL-2.0-only
/*
 * AQS_IOC_RELEASED: choosing which of a holder's waiters a release wakes.
 *
 * Many locks can have the same waiter bit, so the key of the released address selects among them.
 * But another thread may have unmapped that address since the release, or mapped something else
 * there.  The key is therefore trusted only if it names a lock for which a waiter has registered
 * with the caller, and which the caller no longer holds.  Otherwise every waiter with the bit is
 * woken, which is always safe.
 */
#include "module.h"

/* Returns false if @self holds the lock of @key, which is at @address, or if that is unreadable. */
static bool is_lock_released(struct aqs_thread *self, u64 address, const struct aqs_key *key)
{
	struct aqs_scan_target target = { .key = key, .type = AQS_TYPE_RWLOCK };
	u64 owner;

	/* If the lock is of another type, no read record has the value that is read as its id. */
	if (aqs_nofault(get_user(owner, &aqs_to_user_object(address)->owner) ?:
				aqs_read_object_id(address, target.type, &target.id)))
		return false;
	return owner != self->id && !aqs_is_live_reader(self, &target);
}

/* Returns whether it has identified the released lock at @address, and woken its waiters. */
static bool wake_waiters_by_key(struct aqs_thread *self, u64 address)
{
	struct aqs_key key;

	/* With one waiter there is nothing to choose.  A stale answer affects only the cost. */
	if (data_race(self->owner_waiters.next == self->owner_waiters.prev))
		return false;
	return !aqs_get_key(address, AQS_LOCK_QUEUE, &key) &&
	       is_lock_released(self, address, &key) &&
	       aqs_wake_owner_waiters(self, AQS_WAITER_BIT(address), &key);
}

int aqs_ioctl_released(struct aqs_thread *self, u64 address)
{
	if (!wake_waiters_by_key(self, address))
		aqs_wake_owner_waiters(self, AQS_WAITER_BIT(address), NULL);
	return 0;
}
