// SPDX-License-Identifier: MIT
/* Synthetic ratings from a random BiasSVD model, for demonstrations, tests and benchmarks. */
#include <math.h>
#include <stdio.h>

#include "../base/util.h"

/* The mean rating, and the standard deviations of a bias and of the dot product, in stars. */
#define MEAN	     3.3
#define BIAS	     0.35
#define FACTOR_SCALE 0.55

/* Approximate a standard normal variate by the sum of four uniform variates. */
static float draw_normal(uint64_t *random)
{
	uint64_t bits = fsvd_random(random);
	int sum = -2 * UINT16_MAX;

	for (int i = 0; i < 4; i++, bits >>= 16)
		sum += (uint16_t)bits;
	return (float)sum * (1.7320508f / UINT16_MAX);
}

/* Fill @row with a bias and @rank factors. Factor k contributes variance in proportion to 1 / k. */
static void draw_row(float *row, uint32_t rank, uint64_t *random)
{
	float total = 0;

	for (uint32_t k = 1; k <= rank; k++)
		total += 1.0f / (float)k;
	row[0] = (float)BIAS * draw_normal(random);
	for (uint32_t k = 1; k <= rank; k++)
		row[k] = sqrtf((float)FACTOR_SCALE / sqrtf(total * (float)k)) * draw_normal(random);
}

struct generator {
	const struct funksvd_synthetic *spec;
	uint64_t random;
	float *rows;	    /* one row per item, followed by the current user's row */
	uint32_t *rated_by; /* for each item, the last user that rated it, counted from 1 */
};

/* Draw an item that @user has not rated. The first 1% of the items get about 20% of the draws. */
static uint32_t draw_item(struct generator *generator, uint32_t user)
{
	uint32_t item, attempts = 0;

	do {
		double x = fsvd_to_unit_interval(fsvd_random(&generator->random));

		item = (uint32_t)(generator->spec->items * (attempts++ < 8 ? x * x * x : x));
	} while (generator->rated_by[item] == user);
	generator->rated_by[item] = user;
	return item;
}

static int generate_user(struct generator *generator, uint32_t user, uint32_t count,
			 funksvd_row_fn *fn, void *arg)
{
	size_t rank = generator->spec->rank;
	float *p = generator->rows + generator->spec->items * (rank + 1);
	char user_id[16], item_id[16];
	int err = 0;

	draw_row(p, rank, &generator->random);
	snprintf(user_id, sizeof(user_id), "%u", user);
	while (count-- && !err) {
		uint32_t item = draw_item(generator, user);
		const float *q = generator->rows + item * (rank + 1);
		double rating = MEAN + p[0] + q[0] +
				generator->spec->noise * draw_normal(&generator->random);

		for (size_t k = 1; k <= rank; k++)
			rating += p[k] * q[k];
		snprintf(item_id, sizeof(item_id), "%u", item + 1);
		err = fn(arg, user_id, item_id, fmin(5, fmax(1, round(2 * rating) / 2)));
	}
	return err;
}

static int generate_users(struct generator *generator, funksvd_row_fn *fn, void *arg)
{
	const struct funksvd_synthetic *spec = generator->spec;
	double remaining_ratings = spec->ratings;
	int err = 0;

	for (uint32_t user = 1; user <= spec->users && !err; user++) {
		double remaining_users = spec->users - user;
		/* Scale the mean remaining count per user by a log-normal variate with mean 1. */
		double count = round(exp(draw_normal(&generator->random) - 0.5) *
				     remaining_ratings / (remaining_users + 1));

		count = fmin(fmin(count, spec->items), remaining_ratings - remaining_users);
		count = fmax(fmax(count, 1), remaining_ratings - remaining_users * spec->items);
		err = generate_user(generator, user, (uint32_t)count, fn, arg);
		remaining_ratings -= count;
	}
	return err;
}

int funksvd_generate(const struct funksvd_synthetic *spec, funksvd_row_fn *fn, void *arg)
{
	struct generator generator = { .spec = spec, .random = spec->seed };
	int err;

	if (!spec->users || spec->users > FUNKSVD_MAX_IDS || spec->items > FUNKSVD_MAX_IDS)
		return fsvd_fail(EINVAL, "users (%u) and items (%u) must be from 1 to %u",
				 spec->users, spec->items, FUNKSVD_MAX_IDS);
	if (spec->ratings < spec->users || spec->ratings > (uint64_t)spec->users * spec->items)
		return fsvd_fail(EINVAL,
				 "ratings (%u) must be between users (%u) and users * items (%llu)",
				 spec->ratings, spec->users,
				 (unsigned long long)spec->users * spec->items);
	if (spec->rank > FUNKSVD_MAX_FACTORS || !(spec->noise >= 0 && spec->noise <= 100))
		return fsvd_fail(EINVAL,
				 "rank (%u) must be at most %u, and noise (%g) from 0 to 100",
				 spec->rank, FUNKSVD_MAX_FACTORS, spec->noise);

	generator.rows = calloc(spec->items + 1, (spec->rank + 1) * sizeof(float));
	generator.rated_by = calloc(spec->items, sizeof(*generator.rated_by));
	if (generator.rows && generator.rated_by) {
		for (size_t item = 0; item < spec->items; item++)
			draw_row(generator.rows + item * (spec->rank + 1), spec->rank,
				 &generator.random);
		err = generate_users(&generator, fn, arg);
	} else {
		err = fsvd_fail_no_memory();
	}
	free(generator.rows);
	free(generator.rated_by);
	return err;
}
