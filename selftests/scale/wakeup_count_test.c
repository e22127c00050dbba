// SPDX-License-Identifier: GPL-2.0-only
/*
 * A release, a count-down or a death wakes only the threads that it concerns.
 *
 * The deaths at the end of an earlier test can still cause a few spurious wake-ups.  Each test
 * therefore causes EVENT_COUNT events, and requires an idle thread to sleep through most of them.
 */
#include <sys/epoll.h>

#include "../races/trap.h"
#include "fixture.h"

static constexpr int EVENT_COUNT = 20;

static long count_sleeps(int actor)
{
	return os_count_voluntary_switches(actor_get_tid(actor));
}

#define ASSERT_MOSTLY_ASLEEP(actor, earlier_sleep_count) \
	ASSERT_GT(EVENT_COUNT / 2, count_sleeps(actor) - (earlier_sleep_count))

/* The variant's type is that of the hold.  The waiters ask for an exclusive one. */
FIXTURE(same_offset)
{
	int (*acquire_exclusively)(void *lock);
};

SETUP_WITH_ACTORS(same_offset)
{
	self->acquire_exclusively = type == &type_rdlock ? type_wrlock.acquire : type->acquire;
}

KIND_VARIANTS(same_offset, mutex, &type_mutex, 0);
KIND_VARIANTS(same_offset, wrlock, &type_wrlock, 0);
KIND_VARIANTS(same_offset, rdlock, &type_rdlock, 0);

TEST_F(same_offset, release_wakes_only_the_waiter_of_that_lock)
{
	constexpr int idle_waiter = EVENT_COUNT;
	size_t stride = getpagesize();
	char *locks = os_map((EVENT_COUNT + 1) * stride, variant_has_processes());
	long sleep_count;

	for (int i = 0; i <= EVENT_COUNT; i++) {
		ASSERT_OK(type->acquire(locks + i * stride));
		START_QUEUED(i, self->acquire_exclusively, (void *)(locks + i * stride));
	}
	sleep_count = count_sleeps(idle_waiter);
	for (int i = 0; i < EVENT_COUNT; i++) {
		ASSERT_OK(type->release(locks + i * stride));
		ASSERT_RETURNS(i, 0);
		ASSERT_BLOCKED(idle_waiter);
	}
	ASSERT_MOSTLY_ASLEEP(idle_waiter, sleep_count);
	ASSERT_OK(type->release(locks + idle_waiter * stride));
	ASSERT_RETURNS(idle_waiter, 0);
}

static void *map_alias(void *memory)
{
	void *alias = mremap(memory, 0, OBJECT_SIZE, MREMAP_MAYMOVE);

	MUST(alias != MAP_FAILED);
	return alias;
}

TEST_F(same_offset, release_wakes_its_waiter_after_the_address_is_reused)
{
	void *lock = os_map(OBJECT_SIZE, true), *held_lock = os_map(OBJECT_SIZE, true);
	void *replacements[] = { nullptr, os_map(OBJECT_SIZE, true), map_alias(held_lock) };

	actor_spawn(A, false);
	CALL_OK(A, type->acquire, held_lock);
	START_QUEUED(C, self->acquire_exclusively, held_lock);
	for (int i = 0; i < ARRAY_SIZE(replacements); i++) {
		void *alias = map_alias(lock);
		struct trap *trap;

		CALL_OK(A, type->acquire, alias);
		START_QUEUED(B, self->acquire_exclusively, lock);
		trap = trap_set(A, AQS_IOC_RELEASED);
		START(A, type->release, alias);
		ASSERT_TRUE(trap_wait_until_hit(trap));
		if (replacements[i]) {
			ASSERT_EQ(alias, mremap(replacements[i], OBJECT_SIZE, OBJECT_SIZE,
						MREMAP_MAYMOVE | MREMAP_FIXED, alias));
			/* The module reads only resident pages. */
			ASSERT_OK(madvise(alias, OBJECT_SIZE, MADV_POPULATE_WRITE));
		} else {
			ASSERT_OK(munmap(alias, OBJECT_SIZE));
		}
		trap_clear(trap);
		ASSERT_RETURNS(A, 0);
		ASSERT_RETURNS(B, 0);
		CALL_OK(B, type == &type_rdlock ? type_wrlock.release : type->release, lock);
		ASSERT_BLOCKED(C);
	}
}

EMPTY_FIXTURE(idle);

