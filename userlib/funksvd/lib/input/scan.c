// SPDX-License-Identifier: MIT
/* The rating parser: it splits lines into fields, validates them, and locates each error. */
#include <inttypes.h>
#include <math.h>
#include <unistr.h>

#include "../base/numeric_id.h"
#include "../base/ids.h"
#include "layout.h"
#include "matrix_market.h"
#include "number.h"
#include "scan.h"
#include "timestamp.h"

struct scan {
	const struct funksvd_input *input;
	struct fsvd_consumer *consumer;
	struct fsvd_lines lines;
	struct fsvd_sample sample;
	struct fsvd_layout layout;
	struct fsvd_notation notation;
	struct fsvd_splitter splitter;
	struct fsvd_matrix_market matrix_market;
	bool is_matrix_market;

	/* How the sampled user ids, and item ids, are written. */
	bool has_numeric_ids[2]; /* most are numbers */
	bool has_float_ids[2];	 /* most are like "7.0" */
	bool has_integer_ids[2]; /* at least one is like "7" */

	char integer_ids[2][FSVD_INTEGER_ID_SIZE];
	uint64_t rating_count;
	uint64_t error_line; /* 0 if the error concerns the whole file */
};

static int fail_field(const struct fsvd_row *row, size_t index, int role, const char *reason)
{
	const char *text = fsvd_get_field(row, index);

	if (!*text)
		return fsvd_fail(EINVAL, "field %zu (%s) is %s", index + 1, fsvd_role_names[role],
				 index < row->count ? "empty" : "missing");
	return fsvd_fail(EINVAL, "field %zu (%s): \"%s\" %s", index + 1, fsvd_role_names[role],
			 ESCAPED(text), reason);
}

static bool is_utf8(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text || !u8_check((const uint8_t *)text, strlen(text));
}

static char get_decimal_mark(const struct scan *scan)
{
	if (scan->notation.decimal)
		return scan->notation.decimal;
	return scan->notation.decimal_comma ? ',' : '.';
}

/* Validate *@id, and convert it if it is a formatted integer. Return nullptr or the fault. */
static const char *normalize_id(struct scan *scan, int role, const char **id)
{
	const char *text = *id, *rest = fsvd_skip_digits(text);

	if (!*rest)
		return *text ? nullptr : "is empty";
	if (!is_utf8(rest))
		return "is not UTF-8; specify the file's --encoding";
	if (scan->input->verbatim_ids)
		return nullptr;
	if (scan->has_numeric_ids[role] && fsvd_is_missing_value(text))
		return "is a missing value; remove the row, or specify --verbatim-ids if it is an id";

	/* Without plain integers in the column, "555 123 456" is more likely to be text. */
	if (scan->has_integer_ids[role] && !scan->has_float_ids[role] &&
	    fsvd_convert_grouped_id(text, get_decimal_mark(scan), scan->integer_ids[role])) {
		*id = scan->integer_ids[role];
		return nullptr;
	}
	switch (fsvd_convert_float_id(text, scan->notation.decimal, scan->integer_ids[role])) {
	case FSVD_ID_TEXT:
		return nullptr;
	case FSVD_ID_ROUNDED:
		return "is a rounded number; export the ids as text, or specify --verbatim-ids";
	case FSVD_ID_FLOAT:
		break;
	}
	/* Among integers, "1.000" may be a thousand. */
	if (!scan->notation.decimal && !scan->has_float_ids[role] && !strcmp(rest + 1, "000"))
		return FSVD_AMBIGUOUS_MARK;
	*id = scan->integer_ids[role];
	return nullptr;
}

static int parse_id(struct scan *scan, const struct fsvd_row *row, size_t index, int role,
		    const char **id)
{
	const char *reason;

	*id = fsvd_get_field(row, index);
	reason = normalize_id(scan, role, id);
	return reason ? fail_field(row, index, role, reason) : 0;
}

static int parse_rating(struct scan *scan, const struct fsvd_row *row, size_t index, double *rating)
{
	const char *reason;

	*rating = 0;
	if (scan->input->format.pairs)
		return 0;
	reason = fsvd_parse_number(&scan->notation, fsvd_get_field(row, index), rating);
	return reason ? fail_field(row, index, FSVD_RATING, reason) : 0;
}

