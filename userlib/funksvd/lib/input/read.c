// SPDX-License-Identifier: MIT
/*
 * Reading a file into &struct funksvd_ratings on two threads. The calling thread parses rows and
 * queues them in batches, and a collector thread interns their ids. Either thread stops the other
 * by closing the queue.
 */
#include <math.h>
#include <stdio.h>
#include <xxhash.h>

#include "../base/ratings.h"
#include "../base/sync.h"
#include "lines.h"
#include "scan.h"
#include "timestamp.h"

#define BATCH_ROWS     4096
#define BATCH_BYTES    (128 << 10)
#define PREFETCH_AHEAD 16

/* With fewer ratings of repeated items, equal values could be a coincidence. */
#define MIN_REPEATED_ITEMS 50

struct batch {
	uint32_t count;
	size_t size, capacity;
	struct row {
		uint32_t id[2]; /* offsets in @text */
		float rating;
	} rows[BATCH_ROWS];
	bool has_times;
	double times[BATCH_ROWS];
	char text[];
};

struct reader {
	const struct fsvd_sync *sync;
	void *queue;
	double fraction;
	uint64_t seed;
	struct funksvd_ratings *training, *holdout;

	/* Written by the calling thread. */
	struct batch *current_batch __aligned(CACHE_LINE);
	struct fsvd_consumer consumer;

	/* Written by the collector. */
	int err __aligned(CACHE_LINE);
	char error[256];
};

/* The split depends only on the ids, so all ratings of one pair are on the same side. */
static bool is_holdout(const struct reader *reader, const char *user, const char *item)
{
	uint64_t hash = XXH3_64bits_withSeed(user, strlen(user), reader->seed);

	return fsvd_to_unit_interval(XXH3_64bits_withSeed(item, strlen(item), hash)) <
	       reader->fraction;
}

static int collect_batch(struct reader *reader, const struct batch *batch)
{
	const struct row *row, *end = batch->rows + batch->count;
	int err = 0;

	for (row = batch->rows; row < end && !err; row++) {
		const char *user = batch->text + row->id[0], *item = batch->text + row->id[1];
		struct funksvd_ratings *ratings = reader->training;

		if (end - row > PREFETCH_AHEAD)
			for_each_side(side)
				fsvd_ids_prefetch(&reader->training->ids[side],
						  batch->text + row[PREFETCH_AHEAD].id[side]);
		if (reader->holdout && is_holdout(reader, user, item))
			ratings = reader->holdout;
		err = batch->has_times ? fsvd_ratings_add_timed(ratings, user, item, row->rating,
								batch->times[row - batch->rows]) :
					 funksvd_ratings_add(ratings, user, item, row->rating);
	}
	return err;
}

static void *run_collector(void *arg)
{
	struct reader *reader = arg;
	void *batch;
	int err;

	while (!(err = reader->sync->take(reader->queue, &batch))) {
		reader->err = reader->err ?: collect_batch(reader, batch);
		free(batch);
		if (reader->err)
			reader->sync->close(reader->queue);
	}
	if (err != EPIPE)
		reader->err = fsvd_fail(err, "%s", strerror(err));
	snprintf(reader->error, sizeof(reader->error), "%s", funksvd_error());
	reader->sync->close(reader->queue);
	return nullptr;
}

static int flush_batch(struct reader *reader)
{
	int err = reader->current_batch ? reader->sync->put(reader->queue, reader->current_batch) :
					  0;

	if (err)
		return fsvd_fail(err, "%s", strerror(err));
	reader->current_batch = nullptr;
	return 0;
}

static int queue_row(void *arg, const char *user, const char *item, double rating, double time)
{
	size_t user_size = strlen(user) + 1, item_size = strlen(item) + 1;
	size_t size = user_size + item_size;
	struct reader *reader = arg;
	struct batch *batch = reader->current_batch;

	if (!batch || batch->count == BATCH_ROWS || batch->size + size > batch->capacity) {
		int err = flush_batch(reader);

		if (err)
			return err;
		batch = malloc(sizeof(*batch) + BATCH_BYTES + size);
		if (!batch)
			return fsvd_fail_no_memory();
		batch->has_times = reader->consumer.has_times;
		batch->count = 0;
		batch->size = 0;
		batch->capacity = BATCH_BYTES + size;
		reader->current_batch = batch;
	}
	if (batch->has_times)
		batch->times[batch->count] = time;
	batch->rows[batch->count++] = (struct row){ { batch->size, batch->size + user_size },
						    (float)rating };
	memcpy(mempcpy(batch->text + batch->size, user, user_size), item, item_size);
	batch->size += size;
	return 0;
}

