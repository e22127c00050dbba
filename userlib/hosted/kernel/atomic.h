/* SPDX-License-Identifier: GPL-2.0-only */
/* Atomic accesses, barriers, reference counts and bit operations. */
#ifndef AQS_HOSTED_ATOMIC_H
#define AQS_HOSTED_ATOMIC_H

#include "base.h"

#define barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define smp_mb()  __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define smp_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE)

/* The kernel orders a dependent load after this one, for which C offers only acquire order. */
#define READ_ONCE(x)		__atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define WRITE_ONCE(x, value)	__atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define smp_load_acquire(p)	__atomic_load_n(p, __ATOMIC_ACQUIRE)
#define smp_store_release(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
#define xchg(p, value)		__atomic_exchange_n(p, value, __ATOMIC_SEQ_CST)
#define cmpxchg(p, old, value)	__sync_val_compare_and_swap(p, old, value)

#define smp_store_mb(x, value)        \
	do {                          \
		WRITE_ONCE(x, value); \
		smp_mb();             \
	} while (0)

#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreReadsBegin(const char *file, int line);
void AnnotateIgnoreReadsEnd(const char *file, int line);

#define data_race(expression)                                 \
	({                                                    \
		AnnotateIgnoreReadsBegin(__FILE__, __LINE__); \
		auto racy_value_ = (expression);              \
		AnnotateIgnoreReadsEnd(__FILE__, __LINE__);   \
		racy_value_;                                  \
	})
#else
#define data_race(expression) (expression)
#endif

#define try_cmpxchg(p, old, value) \
	__atomic_compare_exchange_n(p, old, value, false, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)

typedef struct {
	int count;
} atomic_t, refcount_t;

#define atomic_read(atomic) READ_ONCE((atomic)->count)
#define atomic_add(delta, atomic) \
	((void)__atomic_fetch_add(&(atomic)->count, delta, __ATOMIC_ACQ_REL))

#define atomic_inc(atomic) atomic_add(1, atomic)
#define atomic_dec(atomic) atomic_add(-1, atomic)

static inline void refcount_set(refcount_t *refs, int count)
{
	WRITE_ONCE(refs->count, count);
}

static inline void refcount_inc(refcount_t *refs)
{
	__atomic_fetch_add(&refs->count, 1, __ATOMIC_RELAXED);
}

static inline bool refcount_dec_and_test(refcount_t *refs)
{
	return !__atomic_sub_fetch(&refs->count, 1, __ATOMIC_ACQ_REL);
}

/* Adds @delta and returns true, unless the count is @excluded_count. */
static inline bool refcount_add_unless(refcount_t *refs, int delta, int excluded_count)
{
	int count = READ_ONCE(refs->count);

	while (count != excluded_count)
		if (__atomic_compare_exchange_n(&refs->count, &count, count + delta, false,
						__ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
			return true;
	return false;
}

static inline bool refcount_inc_not_zero(refcount_t *refs)
{
	return refcount_add_unless(refs, 1, 0);
}

#define DECLARE_BITMAP(name, bit_count) unsigned long name[DIV_ROUND_UP(bit_count, LONG_WIDTH)]

static inline void set_bit(unsigned int index, unsigned long *bitmap)
{
	__atomic_fetch_or(&bitmap[index / LONG_WIDTH], BIT(index % LONG_WIDTH), __ATOMIC_SEQ_CST);
}

static inline bool test_and_clear_bit(unsigned int index, unsigned long *bitmap)
{
	unsigned long mask = BIT(index % LONG_WIDTH);

	return __atomic_fetch_and(&bitmap[index / LONG_WIDTH], ~mask, __ATOMIC_SEQ_CST) & mask;
}

#endif /* AQS_HOSTED_ATOMIC_H */
