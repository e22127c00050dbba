// SPDX-License-Identifier: GPL-2.0-only
/* Workloads in which threads acquire and release something: locks, conditions and permits. */
#include "workload.h"

static constexpr int PERMIT_COUNT = 4;
static constexpr int TOKEN_COUNT = 2;

static void verify_no_waiters(void)
{
	unsigned int waiter_count = 1;

	MUST(!workload->type->count_waiters(shared->object, &waiter_count) && !waiter_count);
}

/* Locks */

struct lock_state {
	unsigned int reads_per_write;
};

static void set_up_lock(unsigned int flags)
{
	struct lock_state *lock = GET_STATE(lock);

	/* The highest ratio leaves enough reads between writes to enable the reader bias. */
	lock->reads_per_write = (const unsigned int[]){ 2, 30, 1500 }[random_below(3)];
	MUST(!workload->type->init(shared->object, flags));
}

static void run_critical_section(const struct type *lock_type, int rc)
{
	checker_enter(&shared->checker, current_slot, lock_type, shared->object, rc);
	if (lock_type->get_hold_count && random_one_in(8)) {
		MUST(AQS_HELD(lock_type->acquire(shared->object)));
		MUST(lock_type->get_hold_count(shared->object) == 2);
		MUST(!lock_type->release(shared->object));
	}
	simulate_work();
	checker_leave(&shared->checker, current_slot, lock_type);
}

static void attempt_lock_cycle(const struct type *lock_type)
{
	struct attempt attempt = choose_attempt();
	int rc = ATTEMPT(&attempt, lock_type->acquire, lock_type->try_acquire,
			 lock_type->acquire_until, shared->object);
	bool downgrade = lock_type->reader && random_one_in(4);

	if (check_attempt_failed(&attempt, rc))
		return;
	run_critical_section(lock_type, rc);
	if (downgrade)
		MUST(!lock_type->reader->acquire(shared->object));
	MUST(!lock_type->release(shared->object));
	if (downgrade) {
		run_critical_section(lock_type->reader, 0);
		MUST(!lock_type->reader->release(shared->object));
	}
}

static void run_lock_worker(void)
{
	const struct type *lock_type = workload->type;
	struct lock_state *lock = GET_STATE(lock);

	if (lock_type == &type_slot_lock)
		slot_lock_recover(shared->object, current_slot);
	while (!shared->quiescing)
		attempt_lock_cycle(lock_type->reader && !random_one_in(lock->reads_per_write) ?
					   lock_type->reader :
					   lock_type);
}

static void verify_lock(void)
{
	verify_no_waiters();
	run_critical_section(workload->type, workload->type->try_acquire(shared->object));
	MUST(!workload->type->release(shared->object));
}

const struct workload workload_mutex = {
	.set_up = set_up_lock,
	.run_worker = run_lock_worker,
	.verify = verify_lock,
	.type = &type_mutex,
};

const struct workload workload_rwlock = {
	.set_up = set_up_lock,
	.run_worker = run_lock_worker,
	.verify = verify_lock,
	.type = &type_wrlock,
};

const struct workload workload_sync = {
	.set_up = set_up_lock,
	.run_worker = run_lock_worker,
	.verify = verify_lock,
	.type = &type_slot_lock,
};

/* Conditions: the workers compete for a few tokens, and signal once for each that they return. */

struct cond_state {
	aqs_cond_t returned;
	volatile bool has_token[WORKER_COUNT];
};

static int count_taken_tokens(void)
{
	struct cond_state *cond = GET_STATE(cond);
	int count = 0;

	for (int i = 0; i < WORKER_COUNT; i++)
		count += cond->has_token[i];
	return count;
}

static void enter_cond_lock(int rc)
{
	MUST(AQS_HELD(rc));
	MUST(checker_add_weight(&shared->checker, current_slot, 1) == 1);
	if (rc)
		MUST(shared->checker.death_count &&
		     !workload->type->mark_consistent(shared->object));
}

static void release_cond_lock(void)
{
	checker_remove_weight(&shared->checker, current_slot);
	MUST(!workload->type->release(shared->object));
}

