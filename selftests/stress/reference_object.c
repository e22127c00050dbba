// SPDX-License-Identifier: GPL-2.0-only
/* The reference model of each object type: the result and the effect of a call. */
#include <aqs.h>
#include <stdlib.h>
#include <string.h>

#include "reference_model.h"

struct model_object object_create(enum kind type, unsigned int flags)
{
	return (struct model_object){
		.type = type,
		.flags = flags,
		.owner = NO_THREAD,
		.count = type == KIND_QUEUE ? 0 : INITIAL_COUNT,
	};
}

static bool has_live_owner(const struct model_object *object)
{
	return object->owner >= 0;
}

static bool has_readers(const struct model_object *lock)
{
	for (int thread = 0; thread <= VFORK_THREAD; thread++)
		if (lock->read_holds[thread])
			return true;
	return false;
}

static int count_held_permits(const struct model_object *sem)
{
	int held_count = 0;

	for (int process = 0; process <= PROCESS_COUNT; process++)
		held_count += sem->held_permits[process];
	return held_count;
}

bool object_has_holds(const struct model_object *object)
{
	return object->owner != NO_THREAD || has_readers(object) || count_held_permits(object) ||
	       object->members;
}

static int call_lock(struct model_object *lock, int thread, enum operation operation, int *value)
{
	bool is_owner = lock->owner == thread;

	switch (operation) {
	case OP_LOCK:
		if (!is_owner && lock->read_holds[thread])
			return EDEADLK;
		if (!is_owner && (has_live_owner(lock) || has_readers(lock)))
			return WOULD_BLOCK;
		lock->owner = thread;
		lock->hold_count++;
		return lock->is_broken ? EOWNERDEAD : 0;
	case OP_UNLOCK:
		if (!is_owner)
			return EPERM;
		if (!--lock->hold_count)
			lock->owner = NO_THREAD;
		return 0;
	case OP_GET_HOLDS:
		*value = is_owner ? lock->hold_count : 0;
		return 0;
	case OP_MARK_CONSISTENT:
		if (!is_owner)
			return EPERM;
		lock->is_broken = false;
		return 0;
	case OP_READ_LOCK:
		if (!is_owner && has_live_owner(lock))
			return WOULD_BLOCK;
		lock->read_holds[thread]++;
		return lock->is_broken ? EOWNERDEAD : 0;
	case OP_READ_UNLOCK:
		if (!lock->read_holds[thread])
			return EPERM;
		lock->read_holds[thread]--;
		return 0;
	case OP_GET_READ_HOLDS:
		*value = lock->read_holds[thread];
		return 0;
	default:
		abort();
	}
}

static void take_permits(struct model_object *sem, int process, int permit_count)
{
	if (sem->type == KIND_UNDO)
		sem->held_permits[process] += permit_count;
	else
		sem->count -= permit_count;
}

static int call_semaphore(struct model_object *sem, int process, const struct step *step,
			  int *value)
{
	int available_count = sem->count - count_held_permits(sem);

	switch (step->operation) {
	case OP_SEM_ACQUIRE:
		if (sem->type == KIND_UNDO && sem->count < step->argument)
			return EDEADLK;
		if (available_count < step->argument)
			return WOULD_BLOCK;
		take_permits(sem, process, step->argument);
		return 0;
	case OP_SEM_RELEASE:
		if (sem->type == KIND_UNDO && sem->held_permits[process] < step->argument)
			return EPERM;
		take_permits(sem, process, -step->argument);
		return 0;
	case OP_SEM_ADJUST:
		sem->count += step->argument;
		return 0;
	case OP_SEM_DRAIN:
		if (available_count < 0)
			sem->count -= available_count;
		else
			take_permits(sem, process, available_count);
		[[fallthrough]];
	case OP_SEM_GET_AVAILABLE:
		*value = available_count;
		return 0;
	default:
		abort();
	}
}

static int add_member(struct model_object *object, int thread)
{
	if (object->is_broken)
		return EPIPE;
	if (object->members & BIT(thread))
		return EALREADY;
	object->members |= BIT(thread);
	return 0;
}

static int call_latch(struct model_object *latch, int thread, enum operation operation, int *value)
{
	switch (operation) {
	case OP_LATCH_WAIT:
		if (latch->is_broken)
			return EPIPE;
		return latch->count ? WOULD_BLOCK : 0;
	case OP_LATCH_COUNT_DOWN:
		latch->members &= ~BIT(thread);
		if (latch->is_broken)
			return EPIPE;
		if (latch->count)
			latch->count--;
		return 0;
	case OP_LATCH_JOIN:
		return add_member(latch, thread);
	case OP_LATCH_BREAK:
		if (latch->count)
			latch->is_broken = true;
		return 0;
	case OP_LATCH_GET_COUNT:
		*value = latch->count;
		return 0;
	default:
		abort();
	}
}

