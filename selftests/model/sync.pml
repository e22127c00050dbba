/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Changing the state of a user-defined synchronizer with plain stores (userlib/lib/types/sync.c).
 *
 * Two threads each add a token.  They read the wake flag as soon as they have the internal lock, as
 * the fast path does.  A third thread takes both tokens, and must not sleep while one is available.
 */
#include "step.pml"

bool internal_lock, wake, woken;
byte sequence, token_count, taken_count;

inline commit_and_unlock(delta)
{
	must_wake = wake;
	sequence++;
	token_count = token_count + delta;
	if
	:: must_wake -> wake = false; UNLOCK(internal_lock); woken = true
	:: else -> UNLOCK(internal_lock)
	fi
}

active [2] proctype releaser()
{
	bool must_wake;

	LOCK(internal_lock);
	commit_and_unlock(1)
}

active proctype acquirer()
{
	bool must_wake, is_owned, has_changed;
	byte expected_sequence;

	do
	:: taken_count == 2 -> break
	:: else ->
		LOCK(internal_lock);
		if
		:: token_count -> commit_and_unlock(-1); taken_count++
		:: else ->
			expected_sequence = sequence;
			UNLOCK(internal_lock);

			/* The rest of this branch runs in the module. */
			woken = false;
			STEP(request_wake, wake = true);
			STEP(test_owner, is_owned = internal_lock);
			has_changed = sequence != expected_sequence;
			if
			:: KEPT(read_owner_before_value)
			:: else -> is_owned = internal_lock
			fi;
			is_owned || has_changed || woken
		fi
	od
}

active proctype final_check()
{
	timeout -> assert(taken_count == 2)
}
