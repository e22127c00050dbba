/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The module's internal types and functions.
 *
 * The source files form layers.  The declarations below are in layer order, lowest
 * first, and a file may reference only the files before it.
 *
 * Lock order:
 *
 *   aqs_wait_queue.lock of a condition
 *     aqs_wait_queue.lock of any other kind
 *       aqs_wait_queue.lock of an AQS_PARTY_LIST
 *       aqs_thread.owner_waiters_lock
 *       aqs_process.readers_lock
 *
 * The other locks are leaves, with two exceptions.  aqs_process.join_lock is held across
 * aqs_scan_set_join(), which allocates memory and takes a scan set's bucket lock.  Inspection
 * takes such a bucket lock under address_space.i_mmap_rwsem.
 *
 * No code allocates memory or takes a page fault under the others.  It accesses user
 * memory through aqs_nofault(), and on -EFAULT it unlocks, calls aqs_fixup_fault()
 * and retries.
 *
 * User memory, including thread pages and undo tables, can contain any value and can
 * change at any time.  That must harm only the processes that share the memory.
 */
#ifndef AQS_MODULE_H
#define AQS_MODULE_H

#include <linux/aqs.h>
#include <linux/aqs_inspect.h>
#include <linux/ktime.h>
#include <linux/list.h>
#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/rcuwait.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/uaccess.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "tuning.h"

/**
 * struct aqs_key - identifies one wait queue of one object, in every process that maps it
 * @space: the &struct mm_struct of private memory, or the &struct address_space of shared.
 *	The address space may have been freed, so that pointer is only compared.
 * @inode_number: with @inode_generation, distinguishes files that have had the same @space
 * @inode_generation: 0 for private memory, as is @inode_number
 * @offset: the object's address in private memory, or its offset in the shared file
 * @kind: which of the object's wait queues is meant; an &enum aqs_queue_kind, or
 *	AQS_PARTY_LIST
 * @shared: non-zero if the object is in a shared mapping
 */
struct aqs_key {
	void *space;
	u64 inode_number;
	u32 inode_generation;
	u64 offset;
	u32 kind;
	u32 shared;
};

/* The kind of a wait queue that only lists the party slots of one barrier id; see arrivals.c. */
#define AQS_PARTY_LIST (AQS_COND_QUEUE + 1)

/**
 * struct aqs_scan_target - the object whose shared holders a scan looks for
 * @key: any key of the object
 * @id: the id that was read from the object
 * @type: AQS_TYPE_RWLOCK, AQS_TYPE_SEM or AQS_TYPE_BARRIER
 * @needs_rescan: NULL, or a flag that the scan sets if it may have included the holder of a copy
 */
struct aqs_scan_target {
	const struct aqs_key *key;
	u64 id;
	enum aqs_type type;
	bool *needs_rescan;
};

/* The object that a record with the id of a scan's target refers to. */
enum aqs_record_match {
	AQS_RECORD_SAME,    /* the target */
	AQS_RECORD_OTHER,   /* a copy of it */
	AQS_RECORD_UNKNOWN, /* either, because the process's mmap lock is busy */
};

/**
 * struct aqs_wake_q - threads to wake after a lock has been dropped
 * @first: the thread added last, or NULL.  The list continues through
 *	&aqs_thread.wake_q_next, and holds a reference to each thread.
 *
 * This does the job of the kernel's &struct wake_q_head, whose functions are not exported.
 */
struct aqs_wake_q {
	struct aqs_thread *first;
};

/* A user's private wait queues are hashed by address space.  The shared ones have a list too. */
#define AQS_PRIVATE_LIST_BITS 7
#define AQS_SHARED_LIST	      BIT(AQS_PRIVATE_LIST_BITS)
#define AQS_NR_QUEUE_LISTS    (AQS_SHARED_LIST + 1)

struct aqs_queue_list {
	spinlock_t lock; /* protects @queues */
	struct hlist_head queues;
};

/**
 * struct aqs_user - the wait queues and the deferred work of one user; see user.c
 * @id: the result of aqs_get_current_user_id()
 * @refs: one for each process and wait queue, and one for each temporary reference
 * @dead_threads: the threads that wait for @reap_work
 * @dead_processes: the processes that wait for @reap_work
 * @queues_to_recheck: references to the wait queues that @reap_work must recheck
 * @reap_work: runs aqs_run_reaper()
 * @notify_work: runs aqs_run_notifier()
 * @pending_lists: the indexes of the @queue_lists that @notify_work has yet to visit
 * @next_notify_time: the earliest time at which @notify_work may run again
 * @free_work: frees the structure after an RCU grace period
 * @processes: its processes until they are freed, under the registry lock in thread.c
 * @queue_lists: the wait queues that the user's processes have created
 */
struct aqs_user {
	unsigned long id;
	refcount_t refs;
	struct llist_head dead_threads;
	struct llist_head dead_processes;
	struct llist_head queues_to_recheck;
	struct work_struct reap_work;
	struct delayed_work notify_work;
	DECLARE_BITMAP(pending_lists, AQS_NR_QUEUE_LISTS);
	ktime_t next_notify_time;
	struct rcu_work free_work;
	struct hlist_head processes;
	struct aqs_queue_list queue_lists[AQS_NR_QUEUE_LISTS];
};

