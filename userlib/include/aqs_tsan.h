/* SPDX-License-Identifier: MIT */
/*
 * ThreadSanitizer annotations for libaqs.  <aqs.h> includes this under -fsanitize=thread.
 *
 * The library is not instrumented, so each call that synchronizes is redirected to a weak wrapper
 * that reports its happens-before edges.  Locks are not annotated as mutexes, because the
 * sanitizer's mutex model cannot represent a holder that dies.
 */
#ifndef AQS_TSAN_H
#define AQS_TSAN_H

#pragma GCC system_header

#include <pthread.h>
#include <sanitizer/tsan_interface.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Weak linkage makes all translation units share one definition. */
#define AQS_TSAN_SHARED __attribute__((weak))

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wthread-safety"
#endif

/*
 * Give aqs_NAME() the symbol aqs_tsan_NAME, so that this header can define it, and declare the
 * library's function as aqs_real_NAME().
 */
#define AQS_TSAN_RENAME(name)                                         \
	__typeof__(aqs_##name) aqs_real_##name __asm__("aqs_" #name), \
		aqs_##name __asm__("aqs_tsan_" #name) AQS_TSAN_SHARED

#define AQS_TSAN_DEADLINE const struct timespec *deadline

/*
 * A channel is an address that is passed to __tsan_release() and __tsan_acquire().  Writers and
 * producers release on the object's address.  Readers and consumers release on a second channel, so
 * that they are not ordered with respect to each other.
 */
static inline void *aqs_tsan_get_read_channel(void *object)
{
	return (char *)object + 8;
}

/* The channels for aqs_unpark() and aqs_interrupt(), indexed by a hash of the thread id. */
AQS_TSAN_SHARED uint64_t aqs_tsan_threads[1024];

static inline void *aqs_tsan_get_thread_channel(aqs_thread_t thread)
{
	return &aqs_tsan_threads[thread % (sizeof(aqs_tsan_threads) / sizeof(*aqs_tsan_threads))];
}

/*
 * Annotate a blocking call that returned @rc, and return @rc.  An interrupted call acquires the
 * thread's own channel.  Any other result except EBUSY and ETIMEDOUT acquires @channel.
 */
static inline int aqs_tsan_after_wait(void *channel, int rc)
{
	if (rc == EINTR)
		__tsan_acquire(aqs_tsan_get_thread_channel(aqs_self()));
	else if (rc != EBUSY && rc != ETIMEDOUT)
		__tsan_acquire(channel);
	return rc;
}

/* Each thread keeps a list of its holds and memberships, and releases them when it exits. */

struct aqs_tsan_hold {
	struct aqs_tsan_hold *next;
	void *channel;
};

AQS_TSAN_SHARED pthread_once_t aqs_tsan_once = PTHREAD_ONCE_INIT;
AQS_TSAN_SHARED pthread_key_t aqs_tsan_key;

/*
 * The destructor of the list.  It registers itself once more, because other thread-specific
 * destructors may run after it and write to the protected data.
 */
AQS_TSAN_SHARED void aqs_tsan_release_all_holds(void *holds)
{
	static __thread bool is_second_call;
	struct aqs_tsan_hold *hold, *next;

	for (hold = (struct aqs_tsan_hold *)holds; hold; hold = next) {
		next = hold->next;
		__tsan_release(hold->channel);
		if (is_second_call)
			free(hold);
	}
	if (!is_second_call)
		pthread_setspecific(aqs_tsan_key, holds);
	is_second_call = true;
}

static inline void aqs_tsan_create_key(void)
{
	pthread_key_create(&aqs_tsan_key, aqs_tsan_release_all_holds);
}

static inline struct aqs_tsan_hold *aqs_tsan_get_holds(void)
{
	pthread_once(&aqs_tsan_once, aqs_tsan_create_key);
	return (struct aqs_tsan_hold *)pthread_getspecific(aqs_tsan_key);
}

/* Add @channel to the thread's list if @rc means that the call succeeded.  Returns @rc. */
static inline int aqs_tsan_add_hold(void *channel, int rc)
{
	struct aqs_tsan_hold *hold = AQS_HELD(rc) ? (struct aqs_tsan_hold *)malloc(sizeof(*hold)) :
						    NULL;

	if (hold) {
		hold->next = aqs_tsan_get_holds();
		hold->channel = channel;
		pthread_setspecific(aqs_tsan_key, hold);
	}
	return rc;
}

/* Remove one entry for @channel from the thread's list, if there is one. */
static inline void aqs_tsan_remove_hold(void *channel)
{
	struct aqs_tsan_hold *holds = aqs_tsan_get_holds(), **link = &holds, *hold;

	while (*link && (*link)->channel != channel)
		link = &(*link)->next;
	hold = *link;
	if (!hold)
		return;
	*link = hold->next;
	free(hold);
	pthread_setspecific(aqs_tsan_key, holds);
}

static inline void aqs_tsan_release_hold(void *channel)
{
	__tsan_release(channel);
	aqs_tsan_remove_hold(channel);
}

/* clang-format off */

/* Define a wrapper that passes @object and the call's result to @after. */
#define AQS_TSAN_AFTER(name, after, params, args)                             \
	AQS_TSAN_RENAME(name);                                                \
	int aqs_##name params { return after(object, aqs_real_##name args); }

/* Define a wrapper that calls @before(@object) first. */
#define AQS_TSAN_BEFORE(name, before, params, args)                            \
	AQS_TSAN_RENAME(name);                                                 \
	int aqs_##name params { before(object); return aqs_real_##name args; }

/* Use @wrap to define the blocking, try and _until forms of an operation. */
#define AQS_TSAN_LIST(...) __VA_ARGS__
#define AQS_TSAN_FORMS(wrap, type, operation, hook, params, args)                         \
	wrap(type##_##operation, hook, params, args)                                      \
	wrap(type##_try##operation, hook, params, args)                                   \
	wrap(type##_##operation##_until, hook, (AQS_TSAN_LIST params, AQS_TSAN_DEADLINE), \
	     (AQS_TSAN_LIST args, deadline))

/* Threads */

static inline void aqs_tsan_before_wake(aqs_thread_t thread)
{
	__tsan_release(aqs_tsan_get_thread_channel(thread));
}

static inline bool aqs_tsan_after_interrupt_check(bool interrupted)
{
	if (interrupted)
		__tsan_acquire(aqs_tsan_get_thread_channel(aqs_self()));
	return interrupted;
}

AQS_TSAN_BEFORE(unpark, aqs_tsan_before_wake, (aqs_thread_t object), (object))
AQS_TSAN_BEFORE(interrupt, aqs_tsan_before_wake, (aqs_thread_t object), (object))

AQS_TSAN_RENAME(park);
int aqs_park(AQS_TSAN_DEADLINE)
{
	return aqs_tsan_after_wait(aqs_tsan_get_thread_channel(aqs_self()),
				   aqs_real_park(deadline));
}

AQS_TSAN_RENAME(is_interrupted);
bool aqs_is_interrupted(void)
{
	return aqs_tsan_after_interrupt_check(aqs_real_is_interrupted());
}

AQS_TSAN_RENAME(clear_interrupt);
bool aqs_clear_interrupt(void)
{
	return aqs_tsan_after_interrupt_check(aqs_real_clear_interrupt());
}

/* Locks and conditions */

static inline int aqs_tsan_after_lock(void *lock, int rc)
{
	return aqs_tsan_add_hold(lock, aqs_tsan_after_wait(lock, rc));
}

static inline int aqs_tsan_after_rdlock(void *lock, int rc)
{
	return aqs_tsan_add_hold(aqs_tsan_get_read_channel(lock), aqs_tsan_after_wait(lock, rc));
}

static inline int aqs_tsan_after_wrlock(void *lock, int rc)
{
	return aqs_tsan_after_lock(lock, aqs_tsan_after_wait(aqs_tsan_get_read_channel(lock), rc));
}

static inline void aqs_tsan_before_rdunlock(void *lock)
{
	aqs_tsan_release_hold(aqs_tsan_get_read_channel(lock));
}

AQS_TSAN_FORMS(AQS_TSAN_AFTER, mutex, lock, aqs_tsan_after_lock, (aqs_mutex_t *object), (object))
AQS_TSAN_FORMS(AQS_TSAN_AFTER, rwlock, rdlock, aqs_tsan_after_rdlock, (aqs_rwlock_t *object),
	       (object))
AQS_TSAN_FORMS(AQS_TSAN_AFTER, rwlock, wrlock, aqs_tsan_after_wrlock, (aqs_rwlock_t *object),
	       (object))
AQS_TSAN_BEFORE(mutex_unlock, aqs_tsan_release_hold, (aqs_mutex_t *object), (object))
AQS_TSAN_BEFORE(rwlock_rdunlock, aqs_tsan_before_rdunlock, (aqs_rwlock_t *object), (object))
AQS_TSAN_BEFORE(rwlock_wrunlock, aqs_tsan_release_hold, (aqs_rwlock_t *object), (object))
AQS_TSAN_BEFORE(cond_signal, __tsan_release, (aqs_cond_t *object), (object))
AQS_TSAN_BEFORE(cond_broadcast, __tsan_release, (aqs_cond_t *object), (object))

static inline int aqs_tsan_after_cond_wait(aqs_cond_t *cond, void *lock, int rc)
{
	__tsan_acquire(lock);
	__tsan_acquire(aqs_tsan_get_read_channel(lock));
	return aqs_tsan_after_wait(cond, rc);
}

#define AQS_TSAN_COND_WAIT(name, type, params, args)                                             \
	AQS_TSAN_RENAME(name);                                                                   \
	int aqs_##name(aqs_cond_t *cond, type *lock AQS_TSAN_LIST params)                        \
	{                                                                                        \
		__tsan_release(lock);                                                            \
		return aqs_tsan_after_cond_wait(cond, lock,                                      \
						aqs_real_##name(cond, lock AQS_TSAN_LIST args)); \
	}

AQS_TSAN_COND_WAIT(cond_wait, aqs_mutex_t, (), ())
AQS_TSAN_COND_WAIT(cond_wait_until, aqs_mutex_t, (, AQS_TSAN_DEADLINE), (, deadline))
AQS_TSAN_COND_WAIT(cond_wait_realtime, aqs_mutex_t, (, AQS_TSAN_DEADLINE), (, deadline))
AQS_TSAN_COND_WAIT(rwlock_cond_wait, aqs_rwlock_t, (), ())
AQS_TSAN_COND_WAIT(rwlock_cond_wait_until, aqs_rwlock_t, (, AQS_TSAN_DEADLINE), (, deadline))

/* A user callback that the library runs with exclusive access to @object. */
struct aqs_tsan_callback {
	void *object;
	int (*function)(void *arg);
	void *arg;
};

static inline int aqs_tsan_run_callback(void *arg)
{
	const struct aqs_tsan_callback *callback = (const struct aqs_tsan_callback *)arg;
	int rc;

	__tsan_acquire(callback->object);
	__tsan_acquire(aqs_tsan_get_read_channel(callback->object));
	rc = callback->function(callback->arg);
	__tsan_release(callback->object);
	return rc;
}

AQS_TSAN_RENAME(rwlock_rdlock_repair);
int aqs_rwlock_rdlock_repair(aqs_rwlock_t *lock, int (*repair)(void *arg), void *arg)
{
	struct aqs_tsan_callback callback = { lock, repair, arg };
	int rc = aqs_real_rwlock_rdlock_repair(lock, aqs_tsan_run_callback, &callback);

	return aqs_tsan_after_rdlock(lock, rc);
}

/* Files */

struct aqs_tsan_file_repair {
	int (*function)(void *mem, void *arg);
	void *arg;
};

/* The channel is the last word of the file's header, which no object uses. */
static inline void *aqs_tsan_get_file_channel(void *mem)
{
	return (uint64_t *)mem - 1;
}

static inline int aqs_tsan_run_file_repair(void *mem, void *arg)
{
	const struct aqs_tsan_file_repair *repair = (const struct aqs_tsan_file_repair *)arg;
	int rc;

	__tsan_acquire(aqs_tsan_get_file_channel(mem));
	rc = repair->function(mem, repair->arg);
	__tsan_release(aqs_tsan_get_file_channel(mem));
	return rc;
}

AQS_TSAN_RENAME(recover_file);
int aqs_recover_file(void *mem, int (*repair)(void *mem, void *arg), void *arg)
{
	struct aqs_tsan_file_repair callback = { repair, arg };
	int rc = aqs_real_recover_file(mem, repair ? aqs_tsan_run_file_repair : NULL, &callback);

	if (!rc)
		__tsan_acquire(aqs_tsan_get_file_channel(mem));
	return rc;
}

/* Semaphore */

AQS_TSAN_FORMS(AQS_TSAN_AFTER, sem, acquire, aqs_tsan_after_wait, (aqs_sem_t *object, int32_t n),
	       (object, n))
AQS_TSAN_AFTER(sem_drain, aqs_tsan_after_wait, (aqs_sem_t *object, int32_t *n), (object, n))
AQS_TSAN_BEFORE(sem_release, __tsan_release, (aqs_sem_t *object, int32_t n), (object, n))
AQS_TSAN_BEFORE(sem_adjust, __tsan_release, (aqs_sem_t *object, int32_t n), (object, n))

/* Latch */

AQS_TSAN_FORMS(AQS_TSAN_AFTER, latch, wait, aqs_tsan_after_wait, (aqs_latch_t *object), (object))
AQS_TSAN_AFTER(latch_join, aqs_tsan_add_hold, (aqs_latch_t *object), (object))
AQS_TSAN_BEFORE(latch_count_down, aqs_tsan_release_hold, (aqs_latch_t *object), (object))
AQS_TSAN_BEFORE(latch_break, __tsan_release, (aqs_latch_t *object), (object))

AQS_TSAN_RENAME(latch_count);
int32_t aqs_latch_count(const aqs_latch_t *latch)
{
	int32_t count = aqs_real_latch_count(latch);

	__tsan_acquire((void *)latch);
	return count;
}

/* Barrier */

#define AQS_TSAN_ARRIVE(name, params, args)                                                     \
	AQS_TSAN_RENAME(name);                                                                  \
	int aqs_##name(aqs_barrier_t *barrier, int32_t *index AQS_TSAN_LIST params)             \
	{                                                                                       \
		__tsan_release(barrier);                                                        \
		return aqs_tsan_after_wait(barrier,                                             \
					   aqs_real_##name(barrier, index AQS_TSAN_LIST args)); \
	}

#define AQS_TSAN_ACTION(name, params, args)                                               \
	AQS_TSAN_RENAME(name);                                                            \
	int aqs_##name(aqs_barrier_t *barrier, int32_t *index,                            \
		       int (*action)(void *arg), void *arg AQS_TSAN_LIST params)          \
	{                                                                                 \
		struct aqs_tsan_callback callback = { barrier, action, arg };             \
		int rc;                                                                   \
											  \
		__tsan_release(barrier);                                                  \
		rc = aqs_real_##name(barrier, index,                                      \
				     action ? aqs_tsan_run_callback : NULL,               \
				     &callback AQS_TSAN_LIST args);                       \
		return aqs_tsan_after_wait(barrier, rc);                                  \
	}

AQS_TSAN_ARRIVE(barrier_wait, (), ())
AQS_TSAN_ARRIVE(barrier_wait_until, (, AQS_TSAN_DEADLINE), (, deadline))
AQS_TSAN_ACTION(barrier_wait_action, (), ())
AQS_TSAN_ACTION(barrier_wait_action_until, (, AQS_TSAN_DEADLINE), (, deadline))
AQS_TSAN_AFTER(barrier_join, aqs_tsan_add_hold, (aqs_barrier_t *object), (object))
AQS_TSAN_BEFORE(barrier_leave, aqs_tsan_release_hold, (aqs_barrier_t *object), (object))
AQS_TSAN_BEFORE(barrier_break, __tsan_release, (aqs_barrier_t *object), (object))
AQS_TSAN_BEFORE(barrier_reset, __tsan_release, (aqs_barrier_t *object), (object))

/* Future */

AQS_TSAN_FORMS(AQS_TSAN_AFTER, future, get, aqs_tsan_after_wait,
	       (aqs_future_t *object, uint64_t *value), (object, value))
AQS_TSAN_AFTER(future_claim, aqs_tsan_after_lock, (aqs_future_t *object), (object))
AQS_TSAN_BEFORE(future_complete, aqs_tsan_release_hold, (aqs_future_t *object, uint64_t value),
		(object, value))
AQS_TSAN_BEFORE(future_fail, aqs_tsan_release_hold, (aqs_future_t *object, uint64_t error),
		(object, error))
AQS_TSAN_BEFORE(future_cancel, __tsan_release, (aqs_future_t *object, bool interrupt),
		(object, interrupt))
AQS_TSAN_BEFORE(future_reset, __tsan_release, (aqs_future_t *object), (object))

struct aqs_tsan_task {
	aqs_future_t *future;
	int (*function)(void *arg, uint64_t *value);
	void *arg;
};

static inline int aqs_tsan_run_task(void *arg, uint64_t *value)
{
	const struct aqs_tsan_task *task = (const struct aqs_tsan_task *)arg;
	int rc;

	aqs_tsan_after_lock(task->future, 0);
	rc = task->function(task->arg, value);
	aqs_tsan_release_hold(task->future);
	return rc;
}

AQS_TSAN_RENAME(future_run);
int aqs_future_run(aqs_future_t *future, int (*function)(void *arg, uint64_t *value),
		   void *arg)
{
	struct aqs_tsan_task task = { future, function, arg };

	return aqs_tsan_after_wait(future, aqs_real_future_run(future, aqs_tsan_run_task, &task));
}

/*
 * Queue.  The sanitizer intercepts the library's memcpy() of an item but does not see the internal
 * locks around it, so its checks are turned off during the call.
 */

#define AQS_TSAN_UNCHECKED(rc, call)               \
	do {                                       \
		__tsan_mutex_pre_signal(NULL, 0);  \
		rc = call;                         \
		__tsan_mutex_post_signal(NULL, 0); \
	} while (0)

static inline void *aqs_tsan_get_put_channel(void *queue)
{
	return queue;
}

static inline void *aqs_tsan_get_take_channel(void *queue)
{
	return aqs_tsan_get_read_channel(queue);
}

/* A put is ordered after earlier takes, or after aqs_queue_close() if it fails with EPIPE. */
static inline int aqs_tsan_after_put(void *queue, int rc)
{
	if (rc == EPIPE)
		return aqs_tsan_after_wait(aqs_tsan_get_put_channel(queue), rc);
	return aqs_tsan_after_wait(aqs_tsan_get_take_channel(queue), rc);
}

static inline int aqs_tsan_after_take(void *queue, int rc)
{
	return aqs_tsan_after_wait(aqs_tsan_get_put_channel(queue), rc);
}

#define AQS_TSAN_TRANSFER(name, direction, params, args)                   \
	AQS_TSAN_RENAME(name);                                             \
	int aqs_##name params                                              \
	{                                                                  \
		int rc;                                                    \
									   \
		__tsan_release(aqs_tsan_get_##direction##_channel(queue)); \
		AQS_TSAN_UNCHECKED(rc, aqs_real_##name args);              \
		return aqs_tsan_after_##direction(queue, rc);              \
	}

AQS_TSAN_FORMS(AQS_TSAN_TRANSFER, queue, put, put, (aqs_queue_t *queue, const void *item),
	       (queue, item))
AQS_TSAN_FORMS(AQS_TSAN_TRANSFER, queue, take, take, (aqs_queue_t *queue, void *item),
	       (queue, item))
AQS_TSAN_FORMS(AQS_TSAN_TRANSFER, queue, put_many, put,
	       (aqs_queue_t *queue, const void *items, size_t n, size_t *moved),
	       (queue, items, n, moved))
AQS_TSAN_FORMS(AQS_TSAN_TRANSFER, queue, take_many, take,
	       (aqs_queue_t *queue, void *items, size_t n, size_t *moved), (queue, items, n, moved))
AQS_TSAN_TRANSFER(queue_peek, take, (aqs_queue_t *queue, void *item), (queue, item))
AQS_TSAN_AFTER(queue_join, aqs_tsan_add_hold, (aqs_queue_t *object), (object))
AQS_TSAN_BEFORE(queue_leave, aqs_tsan_release_hold, (aqs_queue_t *object), (object))
AQS_TSAN_BEFORE(queue_close, __tsan_release, (aqs_queue_t *object), (object))

/*
 * Message queue.  A message arrives through the put channel, and a free slot through the take
 * channel.  A thread that returns either, or exits with it, releases the same channel again.
 */

static inline int aqs_tsan_after_receive(void *mq, int rc)
{
	/* The end of the queue follows every acknowledgement. */
	if (rc == EPIPE)
		__tsan_acquire(aqs_tsan_get_take_channel(mq));
	return aqs_tsan_add_hold(aqs_tsan_get_put_channel(mq), aqs_tsan_after_take(mq, rc));
}

static inline int aqs_tsan_after_reserve(void *mq, int rc)
{
	return aqs_tsan_add_hold(aqs_tsan_get_take_channel(mq), aqs_tsan_after_put(mq, rc));
}

/* Define a wrapper that releases the channel @to, and ends a hold on the channel @from. */
#define AQS_TSAN_END_HOLD(name, from, to, params, args)                                        \
	AQS_TSAN_RENAME(name);                                                                 \
	int aqs_##name(aqs_mq_t *mq, const struct aqs_message *message AQS_TSAN_LIST params)   \
	{                                                                                      \
		int rc;                                                                        \
											       \
		__tsan_release(aqs_tsan_get_##to##_channel(mq));                               \
		AQS_TSAN_UNCHECKED(rc, aqs_real_##name(mq, message AQS_TSAN_LIST args));       \
		if (!rc || rc == EPIPE)                                                        \
			aqs_tsan_remove_hold(aqs_tsan_get_##from##_channel(mq));               \
		return rc == EPIPE ? aqs_tsan_after_put(mq, rc) : rc;                          \
	}

AQS_TSAN_FORMS(AQS_TSAN_TRANSFER, mq, send, put, (aqs_mq_t *queue, const void *data, size_t size),
	       (queue, data, size))
AQS_TSAN_FORMS(AQS_TSAN_AFTER, mq, reserve, aqs_tsan_after_reserve,
	       (aqs_mq_t *object, struct aqs_message *message), (object, message))
AQS_TSAN_FORMS(AQS_TSAN_AFTER, mq, receive, aqs_tsan_after_receive,
	       (aqs_mq_t *object, struct aqs_message *message), (object, message))
AQS_TSAN_END_HOLD(mq_commit, take, put, (, size_t size), (, size))
AQS_TSAN_END_HOLD(mq_cancel, take, take, (), ())
AQS_TSAN_END_HOLD(mq_ack, put, take, (), ())
AQS_TSAN_END_HOLD(mq_requeue, put, put, (), ())
AQS_TSAN_BEFORE(mq_close, __tsan_release, (aqs_mq_t *object), (object))

/* Any of several objects */

static inline void aqs_tsan_before_choice(const struct aqs_choice *choices, size_t n)
{
	while (n <= AQS_MAX_CHOICES && n--) {
		if (!choices[n].object)
			continue;
		if (choices[n].kind == AQS_CHOOSE_PUT)
			__tsan_release(aqs_tsan_get_put_channel(choices[n].object));
		else if (choices[n].kind == AQS_CHOOSE_TAKE)
			__tsan_release(aqs_tsan_get_take_channel(choices[n].object));
	}
}

static inline int aqs_tsan_after_choice(const struct aqs_choice *choices, size_t n,
					size_t index, int rc)
{
	if (index < n) {
		void *channel = choices[index].object;

		if (choices[index].kind == AQS_CHOOSE_RECEIVE)
			return aqs_tsan_after_receive(channel, rc);
		if (choices[index].kind == AQS_CHOOSE_RESERVE)
			return aqs_tsan_after_reserve(channel, rc);
		if (choices[index].kind == AQS_CHOOSE_PUT && !rc)
			channel = aqs_tsan_get_take_channel(channel);
		return aqs_tsan_after_wait(channel, rc);
	}
	aqs_tsan_after_interrupt_check(rc == EINTR);
	return rc;
}

#define AQS_TSAN_CHOOSE(name, params, args)                                                    \
	AQS_TSAN_RENAME(name);                                                                 \
	int aqs_##name(const struct aqs_choice *choices, size_t n,                             \
		       size_t *index AQS_TSAN_LIST params)                                     \
	{                                                                                      \
		int rc;                                                                        \
											       \
		aqs_tsan_before_choice(choices, n);                                            \
		AQS_TSAN_UNCHECKED(rc, aqs_real_##name(choices, n, index AQS_TSAN_LIST args)); \
		return aqs_tsan_after_choice(choices, n, *index, rc);                          \
	}

AQS_TSAN_CHOOSE(wait_any, (), ())
AQS_TSAN_CHOOSE(trywait_any, (), ())
AQS_TSAN_CHOOSE(wait_any_until, (, AQS_TSAN_DEADLINE), (, deadline))

/* User-defined synchronizer.  The only ordering is that its callbacks run one at a time. */

struct aqs_tsan_mode {
	struct aqs_rules wrappers;
	const struct aqs_rules *rules;
	uint64_t arg;
};

static inline const struct aqs_tsan_mode *aqs_tsan_get_mode(const struct aqs_attempt *attempt)
{
	return (const struct aqs_tsan_mode *)(uintptr_t)attempt->arg;
}

static inline int aqs_tsan_call_rule(struct aqs_attempt *attempt,
				     int (*rule)(struct aqs_attempt *attempt))
{
	int rc;

	attempt->arg = aqs_tsan_get_mode(attempt)->arg;
	__tsan_acquire(attempt->sync);
	rc = rule ? rule(attempt) : EINVAL;
	__tsan_release(attempt->sync);
	return rc;
}

static inline int aqs_tsan_apply_acquire(struct aqs_attempt *attempt)
{
	return aqs_tsan_call_rule(attempt, aqs_tsan_get_mode(attempt)->rules->acquire);
}

static inline int aqs_tsan_apply_release(struct aqs_attempt *attempt)
{
	return aqs_tsan_call_rule(attempt, aqs_tsan_get_mode(attempt)->rules->release);
}

#define AQS_TSAN_RULES(name, channel, params, args)                                        \
	AQS_TSAN_RENAME(name);                                                             \
	int aqs_##name params                                                              \
	{                                                                                  \
		struct aqs_tsan_mode mode = {                                              \
			{ aqs_tsan_apply_acquire, aqs_tsan_apply_release, rules->shared }, \
			rules, arg,                                                        \
		};                                                                         \
											   \
		rules = &mode.wrappers;                                                    \
		arg = (uintptr_t)&mode;                                                    \
		return aqs_tsan_after_wait(channel, aqs_real_##name args);                 \
	}

#define AQS_TSAN_MODE aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg

AQS_TSAN_FORMS(AQS_TSAN_RULES, sync, acquire, sync, (AQS_TSAN_MODE), (sync, rules, arg))
AQS_TSAN_RULES(sync_release, sync, (AQS_TSAN_MODE), (sync, rules, arg))
AQS_TSAN_RULES(sync_cond_wait, cond, (aqs_cond_t *cond, AQS_TSAN_MODE), (cond, sync, rules, arg))
AQS_TSAN_RULES(sync_cond_wait_until, cond, (aqs_cond_t *cond, AQS_TSAN_MODE, AQS_TSAN_DEADLINE),
	       (cond, sync, rules, arg, deadline))

AQS_TSAN_RENAME(sync_state);
uint64_t aqs_sync_state(const aqs_sync_t *sync)
{
	uint64_t state = aqs_real_sync_state(sync);

	__tsan_acquire((void *)sync);
	return state;
}

/* clang-format on */

#ifdef __clang__
#pragma clang diagnostic pop
#endif

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* AQS_TSAN_H */
