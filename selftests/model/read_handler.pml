/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A read lock in a signal handler (userlib/lib/types/rwlock_read.c and kmod/readers.c).
 *
 * A thread tries to read TARGET, with or without a hold on OTHER.  A signal handler interrupts it
 * at any step, takes either lock and releases it.  A writer acquires TARGET meanwhile, by a holder
 * scan or by sleeping until the thread's record is cleared.  The model checks that the writer
 * excludes both readers, that the reader count is never negative, and that everybody finishes.
 *
 * Both locks have record 0 as their bucket, so a record at any other index is displaced.
 *
 * Memory is sequentially consistent here.  holder_scan.pml has the store buffers and the bias.
 */
#include "step.pml"

#define RECORD_COUNT	3
#define REENTERED	RECORD_COUNT	/* in place of an index: the hold uses an earlier record */
#define BUSY		(RECORD_COUNT + 1)

#define TARGET	1
#define OTHER	2

#define UNUSED	0
#define PENDING	1
#define HOLD	2

/* The thread page.  record_state is what a record's address and its flags encode. */
byte record_id[RECORD_COUNT], record_state[RECORD_COUNT], displaced_count;
bool waiter_bit;

/* TARGET.  Nobody writes OTHER, so it needs no state. */
short count;
bool owned, closed, queued;

bool in_handler, writing;
byte reading_count, finished_count;

#define has_record(i, lock, state)	((!i || displaced_count) && record_id[i] == lock && record_state[i] == state)
#define has_any_record(lock, state)	(has_record(0, lock, state) || has_record(1, lock, state) || has_record(2, lock, state))

inline finish_release(lock)
{
	atomic { waiter_bit = waiter_bit && lock != TARGET }
}

inline publish_record(lock, index)
{
	atomic {
		if
		:: KEPT(skip_claimed_records) -> index = (!record_id[0] -> 0 : (!record_id[1] -> 1 : 2))
		:: else -> index = (!record_state[0] -> 0 : (!record_state[1] -> 1 : 2))
		fi
	}
	STEP(count_displaced_record, displaced_count = displaced_count + (index > 0));
	record_id[index] = lock;
	record_state[index] = PENDING
}

inline clear_record(lock, index)
{
	record_state[index] = UNUSED;
	record_id[index] = 0;
	displaced_count = displaced_count - (index > 0 && displaced_count > 0);
	finish_release(lock)
}

inline decrement_count(lock)
{
	atomic { count = count - (lock == TARGET); assert(count >= 0) }
}

/* Set @index to the record of the new hold, to REENTERED or to BUSY. */
inline try_read(lock, barge, index)
{
	if
	:: has_any_record(lock, HOLD) -> index = REENTERED
	:: has_any_record(lock, PENDING) && !KEPT(no_reentry_on_pending_record) -> index = REENTERED
	:: else ->
		if
		:: lock == TARGET && (owned || queued && !barge) -> index = BUSY
		:: else ->
			publish_record(lock, index);
			if
			:: lock == OTHER -> record_state[index] = HOLD
			:: lock == TARGET && closed -> clear_record(lock, index); index = BUSY
			:: atomic { lock == TARGET && !closed -> count++ }
				if
				:: owned -> decrement_count(lock); clear_record(lock, index); index = BUSY
				:: else -> record_state[index] = HOLD
				fi
			fi
		fi
	fi
}

inline unlock_read(lock, index)
{
	if
	:: index < RECORD_COUNT ->
		STEP(pending_before_decrement, record_state[index] = PENDING);
		decrement_count(lock);
		clear_record(lock, index)
	:: else
	fi
}

inline run_critical_section(lock, index)
{
	if
	:: lock == TARGET && index != BUSY -> atomic { reading_count++; assert(!writing) }; reading_count--
	:: else
	fi
}

active proctype thread() provided (!in_handler)
{
	byte target_index, other_index = BUSY;

	if
	:: try_read(OTHER, true, other_index)
	:: skip
	fi;
	try_read(TARGET, true, target_index);
	if
	:: unlock_read(OTHER, other_index); other_index = BUSY
	:: skip
	fi;
	run_critical_section(TARGET, target_index);
	unlock_read(TARGET, target_index);
	unlock_read(OTHER, other_index);
	finished_count++
}

active proctype handler()
{
	byte handler_lock, handler_index;

	atomic { in_handler = true; select(handler_lock : TARGET .. OTHER) }
	try_read(handler_lock, false, handler_index);
	do
	:: handler_index == BUSY ->
		STEP(finish_interrupted_release, finish_release(TARGET));
		if
		:: has_any_record(TARGET, PENDING) && KEPT(no_queueing_with_pending_record) -> !owned
		:: else -> !owned && !queued
		fi;
		try_read(handler_lock, true, handler_index)
	:: else -> break
	od;
	run_critical_section(handler_lock, handler_index);
	unlock_read(handler_lock, handler_index);
	atomic { in_handler = false; finished_count++ }
}

/* Each field is a separate load, as in find_read_record(). */
inline scan_records()
{
	atomic { found = false; remaining = (displaced_count -> RECORD_COUNT : 1) }
	do
	:: atomic { remaining && !found -> remaining--; found = record_state[remaining] != UNUSED }
		found = found && record_id[remaining] == TARGET
	:: atomic { !remaining || found -> remaining = 0; break }
	od
}

active proctype writer()
{
	byte remaining;
	bool found;

	do
	:: owned = true;
		if
		:: count -> closed = true; scan_records(); atomic { count = (found -> count : 0); closed = false }
		:: else -> found = false
		fi;
		if
		:: found -> owned = false
		:: else -> break
		fi;
		queued = true;
		waiter_bit = true;
		scan_records();
		!found || !waiter_bit
	od;
	atomic { queued = false; writing = true; assert(!reading_count) }
	atomic { writing = false; owned = false; finished_count++ }
}

active proctype final_check()
{
	atomic { timeout -> assert(finished_count == 3 && !count && !displaced_count) }
}
