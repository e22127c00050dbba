// SPDX-License-Identifier: GPL-2.0-only
/*
 * The program that docs/inspecting.md diagnoses.  It deadlocks within moments.
 *
 * The checkout and report threads acquire the two locks in opposite orders.  That appears safe
 * because both only read-lock prices, but a queued writer blocks new readers.
 */
#include <aqs.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define LOCK_OR_ABORT(call) (AQS_HELD(call) ? (void)0 : abort())

static aqs_mutex_t orders;
static aqs_rwlock_t prices;

static void simulate_work(void)
{
	usleep(rand() % 2000);
}

static void run_checkout(void)
{
	LOCK_OR_ABORT(aqs_mutex_lock(&orders));
	simulate_work();
	LOCK_OR_ABORT(aqs_rwlock_rdlock(&prices));
	aqs_rwlock_rdunlock(&prices);
	aqs_mutex_unlock(&orders);
}

static void run_report(void)
{
	LOCK_OR_ABORT(aqs_rwlock_rdlock(&prices));
	simulate_work();
	LOCK_OR_ABORT(aqs_mutex_lock(&orders));
	aqs_mutex_unlock(&orders);
	aqs_rwlock_rdunlock(&prices);
}

static void update_prices(void)
{
	LOCK_OR_ABORT(aqs_rwlock_wrlock(&prices));
	aqs_rwlock_wrunlock(&prices);
}

static void *run_forever(void *function)
{
	for (;;) {
		simulate_work();
		((void (*)(void))function)();
	}
	return nullptr;
}

static void start_thread(void (*function)(void), const char *name)
{
	pthread_t thread;

	if (pthread_create(&thread, nullptr, run_forever, function) ||
	    pthread_setname_np(thread, name))
		abort();
}

int main(void)
{
	start_thread(run_checkout, "checkout");
	start_thread(run_report, "report");
	start_thread(update_prices, "reprice");
	pause();
}
