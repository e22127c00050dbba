/* SPDX-License-Identifier: MIT */
/*
 * The process's undo table: a hash table with linear probing, keyed by the semaphore's id.
 *
 * Assigning a record to a semaphore takes a system call, so a record stays assigned when its count
 * drops to 0, until another semaphore needs it.  Threads use the table concurrently, under the
 * internal locks of different semaphores or under none, so each change of a count or an id is one
 * compare-and-exchange of both.
 *
 * The functions that every acquisition and release uses are inline.
 */
#ifndef AQS_UNDO_TABLE_H
#define AQS_UNDO_TABLE_H

#include "sem.h"

#pragma GCC visibility push(hidden)

/* Give @sem, whose internal lock the caller holds, its id. */
void aqs_assign_undo_id(struct sem *sem);

/* Assign a record to @sem, whose internal lock the caller holds, and store @count permits in it. */
[[nodiscard]] int aqs_create_undo_record(const struct sem *sem, __u32 count);

static inline __u64 make_word(__u32 id, __u32 count)
{
	return (struct aqs_undo_record){ .count = count, .id = id }.word;
}

static inline struct aqs_undo_record load_record(const struct aqs_undo_record *record)
{
	struct aqs_undo_record copy = { .word = load_seq_cst(&record->word) };

	copy.address = load_relaxed(&record->address);
	return copy;
}

static inline struct aqs_undo_record *get_probed_record(__u32 id, unsigned int distance)
{
	return &aqs_get_process_area()->undo_table.records[(id + distance) % AQS_UNDO_RECORDS];
}

/* Returns the process's record for @sem, or null if it holds no permits of @sem. */
AQS_INLINE struct aqs_undo_record *aqs_find_undo_record(const struct sem *sem)
{
	unsigned int max_distance = load_seq_cst(&aqs_get_process_area()->max_probe_distance);
	__u32 id = load_relaxed(&sem->id);

	for (unsigned int distance = 0; id && distance <= max_distance; distance++) {
		struct aqs_undo_record *record = get_probed_record(id, distance);
		struct aqs_undo_record copy = load_record(record);

		if (copy.id == id && copy.count &&
		    aqs_is_record_of(sem, AQS_TYPE_SEM, copy.address))
			return record;
	}
	return nullptr;
}

/* A reserved record has a count but no id, so that no other thread finds it or takes it. */
static inline bool reserve_record(struct aqs_undo_record *record, __u32 idle_id)
{
	__u64 expected = make_word(idle_id, 0);

	return load_relaxed(&record->word) == expected &&
	       cmpxchg_seq_cst(&record->word, &expected, make_word(0, 1));
}

/* Give the reserved @record, which is assigned to the id of @sem, @count permits. */
static inline void publish_record(struct aqs_undo_record *record, const struct sem *sem,
				  __u32 count)
{
	store_relaxed(&record->address, to_address(sem));
	store_release(&record->word, make_word(sem->id, count));
}

/* Store @count permits in an idle record that already has the id of @sem, if there is one. */
static inline bool reuse_record(const struct sem *sem, __u32 count)
{
	unsigned int max_distance = load_seq_cst(&aqs_get_process_area()->max_probe_distance);

	for (unsigned int distance = 0; distance <= max_distance; distance++) {
		struct aqs_undo_record *record = get_probed_record(sem->id, distance);

		if (reserve_record(record, sem->id)) {
			publish_record(record, sem, count);
			return true;
		}
	}
	return false;
}

/* Remove @n permits from @record, which is for @id.  Returns false if it has fewer. */
[[nodiscard]] static inline bool aqs_subtract_from_undo_record(struct aqs_undo_record *record,
							       __u32 id, __u32 n)
{
	struct aqs_undo_record old = { .word = load_relaxed(&record->word) };

	do {
		if (old.id != id || old.count < n)
			return false;
	} while (!cmpxchg_seq_cst(&record->word, &old.word, make_word(id, old.count - n)));
	return true;
}

/*
 * Add @n permits to @record, which had permits of @sem.  Returns false if it no longer has any.
 *
 * Another thread may have released them without the internal lock, and then have given the record
 * to a copy of @sem, which has the same id.  The address shows that, but is stable only after the
 * addition.  A waiter for the copy may have counted the extra permits, so it is woken.
 */
static inline bool add_to_record(struct aqs_undo_record *record, const struct sem *sem, __u32 n)
{
	struct aqs_undo_record old = { .word = load_relaxed(&record->word) };
	__u64 address;

	do {
		if (old.id != sem->id || !old.count)
			return false;
	} while (!cmpxchg_seq_cst(&record->word, &old.word, make_word(old.id, old.count + n)));

	address = load_relaxed(&record->address);
	if (likely(aqs_is_record_of(sem, AQS_TYPE_SEM, address)))
		return true;
	if (aqs_subtract_from_undo_record(record, old.id, n))
		aqs_notify_value_change((const void *)(uintptr_t)address);
	return false;
}

/* Record @n more permits of @sem, whose internal lock the caller holds. */
[[nodiscard]] AQS_INLINE int aqs_add_to_undo_record(struct sem *sem, __u32 n)
{
	struct aqs_undo_record *record;

	if (unlikely(!sem->id))
		aqs_assign_undo_id(sem);
	record = aqs_find_undo_record(sem);
	if ((record && add_to_record(record, sem, n)) || reuse_record(sem, n))
		return 0;
	return aqs_create_undo_record(sem, n);
}

#pragma GCC visibility pop

#endif /* AQS_UNDO_TABLE_H */
