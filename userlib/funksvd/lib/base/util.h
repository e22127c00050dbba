/* SPDX-License-Identifier: MIT */
/* Helpers for error reporting, memory allocation, time and random numbers. */
#ifndef FSVD_UTIL_H
#define FSVD_UTIL_H

#include <alloca.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../../funksvd.h"

#define CACHE_LINE 64

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#endif
#ifndef __printf
#define __printf(a, b) __attribute__((format(printf, a, b)))
#endif
#ifndef __aligned
#define __aligned(n) __attribute__((aligned(n)))
#endif

#define for_each_side(side) for (int side = FUNKSVD_USERS; side <= FUNKSVD_ITEMS; side++)

/* Format the message that funksvd_error() returns. The arguments may include that message. */
__printf(1, 2) void fsvd_set_error(const char *fmt, ...);

#define fsvd_fail(err, ...)   (fsvd_set_error(__VA_ARGS__), (err))
#define fsvd_fail_no_memory() fsvd_fail(ENOMEM, "out of memory")

/*
 * Escape and truncate user-supplied text. The result is valid until the calling function returns.
 */
#define ESCAPED(text)	   funksvd_escape(alloca(64), 64, text)
#define ESCAPED_PATH(path) funksvd_escape(alloca(256), 256, path)

/* Set the error message to "@path: strerror(errno)", and return errno. */
static inline int fsvd_fail_path(const char *path)
{
	int err = errno;

	fsvd_set_error("%s: %s", ESCAPED_PATH(path), strerror(err));
	return err ?: EIO;
}

enum fsvd_sharing {
	FSVD_PRIVATE,
	FSVD_SHARED, /* with child processes */
};

/* Map a zeroed, page-aligned array. On failure, set errno and return nullptr. */
void *fsvd_map(uint64_t count, size_t size, enum fsvd_sharing sharing);
void fsvd_unmap(void *mem);

/* Grow the heap array at *@arrayp, if necessary, to at least @min_count elements of @size bytes. */
int fsvd_reserve(void *arrayp, size_t *capacity, size_t min_count, size_t size);

double fsvd_get_seconds(void);

/* Return the number of CPUs that this thread may run on, up to FUNKSVD_MAX_WORKERS. */
uint32_t fsvd_count_cpus(void);

static inline bool fsvd_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline const char *fsvd_skip_digits(const char *text)
{
	while (fsvd_is_digit(*text))
		text++;
	return text;
}

/* Return the next value of a SplitMix64 generator. Any *@state is a valid seed. */
static inline uint64_t fsvd_random(uint64_t *state)
{
	uint64_t x = *state += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* Map 64 random bits to a uniform value in [0, 1). */
static inline double fsvd_to_unit_interval(uint64_t bits)
{
	return (double)(bits >> 11) * 0x1p-53;
}

static inline uint32_t fsvd_random_below(uint64_t *state, uint32_t limit)
{
	return (fsvd_random(state) >> 32) * limit >> 32;
}

#endif /* FSVD_UTIL_H */
