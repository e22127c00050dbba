/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finding the waiters for a dead process's permits by the semaphore's id (kmod/undo_index.c).
 *
 * Two processes in turn take the only permit and die.  An edge-triggered poller, which may first
 * read the semaphore before it has an id, must report the permit after the last death.
 */
#include "step.pml"

bool has_id, held, wake_flag;
bool indexed;		/* the wait queue is in the index */
bool woken = true;
bool reported;		/* the poller has found the permit available since it was last taken */
byte unreaped_count;

active proctype holders()
{
	byte round;

	for (round : 1 .. 2) {
		if
		:: !has_id ->
			has_id = true;
			STEP(wake_after_assigning_id, woken = woken || wake_flag)
		:: else
		fi;
		d_step { held = true; reported = false }
		d_step { held = false; unreaped_count++ }
	}
}

active proctype reaper()
{
	do
	:: atomic { unreaped_count && !indexed -> unreaped_count-- }
	:: atomic { unreaped_count && indexed -> unreaped_count--; indexed = false }
	   woken = true
	od
}

active proctype poller()
{
	bool saw_id;

	do
	:: atomic { woken -> woken = false }
	   wake_flag = true;
	   saw_id = has_id;
	   STEP(index_before_count, indexed = saw_id);
	   reported = reported || !held
	od
}

active proctype final_check()
{
	timeout -> assert(reported)
}
