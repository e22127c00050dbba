/* SPDX-License-Identifier: GPL-2.0-only */
/* One interface to every blocking operation, so that one test covers all synchronizer types. */
#ifndef SELFTESTS_TYPE_H
#define SELFTESTS_TYPE_H

#include <aqs.h>

/* A size in bytes that is sufficient for an object of any type. */
#define OBJECT_SIZE 1024

struct type {
	int (*init)(void *object, unsigned int flags);

	/*
	 * Called after init(): make acquire() block in other threads, and then unblock the first.
	 */
	int (*make_unavailable)(void *object);
	int (*make_available)(void *object);

	int (*acquire)(void *object);
	int (*try_acquire)(void *object);
	int (*acquire_until)(void *object, const struct timespec *deadline);

	/* Called after a successful acquire: allow the next acquire to succeed. */
	int (*release)(void *object);

	int (*count_waiters)(void *object, unsigned int *count);

	/* True if make_available() unblocks every waiter. */
	bool shared;

	/* Optional members, which are null if the type lacks the operation. */
	unsigned int (*get_hold_count)(void *object);
	int (*mark_consistent)(void *object);
	int (*cond_wait)(aqs_cond_t *cond, void *object);
	int (*cond_wait_until)(aqs_cond_t *cond, void *object, const struct timespec *deadline);
	int (*create_pollfd)(void *object, int *fd);
	struct aqs_choice (*make_choice)(void *object);
	const struct type *reader; /* for a write lock, the corresponding read lock */
};

extern const struct type type_mutex, type_wrlock, type_rdlock, type_sem, type_undo, type_latch,
	type_future, type_take, type_put, type_receive;

/* The synchronizers that userlib/examples builds on aqs_sync_t. */
extern const struct type type_sync_lock, type_sync_wrlock, type_sync_rdlock, type_sync_gate;

#endif
