/* SPDX-License-Identifier: GPL-2.0-only */
/* Workloads: the code that the workers of torture_test.c run. */
#ifndef SELFTESTS_WORKLOAD_H
#define SELFTESTS_WORKLOAD_H

#include "rng.h"
#include "exclusion_checker.h"
#include "fault/slot_lock.h"

static constexpr int WORKER_COUNT = 6;
static_assert(WORKER_COUNT < CHECKER_SLOT_COUNT, "the supervisor needs a slot too");

/* Memory that the supervisor and the workers share.  It is zeroed before each round. */
struct shared_state {
	struct exclusion_checker checker;
	atomic_bool quiescing; /* the round is ending, so workers finish their work and return */
	atomic_bool finished[WORKER_COUNT]; /* the worker's run_worker() has returned */
	atomic_long operation_count;
	alignas(8) uint64_t object[OBJECT_SIZE / 8];
	uint64_t state[4096]; /* see GET_STATE() */
};

struct workload {
	/* Initialize the objects before a round.  This may be null. */
	void (*set_up)(unsigned int flags);

	/* Run one worker for one round.  If the worker is killed, its replacement calls this. */
	void (*run_worker)(void);

	/* Called repeatedly while quiescing, until all workers finish.  This may be null. */
	void (*poll_quiescence)(void);

	/* Check the final state, after all workers have finished the round. */
	void (*verify)(void);

	const struct type *type;
	bool processes_only;
};

extern struct shared_state *shared;
extern const struct workload *workload;

/* The id of the worker in each slot.  A replacement stores its id before it starts to work. */
extern _Atomic aqs_thread_t *worker_ids;

extern const struct workload workload_mutex, workload_rwlock, workload_sync, workload_cond,
	workload_rwlock_cond, workload_sem, workload_undo, workload_latch, workload_barrier,
	workload_future, workload_queue, workload_park;

/* Return shared->state as a pointer to the workload's struct <name>_state. */
#define GET_STATE(name)                                                             \
	({                                                                          \
		static_assert(sizeof(struct name##_state) <= sizeof(shared->state), \
			      "shared_state.state is too small");                   \
		(struct name##_state *)shared->state;                               \
	})

enum attempt_mode {
	MODE_BLOCKING,
	MODE_TRY,
	MODE_TIMED
};

/* The parameters of one call to a blocking operation. */
struct attempt {
	enum attempt_mode mode;
	struct timespec deadline;
};

/* Half of the attempts block with no deadline, because only those reveal a lost wake-up. */
static inline struct attempt choose_attempt(void)
{
	int64_t deadline_ns = os_get_time_ns(CLOCK_MONOTONIC) +
			      random_below(2000U << random_below(10));

	return (struct attempt){
		.mode = random_one_in(2) ? MODE_BLOCKING : MODE_TRY + !random_one_in(4),
		.deadline = { deadline_ns / NS_PER_SEC, deadline_ns % NS_PER_SEC },
	};
}

/*
 * Return whether @rc is EBUSY, EINTR or ETIMEDOUT, and assert that the mode of @attempt allows it.
 */
static inline bool check_attempt_failed(const struct attempt *attempt, int rc)
{
	if (rc != EBUSY && rc != EINTR && rc != ETIMEDOUT)
		return false;
	MUST(attempt->mode == (rc == EBUSY ? MODE_TRY : MODE_TIMED));
	MUST(rc != ETIMEDOUT || os_is_deadline_reached(&attempt->deadline));
	return true;
}

/* Call the function that matches the mode of @attempt. */
#define ATTEMPT(attempt, blocking_fn, try_fn, timed_fn, ...)           \
	((attempt)->mode == MODE_BLOCKING ? blocking_fn(__VA_ARGS__) : \
	 (attempt)->mode == MODE_TRY	  ? try_fn(__VA_ARGS__) :      \
					    timed_fn(__VA_ARGS__, &(attempt)->deadline))

/* Spin for a short random time, or occasionally sleep, and count one operation. */
static inline void simulate_work(void)
{
	if (random_one_in(32))
		os_sleep_ns(random_below(100000));
	else
		for (volatile int i = random_below(200); i; i--)
			;
	shared->operation_count++;
}

#endif
