// SPDX-License-Identifier: MIT
/*
 * Fitting users to a trained model, by SGD with the items held constant.
 *
 * A model records which items a user rated, but not the ratings. They are not needed: the loss is
 * quadratic in the user's weights, so the old ratings and the L2 penalty together equal a penalty
 * on moving from the old weights. A known user is therefore fitted as a correction to the old
 * weights, with the old predictions as the targets for the old items.
 *
 * A replaced rating must stop contributing to the old weights. They are scaled by the fraction of
 * the old ratings that remain, which is exact if all or none remain, and approximate otherwise.
 */
#include <math.h>

#include "../base/ratings.h"
#include "coefficients.h"

#define PASS_COUNT	  100
#define FINAL_STEP_FACTOR 0.02

struct target {
	uint32_t item;
	float z;
};

struct fold {
	struct funksvd_model *model;
	const struct funksvd_ratings *ratings;
	uint32_t *source_user;	/* for each model user, 1 + its index in @ratings, or 0 */
	uint32_t *last_user;	/* for each item, 1 + the last model user with a target for it */
	struct target *targets; /* of the current user */
	float *correction;	/* the current user's vector during SGD */
	float *item_vector;	/* a copy, because the kernel writes to it */

	/* The model's arrays before the fold-in. */
	uint32_t old_user_count;
	const uint32_t *old_first, *old_rated;
};

/* Return a factor for the step size that prevents overshooting on the longest item vector. */
static double compute_stable_step_factor(const struct fold *fold, uint32_t count)
{
	const struct funksvd_model *model = fold->model;
	const struct fsvd_bias_form *form = &model->bias_form;
	struct fsvd_row_state row;
	double max_change = 1;

	fsvd_set_coefficients(&row, model, &(struct fsvd_learning_rate){ FUNKSVD_AUTO, 1 },
			      FUNKSVD_USERS, count ?: 1);
	for (uint32_t n = 0; n < count; n++) {
		uint32_t item = fold->targets[n].item;
		const float *q = fsvd_get_vector(model, FUNKSVD_ITEMS, item);
		double gain = form->gain[FUNKSVD_USERS] +
			      form->cross * model->biases[FUNKSVD_ITEMS][item];

		max_change = fmax(max_change, row.step * model->kernel->dot(q, q, model->stride) +
						      row.bias_step * gain * gain);
	}
	return 1 / max_change;
}

/* Fit @fold->correction to the first @count targets, and return the correction of the bias. */
static float fit_correction(struct fold *fold, uint32_t count)
{
	const struct funksvd_model *model = fold->model;
	double step_factor = compute_stable_step_factor(fold, count);
	struct fsvd_row_state user = {}, item = {};
	struct fsvd_span span = {
		.vectors = { fold->correction, fold->item_vector },
		.row_states = { &user, &item },
		.stride = model->stride,
		.bias_form = model->bias_form,
	};

	memset(fold->correction, 0, model->stride * sizeof(float));
	for (int pass = 0; pass < PASS_COUNT && count; pass++) {
		struct fsvd_learning_rate learning_rate = {
			FUNKSVD_AUTO, step_factor * pow(FINAL_STEP_FACTOR, 1.0 * pass / PASS_COUNT)
		};

		fsvd_set_coefficients(&user, model, &learning_rate, FUNKSVD_USERS, count);
		for (uint32_t n = 0; n < count; n++) {
			/* Alternate the direction, so that the last rating has no extra weight. */
			const struct target *target = &fold->targets[pass & 1 ? n : count - 1 - n];

			item.bias = model->biases[FUNKSVD_ITEMS][target->item];
			memcpy(fold->item_vector,
			       fsvd_get_vector(model, FUNKSVD_ITEMS, target->item),
			       model->stride * sizeof(float));
			model->kernel->update(&span, &(struct fsvd_entry){ .z = target->z }, 1);
		}
	}
	return user.bias;
}

/* Append a target unless @item is unknown or already has one. Return the new count. */
static uint32_t add_target(struct fold *fold, uint32_t count, uint32_t user, uint32_t item, float z)
{
	if (item == FSVD_NO_ID || fold->last_user[item] == user + 1)
		return count;
	fold->last_user[item] = user + 1;
	fold->targets[count] = (struct target){ item, z };
	return count + 1;
}

/* Fit @user, store the user's items in @rated, and return their number. */
static uint32_t fit_user(struct fold *fold, uint32_t user, uint32_t *rated,
			 struct funksvd_folded *folded)
{
	const struct funksvd_ratings *ratings = fold->ratings;
	struct funksvd_model *model = fold->model;
	uint32_t source = fold->source_user[user] - 1, count = 0;
	float *vector = fsvd_get_vector(model, FUNKSVD_USERS, user);
	float *bias = &model->biases[FUNKSVD_USERS][user], old_weight = 0;

	for (uint32_t n = ratings->first[source]; n < ratings->first[source + 1]; n++)
		count = add_target(fold, count, user,
				   fsvd_ids_translate(model->ids, ratings->ids, FUNKSVD_ITEMS,
						      ratings->item[n]),
				   fsvd_standardise(&model->params, ratings->value[n]));
	folded->ignored -= count;

	if (user < fold->old_user_count) {
		uint32_t begin = fold->old_first[user], end = fold->old_first[user + 1];
		uint32_t new_count = count;

		for (uint32_t n = begin; n < end; n++)
			count = add_target(fold, count, user, fold->old_rated[n],
					   fsvd_predict_standardised(model, user,
								     fold->old_rated[n]));
		old_weight = (float)(count - new_count) / (float)MAX(end - begin, 1);
	}

