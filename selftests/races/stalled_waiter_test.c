// SPDX-License-Identifier: GPL-2.0-only
/* Waiters that cannot run must not block other threads, and must keep their positions. */
#include <linux/aqs.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "cpu.h"
#include "fixture.h"

FIXTURE(stalled)
{
	void *object;
};

SETUP_WITH_ACTORS(stalled)
{
	self->object = create_object();
}

KILL_VARIANT(stalled, mutex, &type_mutex, 0);
KILL_VARIANT(stalled, fair_mutex, &type_mutex, AQS_FAIR);
KILL_VARIANT(stalled, wrlock, &type_wrlock, 0);
KILL_VARIANT(stalled, fair_sem, &type_sem, AQS_FAIR);
KILL_VARIANT(stalled, latch, &type_latch, 0);
KILL_VARIANT(stalled, fair_sync, &type_sync_lock, AQS_FAIR);

static char freezer_directory[32] = "/tmp/aqs-freezer-XXXXXX";
static char *freezer_group;

static bool has_first_word(const char *directory, const char *file_name, const char *expected)
{
	char path[PATH_MAX], word[16];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", directory, file_name);
	file = fopen(path, "re");
	MUST(file && fscanf(file, "%15s", word) == 1);
	fclose(file);
	return !strcmp(word, expected);
}

static void set_freezer_state(const char *state)
{
	MUST(!os_write(state, "%s/freezer.state", freezer_group));
	MUST(WAIT_UNTIL(has_first_word(freezer_group, "freezer.state", state)));
}

/* Move @actor into a new cgroup of the v1 freezer. */
static void create_freezer(int actor)
{
	char pid[16];

	MUST(mkdtemp(freezer_directory));
	MUST(!mount("none", freezer_directory, "cgroup", 0, "freezer"));
	MUST(asprintf(&freezer_group, "%s/aqs-XXXXXX", freezer_directory) > 0);
	MUST(mkdtemp(freezer_group));
	snprintf(pid, sizeof(pid), "%d", actor_get_tid(actor));
	MUST(!os_write(pid, "%s/cgroup.procs", freezer_group));
}

static void remove_freezer(void)
{
	MUST(!rmdir(freezer_group) && !umount(freezer_directory) && !rmdir(freezer_directory));
}

/* cgroup_test.c has the corresponding test for the v2 freezer. */
TEST_F(stalled, waiter_frozen_by_cgroup_v1_is_skipped)
{
	bool was_done_while_frozen;
	int successor_result;

	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, to create a cgroup");
	create_freezer(B);
	test_cleanup = remove_freezer;
	CALL_OK(A, type->make_unavailable, self->object);
	START_QUEUED(B, type->acquire, self->object);
	START_QUEUED(C, type->acquire, self->object);

	/* A frozen process cannot be killed, so no assertion may end the test before the thaw. */
	set_freezer_state("FROZEN");
	successor_result = CALL(A, type->make_available, self->object) ?: actor_wait_result(C);
	was_done_while_frozen = actor_is_done(B);
	set_freezer_state("THAWED");
	ASSERT_OK(successor_result);
	ASSERT_FALSE(was_done_while_frozen);

	CALL_OK(C, type->release, self->object);
	ASSERT_RETURNS(B, 0);
}

static char quota_directory[32] = "/sys/fs/cgroup/aqs-XXXXXX";

static char *format_cgroup_path(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", quota_directory, name);
	return path;
}

/*
 * A quota alone lets every thread run once in each period.  The child cgroup "heavy" has 100
 * times the weight of "light", so it uses up each period's quota for as long as "light" is ahead.
 */
static void create_quota_cgroups(void)
{
	MUST(mkdtemp(quota_directory));
	MUST(!os_write("+cpu", "%s/cgroup.subtree_control", quota_directory));
	MUST(!mkdir(format_cgroup_path("heavy"), 0755) &&
	     !mkdir(format_cgroup_path("light"), 0755));
	MUST(!os_write("1", "%s/light/cpu.weight", quota_directory));
}

static void remove_quota_cgroups(void)
{
	MUST(WAIT_UNTIL(!rmdir(format_cgroup_path("heavy"))));
	MUST(WAIT_UNTIL(!rmdir(format_cgroup_path("light"))));
	MUST(WAIT_UNTIL(!rmdir(quota_directory)));
}

static void move_to_cgroup_on_first_cpu(int actor, const char *name)
{
	cpu_set_t cpus = {};
	char pid[16];

	CPU_SET(0, &cpus);
	MUST(!sched_setaffinity(actor_get_tid(actor), sizeof(cpus), &cpus));
	snprintf(pid, sizeof(pid), "%d", actor_get_tid(actor));
	MUST(!os_write(pid, "%s/cgroup.procs", format_cgroup_path(name)));
}

/*
 * Run in "heavy".  Once process @light_pid has run for 1 ms at a stretch, "heavy" is owed 100 ms,
 * which a quota of 1 ms in each second makes last for the rest of the test.
 */
