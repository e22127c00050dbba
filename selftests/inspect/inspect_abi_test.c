// SPDX-License-Identifier: GPL-2.0-only
/* AQS_IOC_INSPECT and AQS_IOC_NAMES, and the limits of aqs_set_name(). */
#include <fcntl.h>
#include <linux/aqs_inspect.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "fixture.h"
#include "library_copy.h"

/* The output of AQS_IOC_INSPECT for the fixture: one mutex, one waiter and one owner. */
struct listing {
	struct aqs_object_info object;
	struct aqs_thread_info waiter, owner;
};

static int device_fd;

static int call_ioctl(unsigned long request, const void *arg)
{
	return ioctl(device_fd, request, arg) ? errno : 0;
}

static int read_listing(struct listing *listing)
{
	struct aqs_inspect arg = { .buffer = (uintptr_t)listing, .size = sizeof(*listing) };

	return call_ioctl(AQS_IOC_INSPECT, &arg) ?: (arg.size == sizeof(*listing) ? 0 : ENODATA);
}

static const char *get_listed_name(void)
{
	static struct listing listing;

	MUST(!read_listing(&listing));
	return listing.object.name;
}

FIXTURE(abi)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(abi)
{
	device_fd = open("/dev/aqs", O_RDWR);
	self->mutex = NEW(aqs_mutex_t);
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
}

TEST_F(abi, rejects_invalid_arguments)
{
	ASSERT_RC(EINVAL, call_ioctl(AQS_IOC_INSPECT, &(struct aqs_inspect){ .flags = 8 }));
	ASSERT_RC(EINVAL, call_ioctl(AQS_IOC_INSPECT, &(struct aqs_inspect){ .buffer = 4 }));
	ASSERT_RC(EFAULT, call_ioctl(AQS_IOC_INSPECT, &(struct aqs_inspect){ .size = 4096 }));
	ASSERT_RC(EFAULT, call_ioctl(AQS_IOC_INSPECT, nullptr));
	ASSERT_RC(EINVAL, call_ioctl(AQS_IOC_NAMES, &(__u64){ 4 }));
	ASSERT_RC(EFAULT, call_ioctl(AQS_IOC_NAMES, nullptr));
	ASSERT_RC(EINVAL, call_ioctl(AQS_IOC_RECOVERED, &(struct aqs_recovered){ .object = 4 }));
	ASSERT_RC(EINVAL, call_ioctl(AQS_IOC_RECOVERED, &(struct aqs_recovered){ .reserved = 1 }));
	ASSERT_RC(EINVAL,
		  call_ioctl(AQS_IOC_RECOVERED, &(struct aqs_recovered){ .type = AQS_NR_TYPES }));
}

TEST_F(abi, reports_the_required_buffer_size)
{
	struct listing listing;
	struct aqs_inspect arg = { .buffer = (uintptr_t)&listing, .size = sizeof(listing) - 1 };

	memset(&listing, 0x5a, sizeof(listing));
	ASSERT_RC(EMSGSIZE, call_ioctl(AQS_IOC_INSPECT, &arg));
	ASSERT_EQ(sizeof(listing), arg.size);
	ASSERT_EQ(0x5a, ((char *)&listing)[sizeof(listing) - 1]);
	ASSERT_OK(call_ioctl(AQS_IOC_INSPECT, &arg));
}

/* Every output byte is compared with an expected value, so no kernel memory can leak. */
TEST_F(abi, leaks_no_kernel_memory)
{
	struct listing actual, second_listing,
		expected = {
			.object = { .address = (uintptr_t)self->mutex,
				    .pid = actor_get_tid(B),
				    .tid = actor_get_tid(B),
				    .nr_threads = 2,
				    .type = AQS_TYPE_MUTEX },
			.waiter = { .pid = actor_get_tid(B),
				    .tid = actor_get_tid(B),
				    .threads = 1 },
			.owner = { .pid = actor_get_tid(A),
				   .tid = actor_get_tid(A),
				   .threads = 1,
				   .role = AQS_ROLE_OWNER },
		};

	memset(&actual, 0x5a, sizeof(actual));
	ASSERT_OK(read_listing(&actual));
	ASSERT_OK(read_listing(&second_listing));
	ASSERT_LT(0, actual.waiter.enqueue_time);
	expected.object.cookie = second_listing.object.cookie;
	expected.object.value = ((struct aqs_object *)self->mutex)->value;
	expected.waiter.enqueue_time = second_listing.waiter.enqueue_time;
	memcpy(expected.waiter.comm, "inspect_abi_tes", 16);
	memcpy(expected.owner.comm, "inspect_abi_tes", 16);
	ASSERT_EQ(0, memcmp(&expected, &actual, sizeof(actual)));
}

