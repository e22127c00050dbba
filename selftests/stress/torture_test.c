// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run every type under random signals, interrupts, stops, short timeouts and kills.
 *
 * Almost any disturbance makes a waiter recheck its predicate, which would hide a lost wake-up.  So
 * each round has only a few disturbances, and ends with a quiescent phase in which every worker
 * must finish without another one.
 *
 *   AQS_TORTURE_SECONDS	the duration of the whole program
 *   AQS_SEED		repeats the random choices, but not the scheduling
 */
#include <glob.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "cgroup.h"
#include "fixture.h"
#include "workload.h"

static constexpr int NR_WORKLOADS = 12;
static constexpr int ROUNDS_PER_POOL = 12;
/* The kernel batches its accounting, so this much may stay charged after everything is freed. */
static constexpr long SLAB_TOLERANCE_BYTES = 32 << 10;

static constexpr int SIG_DISTURB = SIGUSR1;
static constexpr int SIG_EXIT_THREAD = SIGUSR2;

/* The workers, which are reused for ROUNDS_PER_POOL rounds. */
struct worker_pool {
	_Atomic aqs_thread_t ids[WORKER_COUNT];
	atomic_int round;			 /* the number of the current round */
	atomic_int finished_round[WORKER_COUNT]; /* the last round that each worker finished */
	atomic_int tids[WORKER_COUNT];
	unsigned int seeds[WORKER_COUNT];
	pthread_t threads[WORKER_COUNT];
	bool use_processes;
	struct shared_state shared;
};

static struct worker_pool *pool;

static struct {
	long round_count, operation_count, kill_count;
} totals;

struct shared_state *shared;
const struct workload *workload;
_Atomic aqs_thread_t *worker_ids;
thread_local unsigned int rng_state;

static long get_duration_seconds(void)
{
	return get_env_number("AQS_TORTURE_SECONDS", 6);
}

static void on_disturb_signal(int signal)
{
	int saved_errno = errno;

	if (random_one_in(4))
		aqs_interrupt_self();
	if (random_one_in(4))
		os_sleep_ns(random_below(NS_PER_MS));
	errno = saved_errno;
}

/* End only the calling thread, with no clean-up, as SIGKILL ends a process. */
static void on_exit_signal(int signal)
{
	syscall(SYS_exit, 0);
}

static void *worker_main(void *arg)
{
	current_slot = (intptr_t)arg;
	rng_state = pool->seeds[current_slot];
	pool->tids[current_slot] = gettid();
	pool->ids[current_slot] = aqs_self();
	MUST(pool->ids[current_slot]);

	for (;;) {
		int round = pool->round;

		if (pool->finished_round[current_slot] == round) {
			syscall(SYS_futex, &pool->round, FUTEX_WAIT, round, nullptr);
			continue;
		}
		workload->run_worker();
		shared->finished[current_slot] = true;
		pool->finished_round[current_slot] = round;
	}
	return nullptr;
}

static void spawn_worker(int slot)
{
	void *arg = (void *)(intptr_t)slot;
	pid_t pid;

	pool->seeds[slot] = random_below(RAND_MAX);
	pool->tids[slot] = 0;
	if (!pool->use_processes) {
		MUST(!pthread_create(&pool->threads[slot], nullptr, worker_main, arg));
		/*
		 * Wait until it has started: a thread killed in libc's start-up cannot be joined.
		 */
		MUST(WAIT_UNTIL(pool->tids[slot]));
		return;
	}
	pid = fork();
	MUST(pid >= 0);
	if (!pid) {
		MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
		worker_main(arg);
	}
	pool->tids[slot] = pid;
}

static void signal_worker(int slot, int signal)
{
	MUST(!tgkill(pool->use_processes ? pool->tids[slot] : getpid(), pool->tids[slot], signal));
}

static void kill_worker(int slot)
{
	checker_mark_dying(&shared->checker, slot);
	signal_worker(slot, pool->use_processes ? SIGKILL : SIG_EXIT_THREAD);
	if (pool->use_processes)
		MUST(os_reap(pool->tids[slot]) == 128 + SIGKILL);
	else
		MUST(!pthread_join(pool->threads[slot], nullptr));
	checker_clear_slot(&shared->checker, slot);
}

static void disturb_random_worker(bool allow_kills)
{
	int slot = random_below(WORKER_COUNT);

	if (allow_kills && random_one_in(4)) {
		kill_worker(slot);
		spawn_worker(slot);
		totals.kill_count++;
	} else if (pool->use_processes && random_one_in(4)) {
		signal_worker(slot, SIGSTOP);
		os_sleep_ns(random_below(NS_PER_MS));
		signal_worker(slot, SIGCONT);
	} else if (random_one_in(2)) {
		signal_worker(slot, SIG_DISTURB);
	} else {
		int rc = aqs_interrupt(pool->ids[slot]);

		MUST(!rc || rc == ESRCH);
	}
}

static bool poll_workers_finished(void)
{
	if (shared->quiescing && workload->poll_quiescence)
		workload->poll_quiescence();
	for (int slot = 0; slot < WORKER_COUNT; slot++)
		if (pool->finished_round[slot] != pool->round)
			return false;
	return true;
}

