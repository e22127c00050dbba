// SPDX-License-Identifier: MIT
/* Ratings in memory. Each takes 12 bytes until they are grouped by user, and then 8. */
#include <math.h>

#include "ratings.h"

struct funksvd_ratings *funksvd_ratings_new(void)
{
	struct funksvd_ratings *ratings = calloc(1, sizeof(*ratings));

	if (!ratings)
		fsvd_set_error("out of memory");
	return ratings;
}

void funksvd_ratings_free(struct funksvd_ratings *ratings)
{
	if (!ratings)
		return;
	for_each_side(side)
		fsvd_ids_free(&ratings->ids[side]);
	free(ratings->user);
	free(ratings->item);
	free(ratings->value);
	free(ratings->time);
	free(ratings->first);
	free(ratings);
}

const struct funksvd_summary *funksvd_ratings_summary(const struct funksvd_ratings *ratings)
{
	return &ratings->summary;
}

const char *funksvd_ratings_user(const struct funksvd_ratings *ratings, uint32_t index)
{
	return fsvd_ids_get_text(&ratings->ids[FUNKSVD_USERS], index);
}

int fsvd_ratings_check_finished(const struct funksvd_ratings *ratings)
{
	return ratings->first ? 0 : fsvd_fail(EINVAL, "the ratings are not finished");
}

static int grow_arrays(struct funksvd_ratings *ratings)
{
	size_t users = ratings->capacity, items = ratings->capacity,
	       min_count = ratings->capacity + 1;

	return fsvd_reserve(&ratings->user, &users, min_count, sizeof(*ratings->user))	       ?:
		       fsvd_reserve(&ratings->item, &items, min_count, sizeof(*ratings->item)) ?:
		       fsvd_reserve(&ratings->value, &ratings->capacity, min_count,
				    sizeof(*ratings->value));
}

int funksvd_ratings_add(struct funksvd_ratings *ratings, const char *user, const char *item,
			double rating)
{
	uint32_t n = ratings->summary.ratings;
	int err;

	if (ratings->first)
		return fsvd_fail(EINVAL, "the ratings are already finished");
	if (!(fabs(rating) <= FUNKSVD_MAX_MAGNITUDE))
		return fsvd_fail(ERANGE, "the rating %g is out of range", rating);
	if (n == FUNKSVD_MAX_RATINGS)
		return fsvd_fail(EOVERFLOW, "more than %u ratings", FUNKSVD_MAX_RATINGS);
	if (n == ratings->capacity && grow_arrays(ratings))
		return ENOMEM;

	err = fsvd_ids_intern(&ratings->ids[FUNKSVD_USERS], user, &ratings->user[n]);
	if (!err)
		err = fsvd_ids_intern(&ratings->ids[FUNKSVD_ITEMS], item, &ratings->item[n]);
	if (err)
		return err;
	ratings->value[n] = (float)rating;
	ratings->summary.ratings++;
	return 0;
}

int fsvd_ratings_add_timed(struct funksvd_ratings *ratings, const char *user, const char *item,
			   double rating, double time)
{
	uint32_t n = ratings->summary.ratings;

	if (n == ratings->time_capacity && fsvd_reserve(&ratings->time, &ratings->time_capacity,
							(size_t)n + 1, sizeof(*ratings->time)))
		return ENOMEM;
	ratings->time[n] = time;
	return funksvd_ratings_add(ratings, user, item, rating);
}

/*
 * Sort by user with a stable counting sort. The arrays are moved one at a time, so one @scratch
 * array is sufficient. The times stay in input order. Return an array for the caller to free, which
 * has each rating's input position if there are times.
 */
static uint32_t *group_by_user(struct funksvd_ratings *ratings, uint32_t *scratch)
{
	uint32_t n = ratings->summary.ratings, *destination = ratings->user,
		 *positions = (void *)ratings->value;
	float *value = (void *)ratings->item;

	for (uint32_t i = 0; i < n; i++)
		ratings->first[ratings->user[i]]++;
	for (uint32_t u = 0; u < ratings->summary.users; u++)
		ratings->first[u + 1] += ratings->first[u];
	for (uint32_t i = n; i--;)
		destination[i] = --ratings->first[ratings->user[i]];

	for (uint32_t i = 0; i < n; i++)
		scratch[destination[i]] = ratings->item[i];
	for (uint32_t i = 0; i < n; i++)
		value[destination[i]] = ratings->value[i];
	for (uint32_t i = 0; i < n && ratings->time; i++)
		positions[destination[i]] = i;

	free(ratings->user);
	ratings->user = nullptr;
	ratings->item = scratch;
	ratings->value = value;
	return positions;
}

