/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * aqs(4): /dev/aqs, wait queues for synchronizers whose state lives in user memory
 *
 * Userspace acquires and releases a synchronizer by changing a struct aqs_object.
 * The module keeps the wait queues, wakes the head of a queue when its attempt can
 * succeed, and knows which threads are dead.  docs/abi.md shows the protocol.
 *
 * The head of a queue is its first waiter that is not suspended.  A suspended waiter
 * keeps its position, but others may overtake it.  A lease keeps a waiter queued while
 * it tries to acquire in userspace.  To barge is to acquire ahead of queued waiters.
 * A party is a thread that waits at a barrier, which trips when the last one arrives.
 *
 * Every layout is the same for 32- and 64-bit callers.  Addresses are 8-aligned.
 * Unknown flags and non-zero reserved fields are refused with EINVAL.  An address
 * that is not in writable memory, either private or backed by a regular file, is
 * refused with EFAULT.  Until a thread has attached, every request fails with
 * ENOTCONN, except AQS_IOC_VERSION, _ATTACH, _UNPARK, _INTERRUPT and _INSPECT.
 */
#ifndef _UAPI_LINUX_AQS_H
#define _UAPI_LINUX_AQS_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define AQS_ABI_VERSION 3

/* Deadlines are absolute CLOCK_MONOTONIC nanoseconds, in the caller's time namespace. */
#define AQS_FOREVER 0x7fffffffffffffffLL

#define AQS_PAGE_SIZE	    4096
#define AQS_READ_RECORDS    250
#define AQS_UNDO_RECORDS    256
#define AQS_WAIT_SLOTS	    4
#define AQS_PARTY_SLOTS	    8
#define AQS_MAX_PREDICATES  1024
#define AQS_MAX_MEMBERSHIPS 4096
#define AQS_MAX_LOCK_GROUPS 4096
#define AQS_DEATH_LOG_SIZE  1024

/*
 * A thread id is 64 random bits, of which the upper half is the fork id.  The thread
 * that returns from fork() in a child gets its parent's fork id, and thereby inherits
 * the parent's exclusive holds in private memory.
 */
#define AQS_FORK_ID(id) ((__u32)((id) >> 32))

/*
 * libaqs-hosted keeps its threads and wait queues in its own process, so the module cannot tell
 * whether its holders are alive.  While the module is loaded, that library sets all bits of the tag
 * in its thread ids, and gives its read-write locks the group.  In shared memory, a request that
 * would find such an owner dead, or that scans for the readers of such a lock, fails with EXDEV.
 */
#define AQS_HOSTED_ID_TAG     0x00ffffffULL
#define AQS_HOSTED_LOCK_GROUP 0xffffffffU

/* The only bit of &aqs_object.flags that the module uses.  Userspace defines the others. */
#define AQS_OBJECT_BROKEN 0x01

/**
 * struct aqs_object - the first 16 bytes of every synchronizer
 * @owner: the id of the thread that holds the object exclusively, or 0
 * @word: the remaining fields as one word, for atomic access to all of them
 * @value: a count or a sequence number; see enum aqs_predicate_kind
 * @wake: set by the module when a waiter needs to be woken by the next change to @value.
 *	The thread that clears it must call AQS_IOC_WAKE.  On a condition, it means that
 *	there are waiters.  Waits in AQS_LOCK_QUEUE do not use it, so a lock may reuse it.
 * @queued: the handoff flags of AQS_LOCK_QUEUE and AQS_VALUE_QUEUE.  While one is non-zero,
 *	a new acquirer should join that queue and not barge.  The module stores the number
 *	of waiters that are not suspended, up to 255.  A thread that has the lease may also
 *	set or clear it.
 * @flags: AQS_OBJECT_*
 */
struct aqs_object {
	__aligned_u64 owner;
	union {
		__aligned_u64 word;
		struct {
			__s32 value;
			__u8 wake;
			__u8 queued[2];
			__u8 flags;
		};
	};
};

/**
 * struct aqs_group - an object that threads can join as members
 * @object: the common fields
 * @members: the number of threads, dead or alive, that have joined and not left.
 *	Only the module changes it.
 * @user_data: not used by the module
 */
struct aqs_group {
	struct aqs_object object;
	__u32 members;
	__u32 user_data;
};

/*
 * The upper half of a read-write lock's id is its group, which has AQS_LOCK_GROUP_VALID set.
 * Any other value of the field means that the lock has no id yet.
 */
#define AQS_LOCK_GROUP(id)   ((__u32)((id) >> 32))
#define AQS_LOCK_GROUP_VALID 0x80000000U

/**
 * struct aqs_write_lock - an object that is waited for with AQS_PREDICATE_WRITE
 * @object: the common fields
 * @writes: non-zero once @owner holds the lock.  While it is zero, the owner is still
 *	waiting for readers to leave, so its death does not wake condition waiters.
 * @user_data: not used by the module
 * @id: identifies the lock in read records.  The first reader sets it, to its
 *	&aqs_thread_page.own_lock_group and 32 random bits, and it never changes afterwards.
 *
 * The sign bit of the object's value means that the read records do not show the readers.  The
 * predicate then needs the other bits to be 0, and the last reader calls AQS_IOC_WAKE_LOCK.
 */
