// SPDX-License-Identifier: GPL-2.0-only
/* Thread IDs, parking and permissions: VERSION, ATTACH, PARK, UNPARK, INTERRUPT and OWNER. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "raw.h"
#include "fixture.h"

FIXTURE(unattached)
{
	struct aqs_thread_page *thread_page;
	struct aqs_attach arg;
};

SETUP_WITH_ACTORS(unattached)
{
	self->thread_page = os_map(2 * PAGE, false);
	memset(self->thread_page, 0xa5, 2 * PAGE);
	self->arg = (struct aqs_attach){
		.thread_page = address_of(self->thread_page),
		.undo_table = address_of(self->thread_page + 1),
		.abi = AQS_ABI_VERSION,
	};
}

TEST_F(unattached, version_reports_abi_and_features)
{
	struct aqs_version version = { -1, -1 };

	ASSERT_OK(raw_ioctl(AQS_IOC_VERSION, &version));
	ASSERT_EQ(AQS_ABI_VERSION, version.abi);
	ASSERT_EQ(0, version.features);
}

TEST_F(unattached, most_ioctls_return_enotconn)
{
	static const unsigned long requests[] = {
		AQS_IOC_PARK,
		AQS_IOC_WAIT,
		AQS_IOC_END_LEASE,
		AQS_IOC_RELEASED,
		AQS_IOC_WAKE,
		AQS_IOC_WAKE_LOCK,
		AQS_IOC_WAS_KILLED,
		AQS_IOC_SIGNAL,
		AQS_IOC_BROADCAST,
		AQS_IOC_BARRIER,
		AQS_IOC_MEMBER,
		AQS_IOC_OWNER,
		AQS_IOC_COUNT,
		AQS_IOC_POLLFD,
		AQS_IOC_WAIT_ANY,
		AQS_IOC_YIELD,
		AQS_IOC_CANCEL,
		AQS_IOC_IS_STALLED,
		AQS_IOC_REGISTER_READER,
		AQS_IOC_REGISTER_UNDO,
		AQS_IOC_IS_COPY,
		AQS_IOC_COUNT_DEATH,
	};

	for (int i = 0; i < ARRAY_SIZE(requests); i++)
		ASSERT_RC(-ENOTCONN, raw_ioctl(requests[i], self->thread_page));
}

TEST_F(unattached, may_unpark_and_interrupt)
{
	__u64 id = actor_get_id(A);

	ASSERT_OK(raw_ioctl(AQS_IOC_UNPARK, &id));
	ASSERT_OK(raw_ioctl(AQS_IOC_INTERRUPT, &id));
}

TEST_F(unattached, attach_zeroes_both_pages_and_assigns_id)
{
	struct aqs_thread_page expected[2] = { { .undo_table = self->arg.undo_table } };

	ASSERT_OK(raw_ioctl(AQS_IOC_ATTACH, &self->arg));
	ASSERT_NE(0, self->thread_page->id);
	ASSERT_NE(actor_get_id(A), self->thread_page->id);
	ASSERT_NE(0, self->thread_page->own_lock_group & AQS_LOCK_GROUP_VALID);
	expected->id = expected->active_id = self->thread_page->id;
	expected->own_lock_group = expected->reader_group = self->thread_page->own_lock_group;
	ASSERT_EQ(0, memcmp(self->thread_page, expected, sizeof(expected)));
}

TEST_F(unattached, second_attach_returns_eexist_and_the_thread_page)
{
	__u64 id;

	ASSERT_OK(raw_ioctl(AQS_IOC_ATTACH, &self->arg));
	id = self->thread_page->id;
	self->arg.thread_page = 0;
	ASSERT_RC(-EEXIST, raw_ioctl(AQS_IOC_ATTACH, &self->arg));
	ASSERT_EQ(address_of(self->thread_page), self->arg.thread_page);
	ASSERT_EQ(id, self->thread_page->id);
}

TEST_F(unattached, id_stays_valid_after_close_and_munmap)
{
	int fd = open("/dev/aqs", O_RDONLY);
	__u64 id;

	ASSERT_OK(ioctl(fd, AQS_IOC_ATTACH, &self->arg));
	id = self->thread_page->id;
	ASSERT_OK(close(fd));
	ASSERT_OK(munmap(self->thread_page, 2 * PAGE));
	ASSERT_OK(raw_ioctl(AQS_IOC_UNPARK, &id));
	ASSERT_OK(raw_ioctl(AQS_IOC_PARK, PARK_UNTIL(AQS_FOREVER)));
}

static int get_thread_page_address(__u64 *address)
{
	*address = address_of(thread_page);
	return 0;
}

TEST_F(unattached, thread_page_of_dead_thread_is_reused)
{
	__u64 *address = NEW(__u64);

	self->arg.thread_page = 0;
	ASSERT_RC(-ENOENT, raw_ioctl(AQS_IOC_ATTACH, &self->arg));
	actor_spawn(A, false);
	CALL_OK(A, get_thread_page_address, address);
	ASSERT_RC(-ENOENT, raw_ioctl(AQS_IOC_ATTACH, &self->arg));
	actor_die(A, DEATH_THREAD_RAW_EXIT);
	AWAIT(!raw_ioctl(AQS_IOC_ATTACH, &self->arg));
	ASSERT_EQ(*address, self->arg.thread_page);
}

static int get_owner_state(volatile struct aqs_object *object, __u64 id)
{
	object->owner = id;
	return RAW(OWNER, owner, .object = address_of(object), .id = id);
}

TEST_F(unattached, fork_child_inherits_ownership_in_private_memory_only)
{
	struct aqs_object private = {};

	self->arg.parent = actor_get_id(A);
	ASSERT_OK(raw_ioctl(AQS_IOC_ATTACH, &self->arg));
	ASSERT_NE(actor_get_id(A), self->thread_page->id);
	ASSERT_EQ(AQS_FORK_ID(actor_get_id(A)), AQS_FORK_ID(self->thread_page->id));
	ASSERT_RC(AQS_OWNER_SELF, get_owner_state(&private, actor_get_id(A)));
	ASSERT_RC(AQS_OWNER_DEAD, get_owner_state(&private, actor_get_id(B)));
	ASSERT_RC(AQS_OWNER_LIVE, get_owner_state(NEW(struct aqs_object), actor_get_id(A)));
}

FIXTURE(thread)
{
	__u64 id;
};

SETUP_WITH_ACTORS(thread)
{
	raw_attach();
	self->id = actor_get_id(A);
}

CAUSE_VARIANTS(thread, ended_by, nullptr, 0);

static int park_forever(void)
{
	return raw_ioctl(AQS_IOC_PARK, PARK_UNTIL(AQS_FOREVER));
}

static int get_and_clear_flags(void)
{
	int flags = thread_page->permit | thread_page->interrupt << 1;

	thread_page->permit = 0;
	thread_page->interrupt = 0;
	return flags;
}

TEST_F(thread, unpark_sets_permit_until_cleared)
{
	START_BLOCKED(A, park_forever);
	ASSERT_OK(raw_ioctl(AQS_IOC_UNPARK, &self->id));
	ASSERT_RETURNS(A, 0);
	CALL_OK(A, park_forever);
	CALL_EXPECT(A, 1, get_and_clear_flags);
	START_BLOCKED(A, park_forever);
}

TEST_F(thread, interrupt_sets_flag_until_cleared)
{
	START_BLOCKED(A, park_forever);
	ASSERT_OK(raw_ioctl(AQS_IOC_INTERRUPT, &self->id));
	ASSERT_RETURNS(A, -ECANCELED);
	CALL_EXPECT(A, -ECANCELED, park_forever);
	CALL_EXPECT(A, 2, get_and_clear_flags);
	START_BLOCKED(A, park_forever);
}

TEST_F(thread, signal_ends_park)
{
	START_BLOCKED(A, park_forever);
	actor_signal(A, SIGUSR2, nullptr);
	ASSERT_RETURNS(A, -EINTR);
}

TEST_F(thread, death_is_visible_immediately)
{
	struct aqs_object *object = NEW(struct aqs_object);

	ASSERT_RC(AQS_OWNER_SELF, get_owner_state(object, thread_page->id));
	ASSERT_RC(variant_has_processes() ? AQS_OWNER_LIVE : AQS_OWNER_LOCAL,
		  get_owner_state(object, self->id));
	KILL_ACTOR(A);
	ASSERT_RC(AQS_OWNER_DEAD, get_owner_state(object, self->id));
	ASSERT_RC(-ESRCH, raw_ioctl(AQS_IOC_UNPARK, &self->id));
	ASSERT_RC(-ESRCH, raw_ioctl(AQS_IOC_INTERRUPT, &self->id));
}

FIXTURE(park){};

SETUP_WITH_ACTORS(park)
{
	raw_attach();
}

TEST_F(park, deadlines_are_absolute)
{
	__s64 deadline = os_get_time_ns(CLOCK_MONOTONIC) + 5 * NS_PER_MS;

	ASSERT_RC(-ETIMEDOUT, raw_ioctl(AQS_IOC_PARK, PARK_UNTIL(deadline)));
	ASSERT_GE(os_get_time_ns(CLOCK_MONOTONIC), deadline);
}

TEST_F(park, extreme_deadlines_do_not_wrap)
{
	struct aqs_park_wait *arg = NEW(struct aqs_park_wait);

	ASSERT_RC(-ETIMEDOUT, raw_ioctl(AQS_IOC_PARK, PARK_UNTIL(INT64_MIN)));
	ASSERT_RC(-ETIMEDOUT, raw_ioctl(AQS_IOC_PARK, PARK_UNTIL(-1)));
	arg->deadline = AQS_FOREVER - 1;
	START_BLOCKED(A, raw_ioctl, AQS_IOC_PARK, arg);
}

FIXTURE(users){};

SETUP_WITH_ACTORS(users)
{
	if (geteuid())
		SKIP(return, "needs root, to become other users");
	CALL_OK(A, raw_set_user, UID_A);
	CALL_OK(B, raw_set_user, UID_B);
	CALL_OK(C, raw_set_user, UID_A);
}

TEST_F(users, unpark_requires_permission_to_signal)
{
	__u64 *id = NEW(__u64);

	*id = actor_get_id(A);
	CALL_EXPECT(B, -EPERM, raw_ioctl, AQS_IOC_UNPARK, id);
	CALL_EXPECT(B, -EPERM, raw_ioctl, AQS_IOC_INTERRUPT, id);
	CALL_EXPECT(A, 0, get_and_clear_flags);
	CALL_OK(C, raw_ioctl, AQS_IOC_UNPARK, id);
	ASSERT_OK(raw_ioctl(AQS_IOC_INTERRUPT, id));
	CALL_EXPECT(A, 3, get_and_clear_flags);
}

TEST_F(users, may_share_an_object)
{
	struct aqs_object *object = NEW(struct aqs_object);

	CALL_OK(A, raw_take_ownership, object);
	START_BLOCKED(B, raw_wait, object, AQS_PREDICATE_LOCK, 0, 0);
	CALL_OK(A, raw_release_ownership, object);
	ASSERT_RETURNS(B, 0);
}

TEST_F(users, need_no_privilege_to_open_and_attach)
{
	struct aqs_attach arg = {
		.thread_page = address_of(os_map(PAGE, false)),
		.undo_table = address_of(os_map(PAGE, false)),
		.abi = AQS_ABI_VERSION,
	};
	pid_t child = fork();

	if (!child)
		_exit(raw_set_user(UID_A) || ioctl(open("/dev/aqs", O_RDWR), AQS_IOC_ATTACH, &arg));
	ASSERT_EQ(0, os_reap(child));
}

TEST_MAIN
