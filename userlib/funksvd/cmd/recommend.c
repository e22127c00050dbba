// SPDX-License-Identifier: MIT
#include <limits.h>

#include "cmd.h"

static const struct argp_option options[] = {
	{ "top", OPT_TOP, "N", 0, "List N items for each user (default: 10)", 0 },
	{ "all", OPT_ALL, nullptr, 0, "Recommend for every user of the model", 0 },
	{ "candidates", OPT_CANDIDATES, "FILE", 0, "Rank only the items in FILE, one id per line",
	  0 },
	{ "exclude", OPT_EXCLUDE, "FILE", 0, "Omit the items in FILE, one id per line", 0 },
	{ "fold-in", OPT_FOLD_IN, "FILE", 0,
	  "First fold in these ratings, without saving MODEL; without USER or --all, recommend for their users",
	  0 },
	OPTION_RANK_BY,
	OPTION_THREADS,
	{}
};

/* The known items of a --candidates or --exclude file. */
struct item_list {
	const struct funksvd_model *model;
	char **ids;
	size_t count, capacity, unknown_count;
	char first_unknown[64];
};

static int add_item(void *arg, const char *id)
{
	struct item_list *list = arg;

	if (!funksvd_predict(list->model, "", id).known_item) {
		if (!list->unknown_count++)
			funksvd_escape(list->first_unknown, sizeof(list->first_unknown), id);
		return 0;
	}
	if (list->count == list->capacity) {
		list->capacity = 2 * list->capacity + 16;
		list->ids =
			check_allocation(reallocarray(list->ids, list->capacity, sizeof(char *)));
	}
	list->ids[list->count++] = check_allocation(strdup(id));
	return 0;
}

/* If @path is nullptr, the list is empty. */
static struct item_list load_item_list(const struct funksvd_model *model, const char *path)
{
	struct funksvd_input input = { .path = path, .format = args.input.format };
	struct item_list list = { .model = model };

	if (path)
		exit_on_error(funksvd_scan_ids(&input, add_item, &list));
	if (list.unknown_count)
		log_info("%s: unknown items ignored: %zu, starting with \"%s\"",
			 get_display_name(path), list.unknown_count, list.first_unknown);
	return list;
}

static void free_item_list(struct item_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->ids[i]);
	free(list->ids);
}

static int print_picks_csv(void *unknown_count, const char *user, bool known,
			   const struct funksvd_pick *picks, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		print_id(stdout, user);
		printf("%u,", i + 1);
		print_id(stdout, picks[i].item);
		print_number(stdout, picks[i].score, '\n');
	}
	*(size_t *)unknown_count += !known;
	return 0;
}

static int print_picks_json(void *unknown_count, const char *user, bool known,
			    const struct funksvd_pick *picks, uint32_t count)
{
	json_t *items = json_array();
	int err = 0;

	for (uint32_t i = 0; i < count; i++)
		err |= json_array_append_new(items, json_pack("{ss sf}", "item", picks[i].item,
							      "score", picks[i].score));
	print_json(stdout, err ? nullptr :
				 json_pack("{ss sb so}", "user", user, "known_user", known, "items",
					   items));
	*(size_t *)unknown_count += !known;
	return 0;
}

/* If @users is nullptr, recommend for every user of the model. */
static void recommend_for_users(const struct funksvd_model *model, const char *const *users,
				size_t count)
{
	struct item_list candidates = load_item_list(model, args.candidates);
	struct item_list excluded = load_item_list(model, args.exclude);
	struct funksvd_ranking ranking = {
		.top = args.top,
		.order = args.order,
		.threads = args.options.workers,
		.candidates = (const char *const *)candidates.ids,
		.candidate_count = candidates.count,
		.excluded = (const char *const *)excluded.ids,
		.excluded_count = excluded.count,
	};
	size_t unknown_count = 0;

	if (args.candidates && !candidates.count)
		exit_with_error(EXIT_FAILURE, "%s: the model knows none of the --candidates",
				get_display_name(args.candidates));
	if (!args.json)
		puts("user,rank,item,score");
	exit_on_error(funksvd_rank(model, users, count, &ranking,
				   args.json ? print_picks_json : print_picks_csv, &unknown_count));
	if (unknown_count)
		log_info("unknown users, treated as average: %zu", unknown_count);
	free_item_list(&candidates);
	free_item_list(&excluded);
}

static void recommend_for_raters(const struct funksvd_model *model,
				 const struct funksvd_ratings *ratings)
{
	uint32_t count = funksvd_ratings_summary(ratings)->users;
	const char **users = check_allocation(calloc(count, sizeof(*users)));

	for (uint32_t i = 0; i < count; i++)
		users[i] = funksvd_ratings_user(ratings, i);
	recommend_for_users(model, users, count);
	free(users);
}

static void run_recommend(void)
{
	size_t user_count = args.operand_count - 1;
	struct funksvd_ratings *ratings = nullptr;
	struct funksvd_folded folded;
	struct funksvd_model *model;

	if (args.all ? user_count : !user_count && !args.fold_in)
		exit_with_error(EXIT_USAGE, "specify either users or --all");
	if (!args.top)
		exit_with_error(EXIT_USAGE, "--top must be at least 1");
	check_stdin_used_once((const char *[]){ args.fold_in, args.candidates, args.exclude }, 3);
	model = load_model(args.operands[0]);
	if (args.fold_in)
		ratings = fold_in_file(model, args.fold_in, &folded).ratings;

	if (user_count)
		recommend_for_users(model, (const char *const *)args.operands + 1, user_count);
	else if (args.all)
		recommend_for_users(model, nullptr, 0);
	else
		recommend_for_raters(model, ratings);
	funksvd_ratings_free(ratings);
	funksvd_model_free(model);
}

const struct command recommend_command = {
	.name = "recommend",
	.argp.options = options,
	.argp.parser = parse_option,
	.argp.args_doc = "MODEL [USER...]",
	.summary = "List the best items that each user has not rated.",
	.argp.doc =
		"Relevance combines the predicted rating with the probability that the user rates the item. The result is CSV. Its score column is the predicted rating, not clipped to the scale.",
	.argp.children = reading_options,
	.min_operands = 1,
	.max_operands = INT_MAX,
	.run = run_recommend,
};
