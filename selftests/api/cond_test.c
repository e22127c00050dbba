// SPDX-License-Identifier: GPL-2.0-only
/* Conditions, on the mutex, the write lock and a user-defined lock. */
#include "fixture.h"

/* Lock twice, wait and unlock. The wait must restore both holds, whatever its result. */
static int lock_and_wait(aqs_cond_t *cond, void *lock, bool is_timed,
			 const struct timespec *deadline)
{
	int rc;

	MUST(AQS_HELD(type->acquire(lock)) && AQS_HELD(type->acquire(lock)));
	rc = is_timed ? type->cond_wait_until(cond, lock, deadline) : type->cond_wait(cond, lock);
	MUST(type->get_hold_count(lock) == 2);
	MUST(!type->release(lock) && !type->release(lock));
	return rc;
}

#define START_WAIT(actor) START_QUEUED(actor, lock_and_wait, self->cond, self->lock, false, nullptr)
#define START_WAIT_UNTIL(actor, deadline) \
	START_QUEUED(actor, lock_and_wait, self->cond, self->lock, true, deadline)

FIXTURE(cond)
{
	aqs_cond_t *cond;
	void *lock;
};

SETUP_WITH_ACTORS(cond)
{
	self->cond = NEW(aqs_cond_t);
	self->lock = create_object();
}

VARIANTS(cond, mutex, &type_mutex);
VARIANTS(cond, wrlock, &type_wrlock);
VARIANTS(cond, sync_lock, &type_sync_lock);

TEST_F(cond, wait_without_lock_returns_eperm)
{
	ASSERT_RC(EPERM, type->cond_wait(self->cond, self->lock));
	CALL_OK(A, type->acquire, self->lock);
	ASSERT_RC(EPERM, type->cond_wait_until(self->cond, self->lock, PAST));
	ASSERT_EQ(0, COUNT_WAITERS(self->cond));
	CALL_EXPECT(A, 1, type->get_hold_count, self->lock);
}

TEST_F(cond, signal_wakes_oldest_waiter)
{
	/* A signal that finds no waiter has no later effect. */
	ASSERT_OK(aqs_cond_signal(self->cond));
	ASSERT_OK(aqs_cond_broadcast(self->cond));
	START_WAIT(A);
	START_WAIT_UNTIL(B, nullptr);
	START_WAIT_UNTIL(C, actors_make_deadline(INT64_MAX));

	for (int i = A; i <= C; i++) {
		ASSERT_BLOCKED(i);
		ASSERT_OK(aqs_cond_signal(self->cond));
		ASSERT_RETURNS(i, 0);
		ASSERT_EQ(C - i, COUNT_WAITERS(self->cond));
	}
}

static int lock_and_unlock(void *lock)
{
	return type->acquire(lock) ?: type->release(lock);
}

TEST_F(cond, signalled_waiters_are_requeued_on_lock)
{
	for (int i = A; i <= C; i++)
		START_WAIT(i);
	ASSERT_OK(type->acquire(self->lock));
	ASSERT_OK(aqs_cond_signal(self->cond));
	ASSERT_EQ(2, COUNT_WAITERS(self->cond));
	AWAIT(COUNT_WAITERS(self->lock) == 1);
	ASSERT_OK(aqs_cond_broadcast(self->cond));
	ASSERT_EQ(0, COUNT_WAITERS(self->cond));
	AWAIT(COUNT_WAITERS(self->lock) == 3);

	/* A later waiter is not part of the broadcast. */
	START_QUEUED(D, lock_and_unlock, self->lock);
	for (int i = A; i <= C; i++)
		ASSERT_BLOCKED(i);
	ASSERT_OK(type->release(self->lock));
	for (int i = A; i <= D; i++)
		ASSERT_RETURNS(i, 0);
	START_WAIT(D);
}

static int wait_and_keep_lock(aqs_cond_t *cond, void *lock)
{
	return type->acquire(lock) ?: type->cond_wait(cond, lock);
}

