// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes one sample.  Each sample runs in a process of its own, the leader, so that no
 * implementation inherits another's state, and a crash or hang loses only that sample.
 */
#include <aqs.h>
#include <err.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

constexpr size_t STACK_BYTES = 128 * 1024;
constexpr unsigned int BASE_TIMEOUT_S = 20;
constexpr unsigned int MAX_SPREAD_WORKERS = 64;

/* @result is in memory that is shared with the leader and its workers. */
static struct sample *result;
static pid_t leader;

void fail_sample(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!leader)
		verrx(1, format, args);
	if (!result->error[0])
		vsnprintf(result->error, sizeof(result->error), format, args);
	va_end(args);
	kill(leader, SIGKILL);
	_exit(1);
}

void fail_call(const char *call, int error)
{
	fail_sample("%s: %s", call, strerror(error));
}

static void *map_memory(size_t size, int flags)
{
	void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);

	if (memory == MAP_FAILED)
		fail_call("mmap", errno);
	return memory;
}

/* Cases with threads use private memory, where every implementation is fastest. */
void *alloc_state(struct run *run, size_t size)
{
	run->state = map_memory(size, MAP_POPULATE | (run->bench_case->processes ? MAP_SHARED :
										   MAP_PRIVATE));
	return run->state;
}

/* Fork a child that is killed when the caller exits. */
pid_t fork_dependent(void)
{
	pid_t parent = getpid(), child = fork();

	if (child < 0)
		fail_call("fork", errno);
	if (!child && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(1);
	return child;
}

static void start_thread(pthread_t *thread, void *(*function)(void *), void *arg)
{
	pthread_attr_t attr;

	MUST_SUCCEED(pthread_attr_init(&attr));
	MUST_SUCCEED(pthread_attr_setstacksize(&attr, STACK_BYTES));
	MUST_SUCCEED(pthread_attr_setguardsize(&attr, 0));
	MUST_SUCCEED(pthread_create(thread, &attr, function, arg));
	pthread_attr_destroy(&attr);
}

static void attach_if_aqs(const struct run *run)
{
	if (run->impl == run->bench_case->impls[0] && !aqs_self())
		fail_call("attaching", aqs_init());
}

static void *worker_main(void *arg)
{
	struct worker *worker = arg;
	struct run *run = worker->run;
	const struct bench_case *bench_case = run->bench_case;

	attach_if_aqs(run);
	if (bench_case->workload->prepare)
		bench_case->workload->prepare(worker);
	pthread_barrier_wait(&run->start_barrier);

	/*
	 * Distribute the workers over the CPUs, because the kernel's load balancer is slow to do
	 * so.  The scheduler may then migrate them, unless --pin was given.
	 */
	if (!bench_case->one_cpu && worker->id < MAX_SPREAD_WORKERS) {
		pin_to_cpu(worker->id);
		if (!bench_case->pinned)
			unpin_from_cpu();
	}
	__atomic_add_fetch(&run->started, 1, __ATOMIC_RELAXED);
	bench_case->workload->work(worker);
	return nullptr;
}

static void *team_main(void *arg)
{
	struct run *run = arg;

	run->impl->run_team(worker_main, run->workers, run->bench_case->workers);
	return nullptr;
}

static pid_t start_process(struct worker *worker)
{
	pid_t child = fork_dependent();

	if (child)
		return child;
	worker_main(worker);
	_exit(0);
}

static void *idle_thread_main(void *arg)
{
	struct run *run = arg;

	attach_if_aqs(run);
	__atomic_add_fetch(&run->started, 1, __ATOMIC_RELAXED);
	for (;;)
		pause();
	return nullptr;
}

static void wait_until_started(const struct run *run, unsigned int count)
{
	while (load_relaxed(&run->started) < count)
		sleep_ns(NSEC_PER_MSEC);
}

static void start_workers(struct run *run)
{
	const struct bench_case *bench_case = run->bench_case;
	struct histogram *waits = map_memory(bench_case->workers * sizeof(*waits),
					     MAP_SHARED | MAP_NORESERVE);
	pthread_barrierattr_t attr;
	pthread_t thread;

	MUST_SUCCEED(pthread_barrierattr_init(&attr));
	MUST_SUCCEED(pthread_barrierattr_setpshared(&attr, PTHREAD_PROCESS_SHARED));
	MUST_SUCCEED(pthread_barrier_init(&run->start_barrier, &attr, bench_case->workers + 1));

	for (unsigned int i = 0; i < bench_case->idle_threads; i++)
		start_thread(&thread, idle_thread_main, run);
	wait_until_started(run, bench_case->idle_threads);

	for (unsigned int i = 0; i < bench_case->workers; i++) {
		struct worker *worker = &run->workers[i];

		worker->run = run;
		worker->id = i;
		worker->waits = &waits[i];
		worker->random = (i + 1) * 0x9e3779b97f4a7c15ULL;
		if (bench_case->processes)
			worker->process = start_process(worker);
		else if (!run->impl->run_team)
			start_thread(&worker->thread, worker_main, worker);
	}
	if (run->impl->run_team)
		start_thread(&run->workers[0].thread, team_main, run);
	pthread_barrier_wait(&run->start_barrier);
	wait_until_started(run, bench_case->idle_threads + bench_case->workers);
}

static void stop_workers(struct run *run)
{
	const unsigned int join_count = run->impl->run_team ? 1 : run->bench_case->workers;
	int status;

	store_relaxed(&run->stop, true);
	for (unsigned int i = 0; i < join_count; i++) {
		if (!run->bench_case->processes)
			MUST_SUCCEED(pthread_join(run->workers[i].thread, nullptr));
		else if (wait(&status) < 0 || status)
			fail_sample("a worker process crashed");
	}
}

/*
 * Set each worker's window_ops to its operation count minus the previous window_ops, and return the
 * sum.  The second of two calls therefore gives the operations between them.
 */
static uint64_t read_ops(struct run *run)
{
	uint64_t sum = 0;

	for (unsigned int i = 0; i < run->bench_case->workers; i++) {
		struct worker *worker = &run->workers[i];

		worker->window_ops = load_relaxed(&worker->ops) - worker->window_ops;
		sum += worker->window_ops;
	}
	return sum;
}

static struct usage read_usage(const struct run *run)
{
	struct usage sum = {};

	if (!run->bench_case->processes)
		add_own_usage(&sum);
	for (unsigned int i = 0; run->bench_case->processes && i < run->bench_case->workers; i++)
		add_child_usage(&sum, run->workers[i].process);
	return sum;
}

/* Measure for @ms milliseconds while all workers run, and return the operation count. */
static uint64_t measure_window(struct run *run, unsigned int ms, enum pass pass)
{
	struct usage before = read_usage(run), after;
	uint64_t calls = syscalls_read();
	uint64_t begin = get_time_ns(), ops;
	double window_ns;

	read_ops(run);
	sleep_ns(ms * NSEC_PER_MSEC);
	ops = read_ops(run);
	window_ns = get_time_ns() - begin;
	if (pass == PASS_SYSCALLS)
		result->syscalls = (double)(syscalls_read() - calls) / ops;
	after = read_usage(run);

	result->rate = ops / window_ns * NSEC_PER_SEC;
	result->cpus = (after.cpu_ns - before.cpu_ns) / window_ns;
	result->cpu_ns = (double)(after.cpu_ns - before.cpu_ns) / ops;
	result->switches = (double)(after.switches - before.switches) / ops;
	return ops;
}

static void compute_share(const struct run *run, uint64_t ops)
{
	uint64_t min_ops = UINT64_MAX;
	unsigned int worker_count = 0;

	for (unsigned int i = 0; i < run->bench_case->workers; i++) {
		if (!run->workers[i].auxiliary) {
			min_ops = MIN(min_ops, run->workers[i].window_ops);
			worker_count++;
		}
	}
	if (worker_count > 1)
		result->share = (double)min_ops * worker_count / ops;
}

static void sum_waits(const struct run *run)
{
	struct histogram *sum = run->workers[0].waits;

	for (unsigned int i = 1; i < run->bench_case->workers; i++)
		histogram_merge(sum, run->workers[i].waits);
	result->p50_ns = histogram_get_quantile(sum, 0.5);
	result->p99_ns = histogram_get_quantile(sum, 0.99);
	if (sum->max_ns)
		result->worst_ns = sum->max_ns;
}

static void run_leader(const struct bench_case *bench_case, const struct implementation *impl,
		       enum pass pass, unsigned int ms)
{
	struct run *run = map_memory(sizeof(*run), MAP_SHARED);
	uint64_t ops;

	run->bench_case = bench_case;
	run->impl = impl;
	run->workers = map_memory(bench_case->workers * sizeof(*run->workers), MAP_SHARED);
	run->hold = convert_ns_to_rounds(bench_case->hold_ns);
	run->gap = convert_ns_to_rounds(bench_case->gap_ns);
	run->time_waits = pass == PASS_WAITS;
	if (bench_case->one_cpu)
		pin_to_cpu(0);
	bench_case->workload->setup(run);

	start_workers(run);
	sleep_ns(ms * NSEC_PER_MSEC / 10);
	ops = measure_window(run, ms, pass);
	stop_workers(run);

	compute_share(run, ops);
	if (run->time_waits)
		sum_waits(run);
	if (bench_case->workload->check && !impl->no_exclusion)
		bench_case->workload->check(run);
}

void take_sample(const struct bench_case *bench_case, const struct implementation *impl,
		 enum pass pass, unsigned int ms, struct sample *sample)
{
	pid_t child;
	int status;

	result = map_memory(sizeof(*result), MAP_SHARED);
	*result = (struct sample){ NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, "" };

	child = fork_dependent();
	if (!child) {
		leader = getpid();
		alarm(BASE_TIMEOUT_S + ms / 500 +
		      (bench_case->workers + bench_case->idle_threads) / 100);
		if (bench_case->workload->measure)
			bench_case->workload->measure(bench_case, impl, ms, result);
		else
			run_leader(bench_case, impl, pass, ms);
		_exit(0);
	}
	if (waitpid(child, &status, 0) < 0)
		err(1, "waitpid");

	*sample = *result;
	munmap(result, sizeof(*result));
	if (status && !sample->error[0])
		snprintf(sample->error, sizeof(sample->error), "%s",
			 WTERMSIG(status) == SIGALRM ? "the sample timed out" :
						       strsignal(WTERMSIG(status)));
}
