// SPDX-License-Identifier: GPL-2.0-only
/* Workloads that acquire and release a lock or a semaphore permit. */
#include <inttypes.h>

#include "loops.h"
#include "workloads.h"

static void solo_setup(struct run *run)
{
	MUST_SUCCEED(run->impl->init(alloc_state(run, sizeof(struct object)), 1, false));
}

static void solo_work(struct worker *worker)
{
	worker->run->impl->solo(worker);
}

const struct workload solo_workload = {
	.setup = solo_setup,
	.work = solo_work,
	.rate_pass_only = true,
};

/* Run the solo loop on a lock that the worker already holds. */
static void reentry_work(struct worker *worker)
{
	const struct implementation *impl = worker->run->impl;

	MUST_SUCCEED((impl->acquire_shared ?: impl->acquire)(worker->run->state));
	impl->solo(worker);
	MUST_SUCCEED((impl->release_shared ?: impl->release)(worker->run->state));
}

/* Check that no hold of @lock outlived the workers. */
static void check_released(const struct run *run, void *lock)
{
	MUST_SUCCEED(run->impl->try_acquire(lock));
	MUST_SUCCEED(run->impl->release(lock));
}

static void reentry_check(const struct run *run)
{
	check_released(run, run->state);
}

const struct workload reentry_workload = {
	.setup = solo_setup,
	.work = reentry_work,
	.check = reentry_check,
	.rate_pass_only = true,
};

static void lock_setup(struct run *run)
{
	const size_t locks = run->bench_case->locks ?: 1, words = get_slot_words(run->impl);
	uint64_t *slots = alloc_state(run, locks * words * sizeof(*slots));

	for (size_t i = 0; i < locks; i++)
		MUST_SUCCEED(run->impl->init(&slots[i * words + 1], 1, run->bench_case->processes));
}

static void lock_work(struct worker *worker)
{
	worker->run->impl->contend(worker);
}

static void lock_check(const struct run *run)
{
	const size_t locks = run->bench_case->locks ?: 1, words = get_slot_words(run->impl);
	const uint64_t *slots = run->state;
	uint64_t expected = 0, actual = 0;

	for (unsigned int i = 0; i < run->bench_case->workers; i++)
		expected += run->workers[i].check_value;
	for (size_t i = 0; i < locks; i++)
		actual += slots[i * words];
	if (actual != expected)
		fail_sample("expected a counter total of %" PRIu64 ", got %" PRIu64, expected,
			    actual);
}

const struct workload lock_workload = {
	.setup = lock_setup,
	.work = lock_work,
	.check = lock_check,
};

static void read_all_work(struct worker *worker)
{
	worker->run->impl->read_all(worker);
}

static void read_all_check(const struct run *run)
{
	for (size_t i = 0; i < run->bench_case->locks; i++)
		check_released(run, (uint64_t *)run->state + i * get_slot_words(run->impl) + 1);
}

const struct workload read_all_workload = {
	.setup = lock_setup,
	.work = read_all_work,
	.check = read_all_check,
	.rate_pass_only = true,
};

static void lock_pair_work(struct worker *worker)
{
	worker->run->impl->lock_pair(worker);
}

const struct workload lock_pair_workload = {
	.setup = lock_setup,
	.work = lock_pair_work,
	.check = lock_check,
};

static void *lock_once(void *arg)
{
	struct worker *worker = arg;

	write_slot(worker->run->impl, worker, worker->run->state, 0);
	return nullptr;
}

/* An operation creates a thread that locks and unlocks once, and joins it. */
static void new_thread_work(struct worker *worker)
{
	while (!is_stopping(worker->run)) {
		pthread_t thread;

		MUST_SUCCEED(pthread_create(&thread, nullptr, lock_once, worker));
		MUST_SUCCEED(pthread_join(thread, nullptr));
		count_ops(worker, 1);
	}
}

const struct workload new_thread_workload = {
	.setup = lock_setup,
	.work = new_thread_work,
	.check = lock_check,
};

struct pool {
	struct object object;
	unsigned int holder_count;
};

static void pool_setup(struct run *run)
{
	struct pool *pool = alloc_state(run, sizeof(*pool));

	MUST_SUCCEED(run->impl->init(&pool->object, run->bench_case->permits ?: 1,
				     run->bench_case->processes));
}

static void pool_acquire(struct worker *worker)
{
	struct pool *pool = worker->run->state;
	uint64_t begin = wait_begin(worker);

	MUST_SUCCEED(worker->run->impl->acquire(&pool->object));
	wait_end(worker, begin);
	if (__atomic_add_fetch(&pool->holder_count, 1, __ATOMIC_RELAXED) >
	    (worker->run->bench_case->permits ?: 1))
		fail_sample("the number of holders exceeds the number of permits");
}

static void pool_release(struct worker *worker)
{
	struct pool *pool = worker->run->state;

	__atomic_sub_fetch(&pool->holder_count, 1, __ATOMIC_RELAXED);
	MUST_SUCCEED(worker->run->impl->release(&pool->object));
	count_ops(worker, 1);
}

static void permits_work(struct worker *worker)
{
	while (!is_stopping(worker->run)) {
		pool_acquire(worker);
		spin_for(worker->run->hold);
		pool_release(worker);
		spin_for(random_below(&worker->random, 2 * worker->run->gap + 1));
	}
}

const struct workload permits_workload = {
	.setup = pool_setup,
	.work = permits_work,
};

/* Worker 0 holds the lock and sleeps for the whole sample, while the others wait for it. */
static void idle_prepare(struct worker *worker)
{
	if (!worker->id)
		pool_acquire(worker);
}

static void idle_work(struct worker *worker)
{
	if (worker->id)
		pool_acquire(worker);
	while (!is_stopping(worker->run))
		sleep_ns(100 * NSEC_PER_MSEC);
	pool_release(worker);
}

const struct workload idle_workload = {
	.setup = pool_setup,
	.prepare = idle_prepare,
	.work = idle_work,
};
