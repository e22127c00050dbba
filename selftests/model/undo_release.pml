/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The AQS_UNDO release that bypasses the internal lock (userlib/lib/types/sem_undo.c and
 * kmod/permits.c).
 *
 * The semaphore has one permit, which the holder has at first.  A second process tries once to
 * acquire it, and a third waits for it.  Each releases it with or without the internal lock, and
 * each may die at any point.  The model checks that two live processes never have the permit, that
 * held_count is never too low while the internal lock is free, and that the waiter finishes.
 */
#include "step.pml"

#define HOLDER		0
#define CONTENDER	1
#define WAITER		2
#define NOBODY		3

short held_count = 1;
byte owner = NOBODY;
bool wake;			/* aqs_object.wake */
bool woken;			/* aqs_thread.woken of the waiter */
bool record[3] = { true, false, false };
bool has_hold[3];		/* between aqs_begin_hold() and aqs_end_hold() */
bool dead[3], finished[3];

#define is_live_record(i)	(record[i] && !dead[i])
#define live_permit_count	(is_live_record(0) + is_live_record(1) + is_live_record(2))

/* The scan is not atomic, and a bypassing release can change a record at any time. */
inline count_held_permits()
{
	sum = is_live_record(HOLDER);
	sum = sum + is_live_record(CONTENDER);
	sum = sum + is_live_record(WAITER)
}

inline recount()
{
	count_held_permits();
	atomic { held_count = sum; sum = 0 }
}

inline release_internal_lock()
{
	atomic { owner = NOBODY; assert(held_count >= live_permit_count) }
}

inline try_acquire()
{
	atomic {
		owner == NOBODY || dead[owner] ->
		must_recount = owner != NOBODY;
		has_hold[_pid] = true;
		owner = _pid
	}
	if
	:: must_recount || held_count >= 1 -> recount()
	:: else
	fi;
	if
	:: held_count < 1 -> atomic { record[_pid] = true; assert(live_permit_count <= 1) }; held_count++
	:: else
	fi;
	release_internal_lock();
	has_hold[_pid] = false
}

inline release_with_lock()
{
	atomic { owner == NOBODY -> has_hold[_pid] = true; owner = _pid }
	record[_pid] = false;
	held_count--;
	must_wake = wake;
	atomic { wake = wake && !must_wake }
	release_internal_lock();
	atomic { woken = woken || must_wake; must_wake = false }
	has_hold[_pid] = false
}

inline release_without_lock()
{
	STEP(hold_until_notified, has_hold[_pid] = true);
	if
	:: KEPT(notify_after_record) -> record[_pid] = false; STEP(notify_waiters, woken = true)
	:: else -> woken = true; record[_pid] = false
	fi;
	if
	:: KEPT(leave_held_count_unchanged)
	:: else -> held_count--
	fi;
	has_hold[_pid] = false
}

inline release_if_held()
{
	if
	:: record[_pid] ->
		if
		:: release_with_lock()
		:: release_without_lock()
		fi
	:: else
	fi;
	finished[_pid] = true
}

active proctype holder() provided (!dead[HOLDER])
{
	bool must_wake;

	release_if_held()
}

active proctype contender() provided (!dead[CONTENDER])
{
	bool must_wake, must_recount;
	byte sum;

	try_acquire();
	release_if_held()
}

active proctype waiter() provided (!dead[WAITER])
{
	bool must_wake, must_recount;
	byte sum;

	do
	:: !record[WAITER] ->
		woken = false;
		STEP(request_wake, wake = true);
		count_held_permits();
		if
		:: atomic { sum -> sum = 0 }; woken
		:: else -> try_acquire()
		fi
	:: else -> break
	od;
	release_if_held()
}

inline kill(i)
{
	atomic {
		!dead[i] && !finished[i] ->
		dead[i] = true;
		STEP(notify_after_death_with_permits, woken = woken || record[i]);
		woken = woken || has_hold[i]
	}
}

active proctype reaper()
{
	do
	:: kill(HOLDER)
	:: kill(CONTENDER)
	:: kill(WAITER)
	:: break
	od
}

active proctype final_check()
{
	atomic { timeout -> assert(finished[WAITER] || dead[WAITER]) }
}
