// SPDX-License-Identifier: GPL-2.0-only
/* atomic_queue, which only spins.  It is a limit for the queue. */
#include <atomic_queue/atomic_queue.h>

#include "adapters.hpp"

/* The last argument is the value that marks an empty slot. */
using Ring = atomic_queue::AtomicQueue<uint64_t, QUEUE_CAPACITY, UINT64_MAX>;

static __always_inline int queue_put(void *queue, const uint64_t *item)
{
	static_cast<Ring *>(queue)->push(*item);
	return 0;
}

static __always_inline int queue_take(void *queue, uint64_t *item)
{
	*item = static_cast<Ring *>(queue)->pop();
	return 0;
}

DEFINE_IMPLEMENTATION(atomic_queue_ring, .name = "atomic_queue", .never_sleeps = true,
		      .init = construct_queue<Ring>, .release = try_push_item<Ring>,
		      .try_acquire = try_pop_item<Ring>, .put = queue_put, .take = queue_take);
