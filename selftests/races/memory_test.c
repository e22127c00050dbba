// SPDX-License-Identifier: GPL-2.0-only
/* An object's memory is paged out or reused while the module still refers to it. */
#include <linux/aqs.h>
#include <sys/mman.h>

#include "cpu.h"
#include "fixture.h"

#define POISON 0xa5

EMPTY_FIXTURE(memory);
VARIANT(memory, threads, nullptr, 0, DEATH_THREAD_EXIT);

TEST_F(memory, party_faults_in_second_page_of_barrier)
{
	size_t page_size = getpagesize();
	char *second_page = (char *)os_map(2 * page_size, true) + page_size;
	aqs_barrier_t *barrier = (aqs_barrier_t *)(second_page - sizeof(struct aqs_object));

	ASSERT_OK(aqs_barrier_init(barrier, 2));
	CALL_OK(B, aqs_barrier_join, barrier);
	START_QUEUED(A, aqs_barrier_wait, barrier, nullptr);
	ASSERT_OK(madvise(second_page, page_size, MADV_DONTNEED));
	KILL_ACTOR(B);
	ASSERT_RETURNS(A, EPIPE);
}

/* A fork write-protects the caller's private pages, so the next write to each one faults. */
static int fork_and_reap(void *unused)
{
	pid_t pid = fork();

	if (!pid)
		_exit(0);
	return os_reap(pid);
}

TEST_F(memory, round_survives_fault_on_first_page_of_barrier)
{
	size_t page_size = getpagesize();
	char *second_page = (char *)os_map(2 * page_size, false) + page_size;
	aqs_barrier_t *barrier = (aqs_barrier_t *)(second_page - offsetof(struct aqs_object, word));

	ASSERT_OK(aqs_barrier_init(barrier, 2));
	START_QUEUED(A, aqs_barrier_wait, barrier, nullptr);
	CALL_OK(B, aqs_barrier_wait_action, barrier, nullptr, fork_and_reap, nullptr);
	ASSERT_RETURNS(A, 0);
}

static int wait_and_reuse(aqs_cond_t *cond, aqs_mutex_t *mutex)
{
	int rc = aqs_cond_wait(cond, mutex);

	memset(cond, POISON, sizeof(*cond));
	return rc;
}

/*
 * The waiter A preempts its signaller C. Because B is queued on the mutex, A returns while the
 * module still has state for its wait.
 */
TEST_F(memory, condition_is_not_written_after_its_waiter_returns)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	aqs_cond_t *cond = NEW(aqs_cond_t);
	int cpu = sched_getcpu();
	aqs_cond_t poisoned;

	if (CALL(A, bind_to_cpu, cpu, SCHED_FIFO))
		SKIP(return, "needs SCHED_FIFO");
	CALL_OK(C, bind_to_cpu, cpu, SCHED_OTHER);

	CALL_OK(A, aqs_mutex_lock, mutex);
	START_QUEUED(B, aqs_mutex_lock, mutex);
	actor_block_in_handler(B);
	START_QUEUED(A, wait_and_reuse, cond, mutex);
	CALL_OK(C, aqs_cond_signal, cond);
	ASSERT_RETURNS(A, 0);

	memset(&poisoned, POISON, sizeof(poisoned));
	ASSERT_EQ(0, memcmp(cond, &poisoned, sizeof(poisoned)));
}

TEST_MAIN
