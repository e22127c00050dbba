// SPDX-License-Identifier: MIT
/*
 * The message queue.  mq_ring.h describes its ring.
 *
 * AQS_OBJECT_BROKEN on the producers' end means that the queue is closed.  It is drained once the
 * consumers have also released every entry.  Only the head of a wait queue evaluates its predicate,
 * and a consumer behind it may hold a message, so closing ends every queued wait.  Consumers that
 * hold no message then wait for the queue to drain without queueing.
 */
#include <stdckdint.h>
#include <string.h>

#include "mq_ring.h"
#include "predicates.h"

static_assert(AQS_MAX_MESSAGES == AQS_MAX_RING_ENTRIES);

constexpr size_t SLOT_ALIGNMENT = 64;

/*
 * This flag is set on the consumers' end before the queue is closed.  Without it, every
 * acknowledgement would have to read the producers' cache line.
 */
constexpr __u8 MQ_CLOSING = 0x10;

/* An internal result: the queue is closed, and other threads hold its remaining messages. */
constexpr int MQ_DRAINING = -1;

enum mq_request {
	MQ_RECEIVE,
	MQ_RESERVE,
	MQ_SEND, /* Reserve a slot, copy the message and commit it, all under one lock. */
};

struct mq_operation {
	struct aqs_operation base;
	aqs_mq_t *mq;
	enum mq_request request;
	struct aqs_message *message;
	__u32 backlog; /* How many entries this side could have acquired at the previous attempt. */
};

static inline enum aqs_queue_end get_side(enum mq_request request)
{
	return request == MQ_RECEIVE ? AQS_QUEUE_TAKE : AQS_QUEUE_PUT;
}

static inline size_t align_slot(size_t size)
{
	return (size + SLOT_ALIGNMENT - 1) & ~(SLOT_ALIGNMENT - 1);
}

/* The length of the ring is a power of two, so that positions can wrap around. */
static size_t get_entry_count(size_t capacity)
{
	size_t count = 1;

	while (count < capacity)
		count *= 2;
	return count;
}

static size_t get_slots_offset(size_t capacity)
{
	return align_slot(sizeof(aqs_mq_t) + get_entry_count(capacity) * sizeof(struct mq_entry));
}

static inline char *get_slot(aqs_mq_t *mq, const struct mq_end *end, const struct mq_entry *entry)
{
	return (char *)mq + end->slots_offset + entry->slot * align_slot(end->max_size);
}

static inline bool is_closed(const aqs_mq_t *mq)
{
	return load_seq_cst(&mq->ends[AQS_QUEUE_PUT].ring.object.flags) & AQS_OBJECT_BROKEN;
}

size_t aqs_mq_bytes(size_t capacity, size_t max_size)
{
	size_t size;

	if (!capacity || capacity > AQS_MAX_MESSAGES || !max_size ||
	    max_size > AQS_MAX_MESSAGE_SIZE || ckd_mul(&size, capacity, align_slot(max_size)) ||
	    ckd_add(&size, size, get_slots_offset(capacity)))
		return 0;
	return size;
}

int aqs_mq_init(aqs_mq_t *mq, size_t capacity, size_t max_size, unsigned int flags)
{
	if (!mq || to_address(mq) % 8 || !aqs_mq_bytes(capacity, max_size))
		return EINVAL;
	for (struct mq_end *end = mq->ends; end < mq->ends + 2; end++) {
		int rc = aqs_init_object(&end->ring.object, sizeof(*end), flags, AQS_FAIR);

		if (rc)
			return rc;
		end->ring.index_mask = get_entry_count(capacity) - 1;
		end->ring.entries_offset = (char *)mq->entries - (char *)end;
		end->capacity = capacity;
		end->max_size = max_size;
		end->slots_offset = get_slots_offset(capacity);
	}
	for (size_t i = 0; i < capacity; i++)
		mq->entries[i] = (struct mq_entry){ .slot = i };
	return 0;
}

static int unlock_and_return(struct mq_end *end, int rc)
{
	aqs_release_lock(&end->ring.object);
	return rc;
}

