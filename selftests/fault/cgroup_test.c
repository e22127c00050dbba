// SPDX-License-Identifier: GPL-2.0-only
/* Tests of aqs in a cgroup: memory accounting, the limits under memory.max, and the freezer. */
#include <linux/aqs.h>
#include <pthread.h>
#include <sys/resource.h>

#include "cgroup.h"
#include "fixture.h"

static constexpr int MAX_COUNT = 100000;

static aqs_latch_t latches[MAX_COUNT];

static int enter_cgroup(void)
{
	cgroup_enter();
	return 0;
}

FIXTURE(limited){};

FIXTURE_SETUP(limited)
{
	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, to create a cgroup");
	cgroup_create();
	cgroup_write_file("memory.max", "24M");
	actors_open(true);
	CALL_OK(A, enter_cgroup);
}

FIXTURE_TEARDOWN(limited)
{
	actors_close();
	cgroup_remove();
}

#define COUNT_OOM_EVENTS() cgroup_read_field("memory.events", "oom")

/* Each pair of functions acquires the resource with index @i, and releases that with index 0. */

static int join_latch(int i)
{
	return aqs_latch_init(&latches[i], 1) ?: aqs_latch_join(&latches[i]);
}

static int leave_first_latch(void)
{
	return aqs_latch_count_down(&latches[0]);
}

static aqs_rwlock_t locks[AQS_MAX_READ_LOCKS + 1];

static int acquire_read_lock(int i)
{
	return aqs_rwlock_rdlock(&locks[i]);
}

static int release_first_read_lock(void)
{
	return aqs_rwlock_rdunlock(&locks[0]);
}

static aqs_sem_t sems[AQS_MAX_UNDO_SEMS + 1];

static int acquire_permit(int i)
{
	return aqs_sem_init(&sems[i], 1, AQS_UNDO) ?: aqs_sem_acquire(&sems[i], 1);
}

static int release_first_permit(void)
{
	return aqs_sem_release(&sems[0], 1);
}

static int open_pollfd(int i)
{
	int fd;

	return aqs_latch_pollfd(&latches[i], &fd);
}

static int acquire_many(int (*acquire)(int i), int count)
{
	int rc = 0;

	for (int i = 0; i < count && !rc; i++)
		rc = acquire(i);
	return rc;
}

#define TEST_LIMIT(name, limit, acquire, release)          \
	TEST_F(limited, name)                              \
	{                                                  \
		CALL_OK(A, acquire_many, acquire, limit);  \
		CALL_EXPECT(A, EOVERFLOW, acquire, limit); \
		CALL_OK(A, release);                       \
		CALL_OK(A, acquire, limit);                \
		ASSERT_EQ(0, COUNT_OOM_EVENTS());          \
	}

TEST_LIMIT(memberships, AQS_MAX_MEMBERSHIPS, join_latch, leave_first_latch)
TEST_LIMIT(read_locks, AQS_MAX_READ_LOCKS, acquire_read_lock, release_first_read_lock)
TEST_LIMIT(undoable_semaphores, AQS_MAX_UNDO_SEMS, acquire_permit, release_first_permit)

static int wait_for_any_latch(int count)
{
	static struct aqs_choice choices[AQS_MAX_CHOICES + 1];
	size_t index;

	for (int i = 0; i < count; i++) {
		MUST(!aqs_latch_init(&latches[i], 1));
		choices[i] = (struct aqs_choice){ .kind = AQS_CHOOSE_LATCH, .object = &latches[i] };
	}
	return aqs_wait_any_until(choices, count, &index, PAST);
}

TEST_F(limited, choices)
{
	CALL_EXPECT(A, ETIMEDOUT, wait_for_any_latch, AQS_MAX_CHOICES);
	CALL_EXPECT(A, EOVERFLOW, wait_for_any_latch, AQS_MAX_CHOICES + 1);
	ASSERT_EQ(0, COUNT_OOM_EVENTS());
}

static void limit_descriptors(int actor, rlim_t count)
{
	MUST(!prlimit(actor_get_tid(actor), RLIMIT_NOFILE, &(struct rlimit){ count, count },
		      nullptr));
}

TEST_F(limited, descriptors)
{
	limit_descriptors(A, 1024);
	CALL_EXPECT(A, EMFILE, acquire_many, open_pollfd, 1024);
	CALL_OK(A, join_latch, 0);
	ASSERT_EQ(0, COUNT_OOM_EVENTS());
}

static void *wait_for_latch(void *latch)
{
	MUST(!aqs_latch_wait(latch));
	return nullptr;
}

