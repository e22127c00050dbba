// SPDX-License-Identifier: MIT
/*
 * The synchronizers of sync.h, implemented with pthreads. They are not process-shared. They rely
 * on the static initializers being all-zero, as they are in glibc and musl.
 */
#include "sync.h"

static int trylock_mutex(void *mutex)
{
	return pthread_mutex_trylock(mutex);
}

static int lock_mutex(void *mutex)
{
	return pthread_mutex_lock(mutex);
}

static int unlock_mutex(void *mutex)
{
	return pthread_mutex_unlock(mutex);
}

static int make_mutex_consistent(void *mutex)
{
	return pthread_mutex_consistent(mutex);
}

static int read_lock(union fsvd_rwlock *rw)
{
	return pthread_rwlock_rdlock(&rw->pthread);
}

static int write_lock(union fsvd_rwlock *rw)
{
	return pthread_rwlock_wrlock(&rw->pthread);
}

static int unlock_rwlock(union fsvd_rwlock *rw)
{
	return pthread_rwlock_unlock(&rw->pthread);
}

static int init_sem(union fsvd_sem *sem)
{
	return sem_init(&sem->pthread, 0, 0) ? errno : 0;
}

static int acquire_sem(union fsvd_sem *sem)
{
	while (sem_wait(&sem->pthread))
		if (errno != EINTR)
			return errno;
	return 0;
}

static int release_sem(union fsvd_sem *sem, int n)
{
	while (n--)
		if (sem_post(&sem->pthread))
			return errno;
	return 0;
}

static int claim_future(union fsvd_future *future)
{
	return __atomic_exchange_n(&future->pthread.claimed, true, __ATOMIC_ACQUIRE) ? EBUSY : 0;
}

static int complete_future(union fsvd_future *future, uint64_t value)
{
	pthread_mutex_lock(&future->pthread.lock);
	future->pthread.value = value;
	future->pthread.done = true;
	pthread_mutex_unlock(&future->pthread.lock);
	return pthread_cond_broadcast(&future->pthread.finished);
}

static int get_future(union fsvd_future *future, uint64_t *value, int timeout_ms)
{
	struct timespec deadline;
	int err = 0;

	aqs_deadline_in_ms(&deadline, timeout_ms);
	pthread_mutex_lock(&future->pthread.lock);
	while (!future->pthread.done && !err)
		err = pthread_cond_clockwait(&future->pthread.finished, &future->pthread.lock,
					     CLOCK_MONOTONIC, &deadline);
	if (future->pthread.done) {
		*value = future->pthread.value;
		err = 0;
	}
	pthread_mutex_unlock(&future->pthread.lock);
	return err;
}

static int try_get_future(union fsvd_future *future, uint64_t *value)
{
	int err;

	pthread_mutex_lock(&future->pthread.lock);
	err = future->pthread.done ? 0 : EBUSY;
	if (!err)
		*value = future->pthread.value;
	pthread_mutex_unlock(&future->pthread.lock);
	return err;
}

static int reset_future(union fsvd_future *future)
{
	future->pthread.claimed = false;
	future->pthread.done = false;
	return 0;
}

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	void *items[FSVD_QUEUE_LENGTH];
	unsigned int head, tail;
	bool closed;
};

static void *create_queue(void)
{
	return calloc(1, sizeof(struct queue));
}

/* Unlock @queue, wake its waiters and return @result. */
static int unlock_queue(struct queue *queue, int result)
{
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_broadcast(&queue->changed);
	return result;
}

static int put_item(void *arg, void *item)
{
	struct queue *queue = arg;

	pthread_mutex_lock(&queue->lock);
	while (!queue->closed && queue->tail - queue->head == FSVD_QUEUE_LENGTH)
		pthread_cond_wait(&queue->changed, &queue->lock);
	if (!queue->closed)
		queue->items[queue->tail++ % FSVD_QUEUE_LENGTH] = item;
	return unlock_queue(queue, queue->closed ? EPIPE : 0);
}

static int take_item(void *arg, void **item)
{
	struct queue *queue = arg;

	pthread_mutex_lock(&queue->lock);
	while (!queue->closed && queue->head == queue->tail)
		pthread_cond_wait(&queue->changed, &queue->lock);
	if (queue->head == queue->tail)
		return unlock_queue(queue, EPIPE);
	*item = queue->items[queue->head++ % FSVD_QUEUE_LENGTH];
	return unlock_queue(queue, 0);
}

static int close_queue(void *arg)
{
	struct queue *queue = arg;

	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	return unlock_queue(queue, 0);
}

const struct fsvd_sync fsvd_sync_pthread = {
	.mutex_size = sizeof(pthread_mutex_t),
	.trylock = trylock_mutex,
	.lock = lock_mutex,
	.unlock = unlock_mutex,
	.consistent = make_mutex_consistent,
	.read_lock = read_lock,
	.read_unlock = unlock_rwlock,
	.write_lock = write_lock,
	.write_unlock = unlock_rwlock,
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
