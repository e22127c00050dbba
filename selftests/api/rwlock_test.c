// SPDX-License-Identifier: GPL-2.0-only
/* Readers and writers together. mutex_test.c tests the write lock alone. */
#include <aqs_inline.h>

#include "fixture.h"

/* Take enough read holds for the lock to become biased towards readers. */
static int read_repeatedly(void *lock)
{
	for (int i = 0; i < 5000; i++)
		MUST(!type->reader->acquire(lock) && !type->reader->release(lock));
	return 0;
}

FIXTURE(sharing)
{
	void *lock;
};

SETUP_WITH_ACTORS(sharing)
{
	self->lock = create_object();
}

VARIANTS(sharing, with, &type_wrlock);
VARIANTS(sharing, sync, &type_sync_wrlock);

TEST_F(sharing, writer_waits_for_every_reader)
{
	const struct type *reader = type->reader;
	void *lock = self->lock;

	for (int biased = 0; biased < 2; biased++) {
		CALL_OK(A, reader->acquire, lock);
		CALL_OK(B, reader->try_acquire, lock);
		CALL_OK(C, reader->acquire_until, lock, PAST);
		ASSERT_RC(EBUSY, type->try_acquire(lock));
		ASSERT_RC(ETIMEDOUT, type->acquire_until(lock, AQS_IN_MS(1)));
		START_QUEUED(D, type->acquire, lock);
		for (int i = A; i <= C; i++) {
			ASSERT_BLOCKED(D);
			CALL_OK(i, reader->release, lock);
		}
		ASSERT_RETURNS(D, 0);
		ASSERT_RC(EBUSY, reader->try_acquire(lock));
		CALL_OK(D, type->release, lock);
		CALL_OK(A, read_repeatedly, lock);
	}
}

TEST_F(sharing, consecutive_readers_acquire_together)
{
	const struct type *reader = type->reader;
	void *lock = self->lock;

	ASSERT_OK(type->acquire(lock));
	START_QUEUED(A, reader->acquire, lock);
	START_QUEUED(B, reader->acquire, lock);
	START_QUEUED(C, type->acquire, lock);
	START_QUEUED(D, reader->acquire, lock);
	ASSERT_OK(type->release(lock));
	for (int i = A; i <= B; i++)
		ASSERT_RETURNS(i, 0);
	for (int i = A; i <= B; i++) {
		ASSERT_BLOCKED(C);
		CALL_OK(i, reader->release, lock);
	}
	ASSERT_RETURNS(C, 0);
	ASSERT_BLOCKED(D);
	CALL_OK(C, type->release, lock);
	ASSERT_RETURNS(D, 0);
}

/* Return whether a new reader would have to queue. */
static bool are_new_readers_blocked(void *lock)
{
	int rc = type->reader->acquire_until(lock, PAST);

	MUST(rc == ETIMEDOUT || (!rc && !type->reader->release(lock)));
	return rc;
}

TEST_F(sharing, readers_acquire_when_queued_writer_is_interrupted_or_dies)
{
	const struct type *reader = type->reader;
	void *lock = self->lock;

	CALL_OK(A, reader->acquire, lock);
	for (int dies = 0; dies < 2; dies++) {
		START_QUEUED(B, type->acquire_until, lock, nullptr);
		ASSERT_TRUE(!variant_is_fair() || are_new_readers_blocked(lock));
		AWAIT(are_new_readers_blocked(lock));
		START_QUEUED(C, reader->acquire, lock);
		START_QUEUED(D, reader->acquire, lock);

		/* A try ignores the queued writer. */
		ASSERT_OK(reader->try_acquire(lock));
		ASSERT_OK(reader->release(lock));

		if (dies)
			KILL_ACTOR(B);
		else
			INTERRUPT_ACTOR(B);
		for (int i = C; i <= D; i++)
			ASSERT_RETURNS(i, 0);
		for (int i = C; i <= D; i++)
			CALL_OK(i, reader->release, lock);
	}
}

