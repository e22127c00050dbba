// SPDX-License-Identifier: GPL-2.0-only
/* Measures the time from the kill of a holder until a sleeping waiter acquires the object. */
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workloads.h"

/* The holder lives long enough for the waiter to stop spinning and go to sleep. */
constexpr uint64_t HOLD_BEFORE_KILL_NS = 5 * NSEC_PER_MSEC;

struct recovery_state {
	struct object object;
	sem_t held;
	uint64_t killed_at;
};

static void recovery_setup(struct run *run)
{
	struct recovery_state *state = alloc_state(run, sizeof(*state));

	MUST_SUCCEED(run->impl->init(&state->object, 1, true));
	MUST_SUCCEED(sem_init(&state->held, true, 0) ? errno : 0);
	run->time_waits = true;
}

static void acquire_and_die(int (*acquire)(void *object), struct recovery_state *state)
{
	MUST_SUCCEED(acquire(&state->object));
	sem_post(&state->held);
	sleep_ns(HOLD_BEFORE_KILL_NS);
	store_relaxed(&state->killed_at, get_time_ns());
	kill(getpid(), SIGKILL);
}

static void recovery_work(struct worker *worker)
{
	const struct implementation *impl = worker->run->impl;
	const bool shared = worker->run->bench_case->reads_ppm;
	const int expected = impl->consistent && !shared ? EOWNERDEAD : 0;
	struct recovery_state *state = worker->run->state;

	do {
		pid_t holder;
		int result;

		store_relaxed(&state->killed_at, 0);
		holder = fork_dependent();
		if (!holder)
			acquire_and_die(shared ? impl->acquire_shared : impl->acquire, state);
		MUST_SUCCEED(sem_wait(&state->held) ? errno : 0);

		result = impl->acquire(&state->object);
		wait_end(worker, load_relaxed(&state->killed_at));
		if (!load_relaxed(&state->killed_at))
			fail_sample("the waiter acquired the object while its holder was alive");
		if (result != expected)
			fail_sample("acquire() returned %d, expected %d", result, expected);
		if (result)
			MUST_SUCCEED(impl->consistent(&state->object));
		MUST_SUCCEED(impl->release(&state->object));
		waitpid(holder, nullptr, 0);
		count_ops(worker, 1);
	} while (!is_stopping(worker->run));
}

const struct workload recovery_workload = {
	.setup = recovery_setup,
	.work = recovery_work,
	.rate_pass_only = true,
};
