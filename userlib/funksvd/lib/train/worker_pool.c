// SPDX-License-Identifier: MIT
/* The coordinator's side of the protocol in worker_pool.h. */
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker_pool.h"

#define MAX_CRASHES 100

static void *run_thread(void *worker)
{
	fsvd_worker_run(worker);
	return nullptr;
}

/* Fork a worker process and return its wait status, or -1 with errno set. */
static int run_process(struct fsvd_worker *worker)
{
	pid_t parent = getpid(), pid = fork();
	int status;

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() == parent)
			fsvd_worker_run(worker);
		_exit(0);
	}
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return -1;
	return status;
}

/* Restart one worker process whenever a signal kills it, for up to MAX_CRASHES crashes. */
static void *supervise_process(void *arg)
{
	struct fsvd_worker *worker = arg;
	struct fsvd_worker_pool *pool = worker->pool;
	int crashes = 0;

	while (!atomic_load(&pool->error)) {
		int status = run_process(worker);

		if (status < 0) {
			fsvd_pool_stop(pool, errno);
		} else if (!WIFSIGNALED(status)) {
			fsvd_pool_stop(pool, ECHILD);
		} else if (WTERMSIG(status) != SIGKILL && ++crashes > MAX_CRASHES) {
			atomic_store(&pool->fatal_signal, WTERMSIG(status));
			fsvd_pool_stop(pool, ECHILD);
		} else {
			atomic_fetch_add(&pool->deaths, 1);
		}
	}
	return nullptr;
}

int fsvd_pool_new(struct fsvd_worker_pool **result, const struct funksvd_options *options,
		  const struct fsvd_grid *grid, const struct funksvd_model *model)
{
	bool locked = options->lock != FUNKSVD_LOCK_NONE && options->granularity != FUNKSVD_BLOCK;
	enum fsvd_sharing sharing = options->processes ? FSVD_SHARED : FSVD_PRIVATE;
	struct fsvd_worker_pool *pool;

	pool = fsvd_map(1, sizeof(*pool) + options->workers * sizeof(*pool->workers), sharing);
	*result = pool;
	if (!pool)
		return fsvd_fail_no_memory();
	pool->options = options;
	pool->sync = options->lock == FUNKSVD_LOCK_AQS ? &fsvd_sync_aqs : &fsvd_sync_pthread;
	pool->grid = grid;
	pool->model = model;
	pool->task_count = grid->stripes * grid->stripes;
	pool->tasks = fsvd_map(pool->task_count, sizeof(*pool->tasks), sharing);
	for_each_side(side) {
		uint32_t rows = model->ids[side].count;

		pool->row_states[side] = fsvd_map(rows, sizeof(struct fsvd_row_state), sharing);
		if (locked)
			pool->mutexes[side] = fsvd_map(rows, pool->sync->mutex_size, sharing);
		if (!pool->tasks || !pool->row_states[side] || (locked && !pool->mutexes[side]))
			return fsvd_fail_no_memory();
	}
	return pool->sync->sem_init(&pool->epoch_start);
}

static int start_workers(struct fsvd_worker_pool *pool)
{
	for (; pool->started < pool->options->workers; pool->started++) {
		struct fsvd_worker *worker = &pool->workers[pool->started];
		int err;

		worker->pool = pool;
		err = pthread_create(&worker->thread, nullptr,
				     pool->options->processes ? supervise_process : run_thread,
				     worker);
		if (err)
			return err;
	}
	return 0;
}

static int resume_workers(struct fsvd_worker_pool *pool)
{
	pool->paused = false;
	return pool->sync->write_unlock(&pool->epoch_lock) ?:
		       pool->sync->release(&pool->epoch_start, (int)pool->started);
}

static int reset_tasks(struct fsvd_worker_pool *pool)
{
	int err = 0;

	for (uint32_t task = 0; task < pool->task_count && !err; task++) {
		pool->tasks[task].started_before = false;
		err = pool->sync->reset(&pool->tasks[task].future);
	}
	return err;
}

static int add_loss(struct fsvd_worker_pool *pool, uint32_t task, double *sum)
{
	const volatile sig_atomic_t *cancel = pool->options->cancel;
	union {
		uint64_t bits;
		double sum;
	} loss;
	int err;

	do {
		if (cancel && *cancel)
			return EINTR;
		if (atomic_load(&pool->error))
			return ECANCELED;
		err = pool->sync->get(&pool->tasks[task].future, &loss.bits, FSVD_POLL_MS);
		/* The claimant died. A new claim wakes no waiter, so poll. */
		if (err == EPIPE)
			usleep(1000);
	} while (err == ETIMEDOUT || err == EPIPE);
	if (!err)
		*sum += loss.sum;
	return err;
}

int fsvd_pool_run_epoch(struct fsvd_worker_pool *pool, double *loss)
{
	int err = pool->started ? reset_tasks(pool) ?: resume_workers(pool) : start_workers(pool);

	/* Wait for the last task first, so that the coordinator sleeps for most of the epoch. */
	*loss = 0;
	for (uint32_t task = pool->task_count; task-- && !err;)
		err = add_loss(pool, task, loss);
	if (!err)
		err = pool->sync->write_lock(&pool->epoch_lock);
	pool->paused |= !err;
	if (!err)
		return 0;

	fsvd_pool_stop(pool, err);
	err = atomic_load(&pool->error);
	if (err == EINTR)
		return fsvd_fail(err, "interrupted");
	if (atomic_load(&pool->fatal_signal))
		return fsvd_fail(err, "a worker process crashed repeatedly: %s",
				 strsignal(atomic_load(&pool->fatal_signal)));
	return fsvd_fail(err, "cannot run the workers: %s", strerror(err));
}

void fsvd_pool_get_statistics(const struct fsvd_worker_pool *pool,
			      struct funksvd_progress *progress)
{
	memset(&progress->locks, 0, sizeof(progress->locks));
	for (uint32_t i = 0; i < pool->started; i++) {
		const struct fsvd_worker *worker = &pool->workers[i];

		progress->locks.acquired += worker->acquired;
		progress->locks.contended += worker->contended;
		progress->locks.recovered += worker->recovered;
		progress->locks.blocks_recovered += worker->blocks_recovered;
		progress->locks.wait_seconds += worker->wait_seconds;
	}
	progress->deaths = atomic_load(&pool->deaths);
}

void fsvd_pool_free(struct fsvd_worker_pool *pool)
{
	if (!pool)
		return;
	fsvd_pool_stop(pool, ECANCELED);
	if (pool->paused)
		resume_workers(pool);
	else if (pool->started)
		pool->sync->release(&pool->epoch_start, (int)pool->started);
	while (pool->started)
		pthread_join(pool->workers[--pool->started].thread, nullptr);

	for_each_side(side) {
		fsvd_unmap(pool->row_states[side]);
		fsvd_unmap(pool->mutexes[side]);
	}
	fsvd_unmap(pool->tasks);
	fsvd_unmap(pool);
}
