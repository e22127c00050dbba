// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "cmd.h"

static const struct argp_option options[] = {
	{ .doc = "Results:", .group = 1 },
	{ "model", OPT_MODEL, "OUT", 0, "Save the model, replacing an old one atomically", 0 },
	{ "test", OPT_TEST, "FILE", 0, "Evaluate the trained model on these ratings", 0 },
	{ "holdout", OPT_HOLDOUT, "FRACTION", 0,
	  "Hold out a random fraction of the ratings as the test set", 0 },
	OPTION_TEST_TOP,
	OPTION_RELEVANT,
	OPTION_RANK_BY,

	{ .doc = "Learning:", .group = 2 },
	{ "method", OPT_METHOD, "NAME", 0,
	  "bias: r = mean + b_u + b_i + p.q (default); funk: r = p.q", 0 },
	{ "factors", OPT_FACTORS, "N", 0, "The length of p and q (default: 64)", 0 },
	{ "epochs", OPT_EPOCHS, "N", 0,
	  "Run exactly N epochs (default: stop when the validation error stops improving)", 0 },
	{ "validation", OPT_VALIDATION, "FRACTION", 0,
	  "The fraction used for early stopping, and for training in the final epochs (default: about 0.05)",
	  0 },
	{ "rate", OPT_RATE, "X", 0,
	  "One constant learning rate (default: one for each user and item, from the data)", 0 },
	{ "reg", OPT_REG, "X", 0,
	  "One constant L2 weight (default: one for each user and item, from the data)", 0 },
	{ "seed", OPT_SEED, "N", 0, "The random seed (default: 1)", 0 },

	{ .doc = "Workers:", .group = 3 },
	{ "threads", OPT_THREADS, "N", 0, "Worker threads (default: one for each CPU)", 0 },
	{ "processes", OPT_PROCESSES, "N", 0,
	  "Worker processes, replaced if they are killed; needs the aqs module", 0 },
	{ "kill", OPT_KILL, "N", 0, "Kill a worker process during an update, in each of N epochs",
	  0 },
	{ "lock", OPT_LOCK, "NAME", 0,
	  "aqs, pthread or none (default: aqs if the module is usable, otherwise pthread)", 0 },
	{ "granularity", OPT_GRANULARITY, "NAME", 0,
	  "What a lock covers: block (default, and fastest), row or global", 0 },
	{ 0 }
};

struct display {
	bool terminal;
	struct funksvd_progress previous;
};

static double get_update_rate(const struct funksvd_progress *progress)
{
	return progress->seconds > 0 ? (double)progress->updates / progress->seconds : 0;
}

static void log_epoch(void *arg, const struct funksvd_progress *now)
{
	struct display *display = arg;
	const struct funksvd_progress *before = &display->previous;
	uint64_t locks = now->locks.recovered - before->locks.recovered;
	uint64_t blocks = now->locks.blocks_recovered - before->locks.blocks_recovered;
	char validation[32] = "";

	if (now->restarts > before->restarts)
		log_info("training diverged, and restarted with a smaller step size");
	if (now->deaths > before->deaths)
		log_info("epoch %u: workers killed and replaced: %u", now->epochs,
			 now->deaths - before->deaths);
	if (locks || blocks)
		log_info("epoch %u: recovered from dead workers: locks %" PRIu64
			 ", unfinished blocks %" PRIu64,
			 now->epochs, locks, blocks);
	if (now->validation_rmse >= 0 && now->validation_rmse != before->validation_rmse)
		snprintf(validation, sizeof(validation), "validation %.5g", now->validation_rmse);
	if (display->terminal)
		log_info("epoch %3u  RMSE %-8.5g %-19s step %3.0f%%  %.3g M updates/s", now->epochs,
			 now->train_rmse, validation, 100 * now->rate, get_update_rate(now) / 1e6);
	display->previous = *now;
}

static json_t *locks_to_json(const struct funksvd_progress *progress)
{
	json_t *locks = json_object();

	set_count(locks, "acquired", progress->locks.acquired);
	set_count(locks, "contended", progress->locks.contended);
	set_member(locks, "wait_seconds", json_real(progress->locks.wait_seconds));
	set_count(locks, "recovered", progress->locks.recovered);
	set_count(locks, "blocks_recovered", progress->locks.blocks_recovered);
	return locks;
}

static void print_json_report(const struct rating_file *file,
			      const struct funksvd_progress *progress, const struct scores *scores)
{
	const struct funksvd_summary *summary = funksvd_ratings_summary(file->ratings);
	const struct funksvd_options *config = &args.options;
	json_t *report = scores ? scores_to_json(scores) : json_object();

	set_member(report, "columns", columns_to_json(file));
	set_count(report, "ratings", summary->ratings);
	set_count(report, "users", summary->users);
	set_count(report, "items", summary->items);
	set_count(report, "repeats", summary->repeats);
	set_member(report, "min_rating", json_real(summary->min));
	set_member(report, "max_rating", json_real(summary->max));

	set_member(report, "method", json_string(method_names[config->method]));
	set_count(report, "factors", config->factors);
	set_member(report, "lock", json_string(lock_names[config->lock]));
	set_member(report, "granularity", json_string(granularity_names[config->granularity]));
	set_count(report, config->processes ? "processes" : "threads", config->workers);
	set_member(report, "simd", json_string(funksvd_simd()));

	set_count(report, "epochs", progress->epochs);
	set_member(report, "train_rmse", json_real(progress->train_rmse));
	if (progress->validation_rmse >= 0)
		set_member(report, "validation_rmse", json_real(progress->validation_rmse));
	set_count(report, "updates", progress->updates);
	set_member(report, "seconds", json_real(progress->seconds));
	set_member(report, "updates_per_second", json_real(get_update_rate(progress)));
	set_count(report, "deaths", progress->deaths);
	set_member(report, "locks", locks_to_json(progress));
	print_json(stdout, report);
}

