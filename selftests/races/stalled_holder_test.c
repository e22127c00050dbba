// SPDX-License-Identifier: GPL-2.0-only
/* Try and _until calls return while the holder of an internal lock is stopped. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "cpu.h"
#include "fixture.h"
#include "trap.h"

/* Leave @object as a thread does that is stopped right after it has taken the internal lock. */
static void stop_as_holder(int actor, volatile struct aqs_object *object)
{
	object->owner = actor_get_id(actor);
	actor_stop(actor);
}

FIXTURE(holder)
{
	void *object;
	struct aqs_object *lock;
};

/* The object is available, except for the internal lock that its acquire call needs. */
SETUP_WITH_ACTORS(holder)
{
	self->object = create_object();
	CALL_OK(A, type->make_unavailable, self->object);
	CALL_OK(A, type->make_available, self->object);
	self->lock = self->object;
	/* The two ends of a queue precede its items, and each has an internal lock. */
	if (type == &type_take || type == &type_put)
		self->lock += (type == &type_take ? AQS_QUEUE_TAKE : AQS_QUEUE_PUT) * 128 /
			      sizeof(*self->lock);
	stop_as_holder(A, self->lock);
}

KILL_VARIANT(holder, undo, &type_undo, 0);
KILL_VARIANT(holder, latch, &type_latch, 0);
KILL_VARIANT(holder, take, &type_take, 0);
KILL_VARIANT(holder, receive, &type_receive, 0);
KILL_VARIANT(holder, put, &type_put, AQS_FAIR);
KILL_VARIANT(holder, sync, &type_sync_lock, 0);

TEST_F(holder, try_deadline_and_interrupt_end_the_call)
{
	const struct timespec *deadline = actors_make_deadline(5);

	CALL_EXPECT(B, ETIMEDOUT, type->acquire_until, self->object, deadline);
	ASSERT_TRUE(os_is_deadline_reached(deadline));
	CALL_EXPECT(B, EBUSY, type->try_acquire, self->object);
	START_BLOCKED(B, type->acquire_until, self->object, nullptr);
	INTERRUPT_ACTOR(B);
	ASSERT_EQ(actor_get_id(A), self->lock->owner);
}

/* The timeout of C is several times the interval at which a try call polls. */
TEST_F(holder, plain_call_sleeps_until_holder_dies)
{
	long switch_count;

	START_BLOCKED(B, type->acquire, self->object);
	switch_count = os_count_voluntary_switches(actor_get_tid(B));
	CALL_EXPECT(C, ETIMEDOUT, aqs_park, actors_make_deadline(20));
	ASSERT_LE(os_count_voluntary_switches(actor_get_tid(B)), switch_count + 1);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
}

FIXTURE(barrier)
{
	aqs_barrier_t *barrier;
};

SETUP_WITH_ACTORS(barrier)
{
	self->barrier = NEW(aqs_barrier_t);
	ASSERT_OK(aqs_barrier_init(self->barrier, 3));
}

static void stop_at_trap(int actor, struct trap *trap)
{
	MUST(trap_wait_until_hit(trap));
	actor_stop(actor);
	trap_clear(trap);
}

TEST_F(barrier, deadline_breaks_barrier_while_status_call_is_stopped)
{
	struct trap *before_check = trap_set(A, AQS_IOC_BARRIER);

	START_QUEUED(B, aqs_barrier_wait, self->barrier, nullptr);
	START(A, aqs_barrier_status, self->barrier);
	stop_at_trap(A, before_check);
	CALL_EXPECT(C, ETIMEDOUT, aqs_barrier_wait_until, self->barrier, nullptr,
		    actors_make_deadline(5));
	ASSERT_RETURNS(B, EPIPE);
	actor_resume(A);
	ASSERT_RETURNS(A, EPIPE);
}

