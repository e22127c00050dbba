// SPDX-License-Identifier: GPL-2.0-only
/* aqs with its default flags, which enable recovery.  Every operation calls into libaqs.so. */
#define AQS_NO_INLINE

#include <poll.h>

#include "aqs_locks.h"

static int fair_mutex_init(void *mutex, unsigned int count, bool shared)
{
	return aqs_mutex_init(mutex, AQS_FAIR);
}

DEFINE_IMPLEMENTATION(libaqs_mutex, MUTEX("aqs"), .init = mutex_init);
DEFINE_IMPLEMENTATION(libaqs_fair_mutex, MUTEX("aqs"), .init = fair_mutex_init);
DEFINE_IMPLEMENTATION(libaqs_rwlock, RWLOCK("aqs"));

static int sem_init_fair(void *sem, unsigned int count, bool shared)
{
	return aqs_sem_init(sem, count, AQS_FAIR);
}

static int sem_init_undo(void *sem, unsigned int count, bool shared)
{
	return aqs_sem_init(sem, count, AQS_UNDO);
}

DEFINE_IMPLEMENTATION(libaqs_sem, SEM("aqs"), .init = sem_init_plain);
DEFINE_IMPLEMENTATION(libaqs_fair_sem, SEM("aqs"), .init = sem_init_fair);
DEFINE_IMPLEMENTATION(libaqs_undo_sem, SEM("aqs"), .init = sem_init_undo);

struct polled_sem {
	aqs_sem_t sem;
	int fd;
};

static int polled_init(void *object, unsigned int count, bool shared)
{
	struct polled_sem *polled = object;

	return aqs_sem_init(&polled->sem, count, 0) ?: aqs_sem_pollfd(&polled->sem, 1, &polled->fd);
}

static int polled_acquire(void *object)
{
	struct polled_sem *polled = object;
	struct pollfd ready = { .fd = polled->fd, .events = POLLIN };

	return poll(&ready, 1, -1) < 0 ? errno : aqs_sem_tryacquire(&polled->sem, 1);
}

const struct implementation libaqs_polled_sem = {
	.name = "aqs",
	.init = polled_init,
	.acquire = polled_acquire,
	.release = sem_release,
};

DEFINE_IMPLEMENTATION(libaqs_sync, SYNC("aqs"), .acquire = sync_lock, .try_acquire = sync_trylock);

static int latch_wait_timed(void *latch)
{
	return aqs_latch_wait_until(latch, &distant_deadline);
}

DEFINE_CALL(aqs_latch_wait)
DEFINE_CALL(aqs_latch_count_down)

#define LATCH \
	.name = "aqs", .one_shot = true, .init = latch_init, .release = call_aqs_latch_count_down

DEFINE_IMPLEMENTATION(libaqs_latch, LATCH, .acquire = call_aqs_latch_wait,
		      .try_acquire = call_aqs_latch_trywait);
const struct implementation libaqs_timed_latch = { LATCH, .acquire = latch_wait_timed };

static int future_get(void *future)
{
	return aqs_future_get(future, nullptr);
}

static int future_complete(void *future)
{
	return aqs_future_complete(future, 0);
}

static int future_get_timed(void *future)
{
	return aqs_future_get_until(future, nullptr, &distant_deadline);
}

#define FUTURE .name = "aqs", .one_shot = true, .init = future_init, .release = future_complete

DEFINE_IMPLEMENTATION(libaqs_future, FUTURE, .acquire = future_get, .try_acquire = future_tryget);
const struct implementation libaqs_timed_future = { FUTURE, .acquire = future_get_timed };

static int park_init(void *thread, unsigned int count, bool shared)
{
	*(aqs_thread_t *)thread = aqs_self();
	return 0;
}

static int park_self(void *thread)
{
	return aqs_park(nullptr);
}

static int unpark_thread(void *thread)
{
	return aqs_unpark(*(aqs_thread_t *)thread);
}

static int park_timed(void *thread)
{
	return aqs_park(&distant_deadline);
}

#define PARK .name = "aqs", .init = park_init, .release = unpark_thread

const struct implementation libaqs_park = { PARK, .acquire = park_self };
const struct implementation libaqs_timed_park = { PARK, .acquire = park_timed };

static int barrier_init(void *barrier, unsigned int count, bool shared)
{
	return aqs_barrier_init(barrier, count);
}

static int barrier_wait(void *barrier)
{
	return aqs_barrier_wait(barrier, nullptr);
}

const struct implementation libaqs_barrier = { .name = "aqs",
					       .init = barrier_init,
					       .arrive = barrier_wait };

static int barrier_wait_timed(void *barrier)
{
	return aqs_barrier_wait_until(barrier, nullptr, &distant_deadline);
}

const struct implementation libaqs_timed_barrier = { .name = "aqs",
						     .init = barrier_init,
						     .arrive = barrier_wait_timed };

static int queue_put_timed(void *queue, const uint64_t *item)
{
	return aqs_queue_put_until(queue, item, &distant_deadline);
}

static int queue_take_timed(void *queue, uint64_t *item)
{
	return aqs_queue_take_until(queue, item, &distant_deadline);
}

DEFINE_IMPLEMENTATION(libaqs_timed_queue, .name = "aqs", .init = queue_init, .put = queue_put_timed,
		      .take = queue_take_timed);
DEFINE_IMPLEMENTATION(libaqs_queue, QUEUE("aqs"));
