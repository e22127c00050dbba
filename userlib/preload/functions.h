/* SPDX-License-Identifier: MIT */
/*
 * The functions of glibc that the preload replaces.  The implementation of NAME is preload_NAME().
 */
#ifndef AQS_PRELOAD_FUNCTIONS_H
#define AQS_PRELOAD_FUNCTIONS_H

/* clang-format off */

/* Programs that were linked before glibc 2.34 may also call these with the prefix "__". */
#define FOR_EACH_PREFIXED_FUNCTION(apply) \
	apply(pthread_mutex_destroy) \
	apply(pthread_mutex_init) \
	apply(pthread_mutex_lock) \
	apply(pthread_mutex_trylock) \
	apply(pthread_mutex_unlock) \
	apply(pthread_rwlock_destroy) \
	apply(pthread_rwlock_init) \
	apply(pthread_rwlock_rdlock) \
	apply(pthread_rwlock_tryrdlock) \
	apply(pthread_rwlock_trywrlock) \
	apply(pthread_rwlock_unlock) \
	apply(pthread_rwlock_wrlock)

#define FOR_EACH_FUNCTION(apply) \
	FOR_EACH_PREFIXED_FUNCTION(apply) \
	apply(pthread_barrier_destroy) \
	apply(pthread_barrier_init) \
	apply(pthread_barrier_wait) \
	apply(pthread_cancel) \
	apply(pthread_cond_broadcast) \
	apply(pthread_cond_clockwait) \
	apply(pthread_cond_destroy) \
	apply(pthread_cond_init) \
	apply(pthread_cond_signal) \
	apply(pthread_cond_timedwait) \
	apply(pthread_cond_wait) \
	apply(pthread_mutex_clocklock) \
	apply(pthread_mutex_consistent) \
	apply(pthread_mutex_timedlock) \
	apply(pthread_rwlock_clockrdlock) \
	apply(pthread_rwlock_clockwrlock) \
	apply(pthread_rwlock_timedrdlock) \
	apply(pthread_rwlock_timedwrlock) \
	apply(sem_clockwait) \
	apply(sem_getvalue) \
	apply(sem_init) \
	apply(sem_open) \
	apply(sem_post) \
	apply(sem_timedwait) \
	apply(sem_trywait) \
	apply(sem_wait)

/* clang-format on */

#endif /* AQS_PRELOAD_FUNCTIONS_H */
