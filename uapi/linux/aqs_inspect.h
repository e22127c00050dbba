/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * aqs_inspect(4): name the objects of /dev/aqs, and list their waiters, holders and counters
 *
 * These requests follow the conventions of aqs(4).  aqsctl(1) is built on them.
 */
#ifndef _UAPI_LINUX_AQS_INSPECT_H
#define _UAPI_LINUX_AQS_INSPECT_H

#include <linux/aqs.h>

#define AQS_NAME_SIZE	 64
#define AQS_NAME_RECORDS 131072
#define AQS_NAME_CHAINS	 16384

/* The index in &aqs_names.chains for an object's address. */
#define AQS_NAME_CHAIN(address) (((__u32)((address) >> 3) * 0x61c88647U >> 18) % AQS_NAME_CHAINS)

/**
 * struct aqs_name - the name that a process has given to an object
 * @object: the address of the object
 * @next: the index of the next record in the hash chain plus 1, or 0 at the end
 * @user_data: not used by the module
 * @text: the name, terminated by a zero byte
 */
struct aqs_name {
	__aligned_u64 object;
	__u32 next;
	__u32 user_data;
	char text[AQS_NAME_SIZE];
};

/**
 * struct aqs_names - AQS_IOC_NAMES: a hash table of names, which only inspection reads
 * @chains: the first record of each hash chain, encoded like &aqs_name.next
 * @records: the names
 *
 * The table stays in the process's private anonymous memory.  A forked child therefore
 * inherits it, and only has to repeat the request.  libaqs keeps its own state behind the
 * table, so a program that calls aqs_set_name() must not register a table itself.
 */
struct aqs_names {
	__u32 chains[AQS_NAME_CHAINS];
	struct aqs_name records[AQS_NAME_RECORDS];
};

/* The relation of a thread to an object. */
enum aqs_role {
	AQS_ROLE_WAITER,  /* waits in the queue */
	AQS_ROLE_PARTY,	  /* waits with AQS_WAIT_PARTY */
	AQS_ROLE_OWNER,	  /* owns the object or, for a condition, the lock of all its waiters */
	AQS_ROLE_READER,  /* has a read record */
	AQS_ROLE_PERMITS, /* represents a process that has an undo record */
	AQS_ROLE_MEMBER,  /* has joined the group */
	AQS_ROLE_PROCESS, /* represents the process to which the counters belong */
};

#define AQS_INFO_HIDDEN	   0x01	 /* the caller may not inspect it, so only @role is filled in */
#define AQS_INFO_DEAD	   0x02	 /* a dead owner, of which only @role is filled in */
#define AQS_INFO_STOPPED   0x04	 /* stopped by a signal, a debugger or its cgroup */
#define AQS_INFO_SUSPENDED 0x08	 /* a waiter that others pass, as it is stopped or in a handler */
#define AQS_INFO_TIMED	   0x10	 /* a waiter that has a deadline */
#define AQS_INFO_SHARED	   0x20	 /* a waiter with AQS_WAIT_SHARED */
#define AQS_INFO_READY	   0x40	 /* a waiter whose predicate the object's value satisfies */
#define AQS_INFO_POLL	   0x80	 /* a waiter that polls a descriptor or has added it to epoll */
#define AQS_INFO_WAIT_ANY  0x100 /* a waiter in AQS_IOC_WAIT_ANY */

/**
 * struct aqs_thread_info - a thread that waits for an object, or that others wait for
 * @enqueue_time: when it began to wait, on the clock of &aqs_inspect.start_time
 * @retry_start: if @timeouts is not 0, when the first of the waits that timed out began
 * @timeouts: how many of a waiter's earlier waits for this lock, semaphore, latch or future
 *	have timed out in succession.  The series ends if the thread wakes a waiter or releases
 *	a lock that was waited for, or if it does not wait again within a second.
 * @pid: its process id, in the caller's PID namespace
 * @tid: its thread id, in the same namespace
 * @value: the value in a waiter's predicate, or the number of permits held
 * @threads: the number of threads in its process, attached or not
 * @role: enum aqs_role
 * @flags: AQS_INFO_*
 * @comm: its command name, terminated by a zero byte
 */
struct aqs_thread_info {
	__s64 enqueue_time;
	__s64 retry_start;
	__aligned_u64 timeouts;
	__s32 pid;
	__s32 tid;
	__s32 value;
	__u32 threads;
	__u32 role;
	__u32 flags;
	char comm[16];
};

/* Why an object is listed.  One object can be listed several times. */
enum aqs_listing {
	AQS_LISTING_WAITERS,  /* one of its wait queues has waiters, or a thread is parked */
	AQS_LISTING_HELD,     /* the process has named it, and it has live holders */
	AQS_LISTING_RETRY,    /* its one listed waiter is retrying, and may be between two waits */
	AQS_LISTING_COUNTERS, /* the process has counters for it */
};

