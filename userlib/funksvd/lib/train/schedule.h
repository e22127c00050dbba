/* SPDX-License-Identifier: MIT */
/* The learning rate schedule and early stopping. */
#ifndef FSVD_SCHEDULE_H
#define FSVD_SCHEDULE_H

#include "coefficients.h"

struct fsvd_schedule {
	struct fsvd_learning_rate learning_rate; /* for the next epoch */
	uint32_t epoch, epoch_limit;		 /* the epochs completed, and the total planned */
	uint32_t final_epochs; /* the last epochs, which also train on the validation set */
	uint32_t stalled_epochs;
	bool stops_early;
	double best_error;
};

void fsvd_schedule_init(struct fsvd_schedule *schedule, const struct funksvd_options *options,
			uint32_t validation_count, double scale_factor);

static inline bool fsvd_schedule_is_final(const struct fsvd_schedule *schedule)
{
	return schedule->epoch_limit - schedule->epoch <= schedule->final_epochs;
}

/* Record a completed epoch and its @error, which is ignored in the final epochs. */
void fsvd_schedule_advance(struct fsvd_schedule *schedule, double error);

#endif /* FSVD_SCHEDULE_H */