/* Read the opposite end, and return the acquired position that @side can advance to. */
static inline __u32 load_position_limit(const aqs_mq_t *mq, enum aqs_queue_end side)
{
	__u32 opposite = aqs_mq_load_released(&mq->ends[!side]);

	return side == AQS_QUEUE_PUT ? opposite + mq->ends[side].capacity : opposite;
}

/*
 * Find an entry that the caller holds at the locked @end, and store its position in *@position.
 * The entry must have the token of @message, unless that is null.
 */
static inline bool find_own_entry(aqs_mq_t *mq, struct mq_end *end,
				  const struct aqs_message *message, __u32 *position)
{
	for (*position = aqs_mq_load_released(end); *position != end->ring.acquired; ++*position) {
		struct mq_entry *entry = aqs_mq_get_entry(mq, end, *position);

		if ((!message || entry->token == message->token) &&
		    aqs_is_lock_owner((struct aqs_object *)entry))
			return true;
	}
	return false;
}

/* Returns the result of a receive that finds the queue closed and no message ready. */
static int get_closed_result(aqs_mq_t *mq, struct aqs_timeout timeout)
{
	struct mq_end *end = &mq->ends[AQS_QUEUE_TAKE];
	__u32 position;

	if (end->ring.acquired == aqs_mq_load_released(end))
		return EPIPE;
	if (timeout.mode == TIMEOUT_MODE_TRY)
		return EBUSY;
	return find_own_entry(mq, end, nullptr, &position) ? EDEADLK : MQ_DRAINING;
}

/* Refresh the cached limit of the locked @side.  Returns 0 if the caller may acquire an entry. */
static noinline int find_available_entry(aqs_mq_t *mq, enum aqs_queue_end side,
					 enum aqs_try_flags try_flags, struct aqs_timeout timeout)
{
	struct mq_end *end = &mq->ends[side];
	/* The flag is read before the limit, because it makes the limit final. */
	bool closed = is_closed(mq);
	int rc = 0;

	if (!closed && aqs_must_queue(&mq->ends[!side].ring.object, AQS_VALUE_QUEUE, try_flags))
		return EBUSY;
	end->cached_limit = load_position_limit(mq, side);
	if (end->cached_limit == end->ring.acquired && (try_flags & TRY_CHECK_LIVENESS))
		rc = aqs_mq_recover_entries(mq, side);
	if (end->cached_limit != end->ring.acquired)
		return 0;
	return rc ?: (closed ? get_closed_result(mq, timeout) : EBUSY);
}

/* Pass the held entry at @position to the other end, and release the lock of @side.  Returns 0. */
AQS_INLINE int release_entry(aqs_mq_t *mq, enum aqs_queue_end side, __u32 position)
{
	struct mq_end *end = &mq->ends[side];
	struct aqs_object *object = &end->ring.object;
	__u32 first = load_relaxed(&object->value);
	bool must_wake;

	if (position != first)
		aqs_mq_swap_entries(mq, end, position, first);
	/* The producers find a free slot at the position that their limit passes next. */
	if (side == AQS_QUEUE_TAKE)
		aqs_mq_get_entry(mq, end, first + end->capacity)->slot =
			aqs_mq_get_entry(mq, end, first)->slot;
	must_wake = aqs_publish_value(object, first + 1);
	/* Store-load: aqs_mq_close() sets the flag, and then consumers read the position. */
	if (side == AQS_QUEUE_TAKE && unlikely(load_seq_cst(&object->flags) & MQ_CLOSING) &&
	    first + 1 == load_position_limit(mq, side))
		aqs_notify_value_change(&mq->ends[AQS_QUEUE_PUT]);
	return unlikely(must_wake) ? aqs_release_lock_and_wake(object) : aqs_release_lock(object);
}

