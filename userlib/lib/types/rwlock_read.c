// SPDX-License-Identifier: MIT
/*
 * The reader's side of the protocol in rwlock.h.
 *
 * The fast paths in aqs_inline.h handle a lock whose record is in its own bucket, and this
 * file handles the rest.  A signal handler may take read locks at any point, provided that it
 * releases them before it returns.  Each function here therefore leaves the records valid after
 * every store.  A record never moves, because a concurrent holder scan could miss it.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "rwlock.h"

static_assert(AQS_MAX_READ_LOCKS == AQS_READ_RECORDS, "each lock needs one read record");

static __u64 get_record_address(const struct aqs_read_record *record)
{
	return record->address & ~(__u64)(AQS_READ_COUNTED | AQS_READ_PENDING | AQS_READ_REENTERED);
}

static bool is_hold(const struct aqs_read_record *record)
{
	return record->address && !(record->address & AQS_READ_PENDING);
}

static __u32 get_record_id(const struct aqs_read_record *record)
{
	return (__u32)record->word;
}

/* The table uses linear probing, and wraps around at its end. */
static struct aqs_read_record *get_next_record(struct aqs_read_record *record)
{
	struct aqs_read_record *records = aqs_internal_thread_page->records;

	return ++record == records + AQS_READ_RECORDS ? records : record;
}

/* Returns the first record with the id of @lock for which @matches returns true, or null. */
AQS_INLINE struct aqs_read_record *find_record(
	const struct aqs_rwlock_object *lock,
	bool (*matches)(const struct aqs_read_record *record, const struct aqs_rwlock_object *lock))
{
	__u32 id = load_relaxed(&lock->id);
	struct aqs_read_record *bucket = aqs_get_bucket(aqs_internal_thread_page, id);
	struct aqs_read_record *record = bucket;
	__u32 displaced_count = bucket->word / AQS_READ_DISPLACED;

	while (get_record_id(record) != id || !matches(record, lock)) {
		record = get_next_record(record);
		if (!displaced_count || record == bucket)
			return nullptr;
		displaced_count -= get_record_id(record) &&
				   AQS_READ_BUCKET(record->word) == AQS_READ_BUCKET(id);
	}
	return record;
}

static inline bool is_hold_on(const struct aqs_read_record *record,
			      const struct aqs_rwlock_object *lock)
{
	return is_hold(record) &&
	       aqs_is_record_of(lock, AQS_TYPE_RWLOCK, get_record_address(record));
}

/* A pending record means that the caller is a signal handler that interrupted a lock or unlock. */
static bool is_pending(const struct aqs_read_record *record, const struct aqs_rwlock_object *lock)
{
	return record->address & AQS_READ_PENDING;
}

/* Returns the record of the caller's read hold on @lock, or null if it has none. */
AQS_INLINE struct aqs_read_record *find_hold(const struct aqs_rwlock_object *lock)
{
	return find_record(lock, is_hold_on);
}

/* Returns a new pending record for @lock, or null if all records are in use. */
static inline struct aqs_read_record *publish_record(const struct aqs_rwlock_object *lock, __u32 id)
{
	struct aqs_read_record *bucket = aqs_get_bucket(aqs_internal_thread_page, id);
	struct aqs_read_record *record = bucket;

	while (get_record_id(record)) {
		record = get_next_record(record);
		if (unlikely(record == bucket))
			return nullptr;
	}
	/* A search ends after as many records as the bucket counts, so the count must come first. */
	if (record != bucket)
		aqs_set_record_word(bucket, bucket->word + AQS_READ_DISPLACED);
	aqs_set_record_word(record, record->word + id);
	aqs_set_record_address(record, to_address(lock) | AQS_READ_PENDING);
	return record;
}

/* Clear @record, which is pending or has one hold, and wake a writer that waits for it. */
AQS_INLINE int clear_record(struct aqs_read_record *record, struct aqs_rwlock_object *lock)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;
	__u32 id = get_record_id(record);
	struct aqs_read_record *bucket = aqs_get_bucket(page, id);

	aqs_leave_read(&lock->object, record, record->address);
	aqs_set_record_word(record, record->word - id);
	if (record != bucket)
		aqs_set_record_word(bucket, bucket->word - AQS_READ_DISPLACED);
	return aqs_finish_release(page, &lock->object);
}

static __u32 get_hold_count(const struct aqs_read_record *record)
{
	return record ? load_relaxed(aqs_get_extra_holds(record)) + 1 : 0;
}

void aqs_rwlock_set_read_holds(struct aqs_rwlock_object *lock, __u32 hold_count)
{
	aqs_set_read_holds(find_hold(lock), hold_count);
}

/* @lock may be uninitialized memory, so it is read only if a record has its address. */
void aqs_rwlock_discard_read_holds(struct aqs_rwlock_object *lock)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;

	if (!page->active_id || !aqs_get_thread_state()->has_registered_as_reader)
		return;
