// SPDX-License-Identifier: MIT
/* The main thread parses pairs into batches, which are predicted and formatted in parallel. */
#include "../lib/base/pipeline.h"
#include "cmd.h"

#define BATCH_BYTES (32U << 10)

static const struct argp_option options[] = { OPTION_THREADS, {} };

struct predictor {
	const struct funksvd_model *model;
	struct fsvd_pipeline pipeline;
	struct batch *current_batch;
	bool has_printed_header;
	uint64_t unknown_users, unknown_items;
};

struct batch {
	struct fsvd_job job;
	struct predictor *predictor;
	char *output;
	size_t output_size;
	uint32_t unknown_users, unknown_items;
	size_t size;
	char ids[]; /* alternating NUL-terminated user and item ids */
};

static void print_prediction(FILE *file, const char *user, const char *item,
			     const struct funksvd_prediction *prediction)
{
	if (args.json) {
		print_json(file,
			   json_pack("{ss ss sf sb sb}", "user", user, "item", item, "prediction",
				     prediction->rating, "known_user", prediction->known_user,
				     "known_item", prediction->known_item));
		return;
	}
	print_id(file, user);
	print_id(file, item);
	print_number(file, prediction->rating, '\n');
}

static void run_batch(struct fsvd_job *job)
{
	struct batch *batch = (struct batch *)job;
	FILE *file = check_allocation(open_memstream(&batch->output, &batch->output_size));

	for (const char *user = batch->ids; user < batch->ids + batch->size;) {
		const char *item = user + strlen(user) + 1;
		struct funksvd_prediction prediction = funksvd_predict(batch->predictor->model,
								       user, item);

		print_prediction(file, user, item, &prediction);
		batch->unknown_users += !prediction.known_user;
		batch->unknown_items += !prediction.known_item;
		user = item + strlen(item) + 1;
	}
	if (ferror(file) || fclose(file))
		exit_with_error(EXIT_FAILURE, "out of memory");
}

static void retire_batch(struct fsvd_job *job)
{
	struct batch *batch = (struct batch *)job;
	struct predictor *predictor = batch->predictor;

	if (!args.json && !predictor->has_printed_header)
		puts("user,item,prediction");
	predictor->has_printed_header = true;
	fwrite(batch->output, 1, batch->output_size, stdout);
	predictor->unknown_users += batch->unknown_users;
	predictor->unknown_items += batch->unknown_items;
	free(batch->output);
	free(batch);
}

static void submit_batch(struct predictor *predictor)
{
	if (predictor->current_batch)
		fsvd_pipeline_submit(&predictor->pipeline, &predictor->current_batch->job);
	predictor->current_batch = nullptr;
}

static int add_pair(void *arg, const char *user, const char *item, double rating)
{
	size_t user_size = strlen(user) + 1, item_size = strlen(item) + 1;
	struct predictor *predictor = arg;
	struct batch *batch = predictor->current_batch;

	if (!batch || batch->size + user_size + item_size > BATCH_BYTES) {
		submit_batch(predictor);
		batch = check_allocation(
			malloc(sizeof(*batch) + BATCH_BYTES + user_size + item_size));
		*batch = (struct batch){ .predictor = predictor };
		predictor->current_batch = batch;
	}
	memcpy(mempcpy(batch->ids + batch->size, user, user_size), item, item_size);
	batch->size += user_size + item_size;
	return 0;
}

static void run_predict(void)
{
	struct funksvd_model *model = load_model(args.operands[0]);
	struct rating_file file = { .path = args.operands[1] };
	struct funksvd_input input = get_input(&file);
	struct predictor predictor = {
		.model = model,
		.pipeline.run = run_batch,
		.pipeline.retire = retire_batch,
		.pipeline.thread_limit = args.options.workers,
	};
	int err;

	input.format.pairs = true;
	if (args.operand_count == 3)
		err = add_pair(&predictor, args.operands[1], args.operands[2], 0);
	else
		err = funksvd_scan_input(&input, add_pair, &predictor);
	submit_batch(&predictor);
	fsvd_pipeline_finish(&predictor.pipeline);
	exit_on_error(err);
	if (predictor.unknown_users || predictor.unknown_items)
		log_info("predicted as average: %" PRIu64 " rows of unknown users, %" PRIu64
			 " of unknown items",
			 predictor.unknown_users, predictor.unknown_items);
	funksvd_model_free(model);
}

const struct command predict_command = {
	.name = "predict",
	.argp.options = options,
	.argp.parser = parse_option,
	.argp.args_doc = "MODEL {FILE | USER ITEM}",
	.summary = "Predict the rating of each pair of a user and an item.",
	.argp.doc = "The result is CSV, in the order of FILE, which needs no rating column.",
	.argp.children = reading_options,
	.min_operands = 2,
	.max_operands = 3,
	.run = run_predict,
};
