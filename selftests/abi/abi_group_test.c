// SPDX-License-Identifier: GPL-2.0-only
/* Members, and waits that use no wait queue: MEMBER, POLLFD and WAIT_ANY. */
#include <fcntl.h>
#include <poll.h>

#include "raw.h"
#include "fixture.h"

FIXTURE(group)
{
	volatile struct aqs_group *group;
	struct aqs_wait *wait; /* a wait for the value to reach 1 */
};

SETUP_WITH_ACTORS(group)
{
	raw_attach();
	self->group = NEW(struct aqs_group);
	self->wait = NEW(struct aqs_wait);
	*self->wait = (struct aqs_wait){
		.predicate = { .object = address_of(self->group),
			       .value = 1,
			       .kind = AQS_PREDICATE_COUNT },
		.deadline = AQS_FOREVER,
	};
}

KIND_VARIANTS(group, with, nullptr, 0);

static int call_member_op(const volatile void *group, enum aqs_member_op op)
{
	return raw_member(group, AQS_VALUE_QUEUE, op);
}

#define ASSERT_MEMBERS(expected_live, expected_dead, expected_joined)                             \
	do {                                                                                      \
		struct aqs_member arg = {                                                         \
			address_of(self->group), AQS_VALUE_QUEUE, AQS_MEMBER_COUNT, -1, -1, -1, 0 \
		};                                                                                \
		ASSERT_OK(raw_ioctl(AQS_IOC_MEMBER, &arg));                                       \
		ASSERT_EQ(expected_live, arg.live);                                               \
		ASSERT_EQ(expected_dead, arg.dead);                                               \
		ASSERT_EQ(expected_joined, arg.joined);                                           \
		ASSERT_EQ(arg.live + arg.dead, self->group->members);                             \
	} while (0)

TEST_F(group, join_and_leave_count_once)
{
	ASSERT_RC(-EPERM, call_member_op(self->group, AQS_MEMBER_LEAVE));
	ASSERT_MEMBERS(0, 0, 0);
	ASSERT_OK(call_member_op(self->group, AQS_MEMBER_JOIN));
	ASSERT_RC(-EALREADY, call_member_op(self->group, AQS_MEMBER_JOIN));
	ASSERT_MEMBERS(1, 0, 1);
	CALL_OK(A, call_member_op, self->group, AQS_MEMBER_JOIN);
	ASSERT_OK(call_member_op(self->group, AQS_MEMBER_LEAVE));
	ASSERT_MEMBERS(1, 0, 0);
}

TEST_F(group, dead_members_count_until_cleared)
{
	CALL_OK(A, call_member_op, self->group, AQS_MEMBER_JOIN);
	CALL_OK(B, call_member_op, self->group, AQS_MEMBER_JOIN);
	KILL_ACTOR(A);
	ASSERT_MEMBERS(1, 1, 0);
	ASSERT_OK(call_member_op(self->group, AQS_MEMBER_CLEAR_DEAD));
	ASSERT_MEMBERS(1, 0, 0);
}

TEST_F(group, new_object_at_same_address_has_no_members)
{
	ASSERT_OK(call_member_op(self->group, AQS_MEMBER_JOIN));
	self->group->members = 0;
	ASSERT_MEMBERS(0, 0, 0);
}

TEST_F(group, any_dead_is_true_after_first_death)
{
	self->wait->predicate.flags = AQS_PREDICATE_ANY_DEAD;
	CALL_OK(A, call_member_op, self->group, AQS_MEMBER_JOIN);
	CALL_OK(B, call_member_op, self->group, AQS_MEMBER_JOIN);
	START_BLOCKED(C, raw_ioctl, AQS_IOC_WAIT, self->wait);
	KILL_ACTOR(A);
	ASSERT_RETURNS(C, AQS_WOKE_RECOVER);
}

