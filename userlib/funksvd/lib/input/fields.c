// SPDX-License-Identifier: MIT
#include "fields.h"

#define BOX_BORDER "\u2500\u2500\u2500"

void fsvd_row_free(struct fsvd_row *row)
{
	free(row->text);
	free(row->start);
}

void fsvd_splitter_init(struct fsvd_splitter *splitter, char separator)
{
	*splitter = (struct fsvd_splitter){ .separator = separator, .complete = true };
	csv_init(&splitter->csv, 0);
	csv_set_delim(&splitter->csv, separator);
	csv_set_blk_size(&splitter->csv, 64 << 10);
}

void fsvd_splitter_free(struct fsvd_splitter *splitter)
{
	csv_free(&splitter->csv);
	fsvd_row_free(&splitter->row);
}

static void end_field(void *field, size_t length, void *arg)
{
	struct fsvd_splitter *splitter = arg;
	struct fsvd_row *row = &splitter->row;
	size_t size = row->text_size + length + 1;

	if (!field && splitter->separator == FSVD_SEP_BLANKS)
		return;
	if ((size > row->text_capacity || row->count == row->start_capacity) &&
	    (fsvd_reserve(&row->text, &row->text_capacity, size, 1) ||
	     fsvd_reserve(&row->start, &row->start_capacity, row->count + 1, sizeof(size_t)))) {
		splitter->err = ENOMEM;
		return;
	}
	row->start[row->count++] = row->text_size;
	if (field && length) {
		memcpy(row->text + row->text_size, field, length);
		row->extent = row->count;
	}
	row->text[size - 1] = '\0';
	row->text_size = size;
}

static void end_row(int terminator, void *arg)
{
	struct fsvd_splitter *splitter = arg;

	splitter->complete = true;
}

/*
 * libcsv supports only a one-byte separator, so replace "::" or tabs with that byte, except inside
 * quotes. Return the new length of @line.
 */
static size_t normalize_separators(const struct fsvd_splitter *splitter, char *line, size_t length)
{
	bool quoted = !splitter->complete, at_start = splitter->complete;
	char separator = splitter->separator;
	size_t out = 0;

	for (size_t in = 0; in < length; in++) {
		char c = line[in];

		if (c == '"' && (quoted || at_start)) {
			quoted = !quoted;
			at_start = true; /* the second quote of a pair reopens the field */
		} else if (!quoted) {
			if (separator == FSVD_SEP_BLANKS && c == '\t') {
				c = separator;
			} else if (separator == FSVD_SEP_COLONS && c == ':' &&
				   line[in + 1] == ':') {
				c = separator;
				in++;
			}
			at_start = c == separator || (at_start && c == ' ');
		}
		line[out++] = c;
	}
	return out;
}

/* Return whether @line is a border or a row count, such as "(5 rows)", from an SQL client. */
static bool is_table_decoration(const char *line, size_t length)
{
	if (length < 3 || fsvd_is_digit(*line))
		return false;
	if (*line == *BOX_BORDER)
		return memmem(line, length, BOX_BORDER, strlen(BOX_BORDER));
	if (*line == '(')
		return fsvd_is_digit(line[1]) && !strncmp(fsvd_skip_digits(line + 1), " row", 4) &&
		       line[length - 1] == ')';
	return strspn(line, "-+|:,; \t") >= length && memmem(line, length, "---", 3);
}

int fsvd_split(struct fsvd_splitter *splitter, char *line, size_t length, uint64_t number)
{
	struct fsvd_row *row = &splitter->row;
	struct csv_parser *csv = &splitter->csv;

	/*
	 * Within one line, an unescaped quote is literal text. A field that spans lines is parsed
	 * strictly, because an unbalanced quote would otherwise consume the following rows.
	 */
	csv_set_opts(csv,
		     CSV_REPALL_NL | CSV_EMPTY_IS_NULL | (splitter->complete ? 0 : CSV_STRICT));
	if (splitter->complete) {
		row->line = number;
		row->count = 0;
		row->extent = 0;
		row->text_size = 0;
		if (is_table_decoration(line, length))
			return 0;
	}
	row->last_line = number;
	if (splitter->separator == FSVD_SEP_COLONS ||
	    (splitter->separator == FSVD_SEP_BLANKS && memchr(line, '\t', length)))
		length = normalize_separators(splitter, line, length);
	line[length++] = '\n';

	splitter->complete = false;
	if (csv_parse(csv, line, length, end_field, end_row, splitter) != length &&
	    csv_error(csv) != CSV_EPARSE)
		return fsvd_fail_no_memory();
	if (csv_error(csv) || (!splitter->complete &&
			       csv_get_buffer_size(csv) + row->text_size > FUNKSVD_MAX_ROW_BYTES))
		return fsvd_fail(EINVAL, "a quote is not closed properly");
	return splitter->err;
}
