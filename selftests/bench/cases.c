// SPDX-License-Identifier: GPL-2.0-only
/* The table of benchmark cases.  targets.py has their targets, under the same names. */
#include <stdio.h>

#include "implementations/implementations.h"
#include "workloads/workloads.h"

#define IMPLS(...) ((const struct implementation *const[]){ __VA_ARGS__, nullptr })

/* clang-format off */
#define IMPL_LIST(name, ...) \
	static const struct implementation *const name[] = { __VA_ARGS__, nullptr }

#define MUTEX_PEERS &glibc_mutex, &glibc_adaptive, &nsync_mutex, &abseil_mutex, &std_mutex, \
	&tbb_mutex, &tbb_spin_mutex, &libgomp_mutex, &boost_mutex, &ck_mutex
#define RWLOCK_PEERS &glibc_rwlock, &glibc_writer_rwlock, &nsync_rwlock, &abseil_rwlock, \
	&std_rwlock, &tbb_rwlock, &tbb_spin_rwlock, &boost_rwlock, &ck_rwlock
#define MONITOR_PEERS &glibc_mutex, &glibc_late, &glibc_adaptive_late, &nsync_mutex, &nsync_late, \
	&nsync_await, &abseil_mutex, &abseil_await, &std_mutex, &std_late, &boost_mutex
#define SEM_PEERS &glibc_sem, &std_sem, &moodycamel_sem, &boost_sem
#define TIMED_MUTEX_PEERS &glibc_timed_mutex, &glibc_timed_adaptive
#define TIMED_SEM_PEERS &glibc_timed_sem, &std_timed_sem, &moodycamel_timed_sem

IMPL_LIST(mutexes, &libaqs_mutex, &inline_mutex, MUTEX_PEERS, &glibc_robust, &glibc_pi);
IMPL_LIST(solo_mutexes, &libaqs_mutex, &inline_mutex, MUTEX_PEERS, &glibc_robust, &glibc_pi,
	  &baseline_inline, &baseline_called);
IMPL_LIST(work_mutexes, &libaqs_mutex, &inline_mutex, MUTEX_PEERS, &baseline_none);
IMPL_LIST(recursive_mutexes, &libaqs_mutex, &inline_mutex, &glibc_recursive, &std_recursive,
	  &libgomp_recursive);
IMPL_LIST(fair_mutexes, &libaqs_fair_mutex, &glibc_pi, &sysv_sem, &tbb_fair_mutex, &ck_fair_mutex);
IMPL_LIST(syncs, &libaqs_sync, &inline_sync, MUTEX_PEERS);
IMPL_LIST(rwlocks, &libaqs_rwlock, &inline_rwlock, RWLOCK_PEERS);
IMPL_LIST(contended_rwlocks, &libaqs_rwlock, &inline_rwlock, RWLOCK_PEERS, &ck_brlock);
IMPL_LIST(sems, &libaqs_sem, &inline_sem, SEM_PEERS, &sysv_sem);
IMPL_LIST(undo_sems, &libaqs_undo_sem, &sysv_undo_sem);
IMPL_LIST(conds, &libaqs_mutex, MONITOR_PEERS);
IMPL_LIST(queues, &libaqs_queue, MONITOR_PEERS, &tbb_queue, &moodycamel_queue);
/* atomic_queue can reorder a producer's items if there are several consumers. */
IMPL_LIST(pair_queues, &libaqs_queue, MONITOR_PEERS, &tbb_queue, &moodycamel_queue,
	  &atomic_queue_ring);
IMPL_LIST(try_queues, &libaqs_queue, &inline_queue, &tbb_queue, &moodycamel_queue,
	  &atomic_queue_ring);
IMPL_LIST(message_queues, &libaqs_mq, &boost_mq, &posix_mq);
IMPL_LIST(barriers, &libaqs_barrier, &glibc_barrier, &nsync_late, &nsync_await, &abseil_mutex,
	  &abseil_await, &std_barrier, &libgomp_barrier, &boost_mutex, &ck_barrier);
IMPL_LIST(timed_mutexes, &libaqs_timed_mutex, TIMED_MUTEX_PEERS);
IMPL_LIST(timed_rwlocks, &libaqs_timed_rwlock, &glibc_timed_rwlock);
IMPL_LIST(timed_sems, &libaqs_timed_sem, TIMED_SEM_PEERS);
IMPL_LIST(trainers, &trainer_aqs, &trainer_pthread);

