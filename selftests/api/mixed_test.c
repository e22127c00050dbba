// SPDX-License-Identifier: GPL-2.0-only
/*
 * Programs built for 64-bit glibc, 32-bit glibc and musl share objects of every type. Modelled on
 * failures in .NET and DMTCP.
 */
#include "fixture.h"

static const char *const peers[] = { "peer-64", "peer-32", "peer-musl" };

EMPTY_FIXTURE(mixed);

TEST_F(mixed, no_counter_update_is_lost)
{
	struct program programs[ARRAY_SIZE(peers)];
	char expected[80];

	snprintf(expected, sizeof(expected), "1500 1500 1500 1500 1500 1500, queue of %zu bytes\n",
		 aqs_queue_bytes(3, 5));
	for (int i = 0; i < ARRAY_SIZE(peers); i++)
		PROGRAM_START(&programs[i], peers[i], scratch_path, "work");
	for (int i = 0; i < ARRAY_SIZE(peers); i++) {
		ASSERT_STREQ(expected, program_read_line(&programs[i]));
		ASSERT_OK(program_finish(&programs[i]));
	}
}

TEST_F(mixed, each_abi_recovers_from_death_of_another)
{
	struct program program;

	for (int i = 0; i <= ARRAY_SIZE(peers); i++) {
		PROGRAM_START(&program, peers[i % ARRAY_SIZE(peers)], scratch_path,
			      i ? "recover" : "die");
		ASSERT_OK(program_finish(&program));
	}
}

TEST_MAIN