/**
 * struct aqs_wait_queue - the waiters, pollers and members of one key
 * @key: the object and the kind of queue; constant
 * @user: a reference to the user of the process that created the queue; constant
 * @user_node: entry in one of &aqs_user.queue_lists, under that list's lock
 * @has_other_users: a thread of another user has looked the queue up; never cleared
 * @hash_node: entry in a bucket of hash.c, under the bucket's lock
 * @refs: one for each waiter, poller and member, and for each ioctl in progress
 * @undo_id: the semaphore id under which undo_index.c last listed the queue, or 0
 * @undo_node: entry in a bucket of undo_index.c, under the bucket's lock
 * @recheck_pending: non-zero while @recheck_node is in use
 * @recheck_node: entry in &aqs_user.queues_to_recheck
 * @nr_dying_members: the number of memberships whose threads are dead but not yet reaped
 * @pollers: poll descriptors and AQS_IOC_WAIT_ANY callers, which have no queue position
 * @reset_lock: held across AQS_BARRIER_RESET, including its page faults.  Every wait for it is
 *	killable, and it is taken before @lock.
 * @lock: protects all the fields below.  Release it with aqs_wait_queue_unlock().
 * @waiters: the waiters, in order of &aqs_waiter.enqueue_time.  The first that is not
 *	suspended is the head.  A condition links them through &aqs_waiter.cond_link.
 * @requeue_list: waiters that have released the object's lock.  They wait for a condition
 *	signal, which moves them to @waiters, or they are parties that wait for a trip.
 * @party_slots: for an AQS_PARTY_LIST, each &struct aqs_party_slot that is assigned to its id
 * @members: the &struct aqs_membership of each member that has not been reaped
 * @nr_waiters: length of @waiters; not maintained for a condition
 * @nr_active: number of @waiters that are not suspended.  Also read without @lock.
 * @nr_awaiting_signal: length of @requeue_list
 * @nr_members: length of @members
 * @wake_q: threads to wake when @lock is released
 * @last_lease_time: when the latest lease began
 * @needs_recheck: a thread has died, so a waiter on @requeue_list must check whether the
 *	death affects the object
 * @needs_rescan: a holder scan was inconclusive, so @stall_work must have it repeated
 * @stall_work_initialized: @stall_work has been used, so it must be cancelled before freeing
 * @stall_work: the stall timer, which suspends a head that cannot run; see wait_queue.c
 *
 * A wait queue is created on first use and freed with its last reference.  It holds no
 * reference to a file, which would keep a dead process's file locks or a deleted file alive.
 */
struct aqs_wait_queue {
	struct aqs_key key;
	struct aqs_user *user;
	struct hlist_node user_node;
	bool has_other_users;
	struct hlist_node hash_node;
	refcount_t refs;
	u32 undo_id;
	struct hlist_node undo_node;
	int recheck_pending;
	struct llist_node recheck_node;
	atomic_t nr_dying_members;
	wait_queue_head_t pollers;
	struct mutex reset_lock; /* makes AQS_COUNT_PARTIES wait for a reset */

	struct mutex lock; /* protects the remaining fields */
	struct list_head waiters;
	struct list_head requeue_list;
	struct list_head party_slots;
	struct list_head members;
	unsigned int nr_waiters;
	unsigned int nr_active;
	unsigned int nr_awaiting_signal;
	unsigned int nr_members;
	struct aqs_wake_q wake_q;
	ktime_t last_lease_time;
	bool needs_recheck;
	bool needs_rescan;
	bool stall_work_initialized;
	struct delayed_work stall_work;
};

/**
 * enum aqs_waiter_state - the progress of a wait
 * @AQS_WAITER_IDLE: The waiter is on neither list of a wait queue.
 * @AQS_WAITER_AWAITING_SIGNAL: It is on &aqs_wait_queue.requeue_list, and waits for a
 *	condition signal or, as a party, for its barrier to trip.
 * @AQS_WAITER_QUEUED: It is on &aqs_wait_queue.waiters, and waits for its predicate.
 * @AQS_WAITER_LEASED: Its thread has returned to user space to try to acquire the object.
 *	It stays on &aqs_wait_queue.waiters, so that it keeps its position if the try fails.
 * @AQS_WAITER_COMPLETED: Another thread has unlinked it and set its result, which its own
 *	thread has not yet returned.
 *
 * Every transition happens under &aqs_wait_queue.lock:
 *
 * ===============  ===============  ==========================  =============================
 * From             To               Event                       Function
 * ===============  ===============  ==========================  =============================
 * IDLE             QUEUED           a wait begins               aqs_waiter_start()
 * IDLE             AWAITING_SIGNAL  a party's wait begins       aqs_waiter_start()
 * IDLE             AWAITING_SIGNAL  a condition wait begins     aqs_release_and_await_signal()
 * AWAITING_SIGNAL  QUEUED           signal, broadcast or break  aqs_requeue_waiter()
 * AWAITING_SIGNAL  COMPLETED        a barrier trips or breaks   aqs_complete_party()
 * AWAITING_SIGNAL  IDLE             timeout or interrupt        aqs_waiter_step()
 * QUEUED           LEASED           the predicate holds         finish_successful_wait()
 * QUEUED           IDLE             the same, without a lease   finish_successful_wait()
 * QUEUED           COMPLETED        its batch may contend       complete_broadcast_batch()
 * QUEUED           IDLE             timeout or interrupt        aqs_waiter_step()
 * LEASED           QUEUED           the try failed              aqs_waiter_resume()
 * LEASED           IDLE             the lease is ended          aqs_waiter_end_lease()
 * COMPLETED        IDLE             the result is returned      aqs_waiter_step()
 * any              IDLE             death, fault or slot reuse  aqs_waiter_abort()
 * ===============  ===============  ==========================  =============================
 *
 * Suspension is independent of the state.  A POSIX signal suspends a waiter that is
 * AWAITING_SIGNAL or QUEUED, and the stall timer suspends a head that is QUEUED or LEASED.
 * It keeps its position, but other waiters go ahead of it until its next aqs_waiter_step().
 */
enum aqs_waiter_state {
	AQS_WAITER_IDLE,
	AQS_WAITER_AWAITING_SIGNAL,
	AQS_WAITER_QUEUED,
	AQS_WAITER_LEASED,
	AQS_WAITER_COMPLETED,
};

