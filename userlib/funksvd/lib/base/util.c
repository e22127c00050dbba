// SPDX-License-Identifier: MIT
#include <sched.h>
#include <stdckdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "util.h"

/* The page before the array stores the length of the mapping, for fsvd_unmap(). */
void *fsvd_map(uint64_t count, size_t size, enum fsvd_sharing sharing)
{
	size_t page = getpagesize(), length;
	char *mem;

	if (ckd_mul(&length, count, size) || ckd_add(&length, length, page)) {
		errno = ENOMEM;
		return nullptr;
	}
	mem = mmap(nullptr, length, PROT_READ | PROT_WRITE,
		   MAP_ANONYMOUS | (sharing == FSVD_SHARED ? MAP_SHARED : MAP_PRIVATE), -1, 0);
	if (mem == MAP_FAILED)
		return nullptr;
	madvise(mem, length, MADV_HUGEPAGE);
	memcpy(mem, &length, sizeof(length));
	return mem + page;
}

void fsvd_unmap(void *mem)
{
	size_t length;
	char *start;

	if (!mem)
		return;
	start = (char *)mem - getpagesize();
	memcpy(&length, start, sizeof(length));
	munmap(start, length);
}

int fsvd_reserve(void *arrayp, size_t *capacity, size_t min_count, size_t size)
{
	size_t count = min_count + min_count / 2 + 16;
	void *array;

	if (min_count <= *capacity)
		return 0;
	memcpy(&array, arrayp, sizeof(array));
	array = count < min_count ? nullptr : reallocarray(array, count, size);
	if (!array)
		return fsvd_fail_no_memory();
	memcpy(arrayp, &array, sizeof(array));
	*capacity = count;
	return 0;
}

uint32_t fsvd_count_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ?
		       1 :
		       MIN((uint32_t)CPU_COUNT(&cpus), FUNKSVD_MAX_WORKERS);
}

double fsvd_get_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
