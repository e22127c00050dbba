// SPDX-License-Identifier: MIT
#include "cmd.h"

static void run_export(void)
{
	static const char *const sides[] = { "users", "items", nullptr };
	enum funksvd_side side = parse_choice("export", args.operands[1], sides);
	struct funksvd_model *model = load_model(args.operands[0]);
	struct funksvd_shape shape = funksvd_model_shape(model);
	double factors[FUNKSVD_MAX_FACTORS];

	printf("%s%s", side == FUNKSVD_USERS ? "user" : "item",
	       shape.method == FUNKSVD_BIAS ? ",mean,bias" : "");
	for (uint32_t k = 0; k < shape.factors; k++)
		printf(",f%u", k + 1);
	putchar('\n');

	for (uint32_t row = 0; row < shape.count[side]; row++) {
		double bias = funksvd_model_row(model, side, row, factors);

		print_id(stdout, funksvd_model_id(model, side, row));
		if (shape.method == FUNKSVD_BIAS) {
			print_number(stdout, shape.mean, ',');
			print_number(stdout, bias, ',');
		}
		for (uint32_t k = 0; k < shape.factors; k++)
			print_number(stdout, factors[k], k + 1 < shape.factors ? ',' : '\n');
	}
	funksvd_model_free(model);
}

const struct command export_command = {
	.name = "export",
	.argp.args_doc = "MODEL {users | items}",
	.summary = "Write the factors of the users or of the items as CSV.",
	.argp.doc =
		"They are in the units of the ratings. A BiasSVD model adds the mean and the bias.",
	.min_operands = 2,
	.max_operands = 2,
	.run = run_export,
};
