// SPDX-License-Identifier: MIT
/*
 * Parses the command line and runs the command.  help2man makes the manual page from the help text.
 */
#include <argp.h>
#include <limits.h>

#include "aqsctl.h"

const char *argp_program_version = "aqsctl " AQS_VERSION;

static struct options options = { .interval = 1 };

enum {
	OPT_JSON = 'j',
	OPT_INTERVAL = 'd',
	OPT_COUNT = 'n',
	OPT_DOT = 'g',
	OPT_ALL = 'a',
	OPT_ON_DEATH = 'D',
	OPT_STACKS = 's',
};

static const struct command {
	const char *name;
	int (*run)(const struct options *parsed);
	const char *keys; /* the short keys of the options that it accepts */
} commands[] = {
	{ "locks", run_locks_command, "jas" },	 { "deadlocks", run_deadlocks_command, "jgs" },
	{ "top", run_top_command, "jdn" },	 { "doctor", run_doctor_command, "j" },
	{ "metrics", run_metrics_command, "j" }, { "run", run_exec_command, "D" },
};

static const struct argp_option option_list[] = {
	{ nullptr, 0, nullptr, 0, "Options:", 0 },
	{ "json", OPT_JSON, nullptr, 0, "Write JSON, a line for each result", 0 },
	{ "all", OPT_ALL, nullptr, 0,
	  "locks: also list named objects that are held but not contended", 0 },
	{ "stacks", OPT_STACKS, nullptr, 0,
	  "locks, deadlocks: show the call stack of each thread that you may ptrace", 0 },
	{ "dot", OPT_DOT, nullptr, 0, "deadlocks: write a graph for Graphviz", 0 },
	{ "interval", OPT_INTERVAL, "SECONDS", 0, "top: time between updates (default: 1)", 0 },
	{ "count", OPT_COUNT, "N", 0, "top: stop after N updates", 0 },
	{ "on-death", OPT_ON_DEATH, "ACTION", 0,
	  "run: keep (the default) or release the locks that a dead process held exclusively", 0 },
	{}
};

static const char usage[] =
	"locks [PID]\ndeadlocks\ntop\nmetrics\ndoctor\nrun -- COMMAND [ARGUMENT...]";

static const char manual[] =
	"See who holds what, and find deadlocks, in programs that use aqs. It works on stopped processes, and stops none itself, except that --stacks may stop a thread for a moment. It shows only the processes that you could inspect through /proc.\n\n"
	"Commands:\n"
	"  locks       list each contended object with its holders and waiters\n"
	"  deadlocks   explain each cycle of threads that wait for one another\n"
	"  top         show where waiting time goes, by sampling\n"
	"  metrics     print cumulative counters in Prometheus's text format\n"
	"  doctor      say why " DEVICE " cannot be used, and what fixes it\n"
	"  run         run COMMAND with its pthread locks on aqs\vThe exit status is 1 if deadlocks finds a cycle or doctor a problem, 2 for an error, and otherwise 0.\n\n"
	"The exit status of run is that of COMMAND, or 125 if aqs is unusable, 126 if COMMAND cannot be run and 127 if it is not found.\n\n"
	"Examples:\n"
	"  aqsctl locks 1234\n"
	"  aqsctl locks --all --stacks\n"
	"  aqsctl deadlocks --dot | dot -Tsvg >deadlock.svg\n"
	"  aqsctl run -- xz -T4 big.tar";

static const struct command *command;
static bool option_given[CHAR_MAX];

static unsigned int parse_number(struct argp_state *state, const char *name, const char *text)
{
	guint64 number = 0;

	if (!g_ascii_string_to_unsigned(text, 10, 1, INT_MAX, &number, nullptr))
		argp_error(state, "%s must be a positive integer, not \"%s\"", name,
			   escape_text(text));
	return number;
}

static double parse_interval(struct argp_state *state, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.01 && seconds <= 86400))
		argp_error(state, "--interval takes from 0.01 to 86400 seconds, not \"%s\"",
			   escape_text(text));
	return seconds;
}

static void parse_operand(struct argp_state *state, const char *text)
{
	if (!command) {
		for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
			if (!strcmp(text, commands[i].name))
				command = &commands[i];
		if (!command)
			argp_error(state, "there is no command \"%s\"", escape_text(text));
	} else if (command->run == run_exec_command) {
		options.command = &state->argv[state->next - 1];
		state->next = state->argc;
	} else if (command->run == run_locks_command && !options.pid) {
		options.pid = parse_number(state, "PID", text);
	} else {
		argp_error(state, "%s does not take the argument \"%s\"", command->name,
			   escape_text(text));
	}
}

static void check_options(struct argp_state *state)
{
	for (const struct argp_option *option = &option_list[1]; option->name; option++)
		if (option_given[option->key] && !strchr(command->keys, option->key))
			argp_error(state, "%s does not take --%s", command->name, option->name);
	if (options.json && options.dot)
		argp_error(state, "choose one of --json and --dot");
	if (options.stacks && options.dot)
		argp_error(state, "choose one of --stacks and --dot");
	if (command->run == run_exec_command && !options.command)
		argp_error(state, "run needs a command");
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	switch (key) {
	case OPT_JSON:
		options.json = true;
		break;
	case OPT_ALL:
		options.all = true;
		break;
	case OPT_STACKS:
		options.stacks = true;
		break;
	case OPT_DOT:
		options.dot = true;
		break;
	case OPT_INTERVAL:
		options.interval = parse_interval(state, text);
		break;
	case OPT_ON_DEATH:
		if (strcmp(text, "keep") && strcmp(text, "release"))
			argp_error(state, "--on-death takes keep or release, not \"%s\"",
				   escape_text(text));
		options.on_death = text;
		break;
	case OPT_COUNT:
		options.count = parse_number(state, "--count", text);
		break;
	case ARGP_KEY_ARG:
		parse_operand(state, text);
		return 0;
	case ARGP_KEY_END:
		if (command)
			check_options(state);
		else
			argp_usage(state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	option_given[key] = true;
	return 0;
}

int main(int argc, char **argv)
{
	static const struct argp argp = {
		.options = option_list,
		.parser = parse_option,
		.args_doc = usage,
		.doc = manual,
	};
	int status;

	argp_err_exit_status = EXIT_ERROR;
	if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, nullptr, nullptr) || !command)
		return EXIT_ERROR;
	status = command->run(&options);
	flush_output();
	return status;
}
