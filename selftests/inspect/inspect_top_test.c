// SPDX-License-Identifier: GPL-2.0-only
/* aqsctl top. */
#include "fixture.h"

#include "ctl.h"

FIXTURE(top)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(top)
{
	self->mutex = NEW_NAMED(aqs_mutex_t, "hot");
}

TEST_F(top, ranks_by_waiting_time)
{
	aqs_future_t *future = NEW_NAMED(aqs_future_t, "warm");
	const char *first_name, *second_name;
	double first_waiting, second_waiting;

	CALL_OK(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_future_get, future, NULL);
	for (int actor = C; actor <= E; actor++)
		START_QUEUED(actor, aqs_mutex_lock, self->mutex);

	ASSERT_OK(json_unpack(ctl_run_json("top -n 1 -d 0.1"), "{s:[{s:s, s:F}, {s:s, s:F}!]}",
			      "objects", "name", &first_name, "waiting", &first_waiting, "name",
			      &second_name, "waiting", &second_waiting));
	ASSERT_STREQ("hot", first_name);
	ASSERT_STREQ("warm", second_name);
	ASSERT_TRUE(first_waiting == 3 && second_waiting == 1);
	ASSERT_CONTAINS(ctl_run("top -n 2 -d 0.1"), "  future warm\n\n4.00 threads waiting");
	ASSERT_EQ(0, ctl_exit_status);
}

TEST_MAIN
