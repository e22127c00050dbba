/* SPDX-License-Identifier: MIT */
/*
 * Atomic operations, each named for its memory order, and hints for the compiler.
 *
 * The shared fields belong to the kernel's ABI and are not _Atomic, so these are built on the
 * compiler's builtins.  Do not weaken a load_seq_cst() that is marked "store-load" to acquire
 * order.  That would break these protocols on a weakly ordered CPU, and no x86 test would notice:
 *
 *   - A reader increments the count and then loads the owner, while a writer stores the owner and
 *     then loads the count.  See aqs_enter_read(), aqs_acquire_lock_fast() and drain_readers().
 *   - A thread stores the value and then loads the wake field, while the module stores the wake
 *     field and then loads the value.  See aqs_publish_value().
 */
#ifndef AQS_ATOMIC_H
#define AQS_ATOMIC_H

/* The library defines the calls that <aqs.h> would wrap in macros for a program. */
#define AQS_LIBRARY

#include <aqs_inline.h>

#define likely(x)   AQS_LIKELY(x)
#define unlikely(x) AQS_UNLIKELY(x)
#define noinline    __attribute__((__noinline__))

#define compiler_barrier()		AQS_COMPILER_BARRIER()
#define load_relaxed(p)			AQS_LOAD_RELAXED(p)
#define load_seq_cst(p)			AQS_LOAD_SEQ_CST(p)
#define store_relaxed(p, v)		AQS_STORE_RELAXED(p, v)
#define store_release(p, v)		AQS_STORE_RELEASE(p, v)
#define exchange_seq_cst(p, v)		__atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
#define set_bits_seq_cst(p, bits)	__atomic_fetch_or(p, bits, __ATOMIC_SEQ_CST)
#define clear_bits_seq_cst(p, bits)	__atomic_fetch_and(p, ~(bits), __ATOMIC_SEQ_CST)
#define cmpxchg_seq_cst(p, expected, v) AQS_CMPXCHG_SEQ_CST(p, expected, v)

/* A load and then an atomic update would otherwise fetch a cache line twice: shared, then owned. */
static inline void prefetch_for_write(const void *address)
{
#ifdef __x86_64__
	__asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
	__builtin_prefetch(address, 1);
#endif
}

#endif /* AQS_ATOMIC_H */
