/* SPDX-License-Identifier: MIT */
/* Splitting of lines into fields, with libcsv. */
#ifndef FSVD_FIELDS_H
#define FSVD_FIELDS_H

#include <csv.h>

#include "../base/util.h"

#define FSVD_SEP_COLONS 0x1f /* stands for "::" */
#define FSVD_SEP_BLANKS ' '  /* any run of spaces and tabs */

struct fsvd_row {
	uint64_t line, last_line; /* the numbers of its first and last lines */
	size_t count;		  /* the number of fields */
	size_t extent;		  /* the number of fields up to the last non-empty one */
	char *text;		  /* the NUL-terminated fields, concatenated */
	size_t *start;
	size_t text_size, text_capacity, start_capacity;
};

/* Return field @index of @row, or "" if the row is shorter. */
static inline const char *fsvd_get_field(const struct fsvd_row *row, size_t index)
{
	return index < row->count ? row->text + row->start[index] : "";
}

void fsvd_row_free(struct fsvd_row *row);

struct fsvd_splitter {
	struct csv_parser csv;
	char separator;
	struct fsvd_row row;
	bool complete; /* false while a quoted field continues on the next line */
	int err;
};

void fsvd_splitter_init(struct fsvd_splitter *splitter, char separator);
void fsvd_splitter_free(struct fsvd_splitter *splitter);

/* Parse one line into @splitter->row. This overwrites @line and the byte that follows it. */
int fsvd_split(struct fsvd_splitter *splitter, char *line, size_t length, uint64_t number);

#endif /* FSVD_FIELDS_H */
