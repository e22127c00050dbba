// SPDX-License-Identifier: GPL-2.0-only
/* A holder that marks its data inconsistent. */
#include "fixture.h"

static int mark_inconsistent(void *lock)
{
	return type->reader ? aqs_rwlock_mark_inconsistent(lock) :
			      aqs_mutex_mark_inconsistent(lock);
}

FIXTURE(mark)
{
	void *lock;
};

SETUP_WITH_ACTORS(mark)
{
	self->lock = create_object();
}

KIND_VARIANTS(mark, mutex, &type_mutex, 0);
KIND_VARIANTS(mark, wrlock, &type_wrlock, 0);

TEST_F(mark, acquirers_get_eownerdead_until_the_data_is_consistent)
{
	void *lock = self->lock;

	CALL_OK(A, type->acquire, lock);
	START_QUEUED(B, type->acquire, lock);
	CALL_OK(A, mark_inconsistent, lock);
	ASSERT_BLOCKED(B);
	CALL_OK(A, type->release, lock);
	ASSERT_RETURNS(B, EOWNERDEAD);
	CALL_OK(B, type->release, lock);
	if (type->reader) {
		ASSERT_RC(EOWNERDEAD, type->reader->acquire(lock));
		ASSERT_OK(type->reader->release(lock));
	}

	ASSERT_RC(EOWNERDEAD, type->try_acquire(lock));
	ASSERT_OK(type->mark_consistent(lock));
	ASSERT_OK(type->release(lock));
	CALL_OK(A, type->acquire, lock);
}

TEST_F(mark, only_the_holder_can_mark)
{
	void *lock = self->lock;

	ASSERT_RC(EPERM, mark_inconsistent(lock));
	CALL_OK(A, type->reader ? type->reader->acquire : type->acquire, lock);
	if (type->reader)
		CALL_EXPECT(A, EPERM, mark_inconsistent, lock);
	ASSERT_RC(EPERM, mark_inconsistent(lock));
	CALL_OK(A, type->reader ? type->reader->release : type->release, lock);
	ASSERT_OK(type->acquire(lock));
}

TEST_F(mark, condition_waits_end_as_after_a_death)
{
	aqs_cond_t *cond = NEW(aqs_cond_t);
	void *lock = self->lock;

	for (unsigned int flags = 0; flags <= AQS_NO_REPAIR; flags += AQS_NO_REPAIR) {
		ASSERT_OK(type->init(lock, flags));
		CALL_OK(B, type->acquire, lock);
		START_QUEUED(B, type->cond_wait, cond, lock);
		CALL_OK(A, type->acquire, lock);
		CALL_OK(A, mark_inconsistent, lock);
		ASSERT_BLOCKED(B);
		CALL_OK(A, type->release, lock);
		ASSERT_RETURNS(B, flags ? 0 : EOWNERDEAD);
		CALL_OK(B, type->release, lock);
	}
	ASSERT_OK(type->acquire(lock));
}

TEST_MAIN
