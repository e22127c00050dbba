// SPDX-License-Identifier: MIT
/*
 * The rows above the first rating are titles, comments or the header. A row that resembles a rating
 * is never skipped as one of those: it is parsed as a rating, and reported if it is malformed.
 */
#include "layout.h"
#include "number.h"

static const char *get_role_field(const struct fsvd_columns *columns, const struct fsvd_row *row,
				  int role)
{
	return fsvd_get_field(row, columns->index[role]);
}

static bool has_pair(const struct fsvd_columns *columns, const struct fsvd_row *row)
{
	return *get_role_field(columns, row, FSVD_USER) && *get_role_field(columns, row, FSVD_ITEM);
}

static bool has_rating(const struct fsvd_columns *columns, const struct fsvd_row *row)
{
	return fsvd_is_number(get_role_field(columns, row, FSVD_RATING));
}

/* Return whether @row has enough non-empty fields for a header, none of which is a number. */
static bool has_only_names(const struct fsvd_columns *columns, const struct fsvd_sample *sample,
			   const struct fsvd_row *row)
{
	size_t last_width = sample->rows[sample->row_count - 1].count;
	int name_count = 0;

	for (size_t i = 0; i < row->extent; i++) {
		if (fsvd_is_number(fsvd_get_field(row, i)))
			return false;
		name_count += !!*fsvd_get_field(row, i);
	}
	return name_count >= (last_width == 2 ? 2 : columns->required_count);
}

static bool resembles_id(const char *text)
{
	return strpbrk(text, "0123456789") && !strchr(text, ' ');
}

/* Return whether field @column of @row occurs again in that column of a later row. */
static bool recurs_later(const struct fsvd_sample *sample, const struct fsvd_row *row,
			 size_t column)
{
	const char *text = fsvd_get_field(row, column);

	while (*text && ++row < sample->rows + sample->row_count)
		if (!strcmp(text, fsvd_get_field(row, column)))
			return true;
	return false;
}

static bool resembles_rating(const struct fsvd_columns *columns, const struct fsvd_sample *sample,
			     const struct fsvd_row *row)
{
	const char *user = get_role_field(columns, row, FSVD_USER);

	if (has_rating(columns, row) || recurs_later(sample, row, columns->index[FSVD_USER]) ||
	    recurs_later(sample, row, columns->index[FSVD_ITEM]))
		return true;
	if (!has_pair(columns, row))
		return false;
	return columns->required_count <= FSVD_RATING || fsvd_is_number(user) ||
	       fsvd_is_missing_value(get_role_field(columns, row, FSVD_RATING)) ||
	       (resembles_id(user) && resembles_id(get_role_field(columns, row, FSVD_ITEM)));
}

/* With blanks as the separator, a title such as "Ratings of 2024" also has a pair and a number. */
static bool is_certainly_rating(const struct fsvd_columns *columns,
				const struct fsvd_sample *sample, const struct fsvd_row *row)
{
	return has_pair(columns, row) && has_rating(columns, row) &&
	       (sample->separator != FSVD_SEP_BLANKS ||
		resembles_id(get_role_field(columns, row, FSVD_USER)));
}

/* Return the last of the rows above the ratings that name the most roles, or nullptr. */
static const struct fsvd_row *find_named_header(const struct fsvd_columns *columns,
						const struct fsvd_sample *sample)
{
	const struct fsvd_row *header = nullptr, *end = sample->rows + sample->row_count;
	int best_count = 1;

	for (const struct fsvd_row *row = sample->rows; row < end; row++) {
		int named_count = fsvd_columns_count_named(columns, row), min_count = best_count;
		bool only_names = has_only_names(columns, sample, row);

		/* A comment is a header only in NumPy's form, with one name for each column. */
		if (fsvd_is_comment(row) &&
		    (named_count < 2 ||
		     row->count != end[-1].count + (sample->separator == FSVD_SEP_BLANKS)))
			continue;
		/* A header may have a numeric name, or an empty one as in "user,item,". */
		if (!only_names)
			min_count = row->count == end[-1].count && !has_rating(columns, row) ?
					    MAX(best_count, 2) :
					    3;
		if (named_count >= min_count) {
			header = row;
			best_count = named_count;
		} else if (header ? !only_names && row->extent >= header->extent :
				    is_certainly_rating(columns, sample, row)) {
			break;
		}
		/* A file of pairs may have no numbers, and an item may be called "Song". */
		if (columns->required_count <= FSVD_RATING)
			best_count = MAX(best_count, 2);
	}
	return header;
}

/*
 * Return the first row that resembles a rating, or the end of the rows. Set *@header to the row
 * before it, if that has the form of a header.
 */
static const struct fsvd_row *skip_preamble(const struct fsvd_columns *columns,
					    const struct fsvd_sample *sample,
					    const struct fsvd_row **header)
{
	const struct fsvd_row *row = sample->rows, *end = row + sample->row_count;

	*header = nullptr;
	for (; row < end; row++) {
		if (fsvd_is_comment(row))
			continue;
		if (resembles_rating(columns, sample, row))
			break;
		/* A second row of names with the same width is a malformed rating. */
		if (*header && row->extent == (*header)->extent &&
		    sample->separator != FSVD_SEP_BLANKS)
			break;
		*header = has_only_names(columns, sample, row) ? row : nullptr;
	}
	if (*header && row < end && (*header)->extent < row->extent &&
	    ((*header)->extent < 3 || (*header)->extent + 1 < row->extent))
		*header = nullptr;
	return row;
}