static int run_threads(struct reader *reader, const struct funksvd_input *input)
{
	pthread_t collector;
	int err = pthread_create(&collector, nullptr, run_collector, reader);

	if (err)
		return fsvd_fail(err, "cannot start a thread: %s", strerror(err));
	err = fsvd_scan(input, &reader->consumer) ?: flush_batch(reader);
	reader->sync->close(reader->queue);
	pthread_join(collector, nullptr);
	free(reader->current_batch);
	if (!reader->err)
		return err;
	fsvd_set_error("%s", reader->error);
	fsvd_add_error_location(input->path, 0);
	return reader->err;
}

/* Reject a rating column whose value depends only on the item, as a price or an average does. */
static int check_ratings_vary(const struct funksvd_ratings *ratings)
{
	const struct funksvd_summary *summary = &ratings->summary;
	uint32_t n = 0;
	float *values;

	if (summary->ratings - summary->items < MIN_REPEATED_ITEMS || summary->min == summary->max)
		return 0;
	values = calloc(summary->items, sizeof(*values));
	if (!values)
		return fsvd_fail_no_memory();
	for (uint32_t i = 0; i < summary->items; i++)
		values[i] = NAN;
	for (; n < summary->ratings; n++) {
		if (islessgreater(values[ratings->item[n]], ratings->value[n]))
			break;
		values[ratings->item[n]] = ratings->value[n];
	}
	free(values);
	if (n < summary->ratings)
		return 0;
	return fsvd_fail(
		EINVAL,
		"the rating column has one value per item, as an average does; specify --columns USER,ITEM,RATING");
}

static int finish_ratings(const struct reader *reader, struct funksvd_ratings *ratings)
{
	if (ratings->time)
		fsvd_resolve_times(ratings->time, ratings->summary.ratings,
				   reader->consumer.time_notations);
	return funksvd_ratings_finish(ratings);
}

static int finish_reading(const struct reader *reader)
{
	int err;

	if (reader->holdout &&
	    !(reader->training->summary.ratings && reader->holdout->summary.ratings))
		return fsvd_fail(ENODATA, "too few ratings to hold out %g of them",
				 reader->fraction);
	err = finish_ratings(reader, reader->training);
	if (!err && reader->holdout)
		err = finish_ratings(reader, reader->holdout);
	if (!err && reader->consumer.has_unused_number)
		err = check_ratings_vary(reader->training);
	return err;
}

int funksvd_read_input(const struct funksvd_input *input, double fraction, uint64_t seed,
		       struct funksvd_ratings **ratings, struct funksvd_ratings **holdout)
{
	struct reader reader = {
		.sync = aqs_init() ? &fsvd_sync_pthread : &fsvd_sync_aqs,
		.fraction = fraction,
		.seed = seed,
		.training = funksvd_ratings_new(),
		.holdout = holdout ? funksvd_ratings_new() : nullptr,
		.consumer = { .add_rating = queue_row, .arg = &reader, .needs_times = true },
	};
	int err;

	reader.queue = reader.sync->queue_new();
	if (reader.queue && reader.training && (reader.holdout || !holdout))
		err = run_threads(&reader, input);
	else
		err = fsvd_fail_no_memory();
	free(reader.queue);
	if (!err) {
		err = finish_reading(&reader);
		if (err)
			fsvd_add_error_location(input->path, 0);
	}
	if (err) {
		funksvd_ratings_free(reader.training);
		funksvd_ratings_free(reader.holdout);
		return err;
	}
	*ratings = reader.training;
	if (holdout)
		*holdout = reader.holdout;
	return 0;
}

int funksvd_read_split(const char *path, const struct funksvd_format *format, double fraction,
		       uint64_t seed, struct funksvd_ratings **ratings,
		       struct funksvd_ratings **holdout)
{
	struct funksvd_input input = { .path = path };

	if (format)
		input.format = *format;
	return funksvd_read_input(&input, fraction, seed, ratings, holdout);
}

int funksvd_read(const char *path, const struct funksvd_format *format,
		 struct funksvd_ratings **ratings)
{
	return funksvd_read_split(path, format, 0, 0, ratings, nullptr);
}
