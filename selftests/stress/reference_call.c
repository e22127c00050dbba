// SPDX-License-Identifier: GPL-2.0-only
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "os.h"
#include "reference_call.h"

static const char library_copy_path[] = "./libaqs-copy.so";
static void *library_copy;

/*
 * Call @function in the copy of libaqs that the variable step selects.  A call to the linked copy
 * uses the inline fast path, if there is one.
 */
#define CALL(function, ...)                                                          \
	(step->in_library_copy ?                                                     \
		 ((typeof(function) *)dlsym(library_copy, #function))(__VA_ARGS__) : \
		 function(__VA_ARGS__))

/* Call the form of @function that the variable step selects. */
#define CALL_FORM(function, try_function, ...)                        \
	(step->form == FORM_PLAIN ? CALL(function, __VA_ARGS__) :     \
	 step->form == FORM_TRY	  ? CALL(try_function, __VA_ARGS__) : \
				    CALL(function##_until, __VA_ARGS__, get_deadline(step)))

void create_library_copy(void)
{
	Dl_info info;
	int source_fd, target_fd;
	ssize_t length;

	MUST(dladdr(dlsym(RTLD_NEXT, "aqs_init"), &info));
	source_fd = open(info.dli_fname, O_RDONLY);
	target_fd = creat(library_copy_path, 0700);
	MUST(source_fd >= 0 && target_fd >= 0);
	do {
		length = sendfile(target_fd, source_fd, nullptr, 1 << 20);
	} while (length > 0);
	MUST(!length && !close(source_fd) && !close(target_fd));
}

void load_library_copy(void)
{
	library_copy = dlopen(library_copy_path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
	MUST(library_copy);
}

static const struct timespec *get_deadline(const struct step *step)
{
	static const struct timespec expired_deadline = { 0, 1 };

	return step->form == FORM_EXPIRED ? &expired_deadline : nullptr;
}

static int call_mutex(struct object *object, const struct step *step, int *value)
{
	aqs_mutex_t *mutex = &object->mutex;

	switch (step->operation) {
	case OP_INIT_OBJECT:
		return CALL(aqs_mutex_init, mutex, step->argument);
	case OP_LOCK:
		return CALL_FORM(aqs_mutex_lock, aqs_mutex_trylock, mutex);
	case OP_UNLOCK:
		return CALL(aqs_mutex_unlock, mutex);
	case OP_GET_HOLDS:
		*value = CALL(aqs_mutex_holds, mutex);
		return 0;
	case OP_MARK_CONSISTENT:
		return CALL(aqs_mutex_consistent, mutex);
	case OP_COND_WAIT:
		if (step->form == FORM_PLAIN)
			return CALL(aqs_cond_wait, &object->cond, mutex);
		return CALL(aqs_cond_wait_until, &object->cond, mutex, get_deadline(step));
	default:
		abort();
	}
}

static int call_rwlock(struct object *object, const struct step *step, int *value)
{
	aqs_rwlock_t *lock = &object->rwlock;

	switch (step->operation) {
	case OP_INIT_OBJECT:
		return CALL(aqs_rwlock_init, lock, step->argument);
	case OP_LOCK:
		return CALL_FORM(aqs_rwlock_wrlock, aqs_rwlock_trywrlock, lock);
	case OP_UNLOCK:
		return CALL(aqs_rwlock_wrunlock, lock);
	case OP_GET_HOLDS:
		*value = CALL(aqs_rwlock_write_holds, lock);
		return 0;
	case OP_MARK_CONSISTENT:
		return CALL(aqs_rwlock_consistent, lock);
	case OP_READ_LOCK:
		return CALL_FORM(aqs_rwlock_rdlock, aqs_rwlock_tryrdlock, lock);
	case OP_READ_UNLOCK:
		return CALL(aqs_rwlock_rdunlock, lock);
	case OP_GET_READ_HOLDS:
		*value = CALL(aqs_rwlock_read_holds, lock);
		return 0;
	case OP_COND_WAIT:
		if (step->form == FORM_PLAIN)
			return CALL(aqs_rwlock_cond_wait, &object->cond, lock);
		return CALL(aqs_rwlock_cond_wait_until, &object->cond, lock, get_deadline(step));
	default:
		abort();
	}
}

static int call_semaphore(aqs_sem_t *sem, enum kind type, const struct step *step, int *value)
{
	switch (step->operation) {
	case OP_INIT_OBJECT:
		return CALL(aqs_sem_init, sem, INITIAL_COUNT,
			    step->argument | (type == KIND_UNDO ? AQS_UNDO : 0));
	case OP_SEM_ACQUIRE:
		return CALL_FORM(aqs_sem_acquire, aqs_sem_tryacquire, sem, step->argument);
	case OP_SEM_RELEASE:
		return CALL(aqs_sem_release, sem, step->argument);
	case OP_SEM_ADJUST:
		return CALL(aqs_sem_adjust, sem, step->argument);
	case OP_SEM_DRAIN:
		return CALL(aqs_sem_drain, sem, value);
	case OP_SEM_GET_AVAILABLE:
		return CALL(aqs_sem_available, sem, value);
	default:
		abort();
	}
}

static int call_latch(aqs_latch_t *latch, const struct step *step, int *value)
{
	switch (step->operation) {
	case OP_INIT_OBJECT:
		return CALL(aqs_latch_init, latch, INITIAL_COUNT);
	case OP_LATCH_WAIT:
		return CALL_FORM(aqs_latch_wait, aqs_latch_trywait, latch);
	case OP_LATCH_COUNT_DOWN:
		return CALL(aqs_latch_count_down, latch);
	case OP_LATCH_JOIN:
		return CALL(aqs_latch_join, latch);
	case OP_LATCH_BREAK:
		return CALL(aqs_latch_break, latch);
	case OP_LATCH_GET_COUNT:
		*value = CALL(aqs_latch_count, latch);
		return 0;
	default:
		abort();
	}
}

static int call_future(aqs_future_t *future, const struct step *step, int *value)
{
	uint64_t future_value = 0;
	int error;

	switch (step->operation) {
	case OP_INIT_OBJECT:
		*future = (aqs_future_t){};
		return 0;
	case OP_FUTURE_GET:
		error = CALL_FORM(aqs_future_get, aqs_future_tryget, future, &future_value);
		*value = future_value;
		return error;
	case OP_FUTURE_CLAIM:
		return CALL(aqs_future_claim, future);
	case OP_FUTURE_COMPLETE:
		return CALL(aqs_future_complete, future, step->argument);
	case OP_FUTURE_FAIL:
		return CALL(aqs_future_fail, future, step->argument);
	case OP_FUTURE_CANCEL:
		return CALL(aqs_future_cancel, future, false);
	case OP_FUTURE_RESET:
		return CALL(aqs_future_reset, future);
	default:
		abort();
	}
}

static int call_queue(struct object *object, const struct step *step, int *value)
{
	aqs_queue_t *queue = (aqs_queue_t *)object->queue;

	switch (step->operation) {
	case OP_INIT_OBJECT:
		MUST(aqs_queue_bytes(QUEUE_CAPACITY, sizeof(*value)) <= sizeof(object->queue));
		return CALL(aqs_queue_init, queue, QUEUE_CAPACITY, sizeof(*value), step->argument);
	case OP_QUEUE_PUT:
		return CALL_FORM(aqs_queue_put, aqs_queue_tryput, queue, &step->argument);
	case OP_QUEUE_TAKE:
		return CALL_FORM(aqs_queue_take, aqs_queue_trytake, queue, value);
	case OP_QUEUE_CLOSE:
		return CALL(aqs_queue_close, queue);
	case OP_QUEUE_JOIN:
		return CALL(aqs_queue_join, queue);
	case OP_QUEUE_LEAVE:
		return CALL(aqs_queue_leave, queue);
	case OP_QUEUE_GET_SIZE:
		*value = CALL(aqs_queue_size, queue);
		return 0;
	case OP_QUEUE_GET_CRASHES:
		return CALL(aqs_queue_crashes, queue, (unsigned int *)value);
	default:
		abort();
	}
}

static int dispatch_call(struct object *object, enum kind type, const struct step *step, int *value)
{
	if (step->operation == OP_COND_SIGNAL)
		return CALL(aqs_cond_signal, &object->cond);
	if (step->operation == OP_COND_BROADCAST)
		return CALL(aqs_cond_broadcast, &object->cond);
	if (step->operation == OP_ZERO_OBJECT) {
		*object = (struct object){ .queue = {} };
		return 0;
	}

	switch (type) {
	case KIND_MUTEX:
		return call_mutex(object, step, value);
	case KIND_RWLOCK:
		return call_rwlock(object, step, value);
	case KIND_SEMAPHORE:
	case KIND_UNDO:
		return call_semaphore(&object->sem, type, step, value);
	case KIND_LATCH:
		return call_latch(&object->latch, step, value);
	case KIND_FUTURE:
		return call_future(&object->future, step, value);
	default:
		return call_queue(object, step, value);
	}
}

struct result call_library(struct object *object, enum kind type, const struct step *step)
{
	struct result result = {};

	result.error = dispatch_call(object, type, step, &result.value);
	return result;
}

void init_objects(struct object *objects, const struct configuration *configuration)
{
	for (int i = 0; i < OBJECT_COUNT; i++) {
		struct step step = { .operation = OP_INIT_OBJECT,
				     .argument = configuration->flags[i] };

		MUST(!call_library(&objects[i], configuration->types[i], &step).error);
	}
}
