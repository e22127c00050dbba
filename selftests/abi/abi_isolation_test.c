// SPDX-License-Identifier: GPL-2.0-only
/* The boundaries between users and between PID namespaces, and the accounting of pinned pages. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#include "raw.h"
#include "fixture.h"

FIXTURE(isolation){};

SETUP_WITH_ACTORS(isolation)
{
	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, to change user IDs and namespaces");
	raw_get_device();
}

static int attach_as_user(uid_t uid)
{
	return raw_set_user(uid) ?: !raw_attach();
}

static int hold_and_publish_silently(volatile struct aqs_object *object)
{
	thread_page->nr_held = 1;
	object->value = 1;
	return 0;
}

/* The queue is on the list of the user who created it, which is not the dead thread's user. */
TEST_F(isolation, death_notifies_shared_queue_of_another_user)
{
	struct aqs_object *object = NEW(struct aqs_object);

	CALL_OK(A, attach_as_user, UID_A);
	CALL_OK(B, attach_as_user, UID_B);
	START_BLOCKED(B, raw_wait, object, AQS_PREDICATE_COUNT, 1, 0);
	CALL_OK(A, hold_and_publish_silently, object);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
}

static void spawn_in_new_pid_namespace(int actor)
{
	int own_namespace = open("/proc/self/ns/pid", O_RDONLY);

	MUST(!unshare(CLONE_NEWPID));
	actor_spawn(actor, true);
	MUST(!setns(own_namespace, CLONE_NEWPID) && !close(own_namespace));
}

static int attach_and_store_id(__u64 *id)
{
	*id = raw_attach();
	return 0;
}

TEST_F(isolation, interrupt_and_unpark_stay_in_pid_namespace)
{
	__u64 *outer_id = NEW(__u64), *inner_id = NEW(__u64), *sibling_id = NEW(__u64);
	const unsigned int requests[] = { AQS_IOC_INTERRUPT, AQS_IOC_UNPARK };

	spawn_in_new_pid_namespace(A);
	spawn_in_new_pid_namespace(B);
	CALL_OK(A, attach_and_store_id, inner_id);
	CALL_OK(B, attach_and_store_id, sibling_id);
	*outer_id = raw_attach();
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		CALL_EXPECT(A, -EPERM, raw_ioctl, requests[i], outer_id);
		CALL_EXPECT(A, -EPERM, raw_ioctl, requests[i], sibling_id);
		CALL_OK(A, raw_ioctl, requests[i], inner_id);
		ASSERT_OK(raw_ioctl(requests[i], inner_id));
	}
	ASSERT_EQ(0, thread_page->interrupt | thread_page->permit);
}

static int count_own_pinned_pages(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	int kib = -1;

	while (fgets(line, sizeof(line), status))
		sscanf(line, "VmPin: %d", &kib);
	fclose(status);
	return kib * 1024 / getpagesize();
}

static void *attach_and_count_pins(void *pin_count)
{
	raw_attach();
	*(int *)pin_count = count_own_pinned_pages();
	return nullptr;
}

TEST_F(isolation, pinned_pages_are_counted_but_not_limited)
{
	pthread_t thread;
	int pin_count;

	ASSERT_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){}));
	ASSERT_OK(attach_as_user(UID_A));
	ASSERT_EQ(2, count_own_pinned_pages());
	ASSERT_OK(pthread_create(&thread, nullptr, attach_and_count_pins, &pin_count));
	ASSERT_OK(pthread_join(thread, nullptr));
	ASSERT_EQ(3, pin_count);
	AWAIT(count_own_pinned_pages() == 2);
}

TEST_MAIN
