// SPDX-License-Identifier: MIT
/* The parser for all options. Each command lists the options that it accepts. */
#include <math.h>

#include "cmd.h"

struct args args;

const char *const method_names[] = { "bias", "funk", nullptr };
const char *const lock_names[] = { "auto", "aqs", "pthread", "none", nullptr };
const char *const granularity_names[] = { "block", "row", "global", nullptr };

const char *const order_names[] = { "relevance", "rating", "popularity", nullptr };

static const struct argp_option reading[] = {
	{ "header", OPT_HEADER, "ANSWER", 0,
	  "yes or no: whether the first row is a header (default: auto)", 0 },
	{ "implicit", OPT_IMPLICIT, nullptr, 0,
	  "Read only pairs of a user and an item, such as clicks, and no ratings", 0 },
	{ "verbatim-ids", OPT_VERBATIM_IDS, nullptr, 0,
	  "Keep ids such as 1.0 and NA exactly as they are written", 0 },
	{ "wide", OPT_WIDE, "UNRATED", 0,
	  "Read a row per user and a column per item; a cell that is empty or UNRATED, such as 0 or NA, has no rating",
	  0 },
	{ "columns", OPT_COLUMNS, "U,I,R[,T]", 0,
	  "The user, item, rating and time columns, by name or by number from 1; T may be none (default: from the header, or 1,2,3 if there is no header)",
	  0 },
	{ "decimal", OPT_DECIMAL, "MARK", 0,
	  "point or comma; the other then groups thousands (default: either, where it is unambiguous)",
	  0 },
	{ "encoding", OPT_ENCODING, "NAME", 0, "The encoding, as iconv names it (default: UTF-8)",
	  0 },
	{ "json", OPT_JSON, nullptr, 0, "Write the result as JSON, one object per line", 0 },
	{ "quiet", OPT_QUIET, nullptr, 0, "Write only errors to standard error", 0 },
	{ 0 }
};

static const struct argp reading_argp = { .options = reading, .parser = parse_option };

const struct argp_child reading_options[] = {
	{ .argp = &reading_argp, .header = "Input and output:", .group = 10 },
	{ 0 }
};

int parse_choice(const char *option_name, const char *text, const char *const *names)
{
	char list[64] = "";
	int used = 0;

	for (int i = 0; names[i]; i++) {
		if (!strcmp(text, names[i]))
			return i;
		used += snprintf(list + used, sizeof(list) - used, "%s%s",
				 !i	      ? "" :
				 names[i + 1] ? ", " :
						" or ",
				 names[i]);
	}
	exit_with_error(EXIT_USAGE, "%s takes %s, not \"%s\"", option_name, list, ESCAPED(text));
}

void check_stdin_used_once(const char *const *paths, size_t count)
{
	size_t use_count = 0;

	for (size_t i = 0; i < count; i++)
		use_count += paths[i] && !strcmp(paths[i], "-");
	if (use_count > 1)
		exit_with_error(EXIT_USAGE, "standard input can be only one of the files");
}

static uint64_t parse_count(const char *option_name, const char *text, uint64_t min, uint64_t max)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (*text < '0' || *text > '9' || *end || errno || value < min || value > max)
		exit_with_error(EXIT_USAGE,
				"%s takes a whole number from %" PRIu64 " to %" PRIu64
				", not \"%s\"",
				option_name, min, max, ESCAPED(text));
	return value;
}

static double parse_signed_real(const char *option_name, const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !(fabs(value) <= FUNKSVD_MAX_MAGNITUDE))
		exit_with_error(EXIT_USAGE, "%s takes a number of magnitude up to %g, not \"%s\"",
				option_name, FUNKSVD_MAX_MAGNITUDE, ESCAPED(text));
	return value;
}

static double parse_real(const char *option_name, const char *text)
{
	double value = parse_signed_real(option_name, text);

	if (value < 0)
		exit_with_error(EXIT_USAGE, "%s takes a number that is not negative, not \"%s\"",
				option_name, ESCAPED(text));
	return value;
}

static double parse_auto(const char *option_name, const char *text)
{
	return strcmp(text, "auto") ? parse_real(option_name, text) : FUNKSVD_AUTO;
}

