// SPDX-License-Identifier: MIT
/*
 * A cache of squares in shared memory.  Each worker process is killed in the middle of a write and
 * is then replaced.  The other workers repair the cache, so none of them reads a torn entry.
 */
#include <aqs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

constexpr int SLOT_COUNT = 64;
constexpr int CONCURRENT_WORKERS = 4;
constexpr int TOTAL_WORKERS = 20;
constexpr int INSERTS_PER_WORKER = 50;

struct entry {
	unsigned int key;
	unsigned int square;
};

struct cache {
	aqs_rwlock_t lock;
	struct entry entries[SLOT_COUNT];
	unsigned int repair_count;
};

static struct cache *cache;

/* A dead writer may have stored a key without its value, so discard all entries. */
static int repair_cache([[maybe_unused]] void *arg)
{
	for (int i = 0; i < SLOT_COUNT; i++)
		cache->entries[i] = (struct entry){};
	cache->repair_count++;
	return 0;
}

/* Returns whether @key is cached, in which case *@square is its value. */
static bool find_square(unsigned int key, unsigned int *square)
{
	struct entry entry;

	CHECK(aqs_rwlock_rdlock_repair(&cache->lock, repair_cache, nullptr));
	entry = cache->entries[key % SLOT_COUNT];
	aqs_rwlock_rdunlock(&cache->lock);
	*square = entry.square;
	return entry.key == key;
}

static void insert_square(unsigned int key)
{
	static int insert_count;
	int rc = aqs_rwlock_wrlock(&cache->lock);

	if (!AQS_HELD(rc))
		error(1, rc, "cannot lock the cache");
	if (rc == EOWNERDEAD && !repair_cache(nullptr))
		aqs_rwlock_consistent(&cache->lock);
	cache->entries[key % SLOT_COUNT].key = key;
	if (++insert_count == INSERTS_PER_WORKER)
		raise(SIGKILL); /* Die with the lock held and the entry half written. */
	cache->entries[key % SLOT_COUNT].square = key * key;
	aqs_rwlock_wrunlock(&cache->lock);
}

[[noreturn]] static void run_worker(void)
{
	unsigned int seed = getpid();

	for (;;) {
		unsigned int key = rand_r(&seed) % (2 * SLOT_COUNT);
		unsigned int square;

		if (!find_square(key, &square))
			insert_square(key);
		else if (square != key * key)
			error(1, 0, "key %u has the value %u, expected %u", key, square, key * key);
	}
}

int main(void)
{
	int killed_count = 0;

	cache = (void *)CHECK_SYS(mmap(nullptr, sizeof(*cache), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	for (int i = 0; i < TOTAL_WORKERS + CONCURRENT_WORKERS; i++) {
		if (i >= CONCURRENT_WORKERS) {
			int status;

			CHECK_SYS(wait(&status));
			killed_count += WIFSIGNALED(status);
		}
		if (i < TOTAL_WORKERS && !CHECK_SYS(fork()))
			run_worker();
	}
	insert_square(1); /* This repairs the cache after the last worker's death. */
	printf("%d workers killed, %u repairs\n", killed_count, cache->repair_count);
	return killed_count != TOTAL_WORKERS;
}