/*
 * The reader has to queue before the writer's deadline, which a slow machine can prevent. The
 * timeout doubles until both have been seen in the queue together, so the test cannot pass without
 * that case. The assertions apply to every round.
 */
TEST_F(sharing, reader_acquires_when_queued_writer_times_out)
{
	const struct type *reader = type->reader;
	bool both_queued = false;
	void *lock = self->lock;

	CALL_OK(A, reader->acquire, lock);
	for (int timeout_ms = 20; !both_queued; timeout_ms *= 2) {
		const struct timespec *deadline = actors_make_deadline(timeout_ms);

		actor_is_blocked(START(B, type->acquire_until, lock, deadline));
		AWAIT(are_new_readers_blocked(lock) || actor_is_done(B));
		actor_is_blocked(START(C, reader->acquire, lock));
		AWAIT((both_queued = COUNT_WAITERS(lock) == 2) || actor_is_done(C));
		ASSERT_TRUE(both_queued || os_is_deadline_reached(deadline));

		ASSERT_RETURNS(B, ETIMEDOUT);
		ASSERT_RETURNS(C, 0);
		CALL_OK(C, reader->release, lock);
	}
}

static int acquire_repeatedly(void *lock, const struct type *mode, atomic_int *acquire_count,
			      atomic_int *stop)
{
	while (!*stop) {
		MUST(!mode->acquire(lock));
		++*acquire_count;
		os_sleep_ns(2 * NS_PER_MS);
		MUST(!mode->release(lock));
	}
	return 0;
}

/* In this scenario, glibc's default read-write lock starves the writer. */
TEST_F(sharing, neither_readers_nor_writers_starve)
{
	const struct type *sides[] = { type->reader, type };

	for (int side = 0; side < 2; side++) {
		atomic_int *acquire_count = NEW(atomic_int), *stop = NEW(atomic_int);
		int actor_count = side ? 2 : 8;

		for (int i = 0; i < actor_count; i++)
			START(i, acquire_repeatedly, self->lock, sides[side], acquire_count, stop);
		AWAIT(*acquire_count > 2 * actor_count);
		CALL_OK(8, sides[!side]->acquire, self->lock);
		CALL_OK(8, sides[!side]->release, self->lock);
		*stop = true;
		for (int i = 0; i < actor_count; i++)
			ASSERT_RETURNS(i, 0);
	}
}

static int read_and_write(void *lock, volatile int *pair, int period)
{
	for (int i = 1; i <= 2000; i++) {
		const struct type *mode = i % period ? type->reader : type;
		int first;

		MUST(!mode->acquire(lock));
		first = mode == type ? ++pair[0] : pair[0];
		if (i % 25 == 0)
			sched_yield();
		MUST(first == (mode == type ? ++pair[1] : pair[1]));
		MUST(!mode->release(lock));
	}
	return 0;
}

TEST_F(sharing, writer_excludes_readers_and_writers)
{
	for (int period = 10; period <= 500; period *= 50) {
		int *pair = actors_alloc(2 * sizeof(*pair));

		for (int i = A; i <= D; i++)
			START(i, read_and_write, self->lock, pair, period);
		for (int i = A; i <= D; i++)
			ASSERT_RETURNS(i, 0);
		ASSERT_EQ(4 * 2000 / period, pair[1]);
	}
}

FIXTURE(rwlock)
{
	aqs_rwlock_t *lock;
};

SETUP_WITH_ACTORS(rwlock)
{
	self->lock = create_object();
}

VARIANTS(rwlock, with, &type_wrlock);

/* While nobody holds the lock, its value is non-zero only if it is biased. */
static int read_until_biased(aqs_rwlock_t *lock)
{
	while (!((volatile struct aqs_object *)lock)->value)
		MUST(!aqs_rwlock_rdlock(lock) && !aqs_rwlock_rdunlock(lock));
	return 0;
}

