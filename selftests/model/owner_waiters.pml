/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The unlock by a plain store (kmod/owner_waiters.c and kmod/fence.c), on CPUs with store buffers.
 *
 * A holder unlocks, locks and unlocks again, and may sleep or die at any point.  The waiter at the
 * head of the wait queue must not stay asleep.
 */
#include "step.pml"

bool owner = true;	/* object->owner names the holder */
bool waiter_bit;		/* the lock's bit in the holder's thread page */
bool linked;		/* the waiter is on the holder's list of owner waiters */
bool woken, asleep;
bool running = true;	/* the holder is on a CPU or a run queue */
bool dead;

/* Stores that are still in a store buffer, and so are not visible to the other CPU. */
bool release_buffered, waiter_bit_buffered;

inline holder_barrier()
{
	d_step { owner = owner && !release_buffered; release_buffered = false }
}

inline waiter_barrier()
{
	d_step { waiter_bit = waiter_bit || waiter_bit_buffered; waiter_bit_buffered = false }
}

/* This takes the list's lock, so it sees every store that was made under that lock. */
inline wake_owner_waiters()
{
	atomic {
		waiter_barrier();
		waiter_bit = false;
		woken = woken || linked;
		linked = false
	}
}

active proctype memory()
{
	do
	:: atomic { release_buffered -> holder_barrier() }
	:: atomic { waiter_bit_buffered -> waiter_barrier() }
	od
}

/* A context switch is a full barrier, and the holder runs no code while it is switched out. */
active proctype scheduler()
{
	do
	:: atomic { running && !dead -> holder_barrier(); running = false }
	   running = true
	:: break
	od;
	if
	:: atomic { holder_barrier(); dead = true }
	   STEP(wake_on_exit, wake_owner_waiters())
	:: skip
	fi
}

active proctype holder() provided (running && !dead)
{
	byte round;

	for (round : 1 .. 2) {
		atomic { holder_barrier(); owner = true }
		release_buffered = true;
		if
		:: waiter_bit -> holder_barrier(); STEP(wake_on_release, wake_owner_waiters())
		:: else
		fi
	}
}

active proctype waiter()
{
	do
	:: woken = false;
	   if
	   :: !owner || dead -> break
	   :: else
	   fi;
	   if
	   :: !linked ->
		atomic { linked = true; waiter_bit_buffered = true }
		STEP(barrier_a, waiter_barrier());
		if
		:: running -> STEP(remote_barrier, holder_barrier())
		:: else
		fi;
		if
		:: KEPT(recheck_owner)
		:: else -> goto sleep
		fi
	   :: else ->
sleep:		asleep = true;
		atomic { woken -> asleep = false }
	   fi
	od
}

active proctype final_check()
{
	timeout -> assert(!asleep)
}