struct aqs_write_lock {
	struct aqs_object object;
	__u32 writes;
	__u32 user_data;
	__aligned_u64 id;
};

/**
 * struct aqs_undo_sem - an object that is waited for with AQS_PREDICATE_UNDO
 * @object: the common fields
 * @user_data: not used by the module
 * @id: identifies the semaphore in undo records.  It is 0 until the first acquirer sets it
 *	to a random number, and never changes afterwards.  That thread must then call
 *	AQS_IOC_WAKE if it finds &aqs_object.wake set.
 */
struct aqs_undo_sem {
	struct aqs_object object;
	__u32 user_data;
	__u32 id;
};

/**
 * struct aqs_cyclic_barrier - a group that is waited for with AQS_WAIT_PARTY
 * @group: the common fields.  The object's @value is the number of the round, and @user_data is
 *	a random id, which must not change while a party slot is assigned to the barrier.
 *	Members join AQS_VALUE_QUEUE.
 * @party_count: not used by the module
 * @arrival_count: the number of parties that wait in this round.  With @owner held, a party stores
 *	its &aqs_thread_page.arrival and then increments this, and the last party zeroes this and
 *	then increments @value.
 */
struct aqs_cyclic_barrier {
	struct aqs_group group;
	__s32 party_count;
	__u32 arrival_count;
};

/* An arrival record.  @position is the arrival count that includes it.  @slot is a party slot. */
#define AQS_ARRIVAL(round, position, slot) \
	((__u64)(__u32)(round) << 32 | ((position) * AQS_PARTY_SLOTS + (slot)))
#define AQS_ARRIVAL_ROUND(arrival)    ((__u32)((arrival) >> 32))
#define AQS_ARRIVAL_POSITION(arrival) ((__u32)(arrival) / AQS_PARTY_SLOTS)
#define AQS_ARRIVAL_SLOT(arrival)     ((__u32)(arrival) % AQS_PARTY_SLOTS)

#define AQS_MAX_RING_ENTRIES 1048576

/**
 * struct aqs_ring_entry - an element of the ring that a struct aqs_ring_end refers to
 * @owner: while the entry is held, the id of the thread that holds it
 * @user_data: not used by the module
 */
struct aqs_ring_entry {
	__aligned_u64 owner;
	__u32 user_data[4];
};

/**
 * struct aqs_ring_end - the second object of a predicate that has AQS_PREDICATE_RING
 * @object: the common fields.  Its @value is the position of the first entry that is held.
 * @acquired: the position after the last entry that is held.  Positions count modulo 2^32.
 * @index_mask: converts a position to an index.  The module uses only the bits that are also
 *	set in AQS_MAX_RING_ENTRIES - 1.
 * @entries_offset: the offset in bytes from this structure to the array of entries
 */
struct aqs_ring_end {
	struct aqs_object object;
	__u32 acquired;
	__u32 index_mask;
	__aligned_u64 entries_offset;
};

/* An object has one wait queue of each kind. */
enum aqs_queue_kind {
	AQS_LOCK_QUEUE,	 /* waits for @owner to be released */
	AQS_VALUE_QUEUE, /* waits for @value to change */
	AQS_COND_QUEUE,	 /* waits for AQS_IOC_SIGNAL or AQS_IOC_BROADCAST */
};

/**
 * struct aqs_read_record - a read lock that a thread holds or is acquiring
 * @word: the lower half is that of the lock's &aqs_write_lock.id, or 0.  Store it before @address.
 *	The upper half is the number of displaced records that belong to this bucket.
 * @address: the address through which the hold was taken, or 0 if the record is unused.
 *	The low three bits are flags, of which the module uses only AQS_READ_COUNTED.
 *
 * A thread's records form a hash table.  A lock uses the record at AQS_READ_BUCKET() of its id or,
 * if that is in use, any other.  That record is then displaced, and the bucket must count it
 * for as long as it is in use.
 *
 * A record is a hold on the lock that has its id, even after @address has been unmapped.
 * The exception is a record whose @address maps a different lock with the same id, such as
 * the same lock in a copy of the file.  It is a hold on that lock alone.
 */
struct aqs_read_record {
	__aligned_u64 word;
	__aligned_u64 address;
};

#define AQS_READ_BUCKET(id) ((__u32)((__u64)(__u32)(id) * AQS_READ_RECORDS >> 32))
#define AQS_READ_DISPLACED  (1ULL << 32) /* one displaced record, in @word */
#define AQS_READ_COUNTED    0x1		 /* in @address: the lock's value counts this hold */

