// SPDX-License-Identifier: MIT
/*
 * The bounded blocking queue: a ring buffer with an internal lock at each end.
 *
 * The value of an end is its position: the number of items that have passed it, modulo 2^32.
 * Producers wait on the value of the take end, and consumers on that of the put end.  A thread
 * copies its items first and then publishes them with one store, so its death leaves nothing to
 * repair.  The producers are the members of the put end, and AQS_OBJECT_BROKEN on that end means
 * that the queue is closed.
 *
 * A queue is also closed from the death of its last registered producer, although the flag is set
 * only by the next call whose result depends on it.  A registered producer knows that one is alive.
 * So that its puts need not ask the module, it caches the queue's id, which is a random number in
 * the user_data field of the put end.
 */
#include <stdckdint.h>
#include <string.h>

#include "../core/lock.h"
#include "predicates.h"

/* The limit on both the capacity and the item size. */
constexpr size_t MAX_DIMENSION = 1U << 30;

struct aqs_queue {
	struct aqs_end_state ends[2]; /* The index is an enum aqs_queue_end. */
	char slots[];
};

struct transfer_operation {
	struct aqs_operation base;
	aqs_queue_t *queue;
	enum aqs_queue_end side;
	char *items;
	size_t item_count; /* The number requested and, after success, the number moved. */
	__u32 backlog;	   /* How many items this side could have moved at the previous attempt. */
};

static struct aqs_group *get_producers(aqs_queue_t *queue)
{
	return &queue->ends[AQS_QUEUE_PUT].group;
}

static int send_producer_op(aqs_queue_t *queue, enum aqs_member_op op, struct aqs_member *result)
{
	return aqs_send_member_op(get_producers(queue), AQS_VALUE_QUEUE, op, result);
}

size_t aqs_queue_bytes(size_t capacity, size_t item_size)
{
	size_t size;

	if (!capacity || capacity > MAX_DIMENSION || !item_size || item_size > MAX_DIMENSION ||
	    ckd_mul(&size, capacity, item_size) || ckd_add(&size, size, sizeof(aqs_queue_t) + 7))
		return 0;
	return size & ~(size_t)7;
}

int aqs_queue_init(aqs_queue_t *queue, size_t capacity, size_t item_size, unsigned int flags)
{
	if (!queue || !aqs_queue_bytes(capacity, item_size))
		return EINVAL;
	for (struct aqs_end_state *end = queue->ends; end < queue->ends + 2; end++) {
		int rc = aqs_init_object(&end->group.object, sizeof(*end), flags, AQS_FAIR);

		if (rc)
			return rc;
		end->capacity = capacity;
		end->item_size = item_size;
	}
	return 0;
}

static inline int lock_end(struct aqs_group *end)
{
	return aqs_ignore_owner_death(aqs_acquire_internal_lock(&end->object, AQS_TYPE_QUEUE));
}

static inline int lock_end_until(struct aqs_group *end, enum aqs_try_flags try_flags,
				 struct aqs_timeout timeout)
{
	int rc = aqs_acquire_internal_lock_until(&end->object, AQS_TYPE_QUEUE, try_flags, timeout);

	return aqs_ignore_owner_death(rc);
}

static int unlock_and_return(struct aqs_group *end, int rc)
{
	aqs_release_lock(&end->object);
	return rc;
}

/* The caller holds the internal lock of the put end, as it does for the next three functions. */
static void close_queue(aqs_queue_t *queue)
{
	set_bits_seq_cst(&get_producers(queue)->object.flags, AQS_OBJECT_BROKEN);
	aqs_notify_value_change(&queue->ends[AQS_QUEUE_TAKE]);
	aqs_notify_value_change(&queue->ends[AQS_QUEUE_PUT]);
	aqs_end_memberships(get_producers(queue));
}

/* Returns the entry of the caller's cache that has the id of @queue if the caller has joined it. */
static inline __u32 *get_cache_entry(aqs_queue_t *queue)
{
	__u32 id = get_producers(queue)->user_data;

	return &aqs_get_thread_state()->joined_queue_ids[id % QUEUE_CACHE_SIZE];
}

