/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The loops in which the cost of an indirect call would distort the result.
 * DEFINE_IMPLEMENTATION() compiles them once per implementation, so that they call its library
 * directly, as a program would.
 */
#ifndef BENCH_LOOPS_H
#define BENCH_LOOPS_H

#include <errno.h>

#include "monitor.h"

/* NOLINTBEGIN(clang-analyzer-core.CallAndMessage): unused loops call null operations. */

constexpr int SOLO_BATCH = 256;

/* Acquire and release in a tight loop, in shared mode if the implementation has one. */
static __always_inline void solo_loop(const struct implementation *impl, struct worker *worker)
{
	void *object = worker->run->state;

	while (!is_stopping(worker->run)) {
		for (int i = 0; i < SOLO_BATCH; i++) {
			MUST_SUCCEED(impl->acquire_shared ? impl->acquire_shared(object) :
							    impl->acquire(object));
			MUST_SUCCEED(impl->release_shared ? impl->release_shared(object) :
							    impl->release(object));
		}
		count_ops(worker, SOLO_BATCH);
	}
}

static __always_inline void repeat_tries(struct worker *worker, int (*try_acquire)(void *object),
					 int (*release)(void *object))
{
	const int expected = worker->run->bench_case->tries_fail ? EBUSY : 0;
	void *object = worker->run->state;

	while (!is_stopping(worker->run)) {
		for (int i = 0; i < SOLO_BATCH; i++) {
			int result = try_acquire(object);

			if (result != expected)
				fail_sample("a try returned %d, expected %d", result, expected);
			if (!result)
				MUST_SUCCEED(release(object));
		}
		count_ops(worker, SOLO_BATCH);
	}
}

/* Try to acquire in a tight loop, in shared mode if the case has reads. */
static __always_inline void attempt_loop(const struct implementation *impl, struct worker *worker)
{
	if (impl->try_acquire_shared && worker->run->bench_case->reads_ppm)
		repeat_tries(worker, impl->try_acquire_shared, impl->release_shared);
	else if (impl->try_acquire)
		repeat_tries(worker, impl->try_acquire, impl->release);
}