/* Reject a row whose fields have shifted, as they do after an unquoted decimal comma. */
static int check_width(const struct scan *scan, const struct fsvd_row *row)
{
	const struct fsvd_table *table = &scan->layout.table;
	bool has_header = table->header->count;
	bool may_be_short = has_header && scan->sample.separator != FSVD_SEP_BLANKS;

	if (row->extent <= table->width && (row->count >= table->width || may_be_short))
		return 0;
	return fsvd_fail(EINVAL,
			 "%zu fields where %s has %zu; quote any that contain the separator",
			 row->count,
			 has_header && !table->name_offset ? "the header" : "the first rating",
			 table->width);
}

/* Parse a row that contains one rating. */
static int parse_long_row(struct scan *scan, const struct fsvd_row *row)
{
	const size_t *index = scan->layout.columns.index;
	struct fsvd_consumer *consumer = scan->consumer;
	int transpose_sign = scan->matrix_market.transpose_sign, err;
	double rating, time = NAN;
	const char *user, *item;

	err = parse_id(scan, row, index[FSVD_USER], FSVD_USER, &user);
	if (!err)
		err = parse_id(scan, row, index[FSVD_ITEM], FSVD_ITEM, &item);
	if (!err)
		err = parse_rating(scan, row, index[FSVD_RATING], &rating);
	if (!err)
		err = check_width(scan, row);
	if (!err && scan->is_matrix_market)
		err = fsvd_matrix_market_check_entry(&scan->matrix_market, fsvd_get_field(row, 0),
						     fsvd_get_field(row, 1));
	if (err)
		return err;
	if (consumer->has_times)
		time = fsvd_parse_time(fsvd_get_field(row, index[FSVD_TIME]),
				       &consumer->time_notations);

	scan->rating_count++;
	err = consumer->add_rating(consumer->arg, user, item, rating, time);
	if (!err && transpose_sign && strcmp(user, item))
		err = consumer->add_rating(consumer->arg, item, user, rating * transpose_sign,
					   time);
	return err;
}

static bool is_unrated(const struct scan *scan, const char *cell)
{
	char integer[FSVD_INTEGER_ID_SIZE];

	return !*cell || !strcmp(cell, scan->input->wide) ||
	       (fsvd_convert_float_id(cell, scan->notation.decimal, integer) == FSVD_ID_FLOAT &&
		!strcmp(integer, scan->input->wide));
}

/* Parse a row that contains a user and one cell for each item. */
static int parse_wide_row(struct scan *scan, const struct fsvd_row *row)
{
	const struct fsvd_table *table = &scan->layout.table;
	size_t user_column = scan->layout.columns.index[FSVD_USER];
	const char *user, *item;
	int err = parse_id(scan, row, user_column, FSVD_USER, &user) ?: check_width(scan, row);

	for (size_t i = user_column + 1; i < row->extent && !err; i++) {
		double rating;

		if (is_unrated(scan, fsvd_get_field(row, i)))
			continue;
		err = parse_id(scan, table->header, i + table->name_offset, FSVD_ITEM, &item);
		if (!err)
			err = parse_rating(scan, row, i, &rating);
		if (!err)
			err = scan->consumer->add_rating(scan->consumer->arg, user, item, rating,
							 NAN);
		scan->rating_count++;
	}
	return err;
}

/* Concatenated files repeat their header. A row of numbers could also be a rating. */
static bool repeats_header(const struct scan *scan, const struct fsvd_row *row)
{
	const struct fsvd_row *header = scan->layout.table.header;

	return row->text_size == header->text_size && !fsvd_is_digit(*row->text) &&
	       !memcmp(row->text, header->text, row->text_size);
}

static int parse_line(struct scan *scan, char *line, size_t length, uint64_t number)
{
	const struct fsvd_row *row = &scan->splitter.row;
	int err;

	if (number < scan->layout.line || (scan->is_matrix_market && *line == '%'))
		return 0;
	err = fsvd_split(&scan->splitter, line, length, number);
	if (!err && scan->splitter.complete && row->extent && !repeats_header(scan, row))
		err = scan->input->wide ? parse_wide_row(scan, row) : parse_long_row(scan, row);
	scan->error_line = row->line;
	return err;
}

static int read_line(struct scan *scan, char **line, size_t *length)
{
	int err = fsvd_lines_next(&scan->lines, line, length);

	if (err)
		scan->error_line = scan->lines.number;
	return err;
}

