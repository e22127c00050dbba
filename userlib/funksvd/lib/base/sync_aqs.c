// SPDX-License-Identifier: MIT
/* The synchronizers of sync.h, implemented with libaqs. */
#include "sync.h"

static int trylock_mutex(void *mutex)
{
	return aqs_mutex_trylock(mutex);
}

static int lock_mutex(void *mutex)
{
	return aqs_mutex_lock(mutex);
}

static int unlock_mutex(void *mutex)
{
	return aqs_mutex_unlock(mutex);
}

static int make_mutex_consistent(void *mutex)
{
	return aqs_mutex_consistent(mutex);
}

static int read_lock(union fsvd_rwlock *rw)
{
	return aqs_rwlock_rdlock(&rw->aqs);
}

static int read_unlock(union fsvd_rwlock *rw)
{
	return aqs_rwlock_rdunlock(&rw->aqs);
}

static int write_lock(union fsvd_rwlock *rw)
{
	return aqs_rwlock_wrlock(&rw->aqs);
}

static int write_unlock(union fsvd_rwlock *rw)
{
	return aqs_rwlock_wrunlock(&rw->aqs);
}

static int init_sem(union fsvd_sem *sem)
{
	return aqs_sem_init(&sem->aqs, 0, 0);
}

static int acquire_sem(union fsvd_sem *sem)
{
	return aqs_sem_acquire(&sem->aqs, 1);
}

static int release_sem(union fsvd_sem *sem, int n)
{
	return aqs_sem_release(&sem->aqs, n);
}

static int claim_future(union fsvd_future *future)
{
	return aqs_future_claim(&future->aqs);
}

static int complete_future(union fsvd_future *future, uint64_t value)
{
	return aqs_future_complete(&future->aqs, value);
}

static int get_future(union fsvd_future *future, uint64_t *value, int timeout_ms)
{
	return aqs_future_get_until(&future->aqs, value, AQS_IN_MS(timeout_ms));
}

static int try_get_future(union fsvd_future *future, uint64_t *value)
{
	return aqs_future_tryget(&future->aqs, value);
}

static int reset_future(union fsvd_future *future)
{
	return aqs_future_reset(&future->aqs);
}

static void *create_queue(void)
{
	aqs_queue_t *queue = malloc(aqs_queue_bytes(FSVD_QUEUE_LENGTH, sizeof(void *)));

	if (queue && !aqs_queue_init(queue, FSVD_QUEUE_LENGTH, sizeof(void *), 0))
		return queue;
	free(queue);
	return nullptr;
}

static int put_item(void *queue, void *item)
{
	return aqs_queue_put(queue, &item);
}

static int take_item(void *queue, void **item)
{
	return aqs_queue_take(queue, item);
}

static int close_queue(void *queue)
{
	return aqs_queue_close(queue);
}

const struct fsvd_sync fsvd_sync_aqs = {
	.mutex_size = sizeof(aqs_mutex_t),
	.trylock = trylock_mutex,
	.lock = lock_mutex,
	.unlock = unlock_mutex,
	.consistent = make_mutex_consistent,
	.read_lock = read_lock,
	.read_unlock = read_unlock,
	.write_lock = write_lock,
	.write_unlock = write_unlock,
	.sem_init = init_sem,
	.acquire = acquire_sem,
	.release = release_sem,
	.claim = claim_future,
	.complete = complete_future,
	.try_get = try_get_future,
	.get = get_future,
	.reset = reset_future,
	.queue_new = create_queue,
	.put = put_item,
	.take = take_item,
	.close = close_queue,
};
