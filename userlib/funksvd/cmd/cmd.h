/* SPDX-License-Identifier: MIT */
/* Declarations shared by the commands, which call only the library's public functions. */
#ifndef FSVD_CMD_H
#define FSVD_CMD_H

#include <alloca.h>
#include <argp.h>
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "../funksvd.h"

#define EXIT_USAGE 2

#ifndef __printf
#define __printf(a, b) __attribute__((format(printf, a, b)))
#endif

/* The parsed command line. */
struct args {
	char **operands;
	int operand_count;
	struct funksvd_input input; /* without a path */
	struct funksvd_options options;
	struct funksvd_synthetic synthetic;
	const char *model, *test, *fold_in, *candidates, *exclude;
	double holdout;
	double relevant; /* NAN selects the model's default */
	uint32_t top;
	enum funksvd_order order;
	bool all, threads, json;
};

extern struct args args;

enum option_key {
	OPT_MODEL = 'o',
	OPT_FACTORS = 'k',
	OPT_TOP = 'n',
	OPT_QUIET = 'q',
	OPT_ALL = 256,
	OPT_CANDIDATES,
	OPT_COLUMNS,
	OPT_DECIMAL,
	OPT_ENCODING,
	OPT_EPOCHS,
	OPT_EXCLUDE,
	OPT_FOLD_IN,
	OPT_GRANULARITY,
	OPT_HEADER,
	OPT_HOLDOUT,
	OPT_IMPLICIT,
	OPT_ITEMS,
	OPT_JSON,
	OPT_KILL,
	OPT_LOCK,
	OPT_METHOD,
	OPT_NOISE,
	OPT_PROCESSES,
	OPT_RANK,
	OPT_RANK_BY,
	OPT_RATE,
	OPT_RATINGS,
	OPT_REG,
	OPT_RELEVANT,
	OPT_SEED,
	OPT_TEST,
	OPT_THREADS,
	OPT_USERS,
	OPT_VALIDATION,
	OPT_VERBATIM_IDS,
	OPT_WIDE,
};

/* Options that several commands list. */
/* clang-format off */
#define OPTION_THREADS { "threads", OPT_THREADS, "N", 0, "Use N threads (default: one per CPU)", 0 }
#define OPTION_RANK_BY { "rank-by", OPT_RANK_BY, "ORDER", 0, \
	"Order the items by relevance (default), rating or popularity", 0 }
#define OPTION_TEST_TOP { "top", OPT_TOP, "N", 0, \
	"Evaluate lists of N items; 0 skips this (default: 10)", 0 }
#define OPTION_RELEVANT { "relevant", OPT_RELEVANT, "RATING", 0, \
	"The lowest relevant test rating (default: three quarters up the scale)", 0 }
/* clang-format on */

struct command {
	const char *name;
	const char *summary;
	struct argp argp; /* its doc follows @summary in the help */
	int min_operands, max_operands;
	void (*run)(void);
};

extern const struct command train_command, eval_command, predict_command, recommend_command;
extern const struct command fold_in_command, export_command, generate_command;

/* report.c: messages on standard error, and exit */
extern bool is_quiet;
__printf(1, 2) void log_info(const char *fmt, ...);
[[noreturn]] __printf(2, 3) void exit_with_error(int status, const char *fmt, ...);
[[noreturn]] void exit_successfully(void);
void exit_on_error(int err);

/* Return @pointer, or exit if it is nullptr. */
void *check_allocation(void *pointer);

#define ESCAPED(text) funksvd_escape(alloca(256), 256, text)

/* Make SIGINT, SIGTERM and SIGHUP only set @caught_signal. It is raised again at exit. */
void catch_signals(void);
extern volatile sig_atomic_t caught_signal;

/* Make those signals terminate the process again, and terminate if one was caught. */
void restore_signals(void);

/* args.c */
extern const char *const method_names[], *const lock_names[], *const granularity_names[];
extern const char *const order_names[];
extern const struct argp_child reading_options[]; /* for a command that reads ratings */
error_t parse_option(int key, char *text, struct argp_state *state);
int parse_choice(const char *option_name, const char *text, const char *const *names);

/* Exit if more than one of the @count @paths, which may be nullptr, is standard input. */
void check_stdin_used_once(const char *const *paths, size_t count);

/* output.c: CSV and JSON. Only one thread may use @file at a time. */
void print_id(FILE *file, const char *id); /* and a comma */
void print_number(FILE *file, double value, char terminator);

/* These two take over the reference to @value. */
void set_member(json_t *object, const char *key, json_t *value);
void print_json(FILE *file, json_t *value);
void set_count(json_t *object, const char *key, uint64_t count);

/* files.c: loading, with a log of what was read */
struct rating_file {
	const char *path;
	size_t column_numbers[4]; /* as in &struct funksvd_columns */
	struct funksvd_ratings *ratings;
};

struct funksvd_model *load_model(const char *path);

/* Exit if --implicit would make every rating 0 for a @model that was trained on ratings. */
void check_implicit_model(const struct funksvd_model *model);

const char *get_display_name(const char *path);

/* Return the input options for @file, with a callback that logs and stores its columns. */
struct funksvd_input get_input(struct rating_file *file);
struct rating_file load_ratings(const char *path);
void log_summary(const char *path, const struct funksvd_ratings *ratings);
json_t *columns_to_json(const struct rating_file *file);

/* scores.c: the test results of train and eval */
struct scores {
	struct funksvd_score error;
	double threshold;
	struct funksvd_ranking_score ranking, baseline;
};

struct scores compute_scores(const struct funksvd_model *model, const struct funksvd_ratings *test);
void print_scores(const struct scores *scores);
json_t *scores_to_json(const struct scores *scores);

/* fold_in.c */
struct rating_file fold_in_file(struct funksvd_model *model, const char *path,
				struct funksvd_folded *folded);

#endif /* FSVD_CMD_H */
