// SPDX-License-Identifier: MIT
/* Assigning and discarding the records of the undo table, which undo_table.h describes. */
#include "undo_table.h"

static_assert(AQS_MAX_UNDO_SEMS == AQS_UNDO_RECORDS, "each semaphore needs one undo record");

/* Within this distance of its bucket, a new record prefers an unassigned slot to an idle one. */
constexpr unsigned int PREFERRED_DISTANCE = 8;

/* The module finds a dead holder's pollers by id, so any that have read no id must poll again. */
void aqs_assign_undo_id(struct sem *sem)
{
	exchange_seq_cst(&sem->id, aqs_generate_object_id());
	/* Store-load: the module sets the wake field and then reads the id. */
	if (load_seq_cst(&sem->object.wake))
		aqs_notify_value_change(sem);
}

/* Reserve a record for @id.  Returns its distance from the bucket, or -1 if all have permits. */
static int reserve_idle_record(__u32 id)
{
	for (unsigned int distance = 0; distance < PREFERRED_DISTANCE; distance++)
		if (reserve_record(get_probed_record(id, distance), 0))
			return distance;
	for (unsigned int distance = 0; distance < AQS_UNDO_RECORDS; distance++) {
		struct aqs_undo_record *record = get_probed_record(id, distance);

		if (reserve_record(record, load_record(record).id))
			return distance;
	}
	return -1;
}

int aqs_create_undo_record(const struct sem *sem, __u32 count)
{
	struct aqs_process_area *area = aqs_get_process_area();
	unsigned int max_distance = load_relaxed(&area->max_probe_distance);
	struct aqs_register_undo arg = { .id = sem->id };
	int ret, distance = reserve_idle_record(sem->id);
	struct aqs_undo_record *record;

	if (distance < 0)
		return EOVERFLOW;
	while (max_distance < (unsigned int)distance &&
	       !cmpxchg_seq_cst(&area->max_probe_distance, &max_distance, distance))
		;

	record = get_probed_record(sem->id, distance);
	arg.index = record - area->undo_table.records;
	/* libaqs-hosted checks the mapping of this address during the registration. */
	store_relaxed(&record->address, to_address(sem));
	ret = aqs_call_device(AQS_IOC_REGISTER_UNDO, &arg);
	if (ret)
		store_release(&record->word, 0);
	else
		publish_record(record, sem, count);
	return -ret;
}

/* @sem may be uninitialized memory, so it is read only if a record has its address. */
__u32 aqs_discard_undo_record(const struct sem *sem)
{
	if (!aqs_internal_thread_page->active_id)
		return 0;
	for (unsigned int i = 0; i < AQS_UNDO_RECORDS; i++) {
		struct aqs_undo_record *record = &aqs_get_process_area()->undo_table.records[i];
		struct aqs_undo_record old = load_record(record);

		if (!old.id || old.address != to_address(sem) || old.id != sem->id)
			continue;
		/* Keeping the id keeps the record, so that reuse needs no system call. */
		if (!old.count && !sem->held_count)
			return old.id;
		cmpxchg_seq_cst(&record->word, &old.word, make_word(old.id, 0));
	}
	return 0;
}
