// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scenarios for units that one thread produces and another consumes: condition signals, permits,
 * queue items and free queue capacity.  No unit may stay available while a consumer waits for it,
 * and none may be duplicated or lost.
 */
#include "scenario.h"

static constexpr int CAPACITY = 4;

/* Indices into shared->counters. */
enum {
	PRODUCED_COUNT,
	CONSUMED_COUNT,
	TOKEN_COUNT, /* a condition's available tokens, or the next item number of a queue */
	TAKEN_MASK   /* a bit for each item that has left a queue */
};

struct channel_ops {
	const struct type *type;
	void (*init)(unsigned int flags);
	int (*produce)(int count);
	int (*consume)(bool interruptible);
	int (*count_available)(void);
};

/*
 * The change that the tracee's operation makes to the number of available units.  If the tracee is
 * killed, the change may have been made without being counted.
 */
static int indeterminate_delta;

static const struct channel_ops *get_ops(void)
{
	return suite->ops;
}

static int produce_units(int count)
{
	MUST(!get_ops()->produce(count));
	shared->counters[PRODUCED_COUNT] += count;
	return 0;
}

static int produce_one(void)
{
	return produce_units(1);
}

static int produce_two(void)
{
	return produce_units(2);
}

static int consume_one(void)
{
	MUST(!get_ops()->consume(false));
	shared->counters[CONSUMED_COUNT]++;
	return 0;
}

static int consume_interruptibly(void)
{
	int rc = get_ops()->consume(true);

	shared->counters[CONSUMED_COUNT] += !rc;
	return rc == EINTR ? 0 : rc;
}

static bool are_consumers_done(void)
{
	return tracee_has_exited() && actor_is_done(B) && actor_is_done(C);
}

/* Produce each unit only after the last one is consumed, so that a lost wake-up causes a hang. */
static void feed_remaining_consumers(void)
{
	for (;;) {
		MUST(!wait_for_result(A));
		tracee_resume();
		RESUME_UNTIL(are_consumers_done() || !get_ops()->count_available());
		if (are_consumers_done())
			return;
		start_call(A, produce_one);
	}
}

static void run_producer_scenario(int count, bool has_waiters)
{
	indeterminate_delta = count;
	tracee_start(nullptr, count == 1 ? produce_one : produce_two);
	if (!has_waiters)
		tracee_run_to_end();
	start_call(B, consume_one);
	start_call(C, consume_one);
	tracee_run_to_end();
	RESUME_UNTIL(tracee_has_exited());
	feed_remaining_consumers();
}

static void produce_without_waiters(void)
{
	run_producer_scenario(2, false);
}

static void produce_for_one_of_two_waiters(void)
{
	run_producer_scenario(1, true);
}

static void produce_for_both_waiters(void)
{
	run_producer_scenario(2, true);
}

static void start_consumer(int (*operation)(void))
{
	indeterminate_delta = -1;
	tracee_start(nullptr, operation);
	tracee_run_until_blocked();
}

static void consume_without_waiting(void)
{
	start_call(A, produce_one);
	start_consumer(consume_one);
	start_call(B, consume_one);
	start_call(C, consume_one);
	feed_remaining_consumers();
}

static void consume_as_head(void)
{
	start_consumer(consume_one);
	start_call(B, consume_one);
	start_call(A, produce_one);
	tracee_run_until_blocked();
	start_call(C, consume_one);
	feed_remaining_consumers();
}

static void consume_behind_head(void)
{
	start_call(B, consume_one);
	start_consumer(consume_one);
	start_call(C, consume_one);
	start_call(A, produce_two);
	actor_is_blocked(B);
	tracee_run_until_blocked();
	feed_remaining_consumers();
}

static void cancel_wait(void)
{
	start_consumer(consume_interruptibly);
	start_call(B, consume_one);
	tracee_interrupt();
	tracee_run_to_end();
	start_call(A, produce_one);
	start_call(C, consume_one);
	feed_remaining_consumers();
}

static const struct scenario scenarios[] = {
	SCENARIO(produce_without_waiters),
	SCENARIO(produce_for_one_of_two_waiters),
	SCENARIO(produce_for_both_waiters),
	SCENARIO(consume_without_waiting),
	SCENARIO(consume_as_head),
	SCENARIO(consume_behind_head),
	SCENARIO(cancel_wait),
	{},
};

