// SPDX-License-Identifier: GPL-2.0-only
/* Wait queues: WAIT, END_LEASE, RELEASED, WAKE, COUNT, REGISTER_READER, SIGNAL and BROADCAST. */
#include "raw.h"
#include "fixture.h"

FIXTURE(wait)
{
	volatile struct aqs_object *object, *cond;
};

SETUP_WITH_ACTORS(wait)
{
	raw_attach();
	self->object = &NEW(struct aqs_write_lock)->object;
	self->cond = &NEW(struct aqs_write_lock)->object;
}

KIND_VARIANTS(wait, with, nullptr, 0);

#define COUNT_QUEUED(kind) raw_count(self->object, AQS_COUNT_##kind##_WAITERS)

static int wait_for_lock(const volatile void *object, __u32 flags)
{
	return raw_wait(object, AQS_PREDICATE_LOCK, 0, flags);
}

static int wait_for_count(const volatile void *object, int value, __u32 flags)
{
	return raw_wait(object, AQS_PREDICATE_COUNT, value, flags);
}

TEST_F(wait, true_predicate_overrides_deadline_and_interrupt)
{
	thread_page->interrupt = 1;
	ASSERT_OK(RAW(WAIT, wait, .predicate.object = address_of(self->object),
		      .flags = AQS_WAIT_INTERRUPTIBLE));
	ASSERT_EQ(0, self->object->owner);
	ASSERT_EQ(0, self->object->word);
}

TEST_F(wait, waiter_sets_holder_waiter_bit_and_release_wakes_it)
{
	ASSERT_OK(raw_take_ownership(self->object));
	START_BLOCKED(A, wait_for_lock, self->object, 0);
	ASSERT_EQ(AQS_WAITER_BIT(address_of(self->object)), thread_page->waiter_bits);
	ASSERT_EQ(1, COUNT_QUEUED(LOCK));

	self->object->owner = 0;
	ASSERT_BLOCKED(A);
	ASSERT_OK(raw_ioctl(AQS_IOC_RELEASED, self->object));
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(0, thread_page->waiter_bits);
	ASSERT_EQ(0, COUNT_QUEUED(LOCK));
}

TEST_F(wait, holder_death_wakes_head_waiter)
{
	CALL_OK(A, raw_take_ownership, self->object);
	START_BLOCKED(B, wait_for_lock, self->object, 0);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, AQS_WOKE_RECOVER);
}

static int wait_without_recovery(const volatile void *object)
{
	return RAW(WAIT, wait, .predicate.object = address_of(object),
		   .predicate.flags = AQS_PREDICATE_NO_RECOVERY, .deadline = AQS_FOREVER);
}

TEST_F(wait, no_recovery_waits_until_dead_owner_is_cleared)
{
	CALL_OK(A, raw_take_ownership, self->object);
	KILL_ACTOR(A);
	START_BLOCKED(B, wait_without_recovery, self->object);
	self->object->owner = 0;
	ASSERT_OK(raw_ioctl(AQS_IOC_WAKE_LOCK, self->object));
	ASSERT_RETURNS(B, 0);
}

TEST_F(wait, negative_value_blocks_writer_without_read_record)
{
	self->object->value = INT32_MIN + 1;
	START_BLOCKED(A, raw_wait, self->object, AQS_PREDICATE_WRITE, 0, 0);
	self->object->value = INT32_MIN;
	ASSERT_OK(raw_ioctl(AQS_IOC_WAKE_LOCK, self->object));
	ASSERT_RETURNS(A, 0);
}

TEST_F(wait, front_waiter_overtakes_blocked_head)
{
	START_BLOCKED(A, wait_for_count, self->object, 2, 0);
	START_BLOCKED(B, wait_for_count, self->object, 1, AQS_WAIT_FRONT);
	ASSERT_OK(raw_publish(self->object, 1));
	ASSERT_RETURNS(B, 0);
	ASSERT_OK(raw_publish(self->object, 2));
	ASSERT_RETURNS(A, 0);
}

TEST_F(wait, failed_try_resumes_at_queue_head)
{
	START_BLOCKED(A, wait_for_count, self->object, 1, AQS_WAIT_LEASE);
	START_BLOCKED(B, wait_for_count, self->object, 2, 0);
	ASSERT_OK(raw_publish(self->object, 1));
	ASSERT_RETURNS(A, AQS_WOKE_LEASE | AQS_WOKE_OTHERS);
	START_BLOCKED(A, wait_for_count, self->object, 3, AQS_WAIT_LEASE | AQS_WAIT_RESUME);
	ASSERT_BLOCKED(B);
	ASSERT_OK(raw_publish(self->object, 2));
	ASSERT_BLOCKED(A);
	ASSERT_BLOCKED(B);
	ASSERT_EQ(2, COUNT_QUEUED(VALUE));
}

