// SPDX-License-Identifier: GPL-2.0-only
/* moodycamel's semaphore and blocking queue. */
#include <concurrentqueue/blockingconcurrentqueue.h>
#include <sched.h>

#include "adapters.hpp"

using Semaphore = moodycamel::LightweightSemaphore;

/* moodycamel takes relative timeouts in microseconds.  A negative one never expires. */
constexpr int64_t NO_TIMEOUT = -1, LONG_TIMEOUT_US = 3600LL * MILLION;

template <int64_t timeout_us> static __always_inline int acquire_permit(void *sem)
{
	return static_cast<Semaphore *>(sem)->wait(timeout_us) ? 0 : ETIMEDOUT;
}

#define SEM(timeout_us)                                                              \
	.name = "moodycamel", .size = sizeof(Semaphore), .threads_only = true,       \
	.init = construct_counted<Semaphore>, .acquire = acquire_permit<timeout_us>, \
	.release = call_method<Semaphore, &Semaphore::signal, 1>

DEFINE_IMPLEMENTATION(moodycamel_sem, SEM(NO_TIMEOUT),
		      .try_acquire = call_try_method<Semaphore, &Semaphore::tryWait>);
DEFINE_IMPLEMENTATION(moodycamel_timed_sem, SEM(LONG_TIMEOUT_US));

/* The library's queue is unbounded, so a semaphore gives it the capacity of the other queues. */
struct BoundedQueue {
	moodycamel::BlockingConcurrentQueue<uint64_t> items;
	__cache_aligned Semaphore free_slots{ QUEUE_CAPACITY };

	bool try_push(uint64_t item)
	{
		return free_slots.tryWait() && items.enqueue(item);
	}

	bool try_pop(uint64_t &item)
	{
		if (!items.try_dequeue(item))
			return false;
		free_slots.signal();
		return true;
	}
};

template <int64_t timeout_us>
static __always_inline int queue_put(void *object, const uint64_t *item)
{
	auto *queue = static_cast<BoundedQueue *>(object);

	/* Only each producer's items are ordered, so ITEM_END could overtake another producer's. */
	while (*item == ITEM_END && queue->free_slots.availableApprox() < QUEUE_CAPACITY)
		sched_yield();
	if (!queue->free_slots.wait(timeout_us))
		return ETIMEDOUT;
	return queue->items.enqueue(*item) ? 0 : ENOMEM;
}

template <int64_t timeout_us> static __always_inline int queue_take(void *object, uint64_t *item)
{
	auto *queue = static_cast<BoundedQueue *>(object);

	if (!queue->items.wait_dequeue_timed(*item, timeout_us))
		return ETIMEDOUT;
	queue->free_slots.signal();
	return 0;
}

#define QUEUE .name = "moodycamel", .threads_only = true, .init = construct_queue<BoundedQueue>

DEFINE_IMPLEMENTATION(moodycamel_queue, QUEUE, .release = try_push_item<BoundedQueue>,
		      .try_acquire = try_pop_item<BoundedQueue>, .put = queue_put<NO_TIMEOUT>,
		      .take = queue_take<NO_TIMEOUT>);
DEFINE_IMPLEMENTATION(moodycamel_timed_queue, QUEUE, .put = queue_put<LONG_TIMEOUT_US>,
		      .take = queue_take<LONG_TIMEOUT_US>);
