/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Cancelling a future whose claimant must be interrupted (kmod/cancel.c).
 *
 * The canceller may stall at any point, even forever.  The model checks that the claimant always
 * returns, that it has its interrupt by then, and that no interrupt reaches its next task.  The
 * program may then zero the future for reuse, and a late request must leave it pending.
 */
#include "step.pml"

bool cancelled, done, interrupted, claimant_returned, reused;

/* AQS_IOC_CANCEL, which the lock of the wait queue serializes. */
inline finish_cancellation()
{
	atomic {
		must_interrupt = true;
		STEP(compare_value, must_interrupt = !done);
		STEP(compare_flags, must_interrupt = must_interrupt && cancelled);
		interrupted = interrupted || must_interrupt;
		done = done || must_interrupt
	}
}

active proctype canceller()
{
	bool must_interrupt, has_cancelled;

	atomic { has_cancelled = !done && !reused; cancelled = has_cancelled }
	if
	:: has_cancelled -> finish_cancellation()
	:: skip	/* too late, or stalled */
	fi
}

active proctype claimant()
{
	bool must_interrupt, was_cancelled;

	atomic { was_cancelled = cancelled; done = done || !cancelled }
	if
	:: was_cancelled -> STEP(claimant_finishes_cancellation, finish_cancellation())
	:: else
	fi;
	done -> assert(interrupted == was_cancelled);
	interrupted = false;
	claimant_returned = true;
	if
	:: atomic { reused = true; cancelled = false; done = false }
	:: skip
	fi
}

active proctype final_check()
{
	timeout ->
	assert(claimant_returned && !interrupted && !(reused && done))
}