TEST_F(idle, uncontended_mutex_makes_no_request_while_another_has_a_waiter)
{
	aqs_mutex_t *contended = os_map(OBJECT_SIZE, true), *mutex = os_map(OBJECT_SIZE, true);
	struct trap *trap;

	/* Earlier contention has no lasting effect. */
	CALL_OK(A, aqs_mutex_lock, mutex);
	START_QUEUED(B, aqs_mutex_lock, mutex);
	CALL_OK(A, aqs_mutex_unlock, mutex);
	ASSERT_RETURNS(B, 0);
	CALL_OK(B, aqs_mutex_unlock, mutex);

	CALL_OK(A, aqs_mutex_lock, contended);
	START_QUEUED(B, aqs_mutex_lock, contended);
	trap = trap_set(A, AQS_IOC_RELEASED);
	trap_clear(trap);
	CALL_OK(A, aqs_mutex_lock, mutex);
	CALL_OK(A, aqs_mutex_unlock, mutex);
	ASSERT_FALSE(atomic_load(&trap->hit));
	CALL_OK(A, aqs_mutex_unlock, contended);
	ASSERT_RETURNS(B, 0);
}

TEST_F(idle, waiter_that_arrives_after_the_holder_has_read_the_flag_is_woken)
{
	aqs_mutex_t *contended = os_map(OBJECT_SIZE, true), *mutex = os_map(OBJECT_SIZE, true);
	struct trap *trap;

	CALL_OK(A, aqs_mutex_lock, contended);
	CALL_OK(A, aqs_mutex_lock, mutex);
	START_QUEUED(B, aqs_mutex_lock, contended);
	trap = trap_set_on_write(A, mutex);
	START(A, aqs_mutex_unlock, mutex);
	ASSERT_TRUE(trap_wait_until_hit(trap));
	START_QUEUED(C, aqs_mutex_lock, mutex);
	trap_clear(trap);
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(C, 0);
}

static aqs_sem_t *create_undo_sem(void)
{
	aqs_sem_t *sem = NEW(aqs_sem_t);

	MUST(!aqs_sem_init(sem, 1, AQS_UNDO));
	return sem;
}

TEST_F(idle, death_with_permit_wakes_only_the_waiters_of_that_semaphore)
{
	aqs_sem_t *sem = create_undo_sem(), *other_sem = create_undo_sem();
	long sleep_count;

	ASSERT_OK(aqs_sem_acquire(other_sem, 1));
	START_QUEUED(C, aqs_sem_acquire, other_sem, 1);
	sleep_count = count_sleeps(C);
	for (int i = 0; i < EVENT_COUNT; i++) {
		CALL_OK(A, aqs_sem_acquire, sem, 1);
		START_QUEUED(B, aqs_sem_acquire, sem, 1);
		KILL_ACTOR(A);
		ASSERT_RETURNS(B, 0);
		CALL_OK(B, aqs_sem_release, sem, 1);
		ASSERT_BLOCKED(C);
	}
	ASSERT_MOSTLY_ASLEEP(C, sleep_count);
}

static int count_ready_events(int epoll, int timeout_ms)
{
	return epoll_wait(epoll, &(struct epoll_event){}, 1, timeout_ms);
}

/* The poller first reads the semaphore before any acquirer has given it an id. */
TEST_F(idle, death_of_first_permit_holder_wakes_edge_triggered_poller)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	aqs_sem_t *sem = create_undo_sem();
	int epoll = epoll_create1(0), fd;

	ASSERT_OK(aqs_sem_pollfd(sem, 1, &fd));
	ASSERT_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	ASSERT_EQ(1, count_ready_events(epoll, 0));
	CALL_OK(A, aqs_sem_acquire, sem, 1);
	START_BLOCKED(B, count_ready_events, epoll, -1);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 1);
}

TEST_F(idle, only_the_last_count_down_wakes_a_waiter)
{
	aqs_latch_t *latch = NEW(aqs_latch_t);
	long sleep_count;

	ASSERT_OK(aqs_latch_init(latch, EVENT_COUNT + 1));
	START_QUEUED(A, aqs_latch_wait, latch);
	sleep_count = count_sleeps(A);
	for (int i = 0; i < EVENT_COUNT; i++) {
		ASSERT_OK(aqs_latch_join(latch));
		ASSERT_OK(aqs_latch_count_down(latch));
		ASSERT_BLOCKED(A);
	}
	ASSERT_MOSTLY_ASLEEP(A, sleep_count);
	ASSERT_OK(aqs_latch_count_down(latch));
	ASSERT_RETURNS(A, 0);
}

TEST_F(idle, stopped_waiter_does_not_make_fair_mutex_queue)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	struct trap *trap;

	ASSERT_OK(aqs_mutex_init(mutex, AQS_FAIR));
	CALL_OK(A, aqs_mutex_lock, mutex);
	START_QUEUED(B, aqs_mutex_lock, mutex);
	actor_stop(B);
	CALL_OK(A, aqs_mutex_unlock, mutex);

	trap = trap_set(A, AQS_IOC_WAIT);
	trap_clear(trap);
	for (int i = 0; i < EVENT_COUNT; i++) {
		CALL_OK(A, aqs_mutex_lock, mutex);
		CALL_OK(A, aqs_mutex_unlock, mutex);
	}
	ASSERT_FALSE(atomic_load(&trap->hit));
	actor_resume(B);
	ASSERT_RETURNS(B, 0);
}

TEST_MAIN
