// SPDX-License-Identifier: MIT
/*
 * A column is selected by --columns, or else by its name. Position is used only if the file has no
 * meaningful names, and then only if no other column could be the rating.
 */
#include "columns.h"
#include "number.h"
#include "timestamp.h"

#define SPECIFY_COLUMNS "specify --columns USER,ITEM,RATING"
#define OR_WIDE		", or --wide if each item has a column"
#define OR_IMPLICIT	", or --implicit if the file has no ratings"

const char *const fsvd_role_names[FSVD_ROLES] = { "user", "item", "rating", "time" };

static int check_distinct(const struct fsvd_columns *columns)
{
	for (int role = 0; role < columns->specified_count; role++)
		for (int other = 0; other < role; other++)
			if (columns->index[role] != FSVD_NO_COLUMN &&
			    columns->index[role] == columns->index[other])
				return fsvd_fail(EINVAL, "--columns selects column %zu twice",
						 columns->index[role] + 1);
	return 0;
}

int fsvd_columns_init(struct fsvd_columns *columns, const struct funksvd_format *format)
{
	const char *list = format->columns;
	int role = 0;

	*columns = (struct fsvd_columns){
		.required_count = format->pairs ? 2 : 3,
		.index = { 0, 1, 2, FSVD_NO_COLUMN },
	};
	if (!list)
		return 0;

	for (; list && role < FSVD_ROLES; role++) {
		size_t length;

		list += strspn(list, " ");
		length = strcspn(list, ",");
		if (!length || length >= sizeof(columns->name[role]))
			break;
		columns->index[role] = FSVD_NO_COLUMN;
		if (role == FSVD_TIME && !strcmp(list, "none"))
			columns->name[role][0] = '\0';
		else if (fsvd_skip_digits(list) < list + length)
			memcpy(columns->name[role], list, length);
		else if (strtoul(list, nullptr, 10) - 1 < FUNKSVD_MAX_ROW_BYTES)
			columns->index[role] = strtoul(list, nullptr, 10) - 1;
		else
			break;
		list = list[length] ? list + length + 1 : nullptr;
	}
	if (list || role < columns->required_count)
		return fsvd_fail(
			EINVAL,
			"--columns takes USER,ITEM,RATING[,TIME], as names or as numbers from 1");
	columns->specified_count = role;
	return check_distinct(columns);
}

int fsvd_columns_count_named(const struct fsvd_columns *columns, const struct fsvd_row *row)
{
	int named_count = 0;

	for (int role = FSVD_USER; role <= FSVD_RATING; role++) {
		bool is_named = false;

		for (size_t i = 0; i < row->extent && !is_named; i++)
			is_named = fsvd_match_name(role, fsvd_get_field(row, i)).strength ||
				   fsvd_match_specified_name(columns->name[role],
							     fsvd_get_field(row, i));
		named_count += is_named;
	}
	return named_count;
}

size_t fsvd_find_generated_names(const struct fsvd_row *header)
{
	size_t first = fsvd_is_index_name(fsvd_get_field(header, 0));
	const char *first_name = fsvd_get_field(header, first);
	long first_number = fsvd_parse_generated_name(first_name);

	/* "1,2,3" is an ordinary rating, but pandas numbers its columns from 0. */
	if (first_number < 0 || first_number > !fsvd_is_digit(*first_name) ||
	    header->extent < first + 2)
		return FSVD_NO_COLUMN;
	for (size_t i = first; i < header->extent; i++) {
		const char *name = fsvd_get_field(header, i);

		if (fsvd_is_digit(*name) != fsvd_is_digit(*first_name) ||
		    fsvd_parse_generated_name(name) != first_number + (long)(i - first))
			return FSVD_NO_COLUMN;
	}
	return first;
}

static bool is_selected(const struct fsvd_columns *columns, size_t index)
{
	for (int role = 0; role < FSVD_ROLES; role++)
		if (columns->index[role] == index)
			return true;
	return false;
}

