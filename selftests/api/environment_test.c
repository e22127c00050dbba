// SPDX-License-Identifier: GPL-2.0-only
/* Closed descriptors, namespaces, clocks, the OOM killer, and an unavailable device. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "fixture.h"
#include "library_copy.h"

FIXTURE(process)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(process)
{
	self->mutex = NEW(aqs_mutex_t);
}

/* Close descriptors 3 and up, as a daemon does. If @reuse is true, open other files on them. */
static int close_all_descriptors(bool reuse)
{
	closefrom(3);
	for (int i = 0; reuse && i < 8; i++)
		MUST(memfd_create("other", 0) == 3 + i);
	return 0;
}

static int has_id(const aqs_thread_t *id)
{
	return aqs_self() == *id;
}

static int count_intact_files(void)
{
	int count = 0;

	for (int fd = 3; fd < 3 + 8; fd++)
		count += fcntl(fd, F_GET_SEALS) >= 0;
	return count;
}

TEST_F(process, holds_survive_closefrom)
{
	aqs_thread_t *id = NEW(aqs_thread_t);
	aqs_sem_t *sem = NEW(aqs_sem_t);

	*id = actor_get_id(A);
	ASSERT_OK(aqs_sem_init(sem, 1, AQS_UNDO));
	for (int reuse = 0; reuse < 2; reuse++) {
		CALL_OK(A, aqs_mutex_lock, self->mutex);
		CALL_OK(A, aqs_sem_acquire, sem, 1);
		START_QUEUED(B, aqs_mutex_lock, self->mutex);
		CALL_OK(A, close_all_descriptors, reuse);
		ASSERT_RC(EBUSY, aqs_mutex_trylock(self->mutex));
		ASSERT_RC(EBUSY, aqs_sem_tryacquire(sem, 1));
		CALL_OK(A, aqs_mutex_unlock, self->mutex);
		ASSERT_RETURNS(B, 0);
		CALL_OK(A, aqs_sem_release, sem, 1);

		CALL_OK(A, close_all_descriptors, reuse);
		START_QUEUED(A, aqs_mutex_lock, self->mutex);
		CALL_OK(B, aqs_mutex_unlock, self->mutex);
		ASSERT_RETURNS(A, 0);
		CALL_OK(A, aqs_mutex_unlock, self->mutex);
	}
	CALL_EXPECT(A, true, has_id, id);
	CALL_EXPECT(A, 8, count_intact_files);

	CALL_OK(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	CALL_OK(A, close_all_descriptors, false);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
}

TEST_F(process, closefrom_affects_no_waiter_or_new_thread)
{
	ASSERT_OK(aqs_mutex_lock(self->mutex));
	actor_spawn(A, false);
	START_QUEUED(A, aqs_mutex_lock, self->mutex);
	close_all_descriptors(true);
	actor_spawn(B, false);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	ASSERT_OK(aqs_mutex_unlock(self->mutex));
	ASSERT_RETURNS(A, 0);
	CALL_OK(A, aqs_mutex_unlock, self->mutex);
	ASSERT_RETURNS(B, 0);
}

TEST(library_opens_one_close_on_exec_descriptor)
{
	closefrom(3);
	ASSERT_OK(aqs_init());
	ASSERT_EQ(4, os_count_descriptors());
	ASSERT_OK(system("test $(ls -l /proc/self/fd 2>&1 | grep -c aqs$) = 0"));
}

FIXTURE(root)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(root)
{
	if (geteuid())
		SKIP(return, "needs root");
	self->mutex = NEW(aqs_mutex_t);
}

static void spawn_as_pid_1(int actor)
{
	int own_namespace = open("/proc/self/ns/pid", O_RDONLY);

	MUST(!unshare(CLONE_NEWPID));
	actor_spawn(actor, true);
	MUST(!setns(own_namespace, CLONE_NEWPID) && !close(own_namespace));
}

/* Modelled on LMDB in containers, where two processes can have the same PID. */
TEST_F(root, same_pid_in_two_namespaces_is_two_owners)
{
	spawn_as_pid_1(A);
	spawn_as_pid_1(B);
	CALL_EXPECT(A, 1, getpid);
	CALL_EXPECT(B, 1, getpid);

	CALL_OK(A, aqs_mutex_lock, self->mutex);
	CALL_EXPECT(B, EBUSY, aqs_mutex_trylock, self->mutex);
	CALL_EXPECT(B, EPERM, aqs_mutex_unlock, self->mutex);
	KILL_ACTOR(B);
	ASSERT_RC(EBUSY, aqs_mutex_trylock(self->mutex));

	spawn_as_pid_1(B);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
}

static int lock_with_timeout(aqs_mutex_t *mutex, int ms)
{
	struct timespec deadline;
	int rc = aqs_mutex_lock_until(mutex, aqs_deadline_in_ms(&deadline, ms));

	MUST(os_is_deadline_reached(&deadline));
	MUST(aqs_park(aqs_deadline_in_ms(&deadline, 10)) == ETIMEDOUT &&
	     os_is_deadline_reached(&deadline));
	return rc;
}

static void spawn_with_clock_offset(int actor, const char *offset)
{
	MUST(!unshare(CLONE_NEWTIME) && !os_write(offset, "/proc/self/timens_offsets"));
	actor_spawn(actor, true);
}

TEST_F(root, deadlines_follow_time_namespace)
{
	ASSERT_OK(aqs_mutex_lock(self->mutex));
	spawn_with_clock_offset(A, "monotonic 3600 0");
	spawn_with_clock_offset(B, "monotonic -1 0");
	CALL_EXPECT(A, ETIMEDOUT, lock_with_timeout, self->mutex, 20);
	CALL_EXPECT(B, ETIMEDOUT, lock_with_timeout, self->mutex, 20);
}

static void step_wall_clock(int seconds)
{
	struct timespec now;

	MUST(!clock_gettime(CLOCK_REALTIME, &now));
	now.tv_sec += seconds;
	MUST(!clock_settime(CLOCK_REALTIME, &now));
}

/* Modelled on a failure in sysrepo: CLOCK_REALTIME is set during a timed wait. */
TEST_F(root, realtime_clock_steps_move_no_deadline)
{
	if (!os_is_test_vm())
		SKIP(return, "would change this machine's clock");
	ASSERT_OK(aqs_mutex_lock(self->mutex));
	spawn_with_clock_offset(B, "monotonic 3600 0");
	spawn_with_clock_offset(A, "monotonic 0 0");
	for (int step = 3600; step >= -3600; step -= 7200) {
		actor_is_blocked(START(A, lock_with_timeout, self->mutex, 200));
		actor_is_blocked(START(B, lock_with_timeout, self->mutex, 200));
		step_wall_clock(step);
		ASSERT_RETURNS(A, ETIMEDOUT);
		ASSERT_RETURNS(B, ETIMEDOUT);
	}
}

#define CGROUP "/sys/fs/cgroup/holder"

static int exhaust_memory(void)
{
	MUST(!os_write("0", CGROUP "/cgroup.procs"));
	memset(os_map(256 << 20, false), 1, 256 << 20);
	return 0;
}

static void remove_cgroup(void)
{
	rmdir(CGROUP);
}

TEST_F(root, oom_kill_of_holder_returns_eownerdead)
{
	if (!os_is_test_vm())
		SKIP(return, "would change this machine's cgroups");
	ASSERT_OK(mkdir(CGROUP, 0755));
	test_cleanup = remove_cgroup;
	ASSERT_OK(os_write("4M", CGROUP "/memory.max"));

	CALL_OK(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	CALL_EXPECT(A, ACTOR_DIED, exhaust_memory);
	ASSERT_RETURNS(B, EOWNERDEAD);
}

/* Mount an empty /dev in a private mount namespace. */
static void hide_device(void)
{
	MUST(!unshare(CLONE_NEWNS) && !mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr));
	MUST(!mount("none", "/dev", "tmpfs", 0, nullptr));
}

/* @library is a copy of the library that was loaded without access to the device. */
static void check_unusable(struct __test_metadata *_metadata, void *library, aqs_mutex_t *mutex,
			   int error)
{
	aqs_rwlock_t rwlock = {};

	errno = EDOM;
	ASSERT_RC(error, FROM_COPY(library, aqs_init)());
	ASSERT_EQ(0, FROM_COPY(library, aqs_self)());
	ASSERT_RC(error, FROM_COPY(library, aqs_mutex_lock)(mutex));
	ASSERT_RC(error, FROM_COPY(library, aqs_rwlock_rdlock)(&rwlock));
	ASSERT_RC(error, FROM_COPY(library, aqs_park)(nullptr));
	ASSERT_EQ(0, FROM_COPY(library, aqs_mutex_owner)(mutex));
	ASSERT_EQ(0, FROM_COPY(library, aqs_mutex_holds)(mutex));
	ASSERT_NE(0, FROM_COPY(library, aqs_mutex_unlock)(mutex));
	ASSERT_EQ(EDOM, errno);
}

TEST_F(root, missing_device_returns_enodev_until_it_appears)
{
	void *library;

	hide_device();
	library = load_library_copy();
	check_unusable(_metadata, library, self->mutex, ENODEV);
	ASSERT_OK(umount("/dev"));
	ASSERT_OK(FROM_COPY(library, aqs_mutex_lock)(self->mutex));
}

TEST_F(root, forbidden_device_returns_eacces)
{
	struct stat device;
	void *library;

	ASSERT_OK(stat("/dev/aqs", &device));
	hide_device();
	library = load_library_copy();
	ASSERT_OK(mknod("/dev/aqs", S_IFCHR | 0600, device.st_rdev));
	ASSERT_OK(setuid(65534));
	check_unusable(_metadata, library, self->mutex, EACCES);
}

TEST_F(root, incompatible_device_returns_eproto)
{
	hide_device();
	ASSERT_OK(mknod("/dev/aqs", S_IFREG | 0666, 0));
	check_unusable(_metadata, load_library_copy(), self->mutex, EPROTO);
}

TEST_F(root, device_node_is_not_needed_after_init)
{
	ASSERT_OK(aqs_init());
	hide_device();
	ASSERT_OK(aqs_mutex_lock(self->mutex));
	actor_spawn(A, true);
	actor_spawn(B, false);
	START_QUEUED(A, aqs_mutex_lock, self->mutex);
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	ASSERT_OK(aqs_mutex_unlock(self->mutex));
	ASSERT_RETURNS(A, 0);
}

TEST_MAIN
