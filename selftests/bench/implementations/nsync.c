// SPDX-License-Identifier: GPL-2.0-only
/* nsync.  Its mutex is also its read-write lock, and zeroed memory is a valid condition. */
#include <errno.h>
#include <nsync.h>

#include "implementations.h"

static int mu_init(void *mu, unsigned int count, bool shared)
{
	nsync_mu_init(mu);
	return 0;
}

static int cv_wait(void *cv, void *mu)
{
	nsync_cv_wait(cv, mu);
	return 0;
}

struct predicate {
	bool (*ready)(void *arg);
	void *arg;
};

static int predicate_holds(const void *arg)
{
	const struct predicate *predicate = arg;

	return predicate->ready(predicate->arg);
}

static int predicates_equal(const void *a, const void *b)
{
	const struct predicate *first = a, *second = b;

	return first->ready == second->ready && first->arg == second->arg;
}

static void mu_await(void *mu, bool (*ready)(void *arg), void *arg)
{
	nsync_mu_wait(mu, predicate_holds, &(struct predicate){ ready, arg }, predicates_equal);
}

DEFINE_VOID_CALL(nsync_mu_lock)
DEFINE_TRY_CALL(nsync_mu_trylock)
DEFINE_TRY_CALL(nsync_mu_rtrylock)
DEFINE_VOID_CALL(nsync_mu_unlock)
DEFINE_VOID_CALL(nsync_mu_rlock)
DEFINE_VOID_CALL(nsync_mu_runlock)
DEFINE_VOID_CALL(nsync_cv_signal)
DEFINE_VOID_CALL(nsync_cv_broadcast)

#define MU                                                               \
	.size = sizeof(nsync_mu), .threads_only = true, .init = mu_init, \
	.acquire = call_nsync_mu_lock, .release = call_nsync_mu_unlock,  \
	.try_acquire = call_nsync_mu_trylock
#define CV .wait = cv_wait, .signal = call_nsync_cv_signal, .broadcast = call_nsync_cv_broadcast

DEFINE_IMPLEMENTATION(nsync_mutex, MU, CV, .name = "nsync");
DEFINE_IMPLEMENTATION(nsync_late, MU, CV, .name = "nsync-late", .signal_after_unlock = true);
DEFINE_IMPLEMENTATION(nsync_await, MU, .name = "nsync-await", .await = mu_await);
DEFINE_IMPLEMENTATION(nsync_rwlock, MU, .name = "nsync", .acquire_shared = call_nsync_mu_rlock,
		      .release_shared = call_nsync_mu_runlock,
		      .try_acquire_shared = call_nsync_mu_rtrylock);

static int counter_init(void *object, unsigned int count, bool shared)
{
	nsync_counter *counter = object;

	*counter = nsync_counter_new(1);
	return *counter ? 0 : ENOMEM;
}

static void counter_destroy(void *counter)
{
	nsync_counter_free(*(nsync_counter *)counter);
}

static int counter_wait(void *counter)
{
	return nsync_counter_wait(*(nsync_counter *)counter, nsync_time_no_deadline) ? EBUSY : 0;
}

static int counter_decrement(void *counter)
{
	nsync_counter_add(*(nsync_counter *)counter, -1);
	return 0;
}

const struct implementation nsync_latch = {
	.name = "nsync",
	.threads_only = true,
	.one_shot = true,
	.init = counter_init,
	.destroy = counter_destroy,
	.acquire = counter_wait,
	.release = counter_decrement,
};
