// SPDX-License-Identifier: GPL-2.0-only
/* A hold belongs to the object, not to the address through which it was taken. */
#include <aqs_inline.h>
#include <setjmp.h>

#include "fixture.h"

FIXTURE(hold)
{
	int fd;
	void *object;
};

static void *map_file_at(void *address, int fd)
{
	void *memory = mmap(address, OBJECT_SIZE, PROT_READ | PROT_WRITE,
			    MAP_SHARED | (address ? MAP_FIXED : 0), fd, 0);

	MUST(memory != MAP_FAILED);
	return memory;
}

static int create_file(void)
{
	int fd = memfd_create("object", 0);

	MUST(fd >= 0 && !ftruncate(fd, OBJECT_SIZE));
	return fd;
}

/* The actors are forked after this, so they map the object at the same address. */
SETUP_WITH_ACTORS(hold)
{
	self->fd = create_file();
	self->object = map_file_at(nullptr, self->fd);
	ASSERT_OK(type->init(self->object, 0));
}

KILL_VARIANT(hold, mutex, &type_mutex, 0);
KILL_VARIANT(hold, wrlock, &type_wrlock, 0);
KILL_VARIANT(hold, rdlock, &type_rdlock, 0);
KILL_VARIANT(hold, undo, &type_undo, 0);

/* Returns the operations that a hold of the variant's type excludes. */
static const struct type *get_rival_type(void)
{
	return type == &type_rdlock ? &type_wrlock : type;
}

static int try_rival_and_release(void *object)
{
	return get_rival_type()->try_acquire(object) ?: get_rival_type()->release(object);
}

static int remap_file(void *address, int fd)
{
	return map_file_at(address, fd) != address;
}

static int remap_until_stopped(void *address, int fd, atomic_bool *stop)
{
	while (!*stop)
		remap_file(address, fd);
	return 0;
}

TEST_F(hold, excludes_while_map_fixed_replaces_its_mapping)
{
	atomic_bool *stop = NEW(atomic_bool);

	CALL_OK(A, type->acquire, self->object);
	START(A, remap_until_stopped, self->object, self->fd, stop);
	for (int i = 0; i < 500; i++)
		ASSERT_RC(EBUSY, try_rival_and_release(self->object));
	*stop = true;
	ASSERT_RETURNS(A, 0);
	CALL_OK(A, type->release, self->object);
	ASSERT_OK(try_rival_and_release(self->object));
}

static int move_mapping(void *from, void *to)
{
	return mremap(from, OBJECT_SIZE, OBJECT_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, to) != to;
}

TEST_F(hold, moves_with_its_object_and_wakes_its_waiter)
{
	void *destination = os_map(OBJECT_SIZE, false);

	CALL_OK(A, type->acquire, self->object);
	CALL_OK(A, move_mapping, self->object, destination);
	START_QUEUED(B, get_rival_type()->acquire, self->object);
	CALL_OK(A, type->release, destination);
	ASSERT_RETURNS(B, 0);
}

TEST_F(hold, in_private_memory_moves_with_its_object)
{
	void *source = os_map(OBJECT_SIZE, false), *destination = os_map(OBJECT_SIZE, false);

	ASSERT_OK(type->init(source, 0));
	ASSERT_OK(type->acquire(source));
	ASSERT_OK(move_mapping(source, destination));
	actor_spawn(A, false);
	CALL_EXPECT(A, EBUSY, try_rival_and_release, destination);
	ASSERT_OK(type->release(destination));
	CALL_OK(A, try_rival_and_release, destination);
}