static int add_waiters(aqs_latch_t *latch)
{
	pthread_attr_t attr;
	pthread_t thread;
	int rc;

	MUST(!pthread_attr_init(&attr) && !pthread_attr_setstacksize(&attr, 128 << 10));
	do {
		rc = pthread_create(&thread, &attr, wait_for_latch, latch);
	} while (!rc);
	return rc;
}

TEST_F(limited, waiter_count_is_limited_only_by_pids_max)
{
	aqs_latch_t *latch = NEW(aqs_latch_t);

	ASSERT_OK(aqs_latch_init(latch, 1));
	cgroup_write_file("pids.max", "201");
	CALL_EXPECT(A, EAGAIN, add_waiters, latch);
	AWAIT(COUNT_WAITERS(latch) == 200);
	ASSERT_OK(aqs_latch_count_down(latch));
	AWAIT(COUNT_WAITERS(latch) == 0);
	ASSERT_EQ(0, COUNT_OOM_EVENTS());
}

/* Each membership and its wait queue take more than 200 bytes of the module's slab memory. */
TEST_F(limited, module_memory_is_charged_and_freed)
{
	const long min_bytes = AQS_MAX_MEMBERSHIPS * 200L;

	ASSERT_LT(cgroup_get_slab_bytes(), min_bytes / 4);
	CALL_OK(A, acquire_many, join_latch, AQS_MAX_MEMBERSHIPS);
	AWAIT(cgroup_get_slab_bytes() > min_bytes);
	KILL_ACTOR(A);
	AWAIT(cgroup_get_slab_bytes() < min_bytes / 4);
}

static int lock_and_exhaust_memory(aqs_mutex_t *mutex)
{
	return aqs_mutex_lock(mutex) ?: acquire_many(open_pollfd, MAX_COUNT);
}

TEST_F(limited, oom_kills_only_the_allocating_process)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	int rc;

	cgroup_write_file("memory.max", "4M");
	limit_descriptors(A, MAX_COUNT);
	rc = CALL(A, lock_and_exhaust_memory, mutex);
	ASSERT_TRUE(rc == ACTOR_DIED || rc == ENOMEM);
	KILL_ACTOR(A);
	CALL_EXPECT(B, EOWNERDEAD, aqs_mutex_lock, mutex);
}

FIXTURE(frozen)
{
	void *object;
};

SETUP_WITH_ACTORS(frozen)
{
	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, to create a cgroup");
	self->object = create_object();
}

VARIANT(frozen, mutex, &type_mutex, 0, DEATH_KILL);
VARIANT(frozen, fair_mutex, &type_mutex, AQS_FAIR, DEATH_KILL);
VARIANT(frozen, wrlock, &type_wrlock, AQS_FAIR, DEATH_KILL);
VARIANT(frozen, rdlock, &type_rdlock, 0, DEATH_KILL);
VARIANT(frozen, sem, &type_sem, AQS_FAIR, DEATH_KILL);
VARIANT(frozen, undo, &type_undo, 0, DEATH_KILL);
VARIANT(frozen, latch, &type_latch, 0, DEATH_KILL);
VARIANT(frozen, future, &type_future, 0, DEATH_KILL);
VARIANT(frozen, acquire, &type_take, 0, DEATH_KILL);
VARIANT(frozen, sync, &type_sync_lock, 0, DEATH_KILL);

static void set_frozen(bool frozen)
{
	cgroup_write_file("cgroup.freeze", frozen ? "1" : "0");
	MUST(WAIT_UNTIL(cgroup_read_field("cgroup.events", "frozen") == frozen));
}

TEST_F(frozen, waiters_do_not_block_others_and_resume_after_thaw)
{
	cgroup_create();
	CALL_OK(B, enter_cgroup);
	CALL_OK(C, enter_cgroup);
	CALL_OK(A, type->make_unavailable, self->object);
	START_QUEUED(B, type->acquire, self->object);
	START_BLOCKED(C, aqs_park, NULL);
	START_QUEUED(D, type->acquire, self->object);

	set_frozen(true);
	CALL_OK(A, type->make_available, self->object);
	ASSERT_RETURNS(D, 0);
	CALL_OK(D, type->release, self->object);
	ASSERT_OK(aqs_unpark(actor_get_id(C)));
	ASSERT_FALSE(actor_is_done(B) || actor_is_done(C));

	set_frozen(false);
	ASSERT_RETURNS(B, 0);
	ASSERT_RETURNS(C, 0);
	KILL_ACTOR(B);
	KILL_ACTOR(C);
	cgroup_remove();
}

TEST_MAIN
