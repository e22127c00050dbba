// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>
#include <unistd.h>

#include "helpers.h"
#include "lib/model/model_file.h"

void abort_on_error(int err, const char *expression)
{
	if (!err)
		return;
	fprintf(stderr, "# %s: %d (%s)\n", expression, err, funksvd_error());
	abort();
}

static int add_row(void *arg, const char *user, const char *item, double stars)
{
	struct data *data = arg;

	return funksvd_ratings_add(++data->rows % 5 ? data->train : data->test, user, item,
				   data->transform ? data->transform(stars) : stars);
}

void generate_data(struct data *data)
{
	data->train = funksvd_ratings_new();
	data->test = funksvd_ratings_new();
	MUST_OK(funksvd_generate(&data->spec, add_row, data));
	MUST_OK(funksvd_ratings_finish(data->train));
	MUST_OK(funksvd_ratings_finish(data->test));
}

struct funksvd_model *train_model(const struct data *data, const struct funksvd_options *options)
{
	struct funksvd_model *model;

	MUST_OK(funksvd_train(data->train, options, &model, nullptr));
	return model;
}

double compute_test_rmse(const struct data *data, const struct funksvd_model *model)
{
	struct funksvd_score score;

	MUST_OK(funksvd_evaluate(model, data->test, &score));
	return score.rmse;
}

struct funksvd_options get_default_options(void)
{
	struct funksvd_options options;

	funksvd_options_init(&options);
	options.workers = 2;
	options.lock = FUNKSVD_LOCK_PTHREAD;
	return options;
}

const char *create_memory_file(const void *bytes, size_t size)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", MFD_CLOEXEC);
	MUST_OK(ftruncate(fd, 0) || pwrite(fd, bytes, size, 0) != (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

char *serialize_model(const struct funksvd_model *model, size_t *size)
{
	char *bytes;
	FILE *file = open_memstream(&bytes, size);

	MUST_OK(!file || !fsvd_model_write(model, file) || fclose(file));
	return bytes;
}

bool are_models_equal(const struct funksvd_model *a, const struct funksvd_model *b)
{
	size_t a_size, b_size;
	char *a_bytes = serialize_model(a, &a_size), *b_bytes = serialize_model(b, &b_size);
	bool equal = a_size == b_size && !memcmp(a_bytes, b_bytes, a_size);

	free(a_bytes);
	free(b_bytes);
	return equal;
}
