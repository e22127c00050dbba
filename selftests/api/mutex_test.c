// SPDX-License-Identifier: GPL-2.0-only
/* Exclusive locks: the mutex, the write lock, and their equivalents built on aqs_sync_t. */
#include <dlfcn.h>

#include "fixture.h"

FIXTURE(lock)
{
	void *lock;
};

SETUP_WITH_ACTORS(lock)
{
	self->lock = create_object();
}

VARIANTS(lock, mutex, &type_mutex);
VARIANTS(lock, wrlock, &type_wrlock);
VARIANTS(lock, sync_lock, &type_sync_lock);
VARIANTS(lock, sync_wrlock, &type_sync_wrlock);

static constexpr int ROUNDS = 400;

static int increment_counter(void *lock, volatile int *counter)
{
	for (int i = 0; i < ROUNDS; i++) {
		int old_value, rc = EBUSY;

		if (i % 3 == 0)
			rc = type->try_acquire(lock);
		else if (i % 3 == 1)
			rc = type->acquire_until(lock, AQS_IN_MS(i % 2));
		if (rc == EBUSY || rc == ETIMEDOUT)
			rc = type->acquire(lock);
		MUST(!rc);
		old_value = *counter;
		if (i % 16 == 0)
			sched_yield();
		*counter = old_value + 1;
		MUST(!type->release(lock));
	}
	return 0;
}

TEST_F(lock, provides_mutual_exclusion)
{
	int *counter = NEW(int);

	ASSERT_OK(type->acquire(self->lock));
	for (int i = A; i <= D; i++)
		START_QUEUED(i, increment_counter, self->lock, counter);
	ASSERT_OK(type->release(self->lock));
	for (int i = A; i <= D; i++)
		ASSERT_RETURNS(i, 0);
	ASSERT_EQ(4 * ROUNDS, *counter);
	ASSERT_EQ(0, COUNT_WAITERS(self->lock));
}

struct order {
	int count;
	int actors[10];
};

static int record_acquisition(void *lock, struct order *order, int actor,
			      const struct timespec *deadline)
{
	int rc = type->acquire_until(lock, deadline);

	if (rc)
		return rc;
	order->actors[order->count++] = actor;
	return type->release(lock);
}

/* Modelled on failures in gem5 and Ceph: waiters in the middle of the queue time out. */
TEST_F(lock, timeouts_preserve_order_of_other_waiters)
{
	static const int expected[] = { 0, 1, 3, 4, 6, 7 };
	struct order *order = NEW(struct order);
	int next = 0;

	ASSERT_OK(type->acquire(self->lock));
	for (int i = 0; i < 8; i++)
		actor_get_tid(i);
	for (int i = 0; i < 8; i++) {
		bool has_timeout = i == 2 || i == 5;

		START(i, record_acquisition, self->lock, order, i,
		      has_timeout ? actors_make_deadline(30) : nullptr);
		ASSERT_TRUE(actor_is_blocked(i) || has_timeout);
	}
	ASSERT_RETURNS(2, ETIMEDOUT);
	ASSERT_RETURNS(5, ETIMEDOUT);
	ASSERT_EQ(6, COUNT_WAITERS(self->lock));

	ASSERT_OK(type->release(self->lock));
	ASSERT_OK(record_acquisition(self->lock, order, 8, nullptr));
	for (int i = 0; i < ARRAY_SIZE(expected); i++)
		ASSERT_RETURNS(expected[i], 0);

	/* Only a non-fair lock may let the previous holder (8) overtake the waiters. */
	ASSERT_EQ(7, order->count);
	for (int i = 0; i < order->count; i++) {
		if (order->actors[i] != 8)
			ASSERT_RC(expected[next++], order->actors[i]);
		else if (variant_is_fair())
			ASSERT_RC(6, i);
	}
}

TEST_F(lock, try_acquire_barges)
{
	struct poll_timer timer = {};
	int rc;

	/*
	 * The try races with the woken waiter, so one success proves that it can barge. A waiter
	 * that wins keeps the lock until the end of the round.
	 */
	do {
		ASSERT_TRUE(poll_timer_is_running(&timer));
		ASSERT_OK(type->acquire(self->lock));
		START_QUEUED(A, type->acquire, self->lock);
		ASSERT_OK(type->release(self->lock));
		rc = type->try_acquire(self->lock);
		ASSERT_OK(rc == EBUSY ? 0 : rc ?: type->release(self->lock));
		ASSERT_RETURNS(A, 0);
		CALL_OK(A, type->release, self->lock);
	} while (rc);
}

static int relock_continuously(void *lock, atomic_int *stop)
{
	while (!*stop) {
		os_sleep_ns(NS_PER_MS / 10);
		MUST(!type->release(lock) && !type->acquire(lock));
	}
	return type->release(lock);
}

