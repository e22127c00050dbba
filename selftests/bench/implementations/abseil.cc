// SPDX-License-Identifier: GPL-2.0-only
/* Abseil, with its deadlock detector turned off. */
#include <absl/synchronization/blocking_counter.h>
#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>

#include "adapters.hpp"

using absl::BlockingCounter;
using absl::CondVar;
using absl::Mutex;
using absl::Notification;

template <typename T> static void destroy_object(void *object)
{
	static_cast<T *>(object)->~T();
}

[[gnu::constructor]] static void disable_deadlock_detection()
{
	absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

static int cond_init(void *cond, bool shared)
{
	return construct_object<CondVar>(cond, 0, shared);
}

static int cond_wait(void *cond, void *mutex)
{
	static_cast<CondVar *>(cond)->Wait(static_cast<Mutex *>(mutex));
	return 0;
}

static void mutex_await(void *mutex, bool (*ready)(void *arg), void *arg)
{
	static_cast<Mutex *>(mutex)->Await(absl::Condition(ready, arg));
}

#define MUTEX                                                                         \
	.size = sizeof(Mutex), .threads_only = true, .init = construct_object<Mutex>, \
	.acquire = call_method<Mutex, &Mutex::Lock>,                                  \
	.release = call_method<Mutex, &Mutex::Unlock>,                                \
	.try_acquire = call_try_method<Mutex, &Mutex::TryLock>

DEFINE_IMPLEMENTATION(abseil_mutex, .name = "abseil", MUTEX, .cond_init = cond_init,
		      .wait = cond_wait, .signal = call_method<CondVar, &CondVar::Signal>,
		      .broadcast = call_method<CondVar, &CondVar::SignalAll>);
DEFINE_IMPLEMENTATION(abseil_await, .name = "abseil-await", MUTEX, .await = mutex_await);
DEFINE_IMPLEMENTATION(abseil_rwlock, .name = "abseil", MUTEX,
		      .acquire_shared = call_method<Mutex, &Mutex::ReaderLock>,
		      .release_shared = call_method<Mutex, &Mutex::ReaderUnlock>,
		      .try_acquire_shared = call_try_method<Mutex, &Mutex::ReaderTryLock>);

const struct implementation abseil_latch = {
	.name = "abseil",
	.threads_only = true,
	.one_shot = true,
	.init = construct_object<BlockingCounter, 1>,
	.destroy = destroy_object<BlockingCounter>,
	.acquire = call_method<BlockingCounter, &BlockingCounter::Wait>,
	.release = call_method<BlockingCounter, &BlockingCounter::DecrementCount>,
};

DEFINE_IMPLEMENTATION(abseil_future, .name = "abseil", .threads_only = true, .one_shot = true,
		      .init = construct_object<Notification>,
		      .destroy = destroy_object<Notification>,
		      .acquire = call_method<Notification, &Notification::WaitForNotification>,
		      .release = call_method<Notification, &Notification::Notify>,
		      .try_acquire = call_try_method<Notification, &Notification::HasBeenNotified>);
