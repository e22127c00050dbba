// SPDX-License-Identifier: MIT
/*
 * The top items for each user. A batch has one user in each vector lane. It makes one pass over the
 * items, and keeps each user's best items in a min-heap. Batches run in parallel.
 *
 * The default sort key approximates the log of the probability that the user rates the item and
 * rates it highly: the log of the exposure probability, plus the standardised predicted rating.
 */
#include <math.h>

#include "../base/pipeline.h"
#include "exposure.h"

#define CHUNK_ITEMS  128
#define MIN_EXPOSURE 0.25f /* times an item's share; the linear estimate can be negative */

struct candidate {
	float key;
	uint32_t item;
};

struct request {
	const struct funksvd_model *model;
	const struct fsvd_exposure *exposure; /* nullptr for FUNKSVD_BY_RATING */
	enum funksvd_order order;
	uint32_t top;
	bool *is_candidate; /* per item */

	/* Used only by the calling thread. */
	const char *const *users;
	funksvd_picks_fn *fn;
	void *arg;
	struct funksvd_pick *picks;
	int err;
};

struct batch {
	struct fsvd_job job;
	struct request *request;
	size_t first_user; /* the position of lane 0 in the request */
	int lane_count;
	uint32_t users[FSVD_LANES];
	struct candidate *heaps; /* @top entries per lane; sorted best first when the job ends */
	uint16_t *rated_lanes;	 /* per item, a bit for each lane whose user rated it */

	/* The biases contribute bias_offset + bias_slope * the item's bias. */
	fsvd_lanes bias_offset, bias_slope;
	fsvd_lanes min_key; /* the root of each heap */
	fsvd_lanes coordinate_tile[FSVD_LANES];
	fsvd_lanes factor_tile[];
};

/* Of two items with equal keys, the one with the lower index is better. */
static bool is_worse(struct candidate a, struct candidate b)
{
	return a.key < b.key || (a.key == b.key && a.item > b.item);
}

static void replace_heap_root(struct candidate *heap, uint32_t count, struct candidate candidate)
{
	uint32_t index = 0;

	for (uint32_t child = 1; child < count; index = child, child = 2 * index + 1) {
		child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
		if (!is_worse(heap[child], candidate))
			break;
		heap[index] = heap[child];
	}
	heap[index] = candidate;
}

static void sort_heap(struct candidate *heap, uint32_t count)
{
	while (count--) {
		struct candidate worst = heap[0];

		replace_heap_root(heap, count, heap[count]);
		heap[count] = worst;
	}
}

static struct candidate *get_heap(const struct batch *batch, int lane)
{
	return batch->heaps + (size_t)lane * batch->request->top;
}

static void init_lane(struct batch *batch, int lane)
{
	const struct request *request = batch->request;
	const struct funksvd_model *model = request->model;
	const struct fsvd_bias_form *form = &model->bias_form;
	uint32_t user = batch->users[lane];
	float bias = user == FSVD_NO_ID ? 0 : model->biases[FUNKSVD_USERS][user];
	fsvd_lanes coordinates;

	batch->bias_offset[lane] = form->gain[FUNKSVD_USERS] * bias;
	batch->bias_slope[lane] = form->gain[FUNKSVD_ITEMS] + form->cross * bias;
	batch->min_key[lane] = -INFINITY;
	for (uint32_t i = 0; i < request->top; i++)
		get_heap(batch, lane)[i] = (struct candidate){ -INFINITY, FSVD_NO_ID };
	if (user == FSVD_NO_ID)
		return;

	for (size_t k = 0; k < model->stride; k++)
		batch->factor_tile[k][lane] = fsvd_get_vector(model, FUNKSVD_USERS, user)[k];
	for (uint32_t n = model->first[user]; n < model->first[user + 1]; n++)
		batch->rated_lanes[model->rated[n]] |= 1 << lane;
	if (request->order != FUNKSVD_BY_RELEVANCE)
		return;
	fsvd_project_user(model, user, &coordinates);
	for (int k = 0; k < FSVD_LANES; k++)
		batch->coordinate_tile[k][lane] = coordinates[k];
}

static void push_candidate(struct batch *batch, int lane, uint32_t item, float key)
{
	struct candidate *heap = get_heap(batch, lane);

	if (key <= batch->min_key[lane] || batch->rated_lanes[item] & 1 << lane)
		return;
	replace_heap_root(heap, batch->request->top, (struct candidate){ key, item });
	batch->min_key[lane] = heap[0].key;
}

/* Return an upper bound on logf(@x), from the exponent and mantissa bits of a positive @x. */
static inline float bound_log(float x)
{
	int32_t bits;

	memcpy(&bits, &x, sizeof(bits));
	return (float)bits * ((float)M_LN2 / 0x1p23f) - (127 - 0.09f) * (float)M_LN2;
}