/* Waiters that find the lock held must queue again. A fair lock preserves their order. */
TEST_F(cond, broadcast_waiters_queue_again_while_lock_is_held)
{
	bool has_acquired[D + 1] = {};

	for (int i = A; i <= D; i++)
		START_QUEUED(i, wait_and_keep_lock, self->cond, self->lock);
	ASSERT_OK(aqs_cond_broadcast(self->cond));
	for (int position = A; position <= D; position++) {
		int next = A;

		AWAIT(COUNT_WAITERS(self->lock) == D - position);
		while (next < D && (has_acquired[next] || actor_is_blocked(next)))
			next++;
		ASSERT_RETURNS(next, 0);
		ASSERT_TRUE(next == position || !variant_is_fair());
		has_acquired[next] = true;
		CALL_OK(next, type->release, self->lock);
	}
}

TEST_F(cond, conditions_of_one_lock_are_independent)
{
	aqs_cond_t *other = NEW(aqs_cond_t);

	START_WAIT(A);
	START_QUEUED(B, lock_and_wait, other, self->lock, false, nullptr);
	ASSERT_OK(aqs_cond_broadcast(other));
	ASSERT_RETURNS(B, 0);
	ASSERT_BLOCKED(A);
}

TEST_F(cond, timeout_releases_and_reacquires)
{
	const struct timespec *deadline = actors_make_deadline(5);
	struct poll_timer timer = {};

	ASSERT_RC(ETIMEDOUT, lock_and_wait(self->cond, self->lock, true, deadline));
	ASSERT_TRUE(os_is_deadline_reached(deadline));
	ASSERT_RC(EINVAL, lock_and_wait(self->cond, self->lock, true, &(struct timespec){ 0, -1 }));

	/*
	 * A wait with an expired deadline still releases the lock to a queued thread. Only a fair
	 * lock guarantees that on the first attempt.
	 */
	CALL_OK(A, type->acquire, self->lock);
	START_QUEUED(B, type->acquire, self->lock);
	for (;;) {
		START(A, type->cond_wait_until, self->cond, self->lock, PAST);
		AWAIT(actor_is_done(A) || actor_is_done(B));
		if (actor_is_done(B))
			break;
		ASSERT_RETURNS(A, ETIMEDOUT);
		ASSERT_TRUE(!variant_is_fair() && poll_timer_is_running(&timer));
	}
	ASSERT_RETURNS(B, 0);
	CALL_OK(B, type->release, self->lock);
	ASSERT_RETURNS(A, ETIMEDOUT);
	CALL_EXPECT(A, 1, type->get_hold_count, self->lock);
}

TEST_F(cond, interrupt_ends_only_wait_until)
{
	aqs_interrupt_self();
	ASSERT_RC(EINTR, lock_and_wait(self->cond, self->lock, true, PAST));
	ASSERT_FALSE(aqs_is_interrupted());

	START_WAIT(A);
	START_WAIT_UNTIL(B, nullptr);
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	ASSERT_OK(aqs_unpark(actor_get_id(A)));
	INTERRUPT_ACTOR(B);
	CALL_EXPECT(B, false, take_interrupt);
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_cond_signal(self->cond));
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, true, take_interrupt);
	CALL_OK(A, aqs_park, PAST);
}

TEST_F(cond, signal_after_interrupt_wakes_next_waiter)
{
	START_WAIT_UNTIL(A, nullptr);
	START_WAIT(B);
	ASSERT_OK(type->acquire(self->lock));
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	AWAIT(COUNT_WAITERS(self->lock) == 1);
	ASSERT_OK(aqs_cond_signal(self->cond));
	ASSERT_BLOCKED(A);
	ASSERT_OK(type->release(self->lock));
	ASSERT_RETURNS(A, EINTR);
	ASSERT_RETURNS(B, 0);
}

TEST_F(cond, signal_overrides_later_interrupt_and_deadline)
{
	const struct timespec *deadline;
	bool signalled_in_time;

	START_WAIT_UNTIL(A, nullptr);
	ASSERT_OK(type->acquire(self->lock));
	ASSERT_OK(aqs_cond_signal(self->cond));
	ASSERT_OK(aqs_interrupt(actor_get_id(A)));
	ASSERT_BLOCKED(A);
	ASSERT_OK(type->release(self->lock));
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, true, take_interrupt);

	/* Double the timeout until the signal is sent before the deadline. */
	for (int ms = 10;; ms *= 2) {
		deadline = actors_make_deadline(ms);
		actor_is_blocked(START(A, lock_and_wait, self->cond, self->lock, true, deadline));
		ASSERT_OK(type->acquire(self->lock));
		ASSERT_OK(aqs_cond_signal(self->cond));
		signalled_in_time = !os_is_deadline_reached(deadline);
		AWAIT(os_is_deadline_reached(deadline));
		ASSERT_OK(type->release(self->lock));
		if (signalled_in_time)
			break;
		ASSERT_GE(actor_wait_result(A), 0);
	}
	ASSERT_RETURNS(A, 0);
}