AQS_INLINE int try_acquire_entry(aqs_mq_t *mq, enum mq_request request, struct aqs_message *message,
				 enum aqs_try_flags try_flags, struct aqs_timeout timeout)
{
	enum aqs_queue_end side = get_side(request);
	struct mq_end *end = &mq->ends[side];
	int rc = aqs_mq_lock_end(mq, side, try_flags, timeout);
	struct mq_entry *entry;
	__u32 position;

	if (unlikely(rc))
		return rc;
	if (side == AQS_QUEUE_PUT && unlikely(is_closed(mq)))
		return unlock_and_return(end, EPIPE);
	/* Consumers that never find the queue empty must still find a dead one's messages. */
	if (side == AQS_QUEUE_TAKE && end->ring.acquired != aqs_mq_load_released(end))
		aqs_mq_recover_if_due(mq, side);
	if (unlikely(end->cached_limit == end->ring.acquired ||
		     (load_relaxed(&end->ring.object.flags) & OBJECT_FAIR))) {
		rc = find_available_entry(mq, side, try_flags, timeout);
		if (rc)
			return unlock_and_return(end, rc);
	}

	position = end->ring.acquired;
	entry = aqs_mq_get_entry(mq, end, position);
	entry->owner = aqs_internal_thread_page->id;
	if (request == MQ_RECEIVE) {
		entry->delivery_count += entry->delivery_count != UINT32_MAX;
	} else {
		entry->delivery_count = 0;
		entry->size = request == MQ_SEND ? message->size : end->max_size;
	}
	store_release(&end->ring.acquired, position + 1);
	aqs_refresh_pollers(&mq->ends[!side].ring.object);
	if (request == MQ_SEND) {
		if (message->size)
			memcpy(get_slot(mq, end, entry), message->data, message->size);
		return release_entry(mq, side, position);
	}

	entry->token = aqs_generate_object_id();
	*message = (struct aqs_message){ get_slot(mq, end, entry), entry->size,
					 entry->delivery_count, entry->token };
	aqs_begin_hold(aqs_internal_thread_page, &end->ring.object);
	return aqs_release_lock(&end->ring.object);
}

static int try_operation(struct aqs_operation *base, enum aqs_try_flags try_flags)
{
	struct mq_operation *op = (struct mq_operation *)base;
	enum aqs_queue_end side = get_side(op->request);
	const struct mq_end *end = &op->mq->ends[side];

	if ((try_flags & TRY_SPINNING) &&
	    aqs_is_backlog_growing(&op->backlog,
				   load_position_limit(op->mq, side) -
					   load_relaxed(&end->ring.acquired),
				   end->capacity))
		return EBUSY;
	return try_acquire_entry(op->mq, op->request, op->message, try_flags, base->timeout);
}

static int try_draining_queue(struct aqs_operation *base, enum aqs_try_flags try_flags)
{
	int rc = try_operation(base, try_flags);

	return rc == MQ_DRAINING ? EBUSY : rc;
}

struct aqs_predicate aqs_mq_make_predicate(aqs_mq_t *mq, enum aqs_queue_end side)
{
	constexpr __s32 end_size = sizeof(struct mq_end);
	bool is_put = side == AQS_QUEUE_PUT;

	return (struct aqs_predicate){
		.object = to_address(&mq->ends[!is_put]),
		.value = is_put ? 1 - (__s32)mq->ends[AQS_QUEUE_PUT].capacity : 1,
		.base = is_put ? end_size : -end_size,
		.kind = AQS_PREDICATE_COUNT,
		.type = AQS_TYPE_MQ,
		.flags = AQS_PREDICATE_RING | (is_put ? 0 : AQS_PREDICATE_DRAIN),
	};
}

static noinline int acquire_entry_slow(aqs_mq_t *mq, enum mq_request request,
				       struct aqs_message *message, struct aqs_timeout timeout)
{
	enum aqs_queue_end side = get_side(request);
	struct aqs_predicate predicate = aqs_mq_make_predicate(mq, side);
	struct mq_operation op = {
		.base.try_acquire = try_operation,
		.base.wait.predicate = predicate,
		.base.wait.flags = aqs_get_queueing_flags(&mq->ends[side].ring.object),
		.mq = mq,
		.request = request,
		.message = message,
	};
	int rc;