TEST_F(hold, does_not_pass_to_another_object_at_its_address)
{
	int other_fd = create_file();
	void *other = map_file_at(nullptr, other_fd);

	ASSERT_OK(type->init(other, 0));
	CALL_OK(A, type->acquire, self->object);
	CALL_OK(A, remap_file, self->object, other_fd);
	CALL_OK(B, get_rival_type()->try_acquire, other);
	CALL_EXPECT(A, EBUSY, type->try_acquire, self->object);
	CALL_EXPECT(A, EPERM, type->release, self->object);

	/* The first object is still held, and is released once it is mapped again. */
	ASSERT_RC(EBUSY, try_rival_and_release(self->object));
	CALL_OK(A, remap_file, self->object, self->fd);
	CALL_OK(A, type->release, self->object);
	ASSERT_OK(try_rival_and_release(self->object));
}

TEST_F(hold, ends_with_its_holder_after_munmap)
{
	CALL_OK(A, type->acquire, self->object);
	CALL_OK(A, munmap, self->object, OBJECT_SIZE);
	START_QUEUED(B, get_rival_type()->acquire, self->object);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, type->mark_consistent ? EOWNERDEAD : 0);
}

TEST_F(hold, is_void_after_initialization)
{
	static const int initializers[] = { C, A };

	for (int i = 0; i < ARRAY_SIZE(initializers); i++) {
		CALL_OK(A, type->acquire, self->object);
		CALL_OK(initializers[i], type->init, self->object, 0);
		CALL_OK(B, get_rival_type()->try_acquire, self->object);
		if (type->get_hold_count)
			CALL_EXPECT(A, 0, type->get_hold_count, self->object);
		CALL_EXPECT(A, EBUSY, type->try_acquire, self->object);
		CALL_EXPECT(A, EPERM, type->release, self->object);
		CALL_OK(B, get_rival_type()->release, self->object);
	}
}

TEST_F(hold, voided_by_its_holder_uses_up_no_record)
{
	for (int i = 0; i < 2 * AQS_MAX_UNDO_SEMS; i++)
		ASSERT_OK(type->acquire(self->object) ?: type->init(self->object, 0));
}

/* A dead holder leaves both objects with a count that only a holder scan can correct. */
TEST_F(hold, on_a_file_is_no_hold_on_a_copy_of_the_file)
{
	void *copy = map_file_at(nullptr, create_file());

	CALL_OK(A, type->acquire, self->object);
	KILL_ACTOR(A);
	memcpy(copy, self->object, OBJECT_SIZE);
	ASSERT_TRUE(AQS_HELD(CALL(B, type->acquire, self->object)));

	CALL_EXPECT(B, EPERM, type->release, copy);
	ASSERT_TRUE(AQS_HELD(CALL(C, get_rival_type()->try_acquire, copy)));
	CALL_EXPECT(B, EBUSY, type->try_acquire, copy);
	CALL_OK(C, get_rival_type()->release, copy);
	ASSERT_TRUE(AQS_HELD(CALL(B, get_rival_type()->try_acquire, copy)));
	CALL_OK(B, get_rival_type()->release, copy);
	ASSERT_RC(EBUSY, try_rival_and_release(self->object));
	CALL_OK(B, type->release, self->object);
}

/* The user of a process, when it attaches, decides the group of the locks that it reads first. */
TEST_F(hold, of_another_user_excludes_after_munmap)
{
	atomic_bool *is_held = NEW(atomic_bool);
	pid_t pid;

	if (geteuid())
		SKIP(return, "needs root");
	ASSERT_OK(type->acquire(self->object) ?: type->release(self->object));
	pid = _Fork(); /* runs no fork handler, so the child has not attached */
	if (!pid) {
		MUST(!setuid(1001) && !type->acquire(self->object));
		MUST(!munmap(self->object, OBJECT_SIZE));
		*is_held = true;
		sleep(TEST_TIMEOUT_DEFAULT);
		_exit(0);
	}
	AWAIT(*is_held);
	EXPECT_EQ(EBUSY, try_rival_and_release(self->object));
	ASSERT_OK(kill(pid, SIGKILL));
	ASSERT_RC(128 + SIGKILL, os_reap(pid));
	ASSERT_TRUE(AQS_HELD(get_rival_type()->acquire(self->object)));
}

EMPTY_FIXTURE(lock);