/**
 * struct aqs_waiter - one wait of one thread
 * @thread: the thread that this structure is part of
 * @queue: a reference to the object's wait queue, or NULL if the slot is unused
 * @cond: a reference to the condition's wait queue, or NULL
 * @cond_address: user address of the condition, or 0
 * @flags: AQS_WAIT_* flags
 * @predicate: what the thread waits for
 * @link: entry in &aqs_wait_queue.waiters or &aqs_wait_queue.requeue_list of @queue
 * @state: see &enum aqs_waiter_state
 * @result: AQS_WOKE_* bits to return
 * @deadline: when the wait times out, or KTIME_MAX
 * @enqueue_time: when it joined its list, which determines its position
 * @head_time: when it first became the head, or 0
 * @nr_stall_checks: how often the stall timer has found it at the head since its last step
 * @suspended: other waiters go ahead of it, because its thread is in a signal handler or
 *	is stalled
 * @awake: aqs_wake_waiter() has woken it, it spins on or fences the holder, or it has a
 *	lease.  If its thread can run, it makes progress without a further wake-up.
 * @wakeup_propagated: an earlier shared waiter has woken it, so it may check its
 *	predicate although it is not the head
 * @early_wakeup: it is about to become the head, so it should spin instead of sleeping
 * @handoff_flag_set: it has set &aqs_object.queued, and must clear it
 * @requeued: a signal, broadcast or break has requeued it, so it can no longer time out or
 *	be interrupted
 * @consumed_signal: it has consumed an AQS_IOC_SIGNAL, which is forwarded if the wait is aborted
 * @in_broadcast_batch: a broadcast has requeued it to a lock that guarantees no order
 * @was_in_broadcast_batch: @in_broadcast_batch as of this slot's latest requeue by a
 *	signaller, even in an earlier wait.  It predicts how the current wait will end.
 * @holder: a reference to the thread that it has registered with, or NULL
 * @woken_by_holder: @holder is waking it.  @holder sets this without the queue's lock.
 * @cond_link: entry in &aqs_wait_queue.waiters of @cond, under the lock of @cond
 * @holder_link: entry in &aqs_thread.owner_waiters of @holder, under that list's lock
 *
 * A waiter is part of its thread and not on the stack, so that it keeps its position
 * while the thread is in user space with a lease or in a signal handler.
 */
struct aqs_waiter {
	/* Only the thread or its reaper changes these, and only while the waiter is idle. */
	struct aqs_thread *thread;
	struct aqs_wait_queue *queue;
	struct aqs_wait_queue *cond;
	u64 cond_address;
	u32 flags;

	/* Protected by queue->lock. */
	struct aqs_predicate predicate;
	struct list_head link;
	enum aqs_waiter_state state;
	u32 result;
	ktime_t deadline;
	ktime_t enqueue_time;
	ktime_t head_time;
	unsigned int nr_stall_checks;
	bool suspended;
	bool awake;
	bool wakeup_propagated;
	bool early_wakeup;
	bool handoff_flag_set;
	bool requeued;
	bool consumed_signal;
	bool in_broadcast_batch;
	bool was_in_broadcast_batch;
	struct aqs_thread *holder;

	bool woken_by_holder;
	struct list_head cond_link;
	struct list_head holder_link;
};

/**
 * struct aqs_subscribers - who waits for a poll descriptor; see subscriber.c
 * @head: the descriptor's wait queue, whose lock protects @processes
 * @processes: a &struct aqs_subscriber for each process that has added a lasting entry to @head
 * @start_time: when @head last became non-empty or the descriptor was last found readable
 */
struct aqs_subscribers {
	wait_queue_head_t *head;
	struct hlist_head processes;
	ktime_t start_time;
};

/**
 * struct aqs_poller - a poll descriptor, or one predicate of an AQS_IOC_WAIT_ANY
 * @predicate: what it waits for; always an AQS_PREDICATE_COUNT
 * @queue: a reference to the object's value queue
 * @entry: entry in &aqs_wait_queue.pollers.  For AQS_IOC_WAIT_ANY, its private data is the thread.
 * @subscribers: those of the descriptor, or NULL for AQS_IOC_WAIT_ANY
 */
struct aqs_poller {
	struct aqs_predicate predicate;
	struct aqs_wait_queue *queue;
	struct wait_queue_entry entry;
	struct aqs_subscribers *subscribers;
};

/**
 * struct aqs_membership - records that a thread has joined a group
 * @thread: the member
 * @queue: a reference to the wait queue that is notified if @thread dies
 * @thread_link: entry in &aqs_thread.memberships
 * @queue_link: entry in &aqs_wait_queue.members, under the lock of @queue.  It is empty if
 *	the object no longer counts this membership.
 * @ended: AQS_MEMBER_END_ALL has unlinked it, and it remains only so that the thread's
 *	AQS_MEMBER_LEAVE succeeds.  The lock of @queue protects this field.
 */
struct aqs_membership {
	struct aqs_thread *thread;
	struct aqs_wait_queue *queue;
	struct list_head thread_link;
	struct list_head queue_link;
	bool ended;
};

#define AQS_COUNTER_BITS 6

/**
 * struct aqs_counter_entry - the counters of one process for one object; see counters.c
 * @next: the next entry in the hash chain; constant once this entry is in the chain
 * @address: the object's address, or 0; constant
 * @type: the value for &aqs_object_info.type; constant
 * @lock: protects @counters
 * @counters: the totals.  The start time of each unfinished wait has been subtracted from the
 *	waiting time.
 */
struct aqs_counter_entry {
	struct aqs_counter_entry *next;
	u64 address;
	u16 type;
	spinlock_t lock; /* protects @counters */
	struct aqs_counters counters;
};

