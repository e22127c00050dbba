// SPDX-License-Identifier: MIT
/* pthread_rwlock_t: its layout and its calls.  counted_lock.c has the protocol. */
#include "preload.h"

/*
 * A process-shared lock leaves glibc's first four fields in a state that keeps out a process
 * without the preload: write-locked, with the maximum number of readers.  Its read locks then fail
 * with EAGAIN, and its write locks never succeed.  A private lock begins at offset 0.
 */
struct shared_rwlock {
	unsigned int glibc_readers;
	unsigned int glibc_writers;
	unsigned int glibc_write_phase_futex;
	unsigned int glibc_writers_futex;
	struct aqs_write_lock lock;
};

constexpr unsigned int GLIBC_READERS_EXCLUDED = 0x80000003;

/* The bit of __flags that selects this layout.  The other bits are the kind of the lock. */
constexpr unsigned int FLAG_SHARED = 0x100;

ASSERT_FITS(struct shared_rwlock, pthread_rwlock_t);
static_assert(offsetof(pthread_rwlock_t, __data.__flags) >= sizeof(struct shared_rwlock),
	      "the lock must not overlay __flags, where static initialisers store the kind");
static_assert(offsetof(pthread_rwlock_t, __data.__shared) ==
		      offsetof(struct aqs_write_lock, id) + 4,
	      "in a private lock, __shared must overlay half of the id");

/* Return the lock in @rwlock, or nullptr if glibc implements it. */
static inline struct aqs_write_lock *get_preload_lock(pthread_rwlock_t *rwlock)
{
	if (!is_aligned(rwlock))
		return nullptr;
	if (rwlock->__data.__flags & FLAG_SHARED)
		return &((struct shared_rwlock *)rwlock)->lock;
	/* glibc sets __shared to 1 in a process-shared lock, and 1 is not a valid lock group. */
	if (unlikely(load_relaxed(&rwlock->__data.__shared) == 1))
		return nullptr;
	return (struct aqs_write_lock *)rwlock;
}

/* glibc admits new readers ahead of a waiting writer even with PTHREAD_RWLOCK_PREFER_WRITER_NP. */
static bool prefers_writer(const pthread_rwlock_t *rwlock)
{
	return rwlock->__data.__flags & PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
}

int preload_pthread_rwlock_init(pthread_rwlock_t *rwlock, const pthread_rwlockattr_t *attr)
{
	int kind = PTHREAD_RWLOCK_DEFAULT_NP, shared = 0;

	if (!is_aligned(rwlock))
		return GLIBC(pthread_rwlock_init)(rwlock, attr);
	if (attr) {
		pthread_rwlockattr_getkind_np(attr, &kind);
		pthread_rwlockattr_getpshared(attr, &shared);
	}
	*rwlock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
	rwlock->__data.__flags = kind | (shared ? FLAG_SHARED : 0);
	if (shared)
		*(struct shared_rwlock *)rwlock = (struct shared_rwlock){
			.glibc_readers = GLIBC_READERS_EXCLUDED,
			.glibc_write_phase_futex = 1,
			.glibc_writers_futex = 1,
			.lock.user_data = 1,
		};
	return 0;
}

/* glibc's function does nothing either. */
int preload_pthread_rwlock_destroy(pthread_rwlock_t *rwlock)
{
	return 0;
}

int preload_pthread_rwlock_rdlock(pthread_rwlock_t *rwlock)
{
	struct aqs_write_lock *lock = get_preload_lock(rwlock);

	return lock ? lock_for_reading(lock, prefers_writer(rwlock), NO_TIMEOUT) :
		      GLIBC(pthread_rwlock_rdlock)(rwlock);
}

int preload_pthread_rwlock_tryrdlock(pthread_rwlock_t *rwlock)
{
	struct aqs_write_lock *lock = get_preload_lock(rwlock);

	return lock ? lock_for_reading(lock, prefers_writer(rwlock), TRY_TIMEOUT) :
		      GLIBC(pthread_rwlock_tryrdlock)(rwlock);
}

int preload_pthread_rwlock_clockrdlock(pthread_rwlock_t *rwlock, clockid_t clock,
				       const struct timespec *deadline)
{
	struct aqs_write_lock *lock = get_preload_lock(rwlock);
	struct aqs_timeout timeout = make_timeout(clock, deadline);

	if (timeout.mode == TIMEOUT_MODE_INVALID)
		return EINVAL;
	return lock ? lock_for_reading(lock, prefers_writer(rwlock), timeout) :
		      GLIBC(pthread_rwlock_clockrdlock)(rwlock, clock, deadline);
}

int preload_pthread_rwlock_timedrdlock(pthread_rwlock_t *rwlock, const struct timespec *deadline)
{
	return preload_pthread_rwlock_clockrdlock(rwlock, CLOCK_REALTIME, deadline);
}

int preload_pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
	struct aqs_write_lock *lock = get_preload_lock(rwlock);

	return lock ? lock_for_writing(lock, NO_TIMEOUT) : GLIBC(pthread_rwlock_wrlock)(rwlock);
}

int preload_pthread_rwlock_trywrlock(pthread_rwlock_t *rwlock)
{
	struct aqs_write_lock *lock = get_preload_lock(rwlock);

	return lock ? lock_for_writing(lock, TRY_TIMEOUT) : GLIBC(pthread_rwlock_trywrlock)(rwlock);
}

int preload_pthread_rwlock_clockwrlock(pthread_rwlock_t *rwlock, clockid_t clock,
				       const struct timespec *deadline)
{
	struct aqs_write_lock *lock = get_preload_lock(rwlock);
	struct aqs_timeout timeout = make_timeout(clock, deadline);

	if (timeout.mode == TIMEOUT_MODE_INVALID)
		return EINVAL;
	return lock ? lock_for_writing(lock, timeout) :
		      GLIBC(pthread_rwlock_clockwrlock)(rwlock, clock, deadline);
}

int preload_pthread_rwlock_timedwrlock(pthread_rwlock_t *rwlock, const struct timespec *deadline)
{
	return preload_pthread_rwlock_clockwrlock(rwlock, CLOCK_REALTIME, deadline);
}

int preload_pthread_rwlock_unlock(pthread_rwlock_t *rwlock)
{
	struct aqs_write_lock *lock = get_preload_lock(rwlock);

	if (!lock)
		return GLIBC(pthread_rwlock_unlock)(rwlock);
	release_any_hold(lock);
	return 0;
}
