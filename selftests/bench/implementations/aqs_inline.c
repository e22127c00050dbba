// SPDX-License-Identifier: GPL-2.0-only
/* aqs with the fast paths inlined into the caller, which is the default in an optimised build. */
#include "aqs_locks.h"

DEFINE_IMPLEMENTATION(inline_mutex, MUTEX("inline"), .init = mutex_init);
DEFINE_IMPLEMENTATION(inline_rwlock, RWLOCK("inline"));
DEFINE_IMPLEMENTATION(inline_sem, SEM("inline"), .init = sem_init_plain);
DEFINE_IMPLEMENTATION(inline_sync, SYNC("inline"), .acquire = sync_lock,
		      .try_acquire = sync_trylock);

static __always_inline int mutex_lock_timed(void *mutex)
{
	return aqs_mutex_lock_until(mutex, &distant_deadline);
}

static int cond_wait_timed(void *cond, void *mutex)
{
	return aqs_cond_wait_until(cond, mutex, &distant_deadline);
}

DEFINE_IMPLEMENTATION(libaqs_timed_mutex, .name = "aqs", .size = sizeof(aqs_mutex_t),
		      .init = mutex_init, .acquire = mutex_lock_timed,
		      .release = call_aqs_mutex_unlock, .wait = cond_wait_timed,
		      .signal = call_aqs_cond_signal, .broadcast = call_aqs_cond_broadcast);

static __always_inline int wrlock_timed(void *lock)
{
	return aqs_rwlock_wrlock_until(lock, &distant_deadline);
}

static __always_inline int rdlock_timed(void *lock)
{
	return aqs_rwlock_rdlock_until(lock, &distant_deadline);
}

DEFINE_IMPLEMENTATION(libaqs_timed_rwlock, .name = "aqs", .size = sizeof(aqs_rwlock_t),
		      .init = rwlock_init, .acquire = wrlock_timed,
		      .release = call_aqs_rwlock_wrunlock, .acquire_shared = rdlock_timed,
		      .release_shared = call_aqs_rwlock_rdunlock);

static __always_inline int sem_acquire_timed(void *sem)
{
	return aqs_sem_acquire_until(sem, 1, &distant_deadline);
}

DEFINE_IMPLEMENTATION(libaqs_timed_sem, .name = "aqs", .size = sizeof(aqs_sem_t),
		      .init = sem_init_plain, .acquire = sem_acquire_timed, .release = sem_release);

static __always_inline int sync_lock_timed(void *sync)
{
	return aqs_sync_acquire_until(sync, &lock_rules, 0, &distant_deadline);
}

DEFINE_IMPLEMENTATION(libaqs_timed_sync, SYNC("aqs"), .acquire = sync_lock_timed);

DEFINE_IMPLEMENTATION(inline_latch, .name = "inline", .init = latch_init,
		      .try_acquire = call_aqs_latch_trywait);
DEFINE_IMPLEMENTATION(inline_future, .name = "inline", .init = future_init,
		      .try_acquire = future_tryget);
DEFINE_IMPLEMENTATION(inline_queue, QUEUE("inline"));
