// SPDX-License-Identifier: GPL-2.0-only
#include "examples/gate.h"
#include "examples/reentrant_lock.h"
#include "examples/rw_lock.h"
#include "os.h"
#include "type.h"

/* Cast a function that differs from its member of struct type only in the object's type. */
#define CAST_OP(fn) ((void *)(fn))

#define ACQUIRE_OPS(plain, try, until) \
	.acquire = CAST_OP(plain), .try_acquire = CAST_OP(try), .acquire_until = CAST_OP(until)

#define LOCK_OPS(lock, trylock, unlock)                                       \
	ACQUIRE_OPS(lock, trylock, lock##_until), .release = CAST_OP(unlock), \
		.make_unavailable = CAST_OP(lock), .make_available = CAST_OP(unlock)

#define COND_OPS(wait) .cond_wait = CAST_OP(wait), .cond_wait_until = CAST_OP(wait##_until)

static int do_nothing(void *object)
{
	return 0;
}

const struct type type_mutex = {
	LOCK_OPS(aqs_mutex_lock, aqs_mutex_trylock, aqs_mutex_unlock),
	COND_OPS(aqs_cond_wait),
	.init = CAST_OP(aqs_mutex_init),
	.count_waiters = CAST_OP(aqs_mutex_waiters),
	.get_hold_count = CAST_OP(aqs_mutex_holds),
	.mark_consistent = CAST_OP(aqs_mutex_consistent),
};

const struct type type_wrlock = {
	LOCK_OPS(aqs_rwlock_wrlock, aqs_rwlock_trywrlock, aqs_rwlock_wrunlock),
	COND_OPS(aqs_rwlock_cond_wait),
	.init = CAST_OP(aqs_rwlock_init),
	.count_waiters = CAST_OP(aqs_rwlock_waiters),
	.get_hold_count = CAST_OP(aqs_rwlock_write_holds),
	.mark_consistent = CAST_OP(aqs_rwlock_consistent),
	.reader = &type_rdlock,
};

const struct type type_rdlock = {
	ACQUIRE_OPS(aqs_rwlock_rdlock, aqs_rwlock_tryrdlock, aqs_rwlock_rdlock_until),
	.init = CAST_OP(aqs_rwlock_init),
	.make_unavailable = CAST_OP(aqs_rwlock_wrlock),
	.make_available = CAST_OP(aqs_rwlock_wrunlock),
	.release = CAST_OP(aqs_rwlock_rdunlock),
	.count_waiters = CAST_OP(aqs_rwlock_waiters),
	.get_hold_count = CAST_OP(aqs_rwlock_read_holds),
	.shared = true,
};

/* A semaphore with one permit. */

static int sem_init(void *sem, unsigned int flags)
{
	return aqs_sem_init(sem, 1, flags);
}

static int undo_init(void *sem, unsigned int flags)
{
	return aqs_sem_init(sem, 1, flags | AQS_UNDO);
}

static int sem_acquire(void *sem)
{
	return aqs_sem_acquire(sem, 1);
}

static int sem_try_acquire(void *sem)
{
	return aqs_sem_tryacquire(sem, 1);
}

static int sem_acquire_until(void *sem, const struct timespec *deadline)
{
	return aqs_sem_acquire_until(sem, 1, deadline);
}

static int sem_release(void *sem)
{
	return aqs_sem_release(sem, 1);
}

static int create_sem_pollfd(void *sem, int *fd)
{
	return aqs_sem_pollfd(sem, 1, fd);
}

static struct aqs_choice make_sem_choice(void *sem)
{
	return (struct aqs_choice){ .kind = AQS_CHOOSE_SEM, .n = 1, .object = sem };
}

const struct type type_sem = {
	LOCK_OPS(sem_acquire, sem_try_acquire, sem_release),
	.init = sem_init,
	.count_waiters = CAST_OP(aqs_sem_waiters),
	.create_pollfd = create_sem_pollfd,
	.make_choice = make_sem_choice,
};

const struct type type_undo = {
	LOCK_OPS(sem_acquire, sem_try_acquire, sem_release),
	.init = undo_init,
	.count_waiters = CAST_OP(aqs_sem_waiters),
	.create_pollfd = create_sem_pollfd,
	.make_choice = make_sem_choice,
};

static int latch_init(void *latch, unsigned int flags)
{
	return aqs_latch_init(latch, 1);
}

static struct aqs_choice make_latch_choice(void *latch)
{
	return (struct aqs_choice){ .kind = AQS_CHOOSE_LATCH, .object = latch };
}

const struct type type_latch = {
	ACQUIRE_OPS(aqs_latch_wait, aqs_latch_trywait, aqs_latch_wait_until),
	.init = latch_init,
	.make_unavailable = do_nothing,
	.make_available = CAST_OP(aqs_latch_count_down),
	.release = do_nothing,
	.count_waiters = CAST_OP(aqs_latch_waiters),
	.create_pollfd = CAST_OP(aqs_latch_pollfd),
	.make_choice = make_latch_choice,
	.shared = true,
};

static int future_init(void *future, unsigned int flags)
{
	*(aqs_future_t *)future = (aqs_future_t){};
	return 0;
}

static int future_complete(void *future)
{
	return aqs_future_complete(future, 1);
}

static int future_get(void *future)
{
	return aqs_future_get(future, nullptr);
}

static int future_tryget(void *future)
{
	return aqs_future_tryget(future, nullptr);
}

static int future_get_until(void *future, const struct timespec *deadline)
{
	return aqs_future_get_until(future, nullptr, deadline);
}

static struct aqs_choice make_future_choice(void *future)
{
	return (struct aqs_choice){ .kind = AQS_CHOOSE_FUTURE, .object = future };
}

const struct type type_future = {
	ACQUIRE_OPS(future_get, future_tryget, future_get_until),
	.init = future_init,
	.make_unavailable = do_nothing,
	.make_available = future_complete,
	.release = do_nothing,
	.count_waiters = CAST_OP(aqs_future_waiters),
	.create_pollfd = CAST_OP(aqs_future_pollfd),
	.make_choice = make_future_choice,
	.shared = true,
};

/* The consumer and producer ends of a queue with a capacity of one item. */

static thread_local int item;

static int queue_init(void *queue, unsigned int flags)
{
	MUST(aqs_queue_bytes(1, sizeof(item)) <= OBJECT_SIZE);
	return aqs_queue_init(queue, 1, sizeof(item), flags);
}

static int queue_take(void *queue)
{
	return aqs_queue_take(queue, &item);
}

static int queue_try_take(void *queue)
{
	return aqs_queue_trytake(queue, &item);
}

static int queue_take_until(void *queue, const struct timespec *deadline)
{
	return aqs_queue_take_until(queue, &item, deadline);
}

static int create_take_pollfd(void *queue, int *fd)
{
	return aqs_queue_pollfd(queue, AQS_QUEUE_TAKE, fd);
}

static struct aqs_choice make_take_choice(void *queue)
{
	return (struct aqs_choice){ .kind = AQS_CHOOSE_TAKE, .object = queue, .data = &item };
}

static int queue_put(void *queue)
{
	return aqs_queue_put(queue, &item);
}

static int queue_try_put(void *queue)
{
	return aqs_queue_tryput(queue, &item);
}

static int queue_put_until(void *queue, const struct timespec *deadline)
{
	return aqs_queue_put_until(queue, &item, deadline);
}

static int create_put_pollfd(void *queue, int *fd)
{
	return aqs_queue_pollfd(queue, AQS_QUEUE_PUT, fd);
}

static struct aqs_choice make_put_choice(void *queue)
{
	return (struct aqs_choice){ .kind = AQS_CHOOSE_PUT, .object = queue, .data = &item };
}

const struct type type_take = {
	ACQUIRE_OPS(queue_take, queue_try_take, queue_take_until),
	.init = queue_init,
	.make_unavailable = do_nothing,
	.make_available = queue_put,
	.release = queue_put,
	.count_waiters = CAST_OP(aqs_queue_waiters),
	.create_pollfd = create_take_pollfd,
	.make_choice = make_take_choice,
};

const struct type type_put = {
	LOCK_OPS(queue_put, queue_try_put, queue_take),
	.init = queue_init,
	.count_waiters = CAST_OP(aqs_queue_waiters),
	.create_pollfd = create_put_pollfd,
	.make_choice = make_put_choice,
};

/* The consumers' end of a message queue.  A message that a choice has received stays held. */

static constexpr size_t MQ_CAPACITY = 8;
static thread_local struct aqs_message message;

static int mq_init(void *mq, unsigned int flags)
{
	MUST(aqs_mq_bytes(MQ_CAPACITY, 1) <= OBJECT_SIZE);
	return aqs_mq_init(mq, MQ_CAPACITY, 1, flags);
}

static int send_empty_message(void *mq)
{
	return aqs_mq_send(mq, nullptr, 0);
}

static int consume_message(void *mq)
{
	return aqs_mq_receive(mq, &message) ?: aqs_mq_ack(mq, &message);
}

static int try_consume_message(void *mq)
{
	return aqs_mq_tryreceive(mq, &message) ?: aqs_mq_ack(mq, &message);
}

static int consume_message_until(void *mq, const struct timespec *deadline)
{
	return aqs_mq_receive_until(mq, &message, deadline) ?: aqs_mq_ack(mq, &message);
}

static int create_receive_pollfd(void *mq, int *fd)
{
	return aqs_mq_pollfd(mq, AQS_QUEUE_TAKE, fd);
}

static struct aqs_choice make_receive_choice(void *mq)
{
	return (struct aqs_choice){ .kind = AQS_CHOOSE_RECEIVE, .object = mq, .data = &message };
}

const struct type type_receive = {
	ACQUIRE_OPS(consume_message, try_consume_message, consume_message_until),
	.init = mq_init,
	.make_unavailable = do_nothing,
	.make_available = send_empty_message,
	.release = send_empty_message,
	.count_waiters = CAST_OP(aqs_mq_waiters),
	.create_pollfd = create_receive_pollfd,
	.make_choice = make_receive_choice,
};

/* Each example's first member is its aqs_sync_t, so aqs_sync_waiters() accepts the object. */

const struct type type_sync_lock = {
	LOCK_OPS(reentrant_lock, reentrant_trylock, reentrant_unlock),
	COND_OPS(reentrant_cond_wait),
	.init = CAST_OP(reentrant_init),
	.count_waiters = CAST_OP(aqs_sync_waiters),
	.get_hold_count = CAST_OP(reentrant_holds),
};

const struct type type_sync_wrlock = {
	LOCK_OPS(rw_wrlock, rw_trywrlock, rw_wrunlock),
	.init = CAST_OP(rw_init),
	.count_waiters = CAST_OP(aqs_sync_waiters),
	.reader = &type_sync_rdlock,
};

const struct type type_sync_rdlock = {
	ACQUIRE_OPS(rw_rdlock, rw_tryrdlock, rw_rdlock_until),
	.init = CAST_OP(rw_init),
	.make_unavailable = CAST_OP(rw_wrlock),
	.make_available = CAST_OP(rw_wrunlock),
	.release = CAST_OP(rw_rdunlock),
	.count_waiters = CAST_OP(aqs_sync_waiters),
	.shared = true,
};

static int gate_init_with_flags(void *gate, unsigned int flags)
{
	return gate_init(gate);
}

const struct type type_sync_gate = {
	ACQUIRE_OPS(gate_wait, gate_trywait, gate_wait_until),
	.init = gate_init_with_flags,
	.make_unavailable = do_nothing,
	.make_available = CAST_OP(gate_open),
	.release = do_nothing,
	.count_waiters = CAST_OP(aqs_sync_waiters),
	.shared = true,
};