static int read_matrix_market_header(struct scan *scan, const char *banner)
{
	static const struct fsvd_row no_header;
	int err = fsvd_matrix_market_read_header(&scan->matrix_market, banner, &scan->lines);

	scan->error_line = scan->lines.number;
	scan->layout.line = scan->lines.number + 1;
	scan->layout.table = (struct fsvd_table){ .header = &no_header, .width = 3 };
	scan->sample.separator = FSVD_SEP_BLANKS;
	scan->notation.decimal = '.';
	if (!err && scan->input->wide)
		return fsvd_fail(EINVAL, "--wide does not apply to a Matrix Market file");
	return err;
}

/* Read lines into the sample until it is full, or its first line is a Matrix Market banner. */
static int read_sample(struct scan *scan)
{
	struct fsvd_sample *sample = &scan->sample;
	size_t length, total_length = 0;
	char *line;

	while (sample->line_count < FSVD_SAMPLE_LINES && total_length < FUNKSVD_MAX_ROW_BYTES &&
	       !scan->is_matrix_market) {
		int err = read_line(scan, &line, &length);

		if (err || !line)
			return err;
		if (!length && !sample->line_count)
			continue;
		if (fsvd_sample_add(sample, line, length, scan->lines.number))
			return ENOMEM;
		total_length += length;
		scan->is_matrix_market = fsvd_matrix_market_is_banner(sample->lines[0].text);
	}
	return 0;
}

static bool is_float_id(const char *text)
{
	char integer[FSVD_INTEGER_ID_SIZE];

	return fsvd_convert_float_id(text, 0, integer) == FSVD_ID_FLOAT;
}

/* Detect how ids and ratings are written, so that all rows are parsed alike. */
static void detect_notation(struct scan *scan)
{
	const struct fsvd_table *table = &scan->layout.table;
	const size_t *index = scan->layout.columns.index;

	for_each_side(side) {
		scan->has_numeric_ids[side] = fsvd_most_values_match(table, index[side],
								     fsvd_is_number);
		scan->has_float_ids[side] = fsvd_most_values_match(table, index[side], is_float_id);
	}
	for (size_t i = 0; i < table->row_count; i++) {
		struct fsvd_notation notation = {};
		double value;

		fsvd_parse_number(&notation, fsvd_get_field(&table->rows[i], index[FSVD_RATING]),
				  &value);
		scan->notation.decimal_comma |= notation.decimal_comma;
		for_each_side(side) {
			const char *id = fsvd_get_field(&table->rows[i], index[side]);

			scan->has_integer_ids[side] |= *id && !*fsvd_skip_digits(id);
		}
	}
}

/* A matrix without a header would have its first ratings taken for item ids, which then repeat. */
static int check_wide_header(const struct fsvd_table *table)
{
	struct fsvd_ids items = {};
	int err = 0;

	for (size_t i = 1; i < table->width && !err; i++) {
		const char *item = fsvd_get_column_name(table, i);
		uint32_t index;

		if (*item && fsvd_ids_find(&items, item) != FSVD_NO_ID)
			err = fsvd_fail(
				EINVAL,
				"--wide requires a header of distinct item ids, but \"%s\" is repeated",
				ESCAPED(item));
		else
			err = fsvd_ids_intern(&items, item, &index);
	}
	fsvd_ids_free(&items);
	return err;
}