static void report_hang(void)
{
	for (int slot = 0; slot < WORKER_COUNT; slot++)
		if (pool->finished_round[slot] != pool->round)
			ksft_print_msg("worker %d, id %#llx, has not finished and is in state %c\n",
				       slot, (unsigned long long)pool->ids[slot],
				       os_get_task_state(pool->tids[slot]));
	ksft_print_msg("%s, %d deaths, object %#llx %#llx\n",
		       pool->use_processes ? "processes" : "threads", shared->checker.death_count,
		       (unsigned long long)shared->object[0],
		       (unsigned long long)shared->object[1]);
	fflush(stdout);
	MUST(!"every worker finishes once the disturbances stop");
}

static void run_round(void)
{
	bool allow_kills = !random_one_in(3);

	memset(shared, 0, sizeof(*shared));
	if (workload->set_up)
		workload->set_up(random_one_in(2) ? AQS_FAIR : 0);
	pool->round++;
	syscall(SYS_futex, &pool->round, FUTEX_WAKE, INT_MAX);

	for (int remaining = 1 + random_below(12); remaining && !poll_workers_finished();
	     remaining--) {
		os_sleep_ns(random_below(NS_PER_MS));
		/* The last disturbance hits workers that are already finishing. */
		shared->quiescing = remaining == 1;
		disturb_random_worker(allow_kills);
	}
	shared->quiescing = true;
	if (!WAIT_UNTIL(poll_workers_finished()))
		report_hang();

	workload->verify();
	totals.round_count++;
	totals.operation_count += shared->operation_count;
}

static void run_pool(void)
{
	bool use_processes = workload->processes_only || random_one_in(2);

	pool = os_map(sizeof(*pool), use_processes || random_one_in(4));
	pool->use_processes = use_processes;
	shared = &pool->shared;
	worker_ids = pool->ids;

	for (int slot = 0; slot < WORKER_COUNT; slot++)
		spawn_worker(slot);
	for (int i = 0; i < ROUNDS_PER_POOL; i++)
		run_round();
	for (int slot = 0; slot < WORKER_COUNT; slot++)
		kill_worker(slot);
	MUST(!munmap(pool, sizeof(*pool)));
}

static void run_supervisor(void)
{
	int64_t end_ns = os_get_time_ns(CLOCK_MONOTONIC) +
			 get_duration_seconds() * NS_PER_SEC / NR_WORKLOADS;
	unsigned int seed = choose_seed();

	ksft_print_msg("AQS_SEED=%u\n", seed);
	fflush(stdout);
	rng_state = seed;
	current_slot = WORKER_COUNT;
	MUST(!sigaction(SIG_DISTURB, &(struct sigaction){ .sa_handler = on_disturb_signal },
			nullptr));
	MUST(!sigaction(SIG_EXIT_THREAD, &(struct sigaction){ .sa_handler = on_exit_signal },
			nullptr));

	do {
		run_pool();
	} while (os_get_time_ns(CLOCK_MONOTONIC) < end_ns);
	ksft_print_msg("%ld rounds, %ld operations, %ld kills\n", totals.round_count,
		       totals.operation_count, totals.kill_count);
	fflush(stdout);
}

FIXTURE(torture){};

FIXTURE_VARIANT(torture)
{
	const struct workload *workload;
};

#define WORKLOAD(name)                     \
	FIXTURE_VARIANT_ADD(torture, name) \
	{                                  \
		&workload_##name           \
	}

WORKLOAD(mutex);
WORKLOAD(rwlock);
WORKLOAD(sync);
WORKLOAD(cond);
WORKLOAD(rwlock_cond);
WORKLOAD(sem);
WORKLOAD(undo);
WORKLOAD(latch);
WORKLOAD(barrier);
WORKLOAD(future);
WORKLOAD(queue);
WORKLOAD(park);

FIXTURE_SETUP(torture)
{
	workload = variant->workload;
	if (os_is_test_vm())
		cgroup_enter();
}

FIXTURE_TEARDOWN(torture)
{
}

TEST_F_TIMEOUT(torture, survives_disturbances, get_duration_seconds() + TEST_TIMEOUT_DEFAULT)
{
	run_supervisor();
}

static long pinned_before;

FIXTURE(after_torture){};

FIXTURE_SETUP(after_torture)
{
	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, to create a cgroup");
}

FIXTURE_TEARDOWN(after_torture)
{
	cgroup_remove();
}

/*
 * Recent kernels collect the objects of kfree_rcu() in per-CPU batches, and an incomplete batch
 * stays charged to its cgroup.  Shrinking the caches frees those batches, but no leaked object.
 */
static long get_slab_bytes_after_shrink(void)
{
	glob_t paths;

	if (!glob("/sys/kernel/slab/*/shrink", 0, nullptr, &paths))
		for (size_t i = 0; i < paths.gl_pathc; i++)
			MUST(!os_write("1", "%s", paths.gl_pathv[i]));
	globfree(&paths);
	return cgroup_get_slab_bytes();
}

TEST_F(after_torture, kernel_memory_is_freed)
{
	AWAIT(count_pinned_pages() <= pinned_before);
	AWAIT(get_slab_bytes_after_shrink() < SLAB_TOLERANCE_BYTES);
	TH_LOG("%ld bytes of kernel objects remain", cgroup_get_slab_bytes());
}

int main(int argc, char **argv)
{
	if (os_is_test_vm()) {
		cgroup_create();
		pinned_before = count_pinned_pages();
	}
	return run_tests(argc, argv);
}
