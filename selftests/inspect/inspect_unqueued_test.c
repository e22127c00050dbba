// SPDX-License-Identifier: GPL-2.0-only
/* aqsctl locks: threads that are blocked without a position in a wait queue. */
#include <poll.h>
#include <sys/epoll.h>

#include "fixture.h"

#include "ctl.h"

FIXTURE(unqueued)
{
	aqs_sem_t *sem;
	int fd;
};

/* Actor A holds the only permit, and all the actors have inherited a descriptor. */
SETUP_WITH_ACTORS(unqueued)
{
	self->sem = NEW_NAMED(aqs_sem_t, "s");
	ASSERT_OK(aqs_sem_init(self->sem, 1, AQS_UNDO));
	ASSERT_OK(aqs_sem_pollfd(self->sem, 1, &self->fd));
	ctl_spawn_actors();
	CALL_OK(A, aqs_sem_acquire, self->sem, 1);
}

static int poll_descriptor(int fd, int timeout_ms)
{
	int count = poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms);

	return count < 0 ? errno : count ? 0 : ETIMEDOUT;
}

TEST_F(unqueued, poll_is_listed_only_while_it_blocks)
{
	ASSERT_LOCKS("");
	START_BLOCKED(B, poll_descriptor, self->fd, -1);
	CALL_EXPECT(C, ETIMEDOUT, poll_descriptor, self->fd, 1);
	START_QUEUED(D, aqs_sem_acquire, self->sem, 1);
	ASSERT_LOCKS("semaphore s: holder A 1 | D acquire 1, B acquire 1 via poll");
	ASSERT_CONTAINS(ctl_run("locks"), ", through poll\n");
	KILL_ACTOR(D);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	ASSERT_LOCKS("");
}

static int add_to_epoll(int epoll_fd, int fd)
{
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

TEST_F(unqueued, epoll_is_listed_only_while_the_descriptor_is_not_readable)
{
	int epoll_fd = epoll_create1(0);

	ASSERT_OK(add_to_epoll(epoll_fd, self->fd));
	ASSERT_LOCKS("semaphore s: holder A 1 | T acquire 1 via poll");
	CALL_OK(A, aqs_sem_release, self->sem, 1);
	ASSERT_LOCKS("");
	CALL_OK(B, aqs_sem_acquire, self->sem, 1);
	ASSERT_LOCKS("semaphore s: holder B 1 | T acquire 1 via poll");
	ASSERT_OK(close(epoll_fd));
	ASSERT_LOCKS("");
}

TEST_F(unqueued, epoll_outlives_the_thread_that_added_the_descriptor)
{
	int epoll_fd = epoll_create1(0), thread = E + 1;

	actor_spawn(thread, false);
	CALL_OK(thread, add_to_epoll, epoll_fd, self->fd);
	actor_die(thread, DEATH_THREAD_EXIT);
	AWAIT(!strcmp("semaphore s: holder A 1 | T acquire 1 via poll", ctl_summarize_locks()));
}

/* _Fork() runs no handlers, so this child never makes a request of its own. */
TEST_F(unqueued, process_that_has_not_attached)
{
	pid_t pid = _Fork();
	char expected[64];

	if (!pid)
		_exit(poll_descriptor(self->fd, -1));
	AWAIT(!strcmp("semaphore s: holder A 1 | ? acquire 1 via poll", ctl_summarize_locks()));
	snprintf(expected, sizeof(expected), "waiter     process %d (", pid);
	ASSERT_CONTAINS(ctl_run("locks"), expected);
	KILL_ACTOR(A);
	ASSERT_EQ(0, os_reap(pid));
}

static int wait_for_either(aqs_sem_t *sem, aqs_future_t *future)
{
	struct aqs_choice choices[] = {
		{ .kind = AQS_CHOOSE_SEM, .object = sem, .n = 1 },
		{ .kind = AQS_CHOOSE_FUTURE, .object = future },
	};
	size_t index;

	return aqs_wait_any(choices, ARRAY_SIZE(choices), &index);
}

/* A waits for B, but C can still end B's wait, so there is no deadlock. */
TEST_F(unqueued, wait_any_is_listed_under_each_choice)
{
	aqs_future_t *future = NEW_NAMED(aqs_future_t, "f");
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);

	CALL_OK(B, aqs_mutex_lock, mutex);
	CALL_OK(C, aqs_future_claim, future);
	START_BLOCKED(B, wait_for_either, self->sem, future);
	ASSERT_LOCKS("semaphore s: holder A 1 | B acquire 1 via aqs_wait_any; "
		     "future f: claimant C | B get via aqs_wait_any");
	START_QUEUED(A, aqs_mutex_lock, mutex);
	ASSERT_DEADLOCKS("");
	CALL_OK(C, aqs_future_complete, future, 0);
	ASSERT_RETURNS(B, 0);
}

TEST_F(unqueued, parked_thread)
{
	START_BLOCKED(A, aqs_park, nullptr);
	ASSERT_LOCKS("park permit: | A be unparked");
	ASSERT_DEADLOCKS("");
	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	ASSERT_RETURNS(A, 0);
	ASSERT_LOCKS("");
	START_BLOCKED(B, aqs_park, FUTURE);
	ASSERT_LOCKS("park permit: | B be unparked timed");
}

TEST_MAIN