TEST_F(group, all_dead_is_true_after_last_live_member_leaves)
{
	self->wait->predicate.flags = AQS_PREDICATE_ALL_DEAD;
	START_BLOCKED(C, raw_ioctl, AQS_IOC_WAIT, self->wait);
	CALL_OK(A, call_member_op, self->group, AQS_MEMBER_JOIN);
	CALL_OK(B, call_member_op, self->group, AQS_MEMBER_JOIN);
	KILL_ACTOR(A);
	ASSERT_OK(raw_ioctl(AQS_IOC_WAKE, self->group));
	ASSERT_BLOCKED(C);
	CALL_OK(B, call_member_op, self->group, AQS_MEMBER_LEAVE);
	ASSERT_RETURNS(C, AQS_WOKE_RECOVER);
}

TEST_F(group, owner_dead_is_true_after_owner_dies)
{
	self->wait->predicate.flags = AQS_PREDICATE_OWNER_DEAD;
	CALL_OK(A, raw_take_ownership, &self->group->object);
	START_BLOCKED(B, raw_ioctl, AQS_IOC_WAIT, self->wait);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, AQS_WOKE_RECOVER);
}

static int poll_events(int fd, int timeout_ms)
{
	struct pollfd entry = { .fd = fd, .events = POLLIN };

	MUST(poll(&entry, 1, timeout_ms) >= 0);
	return entry.revents;
}

TEST_F(group, descriptor_is_readable_while_predicate_is_true)
{
	int fd = raw_ioctl(AQS_IOC_POLLFD, &self->wait->predicate);

	ASSERT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	START_BLOCKED(A, poll_events, fd, -1);
	ASSERT_EQ(0, raw_count(self->group, AQS_COUNT_VALUE_WAITERS));
	ASSERT_OK(raw_publish(&self->group->object, 1));
	ASSERT_RETURNS(A, POLLIN);
	ASSERT_EQ(POLLIN, poll_events(fd, 0));
	ASSERT_OK(raw_publish(&self->group->object, 0));
	ASSERT_EQ(0, poll_events(fd, 0));
}

TEST_F(group, descriptor_of_unmapped_object_reports_pollerr)
{
	void *page = os_map(PAGE, variant_has_processes());
	int fd = RAW(POLLFD, predicate, .object = address_of(page), .kind = AQS_PREDICATE_COUNT);

	ASSERT_EQ(POLLIN, poll_events(fd, 0));
	ASSERT_OK(munmap(page, PAGE));
	ASSERT_EQ(POLLERR, poll_events(fd, 0));
}

TEST_F(group, wait_any_returns_index_or_is_cancelled)
{
	struct aqs_object *objects = actors_alloc(AQS_MAX_PREDICATES * sizeof(*objects));
	struct aqs_predicate *predicates = actors_alloc(AQS_MAX_PREDICATES * sizeof(*predicates));
	struct aqs_wait_any *any = NEW(struct aqs_wait_any);

	for (int i = 0; i < AQS_MAX_PREDICATES; i++) {
		predicates[i] = self->wait->predicate;
		predicates[i].object = address_of(&objects[i]);
	}
	*any = (struct aqs_wait_any){ address_of(predicates), 0, AQS_MAX_PREDICATES,
				      AQS_WAIT_INTERRUPTIBLE };
	ASSERT_RC(-ETIMEDOUT, raw_ioctl(AQS_IOC_WAIT_ANY, any));

	any->deadline = AQS_FOREVER;
	for (int actor = A; actor <= C; actor++)
		START_BLOCKED(actor, raw_ioctl, AQS_IOC_WAIT_ANY, any);
	actor_signal(A, SIGUSR2, nullptr);
	ASSERT_RETURNS(A, -EINTR);
	ASSERT_OK(raw_ioctl(AQS_IOC_INTERRUPT, &(__u64){ actor_get_id(B) }));
	ASSERT_RETURNS(B, -ECANCELED);
	ASSERT_OK(raw_publish(&objects[AQS_MAX_PREDICATES - 1], 1));
	ASSERT_RETURNS(C, AQS_MAX_PREDICATES - 1);
}

TEST_MAIN