/**
 * struct aqs_thread_page - the memory that a thread shares with the module
 * @interrupt: the interrupt flag, which ends waits that have AQS_WAIT_INTERRUPTIBLE
 * @permit: the park permit, which ends AQS_IOC_PARK
 * @oversubscribed: the module's hint that other tasks are waiting for this CPU, so that
 *	spinning would delay them
 * @own_lock_group: the group for the ids that this thread gives to read-write locks.  The
 *	module derives it from the user id and a secret.
 * @arrival: the AQS_ARRIVAL() of a thread that waits at a barrier, or 0.  AQS_BARRIER_RESET
 *	clears it.
 * @next_free: used by the module after the thread has died
 * @undo_table: the address of the process's struct aqs_undo_table, set by the module
 * @id: the thread's id, set by the module
 * @descriptor: a cache for a descriptor of the device.  The module only zeroes it: along with
 *	@active_id, and whenever the process closes any descriptor of the device.
 * @waiter_sequence: incremented whenever a waiter sets its bit in @waiter_bits
 * @reserved: zero
 * @active_id: equal to @id, unless a vfork() child may be using the same thread-local
 *	pointer to this page.  The module then zeroes it, until the next AQS_IOC_ATTACH.
 * @held: the address of the thread's latest exclusive hold, or 0
 * @unlock_work: @waiter_bits and @lease_bit as one word, for reading both at once
 * @waiter_bits: the AQS_WAITER_BIT() of each object for which a waiter sleeps on this
 *	thread.  After releasing an object whose bit is set, call AQS_IOC_RELEASED.
 * @lease_bit: for libaqs: the AQS_WAITER_BIT() of the lock whose release must end a lease
 * @nr_held: the number of the thread's other exclusive holds.  If a thread dies with
 *	this or @held non-zero, the module makes waiters check their objects again.
 * @bias_countdown: not used by the module
 * @reader_registered: set by AQS_IOC_REGISTER_READER, and cleared by the module while the
 *	thread sleeps with no read record.  A new record counts only if this is found
 *	set after the record was stored.
 * @reader_group: not used by the module, which initializes it to @own_lock_group
 * @records: the read locks that the thread holds or is acquiring
 *
 * The fast paths do not store to the first cache line, because such stores would
 * alias, in the processor's store buffer, with an object at the start of a page.
 */
struct aqs_thread_page {
	__u32 interrupt;
	__u32 permit;
	__u32 oversubscribed;
	__u32 own_lock_group;
	union {
		__aligned_u64 arrival;
		__aligned_u64 next_free;
	};
	__aligned_u64 undo_table;
	__aligned_u64 id;
	__s32 descriptor;
	__u32 waiter_sequence;
	__u32 reserved[2];
	__aligned_u64 active_id;
	__aligned_u64 held;
	union {
		__aligned_u64 unlock_work;
		struct {
			__u32 waiter_bits;
			__u32 lease_bit;
		};
	};
	__u32 nr_held;
	__u32 bias_countdown;
	__u32 reader_registered;
	__u32 reader_group;
	struct aqs_read_record records[AQS_READ_RECORDS];
};

/* A hash of an object's offset in its page, which is the same through every mapping. */
#define AQS_WAITER_BIT(address) (1U << ((((__u32)(address) & 0xff8) * 0x61c88647U) >> 27))

/**
 * struct aqs_undo_record - the permits that a process holds of one semaphore
 * @address: the address through which they were taken; see struct aqs_read_record
 * @word: @count and @id as one word, for atomic access to both
 * @count: the number of permits
 * @id: the semaphore's &aqs_undo_sem.id.  The record counts only after AQS_IOC_REGISTER_UNDO.
 */
struct aqs_undo_record {
	__aligned_u64 address;
	union {
		__aligned_u64 word;
		struct {
			__u32 count;
			__u32 id;
		};
	};
};

/**
 * struct aqs_undo_table - the memory that a process shares with the module
 * @records: the permits that the process holds, and that its death returns
 */
struct aqs_undo_table {
	struct aqs_undo_record records[AQS_UNDO_RECORDS];
};

/**
 * struct aqs_device_page - the contents of a mapping of the device, which is read-only
 * @death_count: starts at a random value, and changes whenever a thread dies that has a hold, a read
 *	record or a membership, or that AQS_IOC_OWNER has reported alive.  It also changes when a
 *	process dies with permits, and with AQS_IOC_COUNT_DEATH.  While it is 0, it proves nothing.
 *	It stays 0 on a kernel without kprobes.
 *
 * Read @death_count and then ask the module about a holder.  The holder has not died since for as
 * long as the count is unchanged, because the count changes before pthread_join() or waitpid()
 * returns, and before the module reports the death of a thread.
 */
struct aqs_device_page {
	__aligned_u64 death_count;
};

/**
 * struct aqs_register_undo - AQS_IOC_REGISTER_UNDO: assign an undo record to a semaphore
 * @index: the index of the record, whose earlier assignment ends
 * @id: the semaphore's id, which is not 0
 */
struct aqs_register_undo {
	__u32 index;
	__u32 id;
};

