// SPDX-License-Identifier: GPL-2.0-only
/* One thread is paused or killed inside a call while other threads use the object. */
#include "fixture.h"
#include "trap.h"

FIXTURE(rwlock)
{
	aqs_rwlock_t *lock;
};

SETUP_WITH_ACTORS(rwlock)
{
	self->lock = os_map(sizeof(*self->lock), true);
}

TEST_F(rwlock, reader_that_increments_count_late_sees_writer)
{
	struct trap *before_increment = trap_set_on_write(A, self->lock);

	START(A, aqs_rwlock_tryrdlock, self->lock);
	ASSERT_TRUE(trap_wait_until_hit(before_increment));
	CALL_OK(B, aqs_rwlock_wrlock, self->lock);
	trap_clear(before_increment);
	ASSERT_RETURNS(A, EBUSY);
}

/*
 * The owner word is alone on its page, so the trap catches the fast path's first read of it, which
 * follows the increment of the reader count.
 */
TEST_F(rwlock, counted_reader_reports_death_detected_by_another_thread)
{
	char *pages = os_map(2 * getpagesize(), true);
	aqs_rwlock_t *lock = (aqs_rwlock_t *)(pages + getpagesize() - sizeof(aqs_thread_t));
	struct trap *after_increment;

	CALL_OK(B, aqs_rwlock_wrlock, lock);
	KILL_ACTOR(B);
	after_increment = trap_set_on_access(A, lock, PROT_NONE);
	START(A, aqs_rwlock_rdlock, lock);
	ASSERT_TRUE(trap_wait_until_hit(after_increment));
	CALL_EXPECT(C, EOWNERDEAD, aqs_rwlock_tryrdlock, lock);
	trap_clear(after_increment);
	ASSERT_RETURNS(A, EOWNERDEAD);
}

/* A reader that uses the reader count reads the clock only just before it biases the lock. */
static int read_until_trap_is_hit(aqs_rwlock_t *lock, struct trap *trap)
{
	int rc;

	for (;;) {
		rc = aqs_rwlock_rdlock(lock);
		if (rc || atomic_load(&trap->hit))
			return rc;
		aqs_rwlock_rdunlock(lock);
	}
}

TEST_F(rwlock, late_bias_admits_no_reader_during_holder_scan)
{
	struct trap *before_bias = trap_set(A, TRAP_CLOCK);
	struct trap *before_scan = trap_set(B, AQS_IOC_COUNT);

	START(A, read_until_trap_is_hit, self->lock, before_bias);
	ASSERT_TRUE(trap_wait_until_hit(before_bias));
	START(B, aqs_rwlock_trywrlock, self->lock);
	ASSERT_TRUE(trap_wait_until_hit(before_scan));
	trap_clear(before_bias);
	ASSERT_RETURNS(A, 0);

	CALL_EXPECT(C, EBUSY, aqs_rwlock_tryrdlock, self->lock);
	trap_clear(before_scan);
	ASSERT_RETURNS(B, EBUSY);
	CALL_OK(C, aqs_rwlock_tryrdlock, self->lock);
}

TEST_F(rwlock, death_of_writer_before_it_acquires_ends_no_condition_wait)
{
	struct trap *before_scan = trap_set(C, AQS_IOC_COUNT);
	aqs_cond_t *cond = NEW(aqs_cond_t);

	CALL_OK(A, aqs_rwlock_wrlock, self->lock);
	START_QUEUED(A, aqs_rwlock_cond_wait, cond, self->lock);
	CALL_OK(B, aqs_rwlock_rdlock, self->lock);
	START(C, aqs_rwlock_trywrlock, self->lock);
	ASSERT_TRUE(trap_wait_until_hit(before_scan));
	KILL_ACTOR(C);

	CALL_OK(B, aqs_rwlock_rdunlock, self->lock);
	CALL_OK(B, aqs_rwlock_wrlock, self->lock);
	ASSERT_EQ(1, COUNT_WAITERS(cond));
	CALL_OK(B, aqs_cond_signal, cond);
	CALL_OK(B, aqs_rwlock_wrunlock, self->lock);
	ASSERT_RETURNS(A, 0);
}

FIXTURE(sem)
{
	aqs_sem_t *sem;
};

SETUP_WITH_ACTORS(sem)
{
	self->sem = NEW(aqs_sem_t);
	ASSERT_OK(aqs_sem_init(self->sem, 0, 0));
}

TEST_F(sem, waiter_wakes_if_releaser_dies_before_wake_call)
{
	struct trap *before_wake = trap_set(B, AQS_IOC_WAKE);

	START_QUEUED(A, aqs_sem_acquire, self->sem, 1);
	START(B, aqs_sem_release, self->sem, 1);
	ASSERT_TRUE(trap_wait_until_hit(before_wake));
	KILL_ACTOR(B);
	ASSERT_RETURNS(A, 0);
}

