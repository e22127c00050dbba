// SPDX-License-Identifier: MIT
/*
 * The factors start near zero and need several epochs to grow, so the error is ignored during a
 * warm-up. After that, each epoch that does not reduce the error by MIN_GAIN decays the learning
 * rate, and MAX_STALLED_EPOCHS of them stop training early. The final epochs then include the
 * validation set, so that every rating contributes to the model.
 */
#include <math.h>

#include "schedule.h"

#define WARM_UP_EPOCHS	   8
#define MIN_GAIN	   0.001
#define MAX_STALLED_EPOCHS 3
#define FINAL_EPOCHS	   4
#define RATE_DECAY	   0.7
#define MAX_EPOCHS	   200
#define UNVALIDATED_EPOCHS 20 /* used when there is no validation set */

void fsvd_schedule_init(struct fsvd_schedule *schedule, const struct funksvd_options *options,
			uint32_t validation_count, double scale_factor)
{
	uint32_t epoch_limit = options->epochs		?:
				       validation_count ? MAX_EPOCHS :
							  UNVALIDATED_EPOCHS;

	*schedule = (struct fsvd_schedule){
		.learning_rate = { options->rate, scale_factor },
		.epoch_limit = epoch_limit,
		.final_epochs = epoch_limit < 2 * FINAL_EPOCHS ? (epoch_limit + 1) / 2 :
								 FINAL_EPOCHS,
		.stops_early = validation_count && !options->epochs,
		.best_error = INFINITY,
	};
}

void fsvd_schedule_advance(struct fsvd_schedule *schedule, double error)
{
	/* A user-specified rate is never decayed, and may be too low to achieve MIN_GAIN. */
	bool automatic = schedule->learning_rate.rate < 0,
	     decays = fsvd_schedule_is_final(schedule);

	if (!decays) {
		if (schedule->epoch >= WARM_UP_EPOCHS &&
		    error >= schedule->best_error * (1 - automatic * MIN_GAIN))
			decays = ++schedule->stalled_epochs <= MAX_STALLED_EPOCHS;
		if (schedule->stalled_epochs == MAX_STALLED_EPOCHS && schedule->stops_early)
			schedule->epoch_limit = schedule->epoch + 1 + schedule->final_epochs;
		schedule->best_error = fmin(schedule->best_error, error);
	}
	if (decays && automatic)
		schedule->learning_rate.scale_factor *= RATE_DECAY;
	schedule->epoch++;
}
