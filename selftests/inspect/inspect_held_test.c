// SPDX-License-Identifier: GPL-2.0-only
/* aqsctl locks --all: named objects that are held but have no waiters. */
#include <sys/mman.h>

#include "fixture.h"

#include "ctl.h"

FIXTURE(held)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(held)
{
	/* The actors inherit the name, so six processes have it. */
	self->mutex = NEW_NAMED(aqs_mutex_t, "m");
	ctl_spawn_actors();
}

TEST_F(held, mutex_is_listed_once_and_only_while_held)
{
	ASSERT_ALL_LOCKS("");
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	ASSERT_LOCKS("");
	ASSERT_ALL_LOCKS("object m: owner A");
	ASSERT_CONTAINS(ctl_run("locks --all %d", actor_get_tid(A)), "object m, at 0x");
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	ASSERT_ALL_LOCKS("mutex m: owner A | B lock");
	CALL_OK(A, aqs_mutex_unlock, self->mutex);
	ASSERT_RETURNS(B, 0);
	KILL_ACTOR(B);
	ASSERT_STREQ("Nothing is contended, and no named object is held.\n", ctl_run("locks -a"));
}

TEST_F(held, reader_and_writer)
{
	aqs_rwlock_t *lock = NEW_NAMED(aqs_rwlock_t, "rw");

	CALL_OK(A, aqs_rwlock_rdlock, lock);
	ASSERT_ALL_LOCKS("rwlock rw: reader A");
	CALL_OK(A, aqs_rwlock_rdunlock, lock);
	CALL_OK(B, aqs_rwlock_wrlock, lock);
	ASSERT_ALL_LOCKS("object rw: owner B");
}

TEST_F(held, permits)
{
	aqs_sem_t *sem = NEW_NAMED(aqs_sem_t, "s");

	ASSERT_OK(aqs_sem_init(sem, 5, AQS_UNDO));
	ASSERT_OK(aqs_sem_acquire(sem, 2));
	ASSERT_ALL_LOCKS("semaphore s: holder T 2");
	ASSERT_OK(aqs_sem_release(sem, 2));
	ASSERT_ALL_LOCKS("");
}

TEST_F(held, stale_names_and_unnamed_objects_are_omitted)
{
	char *memory = os_map(2 * getpagesize(), false);

	ASSERT_OK(aqs_mutex_lock(NEW(aqs_mutex_t)));
	ASSERT_OK(aqs_set_name(memory, "reused"));
	ASSERT_OK(aqs_set_name(memory + getpagesize(), "unmapped"));
	memset(memory, 0xa5, getpagesize());
	ASSERT_OK(munmap(memory + getpagesize(), getpagesize()));
	ASSERT_STREQ("Nothing is contended, and no named object is held.\n", ctl_run("locks -a"));
}

TEST_F(held, private_mutex_at_the_end_of_a_mapping)
{
	char *memory = os_map(2 * getpagesize(), false);
	aqs_mutex_t *mutex = (aqs_mutex_t *)(memory + getpagesize()) - 1;

	ASSERT_OK(munmap(memory + getpagesize(), getpagesize()));
	ASSERT_OK(aqs_set_name(mutex, "last"));
	ASSERT_OK(aqs_mutex_lock(mutex));
	ASSERT_ALL_LOCKS("object last: owner T");
}

TEST_MAIN