/* A slot is a counter word, which is odd during a write, followed by the lock that protects it. */
static inline size_t get_slot_words(const struct implementation *impl)
{
	return 1 + (impl->size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static __always_inline void write_slot(const struct implementation *impl, struct worker *worker,
				       uint64_t *slot, unsigned int hold)
{
	uint64_t begin = wait_begin(worker), value;

	MUST_SUCCEED(impl->acquire(slot + 1));
	wait_end(worker, begin);
	value = load_relaxed(slot);
	store_relaxed(slot, value + 1);
	if (hold)
		spin_for(hold);
	store_relaxed(slot, value + 2);
	MUST_SUCCEED(impl->release(slot + 1));
	worker->check_value += 2;
}

static __always_inline void read_slot(const struct implementation *impl, struct worker *worker,
				      uint64_t *slot, unsigned int hold)
{
	uint64_t begin = wait_begin(worker), value;

	MUST_SUCCEED(impl->acquire_shared(slot + 1));
	wait_end(worker, begin);
	value = load_relaxed(slot);
	if (hold)
		spin_for(hold);
	if (value % 2 || value != load_relaxed(slot))
		fail_sample("a reader saw a write in progress");
	MUST_SUCCEED(impl->release_shared(slot + 1));
}

static __always_inline void contend_loop(const struct implementation *impl, struct worker *worker)
{
	const struct run *run = worker->run;
	const unsigned int locks = run->bench_case->locks, reads_ppm = run->bench_case->reads_ppm;
	const unsigned int hold = run->hold, gap = run->gap;

	while (!is_stopping(run)) {
		uint64_t *slot = (uint64_t *)run->state;

		if (locks)
			slot += random_below(&worker->random, locks) * get_slot_words(impl);
		if (impl->acquire_shared && random_below(&worker->random, MILLION) < reads_ppm)
			read_slot(impl, worker, slot, hold);
		else
			write_slot(impl, worker, slot, hold);
		count_ops(worker, 1);
		/* With equal gaps, the workers could synchronize and never contend. */
		if (gap)
			spin_for(random_below(&worker->random, 2 * gap + 1));
	}
}

/* Acquire all locks for reading, and then release them.  An operation is one hold of one lock. */
static __always_inline void read_all_loop(const struct implementation *impl, struct worker *worker)
{
	const struct run *run = worker->run;
	const ptrdiff_t locks = run->bench_case->locks, words = get_slot_words(impl);
	const ptrdiff_t step = run->bench_case->fifo_release ? words : -words;
	uint64_t *first_acquired = (uint64_t *)run->state + 1;
	uint64_t *first_released = first_acquired + (step > 0 ? 0 : (locks - 1) * words);

	while (impl->acquire_shared && !is_stopping(run)) {
		for (ptrdiff_t i = 0; i < locks; i++)
			MUST_SUCCEED(impl->acquire_shared(first_acquired + i * words));
		for (ptrdiff_t i = 0; i < locks; i++)
			MUST_SUCCEED(impl->release_shared(first_released + i * step));
		count_ops(worker, locks);
	}
}

/*
 * Acquire two mutexes as std::lock() does: lock one and try the other, and if that fails, unlock
 * and start again with the other.  Odd and even workers start with different mutexes.
 */
static __always_inline void lock_pair_loop(const struct implementation *impl, struct worker *worker)
{
	const struct run *run = worker->run;
	uint64_t *const slots[] = { (uint64_t *)run->state,
				    (uint64_t *)run->state + get_slot_words(impl) };

	while (impl->try_acquire && !impl->acquire_shared && !is_stopping(run)) {
		uint64_t begin = wait_begin(worker);

		for (unsigned int first = worker->id % 2;; first ^= 1) {
			int result;

			MUST_SUCCEED(impl->acquire(slots[first] + 1));
			result = impl->try_acquire(slots[first ^ 1] + 1);
			if (result != EBUSY) {
				MUST_SUCCEED(result);
				break;
			}
			MUST_SUCCEED(impl->release(slots[first] + 1));
		}
		wait_end(worker, begin);
		store_relaxed(slots[0], load_relaxed(slots[0]) + 2);
		store_relaxed(slots[1], load_relaxed(slots[1]) + 2);
		MUST_SUCCEED(impl->release(slots[1] + 1));
		MUST_SUCCEED(impl->release(slots[0] + 1));
		worker->check_value += 4;
		count_ops(worker, 1);
	}
}

constexpr unsigned int QUEUE_CAPACITY = 128;
constexpr unsigned int MAX_PRODUCERS = 32;
/* An item is serial * MAX_PRODUCERS + the producer's index.  ITEM_END stops a consumer. */
enum : uint64_t {
	ITEM_END
};

enum {
	NOT_EMPTY,
	NOT_FULL
};

struct ring {
	struct monitor monitor;
	unsigned int head, tail;
	uint64_t items[QUEUE_CAPACITY];
};

struct channel {
	union {
		struct ring ring;
		uint64_t queue[4 * QUEUE_CAPACITY];
	};
	unsigned int finished_producers __cache_aligned;
};

static inline bool ring_has_space(void *arg)
{
	const struct ring *ring = (const struct ring *)arg;

	return ring->tail - ring->head < QUEUE_CAPACITY;
}

static inline bool ring_has_items(void *arg)
{
	const struct ring *ring = (const struct ring *)arg;

	return ring->tail != ring->head;
}

static __always_inline void channel_put(const struct implementation *impl, struct channel *channel,
					uint64_t item)
{
	struct ring *ring = &channel->ring;

	if (impl->put) {
		MUST_SUCCEED(impl->put(channel->queue, &item));
		return;
	}
	monitor_enter(impl, &ring->monitor);
	monitor_await(impl, &ring->monitor, NOT_FULL, ring_has_space, ring);
	ring->items[ring->tail++ % QUEUE_CAPACITY] = item;
	monitor_leave(impl, &ring->monitor, NOT_EMPTY, impl->signal);
}

static __always_inline uint64_t channel_take(const struct implementation *impl,
					     struct channel *channel)
{
	struct ring *ring = &channel->ring;
	uint64_t item;

	if (impl->put) {
		MUST_SUCCEED(impl->take(channel->queue, &item));
		return item;
	}
	monitor_enter(impl, &ring->monitor);
	monitor_await(impl, &ring->monitor, NOT_EMPTY, ring_has_items, ring);
	item = ring->items[ring->head++ % QUEUE_CAPACITY];
	monitor_leave(impl, &ring->monitor, NOT_FULL, impl->signal);
	return item;
}

static __always_inline void produce_items(const struct implementation *impl, struct worker *worker,
					  struct channel *channel, bool counts_ops)
{
	const unsigned int pair_count = worker->run->bench_case->workers / 2;

	for (uint64_t serial = 1; !is_stopping(worker->run); serial++) {
		uint64_t item = serial * MAX_PRODUCERS + worker->id / 2, begin = wait_begin(worker);

		channel_put(impl, channel, item);
		wait_end(worker, begin);
		worker->check_value += item;
		if (counts_ops)
			count_ops(worker, 1);
	}
	if (__atomic_add_fetch(&channel->finished_producers, 1, __ATOMIC_ACQ_REL) == pair_count)
		for (unsigned int i = 0; i < pair_count; i++)
			channel_put(impl, channel, ITEM_END);
}

static __always_inline void consume_items(const struct implementation *impl, struct worker *worker,
					  struct channel *channel, bool counts_ops)
{
	uint64_t last[MAX_PRODUCERS] = {};

	for (;;) {
		uint64_t begin = wait_begin(worker), item = channel_take(impl, channel);

		if (item == ITEM_END)
			return;
		wait_end(worker, begin);
		if (item <= last[item % MAX_PRODUCERS])
			fail_sample("a producer's items were taken out of order");
		last[item % MAX_PRODUCERS] = item;
		worker->check_value -= item;
		if (counts_ops)
			count_ops(worker, 1);
	}
}

static __always_inline void transfer_loop(const struct implementation *impl, struct worker *worker)
{
	if (worker->auxiliary)
		produce_items(impl, worker, (struct channel *)worker->run->state, false);
	else
		consume_items(impl, worker, (struct channel *)worker->run->state, true);
}

/* NOLINTEND(clang-analyzer-core.CallAndMessage) */

/* Under QEMU a jump across pages costs as much as a call, so each loop is page-aligned. */
#define DEFINE_LOOP(id, loop)                                                         \
	__attribute__((aligned(4096))) static void id##_##loop(struct worker *worker) \
	{                                                                             \
		loop##_loop(&(id), worker);                                           \
	}

#define DEFINE_IMPLEMENTATION(id, ...)                                  \
	DEFINE_LOOP(id, solo)                                           \
	DEFINE_LOOP(id, contend)                                        \
	DEFINE_LOOP(id, transfer)                                       \
	DEFINE_LOOP(id, attempt)                                        \
	DEFINE_LOOP(id, read_all)                                       \
	DEFINE_LOOP(id, lock_pair)                                      \
	const struct implementation id = { .solo = id##_solo,           \
					   .contend = id##_contend,     \
					   .transfer = id##_transfer,   \
					   .attempt = id##_attempt,     \
					   .read_all = id##_read_all,   \
					   .lock_pair = id##_lock_pair, \
					   __VA_ARGS__ }

#endif /* BENCH_LOOPS_H */
