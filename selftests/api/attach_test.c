// SPDX-License-Identifier: GPL-2.0-only
/* A vfork child is a thread of its own, and a second copy of the library is not. */
#include <pthread.h>

#include "fixture.h"
#include "library_copy.h"

struct objects {
	aqs_mutex_t mutex;
	aqs_rwlock_t rwlock;
	aqs_sem_t sem;
	aqs_mutex_t free_mutex;
};

FIXTURE(thread)
{
	struct objects *objects;
};

SETUP_WITH_ACTORS(thread)
{
	self->objects = NEW(struct objects);
	ASSERT_OK(aqs_sem_init(&self->objects->sem, 1, AQS_UNDO));
}

static int acquire_all(struct objects *objects)
{
	return aqs_mutex_lock(&objects->mutex) || aqs_rwlock_rdlock(&objects->rwlock) ||
	       aqs_sem_acquire(&objects->sem, 1);
}

static int release_all(struct objects *objects)
{
	return aqs_mutex_unlock(&objects->mutex) || aqs_rwlock_rdunlock(&objects->rwlock) ||
	       aqs_sem_release(&objects->sem, 1);
}

static int check_held_by_another(struct objects *objects)
{
	MUST(aqs_mutex_unlock(&objects->mutex) == EPERM);
	MUST(aqs_rwlock_rdunlock(&objects->rwlock) == EPERM);
	MUST(aqs_sem_release(&objects->sem, 1) == EPERM);
	MUST(aqs_mutex_trylock(&objects->mutex) == EBUSY);
	MUST(aqs_rwlock_trywrlock(&objects->rwlock) == EBUSY);
	MUST(aqs_sem_tryacquire(&objects->sem, 1) == EBUSY);
	return 0;
}

static int lock_free_mutex(struct objects *objects)
{
	return aqs_mutex_lock(&objects->free_mutex);
}

static int run_in_vfork_child(int (*function)(struct objects *objects), struct objects *objects)
{
	pid_t pid = vfork();

	if (!pid)
		_exit(function(objects));
	return os_reap(pid);
}

TEST_F(thread, vfork_child_cannot_change_its_parents_holds)
{
	aqs_thread_t id = aqs_self();

	ASSERT_OK(acquire_all(self->objects));
	for (int i = 0; i < 3; i++)
		ASSERT_OK(run_in_vfork_child(check_held_by_another, self->objects));
	CALL_OK(A, check_held_by_another, self->objects);

	START_QUEUED(A, aqs_mutex_lock, &self->objects->mutex);
	ASSERT_OK(run_in_vfork_child(check_held_by_another, self->objects));
	ASSERT_OK(release_all(self->objects));
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(id, aqs_self());
}

TEST_F(thread, vfork_child_dies_with_its_own_holds)
{
	ASSERT_OK(aqs_init());
	ASSERT_OK(run_in_vfork_child(lock_free_mutex, self->objects));
	ASSERT_EQ(0, aqs_mutex_holds(&self->objects->free_mutex));
	ASSERT_RC(EOWNERDEAD, lock_free_mutex(self->objects));
}

static void *vfork_and_lock(void *objects)
{
	MUST(!run_in_vfork_child(check_held_by_another, objects) && !lock_free_mutex(objects));
	MUST(CALL(A, aqs_mutex_trylock, &((struct objects *)objects)->free_mutex) == EBUSY);
	return nullptr;
}

TEST_F(thread, vfork_child_of_an_unattached_thread_leaves_no_identity_behind)
{
	pthread_t thread;

	ASSERT_OK(acquire_all(self->objects));
	actor_spawn(A, true);
	ASSERT_OK(pthread_create(&thread, nullptr, vfork_and_lock, self->objects));
	ASSERT_OK(pthread_join(thread, nullptr));
	CALL_OK(A, check_held_by_another, self->objects);
}

TEST_F(thread, second_library_copy_shares_the_threads_state)
{
	struct objects *objects = self->objects;
	void *copy = load_library_copy();

	ASSERT_OK(acquire_all(objects));
	ASSERT_OK(aqs_rwlock_rdlock(&objects->rwlock));
	aqs_interrupt_self();
	ASSERT_TRUE(FROM_COPY(copy, aqs_clear_interrupt)());
	ASSERT_EQ(aqs_self(), FROM_COPY(copy, aqs_self)());
	ASSERT_EQ(2, FROM_COPY(copy, aqs_rwlock_read_holds)(&objects->rwlock));

	START_QUEUED(A, aqs_mutex_lock, &objects->mutex);
	ASSERT_OK(FROM_COPY(copy, aqs_mutex_unlock)(&objects->mutex));
	ASSERT_RETURNS(A, 0);
	ASSERT_OK(FROM_COPY(copy, aqs_sem_release)(&objects->sem, 1));
	ASSERT_RC(EPERM, aqs_sem_release(&objects->sem, 1));
}

static void *library_copy;

static void *acquire_through_copy(void *sem)
{
	MUST(!FROM_COPY(library_copy, aqs_sem_acquire)(sem, 1));
	return nullptr;
}

TEST_F(thread, second_library_copy_shares_the_undo_table)
{
	aqs_sem_t *sem = &self->objects->sem;
	pthread_t thread;

	ASSERT_OK(aqs_init());
	library_copy = load_library_copy();
	ASSERT_OK(pthread_create(&thread, nullptr, acquire_through_copy, sem));
	ASSERT_OK(pthread_join(thread, nullptr));
	CALL_EXPECT(A, EBUSY, aqs_sem_tryacquire, sem, 1);
	ASSERT_OK(aqs_sem_release(sem, 1));
	CALL_OK(A, aqs_sem_tryacquire, sem, 1);
}

static int attach_through_both_copies(struct objects *objects)
{
	return aqs_self() != FROM_COPY(library_copy, aqs_self)();
}

TEST_F(thread, vfork_child_leaves_both_library_copies_usable)
{
	aqs_thread_t id = aqs_self();

	library_copy = load_library_copy();
	for (int i = 0; i < 3; i++) {
		ASSERT_OK(run_in_vfork_child(attach_through_both_copies, self->objects));
		ASSERT_EQ(id, aqs_self());
		ASSERT_EQ(id, FROM_COPY(library_copy, aqs_self)());
	}
}

TEST_MAIN