	op.base.wait.predicate.flags &= ~AQS_PREDICATE_DRAIN;
	rc = mq->ends[side].capacity ? aqs_acquire_object(&op.base, timeout) : EINVAL;
	if (rc != MQ_DRAINING)
		return rc;
	op.base.try_acquire = try_draining_queue;
	return aqs_acquire_unqueued(&op.base, &predicate, 1, timeout);
}

AQS_INLINE int acquire_entry(aqs_mq_t *mq, enum mq_request request, struct aqs_message *message,
			     struct aqs_timeout timeout)
{
	enum aqs_try_flags try_flags = timeout.mode == TIMEOUT_MODE_TRY ? TRY_BARGE : TRY_DEFAULT;
	int rc = aqs_check_timeout(timeout) ?:
			 try_acquire_entry(mq, request, message, try_flags, timeout);

	if (unlikely(rc == EBUSY || rc == MQ_DRAINING))
		return acquire_entry_slow(mq, request, message, timeout);
	return rc;
}

static noinline int send_message(aqs_mq_t *mq, const void *data, size_t size,
				 struct aqs_timeout timeout)
{
	struct aqs_message message = { .data = (void *)data, .size = size };
	size_t max_size = mq->ends[AQS_QUEUE_PUT].max_size;

	if (unlikely(size > max_size))
		return max_size ? EMSGSIZE : EINVAL;
	return acquire_entry(mq, MQ_SEND, &message, timeout);
}

static noinline int reserve_slot(aqs_mq_t *mq, struct aqs_message *message,
				 struct aqs_timeout timeout)
{
	return acquire_entry(mq, MQ_RESERVE, message, timeout);
}

static noinline int receive_message(aqs_mq_t *mq, struct aqs_message *message,
				    struct aqs_timeout timeout)
{
	return acquire_entry(mq, MQ_RECEIVE, message, timeout);
}

int aqs_mq_send(aqs_mq_t *mq, const void *data, size_t size)
{
	return send_message(mq, data, size, NO_TIMEOUT);
}

int aqs_mq_trysend(aqs_mq_t *mq, const void *data, size_t size)
{
	return send_message(mq, data, size, TRY_TIMEOUT);
}

int aqs_mq_send_until(aqs_mq_t *mq, const void *data, size_t size, const struct timespec *deadline)
{
	return send_message(mq, data, size, aqs_make_timeout(deadline));
}

int aqs_mq_reserve(aqs_mq_t *mq, struct aqs_message *message)
{
	return reserve_slot(mq, message, NO_TIMEOUT);
}

int aqs_mq_tryreserve(aqs_mq_t *mq, struct aqs_message *message)
{
	return reserve_slot(mq, message, TRY_TIMEOUT);
}

int aqs_mq_reserve_until(aqs_mq_t *mq, struct aqs_message *message, const struct timespec *deadline)
{
	return reserve_slot(mq, message, aqs_make_timeout(deadline));
}

int aqs_mq_receive(aqs_mq_t *mq, struct aqs_message *message)
{
	return receive_message(mq, message, NO_TIMEOUT);
}

int aqs_mq_tryreceive(aqs_mq_t *mq, struct aqs_message *message)
{
	return receive_message(mq, message, TRY_TIMEOUT);
}

int aqs_mq_receive_until(aqs_mq_t *mq, struct aqs_message *message, const struct timespec *deadline)
{
	return receive_message(mq, message, aqs_make_timeout(deadline));
}

/*
 * Lock @side, and store the position of the caller's @message in *@position.  The caller must then
 * release or return the entry, because the thread page no longer counts it as a hold.
 */
AQS_INLINE int lock_own_entry(aqs_mq_t *mq, enum aqs_queue_end side,
			      const struct aqs_message *message, __u32 *position)
{
	int rc = aqs_mq_lock_end(mq, side, TRY_DEFAULT, NO_TIMEOUT);

	if (unlikely(rc))
		return rc;
	if (unlikely(!find_own_entry(mq, &mq->ends[side], message, position)))
		return unlock_and_return(&mq->ends[side], EPERM);
	aqs_end_hold(aqs_internal_thread_page);
	return 0;
}

