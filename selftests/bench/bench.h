/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A case is a workload with its parameters.  An implementation is one library's version of a
 * synchronizer, aqs included.  A sample is one run of a case on one implementation.
 *
 * The command line and the JSON output call a case a "cell" and an implementation a "peer".
 */
#ifndef BENCH_H
#define BENCH_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

constexpr uint64_t NSEC_PER_MSEC = 1000000;
constexpr uint64_t NSEC_PER_SEC = 1000000000;
constexpr int MILLION = 1000000;

/* The deadline of every timed call.  It is constant, so that the caller reads no clock. */
static const struct timespec distant_deadline = { .tv_sec = INT32_MAX };

/* Prevents false sharing.  It spans two cache lines because processors fetch them in pairs. */
#define __cache_aligned __attribute__((aligned(128)))

#define load_relaxed(p)		__atomic_load_n(p, __ATOMIC_RELAXED)
#define store_relaxed(p, value) __atomic_store_n(p, value, __ATOMIC_RELAXED)

struct bench_case;
struct run;
struct worker;

/* Each operation returns 0 or an errno.  Those that no case of the implementation uses are null. */
struct implementation {
	/* The loops of workloads/loops.h, as compiled by DEFINE_IMPLEMENTATION(). */
	void (*solo)(struct worker *worker);
	void (*contend)(struct worker *worker);
	void (*transfer)(struct worker *worker);
	void (*attempt)(struct worker *worker);
	void (*read_all)(struct worker *worker);
	void (*lock_pair)(struct worker *worker);

	const char *name;
	size_t size;
	bool threads_only;
	bool processes_only;
	bool never_sleeps;	  /* it is a limit, and runs only if each worker has a CPU */
	bool no_exclusion;	  /* it provides no mutual exclusion, so results are not checked */
	bool signal_after_unlock; /* signal a condition after unlocking */
	bool one_shot;		  /* it needs init() again after each acquire() */

	/* @object is zeroed.  @count is the number of permits or parties, or the capacity. */
	int (*init)(void *object, unsigned int count, bool shared);
	void (*destroy)(void *object);
	int (*acquire)(void *object);
	int (*release)(void *object);
	int (*try_acquire)(void *object); /* returns EBUSY instead of waiting */
	int (*acquire_shared)(void *object);
	int (*release_shared)(void *object);
	int (*try_acquire_shared)(void *object);
	int (*consistent)(void *object);

	/* A mutex provides either condition variables or await(), which needs no signal. */
	int (*cond_init)(void *cond, bool shared);
	int (*wait)(void *cond, void *mutex);
	int (*signal)(void *cond);
	int (*broadcast)(void *cond);
	void (*await)(void *mutex, bool (*ready)(void *arg), void *arg);

	/* Without these, the workload builds a barrier or a queue from conditions. */
	int (*arrive)(void *barrier);
	int (*put)(void *queue, const uint64_t *item);
	int (*take)(void *queue, uint64_t *item);

	/* A message queue.  receive() copies a message of @size bytes into @buffer. */
	int (*create_message_queue)(void *object, const struct bench_case *bench_case);
	int (*send)(void *object, const void *data, size_t size);
	int (*receive)(void *object, void *buffer, size_t size);

	/*
	 * Only for a library that must create the threads itself.  It calls @function on each of
	 * the @count @workers in parallel, and returns when all have finished.
	 */
	void (*run_team)(void *(*function)(void *worker), struct worker *workers,
			 unsigned int count);
};

/* Storage that is large enough for any implementation's object, except a queue. */
struct object {
	uint64_t words[8];
};

struct bench_case {
	const char *name;
	const struct workload *workload;
	const struct implementation *const *impls; /* aqs first, and nullptr last */
	unsigned int workers;
	unsigned int idle_threads; /* threads that attach to the module and then sleep */
	unsigned int locks;	   /* 0 means one */
	unsigned int permits;	   /* 0 means one */
	unsigned int reads_ppm;	   /* shared acquisitions per million operations */
	unsigned int message_size; /* in bytes */
	unsigned int message_capacity;
	unsigned int hold_ns;
	unsigned int gap_ns;	       /* the mean time between holds */
	unsigned int single_sample_ms; /* if non-zero, take a single sample of this duration */
	bool processes;
	bool one_cpu;
	bool tries_fail;   /* the object is unavailable, so every try must return EBUSY */
	bool fifo_release; /* release locks in the order of acquisition, instead of the reverse */
	bool pinned;	   /* workers stay on the CPUs where they start */
};

/* Measurements that slow the workload down are taken in separate passes. */
enum pass {
	PASS_RATE,
	PASS_WAITS,
	PASS_SYSCALLS
};