TEST_F(lock, waiter_does_not_starve)
{
	atomic_int *stop = NEW(atomic_int);

	CALL_OK(A, type->acquire, self->lock);
	START(A, relock_continuously, self->lock, stop);
	for (int i = 0; i < 10; i++) {
		CALL_OK(B, type->acquire, self->lock);
		CALL_OK(B, type->release, self->lock);
	}
	*stop = true;
	ASSERT_RETURNS(A, 0);
}

FIXTURE(reentrant)
{
	void *lock;
};

SETUP_WITH_ACTORS(reentrant)
{
	self->lock = create_object();
}

VARIANTS(reentrant, mutex, &type_mutex);
VARIANTS(reentrant, wrlock, &type_wrlock);
VARIANTS(reentrant, sync_lock, &type_sync_lock);

TEST_F(reentrant, holder_reenters_despite_waiters)
{
	void *lock = self->lock;

	ASSERT_EQ(0, type->get_hold_count(lock));
	ASSERT_OK(type->acquire(lock));
	START_QUEUED(A, type->acquire, lock);
	ASSERT_OK(type->acquire(lock));
	ASSERT_OK(type->try_acquire(lock));
	ASSERT_OK(type->acquire_until(lock, PAST));
	aqs_interrupt_self();
	ASSERT_RC(EINTR, type->acquire_until(lock, nullptr));

	for (int holds = 4; holds; holds--) {
		ASSERT_EQ(holds, type->get_hold_count(lock));
		ASSERT_BLOCKED(A);
		ASSERT_OK(type->release(lock));
	}
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(0, type->get_hold_count(lock));
	CALL_EXPECT(A, 1, type->get_hold_count, lock);
}

TEST_F(reentrant, only_the_holder_unlocks)
{
	void *lock = self->lock;

	ASSERT_RC(EPERM, type->release(lock));
	CALL_OK(A, type->acquire, lock);
	ASSERT_RC(EPERM, type->release(lock));
	ASSERT_RC(EBUSY, type->try_acquire(lock));
	CALL_OK(A, type->release, lock);
	CALL_EXPECT(A, EPERM, type->release, lock);

	/* A thread that held the lock earlier, or holds another lock, cannot release it either. */
	ASSERT_OK(type->acquire(lock));
	CALL_OK(A, type->acquire, create_object());
	CALL_EXPECT(A, EPERM, type->release, lock);
	ASSERT_EQ(1, type->get_hold_count(lock));
}

TEST_F(reentrant, unlocks_in_any_order)
{
	void *locks[] = { self->lock, create_object(), create_object() };

	for (int i = A; i <= C; i++) {
		ASSERT_OK(type->acquire(locks[i]));
		START_QUEUED(i, type->acquire, locks[i]);
	}
	ASSERT_OK(type->release(locks[B]));
	ASSERT_RETURNS(B, 0);
	ASSERT_OK(type->release(locks[A]));
	ASSERT_RETURNS(A, 0);
	ASSERT_BLOCKED(C);
	ASSERT_OK(type->release(locks[C]));
	ASSERT_RETURNS(C, 0);
}

FIXTURE(death)
{
	void *lock;
};

SETUP_WITH_ACTORS(death)
{
	self->lock = create_object();
}

DEATH_VARIANTS(death, mutex, &type_mutex);
DEATH_VARIANTS(death, wrlock, &type_wrlock);
VARIANT(death, mutex_exit, &type_mutex, 0, DEATH_EXIT);
VARIANT(death, mutex_thread_raw_exit, &type_mutex, 0, DEATH_THREAD_RAW_EXIT);

/* Modelled on a failure in iceoryx: several threads acquire the lock after its holder's death. */
TEST_F(death, every_acquire_returns_eownerdead_until_consistent)
{
	void *lock = self->lock;

	CALL_OK(A, type->acquire, lock);
	CALL_OK(A, type->acquire, lock);
	START_QUEUED(B, type->acquire, lock);
	START_QUEUED(C, type->acquire_until, lock, FUTURE);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
	ASSERT_BLOCKED(C);
	CALL_EXPECT(B, 1, type->get_hold_count, lock);
	CALL_EXPECT(B, EOWNERDEAD, type->acquire, lock);
	CALL_EXPECT(B, EOWNERDEAD, type->try_acquire, lock);
	ASSERT_RC(EPERM, type->mark_consistent(lock));
	for (int i = 0; i < 3; i++)
		CALL_OK(B, type->release, lock);
	ASSERT_RETURNS(C, EOWNERDEAD);
	CALL_OK(C, type->release, lock);
	ASSERT_RC(EPERM, type->mark_consistent(lock));

	ASSERT_RC(EOWNERDEAD, type->acquire(lock));
	START_QUEUED(B, type->acquire, lock);
	ASSERT_OK(type->mark_consistent(lock));
	ASSERT_OK(type->acquire(lock));
	ASSERT_OK(type->mark_consistent(lock));
	ASSERT_OK(type->release(lock));
	ASSERT_OK(type->release(lock));
	ASSERT_RETURNS(B, 0);
}

