// SPDX-License-Identifier: GPL-2.0-only
/* oneTBB.  Its spin locks yield the CPU while they wait, so they are peers and not limits. */
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/mutex.h>
#include <oneapi/tbb/queuing_mutex.h>
#include <oneapi/tbb/rw_mutex.h>
#include <oneapi/tbb/spin_mutex.h>
#include <oneapi/tbb/spin_rw_mutex.h>

#include "adapters.hpp"

DEFINE_IMPLEMENTATION(tbb_mutex, .name = "tbb", MUTEX_CLASS(tbb::mutex));
DEFINE_IMPLEMENTATION(tbb_spin_mutex, .name = "tbb-spin", MUTEX_CLASS(tbb::spin_mutex));
DEFINE_IMPLEMENTATION(tbb_rwlock, .name = "tbb", RWLOCK_CLASS(tbb::rw_mutex));
DEFINE_IMPLEMENTATION(tbb_spin_rwlock, .name = "tbb-spin", RWLOCK_CLASS(tbb::spin_rw_mutex));

static thread_local tbb::queuing_mutex::scoped_lock queue_node;

static __always_inline int fair_lock(void *mutex)
{
	queue_node.acquire(*static_cast<tbb::queuing_mutex *>(mutex));
	return 0;
}

static __always_inline int fair_unlock(void *mutex)
{
	queue_node.release();
	return 0;
}

DEFINE_IMPLEMENTATION(tbb_fair_mutex, .name = "tbb-queuing", .size = sizeof(tbb::queuing_mutex),
		      .threads_only = true, .init = construct_object<tbb::queuing_mutex>,
		      .acquire = fair_lock, .release = fair_unlock);

using Queue = tbb::concurrent_bounded_queue<uint64_t>;

static int queue_init(void *queue, unsigned int count, bool shared)
{
	construct_queue<Queue>(queue, count, shared);
	static_cast<Queue *>(queue)->set_capacity(count);
	return 0;
}

static __always_inline int queue_put(void *queue, const uint64_t *item)
{
	static_cast<Queue *>(queue)->push(*item);
	return 0;
}

static __always_inline int queue_take(void *queue, uint64_t *item)
{
	static_cast<Queue *>(queue)->pop(*item);
	return 0;
}

DEFINE_IMPLEMENTATION(tbb_queue, .name = "tbb", .threads_only = true, .init = queue_init,
		      .release = try_push_item<Queue>, .try_acquire = try_pop_item<Queue>,
		      .put = queue_put, .take = queue_take);
