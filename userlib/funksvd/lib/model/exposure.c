// SPDX-License-Identifier: MIT
/*
 * A predicted rating assumes that the user rates the item. A recommendation also needs the
 * probability of that, which this file estimates from who rated what. The model file records those
 * pairs, so the estimate is computed on demand and is not stored.
 *
 * The baseline probability of an item is its share of all ratings. Users deviate from the baseline
 * mainly along a few directions, the top singular vectors of the centred user-item matrix. Subspace
 * iteration finds FSVD_LANES of them, one in each vector lane.
 *
 * A user's n ratings are a noisy sample of their deviation, so each coordinate is shrunk by
 * n r / (1 + n r), where r is the signal-to-noise ratio of one rating in that direction. The ratios
 * are measured on users who were left out of the iteration. If the data has no such structure they
 * are near zero, and the baseline alone remains.
 */
#include <float.h>
#include <math.h>

#include "exposure.h"

#define ITERATIONS	    6
#define MAX_SAMPLE_RATINGS  (1U << 20) /* users are sampled to bound the cost */
#define VALIDATION_INTERVAL 4	       /* every fourth sampled user is left out */
#define GRAM_BLOCK_ITEMS    64	       /* the products are padded with this many zero rows */
#define MIN_RESIDUAL	    1e-5 /* of a column's squared norm; below it the column is dependent */

struct fit {
	const struct funksvd_model *model;
	struct fsvd_exposure *exposure;
	uint32_t user_count, item_count;
	uint32_t user_step;   /* the sample has the users whose index is a multiple of this */
	fsvd_lanes *products; /* per item: the covariance matrix times the loadings */
};

static uint32_t count_ratings(const struct funksvd_model *model, uint32_t user)
{
	return model->first[user + 1] - model->first[user];
}

/* GCC keeps these floats in registers, but spills an fsvd_lanes that is wider than a register. */
static void add_lanes(float *restrict sum, const float *restrict addend)
{
#pragma GCC unroll 16
	for (int k = 0; k < FSVD_LANES; k++)
		sum[k] += addend[k];
}

/* Sum the centred loadings of the items that @user rated. */
static void sum_loadings(const struct funksvd_model *model, uint32_t user, fsvd_lanes *result)
{
	const struct fsvd_exposure *exposure = &model->exposure;

	float sum[FSVD_LANES] = {};

	for (uint32_t n = model->first[user]; n < model->first[user + 1]; n++)
		add_lanes(sum, (float *)&exposure->loadings[model->rated[n]]);
	memcpy(result, sum, sizeof(sum));
	*result -= (float)count_ratings(model, user) * exposure->mean_loading;
}

/* Compute the Cholesky factor of the products' Gram matrix. A dependent column's row is zero. */
static void factor_gram_matrix(const struct fit *fit, double factor[FSVD_LANES][FSVD_LANES])
{
	double gram[FSVD_LANES][FSVD_LANES] = {};

	for (uint32_t first = 0; first < fit->item_count; first += GRAM_BLOCK_ITEMS) {
		float transposed[FSVD_LANES][GRAM_BLOCK_ITEMS];
		fsvd_lanes partial[FSVD_LANES];

		for (int i = 0; i < GRAM_BLOCK_ITEMS; i++)
			for (int k = 0; k < FSVD_LANES; k++)
				transposed[k][i] = fit->products[first + i][k];
		fit->model->kernel->dot_tile((float *)&fit->products[first], (float *)transposed,
					     GRAM_BLOCK_ITEMS, FSVD_LANES, (float *)partial);
		for (int j = 0; j < FSVD_LANES; j++)
			for (int k = 0; k < FSVD_LANES; k++)
				gram[j][k] += partial[j][k];
	}
	for (int j = 0; j < FSVD_LANES; j++) {
		for (int k = j; k < FSVD_LANES; k++) {
			double residual = gram[j][k];

			for (int m = 0; m < j; m++)
				residual -= factor[m][j] * factor[m][k];
			if (k == j && !(residual > MIN_RESIDUAL * gram[j][j] + FLT_MIN))
				break;
			factor[j][k] = k == j ? sqrt(residual) : residual / factor[j][j];
		}
	}
}

/* Set the loadings to an orthonormal basis of the products, and clear the products. */
static void orthonormalize_products(struct fit *fit)
{
	struct fsvd_exposure *exposure = fit->exposure;
	double factor[FSVD_LANES][FSVD_LANES] = {};
	fsvd_lanes inverse[FSVD_LANES] = {}, mean = {};

	factor_gram_matrix(fit, factor);
	for (int j = FSVD_LANES - 1; j >= 0; j--) {
		if (!factor[j][j])
			continue;
		inverse[j][j] = 1;
		for (int k = j + 1; k < FSVD_LANES; k++)
			inverse[j] -= (float)factor[j][k] * inverse[k];
		inverse[j] /= (float)factor[j][j];
	}
	fit->model->kernel->dot_tile((float *)inverse, (float *)fit->products, FSVD_LANES,
				     fit->item_count, (float *)exposure->loadings);
	memset(fit->products, 0, fit->item_count * sizeof(*fit->products));
	for (uint32_t i = 0; i < fit->item_count; i++)
		mean += exposure->items[i].share * exposure->loadings[i];
	exposure->mean_loading = mean;
}

/*
 * Run one step of subspace iteration. It uses the sampled users whose position in the sample,
 * modulo VALIDATION_INTERVAL, is at least @first_residue.
 */