static void print_text_report(const struct funksvd_progress *progress, const struct scores *scores)
{
	printf("%u epochs in %.3g s, %.3g M updates/s; training RMSE %.5g", progress->epochs,
	       progress->seconds, get_update_rate(progress) / 1e6, progress->train_rmse);
	if (progress->validation_rmse >= 0)
		printf(", validation RMSE %.5g", progress->validation_rmse);
	printf("\nlocks (%s): %" PRIu64 " taken, %" PRIu64 " contended, %.3g s of waiting\n",
	       lock_names[args.options.lock], progress->locks.acquired, progress->locks.contended,
	       progress->locks.wait_seconds);
	if (args.options.processes)
		printf("workers replaced: %u, locks recovered: %" PRIu64 ", blocks redone: %" PRIu64
		       "\n",
		       progress->deaths, progress->locks.recovered,
		       progress->locks.blocks_recovered);
	if (scores)
		print_scores(scores);
}

/* Report invalid arguments before the ratings are read, which can take a long time. */
static void check_arguments(void)
{
	int err;

	if (args.threads && args.options.processes)
		exit_with_error(EXIT_USAGE, "choose --threads or --processes, not both");
	if (args.test && args.holdout)
		exit_with_error(EXIT_USAGE, "choose --test or --holdout, not both");
	check_stdin_used_once((const char *[]){ args.operands[0], args.test }, 2);
	err = funksvd_options_check(&args.options);
	if (err)
		exit_with_error(err == EINVAL ? EXIT_USAGE : EXIT_FAILURE, "%s", funksvd_error());
	if (args.model)
		exit_on_error(funksvd_save_check(args.model));
}

static struct funksvd_model *train_model(const struct funksvd_ratings *ratings,
					 struct funksvd_progress *progress)
{
	struct display display = { .terminal = isatty(STDERR_FILENO) };
	struct funksvd_options config = args.options;
	struct funksvd_model *model;
	int err;

	catch_signals();
	log_info("%s with %u factors (%s); %s: %u, lock: %s, granularity: %s",
		 config.method == FUNKSVD_BIAS ? "BiasSVD" : "FunkSVD", config.factors,
		 funksvd_simd(), config.processes ? "processes" : "threads", config.workers,
		 lock_names[config.lock], granularity_names[config.granularity]);
	config.cancel = &caught_signal;
	config.on_epoch = log_epoch;
	config.arg = &display;
	err = funksvd_train(ratings, &config, &model, progress);
	if (caught_signal)
		exit_with_error(EXIT_FAILURE, "interrupted; nothing was saved");
	exit_on_error(err);
	return model;
}

static void check_ratings_vary(const struct rating_file *file)
{
	const struct funksvd_summary *summary = funksvd_ratings_summary(file->ratings);

	if (summary->min == summary->max && !args.input.format.pairs)
		exit_with_error(
			EXIT_FAILURE,
			"%s: every rating is %g; select the rating column with --columns, or specify --implicit to learn only from who rated what",
			get_display_name(file->path), summary->min);
}

static void run_train(void)
{
	struct rating_file file = { .path = args.operands[0] };
	struct funksvd_input input = get_input(&file);
	struct funksvd_ratings *test = nullptr;
	struct funksvd_progress progress;
	struct funksvd_model *model;
	struct scores scores;

	check_arguments();
	exit_on_error(funksvd_read_input(&input, args.holdout, args.options.seed, &file.ratings,
					 args.holdout ? &test : nullptr));
	log_summary(file.path, file.ratings);
	check_ratings_vary(&file);
	if (test)
		log_summary("held out", test);
	else if (args.test)
		test = load_ratings(args.test).ratings;

	model = train_model(file.ratings, &progress);
	if (args.model)
		exit_on_error(funksvd_save(model, args.model));
	restore_signals();
	if (test)
		scores = compute_scores(model, test);
	if (args.json)
		print_json_report(&file, &progress, test ? &scores : nullptr);
	else
		print_text_report(&progress, test ? &scores : nullptr);

	funksvd_model_free(model);
	funksvd_ratings_free(test);
	funksvd_ratings_free(file.ratings);
}

const struct command train_command = {
	.name = "train",
	.argp.options = options,
	.argp.parser = parse_option,
	.argp.args_doc = "FILE",
	.summary = "Fit a model to ratings.",
	.argp.doc =
		"With block granularity, a seed gives the same model for any number of workers.",
	.argp.children = reading_options,
	.min_operands = 1,
	.max_operands = 1,
	.run = run_train,
};
