/* SPDX-License-Identifier: MIT */
/* The exposure model: the probability that a user's next rating is of a given item. */
#ifndef FSVD_EXPOSURE_H
#define FSVD_EXPOSURE_H

#include "model.h"

/* Return the exposure model, or nullptr if memory is exhausted. The first call fits it. */
const struct fsvd_exposure *fsvd_get_exposure(const struct funksvd_model *model);

/*
 * Compute the @coordinates of @user, who may be FSVD_NO_ID. The probability of an item is its
 * share, plus the dot product of the coordinates and the item's loadings.
 */
void fsvd_project_user(const struct funksvd_model *model, uint32_t user, fsvd_lanes *coordinates);

#endif /* FSVD_EXPOSURE_H */
