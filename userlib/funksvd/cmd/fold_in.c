// SPDX-License-Identifier: MIT
#include "cmd.h"

static const struct argp_option options[] = {
	{ "model", OPT_MODEL, "OUT", 0, "Save the result as OUT, which may be MODEL (required)",
	  0 },
	{}
};

struct rating_file fold_in_file(struct funksvd_model *model, const char *path,
				struct funksvd_folded *folded)
{
	struct rating_file file;

	check_implicit_model(model);
	file = load_ratings(path);
	exit_on_error(funksvd_fold_in(model, file.ratings, folded));
	log_info("users added: %u, updated: %u; ratings of unknown items ignored: %u",
		 folded->added, folded->replaced, folded->ignored);
	return file;
}

static void run_fold_in(void)
{
	struct funksvd_folded folded;
	struct funksvd_model *model;
	struct rating_file file;

	if (!args.model)
		exit_with_error(EXIT_USAGE, "specify the output file with --model");
	exit_on_error(funksvd_save_check(args.model));
	model = load_model(args.operands[0]);
	file = fold_in_file(model, args.operands[1], &folded);
	funksvd_ratings_free(file.ratings);
	catch_signals();
	exit_on_error(funksvd_save(model, args.model));
	if (args.json) {
		json_t *report = json_object();

		set_count(report, "added", folded.added);
		set_count(report, "replaced", folded.replaced);
		set_count(report, "ignored", folded.ignored);
		set_member(report, "columns", columns_to_json(&file));
		print_json(stdout, report);
	}
	funksvd_model_free(model);
}

const struct command fold_in_command = {
	.name = "fold-in",
	.argp.options = options,
	.argp.parser = parse_option,
	.argp.args_doc = "MODEL FILE",
	.summary = "Add users or new ratings to a model, without retraining.",
	.argp.doc = "The items do not change. A known user keeps their earlier ratings.",
	.argp.children = reading_options,
	.min_operands = 2,
	.max_operands = 2,
	.run = run_fold_in,
};
