/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The aqs types that have inline fast paths.  aqs.c compiles this without them, and aqs_inline.c
 * with them.
 */
#ifndef BENCH_AQS_LOCKS_H
#define BENCH_AQS_LOCKS_H

#include <aqs.h>

#include "implementations.h"

static int mutex_init(void *mutex, unsigned int count, bool shared)
{
	return aqs_mutex_init(mutex, 0);
}

static int cond_wait(void *cond, void *mutex)
{
	return aqs_cond_wait(cond, mutex);
}

DEFINE_CALL(aqs_mutex_lock)
DEFINE_CALL(aqs_mutex_trylock)
DEFINE_CALL(aqs_mutex_unlock)
DEFINE_CALL(aqs_mutex_consistent)
DEFINE_CALL(aqs_cond_signal)
DEFINE_CALL(aqs_cond_broadcast)

#define MUTEX(label)                                                                              \
	.name = label, .size = sizeof(aqs_mutex_t), .acquire = call_aqs_mutex_lock,               \
	.release = call_aqs_mutex_unlock, .consistent = call_aqs_mutex_consistent,                \
	.try_acquire = call_aqs_mutex_trylock, .wait = cond_wait, .signal = call_aqs_cond_signal, \
	.broadcast = call_aqs_cond_broadcast

static int rwlock_init(void *lock, unsigned int count, bool shared)
{
	return aqs_rwlock_init(lock, 0);
}

DEFINE_CALL(aqs_rwlock_wrlock)
DEFINE_CALL(aqs_rwlock_wrunlock)
DEFINE_CALL(aqs_rwlock_rdlock)
DEFINE_CALL(aqs_rwlock_rdunlock)
DEFINE_CALL(aqs_rwlock_trywrlock)
DEFINE_CALL(aqs_rwlock_tryrdlock)
DEFINE_CALL(aqs_rwlock_consistent)

#define RWLOCK(label)                                                                              \
	.name = label, .size = sizeof(aqs_rwlock_t), .init = rwlock_init,                          \
	.acquire = call_aqs_rwlock_wrlock, .release = call_aqs_rwlock_wrunlock,                    \
	.acquire_shared = call_aqs_rwlock_rdlock, .release_shared = call_aqs_rwlock_rdunlock,      \
	.try_acquire = call_aqs_rwlock_trywrlock, .try_acquire_shared = call_aqs_rwlock_tryrdlock, \
	.consistent = call_aqs_rwlock_consistent

static int sem_init_plain(void *sem, unsigned int count, bool shared)
{
	return aqs_sem_init(sem, count, 0);
}

static __always_inline int sem_acquire(void *sem)
{
	return aqs_sem_acquire(sem, 1);
}

static __always_inline int sem_try_acquire(void *sem)
{
	return aqs_sem_tryacquire(sem, 1);
}

static __always_inline int sem_release(void *sem)
{
	return aqs_sem_release(sem, 1);
}

#define SEM(label)                                                                                \
	.name = label, .size = sizeof(aqs_sem_t), .acquire = sem_acquire, .release = sem_release, \
	.try_acquire = sem_try_acquire

static int try_lock_rule(struct aqs_attempt *attempt)
{
	if (attempt->state || attempt->behind)
		return EBUSY;
	attempt->state = 1;
	return 0;
}

static int apply_unlock_rule(struct aqs_attempt *attempt)
{
	attempt->state = 0;
	return 0;
}

static const struct aqs_rules lock_rules = { .acquire = try_lock_rule,
					     .release = apply_unlock_rule };

static int sync_init(void *sync, unsigned int count, bool shared)
{
	return aqs_sync_init(sync, 0, 0);
}

static __always_inline int sync_lock(void *sync)
{
	return aqs_sync_acquire(sync, &lock_rules, 0);
}

static __always_inline int sync_unlock(void *sync)
{
	return aqs_sync_release(sync, &lock_rules, 0);
}

static __always_inline int sync_trylock(void *sync)
{
	return aqs_sync_tryacquire(sync, &lock_rules, 0);
}

#define SYNC(label) \
	.name = label, .size = sizeof(aqs_sync_t), .init = sync_init, .release = sync_unlock

static int latch_init(void *latch, unsigned int count, bool shared)
{
	return aqs_latch_init(latch, 1);
}

DEFINE_CALL(aqs_latch_trywait)

static int future_init(void *future, unsigned int count, bool shared)
{
	*(aqs_future_t *)future = (aqs_future_t){};
	return 0;
}

static __always_inline int future_tryget(void *future)
{
	return aqs_future_tryget(future, nullptr);
}

static int queue_init(void *queue, unsigned int count, bool shared)
{
	return aqs_queue_init(queue, count, sizeof(uint64_t), 0);
}

static int queue_put(void *queue, const uint64_t *item)
{
	return aqs_queue_put(queue, item);
}

static int queue_take(void *queue, uint64_t *item)
{
	return aqs_queue_take(queue, item);
}

static __always_inline int queue_trytake(void *queue)
{
	uint64_t item;

	return aqs_queue_trytake(queue, &item);
}

static __always_inline int queue_tryput(void *queue)
{
	const uint64_t item = 1;

	return aqs_queue_tryput(queue, &item);
}

#define QUEUE(label)                                                             \
	.name = label, .init = queue_init, .put = queue_put, .take = queue_take, \
	.try_acquire = queue_trytake, .release = queue_tryput

#endif /* BENCH_AQS_LOCKS_H */
