/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The pruning of idle readers from the list that a holder scan walks (kmod/readers.c).
 *
 * A thread with a store buffer takes a read lock twice, and may sleep or wake at any point, while
 * two scans run.  It must never hold a read lock while it is not on the list.
 */
#include "step.pml"

bool lock;
bool listed = true, registered = true;
bool record, buffered;		/* buffered: the record's store is still in the store buffer */
bool asleep, reading;

inline barrier()
{
	d_step { record = record || buffered; buffered = false }
}

active proctype reader() provided (!asleep)
{
	byte read_count;
	bool saw_registered;

	do
	:: read_count < 2 ->
		saw_registered = registered;
		buffered = true;
		STEP(check_registration_after_record, saw_registered = registered);
		if
		:: saw_registered -> reading = true; reading = false; read_count++
		:: else
		fi;
		atomic { buffered = false; record = false }
		if
		:: !saw_registered -> LOCK(lock); listed = true; registered = true; UNLOCK(lock)
		:: else
		fi
	:: else -> break
	od
}

inline check_idle()
{
	idle = true;
	STEP(only_if_asleep, idle = asleep);
	STEP(only_without_a_record, idle = idle && !record)
}

active [2] proctype scanner()
{
	bool idle;

	LOCK(lock);
	check_idle();
	if
	:: listed && idle ->
		registered = false;
		STEP(recheck_idle, check_idle());
		if
		:: idle -> listed = false
		:: else -> registered = true
		fi
	:: else
	fi;
	UNLOCK(lock)
}

active proctype scheduler()
{
	do
	:: atomic { barrier(); asleep = !asleep }
	:: atomic { buffered -> barrier() }
	:: assert(listed || !reading)
	od
}
