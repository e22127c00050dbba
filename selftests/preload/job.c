// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "job.h"

struct job {
	int (*function)(void *arg);
	void *arg;
	bool is_process;
	pthread_t thread;
	atomic_int tid;
	atomic_bool done;
	int result;
};

static void *run_job(void *arg)
{
	struct job *job = arg;

	job->tid = gettid();
	job->result = job->function(job->arg);
	job->done = true;
	return nullptr;
}

static struct job *create_job(int (*function)(void *arg), void *arg)
{
	struct job *job = os_map(sizeof(*job), true);

	*job = (struct job){ .function = function, .arg = arg };
	return job;
}

struct job *job_start_thread(int (*function)(void *arg), void *arg)
{
	struct job *job = create_job(function, arg);

	MUST(!pthread_create(&job->thread, nullptr, run_job, job));
	return job;
}

struct job *job_start_process(int (*function)(void *arg), void *arg)
{
	struct job *job = create_job(function, arg);
	pid_t pid;

	job->is_process = true;
	pid = fork();
	MUST(pid >= 0);
	if (pid)
		return job;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	run_job(job);
	for (;;)
		pause();
}

bool job_is_blocked(struct job *job)
{
	return WAIT_UNTIL(job->done || (job->tid && os_get_task_state(job->tid) == 'S')) &&
	       !job->done;
}

int job_wait_result(struct job *job)
{
	void *value = nullptr;

	if (job->is_process)
		MUST(WAIT_UNTIL(job->done));
	else
		MUST(WAIT_UNTIL(!pthread_tryjoin_np(job->thread, &value)));
	return value == PTHREAD_CANCELED ? JOB_CANCELLED : job->result;
}

pthread_t job_get_thread(const struct job *job)
{
	return job->thread;
}

int job_kill(struct job *job)
{
	MUST(WAIT_UNTIL(job->tid) && !kill(job->tid, SIGKILL));
	return os_reap(job->tid);
}

struct timespec *make_deadline(struct timespec *time, clockid_t clock, int64_t ms)
{
	int64_t ns = os_get_time_ns(clock) + ms * NS_PER_MS;

	*time = (struct timespec){ ns / NS_PER_SEC, ns % NS_PER_SEC };
	return time;
}

bool is_deadline_reached(clockid_t clock, const struct timespec *time)
{
	return os_get_time_ns(clock) >= time->tv_sec * NS_PER_SEC + time->tv_nsec;
}

void step_clock(int64_t ms)
{
	MUST(os_is_test_vm() && !clock_settime(CLOCK_REALTIME, DEADLINE_IN_MS(CLOCK_REALTIME, ms)));
}

pthread_mutex_t *create_mutex(int type, int robustness, int protocol)
{
	pthread_mutex_t *mutex = os_map(sizeof(*mutex), true);
	pthread_mutexattr_t attr;

	MUST(!pthread_mutexattr_init(&attr) && !pthread_mutexattr_settype(&attr, type) &&
	     !pthread_mutexattr_setrobust(&attr, robustness) &&
	     !pthread_mutexattr_setprotocol(&attr, protocol) &&
	     !pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED) &&
	     !pthread_mutex_init(mutex, &attr));
	return mutex;
}

pthread_cond_t *create_cond(clockid_t clock)
{
	pthread_cond_t *cond = os_map(sizeof(*cond), true);
	pthread_condattr_t attr;

	MUST(!pthread_condattr_init(&attr) && !pthread_condattr_setclock(&attr, clock) &&
	     !pthread_condattr_setpshared(&attr, PTHREAD_PROCESS_SHARED) &&
	     !pthread_cond_init(cond, &attr));
	return cond;
}

pthread_rwlock_t *create_rwlock(void)
{
	pthread_rwlock_t *lock = os_map(sizeof(*lock), true);
	pthread_rwlockattr_t attr;

	MUST(!pthread_rwlockattr_init(&attr) &&
	     !pthread_rwlockattr_setpshared(&attr, PTHREAD_PROCESS_SHARED) &&
	     !pthread_rwlock_init(lock, &attr));
	return lock;
}

sem_t *create_sem(unsigned int value)
{
	sem_t *sem = os_map(sizeof(*sem), true);

	MUST(!sem_init(sem, true, value));
	return sem;
}

pthread_barrier_t *create_barrier(unsigned int count)
{
	pthread_barrier_t *barrier = os_map(sizeof(*barrier), true);
	pthread_barrierattr_t attr;

	MUST(!pthread_barrierattr_init(&attr) &&
	     !pthread_barrierattr_setpshared(&attr, PTHREAD_PROCESS_SHARED) &&
	     !pthread_barrier_init(barrier, &attr, count));
	return barrier;
}

int lock_and_unlock(pthread_mutex_t *mutex)
{
	return pthread_mutex_lock(mutex) ?: pthread_mutex_unlock(mutex);
}

int trylock_and_unlock(pthread_mutex_t *mutex)
{
	return pthread_mutex_trylock(mutex) ?: pthread_mutex_unlock(mutex);
}

int rdlock_and_unlock(pthread_rwlock_t *lock)
{
	return pthread_rwlock_rdlock(lock) ?: pthread_rwlock_unlock(lock);
}

int wrlock_and_unlock(pthread_rwlock_t *lock)
{
	return pthread_rwlock_wrlock(lock) ?: pthread_rwlock_unlock(lock);
}

int wait_on_sem(sem_t *sem)
{
	return sem_wait(sem) ? errno : 0;
}

int trywait_on_sem(sem_t *sem)
{
	return sem_trywait(sem) ? errno : 0;
}

int get_sem_value(sem_t *sem)
{
	int value;

	MUST(!sem_getvalue(sem, &value));
	return value;
}

void job_call_and_die(int (*function)(void *arg), void *arg)
{
	struct job *job = job_start_process(function, arg);

	MUST(!job_wait_result(job));
	job_kill(job);
}

void capture_log(void)
{
	MUST(dup2(memfd_create("log", 0), STDERR_FILENO) >= 0);
}

int count_log_lines(const char *text)
{
	char log[4096] = "";
	int count = 0;

	MUST(pread(STDERR_FILENO, log, sizeof(log) - 1, 0) >= 0);
	for (const char *match = log; (match = strstr(match, text)); match++)
		count++;
	return count;
}

struct monitor *create_monitor(pthread_mutex_t *mutex, clockid_t clock)
{
	struct monitor *monitor = os_map(sizeof(*monitor), true);

	*monitor = (struct monitor){ .mutex = mutex, .cond = create_cond(clock) };
	return monitor;
}

static void unlock_or_abort(void *mutex)
{
	MUST(!pthread_mutex_unlock(mutex));
}

static int wait_for_token(struct monitor *monitor)
{
	int rc = 0;

	while (!rc && !monitor->tokens)
		rc = pthread_cond_wait(monitor->cond, monitor->mutex);
	monitor->tokens -= !rc;
	return rc;
}

int take_token(struct monitor *monitor)
{
	int rc;

	MUST(!pthread_mutex_lock(monitor->mutex));
	pthread_cleanup_push(unlock_or_abort, monitor->mutex);
	rc = wait_for_token(monitor);
	pthread_cleanup_pop(true);
	return rc;
}

void add_tokens(struct monitor *monitor, int count)
{
	MUST(!pthread_mutex_lock(monitor->mutex));
	monitor->tokens += count;
	MUST(!(count > 1 ? pthread_cond_broadcast : pthread_cond_signal)(monitor->cond));
	MUST(!pthread_mutex_unlock(monitor->mutex));
}
