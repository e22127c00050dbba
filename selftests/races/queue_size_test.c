// SPDX-License-Identifier: GPL-2.0-only
/* aqs_queue_size() is paused between its reads of the two ends of a queue. */
#include "fixture.h"
#include "trap.h"

/* The size of the take end, which is the first part of a queue. */
constexpr size_t END_SIZE = 128;

EMPTY_FIXTURE(size);

static int get_queue_size(aqs_queue_t *queue)
{
	return aqs_queue_size(queue);
}

TEST_F(size, result_is_a_size_that_the_queue_had)
{
	char *second_page = (char *)os_map(2 * getpagesize(), true) + getpagesize();
	aqs_queue_t *queue = (aqs_queue_t *)(second_page - END_SIZE);
	struct trap *before_put_end;
	int item = 0;

	ASSERT_OK(aqs_queue_init(queue, 8, sizeof(item), 0));
	before_put_end = trap_set_on_access(A, second_page, PROT_NONE);
	START(A, get_queue_size, queue);
	ASSERT_TRUE(trap_wait_until_hit(before_put_end));
	for (int i = 0; i < 5; i++)
		ASSERT_OK(aqs_queue_put(queue, &item) || aqs_queue_take(queue, &item));
	ASSERT_OK(aqs_queue_put(queue, &item));
	trap_clear(before_put_end);
	ASSERT_RETURNS(A, 1);
}

TEST_MAIN