static bool is_cancelled(const struct model_object *future)
{
	return future->is_done && future->future_result.error == ECANCELED;
}

static int finish_future(struct model_object *future, int thread, struct result result)
{
	if (!future->is_done && has_live_owner(future) && future->owner != thread)
		return EPERM;
	if (!future->is_done || future->owner == thread)
		future->owner = NO_THREAD;
	if (future->is_done)
		return is_cancelled(future) ? ECANCELED : EALREADY;
	future->is_done = true;
	future->future_result = result;
	return 0;
}

static int call_future(struct model_object *future, int thread, const struct step *step, int *value)
{
	switch (step->operation) {
	case OP_FUTURE_GET:
		if (future->is_done) {
			*value = future->future_result.value;
			return future->future_result.error;
		}
		if (future->owner == thread)
			return EDEADLK;
		return future->owner == DEAD_THREAD ? EPIPE : WOULD_BLOCK;
	case OP_FUTURE_CLAIM:
		if (future->is_done)
			return EALREADY;
		if (has_live_owner(future))
			return EBUSY;
		future->owner = thread;
		return 0;
	case OP_FUTURE_COMPLETE:
		return finish_future(future, thread, (struct result){ 0, step->argument });
	case OP_FUTURE_FAIL:
		return finish_future(future, thread, (struct result){ EREMOTE, step->argument });
	case OP_FUTURE_CANCEL:
		if (future->is_done)
			return EALREADY;
		future->is_done = true;
		future->future_result = (struct result){ .error = ECANCELED };
		return 0;
	case OP_FUTURE_RESET:
		if (!future->is_done || has_live_owner(future))
			return EBUSY;
		*future = object_create(KIND_FUTURE, 0);
		return 0;
	default:
		abort();
	}
}

static void remove_producer(struct model_object *queue, int thread)
{
	queue->members &= ~BIT(thread);
	if (!queue->members)
		queue->is_broken = true;
}

static int call_queue(struct model_object *queue, int thread, const struct step *step, int *value)
{
	switch (step->operation) {
	case OP_QUEUE_PUT:
		if (queue->is_broken)
			return EPIPE;
		if (queue->count == QUEUE_CAPACITY)
			return WOULD_BLOCK;
		queue->items[queue->count++] = step->argument;
		return 0;
	case OP_QUEUE_TAKE:
		if (!queue->count)
			return queue->is_broken ? EPIPE : WOULD_BLOCK;
		*value = queue->items[0];
		memmove(queue->items, queue->items + 1, --queue->count * sizeof(*queue->items));
		return 0;
	case OP_QUEUE_CLOSE:
		queue->is_broken = true;
		queue->was_closed_explicitly = true;
		return 0;
	case OP_QUEUE_JOIN:
		return add_member(queue, thread);
	case OP_QUEUE_LEAVE:
		if (!(queue->members & BIT(thread)))
			return EPERM;
		remove_producer(queue, thread);
		return 0;
	case OP_QUEUE_GET_SIZE:
		*value = queue->count;
		return 0;
	case OP_QUEUE_GET_CRASHES:
		*value = queue->crash_count;
		return 0;
	default:
		abort();
	}
}

struct result object_apply_step(struct model_object *object, int thread, const struct step *step)
{
	int error, value = 0;

	switch (object->type) {
	case KIND_MUTEX:
	case KIND_RWLOCK:
		error = call_lock(object, thread, step->operation, &value);
		break;
	case KIND_SEMAPHORE:
	case KIND_UNDO:
		error = call_semaphore(object, get_process_index(thread), step, &value);
		break;
	case KIND_LATCH:
		error = call_latch(object, thread, step->operation, &value);
		break;
	case KIND_FUTURE:
		error = call_future(object, thread, step, &value);
		break;
	default:
		error = call_queue(object, thread, step, &value);
	}
	return (struct result){ error, value };
}

void object_remove_thread(struct model_object *object, int thread)
{
	object->read_holds[thread] = 0;
	object->handler_read_holds[thread] = 0;
	if (object->owner == thread) {
		object->owner = DEAD_THREAD;
		object->hold_count = 0;
		object->is_broken = !(object->flags & AQS_NO_REPAIR);
	}
	if (!(object->members & BIT(thread)))
		return;

	if (object->type == KIND_QUEUE) {
		object->crash_count++;
		remove_producer(object, thread);
	} else {
		object->members &= ~BIT(thread);
		object->is_broken |= object->count > 0;
	}
}