/**
 * struct aqs_history - what inspection needs to know of a thread's waits; see history.c
 * @call_start: when the thread entered AQS_IOC_PARK or AQS_IOC_WAIT_ANY, or 0 if it is in neither
 * @call_type: AQS_TYPE_PARK or AQS_TYPE_WAIT_ANY
 * @is_call_timed: that call has a deadline
 * @wait_flags: the AQS_WAIT_* flags of the latest wait in the retry series
 * @predicate: the predicate of that wait
 * @attempt_start: when that wait began
 * @retry_start: when the first wait of the series began
 * @retry_expiry: when the series ends unless the thread waits again
 * @nr_timeouts: the number of timeouts in the series, or 0 if there is no series
 */
struct aqs_history {
	ktime_t call_start;
	u16 call_type;
	bool is_call_timed;
	u32 wait_flags;
	struct aqs_predicate predicate;
	ktime_t attempt_start;
	ktime_t retry_start;
	ktime_t retry_expiry;
	u64 nr_timeouts;
};

/**
 * struct aqs_party_slot - records that a thread may arrive at a barrier without a request
 * @thread: the thread that this structure is part of
 * @list: a reference to the AQS_PARTY_LIST of the barrier's id, or NULL if the slot is unassigned
 * @link: entry in &aqs_wait_queue.party_slots, under the lock of @list
 * @address: the barrier's address in the process of @thread
 * @key: the key that @address had when the slot was assigned, or when @thread last slept there.
 *	Only @thread changes it, under the lock of @list.
 */
struct aqs_party_slot {
	struct aqs_thread *thread;
	struct aqs_wait_queue *list;
	struct list_head link;
	u64 address;
	struct aqs_key key;
};

/**
 * struct aqs_process - a thread group in which a thread has attached, until exit or exec
 * @signal: identifies the thread group.  It is only compared, and only until @dead is set.
 * @pid: a reference to the thread group's PID
 * @mm: the address space, referenced with mmgrab()
 * @user: a reference to its user, which is the same for all processes of @mm
 * @pinned_page: the user page that contains @undo_table
 * @undo_table: kernel address of the process's undo table
 * @undo_table_address: user address of the undo table
 * @own_lock_group: see &aqs_thread_page.own_lock_group
 * @name_table_address: user address of its &struct aqs_names, or 0
 * @refs: one until it is reaped, and one for each thread, scan set and &struct aqs_remote
 * @dead: set once, when the last thread exits or a thread calls exec
 * @dead_node: entry in &aqs_user.dead_processes
 * @rcu: delays freeing until lockless lookups have finished
 * @by_signal: entry in the hash table that is keyed by @signal
 * @user_node: entry in &aqs_user.processes
 * @fork_child_id: id of the thread that returned from fork() and inherited the forking
 *	thread's holds in private memory, or 0
 * @counters: the chains of a hash table, by address
 * @nr_counter_entries: for each type, how many entries of @counters have an address
 * @threads_lock: protects @threads
 * @threads: its attached threads
 * @scan_entries: its entries in scan sets.  The index is that of an undo record, or
 *	AQS_MM_SCAN_INDEX, or a lock group.
 * @join_lock: serializes joining lock groups, and protects @nr_lock_groups
 * @nr_lock_groups: the number of lock groups in @scan_entries
 * @readers_lock: protects @readers, and &aqs_thread_page.reader_registered of its threads
 * @readers: the threads that may have read records; see readers.c
 * @free_list_lock: protects @free_list
 * @free_list: user address of the first reusable thread page, or 0.  The list continues
 *	through &aqs_thread_page.next_free.
 */
struct aqs_process {
	const struct signal_struct *signal;
	struct pid *pid;
	struct mm_struct *mm;
	struct aqs_user *user;
	struct page *pinned_page;
	struct aqs_undo_table *undo_table;
	u64 undo_table_address;
	u32 own_lock_group;
	u64 name_table_address;
	refcount_t refs;
	int dead;
	struct llist_node dead_node;
	struct rcu_head rcu;

	/* Changed under the registry lock in thread.c. */
	struct hlist_node by_signal;
	struct hlist_node user_node;
	u64 fork_child_id;

	struct aqs_counter_entry *counters[1 << AQS_COUNTER_BITS];
	atomic_t nr_counter_entries[AQS_NR_TYPES + 1];

	struct mutex threads_lock; /* protects @threads */
	struct list_head threads;

	struct xarray scan_entries;
	struct mutex join_lock; /* protects @nr_lock_groups */
	unsigned int nr_lock_groups;

	struct mutex readers_lock; /* protects @readers */
	struct list_head readers;

	spinlock_t free_list_lock; /* protects @free_list */
	u64 free_list;
};

/**
 * struct aqs_thread - a task that has attached, until exit or exec
 * @id: the value that it stores in &aqs_object.owner
 * @task: a reference to the task
 * @process: a reference to its process
 * @pinned_page: the user page that contains @page
 * @page: kernel address of its thread page
 * @page_user_address: user address of its thread page
 * @refs: one until it is reaped, and one for each temporary reference
 * @dead: set once, by exit.c.  aqs_thread_is_dead() detects a death earlier.
 * @death_published: since @dead was set, the death count has been changed if that was necessary
 * @has_subscriber: user space may have cached that it is alive, so its death must be counted
 * @is_death_logged: aqs_log_death() has handled its death; under that function's lock
 * @dead_node: entry in &aqs_user.dead_threads
 * @rcu: delays freeing until lockless lookups and wake-ups have finished
 * @by_task: entry in the hash table that is keyed by @task
 * @by_id: entry in the hash table that is keyed by @id
 * @process_link: entry in &aqs_process.threads
 * @reader_link: entry in &aqs_process.readers, under &aqs_process.readers_lock
 * @woken: it has been woken since it last called aqs_prepare_to_sleep()
 * @sleep: what it sleeps on
 * @wake_q_next: the next thread on a &struct aqs_wake_q, or NULL if it is on none
 * @owner_waiters_lock: protects @owner_waiters and &aqs_thread_page.waiter_bits
 * @owner_waiters: waiters to wake when this thread releases a hold or dies
 * @history_lock: protects @history
 * @history: its parking and its retries.  Only the thread changes this.
 * @memberships: the &struct aqs_membership of each group that it has joined
 * @nr_memberships: length of @memberships
 * @waiters: its wait slots
 * @party_slots: the barriers that its arrival record can refer to
 */