/**
 * struct aqs_is_copy - AQS_IOC_IS_COPY: test whether a record is a hold on another object
 * @object: the address of a read-write lock or a semaphore
 * @other: the address in one of the caller's records that has the id of @object
 * @type: AQS_TYPE_RWLOCK or AQS_TYPE_SEM
 * @reserved: zero
 *
 * Returns 0 if the record is a hold on @object, and 1 if it is a hold on a copy.
 */
struct aqs_is_copy {
	__aligned_u64 object;
	__aligned_u64 other;
	__u32 type;
	__u32 reserved;
};

/**
 * struct aqs_version - AQS_IOC_VERSION: get the module's version
 * @abi: AQS_ABI_VERSION, which changes only when old callers would break
 * @features: bits that announce compatible additions; none is defined
 */
struct aqs_version {
	__u32 abi;
	__u32 features;
};

/**
 * struct aqs_attach - AQS_IOC_ATTACH: give the calling thread an id
 * @thread_page: the address of AQS_PAGE_SIZE bytes of private anonymous memory, aligned to
 *	that size, which the module zeroes and pins.  0 asks for the page of a dead thread
 *	of this process, whose address is returned here; ENOENT means that there is none.
 * @undo_table: such an address for the process, used only by its first attach.  With
 *	ENOENT, the address of the process's table is returned here, or 0 if it has none.
 * @parent: the id of the thread that called fork() to create this one, or 0
 * @abi: AQS_ABI_VERSION; any other value fails with EPROTO
 * @reserved: zero
 *
 * EEXIST: the thread is already attached, and the address of its page is returned in
 * @thread_page.  The id lasts until the thread exits or its process calls exec, even if every
 * descriptor is closed.  libaqs keeps its own state at the addresses that follow both pages, so a
 * program that also uses the library must let the library attach first.
 */
struct aqs_attach {
	__aligned_u64 thread_page;
	__aligned_u64 undo_table;
	__aligned_u64 parent;
	__u32 abi;
	__u32 reserved;
};

/* A predicate is true when an attempt to acquire the object can succeed. */
enum aqs_predicate_kind {
	AQS_PREDICATE_LOCK,   /* @owner is 0 or dead */
	AQS_PREDICATE_WRITE,  /* the same, and @value is 0 or no live thread has a read record */
	AQS_PREDICATE_COUNT,  /* @value is at least the predicate's, or AQS_OBJECT_BROKEN is set */
	AQS_PREDICATE_CHANGE, /* @value differs from the predicate's */
};

/*
 * Flags of AQS_PREDICATE_COUNT.  AQS_PREDICATE_CHANGE accepts only AQS_PREDICATE_OWNER_DEAD and
 * AQS_PREDICATE_OWNED, which is declared separately below.
 *
 * With AQS_PREDICATE_UNDO, @value is the total number of permits, from which the module
 * subtracts those in the undo tables of live processes.  The predicate is also true if the
 * total itself is too small, so that the waiter can fail.
 *
 * If the predicate has a positive &aqs_predicate.base, the members are those of the second
 * object, and only the death of the last one is certain to wake the waiter.
 *
 * With AQS_PREDICATE_RING, the second object is a struct aqs_ring_end, whose @acquired is
 * subtracted instead of its value.  The predicate is also true if the owner of that object, or of
 * an entry that is held there, is dead.  The module reads the entries in order of position.  The
 * only flag that may accompany it is AQS_PREDICATE_DRAIN, with which AQS_OBJECT_BROKEN counts only
 * while the two objects have the same value.
 */
#define AQS_PREDICATE_UNDO	 0x1
#define AQS_PREDICATE_OWNER_DEAD 0x2 /* also true if @owner is dead */
#define AQS_PREDICATE_ANY_DEAD	 0x4 /* also true if any member is dead */
#define AQS_PREDICATE_ALL_DEAD	 0x8 /* also true if there are members, and all are dead */
#define AQS_PREDICATE_RING	 0x10
#define AQS_PREDICATE_DRAIN	 0x20

/*
 * With this flag, AQS_PREDICATE_CHANGE is also true while @owner is not 0.  A thread may then set
 * @owner, find @wake clear, and change @value with a plain store.
 */
#define AQS_PREDICATE_OWNED 0x200

/* With this flag, a dead @owner does not make AQS_PREDICATE_LOCK true. */
#define AQS_PREDICATE_NO_RECOVERY 0x100

/*
 * With this flag, AQS_PREDICATE_LOCK on a barrier is false while a live thread has an arrival
 * record of an earlier round.  Clearing that is a release; see &aqs_thread_page.waiter_bits.
 */
#define AQS_PREDICATE_NO_LATE_PARTY 0x400

/* The type of an object.  In a predicate, only inspection, tracing and EPOLLEXCLUSIVE use it. */
enum aqs_type {
	AQS_TYPE_OTHER,
	AQS_TYPE_MUTEX,
	AQS_TYPE_RWLOCK,
	AQS_TYPE_SEM,
	AQS_TYPE_LATCH,
	AQS_TYPE_BARRIER,
	AQS_TYPE_FUTURE,
	AQS_TYPE_QUEUE,
	AQS_TYPE_SYNC,
	AQS_TYPE_MQ,
	AQS_NR_TYPES,
};

