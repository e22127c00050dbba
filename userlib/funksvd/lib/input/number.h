/* SPDX-License-Identifier: MIT */
/* Parsing of numbers that have a decimal point or a decimal comma. */
#ifndef FSVD_NUMBER_H
#define FSVD_NUMBER_H

#include "../base/util.h"

#define FSVD_AMBIGUOUS_MARK "could have a decimal mark or a thousands separator; specify --decimal"

/* The number notation of one file, as declared or as observed so far. */
struct fsvd_notation {
	char decimal;	      /* the declared decimal mark, or 0 */
	bool decimal_comma;   /* a comma occurred that cannot be a thousands separator */
	bool ambiguous_point; /* a point occurred that can be a thousands separator */
};

/* Return nullptr on success, or else a phrase such as "is not a number" for the error message. */
const char *fsvd_parse_number(struct fsvd_notation *notation, const char *text, double *value);

/* Return whether @text is a number with either decimal mark. */
bool fsvd_is_number(const char *text);

/* Return whether @text is how R, pandas, SQL or a spreadsheet writes a missing value. */
bool fsvd_is_missing_value(const char *text);

#endif /* FSVD_NUMBER_H */
