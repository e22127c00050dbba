/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The waiters flag of a mutex (kmod/owner_waiters.c), for a holder whose waiter bit is already set
 * because of another lock.  owner_waiters.pml covers the store buffers.
 *
 * The holder locks and unlocks twice.  Neither waiter may stay asleep, and the second may
 * time out.
 */
#include "step.pml"

bool owner, waiters_flag, queue_lock;
byte sequence, waiter_count;
bool linked[2], asleep[2];

active [2] proctype waiter()
{
	LOCK(queue_lock);
	waiter_count++;
	do
	:: if
	   :: !owner -> break
	   :: owner && !linked[_pid] ->
		STEP(set_flag, waiters_flag = true);
		linked[_pid] = true;
		STEP(increment_sequence, sequence++)
	   :: owner && linked[_pid] ->
		atomic { asleep[_pid] = true; UNLOCK(queue_lock) }
		if
		:: !linked[_pid] -> asleep[_pid] = false; LOCK(queue_lock)
		:: asleep[_pid] && _pid -> asleep[_pid] = false; LOCK(queue_lock); break
		fi
	   fi
	od;
	linked[_pid] = false;
	waiter_count--;
	if
	:: waiter_count && KEPT(keep_flag_for_others)
	:: else -> waiters_flag = false
	fi;
	UNLOCK(queue_lock)
}

active proctype holder()
{
	byte round, old_sequence;
	bool had_waiters;

	for (round : 1 .. 2) {
		owner = true;
		old_sequence = sequence;
		had_waiters = waiters_flag;
		owner = false;
		if
		:: had_waiters || sequence != old_sequence ->
			d_step { linked[0] = false; linked[1] = false }
		:: else
		fi
	}
}

active proctype final_check()
{
	timeout -> assert(!asleep[0] && !asleep[1])
}
