/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A job is a call that runs in another thread or process.  Jobs use none of the locks under test.
 */
#ifndef SELFTESTS_JOB_H
#define SELFTESTS_JOB_H

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "os.h"

/* This exceeds the timeout of WAIT_UNTIL(), so that a failure reports its line number. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

/* The result of a thread that was cancelled. */
constexpr int JOB_CANCELLED = -1000;

struct job;

/* Start @function(@arg) in a thread, or in a process that then stays alive until it is killed. */
#define START_THREAD(function, arg)  job_start_thread((int (*)(void *))(function), arg)
#define START_PROCESS(function, arg) job_start_process((int (*)(void *))(function), arg)

/* Call @function(@arg) in a new thread, wait for that thread to exit, and return the result. */
#define CALL_IN_THREAD(function, arg) job_wait_result(START_THREAD(function, arg))

struct job *job_start_thread(int (*function)(void *arg), void *arg);
struct job *job_start_process(int (*function)(void *arg), void *arg);

/* Wait until the job either sleeps in its function or finishes.  Returns true if it sleeps. */
bool job_is_blocked(struct job *job);

/* Wait for the job's function to return, and return its result or JOB_CANCELLED. */
int job_wait_result(struct job *job);

pthread_t job_get_thread(const struct job *job);

/* Kill a process, and return its status as os_reap() does. */
int job_kill(struct job *job);

/* A deadline @ms milliseconds from now on @clock, valid until the end of the enclosing block. */
#define DEADLINE_IN_MS(clock, ms) make_deadline(&(struct timespec){}, clock, ms)
#define MAX_DEADLINE		  (&(struct timespec){ .tv_sec = (time_t)(~0UL >> 1) })
#define INVALID_DEADLINE	  (&(struct timespec){ .tv_nsec = NS_PER_SEC })

struct timespec *make_deadline(struct timespec *time, clockid_t clock, int64_t ms);
bool is_deadline_reached(clockid_t clock, const struct timespec *time);

/* Move the test VM's CLOCK_REALTIME by @ms milliseconds, which may be negative. */
void step_clock(int64_t ms);

/* Create process-shared objects in shared memory. */
pthread_mutex_t *create_mutex(int type, int robustness, int protocol);
pthread_cond_t *create_cond(clockid_t clock);
pthread_rwlock_t *create_rwlock(void);
sem_t *create_sem(unsigned int value);
pthread_barrier_t *create_barrier(unsigned int count);

#define CREATE_NORMAL_MUTEX() \
	create_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE)

/* Acquire and then release the lock.  Each returns the first error, or 0. */
int lock_and_unlock(pthread_mutex_t *mutex);
int trylock_and_unlock(pthread_mutex_t *mutex);
int rdlock_and_unlock(pthread_rwlock_t *lock);
int wrlock_and_unlock(pthread_rwlock_t *lock);

/* The semaphore calls, returning 0 or an errno. */
int wait_on_sem(sem_t *sem);
int trywait_on_sem(sem_t *sem);

int get_sem_value(sem_t *sem);

/* Call @function(@arg) in a process, and kill the process after that has returned 0. */
#define CALL_AND_DIE(function, arg) job_call_and_die((int (*)(void *))(function), arg)

void job_call_and_die(int (*function)(void *arg), void *arg);

/* Send the standard error of this process and its later children to a file, and search that. */
void capture_log(void);
int count_log_lines(const char *text);

/* A condition and its mutex.  The predicate is that @tokens is non-zero. */
struct monitor {
	pthread_mutex_t *mutex;
	pthread_cond_t *cond;
	int tokens;
};

struct monitor *create_monitor(pthread_mutex_t *mutex, clockid_t clock);
int take_token(struct monitor *monitor);
void add_tokens(struct monitor *monitor, int count);

#endif
