/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The tracee: a process that performs one operation under ptrace, and into which a fault is
 * injected at a chosen instruction.
 *
 * A scenario is written as if there were no fault, and is valid wherever the fault is injected.  At
 * the chosen instruction the tracee is killed or frozen, and the calls that would advance a frozen
 * tracee do nothing until tracee_resume().
 */
#ifndef SELFTESTS_TRACEE_H
#define SELFTESTS_TRACEE_H

#include <aqs.h>

enum fault {
	FAULT_KILL,	 /* kill it immediately, so that the actors arrive after its death */
	FAULT_KILL_LATE, /* freeze it, and kill it in tracee_resume(), when the actors are waiting */
	FAULT_STOP,	 /* freeze it, and let it continue in tracee_resume() */
	NR_FAULTS
};

/*
 * An injection point: an instruction of libaqs, or the first instruction after a call or return out
 * of libaqs.  The stack depth distinguishes call chains that reach the same address.
 */
struct trace_point {
	uint64_t ip;
	uint64_t stack_depth;
	int visit_index; /* how many times the tracee had already been at this address and depth */
	int step;	 /* the number of single steps from the start of the operation */
	bool is_edge;	 /* adjacent to a change of shared memory, or to a call out of libaqs */
};

static constexpr int MAX_POINTS = 8192;

/* The points of one run.  The caller sets @shared_memory and @shared_size. */
struct trace {
	const void *shared_memory;
	size_t shared_size;
	struct trace_point points[MAX_POINTS];
	int point_count;
};

/* Single-step the next tracee through its whole operation, and record its points in @trace. */
void tracee_plan_recording(struct trace *trace);

/*
 * Inject @fault at @point in the next tracee.  Its path depends on timing, so it may miss @point.
 */
void tracee_plan_fault(const struct trace_point *point, enum fault fault);

/*
 * Fork the tracee.  It calls @prologue, if that is not null, and stops before @operation, which is
 * the traced part.  Both functions must return 0.
 */
void tracee_start(int (*prologue)(void), int (*operation)(void));

/* Like tracee_start(), but the tracee has not attached to aqs before @operation. */
void tracee_start_unattached(int (*operation)(void));

/* Advance the tracee until it is frozen, has exited or blocks. */
void tracee_run_until_blocked(void);
/* Advance the tracee until it is frozen or has exited, and wait for it if it blocks. */
void tracee_run_to_end(void);

/* Like tracee_run_until_blocked(), but then kill or continue a frozen tracee, as planned. */
void tracee_resume(void);

void tracee_interrupt(void);
bool tracee_has_exited(void);
bool tracee_fault_was_injected(void);

/* Return the offset of @point in libaqs.so, for addr2line. */
long get_library_offset(const struct trace_point *point);

/*
 * The test defines these hooks, which are called just before and just after the tracee is killed.
 */
void on_tracee_dying(void);
void on_tracee_dead(void);

#endif
