/* SPDX-License-Identifier: MIT */
/* The layout of a semaphore, and the operations that sem.c delegates to sem_undo.c. */
#ifndef AQS_SEM_H
#define AQS_SEM_H

#include "../core/lock.h"

#pragma GCC visibility push(hidden)

/**
 * struct sem - the contents of an aqs_sem_t
 * @object: its value counts the available permits or, with AQS_UNDO, all permits, held or not
 * @held_count: with AQS_UNDO, at least the number of permits in the undo tables of live processes.
 *	The internal lock protects it.
 * @id: with AQS_UNDO, see struct aqs_undo_sem.  The internal lock protects its assignment.
 */
struct sem {
	struct aqs_object object;
	__s32 held_count;
	__u32 id;
};

DEFINE_OBJECT_CAST(sem, struct sem);
static_assert(offsetof(struct sem, id) == offsetof(struct aqs_undo_sem, id),
	      "the module reads the id through struct aqs_undo_sem");

/* undo_table.c */

/*
 * Discard the process's permits of @sem, which is about to be initialized again.  Returns the id
 * for the new semaphore, which is 0 unless no process has permits under the old one.
 */
__u32 aqs_discard_undo_record(const struct sem *sem);

/* sem_undo.c */

/* These implement the public calls for a semaphore that has AQS_UNDO. */
[[nodiscard]] int aqs_undo_try_acquire(struct sem *sem, int32_t n, enum aqs_try_flags try_flags,
				       struct aqs_timeout timeout);
[[nodiscard]] int aqs_undo_release_permits(struct sem *sem, int32_t n);
[[nodiscard]] int aqs_undo_adjust_permits(struct sem *sem, int32_t delta);
[[nodiscard]] int aqs_undo_drain_permits(struct sem *sem, int32_t *n);
[[nodiscard]] int aqs_undo_get_available(struct sem *sem, int32_t *n);

#pragma GCC visibility pop

#endif /* AQS_SEM_H */
