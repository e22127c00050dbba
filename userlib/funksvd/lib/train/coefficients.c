// SPDX-License-Identifier: MIT
/*
 * For a row with n ratings, noise alone produces a gradient of about noise * sqrt(n). An L2 weight
 * of that size therefore suppresses the factors that are indistinguishable from noise. The step
 * size is proportional to 1 / sqrt(n), so that rare and popular rows converge at the same rate.
 *
 * A bias estimates a mean. Its L2 weight is the noise variance divided by the prior variance, as
 * in the Bayesian estimate, and its step size is that of a running average.
 *
 * None of these formulas depends on the scale or density of the ratings.
 */
#include <math.h>

#include "coefficients.h"

#define PENALTY	     1.25
#define STEP	     0.6
#define STEP_DAMPING 30 /* added to n, which limits the step size of the rarest rows */

void fsvd_set_coefficients(struct fsvd_row_state *row, const struct funksvd_model *model,
			   const struct fsvd_learning_rate *learning_rate, int side,
			   uint32_t rating_count)
{
	const struct fsvd_params *params = &model->params;
	const struct fsvd_prior *prior = &params->prior;
	double gain = fmax(1, model->bias_form.gain[side] * model->bias_form.gain[side]);
	double bias_weight = prior->noise * prior->noise / prior->variance[side];
	/* A rate or weight that the user gave is in the ratings' own units. */
	double bias_unit = params->method == FUNKSVD_FUNK ? params->scale : 1;
	double n = rating_count, reg, bias_reg, step, bias_step;

	if (prior->reg < 0) {
		reg = PENALTY * prior->noise / sqrt(n);
		bias_reg = gain * bias_weight / n;
	} else {
		reg = prior->reg / params->scale;
		bias_reg = prior->reg / bias_unit;
	}
	if (learning_rate->rate < 0) {
		step = learning_rate->scale_factor * STEP / sqrt(n + STEP_DAMPING);
		bias_step = learning_rate->scale_factor / (gain * (n + 1));
	} else {
		step = learning_rate->scale_factor * learning_rate->rate * params->scale;
		bias_step = learning_rate->scale_factor * learning_rate->rate * bias_unit;
	}

	/* The decay is applied after the step, so no L2 weight can change a factor's sign. */
	row->decay = (float)(1 / (1 + step * reg));
	row->step = (float)step * row->decay;
	row->bias_decay = (float)(1 / (1 + bias_step * bias_reg));
	row->bias_step = (float)bias_step * row->bias_decay;
}
