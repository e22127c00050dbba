/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Templates that turn the members of a C++ class into the operations of struct implementation.
 * C++ requires designated initializers in declaration order.
 */
#ifndef BENCH_ADAPTERS_HPP
#define BENCH_ADAPTERS_HPP

#include <new>

#include "implementations.h"

template <typename T, auto method, auto... args>
static __always_inline int call_method(void *object)
{
	(static_cast<T *>(object)->*method)(args...);
	return 0;
}

template <typename T, auto method> static __always_inline int call_try_method(void *object)
{
	return (static_cast<T *>(object)->*method)() ? 0 : EBUSY;
}

template <typename T, int... args> static int construct_object(void *object, unsigned int, bool)
{
	static_assert(sizeof(T) <= sizeof(struct object) && alignof(T) <= alignof(struct object));
	new (object) T(args...);
	return 0;
}

/* Construct a semaphore or a barrier from its number of permits or parties. */
template <typename T> static int construct_counted(void *object, unsigned int count, bool)
{
	static_assert(sizeof(T) <= sizeof(struct object) && alignof(T) <= alignof(struct object));
	new (object) T(count);
	return 0;
}

template <typename T> static int construct_queue(void *queue, unsigned int, bool)
{
	static_assert(sizeof(T) <= sizeof(channel::queue));
	new (queue) T();
	return 0;
}

template <typename T> static __always_inline int try_push_item(void *queue)
{
	return static_cast<T *>(queue)->try_push(uint64_t{ 1 }) ? 0 : EBUSY;
}

template <typename T> static __always_inline int try_pop_item(void *queue)
{
	uint64_t item;

	return static_cast<T *>(queue)->try_pop(item) ? 0 : EBUSY;
}

/* The operations of a class that meets the standard's Lockable or SharedLockable requirements. */
#define LOCK_OPERATIONS(T)                                                          \
	.acquire = call_method<T, &T::lock>, .release = call_method<T, &T::unlock>, \
	.try_acquire = call_try_method<T, &T::try_lock>
#define MUTEX_CLASS(T) \
	.size = sizeof(T), .threads_only = true, .init = construct_object<T>, LOCK_OPERATIONS(T)
#define RWLOCK_CLASS(T)                                                    \
	MUTEX_CLASS(T), .acquire_shared = call_method<T, &T::lock_shared>, \
		.release_shared = call_method<T, &T::unlock_shared>,       \
		.try_acquire_shared = call_try_method<T, &T::try_lock_shared>

#endif /* BENCH_ADAPTERS_HPP */
