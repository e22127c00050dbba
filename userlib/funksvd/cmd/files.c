// SPDX-License-Identifier: MIT
/* Loading of models and ratings, with a log of what was read. */
#include "cmd.h"

static const char *const role_names[] = { "user", "item", "rating", "time", nullptr };

struct funksvd_model *load_model(const char *path)
{
	struct funksvd_model *model;

	exit_on_error(funksvd_load(path, &model));
	return model;
}

void check_implicit_model(const struct funksvd_model *model)
{
	/* A model of implicit data has a mean and a range of 0. */
	if (args.input.format.pairs &&
	    (funksvd_predict(model, "", "").rating || funksvd_get_relevance_threshold(model)))
		exit_with_error(EXIT_USAGE,
				"--implicit requires a model that was trained with --implicit");
}

const char *get_display_name(const char *path)
{
	static char name[256];

	return strcmp(path, "-") ? funksvd_escape(name, sizeof(name), path) : "standard input";
}

static void log_columns(void *arg, const struct funksvd_columns *columns)
{
	struct rating_file *file = arg;
	char text[512] = "", name[64];
	int length = 0;

	memcpy(file->column_numbers, columns->number, sizeof(columns->number));
	for (int role = 0; role_names[role]; role++) {
		if (!columns->number[role])
			continue;
		length += snprintf(text + length, sizeof(text) - length, "%s%s is column %zu",
				   length ? ", " : "", role_names[role], columns->number[role]);
		if (*columns->name[role])
			length += snprintf(text + length, sizeof(text) - length, " (%s)",
					   funksvd_escape(name, sizeof(name), columns->name[role]));
	}
	log_info("%s: %s%s", get_display_name(file->path), text,
		 args.input.wide ? ", and each later column is an item" : "");
}

json_t *columns_to_json(const struct rating_file *file)
{
	json_t *object = json_object();

	for (int role = 0; role_names[role]; role++)
		if (file->column_numbers[role])
			set_count(object, role_names[role], file->column_numbers[role]);
	return object;
}

struct funksvd_input get_input(struct rating_file *file)
{
	struct funksvd_input input = args.input;

	input.path = file->path;
	input.on_columns = log_columns;
	input.arg = file;
	return input;
}

void log_summary(const char *path, const struct funksvd_ratings *ratings)
{
	const struct funksvd_summary *summary = funksvd_ratings_summary(ratings);

	if (args.input.format.pairs)
		log_info("%s: %u pairs of %u users and %u items", get_display_name(path),
			 summary->ratings, summary->users, summary->items);
	else
		log_info("%s: %u ratings from %g to %g, mean %.4g, by %u users of %u items",
			 get_display_name(path), summary->ratings, summary->min, summary->max,
			 summary->mean, summary->users, summary->items);
	if (summary->repeats)
		log_info(
			"  repeated pairs: %u; the newest rating of each is used, or without times the last",
			summary->repeats);
}

struct rating_file load_ratings(const char *path)
{
	struct rating_file file = { .path = path };
	struct funksvd_input input = get_input(&file);

	exit_on_error(funksvd_read_input(&input, 0, 0, &file.ratings, nullptr));
	log_summary(path, file.ratings);
	return file;
}
