// SPDX-License-Identifier: MIT
#include <math.h>

#include "cmd.h"

static const struct argp_option options[] = {
	{ "ratings", OPT_RATINGS, "N", 0, "The number of ratings (default: 100000)", 0 },
	{ "users", OPT_USERS, "N", 0, "The number of users (default: one for 100 ratings)", 0 },
	{ "items", OPT_ITEMS, "N", 0,
	  "The maximum number of items (default: 4 times the square root of the ratings)", 0 },
	{ "rank", OPT_RANK, "N", 0, "The number of latent factors (default: 16)", 0 },
	{ "noise", OPT_NOISE, "X", 0, "The standard deviation of the noise (default: 0.6)", 0 },
	{ "seed", OPT_SEED, "N", 0, "The random seed (default: 1)", 0 },
	{ 0 }
};

static int print_rating(void *row_count, const char *user, const char *item, double rating)
{
	int halves = (int)(2 * rating);

	if (!(*(uint32_t *)row_count)++)
		puts("user,item,rating");
	printf("%s,%s,%d%s\n", user, item, halves / 2, halves % 2 ? ".5" : "");
	return 0;
}

static void run_generate(void)
{
	struct funksvd_synthetic spec = args.synthetic;
	uint32_t row_count = 0;

	spec.items = spec.items ?: (uint32_t)(4 * sqrt(spec.ratings));
	spec.users = spec.users ?: (uint32_t)ceil(spec.ratings / fmin(100, spec.items / 4.0));
	spec.seed = args.options.seed;
	exit_on_error(funksvd_generate(&spec, print_rating, &row_count));
}

const struct command generate_command = {
	.name = "generate",
	.argp.options = options,
	.argp.parser = parse_option,
	.summary = "Write synthetic ratings as CSV.",
	.argp.doc = "They are half stars from 1 to 5, from a random model, with skewed popularity.",
	.min_operands = 0,
	.max_operands = 0,
	.run = run_generate,
};