TEST_F(cond, signal_that_races_with_cancellation_is_not_lost)
{
	for (int round = 0; round < 12; round++) {
		const struct timespec *deadline = round % 2 ? actors_make_deadline(3) : nullptr;
		aqs_thread_t id = actor_get_id(A);
		int rc;

		actor_is_blocked(START(A, lock_and_wait, self->cond, self->lock, true, deadline));
		START_BLOCKED(B, lock_and_wait, self->cond, self->lock, false, nullptr);
		if (deadline) {
			while (!os_is_deadline_reached(deadline))
				;
		} else {
			ASSERT_OK(aqs_interrupt(id));
		}
		ASSERT_OK(aqs_cond_signal(self->cond));

		rc = actor_wait_result(A);
		if (rc) {
			ASSERT_RC(deadline ? ETIMEDOUT : EINTR, rc);
		} else {
			ASSERT_BLOCKED(B);
			ASSERT_OK(aqs_cond_signal(self->cond));
		}
		ASSERT_RETURNS(B, 0);
		CALL_EXPECT(A, !deadline && !rc, take_interrupt);
	}
}

TEST_F(cond, suspended_waiter_keeps_its_signal)
{
	START_WAIT(A);
	START_WAIT_UNTIL(B, FUTURE);
	actor_signal(A, SIGUSR1, nullptr);
	actor_signal(B, SIGUSR1, nullptr);
	ASSERT_BLOCKED(A);
	ASSERT_BLOCKED(B);

	if (variant_has_processes())
		actor_stop(A);
	else
		actor_block_in_handler(A);
	ASSERT_EQ(2, COUNT_WAITERS(self->cond));
	ASSERT_OK(aqs_cond_broadcast(self->cond));
	ASSERT_RETURNS(B, 0);
	actor_resume(A);
	ASSERT_RETURNS(A, 0);
}

static int run_ping_pong(aqs_cond_t *cond, void *lock, int *next_index, int own_index)
{
	for (int i = 0; i < 200; i++) {
		MUST(!type->acquire(lock));
		/*
		 * With two threads, next_index differs from own_index only after a spurious
		 * wake-up.
		 */
		MUST(*next_index == own_index || !type->cond_wait(cond, lock));
		MUST(*next_index == own_index);
		*next_index = !own_index;
		MUST(!aqs_cond_signal(cond) && !type->release(lock));
	}
	return 0;
}

TEST_F(cond, ping_pong_has_no_spurious_wake_up)
{
	int *next_index = NEW(int);

	START(A, run_ping_pong, self->cond, self->lock, next_index, 0);
	CALL_OK(B, run_ping_pong, self->cond, self->lock, next_index, 1);
	ASSERT_RETURNS(A, 0);
}

FIXTURE(dead_waiter)
{
	aqs_cond_t *cond;
	void *lock;
};

SETUP_WITH_ACTORS(dead_waiter)
{
	self->cond = NEW(aqs_cond_t);
	self->lock = create_object();
}

DEATH_VARIANTS(dead_waiter, mutex, &type_mutex);
DEATH_VARIANTS(dead_waiter, wrlock, &type_wrlock);
DEATH_VARIANTS(dead_waiter, sync_lock, &type_sync_lock);

TEST_F(dead_waiter, consumes_no_signal)
{
	START_WAIT(A);
	START_WAIT(B);
	KILL_ACTOR(A);
	ASSERT_BLOCKED(B);
	ASSERT_OK(aqs_cond_signal(self->cond));
	ASSERT_RETURNS(B, 0);
	AWAIT(COUNT_WAITERS(self->cond) == 0);
}

TEST_F(dead_waiter, forwards_its_signal_to_next_waiter)
{
	START_WAIT(A);
	START_WAIT(B);
	ASSERT_OK(type->acquire(self->lock));
	ASSERT_OK(aqs_cond_signal(self->cond));
	KILL_ACTOR(A);
	ASSERT_OK(type->release(self->lock));
	ASSERT_RETURNS(B, 0);
}