/**
 * struct aqs_predicate - what a thread waits for; also the argument of AQS_IOC_POLLFD
 * @object: the address of a struct aqs_object, or of a structure that begins with one
 * @value: the value to compare with the object's; see enum aqs_predicate_kind
 * @base: for AQS_PREDICATE_COUNT, 0 or the offset in bytes from @object to a second object.
 *	That object's value is subtracted, modulo 2^32, and its AQS_OBJECT_BROKEN counts too.
 * @kind: enum aqs_predicate_kind
 * @type: enum aqs_type
 * @flags: the AQS_PREDICATE_* flags that @kind accepts
 *
 * AQS_IOC_POLLFD takes an AQS_PREDICATE_COUNT predicate, and returns a close-on-exec
 * descriptor that polls readable while the predicate is true.  With EPOLLEXCLUSIVE, a change wakes
 * one waiter, and one more for each unit by which the count exceeds @value.  It wakes all of them
 * for a latch or a future, and if the predicate is true because of a death or a break.
 */
struct aqs_predicate {
	__aligned_u64 object;
	__s32 value;
	__s32 base;
	__u16 kind;
	__u16 type;
	__u32 flags;
};

/*
 * Flags of AQS_IOC_WAIT.  A waiter that has the lease stays at the head of its queue while
 * it tries to acquire the object in userspace, so no other waiter is woken meanwhile.
 * A head that cannot run is suspended, with or without a lease, and so is one that makes no
 * progress for about 50 ms.  AQS_WAIT_SHARED does not wake the successors of a waiter that
 * asks for a lease on AQS_VALUE_QUEUE, because they would overtake it if its attempt failed.
 */
#define AQS_WAIT_INTERRUPTIBLE	   0x01	 /* fail with ECANCELED when interrupted */
#define AQS_WAIT_RESUME		   0x02	 /* continue this slot's wait, at its position */
#define AQS_WAIT_SHARED		   0x04	 /* be woken along with adjacent shared waiters */
#define AQS_WAIT_LEASE		   0x08	 /* return with the lease if others are waiting */
#define AQS_WAIT_FAIR		   0x10	 /* keep the handoff flag set while anybody waits */
#define AQS_WAIT_IMMEDIATE_HANDOFF 0x20	 /* set that flag at the head, not 1 ms later */
#define AQS_WAIT_PARTY		   0x40	 /* wait for the end of a barrier's round */
#define AQS_WAIT_REALTIME	   0x80	 /* @deadline is on CLOCK_REALTIME */
#define AQS_WAIT_KEEP_LEASE	   0x100 /* return with the lease even if nobody else waits */

/*
 * For a lock that has no value queue: keep queued[AQS_WAITERS_FLAG] non-zero while this waiter
 * sleeps on the holder.  If all its waiters ask for that, a holder may omit AQS_IOC_RELEASED when
 * it read the flag as 0 before its release.  &aqs_thread_page.waiter_sequence must also be the
 * same after the release as before that read.
 */
#define AQS_WAIT_SET_WAITERS_FLAG 0x800
#define AQS_WAITERS_FLAG	  AQS_VALUE_QUEUE

/*
 * With either of these flags, a request that a POSIX signal suspends is restarted by the kernel
 * unless a handler runs, so a stop does not cause EINTR.  The second flag also restarts it after a
 * handler that has SA_RESTART.  For the restart, AQS_IOC_WAIT sets AQS_WAIT_RESUME in its argument.
 */
#define AQS_WAIT_RESTART_NOHAND 0x4000
#define AQS_WAIT_RESTART_SYS	0x8000

/* The flags that determine when a wait ends, which AQS_IOC_PARK and _WAIT_ANY also accept. */
#define AQS_WAIT_TIMEOUT_FLAGS                                                  \
	(AQS_WAIT_INTERRUPTIBLE | AQS_WAIT_REALTIME | AQS_WAIT_RESTART_NOHAND | \
	 AQS_WAIT_RESTART_SYS)

/* Queue ahead of every waiter that does not have this flag. */
#define AQS_WAIT_FRONT 0x2000

/* The bits of the result of a successful AQS_IOC_WAIT. */
#define AQS_WOKE_LEASE	 0x1 /* the caller must end the lease, or resume if its attempt fails */
#define AQS_WOKE_OTHERS	 0x2 /* other threads are waiting for the lease to end */
#define AQS_WOKE_RECOVER 0x4 /* the object may still count the holds of dead threads */
#define AQS_WOKE_BROKEN	 0x8 /* a death or a break ended the wait for a signal */

