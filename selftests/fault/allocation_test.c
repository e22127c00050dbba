// SPDX-License-Identifier: GPL-2.0-only
/*
 * Use the kernel's fail-nth fault injection to fail each allocation and each user copy of an ioctl,
 * one at a time.  The guest checks the clean-up when it scans for leaks and unloads the module.
 */
#include <linux/aqs_inspect.h>
#include <fcntl.h>
#include <glob.h>

#include "abi/raw.h"
#include "fixture.h"

#define DEBUGFS "/sys/kernel/debug/"

static struct {
	union {
		struct aqs_group group;
		struct aqs_cyclic_barrier barrier;
	};
	struct aqs_object cond;
} state;

static struct aqs_thread_page *pages;

static int attach_thread(void)
{
	return RAW(ATTACH, attach, .thread_page = address_of(pages),
		   .undo_table = address_of(pages + 1), .abi = AQS_ABI_VERSION);
}

static int wait_in_queue(void)
{
	return raw_wait(&state.group, AQS_PREDICATE_COUNT, 0, 0);
}

static int wait_for_signal(void)
{
	int ret = RAW(WAIT, wait, .predicate.object = address_of(&state.group),
		      .cond = address_of(&state.cond));

	return ret == -ETIMEDOUT ? 0 : ret;
}

static int send_signal(void)
{
	return raw_ioctl(AQS_IOC_SIGNAL, &state.cond);
}

static int check_barrier(void)
{
	return raw_barrier(&state.barrier, AQS_BARRIER_CHECK);
}

static int assign_party_slot(void)
{
	return raw_barrier(&state.barrier, AQS_BARRIER_ASSIGN_SLOT);
}

static int join_group(void)
{
	return raw_member(&state.group, AQS_VALUE_QUEUE, AQS_MEMBER_JOIN);
}

static int query_owner(void)
{
	return RAW(OWNER, owner, .object = address_of(&state.group), .id = thread_page->id);
}

static int scan_holders(void)
{
	return raw_count(&state.group, AQS_COUNT_ANY_READER_FENCED);
}

static int register_reader(void)
{
	return raw_ioctl(AQS_IOC_REGISTER_READER, &(__u32){ AQS_LOCK_GROUP_VALID | 1 << 8 });
}

static int register_undo(void)
{
	return RAW(REGISTER_UNDO, register_undo, .id = 1);
}

static int create_pollfd(void)
{
	return RAW(POLLFD, predicate, .object = address_of(&state.group),
		   .kind = AQS_PREDICATE_COUNT);
}

static int wait_for_any(void)
{
	const struct aqs_predicate predicates[] = {
		{ .object = address_of(&state.group), .kind = AQS_PREDICATE_COUNT },
		{ .object = address_of(&state.cond), .kind = AQS_PREDICATE_COUNT },
	};

	return RAW(WAIT_ANY, wait_any, .predicates = address_of(predicates),
		   .count = ARRAY_SIZE(predicates));
}

static int inspect_objects(void)
{
	return RAW(INSPECT, inspect, .buffer = address_of(pages), .size = 2 * PAGE);
}

FIXTURE(allocation){};

FIXTURE_VARIANT(allocation)
{
	int (*call)(void);
	int allocation_count; /* how many allocations the module itself makes */
};

#define ALLOCATION_VARIANT(call, n)           \
	FIXTURE_VARIANT_ADD(allocation, call) \
	{                                     \
		call, n                       \
	}

ALLOCATION_VARIANT(attach_thread, 2);
ALLOCATION_VARIANT(wait_in_queue, 1);
ALLOCATION_VARIANT(wait_for_signal, 2);
ALLOCATION_VARIANT(send_signal, 1);
ALLOCATION_VARIANT(check_barrier, 1);
ALLOCATION_VARIANT(assign_party_slot, 1);
ALLOCATION_VARIANT(join_group, 2);
ALLOCATION_VARIANT(query_owner, 1);
ALLOCATION_VARIANT(scan_holders, 0); /* its CPU mask is on the stack in this kernel */
ALLOCATION_VARIANT(register_reader, 2);
ALLOCATION_VARIANT(register_undo, 1);
ALLOCATION_VARIANT(create_pollfd, 2);
ALLOCATION_VARIANT(wait_for_any, 3);
ALLOCATION_VARIANT(inspect_objects, 1);