static int set_quota_and_spin(pid_t light_pid, atomic_bool *running)
{
	int64_t previous_ns, runtime_ns;
	clockid_t clock;

	MUST(!clock_getcpuclockid(light_pid, &clock));
	runtime_ns = os_get_time_ns(clock);
	do {
		previous_ns = runtime_ns;
		runtime_ns = os_get_time_ns(clock);
	} while (runtime_ns - previous_ns < NS_PER_MS);
	MUST(!os_write("1000 1000000", "%s/cpu.max", quota_directory));
	return keep_running(running, false);
}

/* Keep the threads in "light" from running.  Actors A and E spin until the test kills them. */
static void throttle_light_cgroup(void)
{
	atomic_bool *running = NEW(atomic_bool);

	move_to_cgroup_on_first_cpu(A, "heavy");
	move_to_cgroup_on_first_cpu(E, "light");
	START(E, keep_running, running, false);
	MUST(WAIT_UNTIL(*running));
	START(A, set_quota_and_spin, actor_get_tid(E), running);
	MUST(WAIT_UNTIL(has_first_word(quota_directory, "cpu.max", "1000")));
}

TEST_F(stalled, throttled_waiters_are_skipped_and_keep_their_positions)
{
	if (!os_is_test_vm() || os_write("+cpu", "/sys/fs/cgroup/cgroup.subtree_control"))
		SKIP(return, "needs the test VM, and the cpu controller");
	create_quota_cgroups();
	test_cleanup = remove_quota_cgroups;
	ASSERT_OK(type->make_unavailable(self->object));
	for (int actor = B; actor <= D; actor++)
		START_QUEUED(actor, type->acquire, self->object);
	move_to_cgroup_on_first_cpu(B, "light");
	move_to_cgroup_on_first_cpu(C, "light");
	throttle_light_cgroup();

	ASSERT_OK(type->make_available(self->object));
	ASSERT_RETURNS(D, 0);
	ASSERT_FALSE(actor_is_done(B) || actor_is_done(C));

	ASSERT_OK(os_write("max", "%s/cpu.max", quota_directory));
	KILL_ACTOR(A);
	KILL_ACTOR(E);
	ASSERT_EQ(!type->shared, actor_is_blocked(B));
	ASSERT_EQ(!type->shared, actor_is_blocked(C));
	CALL_OK(D, type->release, self->object);
	ASSERT_RETURNS(B, 0);
	CALL_OK(B, type->release, self->object);
	ASSERT_RETURNS(C, 0);
}

EMPTY_FIXTURE(fair);

/* A handoff flag that stayed set would send every acquisition through the module. */
TEST_F(fair, stopped_waiters_do_not_keep_handoff_flag_set)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	const volatile struct aqs_object *object = (struct aqs_object *)mutex;

	ASSERT_OK(aqs_mutex_init(mutex, AQS_FAIR));
	ASSERT_OK(aqs_mutex_lock(mutex));
	START_QUEUED(A, aqs_mutex_lock, mutex);
	START_QUEUED(B, aqs_mutex_lock, mutex);
	actor_stop(A);
	ASSERT_EQ(1, object->queued[AQS_LOCK_QUEUE]);
	actor_stop(B);
	ASSERT_EQ(0, object->queued[AQS_LOCK_QUEUE]);

	actor_resume(B);
	actor_resume(A);
	AWAIT(object->queued[AQS_LOCK_QUEUE] == 2);
	ASSERT_OK(aqs_mutex_unlock(mutex));
	ASSERT_RETURNS(A, 0);
}

static int take_permits(struct aqs_attempt *attempt)
{
	if (attempt->behind || attempt->state < attempt->arg)
		return EBUSY;
	attempt->state -= attempt->arg;
	return 0;
}

static int add_permits(struct aqs_attempt *attempt)
{
	attempt->state += attempt->arg;
	return 0;
}

static const struct aqs_rules semaphore_rules = { take_permits, add_permits, .shared = true };

static int acquire_permits(aqs_sync_t *sync, int count)
{
	return aqs_sync_acquire(sync, &semaphore_rules, count);
}

TEST_F(fair, shared_waiter_does_not_overtake_head_whose_attempt_fails)
{
	aqs_sync_t *sync = NEW(aqs_sync_t);

	ASSERT_OK(aqs_sync_init(sync, 0, AQS_FAIR));
	START_QUEUED(A, acquire_permits, sync, 2);
	START_QUEUED(B, acquire_permits, sync, 1);
	START_QUEUED(C, acquire_permits, sync, 1);
	ASSERT_OK(aqs_sync_release(sync, &semaphore_rules, 1));
	ASSERT_BLOCKED(A);
	ASSERT_BLOCKED(B);
	ASSERT_BLOCKED(C);
	ASSERT_EQ(1, aqs_sync_state(sync));

	ASSERT_OK(aqs_sync_release(sync, &semaphore_rules, 3));
	for (int actor = A; actor <= C; actor++)
		ASSERT_RETURNS(actor, 0);
}

TEST_MAIN
