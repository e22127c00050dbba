// SPDX-License-Identifier: GPL-2.0-only
/* A try call that has found a holder alive reports that holder's death as soon as it is visible. */
#include <linux/aqs.h>

#include "fixture.h"

FIXTURE(holder)
{
	void *object;
};

SETUP_WITH_ACTORS(holder)
{
	self->object = create_object();
}

#define HOLDER_VARIANTS(name, type)            \
	CAUSE_VARIANTS(holder, name, type, 0); \
	VARIANT(holder, name##_raw_exit, type, 0, DEATH_THREAD_RAW_EXIT)

HOLDER_VARIANTS(mutex, &type_mutex);
HOLDER_VARIANTS(wrlock, &type_wrlock);
HOLDER_VARIANTS(rdlock, &type_rdlock);
PROCESS_VARIANTS(holder, undo, &type_undo, 0);

/* On one CPU, a joining thread can preempt the exiting thread that wakes it. */
static void run_on_one_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	MUST(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

TEST_F(holder, death_is_reported_after_failed_tries)
{
	const struct type *rival = type == &type_rdlock ? &type_wrlock : type;
	int round_count = variant_has_processes() ? 2 : 50;

	run_on_one_cpu();
	for (int round = 0; round < round_count; round++) {
		const struct type *trier = round % 2 && rival->reader && rival == type ?
						   rival->reader :
						   rival;

		ASSERT_OK(type->init(self->object, 0));
		CALL_OK(A, type->acquire, self->object);
		for (int i = 0; i < 3; i++)
			ASSERT_RC(EBUSY, trier->try_acquire(self->object));
		KILL_ACTOR(A);
		ASSERT_RC(type == &type_mutex || type == &type_wrlock ? EOWNERDEAD : 0,
			  trier->try_acquire(self->object));
		ASSERT_OK(trier->release(self->object));
	}
}

TEST_F(holder, release_is_seen_after_failed_tries)
{
	const struct type *rival = type == &type_rdlock ? &type_wrlock : type;

	CALL_OK(A, type->acquire, self->object);
	for (int i = 0; i < 3; i++)
		ASSERT_RC(EBUSY, rival->try_acquire(self->object));
	CALL_OK(A, type->release, self->object);
	ASSERT_OK(rival->try_acquire(self->object));
}

EMPTY_FIXTURE(cache);

/* B holds both mutexes, so in A's forked copy of the private one its owner counts as dead. */
TEST_F(cache, owner_of_shared_mutex_is_dead_for_a_forked_copy)
{
	static aqs_mutex_t private_mutex;
	aqs_mutex_t *shared_mutex = NEW(aqs_mutex_t);

	actor_spawn(B, false);
	CALL_OK(B, aqs_mutex_lock, shared_mutex);
	CALL_OK(B, aqs_mutex_lock, &private_mutex);
	ASSERT_RC(EBUSY, aqs_mutex_trylock(&private_mutex));
	CALL_EXPECT(A, EBUSY, aqs_mutex_trylock, shared_mutex);
	CALL_EXPECT(A, EOWNERDEAD, aqs_mutex_trylock, &private_mutex);
}

TEST_F(cache, dead_reader_is_discounted_after_a_live_reader_leaves)
{
	aqs_rwlock_t *lock = NEW(aqs_rwlock_t);

	CALL_OK(A, aqs_rwlock_rdlock, lock);
	CALL_OK(B, aqs_rwlock_rdlock, lock);
	KILL_ACTOR(A);
	for (int i = 0; i < 3; i++)
		ASSERT_RC(EBUSY, aqs_rwlock_trywrlock(lock));
	CALL_OK(B, aqs_rwlock_rdunlock, lock);
	ASSERT_OK(aqs_rwlock_trywrlock(lock));
}

/* The test's thread stores B's id as the owner, so A's release cannot take the internal lock. */
TEST_F(cache, permit_released_without_the_internal_lock_is_seen)
{
	aqs_sem_t *sem = NEW(aqs_sem_t);

	ASSERT_OK(aqs_sem_init(sem, 1, AQS_UNDO));
	CALL_OK(A, aqs_sem_acquire, sem, 1);
	ASSERT_RC(EBUSY, aqs_sem_tryacquire(sem, 1));
	((struct aqs_object *)sem)->owner = actor_get_id(B);
	CALL_OK(A, aqs_sem_release, sem, 1);
	((struct aqs_object *)sem)->owner = 0;
	ASSERT_OK(aqs_sem_tryacquire(sem, 1));
}

TEST_MAIN
