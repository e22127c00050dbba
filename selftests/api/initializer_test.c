// SPDX-License-Identifier: GPL-2.0-only
/* The constants of the header: static initializers and the release number. */
#include "fixture.h"

#define ASSERT_SAME_AS_INIT(name, initializer, ...)                              \
	do {                                                                     \
		static const aqs_##name##_t constant = initializer(__VA_ARGS__); \
		aqs_##name##_t initialized = {};                                 \
		ASSERT_OK(aqs_##name##_init(&initialized, __VA_ARGS__));         \
		ASSERT_EQ(0, memcmp(&constant, &initialized, sizeof(constant))); \
	} while (0)

TEST(initializers_equal_the_init_calls)
{
	ASSERT_SAME_AS_INIT(mutex, AQS_MUTEX_INIT, 0);
	ASSERT_SAME_AS_INIT(mutex, AQS_MUTEX_INIT, AQS_FAIR | AQS_NO_REPAIR);
	ASSERT_SAME_AS_INIT(rwlock, AQS_RWLOCK_INIT, AQS_FAIR | AQS_NO_REPAIR);
	ASSERT_SAME_AS_INIT(sem, AQS_SEM_INIT, INT32_MAX, AQS_FAIR | AQS_UNDO);
	ASSERT_SAME_AS_INIT(sem, AQS_SEM_INIT, -3, 0);
	ASSERT_SAME_AS_INIT(latch, AQS_LATCH_INIT, 0);
	ASSERT_SAME_AS_INIT(latch, AQS_LATCH_INIT, 1 + 2);
	ASSERT_SAME_AS_INIT(barrier, AQS_BARRIER_INIT, 1);
	ASSERT_SAME_AS_INIT(barrier, AQS_BARRIER_INIT, INT32_MAX);
	ASSERT_SAME_AS_INIT(sync, AQS_SYNC_INIT, UINT64_MAX - 1, AQS_FAIR);
}

TEST(types_without_an_init_call_have_initializers)
{
	static aqs_mutex_t mutex = AQS_MUTEX_INIT(0);
	static aqs_future_t future = AQS_FUTURE_INIT;
	static aqs_cond_t cond = AQS_COND_INIT;

	ASSERT_RC(EBUSY, aqs_future_tryget(&future, nullptr));
	ASSERT_OK(aqs_mutex_lock(&mutex));
	ASSERT_RC(ETIMEDOUT, aqs_cond_wait_until(&cond, &mutex, PAST));
}

TEST(library_header_and_build_have_the_same_version)
{
	unsigned int version = aqs_get_version();
	char text[32];

	ASSERT_EQ(AQS_VERSION_NUMBER, version);
	snprintf(text, sizeof(text), "%u.%u.%u", version / 1000000, version / 1000 % 1000,
		 version % 1000);
	ASSERT_STREQ(AQS_VERSION, text);
}

TEST_MAIN