/* Returns whether @queue has registered producers, and the caller is not known to be one. */
static inline bool needs_producer_check(aqs_queue_t *queue)
{
	const struct aqs_group *producers = get_producers(queue);

	return load_relaxed(&producers->members) &&
	       (!producers->user_data || *get_cache_entry(queue) != producers->user_data);
}

/* Close @queue if all its registered producers are dead.  Returns EPIPE if it is closed. */
[[gnu::cold]] static noinline int check_producers(aqs_queue_t *queue)
{
	struct aqs_member members = {};
	int rc = 0;

	/* The closer may have died before it ended the memberships. */
	if (aqs_queue_is_marked_closed(queue))
		aqs_end_memberships(get_producers(queue));
	else if (load_relaxed(&get_producers(queue)->members))
		rc = send_producer_op(queue, AQS_MEMBER_COUNT, &members);
	if (members.joined)
		*get_cache_entry(queue) = get_producers(queue)->user_data;
	if (members.dead && !members.live)
		close_queue(queue);
	return aqs_queue_is_marked_closed(queue) ? EPIPE : rc;
}

/*
 * A consumer calls this when it could take no item.  Returns EPIPE if the queue is closed and
 * empty, and otherwise EBUSY.  It closes a queue whose remaining producers are all dead.  Locking
 * the put end also keeps the consumer from freeing the queue while close_queue() still runs.
 */
static int check_end_of_stream(aqs_queue_t *queue, enum aqs_try_flags try_flags,
			       struct aqs_timeout timeout)
{
	struct aqs_group *producers = get_producers(queue);
	int rc;

	if (!aqs_queue_is_marked_closed(queue) &&
	    !((try_flags & TRY_CHECK_LIVENESS) && load_relaxed(&producers->members)))
		return EBUSY;
	rc = lock_end_until(producers, try_flags, timeout);
	if (rc)
		return rc;
	rc = check_producers(queue);
	if (!rc || (rc == EPIPE && aqs_queue_size(queue)))
		rc = EBUSY;
	return unlock_and_return(producers, rc);
}

AQS_INLINE void copy_bytes(enum aqs_queue_end side, char *slots, char *items, size_t size)
{
	char *destination = side == AQS_QUEUE_PUT ? slots : items;
	const char *source = side == AQS_QUEUE_PUT ? items : slots;

	/* The most common size is a constant here, so that the compiler inlines the copy. */
	if (size == sizeof(uint64_t))
		memcpy(destination, source, sizeof(uint64_t));
	else
		memcpy(destination, source, size);
}

/* Copy @n items to or from the ring at @position, in two parts if they wrap around. */
AQS_INLINE void copy_items(aqs_queue_t *queue, enum aqs_queue_end side, char *items, size_t n,
			   __u32 position)
{
	struct aqs_end_state *end = &queue->ends[side];
	size_t size = end->item_size, first_count;

	if (unlikely(position - end->wrap_base >= end->capacity))
		end->wrap_base += end->capacity;
	first_count = end->capacity - (position - end->wrap_base);
	if (likely(first_count > n))
		first_count = n;
	copy_bytes(side, queue->slots + (position - end->wrap_base) * size, items,
		   first_count * size);
	if (unlikely(n > first_count))
		copy_bytes(side, queue->slots, items + first_count * size,
			   (n - first_count) * size);
}

/* Move up to *@n items.  On success, *@n is the number that were moved. */
AQS_INLINE int try_move_items(aqs_queue_t *queue, enum aqs_queue_end side, char *items, size_t *n,
			      enum aqs_try_flags try_flags, struct aqs_timeout timeout)
{
	struct aqs_end_state *end = &queue->ends[side];
	struct aqs_object *object = &end->group.object;
	int rc = lock_end_until(&end->group, try_flags, timeout);
	__u32 position;

	if (unlikely(rc))
		return rc;
	if (unlikely(side == AQS_QUEUE_PUT &&
		     (aqs_queue_is_marked_closed(queue) || needs_producer_check(queue)))) {
		rc = check_producers(queue);
		if (rc)
			return unlock_and_return(&end->group, rc);
	}

