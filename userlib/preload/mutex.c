// SPDX-License-Identifier: MIT
/*
 * pthread_mutex_t.  The owner word of its aqs object is the lock, and the other fields are at the
 * offsets where glibc's static initialisers leave the type and zeroes.
 */
#include "preload.h"

/* The bits of glibc's __kind field.  A mutex with any other bit set is left to glibc. */
enum {
	KIND_TYPE_MASK = 0x03,
	KIND_ROBUST = 0x04,
	/* glibc does not know this bit, so it returns EINVAL in a process without the preload. */
	KIND_SHARED = 0x08,
	KIND_DESTROYED = -1,
};

enum robust_state : unsigned int {
	CONSISTENT,
	INCONSISTENT,
	UNRECOVERABLE
};

/**
 * struct mutex - the contents of a pthread_mutex_t
 * @object: the lock
 * @kind: the type and the KIND_* flags
 * @robust_state: the state of a robust mutex, which only the holder changes
 * @extra_holds: the number of holds beyond the first, of a recursive mutex
 * @released_count: the number of dead holders that release_on_death has replaced, and for which a
 *	supervisor may still call pthread_mutex_unlock()
 */
struct mutex {
	struct aqs_object object;
	int kind;
	enum robust_state robust_state;
	unsigned int extra_holds;
	unsigned int released_count;
};

ASSERT_FITS(struct mutex, pthread_mutex_t);
static_assert(offsetof(struct mutex, kind) == offsetof(pthread_mutex_t, __data.__kind),
	      "kind must be where glibc's static initialisers store it");

/* Return @mutex as a struct mutex, or nullptr if glibc implements it. */
static inline struct mutex *get_preload_mutex(pthread_mutex_t *mutex)
{
	constexpr int known_bits = KIND_TYPE_MASK | KIND_SHARED | KIND_ROBUST;

	if (unlikely(mutex->__data.__kind & ~known_bits) || !is_aligned(mutex))
		return nullptr;
	return (struct mutex *)mutex;
}

static bool has_type(const struct mutex *m, int type)
{
	return (m->kind & KIND_TYPE_MASK) == type;
}

static bool checks_owner(const struct mutex *m)
{
	return has_type(m, PTHREAD_MUTEX_RECURSIVE) || has_type(m, PTHREAD_MUTEX_ERRORCHECK);
}

int preload_pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attr)
{
	int type = PTHREAD_MUTEX_DEFAULT, protocol = PTHREAD_PRIO_NONE, robust = 0, shared = 0;

	if (attr) {
		pthread_mutexattr_gettype(attr, &type);
		pthread_mutexattr_getprotocol(attr, &protocol);
		pthread_mutexattr_getrobust(attr, &robust);
		pthread_mutexattr_getpshared(attr, &shared);
	}
	if (protocol != PTHREAD_PRIO_NONE || !is_aligned(mutex))
		return GLIBC(pthread_mutex_init)(mutex, attr);

	*mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	mutex->__data.__kind = type | (robust ? KIND_ROBUST : 0) | (shared ? KIND_SHARED : 0);
	return 0;
}

int preload_pthread_mutex_destroy(pthread_mutex_t *mutex)
{
	struct mutex *m = get_preload_mutex(mutex);

	if (!m)
		return GLIBC(pthread_mutex_destroy)(mutex);
	if (!(m->kind & KIND_ROBUST) && load_relaxed(&m->object.owner))
		return EBUSY;
	m->kind = KIND_DESTROYED;
	return 0;
}

static bool can_replace_dead_owner(const struct mutex *m)
{
	return (m->kind & KIND_ROBUST) || (release_on_death && (m->kind & KIND_SHARED));
}

static int replace_dead_owner(struct mutex *m, aqs_thread_t dead_owner)
{
	if (!can_replace_dead_owner(m))
		return HOLDER_DIED;
	if (!replace_owner(&m->object, dead_owner))
		return EBUSY;

	m->extra_holds = 0;
	if (!(m->kind & KIND_ROBUST)) {
		__atomic_fetch_add(&m->released_count, 1, __ATOMIC_SEQ_CST);
		report_release(&m->object, AQS_TYPE_MUTEX);
		return 0;
	}
	if (m->robust_state == CONSISTENT)
		store_relaxed(&m->robust_state, INCONSISTENT);
	if (m->robust_state == INCONSISTENT)
		aqs_count_recovery(m, AQS_TYPE_MUTEX);
	return 0;
}

static int try_lock_mutex(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct mutex *m = (struct mutex *)aqs_get_object(op);
	aqs_thread_t dead_owner = find_dead_owner(&m->object, try_flags);

	return dead_owner ? replace_dead_owner(m, dead_owner) :
			    try_own_free_lock(&m->object, try_flags);
}

static struct aqs_operation make_lock_operation(struct mutex *m)
{
	return (struct aqs_operation){
		.try_acquire = try_lock_mutex,
		.wait.predicate = { .object = to_address(m), .type = AQS_TYPE_MUTEX },
		.wait.flags = AQS_WAIT_LEASE,
	};
}

/* Returns the result of a call that has just acquired @m. */
static inline int check_robust_state(struct mutex *m)
{
	if (likely(m->robust_state == CONSISTENT))
		return 0;
	if (m->robust_state == INCONSISTENT)
		return EOWNERDEAD;
	aqs_release_lock(&m->object);
	return ENOTRECOVERABLE;
}

