/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A lock built on aqs_sync_t.  Its state is the holder's slot number plus one, so another thread
 * can release it on behalf of a holder that has died.
 */
#ifndef SELFTESTS_SLOT_LOCK_H
#define SELFTESTS_SLOT_LOCK_H

#include "type.h"

/* The calling thread's slot in the exclusion checker. */
extern thread_local int current_slot;

extern const struct type type_slot_lock;

/* Release @lock if @dead_slot holds it, and return whether it did. */
bool slot_lock_recover(void *lock, int dead_slot);

#endif
