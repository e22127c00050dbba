// SPDX-License-Identifier: GPL-2.0-only
/* Several epoll instances that poll one descriptor with EPOLLEXCLUSIVE. */
#include <sys/epoll.h>

#include "fixture.h"

static constexpr int CONSUMER_COUNT = 8;

static int create_exclusive_epoll(int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLEXCLUSIVE };
	int epoll = epoll_create1(0);

	MUST(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	return epoll;
}

/* Wait until a try does not return EBUSY, and return its result. */
static int consume_one(int epoll, void *object)
{
	int rc;

	do {
		epoll_wait(epoll, &(struct epoll_event){}, 1, -1);
		rc = type->try_acquire(object);
	} while (rc == EBUSY);
	return rc;
}

static int count_finished_consumers(void)
{
	int count = 0;

	for (int i = 0; i < CONSUMER_COUNT; i++)
		count += actor_is_done(i);
	return count;
}

/* The first epoll instance to be added is the first to be woken. */
FIXTURE(consumers)
{
	void *object;
	int epolls[CONSUMER_COUNT];
};

SETUP_WITH_ACTORS(consumers)
{
	int fd;

	self->object = create_object();
	ASSERT_OK(type->make_unavailable(self->object));
	ASSERT_OK(type->create_pollfd(self->object, &fd));
	for (int i = 0; i < CONSUMER_COUNT; i++) {
		self->epolls[i] = create_exclusive_epoll(fd);
		START_BLOCKED(i, consume_one, self->epolls[i], self->object);
	}
}

KILL_VARIANT(consumers, sem, &type_sem, 0);
KILL_VARIANT(consumers, undo, &type_undo, 0);
KILL_VARIANT(consumers, take, &type_take, 0);
KILL_VARIANT(consumers, put, &type_put, 0);
KILL_VARIANT(consumers, latch, &type_latch, 0);
KILL_VARIANT(consumers, future, &type_future, 0);

/* Let one more acquisition succeed. */
static int add_one(void *object)
{
	return type == &type_undo ? aqs_sem_adjust(object, 1) : type->make_available(object);
}

TEST_F(consumers, every_release_reaches_a_consumer)
{
	for (int i = 0; i < (type->shared ? 1 : CONSUMER_COUNT); i++)
		ASSERT_OK(add_one(self->object));
	for (int i = 0; i < CONSUMER_COUNT; i++)
		ASSERT_RETURNS(i, 0);
}

/*
 * A consumer that the host delays makes the module wake further ones, so no single release is
 * certain to leave them asleep.  Without exclusive wake-ups, none ever does.
 */
static bool is_release_exclusive(const int *epolls, void *object)
{
	pid_t last_tid = actor_get_tid(CONSUMER_COUNT - 1);
	long sleep_count = os_count_voluntary_switches(last_tid);

	MUST(!add_one(object));
	MUST(WAIT_UNTIL(count_finished_consumers() == 1));
	for (int i = 0; i < CONSUMER_COUNT; i++) {
		if (actor_is_done(i)) {
			MUST(!actor_wait_result(i));
			START(i, consume_one, epolls[i], object);
		}
		MUST(actor_is_blocked(i));
	}
	return os_count_voluntary_switches(last_tid) == sleep_count;
}

TEST_F(consumers, release_wakes_one_consumer_unless_all_can_proceed)
{
	if (type->shared) {
		ASSERT_OK(add_one(self->object));
		AWAIT(count_finished_consumers() == CONSUMER_COUNT);
	} else {
		AWAIT(is_release_exclusive(self->epolls, self->object));
	}
}

EMPTY_FIXTURE(waiter);

static int wait_for_event(int epoll)
{
	return epoll_wait(epoll, &(struct epoll_event){}, 1, -1);
}

TEST_F(waiter, close_wakes_every_consumer)
{
	aqs_queue_t *queue = actors_alloc(OBJECT_SIZE);
	int fd;

	ASSERT_OK(type_take.init(queue, 0));
	ASSERT_OK(aqs_queue_pollfd(queue, AQS_QUEUE_TAKE, &fd));
	for (int i = 0; i < CONSUMER_COUNT; i++) {
		int epoll = create_exclusive_epoll(fd);

		START_BLOCKED(i, wait_for_event, epoll);
	}
	ASSERT_OK(aqs_queue_close(queue));
	for (int i = 0; i < CONSUMER_COUNT; i++)
		ASSERT_RETURNS(i, 1);
}

/* A has unmapped the semaphore, so it takes the wake-up but cannot set the wake flag again. */
TEST_F(waiter, wakeup_passes_on_if_the_woken_thread_does_not_check_the_object)
{
	aqs_sem_t *sem = os_map(sizeof(*sem), true);
	int fd, first_epoll, second_epoll;

	ASSERT_OK(aqs_sem_pollfd(sem, 1, &fd));
	first_epoll = create_exclusive_epoll(fd);
	second_epoll = create_exclusive_epoll(fd);
	CALL_OK(A, munmap, sem, sizeof(*sem));
	START_BLOCKED(A, wait_for_event, first_epoll);
	START_BLOCKED(B, wait_for_event, second_epoll);
	ASSERT_OK(aqs_sem_release(sem, 1));
	ASSERT_RETURNS(A, 1);
	ASSERT_RETURNS(B, 1);
}

TEST_F(waiter, wakeup_passes_on_if_the_woken_thread_does_not_acquire)
{
	aqs_sem_t *sem = NEW(aqs_sem_t);
	int fd, first_epoll, second_epoll;

	ASSERT_OK(aqs_sem_pollfd(sem, 1, &fd));
	first_epoll = create_exclusive_epoll(fd);
	second_epoll = create_exclusive_epoll(fd);
	START_BLOCKED(A, wait_for_event, first_epoll);
	START_BLOCKED(B, wait_for_event, second_epoll);
	ASSERT_OK(aqs_sem_release(sem, 1));
	ASSERT_RETURNS(A, 1);
	ASSERT_RETURNS(B, 1);
}

TEST_MAIN
