// SPDX-License-Identifier: GPL-2.0-only
/*
 * The libFuzzer target. An input that starts with the model magic is loaded and used as a model.
 * Any other input is read as ratings, with options that its first byte and size select.
 */
#include <math.h>
#include <xxhash.h>

#include "helpers.h"
#include "lib/model/model_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int check_picks(void *arg, const char *user, bool known, const struct funksvd_pick *picks,
		       uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		MUST_OK(!isfinite(picks[i].score) ||
			!isfinite(funksvd_predict(arg, user, picks[i].item).rating));
	return 0;
}

static void use_model(struct funksvd_model *model)
{
	struct funksvd_ratings *ratings = funksvd_ratings_new();
	struct funksvd_folded folded;

	MUST_OK(funksvd_recommend(model, nullptr, 0, 3, check_picks, model));
	MUST_OK(funksvd_ratings_add(ratings, "new", funksvd_model_id(model, FUNKSVD_ITEMS, 0), 1));
	MUST_OK(funksvd_ratings_finish(ratings));
	if (!funksvd_fold_in(model, ratings, &folded))
		MUST_OK(funksvd_recommend(model, (const char *[]){ "new", "?" }, 2, 3, check_picks,
					  model));
	funksvd_ratings_free(ratings);
	funksvd_model_free(model);
}

/* Correct the checksum, so that mutated inputs reach the code after the checksum test. */
static void fuzz_model(const uint8_t *data, size_t size)
{
	uint64_t checksum = XXH3_64bits(data, size - sizeof(checksum));
	char *checksummed = malloc(size);
	struct funksvd_model *model;

	memcpy(mempcpy(checksummed, data, size - sizeof(checksum)), &checksum, sizeof(checksum));
	if (!funksvd_load(create_memory_file(checksummed, size), &model))
		use_model(model);
	free(checksummed);
}

static int check_row(void *arg, const char *user, const char *item, double rating)
{
	MUST_OK(!*user || !*item || !isfinite(rating));
	return 0;
}

static void fuzz_ratings(unsigned int choice, const uint8_t *data, size_t size)
{
	static const char *const columns[] = { nullptr, nullptr, "3,1,2", "a,2,rating" };
	static const char *const encodings[] = { nullptr, nullptr, "latin1", "UTF-16BE" };
	struct funksvd_input input = { .header = size % 7 % 3, .wide = size % 5 ? nullptr : "0" };
	const struct funksvd_format format = {
		.columns = columns[choice & 3],
		.encoding = encodings[choice >> 2 & 3],
		.decimal = "\0\0.,"[choice >> 4 & 3],
		.pairs = choice & 64,
	};
	struct funksvd_options options = get_default_options();
	struct funksvd_ratings *ratings;
	struct funksvd_model *model, *loaded;
	char *bytes;

	input.path = create_memory_file(data, size);
	input.format = format;
	if (funksvd_scan_input(&input, check_row, nullptr) || choice < 128 ||
	    funksvd_read_input(&input, 0, 0, &ratings, nullptr))
		return;

	/* Every file that is read without error must also train, save and load. */
	options.method = size & 1;
	options.factors = 2;
	options.epochs = 3;
	MUST_OK(funksvd_train(ratings, &options, &model, nullptr));
	bytes = serialize_model(model, &size);
	MUST_OK(funksvd_load(create_memory_file(bytes, size), &loaded));
	use_model(loaded);
	free(bytes);
	funksvd_model_free(model);
	funksvd_ratings_free(ratings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size >= 8 && !memcmp(data, FSVD_MAGIC, 8))
		fuzz_model(data, size);
	else if (size)
		fuzz_ratings(data[0], data + 1, size - 1);
	return 0;
}
