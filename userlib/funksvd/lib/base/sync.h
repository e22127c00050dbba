/* SPDX-License-Identifier: MIT */
/* One interface to the aqs and pthread synchronizers. Both return the error codes of aqs. */
#ifndef FSVD_SYNC_H
#define FSVD_SYNC_H

#include <aqs.h>
#include <pthread.h>
#include <semaphore.h>

#include "util.h"

union fsvd_rwlock {
	aqs_rwlock_t aqs;
	pthread_rwlock_t pthread;
};

union fsvd_sem {
	aqs_sem_t aqs;
	sem_t pthread;
};

union fsvd_future {
	aqs_future_t aqs;
	struct {
		pthread_mutex_t lock;
		pthread_cond_t finished;
		bool claimed, done;
		uint64_t value;
	} pthread;
};

#define FSVD_QUEUE_LENGTH 8 /* the capacity of a queue, in pointers */

/* All-zero is the initial state of everything but the semaphore and the queue. */
struct fsvd_sync {
	size_t mutex_size; /* the stride of the per-row mutex arrays */
	int (*trylock)(void *mutex);
	int (*lock)(void *mutex);
	int (*unlock)(void *mutex);
	int (*consistent)(void *mutex);

	int (*read_lock)(union fsvd_rwlock *lock);
	int (*read_unlock)(union fsvd_rwlock *lock);
	int (*write_lock)(union fsvd_rwlock *lock);
	int (*write_unlock)(union fsvd_rwlock *lock);

	int (*sem_init)(union fsvd_sem *sem);
	int (*acquire)(union fsvd_sem *sem);
	int (*release)(union fsvd_sem *sem, int n);

	int (*claim)(union fsvd_future *future);
	int (*complete)(union fsvd_future *future, uint64_t value);
	int (*try_get)(union fsvd_future *future, uint64_t *value);
	int (*get)(union fsvd_future *future, uint64_t *value, int timeout_ms);
	int (*reset)(union fsvd_future *future);

	void *(*queue_new)(void); /* returns nullptr, or a queue to free() */
	int (*put)(void *queue, void *item);
	int (*take)(void *queue, void **item);
	int (*close)(void *queue);
};

extern const struct fsvd_sync fsvd_sync_aqs, fsvd_sync_pthread;

#endif /* FSVD_SYNC_H */
