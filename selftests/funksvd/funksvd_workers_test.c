// SPDX-License-Identifier: GPL-2.0-only
/* Training on the module's synchronizers, with threads, processes and deaths. */
#include <glob.h>
#include <kselftest_harness.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "helpers.h"

#define WORKERS 4
#define EPOCHS	10

FIXTURE(worker_pool)
{
	struct data data;
	struct funksvd_options options;
	struct funksvd_model *reference, *model; /* trained with pthread locks, and by the test */
	struct funksvd_progress progress;
};

FIXTURE_VARIANT(worker_pool)
{
	enum funksvd_granularity granularity;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(worker_pool, block) { FUNKSVD_BLOCK };
FIXTURE_VARIANT_ADD(worker_pool, row) { FUNKSVD_ROW };
FIXTURE_VARIANT_ADD(worker_pool, global) { FUNKSVD_GLOBAL };
/* clang-format on */

FIXTURE_SETUP(worker_pool)
{
	struct funksvd_options *options = &self->options;

	*options = get_default_options();
	options->lock = FUNKSVD_LOCK_AQS;
	if (!getenv("AQS_REQUIRE_DEVICE") && funksvd_options_check(options))
		SKIP(return, "%s", funksvd_error());

	self->data.spec = (struct funksvd_synthetic){ 100, 100, 5000, 2, 0.4, 1 };
	generate_data(&self->data);
	options->factors = 4;
	options->epochs = EPOCHS;
	options->lock = FUNKSVD_LOCK_PTHREAD;
	self->reference = train_model(&self->data, options);
	options->lock = FUNKSVD_LOCK_AQS;
	options->granularity = variant->granularity;
	options->workers = WORKERS;
}

FIXTURE_TEARDOWN(worker_pool)
{
}

static void expect_quality(struct __test_metadata *_metadata, FIXTURE_DATA(worker_pool) * self)
{
	double expected = compute_test_rmse(&self->data, self->reference);
	double actual = compute_test_rmse(&self->data, self->model);

	EXPECT_TRUE(actual < 1.05 * expected)
	TH_LOG("RMSE %g against %g", actual, expected);
	EXPECT_EQ(-1, waitpid(-1, nullptr, WNOHANG));
}

TEST_F(worker_pool, threads_and_processes)
{
	for (int processes = 0; processes < 2; processes++) {
		self->options.processes = processes;
		MUST_OK(funksvd_train(self->data.train, &self->options, &self->model,
				      &self->progress));
		expect_quality(_metadata, self);
		EXPECT_EQ(0, self->progress.deaths);
		if (variant->granularity == FUNKSVD_BLOCK) {
			EXPECT_TRUE(are_models_equal(self->reference, self->model));
		} else {
			EXPECT_EQ(self->progress.updates *
					  (variant->granularity == FUNKSVD_ROW ? 2 : 1),
				  self->progress.locks.acquired);
		}
	}
}

TEST_F(worker_pool, killed_holding_a_lock)
{
	static const int expected_locks[] = { [FUNKSVD_BLOCK] = 0,
					      [FUNKSVD_ROW] = 2,
					      [FUNKSVD_GLOBAL] = 1 };

	self->options.processes = true;
	self->options.kills = 3;
	for (self->options.workers = 1; self->options.workers <= WORKERS;
	     self->options.workers *= 4) {
		MUST_OK(funksvd_train(self->data.train, &self->options, &self->model,
				      &self->progress));
		expect_quality(_metadata, self);
		EXPECT_EQ(3, self->progress.deaths);
		EXPECT_EQ(3, self->progress.locks.blocks_recovered);
		EXPECT_EQ(3 * expected_locks[variant->granularity], self->progress.locks.recovered);
	}
}

/* Store up to WORKERS of the caller's children, and return how many. */
static int find_children(pid_t *children)
{
	int count = 0;
	glob_t found;

	/* Reading each process's stat file would take most of the test's time on a debug kernel. */
	MUST_OK(glob("/proc/[0-9]*", GLOB_NOSORT, nullptr, &found));
	for (size_t i = 0; i < found.gl_pathc && count < WORKERS; i++) {
		children[count] = atoi(found.gl_pathv[i] + strlen("/proc/"));
		count += !waitid(P_PID, children[count], &(siginfo_t){},
				 WEXITED | WNOHANG | WNOWAIT);
	}
	globfree(&found);
	return count;
}

struct killer {
	atomic_int pending_kills; /* negative to stop the thread */
	pthread_t thread;
};

static void *kill_at_random(void *arg)
{
	struct killer *killer = arg;
	pid_t children[WORKERS];

	while (atomic_load(&killer->pending_kills) >= 0) {
		int count = find_children(children);

		usleep(lrand48() % 2000);
		if (count && atomic_load(&killer->pending_kills) > 0 &&
		    !kill(children[lrand48() % count], SIGKILL))
			atomic_fetch_sub(&killer->pending_kills, 1);
	}
	return nullptr;
}

/* Wait for the previous epoch's kills, so that their number does not depend on machine speed. */
static void request_kills(void *arg, const struct funksvd_progress *progress)
{
	struct killer *killer = arg;

	while (atomic_load(&killer->pending_kills))
		usleep(1000);
	atomic_store(&killer->pending_kills, progress->epochs < EPOCHS ? WORKERS : -1);
}

TEST_F(worker_pool, killed_at_random)
{
	struct killer killer = { .pending_kills = WORKERS };

	self->options.processes = true;
	self->options.on_epoch = request_kills;
	self->options.arg = &killer;
	MUST_OK(pthread_create(&killer.thread, nullptr, kill_at_random, &killer));
	MUST_OK(funksvd_train(self->data.train, &self->options, &self->model, &self->progress));
	MUST_OK(pthread_join(killer.thread, nullptr));
	expect_quality(_metadata, self);
	EXPECT_LE(EPOCHS, self->progress.deaths);
}

static void set_flag(void *flag, const struct funksvd_progress *progress)
{
	*(sig_atomic_t *)flag = 1;
}

TEST_F(worker_pool, cancelled)
{
	sig_atomic_t flag = 0;

	self->options.processes = true;
	self->options.cancel = &flag;
	self->options.on_epoch = set_flag;
	self->options.arg = &flag;
	EXPECT_EQ(EINTR, funksvd_train(self->data.train, &self->options, &self->model, nullptr));
	EXPECT_EQ(-1, waitpid(-1, nullptr, WNOHANG));
}

static void kill_self(void *arg, const struct funksvd_progress *progress)
{
	raise(SIGKILL);
}

TEST_F(worker_pool, workers_die_with_their_parent)
{
	int reaped = 0;

	self->options.processes = true;
	self->options.on_epoch = kill_self;
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (!fork())
		_exit(funksvd_train(self->data.train, &self->options, &self->model, nullptr));
	while (wait(nullptr) > 0)
		reaped++;
	EXPECT_LT(1, reaped);
}

TEST_HARNESS_MAIN