/**
 * struct aqs_wait - AQS_IOC_WAIT: wait to be the head of a queue, and for a predicate
 * @predicate: what to wait for
 * @cond: 0, or the address of a condition to wait on first.  The module then releases
 *	@owner in the same atomic step, and fails with EPERM if that is not the caller.  Once
 *	signalled, the wait ignores @deadline and interrupts.  After a broadcast, waits for a
 *	lock without AQS_WAIT_FAIR may all end together, and only the first has the lease.
 * @deadline: when to fail with ETIMEDOUT
 * @flags: AQS_WAIT_*
 * @slot: which of the thread's AQS_WAIT_SLOTS to use, so that waits can nest.
 *	Without AQS_WAIT_RESUME, any earlier wait in the slot is cancelled.
 *
 * Returns AQS_WOKE_* bits.  After ETIMEDOUT or ECANCELED, the wait is over.  EINTR means
 * that a POSIX signal arrived: the waiter is suspended, which keeps its position but lets
 * others pass it, and the caller should resume the wait.  ESTALE: there is no wait for a
 * signal to resume.
 *
 * AQS_WAIT_PARTY needs AQS_PREDICATE_CHANGE with the number of the round.  Parties have no order,
 * and AQS_IOC_WAKE ends all their waits.  A wait also ends if the barrier is broken, or if the
 * caller has no arrival record.  The module acts as for AQS_BARRIER_CHECK before the first party
 * sleeps, before a party times out or is interrupted, and after a thread has died with a hold.
 */
struct aqs_wait {
	struct aqs_predicate predicate;
	__aligned_u64 cond;
	__s64 deadline;
	__u32 flags;
	__u32 slot;
};

#define AQS_END_LEASE_RELEASED 0x1 /* the object may have been freed, so do not access it */

/**
 * struct aqs_end_lease - AQS_IOC_END_LEASE: leave a queue, if a wait still has its lease
 * @object: the address that the wait's predicate had
 * @flags: AQS_END_LEASE_*
 * @slot: the slot of the wait
 */
struct aqs_end_lease {
	__aligned_u64 object;
	__u32 flags;
	__u32 slot;
};

enum aqs_barrier_op {
	AQS_BARRIER_CHECK,
	AQS_BARRIER_RESET,
	AQS_BARRIER_ASSIGN_SLOT,
};

/**
 * struct aqs_barrier_request - AQS_IOC_BARRIER: act on a barrier
 * @object: the address of a struct aqs_cyclic_barrier
 * @op: enum aqs_barrier_op
 * @slot: for AQS_BARRIER_ASSIGN_SLOT, one of the caller's AQS_PARTY_SLOTS, and otherwise zero
 *
 * AQS_BARRIER_CHECK sets AQS_OBJECT_BROKEN if @owner or a member is dead, or if fewer live threads
 * have arrival records than the barrier counts.  If that flag is then set, it ends the parties'
 * waits and fails with EPIPE.
 *
 * AQS_BARRIER_RESET clears that flag, the arrival count and the arrival records of the round, ends
 * the parties' waits and releases @owner.  EPERM: the caller is not @owner.
 *
 * AQS_BARRIER_ASSIGN_SLOT makes the caller's arrival records that name @slot refer to @object.
 */
struct aqs_barrier_request {
	__aligned_u64 object;
	__u32 op;
	__u32 slot;
};

enum aqs_member_op {
	AQS_MEMBER_JOIN,       /* EALREADY: already a member.  EOVERFLOW: AQS_MAX_MEMBERSHIPS */
	AQS_MEMBER_LEAVE,      /* EPERM: not a member */
	AQS_MEMBER_CLEAR_DEAD, /* subtract the dead members from &aqs_group.members */
	AQS_MEMBER_END_ALL,    /* end the memberships of the live members; each may still leave */
	AQS_MEMBER_COUNT,      /* only return the counts */
};

/**
 * struct aqs_member - AQS_IOC_MEMBER: join, leave or count the members of a group
 * @object: the address of a struct aqs_group
 * @queue: enum aqs_queue_kind: the queue whose waiters are woken when a member dies
 * @op: enum aqs_member_op
 * @live: out: the number of live members before the call
 * @dead: out: the number of dead members before the call
 * @joined: out: whether the caller was a member before the call
 * @reserved: zero
 *
 * Before a join fails with EOVERFLOW, the module frees the caller's oldest memberships that have
 * ended, whose group has a zero count, or whose group the caller no longer maps.  In the last case
 * the group counts the caller as dead.
 */
struct aqs_member {
	__aligned_u64 object;
	__u32 queue;
	__u32 op;
	__u32 live;
	__u32 dead;
	__u32 joined;
	__u32 reserved;
};

/* The result of AQS_IOC_OWNER. */
enum aqs_owner_state {
	AQS_OWNER_LIVE,	   /* another thread, which is alive */
	AQS_OWNER_DEAD,	   /* dead; the object's condition waiters have been woken */
	AQS_OWNER_SELF,	   /* the caller, or a thread whose holds it inherited through fork() */
	AQS_OWNER_CHANGED, /* dead, but no longer the owner, so it may have released the object */
	AQS_OWNER_LOCAL, /* as AQS_OWNER_LIVE, and @id is a thread of the caller's address space */
};