struct aqs_thread {
	u64 id;
	struct task_struct *task;
	struct aqs_process *process;
	struct page *pinned_page;
	struct aqs_thread_page *page;
	u64 page_user_address;
	refcount_t refs;
	int dead;
	bool is_death_logged;
	bool death_published;
	bool has_subscriber;
	struct llist_node dead_node;
	struct rcu_head rcu;

	/* Changed under the registry lock in thread.c. */
	struct hlist_node by_task;
	struct hlist_node by_id;

	struct list_head process_link;
	struct list_head reader_link;

	bool woken;
	struct rcuwait sleep;
	struct aqs_thread *wake_q_next;

	struct mutex owner_waiters_lock; /* protects @owner_waiters */
	struct list_head owner_waiters;

	spinlock_t history_lock; /* protects @history */
	struct aqs_history history;

	/* Only the thread changes these, and after its death its reaper. */
	struct list_head memberships;
	unsigned int nr_memberships;
	struct aqs_waiter waiters[AQS_WAIT_SLOTS];
	struct aqs_party_slot party_slots[AQS_PARTY_SLOTS];
};

/**
 * struct aqs_remote - a task through which inspection reads a process
 * @process: a reference to the process, or NULL if it has not attached
 * @mm: its address space, referenced with mmgrab(), or NULL until aqs_remote_find_process()
 * @task: a reference to one of its tasks, or NULL if the structure is empty.  The task
 *	may have exited or called exec since the reference was taken.
 */
struct aqs_remote {
	struct aqs_process *process;
	struct mm_struct *mm;
	struct task_struct *task;
};

/* Returns whether @waiter is on &aqs_wait_queue.waiters. */
static inline bool aqs_waiter_is_queued(const struct aqs_waiter *waiter)
{
	return waiter->state == AQS_WAITER_QUEUED || waiter->state == AQS_WAITER_LEASED;
}

static inline bool aqs_is_hosted_id(u64 id)
{
	return (id & AQS_HOSTED_ID_TAG) == AQS_HOSTED_ID_TAG;
}

/* uaccess.c */

/* Evaluates @access, a user access that returns an error code, with page faults disabled. */
#define aqs_nofault(access)          \
	({                           \
		int __err;           \
		pagefault_disable(); \
		__err = (access);    \
		pagefault_enable();  \
		__err;               \
	})

static inline struct aqs_object __user *aqs_to_user_object(u64 address)
{
	return u64_to_user_ptr(address);
}

static inline struct aqs_group __user *aqs_to_user_group(u64 address)
{
	return u64_to_user_ptr(address);
}

bool aqs_fixup_fault(int err, u64 address, size_t size);
void *aqs_pin_page(u64 address, struct page **page);
void aqs_unpin_page(struct mm_struct *mm, struct page *page);

/* user.c */
extern struct workqueue_struct *aqs_recovery_workqueue;
unsigned long aqs_get_current_user_id(void);
u32 aqs_get_current_lock_group(void);
u64 aqs_get_random_thread_id(void);
bool aqs_may_signal_task(struct task_struct *task);
struct aqs_user *aqs_user_get_current(work_func_t run_reaper, work_func_t run_notifier);
struct aqs_user *aqs_user_get_next(struct aqs_user *prev);
void aqs_user_put(struct aqs_user *user);
void aqs_user_init(void);

/* key.c */
bool aqs_init_key(struct aqs_key *key, const struct vm_area_struct *vma, u64 address,
		  enum aqs_queue_kind kind);
bool aqs_vma_maps_key(const struct vm_area_struct *vma, u64 address, const struct aqs_key *key);
int aqs_get_key(u64 address, enum aqs_queue_kind kind, struct aqs_key *key);
int aqs_find_key_address(const struct aqs_key *key, u64 *address);
u64 aqs_get_hashable_offset(const struct aqs_key *key);
bool aqs_keys_are_equal(const struct aqs_key *key, const struct aqs_key *other);
bool aqs_vma_has_other_key(const struct vm_area_struct *vma, u64 address,
			   const struct aqs_key *key);

/* task.c */
bool aqs_task_has_left_mm(const struct task_struct *task, const struct mm_struct *mm);
bool aqs_process_has_new_mm(const struct aqs_process *process);

/* fence.c */
int aqs_get_cpu_to_fence(const struct aqs_thread *thread);
void aqs_fence_cpus(const struct cpumask *cpus);
void aqs_fence_thread(const struct aqs_thread *thread);

/* spin.c */
bool aqs_continue_spinning(struct aqs_thread *self, ktime_t spin_deadline);
bool aqs_cpu_is_uncontended(void);
void aqs_update_oversubscribed(struct aqs_thread *self);
void aqs_record_batch_wakeup(void);
void aqs_yield_until_woken(struct aqs_thread *self);
int aqs_ioctl_yield(struct aqs_thread *self);

