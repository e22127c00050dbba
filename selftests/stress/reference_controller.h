/* SPDX-License-Identifier: GPL-2.0-only */
/* The controller executes one step at a time on the workers, and compares them with the model. */
#ifndef SELFTESTS_REFERENCE_CONTROLLER_H
#define SELFTESTS_REFERENCE_CONTROLLER_H

#include "reference_model.h"

/* Begin a sequence with new objects and no workers.  The result is the sequence's model. */
const struct model *controller_begin_sequence(const struct configuration *configuration);

/*
 * Execute @step, and wait until every call has either returned or is asleep.  Returns false if the
 * workers differ from the model, after which the sequence cannot continue.
 */
[[nodiscard]] bool controller_execute_step(const struct step *step);

/* Kill the workers, and wait until they have exited. */
void controller_end_sequence(void);

/* Print the steps and the results of the last sequence, which end with its failure. */
void controller_print_log(void);

#endif
