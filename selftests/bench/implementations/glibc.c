// SPDX-License-Identifier: GPL-2.0-only
/* The C library's synchronizers, process-private unless the case uses processes. */
#include <errno.h>
#include <semaphore.h>

#include "implementations.h"

static int get_pshared_value(bool shared)
{
	return shared ? PTHREAD_PROCESS_SHARED : PTHREAD_PROCESS_PRIVATE;
}

static int mutex_init(void *mutex, bool shared, int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attr;

	MUST_SUCCEED(pthread_mutexattr_init(&attr));
	MUST_SUCCEED(pthread_mutexattr_setpshared(&attr, get_pshared_value(shared)));
	if (set)
		MUST_SUCCEED(set(&attr, value));
	return pthread_mutex_init(mutex, &attr);
}

static int default_init(void *mutex, unsigned int count, bool shared)
{
	return mutex_init(mutex, shared, nullptr, 0);
}

static int adaptive_init(void *mutex, unsigned int count, bool shared)
{
	return mutex_init(mutex, shared, pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP);
}

static int recursive_init(void *mutex, unsigned int count, bool shared)
{
	return mutex_init(mutex, shared, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
}

static int robust_init(void *mutex, unsigned int count, bool shared)
{
	return mutex_init(mutex, shared, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
}

static int pi_init(void *mutex, unsigned int count, bool shared)
{
	return mutex_init(mutex, shared, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
}

static int cond_init(void *cond, bool shared)
{
	pthread_condattr_t attr;

	MUST_SUCCEED(pthread_condattr_init(&attr));
	MUST_SUCCEED(pthread_condattr_setpshared(&attr, get_pshared_value(shared)));
	return pthread_cond_init(cond, &attr);
}

static int cond_wait(void *cond, void *mutex)
{
	return pthread_cond_wait(cond, mutex);
}

DEFINE_CALL(pthread_mutex_lock)
DEFINE_CALL(pthread_mutex_trylock)
DEFINE_CALL(pthread_mutex_unlock)
DEFINE_CALL(pthread_mutex_consistent)
DEFINE_CALL(pthread_cond_signal)
DEFINE_CALL(pthread_cond_broadcast)

#define MUTEX                                                                            \
	.size = sizeof(pthread_mutex_t), .acquire = call_pthread_mutex_lock,             \
	.release = call_pthread_mutex_unlock, .cond_init = cond_init, .wait = cond_wait, \
	.try_acquire = call_pthread_mutex_trylock, .signal = call_pthread_cond_signal,   \
	.broadcast = call_pthread_cond_broadcast

DEFINE_IMPLEMENTATION(glibc_mutex, MUTEX, .name = "glibc", .init = default_init);
DEFINE_IMPLEMENTATION(glibc_late, MUTEX, .name = "glibc-late", .init = default_init,
		      .signal_after_unlock = true);
DEFINE_IMPLEMENTATION(glibc_adaptive, MUTEX, .name = "adaptive", .init = adaptive_init);
DEFINE_IMPLEMENTATION(glibc_adaptive_late, MUTEX, .name = "adaptive-late", .init = adaptive_init,
		      .signal_after_unlock = true);
DEFINE_IMPLEMENTATION(glibc_robust, MUTEX, .name = "robust", .init = robust_init,
		      .consistent = call_pthread_mutex_consistent);
DEFINE_IMPLEMENTATION(glibc_pi, MUTEX, .name = "pi", .init = pi_init);
DEFINE_IMPLEMENTATION(glibc_recursive, MUTEX, .name = "glibc", .init = recursive_init);

static __always_inline int mutex_lock_timed(void *mutex)
{
	return pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &distant_deadline);
}

static int cond_wait_timed(void *cond, void *mutex)
{
	return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &distant_deadline);
}

#define TIMED_MUTEX                                                                            \
	.size = sizeof(pthread_mutex_t), .acquire = mutex_lock_timed,                          \
	.release = call_pthread_mutex_unlock, .cond_init = cond_init, .wait = cond_wait_timed, \
	.signal = call_pthread_cond_signal, .broadcast = call_pthread_cond_broadcast

DEFINE_IMPLEMENTATION(glibc_timed_mutex, TIMED_MUTEX, .name = "glibc", .init = default_init);
DEFINE_IMPLEMENTATION(glibc_timed_adaptive, TIMED_MUTEX, .name = "adaptive-late",
		      .init = adaptive_init, .signal_after_unlock = true);

static int rwlock_init(void *lock, bool shared, int kind)
{
	pthread_rwlockattr_t attr;

	MUST_SUCCEED(pthread_rwlockattr_init(&attr));
	MUST_SUCCEED(pthread_rwlockattr_setpshared(&attr, get_pshared_value(shared)));
	MUST_SUCCEED(pthread_rwlockattr_setkind_np(&attr, kind));
	return pthread_rwlock_init(lock, &attr);
}

static int readers_first_init(void *lock, unsigned int count, bool shared)
{
	return rwlock_init(lock, shared, PTHREAD_RWLOCK_PREFER_READER_NP);
}

static int writers_first_init(void *lock, unsigned int count, bool shared)
{
	return rwlock_init(lock, shared, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
}

DEFINE_CALL(pthread_rwlock_wrlock)
DEFINE_CALL(pthread_rwlock_rdlock)
DEFINE_CALL(pthread_rwlock_trywrlock)
DEFINE_CALL(pthread_rwlock_tryrdlock)
DEFINE_CALL(pthread_rwlock_unlock)

#define RWLOCK                                                                               \
	.size = sizeof(pthread_rwlock_t), .acquire = call_pthread_rwlock_wrlock,             \
	.release = call_pthread_rwlock_unlock, .acquire_shared = call_pthread_rwlock_rdlock, \
	.release_shared = call_pthread_rwlock_unlock,                                        \
	.try_acquire = call_pthread_rwlock_trywrlock,                                        \
	.try_acquire_shared = call_pthread_rwlock_tryrdlock

DEFINE_IMPLEMENTATION(glibc_rwlock, RWLOCK, .name = "glibc", .init = readers_first_init);
DEFINE_IMPLEMENTATION(glibc_writer_rwlock, RWLOCK, .name = "glibc-writer",
		      .init = writers_first_init);

static __always_inline int wrlock_timed(void *lock)
{
	return pthread_rwlock_clockwrlock(lock, CLOCK_MONOTONIC, &distant_deadline);
}

static __always_inline int rdlock_timed(void *lock)
{
	return pthread_rwlock_clockrdlock(lock, CLOCK_MONOTONIC, &distant_deadline);
}

DEFINE_IMPLEMENTATION(glibc_timed_rwlock, .name = "glibc", .size = sizeof(pthread_rwlock_t),
		      .init = readers_first_init, .acquire = wrlock_timed,
		      .release = call_pthread_rwlock_unlock, .acquire_shared = rdlock_timed,
		      .release_shared = call_pthread_rwlock_unlock);

static int semaphore_init(void *sem, unsigned int count, bool shared)
{
	return sem_init(sem, shared, count) ? errno : 0;
}

static int semaphore_wait(void *sem)
{
	return sem_wait(sem) ? errno : 0;
}

static int semaphore_post(void *sem)
{
	return sem_post(sem) ? errno : 0;
}

static int semaphore_trywait(void *sem)
{
	return sem_trywait(sem) ? EBUSY : 0;
}

static int semaphore_wait_timed(void *sem)
{
	return sem_clockwait(sem, CLOCK_MONOTONIC, &distant_deadline) ? errno : 0;
}

#define SEM \
	.name = "sem_t", .size = sizeof(sem_t), .init = semaphore_init, .release = semaphore_post

DEFINE_IMPLEMENTATION(glibc_sem, SEM, .acquire = semaphore_wait, .try_acquire = semaphore_trywait);
DEFINE_IMPLEMENTATION(glibc_timed_sem, SEM, .acquire = semaphore_wait_timed);

static int barrier_init(void *barrier, unsigned int count, bool shared)
{
	pthread_barrierattr_t attr;

	MUST_SUCCEED(pthread_barrierattr_init(&attr));
	MUST_SUCCEED(pthread_barrierattr_setpshared(&attr, get_pshared_value(shared)));
	return pthread_barrier_init(barrier, &attr, count);
}

static int barrier_wait(void *barrier)
{
	int result = pthread_barrier_wait(barrier);

	return result == PTHREAD_BARRIER_SERIAL_THREAD ? 0 : result;
}

const struct implementation glibc_barrier = { .name = "glibc",
					      .init = barrier_init,
					      .arrive = barrier_wait };