static int return_own_entry(aqs_mq_t *mq, enum aqs_queue_end side,
			    const struct aqs_message *message)
{
	__u32 position;
	int rc = lock_own_entry(mq, side, message, &position);

	if (rc)
		return rc;
	aqs_mq_return_entry(mq, side, position);
	return unlock_and_return(&mq->ends[side], 0);
}

int aqs_mq_commit(aqs_mq_t *mq, const struct aqs_message *message, size_t size)
{
	struct mq_end *end = &mq->ends[AQS_QUEUE_PUT];
	__u32 position;
	int rc = size > end->max_size ? EMSGSIZE :
					lock_own_entry(mq, AQS_QUEUE_PUT, message, &position);

	if (unlikely(rc))
		return rc;
	if (unlikely(is_closed(mq))) {
		aqs_mq_return_entry(mq, AQS_QUEUE_PUT, position);
		return unlock_and_return(end, EPIPE);
	}
	aqs_mq_get_entry(mq, end, position)->size = size;
	return release_entry(mq, AQS_QUEUE_PUT, position);
}

int aqs_mq_cancel(aqs_mq_t *mq, const struct aqs_message *message)
{
	return return_own_entry(mq, AQS_QUEUE_PUT, message);
}

int aqs_mq_ack(aqs_mq_t *mq, const struct aqs_message *message)
{
	__u32 position;

	return lock_own_entry(mq, AQS_QUEUE_TAKE, message, &position) ?:
		       release_entry(mq, AQS_QUEUE_TAKE, position);
}

int aqs_mq_requeue(aqs_mq_t *mq, const struct aqs_message *message)
{
	return return_own_entry(mq, AQS_QUEUE_TAKE, message);
}

int aqs_mq_close(aqs_mq_t *mq)
{
	struct mq_end *producers = &mq->ends[AQS_QUEUE_PUT], *consumers = &mq->ends[AQS_QUEUE_TAKE];
	int rc = aqs_mq_lock_end(mq, AQS_QUEUE_PUT, TRY_DEFAULT, NO_TIMEOUT);

	if (rc)
		return rc;
	set_bits_seq_cst(&consumers->ring.object.flags, MQ_CLOSING);
	set_bits_seq_cst(&producers->ring.object.flags, AQS_OBJECT_BROKEN);
	aqs_notify_value_change(consumers);
	aqs_notify_value_change(producers);
	return unlock_and_return(producers, 0);
}

void aqs_mq_get_info(const aqs_mq_t *mq, struct aqs_mq_info *info)
{
	const struct mq_end *consumers = &mq->ends[AQS_QUEUE_TAKE];
	struct aqs_object producers;
	__u32 acknowledged, received;

	do {
		acknowledged = aqs_mq_load_released(consumers);
		received = load_seq_cst(&consumers->ring.acquired);
		producers = aqs_load_state(&mq->ends[AQS_QUEUE_PUT].ring.object);
	} while (acknowledged != aqs_mq_load_released(consumers));
	*info = (struct aqs_mq_info){
		.capacity = consumers->capacity,
		.max_size = consumers->max_size,
		.message_count = (__u32)producers.value - acknowledged,
		.held_count = received - acknowledged,
		.closed = producers.flags & AQS_OBJECT_BROKEN,
	};
}

int aqs_mq_waiters(aqs_mq_t *mq, unsigned int *count)
{
	return aqs_count_end_waiters(&mq->ends[AQS_QUEUE_TAKE], &mq->ends[AQS_QUEUE_PUT], count);
}

int aqs_mq_pollfd(aqs_mq_t *mq, enum aqs_queue_end end, int *fd)
{
	if (end != AQS_QUEUE_TAKE && end != AQS_QUEUE_PUT)
		return EINVAL;
	return aqs_open_pollfd(aqs_mq_make_predicate(mq, end), fd);
}