/*
 * R's write.table() starts each row with a unique row name, and gives that column no name. An
 * unquoted decimal comma also adds a field, so with commas the row names must be quoted.
 */
static bool has_row_names(const struct fsvd_sample *sample, const struct fsvd_table *table)
{
	if (!table->row_count || table->rows[0].extent <= table->header->extent ||
	    (sample->separator == ',' && *fsvd_sample_get_line(sample, table->rows) != '"'))
		return false;
	for (size_t i = 0; i < table->row_count; i++)
		if (table->rows[i].count != table->header->count + 1 ||
		    recurs_later(sample, &table->rows[i], 0))
			return false;
	return true;
}

/* The data starts after @header, or at @first_row if @header is nullptr. */
static void set_table(struct fsvd_layout *layout, const struct fsvd_sample *sample,
		      const struct fsvd_row *header, const struct fsvd_row *first_row)
{
	static const struct fsvd_row no_header;
	struct fsvd_table *table = &layout->table;

	table->header = header ?: &no_header;
	table->rows = header ? header + 1 : first_row;
	table->row_count = sample->rows + sample->row_count - table->rows;
	if (!header) {
		table->width = table->row_count ? first_row->count : 0;
		layout->line = table->row_count ? first_row->line : 1;
		return;
	}
	if (sample->separator == FSVD_SEP_BLANKS && fsvd_is_comment(header))
		table->name_offset = 1;
	else if (has_row_names(sample, table))
		table->name_offset = -1;
	table->width = header->count - table->name_offset;
	layout->line = header->line;
}

/* Return whether the user of the first row is the only one that is not a number. */
static bool is_first_user_outlier(const struct fsvd_layout *layout)
{
	const struct fsvd_table *table = &layout->table;

	for (size_t i = 0; i < table->row_count; i++)
		if (fsvd_is_number(get_role_field(&layout->columns, &table->rows[i], FSVD_USER)) ==
		    !i)
			return false;
	return table->row_count >= 4 && has_pair(&layout->columns, table->rows);
}

static int detect_wide_layout(struct fsvd_layout *layout, const struct fsvd_sample *sample,
			      const struct funksvd_input *input)
{
	const struct fsvd_row *header = sample->rows, *end = header + sample->row_count;

	if (input->format.columns || input->header == FUNKSVD_HEADER_NO)
		return fsvd_fail(EINVAL,
				 "--wide cannot be combined with --columns or with --header no");
	while (header < end &&
	       (fsvd_is_comment(header) || header->extent < 2 || header->count + 1 < end[-1].count))
		header++;
	if (header == end)
		return fsvd_fail(EINVAL, "--wide requires a header of item ids");
	set_table(layout, sample, header, nullptr);
	/* The users are in the first column, unless that has row numbers. */
	if (fsvd_is_index_name(fsvd_get_column_name(&layout->table, 0)) &&
	    fsvd_match_name(FSVD_USER, fsvd_get_column_name(&layout->table, 1)).strength)
		layout->columns.index[FSVD_USER] = 1;
	for (int role = FSVD_ITEM; role < FSVD_ROLES; role++)
		layout->columns.index[role] = FSVD_NO_COLUMN;
	return 0;
}

static int detect_long_layout(struct fsvd_layout *layout, const struct fsvd_sample *sample,
			      enum funksvd_header mode)
{
	const struct fsvd_row *end = sample->rows + sample->row_count, *header;
	const struct fsvd_row *first_row = skip_preamble(&layout->columns, sample, &header);
	int err;

	/* If nothing resembles a rating, the first row is reported as a malformed one. */
	if (first_row == end && !header)
		first_row = sample->rows;
	if (mode == FUNKSVD_HEADER_NO) {
		first_row = header ?: first_row;
		header = nullptr;
	} else {
		header = find_named_header(&layout->columns, sample) ?: header;
	}

	if (!header && mode != FUNKSVD_HEADER_NO && first_row < end) {
		bool has_generated_names = fsvd_find_generated_names(first_row) != FSVD_NO_COLUMN;

		layout->line = first_row->line;
		if (has_generated_names && mode == FUNKSVD_HEADER_AUTO &&
		    fsvd_is_digit(*fsvd_get_field(first_row, 0)))
			return fsvd_fail(
				EINVAL,
				"the row could be column numbers or a rating; specify --header yes or --header no");
		if (has_generated_names || mode == FUNKSVD_HEADER_YES)
			header = first_row;
	}

	set_table(layout, sample, header, first_row);
	err = fsvd_columns_resolve(&layout->columns, &layout->table);
	if (!err && !header && mode == FUNKSVD_HEADER_AUTO && is_first_user_outlier(layout))
		return fsvd_fail(
			EINVAL,
			"the row could be a title, a header or a rating; start a title with \"# \", or specify --header yes or --header no");
	return err;
}

int fsvd_layout_detect(struct fsvd_layout *layout, const struct fsvd_sample *sample,
		       const struct funksvd_input *input)
{
	int err = input->wide ? detect_wide_layout(layout, sample, input) :
				detect_long_layout(layout, sample, input->header);

	if (!err && layout->table.header->count)
		layout->line = layout->table.header->last_line + 1;
	return err;
}