static int is_reader_registered(void)
{
	return aqs_internal_thread_page->reader_registered;
}

TEST_F(rwlock, pruned_idle_reader_registers_again)
{
	aqs_rwlock_t *lock = self->lock;

	CALL_OK(A, aqs_init);
	AWAIT(!read_until_biased(lock) && !aqs_rwlock_wrlock(lock) && !aqs_rwlock_wrunlock(lock) &&
	      !CALL(A, is_reader_registered));
	read_until_biased(lock);
	CALL_OK(A, aqs_rwlock_rdlock, lock);
	ASSERT_RC(EBUSY, aqs_rwlock_trywrlock(lock));
	START_QUEUED(B, aqs_rwlock_wrlock, lock);
	CALL_OK(A, aqs_rwlock_rdunlock, lock);
	ASSERT_RETURNS(B, 0);
}

TEST_F(rwlock, read_holds_nest_and_overlap_in_any_order)
{
	aqs_rwlock_t *locks[] = { self->lock, NEW(aqs_rwlock_t), NEW(aqs_rwlock_t) };
	unsigned int holds[ARRAY_SIZE(locks)] = {}, seed = 1;

	read_until_biased(locks[0]);
	for (int step = 0; step < 3000; step++) {
		int i = rand_r(&seed) % ARRAY_SIZE(locks);

		if (rand_r(&seed) % 3) {
			ASSERT_RC(holds[i] ? 0 : EPERM, aqs_rwlock_rdunlock(locks[i]));
			holds[i] -= !!holds[i];
		} else {
			ASSERT_OK(aqs_rwlock_rdlock(locks[i]));
			holds[i]++;
		}
		for (i = 0; i < ARRAY_SIZE(locks); i++)
			ASSERT_EQ(holds[i], aqs_rwlock_read_holds(locks[i]));
		if (step % 50)
			continue;
		for (i = 0; i < ARRAY_SIZE(locks); i++) {
			CALL_EXPECT(A, holds[i] ? EBUSY : 0, aqs_rwlock_trywrlock, locks[i]);
			CALL_EXPECT(A, holds[i] ? EPERM : 0, aqs_rwlock_wrunlock, locks[i]);
		}
	}
}

TEST_F(rwlock, reader_reenters_despite_queued_writer)
{
	aqs_rwlock_t *lock = self->lock;

	ASSERT_OK(aqs_rwlock_rdlock(lock));
	START_QUEUED(A, aqs_rwlock_wrlock, lock);
	AWAIT(CALL(B, aqs_rwlock_rdlock_until, lock, PAST) == ETIMEDOUT ||
	      CALL(B, aqs_rwlock_rdunlock, lock));
	ASSERT_OK(aqs_rwlock_rdlock(lock));
	ASSERT_OK(aqs_rwlock_rdlock_until(lock, PAST));
	for (int holds = 3; holds; holds--) {
		ASSERT_EQ(holds, aqs_rwlock_read_holds(lock));
		ASSERT_BLOCKED(A);
		ASSERT_OK(aqs_rwlock_rdunlock(lock));
	}
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(0, aqs_rwlock_read_holds(lock));
}

TEST_F(rwlock, writer_downgrades)
{
	aqs_rwlock_t *lock = self->lock;

	ASSERT_OK(aqs_rwlock_wrlock(lock));
	START_QUEUED(A, aqs_rwlock_rdlock, lock);
	START_QUEUED(B, aqs_rwlock_wrlock, lock);
	ASSERT_OK(aqs_rwlock_rdlock(lock));
	ASSERT_OK(aqs_rwlock_wrlock(lock));
	ASSERT_OK(aqs_rwlock_wrunlock(lock));
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_rwlock_wrunlock(lock));
	ASSERT_RETURNS(A, 0);
	CALL_OK(A, aqs_rwlock_rdunlock, lock);
	ASSERT_BLOCKED(B);
	ASSERT_EQ(0, aqs_rwlock_write_holds(lock));
	ASSERT_OK(aqs_rwlock_rdunlock(lock));
	ASSERT_RETURNS(B, 0);
}

