/* SPDX-License-Identifier: MIT */
/* Timestamps, as sort keys that decide which rating of a repeated pair is the newest. */
#ifndef FSVD_TIMESTAMP_H
#define FSVD_TIMESTAMP_H

#include "../base/util.h"

/*
 * Return a sort key for a number, or for a date such as 2024-12-31, 31/12/2024 or 31 Dec 2024, or
 * NAN for any other @text. A time of day may follow a date. The notation is recorded in
 * *@notations, which starts as 0.
 */
double fsvd_parse_time(const char *text, unsigned int *notations);

/*
 * Make the @count @keys of one file comparable. They all become NAN if the file mixes notations,
 * or if its dates do not show whether the day or the month comes first.
 */
void fsvd_resolve_times(double *keys, size_t count, unsigned int notations);

/* Return whether @text is a date, or a plausible Unix time in s, ms, us or ns. */
bool fsvd_is_timestamp(const char *text);

#endif /* FSVD_TIMESTAMP_H */
