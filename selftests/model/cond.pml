/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The requeueing of a condition's waiters to the lock (kmod/cond.c and kmod/wait_queue.c).
 * handoff.pml models the lock's own wait queue.
 *
 * Two threads wait on the condition, and the first may time out or be killed.  A third thread
 * changes the data and signals once, before or after it unlocks, or dies holding the lock.  A
 * fourth may then recover the lock.  The model checks that the signal ends at most one wait, that
 * it is not lost if a thread is waiting, and that the signaller does not access the condition after
 * the last waiter has returned.
 */
#include "step.pml"

#define TIMED	0
#define UNTIMED	1

mtype = { FREE, HELD, DEAD, IDLE, COND_WAITING, QUEUED };

mtype owner = FREE;
bool wake_flag, cond_lock;
mtype state[2] = IDLE;		/* each change is one step under queue->lock */
bool linked[2], signalled[2];
byte oldest;			/* the first waiter on the condition's list */
bool changed;			/* the data that they wait for */
byte woken_count;			/* waits that returned 0 */
byte signal_count;
bool freed;

inline break_cond_waits()
{
	d_step {
		state[0] = (state[0] == COND_WAITING -> QUEUED : state[0]);
		state[1] = (state[1] == COND_WAITING -> QUEUED : state[1])
	}
}

inline lock()
{
	atomic {
		owner != HELD ->
		if
		:: owner == DEAD -> STEP(report_before_takeover, break_cond_waits())
		:: else
		fi;
		owner = HELD
	}
}

inline try_requeue(i)
{
	atomic {
		if
		:: signal_pending && linked[i] ->
			if
			:: state[i] == COND_WAITING ->
				state[i] = QUEUED;
				signalled[i] = true;
				signal_pending = false
			:: else -> signal_pending = false; STEP(skip_cancelled_waiters, signal_pending = true)
			fi;
			linked[i] = false
		:: else
		fi
	}
}

inline signal_one()
{
	signal_pending = true;
	try_requeue(oldest);
	try_requeue(1 - oldest)
}

inline leave_cond(forward_signal)
{
	LOCK(cond_lock);
	linked[self] = false;
	if
	:: forward_signal -> STEP(forward_signal, signal_one())
	:: else
	fi;
	UNLOCK(cond_lock)
}

inline clear_wake_flag()
{
	atomic { assert(!freed); wake_flag = false }
}

active [2] proctype waiter()
{
	byte self = _pid;
	bool signal_pending;

	lock();
	if
	:: changed -> owner = FREE; goto done
	:: else
	fi;

	LOCK(cond_lock);
	STEP(set_flag_before_release, wake_flag = true);
	atomic { owner = FREE; state[self] = COND_WAITING }
	if
	:: KEPT(hold_condition_across_release)
	:: else -> UNLOCK(cond_lock); LOCK(cond_lock)
	fi;
	atomic {
		if
		:: KEPT(set_flag_before_release)
		:: else -> wake_flag = true
		fi;
		oldest = (linked[1 - self] -> 1 - self : self);
		linked[self] = true;
		UNLOCK(cond_lock)
	}

	if
	:: state[self] == QUEUED ->
		/* A waiter that keeps its lease can return to its caller before leave_cond(). */
		lock();
		atomic { woken_count = woken_count + signalled[self]; freed = state[1 - self] == IDLE }
		atomic { owner = FREE; state[self] = IDLE }
		leave_cond(false)
	:: atomic {
		self == TIMED ->		/* its deadline passes */
		if
		:: state[self] == QUEUED -> STEP(signal_overrides_timeout, goto resume)
		:: else
		fi;
		state[self] = IDLE
	   }
	   leave_cond(false)
	:: atomic { self == TIMED -> state[self] = IDLE }	/* killed */
	   leave_cond(signalled[self])
	fi;
	goto done;

resume:	lock();
	atomic { woken_count = woken_count + signalled[self]; owner = FREE; state[self] = IDLE }
	leave_cond(false);
done:	skip
}

inline signal()
{
	if
	:: wake_flag ->
		LOCK(cond_lock);
		if
		:: KEPT(clear_flag_before_requeue) ->
			if
			:: !(linked[0] && linked[1]) -> clear_wake_flag()
			:: else
			fi;
			signal_one()
		:: else ->
			signal_one();
			if
			:: !linked[0] && !linked[1] -> clear_wake_flag()
			:: else
			fi
		fi;
		UNLOCK(cond_lock)
	:: else
	fi
}

active proctype signaller()
{
	bool signal_pending;

	lock();
	changed = true;
	if
	:: signal_count++; signal(); owner = FREE
	:: owner = FREE; signal_count++; signal()
	:: owner = DEAD;
	   atomic {
		if
		:: owner == DEAD -> STEP(notify_on_exit, break_cond_waits())
		:: else
		fi
	   }
	fi
}

active proctype new_acquirer()
{
	if
	:: owner == DEAD -> lock(); owner = FREE
	:: skip
	fi
}

active proctype final_check()
{
	timeout ->
	assert(woken_count <= signal_count);
	assert(state[UNTIMED] != COND_WAITING || (signal_count > 0 && woken_count == signal_count))
}
