// SPDX-License-Identifier: GPL-2.0-only
/* Runs funksvd on generated ratings.  An operation is one update, as timed by funksvd itself. */
#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/param.h>

#include "workloads.h"

/* The sample's duration sets the number of ratings up to MAX_RATINGS, and then the epochs. */
constexpr unsigned int UPDATES_PER_MS = 2000;
constexpr unsigned int MAX_RATINGS = 50000;
/* Few factors keep the lock significant even where floating point is emulated. */
constexpr unsigned int FACTORS = 8;
/* Ratings range from 1 to 5, and predicting their mean already gives a lower RMSE than this. */
constexpr double MAX_RMSE = 1.5;

const struct implementation trainer_aqs = { .name = "aqs" },
			    trainer_pthread = { .name = "pthread" };

static void run_trainer(const struct bench_case *bench_case, const struct implementation *impl,
			unsigned int ms, const char *granularity, struct sample *sample)
{
	const unsigned int target_updates = ms * UPDATES_PER_MS,
			   ratings = MIN(target_updates, MAX_RATINGS);
	const unsigned int epochs = target_updates / ratings;
	json_int_t rating_count, updates;
	json_error_t error;
	char command[256];
	json_t *report;
	FILE *output;
	double rmse;

	snprintf(
		command, sizeof(command),
		"funksvd generate --ratings %u --rank 2 | funksvd train - --json --quiet --validation 0 --epochs %u --factors %u --threads %u --lock %s --granularity %s",
		ratings, epochs, FACTORS, bench_case->workers, impl->name, granularity);
	output = popen(command, "re");
	if (!output)
		fail_call("popen", errno);
	report = json_loadf(output, 0, &error);
	if (pclose(output))
		fail_sample("funksvd failed");
	if (!report ||
	    json_unpack_ex(report, &error, 0, "{sI sI sF sF}", "ratings", &rating_count, "updates",
			   &updates, "train_rmse", &rmse, "updates_per_second", &sample->rate))
		fail_sample("funksvd's report: %s", error.text);
	if (updates != rating_count * epochs || rmse > MAX_RMSE)
		fail_sample("funksvd made %lld updates, expected %lld, with RMSE %g", updates,
			    rating_count * epochs, rmse);
	json_decref(report);
}

static void train_global(const struct bench_case *bench_case, const struct implementation *impl,
			 unsigned int ms, struct sample *sample)
{
	run_trainer(bench_case, impl, ms, "global", sample);
}

static void train_row(const struct bench_case *bench_case, const struct implementation *impl,
		      unsigned int ms, struct sample *sample)
{
	run_trainer(bench_case, impl, ms, "row", sample);
}

const struct workload train_global_workload = { .measure = train_global, .rate_pass_only = true };
const struct workload train_row_workload = { .measure = train_row, .rate_pass_only = true };