TEST_F(wait, lease_ends_by_ioctl_death_or_expiry)
{
	ASSERT_OK(raw_take_ownership(self->object));
	for (int actor = A; actor <= D; actor++)
		START_BLOCKED(actor, wait_for_lock, self->object, AQS_WAIT_LEASE);
	ASSERT_OK(raw_release_ownership(self->object));
	ASSERT_RETURNS(A, AQS_WOKE_LEASE | AQS_WOKE_OTHERS);
	CALL_OK(A, raw_end_lease, self->object);
	ASSERT_RETURNS(B, AQS_WOKE_LEASE | AQS_WOKE_OTHERS);
	KILL_ACTOR(B);
	ASSERT_RETURNS(C, AQS_WOKE_LEASE | AQS_WOKE_OTHERS);
	ASSERT_RETURNS(D, AQS_WOKE_LEASE | AQS_WOKE_OTHERS);
}

TEST_F(wait, fair_wait_sets_handoff_flag_until_lease_ends)
{
	ASSERT_OK(raw_take_ownership(self->object));
	START_BLOCKED(A, wait_for_lock, self->object, AQS_WAIT_LEASE | AQS_WAIT_FAIR);
	ASSERT_OK(raw_release_ownership(self->object));
	ASSERT_RETURNS(A, AQS_WOKE_LEASE);
	ASSERT_EQ(1, self->object->queued[AQS_LOCK_QUEUE]);
	ASSERT_EQ(0, self->object->queued[AQS_VALUE_QUEUE]);
	CALL_OK(A, raw_end_lease, self->object);
	ASSERT_EQ(0, self->object->word);
}

TEST_F(wait, sole_waiter_gets_lease_only_with_keep_lease)
{
	ASSERT_OK(wait_for_lock(self->object, AQS_WAIT_LEASE));
	ASSERT_RC(AQS_WOKE_LEASE,
		  wait_for_lock(self->object, AQS_WAIT_LEASE | AQS_WAIT_KEEP_LEASE));
}

TEST_F(wait, end_lease_after_release_does_not_write_object)
{
	ASSERT_RC(AQS_WOKE_LEASE, wait_for_lock(self->object, AQS_WAIT_LEASE | AQS_WAIT_FAIR));
	self->object->word = -1;
	ASSERT_OK(RAW(END_LEASE, end_lease, .object = address_of(self->object),
		      .flags = AQS_END_LEASE_RELEASED));
	ASSERT_EQ(UINT64_MAX, self->object->word);
}

TEST_F(wait, immediate_handoff_sets_handoff_flag_without_delay)
{
	START_BLOCKED(A, wait_for_count, self->object, 1, AQS_WAIT_IMMEDIATE_HANDOFF);
	ASSERT_EQ(1, self->object->queued[AQS_VALUE_QUEUE]);
	ASSERT_OK(raw_publish(self->object, 1));
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(0, self->object->queued[AQS_VALUE_QUEUE]);
}

TEST_F(wait, timeout_is_never_early_and_dequeues_waiter)
{
	__s64 deadline = os_get_time_ns(CLOCK_MONOTONIC) + 5 * NS_PER_MS;

	CALL_OK(A, raw_take_ownership, self->object);
	ASSERT_RC(-ETIMEDOUT, RAW(WAIT, wait, .predicate.object = address_of(self->object),
				  .deadline = deadline, .flags = AQS_WAIT_FAIR));
	ASSERT_GE(os_get_time_ns(CLOCK_MONOTONIC), deadline);
	ASSERT_EQ(0, COUNT_QUEUED(LOCK));
	ASSERT_EQ(0, self->object->word);
}

TEST_F(wait, deadline_may_use_clock_realtime)
{
	__s64 deadline = os_get_time_ns(CLOCK_REALTIME) + 5 * NS_PER_MS;

	CALL_OK(A, raw_take_ownership, self->object);
	ASSERT_RC(-ETIMEDOUT, RAW(WAIT, wait, .predicate.object = address_of(self->object),
				  .deadline = deadline, .flags = AQS_WAIT_REALTIME));
	ASSERT_GE(os_get_time_ns(CLOCK_REALTIME), deadline);
}

