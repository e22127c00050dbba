// SPDX-License-Identifier: GPL-2.0-only
/* GCC's OpenMP library, with its default wait policy. */
#include <omp.h>

#include "implementations.h"

static int mutex_init(void *mutex, unsigned int count, bool shared)
{
	omp_init_lock(mutex);
	return 0;
}

static int recursive_init(void *mutex, unsigned int count, bool shared)
{
	omp_init_nest_lock(mutex);
	return 0;
}

DEFINE_VOID_CALL(omp_set_lock)
DEFINE_VOID_CALL(omp_unset_lock)
DEFINE_TRY_CALL(omp_test_lock)
DEFINE_VOID_CALL(omp_set_nest_lock)
DEFINE_VOID_CALL(omp_unset_nest_lock)
DEFINE_TRY_CALL(omp_test_nest_lock)

#define LIBGOMP .name = "libgomp", .threads_only = true

DEFINE_IMPLEMENTATION(libgomp_mutex, LIBGOMP, .size = sizeof(omp_lock_t), .init = mutex_init,
		      .acquire = call_omp_set_lock, .release = call_omp_unset_lock,
		      .try_acquire = call_omp_test_lock);
DEFINE_IMPLEMENTATION(libgomp_recursive, LIBGOMP, .size = sizeof(omp_nest_lock_t),
		      .init = recursive_init, .acquire = call_omp_set_nest_lock,
		      .release = call_omp_unset_nest_lock, .try_acquire = call_omp_test_nest_lock);

/* The barrier belongs to the team of a parallel region, so there is no object to initialize. */
static int barrier_init(void *unused, unsigned int count, bool shared)
{
	return 0;
}

static int barrier_wait(void *unused)
{
#pragma omp barrier
	return 0;
}

static void run_parallel_region(void *(*function)(void *worker), struct worker *workers,
				unsigned int count)
{
#pragma omp parallel num_threads(count)
	function(&workers[omp_get_thread_num()]);
}

const struct implementation libgomp_barrier = { LIBGOMP, .init = barrier_init,
						.arrive = barrier_wait,
						.run_team = run_parallel_region };