#pragma GCC unroll 10
	for (__u32 i = 0; i < AQS_READ_RECORDS; i++) {
		struct aqs_read_record *record = &page->records[i];

		if (unlikely(record->address) && get_record_address(record) == to_address(lock) &&
		    is_hold(record) && get_record_id(record) == (__u32)lock->id) {
			aqs_set_read_holds(record, 1);
			clear_record(record, lock);
		}
	}
}

/*
 * A thread calls this once in READS_PER_SAMPLE counted reads, to set the bias on a lock that is
 * mostly read.  The caller has incremented the reader count, which excludes writers.
 */
void aqs_internal_consider_bias(struct aqs_object *object)
{
	struct aqs_rwlock_object *lock = (struct aqs_rwlock_object *)object;
	__u32 read_count = load_relaxed(&lock->read_count) + READS_PER_SAMPLE;
	__u16 now, remaining;

	aqs_internal_thread_page->bias_countdown = READS_PER_SAMPLE - 1;
	store_relaxed(&lock->read_count, read_count < READS_BEFORE_BIAS ? read_count : 0);
	if (read_count < READS_BEFORE_BIAS)
		return;

	now = get_bias_tick();
	remaining = load_relaxed(&lock->bias_tick) - now;
	if (remaining && remaining <= MAX_UNBIASED_TICKS)
		return;
	store_relaxed(&lock->bias_tick, now);
	set_bits_seq_cst(&lock->object.value, AQS_RW_BIAS);
}

static __u64 get_or_assign_id(struct aqs_rwlock_object *lock)
{
	__u64 id = load_relaxed(&lock->id), new_id;

	if (likely(AQS_LOCK_GROUP(id) & AQS_LOCK_GROUP_VALID))
		return id;
	new_id = (__u64)aqs_internal_thread_page->own_lock_group << 32 | aqs_generate_object_id();
	return cmpxchg_seq_cst(&lock->id, &id, new_id) ? new_id : id;
}

/* Make holder scans for the locks of @group visit the calling thread. */
static inline int register_reader(__u32 group)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;
	__u32 *cached_group = &aqs_get_thread_state()->registered_groups[group % GROUP_CACHE_SIZE];

	if (*cached_group != group || !load_relaxed(&page->reader_registered)) {
		int ret = aqs_call_device(AQS_IOC_REGISTER_READER, &group);

		if (ret)
			return -ret;
		*cached_group = group;
		aqs_get_thread_state()->has_registered_as_reader = true;
	}
	page->reader_group = group;
	return 0;
}

/* Store a new pending record for @lock in *@record.  Returns EOVERFLOW if all are in use. */
AQS_INLINE int publish_visible_record(struct aqs_rwlock_object *lock,
				      struct aqs_read_record **record)
{
	__u64 lock_id = get_or_assign_id(lock);

	for (;;) {
		int rc = register_reader(AQS_LOCK_GROUP(lock_id));

		if (unlikely(rc))
			return rc;
		*record = publish_record(lock, lock_id);
		if (unlikely(!*record))
			return EOVERFLOW;
		/* A holder scan sees a record only if the thread is still registered after it. */
		if (likely(load_relaxed(&aqs_internal_thread_page->reader_registered)))
			return 0;
		clear_record(*record, lock);
	}
}

struct aqs_read_record *aqs_publish_pending_record(struct aqs_rwlock_object *lock)
{
	struct aqs_read_record *record;

	return publish_visible_record(lock, &record) ? nullptr : record;
}

static bool is_pending_at(const struct aqs_read_record *record,
			  const struct aqs_rwlock_object *lock)
{
	return record->address == (to_address(lock) | AQS_READ_PENDING);
}

struct aqs_read_record *aqs_find_pending_record(const struct aqs_rwlock_object *lock)
{
	return find_record(lock, is_pending_at);
}

void aqs_clear_pending_record(struct aqs_read_record *record, struct aqs_rwlock_object *lock)
{
	clear_record(record, lock);
}

AQS_INLINE int try_first_read_hold(struct aqs_rwlock_object *lock, enum aqs_try_flags try_flags)
{
	aqs_thread_t owner = load_relaxed(&lock->object.owner);
	struct aqs_thread_page *page = aqs_internal_thread_page;
	bool caller_is_owner = owner == page->id;
	struct aqs_read_record *record;
	int rc;

	if (!caller_is_owner && (owner || aqs_must_queue(&lock->object, AQS_LOCK_QUEUE, try_flags)))
		return EBUSY;
	if (unlikely(caller_is_owner && aqs_get_thread_state()->recovering_lock == lock))
		aqs_rwlock_mark_broken_if_written(lock);
	rc = publish_visible_record(lock, &record);
	if (unlikely(rc))
		return rc;

	/* The owner finds the count closed only if this is a signal handler in its holder scan. */
	if (aqs_enter_read(&lock->object, record,
			   caller_is_owner ? 0 : AQS_WORD_VALUE(AQS_RW_CLOSED), caller_is_owner))
		return aqs_get_lock_status(&lock->object);
	clear_record(record, lock);
	return EBUSY;
}