TEST_F(death, new_acquirer_recovers_lock_of_dead_holder)
{
	void *lock = self->lock;

	/* Each new holder also dies; the second dies after it has marked the lock consistent. */
	CALL_OK(A, type->acquire, lock);
	KILL_ACTOR(A);
	CALL_EXPECT(B, EOWNERDEAD, type->try_acquire, lock);
	KILL_ACTOR(B);
	CALL_EXPECT(C, EOWNERDEAD, type->acquire_until, lock, PAST);
	CALL_OK(C, type->mark_consistent, lock);
	KILL_ACTOR(C);
	ASSERT_RC(EPERM, type->release(lock));
	ASSERT_RC(EOWNERDEAD, type->acquire(lock));
	ASSERT_EQ(1, type->get_hold_count(lock));
}

TEST_F(death, death_after_release_is_not_reported)
{
	CALL_OK(A, type->acquire, self->lock);
	CALL_OK(A, type->release, self->lock);
	KILL_ACTOR(A);
	ASSERT_OK(type->acquire(self->lock));
}

TEST_F(death, no_repair_flag_suppresses_eownerdead)
{
	void *lock = self->lock;

	ASSERT_OK(type->init(lock, test_variant.flags | AQS_NO_REPAIR));
	CALL_OK(A, type->acquire, lock);
	CALL_OK(A, type->acquire, lock);
	START_QUEUED(B, type->acquire, lock);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	CALL_EXPECT(B, 1, type->get_hold_count, lock);
	KILL_ACTOR(B);
	ASSERT_OK(type->try_acquire(lock));
}

TEST_F(death, dead_waiter_releases_lock_that_it_holds)
{
	void *other = create_object();

	ASSERT_OK(type->acquire(other));
	CALL_OK(A, type->acquire, self->lock);
	START_QUEUED(A, type->acquire, other);
	START_QUEUED(B, type->acquire, self->lock);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
	ASSERT_OK(type->release(other));
	CALL_OK(B, type->acquire, other);
}

static constexpr int LOCK_COUNT = 3000;

static int acquire_locks(char *locks)
{
	for (int i = 0; i < LOCK_COUNT; i++)
		MUST(!type->acquire(locks + i * sizeof(aqs_rwlock_t)));
	return 0;
}

/* This exceeds the 2,048 entries at which the kernel stops walking a robust futex list. */
TEST_F(death, thousands_of_locks_are_recovered)
{
	char *locks = actors_alloc(LOCK_COUNT * sizeof(aqs_rwlock_t));
	void *first = locks, *last = locks + (LOCK_COUNT - 1) * sizeof(aqs_rwlock_t);

	CALL_OK(A, acquire_locks, locks);
	START_QUEUED(B, type->acquire, first);
	START_QUEUED(C, type->acquire, last);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
	ASSERT_RETURNS(C, EOWNERDEAD);
	for (int i = 1; i < LOCK_COUNT - 1; i++)
		ASSERT_RC(EOWNERDEAD, type->try_acquire(locks + i * sizeof(aqs_rwlock_t)));
}

TEST_F(death, lock_is_recovered_after_holder_unmapped_it)
{
	size_t size = getpagesize();
	void *lock = os_map(size, true);
	void *alias = mremap(lock, 0, size, MREMAP_MAYMOVE);

	ASSERT_OK(type->init(lock, test_variant.flags));
	CALL_OK(A, type->acquire, alias);
	START_QUEUED(B, type->acquire, lock);
	CALL_OK(A, munmap, alias, size);
	ASSERT_BLOCKED(B);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
}

FIXTURE(mutex)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(mutex)
{
	self->mutex = NEW(aqs_mutex_t);
}

TEST_F(mutex, reports_owner_id)
{
	aqs_thread_t id = actor_get_id(A);

	ASSERT_EQ(0, aqs_mutex_owner(self->mutex));
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	ASSERT_EQ(id, aqs_mutex_owner(self->mutex));
	KILL_ACTOR(A);
	ASSERT_EQ(id, aqs_mutex_owner(self->mutex));
	ASSERT_RC(EOWNERDEAD, aqs_mutex_lock(self->mutex));
	ASSERT_EQ(aqs_self(), aqs_mutex_owner(self->mutex));
	ASSERT_OK(aqs_mutex_unlock(self->mutex));
	ASSERT_EQ(0, aqs_mutex_owner(self->mutex));
}