	position = load_relaxed(&object->value);
	if (unlikely(end->cached_limit - position < *n ||
		     (load_relaxed(&object->flags) & OBJECT_FAIR))) {
		if (aqs_must_queue(&queue->ends[!side].group.object, AQS_VALUE_QUEUE, try_flags))
			return unlock_and_return(&end->group, EBUSY);
		store_relaxed(&end->cached_limit, aqs_queue_load_limit(queue, side));
		if (end->cached_limit == position)
			return unlock_and_return(&end->group, EBUSY);
		if (*n > end->cached_limit - position)
			*n = end->cached_limit - position;
	}
	copy_items(queue, side, items, *n, position);
	aqs_publish_and_release(object, position + *n);
	aqs_refresh_pollers(&queue->ends[!side].group.object);
	return 0;
}

static bool is_backlog_growing(struct transfer_operation *op)
{
	const struct aqs_end_state *end = &op->queue->ends[op->side];
	__u32 limit = aqs_queue_load_limit(op->queue, op->side);

	return aqs_is_backlog_growing(&op->backlog, limit - load_relaxed(&end->group.object.value),
				      end->capacity);
}

static int try_transfer_items(struct aqs_operation *base, enum aqs_try_flags try_flags)
{
	struct transfer_operation *op = (struct transfer_operation *)base;
	int rc;

	if ((try_flags & TRY_SPINNING) && is_backlog_growing(op))
		return EBUSY;
	rc = try_move_items(op->queue, op->side, op->items, &op->item_count, try_flags,
			    base->timeout);
	if (rc == EBUSY && op->side == AQS_QUEUE_TAKE)
		return check_end_of_stream(op->queue, try_flags, base->timeout);
	return rc;
}

/* A consumer needs puts - takes >= 1, and a producer needs takes - puts >= 1 - capacity. */
struct aqs_predicate aqs_queue_make_predicate(aqs_queue_t *queue, enum aqs_queue_end side)
{
	constexpr __s32 end_size = sizeof(struct aqs_end_state);
	bool is_put = side == AQS_QUEUE_PUT;

	return (struct aqs_predicate){
		.object = to_address(&queue->ends[!is_put]),
		.value = is_put ? 1 - (__s32)queue->ends[AQS_QUEUE_PUT].capacity : 1,
		.base = is_put ? end_size : -end_size,
		.kind = AQS_PREDICATE_COUNT,
		.type = AQS_TYPE_QUEUE,
		.flags = AQS_PREDICATE_ALL_DEAD,
	};
}

static noinline int transfer_items_slow(aqs_queue_t *queue, enum aqs_queue_end side, char *items,
					size_t *n, struct aqs_timeout timeout)
{
	struct transfer_operation op = {
		.base.try_acquire = try_transfer_items,
		.base.wait.predicate = aqs_queue_make_predicate(queue, side),
		.base.wait.flags = aqs_get_queueing_flags(&queue->ends[side].group.object),
		.queue = queue,
		.side = side,
		.items = items,
		.item_count = *n,
	};
	int rc = queue->ends[side].capacity ? aqs_acquire_object(&op.base, timeout) : EINVAL;

	*n = op.item_count;
	return rc;
}

AQS_INLINE int transfer_items(aqs_queue_t *queue, enum aqs_queue_end side, const void *items,
			      size_t n, size_t *moved, struct aqs_timeout timeout)
{
	enum aqs_try_flags try_flags = timeout.mode == TIMEOUT_MODE_TRY ? TRY_BARGE : TRY_DEFAULT;
	int rc = aqs_check_timeout(timeout);

	if (!rc && n)
		rc = try_move_items(queue, side, (char *)items, &n, try_flags, timeout);
	if (unlikely(rc == EBUSY) &&
	    (timeout.mode != TIMEOUT_MODE_TRY || aqs_queue_needs_state_check(queue)))
		rc = transfer_items_slow(queue, side, (char *)items, &n, timeout);
	if (moved)
		*moved = rc ? 0 : n;
	return rc;
}

static noinline int put_items(aqs_queue_t *queue, const void *items, size_t n, size_t *moved,
			      struct aqs_timeout timeout)
{
	return transfer_items(queue, AQS_QUEUE_PUT, items, n, moved, timeout);
}