static error_t parse_training(int key, const char *text, struct funksvd_options *options)
{
	switch (key) {
	case OPT_EPOCHS:
		options->epochs = parse_count("--epochs", text, 1, 1000000);
		return 0;
	case OPT_FACTORS:
		options->factors = parse_count("--factors", text, 1, FUNKSVD_MAX_FACTORS);
		return 0;
	case OPT_GRANULARITY:
		options->granularity = parse_choice("--granularity", text, granularity_names);
		return 0;
	case OPT_KILL:
		options->kills = parse_count("--kill", text, 0, 1000000);
		return 0;
	case OPT_LOCK:
		options->lock = parse_choice("--lock", text, lock_names);
		return 0;
	case OPT_METHOD:
		options->method = parse_choice("--method", text, method_names);
		return 0;
	case OPT_PROCESSES:
		options->workers = parse_count("--processes", text, 1, FUNKSVD_MAX_WORKERS);
		options->processes = true;
		return 0;
	case OPT_RATE:
		options->rate = parse_auto("--rate", text);
		return 0;
	case OPT_REG:
		options->reg = parse_auto("--reg", text);
		return 0;
	case OPT_SEED:
		options->seed = parse_count("--seed", text, 0, UINT64_MAX);
		return 0;
	case OPT_THREADS:
		options->workers = parse_count("--threads", text, 1, FUNKSVD_MAX_WORKERS);
		args.threads = true;
		return 0;
	case OPT_VALIDATION:
		options->validation = parse_auto("--validation", text);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t parse_input(int key, const char *text)
{
	static const char *const marks[] = { "point", "comma", nullptr };
	static const char *const header_modes[] = { "auto", "yes", "no", nullptr };

	switch (key) {
	case OPT_COLUMNS:
		args.input.format.columns = text;
		return 0;
	case OPT_DECIMAL:
		args.input.format.decimal = ".,"[parse_choice("--decimal", text, marks)];
		return 0;
	case OPT_ENCODING:
		args.input.format.encoding = text;
		return 0;
	case OPT_HEADER:
		args.input.header = parse_choice("--header", text, header_modes);
		return 0;
	case OPT_IMPLICIT:
		args.input.format.pairs = true;
		return 0;
	case OPT_VERBATIM_IDS:
		args.input.verbatim_ids = true;
		return 0;
	case OPT_WIDE:
		args.input.wide = text;
		return 0;
	default:
		return parse_training(key, text, &args.options);
	}
}

error_t parse_option(int key, char *text, struct argp_state *state)
{
	switch (key) {
	case OPT_ALL:
		args.all = true;
		return 0;
	case OPT_CANDIDATES:
		if (args.candidates)
			exit_with_error(EXIT_USAGE, "--candidates takes only one file");
		args.candidates = text;
		return 0;
	case OPT_EXCLUDE:
		if (args.exclude)
			exit_with_error(EXIT_USAGE, "--exclude takes only one file");
		args.exclude = text;
		return 0;
	case OPT_RANK_BY:
		args.order = parse_choice("--rank-by", text, order_names);
		return 0;
	case OPT_RELEVANT:
		args.relevant = parse_signed_real("--relevant", text);
		return 0;
	case OPT_FOLD_IN:
		args.fold_in = text;
		return 0;
	case OPT_HOLDOUT:
		args.holdout = parse_real("--holdout", text);
		if (args.holdout >= 1)
			exit_with_error(EXIT_USAGE,
					"--holdout takes a fraction below 1, such as 0.2");
		return 0;
	case OPT_ITEMS:
		args.synthetic.items = parse_count("--items", text, 1, FUNKSVD_MAX_IDS);
		return 0;
	case OPT_JSON:
		args.json = true;
		return 0;
	case OPT_MODEL:
		args.model = text;
		return 0;
	case OPT_NOISE:
		args.synthetic.noise = parse_real("--noise", text);
		return 0;
	case OPT_QUIET:
		is_quiet = true;
		return 0;
	case OPT_RANK:
		args.synthetic.rank = parse_count("--rank", text, 0, FUNKSVD_MAX_FACTORS);
		return 0;
	case OPT_RATINGS:
		args.synthetic.ratings = parse_count("--ratings", text, 1, FUNKSVD_MAX_RATINGS);
		return 0;
	case OPT_TEST:
		args.test = text;
		return 0;
	case OPT_TOP:
		args.top = parse_count("--top", text, 0, UINT32_MAX);
		return 0;
	case OPT_USERS:
		args.synthetic.users = parse_count("--users", text, 1, FUNKSVD_MAX_IDS);
		return 0;
	default:
		return parse_input(key, text);
	}
}
