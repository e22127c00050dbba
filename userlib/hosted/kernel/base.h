/* SPDX-License-Identifier: GPL-2.0-only */
/* Integer types, arithmetic, error pointers, and the annotations that have no effect here. */
#ifndef AQS_HOSTED_BASE_H
#define AQS_HOSTED_BASE_H

#include <errno.h>
#include <limits.h>
#include <linux/types.h>
#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The port replaces kmod/compat.h, which selects code for a kernel version. */
#define AQS_COMPAT_H

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __s32 s32;
/* These have the alignment of a 64-bit kernel, which an atomic access needs on i386. */
typedef __u64 u64 __attribute__((aligned(8)));
typedef __s64 s64 __attribute__((aligned(8)));

#define __user
#define __init
#define __ro_after_init
#define __acquire(lock) ((void)(lock))

/* The kernel's internal codes for a system call that a signal has interrupted. */
#define ERESTARTSYS    512
#define ERESTARTNOHAND 514

#define U8_MAX		      UINT8_MAX
#define BIT(n)		      (1UL << (n))
#define BIT_ULL(n)	      (1ULL << (n))
#define ARRAY_SIZE(array)     (sizeof(array) / sizeof(*(array)))
#define IS_ALIGNED(n, unit)   ((n) % (unit) == 0)
#define DIV_ROUND_UP(n, unit) (((n) - 1 + (unit)) / (unit))
#define round_down(n, unit)   ((n) / (unit) * (unit))
#define lower_32_bits(n)      ((u32)(n))

#define check_sub_overflow(a, b, difference) ckd_sub(difference, a, b)
#define array_index_nospec(index, size)	     ((void)(size), (index))

#define container_of(pointer, type, member) \
	((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#define min_t(type, a, b)                          \
	({                                         \
		type min_a_ = (a), min_b_ = (b);   \
		min_a_ < min_b_ ? min_a_ : min_b_; \
	})
#define max_t(type, a, b)                          \
	({                                         \
		type max_a_ = (a), max_b_ = (b);   \
		max_a_ > max_b_ ? max_a_ : max_b_; \
	})
#define min(a, b) min_t(typeof((a) + (b)), a, b)
#define max(a, b) max_t(typeof((a) + (b)), a, b)

#define swap(a, b)                   \
	do {                         \
		auto swapped_ = (a); \
		(a) = (b);           \
		(b) = swapped_;      \
	} while (0)

/* Multiplying by 2^64 divided by the golden ratio mixes every bit into the upper ones. */
static inline u32 hash_64(u64 value, unsigned int bits)
{
	return value * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static inline u32 hash_ptr(const void *pointer, unsigned int bits)
{
	return hash_64((uintptr_t)pointer, bits);
}

static inline void strscpy_pad(char *destination, const char *source, size_t size)
{
	memset(destination, 0, size);
	memcpy(destination, source, strnlen(source, size - 1));
}

u64 aqs_port_get_random(void);
#define get_random_u64() aqs_port_get_random()

static inline void *ERR_PTR(long err)
{
	return (void *)err;
}

static inline long PTR_ERR(const void *pointer)
{
	return (long)pointer;
}

static inline bool IS_ERR(const void *pointer)
{
	return (uintptr_t)pointer >= (uintptr_t)-4095;
}

static inline bool IS_ERR_OR_NULL(const void *pointer)
{
	return !pointer || IS_ERR(pointer);
}

static inline int PTR_ERR_OR_ZERO(const void *pointer)
{
	return IS_ERR(pointer) ? PTR_ERR(pointer) : 0;
}

/* Each tracepoint becomes an empty function. */
#define TP_PROTO(...) (__VA_ARGS__)
#define TRACE_DEFINE_ENUM(...)
#define DECLARE_EVENT_CLASS(...) struct aqs_waiter
#define TRACE_EVENT(name, parameters, ...)         \
	static inline void trace_##name parameters \
	{                                          \
	}                                          \
	struct aqs_waiter
#define DEFINE_EVENT(class, ...) TRACE_EVENT(__VA_ARGS__)

#endif /* AQS_HOSTED_BASE_H */
