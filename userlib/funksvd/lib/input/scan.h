/* SPDX-License-Identifier: MIT */
/* The internal form of funksvd_scan_input(), which also reports times. */
#ifndef FSVD_SCAN_H
#define FSVD_SCAN_H

#include "../base/util.h"

struct fsvd_consumer {
	/* @time is a key from fsvd_parse_time(), or NAN if it is unknown. */
	int (*add_rating)(void *arg, const char *user, const char *item, double rating,
			  double time);
	void *arg;
	bool needs_times;

	/* The scan sets these two before the first rating. */
	bool has_times;
	bool has_unused_number; /* as in &struct fsvd_columns */

	unsigned int time_notations; /* for fsvd_resolve_times() */
};

int fsvd_scan(const struct funksvd_input *input, struct fsvd_consumer *consumer);

#endif /* FSVD_SCAN_H */