/* A caller that blocks on a page fault inside the ioctl must not delay the mutex's users. */
TEST_F(abi, holds_no_lock_while_it_copies_out)
{
	size_t page_size = getpagesize();
	struct listing *buffer = os_map(page_size, false);
	struct uffdio_register range = {
		.range = { (uintptr_t)buffer, page_size },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	int userfault_fd = syscall(SYS_userfaultfd, 0);
	struct uffd_msg fault;

	if (userfault_fd < 0)
		SKIP(return, "userfaultfd: %s", strerror(errno));
	ASSERT_OK(ioctl(userfault_fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	ASSERT_OK(ioctl(userfault_fd, UFFDIO_REGISTER, &range));
	actor_spawn(E, false);
	START(E, read_listing, buffer);
	ASSERT_EQ(sizeof(fault), read(userfault_fd, &fault, sizeof(fault)));

	START_QUEUED(C, aqs_mutex_lock, self->mutex);
	CALL_OK(A, aqs_mutex_unlock, self->mutex);
	ASSERT_RETURNS(B, 0);
	KILL_ACTOR(B);
	ASSERT_RETURNS(C, EOWNERDEAD);

	ASSERT_FALSE(actor_is_done(E));
	ASSERT_OK(ioctl(userfault_fd, UFFDIO_UNREGISTER, &range.range));
	ASSERT_NE(ACTOR_HUNG, actor_wait_result(E));
}

TEST_F(abi, survives_a_corrupt_table_of_names)
{
	struct aqs_names *names = os_map(sizeof(*names), false);
	__u32 *chain = &names->chains[AQS_NAME_CHAIN((uintptr_t)self->mutex)];

	ASSERT_OK(call_ioctl(AQS_IOC_NAMES, &(__u64){ (uintptr_t)names }));
	*chain = UINT32_MAX;
	ASSERT_STREQ("", get_listed_name());
	*chain = names->records[0].next = 1;
	ASSERT_STREQ("", get_listed_name());
	names->records[0].object = (uintptr_t)self->mutex;
	memset(names->records[0].text, 'x', AQS_NAME_SIZE);
	ASSERT_EQ(AQS_MAX_NAME, strlen(get_listed_name()));
	ASSERT_OK(munmap(names, sizeof(*names)));
	ASSERT_STREQ("", get_listed_name());
}

static __u64 register_table(__u64 address)
{
	MUST(!call_ioctl(AQS_IOC_NAMES, &address));
	return address;
}

TEST_F(abi, first_table_of_names_stays_registered)
{
	ASSERT_EQ(0, register_table(0));
	ASSERT_EQ(0x10000, register_table(0x10000));
	ASSERT_EQ(0x10000, register_table(0x20000));
	ASSERT_EQ(0x10000, register_table(0));
}

TEST_F(abi, library_copies_share_one_table_of_names)
{
	auto set_name_in_copy = FROM_COPY(load_library_copy(), aqs_set_name);

	ASSERT_OK(aqs_set_name(self->mutex, "first"));
	ASSERT_OK(set_name_in_copy(self->mutex + 1, "second"));
	ASSERT_STREQ("first", get_listed_name());
	ASSERT_OK(set_name_in_copy(self->mutex, nullptr));
	ASSERT_STREQ("", get_listed_name());
	ASSERT_OK(set_name_in_copy(self->mutex, "third"));
	ASSERT_OK(aqs_set_name(self->mutex + 2, "fourth"));
	ASSERT_STREQ("third", get_listed_name());
}

TEST_F(abi, a_rejected_name_changes_nothing)
{
	char name[AQS_MAX_NAME + 2] = "";

	ASSERT_OK(aqs_set_name(self->mutex, nullptr));
	memset(name, 'n', AQS_MAX_NAME + 1);
	ASSERT_OK(aqs_set_name(self->mutex, name + 1));
	ASSERT_RC(EOVERFLOW, aqs_set_name(self->mutex, name));
	ASSERT_RC(EINVAL, aqs_set_name(nullptr, "n"));
	ASSERT_RC(EINVAL, aqs_set_name((char *)self->mutex + 4, "n"));
	ASSERT_STREQ(name + 1, get_listed_name());
}

TEST_F(abi, a_full_table_still_finds_and_renames)
{
	aqs_mutex_t *others = os_map(AQS_MAX_NAMES * sizeof(*others), false);

	for (int i = 0; i < AQS_MAX_NAMES; i++)
		ASSERT_OK(aqs_set_name(&others[i], "other"));
	ASSERT_RC(EOVERFLOW, aqs_set_name(self->mutex, "last"));
	ASSERT_OK(aqs_set_name(&others[0], ""));
	ASSERT_OK(aqs_set_name(self->mutex, "last"));
	ASSERT_STREQ("last", get_listed_name());
	ASSERT_OK(aqs_set_name(self->mutex, "renamed"));
	ASSERT_STREQ("renamed", get_listed_name());
}

TEST_MAIN
