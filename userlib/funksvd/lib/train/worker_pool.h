/* SPDX-License-Identifier: MIT */
/*
 * The worker pool, and the protocol that distributes an epoch among the workers.
 *
 * Each block has a future whose value is the block's loss. All workers iterate over the blocks in
 * the same order and update those that they can claim. With block granularity a worker first waits
 * for the two earlier blocks that share its stripes. Every row therefore receives the same updates
 * in the same order, regardless of the worker count.
 *
 * Workers hold the read side of @epoch_lock while they iterate. The coordinator, which is the
 * thread that called funksvd_train(), holds the write side between epochs while it validates the
 * model and resets the futures. It starts the next epoch by releasing one permit of @epoch_start
 * per worker.
 *
 * A worker process may die at any instruction, and no data needs repair:
 *  - A partial update is a smaller SGD step, and a restarted block repeats some steps.
 *  - The next acquirer of its mutexes gets EOWNERDEAD, and its read hold is dropped.
 *  - Its future returns EPIPE, and a worker that needs that block claims and updates it.
 *  - Its replacement iterates once without a permit, in case the dead worker consumed one.
 */
#ifndef FSVD_WORKER_POOL_H
#define FSVD_WORKER_POOL_H

#include <stdatomic.h>

#include "grid.h"
#include "../base/sync.h"

struct fsvd_task {
	union fsvd_future future;
	bool started_before; /* protected by the claim on @future */
} __aligned(CACHE_LINE);

/*
 * One worker, or its replacement, writes the counters. The coordinator reads them between epochs.
 */
struct fsvd_worker {
	struct fsvd_worker_pool *pool;
	pthread_t thread; /* the worker, or the supervisor of its process */
	uint64_t acquired, contended, recovered, blocks_recovered;
	double wait_seconds;
} __aligned(CACHE_LINE);

/* With worker processes, this structure and everything that workers write are in shared memory. */
struct fsvd_worker_pool {
	const struct funksvd_options *options;
	const struct fsvd_sync *sync;
	const struct fsvd_grid *grid;
	const struct funksvd_model *model;
	struct fsvd_row_state *row_states[2];
	char *mutexes[2]; /* one per row; the first is also the global lock */
	struct fsvd_task *tasks;
	uint32_t task_count, started;

	/* Protected by @epoch_lock. */
	bool includes_validation; /* train on the validation entries too */
	bool paused;		  /* the coordinator holds the write side */

	atomic_int error; /* the first error, or ECANCELED at shutdown; stops all workers */
	atomic_int fatal_signal;
	atomic_uint deaths;
	atomic_bool kill_request; /* the worker that clears it raises SIGKILL during an update */

	union fsvd_rwlock epoch_lock __aligned(CACHE_LINE);
	union fsvd_sem epoch_start;
	struct fsvd_worker workers[];
};

/* Free *@pool even if this fails. The workers are started by the first epoch. */
int fsvd_pool_new(struct fsvd_worker_pool **pool, const struct funksvd_options *options,
		  const struct fsvd_grid *grid, const struct funksvd_model *model);
void fsvd_pool_free(struct fsvd_worker_pool *pool);

/* Update every block once. Between calls, the caller has exclusive access to the model. */
int fsvd_pool_run_epoch(struct fsvd_worker_pool *pool, double *loss);
void fsvd_pool_get_statistics(const struct fsvd_worker_pool *pool,
			      struct funksvd_progress *progress);

/* The timeout of each wait, after which the waiter checks @error again. */
#define FSVD_POLL_MS 100

/* Record @err as the reason to stop, unless it is 0 or one is already recorded. Return @err. */
int fsvd_pool_stop(struct fsvd_worker_pool *pool, int err);

/* Run epochs until the pool stops. */
void fsvd_worker_run(struct fsvd_worker *worker);

#endif /* FSVD_WORKER_POOL_H */
