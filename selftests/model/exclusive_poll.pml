/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * EPOLLEXCLUSIVE waiters of one descriptor (kmod/poll.c).
 *
 * Permits are released one at a time, and each consumer takes one.  A consumer may die between its
 * wake-up and its poll.  That must not lose the wake-ups of later releases.  The model omits
 * that a successful poll restarts the timer, which repeats the wake-up of such a consumer.
 */
#include "step.pml"

#define CONSUMER_COUNT 3

byte permits;
bool wake_flag = true;
bool timer_pending;
byte sleeper_count = CONSUMER_COUNT, woken_count;
byte lost_count;	/* the consumers that died after a wake-up */

inline wake_waiters(limit)
{
	d_step {
		count = (limit < sleeper_count -> limit : sleeper_count);
		sleeper_count = sleeper_count - count;
		woken_count = woken_count + count;
		count = 0
	}
}

active [CONSUMER_COUNT] proctype releaser()
{
	bool must_wake;
	byte count;

	d_step { permits++; must_wake = wake_flag; wake_flag = false }
	if
	:: must_wake ->
		STEP(start_timer, timer_pending = true);
		wake_waiters(1)
	:: else
	fi
}

active proctype timer()
{
	byte count;

	do
	:: atomic { timer_pending && !woken_count -> timer_pending = false }
	   if
	   :: sleeper_count -> timer_pending = true; wake_waiters(1)
	   :: wake_waiters(CONSUMER_COUNT)
	   fi
	od
}

active [CONSUMER_COUNT] proctype consumer()
{
	bool must_propagate;
	byte count, seen;

	do
	:: atomic { woken_count && !lost_count -> woken_count--; lost_count++ }
	   break
	:: atomic {
		woken_count -> woken_count--;
		must_propagate = timer_pending;
		timer_pending = false
	   }
	   /* A level-triggered epoll instance sleeps only if this poll finds no permit. */
poll:	   atomic {
		wake_flag = true;
		seen = permits;
		if
		:: !seen -> sleeper_count++
		:: else
		fi
	   }
	   if
	   :: seen ->
		if
		:: must_propagate -> STEP(propagate, wake_waiters(seen - 1))
		:: else
		fi;
		must_propagate = false;
		if
		:: atomic { permits -> permits-- } break
		:: atomic { !permits -> goto poll }
		fi
	   :: else
	   fi
	od
}

active proctype final_check()
{
	timeout -> assert(!sleeper_count || permits <= lost_count)
}
