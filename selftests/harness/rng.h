/* SPDX-License-Identifier: GPL-2.0-only */
/* A seeded random number generator, and the environment variables of a randomized test. */
#ifndef SELFTESTS_RNG_H
#define SELFTESTS_RNG_H

#include <stdlib.h>

#include "os.h"

/* The test program defines this variable, and each of its threads seeds its own copy. */
extern thread_local unsigned int rng_state;

/* Return a random number from 0 to @limit - 1. */
static inline unsigned int random_below(unsigned int limit)
{
	return rand_r(&rng_state) % limit;
}

/* Return true with a probability of 1 / @n. */
static inline bool random_one_in(unsigned int n)
{
	return !random_below(n);
}

/* Return the non-negative number in environment variable @name, or @default_value if unset. */
static inline long get_env_number(const char *name, long default_value)
{
	const char *text = getenv(name);
	char *end;
	long value;

	if (!text)
		return default_value;
	value = strtol(text, &end, 0);
	MUST(*text && !*end && value >= 0);
	return value;
}

/* Return $AQS_SEED, or a seed taken from the clock if that is unset. */
static inline unsigned int choose_seed(void)
{
	return get_env_number("AQS_SEED", os_get_time_ns(CLOCK_REALTIME) / 1000 % 1000000);
}

#endif
