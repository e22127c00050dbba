/* SPDX-License-Identifier: GPL-2.0-only */
/* Wrappers for the ioctls that do not use libaqs. They return the result or a negative errno. */
#ifndef ABI_RAW_H
#define ABI_RAW_H

#include <linux/aqs.h>

#include "os.h"

#define PAGE AQS_PAGE_SIZE

/* User IDs that are otherwise unused in the test VM. */
#define UID_A 1001
#define UID_B 1002

/* The calling thread's page and its process's undo table. raw_attach() sets them. */
extern thread_local volatile struct aqs_thread_page *thread_page;
extern volatile struct aqs_undo_table *undo_table;

static inline __u64 address_of(const volatile void *object)
{
	return (uintptr_t)object;
}

int raw_get_device(void);
int raw_ioctl(unsigned long request, const volatile void *arg);

/* Call an ioctl with a structure literal, for example RAW(COUNT, count, .object = ...). */
#define RAW(request, type, ...) raw_ioctl(AQS_IOC_##request, &(struct aqs_##type){ __VA_ARGS__ })

/* Attach the calling thread, unless it is attached, and return its id. */
__u64 raw_attach(void);

/* Drop root privileges permanently, and run as @user. */
int raw_set_user(uid_t user);

int raw_count(const volatile void *object, enum aqs_count_kind kind);
int raw_member(const volatile void *group, enum aqs_queue_kind queue, enum aqs_member_op op);
int raw_barrier(const volatile void *barrier, enum aqs_barrier_op op);

/* Wait in slot 0, with no deadline. */
int raw_wait(const volatile void *object, enum aqs_predicate_kind kind, int value, __u32 flags);
int raw_end_lease(const volatile void *object);

/* Acquire or release the owner word. Acquiring returns -EBUSY if the object has an owner. */
int raw_take_ownership(volatile struct aqs_object *object);
int raw_release_ownership(volatile struct aqs_object *object);

/* Take ownership of @lock and wait on @cond. With AQS_WAIT_RESUME, only resume the earlier wait. */
int raw_cond_wait(volatile struct aqs_object *lock, const volatile void *cond, __u32 flags);

/* Act as a party, or as the last one. The test orders these calls, so they do not take the lock. */
int raw_arrive(volatile struct aqs_cyclic_barrier *barrier);
int raw_arrive_and_wait(volatile struct aqs_cyclic_barrier *barrier, __u32 flags);
int raw_complete_round(volatile struct aqs_cyclic_barrier *barrier);

/* Store @value in the object, and call AQS_IOC_WAKE if a waiter has set the wake flag. */
int raw_publish(volatile struct aqs_object *object, int value);

/*
 * Record a read hold, or @count undoable permits. A null @object clears the read record, and a zero
 * @count clears the undo record.
 */
int raw_set_read_record(volatile void *object);
int raw_set_undo_record(volatile void *object, int count);

/* The argument of an AQS_IOC_PARK request that an interrupt ends. */
#define PARK_UNTIL(deadline) (&(struct aqs_park_wait){ deadline, AQS_WAIT_INTERRUPTIBLE, 0 })

#endif