TEST_F(lock, reader_is_recognized_through_a_second_mapping)
{
	aqs_rwlock_t *lock = os_map(sizeof(*lock), true);
	aqs_rwlock_t *alias = mremap(lock, 0, sizeof(*lock), MREMAP_MAYMOVE);

	ASSERT_OK(aqs_rwlock_rdlock(lock));
	ASSERT_RC(EDEADLK, aqs_rwlock_wrlock(alias));
	START_QUEUED(A, aqs_rwlock_wrlock, lock);
	ASSERT_OK(aqs_rwlock_rdlock(alias));
	ASSERT_EQ(2, aqs_rwlock_read_holds(lock));
	ASSERT_OK(aqs_rwlock_rdunlock(lock));
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_rwlock_rdunlock(alias));
	ASSERT_RETURNS(A, 0);
}

TEST_F(lock, biased_reader_excludes_a_writer_after_munmap)
{
	aqs_rwlock_t *lock = os_map(sizeof(*lock), true);
	aqs_rwlock_t *alias = mremap(lock, 0, sizeof(*lock), MREMAP_MAYMOVE);

	while (!(((struct aqs_object *)lock)->value & AQS_RW_BIAS))
		ASSERT_OK(aqs_rwlock_rdlock(alias) ?: aqs_rwlock_rdunlock(alias));
	ASSERT_OK(aqs_rwlock_rdlock(alias));
	ASSERT_OK(munmap(alias, sizeof(*alias)));
	CALL_EXPECT(A, EBUSY, aqs_rwlock_trywrlock, lock);
	ASSERT_OK(aqs_rwlock_rdunlock(lock));
	CALL_OK(A, aqs_rwlock_trywrlock, lock);
}

TEST_F(lock, permits_taken_through_two_mappings_are_released_together)
{
	aqs_sem_t *sem = os_map(sizeof(*sem), true);
	aqs_sem_t *alias = mremap(sem, 0, sizeof(*sem), MREMAP_MAYMOVE);

	ASSERT_OK(aqs_sem_init(sem, 2, AQS_UNDO));
	ASSERT_OK(aqs_sem_acquire(alias, 1) ?: aqs_sem_release(alias, 1));
	ASSERT_OK(aqs_sem_acquire(sem, 1));
	ASSERT_OK(aqs_sem_acquire(alias, 1));
	ASSERT_OK(aqs_sem_release(sem, 2));
	CALL_OK(A, aqs_sem_tryacquire, sem, 2);
}

TEST_F(lock, unmapped_permit_is_not_subtracted_from_a_copy)
{
	aqs_sem_t *sem = os_map(sizeof(*sem), true), *copy = os_map(sizeof(*copy), true);
	int32_t available;

	ASSERT_OK(aqs_sem_init(sem, 1, AQS_UNDO));
	ASSERT_OK(aqs_sem_acquire(sem, 1) ?: aqs_sem_release(sem, 1));
	*copy = *sem;
	ASSERT_OK(aqs_sem_acquire(sem, 1));
	ASSERT_OK(munmap(sem, sizeof(*sem)));
	ASSERT_OK(aqs_sem_available(copy, &available));
	ASSERT_EQ(1, available);
	ASSERT_RC(EPERM, aqs_sem_release(copy, 1));
	CALL_OK(A, aqs_sem_tryacquire, copy, 1);
}

static aqs_sem_t original_sem, copied_sem;
static int32_t initial_permits;
static volatile sig_atomic_t fault_count;

static void protect_undo_table(int protection)
{
	uintptr_t address = aqs_internal_thread_page->undo_table;

	MUST(!mprotect((void *)(address - address % getpagesize()), 1, protection));
}

/* As another thread could, give the undo record to the copy, and leave its count as it was. */
static void move_record_to_copy(int signal_number)
{
	protect_undo_table(PROT_READ | PROT_WRITE);
	fault_count++;
	MUST(!aqs_sem_release(&original_sem, initial_permits));
	MUST(!aqs_sem_acquire(&copied_sem, 1) &&
	     !aqs_sem_release(&copied_sem, 1 - initial_permits));
}