TEST_F(sem, lease_of_stalled_thread_expires)
{
	struct trap *before_end_lease = trap_set(A, AQS_IOC_END_LEASE);

	START_QUEUED(A, aqs_sem_acquire, self->sem, 1);
	START_QUEUED(B, aqs_sem_acquire, self->sem, 1);
	ASSERT_OK(aqs_sem_release(self->sem, 2));
	ASSERT_TRUE(trap_wait_until_hit(before_end_lease));
	ASSERT_RETURNS(B, 0);
}

TEST_F(sem, lease_of_stopped_thread_causes_no_timeout)
{
	struct trap *before_end_lease = trap_set(A, AQS_IOC_END_LEASE);

	ASSERT_OK(aqs_sem_init(self->sem, 0, AQS_FAIR));
	START_QUEUED(A, aqs_sem_acquire, self->sem, 1);
	ASSERT_OK(aqs_sem_release(self->sem, 2));
	ASSERT_TRUE(trap_wait_until_hit(before_end_lease));
	actor_stop(A);
	ASSERT_OK(aqs_sem_acquire_until(self->sem, 1, AQS_IN_MS(1)));
}

/*
 * Each release makes the head waiter check its predicate again. Once its handoff timeout has
 * expired, it sets the handoff flag, which blocks new acquirers.
 */
static bool is_new_acquirer_blocked(aqs_sem_t *sem)
{
	MUST(!aqs_sem_release(sem, 0));
	if (aqs_sem_acquire_until(sem, 1, PAST) == ETIMEDOUT)
		return true;
	MUST(!aqs_sem_release(sem, 1));
	return false;
}

TEST_F(sem, new_acquirers_stop_barging_after_handoff_timeout)
{
	ASSERT_OK(aqs_sem_release(self->sem, 1));
	START_QUEUED(A, aqs_sem_acquire, self->sem, 2);
	AWAIT(is_new_acquirer_blocked(self->sem));
}

EMPTY_FIXTURE(cond);

TEST_F(cond, waiter_reports_death_repaired_while_it_was_stopped)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	aqs_cond_t *cond = NEW(aqs_cond_t);

	CALL_OK(A, aqs_mutex_lock, mutex);
	START_QUEUED(A, aqs_cond_wait, cond, mutex);
	actor_stop(A);
	CALL_OK(B, aqs_mutex_lock, mutex);
	KILL_ACTOR(B);
	CALL_EXPECT(C, EOWNERDEAD, aqs_mutex_lock, mutex);
	CALL_OK(C, aqs_mutex_consistent, mutex);
	CALL_OK(C, aqs_mutex_unlock, mutex);
	actor_resume(A);
	ASSERT_RETURNS(A, EOWNERDEAD);
}

FIXTURE(latch)
{
	aqs_latch_t *latch;
};

/* A is a member, and B is paused just before it checks whether the members are alive. */
SETUP_WITH_ACTORS(latch)
{
	struct trap *before_member_check = trap_set(B, AQS_IOC_MEMBER);

	self->latch = NEW(aqs_latch_t);
	ASSERT_OK(aqs_latch_init(self->latch, 1));
	CALL_OK(A, aqs_latch_join, self->latch);
	START(B, aqs_latch_trywait, self->latch);
	ASSERT_TRUE(trap_wait_until_hit(before_member_check));
}

TEST_F(latch, waiter_death_does_not_break_latch)
{
	KILL_ACTOR(B);
	CALL_OK(A, aqs_latch_count_down, self->latch);
	CALL_OK(C, aqs_latch_wait, self->latch);
}

TEST_F(latch, stalled_waiter_blocks_no_other_thread)
{
	CALL_OK(A, aqs_latch_count_down, self->latch);
	CALL_OK(C, aqs_latch_wait, self->latch);
}

/* Otherwise a waiter could free the latch while the member is still using it. */
TEST_F(latch, wait_does_not_succeed_until_member_has_left)
{
	struct trap *before_leave = trap_set(A, AQS_IOC_MEMBER);

	before_leave->skip_count = 1;
	START(A, aqs_latch_count_down, self->latch);
	ASSERT_TRUE(trap_wait_until_hit(before_leave));
	ASSERT_EQ(0, aqs_latch_count(self->latch));
	CALL_EXPECT(C, EBUSY, aqs_latch_trywait, self->latch);
	trap_clear(before_leave);
	CALL_OK(C, aqs_latch_wait, self->latch);
}

FIXTURE(future)
{
	aqs_future_t *future;
	struct trap *before_cancel;
};