/* Name the format of a text file that is not a table, instead of reporting one of its fields. */
static int check_is_table(const struct fsvd_sample *sample)
{
	static const struct {
		const char *prefix, *format;
	} signatures[] = {
		{ "{\"", "JSON" },  { "[{", "JSON" },	  { "[[", "a nested list" },
		{ "<?xml", "XML" }, { "<table", "HTML" }, { "INSERT INTO ", "SQL" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(signatures) && sample->line_count; i++)
		if (!strncmp(sample->lines[0].text, signatures[i].prefix,
			     strlen(signatures[i].prefix)))
			return fsvd_fail(EINVAL, "the file is %s; export it as CSV",
					 signatures[i].format);
	return 0;
}

static int detect_layout(struct scan *scan)
{
	int err = read_sample(scan) ?: check_is_table(&scan->sample);

	if (err)
		return err;
	if (scan->is_matrix_market)
		return read_matrix_market_header(scan, scan->sample.lines[0].text);
	if (fsvd_sample_split(&scan->sample, scan->layout.columns.required_count))
		return ENOMEM;
	err = fsvd_layout_detect(&scan->layout, &scan->sample, scan->input);
	scan->error_line = scan->layout.line;
	if (err)
		return err;
	detect_notation(scan);
	scan->error_line = scan->layout.table.header->line;
	return scan->input->wide ? check_wide_header(&scan->layout.table) : 0;
}

static void report_columns(struct scan *scan)
{
	const struct fsvd_columns *columns = &scan->layout.columns;
	struct fsvd_consumer *consumer = scan->consumer;
	struct funksvd_columns report;

	consumer->has_unused_number = columns->has_unused_number;
	consumer->has_times = consumer->needs_times && !scan->input->format.pairs &&
			      (columns->index[FSVD_TIME] != FSVD_NO_COLUMN ||
			       columns->has_ambiguous_time);
	for (int role = 0; role < FSVD_ROLES; role++) {
		bool is_used = role == FSVD_TIME ? consumer->has_times :
						   role < columns->required_count;
		size_t index = is_used ? columns->index[role] : FSVD_NO_COLUMN;

		report.number[role] = index == FSVD_NO_COLUMN ? 0 : index + 1;
		report.name[role] = fsvd_get_column_name(&scan->layout.table, index);
	}
	if (scan->input->on_columns)
		scan->input->on_columns(scan->input->arg, &report);
}

static int parse_all_lines(struct scan *scan)
{
	size_t length;
	char *line;
	int err = 0;

	for (size_t i = 0; i < scan->sample.line_count && !err; i++) {
		const struct fsvd_sample_line *sampled = &scan->sample.lines[i];

		err = parse_line(scan, sampled->text, sampled->length, sampled->number);
	}
	while (!err) {
		err = read_line(scan, &line, &length);
		if (err || !line)
			break;
		err = parse_line(scan, line, length, scan->lines.number);
	}
	if (err)
		return err;
	if (!scan->splitter.complete)
		return fsvd_fail(EINVAL, "a quote is never closed");

	scan->error_line = 0;
	if (scan->is_matrix_market && scan->rating_count != scan->matrix_market.entries)
		return fsvd_fail(EINVAL, "%" PRIu64 " entries where the size line has %" PRIu64,
				 scan->rating_count, scan->matrix_market.entries);
	return scan->rating_count ? 0 : fsvd_fail(ENODATA, "no ratings");
}

int fsvd_scan(const struct funksvd_input *input, struct fsvd_consumer *consumer)
{
	struct scan scan = {
		.input = input,
		.consumer = consumer,
		.notation.decimal = input->format.decimal,
	};
	int err = fsvd_columns_init(&scan.layout.columns, &input->format);

	if (err)
		return err;
	fsvd_set_error("stopped by the caller");
	err = fsvd_lines_open(&scan.lines, input->path, input->format.encoding);
	if (!err)
		err = detect_layout(&scan);
	if (!err) {
		report_columns(&scan);
		fsvd_splitter_init(&scan.splitter, scan.sample.separator);
		err = parse_all_lines(&scan);
		fsvd_splitter_free(&scan.splitter);
	}
	fsvd_lines_close(&scan.lines);
	fsvd_sample_free(&scan.sample);
	if (err)
		fsvd_add_error_location(input->path, scan.error_line);
	return err;
}

struct row_callback {
	funksvd_row_fn *fn;
	void *arg;
};

static int call_row_callback(void *arg, const char *user, const char *item, double rating,
			     double time)
{
	const struct row_callback *callback = arg;

	return callback->fn(callback->arg, user, item, rating);
}

int funksvd_scan_input(const struct funksvd_input *input, funksvd_row_fn *fn, void *arg)
{
	struct row_callback callback = { fn, arg };

	return fsvd_scan(input, &(struct fsvd_consumer){ .add_rating = call_row_callback,
							 .arg = &callback });
}

int funksvd_scan(const char *path, const struct funksvd_format *format, funksvd_row_fn *fn,
		 void *arg)
{
	struct funksvd_input input = { .path = path };

	if (format)
		input.format = *format;
	return funksvd_scan_input(&input, fn, arg);
}