/* thread.c */
extern struct aqs_device_page *aqs_device_page;
void aqs_count_death(void);
bool aqs_subscribe_to_death(struct aqs_thread *thread);
struct aqs_thread *aqs_find_thread(const struct task_struct *task);
struct aqs_process *aqs_find_process(const struct task_struct *task);
struct aqs_thread *aqs_thread_get_by_id(u64 id);
bool aqs_thread_is_dead(const struct aqs_thread *thread);
bool aqs_process_is_dead(const struct aqs_process *process);
void aqs_process_put(struct aqs_process *process);
struct aqs_process *aqs_process_get_next(struct aqs_user *user, struct aqs_process *prev);
void aqs_thread_put(struct aqs_thread *thread);
int aqs_pop_free_thread_page(u64 *address);
struct aqs_process *aqs_registry_add_process(struct aqs_process *new_process);
void aqs_registry_add_thread(struct aqs_thread *thread, u64 parent_id);
void aqs_registry_remove_process(struct aqs_process *process);
void aqs_registry_remove_thread(struct aqs_thread *thread);

/* stall.c */
bool aqs_task_is_stopped(struct task_struct *task);
bool aqs_thread_is_stalled(struct aqs_thread *thread);

/* wake.c */
extern struct workqueue_struct *aqs_stall_workqueue;
void aqs_arm_stall_timer(struct aqs_wait_queue *queue);
void aqs_wake_thread(struct aqs_thread *thread);
void aqs_wake_waiter(struct aqs_waiter *waiter);
void aqs_wait_queue_unlock(struct aqs_wait_queue *queue);
void aqs_wait_queue_unlock_nested(struct aqs_wait_queue *queue, struct aqs_wait_queue *outer);
ktime_t aqs_deadline_to_ktime(s64 deadline_ns, u32 flags);
int aqs_check_interrupt_and_deadline(struct aqs_thread *self, u32 flags, ktime_t deadline);
void aqs_prepare_to_sleep(struct aqs_thread *self);
void aqs_sleep_until_woken(struct aqs_thread *self, u32 flags, ktime_t deadline);

/*
 * Evaluates @operation under the lock of @queue.  While its result is -EFAULT, faults in @size
 * bytes at @address and repeats it.  Returns its last result, or -EINTR if the caller is killed.
 */
#define aqs_run_locked(queue, address, size, operation)              \
	({                                                           \
		int __ret;                                           \
		do {                                                 \
			__ret = mutex_lock_killable(&(queue)->lock); \
			if (__ret)                                   \
				break;                               \
			__ret = (operation);                         \
			aqs_wait_queue_unlock(queue);                \
		} while (aqs_fixup_fault(__ret, address, size));     \
		__ret;                                               \
	})

/* undo_index.c */
void aqs_undo_index_update(struct aqs_wait_queue *queue, u32 id);
void aqs_undo_index_notify(u32 id);
void aqs_undo_index_init(void);

/* hash.c */
typedef int aqs_queue_visitor_t(struct aqs_wait_queue *queue, void *arg);
unsigned int aqs_get_private_list_index(const struct mm_struct *mm);
struct aqs_wait_queue *aqs_wait_queue_find(const struct aqs_key *key);
struct aqs_wait_queue *aqs_wait_queue_get_by_key(const struct aqs_key *key);
struct aqs_wait_queue *aqs_wait_queue_get_existing(u64 address, enum aqs_queue_kind kind);
struct aqs_wait_queue *aqs_wait_queue_get(u64 address, enum aqs_queue_kind kind);
unsigned int aqs_count_listed_members(const struct aqs_key *key);
void aqs_wait_queue_put(struct aqs_wait_queue *queue);
int aqs_visit_wait_queues(struct aqs_queue_list *list, aqs_queue_visitor_t *visit, void *arg);
void aqs_hash_init(void);

/* death_log.c, which follows identity.c */
void aqs_log_death(struct aqs_thread *thread);
void aqs_log_dead_owner(const struct aqs_key *key, u64 id);
void aqs_log_inconsistency(const struct aqs_key *key, const struct aqs_thread *self);
int aqs_ioctl_was_killed(u64 id);
int aqs_ioctl_death(struct aqs_death_query __user *user_arg);

/* owner.c */
struct aqs_thread *aqs_get_live_owner(const struct aqs_key *key, const struct aqs_process *process,
				      u64 id);
int aqs_check_owner_death(const struct aqs_key *key, u64 address, u64 id);

/* owner_waiters.c */
void aqs_register_owner_waiter(struct aqs_waiter *waiter, struct aqs_thread *holder);
void aqs_unregister_owner_waiter(struct aqs_waiter *waiter);
bool aqs_is_owner_waiter(const struct aqs_waiter *waiter, const struct aqs_thread *holder);
void aqs_wake_first_owner_waiter(struct aqs_thread *holder);
bool aqs_wake_owner_waiters(struct aqs_thread *holder, u32 waiter_bits, const struct aqs_key *key);

/* scan_set.c */

/* Bits 63 and 32 keep the three kinds of tag distinct. */
static inline u64 aqs_mm_tag(const struct mm_struct *mm)
{
	return (unsigned long)mm | BIT_ULL(63);
}

static inline u64 aqs_lock_group_tag(u32 group)
{
	return group;
}

static inline u64 aqs_undo_tag(u32 id)
{
	return id | BIT_ULL(32);
}

#define AQS_MM_SCAN_INDEX AQS_UNDO_RECORDS

typedef int aqs_process_visitor_t(struct aqs_process *process, u32 index, void *arg);
int aqs_scan_set_join(struct aqs_process *process, u32 index, u64 tag);
void aqs_scan_set_leave_all(struct aqs_process *process);
int aqs_scan_set_visit(u64 tag, aqs_process_visitor_t *visit, void *arg);
void aqs_scan_set_init(void);

