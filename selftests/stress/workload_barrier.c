// SPDX-License-Identifier: GPL-2.0-only
/* Workloads in which threads wait for each other: latches, barriers, futures and parking. */
#include "workload.h"

static constexpr int OBJECT_COUNT = 24;

/* Latches: every worker counts down and waits for each latch of an array, in order. */

struct latch_state {
	aqs_latch_t latches[OBJECT_COUNT];
	atomic_int next_index[WORKER_COUNT];
	atomic_bool joined[OBJECT_COUNT][WORKER_COUNT];
};

static void set_up_latch(unsigned int flags)
{
	struct latch_state *latch = GET_STATE(latch);

	for (int i = 0; i < OBJECT_COUNT; i++)
		MUST(!aqs_latch_init(&latch->latches[i], WORKER_COUNT));
}

static void count_down_and_wait(aqs_latch_t *object, atomic_bool *joined)
{
	struct attempt attempt;
	int rc;

	/* If this slot's previous worker joined, it counted down or its death broke the latch. */
	if (!joined[current_slot]) {
		rc = aqs_latch_join(object);
		MUST(!rc || rc == EPIPE);
		joined[current_slot] = true;
		simulate_work();
		rc = aqs_latch_count_down(object);
		MUST(!rc || rc == EPIPE);
	}
	do {
		attempt = choose_attempt();
		rc = ATTEMPT(&attempt, aqs_latch_wait, aqs_latch_trywait, aqs_latch_wait_until,
			     object);
	} while (check_attempt_failed(&attempt, rc));

	MUST(!rc || (rc == EPIPE && shared->checker.death_count));
	for (int i = 0; !rc && i < WORKER_COUNT; i++)
		MUST(joined[i]);
}

static void run_latch_worker(void)
{
	struct latch_state *latch = GET_STATE(latch);

	for (int i = latch->next_index[current_slot]; i < OBJECT_COUNT;
	     latch->next_index[current_slot] = ++i)
		count_down_and_wait(&latch->latches[i], latch->joined[i]);
}

static void verify_latch(void)
{
	struct latch_state *latch = GET_STATE(latch);
	int broken_count = 0;

	for (int i = 0; i < OBJECT_COUNT; i++) {
		int rc = aqs_latch_trywait(&latch->latches[i]);

		MUST(rc == (aqs_latch_count(&latch->latches[i]) ? EPIPE : 0));
		broken_count += rc == EPIPE;
	}
	MUST(broken_count <= shared->checker.death_count);
}

const struct workload workload_latch = {
	.set_up = set_up_latch,
	.run_worker = run_latch_worker,
	.verify = verify_latch,
};

/* Barrier: workers mend it after each break, and finish when it trips while quiescing. */

struct barrier_state {
	aqs_barrier_t object;
	atomic_bool arrived[WORKER_COUNT];
	atomic_uint action_count;
	atomic_uint broken_action_count; /* actions during which the round broke */
	atomic_uint index_mask; /* a bit for each arrival index returned since the last trip */
	atomic_bool finished;
};

static void set_up_barrier(unsigned int flags)
{
	struct barrier_state *barrier = GET_STATE(barrier);

	MUST(!aqs_barrier_init(&barrier->object, WORKER_COUNT));
}

/* What the action of one wait observed. */
struct action_record {
	struct barrier_state *barrier;
	bool has_run;
	int arrival_count;
};

static int run_barrier_action(void *arg)
{
	struct action_record *record = arg;
	struct barrier_state *barrier = record->barrier;

	record->has_run = true;
	for (int i = 0; i < WORKER_COUNT; i++)
		record->arrival_count += barrier->arrived[i];
	barrier->index_mask = 0;
	barrier->action_count++;
	barrier->finished = shared->quiescing;
	simulate_work();
	return 0;
}

static void wait_at_barrier(struct barrier_state *barrier)
{
	struct attempt attempt = choose_attempt();
	unsigned int action_count = barrier->action_count;
	struct action_record record = { .barrier = barrier };
	aqs_barrier_t *object = &barrier->object;
	int32_t index;
	int rc;

	barrier->arrived[current_slot] = true;
	if (attempt.mode == MODE_TIMED && !shared->quiescing && random_one_in(8))
		rc = aqs_barrier_wait_action_until(object, &index, run_barrier_action, &record,
						   &attempt.deadline);
	else
		rc = aqs_barrier_wait_action(object, &index, run_barrier_action, &record);
	barrier->arrived[current_slot] = false;

	if (rc) {
		MUST(rc == EPIPE || check_attempt_failed(&attempt, rc));
		barrier->broken_action_count += record.has_run;
		MUST(!aqs_barrier_mend(object));
		return;
	}
	MUST(!record.has_run || record.arrival_count == WORKER_COUNT);
	MUST(barrier->action_count != action_count && index >= 0 && index < WORKER_COUNT);
	MUST(!(atomic_fetch_or(&barrier->index_mask, 1U << index) & 1U << index));
}