static const struct scenario producer_scenarios[] = { SCENARIO(produce_without_waiters),
						      SCENARIO(produce_for_both_waiters),
						      {} };

static void set_up(unsigned int flags)
{
	get_ops()->init(flags);
}

static void tear_down(void)
{
	int surplus = get_ops()->count_available() - shared->counters[PRODUCED_COUNT] +
		      shared->counters[CONSUMED_COUNT];
	unsigned int waiter_count = 1;

	MUST(!surplus || (shared->checker.death_count && surplus == indeterminate_delta));
	MUST(!get_ops()->type->count_waiters(shared->object, &waiter_count) && !waiter_count);
	MUST(!aqs_cond_waiters(&shared->cond, &waiter_count) && !waiter_count);
}

#define CHANNEL_SUITE(name, scenarios, ...)                                     \
	const struct suite suite_##name = { scenarios, set_up, tear_down, true, \
					    &(const struct channel_ops){ __VA_ARGS__ } }

/* Conditions */

static void init_cond_lock(unsigned int flags)
{
	MUST(!get_ops()->type->init(shared->object, flags));
}

static void enter_cond_lock(int rc)
{
	MUST(AQS_HELD(rc) && checker_add_weight(&shared->checker, current_slot, 1) == 1);
	MUST(!rc ||
	     (shared->checker.death_count && !get_ops()->type->mark_consistent(shared->object)));
}

static int release_cond_lock(void)
{
	checker_remove_weight(&shared->checker, current_slot);
	return get_ops()->type->release(shared->object);
}

static int produce_tokens(int count)
{
	enter_cond_lock(get_ops()->type->acquire(shared->object));
	shared->counters[TOKEN_COUNT] += count;
	return (count == 1 ? aqs_cond_signal : aqs_cond_broadcast)(&shared->cond) ?:
		       release_cond_lock();
}

static int consume_token(bool interruptible)
{
	const struct type *lock_type = get_ops()->type;
	int rc = 0;

	enter_cond_lock(lock_type->acquire(shared->object));
	while (!shared->counters[TOKEN_COUNT]) {
		if (rc == EINTR)
			return release_cond_lock() ?: EINTR;
		checker_remove_weight(&shared->checker, current_slot);
		rc = interruptible ?
			     lock_type->cond_wait_until(&shared->cond, shared->object, nullptr) :
			     lock_type->cond_wait(&shared->cond, shared->object);
		enter_cond_lock(rc == EINTR ? 0 : rc);
	}
	shared->counters[TOKEN_COUNT]--;
	return release_cond_lock();
}

static int count_tokens(void)
{
	return shared->counters[TOKEN_COUNT];
}

CHANNEL_SUITE(cond, scenarios, &type_mutex, init_cond_lock, produce_tokens, consume_token,
	      count_tokens);
CHANNEL_SUITE(rwlock_cond, scenarios, &type_wrlock, init_cond_lock, produce_tokens, consume_token,
	      count_tokens);
CHANNEL_SUITE(sync_cond, scenarios, &type_slot_lock, init_cond_lock, produce_tokens, consume_token,
	      count_tokens);

/* Semaphores */

static aqs_sem_t *get_sem(void)
{
	return (aqs_sem_t *)shared->object;
}

static void init_sem(unsigned int flags)
{
	MUST(!aqs_sem_init(get_sem(), 0, flags));
}

static int release_permits(int count)
{
	return aqs_sem_release(get_sem(), count);
}

static int acquire_permit(bool interruptible)
{
	return interruptible ? aqs_sem_acquire_until(get_sem(), 1, nullptr) :
			       aqs_sem_acquire(get_sem(), 1);
}

static int count_permits(void)
{
	int32_t available;

	MUST(!aqs_sem_available(get_sem(), &available));
	return available;
}

CHANNEL_SUITE(sem, scenarios, &type_sem, init_sem, release_permits, acquire_permit, count_permits);

/* A wait for more undoable permits than exist fails, so the controller holds one permit. */
static void init_undo_sem(unsigned int flags)
{
	MUST(!aqs_sem_init(get_sem(), 1, flags | AQS_UNDO) && !aqs_sem_acquire(get_sem(), 1));
}

