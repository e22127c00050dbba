/* SPDX-License-Identifier: MIT */
/* The kernels for vectors of WIDTH floats. kernel.c includes this once per instruction set. */

#define vec NAME(vec)
typedef float vec __attribute__((vector_size(WIDTH * sizeof(float)), may_alias));

static inline TARGET float NAME(dot)(const float *p, const float *q, size_t stride)
{
	const vec *pv = (const vec *)p, *qv = (const vec *)q;
	vec sum = pv[0] * qv[0];
	union {
		vec all;
		quad part[WIDTH / 4];
	} lanes;
	quad four;

	for (size_t k = 1; k < stride / WIDTH; k++)
		sum += pv[k] * qv[k];
	lanes.all = sum;
	four = lanes.part[0];
#pragma GCC unroll 4
	for (int k = 1; k < WIDTH / 4; k++)
		four += lanes.part[k];
	four += (quad){ four[2], four[3], four[2], four[3] };
	return four[0] + four[1];
}

static __always_inline TARGET double NAME(update_with_stride)(const struct fsvd_span *shared,
							      const struct fsvd_entry *entries,
							      size_t count, size_t stride)
{
	const struct fsvd_span span = *shared; /* a local copy, which the stores cannot alias */
	double loss = 0;

	for (size_t n = 0; n < count; n++) {
		struct fsvd_entry entry = entries[n];
		struct fsvd_row_state *user = &span.row_states[0][entry.row[0]];
		struct fsvd_row_state *item = &span.row_states[1][entry.row[1]];
		vec *p = (vec *)(span.vectors[0] + entry.row[0] * stride);
		vec *q = (vec *)(span.vectors[1] + entry.row[1] * stride);
		float a = user->bias, b = item->bias, p_decay = user->decay, q_decay = item->decay;
		float error = entry.z - fsvd_combine_biases(&span.bias_form, a, b) -
			      NAME(dot)((float *)p, (float *)q, stride);
		float p_step = error * user->step, q_step = error * item->step;

		if (n + PREFETCH_AHEAD < count)
			prefetch_rows(&span, &entries[n + PREFETCH_AHEAD], stride);
		user->bias = user->bias_decay * a +
			     error * (user->bias_step *
				      (span.bias_form.gain[0] + span.bias_form.cross * b));
		item->bias = item->bias_decay * b +
			     error * (item->bias_step *
				      (span.bias_form.gain[1] + span.bias_form.cross * a));
#pragma GCC unroll 8
		for (size_t k = 0; k < stride / WIDTH; k++) {
			vec pk = p[k], qk = q[k];

			p[k] = p_decay * pk + p_step * qk;
			q[k] = q_decay * qk + q_step * pk;
		}
		loss += error * error;
	}
	return loss;
}

static TARGET double NAME(update)(const struct fsvd_span *span, const struct fsvd_entry *entries,
				  size_t count)
{
	/* A constant stride lets the compiler unroll the loops for common factor counts. */
	switch (span->stride) {
	case 16:
		return NAME(update_with_stride)(span, entries, count, 16);
	case 32:
		return NAME(update_with_stride)(span, entries, count, 32);
	case 64:
		return NAME(update_with_stride)(span, entries, count, 64);
	case 128:
		return NAME(update_with_stride)(span, entries, count, 128);
	default:
		return NAME(update_with_stride)(span, entries, count, span->stride);
	}
}

/* Several vectors share each load of the tile. Their sums fill eight registers. */
static TARGET void NAME(dot_tile)(const float *tile, const float *vectors, size_t stride,
				  size_t count, float *out)
{
	constexpr size_t part_count = FSVD_LANES / WIDTH;
	constexpr size_t group_size = 8 / part_count;

	for (size_t first = 0; first < count; first += group_size) {
		size_t indexes[8];
		vec sums[8] = {};

		/* A partial group repeats its last vector. */
#pragma GCC unroll 8
		for (size_t i = 0; i < group_size; i++)
			indexes[i] = MIN(first + i, count - 1);
		for (size_t k = 0; k < stride; k++) {
			const vec *row = (const vec *)&tile[k * FSVD_LANES];

#pragma GCC unroll 8
			for (size_t j = 0; j < 8; j++)
				sums[j] += vectors[indexes[j / part_count] * stride + k] *
					   row[j % part_count];
		}
#pragma GCC unroll 8
		for (size_t j = 0; j < 8; j++)
			((vec *)&out[indexes[j / part_count] * FSVD_LANES])[j % part_count] =
				sums[j];
	}
}

#undef vec
#undef NAME
#undef TARGET
#undef WIDTH