FIXTURE(dead_holder)
{
	aqs_cond_t *cond;
	void *lock;
};

SETUP_WITH_ACTORS(dead_holder)
{
	self->cond = NEW(aqs_cond_t);
	self->lock = create_object();
}

DEATH_VARIANTS(dead_holder, mutex, &type_mutex);
DEATH_VARIANTS(dead_holder, wrlock, &type_wrlock);

TEST_F(dead_holder, wakes_waiters_on_every_condition_of_lock)
{
	aqs_cond_t *second = NEW(aqs_cond_t);

	START_WAIT(A);
	START_QUEUED(B, lock_and_wait, second, self->lock, true, FUTURE);
	START_QUEUED(C, lock_and_wait, NEW(aqs_cond_t), create_object(), false, nullptr);
	CALL_OK(D, type->acquire, self->lock);
	KILL_ACTOR(D);
	ASSERT_RETURNS(A, EOWNERDEAD);
	ASSERT_RETURNS(B, EOWNERDEAD);
	ASSERT_BLOCKED(C);
}

TEST_F(dead_holder, overrides_signal_and_interrupt)
{
	START_WAIT(A);
	START_WAIT_UNTIL(B, nullptr);
	CALL_OK(C, type->acquire, self->lock);
	ASSERT_OK(aqs_cond_signal(self->cond));
	ASSERT_OK(aqs_interrupt(actor_get_id(B)));
	AWAIT(COUNT_WAITERS(self->lock) == 2);
	KILL_ACTOR(C);
	ASSERT_RETURNS(A, EOWNERDEAD);
	ASSERT_RETURNS(B, EOWNERDEAD);
	CALL_EXPECT(B, true, take_interrupt);

	/* EOWNERDEAD also overrides ETIMEDOUT until the lock is marked consistent. */
	ASSERT_RC(EOWNERDEAD, lock_and_wait(self->cond, self->lock, true, PAST));
}

TEST_F(dead_holder, wakes_with_zero_under_no_repair)
{
	ASSERT_OK(type->init(self->lock, test_variant.flags | AQS_NO_REPAIR));
	START_WAIT(A);
	CALL_OK(B, type->acquire, self->lock);
	KILL_ACTOR(B);
	ASSERT_RETURNS(A, 0);
}

static constexpr int MUTEX_COUNT = 3000;

static int lock_mutexes(aqs_mutex_t *mutexes, int count)
{
	for (int i = 0; i < count; i++)
		MUST(!aqs_mutex_lock(&mutexes[i]));
	return 0;
}

TEST_F(dead_holder, with_thousands_of_locks_wakes_only_their_waiters)
{
	aqs_mutex_t *mutexes = actors_alloc(MUTEX_COUNT * sizeof(*mutexes));

	START_WAIT(A);
	START_QUEUED(B, lock_and_wait, NEW(aqs_cond_t), create_object(), false, nullptr);
	CALL_OK(C, lock_mutexes, mutexes, MUTEX_COUNT);
	CALL_OK(C, type->acquire, self->lock);
	KILL_ACTOR(C);
	ASSERT_RETURNS(A, EOWNERDEAD);
	ASSERT_BLOCKED(B);
}

EMPTY_FIXTURE(rounds);
KILL_VARIANT(rounds, mutex, &type_mutex, 0);

/* Modelled on failures in OSRM and Fast-DDS: one of two condition waiters is killed. */
TEST_F_TIMEOUT(rounds, signal_wakes_surviving_waiter, 600)
{
	aqs_cond_t *cond = NEW(aqs_cond_t);
	void *lock = create_object();

	for (int round = 0; round < 1000; round++) {
		int first = round & 1 ? A : B;

		START(first, lock_and_wait, cond, lock, false, nullptr);
		AWAIT(COUNT_WAITERS(cond) == 1);
		START(first == A ? B : A, lock_and_wait, cond, lock, false, nullptr);
		AWAIT(COUNT_WAITERS(cond) == 2);
		/* A waiter queues before it releases the lock, so wait for that release. */
		ASSERT_OK(type->acquire(lock));
		ASSERT_OK(type->release(lock));
		KILL_ACTOR(A);
		ASSERT_OK(round & 2 ? aqs_cond_broadcast(cond) : aqs_cond_signal(cond));
		ASSERT_RETURNS(B, 0);
	}
}

TEST_MAIN