TEST_F(wait, interrupt_ends_only_interruptible_wait)
{
	START_BLOCKED(A, wait_for_count, self->object, 1, 0);
	START_BLOCKED(B, wait_for_count, self->object, 1, AQS_WAIT_INTERRUPTIBLE);
	ASSERT_OK(raw_ioctl(AQS_IOC_INTERRUPT, &(__u64){ actor_get_id(A) }));
	ASSERT_OK(raw_ioctl(AQS_IOC_INTERRUPT, &(__u64){ actor_get_id(B) }));
	ASSERT_RETURNS(B, -ECANCELED);
	ASSERT_BLOCKED(A);
	ASSERT_EQ(1, COUNT_QUEUED(VALUE));
}

TEST_F(wait, suspended_waiter_is_skipped_and_keeps_queue_position)
{
	START_BLOCKED(A, wait_for_count, self->object, 3, 0);
	START_BLOCKED(B, wait_for_count, self->object, 1, 0);
	START_BLOCKED(C, wait_for_count, self->object, 2, 0);
	ASSERT_OK(raw_publish(self->object, 1));
	ASSERT_BLOCKED(A);
	ASSERT_BLOCKED(B);

	actor_signal(A, SIGUSR2, nullptr);
	ASSERT_RETURNS(A, -EINTR);
	ASSERT_RETURNS(B, 0);
	ASSERT_BLOCKED(C);
	START_BLOCKED(A, wait_for_count, self->object, 3, AQS_WAIT_RESUME);
	ASSERT_OK(raw_publish(self->object, 2));
	ASSERT_BLOCKED(A);
	ASSERT_BLOCKED(C);
	ASSERT_OK(raw_publish(self->object, 3));
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(C, 0);
}

static int time_out_in_slot(const volatile void *object, __u32 slot)
{
	return RAW(WAIT, wait, .slot = slot,
		   .predicate = { .object = address_of(object),
				  .value = 1,
				  .kind = AQS_PREDICATE_COUNT });
}

TEST_F(wait, new_wait_replaces_only_its_own_slot)
{
	START_BLOCKED(A, wait_for_count, self->object, 1, 0);
	actor_signal(A, SIGUSR1, nullptr);
	ASSERT_RETURNS(A, -EINTR);
	for (int slot = AQS_WAIT_SLOTS - 1; slot >= 0; slot--) {
		ASSERT_EQ(1, COUNT_QUEUED(VALUE));
		CALL_EXPECT(A, -ETIMEDOUT, time_out_in_slot, self->cond, slot);
	}
	ASSERT_EQ(0, COUNT_QUEUED(VALUE));
}

TEST_F(wait, count_wait_sets_wake_flag_and_needs_wake_ioctl)
{
	START_BLOCKED(A, wait_for_count, self->object, 2, 0);
	ASSERT_EQ(1, self->object->wake);
	ASSERT_OK(raw_publish(self->object, 1));
	ASSERT_BLOCKED(A);
	ASSERT_EQ(1, self->object->wake);
	self->object->value = 2;
	ASSERT_BLOCKED(A);
	ASSERT_OK(raw_ioctl(AQS_IOC_WAKE, self->object));
	ASSERT_RETURNS(A, 0);
}

static int set_value_without_wake(volatile struct aqs_object *object)
{
	thread_page->held = address_of(object);
	object->value = 1;
	return 0;
}

TEST_F(wait, holder_death_replaces_its_pending_wake)
{
	START_BLOCKED(A, wait_for_count, self->object, 1, 0);
	CALL_OK(B, set_value_without_wake, self->object);
	KILL_ACTOR(B);
	ASSERT_RETURNS(A, 0);
}

TEST_F(wait, consecutive_shared_waiters_wake_together)
{
	START_BLOCKED(A, wait_for_count, self->object, 1, AQS_WAIT_SHARED);
	START_BLOCKED(B, wait_for_count, self->object, 2, AQS_WAIT_SHARED);
	START_BLOCKED(C, wait_for_count, self->object, 1, AQS_WAIT_SHARED);
	START_BLOCKED(D, wait_for_count, self->object, 1, 0);
	ASSERT_OK(raw_publish(self->object, 1));
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(C, 0);
	ASSERT_BLOCKED(B);
	ASSERT_BLOCKED(D);
}

TEST_F(wait, broken_object_satisfies_any_count)
{
	START_BLOCKED(A, wait_for_count, self->object, INT32_MAX, 0);
	self->object->flags = AQS_OBJECT_BROKEN;
	ASSERT_OK(raw_ioctl(AQS_IOC_WAKE, self->object));
	ASSERT_RETURNS(A, 0);
}

