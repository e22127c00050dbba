/* SPDX-License-Identifier: MIT */
/*
 * The vectorised arithmetic. It uses standardised ratings: z = (rating - mean) / deviation.
 *
 * Each user u and item i has a factor vector (p, q) and a scalar bias (a_u, a_i):
 *
 *	z = gain[0] a_u + gain[1] a_i + cross a_u a_i + p.q
 *
 * BiasSVD has both gains 1 and cross 0. FunkSVD has no biases, but its first factor must represent
 * the mean m. If that factor is written as sqrt(m) + a, its product is m + sqrt(m) (a_u + a_i) +
 * a_u a_i, which has the same form. With either method an all-zero row is the average user or
 * item, and L2 regularisation shrinks a row towards it.
 */
#ifndef FSVD_KERNEL_H
#define FSVD_KERNEL_H

#include "../base/util.h"

/* Vectors are zero-padded to a multiple of this many floats, which is one cache line. */
#define FSVD_LANES 16

typedef float fsvd_lanes
	__attribute__((vector_size(FSVD_LANES * sizeof(float)), aligned(CACHE_LINE), may_alias));

struct fsvd_bias_form {
	float gain[2];
	float cross;
};

static inline float fsvd_combine_biases(const struct fsvd_bias_form *bias_form, float user,
					float item)
{
	return (bias_form->gain[0] + bias_form->cross * item) * user + bias_form->gain[1] * item;
}

/* The SGD state of one user or item. An update is x = decay * x + step * error * gradient. */
struct fsvd_row_state {
	float bias, bias_decay, bias_step;
	float decay, step;
};

/* One rating. @row has the user and item indexes, relative to a &struct fsvd_span. */
struct fsvd_entry {
	uint16_t row[2];
	float z;
};

struct fsvd_span {
	float *vectors[2];
	struct fsvd_row_state *row_states[2];
	size_t stride;
	struct fsvd_bias_form bias_form;
};

struct fsvd_kernel {
	const char *name;
	/* Apply one SGD update per entry, and return the sum of the squared errors before each. */
	double (*update)(const struct fsvd_span *span, const struct fsvd_entry *entries,
			 size_t count);
	float (*dot)(const float *p, const float *q, size_t stride);
	/* Set out[i][l] to the dot product of vector i and column l of tile[stride][FSVD_LANES]. */
	void (*dot_tile)(const float *tile, const float *vectors, size_t stride, size_t count,
			 float *out);
};

/* Return the kernel of this @rank among those that the CPU supports, fastest first, or nullptr. */
const struct fsvd_kernel *fsvd_get_kernel(unsigned int rank);

/* Flush denormals to zero in this thread. Decaying factors become denormal, which is slow. */
void fsvd_flush_denormals(void);

#endif /* FSVD_KERNEL_H */
