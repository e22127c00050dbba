// SPDX-License-Identifier: GPL-2.0-only
/* Descriptors for event loops. uring_test.c polls them with io_uring. */
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>

#include "fixture.h"

/* Return the events that @fd reports within @timeout_ms. */
static int poll_events(int fd, int timeout_ms)
{
	struct pollfd pollfd = { .fd = fd, .events = POLLIN };

	MUST(poll(&pollfd, 1, timeout_ms) >= 0);
	return pollfd.revents;
}

static void add_to_epoll(int epoll, int fd, uint32_t flags)
{
	struct epoll_event event = { .events = EPOLLIN | flags, .data.fd = fd };

	MUST(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
}

/* Return the only readable descriptor, or -1 if none is readable within @timeout_ms. */
static int wait_for_ready_fd(int epoll, int timeout_ms)
{
	struct epoll_event event[2];
	int count = epoll_wait(epoll, event, 2, timeout_ms);

	MUST(count == 0 || (count == 1 && event->events == EPOLLIN));
	return count ? event->data.fd : -1;
}

/* Actors are spawned after the descriptor is opened, so that processes inherit it. */
FIXTURE(poll)
{
	void *object;
	int fd;
};

SETUP_WITH_ACTORS(poll)
{
	self->object = create_object();
	ASSERT_OK(type->make_unavailable(self->object));
	ASSERT_OK(type->create_pollfd(self->object, &self->fd));
}

POLLABLE_TYPES(KIND_VARIANTS, poll);

TEST_F(poll, is_level_triggered_and_consumes_nothing)
{
	char byte[8];

	/* libaqs-hosted has a thread of its own, and its descriptors are pipes. */
	if (!os_is_hosted())
		ASSERT_EQ(1, os_count_threads());
	ASSERT_EQ(FD_CLOEXEC, fcntl(self->fd, F_GETFD));
	ASSERT_RC(0, poll_events(self->fd, 0));
	START_BLOCKED(A, poll_events, self->fd, -1);
	START_BLOCKED(B, poll_events, self->fd, -1);
	ASSERT_OK(type->make_available(self->object));
	ASSERT_RETURNS(A, POLLIN);
	ASSERT_RETURNS(B, POLLIN);
	if (!os_is_hosted())
		ASSERT_EQ(-1, read(self->fd, byte, sizeof(byte)));
	ASSERT_RC(POLLIN, poll_events(self->fd, 0));

	CALL_OK(A, type->try_acquire, self->object);
	ASSERT_RC(type->shared ? POLLIN : 0, poll_events(self->fd, 0));
	CALL_OK(A, type->release, self->object);
	ASSERT_RC(POLLIN, poll_events(self->fd, 0));
}

TEST_F(poll, supports_level_and_edge_triggered_epoll)
{
	int level = epoll_create1(0), edge = epoll_create1(0);

	add_to_epoll(level, self->fd, 0);
	add_to_epoll(edge, self->fd, EPOLLET);
	for (int round = 0; round < (type->shared ? 1 : 3); round++) {
		ASSERT_RC(-1, wait_for_ready_fd(level, 0));
		ASSERT_RC(-1, wait_for_ready_fd(edge, 0));
		START_BLOCKED(A, wait_for_ready_fd, edge, -1);
		ASSERT_OK(type->make_available(self->object));
		ASSERT_RETURNS(A, self->fd);
		ASSERT_RC(self->fd, wait_for_ready_fd(level, 0));
		ASSERT_RC(self->fd, wait_for_ready_fd(level, 0));
		ASSERT_RC(-1, wait_for_ready_fd(edge, 0));
		ASSERT_OK(type->try_acquire(self->object));
	}

	/* An edge-triggered loop tries until EBUSY, and then waits for the next edge. */
	if (!type->shared) {
		ASSERT_RC(EBUSY, type->try_acquire(self->object));
		ASSERT_OK(type->make_available(self->object));
		ASSERT_RC(self->fd, wait_for_ready_fd(edge, 0));
		ASSERT_OK(type->try_acquire(self->object));
		ASSERT_RC(EBUSY, type->try_acquire(self->object));
		ASSERT_OK(type->make_available(self->object));
		ASSERT_RC(self->fd, wait_for_ready_fd(edge, 0));
	}
}

TEST_F(poll, does_not_consume_wake_up_of_waiter)
{
	int epoll = epoll_create1(0);

	add_to_epoll(epoll, self->fd, 0);
	START_QUEUED(A, type->acquire, self->object);
	ASSERT_OK(type->make_available(self->object));
	ASSERT_RETURNS(A, 0);
	if (!type->shared) {
		START_BLOCKED(B, wait_for_ready_fd, epoll, -1);
		CALL_OK(A, type->release, self->object);
		ASSERT_RETURNS(B, self->fd);
	}
	ASSERT_RC(self->fd, wait_for_ready_fd(epoll, 0));
}

FIXTURE(death)
{
	int epoll;
};

SETUP_WITH_ACTORS(death)
{
	self->epoll = epoll_create1(0);
}

CAUSE_VARIANTS(death, by, nullptr, 0);

/* Check that a thread in epoll_wait() stays blocked until A dies, and then gets @fd. */
static void check_death_wakes(struct __test_metadata *_metadata, int epoll, int fd)
{
	actor_spawn(B, false);
	START_BLOCKED(B, wait_for_ready_fd, epoll, -1);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, fd);
}

