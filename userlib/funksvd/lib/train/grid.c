// SPDX-License-Identifier: MIT
#include <math.h>

#include "grid.h"

#define BLOCK_ENTRIES	8192 /* amortizes the synchronization cost of a block */
#define MIN_STRIPES	8
#define MAX_STRIPE_ROWS (UINT16_MAX + 1)
#define MIN_VARIANCE	0.001

struct moments {
	double sum, squares;
};

/*
 * Estimate the variance of the rows' true means. The product of two different ratings of a row is
 * an unbiased estimate of its squared mean, because their noise is independent.
 */
static double estimate_variance(const struct moments *rows, const uint32_t *counts, uint32_t count)
{
	double total = 0, used = 0;

	for (uint32_t i = 0; i < count; i++) {
		double n = counts[i];

		if (n < 2)
			continue;
		total += (rows[i].sum * rows[i].sum - rows[i].squares) / (n * (n - 1));
		used++;
	}
	return fmax(MIN_VARIANCE, total / fmax(used, 1));
}

static int compute_row_statistics(struct fsvd_grid *grid, const struct funksvd_ratings *ratings,
				  const struct fsvd_params *params)
{
	struct moments *users, *items;

	users = calloc((size_t)ratings->summary.users + ratings->summary.items, sizeof(*users));
	if (!users)
		return fsvd_fail_no_memory();
	items = users + ratings->summary.users;
	for (uint32_t u = 0; u < ratings->summary.users; u++) {
		struct moments user = { 0 };

		for (uint32_t n = ratings->first[u]; n < ratings->first[u + 1]; n++) {
			double z = fsvd_standardise(params, ratings->value[n]);
			uint32_t i = ratings->item[n];

			user.sum += z;
			user.squares += z * z;
			items[i].sum += z;
			items[i].squares += z * z;
			grid->counts[FUNKSVD_ITEMS][i]++;
		}
		users[u] = user;
		grid->counts[FUNKSVD_USERS][u] = ratings->first[u + 1] - ratings->first[u];
	}
	for_each_side(side)
		grid->variance[side] = estimate_variance(side == FUNKSVD_USERS ? users : items,
							 grid->counts[side],
							 ratings->ids[side].count);
	free(users);
	return 0;
}

/* Give each stripe an equal number of ratings, subject to MAX_STRIPE_ROWS. */
static void partition_rows(struct fsvd_grid *grid, int side, uint32_t rows, uint64_t ratings)
{
	uint32_t *edges = grid->edges[side], row = 0;
	uint64_t assigned = 0;

	for (uint32_t s = 1; s <= grid->stripes; s++) {
		uint64_t remaining_capacity = (uint64_t)(grid->stripes - s) * MAX_STRIPE_ROWS;

		while (row < rows && row - edges[s - 1] < MAX_STRIPE_ROWS &&
		       (assigned * grid->stripes < ratings * s || rows - row > remaining_capacity))
			assigned += grid->counts[side][row++];
		edges[s] = row;
	}
}

static void shuffle_entries(struct fsvd_entry *entries, uint32_t count, uint64_t *random)
{
	for (; count > 1; count--) {
		uint32_t other = fsvd_random_below(random, count);
		struct fsvd_entry entry = entries[other];

		entries[other] = entries[count - 1];
		entries[count - 1] = entry;
	}
}

/*
 * Distribute the ratings of user stripe @s to its blocks, which occupy the same index range in
 * @grid->entries as those ratings do in @ratings.
 */
static void fill_blocks(struct fsvd_grid *grid, const struct funksvd_ratings *ratings,
			const struct fsvd_params *params, const uint16_t *stripe_of, uint32_t s)
{
	uint32_t first_user = grid->edges[FUNKSVD_USERS][s],
		 end_user = grid->edges[FUNKSVD_USERS][s + 1];
	struct fsvd_block *blocks = &grid->blocks[s * grid->stripes];
	uint32_t offset = ratings->first[first_user];

	for (uint32_t n = offset; n < ratings->first[end_user]; n++)
		blocks[stripe_of[ratings->item[n]]].end++;
	for (uint32_t t = 0; t < grid->stripes; t++) {
		blocks[t].begin = offset;
		offset += blocks[t].end;
		blocks[t].end = blocks[t].begin;
	}
	for (uint32_t u = first_user; u < end_user; u++) {
		for (uint32_t n = ratings->first[u]; n < ratings->first[u + 1]; n++) {
			uint32_t item = ratings->item[n], t = stripe_of[item];

			grid->entries[blocks[t].end++] = (struct fsvd_entry){
				{ u - first_user, item - grid->edges[FUNKSVD_ITEMS][t] },
				fsvd_standardise(params, ratings->value[n]),
			};
		}
	}
}

static int fill_grid(struct fsvd_grid *grid, const struct funksvd_ratings *ratings,
		     const struct fsvd_params *params, double validation, uint64_t seed)
{
	uint16_t *stripe_of = calloc(ratings->summary.items, sizeof(*stripe_of));
	const uint32_t *edges = grid->edges[FUNKSVD_ITEMS];

	if (!stripe_of)
		return fsvd_fail_no_memory();
	for (uint32_t t = 0; t < grid->stripes; t++)
		for (uint32_t item = edges[t]; item < edges[t + 1]; item++)
			stripe_of[item] = t;

	for (uint32_t s = 0; s < grid->stripes; s++) {
		fill_blocks(grid, ratings, params, stripe_of, s);
		for (uint32_t t = 0; t < grid->stripes; t++) {
			struct fsvd_block *block = &grid->blocks[s * grid->stripes + t];
			uint32_t validation_count = (uint32_t)(validation * block->end) -
						    grid->validation_count;

			shuffle_entries(grid->entries + block->begin, block->end - block->begin,
					&seed);
			block->validation_begin = block->end - validation_count;
			grid->validation_count += validation_count;
		}
	}
	free(stripe_of);
	return 0;
}

int fsvd_grid_build(struct fsvd_grid *grid, const struct funksvd_ratings *ratings,
		    const struct fsvd_params *params, double validation, uint64_t seed)
{
	const struct funksvd_summary *summary = &ratings->summary;
	double stripes_for_rows = ceil(fmax(summary->users, summary->items) / MAX_STRIPE_ROWS);
	double stripes_for_ratings = sqrt((double)summary->ratings / BLOCK_ENTRIES);

	*grid = (struct fsvd_grid){
		.stripes = (uint32_t)fmax(MIN_STRIPES, fmax(stripes_for_rows, stripes_for_ratings))
	};
	for_each_side(side) {
		grid->edges[side] = calloc(grid->stripes + 1, sizeof(uint32_t));
		grid->counts[side] = calloc(ratings->ids[side].count, sizeof(uint32_t));
		if (!grid->edges[side] || !grid->counts[side])
			return fsvd_fail_no_memory();
	}
	grid->blocks = calloc((size_t)grid->stripes * grid->stripes, sizeof(*grid->blocks));
	grid->entries = fsvd_map(summary->ratings, sizeof(*grid->entries), FSVD_PRIVATE);
	if (!grid->blocks || !grid->entries || compute_row_statistics(grid, ratings, params))
		return fsvd_fail_no_memory();
	for_each_side(side)
		partition_rows(grid, side, ratings->ids[side].count, summary->ratings);
	return fill_grid(grid, ratings, params, validation, seed);
}

void fsvd_grid_free(struct fsvd_grid *grid)
{
	for_each_side(side) {
		free(grid->edges[side]);
		free(grid->counts[side]);
	}
	free(grid->blocks);
	fsvd_unmap(grid->entries);
}