/* Values of &aqs_object_info.type that no predicate has. */
#define AQS_TYPE_PARK	   0x100 /* a thread's park permit, or all AQS_IOC_PARK of a process */
#define AQS_TYPE_WAIT_ANY  0x101 /* the counters for all AQS_IOC_WAIT_ANY of a process */
#define AQS_TYPE_CONDITION 0x102 /* the counters for a condition */

/* A process's further objects of the same type share counters, which have the address 0. */
#define AQS_MAX_COUNTED_OBJECTS 256

/**
 * struct aqs_counters - the totals of one process for one object
 * @waits: the number of waits that have begun, without those that have AQS_WAIT_RESUME
 * @wait_time: the nanoseconds that threads have spent waiting, including unfinished waits
 * @timeouts: the number of waits that failed with ETIMEDOUT
 * @recoveries: the number of AQS_IOC_RECOVERED requests
 * @waiters: the number of threads that are waiting now
 */
struct aqs_counters {
	__aligned_u64 waits;
	__aligned_u64 wait_time;
	__aligned_u64 timeouts;
	__aligned_u64 recoveries;
	__aligned_u64 waiters;
};

/**
 * struct aqs_object_info - a listed object
 * @cookie: an opaque value, which is the same for every queue and mapping of one object
 * @address: the address of the object in the memory of @tid.  If the predicate has a
 *	&aqs_predicate.base, this is the lower of its two objects.
 * @pid: the process of @tid
 * @tid: one of the waiters or, if there is none, a thread of a process that maps the object
 * @value: the object's value, minus that of the object at &aqs_predicate.base
 * @dead_members: the number of members that died without leaving
 * @nr_threads: the number of struct aqs_thread_info that follow.  The waiters come first,
 *	in queue order, and then those that have AQS_INFO_POLL or AQS_INFO_WAIT_ANY.
 * @type: enum aqs_type; for a condition, the type of its lock.  An object does not store its
 *	type, so with AQS_LISTING_HELD this is AQS_TYPE_OTHER unless it has readers or permits.
 * @queue: enum aqs_queue_kind
 * @flags: 0 or AQS_OBJECT_BROKEN
 * @name: the name that a process which maps the object has given it, or an empty string
 * @listing: enum aqs_listing
 * @reserved: zero
 * @counters: zero, except with AQS_LISTING_COUNTERS
 */
struct aqs_object_info {
	__aligned_u64 cookie;
	__aligned_u64 address;
	__s32 pid;
	__s32 tid;
	__s32 value;
	__u32 dead_members;
	__u32 nr_threads;
	__u16 type;
	__u8 queue;
	__u8 flags;
	char name[AQS_NAME_SIZE];
	__u32 listing;
	__u32 reserved;
	struct aqs_counters counters;
};

#define AQS_INSPECT_HELD     0x1 /* add AQS_LISTING_HELD */
#define AQS_INSPECT_RETRIES  0x2 /* add AQS_LISTING_RETRY */
#define AQS_INSPECT_COUNTERS 0x4 /* add AQS_LISTING_COUNTERS, and omit AQS_LISTING_WAITERS */

/**
 * struct aqs_inspect - AQS_IOC_INSPECT: list the waiters and holders of contended objects
 * @buffer: the address to fill with struct aqs_object_info, each followed by its threads
 * @size: the capacity of @buffer in bytes; out: the bytes used or, with EMSGSIZE, needed
 * @start_time: out: when the call began, in nanoseconds from an arbitrary origin
 * @flags: AQS_INSPECT_*
 * @incomplete: out: 1 if an object or a thread was omitted because memory could not be read
 *	or because of a limit, and otherwise 0
 *
 * Lists each queue with a waiter that the caller could inspect through /proc.  No thread
 * is stopped meanwhile, so the list is not an atomic snapshot.  The limits are 65,536 threads
 * for each object, and 5 seconds and 64 MiB of output for the objects of each user.
 */
struct aqs_inspect {
	__aligned_u64 buffer;
	__aligned_u64 size;
	__s64 start_time;
	__u32 flags;
	__u32 incomplete;
};

/**
 * struct aqs_recovered - AQS_IOC_RECOVERED: count the takeover of an object from a dead owner
 * @object: the address of the object, which is not accessed
 * @type: enum aqs_type
 * @reserved: zero
 *
 * Several threads can learn of one death, and only userspace knows which of them took over.
 */
struct aqs_recovered {
	__aligned_u64 object;
	__u32 type;
	__u32 reserved;
};

/*
 * Register the struct aqs_names at the given address, unless that is 0 or the process already has
 * a table.  The argument is then overwritten with the address of the process's table, or 0.
 */
#define AQS_IOC_NAMES	_IOWR(AQS_IOC_MAGIC, 0x60, __u64)
#define AQS_IOC_INSPECT _IOWR(AQS_IOC_MAGIC, 0x61, struct aqs_inspect)

#define AQS_IOC_RECOVERED _IOW(AQS_IOC_MAGIC, 0x62, struct aqs_recovered)

#endif /* _UAPI_LINUX_AQS_INSPECT_H */