/* Most items enter no heap, so test all lanes against a bound before taking any logarithm. */
static void rank_by_relevance(struct batch *batch, uint32_t item, const float *dots,
			      const float *deviations)
{
	const struct fsvd_item_exposure *exposure = &batch->request->exposure->items[item];
	float bias = batch->request->model->biases[FUNKSVD_ITEMS][item];
	float share = exposure->share, offset = exposure->log_odds_offset;
	float z[FSVD_LANES], probabilities[FSVD_LANES], bounds[FSVD_LANES];
	int may_enter = 0;

	for (int lane = 0; lane < FSVD_LANES; lane++) {
		z[lane] = dots[lane] + batch->bias_slope[lane] * bias + offset;
		probabilities[lane] = MAX(share + deviations[lane], MIN_EXPOSURE * share);
		bounds[lane] = z[lane] + bound_log(probabilities[lane]);
		may_enter |= -(bounds[lane] > batch->min_key[lane]);
	}
	for (int lane = 0; may_enter && lane < FSVD_LANES; lane++)
		if (bounds[lane] > batch->min_key[lane])
			push_candidate(batch, lane, item, z[lane] + logf(probabilities[lane]));
}

static void rank_by_rating(struct batch *batch, uint32_t item, const float *dots)
{
	float bias = batch->request->model->biases[FUNKSVD_ITEMS][item], z[FSVD_LANES];
	int may_enter = 0;

	for (int lane = 0; lane < FSVD_LANES; lane++) {
		z[lane] = dots[lane] + batch->bias_offset[lane] + batch->bias_slope[lane] * bias;
		may_enter |= -(z[lane] > batch->min_key[lane]);
	}
	for (int lane = 0; may_enter && lane < FSVD_LANES; lane++)
		push_candidate(batch, lane, item, z[lane]);
}

static void rank_by_popularity(struct batch *batch, uint32_t item)
{
	float count = (float)batch->request->exposure->items[item].rating_count;

	for (int lane = 0; lane < FSVD_LANES; lane++)
		push_candidate(batch, lane, item, count);
}

/* Rank the @count consecutive items from @first on. */
static void rank_chunk(struct batch *batch, uint32_t first, uint32_t count)
{
	float dots[CHUNK_ITEMS][FSVD_LANES] __aligned(CACHE_LINE);
	float deviations[CHUNK_ITEMS][FSVD_LANES] __aligned(CACHE_LINE);
	const struct request *request = batch->request;
	const struct funksvd_model *model = request->model;

	if (request->order == FUNKSVD_BY_POPULARITY) {
		for (uint32_t i = 0; i < count; i++)
			rank_by_popularity(batch, first + i);
		return;
	}
	model->kernel->dot_tile((float *)batch->factor_tile,
				fsvd_get_vector(model, FUNKSVD_ITEMS, first), model->stride, count,
				(float *)dots);
	if (request->order == FUNKSVD_BY_RATING) {
		for (uint32_t i = 0; i < count; i++)
			rank_by_rating(batch, first + i, dots[i]);
		return;
	}
	model->kernel->dot_tile((float *)batch->coordinate_tile,
				(float *)&request->exposure->loadings[first], FSVD_LANES, count,
				(float *)deviations);
	for (uint32_t i = 0; i < count; i++)
		rank_by_relevance(batch, first + i, dots[i], deviations[i]);
}

static void run_batch(struct fsvd_job *job)
{
	struct batch *batch = (struct batch *)job;
	const struct request *request = batch->request;
	uint32_t item_count = request->model->ids[FUNKSVD_ITEMS].count;

	for (int lane = 0; lane < FSVD_LANES; lane++)
		if (lane < batch->lane_count)
			init_lane(batch, lane);
		else
			batch->min_key[lane] = INFINITY;
	for (uint32_t first = 0; first < item_count;) {
		/* A run of candidates ends at the first zero byte. */
		uint32_t count = strnlen((char *)&request->is_candidate[first],
					 MIN(item_count - first, CHUNK_ITEMS));

		if (count)
			rank_chunk(batch, first, count);
		first += count ?: 1;
	}
	for (int lane = 0; lane < batch->lane_count; lane++)
		sort_heap(get_heap(batch, lane), request->top);
}

static int report_lane(const struct batch *batch, int lane)
{
	const struct request *request = batch->request;
	const struct funksvd_model *model = request->model;
	const struct candidate *best = get_heap(batch, lane);
	uint32_t user = batch->users[lane], count = 0;

	for (; count < request->top && best[count].item != FSVD_NO_ID; count++) {
		float z = request->order == FUNKSVD_BY_RATING ?
				  best[count].key :
				  fsvd_predict_standardised(model, user, best[count].item);

		request->picks[count] = (struct funksvd_pick){
			fsvd_ids_get_text(&model->ids[FUNKSVD_ITEMS], best[count].item),
			model->params.mean + model->params.scale * z,
		};
	}
	return request->fn(request->arg,
			   request->users ? request->users[batch->first_user + lane] :
					    fsvd_ids_get_text(&model->ids[FUNKSVD_USERS], user),
			   user != FSVD_NO_ID, request->picks, count);
}

