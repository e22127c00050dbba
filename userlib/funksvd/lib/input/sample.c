// SPDX-License-Identifier: MIT
/*
 * The sample is split with each separator, and each row is scored by how much it resembles a
 * rating. The separator with the best median score is selected, so a title, a footer or a few bad
 * rows cannot change the choice.
 */
#include "number.h"
#include "sample.h"

#define MAX_SCORE 4

int fsvd_sample_add(struct fsvd_sample *sample, const char *line, size_t length, uint64_t number)
{
	char *text = strndup(line, length);

	if (!text)
		return fsvd_fail_no_memory();
	sample->lines[sample->line_count++] = (struct fsvd_sample_line){ text, length, number };
	return 0;
}

static void free_rows(struct fsvd_sample *sample)
{
	while (sample->row_count)
		fsvd_row_free(&sample->rows[--sample->row_count]);
}

void fsvd_sample_free(struct fsvd_sample *sample)
{
	free_rows(sample);
	while (sample->line_count)
		free(sample->lines[--sample->line_count].text);
}

const char *fsvd_sample_get_line(const struct fsvd_sample *sample, const struct fsvd_row *row)
{
	return sample->lines[row->line - sample->lines[0].number].text;
}

bool fsvd_is_comment(const struct fsvd_row *row)
{
	const char *text = fsvd_get_field(row, 0);
	size_t length = strspn(text, "#%");

	return length && length == strcspn(text, " ");
}

static int split_lines(struct fsvd_sample *sample, char separator)
{
	struct fsvd_splitter splitter;
	int err = 0;

	free_rows(sample);
	sample->separator = separator;
	fsvd_splitter_init(&splitter, separator);
	for (size_t i = 0; i < sample->line_count && !err; i++) {
		const struct fsvd_sample_line *line = &sample->lines[i];
		char *copy = strdup(line->text);

		/* NumPy writes header="a,b,c" as a comment, even above blank-separated rows. */
		for (char *c = copy; c && *c && *copy == '#' && separator == FSVD_SEP_BLANKS; c++)
			if (*c == ',')
				*c = ' ';
		err = copy ? fsvd_split(&splitter, copy, line->length, line->number) : ENOMEM;
		free(copy);
		if (!err && splitter.complete && splitter.row.extent) {
			sample->rows[sample->row_count++] = splitter.row;
			splitter.row = (struct fsvd_row){};
		}
	}
	fsvd_splitter_free(&splitter);
	return err == ENOMEM ? fsvd_fail_no_memory() : 0;
}

static int score_row(const struct fsvd_sample *sample, const struct fsvd_row *row,
		     int required_count)
{
	const char *line = fsvd_sample_get_line(sample, row);
	bool has_number = false, has_other_separator = required_count == 2 && strchr(line, '\t');

	if (row->count < 3)
		return row->count == 2;
	for (size_t i = 0; i < row->extent; i++) {
		if (fsvd_is_number(fsvd_get_field(row, i)))
			has_number = true;
		else if (strpbrk(fsvd_get_field(row, i), ",;|"))
			has_other_separator = true;
	}
	/* The blanks in "7,Toy Story 2" are not separators. */
	if (sample->separator == FSVD_SEP_BLANKS && has_other_separator && !strchr(line, '"'))
		return 1;
	return 1 + (required_count == 3) + 2 * has_number;
}

static int compute_median_score(const struct fsvd_sample *sample, int required_count)
{
	size_t histogram[MAX_SCORE + 1] = {}, total = 0, cumulative = 0;
	int score = MAX_SCORE;

	for (size_t i = 0; i < sample->row_count; i++) {
		if (fsvd_is_comment(&sample->rows[i]))
			continue;
		histogram[score_row(sample, &sample->rows[i], required_count)]++;
		total++;
	}
	for (; score; score--) {
		cumulative += histogram[score];
		if (cumulative && 2 * cumulative >= total)
			break;
	}
	return score;
}

int fsvd_sample_split(struct fsvd_sample *sample, int required_count)
{
	/* Of separators with equal scores, the first is selected. */
	static const char separators[] = { FSVD_SEP_COLONS, '\t', ';', ',', '|', FSVD_SEP_BLANKS };
	int best_score = 0;
	char best = ',';

	for (size_t i = 0; i < ARRAY_SIZE(separators) && best_score < MAX_SCORE; i++) {
		int score;

		if (split_lines(sample, separators[i]))
			return ENOMEM;
		score = compute_median_score(sample, required_count);
		if (score > best_score) {
			best_score = score;
			best = separators[i];
		}
	}
	return best == sample->separator ? 0 : split_lines(sample, best);
}
