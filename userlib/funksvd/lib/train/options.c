// SPDX-License-Identifier: MIT
/* Defaults and validation of &struct funksvd_options. */
#include <aqs.h>

#include "../base/util.h"

void funksvd_options_init(struct funksvd_options *options)
{
	*options = (struct funksvd_options){
		.factors = 64,
		.rate = FUNKSVD_AUTO,
		.reg = FUNKSVD_AUTO,
		.validation = FUNKSVD_AUTO,
		.seed = 1,
		.workers = fsvd_count_cpus(),
	};
}

static int resolve_lock(struct funksvd_options *options)
{
	bool requires_aqs = options->lock == FUNKSVD_LOCK_AQS || options->processes;
	int err;

	if (options->lock != FUNKSVD_LOCK_AUTO && options->lock != FUNKSVD_LOCK_AQS) {
		if (options->processes)
			return fsvd_fail(
				EINVAL,
				"worker processes need aqs locks, which are released when their holder dies");
		return 0;
	}
	err = aqs_init();
	if (err && requires_aqs)
		return fsvd_fail(err,
				 "%s need the aqs module, but /dev/aqs is %s; see aqsctl doctor",
				 options->processes ? "worker processes" : "aqs locks",
				 err == ENODEV ? "missing" :
				 err == EACCES ? "not accessible" :
						 "not usable");
	options->lock = err ? FUNKSVD_LOCK_PTHREAD : FUNKSVD_LOCK_AQS;
	return 0;
}

int funksvd_options_check(struct funksvd_options *options)
{
	if (options->method > FUNKSVD_FUNK || options->lock > FUNKSVD_LOCK_NONE ||
	    options->granularity > FUNKSVD_GLOBAL)
		return fsvd_fail(EINVAL, "unknown method, lock or granularity");
	if (!options->factors || options->factors > FUNKSVD_MAX_FACTORS)
		return fsvd_fail(EINVAL, "factors (%u) must be from 1 to %u", options->factors,
				 FUNKSVD_MAX_FACTORS);
	if (!options->workers || options->workers > FUNKSVD_MAX_WORKERS)
		return fsvd_fail(EINVAL, "workers (%u) must be from 1 to %u", options->workers,
				 FUNKSVD_MAX_WORKERS);
	if (options->rate != FUNKSVD_AUTO &&
	    !(options->rate > 0 && options->rate <= FUNKSVD_MAX_MAGNITUDE))
		return fsvd_fail(EINVAL, "rate (%g) must be above 0 and at most %g", options->rate,
				 FUNKSVD_MAX_MAGNITUDE);
	if (options->reg != FUNKSVD_AUTO &&
	    !(options->reg >= 0 && options->reg <= FUNKSVD_MAX_MAGNITUDE))
		return fsvd_fail(EINVAL, "reg (%g) must be from 0 to %g", options->reg,
				 FUNKSVD_MAX_MAGNITUDE);
	if (options->validation != FUNKSVD_AUTO &&
	    !(options->validation >= 0 && options->validation <= 0.5))
		return fsvd_fail(EINVAL, "validation (%g) must be from 0 to 0.5",
				 options->validation);
	if (options->kills && !options->processes)
		return fsvd_fail(EINVAL, "only worker processes can be killed");
	return resolve_lock(options);
}