static int fail_unordered(const struct funksvd_ratings *ratings, uint32_t user, uint32_t item)
{
	return fsvd_fail(
		EINVAL,
		"user \"%s\" has different ratings of item \"%s\", and their times are ambiguous; specify --columns USER,ITEM,RATING,TIME with Unix or ISO 8601 times, or USER,ITEM,RATING,none to keep the last row",
		ESCAPED(funksvd_ratings_user(ratings, user)),
		ESCAPED(fsvd_ids_get_text(&ratings->ids[FUNKSVD_ITEMS], item)));
}

/*
 * Keep the newest rating of each pair, or the last if the times are equal or there are none.
 * @kept_end[item] is 1 + the index at which that item was last kept.
 */
static int remove_duplicates(struct funksvd_ratings *ratings, uint32_t *kept_end,
			     uint32_t *positions)
{
	uint32_t kept = 0, i = 0;

	for (uint32_t u = 0; u < ratings->summary.users; u++) {
		ratings->first[u] = kept;
		for (; i < ratings->first[u + 1]; i++) {
			/* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): false positive. */
			uint32_t item = ratings->item[i], slot = kept_end[item] - 1;

			if (kept_end[item] <= ratings->first[u]) {
				slot = kept++;
				ratings->item[slot] = item;
				kept_end[item] = kept;
			} else if (ratings->time) {
				double time = ratings->time[positions[i]];
				double kept_time = ratings->time[positions[slot]];

				if (isunordered(time, kept_time) &&
				    ratings->value[i] != ratings->value[slot])
					return fail_unordered(ratings, u, item);
				if (time < kept_time || isnan(kept_time))
					continue;
			}
			ratings->value[slot] = ratings->value[i];
			if (ratings->time)
				positions[slot] = positions[i];
		}
	}
	ratings->first[ratings->summary.users] = kept;
	ratings->summary.repeats = ratings->summary.ratings - kept;
	ratings->summary.ratings = kept;
	return 0;
}

static void compute_summary(struct funksvd_summary *s, const float *value)
{
	double origin = value[0], sum = 0, squares = 0;

	s->min = origin;
	s->max = origin;
	for (uint32_t i = 0; i < s->ratings; i++) {
		double v = value[i];

		if (v < s->min)
			s->min = v;
		if (v > s->max)
			s->max = v;
		sum += v - origin;
		squares += (v - origin) * (v - origin);
	}
	sum /= s->ratings;
	s->mean = origin + sum;
	s->deviation = sqrt(fmax(0, squares / s->ratings - sum * sum));
}

int funksvd_ratings_finish(struct funksvd_ratings *ratings)
{
	struct funksvd_summary *s = &ratings->summary;
	uint32_t *first, *scratch, *kept_end, *positions;
	int err;

	if (ratings->first)
		return 0;
	if (!s->ratings)
		return fsvd_fail(ENODATA, "no ratings");

	s->users = ratings->ids[FUNKSVD_USERS].count;
	s->items = ratings->ids[FUNKSVD_ITEMS].count;
	first = calloc(s->users + 1, sizeof(*first));
	scratch = calloc(s->ratings, sizeof(*scratch));
	kept_end = calloc(s->items, sizeof(*kept_end));
	if (!first || !scratch || !kept_end) {
		free(first);
		free(scratch);
		free(kept_end);
		return fsvd_fail_no_memory();
	}
	ratings->first = first;
	positions = group_by_user(ratings, scratch);
	err = remove_duplicates(ratings, kept_end, positions);
	free(positions);
	free(kept_end);
	free(ratings->time);
	ratings->time = nullptr;
	compute_summary(s, ratings->value);
	return err;
}