static void free_batch(struct batch *batch)
{
	free(batch->heaps);
	free(batch->rated_lanes);
	free(batch);
}

static void retire_batch(struct fsvd_job *job)
{
	struct batch *batch = (struct batch *)job;

	for (int lane = 0; lane < batch->lane_count && !batch->request->err; lane++)
		batch->request->err = report_lane(batch, lane);
	free_batch(batch);
}

static struct batch *create_batch(struct request *request, size_t first_user, int lane_count)
{
	const struct funksvd_model *model = request->model;
	size_t size = sizeof(struct batch) + model->stride * sizeof(fsvd_lanes);
	struct batch *batch = aligned_alloc(alignof(struct batch), size);

	if (!batch)
		return nullptr;
	memset(batch, 0, size);
	batch->request = request;
	batch->first_user = first_user;
	batch->lane_count = lane_count;
	for (int lane = 0; lane < lane_count; lane++)
		batch->users[lane] =
			request->users ?
				fsvd_ids_find_equivalent(&model->ids[FUNKSVD_USERS],
							 request->users[first_user + lane]) :
				first_user + lane;
	batch->heaps = calloc(request->top, lane_count * sizeof(*batch->heaps));
	batch->rated_lanes = calloc(model->ids[FUNKSVD_ITEMS].count, sizeof(*batch->rated_lanes));
	if (batch->heaps && batch->rated_lanes)
		return batch;
	free_batch(batch);
	return nullptr;
}

static int run_request(struct request *request, size_t user_count, uint32_t thread_count)
{
	struct fsvd_pipeline pipeline = {
		.run = run_batch,
		.retire = retire_batch,
		.thread_limit = thread_count,
	};

	for (size_t first = 0; first < user_count && !request->err; first += FSVD_LANES) {
		struct batch *batch = create_batch(request, first,
						   (int)MIN(user_count - first, FSVD_LANES));

		if (batch)
			fsvd_pipeline_submit(&pipeline, &batch->job);
		else
			request->err = fsvd_fail_no_memory();
	}
	fsvd_pipeline_finish(&pipeline);
	return request->err;
}

static void set_candidate_flags(struct request *request, const char *const *ids, size_t count,
				bool value)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t item = fsvd_ids_find_equivalent(&request->model->ids[FUNKSVD_ITEMS],
							 ids[i]);

		if (item != FSVD_NO_ID)
			request->is_candidate[item] = value;
	}
}

int funksvd_rank(const struct funksvd_model *model, const char *const *users, size_t count,
		 const struct funksvd_ranking *ranking, funksvd_picks_fn *fn, void *arg)
{
	uint32_t item_count = model->ids[FUNKSVD_ITEMS].count;
	struct request request = {
		.model = model,
		.order = ranking->order,
		.top = MIN(ranking->top, item_count),
		.users = users,
		.fn = fn,
		.arg = arg,
	};
	int err;

	if (!ranking->top || ranking->order > FUNKSVD_BY_POPULARITY ||
	    ranking->threads > FUNKSVD_MAX_WORKERS)
		return fsvd_fail(
			EINVAL,
			"top (%u) must be at least 1, threads (%u) at most %u, and order (%u) valid",
			ranking->top, ranking->threads, FUNKSVD_MAX_WORKERS, ranking->order);
	if (ranking->order != FUNKSVD_BY_RATING) {
		request.exposure = fsvd_get_exposure(model);
		if (!request.exposure)
			return fsvd_fail_no_memory();
	}
	request.is_candidate = calloc(item_count, sizeof(*request.is_candidate));
	request.picks = calloc(request.top, sizeof(*request.picks));
	if (request.is_candidate && request.picks) {
		if (ranking->candidates)
			set_candidate_flags(&request, ranking->candidates, ranking->candidate_count,
					    true);
		else
			memset(request.is_candidate, true, item_count);
		set_candidate_flags(&request, ranking->excluded, ranking->excluded_count, false);
		err = run_request(&request, users ? count : model->ids[FUNKSVD_USERS].count,
				  ranking->threads ?: fsvd_count_cpus());
	} else {
		err = fsvd_fail_no_memory();
	}
	free(request.is_candidate);
	free(request.picks);
	return err;
}

int funksvd_recommend(const struct funksvd_model *model, const char *const *users, size_t count,
		      uint32_t top, funksvd_picks_fn *fn, void *arg)
{
	return funksvd_rank(model, users, count, &(struct funksvd_ranking){ .top = top }, fn, arg);
}
