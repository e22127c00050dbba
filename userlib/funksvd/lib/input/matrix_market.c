// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdio.h>

#include "matrix_market.h"

#define BANNER "%%MatrixMarket"

bool fsvd_matrix_market_is_banner(const char *line)
{
	return !strncasecmp(line, BANNER, strlen(BANNER));
}

static bool parse_count(const char **text, uint64_t *count)
{
	char *end;

	*text += strspn(*text, " \t");
	if (**text < '0' || **text > '9')
		return false;
	*count = strtoull(*text, &end, 10);
	*text = end + strspn(end, " \t");
	return true;
}

int fsvd_matrix_market_read_header(struct fsvd_matrix_market *matrix_market, const char *banner,
				   struct fsvd_lines *lines)
{
	char format[16], field[16], symmetry[16];
	const char *text;
	size_t length;
	char *line;
	int err;

	if (sscanf(banner, "%*s %*s %15s %15s %15s", format, field, symmetry) != 3 ||
	    strcasecmp(format, "coordinate") ||
	    (strcasecmp(field, "real") && strcasecmp(field, "integer")))
		return fsvd_fail(EINVAL,
				 "a Matrix Market file must be coordinate, real or integer");
	if (!strcasecmp(symmetry, "symmetric"))
		matrix_market->transpose_sign = 1;
	else if (!strcasecmp(symmetry, "skew-symmetric"))
		matrix_market->transpose_sign = -1;
	else if (strcasecmp(symmetry, "general"))
		return fsvd_fail(EINVAL, "unknown symmetry \"%s\"", ESCAPED(symmetry));

	do {
		err = fsvd_lines_next(lines, &line, &length);
		if (err)
			return err;
		if (!line)
			return fsvd_fail(EINVAL, "the size line is missing");
		line[length] = '\0';
		text = line + strspn(line, " \t");
	} while (!*text || *text == '%');

	if (!parse_count(&text, &matrix_market->rows) ||
	    !parse_count(&text, &matrix_market->columns) ||
	    !parse_count(&text, &matrix_market->entries) || *text)
		return fsvd_fail(EINVAL, "expected the size line: rows, columns and entries");
	return 0;
}

static int check_index(const char *text, int field, uint64_t limit)
{
	const char *rest = text;
	uint64_t index;

	if (parse_count(&rest, &index) && !*rest && index && index <= limit)
		return 0;
	return fsvd_fail(EINVAL, "field %d: \"%s\" is not an index from 1 to %" PRIu64, field,
			 ESCAPED(text), limit);
}

int fsvd_matrix_market_check_entry(const struct fsvd_matrix_market *matrix_market, const char *row,
				   const char *column)
{
	return check_index(row, 1, matrix_market->rows) ?:
		       check_index(column, 2, matrix_market->columns);
}
