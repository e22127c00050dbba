// SPDX-License-Identifier: GPL-2.0-only
/* Requests through a mapping of the device, and the descriptor cache in the thread page. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "raw.h"
#include "fixture.h"

static void *mapping;

static int call_msync(long length, long flags, unsigned long request, const volatile void *arg)
{
	int ret = syscall(SYS_msync, mapping, length, flags, request, arg);

	return ret < 0 ? -errno : ret;
}

static int send_request(unsigned long request, const volatile void *arg)
{
	return call_msync(AQS_MSYNC_LENGTH, MS_SYNC, request, arg);
}

FIXTURE(device){};

SETUP_WITH_ACTORS(device)
{
	int fd = open("/dev/aqs", O_RDWR);

	mapping = mmap(nullptr, PAGE, PROT_READ, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, mapping);
	ASSERT_OK(close(fd));
}

TEST_F(device, msync_returns_the_result_of_the_request)
{
	struct aqs_object *object = NEW(struct aqs_object);
	struct aqs_version version = {};

	ASSERT_OK(send_request(AQS_IOC_VERSION, &version));
	ASSERT_EQ(AQS_ABI_VERSION, version.abi);
	ASSERT_RC(-EFAULT, send_request(AQS_IOC_VERSION, nullptr));
	ASSERT_RC(-ENOTTY, send_request(0, &version));
	ASSERT_RC(-ENOTCONN, send_request(AQS_IOC_WAKE, object));
	ASSERT_EQ(AQS_OWNER_SELF,
		  send_request(AQS_IOC_OWNER,
			       &(struct aqs_owner){ address_of(object), raw_attach() }));
}

TEST_F(device, other_sync_calls_run_no_request)
{
	struct aqs_version version = {};

	ASSERT_RC(-EINVAL, call_msync(PAGE, MS_SYNC, AQS_IOC_VERSION, &version));
	ASSERT_OK(call_msync(AQS_MSYNC_LENGTH, MS_ASYNC, AQS_IOC_VERSION, &version));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(-1, syscall(i ? SYS_fsync : SYS_fdatasync, (long)raw_get_device(),
				      (long)AQS_MSYNC_LENGTH, (long)MS_SYNC, AQS_IOC_VERSION,
				      &version));
		ASSERT_EQ(EINVAL, errno);
	}
	ASSERT_EQ(0, version.abi);
}

static int park_through_mapping(void)
{
	return send_request(AQS_IOC_PARK, PARK_UNTIL(AQS_FOREVER));
}

TEST_F(device, blocking_request_ends_with_a_signal_or_a_wakeup)
{
	START_BLOCKED(A, park_through_mapping);
	actor_signal(A, SIGUSR1, nullptr);
	ASSERT_RETURNS(A, -EINTR);
	START_BLOCKED(A, park_through_mapping);
	ASSERT_OK(send_request(AQS_IOC_UNPARK, &(__u64){ actor_get_id(A) }));
	ASSERT_RETURNS(A, 0);
}

TEST_F(device, mapping_cannot_be_made_writable)
{
	for (int shared = 0; shared < 2; shared++) {
		int flags = shared ? MAP_SHARED : MAP_PRIVATE;
		char *memory = mmap(nullptr, 2 * getpagesize(), PROT_READ, flags, raw_get_device(),
				    0);

		ASSERT_NE(MAP_FAILED, memory);
		ASSERT_RC(-EFAULT, send_request(AQS_IOC_VERSION, memory));
		ASSERT_RC(-EFAULT, send_request(AQS_IOC_UNPARK, memory + getpagesize()));
		ASSERT_EQ(-1, mprotect(memory, PAGE, PROT_READ | PROT_WRITE));
		ASSERT_EQ(MAP_FAILED, mmap(nullptr, PAGE, PROT_WRITE, flags, raw_get_device(), 0));
		ASSERT_EQ(EACCES, errno);
	}
}

TEST_F(device, death_count_changes_on_request_and_for_an_owner_reported_alive)
{
	const volatile struct aqs_device_page *page = mapping;
	__u64 count = page->death_count;

	if (!count)
		SKIP(return, "the kernel has no kprobes");
	raw_attach();
	ASSERT_OK(send_request(AQS_IOC_COUNT_DEATH, nullptr));
	ASSERT_NE(count, page->death_count);

	ASSERT_EQ(AQS_OWNER_LIVE,
		  RAW(OWNER, owner, address_of(NEW(struct aqs_object)), actor_get_id(A)));
	count = page->death_count;
	KILL_ACTOR(A);
	ASSERT_NE(count, page->death_count);
}

static int exchange_cached_descriptor(int fd)
{
	return __atomic_exchange_n(&thread_page->descriptor, fd, __ATOMIC_SEQ_CST);
}

TEST_F(device, close_zeroes_the_cache_of_each_thread_in_the_process)
{
	int other_fd = open("/dev/null", O_RDONLY);

	raw_attach();
	actor_spawn(A, true);
	actor_spawn(B, false);
	CALL_OK(A, exchange_cached_descriptor, 7);
	for (int use_dup2 = 0; use_dup2 < 2; use_dup2++) {
		int fd = dup(raw_get_device());

		ASSERT_OK(exchange_cached_descriptor(7));
		CALL_OK(B, exchange_cached_descriptor, 7);
		ASSERT_OK(close(dup(other_fd)));
		ASSERT_EQ(7, thread_page->descriptor);
		ASSERT_LE(0, use_dup2 ? dup2(other_fd, fd) : close(fd));
		ASSERT_EQ(0, thread_page->descriptor);
		CALL_OK(B, exchange_cached_descriptor, 0);
	}
	CALL_EXPECT(A, 7, exchange_cached_descriptor, 0);
}

TEST_MAIN
