// SPDX-License-Identifier: GPL-2.0-only
/*
 * A second preload, which wraps system calls under a mutex as device and socket emulators do.  It also
 * wraps pthread_cond_signal(), finding the next definition by its version, and reports that once.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

#define DEFINE_WRAPPER(name)                                                             \
	long wrap_##name(long a, long b, long c, long d, long e, long f) __asm__(#name); \
	long wrap_##name(long a, long b, long c, long d, long e, long f)                 \
	{                                                                                \
		pthread_mutex_lock(&table_lock);                                         \
		typeof(wrap_##name) *next = dlsym(RTLD_NEXT, #name);                     \
		pthread_mutex_unlock(&table_lock);                                       \
		return next(a, b, c, d, e, f);                                           \
	}

DEFINE_WRAPPER(clock_gettime)
DEFINE_WRAPPER(fstat)
DEFINE_WRAPPER(ioctl)
DEFINE_WRAPPER(mmap)
DEFINE_WRAPPER(open)

int pthread_cond_signal(pthread_cond_t *cond)
{
	static atomic_flag has_reported;
	int (*next)(pthread_cond_t *cond) = dlvsym(RTLD_NEXT, "pthread_cond_signal", "GLIBC_2.3.2");

	if (!atomic_flag_test_and_set(&has_reported))
		puts("wrapped");
	return next(cond);
}
