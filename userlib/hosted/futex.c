// SPDX-License-Identifier: GPL-2.0-only
/* The futex system call, and the slow path of a mutex. */
#include <linux/futex.h>
#include <linux/time_types.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "port.h"

#ifdef SYS_futex_time64
#define FUTEX_TIME64 SYS_futex_time64
#else
#define FUTEX_TIME64 SYS_futex
#endif

/* The module holds its locks for less time than these iterations take. */
constexpr int LOCK_SPIN_COUNT = 100;

static struct __kernel_timespec to_kernel_timespec(ktime_t time)
{
	return (struct __kernel_timespec){ time / NSEC_PER_SEC, time % NSEC_PER_SEC };
}

/*
 * Sleeps while *@word is @value, until @deadline on @clock.  Returns 0 or an errno.  The call always
 * has a timeout, which makes it fail with EINTR even after a handler that has SA_RESTART.
 */
int aqs_port_wait_futex(u32 *word, u32 value, ktime_t deadline, clockid_t clock)
{
	int op = FUTEX_WAIT_BITSET_PRIVATE | (clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
	const struct __kernel_timespec timeout = to_kernel_timespec(deadline);

	return syscall(FUTEX_TIME64, word, op, value, &timeout, nullptr, ~0U) < 0 ? errno : 0;
}

/* The same, but the kernel continues the sleep after a handler that has SA_RESTART. */
int aqs_port_wait_futex_restartable(u32 *word, u32 value, ktime_t deadline, clockid_t clock)
{
	const struct futex_waitv waiter = { value, (uintptr_t)word, FUTEX_32 | FUTEX_PRIVATE_FLAG,
					    0 };
	const struct __kernel_timespec timeout = to_kernel_timespec(deadline);

	return syscall(SYS_futex_waitv, &waiter, 1, 0, &timeout, clock) < 0 ? errno : 0;
}

void aqs_port_wake_futex(u32 *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

void aqs_port_lock_contended(struct mutex *mutex)
{
	for (int i = 0; i < LOCK_SPIN_COUNT; i++) {
		cpu_relax();
		if (READ_ONCE(mutex->state) == MUTEX_FREE &&
		    cmpxchg(&mutex->state, MUTEX_FREE, MUTEX_HELD) == MUTEX_FREE)
			return;
	}
	while (xchg(&mutex->state, MUTEX_CONTENDED) != MUTEX_FREE)
		aqs_port_wait_futex(&mutex->state, MUTEX_CONTENDED, KTIME_MAX, CLOCK_MONOTONIC);
}
