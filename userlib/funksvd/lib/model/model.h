/* SPDX-License-Identifier: MIT */
#ifndef FSVD_MODEL_H
#define FSVD_MODEL_H

#include <pthread.h>

#include "../base/ids.h"
#include "kernel.h"

/* The inputs of the regularisation weights. This structure is part of the model file. */
struct fsvd_prior {
	double noise;	    /* the standard error of a prediction */
	double variance[2]; /* of the users' and of the items' mean ratings */
	double reg;	    /* as in &struct funksvd_options */
};

/* This structure is part of the model file. */
struct fsvd_params {
	uint32_t method, factors;
	double mean, scale; /* rating = mean + scale * z */
	double min, max;
	struct fsvd_prior prior;
};

/* Which items a user is likely to rate. See exposure.c. */
struct fsvd_exposure {
	fsvd_lanes mean_loading; /* weighted by the items' shares */
	fsvd_lanes signal_ratio; /* of one rating, in each direction */
	fsvd_lanes *loadings;	 /* per item: its component of each direction */
	struct fsvd_item_exposure {
		uint32_t rating_count;
		float share;	       /* of all ratings */
		float log_odds_offset; /* -log of the number of users who have not rated it */
	} *items;
};

struct funksvd_model {
	/* A cache, which fsvd_get_exposure() fills under @exposure_lock. */
	struct fsvd_exposure exposure;
	pthread_mutex_t exposure_lock;

	struct fsvd_params params;
	struct fsvd_ids ids[2];

	/*
	 * These arrays come from fsvd_map(). User u has rated the items from rated[first[u]] up to
	 * rated[first[u + 1]].
	 */
	float *biases[2], *vectors[2];
	uint32_t *first, *rated;

	/* Derived from @params. */
	const struct fsvd_kernel *kernel;
	struct fsvd_bias_form bias_form;
	size_t width, stride; /* the length of a vector, without and with padding */
};

/* Allocate a model that has no users or items. Return nullptr on failure. */
struct funksvd_model *fsvd_model_new(const struct fsvd_params *params);

/* Allocate the biases and vectors of @count users and items. */
int fsvd_model_map(struct funksvd_model *model, const uint32_t count[2], enum fsvd_sharing sharing);

/* Discard the exposure model, which depends on @model->rated. */
void fsvd_model_clear_exposure(struct funksvd_model *model);

/* Return whether all weights are small enough that no prediction can overflow or be NaN. */
bool fsvd_model_is_finite(const struct funksvd_model *model);

static inline float *fsvd_get_vector(const struct funksvd_model *model, int side, uint32_t index)
{
	return model->vectors[side] + index * model->stride;
}

/* Return the standardised prediction. Either index may be FSVD_NO_ID. */
float fsvd_predict_standardised(const struct funksvd_model *model, uint32_t user, uint32_t item);

/* Return the prediction in the ratings' units, clipped to the training range. */
double fsvd_predict_rating(const struct funksvd_model *model, uint32_t user, uint32_t item);

static inline float fsvd_standardise(const struct fsvd_params *params, float rating)
{
	return (float)((rating - params->mean) / params->scale);
}

#endif /* FSVD_MODEL_H */
