/* SPDX-License-Identifier: GPL-2.0-only */
/* Choosing the ids of read-write locks, so that their read records collide. */
#ifndef SELFTESTS_READ_BUCKET_H
#define SELFTESTS_READ_BUCKET_H

#include <aqs.h>
#include <linux/aqs.h>

#include "os.h"

/*
 * Give the idle @lock an id whose bucket is @bucket.  Locks of one bucket need different values of
 * @serial, which must be below 1,000.
 */
static inline void assign_read_bucket(aqs_rwlock_t *lock, unsigned int bucket, unsigned int serial)
{
	struct aqs_write_lock *object = (struct aqs_write_lock *)lock;
	__u32 id = ((__u64)bucket << 32) / AQS_READ_RECORDS + 1 + serial;

	/* The first read chooses the group. */
	MUST(!aqs_rwlock_rdlock(lock) && !aqs_rwlock_rdunlock(lock));
	MUST(AQS_READ_BUCKET(id) == bucket);
	object->id = (__u64)AQS_LOCK_GROUP(object->id) << 32 | id;
}

#endif
