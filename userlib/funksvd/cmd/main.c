// SPDX-License-Identifier: MIT
/* Command dispatch and the top-level help. */
#include <math.h>

#include "cmd.h"

const char *argp_program_version = "funksvd " AQS_VERSION;

static const struct command *const commands[] = {
	&train_command,	  &eval_command,   &predict_command,  &recommend_command,
	&fold_in_command, &export_command, &generate_command, nullptr,
};

static void print_details(const struct command *command)
{
	struct argp argp = command->argp;

	argp.children = nullptr;
	printf("\n*The %s command*\n", command->name);
	argp_help(&argp, stdout, ARGP_HELP_DOC | ARGP_HELP_LONG, nullptr);
}

static void print_overview(void)
{
	for (int i = 0; commands[i]; i++)
		printf("%s funksvd %s [OPTION...]%s%s\n",
		       i ? "  or: " : "Usage:", commands[i]->name,
		       commands[i]->argp.args_doc ? " " : "", commands[i]->argp.args_doc ?: "");
	puts("Learn from ratings, and predict and recommend, by matrix factorisation.\n");
	for (int i = 0; commands[i]; i++)
		printf("  %-12s%s\n", commands[i]->name, commands[i]->summary);
	puts("\nA FILE of ratings has a user, an item and a rating on each line, separated by\n"
	     "commas, tabs, semicolons, bars, blanks or \"::\", or is in Matrix Market form. It\n"
	     "may be gzipped, and \"-\" is standard input. The newest rating of a pair is used.\n\n"
	     "\"funksvd COMMAND --help\" lists a command's options, and --help-all those of all.\n"
	     "The exit status is 0 for success, 1 for a failure and 2 for a bad command line.");
}

/* help2man generates the manual page from --help-all, which includes this. */
static void print_all_options(void)
{
	for (int i = 0; commands[i]; i++)
		print_details(commands[i]);
	puts("\n*Commands that read ratings*");
	argp_help(reading_options->argp, stdout, ARGP_HELP_LONG, nullptr);
}

[[noreturn]] static void print_examples_and_exit(void)
{
	puts("\nExamples:\n"
	     "  funksvd train ratings.csv --holdout 0.2\n"
	     "  funksvd train ratings.csv --model films.model\n"
	     "  funksvd recommend films.model alice --top 5");
	exit_successfully();
}

[[noreturn]] static void run_command(const struct command *command, int argc, char **argv)
{
	struct argp argp = command->argp;
	char name[32], doc[512];
	int first;

	snprintf(name, sizeof(name), "funksvd %s", command->name);
	argv[0] = name;
	snprintf(doc, sizeof(doc), "%s\v%s", command->summary, argp.doc);
	argp.doc = doc;
	argp_err_exit_status = EXIT_USAGE;
	funksvd_options_init(&args.options);
	args.synthetic = (struct funksvd_synthetic){ .ratings = 100000, .rank = 16, .noise = 0.6 };
	args.top = 10;
	args.relevant = NAN;
	if (argp_parse(&argp, argc, argv, 0, &first, nullptr))
		exit(EXIT_USAGE);

	args.operands = argv + first;
	args.operand_count = argc - first;
	if (args.operand_count < command->min_operands ||
	    args.operand_count > command->max_operands)
		exit_with_error(EXIT_USAGE, "usage: %s [OPTION...] %s", name,
				command->argp.args_doc ?: "");
	command->run();
	exit_successfully();
}

int main(int argc, char **argv)
{
	if (argc < 2)
		exit_with_error(EXIT_USAGE, "no command; try funksvd --help");
	for (int i = 0; commands[i]; i++)
		if (!strcmp(argv[1], commands[i]->name))
			run_command(commands[i], argc - 1, argv + 1);
	if (!strcmp(argv[1], "--version")) {
		puts(argp_program_version);
		exit_successfully();
	}
	if (!strcmp(argv[1], "--help-all")) {
		print_overview();
		print_all_options();
		print_examples_and_exit();
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_overview();
		print_examples_and_exit();
	}
	exit_with_error(EXIT_USAGE, "no command \"%s\"; try funksvd --help", ESCAPED(argv[1]));
}
