// SPDX-License-Identifier: GPL-2.0-only
/* Hold counts reach AQS_MAX_HOLDS. The test is slow, because it makes two billion calls. */
#include "fixture.h"

EMPTY_FIXTURE(holds);
KILL_VARIANT(holds, mutex, &type_mutex, 0);
KILL_VARIANT(holds, wrlock, &type_wrlock, 0);
KILL_VARIANT(holds, rdlock, &type_rdlock, 0);

TEST_F_TIMEOUT(holds, count_reaches_max_holds_and_then_overflows, 3600)
{
	void *lock = create_object();
	int rc = 0;

	for (int i = 0; i < AQS_MAX_HOLDS && !rc; i++)
		rc = type->acquire(lock);
	ASSERT_OK(rc);
	ASSERT_RC(EOVERFLOW, type->acquire(lock));
	ASSERT_RC(EOVERFLOW, type->try_acquire(lock));
	ASSERT_RC(EOVERFLOW, type->acquire_until(lock, nullptr));
	ASSERT_EQ(AQS_MAX_HOLDS, type->get_hold_count(lock));
	ASSERT_OK(type->release(lock));
	ASSERT_OK(type->acquire(lock));
}

TEST_MAIN
