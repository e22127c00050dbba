// SPDX-License-Identifier: MIT
#include "kernel.h"

#define PREFETCH_AHEAD 16

#define KERNEL(name, isa) { name, update_##isa, dot_##isa, dot_tile_##isa }

typedef float quad __attribute__((vector_size(16)));

static __always_inline void prefetch_rows(const struct fsvd_span *span,
					  const struct fsvd_entry *entry, size_t stride)
{
#pragma GCC unroll 2
	for_each_side(side) {
		__builtin_prefetch(&span->row_states[side][entry->row[side]]);
#pragma GCC unroll 8
		for (size_t k = 0; k < stride; k += FSVD_LANES)
			__builtin_prefetch(span->vectors[side] + entry->row[side] * stride + k);
	}
}

#define NAME(name) name##_base
#define TARGET
#define WIDTH 4
#include "kernel_body.h"

#ifdef __x86_64__
#include <xmmintrin.h>

#define NAME(name) name##_avx2
#define TARGET	   __attribute__((target("avx2,fma")))
#define WIDTH	   8
#include "kernel_body.h"

#define NAME(name) name##_avx512
#define TARGET	   __attribute__((target("avx512f,fma")))
#define WIDTH	   16
#include "kernel_body.h"

const struct fsvd_kernel *fsvd_get_kernel(unsigned int rank)
{
	static const struct fsvd_kernel kernels[] = {
		KERNEL("avx512", avx512),
		KERNEL("avx2", avx2),
		KERNEL("sse2", base),
	};

	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
		rank += 2;
	else if (!__builtin_cpu_supports("avx512f"))
		rank += 1;
	return rank < ARRAY_SIZE(kernels) ? &kernels[rank] : nullptr;
}

void fsvd_flush_denormals(void)
{
	_MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
}
#else
const struct fsvd_kernel *fsvd_get_kernel(unsigned int rank)
{
	static const struct fsvd_kernel kernel = KERNEL("generic", base);

	return rank ? nullptr : &kernel;
}

void fsvd_flush_denormals(void)
{
}
#endif

const char *funksvd_simd(void)
{
	return fsvd_get_kernel(0)->name;
}