/**
 * struct aqs_owner - AQS_IOC_OWNER: get the state of an object's owner
 * @object: the address of the object
 * @id: the thread id that the caller read from its @owner
 */
struct aqs_owner {
	__aligned_u64 object;
	__aligned_u64 id;
};

enum aqs_count_kind {
	AQS_COUNT_LOCK_WAITERS = AQS_LOCK_QUEUE,
	AQS_COUNT_VALUE_WAITERS = AQS_VALUE_QUEUE,
	AQS_COUNT_COND_WAITERS = AQS_COND_QUEUE,
	AQS_COUNT_PARTIES,	     /* the waiters with AQS_WAIT_PARTY */
	AQS_COUNT_PERMITS,	     /* the permits in the undo tables of live processes */
	AQS_COUNT_ANY_READER,	     /* 1 if a live thread has a read record, and otherwise 0 */
	AQS_COUNT_ANY_READER_FENCED, /* the same, after a memory barrier on every reader's CPU */
	AQS_COUNT_COUNTED_READERS,   /* the live threads with an AQS_READ_COUNTED record */
	AQS_COUNT_READERS,	     /* the live threads that have a read record */
};

/**
 * struct aqs_count - AQS_IOC_COUNT: count an object's waiters or holders
 * @object: the address of the object
 * @kind: enum aqs_count_kind
 * @reserved: zero
 * @id: 0, or the only thread to count.  Only the first three kinds of count accept one.
 *
 * Returns the count.
 */
struct aqs_count {
	__aligned_u64 object;
	__u32 kind;
	__u32 reserved;
	__aligned_u64 id;
};

#define AQS_DEATH_MARKED 0x1 /* the thread did not die, but called AQS_IOC_INCONSISTENT */

/**
 * struct aqs_death_query - AQS_IOC_DEATH: identify the latest dead owner of an object
 * @object: the address of the object
 * @id: out: the thread for which AQS_IOC_OWNER last returned AQS_OWNER_DEAD
 * @pid: out: its process, in the caller's PID namespace
 * @tid: out: its thread id in that namespace
 * @flags: out: 0 or AQS_DEATH_MARKED
 * @reserved: out: zero
 * @name: out: its command name
 *
 * The module remembers the last AQS_DEATH_LOG_SIZE threads that died with an exclusive hold, and as
 * many reports of a dead owner.  ENODATA: either is missing.  EPERM: the thread is not visible to
 * the caller.
 */
struct aqs_death_query {
	__aligned_u64 object;
	__aligned_u64 id;
	__s32 pid;
	__s32 tid;
	__u32 flags;
	__u32 reserved;
	char name[16];
};

/**
 * struct aqs_wait_any - AQS_IOC_WAIT_ANY: wait for any of several predicates, in no queue
 * @predicates: the address of an array of AQS_PREDICATE_COUNT predicates
 * @deadline: when to fail with ETIMEDOUT
 * @count: the length of the array, from 1 to AQS_MAX_PREDICATES
 * @flags: any of AQS_WAIT_TIMEOUT_FLAGS
 *
 * Returns the index of a predicate that was true, or fails as AQS_IOC_WAIT does.
 */
struct aqs_wait_any {
	__aligned_u64 predicates;
	__s64 deadline;
	__u32 count;
	__u32 flags;
};

/**
 * struct aqs_park_wait - AQS_IOC_PARK: wait until &aqs_thread_page.permit is set
 * @deadline: when to fail with ETIMEDOUT
 * @flags: any of AQS_WAIT_TIMEOUT_FLAGS
 * @reserved: zero
 *
 * Returns 0, or fails as AQS_IOC_WAIT does.
 */
struct aqs_park_wait {
	__s64 deadline;
	__u32 flags;
	__u32 reserved;
};

/**
 * struct aqs_cancel - AQS_IOC_CANCEL: interrupt an object's owner and change its value
 * @object: the address of the object
 * @expected: the value that the object must have; otherwise the request does nothing
 * @value: the value to store after the interrupt
 * @expected_flags: the &aqs_object.flags that the object must also have
 * @reserved: zero
 *
 * The interrupt is omitted if AQS_IOC_INTERRUPT would fail.  The waiters for the value are then
 * woken.  Concurrent requests for one object are serialized, so only one of them interrupts.
 */
struct aqs_cancel {
	__aligned_u64 object;
	__s32 expected;
	__s32 value;
	__u32 expected_flags;
	__u32 reserved;
};

#define AQS_IOC_MAGIC 0xA9

/*
 * A process that has lost its descriptor can make any request through a MAP_SHARED mapping of the
 * device, which must have been opened for writing.  This call has the same effect and result as
 * ioctl(fd, request, arg):
 *
 *	syscall(SYS_msync, mapping, AQS_MSYNC_LENGTH, MS_SYNC, request, arg)
 *
 * With any other length it fails with EINVAL, as fsync() and fdatasync() of the device do.
 */