static noinline int take_items(aqs_queue_t *queue, void *items, size_t n, size_t *moved,
			       struct aqs_timeout timeout)
{
	return transfer_items(queue, AQS_QUEUE_TAKE, items, n, moved, timeout);
}

/*
 * aqs_queue_put() and aqs_queue_take() are the most common calls, so each inlines transfer_items().
 * GCC spills fewer registers in them if the timeout is this constant than if it is NO_TIMEOUT.
 */
constexpr struct aqs_timeout INLINED_NO_TIMEOUT = { .mode = TIMEOUT_MODE_NONE };

int aqs_queue_put(aqs_queue_t *queue, const void *item)
{
	return transfer_items(queue, AQS_QUEUE_PUT, item, 1, nullptr, INLINED_NO_TIMEOUT);
}

AQS_INLINE int transfer_unless_blocked(aqs_queue_t *queue, enum aqs_queue_end side,
				       const void *items, size_t n, size_t *moved)
{
	if (!n || !aqs_queue_is_blocked(queue, side))
		return side == AQS_QUEUE_PUT ?
			       put_items(queue, items, n, moved, TRY_TIMEOUT) :
			       take_items(queue, (void *)items, n, moved, TRY_TIMEOUT);
	if (moved)
		*moved = 0;
	return EBUSY;
}

int aqs_queue_tryput(aqs_queue_t *queue, const void *item)
{
	return transfer_unless_blocked(queue, AQS_QUEUE_PUT, item, 1, nullptr);
}

int aqs_queue_put_until(aqs_queue_t *queue, const void *item, const struct timespec *deadline)
{
	return put_items(queue, item, 1, nullptr, aqs_make_timeout(deadline));
}

int aqs_queue_take(aqs_queue_t *queue, void *item)
{
	return transfer_items(queue, AQS_QUEUE_TAKE, item, 1, nullptr, INLINED_NO_TIMEOUT);
}

int aqs_queue_trytake(aqs_queue_t *queue, void *item)
{
	return transfer_unless_blocked(queue, AQS_QUEUE_TAKE, item, 1, nullptr);
}

int aqs_queue_take_until(aqs_queue_t *queue, void *item, const struct timespec *deadline)
{
	return take_items(queue, item, 1, nullptr, aqs_make_timeout(deadline));
}

int aqs_queue_put_many(aqs_queue_t *queue, const void *items, size_t n, size_t *moved)
{
	return put_items(queue, items, n, moved, NO_TIMEOUT);
}

int aqs_queue_tryput_many(aqs_queue_t *queue, const void *items, size_t n, size_t *moved)
{
	return transfer_unless_blocked(queue, AQS_QUEUE_PUT, items, n, moved);
}

int aqs_queue_put_many_until(aqs_queue_t *queue, const void *items, size_t n, size_t *moved,
			     const struct timespec *deadline)
{
	return put_items(queue, items, n, moved, aqs_make_timeout(deadline));
}

int aqs_queue_take_many(aqs_queue_t *queue, void *items, size_t n, size_t *moved)
{
	return take_items(queue, items, n, moved, NO_TIMEOUT);
}

int aqs_queue_trytake_many(aqs_queue_t *queue, void *items, size_t n, size_t *moved)
{
	return transfer_unless_blocked(queue, AQS_QUEUE_TAKE, items, n, moved);
}

int aqs_queue_take_many_until(aqs_queue_t *queue, void *items, size_t n, size_t *moved,
			      const struct timespec *deadline)
{
	return take_items(queue, items, n, moved, aqs_make_timeout(deadline));
}

int aqs_queue_close(aqs_queue_t *queue)
{
	int rc = lock_end(get_producers(queue));

	if (rc)
		return rc;
	close_queue(queue);
	return unlock_and_return(get_producers(queue), 0);
}

int aqs_queue_join(aqs_queue_t *queue)
{
	struct aqs_group *producers = get_producers(queue);
	int rc = lock_end(producers);

	if (rc)
		return rc;
	if (!producers->user_data)
		producers->user_data = aqs_generate_object_id();
	rc = check_producers(queue) ?: send_producer_op(queue, AQS_MEMBER_JOIN, nullptr);
	if (!rc)
		*get_cache_entry(queue) = producers->user_data;
	return unlock_and_return(producers, rc);
}

