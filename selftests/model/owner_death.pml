/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Concluding from an owner word that a thread died while it held a lock (kmod/owner.c).
 *
 * Two threads each take the lock once, and exit either before or after they release it.  A waiter
 * checks the lock meanwhile.  It must report a death only if the thread exited as the owner, and
 * it must report every such death that preceded its check.
 */
#include "step.pml"

#define NO_OWNER 0

byte owner = NO_OWNER;
bool dead[3], died_as_owner[3];

proctype holder(byte id)
{
	atomic { owner == NO_OWNER -> owner = id }
	if
	:: owner = NO_OWNER
	:: skip
	fi;
	atomic { dead[id] = true; died_as_owner[id] = (owner == id) }
}

active proctype waiter()
{
	bool reported, must_report;
	byte id;

	atomic { id = owner; must_report = died_as_owner[id] }
	reported = dead[id];
	STEP(second_read_of_owner, reported = reported && owner == id);
	assert(!reported || died_as_owner[id]);
	assert(reported || !must_report)
}

init {
	run holder(1);
	run holder(2)
}
