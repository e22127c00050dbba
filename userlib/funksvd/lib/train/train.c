// SPDX-License-Identifier: MIT
/* The training loop: initialisation, epochs, validation and restarts. */
#include <math.h>

#include "worker_pool.h"
#include "schedule.h"

#define INITIAL_NORM	 0.15 /* the expected norm of an initial vector */
#define MIN_NOISE	 1e-3
#define DIVERGENCE_RATIO 10 /* training diverged if its MSE is this multiple of the variance */
#define MAX_RESTARTS	 12

struct training {
	struct funksvd_options options;
	const struct funksvd_ratings *ratings;
	struct funksvd_model *model;
	struct fsvd_grid grid;
	struct fsvd_worker_pool *pool;
	struct funksvd_progress progress;
};

/*
 * The default is 5% of the ratings, but at least 100 ratings, and at most 20% or 100,000 ratings.
 */
static double get_validation_fraction(const struct training *training)
{
	double ratings = training->ratings->summary.ratings;

	if (training->options.validation >= 0)
		return training->options.validation;
	return fmin(fmin(0.2, 100000 / ratings), fmax(0.05, 100 / ratings));
}

static float draw_weight(uint64_t *random, double range)
{
	return (float)(range * (2 * fsvd_to_unit_interval(fsvd_random(random)) - 1));
}

static void initialize_weights(struct training *training)
{
	struct funksvd_model *model = training->model;
	double range = INITIAL_NORM * sqrt(3.0 / model->params.factors);
	uint64_t random = ~training->options.seed;

	/* If all ratings are equal, zero weights fit them exactly. */
	if (model->params.min == model->params.max)
		range = 0;

	for_each_side(side) {
		for (uint32_t row = 0; row < model->ids[side].count; row++) {
			float *vector = fsvd_get_vector(model, side, row);

			/*
			 * If the mean is near zero, FunkSVD's first factor needs a random start
			 * like the others.
			 */
			training->pool->row_states[side][row].bias =
				fabsf(model->bias_form.gain[side]) < 1 ?
					draw_weight(&random, range) :
					0;
			for (size_t k = 0; k < model->stride; k++)
				vector[k] = k < model->width ? draw_weight(&random, range) : 0;
		}
	}
	model->params.prior.noise = 1;
}

static void set_all_coefficients(struct training *training,
				 const struct fsvd_learning_rate *learning_rate)
{
	for_each_side(side)
		for (uint32_t row = 0; row < training->model->ids[side].count; row++)
			fsvd_set_coefficients(&training->pool->row_states[side][row],
					      training->model, learning_rate, side,
					      training->grid.counts[side][row]);
}

static void copy_biases_to_model(struct training *training)
{
	for_each_side(side)
		for (uint32_t row = 0; row < training->model->ids[side].count; row++)
			training->model->biases[side][row] =
				training->pool->row_states[side][row].bias;
}

/* Return the standardised RMSE of the validation set. */
static double compute_validation_rmse(const struct training *training)
{
	const struct fsvd_params *params = &training->model->params;
	const struct fsvd_grid *grid = &training->grid;
	double squares = 0;

	for (uint32_t b = 0; b < grid->stripes * grid->stripes; b++) {
		uint32_t user = grid->edges[FUNKSVD_USERS][b / grid->stripes];
		uint32_t item = grid->edges[FUNKSVD_ITEMS][b % grid->stripes];

		for (uint32_t n = grid->blocks[b].validation_begin; n < grid->blocks[b].end; n++) {
			const struct fsvd_entry *entry = &grid->entries[n];
			double error = params->mean + params->scale * entry->z -
				       fsvd_predict_rating(training->model, user + entry->row[0],
							   item + entry->row[1]);

			squares += error * error;
		}
	}
	return sqrt(squares / grid->validation_count) / params->scale;
}

