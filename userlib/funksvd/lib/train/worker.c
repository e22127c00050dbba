// SPDX-License-Identifier: MIT
/* A worker's side of the protocol in worker_pool.h. */
#include "worker_pool.h"

static int run_task(struct fsvd_worker *worker, uint32_t task);

int fsvd_pool_stop(struct fsvd_worker_pool *pool, int err)
{
	int no_error = 0;

	atomic_compare_exchange_strong(&pool->error, &no_error, err);
	return err;
}

static int lock_and_count(struct fsvd_worker *worker, void *mutex)
{
	const struct fsvd_sync *sync = worker->pool->sync;
	int err = sync->trylock(mutex);

	if (err == EBUSY) {
		double start = fsvd_get_seconds();

		err = sync->lock(mutex);
		worker->contended++;
		worker->wait_seconds += fsvd_get_seconds() - start;
	}
	worker->acquired++;
	if (err == EOWNERDEAD) {
		worker->recovered++;
		err = sync->consistent(mutex);
	}
	return err;
}

static void handle_kill_request(struct fsvd_worker_pool *pool)
{
	if (atomic_load_explicit(&pool->kill_request, memory_order_relaxed) &&
	    atomic_exchange(&pool->kill_request, false))
		raise(SIGKILL);
}

/* Apply one update under the global lock, or under the user's lock and then the item's. */
static int update_locked(struct fsvd_worker *worker, const struct fsvd_span *span,
			 const uint32_t first_row[2], const struct fsvd_entry *entry, double *loss)
{
	struct fsvd_worker_pool *pool = worker->pool;
	const struct fsvd_sync *sync = pool->sync;
	void *mutexes[2] = { pool->mutexes[0] };
	int count = 1, locked_count = 0, err = 0;

	if (pool->options->granularity == FUNKSVD_ROW) {
		count = 2;
		for_each_side(side)
			mutexes[side] = pool->mutexes[side] +
					(first_row[side] + entry->row[side]) * sync->mutex_size;
	}
	while (locked_count < count && !err) {
		err = lock_and_count(worker, mutexes[locked_count]);
		locked_count += !err;
	}
	if (!err) {
		*loss += pool->model->kernel->update(span, entry, 1);
		handle_kill_request(pool);
	}
	while (locked_count)
		sync->unlock(mutexes[--locked_count]);
	return err;
}

static int update_block(struct fsvd_worker *worker, const uint32_t stripe[2], double *loss)
{
	struct fsvd_worker_pool *pool = worker->pool;
	const struct funksvd_model *model = pool->model;
	const struct fsvd_grid *grid = pool->grid;
	const struct fsvd_block *block = &grid->blocks[stripe[0] * grid->stripes + stripe[1]];
	uint32_t end = pool->includes_validation ? block->end : block->validation_begin,
		 first_row[2];
	struct fsvd_span span = { .stride = model->stride, .bias_form = model->bias_form };
	int err = 0;

	for_each_side(side) {
		first_row[side] = grid->edges[side][stripe[side]];
		span.vectors[side] = fsvd_get_vector(model, side, first_row[side]);
		span.row_states[side] = pool->row_states[side] + first_row[side];
	}
	if (pool->mutexes[0]) {
		for (uint32_t n = block->begin; n < end && !err; n++)
			err = update_locked(worker, &span, first_row, &grid->entries[n], loss);
	} else {
		*loss = model->kernel->update(&span, grid->entries + block->begin,
					      end - block->begin);
		handle_kill_request(pool);
	}
	return err;
}

/* Wait until @task is complete, and run it if its claimant has died. */
static int wait_for_task(struct fsvd_worker *worker, uint32_t task)
{
	struct fsvd_worker_pool *pool = worker->pool;
	union fsvd_future *future = &pool->tasks[task].future;
	uint64_t loss;
	int err = pool->sync->try_get(future, &loss);
	double start;

	worker->acquired++;
	if (!err)
		return 0;
	worker->contended++;
	start = fsvd_get_seconds();
	while (err == EBUSY || err == ETIMEDOUT || err == EINTR || err == EPIPE) {
		err = err == EPIPE ? run_task(worker, task) : atomic_load(&pool->error);
		if (!err)
			err = pool->sync->get(future, &loss, FSVD_POLL_MS);
	}
	worker->wait_seconds += fsvd_get_seconds() - start;
	return err;
}

/*
 * Tasks are ordered in rounds of one task per user stripe. With block granularity a round is a
 * diagonal of the grid, so its blocks are independent. A block depends on two blocks of the
 * previous round: the one in the same user stripe, and the one in the next user stripe, which used
 * the same item stripe. The row and global granularities exist to measure contention, so their
 * round is a column of the grid.
 */
static int run_task(struct fsvd_worker *worker, uint32_t index)
{
	struct fsvd_worker_pool *pool = worker->pool;
	struct fsvd_task *task = &pool->tasks[index];
	uint32_t stripes = pool->grid->stripes, round = index / stripes;
	uint32_t stripe[2] = { index % stripes, round };
	union {
		double sum;
		uint64_t bits;
	} loss = { 0 };
	int err = pool->sync->claim(&task->future);

	if (err)
		return err == EBUSY || err == EALREADY ? 0 : err;
	worker->blocks_recovered += task->started_before;
	task->started_before = true;

	if (!pool->mutexes[0])
		stripe[1] = (stripe[0] + round) % stripes;
	if (!pool->mutexes[0] && pool->options->lock != FUNKSVD_LOCK_NONE && round)
		err = wait_for_task(worker, index - stripes) ?:
			      wait_for_task(worker,
					    (round - 1) * stripes + (stripe[0] + 1) % stripes);
	if (!err)
		err = update_block(worker, stripe, &loss.sum);
	return err ?: pool->sync->complete(&task->future, loss.bits);
}

static int run_all_tasks(struct fsvd_worker *worker)
{
	struct fsvd_worker_pool *pool = worker->pool;
	int err = pool->sync->read_lock(&pool->epoch_lock);

	if (err)
		return err;
	for (uint32_t task = 0; task < pool->task_count && !err; task++)
		err = atomic_load(&pool->error) ?: run_task(worker, task);
	pool->sync->read_unlock(&pool->epoch_lock);
	return err;
}

void fsvd_worker_run(struct fsvd_worker *worker)
{
	struct fsvd_worker_pool *pool = worker->pool;
	int err = 0;

	fsvd_flush_denormals();
	while (!err)
		err = run_all_tasks(worker) ?: pool->sync->acquire(&pool->epoch_start);
	fsvd_pool_stop(pool, err);
}
