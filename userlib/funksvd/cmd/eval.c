// SPDX-License-Identifier: MIT
#include "cmd.h"

static const struct argp_option options[] = {
	OPTION_TEST_TOP, OPTION_RELEVANT, OPTION_RANK_BY, OPTION_THREADS, {},
};

static void run_eval(void)
{
	struct funksvd_model *model = load_model(args.operands[0]);
	struct rating_file test;
	struct scores scores;

	check_implicit_model(model);
	test = load_ratings(args.operands[1]);
	scores = compute_scores(model, test.ratings);

	if (args.json) {
		json_t *report = scores_to_json(&scores);

		set_member(report, "columns", columns_to_json(&test));
		print_json(stdout, report);
	} else {
		print_scores(&scores);
	}
	funksvd_ratings_free(test.ratings);
	funksvd_model_free(model);
}

const struct command eval_command = {
	.name = "eval",
	.argp.options = options,
	.argp.parser = parse_option,
	.argp.args_doc = "MODEL FILE",
	.summary = "Measure a model's predictions and recommendations on test ratings.",
	.argp.doc =
		"RMSE and MAE cover every rating: an unknown user or item is predicted as an average one. nDCG, precision and recall cover known users and items.",
	.argp.children = reading_options,
	.min_operands = 2,
	.max_operands = 2,
	.run = run_eval,
};