TEST_F(death, latch_member_death_makes_fd_readable)
{
	aqs_latch_t *latch = NEW(aqs_latch_t);
	int fd;

	ASSERT_OK(aqs_latch_init(latch, 1));
	ASSERT_OK(aqs_latch_pollfd(latch, &fd));
	add_to_epoll(self->epoll, fd, 0);
	CALL_OK(A, aqs_latch_join, latch);
	check_death_wakes(_metadata, self->epoll, fd);
	ASSERT_RC(EPIPE, aqs_latch_trywait(latch));
}

TEST_F(death, claimant_death_makes_fd_readable)
{
	aqs_future_t *future = NEW(aqs_future_t);
	int fd;

	ASSERT_OK(aqs_future_pollfd(future, &fd));
	add_to_epoll(self->epoll, fd, 0);
	CALL_OK(A, aqs_future_claim, future);
	check_death_wakes(_metadata, self->epoll, fd);
	ASSERT_RC(EPIPE, aqs_future_tryget(future, nullptr));

	ASSERT_OK(aqs_future_claim(future));
	ASSERT_RC(0, poll_events(fd, 0));
	ASSERT_OK(aqs_future_cancel(future, false));
	ASSERT_RC(POLLIN, poll_events(fd, 0));
}

TEST_F(death, last_producer_death_makes_fd_readable)
{
	aqs_queue_t *queue = actors_alloc(OBJECT_SIZE);
	int fd;

	ASSERT_OK(type_take.init(queue, 0));
	ASSERT_OK(aqs_queue_pollfd(queue, AQS_QUEUE_TAKE, &fd));
	add_to_epoll(self->epoll, fd, 0);
	CALL_OK(A, aqs_queue_join, queue);
	check_death_wakes(_metadata, self->epoll, fd);
	ASSERT_RC(EPIPE, type_take.try_acquire(queue));
}

TEST_F(death, permit_holder_death_makes_fd_readable)
{
	aqs_sem_t *sem = os_map(sizeof(*sem), true);
	int fd;

	if (os_is_hosted())
		SKIP(return, "needs a second process");
	/* Permits belong to a process, which a thread's exit does not end. */
	if (!variant_has_processes())
		test_variant.death = DEATH_EXIT;
	actor_spawn(A, true);
	ASSERT_OK(aqs_sem_init(sem, 1, AQS_UNDO));
	ASSERT_OK(aqs_sem_pollfd(sem, 1, &fd));
	add_to_epoll(self->epoll, fd, 0);
	CALL_OK(A, aqs_sem_acquire, sem, 1);
	check_death_wakes(_metadata, self->epoll, fd);
	ASSERT_OK(aqs_sem_tryacquire(sem, 1));
}

EMPTY_FIXTURE(loop);
KIND_VARIANTS(loop, with, nullptr, 0);

