/* SPDX-License-Identifier: MIT */
#ifndef FSVD_RATINGS_H
#define FSVD_RATINGS_H

#include "ids.h"

struct funksvd_ratings {
	struct fsvd_ids ids[2];
	struct funksvd_summary summary;

	/* Before funksvd_ratings_finish(), each array has one entry per rating, in input order. */
	uint32_t *user, *item;
	float *value;
	double *time; /* nullptr unless the ratings came from fsvd_ratings_add_timed() */
	size_t capacity, time_capacity;

	/*
	 * Afterwards @user and @time are freed, and user u has entries first[u] up to first[u + 1].
	 */
	uint32_t *first;
};

/* Add a rating with a sort key for its @time, or NAN. Either all ratings have one or none. */
int fsvd_ratings_add_timed(struct funksvd_ratings *ratings, const char *user, const char *item,
			   double rating, double time);

/* Return EINVAL unless funksvd_ratings_finish() has succeeded on @ratings. */
int fsvd_ratings_check_finished(const struct funksvd_ratings *ratings);

#endif /* FSVD_RATINGS_H */