static void run_iteration(struct fit *fit, uint32_t first_residue)
{
	const struct funksvd_model *model = fit->model;
	fsvd_lanes total = {};

	for (uint32_t user = 0; user < fit->user_count; user += fit->user_step) {
		float count = (float)count_ratings(model, user);
		fsvd_lanes sum;

		if (!count || user / fit->user_step % VALIDATION_INTERVAL < first_residue)
			continue;
		/* The weight keeps the most active users from dominating. */
		sum_loadings(model, user, &sum);
		sum /= sqrtf(count);
		for (uint32_t n = model->first[user]; n < model->first[user + 1]; n++)
			add_lanes((float *)&fit->products[model->rated[n]], (float *)&sum);
		total += count * sum;
	}
	for (uint32_t i = 0; i < fit->item_count; i++)
		fit->products[i] -= fit->exposure->items[i].share * total;
	orthonormalize_products(fit);
}

/*
 * The product of the centred loadings of two different items of one user estimates the signal
 * variance, because their noise is independent. The square of one loading estimates the noise.
 */
static void measure_signal_ratios(struct fit *fit)
{
	const struct funksvd_model *model = fit->model;
	struct fsvd_exposure *exposure = fit->exposure;
	fsvd_lanes signal = {}, noise = {};
	double pair_weight = 0;

	for (uint32_t user = 0; user < fit->user_count;
	     user += VALIDATION_INTERVAL * fit->user_step) {
		float count = (float)count_ratings(model, user);
		fsvd_lanes sum, squares = {};

		if (count < 2)
			continue;
		sum_loadings(model, user, &sum);
		for (uint32_t n = model->first[user]; n < model->first[user + 1]; n++) {
			fsvd_lanes centred = exposure->loadings[model->rated[n]] -
					     exposure->mean_loading;

			squares += centred * centred;
		}
		signal += (sum * sum - squares) / count;
		pair_weight += count - 1;
	}
	for (uint32_t i = 0; i < fit->item_count; i++) {
		fsvd_lanes centred = exposure->loadings[i] - exposure->mean_loading;

		noise += exposure->items[i].share * centred * centred;
	}
	for (int k = 0; k < FSVD_LANES; k++)
		exposure->signal_ratio[k] =
			signal[k] > 0 && noise[k] > 0 ?
				(float)fmin(1, signal[k] / pair_weight / noise[k]) :
				0;
}

static void measure_popularity(struct fit *fit)
{
	const struct funksvd_model *model = fit->model;
	struct fsvd_item_exposure *items = fit->exposure->items;
	uint32_t rating_count = model->first[fit->user_count];

	for (uint32_t n = 0; n < rating_count; n++)
		items[model->rated[n]].rating_count++;
	for (uint32_t i = 0; i < fit->item_count; i++) {
		double count = fmax(items[i].rating_count, 0.5);

		items[i].share = (float)(count / fmax(rating_count, 1));
		/* If few users have not rated an item, each of them is likely to rate it. */
		items[i].log_odds_offset = -logf((float)fmax(1, fit->user_count + 1 - count));
	}
}

static bool fit_exposure(struct funksvd_model *model)
{
	struct fsvd_exposure *exposure = &model->exposure;
	struct fit fit = {
		.model = model,
		.exposure = exposure,
		.user_count = model->ids[FUNKSVD_USERS].count,
		.item_count = model->ids[FUNKSVD_ITEMS].count,
	};
	uint64_t random = 0;

	fit.user_step = model->first[fit.user_count] / MAX_SAMPLE_RATINGS + 1;
	fit.products = fsvd_map(fit.item_count + GRAM_BLOCK_ITEMS, sizeof(*fit.products),
				FSVD_PRIVATE);
	exposure->loadings = fsvd_map(fit.item_count, sizeof(*exposure->loadings), FSVD_PRIVATE);
	exposure->items = fsvd_map(fit.item_count, sizeof(*exposure->items), FSVD_PRIVATE);
	if (!fit.products || !exposure->loadings || !exposure->items) {
		fsvd_unmap(fit.products);
		fsvd_model_clear_exposure(model);
		return false;
	}

	measure_popularity(&fit);
	for (uint32_t i = 0; i < fit.item_count; i++)
		for (int k = 0; k < FSVD_LANES; k++)
			fit.products[i][k] =
				(float)(fsvd_to_unit_interval(fsvd_random(&random)) - 0.5);
	orthonormalize_products(&fit);
	for (int i = 0; i < ITERATIONS; i++)
		run_iteration(&fit, 1);
	measure_signal_ratios(&fit);
	/* The last iteration includes the validation users. */
	run_iteration(&fit, 0);
	fsvd_unmap(fit.products);
	return true;
}

const struct fsvd_exposure *fsvd_get_exposure(const struct funksvd_model *model)
{
	/* The exposure model is a cache, so threads may share a model while it is filled in. */
	struct funksvd_model *mutable_model = (struct funksvd_model *)model;
	bool is_fitted;

	pthread_mutex_lock(&mutable_model->exposure_lock);
	is_fitted = model->exposure.items || fit_exposure(mutable_model);
	pthread_mutex_unlock(&mutable_model->exposure_lock);
	return is_fitted ? &model->exposure : nullptr;
}

void fsvd_project_user(const struct funksvd_model *model, uint32_t user, fsvd_lanes *coordinates)
{
	fsvd_lanes ratio = model->exposure.signal_ratio;

	*coordinates = (fsvd_lanes){};
	if (user == FSVD_NO_ID)
		return;
	sum_loadings(model, user, coordinates);
	*coordinates *= ratio / (1 + (float)count_ratings(model, user) * ratio);
}
