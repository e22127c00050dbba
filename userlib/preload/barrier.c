// SPDX-License-Identifier: MIT
/* pthread_barrier_t, implemented with aqs_barrier_t. */
#include <string.h>

#include "../lib/types/barrier.h"
#include "preload.h"

ASSERT_FITS(aqs_barrier_t, pthread_barrier_t);

/* Return @barrier as an aqs barrier, or nullptr if it is glibc's, which does not use this field. */
static aqs_barrier_t *get_preload_barrier(pthread_barrier_t *barrier)
{
	if (!is_aligned(barrier) || !((struct aqs_cyclic_barrier *)barrier)->party_count)
		return nullptr;
	return (aqs_barrier_t *)barrier;
}

/* A barrier cannot be polled, so a query first shows whether the module accepts its memory. */
int preload_pthread_barrier_init(pthread_barrier_t *barrier, const pthread_barrierattr_t *attr,
				 unsigned int count)
{
	if (count < INT32_MAX && !aqs_barrier_init((aqs_barrier_t *)barrier, count) &&
	    aqs_query_count(barrier, AQS_COUNT_PARTIES) >= 0)
		return 0;
	memset(barrier, 0, sizeof(*barrier));
	return GLIBC(pthread_barrier_init)(barrier, attr, count);
}

/* Any party may destroy and free the barrier as soon as its own wait has returned. */
int preload_pthread_barrier_destroy(pthread_barrier_t *barrier)
{
	aqs_barrier_t *aqs_barrier = get_preload_barrier(barrier);

	if (!aqs_barrier)
		return GLIBC(pthread_barrier_destroy)(barrier);
	while (aqs_wait_for_late_parties(aqs_barrier) == ENOMEM)
		sleep_before_retry();
	return 0;
}

/*
 * A POSIX barrier cannot break.  If a party dies, the others mend the barrier and wait again, until
 * another thread arrives instead of it.
 */
int preload_pthread_barrier_wait(pthread_barrier_t *barrier)
{
	aqs_barrier_t *aqs_barrier = get_preload_barrier(barrier);
	int32_t index;
	int rc;

	if (!aqs_barrier)
		return GLIBC(pthread_barrier_wait)(barrier);
	while ((rc = aqs_barrier_wait(aqs_barrier, &index))) {
		if (rc == EPIPE)
			rc = aqs_barrier_mend(aqs_barrier);
		if (rc)
			handle_module_error(barrier, rc);
	}
	return index ? 0 : PTHREAD_BARRIER_SERIAL_THREAD;
}
