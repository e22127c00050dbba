/* SPDX-License-Identifier: GPL-2.0-only */
/* Helpers for the trainer's tests. A helper that fails aborts the test. */
#ifndef FUNKSVD_HELPERS_H
#define FUNKSVD_HELPERS_H

#include <funksvd.h>

#define MUST_OK(call) abort_on_error(call, #call)
void abort_on_error(int err, const char *expression);

/* Generated ratings, with every fifth held out. */
struct data {
	struct funksvd_synthetic spec;
	double (*transform)(double stars); /* may be NULL */
	struct funksvd_ratings *train, *test;
	unsigned int rows;
};

void generate_data(struct data *data);
struct funksvd_model *train_model(const struct data *data, const struct funksvd_options *options);
double compute_test_rmse(const struct data *data, const struct funksvd_model *model);

/* Return the default options, with two worker threads and pthread locks. */
struct funksvd_options get_default_options(void);

/* Return the path of an in-memory file that contains @bytes. It is valid until the next call. */
const char *create_memory_file(const void *bytes, size_t size);

/* Return the contents of @model's file, in a buffer that the caller frees. */
char *serialize_model(const struct funksvd_model *model, size_t *size);
bool are_models_equal(const struct funksvd_model *a, const struct funksvd_model *b);

#endif /* FUNKSVD_HELPERS_H */
