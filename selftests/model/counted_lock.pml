/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The pthread preload's read-write lock (userlib/preload/counted_lock.c).
 *
 * Two readers each take one hold.  A reader may lack a free record, die with its hold, or leave the
 * unlock to another thread.  The model checks that the writer never holds the lock together with a
 * live reader, that the count never underflows, and that a sleeping writer is woken at the end.
 */
#include "step.pml"

byte count, live_holds;
bool owned, writing, scanning, untracked, writer_asleep;
bool has_record[2];
byte awaited_reader = 2; /* the reader with which the sleeping writer is registered, or 2 */

inline clear_record()
{
	atomic {
		has_record[_pid] = false;
		writer_asleep = writer_asleep && awaited_reader != _pid
	}
}

inline decrement_count()
{
	assert(count > 0);
	count--;
	was_last = untracked && count == 0
}

inline wake_untracked_writer()
{
	if
	:: was_last -> STEP(last_reader_wakes_writer, writer_asleep = false)
	:: else
	fi
}

active [2] proctype reader()
{
	bool was_last;

	if
	:: has_record[_pid] = true
	:: skip
	fi;
	atomic {
		count++;
		STEP(reader_clears_scanning, scanning = false);
		STEP(missing_record_ends_tracking, untracked = untracked || !has_record[_pid]);
		scanning = scanning && !untracked
	}
	if
	:: atomic { !owned -> live_holds++; assert(!writing) }
	:: owned -> goto unlock
	fi;
	if
	:: atomic { has_record[_pid] -> live_holds--; clear_record() }	/* It dies. */
		goto done
	:: atomic { live_holds--; scanning = false;	/* Another thread unlocks. */
		    STEP(foreign_unlock_ends_tracking, untracked = true); decrement_count() }
		wake_untracked_writer();
		goto done
	:: live_holds--
	fi;
unlock:
	atomic { decrement_count() }
	clear_record();
	wake_untracked_writer();
done:
	skip
}

active proctype writer()
{
	bool found_reader;

retry:
	owned = true;
	if
	:: atomic { count == 0 -> goto hold }
	:: atomic { count > 0 && !untracked -> scanning = true }
		found_reader = has_record[0];
		found_reader = found_reader || has_record[1];
		atomic {
			if
			:: !found_reader && scanning -> count = 0; goto hold
			:: else
			fi
		}
	:: count > 0 && untracked
	fi;
	owned = false;

	/* The module evaluates AQS_PREDICATE_WRITE, and sleeps if it is false. */
	atomic {
		writer_asleep = count > 0 && (untracked || has_record[0] || has_record[1]);
		awaited_reader = (untracked -> 2 : (has_record[0] -> 0 : 1))
	}
	!writer_asleep;
	goto retry;
hold:
	atomic { writing = true; assert(live_holds == 0) }
	writing = false;
	owned = false
}

/* Only a dead reader's hold on an untracked lock may block the writer forever. */
active proctype final_check()
{
	timeout -> assert(!writer_asleep || count > 0)
}