bool fsvd_most_values_match(const struct fsvd_table *table, size_t index,
			    bool (*predicate)(const char *text))
{
	long balance = 0;

	for (size_t i = 0; i < table->row_count; i++) {
		const char *text = fsvd_get_field(&table->rows[i], index);

		if (*text)
			balance += predicate(text) ? 1 : -1;
	}
	return balance > 0;
}

static bool is_plain_number(const char *text)
{
	return fsvd_is_number(text) && !fsvd_is_timestamp(text);
}

static int fail_ambiguous(const struct fsvd_table *table, int role, size_t first, size_t second)
{
	return fsvd_fail(EINVAL,
			 "the %s could be column %zu (\"%s\") or %zu (\"%s\"); " SPECIFY_COLUMNS,
			 fsvd_role_names[role], first + 1,
			 ESCAPED(fsvd_get_column_name(table, first)), second + 1,
			 ESCAPED(fsvd_get_column_name(table, second)));
}

static int select_specified(struct fsvd_columns *columns, const struct fsvd_table *table, int role)
{
	enum fsvd_match_strength best = FSVD_MATCH_NONE;
	size_t duplicate = FSVD_NO_COLUMN;

	for (size_t i = 0; i < table->width; i++) {
		enum fsvd_match_strength strength =
			fsvd_match_specified_name(columns->name[role],
						  fsvd_get_column_name(table, i));

		if (strength > best) {
			best = strength;
			columns->index[role] = i;
			duplicate = FSVD_NO_COLUMN;
		} else if (strength && strength == best) {
			duplicate = i;
		}
	}
	if (!best)
		return fsvd_fail(EINVAL, "%s column \"%s\", which --columns specifies",
				 table->header->count ? "the header has no" : "no header names a",
				 ESCAPED(columns->name[role]));
	return duplicate == FSVD_NO_COLUMN ?
		       0 :
		       fail_ambiguous(table, role, columns->index[role], duplicate);
}

static void select_best_name(struct fsvd_columns *columns, const struct fsvd_table *table, int role)
{
	enum fsvd_match_strength best = FSVD_MATCH_NONE;

	columns->index[role] = FSVD_NO_COLUMN;
	for (size_t i = 0; i < table->width; i++) {
		struct fsvd_match match = fsvd_match_name(role, fsvd_get_column_name(table, i));

		if (match.strength > best) {
			best = match.strength;
			columns->index[role] = i;
		}
	}
}

/* Return whether the unselected column @index could have @role, whose best name is @best. */
static bool is_alternative(const struct fsvd_table *table, int role, struct fsvd_match best,
			   size_t index)
{
	const char *name = fsvd_get_column_name(table, index);
	struct fsvd_match match = fsvd_match_name(role, name);

	if (match.strength == best.strength)
		return true;
	if (fsvd_is_index_name(name))
		return false;
	if (role == FSVD_RATING)
		return (best.strength == FSVD_MATCH_WEAK || fsvd_may_name_rating(name)) &&
		       fsvd_most_values_match(table, index, is_plain_number);
	if (best.strength == FSVD_MATCH_WEAK)
		return !fsvd_is_description_name(name);
	/* "movie" beside "movie_id" is its title, but "song" beside "artist_id" is another item. */
	return match.strength == FSVD_MATCH_NOUN && match.noun != best.noun;
}

static int check_named_role(const struct fsvd_columns *columns, const struct fsvd_table *table,
			    int role)
{
	size_t index = columns->index[role];
	struct fsvd_match best = fsvd_match_name(role, fsvd_get_column_name(table, index));

	if (index == FSVD_NO_COLUMN)
		return fsvd_fail(EINVAL, "the header names no %s column; " SPECIFY_COLUMNS "%s",
				 fsvd_role_names[role],
				 role == FSVD_RATING ? OR_IMPLICIT :
				 table->width > 3    ? OR_WIDE :
						       "");
	for (size_t i = 0; i < table->width; i++)
		if (!is_selected(columns, i) && is_alternative(table, role, best, i))
			return fail_ambiguous(table, role, index, i);
	return 0;
}