/* record.c */
u64 aqs_get_id_address(u64 object_address, enum aqs_type type);
int aqs_read_object_id(u64 address, enum aqs_type type, u64 *id);
int aqs_init_scan_target(struct aqs_scan_target *target, struct aqs_wait_queue *queue, u64 address,
			 enum aqs_type type);
enum aqs_record_match aqs_compare_record(struct aqs_process *process, u64 address,
					 const struct aqs_scan_target *target);
bool aqs_record_matches(struct aqs_process *process, u64 address,
			const struct aqs_scan_target *target);
int aqs_ioctl_is_copy(const struct aqs_is_copy *arg);

/* readers.c */
typedef int aqs_reader_visitor_t(struct aqs_thread *thread, void *arg);
int aqs_ioctl_register_reader(struct aqs_thread *self, u32 group);
bool aqs_has_read_record(const struct aqs_thread *thread);
void aqs_unregister_reader(struct aqs_thread *thread);
bool aqs_is_live_reader(const struct aqs_thread *thread, const struct aqs_scan_target *target);
int aqs_visit_readers(const struct aqs_scan_target *target, aqs_reader_visitor_t *visit, void *arg);
int aqs_count_counted_readers(const struct aqs_scan_target *target);
int aqs_get_live_reader(const struct aqs_scan_target *target, struct aqs_thread **reader);
int aqs_fence_readers(const struct aqs_scan_target *target);

/* permits.c */
typedef void aqs_permit_visitor_t(struct aqs_process *process, u32 nr_permits, void *arg);
int aqs_ioctl_register_undo(struct aqs_thread *self, const struct aqs_register_undo *arg);
int aqs_visit_permit_holders(const struct aqs_scan_target *target, aqs_permit_visitor_t *visit,
			     void *arg);
int aqs_count_held_permits(const struct aqs_scan_target *target);
bool aqs_process_has_permits(const struct aqs_process *process);
void aqs_notify_permit_waiters(const struct aqs_process *process);

/* arrivals.c */
typedef void aqs_arrival_visitor_t(struct aqs_thread *thread, u64 arrival, void *arg);
int aqs_assign_party_slot(struct aqs_thread *self, u32 index, u64 address);
void aqs_update_party_slot(struct aqs_thread *self, const struct aqs_key *key);
void aqs_unassign_party_slots(struct aqs_thread *thread);
int aqs_visit_arrivals(const struct aqs_scan_target *target, aqs_arrival_visitor_t *visit,
		       void *arg);
int aqs_get_late_party(const struct aqs_scan_target *target, u32 current_round,
		       struct aqs_thread **thread);

/* release.c */
int aqs_ioctl_released(struct aqs_thread *self, u64 address);

/* predicate.c */
int aqs_predicate_validate(const struct aqs_predicate *predicate);
enum aqs_queue_kind aqs_predicate_get_queue_kind(const struct aqs_predicate *predicate);
bool aqs_predicate_fixup_fault(int err, const struct aqs_predicate *predicate);
int aqs_predicate_request_wake(const struct aqs_predicate *predicate);
unsigned int aqs_count_live_members(const struct aqs_wait_queue *queue);
struct aqs_object aqs_predicate_combine_objects(const struct aqs_predicate *predicate,
						const struct aqs_object *object,
						const struct aqs_ring_end *base);
int aqs_predicate_evaluate_count(struct aqs_wait_queue *queue,
				 const struct aqs_predicate *predicate, int *surplus);
int aqs_predicate_evaluate(struct aqs_wait_queue *queue, const struct aqs_predicate *predicate,
			   struct aqs_thread **blocker);

/* wait_queue.c */
struct aqs_waiter *aqs_wait_queue_peek_head(const struct aqs_wait_queue *queue);
void aqs_wait_queue_wake_head(struct aqs_wait_queue *queue);
void aqs_update_stall_timer(struct aqs_wait_queue *queue);
void aqs_set_suspended(struct aqs_waiter *waiter, bool suspended);
void aqs_suspend_stalled_heads(struct aqs_wait_queue *queue);
void aqs_enqueue_waiter(struct aqs_waiter *waiter);
void aqs_unlink_waiter(struct aqs_waiter *waiter);
int aqs_set_handoff_flag(struct aqs_waiter *waiter, u64 address);
void aqs_withdraw_handoff_flag(struct aqs_waiter *waiter);
int aqs_update_waiters_flag(const struct aqs_waiter *waiter, u64 address);
void aqs_requeue_list_add(struct aqs_waiter *waiter);
void aqs_requeue_list_remove(struct aqs_waiter *waiter);
void aqs_requeue_waiter(struct aqs_waiter *waiter);
void aqs_complete_party(struct aqs_waiter *waiter);
void aqs_complete_parties(struct aqs_wait_queue *queue);
void aqs_requeue_list_break(struct aqs_wait_queue *queue);
void aqs_handle_dead_owner(struct aqs_wait_queue *queue, u64 address);
int aqs_requeue_list_check_deaths(struct aqs_waiter *waiter);
void aqs_wait_queue_recheck(struct aqs_wait_queue *queue);
void aqs_wake_pollers(struct aqs_wait_queue *queue);
int aqs_ioctl_wake(u64 address, enum aqs_queue_kind kind);

/* notify.c */
void aqs_notify_private_queues(const struct aqs_process *process);
void aqs_notify_shared_queues(void);
void aqs_run_notifier(struct work_struct *work);

/* barrier.c */
int aqs_party_step(struct aqs_waiter *party, bool check_deaths);
int aqs_ioctl_count_death(struct aqs_thread *self);
int aqs_ioctl_barrier(struct aqs_thread *self, const struct aqs_barrier_request *arg);

/* member.c */
void aqs_mark_memberships_dying(struct aqs_thread *thread);
bool aqs_drop_memberships(struct aqs_thread *thread);
int aqs_ioctl_member(struct aqs_thread *self, struct aqs_member __user *user_arg);

