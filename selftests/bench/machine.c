// SPDX-License-Identifier: GPL-2.0-only
/* Clocks, CPU affinity, resource usage and the system call counter. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

constexpr uint64_t OVERLAP_PROBE_NS = 10 * NSEC_PER_MSEC;
/* This is much longer than a cache miss or an interrupt, and much shorter than a time slice. */
constexpr uint64_t MAX_ROUND_TRIP_NS = 200000;

static cpu_set_t allowed_cpus;
static double rounds_per_ns;

uint64_t read_clock_ns(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec * NSEC_PER_SEC + ts.tv_nsec;
}

void sleep_ns(uint64_t ns)
{
	struct timespec remaining = { ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };

	while (nanosleep(&remaining, &remaining) && errno == EINTR)
		;
}

/* Busy-wait on dependent multiplications, whose speed does not depend on code alignment. */
[[gnu::noinline]] void spin_for(unsigned int rounds)
{
	uint64_t x = 3;

	while (rounds--) {
		x *= x;
		x *= x;
		asm volatile("" : "+r"(x));
	}
}

unsigned int convert_ns_to_rounds(unsigned int ns)
{
	return lround(ns * rounds_per_ns);
}

static void calibrate_spin(void)
{
	const unsigned int rounds = 100000;
	uint64_t min_ns = UINT64_MAX;

	for (int i = 0; i < 30; i++) {
		uint64_t begin = get_time_ns(), elapsed_ns;

		spin_for(rounds);
		elapsed_ns = get_time_ns() - begin;
		min_ns = MIN(min_ns, elapsed_ns);
	}
	rounds_per_ns = (double)rounds / min_ns;
}

unsigned int get_cpu_count(void)
{
	return CPU_COUNT(&allowed_cpus);
}

void pin_to_cpu(unsigned int nth)
{
	cpu_set_t single_cpu;

	nth %= get_cpu_count();
	CPU_ZERO(&single_cpu);
	for (int cpu = 0; !CPU_COUNT(&single_cpu); cpu++)
		if (CPU_ISSET(cpu, &allowed_cpus) && !nth--)
			CPU_SET(cpu, &single_cpu);
	MUST_SUCCEED(pthread_setaffinity_np(pthread_self(), sizeof(single_cpu), &single_cpu));
}

void unpin_from_cpu(void)
{
	MUST_SUCCEED(pthread_setaffinity_np(pthread_self(), sizeof(allowed_cpus), &allowed_cpus));
}

enum ping_state {
	PING_ANSWERED,
	PING_SENT,
	PING_STOP
};

static void *answer_pings(void *arg)
{
	enum ping_state *state = arg;

	pin_to_cpu(1);
	while (load_relaxed(state) != PING_STOP)
		if (load_relaxed(state) == PING_SENT)
			store_relaxed(state, PING_ANSWERED);
	return nullptr;
}

static uint64_t send_ping(enum ping_state *state)
{
	store_relaxed(state, PING_SENT);
	while (load_relaxed(state) == PING_SENT)
		;
	return get_time_ns();
}

/*
 * Return the fraction of time in which two CPUs really run in parallel, measured by a ping-pong
 * between two threads.  Virtual CPUs that share one physical core make every lock appear
 * uncontended.
 */
double measure_cpu_overlap(void)
{
	uint64_t begin, last, parallel_ns = 0;
	enum ping_state state = PING_ANSWERED;
	pthread_t responder;

	if (get_cpu_count() < 2)
		return 0;
	MUST_SUCCEED(pthread_create(&responder, nullptr, answer_pings, &state));
	pin_to_cpu(0);
	begin = send_ping(&state);
	for (last = begin; last - begin < OVERLAP_PROBE_NS;) {
		uint64_t now = send_ping(&state);

		if (now - last < MAX_ROUND_TRIP_NS)
			parallel_ns += now - last;
		last = now;
	}
	store_relaxed(&state, PING_STOP);
	unpin_from_cpu();
	MUST_SUCCEED(pthread_join(responder, nullptr));
	return (double)parallel_ns / (last - begin);
}

void add_own_usage(struct usage *sum)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	sum->switches += usage.ru_nvcsw + usage.ru_nivcsw;
	sum->cpu_ns += read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

/* getrusage() does not report a child that is still running, so this reads /proc. */
void add_child_usage(struct usage *sum, pid_t child)
{
	char text[256];
	clockid_t clock;
	uint64_t count;
	FILE *status;

	MUST_SUCCEED(clock_getcpuclockid(child, &clock));
	sum->cpu_ns += read_clock_ns(clock);

	snprintf(text, sizeof(text), "/proc/%d/status", child);
	status = fopen(text, "re");
	if (!status)
		fail_call(text, errno);
	while (fgets(text, sizeof(text), status))
		if (sscanf(text, "%*[a-z]_ctxt_switches: %" SCNu64, &count) == 1)
			sum->switches += count;
	fclose(status);
}

static int counter_fds[CPU_SETSIZE];
static unsigned int nr_counters;

void syscalls_stop(void)
{
	while (nr_counters)
		close(counter_fds[--nr_counters]);
}

/*
 * Start counting system calls on the allowed CPUs.  Returns false if that is not permitted.  Every
 * system call is slower until syscalls_stop().  The counters are per CPU because a per-process
 * counter makes the kernel patch its scheduler code a second later, during a sample, which can
 * crash QEMU 7.2.
 */
bool syscalls_start(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr) };
	FILE *id_file = fopen("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id", "re");
	int field_count, fd = 0;

	if (!id_file)
		return false;
	field_count = fscanf(id_file, "%llu", &attr.config);
	fclose(id_file);
	if (field_count != 1)
		return false;

	for (int cpu = 0; cpu < CPU_SETSIZE && fd >= 0; cpu++) {
		if (!CPU_ISSET(cpu, &allowed_cpus))
			continue;
		fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
		if (fd >= 0)
			counter_fds[nr_counters++] = fd;
	}
	if (fd < 0)
		syscalls_stop();
	return fd >= 0;
}

uint64_t syscalls_read(void)
{
	uint64_t count, sum = 0;

	for (unsigned int i = 0; i < nr_counters; i++) {
		if (read(counter_fds[i], &count, sizeof(count)) != sizeof(count))
			fail_call("reading the system call counter", errno);
		sum += count;
	}
	return sum;
}

/*
 * Exit if clock_gettime() is a system call rather than a vDSO call.  Reading the clock would then
 * cost more than most of the waits and spins that it times.
 */
static void check_clock(void)
{
	const unsigned int read_count = 100;

	if (!syscalls_start())
		return;
	for (unsigned int i = 0; i < read_count; i++)
		get_time_ns();
	if (syscalls_read() >= read_count)
		errx(1, "clock_gettime is a system call here: choose another clock source");
	syscalls_stop();
}

void machine_init(void)
{
	if (sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus))
		err(1, "sched_getaffinity");
	check_clock();
	calibrate_spin();
}
