/* SPDX-License-Identifier: GPL-2.0-only */
/* The random choices of the reference test.  They depend only on rng_state and on the model. */
#ifndef SELFTESTS_REFERENCE_GENERATOR_H
#define SELFTESTS_REFERENCE_GENERATOR_H

#include "reference_model.h"

/* Choose a configuration with a random subset of @kinds, which must include an object type. */
struct configuration generate_configuration(unsigned int kinds);

/* Choose a step for which is_step_valid() is true. */
struct step generate_step(const struct model *model);

/* Return whether a correct program can execute @step now, and aqs.h determines the outcome. */
bool is_step_valid(const struct model *model, const struct step *step);

#endif