TEST_F(rwlock, reader_cannot_upgrade)
{
	aqs_rwlock_t *lock = self->lock;

	ASSERT_OK(aqs_rwlock_rdlock(lock));
	ASSERT_RC(EDEADLK, aqs_rwlock_wrlock(lock));
	ASSERT_RC(EDEADLK, aqs_rwlock_trywrlock(lock));
	ASSERT_RC(EDEADLK, aqs_rwlock_wrlock_until(lock, nullptr));
	ASSERT_EQ(1, aqs_rwlock_read_holds(lock));
	CALL_OK(A, aqs_rwlock_rdlock_until, lock, PAST);
}

TEST_F(rwlock, only_holders_unlock)
{
	aqs_rwlock_t *lock = self->lock;

	ASSERT_RC(EPERM, aqs_rwlock_rdunlock(lock));
	CALL_OK(A, aqs_rwlock_rdlock, lock);
	ASSERT_RC(EPERM, aqs_rwlock_rdunlock(lock));
	ASSERT_EQ(0, aqs_rwlock_read_holds(lock));
	CALL_EXPECT(A, EPERM, aqs_rwlock_wrunlock, lock);
	CALL_EXPECT(A, EPERM, aqs_rwlock_consistent, lock);
	CALL_EXPECT(A, EPERM, aqs_rwlock_cond_wait, NEW(aqs_cond_t), lock);
	ASSERT_RC(EBUSY, aqs_rwlock_trywrlock(lock));
	CALL_OK(A, aqs_rwlock_rdunlock, lock);
	CALL_EXPECT(A, EPERM, aqs_rwlock_rdunlock, lock);
	ASSERT_OK(aqs_rwlock_wrlock(lock));
	ASSERT_RC(EPERM, aqs_rwlock_rdunlock(lock));
}

TEST_F(rwlock, condition_wait_also_releases_read_holds)
{
	aqs_cond_t *cond = NEW(aqs_cond_t);
	aqs_rwlock_t *lock = self->lock;

	CALL_OK(A, aqs_rwlock_wrlock, lock);
	CALL_OK(A, aqs_rwlock_rdlock, lock);
	CALL_OK(A, aqs_rwlock_rdlock, lock);
	START_QUEUED(A, aqs_rwlock_cond_wait, cond, lock);
	ASSERT_OK(aqs_rwlock_trywrlock(lock));
	ASSERT_OK(aqs_rwlock_wrunlock(lock));

	/* A reacquires the lock as a writer, so it waits for the reader. */
	ASSERT_OK(aqs_rwlock_rdlock(lock));
	ASSERT_OK(aqs_cond_signal(cond));
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_rwlock_rdunlock(lock));
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, 2, aqs_rwlock_read_holds, lock);
	CALL_OK(A, aqs_rwlock_wrunlock, lock);
	ASSERT_RC(EBUSY, aqs_rwlock_trywrlock(lock));
}

TEST_F(rwlock, too_many_read_locks_return_eoverflow)
{
	aqs_rwlock_t *locks = actors_alloc(AQS_MAX_READ_LOCKS * sizeof(*locks));

	for (int i = 0; i < AQS_MAX_READ_LOCKS; i++)
		ASSERT_OK(aqs_rwlock_rdlock(&locks[i]));
	ASSERT_RC(EOVERFLOW, aqs_rwlock_rdlock(self->lock));
	ASSERT_RC(EOVERFLOW, aqs_rwlock_tryrdlock(self->lock));
	CALL_OK(A, aqs_rwlock_trywrlock, self->lock);
	CALL_OK(A, aqs_rwlock_wrunlock, self->lock);
	ASSERT_OK(aqs_rwlock_rdlock(&locks[0]));

	ASSERT_OK(aqs_rwlock_rdunlock(&locks[7]));
	ASSERT_OK(aqs_rwlock_rdlock(self->lock));
	for (int i = 0; i < AQS_MAX_READ_LOCKS; i++)
		ASSERT_RC(i == 0 ? 2 : i != 7, aqs_rwlock_read_holds(&locks[i]));
}

