/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A barrier of three parties (userlib/lib/types/barrier.c and kmod/barrier.c).
 *
 * Four threads arrive once each, and the barrier may be reset once.  Thread 0 may die while it
 * spins.  Thread 1 sleeps in the module and may time out.  The model checks that every party gets
 * the result of its own round, that a round never completes after a party's death was visible, that
 * the module reports no false death, and that thread 1 sleeps only while its round can complete.
 */
#include "step.pml"

#define PARTY_COUNT 3
#define MORTAL	    0
#define SLEEPER	    1

mtype = { IDLE, WAITING, TRIPPED, FAILED };

bool internal_lock, queue_lock, broken, wake, is_asleep, needs_recheck, is_dead, has_thread_2_arrived;
byte round, arrival_count;

/* The arrival records.  A position of 0 means that there is no record. */
byte position[4], record_round[4];

/* What has really happened to each arrival.  The protocol never reads this. */
mtype outcome[4] = IDLE;

#define decide(i, result) outcome[i] = (outcome[i] == WAITING -> result : outcome[i])
#define decide_all(result) decide(0, result); decide(1, result); decide(2, result); decide(3, result)
#define is_counted(i) (position[i] && position[i] <= count && record_round[i] == seen_round)
#define mark(i) position[i] = (record_round[i] == round -> 0 : position[i])

inline wake_parties()
{
	atomic { !queue_lock -> is_asleep = false }
}

/* The module runs this under the lock of the wait queue, but without the internal lock. */
inline check_barrier()
{
	atomic { seen_round = round; is_missing = !broken }
	count = arrival_count;
	is_missing = is_missing &&
		(is_counted(0) && !is_dead) + is_counted(1) + is_counted(2) + is_counted(3) < count;
	STEP(read_round_again, is_missing = is_missing && round == seen_round);
	atomic {
		if
		:: is_missing -> assert(is_dead || broken); broken = true; decide_all(FAILED)
		:: else
		fi;
		seen_round = 0; count = 0; is_missing = false
	}
}

inline break_and_wake()
{
	broken = true;
	decide_all(FAILED);
	must_wake = wake;
	wake = false
}

inline trip()
{
	was_dead = is_dead && outcome[MORTAL] == WAITING;
	/* The liveness cache is valid until the death count changes. */
	if
	:: is_dead -> STEP(check_after_death, LOCK(queue_lock); check_barrier(); UNLOCK(queue_lock))
	:: else
	fi;
	STEP(clear_count_before_trip, arrival_count = 0);
	atomic {
		if
		:: broken -> STEP(test_flag_in_trip, must_wake = wake; goto unlock)
		:: else
		fi;
		assert(!was_dead && !broken);
		was_dead = false;
		round++;
		decide_all(TRIPPED);
		must_wake = wake;
		wake = false
	}
	arrival_count = 0
}

inline sleep_in_module()
{
	LOCK(queue_lock);
	STEP(check_as_first_sleeper, needs_recheck = true);
	do
	:: STEP(request_wake, wake = true);
		if
		:: needs_recheck -> needs_recheck = false; check_barrier()
		:: else
		fi;
		atomic {
			is_asleep = position[SLEEPER] && round == record_round[SLEEPER] && !broken;
			UNLOCK(queue_lock)
		}
		if
		:: !is_asleep -> break
		:: atomic { is_asleep && needs_recheck && !queue_lock -> queue_lock = true }
		:: atomic { is_asleep && may_time_out -> is_asleep = false; has_timed_out = true };
			break
		fi
	od
}

active [4] proctype party()
{
	bool must_wake, was_dead, is_missing, may_time_out, has_timed_out;
	byte seen_round, count;
	mtype result;

	/* Threads 2 and 3 are interchangeable, so they arrive in that order. */
	atomic {
		!internal_lock && (_pid != 3 || has_thread_2_arrived) -> internal_lock = true;
		has_thread_2_arrived = has_thread_2_arrived || _pid == 2
	}
	if
	:: broken -> goto unlock
	:: !broken && arrival_count == PARTY_COUNT - 1 -> trip(); goto unlock
	:: else
	fi;
	atomic {
		record_round[_pid] = round;
		position[_pid] = arrival_count + 1;
		outcome[_pid] = (broken -> FAILED : WAITING)
	}
	arrival_count++;
	UNLOCK(internal_lock);

	if
	:: atomic { _pid == MORTAL -> is_dead = true };
		atomic { !queue_lock -> needs_recheck = is_asleep };
		goto done
	:: _pid == SLEEPER -> may_time_out = true; sleep_in_module()
	:: _pid == SLEEPER -> sleep_in_module()
	:: _pid != SLEEPER
	fi;

	do
	:: atomic {
			has_timed_out || !position[_pid] || round != record_round[_pid] || broken ->
			result = (round != record_round[_pid] -> TRIPPED :
				  (broken -> FAILED : WAITING))
		}
		if
		:: atomic { !position[_pid] -> result = FAILED }; break
		:: position[_pid] && result != WAITING -> break
		:: else ->
			atomic {
				if
				:: round != record_round[_pid] ->
					STEP(break_only_own_round, goto retry)
				:: else
				fi;
				result = FAILED;
				/* This is an acceptable result only if a reset came first. */
				outcome[_pid] = (position[_pid] -> outcome[_pid] : FAILED);
				break_and_wake()
			}
			break;
retry:			skip
		fi
	od;
	atomic {
		assert(result == outcome[_pid]);
		position[_pid] = 0; record_round[_pid] = 0; outcome[_pid] = IDLE;
		result = 0; may_time_out = false; has_timed_out = false
	}
	goto notify;

unlock:
	UNLOCK(internal_lock);
notify:
	if
	:: must_wake -> wake_parties(); must_wake = false
	:: else
	fi;
done:
	skip
}

active proctype resetter()
{
	if
	:: LOCK(internal_lock);
		LOCK(queue_lock);
		atomic { arrival_count = 0; broken = false; decide_all(FAILED) }
		STEP(clear_records_in_reset, atomic { mark(0); mark(1); mark(2); mark(3) });
		UNLOCK(internal_lock);
		atomic { is_asleep = false; UNLOCK(queue_lock) }
	:: skip
	fi
}

active proctype final_check()
{
	timeout ->
	assert(!is_asleep || (outcome[SLEEPER] == WAITING && !(is_dead && outcome[MORTAL] == WAITING)))
}