/* cond.c */
int aqs_release_and_await_signal(struct aqs_waiter *waiter);
int aqs_cond_forward_signal(struct aqs_waiter *waiter);
int aqs_cond_remove_waiter(struct aqs_waiter *waiter);
int aqs_ioctl_inconsistent(struct aqs_thread *self, u64 address);
int aqs_ioctl_signal(struct aqs_thread *self, u64 address);
int aqs_ioctl_broadcast(struct aqs_thread *self, u64 address);

/* waiter.c */
void aqs_waiter_start(struct aqs_waiter *waiter);
void aqs_waiter_resume(struct aqs_waiter *waiter, s32 value, ktime_t deadline);
int aqs_waiter_step(struct aqs_waiter *waiter, struct aqs_thread **blocker);
void aqs_waiter_put_queues(struct aqs_waiter *waiter);
void aqs_waiter_end_lease(struct aqs_waiter *waiter, u32 flags);
void aqs_waiter_abort(struct aqs_waiter *waiter);

/* wait.c */
int aqs_ioctl_wait(struct aqs_thread *self, const struct aqs_wait *arg);
int aqs_ioctl_end_lease(struct aqs_thread *self, const struct aqs_end_lease *arg);

/* subscriber.c */
struct poll_table_struct;
typedef int aqs_task_visitor_t(struct task_struct *task, void *arg);
void aqs_free_subscribers(struct aqs_subscribers *subscribers);
void aqs_record_subscriber(struct aqs_subscribers *subscribers,
			   const struct poll_table_struct *table);
int aqs_visit_subscribers(struct aqs_subscribers *subscribers, aqs_task_visitor_t *visit,
			  void *arg);

/* poll.c */
int aqs_ioctl_pollfd(const struct aqs_predicate *predicate);
int aqs_ioctl_wait_any(struct aqs_thread *self, const struct aqs_wait_any *arg);

/* park.c */
int aqs_ioctl_park(struct aqs_thread *self, const struct aqs_park_wait *arg);
int aqs_ioctl_unpark(u64 id);
int aqs_ioctl_interrupt(u64 id);

/* cancel.c */
int aqs_ioctl_cancel(struct aqs_thread *self, const struct aqs_cancel *arg);

/* query.c */
int aqs_ioctl_is_stalled(u64 id);
int aqs_ioctl_count(const struct aqs_count *arg);
int aqs_ioctl_owner(struct aqs_thread *self, const struct aqs_owner *arg);

/* counters.c */
struct aqs_counter_entry *aqs_get_counter_entry(struct aqs_process *process, u64 address, u16 type);
ktime_t aqs_count_wait_start(struct aqs_counter_entry *entry, bool is_new_wait);
void aqs_count_wait_end(struct aqs_counter_entry *entry, bool timed_out);
struct aqs_counters aqs_read_counters(struct aqs_counter_entry *entry);
int aqs_ioctl_recovered(struct aqs_thread *self, const struct aqs_recovered *arg);

/* history.c */
void aqs_record_release(struct aqs_thread *self);
int aqs_wait_and_record(struct aqs_thread *self, const struct aqs_wait *arg);
int aqs_wait_any_and_record(struct aqs_thread *self, const struct aqs_wait_any *arg);
int aqs_park_and_record(struct aqs_thread *self, const struct aqs_park_wait *arg);
struct aqs_history aqs_read_history(struct aqs_thread *thread);

/* remote.c */
struct aqs_remote aqs_remote_copy(const struct aqs_remote *remote);
void aqs_remote_find_process(struct aqs_remote *remote);
struct aqs_remote aqs_remote_get_thread(const struct aqs_thread *thread);
struct aqs_remote aqs_remote_get_process(struct aqs_process *process);
void aqs_remote_put(const struct aqs_remote *remote);
bool aqs_remote_is_live(const struct aqs_remote *remote);
bool aqs_remote_is_visible(const struct aqs_remote *remote);
bool aqs_remote_read(const struct aqs_remote *remote, u64 address, void *buffer, int size);
bool aqs_remote_get_key(const struct aqs_remote *remote, u64 address, enum aqs_queue_kind kind,
			struct aqs_key *key);
typedef int aqs_mapping_visitor_t(struct aqs_process *process, u64 address, void *arg);
void aqs_visit_mappings(const struct aqs_remote *remote, u64 address, const struct aqs_key *key,
			aqs_mapping_visitor_t *visit, void *arg);

/* name.c */
int aqs_ioctl_names(struct aqs_thread *self, u64 __user *user_arg);
void aqs_read_remote_name(const struct aqs_remote *remote, u64 address, char *text);
typedef int aqs_name_visitor_t(const struct aqs_name *name, void *arg);
int aqs_visit_remote_names(const struct aqs_remote *remote, aqs_name_visitor_t *visit, void *arg);

/* inspect.c and inspect_process.c; see also inspect.h */
void aqs_inspect_init(void);

/* inspect_ioctl.c */
int aqs_ioctl_inspect(struct aqs_inspect __user *user_arg);

/* exit.c */
void aqs_run_reaper(struct work_struct *work);
void aqs_handle_thread_exit(struct task_struct *task);
void aqs_handle_process_exit(struct task_struct *task);

/* probe.c */
void aqs_handle_task_exit(struct task_struct *task);
int aqs_register_exit_probes(void);
void aqs_start_death_count(struct aqs_device_page *page);
void aqs_unregister_exit_probes(void);

/* attach.c */
int aqs_ioctl_attach(struct aqs_attach __user *user_arg);

/* ioctl.c */
long aqs_dispatch_ioctl(struct file *file, unsigned int cmd, unsigned long raw_arg);

#endif /* AQS_MODULE_H */
