/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Scenarios: the scripts that step_test.c runs once for each fault at each instruction.
 *
 * A scenario starts the tracee on one operation and has actors A to D use the same object around
 * it.  The controller, which is the test process, runs the script and traces the tracee.
 */
#ifndef SELFTESTS_SCENARIO_H
#define SELFTESTS_SCENARIO_H

#include <linux/aqs.h>

#include "actor.h"
#include "exclusion_checker.h"
#include "slot_lock.h"
#include "tracee.h"

/* Each actor uses the exclusion checker's slot of its own number.  This is the tracee's slot. */
#define TRACEE E

/* Memory that all the processes share.  It is zeroed before each run of a scenario. */
struct shared_state {
	union {
		uint64_t object[OBJECT_SIZE / 8];
		volatile struct aqs_group group; /* to read the state without waking a waiter */
	};
	aqs_cond_t cond;
	struct exclusion_checker checker;
	atomic_int counters[4]; /* each scenario file defines their meaning */
};

struct scenario {
	const char *name;
	void (*run)(void);
};

#define SCENARIO(fn) { #fn, fn }

/* A list of scenarios, and the type of object that they run on. */
struct suite {
	const struct scenario *scenarios; /* terminated by an empty entry */
	void (*set_up)(unsigned int flags);
	void (*tear_down)(void);
	bool has_fairness;
	const void *ops; /* the operations of the type, in a form that the scenario file defines */
};

extern struct shared_state *shared;
extern const struct suite *suite;

extern const struct suite suite_mutex, suite_mutex_extras, suite_writer, suite_writer_extras,
	suite_writer_among_readers, suite_writer_ending_bias, suite_reader, suite_reader_extras,
	suite_biased_reader, suite_undo, suite_undo_extras, suite_sync_lock;
extern const struct suite suite_cond, suite_rwlock_cond, suite_sync_cond, suite_sem,
	suite_undo_adjust, suite_take, suite_put, suite_wait_any;
extern const struct suite suite_latch, suite_future, suite_sync_gate, suite_queue_end;
extern const struct suite suite_barrier, suite_open, suite_growth;
extern const struct suite suite_mq;

/* Wait until @condition is true.  If it is false at first, call tracee_resume() on each poll. */
#define RESUME_UNTIL(condition) MUST((condition) || WAIT_UNTIL((tracee_resume(), (condition))))

/* Wait for the pending call of @actor and return its result, or 0 if there is none. */
int wait_for_result(int actor);

/*
 * Make @actor call @fn, and wait until that call returns or blocks.  The previous call of @actor is
 * awaited first, and must return 0.
 */
void start_call(int actor, int (*fn)(void));

/* Kill @actor, and update the exclusion checker as for the tracee's death. */
void kill_actor(int actor);

#endif