TEST_F(wait, base_is_subtracted_modulo_2_to_the_32)
{
	struct aqs_wait wait = {
		.predicate.object = address_of(self->object),
		.predicate.base = address_of(self->cond) - address_of(self->object),
		.predicate.kind = AQS_PREDICATE_COUNT,
		.predicate.value = 2,
	};

	self->cond->value = INT32_MAX;
	self->object->value = INT32_MIN;
	ASSERT_RC(-ETIMEDOUT, raw_ioctl(AQS_IOC_WAIT, &wait));
	self->object->value++;
	ASSERT_OK(raw_ioctl(AQS_IOC_WAIT, &wait));
}

TEST_F(wait, change_predicate_accepts_any_other_value)
{
	self->object->value = 7;
	START_BLOCKED(A, raw_wait, self->object, AQS_PREDICATE_CHANGE, 7, 0);
	ASSERT_OK(raw_publish(self->object, 7));
	ASSERT_BLOCKED(A);
	ASSERT_OK(raw_publish(self->object, 6));
	ASSERT_RETURNS(A, 0);
}

TEST_F(wait, owned_flag_makes_change_predicate_true_while_object_has_owner)
{
	struct aqs_wait wait = { .predicate = { .object = address_of(self->object),
						.kind = AQS_PREDICATE_CHANGE,
						.flags = AQS_PREDICATE_OWNED } };

	ASSERT_RC(-ETIMEDOUT, raw_ioctl(AQS_IOC_WAIT, &wait));
	CALL_OK(A, raw_take_ownership, self->object);
	ASSERT_OK(raw_ioctl(AQS_IOC_WAIT, &wait));
	wait.predicate.flags = 0;
	ASSERT_RC(-ETIMEDOUT, raw_ioctl(AQS_IOC_WAIT, &wait));
}

TEST_F(wait, writer_waits_for_every_live_reader)
{
	self->object->value = 2;
	ASSERT_EQ(0, raw_count(self->object, AQS_COUNT_ANY_READER));
	CALL_OK(A, raw_set_read_record, self->object);
	CALL_OK(B, raw_set_read_record, self->object);
	ASSERT_EQ(1, raw_count(self->object, AQS_COUNT_ANY_READER));
	ASSERT_EQ(1, raw_count(self->object, AQS_COUNT_ANY_READER_FENCED));
	ASSERT_EQ(0, raw_count(self->cond, AQS_COUNT_ANY_READER_FENCED));

	START_BLOCKED(C, raw_wait, self->object, AQS_PREDICATE_WRITE, 0, 0);
	CALL_OK(A, raw_set_read_record, nullptr);
	ASSERT_BLOCKED(C);
	KILL_ACTOR(B);
	ASSERT_RETURNS(C, AQS_WOKE_RECOVER);
	ASSERT_EQ(0, raw_count(self->object, AQS_COUNT_ANY_READER));
}

static int is_reader_registered(void)
{
	return thread_page->reader_registered;
}

TEST_F(wait, holder_scan_unregisters_only_sleeping_threads_without_read_holds)
{
	CALL_OK(A, raw_set_read_record, self->cond);
	CALL_OK(B, raw_set_read_record, self->object);
	CALL_OK(B, raw_set_read_record, nullptr);
	ASSERT_OK(raw_set_read_record(self->object) ?: raw_set_read_record(nullptr));
	CALL_EXPECT(B, 1, is_reader_registered);
	AWAIT(!raw_count(self->object, AQS_COUNT_ANY_READER) && !CALL(B, is_reader_registered));
	CALL_EXPECT(A, 1, is_reader_registered);
	ASSERT_EQ(1, is_reader_registered());

	CALL_OK(B, raw_set_read_record, self->object);
	CALL_EXPECT(B, 1, is_reader_registered);
	ASSERT_EQ(1, raw_count(self->object, AQS_COUNT_ANY_READER));
}

TEST_F(wait, broadcast_batch_shares_one_lease)
{
	for (int i = A; i <= C; i++)
		START_BLOCKED(i, raw_cond_wait, self->object, self->cond, AQS_WAIT_LEASE);
	ASSERT_OK(raw_take_ownership(self->object));
	ASSERT_OK(raw_ioctl(AQS_IOC_BROADCAST, self->cond));
	START_BLOCKED(D, wait_for_lock, self->object, 0);
	ASSERT_EQ(4, COUNT_QUEUED(LOCK));

	ASSERT_OK(raw_release_ownership(self->object));
	ASSERT_RETURNS(A, AQS_WOKE_LEASE | AQS_WOKE_OTHERS);
	ASSERT_RETURNS(B, 0);
	ASSERT_RETURNS(C, 0);
	CALL_OK(A, raw_end_lease, self->object);
	ASSERT_RETURNS(D, 0);
}

