/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The descriptor that a thread caches in its thread page (userlib/lib/core/device.c).
 *
 * A thread makes requests while another closes the descriptor and reuses its number.  A request
 * that begins after the close has returned must not send an ioctl to that number.
 */
#include "step.pml"

mtype = { UNKNOWN, BEING_VERIFIED, VERIFIED, UNAVAILABLE };

mtype cache = UNKNOWN;
bool is_device = true, close_returned;

active proctype requester()
{
	bool began_after_close;
	mtype descriptor;

	do
	:: began_after_close = close_returned;
		descriptor = cache;
		do
		:: descriptor == UNKNOWN ->
			STEP(mark_before_verifying, cache = BEING_VERIFIED);
			descriptor = (is_device -> VERIFIED : UNAVAILABLE);
			atomic {
				if
				:: descriptor == VERIFIED && cache != BEING_VERIFIED &&
				   KEPT(mark_before_verifying) && KEPT(compare_before_storing) ->
					descriptor = UNKNOWN
				:: else -> cache = descriptor
				fi
			}
		:: else -> break
		od;
		assert(descriptor != VERIFIED || !began_after_close)
	od
}

active proctype closer()
{
	is_device = false;
	STEP(zero_cache_in_flush, cache = UNKNOWN);
	close_returned = true
}