/* Return ERANGE if training diverged. */
static int run_epoch(struct training *training, struct fsvd_schedule *schedule)
{
	struct funksvd_progress *progress = &training->progress;
	struct fsvd_params *params = &training->model->params;
	bool is_final = fsvd_schedule_is_final(schedule);
	uint32_t updates = training->ratings->summary.ratings -
			   (is_final ? 0 : training->grid.validation_count);
	double start = fsvd_get_seconds(), loss, error;
	int err;

	set_all_coefficients(training, &schedule->learning_rate);
	training->pool->includes_validation = is_final;
	/* Request kills from the second epoch on, when all workers are running. */
	if (progress->epochs && progress->epochs <= training->options.kills)
		atomic_store(&training->pool->kill_request, true);
	err = fsvd_pool_run_epoch(training->pool, &loss);
	if (err)
		return err;
	if (!(loss < DIVERGENCE_RATIO * (double)training->ratings->summary.ratings))
		return ERANGE;
	copy_biases_to_model(training);

	error = sqrt(loss / updates);
	progress->train_rmse = error * params->scale;
	if (training->grid.validation_count && !is_final) {
		error = compute_validation_rmse(training);
		progress->validation_rmse = error * params->scale;
	}
	if (!isfinite(error))
		return ERANGE;
	if (!is_final)
		params->prior.noise = fmax(error, MIN_NOISE);
	progress->rate = schedule->learning_rate.scale_factor;
	fsvd_schedule_advance(schedule, error);

	progress->epochs = schedule->epoch;
	progress->updates += updates;
	progress->seconds += fsvd_get_seconds() - start;
	fsvd_pool_get_statistics(training->pool, progress);
	if (training->options.on_epoch)
		training->options.on_epoch(training->options.arg, progress);
	return 0;
}

static int run_sgd(struct training *training, double scale_factor)
{
	struct fsvd_schedule schedule;
	int err = 0;

	initialize_weights(training);
	fsvd_schedule_init(&schedule, &training->options, training->grid.validation_count,
			   scale_factor);
	while (!err && schedule.epoch < schedule.epoch_limit)
		err = run_epoch(training, &schedule);
	return err ?: fsvd_model_is_finite(training->model) ? 0 : ERANGE;
}

/* Extreme outliers can make the automatic step size diverge, so retry with half of it. */
static int run_sgd_with_restarts(struct training *training)
{
	int err = run_sgd(training, 1);

	while (err == ERANGE && training->options.rate < 0 &&
	       training->progress.restarts < MAX_RESTARTS)
		err = run_sgd(training, pow(0.5, ++training->progress.restarts));
	if (err == ERANGE)
		return fsvd_fail(err, "training diverged; try a lower --rate");
	return err;
}

static int create_model(struct training *training)
{
	const struct funksvd_summary *summary = &training->ratings->summary;
	int err = 0;

	training->model = fsvd_model_new(&(struct fsvd_params){
		.method = training->options.method,
		.factors = training->options.factors,
		.mean = summary->mean,
		.scale = summary->deviation	     ?:
				 fabs(summary->mean) ?:
						       1,
		.min = summary->min,
		.max = summary->max,
		.prior.reg = training->options.reg,
	});
	if (!training->model)
		return fsvd_fail_no_memory();
	for_each_side(side) {
		const struct fsvd_ids *ids = &training->ratings->ids[side];

		err = err   ?:
			      fsvd_ids_intern_all(&training->model->ids[side], ids->text,
						  ids->text_size);
	}
	return err   ?:
		       fsvd_model_map(training->model,
				      (uint32_t[]){ summary->users, summary->items },
				      training->options.processes ? FSVD_SHARED : FSVD_PRIVATE);
}

static int copy_rated_items(struct funksvd_model *model, const struct funksvd_ratings *ratings)
{
	size_t users = ratings->summary.users, count = ratings->summary.ratings;

	model->first = fsvd_map(users + 1, sizeof(uint32_t), FSVD_PRIVATE);
	model->rated = fsvd_map(count, sizeof(uint32_t), FSVD_PRIVATE);
	if (!model->first || !model->rated)
		return fsvd_fail_no_memory();
	memcpy(model->first, ratings->first, (users + 1) * sizeof(uint32_t));
	memcpy(model->rated, ratings->item, count * sizeof(uint32_t));
	return 0;
}

int funksvd_train(const struct funksvd_ratings *ratings, const struct funksvd_options *options,
		  struct funksvd_model **model, struct funksvd_progress *progress)
{
	struct training training = {
		.options = *options,
		.ratings = ratings,
		.progress.validation_rmse = -1,
	};
	int err;

	err = fsvd_ratings_check_finished(ratings)	       ?:
		      funksvd_options_check(&training.options) ?:
								 create_model(&training);
	if (!err)
		err = fsvd_grid_build(&training.grid, ratings, &training.model->params,
				      get_validation_fraction(&training), options->seed);
	if (!err) {
		memcpy(training.model->params.prior.variance, training.grid.variance,
		       sizeof(training.grid.variance));
		err = fsvd_pool_new(&training.pool, &training.options, &training.grid, training.model) ?:
			      run_sgd_with_restarts(&training);
	}
	fsvd_pool_free(training.pool);
	fsvd_grid_free(&training.grid);

	/* The grid is freed first, to reduce peak memory use. */
	if (!err)
		err = copy_rated_items(training.model, ratings);
	if (err) {
		funksvd_model_free(training.model);
		return err;
	}
	*model = training.model;
	if (progress)
		*progress = training.progress;
	return 0;
}