TEST_F(wait, permits_belong_to_the_process)
{
	struct aqs_wait wait = {
		.predicate = { address_of(self->object), 2, 0, AQS_PREDICATE_COUNT, 0,
			       AQS_PREDICATE_UNDO },
	};

	self->object->value = 4;
	CALL_OK(A, raw_set_undo_record, self->object, 3);
	ASSERT_EQ(3, raw_count(self->object, AQS_COUNT_PERMITS));
	ASSERT_RC(-ETIMEDOUT, raw_ioctl(AQS_IOC_WAIT, &wait));
	KILL_ACTOR(A);
	ASSERT_EQ(variant_has_processes() ? 0 : 3, raw_count(self->object, AQS_COUNT_PERMITS));
	ASSERT_RC(variant_has_processes() ? AQS_WOKE_RECOVER : -ETIMEDOUT,
		  raw_ioctl(AQS_IOC_WAIT, &wait));
}

/* Conditions */

#define COUNT_COND_WAITERS() raw_count(self->cond, AQS_COUNT_COND_WAITERS)

TEST_F(wait, cond_signal_requeues_oldest_waiter_on_lock)
{
	START_BLOCKED(A, raw_cond_wait, self->object, self->cond, 0);
	START_BLOCKED(B, raw_cond_wait, self->object, self->cond, 0);
	ASSERT_EQ(1, self->cond->wake);
	ASSERT_EQ(2, COUNT_COND_WAITERS());

	ASSERT_OK(raw_take_ownership(self->object));
	ASSERT_OK(raw_ioctl(AQS_IOC_SIGNAL, self->cond));
	ASSERT_EQ(1, COUNT_COND_WAITERS());
	ASSERT_EQ(1, COUNT_QUEUED(LOCK));
	ASSERT_BLOCKED(A);
	ASSERT_OK(raw_release_ownership(self->object));
	ASSERT_RETURNS(A, 0);
	ASSERT_BLOCKED(B);
}

TEST_F(wait, broadcast_requeues_all_waiters_and_is_not_stored)
{
	START_BLOCKED(A, raw_cond_wait, self->object, self->cond, 0);
	START_BLOCKED(B, raw_cond_wait, self->object, self->cond, 0);
	ASSERT_EQ(1, self->cond->wake);
	ASSERT_OK(raw_ioctl(AQS_IOC_BROADCAST, self->cond));
	ASSERT_RETURNS(A, 0);
	ASSERT_RETURNS(B, 0);
	ASSERT_EQ(0, self->cond->wake);
	ASSERT_OK(raw_ioctl(AQS_IOC_BROADCAST, self->cond));
	START_BLOCKED(A, raw_cond_wait, self->object, self->cond, 0);
}

TEST_F(wait, cond_signal_overrides_later_interrupt)
{
	START_BLOCKED(A, raw_cond_wait, self->object, self->cond, AQS_WAIT_INTERRUPTIBLE);
	ASSERT_OK(raw_take_ownership(self->object));
	ASSERT_OK(raw_ioctl(AQS_IOC_SIGNAL, self->cond));
	ASSERT_OK(raw_ioctl(AQS_IOC_INTERRUPT, &(__u64){ actor_get_id(A) }));
	ASSERT_BLOCKED(A);
	ASSERT_OK(raw_release_ownership(self->object));
	ASSERT_RETURNS(A, 0);
}

TEST_F(wait, cond_signal_is_forwarded_if_waiter_dies)
{
	START_BLOCKED(A, raw_cond_wait, self->object, self->cond, 0);
	START_BLOCKED(B, raw_cond_wait, self->object, self->cond, 0);
	ASSERT_OK(raw_take_ownership(self->object));
	ASSERT_OK(raw_ioctl(AQS_IOC_SIGNAL, self->cond));
	KILL_ACTOR(A);
	ASSERT_OK(raw_release_ownership(self->object));
	ASSERT_RETURNS(B, 0);
}

