// SPDX-License-Identifier: GPL-2.0-only
/* The pollable descriptors, polled through io_uring. */
#include <liburing.h>
#include <poll.h>

#include "fixture.h"

FIXTURE(uring)
{
	struct io_uring ring;
	void *object;
	int fd;
};

SETUP_WITH_ACTORS(uring)
{
	int rc = io_uring_queue_init(4, &self->ring, 0);

	if (rc == -EPERM || rc == -ENOSYS)
		SKIP(return, "io_uring is disabled");
	ASSERT_OK(rc);
	self->object = create_object();
	CALL_OK(A, type->make_unavailable, self->object);
	ASSERT_OK(type->create_pollfd(self->object, &self->fd));
}

POLLABLE_TYPES(KIND_VARIANTS, uring);

static int wait_for_completion(struct io_uring *ring)
{
	struct io_uring_cqe *cqe;
	int result;

	if (!WAIT_UNTIL(!io_uring_peek_cqe(ring, &cqe)))
		return ACTOR_HUNG;
	result = cqe->res;
	io_uring_cqe_seen(ring, cqe);
	return result;
}

TEST_F(uring, one_shot_poll_completes_when_available)
{
	io_uring_prep_poll_add(io_uring_get_sqe(&self->ring), self->fd, POLLIN);
	ASSERT_EQ(1, io_uring_submit(&self->ring));
	ASSERT_EQ(0, io_uring_cq_ready(&self->ring));
	CALL_OK(A, type->make_available, self->object);
	ASSERT_RC(POLLIN, wait_for_completion(&self->ring));

	/* The descriptor is level-triggered, so a second poll also completes. */
	io_uring_prep_poll_add(io_uring_get_sqe(&self->ring), self->fd, POLLIN);
	ASSERT_EQ(1, io_uring_submit(&self->ring));
	ASSERT_RC(POLLIN, wait_for_completion(&self->ring));
	ASSERT_OK(type->try_acquire(self->object));
}

TEST_F(uring, multishot_poll_completes_on_each_release)
{
	io_uring_prep_poll_multishot(io_uring_get_sqe(&self->ring), self->fd, POLLIN);
	ASSERT_EQ(1, io_uring_submit(&self->ring));
	for (int round = 0; round < (type->shared ? 1 : 3); round++) {
		io_uring_cq_advance(&self->ring, io_uring_cq_ready(&self->ring));
		CALL_OK(A, type->make_available, self->object);
		ASSERT_RC(POLLIN, wait_for_completion(&self->ring));
		CALL_OK(A, type->try_acquire, self->object);
	}
}

TEST_F(uring, unrelated_death_causes_no_completion)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	aqs_cond_t *cond = NEW(aqs_cond_t);

	io_uring_prep_poll_add(io_uring_get_sqe(&self->ring), self->fd, POLLIN);
	ASSERT_EQ(1, io_uring_submit(&self->ring));
	CALL_OK(B, aqs_mutex_lock, mutex);
	START_QUEUED(B, aqs_cond_wait, cond, mutex);
	CALL_OK(C, aqs_mutex_lock, mutex);
	KILL_ACTOR(C);
	ASSERT_RETURNS(B, EOWNERDEAD);
	ASSERT_OK(io_uring_get_events(&self->ring));
	ASSERT_EQ(0, io_uring_cq_ready(&self->ring));

	CALL_OK(A, type->make_available, self->object);
	ASSERT_RC(POLLIN, wait_for_completion(&self->ring));
}

TEST_MAIN
