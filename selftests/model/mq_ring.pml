/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The consumers' end of a message queue (userlib/lib/types/mq_ring.h and kmod/predicate.c).  The
 * producers' end runs the same code.
 *
 * The ring starts with two messages.  Two workers each receive one, and then acknowledge it,
 * requeue it or keep it.  They may die at any point.  A waiter consumes every message that it can
 * get, and otherwise sleeps.  No message may be acknowledged twice or taken from a live holder, and
 * once nothing can run, each must have been acknowledged or be held by a live worker.
 */
#include "step.pml"

#define MESSAGE_COUNT	2
#define WAITER		2
#define NOBODY		3

#define SWAP_NONE		0
#define SWAP_WRITE_SOURCE	1
#define SWAP_WRITE_TARGET	2

byte entry_message[MESSAGE_COUNT] = { 0, 1 };
byte entry_owner[MESSAGE_COUNT] = NOBODY;
byte released, acquired;
byte lock_owner = NOBODY;
byte swap_step, swap_source, swap_target, swap_message, swap_owner;

bool wake;			/* aqs_object.wake of the producers' end */
bool woken;			/* aqs_thread.woken of the waiter */
bool holds_message[3];		/* counted in the thread page, as the internal lock is */
bool dead[4];

byte ack_count[MESSAGE_COUNT];
byte holder[MESSAGE_COUNT] = NOBODY;

#define has_live_holder(message) (holder[message] != NOBODY && !dead[holder[message]])

inline finish_swap()
{
	if
	:: d_step {
		swap_step == SWAP_WRITE_SOURCE ->
		entry_owner[swap_source] = entry_owner[swap_target]
	   }
		entry_message[swap_source] = entry_message[swap_target];
		swap_step = SWAP_WRITE_TARGET
	:: else
	fi;
	if
	:: d_step { swap_step == SWAP_WRITE_TARGET -> entry_owner[swap_target] = swap_owner }
		entry_message[swap_target] = swap_message;
		d_step {
			swap_step = SWAP_NONE;
			swap_source = 0; swap_target = 0; swap_message = 0; swap_owner = 0
		}
	:: else
	fi
}

inline swap_entries(source, target)
{
	if
	:: d_step {
		source != target ->
		swap_source = source;
		swap_target = target;
		swap_message = entry_message[source];
		swap_owner = entry_owner[source];
		swap_step = SWAP_WRITE_SOURCE
	   }
		finish_swap()
	:: else
	fi
}

inline lock_end()
{
	if
	:: atomic { lock_owner == NOBODY -> lock_owner = _pid }
	:: atomic { dead[lock_owner] -> lock_owner = _pid }
		STEP(finishing_a_dead_threads_swap, finish_swap());
		d_step { STEP(wake_after_repair, woken = true) }
	fi
}

inline return_entry()
{
	swap_entries(position, acquired - 1);
	acquired--;
	d_step { STEP(wake_after_return, woken = woken || wake) }
}

inline acquire_entry()
{
	entry_owner[acquired] = _pid;
	d_step {
		message = entry_message[acquired];
		assert(!ack_count[message] && !has_live_holder(message));
		holder[message] = _pid;
		acquired++
	}
}

inline find_own_entry()
{
	d_step {
		position = released;
		do
		:: position < acquired && entry_owner[position] != _pid -> position++
		:: else -> break
		od;
		assert(position < acquired && entry_message[position] == message);
		holder[message] = NOBODY;
		holds_message[_pid] = false
	}
}

inline release_entry()
{
	swap_entries(position, released);
	d_step {
		assert(entry_message[released] == message);
		ack_count[message]++;
		released++
	}
}

active [2] proctype worker()
{
	byte message, position;

	{
		lock_end();
		if
		:: acquired < MESSAGE_COUNT ->
			acquire_entry();
			holds_message[_pid] = true;
			lock_owner = NOBODY;
			if
			:: true -> lock_end(); find_own_entry(); release_entry(); lock_owner = NOBODY
			:: true -> lock_end(); find_own_entry(); return_entry(); lock_owner = NOBODY
			:: true
			fi
		:: else -> lock_owner = NOBODY
		fi
	} unless { dead[_pid] }
	d_step { message = 0; position = 0 }
}

/* aqs_predicate_evaluate(), which reads one word at a time while the workers run. */
inline evaluate_predicate()
{
	d_step { STEP(test_of_the_lock_owner, ready = dead[lock_owner]) }
	first = released;
	d_step { position = acquired; ready = ready || position < MESSAGE_COUNT }
	do
	:: d_step {
		!ready && first < position ->
		if
		:: KEPT(upward_search) -> ready = dead[entry_owner[first]]; first++
		:: else -> position--; ready = dead[entry_owner[position]]
		fi
	   }
	:: atomic { ready || first >= position -> first = 0; position = 0; break }
	od
}

active proctype waiter()
{
	byte message, position, first;
	bool ready;

	do
	:: d_step { woken = false; wake = true; ready = false; message = 0 }
		evaluate_predicate();
		if
		:: !ready -> woken
		:: else -> atomic {
			/* Nothing observes the steps of this holder of the lock, which never dies. */
			lock_end();
			position = (acquired == MESSAGE_COUNT -> acquired : released);
			do
			:: position > released ->
				position--;
				if
				:: dead[entry_owner[position]] -> return_entry()
				:: else
				fi
			:: else -> break
			od;
			if
			:: acquired < MESSAGE_COUNT -> acquire_entry(); find_own_entry(); release_entry()
			:: else
			fi;
			lock_owner = NOBODY;
			position = 0
		   }
		fi
	od
}

/* The death of a thread that has a hold makes the notifier wake the waiter. */
inline kill_worker(id)
{
	dead[id] = true;
	woken = woken || lock_owner == id;
	STEP(counting_a_message_as_a_hold, woken = woken || holds_message[id])
}

active proctype environment()
{
	do
	:: atomic { !dead[0] -> kill_worker(0) }
	:: atomic { !dead[1] -> kill_worker(1) }
	:: break
	od;
	timeout;
	assert(ack_count[0] + has_live_holder(0) == 1 && ack_count[1] + has_live_holder(1) == 1)
}