AQS_INLINE int try_add_read_hold(struct aqs_rwlock_object *lock, enum aqs_try_flags try_flags)
{
	struct aqs_read_record *record = find_hold(lock);
	__u32 hold_count = get_hold_count(record);

	if (!record)
		return try_first_read_hold(lock, try_flags);
	if (hold_count == AQS_MAX_HOLDS)
		return EOVERFLOW;
	aqs_set_read_holds(record, hold_count + 1);
	return aqs_get_lock_status(&lock->object);
}

static noinline int retry_read_hold(struct aqs_rwlock_object *lock, enum aqs_try_flags try_flags)
{
	return try_add_read_hold(lock, try_flags);
}

static int try_lock_read(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct aqs_rwlock_object *lock = get_rwlock(op);
	int own_result, rc = retry_read_hold(lock, try_flags);

	if (rc != EBUSY || !(try_flags & TRY_CHECK_LIVENESS))
		return rc;

	/* Only the owner may clean up after a dead owner, so become the owner temporarily. */
	own_result = aqs_rwlock_try_own(lock, try_flags);
	if (own_result && own_result != EDEADLK)
		return own_result;
	rc = retry_read_hold(lock, try_flags);
	if (!own_result)
		aqs_release_lock(&lock->object);
	return rc;
}

/*
 * A queued writer waits for the pending record of the interrupted call, so a signal handler that
 * queued behind that writer would deadlock.  It retries at intervals instead, and sleeps in a raw
 * system call because nanosleep() is a cancellation point.
 */
static int lock_read_without_queueing(struct aqs_operation *op, struct aqs_timeout timeout)
{
	static const struct timespec interval = { .tv_nsec = 100000 };
	int64_t deadline_ns = aqs_get_deadline_ns(timeout);
	int saved_errno = errno, rc;

	while ((rc = aqs_acquire_object(op, TRY_TIMEOUT)) == EBUSY &&
	       (rc = aqs_check_wait_expiry(timeout.wait_flags, deadline_ns)) == EBUSY)
		syscall(SYS_nanosleep, &interval, nullptr);
	errno = saved_errno;
	return rc;
}

static noinline int lock_read_contended(struct aqs_rwlock_object *lock, struct aqs_timeout timeout)
{
	struct aqs_operation op;

	op = (struct aqs_operation){
		.try_acquire = try_lock_read,
		.wait.predicate = { .object = to_address(lock), .type = AQS_TYPE_RWLOCK },
		.wait.flags = aqs_get_queueing_flags(&lock->object) | AQS_WAIT_SHARED,
	};
	/* A signal handler must not queue behind a waiter that the interrupted unlock would wake. */
	aqs_finish_release(aqs_internal_thread_page, &lock->object);
	if (timeout.mode != TIMEOUT_MODE_TRY && find_record(lock, is_pending))
		return lock_read_without_queueing(&op, timeout);
	return aqs_acquire_object(&op, timeout);
}

static noinline int lock_read_slow(struct aqs_rwlock_object *lock, struct aqs_timeout timeout)
{
	int rc = aqs_ensure_attached() ?: try_add_read_hold(lock, TRY_DEFAULT);

	return rc == EBUSY ? lock_read_contended(lock, timeout) : rc;
}

AQS_INLINE int lock_read(aqs_rwlock_t *lock, struct aqs_timeout timeout)
{
	return aqs_rwlock_rdlock_fast(lock) ? 0 : lock_read_slow(to_rwlock(lock), timeout);
}

int aqs_rwlock_rdlock(aqs_rwlock_t *lock)
{
	return lock_read(lock, NO_TIMEOUT);
}

int aqs_rwlock_tryrdlock(aqs_rwlock_t *lock)
{
	if (aqs_has_live_owner(&to_rwlock(lock)->object) && !aqs_rwlock_read_holds(lock))
		return EBUSY;
	return lock_read(lock, TRY_TIMEOUT);
}

int aqs_rwlock_rdlock_until(aqs_rwlock_t *lock, const struct timespec *deadline)
{
	struct aqs_timeout timeout = aqs_make_timeout(deadline);

	return aqs_check_timeout(timeout) ?: lock_read(lock, timeout);
}

static noinline int unlock_read_slow(struct aqs_rwlock_object *lock)
{
	struct aqs_read_record *record = aqs_ensure_attached() ? nullptr : find_hold(lock);

	if (unlikely(!record))
		return EPERM;
	if (likely(!(record->address & AQS_READ_REENTERED)))
		return clear_record(record, lock);
	aqs_set_read_holds(record, get_hold_count(record) - 1);
	return 0;
}

int aqs_rwlock_rdunlock(aqs_rwlock_t *lock)
{
	return aqs_rwlock_rdunlock_fast(lock) ? 0 : unlock_read_slow(to_rwlock(lock));
}

unsigned int aqs_rwlock_read_holds(aqs_rwlock_t *lock)
{
	return aqs_ensure_attached() ? 0 : get_hold_count(find_hold(to_rwlock(lock)));
}