/* A has claimed the future, and B is paused between cancelling it and interrupting A. */
SETUP_WITH_ACTORS(future)
{
	self->future = NEW(aqs_future_t);
	self->before_cancel = trap_set(B, AQS_IOC_CANCEL);
	CALL_OK(A, aqs_future_claim, self->future);
	START(B, aqs_future_cancel, self->future, true);
	ASSERT_TRUE(trap_wait_until_hit(self->before_cancel));
}

TEST_F(future, second_cancel_sends_the_interrupt_of_the_first)
{
	CALL_EXPECT(D, EBUSY, aqs_future_tryget, self->future, nullptr);
	CALL_EXPECT(C, EALREADY, aqs_future_cancel, self->future, false);
	CALL_EXPECT(A, true, take_interrupt);
	CALL_EXPECT(D, ECANCELED, aqs_future_tryget, self->future, nullptr);
}

TEST_F(future, stalled_canceller_does_not_interrupt_the_next_task)
{
	CALL_EXPECT(A, ECANCELED, aqs_future_complete, self->future, 1);
	CALL_EXPECT(A, true, take_interrupt);
	ASSERT_OK(aqs_future_reset(self->future));
	CALL_OK(A, aqs_future_claim, self->future);

	trap_clear(self->before_cancel);
	ASSERT_RETURNS(B, 0);
	CALL_EXPECT(A, false, take_interrupt);
	CALL_OK(A, aqs_future_complete, self->future, 1);
}

TEST_F(future, stalled_canceller_does_not_change_a_new_future_at_the_same_address)
{
	CALL_EXPECT(A, ECANCELED, aqs_future_complete, self->future, 1);
	CALL_EXPECT(A, true, take_interrupt);
	memset(self->future, 0, sizeof(*self->future));
	CALL_OK(A, aqs_future_claim, self->future);

	trap_clear(self->before_cancel);
	ASSERT_RETURNS(B, 0);
	ASSERT_RC(EBUSY, aqs_future_tryget(self->future, nullptr));
	CALL_EXPECT(A, false, take_interrupt);
}

TEST_F(future, claimant_completes_cancel_of_dead_canceller)
{
	START_QUEUED(C, aqs_future_get, self->future, nullptr);
	KILL_ACTOR(B);
	CALL_EXPECT(A, ECANCELED, aqs_future_complete, self->future, 1);
	ASSERT_RETURNS(C, ECANCELED);
	ASSERT_OK(aqs_future_reset(self->future));
}

TEST_F(future, next_claim_completes_cancel_if_canceller_and_claimant_die)
{
	KILL_ACTOR(B);
	KILL_ACTOR(A);
	CALL_EXPECT(C, EALREADY, aqs_future_claim, self->future);
	CALL_EXPECT(C, ECANCELED, aqs_future_tryget, self->future, nullptr);
	ASSERT_OK(aqs_future_reset(self->future));
}

EMPTY_FIXTURE(cancel);

TEST_F(cancel, stalled_canceller_succeeds_after_future_is_unmapped)
{
	aqs_future_t *future = os_map(sizeof(*future), false);
	struct trap *before_cancel;

	actor_spawn(B, false);
	before_cancel = trap_set(B, AQS_IOC_CANCEL);
	ASSERT_OK(aqs_future_claim(future));
	START(B, aqs_future_cancel, future, true);
	ASSERT_TRUE(trap_wait_until_hit(before_cancel));
	ASSERT_RC(ECANCELED, aqs_future_complete(future, 1));
	ASSERT_OK(munmap(future, sizeof(*future)));
	trap_clear(before_cancel);
	ASSERT_RETURNS(B, 0);
}

/*
 * The owner word is alone on its page, so the trap pauses B after it has replaced the dead claimant
 * as the owner, and before it completes its claim.
 */
TEST_F(cancel, failed_claim_keeps_only_an_earlier_interrupt)
{
	char *pages = os_map(2 * getpagesize(), true);
	aqs_future_t *future = (aqs_future_t *)(pages + getpagesize() - sizeof(aqs_thread_t));

	for (int was_interrupted = false; was_interrupted <= true; was_interrupted++) {
		struct trap *before_claim;

		CALL_OK(A, aqs_future_claim, future);
		KILL_ACTOR(A);
		if (was_interrupted)
			ASSERT_OK(aqs_interrupt(actor_get_id(B)));
		before_claim = trap_set_on_write(B, pages + getpagesize());
		START(B, aqs_future_claim, future);
		ASSERT_TRUE(trap_wait_until_hit(before_claim));
		ASSERT_EQ(actor_get_id(B), ((struct aqs_object *)future)->owner);
		ASSERT_OK(aqs_future_cancel(future, true));
		trap_clear(before_claim);
		ASSERT_RETURNS(B, EALREADY);
		CALL_EXPECT(B, was_interrupted, take_interrupt);
		ASSERT_OK(aqs_future_reset(future));
	}
}

TEST_MAIN