TEST_F(lock, permit_is_not_recorded_for_a_copy_that_takes_the_record_during_the_call)
{
	ASSERT_OK(aqs_sem_init(&original_sem, 2, AQS_UNDO));
	ASSERT_OK(aqs_sem_acquire(&original_sem, 1) ?: aqs_sem_release(&original_sem, 1));
	copied_sem = original_sem;
	ASSERT_TRUE(signal(SIGSEGV, move_record_to_copy) != SIG_ERR);

	for (initial_permits = 0; initial_permits < 2; initial_permits++) {
		ASSERT_OK(aqs_sem_acquire(&original_sem, initial_permits));
		protect_undo_table(PROT_READ);
		ASSERT_OK(aqs_sem_acquire(&original_sem, 1));
		ASSERT_EQ(initial_permits + 1, fault_count);
		ASSERT_OK(aqs_sem_release(&copied_sem, initial_permits));
		ASSERT_RC(EPERM, aqs_sem_release(&copied_sem, 1));
		ASSERT_OK(aqs_sem_release(&original_sem, 1));
	}
}

/* Release 0.1.0 stored a time where a lock now has its id, and left a semaphore's id at 0. */
TEST_F(lock, stored_by_release_0_1_with_dead_holders_works)
{
	struct aqs_write_lock *lock = NEW(struct aqs_write_lock);
	struct aqs_undo_sem *sem = NEW(struct aqs_undo_sem);
	int32_t available;

	*lock = (struct aqs_write_lock){ .object.value = AQS_RW_BIAS | 2, .user_data = 488 };
	lock->id = 86'400 * NS_PER_SEC;
	*sem = (struct aqs_undo_sem){ .object.value = 3, .user_data = 2 };
	sem->object.flags = AQS_OBJECT_FLAG(AQS_UNDO);

	CALL_OK(A, aqs_rwlock_rdlock, (aqs_rwlock_t *)lock);
	ASSERT_RC(EBUSY, aqs_rwlock_trywrlock((aqs_rwlock_t *)lock));
	CALL_OK(A, aqs_rwlock_rdunlock, (aqs_rwlock_t *)lock);
	ASSERT_OK(aqs_rwlock_trywrlock((aqs_rwlock_t *)lock));
	CALL_OK(A, aqs_sem_tryacquire, (aqs_sem_t *)sem, 2);
	ASSERT_OK(aqs_sem_available((aqs_sem_t *)sem, &available));
	ASSERT_EQ(1, available);
}

static sigjmp_buf jump_buffer;

static void jump_out_of_handler(int signal_number)
{
	siglongjmp(jump_buffer, 1);
}

static int wait_until_jump(aqs_cond_t *cond, aqs_mutex_t *mutex)
{
	MUST(signal(SIGURG, jump_out_of_handler) != SIG_ERR);
	return sigsetjmp(jump_buffer, 1) ? 0 : aqs_cond_wait(cond, mutex) + 1;
}

TEST_F(lock, is_not_held_after_longjmp_out_of_a_condition_wait)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	aqs_cond_t *cond = NEW(aqs_cond_t);

	CALL_OK(A, aqs_mutex_lock, mutex);
	START_QUEUED(A, wait_until_jump, cond, mutex);
	ASSERT_OK(aqs_mutex_lock(mutex));
	ASSERT_OK(kill(actor_get_tid(A), SIGURG));
	ASSERT_RETURNS(A, 0);
	CALL_EXPECT(A, 0, aqs_mutex_holds, mutex);
	CALL_EXPECT(A, EPERM, aqs_mutex_unlock, mutex);
	ASSERT_OK(aqs_mutex_unlock(mutex));
	CALL_EXPECT(A, EPERM, aqs_mutex_unlock, mutex);
	CALL_OK(A, aqs_mutex_lock, mutex);
}

TEST_MAIN