TEST_F(wait, cond_signal_is_kept_for_suspended_waiter)
{
	START_BLOCKED(A, raw_cond_wait, self->object, self->cond, 0);
	actor_signal(A, SIGUSR1, nullptr);
	ASSERT_RETURNS(A, -EINTR);
	ASSERT_OK(raw_ioctl(AQS_IOC_SIGNAL, self->cond));
	CALL_OK(A, raw_cond_wait, self->object, self->cond, AQS_WAIT_RESUME);
	CALL_EXPECT(A, -ESTALE, raw_cond_wait, self->object, self->cond, AQS_WAIT_RESUME);
}

TEST_F(wait, holder_death_ends_condition_wait)
{
	START_BLOCKED(A, raw_cond_wait, self->object, self->cond, 0);
	CALL_OK(B, raw_take_ownership, self->object);
	KILL_ACTOR(B);
	ASSERT_RETURNS(A, AQS_WOKE_BROKEN | AQS_WOKE_RECOVER);
}

/* Keys, which identify the wait queue of an address */

FIXTURE(keys)
{
	int file;
};

SETUP_WITH_ACTORS(keys)
{
	raw_attach();
	self->file = memfd_create("keys", 0);
	ASSERT_OK(ftruncate(self->file, 2 * PAGE));
}

static struct aqs_object *map_page(int file, int page_index, int flags)
{
	void *memory = mmap(nullptr, PAGE, PROT_READ | PROT_WRITE, flags, file, page_index * PAGE);

	MUST(memory != MAP_FAILED);
	return memory;
}

TEST_F(keys, shared_object_is_keyed_by_file_and_offset)
{
	struct aqs_object *object = map_page(self->file, 1, MAP_SHARED), *alias;

	START_BLOCKED(A, wait_for_count, object, 1, 0);
	CALL_OK(B, raw_set_read_record, object);
	alias = map_page(self->file, 1, MAP_SHARED);
	ASSERT_OK(munmap(object, PAGE));
	ASSERT_EQ(1, raw_count(alias, AQS_COUNT_VALUE_WAITERS));
	ASSERT_EQ(1, raw_count(alias, AQS_COUNT_ANY_READER));
	ASSERT_EQ(0, raw_count(alias + 1, AQS_COUNT_VALUE_WAITERS));
	ASSERT_EQ(0, raw_count(map_page(self->file, 0, MAP_SHARED), AQS_COUNT_VALUE_WAITERS));
	ASSERT_EQ(0, raw_count(map_page(self->file, 1, MAP_PRIVATE), AQS_COUNT_VALUE_WAITERS));
	ASSERT_OK(raw_publish(alias, 1));
	ASSERT_RETURNS(A, 0);
}

TEST_F(keys, private_object_is_keyed_by_process_and_address)
{
	struct aqs_object *object = os_map(PAGE, false);

	START_BLOCKED(A, wait_for_count, object, 1, 0);
	CALL_OK(B, raw_set_read_record, object);
	ASSERT_EQ(0, raw_count(object, AQS_COUNT_VALUE_WAITERS));
	ASSERT_EQ(0, raw_count(object, AQS_COUNT_ANY_READER));
}

TEST_F(keys, truncated_memory_returns_efault_at_next_check)
{
	struct aqs_object *object = map_page(self->file, 1, MAP_SHARED);

	START_BLOCKED(A, wait_for_count, object, 1, 0);
	START_BLOCKED(B, wait_for_count, object, 1, 0);
	ASSERT_OK(ftruncate(self->file, 0));
	ASSERT_OK(raw_ioctl(AQS_IOC_WAKE, object));
	ASSERT_RETURNS(A, -EFAULT);
	ASSERT_RETURNS(B, -EFAULT);
}

TEST_F(keys, wait_that_fails_on_hosted_owner_leaves_its_queue)
{
	struct aqs_object *object = map_page(self->file, 1, MAP_SHARED);
	struct aqs_wait wait = {
		.predicate = { .object = address_of(object),
			       .value = 1,
			       .kind = AQS_PREDICATE_COUNT,
			       .flags = AQS_PREDICATE_OWNER_DEAD },
		.deadline = AQS_FOREVER,
	};
	int fd = raw_ioctl(AQS_IOC_POLLFD, &wait.predicate);

	/* The descriptor keeps the wait queue allocated. */
	ASSERT_GE(fd, 0);
	object->owner = AQS_HOSTED_ID_TAG;
	ASSERT_EQ(-EXDEV, raw_ioctl(AQS_IOC_WAIT, &wait));
	ASSERT_EQ(0, raw_count(object, AQS_COUNT_VALUE_WAITERS));
}

TEST_MAIN