/*
 * The nth fault point must be the same one in every child, or the test can skip an allocation.  What
 * the slab allocator needs only for a new slab must therefore not be a fault point.  That is the
 * slab's pages, and metadata from the kmalloc caches that are not charged to a cgroup.
 */
static void select_fault_points(void)
{
	glob_t paths;

	MUST(!glob("/sys/kernel/slab/{kmalloc-cg-*,radix_tree_node,dentry,filp}/failslab",
		   GLOB_BRACE, nullptr, &paths));
	for (size_t i = 0; i < paths.gl_pathc; i++)
		MUST(!os_write("1", "%s", paths.gl_pathv[i]));
	globfree(&paths);
	MUST(!os_write("Y", DEBUGFS "failslab/cache-filter"));
	MUST(!os_write("64", DEBUGFS "fail_page_alloc/min-order"));
}

FIXTURE_SETUP(allocation)
{
	if (!os_is_test_vm() || access(DEBUGFS "failslab", F_OK))
		SKIP(return, "needs the guest with KERNEL=kasan");
	ASSERT_OK(os_write("N", DEBUGFS "failslab/ignore-gfp-wait"));
	ASSERT_OK(os_write("0", DEBUGFS "failslab/verbose"));
	ASSERT_OK(os_write("0", DEBUGFS "fail_usercopy/verbose"));
	select_fault_points();

	/* Queue a waiter, so that AQS_IOC_INSPECT has an object to report. */
	actors_open(true);
	START_BLOCKED(A, raw_wait, NEW(struct aqs_object), AQS_PREDICATE_COUNT, 1, 0);
}

FIXTURE_TEARDOWN(allocation)
{
	actors_close();
}

enum outcome {
	NOTHING_FAILED = 10,
	FAILED_WITH_ENOMEM,
	OTHER_FAILURE
};

/*
 * Run @call with its @nth fault point failing, and set *@fired if it got that far.  Writing a
 * positive number to fail-nth arms the fault, and the file reads 0 once the fault has fired.
 */
static int call_with_fail_nth(int (*call)(void), int nth, bool *fired)
{
	int fd = open("/proc/thread-self/fail-nth", O_RDWR), ret;
	char text[16];

	MUST(write(fd, text, snprintf(text, sizeof(text), "%d", nth)) > 0);
	ret = call();
	/* If the fault has not fired yet, it can hit the read or the write that disarms it. */
	*fired = pread(fd, text, sizeof(text), 0) > 0 && text[0] == '0';
	while (write(fd, "0", 1) < 0)
		;
	close(fd);
	return ret;
}

/* This runs in a new process each time, so that the module has allocated nothing for it yet. */
static enum outcome check_nth_failure(int (*call)(void), int nth)
{
	int descriptor_count, ret;
	typeof(state) before;
	bool fired;

	raw_get_device();
	pages = os_map(2 * PAGE, false);
	memset(pages, 0, 2 * PAGE);
	state.group.object.owner = call == attach_thread ? 0 : raw_attach();
	before = state;
	descriptor_count = os_count_descriptors();

	ret = call_with_fail_nth(call, nth, &fired);
	if (ret >= 0)
		return fired ? OTHER_FAILURE : NOTHING_FAILED;
	MUST(fired && (ret == -ENOMEM || ret == -EFAULT));
	MUST(os_count_descriptors() == descriptor_count);
	if (ret == -EFAULT)
		return OTHER_FAILURE;
	MUST(!memcmp(&before, &state, sizeof(state)));
	MUST(call() >= 0);
	return FAILED_WITH_ENOMEM;
}

TEST_F(allocation, fails_cleanly)
{
	int enomem_count = 0, outcome = 0;

	for (int nth = 1; outcome != NOTHING_FAILED; nth++) {
		pid_t child = fork();

		if (!child)
			_exit(check_nth_failure(variant->call, nth));
		outcome = os_reap(child);
		ASSERT_TRUE(outcome >= NOTHING_FAILED && outcome <= OTHER_FAILURE);
		enomem_count += outcome == FAILED_WITH_ENOMEM;
	}
	ASSERT_GE(enomem_count, variant->allocation_count);
}

TEST_MAIN
