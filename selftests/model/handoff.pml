/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The wait queue of a semaphore (kmod/wait_queue.c and kmod/waiter.c).
 *
 * Two waiters are queued.  A thread releases one permit, and may die before its wake-up ioctl.  A
 * new acquirer may take the permit and release it again.  The front waiter may time out, be
 * interrupted, enter a signal handler and perhaps never return, stall after its wake-up or while it
 * holds its lease, or be killed.  The stall timer may skip it whenever it is awake, even if it is
 * not stalled.  The model checks that no waiter that can run stays asleep while the permit is
 * available or an interrupt is pending for it.
 */
#include "step.pml"

#define FRONT	0
#define BACK	1
#define NO_WAITER	2

mtype = { IDLE, QUEUED, LEASED };

byte value;
bool wake_flag;
bool queue_lock;
mtype state[2] = QUEUED;
bool suspended[2], woken[2], asleep[2];
bool awake[2] = true;
bool timer_pending = true;
bool interrupted, expired, signalled;	/* events for the front waiter */

#define is_active(i)	(state[i] != IDLE && !suspended[i])
#define head		(is_active(FRONT) -> FRONT : (is_active(BACK) -> BACK : NO_WAITER))

#define blocks_back	(head == FRONT && awake[FRONT] && is_active(BACK))

inline update_timer()
{
	timer_pending = timer_pending || blocks_back
}

inline wake_head_locked()
{
	if
	:: head != NO_WAITER && state[head] != LEASED -> woken[head] = true; awake[head] = true
	:: else
	fi;
	STEP(start_timer_on_wake, update_timer())
}

inline dequeue(self)
{
	atomic {
		if
		:: head == self -> state[self] = IDLE; STEP(wake_head_on_dequeue, wake_head_locked())
		:: else -> state[self] = IDLE
		fi
	}
}

inline release()
{
	atomic { must_wake = wake_flag; wake_flag = false; value++ }
}

inline wake_head()
{
	atomic { !queue_lock -> wake_head_locked() }
}

active [2] proctype waiter()
{
	byte self = _pid;

check_predicate:
	if
	:: woken[self] = false
	:: self == FRONT -> goto done	/* stalled */
	fi;
	atomic {
		LOCK(queue_lock);
		awake[self] = true;
		suspended[self] = false
	}
	if
	:: self == FRONT && signalled ->
		atomic {
			signalled = false;
			suspended[self] = true;
			STEP(wake_head_on_suspend, wake_head_locked());
			UNLOCK(queue_lock)
		}
		if
		:: goto resume
		:: goto killed
		:: goto done
		fi
	:: else
	fi;
	if
	:: head == self ->
		if
		:: value > 0 -> goto grant_lease
		:: else
		fi;
		STEP(set_wake_flag, wake_flag = true);
		if
		:: value > 0 -> STEP(recheck_after_setting_flag, goto grant_lease)
		:: else
		fi
	:: else
	fi;
	if
	:: self == FRONT && (interrupted || expired) -> dequeue(self); UNLOCK(queue_lock); goto done
	:: else -> atomic { awake[self] = false; UNLOCK(queue_lock); asleep[self] = true }
	fi;
	atomic { woken[self] || (self == FRONT && (expired || signalled)) -> asleep[self] = false }
	goto check_predicate;

grant_lease:
	atomic {
		if
		:: state[1 - self] != IDLE -> state[self] = LEASED
		:: else -> state[self] = IDLE
		fi;
		update_timer();
		UNLOCK(queue_lock)
	}
	if
	:: atomic { value > 0 -> value-- }
	:: value == 0 && self == FRONT && (interrupted || expired)
	:: value == 0 -> goto resume
	:: self == FRONT -> goto done	/* stalled */
	:: self == FRONT -> goto killed
	fi;

killed:	/* AQS_IOC_END_LEASE and the clean-up after an exit both dequeue the waiter. */
	atomic { !queue_lock -> dequeue(self) }
	goto done;

resume:	atomic { !queue_lock -> state[self] = QUEUED }
	goto check_predicate;

done:	skip
}

active proctype releaser()
{
	bool must_wake;

	release();
	if
	:: must_wake -> STEP(wake_on_release, wake_head())
	:: true -> STEP(notify_on_exit, wake_head())
	:: !must_wake
	fi
}

active proctype new_acquirer()
{
	bool must_wake;

	if
	:: atomic { value > 0 -> value-- }
	   release();
	   if
	   :: must_wake -> wake_head()
	   :: else
	   fi
	:: skip
	fi
}

active proctype event_source()
{
	if
	:: interrupted = true; STEP(wake_on_interrupt, woken[FRONT] = true)
	:: expired = true
	:: skip
	fi;
	if
	:: signalled = true
	:: skip
	fi
}

active proctype stall_timer()
{
	do
	:: atomic {
		!queue_lock && timer_pending ->
		timer_pending = false;
		if
		:: blocks_back ->
			STEP(skip_stalled_head,
			     suspended[FRONT] = true; STEP(wake_head_on_skip, wake_head_locked()))
		:: else
		fi
	   }
	od
}

active proctype final_check()
{
	timeout ->
	assert(value == 0 || !(asleep[FRONT] || asleep[BACK]));
	assert(!(asleep[FRONT] && interrupted))
}
