/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The reference model: the behaviour that aqs.h promises, as a sequential program.
 *
 * A call has two events.  model_start_step() makes it pending, and model_complete_call() applies
 * its effect atomically.  Holds are stored in the object, so no result depends on an address.
 * struct model contains no pointers, and the effect of a step can be examined on a copy.
 */
#ifndef SELFTESTS_REFERENCE_MODEL_H
#define SELFTESTS_REFERENCE_MODEL_H

#include "reference_step.h"

enum {
	/* A vfork child exists for one call.  It is the only thread of an additional process. */
	VFORK_THREAD = THREAD_COUNT,
	NO_THREAD = -1,
	DEAD_THREAD = -2,

	/* The files are the first segments, and the private segments follow. */
	SEGMENT_COUNT = FILE_COUNT + PROCESS_COUNT,
	NO_SEGMENT = -1,

	/* The error of a call that cannot complete in the current state. */
	WOULD_BLOCK = -1,
};

struct model_object {
	enum kind type;
	unsigned int flags;

	int owner; /* the exclusive holder, or the claimant of a future */
	int hold_count;
	uint8_t read_holds[THREAD_COUNT + 1];
	uint8_t handler_read_holds[THREAD_COUNT + 1]; /* included in read_holds */
	bool is_broken; /* a lock that needs repair, a broken latch or a closed queue */

	int count; /* permits including held ones, the count of a latch, or the size of a queue */
	uint8_t held_permits[PROCESS_COUNT + 1];

	unsigned int members; /* a bit mask of threads */
	int crash_count;
	bool was_closed_explicitly;
	int items[QUEUE_CAPACITY];

	bool is_done;
	struct result future_result;
};

enum cond_state {
	COND_NONE, /* the call is not a condition wait */
	COND_WAITING,
	COND_SIGNALLED,
	COND_BROADCAST,
	COND_INTERRUPTED,
	COND_OWNER_DIED,
};

struct model_call {
	bool is_pending;
	struct step step;
	int segment;
	int arrival_time; /* when it entered its current wait queue */
	bool is_interrupted;
	enum cond_state cond_state;
	int saved_hold_count, saved_read_holds; /* what a condition wait has released */
};

struct model_thread {
	bool is_alive;
	bool in_handler;
	struct model_call calls[2]; /* outside and inside the signal handler */
};

struct model_process {
	bool is_stopped;
	bool is_chrooted;
	int view_segments[VIEW_COUNT];
};

struct model {
	struct configuration configuration;
	int last_thread; /* the thread of the most recent step */
	int time;	 /* the number of steps that have started */
	struct model_process processes[PROCESS_COUNT];
	struct model_thread threads[THREAD_COUNT];
	struct model_object objects[SEGMENT_COUNT][OBJECT_COUNT];
	bool has_abandoned_cond_wait[SEGMENT_COUNT][OBJECT_COUNT]; /* abandoned by siglongjmp() */
	bool may_share_id[SEGMENT_COUNT][OBJECT_COUNT]; /* the source or target of a copy */
};

void model_init(struct model *model, const struct configuration *configuration);

/* Apply @step if it has no result, and otherwise make it the pending call of its thread. */
void model_start_step(struct model *model, const struct step *step);

/* Apply the active call of @thread.  After the error WOULD_BLOCK, @model is unchanged. */
struct result model_complete_call(struct model *model, int thread);

/* Return the result that model_complete_call() would return, without changing @model. */
struct result model_predict_result(const struct model *model, int thread);

/* Return the pending call that @thread executes, or null if the thread is idle or stopped. */
const struct model_call *model_get_active_call(const struct model *model, int thread);

/*
 * Return whether the active call of @thread could complete only by overtaking a blocked waiter.
 * Such a call may remain blocked.
 */
bool model_is_overtaking(const struct model *model, int thread);

/* Return whether it is an error if the active call of @thread remains blocked. */
bool model_must_complete(const struct model *model, int thread);

/* Return the bit mask of the threads that have a pending call on an object, even if suspended. */
unsigned int model_get_waiters(const struct model *model, int segment, int object);

/* Return the part of model_get_waiters() whose condition wait is in @state. */
unsigned int model_get_cond_waiters(const struct model *model, int segment, int object,
				    enum cond_state state);

/* Return the bit mask of the threads that are stopped or in a signal handler. */
unsigned int model_get_suspended_threads(const struct model *model);

/* Return the bit mask of the live threads of @process. */
unsigned int model_get_live_threads(const struct model *model, int process);

/* Return the segment that is mapped at @view in the process of @thread, or NO_SEGMENT. */
static inline int model_get_segment(const struct model *model, int thread, int view)
{
	return model->processes[get_process_index(thread)].view_segments[view];
}

/* These are in reference_object.c, which defines the behaviour of each object type. */

struct model_object object_create(enum kind type, unsigned int flags);

/* Apply @step, which @thread calls.  After the error WOULD_BLOCK, @object is unchanged. */
struct result object_apply_step(struct model_object *object, int thread, const struct step *step);

/* Apply the death of @thread to @object. */
void object_remove_thread(struct model_object *object, int thread);

/* Return whether @object has an owner, a reader, a member or held permits. */
bool object_has_holds(const struct model_object *object);

#endif
