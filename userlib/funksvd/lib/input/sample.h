/* SPDX-License-Identifier: MIT */
/* The first lines of a file, from which its separator and layout are inferred. */
#ifndef FSVD_SAMPLE_H
#define FSVD_SAMPLE_H

#include "fields.h"

#define FSVD_SAMPLE_LINES 200

struct fsvd_sample {
	size_t line_count;
	struct fsvd_sample_line {
		char *text;
		size_t length;
		uint64_t number;
	} lines[FSVD_SAMPLE_LINES];

	/* Set by fsvd_sample_split(). Empty rows and malformed rows are omitted. */
	char separator;
	size_t row_count;
	struct fsvd_row rows[FSVD_SAMPLE_LINES];
};

int fsvd_sample_add(struct fsvd_sample *sample, const char *line, size_t length, uint64_t number);
void fsvd_sample_free(struct fsvd_sample *sample);

/* Select the separator for rows that need @required_count fields, and split the lines with it. */
int fsvd_sample_split(struct fsvd_sample *sample, int required_count);

/* Return the text of the first line of @row. */
const char *fsvd_sample_get_line(const struct fsvd_sample *sample, const struct fsvd_row *row);

/* Return whether @row starts with "# " or "% ". */
bool fsvd_is_comment(const struct fsvd_row *row);

#endif /* FSVD_SAMPLE_H */