static void run_barrier_worker(void)
{
	bool is_member = random_one_in(2);
	struct barrier_state *barrier = GET_STATE(barrier);

	MUST(!is_member || !aqs_barrier_join(&barrier->object));
	while (!barrier->finished)
		wait_at_barrier(barrier);
	/* Release any replacement worker that arrived after the last trip. */
	MUST(!aqs_barrier_break(&barrier->object));
	MUST(!is_member || !aqs_barrier_leave(&barrier->object));
}

static void verify_barrier(void)
{
	struct barrier_state *barrier = GET_STATE(barrier);
	unsigned int waiter_count = 1, round_count = aqs_barrier_round(&barrier->object);

	MUST(!aqs_barrier_waiters(&barrier->object, &waiter_count) && !waiter_count);
	MUST(barrier->action_count - barrier->broken_action_count - round_count <=
	     shared->checker.death_count);
	MUST(!aqs_barrier_mend(&barrier->object) && !aqs_barrier_status(&barrier->object));
}

const struct workload workload_barrier = {
	.set_up = set_up_barrier,
	.run_worker = run_barrier_worker,
	.verify = verify_barrier,
};

/* Futures: the workers race to run each future of an array, and must all see the same outcome. */

static constexpr uint64_t CANCELLED = UINT64_MAX;

struct job {
	_Atomic uint64_t outcome;
	aqs_future_t object;
	atomic_int run_count;
};

struct future_state {
	struct job jobs[OBJECT_COUNT];
	atomic_int next_index[WORKER_COUNT];
};

static int run_future_task(void *arg, uint64_t *value)
{
	struct job *job = arg;
	int previous_runs = job->run_count++;

	MUST(previous_runs <= shared->checker.death_count);
	simulate_work();
	*value = 1 + previous_runs;
	return 0;
}

/* Check that @rc and @value are valid, and equal to the first outcome that was seen for @job. */
static void check_outcome(struct job *job, int rc, uint64_t value)
{
	uint64_t first_outcome = 0;

	MUST(rc == ECANCELED || (!rc && value && value <= job->run_count));
	value = rc ? CANCELLED : value;
	MUST(atomic_compare_exchange_strong(&job->outcome, &first_outcome, value) ||
	     first_outcome == value);
}

static void run_and_get_future(struct job *job)
{
	struct attempt attempt;
	uint64_t value = 0;
	int rc = EPIPE;

	do {
		if (rc == EPIPE) {
			rc = aqs_future_run(&job->object, run_future_task, job);
			MUST(!rc || rc == EBUSY || rc == EALREADY || rc == ECANCELED);
		}
		if (random_one_in(32)) {
			rc = aqs_future_cancel(&job->object, random_one_in(2));
			MUST(!rc || rc == EALREADY);
		}
		attempt = choose_attempt();
		rc = ATTEMPT(&attempt, aqs_future_get, aqs_future_tryget, aqs_future_get_until,
			     &job->object, &value);
		MUST(rc != EPIPE || shared->checker.death_count);
	} while (rc == EPIPE || check_attempt_failed(&attempt, rc));
	check_outcome(job, rc, value);
}

static void run_future_worker(void)
{
	struct future_state *future = GET_STATE(future);

	for (int i = future->next_index[current_slot]; i < OBJECT_COUNT;
	     future->next_index[current_slot] = ++i)
		run_and_get_future(&future->jobs[i]);
}

static void verify_future(void)
{
	struct future_state *future = GET_STATE(future);

	for (struct job *job = future->jobs; job < future->jobs + OBJECT_COUNT; job++) {
		uint64_t value = 0;
		int rc = aqs_future_tryget(&job->object, &value);

		check_outcome(job, rc, value);
	}
}

const struct workload workload_future = {
	.run_worker = run_future_worker,
	.verify = verify_future,
};

/* Parking: the workers pass a token around a ring. */

struct park_state {
	atomic_int holder; /* the slot that has the token, or WORKER_COUNT at the end */
};

static void unpark_worker(int slot)
{
	int rc = aqs_unpark(worker_ids[slot]);

	MUST(!rc || rc == ESRCH);
}

static void run_park_worker(void)
{
	int holder, next_slot = (current_slot + 1) % WORKER_COUNT;
	struct park_state *park = GET_STATE(park);

	unpark_worker(next_slot); /* this slot's previous worker may have died before doing so */
	while ((holder = park->holder) != WORKER_COUNT) {
		struct attempt attempt = choose_attempt();
		int rc;

		if (holder == current_slot) {
			simulate_work();
			park->holder = shared->quiescing ? WORKER_COUNT : next_slot;
			unpark_worker(next_slot);
			continue;
		}
		rc = aqs_park(attempt.mode == MODE_TIMED ? &attempt.deadline : nullptr);
		MUST(!rc ||
		     (rc == EINTR ? aqs_clear_interrupt() : check_attempt_failed(&attempt, rc)));
	}
	unpark_worker(next_slot);
}

static void verify_park(void)
{
	struct park_state *park = GET_STATE(park);

	MUST(park->holder == WORKER_COUNT);
}

const struct workload workload_park = {
	.run_worker = run_park_worker,
	.verify = verify_park,
};