static int write_byte(int fd)
{
	return write(fd, "", 1) == 1 ? 0 : errno;
}

/* Modelled on iceoryx: one event loop waits for descriptors and synchronizers together. */
TEST_F(loop, one_epoll_polls_pipe_and_every_type)
{
	const struct type *types[] = { &type_sem, &type_latch, &type_future, &type_take,
				       &type_put };
	int epoll = epoll_create1(0), fds[ARRAY_SIZE(types)], pipe_fds[2];
	void *objects[ARRAY_SIZE(types)];

	ASSERT_OK(pipe(pipe_fds));
	add_to_epoll(epoll, pipe_fds[0], 0);
	for (int i = 0; i < ARRAY_SIZE(types); i++) {
		type = types[i];
		objects[i] = create_object();
		ASSERT_OK(type->make_unavailable(objects[i]));
		ASSERT_OK(type->create_pollfd(objects[i], &fds[i]));
		add_to_epoll(epoll, fds[i], 0);
	}
	actor_get_tid(B);
	actor_spawn(A, false);

	for (int i = 0; i < ARRAY_SIZE(types); i++) {
		START_BLOCKED(A, wait_for_ready_fd, epoll, -1);
		CALL_OK(B, types[i]->make_available, objects[i]);
		ASSERT_RETURNS(A, fds[i]);
		ASSERT_OK(types[i]->try_acquire(objects[i]));
		ASSERT_OK(epoll_ctl(epoll, EPOLL_CTL_DEL, fds[i], nullptr));
	}
	START_BLOCKED(A, wait_for_ready_fd, epoll, -1);
	CALL_OK(B, write_byte, pipe_fds[1]);
	ASSERT_RETURNS(A, pipe_fds[0]);
}

TEST_F(loop, each_descriptor_has_its_own_count)
{
	aqs_sem_t *sem = NEW(aqs_sem_t);
	int fd_for_one, fd_for_three;

	ASSERT_OK(aqs_sem_init(sem, 0, 0));
	ASSERT_OK(aqs_sem_pollfd(sem, 1, &fd_for_one));
	ASSERT_OK(aqs_sem_pollfd(sem, 3, &fd_for_three));
	START_BLOCKED(A, poll_events, fd_for_three, -1);
	ASSERT_OK(aqs_sem_release(sem, 2));
	ASSERT_RC(POLLIN, poll_events(fd_for_one, 0));
	ASSERT_OK(close(fd_for_one));
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_sem_adjust(sem, 1));
	ASSERT_RETURNS(A, POLLIN);
}

TEST_F(loop, close_and_break_make_fd_readable)
{
	aqs_queue_t *queue = actors_alloc(OBJECT_SIZE);
	aqs_latch_t *latch = NEW(aqs_latch_t);
	int fds[2];

	ASSERT_OK(type_put.init(queue, 0) ?: type_put.make_unavailable(queue));
	ASSERT_OK(aqs_latch_init(latch, 1));
	ASSERT_RC(EINVAL, aqs_queue_pollfd(queue, 2, &fds[0]));
	ASSERT_OK(aqs_queue_pollfd(queue, AQS_QUEUE_PUT, &fds[A]));
	ASSERT_OK(aqs_latch_pollfd(latch, &fds[B]));
	START_BLOCKED(A, poll_events, fds[A], -1);
	START_BLOCKED(B, poll_events, fds[B], -1);
	ASSERT_OK(aqs_queue_close(queue));
	ASSERT_RETURNS(A, POLLIN);
	ASSERT_OK(aqs_latch_break(latch));
	ASSERT_RETURNS(B, POLLIN);
}

TEST_F(loop, unmapped_object_reports_pollerr)
{
	aqs_future_t *future = os_map(sizeof(*future), variant_has_processes());
	int fd;

	if (os_is_hosted())
		SKIP(return, "only the module evaluates a descriptor when it is polled");
	ASSERT_OK(aqs_future_pollfd(future, &fd));
	CALL_OK(A, munmap, future, sizeof(*future));
	CALL_EXPECT(A, POLLERR, poll_events, fd, 0);
}

TEST_MAIN