#define AQS_MSYNC_LENGTH 0xA9

#define AQS_IOC_VERSION _IOR(AQS_IOC_MAGIC, 0x40, struct aqs_version)
#define AQS_IOC_ATTACH	_IOWR(AQS_IOC_MAGIC, 0x41, struct aqs_attach)

#define AQS_IOC_PARK _IOW(AQS_IOC_MAGIC, 0x42, struct aqs_park_wait)
/* Set @permit or @interrupt of the thread with the given id.  ESRCH and EPERM as for kill(). */
#define AQS_IOC_UNPARK	  _IOW(AQS_IOC_MAGIC, 0x43, __u64)
#define AQS_IOC_INTERRUPT _IOW(AQS_IOC_MAGIC, 0x44, __u64)

#define AQS_IOC_WAIT	  _IOW(AQS_IOC_MAGIC, 0x45, struct aqs_wait)
#define AQS_IOC_END_LEASE _IOW(AQS_IOC_MAGIC, 0x46, struct aqs_end_lease)

/*
 * The argument of these four requests is the object's address.  The first two never write to
 * the object or fault it in, so it may already have been freed.
 */
#define AQS_IOC_RELEASED  _IO(AQS_IOC_MAGIC, 0x47)
#define AQS_IOC_WAKE	  _IO(AQS_IOC_MAGIC, 0x48)
#define AQS_IOC_SIGNAL	  _IO(AQS_IOC_MAGIC, 0x49)
#define AQS_IOC_BROADCAST _IO(AQS_IOC_MAGIC, 0x4a)

#define AQS_IOC_BARRIER	 _IOW(AQS_IOC_MAGIC, 0x4b, struct aqs_barrier_request)
#define AQS_IOC_MEMBER	 _IOWR(AQS_IOC_MAGIC, 0x4c, struct aqs_member)
#define AQS_IOC_OWNER	 _IOW(AQS_IOC_MAGIC, 0x4d, struct aqs_owner)
#define AQS_IOC_COUNT	 _IOW(AQS_IOC_MAGIC, 0x4e, struct aqs_count)
#define AQS_IOC_POLLFD	 _IOW(AQS_IOC_MAGIC, 0x4f, struct aqs_predicate)
#define AQS_IOC_WAIT_ANY _IOW(AQS_IOC_MAGIC, 0x50, struct aqs_wait_any)

/* Yield the CPU, unless recent yields on it lost too much time.  Returns 1 if it yielded. */
#define AQS_IOC_YIELD _IO(AQS_IOC_MAGIC, 0x51)
/*
 * Set the caller's @reader_registered, and include its process in the holder scans of the given
 * lock group and of its own, until it exits or calls exec.  EOVERFLOW: more than
 * AQS_MAX_LOCK_GROUPS groups.
 */
#define AQS_IOC_REGISTER_READER _IOW(AQS_IOC_MAGIC, 0x52, __u32)
#define AQS_IOC_REGISTER_UNDO	_IOW(AQS_IOC_MAGIC, 0x53, struct aqs_register_undo)
#define AQS_IOC_IS_COPY		_IOW(AQS_IOC_MAGIC, 0x54, struct aqs_is_copy)

#define AQS_IOC_CANCEL _IOW(AQS_IOC_MAGIC, 0x58, struct aqs_cancel)
/*
 * Returns 1 if the thread with the given id is stopped, traced, frozen, throttled or in an
 * interruptible sleep outside the module, and otherwise 0.  ESRCH: it is dead.
 */
#define AQS_IOC_IS_STALLED _IOW(AQS_IOC_MAGIC, 0x59, __u64)
/* Change &aqs_device_page.death_count, after leaving an object's count too high as a death does. */
#define AQS_IOC_COUNT_DEATH _IO(AQS_IOC_MAGIC, 0x5a)

/*
 * The argument is the address of a lock whose data the caller has left inconsistent.  The waits for
 * a signal that released this lock end with AQS_WOKE_BROKEN, as they do when its owner dies.
 */
#define AQS_IOC_INCONSISTENT _IO(AQS_IOC_MAGIC, 0x5e)
#define AQS_IOC_DEATH	     _IOWR(AQS_IOC_MAGIC, 0x5f, struct aqs_death_query)

/*
 * Wake the head of the lock queue of the object at the given address, even if another thread has
 * the lease.  Call this after releasing a hold that the module attributes to another thread, or to
 * none.  It never accesses the object.
 */
#define AQS_IOC_WAKE_LOCK _IO(AQS_IOC_MAGIC, 0x70)
/*
 * Returns 1 if a signal ended the thread with the given id, and 0 if it exited or called exec.
 * ENODATA: the thread is not among those that AQS_IOC_DEATH remembers.
 */
#define AQS_IOC_WAS_KILLED _IOW(AQS_IOC_MAGIC, 0x71, __u64)

/* The request numbers from 0x60 to 0x6f are in <linux/aqs_inspect.h>. */

#endif /* _UAPI_LINUX_AQS_H */
