/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_IMPLEMENTATIONS_H
#define BENCH_IMPLEMENTATIONS_H

#include "workloads/loops.h"

/* Define call_FUNCTION(), a wrapper of FUNCTION() that takes a void pointer. */
#define DEFINE_CALL(function)                                    \
	static __always_inline int call_##function(void *object) \
	{                                                        \
		return function(object);                         \
	}

/* Like DEFINE_CALL(), for a function that returns void. */
#define DEFINE_VOID_CALL(function)                               \
	static __always_inline int call_##function(void *object) \
	{                                                        \
		function(object);                                \
		return 0;                                        \
	}

/* Like DEFINE_CALL(), for a try that returns true if it succeeds. */
#define DEFINE_TRY_CALL(function)                                \
	static __always_inline int call_##function(void *object) \
	{                                                        \
		return function(object) ? 0 : EBUSY;             \
	}

#ifdef __cplusplus
extern "C" {
#endif

/* aqs.c */
extern const struct implementation libaqs_mutex, libaqs_fair_mutex, libaqs_sync, libaqs_rwlock;
extern const struct implementation libaqs_sem, libaqs_fair_sem, libaqs_undo_sem, libaqs_polled_sem;
extern const struct implementation libaqs_latch, libaqs_future, libaqs_park, libaqs_barrier,
	libaqs_queue;
extern const struct implementation libaqs_timed_latch, libaqs_timed_future;
extern const struct implementation libaqs_timed_park, libaqs_timed_barrier, libaqs_timed_queue;

/* aqs_inline.c */
extern const struct implementation libaqs_timed_mutex, libaqs_timed_rwlock, libaqs_timed_sem;
extern const struct implementation inline_mutex, inline_sync, inline_rwlock, inline_sem;
extern const struct implementation libaqs_timed_sync, inline_latch, inline_future, inline_queue;

/* glibc.c */
extern const struct implementation glibc_mutex, glibc_adaptive, glibc_robust, glibc_pi;
extern const struct implementation glibc_late, glibc_adaptive_late, glibc_recursive;
extern const struct implementation glibc_timed_mutex, glibc_timed_adaptive, glibc_timed_rwlock;
extern const struct implementation glibc_timed_sem;
extern const struct implementation glibc_rwlock, glibc_writer_rwlock, glibc_sem, glibc_barrier;

/* nsync.c */
extern const struct implementation nsync_mutex, nsync_late, nsync_await, nsync_rwlock;
extern const struct implementation nsync_latch;

/* abseil.cc */
extern const struct implementation abseil_mutex, abseil_await, abseil_rwlock, abseil_latch,
	abseil_future;

/* std.cc */
extern const struct implementation std_mutex, std_late, std_recursive, std_rwlock, std_sem;
extern const struct implementation std_timed_sem, std_latch, std_barrier;

/* tbb.cc */
extern const struct implementation tbb_mutex, tbb_spin_mutex, tbb_fair_mutex, tbb_rwlock;
extern const struct implementation tbb_spin_rwlock, tbb_queue;

/* libgomp.c */
extern const struct implementation libgomp_mutex, libgomp_recursive, libgomp_barrier;

/* moodycamel.cc */
extern const struct implementation moodycamel_sem, moodycamel_timed_sem, moodycamel_queue;
extern const struct implementation moodycamel_timed_queue;

/* boost.cc */
extern const struct implementation boost_mutex, boost_rwlock, boost_sem;

/* ck.c and atomic_queue.cc */
extern const struct implementation ck_mutex, ck_fair_mutex, ck_rwlock, ck_brlock, ck_barrier;
extern const struct implementation atomic_queue_ring;

/* kernel.c */
extern const struct implementation sysv_sem, sysv_undo_sem, polled_eventfd;
void sysv_create(void);

/* message_queues.c and boost.cc */
extern const struct implementation libaqs_mq, posix_mq, boost_mq;

/* baseline.c */
extern const struct implementation baseline_inline, baseline_called, baseline_none;

#ifdef __cplusplus
}
#endif

#endif /* BENCH_IMPLEMENTATIONS_H */