static noinline int lock_mutex_slow(struct mutex *m, struct aqs_timeout timeout)
{
	struct aqs_operation op;
	int rc;

	if (timeout.mode != TIMEOUT_MODE_TRY)
		aqs_internal_handle_collision(&m->object);
	op = make_lock_operation(m);
	if (timeout.mode == TIMEOUT_MODE_TRY && aqs_has_live_owner(&m->object))
		rc = EBUSY;
	else
		rc = acquire_lock(&op, timeout);
	if (!rc)
		return check_robust_state(m);
	return load_relaxed(&m->robust_state) == UNRECOVERABLE ? ENOTRECOVERABLE : rc;
}

static int reenter_mutex(struct mutex *m, struct aqs_timeout timeout)
{
	if (has_type(m, PTHREAD_MUTEX_ERRORCHECK))
		return timeout.mode == TIMEOUT_MODE_TRY ? EBUSY : EDEADLK;
	if (m->extra_holds == UINT32_MAX - 1)
		return EAGAIN;
	m->extra_holds++;
	return 0;
}

AQS_INLINE int lock_mutex(struct mutex *m, struct aqs_timeout timeout)
{
	if (unlikely(checks_owner(m)) && aqs_is_lock_owner(&m->object))
		return reenter_mutex(m, timeout);
	if (timeout.mode == TIMEOUT_MODE_TRY && load_relaxed(&m->object.owner) &&
	    !can_replace_dead_owner(m))
		return EBUSY;
	if (likely(aqs_acquire_lock_fast(&m->object, AQS_SLOWPATH_MASK(0))))
		return check_robust_state(m);
	return lock_mutex_slow(m, timeout);
}

int preload_pthread_mutex_lock(pthread_mutex_t *mutex)
{
	struct mutex *m = get_preload_mutex(mutex);

	return m ? lock_mutex(m, NO_TIMEOUT) : GLIBC(pthread_mutex_lock)(mutex);
}

int preload_pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	struct mutex *m = get_preload_mutex(mutex);

	return m ? lock_mutex(m, TRY_TIMEOUT) : GLIBC(pthread_mutex_trylock)(mutex);
}

int preload_pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
				    const struct timespec *deadline)
{
	struct mutex *m = get_preload_mutex(mutex);

	if (!m)
		return GLIBC(pthread_mutex_clocklock)(mutex, clock, deadline);
	return is_supported_clock(clock) ? lock_mutex(m, make_timeout(clock, deadline)) : EINVAL;
}

int preload_pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
	return preload_pthread_mutex_clocklock(mutex, CLOCK_REALTIME, deadline);
}

/*
 * POSIX leaves it undefined to unlock a normal mutex that the caller does not hold, but glibc
 * unlocks it.  Fibers rely on that, and so do supervisors that clean up after a dead process.
 */
static noinline int unlock_as_non_owner(struct mutex *m)
{
	aqs_thread_t owner = load_seq_cst(&m->object.owner);
	unsigned int released_count = load_seq_cst(&m->released_count);

	if (checks_owner(m) || (m->kind & KIND_ROBUST))
		return EPERM;
	while (released_count)
		if (cmpxchg_seq_cst(&m->released_count, &released_count, released_count - 1))
			return 0;
	if (owner)
		revoke_owner(&m->object, owner);
	return 0;
}

int preload_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	struct mutex *m = get_preload_mutex(mutex);

	if (!m)
		return GLIBC(pthread_mutex_unlock)(mutex);
	if (unlikely(!aqs_is_lock_owner(&m->object)))
		return unlock_as_non_owner(m);
	if (unlikely(m->extra_holds)) {
		m->extra_holds--;
		return 0;
	}
	if (unlikely(m->robust_state == INCONSISTENT))
		store_relaxed(&m->robust_state, UNRECOVERABLE);
	return aqs_release_lock(&m->object);
}

int preload_pthread_mutex_consistent(pthread_mutex_t *mutex)
{
	struct mutex *m = get_preload_mutex(mutex);

	if (!m)
		return GLIBC(pthread_mutex_consistent)(mutex);
	if (!aqs_is_lock_owner(&m->object) || m->robust_state != INCONSISTENT)
		return EINVAL;
	store_relaxed(&m->robust_state, CONSISTENT);
	return 0;
}

/* Returns whether glibc would take @mutex for its own, and so corrupt it. */
bool is_private_preload_mutex(pthread_mutex_t *mutex)
{
	return get_preload_mutex(mutex) && !(mutex->__data.__kind & KIND_SHARED);
}

/*
 * Wait on @cond with @mutex released.  Returns EINTR after an interrupt.  Returns EAGAIN without
 * waiting if the module cannot run the wait, or if unlocking would do more or less than release.
 */
int wait_with_mutex(aqs_cond_t *cond, pthread_mutex_t *mutex, struct aqs_timeout timeout)
{
	struct mutex *m = get_preload_mutex(mutex);
	struct aqs_operation op = make_lock_operation(m);
	bool released;
	int rc;

	if (!m || !aqs_is_lock_owner(&m->object) || m->extra_holds || m->robust_state != CONSISTENT)
		return EAGAIN;
	rc = aqs_wait_and_reacquire(&op, cond, timeout, &released);
	if (!released)
		return EAGAIN;
	if (!aqs_is_lock_owner(&m->object))
		return lock_mutex_slow(m, NO_TIMEOUT);
	return check_robust_state(m) ?: rc == ETIMEDOUT || rc == EINTR ? rc : 0;
}
