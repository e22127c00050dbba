// SPDX-License-Identifier: GPL-2.0-only
/* Read holds whose records collide in the thread's hash table. */
#include "fixture.h"
#include "read_bucket.h"

FIXTURE(records)
{
	aqs_rwlock_t *locks;
};

SETUP_WITH_ACTORS(records)
{
	self->locks = actors_alloc((AQS_MAX_READ_LOCKS + 1) * sizeof(*self->locks));
}

KIND_VARIANTS(records, with, nullptr, 0);

static int try_write_and_unlock(aqs_rwlock_t *lock)
{
	return aqs_rwlock_trywrlock(lock) ?: aqs_rwlock_wrunlock(lock);
}

/* The buckets are the last two and the first, so that probes overlap and wrap around. */
TEST_F(records, colliding_holds_overlap_in_any_order)
{
	constexpr int lock_count = 9;
	unsigned int holds[lock_count] = {}, seed = 1;

	for (int i = 0; i < lock_count; i++)
		assign_read_bucket(&self->locks[i], (AQS_READ_RECORDS - i % 3) % AQS_READ_RECORDS,
				   i);
	for (int step = 0; step < 4000; step++) {
		int i = rand_r(&seed) % lock_count;

		if (rand_r(&seed) % 3) {
			ASSERT_RC(holds[i] ? 0 : EPERM, aqs_rwlock_rdunlock(&self->locks[i]));
			holds[i] -= !!holds[i];
		} else {
			ASSERT_OK(aqs_rwlock_rdlock(&self->locks[i]));
			holds[i]++;
		}
		for (i = 0; i < lock_count; i++)
			ASSERT_EQ(holds[i], aqs_rwlock_read_holds(&self->locks[i]));
		/* A new thread has cached nothing, so each of its tries runs a holder scan. */
		for (i = 0; step % 200 == 0 && i < lock_count; i++)
			CALL_EXPECT(A, holds[i] ? EBUSY : 0, try_write_and_unlock, &self->locks[i]);
		if (step % 200 == 0)
			KILL_ACTOR(A);
	}
}

TEST_F(records, one_bucket_can_fill_the_table)
{
	for (int i = 0; i <= AQS_MAX_READ_LOCKS; i++)
		assign_read_bucket(&self->locks[i], 100, i);
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < AQS_MAX_READ_LOCKS; i++)
			ASSERT_OK(aqs_rwlock_rdlock(&self->locks[i]));
		ASSERT_RC(EOVERFLOW, aqs_rwlock_rdlock(&self->locks[AQS_MAX_READ_LOCKS]));
		for (int i = 0; i < AQS_MAX_READ_LOCKS; i++)
			ASSERT_OK(aqs_rwlock_rdunlock(&self->locks[i]));
	}
}

TEST_F(records, displaced_hold_outlasts_the_hold_in_its_bucket)
{
	aqs_rwlock_t *first = &self->locks[0], *displaced = &self->locks[1];

	assign_read_bucket(first, 7, 0);
	assign_read_bucket(displaced, 7, 1);
	ASSERT_OK(aqs_rwlock_rdlock(first) ?: aqs_rwlock_rdlock(displaced));
	ASSERT_OK(aqs_rwlock_rdunlock(first));
	START_QUEUED(A, aqs_rwlock_wrlock, displaced);
	ASSERT_OK(aqs_rwlock_tryrdlock(displaced) ?: aqs_rwlock_rdunlock(displaced));
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_rwlock_rdunlock(displaced));
	ASSERT_RETURNS(A, 0);
}

TEST_MAIN
