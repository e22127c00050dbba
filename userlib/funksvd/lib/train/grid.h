/* SPDX-License-Identifier: MIT */
/*
 * The ratings, partitioned for training. The users are divided into stripes with about equal
 * rating counts, and so are the items. A block contains the ratings of one user stripe and one
 * item stripe. Blocks that share no stripe can be updated concurrently, and the rows of a stripe
 * fit in the CPU cache.
 */
#ifndef FSVD_GRID_H
#define FSVD_GRID_H

#include "../model/model.h"
#include "../base/ratings.h"

/* The entries from @validation_begin up to @end belong to the validation set. */
struct fsvd_block {
	uint32_t begin, validation_begin, end;
};

struct fsvd_grid {
	uint32_t stripes;	   /* per side; independent of the worker count */
	uint32_t *edges[2];	   /* stripe s has the rows from edges[s] to edges[s + 1] */
	uint32_t *counts[2];	   /* the rating count of each row */
	struct fsvd_block *blocks; /* [user stripe][item stripe] */
	struct fsvd_entry *entries;
	uint32_t validation_count;
	double variance[2]; /* for &struct fsvd_prior */
};

/* Reserve about the fraction @validation for validation. Free @grid even if this fails. */
int fsvd_grid_build(struct fsvd_grid *grid, const struct funksvd_ratings *ratings,
		    const struct fsvd_params *params, double validation, uint64_t seed);
void fsvd_grid_free(struct fsvd_grid *grid);

#endif /* FSVD_GRID_H */
