// SPDX-License-Identifier: GPL-2.0-only
/* The histogram of wait times. */
#include <math.h>

#include "bench.h"

constexpr unsigned int BUCKETS_PER_DOUBLING = 1U << WAIT_BITS;

static unsigned int get_bucket_index(uint64_t ns)
{
	unsigned int shift = 63 - __builtin_clzll(ns | BUCKETS_PER_DOUBLING) - WAIT_BITS;

	return shift * BUCKETS_PER_DOUBLING + (ns >> shift);
}

static uint64_t get_bucket_minimum(unsigned int bucket)
{
	unsigned int shift = bucket < BUCKETS_PER_DOUBLING ? 0 : bucket / BUCKETS_PER_DOUBLING - 1;

	return (uint64_t)(bucket - shift * BUCKETS_PER_DOUBLING) << shift;
}

void histogram_add(struct histogram *waits, uint64_t ns)
{
	waits->buckets[get_bucket_index(ns)]++;
	if (ns > waits->max_ns)
		waits->max_ns = ns;
}

void histogram_merge(struct histogram *sum, const struct histogram *part)
{
	for (unsigned int i = 0; i < WAIT_BUCKETS; i++)
		sum->buckets[i] += part->buckets[i];
	if (part->max_ns > sum->max_ns)
		sum->max_ns = part->max_ns;
}

double histogram_get_quantile(const struct histogram *waits, double fraction)
{
	uint64_t total = 0, cumulative = 0;

	for (unsigned int i = 0; i < WAIT_BUCKETS; i++)
		total += waits->buckets[i];
	for (unsigned int i = 0; total && i < WAIT_BUCKETS; i++) {
		cumulative += waits->buckets[i];
		if (cumulative >= fraction * total)
			return get_bucket_minimum(i);
	}
	return NAN;
}