#define WRITES(percent) .reads_ppm = MILLION - (unsigned int)((percent)*10000 + 0.5)
#define WORK(hold, gap) .hold_ns = (hold), .gap_ns = (gap)
#define MESSAGES(size, capacity) .message_size = (size), .message_capacity = (capacity)
#define PROCS		.processes = true
#define ONE_CPU		.one_cpu = true
#define FAILING		.tries_fail = true

/*
 * A family defines one case for each size, which is appended to the name.  The size is the number
 * of workers, or the number of idle threads if the family sets .workers itself.
 */
struct family {
	unsigned int sizes[8];
	struct bench_case bench_case;
};

static const struct family families[] = {
	{ { 1 }, { "solo/mutex", &solo_workload, solo_mutexes } },
	{ { 1, 2 }, { "solo/read", &solo_workload, rwlocks } },
	{ { 1 }, { "solo/sem", &solo_workload, sems } },
	{ { 1 }, { "solo/undo", &solo_workload, undo_sems } },
	{ { 1 }, { "solo/read-4", &read_all_workload, rwlocks, .locks = 4 } },
	{ { 1 }, { "solo/read-200", &read_all_workload, rwlocks, .locks = 200 } },
	{ { 1 }, { "solo/read-200/fifo", &read_all_workload, rwlocks, .locks = 200,
		   .fifo_release = true } },
	{ { 1 }, { "reentry/mutex", &reentry_workload, recursive_mutexes } },
	{ { 1 }, { "reentry/read", &reentry_workload, rwlocks } },
	{ { 1 }, { "new-thread/mutex", &new_thread_workload, mutexes } },

	{ { 1 }, { "try/mutex", &try_workload, mutexes } },
	{ { 1 }, { "try/read", &try_workload, rwlocks, WRITES(0) } },
	{ { 1 }, { "try/write", &try_workload, rwlocks } },
	{ { 1 }, { "try/sem", &try_workload, sems } },
	{ { 1 }, { "try/sync", &try_workload, syncs } },
	{ { 1 }, { "try/queue", &try_workload, try_queues } },
	{ { 2 }, { "failed-try/mutex", &try_workload, mutexes, FAILING } },
	{ { 2 }, { "failed-try/mutex/procs", &try_workload, mutexes, FAILING, PROCS } },
	{ { 2 }, { "failed-try/read", &try_workload, rwlocks, WRITES(0), FAILING } },
	{ { 2 }, { "failed-try/write", &try_workload, rwlocks, FAILING } },
	{ { 2 }, { "failed-try/sem", &try_workload, sems, FAILING } },
	{ { 2 }, { "failed-try/undo/procs", &try_workload, undo_sems, FAILING, PROCS } },
	{ { 2 }, { "failed-try/sync", &try_workload, syncs, FAILING } },
	{ { 1 }, { "failed-try/queue", &try_workload, try_queues, FAILING } },
	{ { 1 }, { "failed-try/latch", &try_workload,
		   IMPLS(&libaqs_latch, &inline_latch, &std_latch), FAILING } },
	{ { 1 }, { "failed-try/future", &try_workload,
		   IMPLS(&libaqs_future, &inline_future, &abseil_future), FAILING } },

	{ { 1, 2, 4, 8, 16, 64 }, { "mutex/saturated", &lock_workload, mutexes } },
	{ { 2, 8 }, { "mutex/saturated/procs", &lock_workload, mutexes, PROCS } },
	{ { 8 }, { "mutex/saturated/1cpu", &lock_workload, mutexes, ONE_CPU } },
	{ { 2, 8 }, { "mutex/pair", &lock_pair_workload, mutexes, .locks = 2 } },
	{ { 2, 8 }, { "mutex/work-20-100", &lock_workload, work_mutexes, WORK(20, 100) } },
	{ { 2, 8, 64 }, { "mutex/work-100-500", &lock_workload, work_mutexes, WORK(100, 500) } },
	{ { 8 }, { "mutex/work-100-500/procs", &lock_workload, work_mutexes,
		   WORK(100, 500), PROCS } },
	{ { 8 }, { "mutex/work-100-500/1cpu", &lock_workload, work_mutexes,
		   WORK(100, 500), ONE_CPU } },
	{ { 2, 8 }, { "mutex/work-1k-5k", &lock_workload, work_mutexes, WORK(1000, 5000) } },
	{ { 2, 8 }, { "mutex/work-20k-20k", &lock_workload, work_mutexes, WORK(20000, 20000) } },
	{ { 8 }, { "mutex/million", &lock_workload, work_mutexes, .locks = MILLION } },
	{ { 2, 8, 64 }, { "fair/saturated", &lock_workload, fair_mutexes } },
	{ { 2 }, { "fair/saturated/procs", &lock_workload, fair_mutexes, PROCS } },
	{ { 8 }, { "fair/saturated/1cpu", &lock_workload, fair_mutexes, ONE_CPU } },
	{ { 1, 2, 8 }, { "sync/saturated", &lock_workload, syncs } },

	{ { 2, 8, 64 }, { "rwlock/0.01%", &lock_workload, contended_rwlocks, WRITES(0.01) } },
	{ { 2, 8, 64 }, { "rwlock/0.2%", &lock_workload, contended_rwlocks, WRITES(0.2) } },
	{ { 2, 8, 64 }, { "rwlock/1%", &lock_workload, contended_rwlocks, WRITES(1) } },
	{ { 2, 8, 64 }, { "rwlock/5%", &lock_workload, contended_rwlocks, WRITES(5) } },
	{ { 8 }, { "rwlock/1%/procs", &lock_workload, rwlocks, WRITES(1), PROCS } },
	{ { 8 }, { "rwlock/1%/1cpu", &lock_workload, rwlocks, WRITES(1), ONE_CPU } },
	{ { 8 }, { "rwlock/50%", &lock_workload, rwlocks, WRITES(50) } },

	{ { 2, 8 }, { "sem/saturated", &lock_workload, sems } },
	{ { 2 }, { "sem/saturated/procs", &lock_workload, sems, PROCS } },
	{ { 8 }, { "sem/saturated/1cpu", &lock_workload, sems, ONE_CPU } },
	{ { 64 }, { "sem/4-permits", &permits_workload, sems, .permits = 4, WORK(1000, 1000) } },
	{ { 2 }, { "sem/relay", &wake_chain_workload, IMPLS(&libaqs_sem, SEM_PEERS) } },
	{ { 2 }, { "sem/relay/1cpu", &wake_chain_workload, IMPLS(&libaqs_sem, SEM_PEERS),
		   ONE_CPU } },
	{ { 2, 8 }, { "undo/saturated/procs", &lock_workload, undo_sems, PROCS } },

	{ { 2 }, { "cond/ping-pong", &ping_pong_workload, conds } },
	{ { 2 }, { "cond/ping-pong/procs", &ping_pong_workload, conds, PROCS } },
	{ { 2 }, { "cond/ping-pong/1cpu", &ping_pong_workload, conds, ONE_CPU } },
	{ { 65 }, { "cond/broadcast", &broadcast_workload, conds } },
	{ { 2 }, { "queue", &queue_workload, pair_queues } },
	{ { 8 }, { "queue", &queue_workload, queues } },
	{ { 8 }, { "queue/procs", &queue_workload, queues, PROCS } },
	{ { 2 }, { "queue/1cpu", &queue_workload, queues, ONE_CPU } },
	{ { 2 }, { "mq/64B", &message_workload, message_queues, MESSAGES(64, 128) } },
	{ { 2 }, { "mq/4KiB", &message_workload, message_queues, MESSAGES(4096, 128) } },
	{ { 2, 8 }, { "mq/64B/procs", &message_workload, message_queues,
		      MESSAGES(64, 128), PROCS } },
	{ { 2, 8 }, { "mq/4KiB/procs", &message_workload, message_queues,
		      MESSAGES(4096, 128), PROCS } },
	{ { 2 }, { "mq/64B/10-slots", &message_workload, message_queues, MESSAGES(64, 10) } },
	{ { 2, 4, 8, 64 }, { "barrier", &barrier_workload, barriers } },
	{ { 2 }, { "barrier/procs", &barrier_workload, barriers, PROCS } },
	{ { 2 }, { "barrier/1cpu", &barrier_workload, barriers, ONE_CPU } },

	{ { 2 }, { "latch/relay", &wake_chain_workload,
		   IMPLS(&libaqs_latch, SEM_PEERS, &nsync_latch, &abseil_latch, &std_latch) } },
	{ { 2 }, { "future/relay", &wake_chain_workload,
		   IMPLS(&libaqs_future, SEM_PEERS, &abseil_future, &std_latch) } },
	{ { 2 }, { "park/relay", &wake_chain_workload, IMPLS(&libaqs_park, SEM_PEERS) } },
	{ { 2 }, { "poll/relay", &wake_chain_workload,
		   IMPLS(&libaqs_polled_sem, &polled_eventfd) } },

	{ { 1, 2, 8 }, { "timed/mutex", &lock_workload, timed_mutexes } },
	{ { 1, 2 }, { "timed/rwlock", &lock_workload, timed_rwlocks, WRITES(1) } },
	{ { 1, 2 }, { "timed/sem", &lock_workload, timed_sems } },
	{ { 1, 2 }, { "timed/sync", &lock_workload,
		      IMPLS(&libaqs_timed_sync, TIMED_MUTEX_PEERS) } },
	{ { 2 }, { "timed/cond", &ping_pong_workload, timed_mutexes } },
	{ { 2 }, { "timed/queue", &queue_workload,
		   IMPLS(&libaqs_timed_queue, TIMED_MUTEX_PEERS, &moodycamel_timed_queue) } },
	{ { 2 }, { "timed/barrier", &barrier_workload,
		   IMPLS(&libaqs_timed_barrier, TIMED_MUTEX_PEERS) } },
	{ { 2 }, { "timed/latch", &wake_chain_workload,
		   IMPLS(&libaqs_timed_latch, TIMED_SEM_PEERS) } },
	{ { 2 }, { "timed/future", &wake_chain_workload,
		   IMPLS(&libaqs_timed_future, TIMED_SEM_PEERS) } },
	{ { 2 }, { "timed/park", &wake_chain_workload,
		   IMPLS(&libaqs_timed_park, TIMED_SEM_PEERS) } },

	{ { 8 }, { "trainer/global", &train_global_workload, trainers } },
	{ { 8 }, { "trainer/row", &train_row_workload, trainers } },

	{ { 2, 8 }, { "share/mutex", &lock_workload, IMPLS(&libaqs_mutex, &inline_mutex),
		      .single_sample_ms = 2000 } },
	{ { 8 }, { "share/rwlock", &lock_workload, IMPLS(&libaqs_rwlock, &inline_rwlock),
		   WRITES(10), .single_sample_ms = 2000 } },
	{ { 8 }, { "share/sem", &lock_workload, IMPLS(&libaqs_sem, &inline_sem),
		   .single_sample_ms = 2000 } },
	{ { 8 }, { "share/queue", &queue_workload, IMPLS(&libaqs_queue),
		   .single_sample_ms = 2000 } },
	{ { 8 }, { "share/queue/producers", &producer_share_workload, IMPLS(&libaqs_queue),
		   .single_sample_ms = 2000 } },

	{ { 8 }, { "idle/mutex", &idle_workload, IMPLS(&libaqs_mutex, &glibc_mutex),
		   .single_sample_ms = 1000 } },
	{ { 8 }, { "idle/rwlock", &idle_workload, IMPLS(&libaqs_rwlock),
		   .single_sample_ms = 1000 } },
	{ { 8 }, { "idle/sem", &idle_workload, IMPLS(&libaqs_sem), .single_sample_ms = 1000 } },

	{ { 1 }, { "recovery/mutex", &recovery_workload, IMPLS(&libaqs_mutex, &glibc_robust),
		   PROCS } },
	{ { 1 }, { "recovery/writer", &recovery_workload, IMPLS(&libaqs_rwlock), PROCS } },
	{ { 1 }, { "recovery/reader", &recovery_workload, IMPLS(&libaqs_rwlock),
		   WRITES(0), PROCS } },
	{ { 1 }, { "recovery/undo", &recovery_workload, undo_sems, PROCS } },

	{ { 10, 1000, 10000 }, { "waiters/mutex", &lock_workload, IMPLS(&libaqs_fair_mutex),
				 .single_sample_ms = 500 } },
	{ { 10, 1000, 10000 }, { "waiters/sem", &wake_chain_workload,
				 IMPLS(&libaqs_fair_sem, &glibc_sem), .single_sample_ms = 500 } },
	{ { 10, 1000, 10000 }, { "waiters/sem/1cpu", &wake_chain_workload,
				 IMPLS(&libaqs_fair_sem, &glibc_sem), ONE_CPU,
				 .single_sample_ms = 500 } },
	{ { 10, 1000, 10000 }, { "attached/mutex", &lock_workload, IMPLS(&libaqs_fair_mutex),
				 .workers = 8, .single_sample_ms = 500 } },
	{ { 10, 1000, 10000 }, { "attached/rwlock", &lock_workload, IMPLS(&libaqs_rwlock),
				 WRITES(0.01), .workers = 2, .single_sample_ms = 500 } },
	{},
};

/* clang-format on */

struct bench_case *get_next_case(void)
{
	static const struct family *family = families;
	static const unsigned int *size = families[0].sizes;
	static struct bench_case bench_case;
	static char name[64];

	if (!*size)
		size = (++family)->sizes;
	if (!*size)
		return nullptr;

	bench_case = family->bench_case;
	snprintf(name, sizeof(name), "%s/%u", bench_case.name, *size);
	bench_case.name = name;
	if (bench_case.workers)
		bench_case.idle_threads = *size++;
	else
		bench_case.workers = *size++;
	return &bench_case;
}