TEST_F(mutex, stopped_holder_is_not_dead)
{
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	actor_stop(A);
	ASSERT_RC(ETIMEDOUT, aqs_mutex_lock_until(self->mutex, AQS_IN_MS(250)));
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	actor_resume(A);
	CALL_OK(A, aqs_mutex_unlock, self->mutex);
	ASSERT_RETURNS(B, 0);
}

/*
 * The library limits its spins by the clock. In a thread that sets this pointer, the clock is
 * simulated and advances by 1 us on each reading. The length of a spin in simulated time does not
 * depend on the machine's speed or load, whereas a guest's CPU time includes what its host steals.
 */
static thread_local atomic_llong *simulated_time_ns;

int clock_gettime(clockid_t clock, struct timespec *now)
{
	static _Atomic(typeof(clock_gettime) *) libc_clock_gettime;

	if (simulated_time_ns) {
		int64_t ns = *simulated_time_ns += 1000;

		*now = (struct timespec){ ns / NS_PER_SEC, ns % NS_PER_SEC };
		return 0;
	}
	if (!libc_clock_gettime)
		libc_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
	return libc_clock_gettime(clock, now);
}

static int lock_in_simulated_time(aqs_mutex_t *mutex, atomic_llong *time_ns)
{
	simulated_time_ns = time_ns;
	/* Check that the library does read the simulated clock. */
	MUST(AQS_IN_MS(0) && *time_ns > 0);
	return aqs_mutex_lock(mutex) ?: aqs_mutex_unlock(mutex);
}

/*
 * Modelled on .NET under a CPU quota. Every waiter must spin only briefly, and must then stay
 * asleep until the release. The mutex is private, because the death of any lock holder on the
 * machine wakes the head waiters of shared objects.
 */
TEST_F(mutex, waiters_use_no_cpu_while_holder_sleeps)
{
	constexpr int WAITER_COUNT = 8;
	aqs_mutex_t *mutex = os_map(sizeof(*mutex), false);
	atomic_llong *spin_ns = actors_alloc(WAITER_COUNT * sizeof(*spin_ns));
	long sleep_counts[WAITER_COUNT];

	ASSERT_OK(aqs_mutex_lock(mutex));
	for (int i = 0; i < WAITER_COUNT; i++) {
		actor_spawn(i, false);
		START_QUEUED(i, lock_in_simulated_time, mutex, &spin_ns[i]);
		ASSERT_BLOCKED(i);
		sleep_counts[i] = os_count_voluntary_switches(actor_get_tid(i));
	}
	os_sleep_ns(NS_PER_SEC);
	for (int i = 0; i < WAITER_COUNT; i++) {
		ASSERT_EQ('S', os_get_task_state(actor_get_tid(i)));
		/* The state becomes S just before the context switch is counted, so allow one. */
		ASSERT_LE(os_count_voluntary_switches(actor_get_tid(i)), sleep_counts[i] + 1);
		ASSERT_LE(atomic_load(&spin_ns[i]), NS_PER_MS);
	}
	ASSERT_OK(aqs_mutex_unlock(mutex));
	for (int i = 0; i < WAITER_COUNT; i++)
		ASSERT_RETURNS(i, 0);
}

EMPTY_FIXTURE(limit);
KILL_VARIANT(limit, mutex, &type_mutex, 0);
KILL_VARIANT(limit, wrlock, &type_wrlock, 0);

/* Find the word that holds the count, and advance it. holds_test.c makes every call instead. */
TEST_F(limit, hold_count_overflow_returns_eoverflow)
{
	uint32_t *lock = create_object(), before[sizeof(aqs_rwlock_t) / sizeof(*lock)];

	ASSERT_OK(type->acquire(lock));
	memcpy(before, lock, sizeof(before));
	ASSERT_OK(type->acquire(lock));
	for (int i = 0; i < ARRAY_SIZE(before); i++)
		if (lock[i] == before[i] + 1)
			lock[i] += AQS_MAX_HOLDS - 3;

	ASSERT_OK(type->acquire(lock));
	ASSERT_RC(EOVERFLOW, type->acquire(lock));
	ASSERT_RC(EOVERFLOW, type->try_acquire(lock));
	ASSERT_RC(ETIMEDOUT, type->cond_wait_until(NEW(aqs_cond_t), lock, PAST));
	ASSERT_EQ(AQS_MAX_HOLDS, type->get_hold_count(lock));
}

TEST(aqs_held_accepts_eownerdead_and_evaluates_once)
{
	int calls = 0;

	ASSERT_TRUE(AQS_HELD(calls++));
	ASSERT_EQ(1, calls);
	ASSERT_TRUE(AQS_HELD(EOWNERDEAD));
	ASSERT_FALSE(AQS_HELD(EBUSY));
}

TEST_MAIN
