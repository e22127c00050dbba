/* SPDX-License-Identifier: MIT */
/* The SGD step size and L2 weight of each user and item, derived from its rating count. */
#ifndef FSVD_COEFFICIENTS_H
#define FSVD_COEFFICIENTS_H

#include "../model/model.h"

struct fsvd_learning_rate {
	double rate;	     /* as in &struct funksvd_options */
	double scale_factor; /* multiplies the step size */
};

/* Set the step sizes and decay factors of @row. Its bias is not changed. */
void fsvd_set_coefficients(struct fsvd_row_state *row, const struct funksvd_model *model,
			   const struct fsvd_learning_rate *learning_rate, int side,
			   uint32_t rating_count);

#endif /* FSVD_COEFFICIENTS_H */
