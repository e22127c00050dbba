/* SPDX-License-Identifier: MIT */
/* Selection of the user, item, rating and time columns of a table. */
#ifndef FSVD_COLUMNS_H
#define FSVD_COLUMNS_H

#include "column_names.h"
#include "fields.h"

#define FSVD_NO_COLUMN SIZE_MAX

extern const char *const fsvd_role_names[FSVD_ROLES];

/* The header and first data rows of a file. */
struct fsvd_table {
	const struct fsvd_row *header; /* empty if the file has none */
	int name_offset; /* field i of a data row is named by field i + @name_offset */
	const struct fsvd_row *rows;
	size_t row_count;
	size_t width; /* the number of fields in a data row */
};

/* Return the name of data field @index, or "". */
static inline const char *fsvd_get_column_name(const struct fsvd_table *table, size_t index)
{
	return index < table->width ? fsvd_get_field(table->header, index + table->name_offset) :
				      "";
}

/* Return whether most of the non-empty values of column @index satisfy @predicate. */
bool fsvd_most_values_match(const struct fsvd_table *table, size_t index,
			    bool (*predicate)(const char *text));

struct fsvd_columns {
	int required_count;	    /* of roles: 2 for pairs, and 3 for ratings */
	int specified_count;	    /* of roles that --columns gave, by @index or by @name */
	char name[FSVD_ROLES][128]; /* from --columns, or "" */
	size_t index[FSVD_ROLES];
	bool has_ambiguous_time; /* several columns could be the time */
	bool has_unused_number;	 /* the rating column was inferred, and is not the only choice */
};

/* Parse @format->columns. A role that it does not specify gets its default position. */
int fsvd_columns_init(struct fsvd_columns *columns, const struct funksvd_format *format);

/* Return how many of the user, item and rating roles have a name in @row. */
int fsvd_columns_count_named(const struct fsvd_columns *columns, const struct fsvd_row *row);

/*
 * If @header has only generated names, such as "0,1,2" or "V1,V2,V3", return the index of the
 * first, which follows any column of row numbers. Otherwise return FSVD_NO_COLUMN.
 */
size_t fsvd_find_generated_names(const struct fsvd_row *header);

/* Set @columns->index for @table, or fail if more than one choice is plausible. */
int fsvd_columns_resolve(struct fsvd_columns *columns, const struct fsvd_table *table);

#endif /* FSVD_COLUMNS_H */