/* An ambiguous time is an error only if the file turns out to have conflicting ratings. */
static void select_time(struct fsvd_columns *columns, const struct fsvd_table *table)
{
	enum fsvd_match_strength best = FSVD_MATCH_NONE;
	size_t selected = FSVD_NO_COLUMN;

	for (size_t i = 0; i < table->width; i++) {
		enum fsvd_match_strength strength =
			fsvd_match_name(FSVD_TIME, fsvd_get_column_name(table, i)).strength;

		if (is_selected(columns, i))
			continue;
		if (!strength && fsvd_most_values_match(table, i, fsvd_is_timestamp))
			strength = FSVD_MATCH_WEAK;
		if (strength && strength >= best) {
			columns->has_ambiguous_time = strength == best;
			selected = i;
			best = strength;
		}
	}
	columns->index[FSVD_TIME] = columns->has_ambiguous_time ? FSVD_NO_COLUMN : selected;
}

/* Return the first unselected column from @first on that contains numbers other than times. */
static size_t find_unused_number(const struct fsvd_columns *columns, const struct fsvd_table *table,
				 size_t first)
{
	for (size_t i = first; i < table->width; i++)
		if (!is_selected(columns, i) && fsvd_most_values_match(table, i, is_plain_number))
			return i;
	return FSVD_NO_COLUMN;
}

/* Check the columns that were taken in order, starting at @first. */
static int check_positions(const struct fsvd_columns *columns, const struct fsvd_table *table,
			   size_t first)
{
	size_t unused = find_unused_number(columns, table, first);
	const char *corner;

	if (unused == FSVD_NO_COLUMN)
		return 0;
	corner = fsvd_get_field(table->rows, 0);
	if (!*corner || fsvd_match_name(FSVD_USER, corner).strength)
		return fsvd_fail(
			EINVAL,
			"the header has numbers, as in a table with a column per item; specify --wide with the value of an unrated cell, such as --wide 0");
	return fsvd_fail(
		EINVAL,
		"no header names the columns, and column %zu could also be the rating; " SPECIFY_COLUMNS
			OR_WIDE,
		unused + 1);
}

int fsvd_columns_resolve(struct fsvd_columns *columns, const struct fsvd_table *table)
{
	size_t first = table->header->count ? fsvd_find_generated_names(table->header) : 0;
	bool is_positional = first != FSVD_NO_COLUMN;
	int err = 0;

	if (is_positional)
		first -= table->name_offset;
	for (int role = 0; role < columns->specified_count && !err; role++)
		if (*columns->name[role])
			err = select_specified(columns, table, role);
	for (int role = 0; role <= FSVD_RATING && !columns->specified_count; role++)
		if (is_positional)
			columns->index[role] = first + role;
		else
			select_best_name(columns, table, role);
	if (columns->specified_count <= FSVD_TIME)
		select_time(columns, table);
	if (columns->specified_count)
		return err ?: check_distinct(columns);

	if (is_positional)
		err = check_positions(columns, table, first);
	for (int role = 0; role < columns->required_count && !is_positional && !err; role++)
		err = check_named_role(columns, table, role);
	if (err || columns->required_count <= FSVD_RATING)
		return err;

	/* With a name offset, the header may lack its last name and not its first. */
	if ((is_positional || table->name_offset) &&
	    fsvd_most_values_match(table, columns->index[FSVD_RATING], fsvd_is_timestamp))
		return fsvd_fail(EINVAL,
				 "column %zu contains timestamps, not ratings; " SPECIFY_COLUMNS
					 OR_IMPLICIT,
				 columns->index[FSVD_RATING] + 1);
	columns->has_unused_number = find_unused_number(columns, table, 0) != FSVD_NO_COLUMN;
	return 0;
}