FIXTURE(death)
{
	aqs_rwlock_t *lock;
};

SETUP_WITH_ACTORS(death)
{
	self->lock = create_object();
}

DEATH_VARIANTS(death, by, &type_wrlock);
VARIANT(death, thread_raw_exit, &type_wrlock, 0, DEATH_THREAD_RAW_EXIT);

/* Modelled on failures in APCu and uWSGI: a worker is killed while it holds a read lock. */
TEST_F(death, writer_waits_for_live_readers_after_one_dies)
{
	aqs_rwlock_t *lock = self->lock;

	for (int biased = 0; biased < 2; biased++) {
		for (int i = A; i <= C; i++)
			CALL_OK(i, aqs_rwlock_rdlock, lock);
		CALL_OK(A, aqs_rwlock_rdlock, lock);
		START_QUEUED(D, aqs_rwlock_wrlock, lock);
		KILL_ACTOR(A);
		for (int i = B; i <= C; i++) {
			ASSERT_BLOCKED(D);
			CALL_OK(i, aqs_rwlock_rdunlock, lock);
		}
		ASSERT_RETURNS(D, 0);
		CALL_OK(D, aqs_rwlock_wrunlock, lock);
		CALL_OK(B, read_repeatedly, lock);
	}
}

TEST_F(death, reader_death_releases_all_its_locks)
{
	aqs_rwlock_t *lock = self->lock, *other = NEW(aqs_rwlock_t);

	CALL_OK(A, aqs_rwlock_rdlock, lock);
	CALL_OK(A, aqs_rwlock_rdlock, other);
	START_QUEUED(B, aqs_rwlock_wrlock, lock);
	START_QUEUED(C, aqs_rwlock_wrlock, other);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	ASSERT_RETURNS(C, 0);
}

TEST_F(death, last_reader_death_admits_writer)
{
	aqs_rwlock_t *lock = self->lock;

	CALL_OK(A, aqs_rwlock_rdlock, lock);
	START_QUEUED(B, aqs_rwlock_wrlock, lock);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
	CALL_OK(B, aqs_rwlock_wrunlock, lock);

	/* Repeat with no waiter, and with a live reader whose hold recovery must preserve. */
	CALL_OK(B, aqs_rwlock_rdlock, lock);
	CALL_OK(C, aqs_rwlock_rdlock, lock);
	KILL_ACTOR(B);
	ASSERT_RC(EBUSY, aqs_rwlock_trywrlock(lock));
	KILL_ACTOR(C);
	ASSERT_OK(aqs_rwlock_trywrlock(lock));
}

TEST_F(death, read_hold_is_recovered_after_reader_unmapped_lock)
{
	size_t size = getpagesize();
	aqs_rwlock_t *lock = os_map(size, true);
	aqs_rwlock_t *alias = mremap(lock, 0, size, MREMAP_MAYMOVE);

	CALL_OK(A, aqs_rwlock_rdlock, alias);
	START_QUEUED(B, aqs_rwlock_wrlock, lock);
	CALL_OK(A, munmap, alias, size);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, 0);
}

