/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Granting a permit through a park slot (userlib/lib/types/park.c).
 *
 * Two threads park and share one slot, and each may be unparked once.  The model checks that a
 * thread returns if and only if it was unparked.
 */
#include "step.pml"

#define FREE		0
#define SPINNING(self)	(1 + (self))
#define GRANTED(self)	(3 + (self))
#define HAS_SLOT(self)	(slot == SPINNING(self) || slot == GRANTED(self))

byte slot;
bool permit[2], unparked[2], returned[2];

active [2] proctype parker()
{
	byte self = _pid, old;

	do
	:: atomic { slot == FREE || (!KEPT(claim_only_free_slot) && !HAS_SLOT(self)) ->
		slot = SPINNING(self) }
	:: break
	od;
	if
	:: HAS_SLOT(self) && KEPT(exchange_slot) -> atomic { old = slot; slot = FREE }
	:: HAS_SLOT(self) && !KEPT(exchange_slot) -> old = slot; slot = FREE
	:: else
	fi;
	if
	:: old == GRANTED(self) -> STEP(take_granted_permit, permit[self] = true)
	:: else
	fi;
	permit[self] -> assert(unparked[self]);
	returned[self] = true
}

active [2] proctype unparker()
{
	byte target = _pid - 2;
	bool granted;

	if
	:: unparked[target] = true;
		atomic {
			granted = slot != FREE;
			STEP(compare_id, granted = slot == SPINNING(target));
			slot = (granted -> GRANTED(target) : slot)
		}
		if
		:: !granted -> permit[target] = true	/* AQS_IOC_UNPARK */
		:: else
		fi
	:: skip
	fi
}

active proctype final_check()
{
	timeout ->
	assert(returned[0] == unparked[0] && returned[1] == unparked[1] && slot == FREE)
}
