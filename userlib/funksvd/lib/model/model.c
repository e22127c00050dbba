// SPDX-License-Identifier: MIT
/* A model in memory, and its predictions. */
#include <math.h>

#include "model.h"

/* The limit of a standardised weight. Training stays far below it, and products cannot overflow. */
#define MAX_WEIGHT 1e15f

struct funksvd_model *fsvd_model_new(const struct fsvd_params *params)
{
	struct funksvd_model *model = aligned_alloc(alignof(struct funksvd_model), sizeof(*model));

	if (!model)
		return nullptr;
	*model = (struct funksvd_model){ .params = *params,
					 .exposure_lock = PTHREAD_MUTEX_INITIALIZER };
	model->kernel = fsvd_get_kernel(0);
	model->bias_form = (struct fsvd_bias_form){ .gain = { 1, 1 } };
	model->width = params->factors;
	if (params->method == FUNKSVD_FUNK) {
		double mean = params->mean / params->scale, root = sqrt(fabs(mean));

		model->bias_form =
			(struct fsvd_bias_form){ { (float)root, (float)copysign(root, mean) }, 1 };
		model->width--;
	}
	model->stride = ((model->width ?: 1) + FSVD_LANES - 1) / FSVD_LANES * FSVD_LANES;
	return model;
}

int fsvd_model_map(struct funksvd_model *model, const uint32_t count[2], enum fsvd_sharing sharing)
{
	for_each_side(side) {
		model->biases[side] = fsvd_map(count[side], sizeof(float), FSVD_PRIVATE);
		model->vectors[side] = fsvd_map(count[side], model->stride * sizeof(float),
						sharing);
		if (!model->biases[side] || !model->vectors[side])
			return fsvd_fail_no_memory();
	}
	return 0;
}

void fsvd_model_clear_exposure(struct funksvd_model *model)
{
	fsvd_unmap(model->exposure.loadings);
	fsvd_unmap(model->exposure.items);
	model->exposure = (struct fsvd_exposure){};
}

void funksvd_model_free(struct funksvd_model *model)
{
	if (!model)
		return;
	for_each_side(side) {
		fsvd_ids_free(&model->ids[side]);
		fsvd_unmap(model->biases[side]);
		fsvd_unmap(model->vectors[side]);
	}
	fsvd_model_clear_exposure(model);
	fsvd_unmap(model->first);
	fsvd_unmap(model->rated);
	free(model);
}

static bool are_weights_in_range(const float *weights, size_t count)
{
	bool in_range = true;

	for (size_t i = 0; i < count; i++)
		in_range &= fabsf(weights[i]) < MAX_WEIGHT;
	return in_range;
}

bool fsvd_model_is_finite(const struct funksvd_model *model)
{
	for_each_side(side) {
		size_t count = model->ids[side].count;

		if (!are_weights_in_range(model->biases[side], count) ||
		    !are_weights_in_range(model->vectors[side], count * model->stride))
			return false;
	}
	return are_weights_in_range(model->bias_form.gain, 2);
}

struct funksvd_shape funksvd_model_shape(const struct funksvd_model *model)
{
	return (struct funksvd_shape){
		.method = model->params.method,
		.factors = model->params.factors,
		.count = { model->ids[FUNKSVD_USERS].count, model->ids[FUNKSVD_ITEMS].count },
		.mean = model->params.method == FUNKSVD_BIAS ? model->params.mean : 0,
	};
}

const char *funksvd_model_id(const struct funksvd_model *model, enum funksvd_side side,
			     uint32_t index)
{
	return fsvd_ids_get_text(&model->ids[side], index);
}

double funksvd_model_row(const struct funksvd_model *model, enum funksvd_side side, uint32_t index,
			 double *factors)
{
	const float *vector = fsvd_get_vector(model, side, index);
	double bias = model->biases[side][index], root = sqrt(model->params.scale);

	if (model->params.method == FUNKSVD_FUNK) {
		*factors++ = root * (model->bias_form.gain[!side] + bias);
		bias = 0;
	}
	for (size_t k = 0; k < model->width; k++)
		factors[k] = root * vector[k];
	return model->params.scale * bias;
}

float fsvd_predict_standardised(const struct funksvd_model *model, uint32_t user, uint32_t item)
{
	float z = fsvd_combine_biases(&model->bias_form,
				      user == FSVD_NO_ID ? 0 : model->biases[FUNKSVD_USERS][user],
				      item == FSVD_NO_ID ? 0 : model->biases[FUNKSVD_ITEMS][item]);

	if (user == FSVD_NO_ID || item == FSVD_NO_ID)
		return z;
	return z + model->kernel->dot(fsvd_get_vector(model, FUNKSVD_USERS, user),
				      fsvd_get_vector(model, FUNKSVD_ITEMS, item), model->stride);
}

double fsvd_predict_rating(const struct funksvd_model *model, uint32_t user, uint32_t item)
{
	const struct fsvd_params *params = &model->params;
	double rating = params->mean + params->scale * fsvd_predict_standardised(model, user, item);

	return rating < params->min ? params->min : rating > params->max ? params->max : rating;
}

struct funksvd_prediction funksvd_predict(const struct funksvd_model *model, const char *user,
					  const char *item)
{
	uint32_t u = fsvd_ids_find_equivalent(&model->ids[FUNKSVD_USERS], user);
	uint32_t i = fsvd_ids_find_equivalent(&model->ids[FUNKSVD_ITEMS], item);

	return (struct funksvd_prediction){ fsvd_predict_rating(model, u, i), u != FSVD_NO_ID,
					    i != FSVD_NO_ID };
}