TEST_F(death, writer_death_is_reported_to_readers)
{
	aqs_rwlock_t *lock = self->lock;

	CALL_OK(A, aqs_rwlock_wrlock, lock);
	CALL_OK(A, aqs_rwlock_rdlock, lock);
	START_QUEUED(B, aqs_rwlock_rdlock, lock);
	START_QUEUED(C, aqs_rwlock_rdlock_until, lock, FUTURE);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
	ASSERT_RETURNS(C, EOWNERDEAD);
	CALL_EXPECT(B, EOWNERDEAD, aqs_rwlock_tryrdlock, lock);
	CALL_EXPECT(B, EPERM, aqs_rwlock_consistent, lock);
	ASSERT_RC(EBUSY, aqs_rwlock_trywrlock(lock));
	CALL_OK(B, aqs_rwlock_rdunlock, lock);
	CALL_OK(B, aqs_rwlock_rdunlock, lock);
	CALL_OK(C, aqs_rwlock_rdunlock, lock);

	ASSERT_RC(EOWNERDEAD, aqs_rwlock_wrlock(lock));
	ASSERT_OK(aqs_rwlock_consistent(lock));
	ASSERT_OK(aqs_rwlock_wrunlock(lock));
	CALL_OK(B, aqs_rwlock_rdlock, lock);
}

TEST_F(death, downgraded_writer_death_is_not_reported)
{
	CALL_OK(A, aqs_rwlock_wrlock, self->lock);
	CALL_OK(A, aqs_rwlock_rdlock, self->lock);
	CALL_OK(A, aqs_rwlock_wrunlock, self->lock);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_rwlock_wrlock(self->lock));
}

TEST_F(death, no_repair_flag_suppresses_eownerdead)
{
	ASSERT_OK(aqs_rwlock_init(self->lock, test_variant.flags | AQS_NO_REPAIR));
	CALL_OK(A, aqs_rwlock_wrlock, self->lock);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_rwlock_tryrdlock(self->lock));
}

struct repair_job {
	aqs_rwlock_t *lock;
	int result;
	int run_count;
};

static int run_repair(void *arg)
{
	struct repair_job *job = arg;

	MUST(aqs_rwlock_write_holds(job->lock) == 1);
	job->run_count++;
	return job->result;
}

TEST_F(death, rdlock_repair_runs_callback_once)
{
	struct repair_job *job = NEW(struct repair_job);
	aqs_rwlock_t *lock = self->lock;

	job->lock = lock;
	ASSERT_OK(aqs_rwlock_rdlock_repair(lock, run_repair, job));
	ASSERT_OK(aqs_rwlock_rdunlock(lock));
	CALL_OK(A, aqs_rwlock_wrlock, lock);
	KILL_ACTOR(A);

	ASSERT_RC(EOWNERDEAD, aqs_rwlock_tryrdlock(lock));
	ASSERT_RC(EDEADLK, aqs_rwlock_rdlock_repair(lock, run_repair, job));
	ASSERT_OK(aqs_rwlock_rdunlock(lock));
	ASSERT_EQ(0, job->run_count);

	job->result = EIO;
	ASSERT_RC(EIO, aqs_rwlock_rdlock_repair(lock, run_repair, job));
	ASSERT_EQ(0, aqs_rwlock_read_holds(lock) + aqs_rwlock_write_holds(lock));

	/* Two threads get EOWNERDEAD. Both obtain a read hold, and only one runs the callback. */
	job->result = job->run_count = 0;
	ASSERT_RC(EOWNERDEAD, aqs_rwlock_rdlock(lock));
	START_QUEUED(B, aqs_rwlock_rdlock_repair, lock, run_repair, job);
	START_QUEUED(C, aqs_rwlock_rdlock_repair, lock, run_repair, job);
	ASSERT_OK(aqs_rwlock_rdunlock(lock));
	for (int remaining = 2, done = -1; remaining; remaining--) {
		AWAIT((done != B && actor_is_done(B)) || (done != C && actor_is_done(C)));
		done = done != B && actor_is_done(B) ? B : C;
		ASSERT_RETURNS(done, 0);
		CALL_EXPECT(done, 0, aqs_rwlock_write_holds, lock);
		CALL_OK(done, aqs_rwlock_rdunlock, lock);
	}
	ASSERT_EQ(1, job->run_count);
	ASSERT_OK(aqs_rwlock_trywrlock(lock));
}

TEST_MAIN
