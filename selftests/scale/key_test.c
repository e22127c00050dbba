// SPDX-License-Identifier: GPL-2.0-only
/* The module finds an object's wait queue from its page, without the address space's lock. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "fixture.h"
#include "mapping_load.h"

#define HUGE_PAGE_COUNT_PATH "/proc/sys/vm/nr_hugepages"

static constexpr size_t HUGE_PAGE_SIZE = 2 << 20;

EMPTY_FIXTURE(key);

/* A new mapping has no page, so the key of the second count comes from the VMA. */
static void check_page_and_vma_agree(struct __test_metadata *_metadata, unsigned int memfd_flags)
{
	constexpr size_t offset = HUGE_PAGE_SIZE / 2 + 64;
	int fd = memfd_create("objects", memfd_flags);
	aqs_sem_t *sems[2];

	ASSERT_OK(ftruncate(fd, 2 * HUGE_PAGE_SIZE));
	for (int i = 0; i < ARRAY_SIZE(sems); i++) {
		char *memory = mmap(nullptr, HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
				    HUGE_PAGE_SIZE);

		ASSERT_NE(MAP_FAILED, memory);
		sems[i] = (aqs_sem_t *)(memory + offset);
	}
	ASSERT_OK(aqs_sem_init(sems[0], 0, 0));
	actor_spawn(A, false);
	START_QUEUED(A, aqs_sem_acquire, sems[0], 1);
	ASSERT_EQ(1, COUNT_WAITERS(sems[1]));
	ASSERT_OK(aqs_sem_release(sems[1], 1));
	ASSERT_RETURNS(A, 0);
}

TEST_F(key, page_and_vma_agree_in_shared_memory)
{
	check_page_and_vma_agree(_metadata, 0);
}

static void free_huge_pages(void)
{
	MUST(!os_write("0", HUGE_PAGE_COUNT_PATH));
}

TEST_F(key, page_and_vma_agree_on_hugetlbfs)
{
	if (!os_is_test_vm())
		SKIP(return, "reserves huge pages");
	test_cleanup = free_huge_pages;
	ASSERT_OK(os_write("1", HUGE_PAGE_COUNT_PATH));
	check_page_and_vma_agree(_metadata, MFD_HUGETLB);
}

static long count_own_sleeps(void)
{
	struct rusage usage;

	MUST(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

/* The bound is not 0, because a page fault of this thread may also wait for the lock. */
TEST_F(key, requests_do_not_wait_for_mprotect)
{
	constexpr int change_limit = 100;
	aqs_mutex_t *mutexes[] = { os_map(OBJECT_SIZE, false), os_map(OBJECT_SIZE, true) };
	atomic_int change_count = 0;
	atomic_bool stop = false;
	long sleep_count;

	actor_spawn(A, false);
	for (int i = 0; i < ARRAY_SIZE(mutexes); i++) {
		CALL_OK(A, aqs_mutex_lock, mutexes[i]);
		ASSERT_RC(EBUSY, aqs_mutex_trylock(mutexes[i]));
	}
	START(A, protect_repeatedly, &change_count, &stop, 0);
	AWAIT(change_count);
	sleep_count = count_own_sleeps();
	for (int end = change_count + change_limit; atomic_load(&change_count) < end;) {
		for (int i = 0; i < ARRAY_SIZE(mutexes); i++) {
			ASSERT_RC(EBUSY, aqs_mutex_trylock(mutexes[i]));
			ASSERT_RC(ETIMEDOUT, aqs_mutex_lock_until(mutexes[i], PAST));
		}
	}
	sleep_count = count_own_sleeps() - sleep_count;
	stop = true;
	ASSERT_RETURNS(A, 0);
	ASSERT_GT(change_limit / 10, sleep_count);
}

TEST_MAIN
