// SPDX-License-Identifier: GPL-2.0-only
/* The C++ standard library. */
#include <barrier>
#include <condition_variable>
#include <latch>
#include <mutex>
#include <semaphore>
#include <shared_mutex>

#include "adapters.hpp"

using Barrier = std::barrier<>;
using Cond = std::condition_variable;
using Semaphore = std::counting_semaphore<>;

static int cond_init(void *cond, bool shared)
{
	return construct_object<Cond>(cond, 0, shared);
}

static int cond_wait(void *cond, void *mutex)
{
	std::unique_lock lock(*static_cast<std::mutex *>(mutex), std::adopt_lock);

	static_cast<Cond *>(cond)->wait(lock);
	lock.release();
	return 0;
}

#define MONITOR                                                                                    \
	.init = construct_object<std::mutex>, LOCK_OPERATIONS(std::mutex), .cond_init = cond_init, \
	.wait = cond_wait, .signal = call_method<Cond, &Cond::notify_one>,                         \
	.broadcast = call_method<Cond, &Cond::notify_all>

DEFINE_IMPLEMENTATION(std_mutex, .name = "std", .size = sizeof(std::mutex), .threads_only = true,
		      MONITOR);
DEFINE_IMPLEMENTATION(std_late, .name = "std-late", .threads_only = true,
		      .signal_after_unlock = true, MONITOR);
DEFINE_IMPLEMENTATION(std_recursive, .name = "std", MUTEX_CLASS(std::recursive_mutex));
DEFINE_IMPLEMENTATION(std_rwlock, .name = "std", RWLOCK_CLASS(std::shared_mutex));

static __always_inline int acquire_timed(void *sem)
{
	return static_cast<Semaphore *>(sem)->try_acquire_for(std::chrono::hours(1)) ? 0 :
										       ETIMEDOUT;
}

#define SEM                                                                 \
	.name = "std-sem", .size = sizeof(Semaphore), .threads_only = true, \
	.init = construct_counted<Semaphore>

DEFINE_IMPLEMENTATION(std_sem, SEM, .acquire = call_method<Semaphore, &Semaphore::acquire>,
		      .release = call_method<Semaphore, &Semaphore::release, 1>,
		      .try_acquire = call_try_method<Semaphore, &Semaphore::try_acquire>);
DEFINE_IMPLEMENTATION(std_timed_sem, SEM, .acquire = acquire_timed,
		      .release = call_method<Semaphore, &Semaphore::release, 1>);

DEFINE_IMPLEMENTATION(std_latch, .name = "std-latch", .threads_only = true, .one_shot = true,
		      .init = construct_object<std::latch, 1>,
		      .acquire = call_method<std::latch, &std::latch::wait>,
		      .release = call_method<std::latch, &std::latch::count_down, 1>,
		      .try_acquire = call_try_method<std::latch, &std::latch::try_wait>);

const struct implementation std_barrier = {
	.name = "std",
	.threads_only = true,
	.init = construct_counted<Barrier>,
	.arrive = call_method<Barrier, &Barrier::arrive_and_wait>,
};
