/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Read locks, the reader bias and the holder scan (libaqs's rwlock and kmod/readers.c).
 *
 * Two readers with store buffers each try to lock once, while a writer tries twice.  Each may die
 * at any point.  The model checks that the writer and a reader never hold the lock together, that
 * the reader count is never negative, and that the lock can be acquired in either mode once all
 * have finished or died.  A reader on the fast path increments the count without first checking the
 * owner.
 */
#include "step.pml"

#define WRITER 2

mtype = { FREE, HELD, DEAD };

mtype owner = FREE;
short count;
bool closed, scan_needed, bias;	/* the flags that share the lock's value with the count */
bool record[2];
bool buffered[2];		/* the record's store is still in the reader's store buffer */
bool dead[3];
bool in_critical_section[3];

#define value_is_zero	(!count && !closed && !scan_needed && !bias)

inline barrier(i)
{
	d_step { record[i] = record[i] || buffered[i]; buffered[i] = false }
}

inline run_critical_section(i)
{
	atomic { in_critical_section[i] = true; assert(!in_critical_section[WRITER] || !(in_critical_section[0] || in_critical_section[1])) }
	in_critical_section[i] = false
}

inline decrement_count()
{
	atomic { count = count - counted; counted = false; assert(count >= 0) }
}

active [2] proctype reader() provided (!dead[_pid])
{
	byte self = _pid;
	bool counted;

	buffered[self] = true;
	atomic {
		if
		:: bias && !closed -> goto read
		:: bias && closed -> STEP(no_bias_while_closed, goto increment_count); goto read
		:: else
		fi
	}
increment_count:
	if
	:: owner != FREE -> goto clear_record
	:: skip
	fi;
	atomic {
		if
		:: closed -> STEP(no_counting_while_closed, goto clear_record)
		:: else
		fi;
		STEP(record_before_count, barrier(self));
		count++;
		counted = true
	}
	if
	:: owner != FREE -> STEP(recheck_owner, goto clear_record)
	:: else
	fi;
	if
	:: atomic { barrier(self); bias = true }
	:: skip
	fi;
read:	run_critical_section(self);
clear_record:
	STEP(decrement_before_clearing_record, decrement_count());
	atomic { buffered[self] = false; record[self] = false }
	decrement_count()
}

inline scan_reader(i)
{
	atomic {
		if
		:: record[i] && dead[i] -> found = true; STEP(ignore_dead_readers, found = found_earlier)
		:: record[i] && !dead[i] -> found = true
		:: else
		fi;
		found_earlier = found
	}
}

inline take_ownership()
{
	if
	:: owner == DEAD -> owner = HELD; STEP(reopen_after_dead_writer, closed = false)
	:: else -> owner = HELD
	fi
}

/* On return, @found is false if the writer acquired the lock. */
inline try_write()
{
	take_ownership();
	found = false;
	if
	:: !value_is_zero ->
		atomic { scan_needed = scan_needed || bias; bias = false; closed = true; fence = scan_needed }
		if
		:: fence -> STEP(fence, barrier(0); barrier(1))
		:: else
		fi;
		do
		:: atomic { found = false; found_earlier = false }
		   scan_reader(0);
		   scan_reader(1);
		   if
		   :: found && !may_rescan -> closed = false; break
		   :: found && may_rescan -> may_rescan = false
		   :: !found -> atomic { count = 0; closed = false; scan_needed = false; bias = false }; break
		   fi
		od
	:: else
	fi;
	if
	:: !found -> run_critical_section(WRITER)
	:: else
	fi;
	owner = FREE
}

active proctype writer() provided (!dead[WRITER])
{
	bool found, found_earlier, fence, may_rescan = true;

	try_write();
	try_write()
}

active proctype memory()
{
	do
	:: atomic { buffered[0] -> barrier(0) }
	:: atomic { buffered[1] -> barrier(1) }
	od
}

active proctype reaper()
{
	do
	:: atomic { !dead[0] -> barrier(0); dead[0] = true; in_critical_section[0] = false }
	:: atomic { !dead[1] -> barrier(1); dead[1] = true; in_critical_section[1] = false }
	:: atomic {
		!dead[WRITER] ->
		dead[WRITER] = true;
		in_critical_section[WRITER] = false;
		owner = (owner == HELD -> DEAD : owner)
	   }
	:: break
	od
}

active proctype final_check()
{
	bool found, found_earlier, fence, may_rescan;

	atomic {
		timeout ->
		take_ownership();
		assert(!closed);	/* a reader must be able to increment the count */
		try_write();
		assert(!found)
	}
}