int aqs_queue_leave(aqs_queue_t *queue)
{
	struct aqs_member members;
	int rc = lock_end(get_producers(queue));

	if (rc)
		return rc;
	*get_cache_entry(queue) = 0;
	rc = send_producer_op(queue, AQS_MEMBER_COUNT, &members);
	/* An ended membership of an open queue is that of an earlier queue at this address. */
	if (!rc && !members.joined && !aqs_queue_is_marked_closed(queue))
		rc = EPERM;
	/*
	 * The last producer closes the queue before it leaves.  In the other order, a death between
	 * the two steps would leave the queue open with no producer.
	 */
	if (!rc && members.joined && members.live == 1)
		close_queue(queue);
	if (!rc)
		rc = send_producer_op(queue, AQS_MEMBER_LEAVE, &members);
	/* The other producers may have died since they were counted. */
	if (!rc && members.joined && members.live == 1)
		close_queue(queue);
	return unlock_and_return(get_producers(queue), rc);
}

int aqs_queue_crashes(aqs_queue_t *queue, unsigned int *count)
{
	struct aqs_member members;
	int rc = send_producer_op(queue, AQS_MEMBER_COUNT, &members);

	if (!rc)
		*count = members.dead;
	return rc;
}

/* Read the ends alternately, until one of them is unchanged across a read of the other. */
size_t aqs_queue_size(const aqs_queue_t *queue)
{
	__u32 positions[2], previous;
	enum aqs_queue_end side = AQS_QUEUE_PUT;

	positions[AQS_QUEUE_TAKE] = aqs_queue_load_position(queue, AQS_QUEUE_TAKE);
	positions[AQS_QUEUE_PUT] = aqs_queue_load_position(queue, AQS_QUEUE_PUT);
	do {
		side = !side;
		previous = positions[side];
		positions[side] = aqs_queue_load_position(queue, side);
	} while (positions[side] != previous);
	return positions[AQS_QUEUE_PUT] - positions[AQS_QUEUE_TAKE];
}

size_t aqs_queue_get_capacity(const aqs_queue_t *queue)
{
	return queue->ends[AQS_QUEUE_PUT].capacity;
}

size_t aqs_queue_get_remaining_capacity(const aqs_queue_t *queue)
{
	return aqs_queue_get_capacity(queue) - aqs_queue_size(queue);
}

size_t aqs_queue_get_item_size(const aqs_queue_t *queue)
{
	return queue->ends[AQS_QUEUE_PUT].item_size;
}

/* The lock of the take end keeps the oldest item in its slot. */
int aqs_queue_peek(aqs_queue_t *queue, void *item)
{
	struct aqs_group *end = &queue->ends[AQS_QUEUE_TAKE].group;
	int rc = aqs_queue_get_capacity(queue) ? lock_end_until(end, TRY_BARGE, TRY_TIMEOUT) :
						 EINVAL;
	__u32 position;

	if (rc)
		return rc;
	position = load_relaxed(&end->object.value);
	if (aqs_queue_load_limit(queue, AQS_QUEUE_TAKE) == position) {
		aqs_release_lock(&end->object);
		return check_end_of_stream(queue, TRY_BARGE | TRY_CHECK_LIVENESS, TRY_TIMEOUT);
	}
	copy_items(queue, AQS_QUEUE_TAKE, item, 1, position);
	return unlock_and_return(end, 0);
}

int aqs_queue_waiters(aqs_queue_t *queue, unsigned int *count)
{
	return aqs_count_end_waiters(&queue->ends[AQS_QUEUE_TAKE], &queue->ends[AQS_QUEUE_PUT],
				     count);
}

int aqs_queue_pollfd(aqs_queue_t *queue, enum aqs_queue_end end, int *fd)
{
	if (end != AQS_QUEUE_TAKE && end != AQS_QUEUE_PUT)
		return EINVAL;
	return aqs_open_pollfd(aqs_queue_make_predicate(queue, end), fd);
}
