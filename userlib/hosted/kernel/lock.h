/* SPDX-License-Identifier: GPL-2.0-only */
/* Mutexes and spinlocks.  A user-space thread can be preempted anywhere, so both kinds sleep. */
#ifndef AQS_HOSTED_LOCK_H
#define AQS_HOSTED_LOCK_H

#include "atomic.h"

enum : u32 {
	MUTEX_FREE,
	MUTEX_HELD,
	MUTEX_CONTENDED,
};

struct mutex {
	u32 state;
};

typedef struct mutex spinlock_t;

void aqs_port_lock_contended(struct mutex *mutex);
void aqs_port_wake_futex(u32 *word);

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#endif
}

static inline void mutex_init(struct mutex *mutex)
{
	mutex->state = MUTEX_FREE;
}

static inline void mutex_lock(struct mutex *mutex)
{
	if (cmpxchg(&mutex->state, MUTEX_FREE, MUTEX_HELD) != MUTEX_FREE)
		aqs_port_lock_contended(mutex);
}

static inline int mutex_lock_killable(struct mutex *mutex)
{
	mutex_lock(mutex);
	return 0;
}

static inline void mutex_unlock(struct mutex *mutex)
{
	if (xchg(&mutex->state, MUTEX_FREE) == MUTEX_CONTENDED)
		aqs_port_wake_futex(&mutex->state);
}

#define SINGLE_DEPTH_NESTING			    1
#define mutex_lock_nested(mutex, subclass)	    ((void)(subclass), mutex_lock(mutex))
#define mutex_lock_killable_nested(mutex, subclass) ((void)(subclass), mutex_lock_killable(mutex))
#define lockdep_assert_held(lock)		    ((void)(lock))

#define DEFINE_SPINLOCK(name) spinlock_t name
#define spin_lock_init	      mutex_init
#define spin_lock	      mutex_lock
#define spin_unlock	      mutex_unlock

#define DEFINE_RAW_SPINLOCK		    DEFINE_SPINLOCK
#define raw_spin_lock_irq		    spin_lock
#define raw_spin_unlock_irq		    spin_unlock
#define spin_lock_irqsave(lock, flags)	    ((flags) = 0, spin_lock(lock))
#define raw_spin_lock_irqsave		    spin_lock_irqsave
#define raw_spin_unlock_irqrestore	    spin_unlock_irqrestore
#define spin_unlock_irqrestore(lock, flags) ((void)(flags), spin_unlock(lock))

static inline bool refcount_dec_and_lock(refcount_t *refs, spinlock_t *lock)
{
	if (refcount_add_unless(refs, -1, 1))
		return false;
	spin_lock(lock);
	if (refcount_dec_and_test(refs))
		return true;
	spin_unlock(lock);
	return false;
}

#endif /* AQS_HOSTED_LOCK_H */