	/* Subtract from each target what the scaled old weights contribute to its prediction. */
	for (uint32_t n = 0; n < count; n++) {
		rated[n] = fold->targets[n].item;
		fold->targets[n].z -= old_weight *
				      (fsvd_predict_standardised(model, user, rated[n]) -
				       fsvd_predict_standardised(model, FSVD_NO_ID, rated[n]));
	}
	*bias = old_weight * *bias + fit_correction(fold, count);
	for (size_t k = 0; k < model->stride; k++)
		vector[k] = old_weight * vector[k] + fold->correction[k];
	return count;
}

/* Replace the model's per-user arrays with larger ones, and fit the users of the ratings. */
static int rebuild_users(struct fold *fold, const float *old_biases, const float *old_vectors,
			 struct funksvd_folded *folded)
{
	struct funksvd_model *model = fold->model;
	uint32_t user_count = model->ids[FUNKSVD_USERS].count;
	uint64_t capacity = (uint64_t)fold->old_first[fold->old_user_count] +
			    fold->ratings->summary.ratings;

	model->biases[FUNKSVD_USERS] = fsvd_map(user_count, sizeof(float), FSVD_PRIVATE);
	model->vectors[FUNKSVD_USERS] = fsvd_map(user_count, model->stride * sizeof(float),
						 FSVD_PRIVATE);
	model->first = fsvd_map(user_count + 1, sizeof(uint32_t), FSVD_PRIVATE);
	model->rated = fsvd_map(capacity, sizeof(uint32_t), FSVD_PRIVATE);
	if (!model->biases[FUNKSVD_USERS] || !model->vectors[FUNKSVD_USERS] || !model->first ||
	    !model->rated)
		return fsvd_fail_no_memory();
	if (capacity > FUNKSVD_MAX_RATINGS)
		return fsvd_fail(EOVERFLOW, "more than %u ratings", FUNKSVD_MAX_RATINGS);
	memcpy(model->biases[FUNKSVD_USERS], old_biases, fold->old_user_count * sizeof(float));
	memcpy(model->vectors[FUNKSVD_USERS], old_vectors,
	       fold->old_user_count * model->stride * sizeof(float));

	for (uint32_t user = 0; user < user_count; user++) {
		uint32_t *rated = model->rated + model->first[user], count;

		if (fold->source_user[user]) {
			count = fit_user(fold, user, rated, folded);
		} else {
			count = fold->old_first[user + 1] - fold->old_first[user];
			memcpy(rated, fold->old_rated + fold->old_first[user],
			       count * sizeof(uint32_t));
		}
		model->first[user + 1] = model->first[user] + count;
	}
	if (!fsvd_model_is_finite(model))
		return fsvd_fail(ERANGE, "the ratings are too far from the model's scale");
	return 0;
}

static int fold_in_users(struct fold *fold, struct funksvd_folded *folded)
{
	const struct funksvd_summary *summary = &fold->ratings->summary;
	struct funksvd_model *model = fold->model;
	struct fsvd_ids *users = &model->ids[FUNKSVD_USERS];
	void *old_arrays[] = { model->biases[FUNKSVD_USERS], model->vectors[FUNKSVD_USERS],
			       model->first, model->rated };
	int err;

	for (uint32_t u = 0; u < summary->users; u++) {
		const char *id = funksvd_ratings_user(fold->ratings, u);
		uint32_t user = fsvd_ids_find_equivalent(users, id);

		/* If @ratings has both "1" and "1.0", they are different users. */
		if (user != FSVD_NO_ID && strcmp(id, fsvd_ids_get_text(users, user)) &&
		    fsvd_ids_find(&fold->ratings->ids[FUNKSVD_USERS],
				  fsvd_ids_get_text(users, user)) != FSVD_NO_ID)
			user = FSVD_NO_ID;
		err = user == FSVD_NO_ID ? fsvd_ids_intern(users, id, &user) : 0;
		if (err)
			return err;
		fold->source_user[user] = u + 1;
	}
	folded->added = users->count - fold->old_user_count;
	folded->replaced = summary->users - folded->added;
	folded->ignored = summary->ratings;

	fsvd_model_clear_exposure(model);
	err = rebuild_users(fold, model->biases[FUNKSVD_USERS], model->vectors[FUNKSVD_USERS],
			    folded);
	for (size_t i = 0; i < ARRAY_SIZE(old_arrays); i++)
		fsvd_unmap(old_arrays[i]);
	return err;
}

int funksvd_fold_in(struct funksvd_model *model, const struct funksvd_ratings *ratings,
		    struct funksvd_folded *folded)
{
	uint32_t item_count = model->ids[FUNKSVD_ITEMS].count;
	struct fold fold = {
		.model = model,
		.ratings = ratings,
		.old_user_count = model->ids[FUNKSVD_USERS].count,
		.old_first = model->first,
		.old_rated = model->rated,
	};
	int err = fsvd_ratings_check_finished(ratings);

	if (err)
		return err;
	fold.source_user = calloc((size_t)fold.old_user_count + ratings->summary.users,
				  sizeof(uint32_t));
	fold.last_user = calloc(item_count, sizeof(*fold.last_user));
	fold.targets = calloc(item_count, sizeof(*fold.targets));
	fold.correction = fsvd_map(2 * model->stride, sizeof(float), FSVD_PRIVATE);
	if (fold.source_user && fold.last_user && fold.targets && fold.correction) {
		fold.item_vector = fold.correction + model->stride;
		err = fold_in_users(&fold, folded);
	} else {
		err = fsvd_fail_no_memory();
	}
	free(fold.source_user);
	free(fold.last_user);
	free(fold.targets);
	fsvd_unmap(fold.correction);
	return err;
}
