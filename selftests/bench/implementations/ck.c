// SPDX-License-Identifier: GPL-2.0-only
/* Concurrency Kit, whose synchronizers only spin.  They are limits.  Zeroed locks are valid. */
#include <ck_barrier.h>
#include <ck_brlock.h>
#include <ck_rwlock.h>
#include <ck_spinlock.h>
#include <stdlib.h>

#include "implementations.h"

static int skip_init(void *lock, unsigned int count, bool shared)
{
	return 0;
}

#define CK(label, type)                                                                  \
	.name = label, .size = sizeof(type), .threads_only = true, .never_sleeps = true, \
	.init = skip_init

DEFINE_VOID_CALL(ck_spinlock_fas_lock_eb)
DEFINE_VOID_CALL(ck_spinlock_fas_unlock)
DEFINE_TRY_CALL(ck_spinlock_fas_trylock)

DEFINE_IMPLEMENTATION(ck_mutex, CK("ck", ck_spinlock_fas_t),
		      .acquire = call_ck_spinlock_fas_lock_eb,
		      .release = call_ck_spinlock_fas_unlock,
		      .try_acquire = call_ck_spinlock_fas_trylock);

DEFINE_VOID_CALL(ck_spinlock_ticket_lock)
DEFINE_VOID_CALL(ck_spinlock_ticket_unlock)

DEFINE_IMPLEMENTATION(ck_fair_mutex, CK("ck-ticket", ck_spinlock_ticket_t),
		      .acquire = call_ck_spinlock_ticket_lock,
		      .release = call_ck_spinlock_ticket_unlock);

DEFINE_VOID_CALL(ck_rwlock_write_lock)
DEFINE_VOID_CALL(ck_rwlock_write_unlock)
DEFINE_TRY_CALL(ck_rwlock_write_trylock)
DEFINE_VOID_CALL(ck_rwlock_read_lock)
DEFINE_VOID_CALL(ck_rwlock_read_unlock)
DEFINE_TRY_CALL(ck_rwlock_read_trylock)

DEFINE_IMPLEMENTATION(ck_rwlock, CK("ck", ck_rwlock_t), .acquire = call_ck_rwlock_write_lock,
		      .release = call_ck_rwlock_write_unlock,
		      .try_acquire = call_ck_rwlock_write_trylock,
		      .acquire_shared = call_ck_rwlock_read_lock,
		      .release_shared = call_ck_rwlock_read_unlock,
		      .try_acquire_shared = call_ck_rwlock_read_trylock);

/*
 * The calling thread's counter in the sample's only ck_brlock.  It is never freed, because writers
 * still read it after the thread has exited.
 */
static thread_local ck_brlock_reader_t *reader;

static void register_reader(ck_brlock_t *lock)
{
	reader = aligned_alloc(alignof(struct worker), alignof(struct worker));
	if (!reader)
		fail_call("aligned_alloc", ENOMEM);
	ck_brlock_read_register(lock, reader);
}

static __always_inline int brlock_read_lock(void *lock)
{
	if (!reader)
		register_reader(lock);
	ck_brlock_read_lock(lock, reader);
	return 0;
}

static __always_inline int brlock_read_unlock(void *lock)
{
	ck_brlock_read_unlock(reader);
	return 0;
}

DEFINE_VOID_CALL(ck_brlock_write_lock)
DEFINE_VOID_CALL(ck_brlock_write_unlock)

DEFINE_IMPLEMENTATION(ck_brlock, CK("ck-brlock", ck_brlock_t), .acquire = call_ck_brlock_write_lock,
		      .release = call_ck_brlock_write_unlock, .acquire_shared = brlock_read_lock,
		      .release_shared = brlock_read_unlock);

struct sized_barrier {
	ck_barrier_centralized_t barrier;
	unsigned int party_count;
};

static int barrier_init(void *object, unsigned int count, bool shared)
{
	*(struct sized_barrier *)object = (struct sized_barrier){ .party_count = count };
	return 0;
}

static int barrier_wait(void *object)
{
	static thread_local ck_barrier_centralized_state_t state;
	struct sized_barrier *sized = object;

	ck_barrier_centralized(&sized->barrier, &state, sized->party_count);
	return 0;
}

const struct implementation ck_barrier = {
	.name = "ck",
	.never_sleeps = true,
	.init = barrier_init,
	.arrive = barrier_wait,
};