TEST_F(barrier, interrupt_fails_first_party_that_is_stopped_as_it_arrives)
{
	struct trap *before_slot_assignment = trap_set(A, AQS_IOC_BARRIER);

	START(A, aqs_barrier_wait, self->barrier, nullptr);
	stop_at_trap(A, before_slot_assignment);
	START_BLOCKED(B, aqs_barrier_wait_until, self->barrier, nullptr, nullptr);
	INTERRUPT_ACTOR(B);
	actor_resume(A);
	ASSERT_RETURNS(A, EPIPE);
}

static int park_in_action(void *unused)
{
	return aqs_park(nullptr);
}

TEST_F(barrier, interrupt_breaks_round_while_last_party_is_stopped_in_action)
{
	START_QUEUED(B, aqs_barrier_wait_until, self->barrier, nullptr, nullptr);
	START_QUEUED(C, aqs_barrier_wait, self->barrier, nullptr);
	START_BLOCKED(A, aqs_barrier_wait_action, self->barrier, nullptr, park_in_action, nullptr);
	actor_stop(A);
	INTERRUPT_ACTOR(B);
	ASSERT_RETURNS(C, EPIPE);

	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	actor_resume(A);
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_EQ(0, aqs_barrier_round(self->barrier));
	ASSERT_OK(aqs_barrier_mend(self->barrier));
	ASSERT_OK(aqs_barrier_status(self->barrier));
}

TEST_F(barrier, deadline_breaks_round_while_last_party_is_stopped_before_trip)
{
	struct trap *before_check = trap_set(A, AQS_IOC_BARRIER);

	START_QUEUED(B, aqs_barrier_wait, self->barrier, nullptr);
	START_QUEUED(C, aqs_barrier_wait, self->barrier, nullptr);
	START(A, aqs_barrier_wait, self->barrier, nullptr);
	stop_at_trap(A, before_check);
	CALL_EXPECT(D, ETIMEDOUT, aqs_barrier_wait_until, self->barrier, nullptr, PAST);
	ASSERT_RETURNS(B, EPIPE);
	ASSERT_RETURNS(C, EPIPE);
	ASSERT_EQ(0, aqs_barrier_round(self->barrier));
	actor_resume(A);
	ASSERT_RETURNS(A, EPIPE);
	ASSERT_EQ(0, aqs_barrier_round(self->barrier));
}

/* The parent waits here until the child has returned from its barrier call and exited. */
static int fork_in_action(void *child_status)
{
	pid_t pid = fork();

	if (pid)
		*(int *)child_status = os_reap(pid);
	return 0;
}

TEST_F(barrier, child_forked_in_action_leaves_round_to_its_parent)
{
	pid_t parent = getpid();
	int rc, child_status = -1;

	START_QUEUED(A, aqs_barrier_wait, self->barrier, nullptr);
	START_QUEUED(B, aqs_barrier_wait, self->barrier, nullptr);
	rc = aqs_barrier_wait_action(self->barrier, nullptr, fork_in_action, &child_status);
	if (getpid() != parent)
		_exit(rc);
	ASSERT_RC(EPIPE, child_status);
	ASSERT_OK(rc);
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(B, 0);
	ASSERT_EQ(1, aqs_barrier_round(self->barrier));
}

EMPTY_FIXTURE(query);

static int is_stalled(int actor)
{
	int fd = open("/dev/aqs", O_RDWR | O_CLOEXEC), result;

	MUST(fd >= 0 && !aqs_init());
	result = ioctl(fd, AQS_IOC_IS_STALLED, &(__u64){ actor_get_id(actor) });
	close(fd);
	return result;
}

TEST_F(query, stopped_thread_is_stalled_but_preempted_thread_is_not)
{
	atomic_bool *running = actors_alloc(2 * sizeof(*running));

	for (int actor = A; actor <= B; actor++) {
		CALL_OK(actor, bind_to_cpu, 0, SCHED_OTHER);
		START(actor, keep_running, &running[actor], false);
		AWAIT(running[actor]);
	}
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(0, is_stalled(A) || is_stalled(B));
	actor_stop(A);
	ASSERT_EQ(1, is_stalled(A));
}

TEST_MAIN