/* A figure that was not measured is NAN. */
struct sample {
	double rate;   /* operations a second */
	double cpu_ns; /* this and the next two are per operation */
	double switches;
	double syscalls;
	double cpus;  /* the mean number of CPUs that the workers kept busy */
	double share; /* the slowest worker's operation count, divided by the mean */
	double p50_ns;
	double p99_ns;
	double worst_ns;
	char error[160];
};

struct workload {
	void (*setup)(struct run *run);
	void (*prepare)(struct worker *worker); /* optional: before any worker starts */
	void (*work)(struct worker *worker);	/* runs until is_stopping() */
	void (*check)(const struct run *run);	/* optional: after all workers exit */
	/* Replaces the callbacks above for a workload that runs as a separate program. */
	void (*measure)(const struct bench_case *bench_case, const struct implementation *impl,
			unsigned int ms, struct sample *sample);
	bool rate_pass_only;
};

/* A logarithmic histogram of wait times, with 32 buckets per power of two. */
constexpr int WAIT_BITS = 5;
constexpr int WAIT_BUCKETS = 64 << WAIT_BITS;

struct histogram {
	uint64_t max_ns;
	uint64_t buckets[WAIT_BUCKETS];
};

struct worker {
	struct run *run;
	struct histogram *waits;
	unsigned int id;
	bool auxiliary; /* it counts no operations, and is excluded from the share */
	uint64_t ops;
	uint64_t check_value; /* the workload uses it to verify the results */
	uint64_t random;
	uint64_t window_ops;
	pthread_t thread;
	pid_t process;
} __cache_aligned;

struct run {
	const struct bench_case *bench_case;
	const struct implementation *impl;
	struct worker *workers;
	void *state;	   /* allocated by the workload's setup() */
	unsigned int hold; /* this and the next are iteration counts for spin_for() */
	unsigned int gap;
	bool time_waits;
	bool stop;

	pthread_barrier_t start_barrier __cache_aligned;
	unsigned int started;
};

struct usage {
	uint64_t cpu_ns;
	uint64_t switches;
};

/* cases.c: return the next case, or nullptr at the end.  It is valid until the next call. */
struct bench_case *get_next_case(void);

/* sample.c */
void take_sample(const struct bench_case *bench_case, const struct implementation *impl,
		 enum pass pass, unsigned int ms, struct sample *sample);
void *alloc_state(struct run *run, size_t size);
pid_t fork_dependent(void);
[[noreturn]] [[gnu::format(printf, 1, 2)]] void fail_sample(const char *format, ...);
[[noreturn]] void fail_call(const char *call, int error);

/* machine.c */
void machine_init(void);
uint64_t read_clock_ns(clockid_t clock);
void sleep_ns(uint64_t ns);
void spin_for(unsigned int rounds);
unsigned int convert_ns_to_rounds(unsigned int ns);
unsigned int get_cpu_count(void);
void pin_to_cpu(unsigned int nth);
void unpin_from_cpu(void);
double measure_cpu_overlap(void);
void add_own_usage(struct usage *sum);
void add_child_usage(struct usage *sum, pid_t child);
bool syscalls_start(void);
uint64_t syscalls_read(void);
void syscalls_stop(void);

/* histogram.c */
void histogram_add(struct histogram *waits, uint64_t ns);
void histogram_merge(struct histogram *sum, const struct histogram *part);
double histogram_get_quantile(const struct histogram *waits, double fraction);

/* True in aqs-bench-hosted, which runs only the cases that have threads. */
extern bool is_hosted;

#define MUST_SUCCEED(call) check_call(call, #call)

static inline void check_call(int error, const char *call)
{
	if (__builtin_expect(error, 0))
		fail_call(call, error);
}

static inline uint64_t get_time_ns(void)
{
	return read_clock_ns(CLOCK_MONOTONIC);
}

static inline bool is_stopping(const struct run *run)
{
	return load_relaxed(&run->stop);
}

static inline void count_ops(struct worker *worker, unsigned int n)
{
	store_relaxed(&worker->ops, worker->ops + n);
}

/* Return a pseudo-random number below @limit. */
static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state >> 32) * limit >> 32;
}

/* Call these around a call that may block.  They read the clock only in PASS_WAITS. */
static inline uint64_t wait_begin(const struct worker *worker)
{
	return __builtin_expect(worker->run->time_waits, 0) ? get_time_ns() : 0;
}

static inline void wait_end(struct worker *worker, uint64_t begin)
{
	if (__builtin_expect(begin != 0, 0))
		histogram_add(worker->waits, get_time_ns() - begin);
}

#ifdef __cplusplus
}
#endif

#endif /* BENCH_H */