static int add_undo_permits(int count)
{
	return aqs_sem_adjust(get_sem(), count);
}

static int remove_undo_permit(bool interruptible)
{
	return acquire_permit(interruptible)	     ?:
		       aqs_sem_adjust(get_sem(), -1) ?:
						       aqs_sem_release(get_sem(), 1);
}

static int count_undo_permits(void)
{
	return shared->group.object.value - 1;
}

/* Each permit that the controller kept would use up one of its undo records. */
static void tear_down_undo_sem(void)
{
	tear_down();
	MUST(!aqs_sem_release(get_sem(), 1));
}

const struct suite suite_undo_adjust = { producer_scenarios, set_up, tear_down_undo_sem, true,
					 &(const struct channel_ops){
						 &type_undo, init_undo_sem, add_undo_permits,
						 remove_undo_permit, count_undo_permits } };

/* Queues */

struct item {
	int number;
	int checksum;
};

static aqs_queue_t *get_queue(void)
{
	return (aqs_queue_t *)shared->object;
}

static int put_items(int count, bool interruptible)
{
	struct item items[CAPACITY];
	size_t moved_count;
	int rc;

	for (int i = 0; i < count; i++) {
		items[i].number = shared->counters[TOKEN_COUNT]++;
		items[i].checksum = ~items[i].number;
	}
	rc = interruptible ?
		     aqs_queue_put_many_until(get_queue(), items, count, &moved_count, nullptr) :
		     aqs_queue_put_many(get_queue(), items, count, &moved_count);
	MUST(moved_count == (rc ? 0 : count));
	return rc;
}

static void check_item(const struct item *item)
{
	MUST(item->checksum == ~item->number && item->number < shared->counters[TOKEN_COUNT]);
	MUST(!(atomic_fetch_or(&shared->counters[TAKEN_MASK], 1 << item->number) &
	       1 << item->number));
}

static int take_items(int count, bool interruptible)
{
	struct item items[CAPACITY];
	size_t moved_count;
	int rc = interruptible ? aqs_queue_take_many_until(get_queue(), items, count, &moved_count,
							   nullptr) :
				 aqs_queue_take_many(get_queue(), items, count, &moved_count);

	MUST(moved_count == (rc ? 0 : count));
	while (moved_count--)
		check_item(&items[moved_count]);
	return rc;
}

/* Start the head and the tail at the ring's last index, so that a batch of two wraps around. */
static void init_empty_queue(unsigned int flags)
{
	MUST(!aqs_queue_init(get_queue(), CAPACITY, sizeof(struct item), flags));
	MUST(!put_items(CAPACITY - 1, false) && !take_items(CAPACITY - 1, false));
}

static int produce_items(int count)
{
	return put_items(count, false);
}

static int consume_item(bool interruptible)
{
	return take_items(1, interruptible);
}

static int count_items(void)
{
	return aqs_queue_size(get_queue());
}

CHANNEL_SUITE(take, scenarios, &type_take, init_empty_queue, produce_items, consume_item,
	      count_items);

static int consume_item_by_wait_any(bool interruptible)
{
	struct item item;
	struct aqs_choice choice = { .kind = AQS_CHOOSE_TAKE,
				     .object = get_queue(),
				     .data = &item };
	size_t index;
	int rc = interruptible ? aqs_wait_any_until(&choice, 1, &index, nullptr) :
				 aqs_wait_any(&choice, 1, &index);

	if (!rc)
		check_item(&item);
	return rc;
}

static const struct scenario wait_any_scenarios[] = { SCENARIO(produce_for_both_waiters),
						      SCENARIO(consume_as_head),
						      {} };

CHANNEL_SUITE(wait_any, wait_any_scenarios, &type_take, init_empty_queue, produce_items,
	      consume_item_by_wait_any, count_items);

static void init_full_queue(unsigned int flags)
{
	init_empty_queue(flags);
	MUST(!put_items(CAPACITY, false));
}

static int produce_capacity(int count)
{
	return take_items(count, false);
}

static int consume_capacity(bool interruptible)
{
	return put_items(1, interruptible);
}

static int count_free_capacity(void)
{
	return CAPACITY - count_items();
}

CHANNEL_SUITE(put, scenarios, &type_put, init_full_queue, produce_capacity, consume_capacity,
	      count_free_capacity);