static void take_token(void)
{
	const struct type *lock_type = workload->type;
	struct cond_state *cond = GET_STATE(cond);

	enter_cond_lock(lock_type->acquire(shared->object));
	while (count_taken_tokens() == TOKEN_COUNT) {
		struct attempt attempt = choose_attempt();
		int rc;

		checker_remove_weight(&shared->checker, current_slot);
		if (attempt.mode == MODE_TIMED)
			rc = lock_type->cond_wait_until(&cond->returned, shared->object,
							&attempt.deadline);
		else
			rc = lock_type->cond_wait(&cond->returned, shared->object);
		enter_cond_lock(check_attempt_failed(&attempt, rc) ? 0 : rc);
	}
	cond->has_token[current_slot] = true;
	MUST(count_taken_tokens() <= TOKEN_COUNT);
	release_cond_lock();
}

static void return_token(void)
{
	struct cond_state *cond = GET_STATE(cond);

	enter_cond_lock(workload->type->acquire(shared->object));
	cond->has_token[current_slot] = false;
	MUST(!(random_one_in(16) ? aqs_cond_broadcast : aqs_cond_signal)(&cond->returned));
	release_cond_lock();
}

static void run_cond_worker(void)
{
	struct cond_state *cond = GET_STATE(cond);

	if (cond->has_token[current_slot])
		return_token();
	while (!shared->quiescing) {
		take_token();
		simulate_work();
		return_token();
	}
}

static void verify_cond(void)
{
	unsigned int waiter_count = 1;
	struct cond_state *cond = GET_STATE(cond);

	MUST(!count_taken_tokens());
	MUST(!aqs_cond_waiters(&cond->returned, &waiter_count) && !waiter_count);
	verify_lock();
}

static void set_up_cond(unsigned int flags)
{
	MUST(!workload->type->init(shared->object, flags));
}

const struct workload workload_cond = {
	.set_up = set_up_cond,
	.run_worker = run_cond_worker,
	.verify = verify_cond,
	.type = &type_mutex,
};

const struct workload workload_rwlock_cond = {
	.set_up = set_up_cond,
	.run_worker = run_cond_worker,
	.verify = verify_cond,
	.type = &type_wrlock,
};

/*
 * Semaphores.  Without AQS_UNDO, a killed worker may or may not have held the permits that it
 * requested.  Its replacement releases them, and counts them as indeterminate.
 */

struct sem_state {
	atomic_int requested[WORKER_COUNT];
	atomic_int indeterminate_count;
};

static bool is_undoable(void)
{
	return workload->type == &type_undo;
}

static void set_up_sem(unsigned int flags)
{
	MUST(!aqs_sem_init((aqs_sem_t *)shared->object, PERMIT_COUNT,
			   is_undoable() ? flags | AQS_UNDO : flags));
}

static void run_sem_worker(void)
{
	aqs_sem_t *object = (aqs_sem_t *)shared->object;
	struct sem_state *sem = GET_STATE(sem);

	if (!is_undoable() && sem->requested[current_slot]) {
		sem->indeterminate_count += sem->requested[current_slot];
		MUST(!aqs_sem_release(object, sem->requested[current_slot]));
	}
	for (sem->requested[current_slot] = 0; !shared->quiescing;
	     sem->requested[current_slot] = 0) {
		struct attempt attempt = choose_attempt();
		int count = 1 + random_below(PERMIT_COUNT), held_count, rc;

		sem->requested[current_slot] = count;
		rc = ATTEMPT(&attempt, aqs_sem_acquire, aqs_sem_tryacquire, aqs_sem_acquire_until,
			     object, count);
		if (check_attempt_failed(&attempt, rc))
			continue;
		MUST(!rc);
		held_count = checker_add_weight(&shared->checker, current_slot, count);
		MUST(held_count <= PERMIT_COUNT + sem->indeterminate_count);
		simulate_work();
		checker_remove_weight(&shared->checker, current_slot);
		MUST(!aqs_sem_release(object, count));
	}
}

static void verify_sem(void)
{
	int32_t available;
	struct sem_state *sem = GET_STATE(sem);

	verify_no_waiters();
	MUST(!aqs_sem_available((aqs_sem_t *)shared->object, &available));
	MUST(available >= PERMIT_COUNT && available <= PERMIT_COUNT + sem->indeterminate_count);
}

const struct workload workload_sem = {
	.set_up = set_up_sem,
	.run_worker = run_sem_worker,
	.verify = verify_sem,
	.type = &type_sem,
};

const struct workload workload_undo = {
	.set_up = set_up_sem,
	.run_worker = run_sem_worker,
	.verify = verify_sem,
	.type = &type_undo,
	.processes_only = true,
};
