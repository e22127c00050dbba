/* SPDX-License-Identifier: GPL-2.0-only */
/* The fuzzing process of fuzz_test.c. */
#ifndef SELFTESTS_FUZZ_H
#define SELFTESTS_FUZZ_H

#include <stdatomic.h>

#include "abi/raw.h"

static constexpr int ARENA_PAGES = 4;
static constexpr int NR_FOREIGN_THREADS = 4;

/* State that the fuzzer shares with the test.  Its address is never passed to the module. */
struct fuzz_run {
	char *arena; /* the fuzzer and the foreign threads map different pages at this address */
	__u64 foreign_ids[NR_FOREIGN_THREADS]; /* the ids of the other user's threads */
	pid_t foreign_pids[NR_FOREIGN_THREADS];
	atomic_long call_count;
	atomic_bool tried[_IOC_NRMASK + 1], succeeded[_IOC_NRMASK + 1];
	atomic_bool failed;
};

/*
 * Objects are at only a few offsets, so that calls often use the same one.  Two of the offsets are
 * in the last bytes of the page.
 */
static constexpr int OFFSETS_PER_PAGE = 4;

static inline void *get_arena_address(char *arena, int page, int index)
{
	static const int offsets[OFFSETS_PER_PAGE] = { 0, 32, PAGE - 16, PAGE - 8 };

	return arena + page * PAGE + offsets[index];
}

[[noreturn]] void run_fuzzer(struct fuzz_run *fuzz_run, unsigned int seed);

#endif
