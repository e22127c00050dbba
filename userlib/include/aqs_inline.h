/* SPDX-License-Identifier: MIT */
/*
 * Internal: the fast paths, which both libaqs and its callers compile.
 *
 * A call into a shared library costs as much as an atomic instruction, so <aqs.h> runs these
 * functions before it makes the shortest calls.  Each fast path either performs the whole
 * operation or changes nothing.  Compiled programs contain this code, so every library with the
 * same soname must follow the same protocols.  This header must stay valid C11 and C++17.
 */
#ifndef AQS_INLINE_H
#define AQS_INLINE_H

#ifndef AQS_LIBRARY
#pragma GCC system_header
#endif

#include <aqs.h>
#include <linux/aqs.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AQS_INLINE	static inline __attribute__((__always_inline__))
#define AQS_LIKELY(x)	__builtin_expect(!!(x), 1)
#define AQS_UNLIKELY(x) __builtin_expect(!!(x), 0)

/*
 * Each atomic operation is named for its memory order.  Acquire order is not enough for a load
 * that is marked "store-load": there two threads each write one field and then read the other's,
 * and only sequential consistency guarantees that at least one sees the other's write.
 */
#define AQS_COMPILER_BARRIER()	__atomic_signal_fence(__ATOMIC_SEQ_CST)
#define AQS_LOAD_RELAXED(p)	__atomic_load_n(p, __ATOMIC_RELAXED)
#define AQS_LOAD_SEQ_CST(p)	__atomic_load_n(p, __ATOMIC_SEQ_CST)
#define AQS_STORE_RELAXED(p, v) __atomic_store_n(p, v, __ATOMIC_RELAXED)
#define AQS_STORE_RELEASE(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
/* Returns true on success.  On failure, *@expected receives the current value. */
#define AQS_CMPXCHG_SEQ_CST(p, expected, v) \
	__atomic_compare_exchange_n(p, expected, v, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/* The fields of a read-write lock's value. */
#define AQS_RW_COUNT  0x0fffffff /* The reader count, which each reader updates for itself. */
#define AQS_RW_CLOSED 0x10000000 /* The owner runs a holder scan, so no reader may enter. */
#define AQS_RW_SCAN   0x20000000 /* The bias was revoked, but uncounted readers may remain. */
#define AQS_RW_BIAS   0x40000000 /* Readers publish a read record and skip the count. */

/* Flags in the low bits of the address in a read record, besides AQS_READ_COUNTED. */
#define AQS_READ_PENDING   0x2 /* The thread is acquiring or releasing, and may have no hold. */
#define AQS_READ_REENTERED 0x4 /* The thread has more than one hold. */

/* libaqs exports these symbols for this header alone.  Programs must not use them directly. */
#pragma GCC visibility push(default)

/*
 * The calling thread's page, which is never NULL.  Its active_id is 0 until the thread attaches to
 * the module, and again after fork() or vfork().  Every fast path then fails before it stores.
 */
extern __thread struct aqs_thread_page *aqs_internal_thread_page
	__attribute__((__tls_model__("initial-exec")));

/* How many times the calling thread has acquired an object since its latest collision. */
extern __thread unsigned int aqs_internal_acquire_count
	__attribute__((__tls_model__("initial-exec")));

/* The library's mapping of the device.  Until there is one, this points to a zeroed structure. */
extern const struct aqs_device_page *aqs_internal_device_page;

int aqs_internal_notify_release(const struct aqs_object *object);
void aqs_internal_handle_collision(const struct aqs_object *object);
void aqs_internal_consider_bias(struct aqs_object *lock);

#pragma GCC visibility pop

/* Masks that select the fields of aqs_object.word. */
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define AQS_WORD_AT(offset, size, bits) ((__u64)(bits) << 8 * (offset))
#else
#define AQS_WORD_AT(offset, size, bits) ((__u64)(bits) << 8 * (8 - (offset) - (size)))
#endif
#define AQS_WORD_VALUE(bits) AQS_WORD_AT(0, 4, (__u32)(bits))
#define AQS_WORD_WAKE	     AQS_WORD_AT(4, 1, 0xff)
#define AQS_WORD_QUEUED	     AQS_WORD_AT(5 + AQS_LOCK_QUEUE, 1, 0xff)
#define AQS_WORD_FLAGS(bits) AQS_WORD_AT(7, 1, bits)

/* Converts a flag of an _init call to its bit in aqs_object.flags. */
#define AQS_OBJECT_FLAG(flag) ((flag) << 1)

/*
 * The bits of aqs_object.word that send a new acquirer to the slow path even if the lock is free:
 * @value_bits of the value, the wake and queued fields, and the broken flag.
 */
#define AQS_SLOWPATH_MASK(value_bits)                                   \
	(AQS_WORD_VALUE(value_bits) | AQS_WORD_WAKE | AQS_WORD_QUEUED | \
	 AQS_WORD_FLAGS(AQS_OBJECT_BROKEN))

/*
 * A try call that finds an object held must also find out whether the holder is dead.  Each thread
 * caches the module's answers in a direct-mapped table, which follows its page.  An entry combines
 * a random 64-bit key with the death count, so every counted death invalidates all entries.
 * lib/core/liveness.h lists the kinds of key.
 */
#define AQS_LIVENESS_CACHE_SIZE 128

AQS_INLINE __u64 aqs_get_death_count(void)
{
	return __atomic_load_n(&AQS_LOAD_RELAXED(&aqs_internal_device_page)->death_count,
			       __ATOMIC_ACQUIRE);
}

/* A 32-bit compiler inlines an atomic access only if it knows that the word is aligned. */
typedef __aligned_u64 aqs_liveness_entry_t;

/**
 * struct aqs_inline_state - the library's per-thread state that the fast paths use
 * @liveness_cache: the table that is described above
 * @extra_read_holds: for each read record, the number of holds beyond the first
 */
struct aqs_inline_state {
	aqs_liveness_entry_t liveness_cache[AQS_LIVENESS_CACHE_SIZE];
	__u32 extra_read_holds[AQS_READ_RECORDS];
};

AQS_INLINE struct aqs_inline_state *aqs_get_inline_state(void)
{
	return (struct aqs_inline_state *)(aqs_internal_thread_page + 1);
}

AQS_INLINE aqs_liveness_entry_t *aqs_get_liveness_slot(__u64 key)
{
	return &aqs_get_inline_state()->liveness_cache[key % AQS_LIVENESS_CACHE_SIZE];
}

AQS_INLINE __u64 aqs_make_liveness_entry(__u64 key, __u64 death_count)
{
	return key ^ death_count;
}

AQS_INLINE bool aqs_is_cached_as_live(__u64 key)
{
	return AQS_LOAD_RELAXED(aqs_get_liveness_slot(key)) ==
	       aqs_make_liveness_entry(key, aqs_get_death_count());
}

/*
 * aqs_begin_hold() and aqs_end_hold() enclose any code in which the thread's death would leave
 * other threads waiting.  If the thread dies in between, the module has waiters check their
 * objects again.  The page keeps the address of the latest such object and counts the earlier ones.
 * That record may outlast a hold, after longjmp() for example, so it never proves ownership.
 */
AQS_INLINE void aqs_begin_hold(struct aqs_thread_page *page, const struct aqs_object *object)
{
	if (AQS_UNLIKELY(page->held))
		page->nr_held++;
	AQS_COMPILER_BARRIER();
	page->held = (uintptr_t)object;
	AQS_COMPILER_BARRIER();
}

AQS_INLINE void aqs_end_hold(struct aqs_thread_page *page)
{
	AQS_COMPILER_BARRIER();
	if (AQS_LIKELY(page->held))
		page->held = 0;
	else
		page->nr_held--;
}

/*
 * After releasing @object, wake the threads that wait for it, if there are any.  Returns 0.
 *
 * No CPU barrier separates the release from this load.  A waiter sets its bit in the holder's page
 * and then has the module run a barrier on the holder's CPU; see kmod/owner_waiters.c.
 */
AQS_INLINE int aqs_finish_release(const struct aqs_thread_page *page,
				  const struct aqs_object *object)
{
	AQS_COMPILER_BARRIER();
	if (AQS_UNLIKELY(AQS_LOAD_RELAXED(&page->unlock_work)))
		return aqs_internal_notify_release(object);
	return 0;
}

/* Make the caller, whose id is @id, the owner of @object.  Fails if the owner differs. */
AQS_INLINE bool aqs_cmpxchg_owner_as(struct aqs_thread_page *page, __u64 id,
				     struct aqs_object *object, __u64 expected_owner)
{
	aqs_begin_hold(page, object);
	if (AQS_LIKELY(AQS_CMPXCHG_SEQ_CST(&object->owner, &expected_owner, id))) {
		aqs_internal_acquire_count++;
		return true;
	}
	aqs_end_hold(page);
	return false;
}

/* Release a lock of any kind that the caller owns.  Returns 0, so that it can be a tail call. */
AQS_INLINE int aqs_release_hold(struct aqs_thread_page *page, struct aqs_object *object)
{
	AQS_STORE_RELEASE(&object->owner, 0);
	aqs_end_hold(page);
	return aqs_finish_release(page, object);
}

/*
 * Acquire a free lock whose word has no bit of @slowpath_mask set.  The word is tested after the
 * acquisition, which is undone in the rare case, so that the cache line is fetched only once.
 */
AQS_INLINE bool aqs_acquire_lock_fast(struct aqs_object *object, __u64 slowpath_mask)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;
	__u64 id = page->active_id;

	if (AQS_UNLIKELY(!id) || !aqs_cmpxchg_owner_as(page, id, object, 0))
		return false;
	/* Store-load: for a writer, this pairs with the owner test in aqs_enter_read(). */
	if (AQS_LIKELY(!(AQS_LOAD_SEQ_CST(&object->word) & slowpath_mask)))
		return true;
	aqs_release_hold(page, object);
	return false;
}

/* A fast path calls this if another thread is using @object.  It may pause, and returns false. */
AQS_INLINE bool aqs_fail_after_collision(const struct aqs_object *object)
{
	aqs_internal_handle_collision(object);
	return false;
}

/* Add a hold of @mutex, which the caller owns.  The value counts the holds beyond the first. */
AQS_INLINE bool aqs_reenter_mutex(struct aqs_object *mutex)
{
	__s32 value = AQS_LOAD_RELAXED(&mutex->value);

	if (AQS_UNLIKELY(value == AQS_MAX_HOLDS - 1 ||
			 (AQS_LOAD_RELAXED(&mutex->flags) & AQS_OBJECT_BROKEN)))
		return false;
	AQS_STORE_RELAXED(&mutex->value, value + 1);
	return true;
}

/*
 * Loading the owner before the compare-and-exchange can fetch a contended cache line twice, so only
 * a thread that holds some lock tests for re-entry.
 */
AQS_INLINE bool aqs_mutex_lock_fast(aqs_mutex_t *mutex)
{
	struct aqs_object *object = (struct aqs_object *)mutex;
	const struct aqs_thread_page *page = aqs_internal_thread_page;
	__u64 id = page->active_id;

	if ((page->held || page->nr_held) && id && AQS_LOAD_RELAXED(&object->owner) == id)
		return aqs_reenter_mutex(object);
	return AQS_LIKELY(aqs_acquire_lock_fast(object, AQS_SLOWPATH_MASK(0))) ||
	       aqs_fail_after_collision(object);
}

AQS_INLINE bool aqs_mutex_unlock_fast(aqs_mutex_t *mutex)
{
	struct aqs_object *object = (struct aqs_object *)mutex;
	struct aqs_thread_page *page = aqs_internal_thread_page;
	__u64 id = page->active_id;
	__s32 value;

	if (AQS_UNLIKELY(!id || AQS_LOAD_RELAXED(&object->owner) != id))
		return false;
	value = AQS_LOAD_RELAXED(&object->value);
	if (AQS_UNLIKELY(value)) {
		AQS_STORE_RELAXED(&object->value, value - 1);
		return true;
	}
	/* If the thread has waiters, the library first checks whether they wait for this mutex. */
	if (AQS_UNLIKELY(AQS_LOAD_RELAXED(&page->waiter_bits)))
		return false;
	aqs_release_hold(page, object);
	return true;
}

/**
 * struct aqs_rwlock_object - the contents of an aqs_rwlock_t
 * @object: its value has the AQS_RW_* fields
 * @write_holds: the owner's number of holds, which is 0 while it still waits for readers to leave
 * @read_count: an estimate of the number of reads since the last write
 * @bias_tick: when the bias was set or, while it is not set, the earliest time that it may be
 * @id: see struct aqs_write_lock.  A file of release 0.1.0 has a time here, which is no valid id.
 */
struct aqs_rwlock_object {
	struct aqs_object object;
	__u32 write_holds;
	__u16 read_count;
	__u16 bias_tick;
	__u64 id;
};

/* The hold must be recorded before the caller changes any data, in case it dies. */
AQS_INLINE void aqs_begin_write_hold(struct aqs_rwlock_object *lock)
{
	AQS_STORE_RELAXED(&lock->write_holds, 1);
	AQS_COMPILER_BARRIER();
}

AQS_INLINE bool aqs_rwlock_wrlock_fast(aqs_rwlock_t *opaque)
{
	struct aqs_rwlock_object *lock = (struct aqs_rwlock_object *)opaque;

	if (!aqs_acquire_lock_fast(&lock->object, AQS_SLOWPATH_MASK(UINT32_MAX)))
		return false;
	AQS_STORE_RELAXED(&lock->read_count, 0);
	aqs_begin_write_hold(lock);
	return true;
}

/* Release one write hold of @lock, which the caller owns. */
AQS_INLINE void aqs_release_write_hold(struct aqs_rwlock_object *lock)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;
	__u32 write_holds = lock->write_holds - 1;

	AQS_STORE_RELEASE(&lock->write_holds, write_holds);
	if (AQS_LIKELY(!write_holds))
		aqs_release_hold(page, &lock->object);
}

/*
 * A signal handler may take and release read locks between any two of the stores below.  It treats
 * a record that has an id as in use, and one with a plain or counted address as a hold.  It restores
 * every word before it returns, so the interrupted code needs no atomic read-modify-write.
 */
AQS_INLINE void aqs_set_record_word(struct aqs_read_record *record, __u64 word)
{
	AQS_STORE_RELEASE(&record->word, word);
	AQS_COMPILER_BARRIER();
}

/* @entry is a lock's address with AQS_READ_* flags, or 0. */
AQS_INLINE void aqs_set_record_address(struct aqs_read_record *record, __u64 entry)
{
	AQS_STORE_RELEASE(&record->address, entry);
	AQS_COMPILER_BARRIER();
}

AQS_INLINE __u64 aqs_get_lock_id(const struct aqs_object *lock)
{
	return AQS_LOAD_RELAXED(&((const struct aqs_write_lock *)lock)->id);
}

/* Returns the bucket for @lock_id.  If its word is 0, the thread has no record for that lock. */
AQS_INLINE struct aqs_read_record *aqs_get_bucket(struct aqs_thread_page *page, __u64 lock_id)
{
	struct aqs_read_record *bucket = &page->records[AQS_READ_BUCKET(lock_id)];

	/* Without this, GCC computes the address again for each access to the record. */
	__asm__("" : "+r"(bucket));
	return bucket;
}

/* The next acquisition loads the whole word, which would stall after a store to only the value. */
AQS_INLINE void aqs_decrement_reader_count(struct aqs_object *lock)
{
	__atomic_fetch_sub(&lock->word, AQS_WORD_VALUE(1), __ATOMIC_RELEASE);
}

/*
 * Acquire a read hold, unless a bit of @slowpath_mask is set or another thread owns @lock.  After
 * a failure the caller must clear @record and call aqs_finish_release().
 *
 * The caller has already published @record as pending, with no CPU barrier since.  The module
 * supplies that barrier whenever it unregisters the reader or a writer revokes the bias.
 */
AQS_INLINE bool aqs_enter_read(struct aqs_object *lock, struct aqs_read_record *record,
			       __u64 slowpath_mask, bool caller_is_owner)
{
	const __u64 bias = AQS_WORD_VALUE(AQS_RW_BIAS);
	__u64 word = AQS_LOAD_SEQ_CST(&lock->word);
	bool entered = caller_is_owner;

	/*
	 * The bias bit alone is not enough, because a reader that was counted before a holder scan
	 * began can still set it during the scan.
	 */
	if (AQS_LIKELY((word & (slowpath_mask | bias)) == bias)) {
		aqs_set_record_address(record, (uintptr_t)lock);
		return true;
	}
	for (;;) {
		if (AQS_UNLIKELY(word & slowpath_mask))
			return false;
		if (AQS_LIKELY(AQS_CMPXCHG_SEQ_CST(&lock->word, &word, word + AQS_WORD_VALUE(1))))
			break;
		/* A fast path reports the collision.  The slow path must not fail because of one. */
		if (slowpath_mask & AQS_WORD_QUEUED)
			return false;
	}

	aqs_internal_acquire_count++;
	/* Store-load: a writer sets the owner and then reads the count, in the opposite order. */
	if (AQS_LIKELY(!AQS_LOAD_SEQ_CST(&lock->owner))) {
		if (AQS_UNLIKELY(!aqs_internal_thread_page->bias_countdown--))
			aqs_internal_consider_bias(lock);
		/* Since the increment, another thread may have found an owner dead. */
		word = AQS_LOAD_SEQ_CST(&lock->word);
		entered = !(word & slowpath_mask & AQS_WORD_FLAGS(AQS_OBJECT_BROKEN));
	}
	if (AQS_LIKELY(entered))
		aqs_set_record_address(record, (uintptr_t)lock | AQS_READ_COUNTED);
	else
		aqs_decrement_reader_count(lock);
	return entered;
}

/* Clear the address in @record.  With AQS_READ_COUNTED in @flags, first leave the reader count. */
AQS_INLINE void aqs_leave_read(struct aqs_object *lock, struct aqs_read_record *record, __u64 flags)
{
	if (flags & AQS_READ_COUNTED) {
		aqs_set_record_address(record, (uintptr_t)lock | AQS_READ_PENDING);
		aqs_decrement_reader_count(lock);
	}
	aqs_set_record_address(record, 0);
}

AQS_INLINE __u32 *aqs_get_extra_holds(const struct aqs_read_record *record)
{
	return &aqs_get_inline_state()
			->extra_read_holds[record - aqs_internal_thread_page->records];
}

AQS_INLINE void aqs_set_read_holds(struct aqs_read_record *record, __u32 hold_count)
{
	__u64 entry = record->address & ~(__u64)AQS_READ_REENTERED;

	AQS_STORE_RELAXED(aqs_get_extra_holds(record), hold_count - 1);
	AQS_COMPILER_BARRIER();
	aqs_set_record_address(record, hold_count > 1 ? entry | AQS_READ_REENTERED : entry);
}

/* Returns whether @record, which has the id of @lock, is a hold through the same address. */
AQS_INLINE bool aqs_is_hold_at(const struct aqs_read_record *record, const struct aqs_object *lock)
{
	return (record->address & ~(__u64)(AQS_READ_COUNTED | AQS_READ_REENTERED)) ==
	       (uintptr_t)lock;
}

AQS_INLINE bool aqs_reenter_read(struct aqs_object *lock, struct aqs_read_record *record)
{
	__u32 hold_count = AQS_LOAD_RELAXED(aqs_get_extra_holds(record)) + 1;

	if (!aqs_is_hold_at(record, lock) || hold_count == AQS_MAX_HOLDS ||
	    (AQS_LOAD_RELAXED(&lock->flags) & AQS_OBJECT_BROKEN))
		return false;
	aqs_set_read_holds(record, hold_count + 1);
	return true;
}

AQS_INLINE bool aqs_rwlock_rdunlock_fast(aqs_rwlock_t *opaque)
{
	struct aqs_object *lock = (struct aqs_object *)opaque;
	struct aqs_thread_page *page = aqs_internal_thread_page;
	__u32 id = (__u32)aqs_get_lock_id(lock);
	struct aqs_read_record *record = aqs_get_bucket(page, id);
	__u64 entry = record->address;

	if (AQS_UNLIKELY(record->word != id || !page->active_id))
		return false;
	if (AQS_LIKELY(entry == (uintptr_t)lock)) {
		aqs_leave_read(lock, record, 0);
	} else if (AQS_LIKELY(entry == (uintptr_t)lock + AQS_READ_COUNTED)) {
		aqs_leave_read(lock, record, AQS_READ_COUNTED);
	} else {
		if (!aqs_is_hold_at(record, lock))
			return false;
		aqs_set_read_holds(record, AQS_LOAD_RELAXED(aqs_get_extra_holds(record)));
		return true;
	}
	aqs_set_record_word(record, 0);
	aqs_finish_release(page, lock);
	return true;
}

/* For a first hold, the lock's bucket must be empty and its group the one that was last read. */
AQS_INLINE bool aqs_rwlock_rdlock_fast(aqs_rwlock_t *opaque)
{
	struct aqs_object *lock = (struct aqs_object *)opaque;
	struct aqs_thread_page *page = aqs_internal_thread_page;
	__u64 lock_id = aqs_get_lock_id(lock);
	struct aqs_read_record *record = aqs_get_bucket(page, lock_id);

	if (AQS_UNLIKELY(record->word || AQS_LOCK_GROUP(lock_id) != page->reader_group ||
			 !page->active_id))
		return record->word == (__u32)lock_id && page->active_id &&
		       aqs_reenter_read(lock, record);
	aqs_set_record_word(record, (__u32)lock_id);
	aqs_set_record_address(record, (uintptr_t)lock | AQS_READ_PENDING);
	if (AQS_LIKELY(AQS_LOAD_RELAXED(&page->reader_registered)) &&
	    aqs_enter_read(lock, record, AQS_SLOWPATH_MASK(AQS_RW_CLOSED), false))
		return true;
	aqs_set_record_address(record, 0);
	aqs_set_record_word(record, 0);
	aqs_finish_release(page, lock);
	return aqs_fail_after_collision(lock);
}

/*
 * Returns true if another live thread of this process has a write hold of @opaque.  A write hold
 * begins only after all readers have left, so the caller then has no read hold.
 */
AQS_INLINE bool aqs_rwlock_has_live_writer(const aqs_rwlock_t *opaque)
{
	const struct aqs_rwlock_object *lock = (const struct aqs_rwlock_object *)opaque;
	__u64 owner = AQS_LOAD_RELAXED(&lock->object.owner);

	return owner && AQS_LOAD_RELAXED(&lock->write_holds) && aqs_is_cached_as_live(owner);
}

/*
 * Add @n times @sign, which is 1 or -1, to the permits of @sem.  Fails if the semaphore has waiters
 * or AQS_UNDO, or unless the count is between 0 and INT32_MAX both before and after.
 */
AQS_INLINE bool aqs_sem_add_fast(aqs_sem_t *sem, int32_t n, int sign)
{
	const __u64 allowed = AQS_WORD_VALUE(INT32_MAX) | AQS_WORD_FLAGS(AQS_OBJECT_FLAG(AQS_FAIR));
	struct aqs_object *object = (struct aqs_object *)sem;
	__u64 old = AQS_LOAD_RELAXED(&object->word);
	__u64 next = old + (__u64)((__s64)n * sign) * AQS_WORD_VALUE(1);

	aqs_internal_acquire_count += sign < 0;
	return AQS_LIKELY(n >= 0 && !((old | next) & ~allowed)) &&
	       (AQS_LIKELY(AQS_CMPXCHG_SEQ_CST(&object->word, &old, next)) ||
		aqs_fail_after_collision(object));
}

AQS_INLINE bool aqs_sem_acquire_fast(aqs_sem_t *sem, int32_t n)
{
	return aqs_sem_add_fast(sem, n, -1);
}

AQS_INLINE bool aqs_sem_release_fast(aqs_sem_t *sem, int32_t n)
{
	return aqs_sem_add_fast(sem, n, 1);
}

/* Returns true if @sem has no AQS_UNDO, and has fewer than @n permits, where @n is valid. */
AQS_INLINE bool aqs_sem_lacks_permits(const aqs_sem_t *sem, int32_t n)
{
	const struct aqs_object *object = (const struct aqs_object *)sem;
	__u64 word = AQS_LOAD_RELAXED(&object->word);

	return n >= 0 && !(word & AQS_WORD_FLAGS(AQS_OBJECT_FLAG(AQS_UNDO))) &&
	       (__s32)(word / AQS_WORD_VALUE(1)) < n;
}

/* The layout of aqs_sync_t.  The object's value counts the changes to @state. */
struct aqs_sync_object {
	struct aqs_object object;
	__u64 state;
};

/*
 * Acquire the internal lock of @sync, unless it has a waiter to wake or to let go first.  The flags
 * are loaded as bytes, because a load of the whole word would wait for the previous call's store to
 * the value, which doubles the time of a call.
 */
AQS_INLINE bool aqs_sync_lock_fast(struct aqs_sync_object *sync)
{
	struct aqs_thread_page *page = aqs_internal_thread_page;
	struct aqs_object *object = &sync->object;
	__u64 id = page->active_id;

	if (AQS_UNLIKELY(!id) || !aqs_cmpxchg_owner_as(page, id, object, 0))
		return aqs_fail_after_collision(object);
	/* Store-load: the module sets the wake field and then reads the owner. */
	if (AQS_LIKELY(!(AQS_LOAD_SEQ_CST(&object->wake) |
			 AQS_LOAD_RELAXED(&object->queued[AQS_LOCK_QUEUE]) |
			 AQS_LOAD_RELAXED(&object->queued[AQS_VALUE_QUEUE]))))
		return true;
	aqs_release_hold(page, object);
	return false;
}

/* The value changes first, so that a death cannot hide the new @state from waiters. */
AQS_INLINE void aqs_sync_commit(struct aqs_sync_object *sync, __u64 state)
{
	AQS_STORE_RELAXED(&sync->object.value, AQS_LOAD_RELAXED(&sync->object.value) + 1U);
	AQS_STORE_RELEASE(&sync->state, state);
}

/* Returns true if @latch is pending and has no members, so that no death can have broken it. */
AQS_INLINE bool aqs_latch_is_pending(const aqs_latch_t *opaque)
{
	const struct aqs_group *latch = (const struct aqs_group *)opaque;
	__u64 word;

	if (AQS_LOAD_SEQ_CST(&latch->members))
		return false;
	word = AQS_LOAD_SEQ_CST(&latch->object.word);
	return (word & AQS_WORD_VALUE(UINT32_MAX)) && !(word & AQS_WORD_FLAGS(AQS_OBJECT_BROKEN));
}

/**
 * struct aqs_end_state - the state of the producers or of the consumers of a queue
 * @group: the position, the internal lock and, at the put end, the members
 * @capacity: the number of slots in the ring
 * @item_size: the size of a slot in bytes
 * @wrap_base: the position at which this end was last at slot 0
 * @cached_limit: the position that this end can reach without reading the other end
 * @padding: keeps the two ends in separate cache lines
 */
struct aqs_end_state {
	struct aqs_group group;
	__u32 capacity;
	__u32 item_size;
	__u32 wrap_base;
	__u32 cached_limit;
	__u8 padding[88];
};

/* An aqs_queue_t begins with its two ends, which enum aqs_queue_end indexes. */
AQS_INLINE const struct aqs_end_state *aqs_get_end_state(const aqs_queue_t *queue,
							 enum aqs_queue_end side)
{
	return (const struct aqs_end_state *)(const void *)queue + side;
}

AQS_INLINE __u32 aqs_queue_load_position(const aqs_queue_t *queue, enum aqs_queue_end side)
{
	return AQS_LOAD_SEQ_CST(&aqs_get_end_state(queue, side)->group.object.value);
}

/* Read the opposite end, and return the position that @side can advance to. */
AQS_INLINE __u32 aqs_queue_load_limit(const aqs_queue_t *queue, enum aqs_queue_end side)
{
	if (side == AQS_QUEUE_TAKE)
		return aqs_queue_load_position(queue, AQS_QUEUE_PUT);
	return aqs_queue_load_position(queue, AQS_QUEUE_TAKE) +
	       aqs_get_end_state(queue, side)->capacity;
}

AQS_INLINE bool aqs_queue_is_marked_closed(const aqs_queue_t *queue)
{
	return AQS_LOAD_SEQ_CST(&aqs_get_end_state(queue, AQS_QUEUE_PUT)->group.object.flags) &
	       AQS_OBJECT_BROKEN;
}

/* Returns whether a try call that could move no item may have to return an error other than EBUSY. */
AQS_INLINE bool aqs_queue_needs_state_check(const aqs_queue_t *queue)
{
	const struct aqs_end_state *producers = aqs_get_end_state(queue, AQS_QUEUE_PUT);

	return AQS_LOAD_SEQ_CST(&producers->group.members) || aqs_queue_is_marked_closed(queue) ||
	       !producers->capacity;
}

/*
 * Returns true if a try call at @side must fail with EBUSY, which it can find without the internal
 * lock.  The cached limit only keeps a call that will succeed from reading the opposite end.
 */
AQS_INLINE bool aqs_queue_is_blocked(const aqs_queue_t *queue, enum aqs_queue_end side)
{
	__u32 position = aqs_queue_load_position(queue, side);

	return AQS_LOAD_RELAXED(&aqs_get_end_state(queue, side)->cached_limit) == position &&
	       aqs_queue_load_limit(queue, side) == position && !aqs_queue_needs_state_check(queue);
}

#ifndef AQS_LIBRARY

/* Returns true if an _until call has no error to report before its first attempt. */
AQS_INLINE bool aqs_inline_may_attempt(const struct timespec *deadline)
{
	const struct aqs_thread_page *page = aqs_internal_thread_page;

	return AQS_LIKELY((!deadline || (unsigned long)deadline->tv_nsec < 1000000000) &&
			  page->active_id && !AQS_LOAD_SEQ_CST(&page->interrupt));
}

AQS_INLINE AQS_CHECK int aqs_inline_lock(aqs_mutex_t *mutex) AQS_LOCKS(mutex) AQS_NO_ANALYSIS
{
	return aqs_mutex_lock_fast(mutex) ? 0 : aqs_mutex_lock(mutex);
}

AQS_INLINE AQS_CHECK int aqs_inline_trylock(aqs_mutex_t *mutex) AQS_LOCKS(mutex) AQS_NO_ANALYSIS
{
	struct aqs_object *object = (struct aqs_object *)mutex;
	__u64 owner = AQS_LOAD_RELAXED(&object->owner);

	if (owner)
		return aqs_is_cached_as_live(owner) ? EBUSY : aqs_mutex_trylock(mutex);
	return aqs_acquire_lock_fast(object, AQS_SLOWPATH_MASK(0)) ? 0 : aqs_mutex_trylock(mutex);
}

AQS_INLINE AQS_CHECK int aqs_inline_lock_until(aqs_mutex_t *mutex, const struct timespec *deadline)
	AQS_LOCKS(mutex) AQS_NO_ANALYSIS
{
	if (aqs_inline_may_attempt(deadline) && aqs_mutex_lock_fast(mutex))
		return 0;
	return aqs_mutex_lock_until(mutex, deadline);
}

AQS_INLINE int aqs_inline_unlock(aqs_mutex_t *mutex) AQS_RELEASES(mutex) AQS_NO_ANALYSIS
{
	return aqs_mutex_unlock_fast(mutex) ? 0 : aqs_mutex_unlock(mutex);
}

AQS_INLINE AQS_CHECK int aqs_inline_rdlock(aqs_rwlock_t *lock)
	AQS_LOCKS_SHARED(lock) AQS_NO_ANALYSIS
{
	return aqs_rwlock_rdlock_fast(lock) ? 0 : aqs_rwlock_rdlock(lock);
}

AQS_INLINE AQS_CHECK int aqs_inline_tryrdlock(aqs_rwlock_t *lock)
	AQS_LOCKS_SHARED(lock) AQS_NO_ANALYSIS
{
	if (aqs_rwlock_has_live_writer(lock))
		return EBUSY;
	return aqs_rwlock_rdlock_fast(lock) ? 0 : aqs_rwlock_tryrdlock(lock);
}

AQS_INLINE AQS_CHECK int aqs_inline_rdlock_until(aqs_rwlock_t *lock,
						 const struct timespec *deadline)
	AQS_LOCKS_SHARED(lock) AQS_NO_ANALYSIS
{
	if (aqs_inline_may_attempt(deadline) && aqs_rwlock_rdlock_fast(lock))
		return 0;
	return aqs_rwlock_rdlock_until(lock, deadline);
}

AQS_INLINE int aqs_inline_rdunlock(aqs_rwlock_t *lock) AQS_RELEASES_SHARED(lock) AQS_NO_ANALYSIS
{
	return aqs_rwlock_rdunlock_fast(lock) ? 0 : aqs_rwlock_rdunlock(lock);
}

AQS_INLINE AQS_CHECK int aqs_inline_wrlock(aqs_rwlock_t *lock) AQS_LOCKS(lock) AQS_NO_ANALYSIS
{
	return aqs_rwlock_wrlock_fast(lock) ? 0 : aqs_rwlock_wrlock(lock);
}

/* The library decides without an atomic instruction if the lock has an owner or readers. */
AQS_INLINE AQS_CHECK int aqs_inline_trywrlock(aqs_rwlock_t *lock) AQS_LOCKS(lock) AQS_NO_ANALYSIS
{
	const struct aqs_object *object = (const struct aqs_object *)lock;

	if (AQS_LOAD_RELAXED(&object->owner))
		return aqs_rwlock_has_live_writer(lock) ? EBUSY : aqs_rwlock_trywrlock(lock);
	if (!AQS_LOAD_RELAXED(&object->value) && aqs_rwlock_wrlock_fast(lock))
		return 0;
	return aqs_rwlock_trywrlock(lock);
}

AQS_INLINE AQS_CHECK int aqs_inline_wrlock_until(aqs_rwlock_t *lock,
						 const struct timespec *deadline)
	AQS_LOCKS(lock) AQS_NO_ANALYSIS
{
	if (aqs_inline_may_attempt(deadline) && aqs_rwlock_wrlock_fast(lock))
		return 0;
	return aqs_rwlock_wrlock_until(lock, deadline);
}

AQS_INLINE int aqs_inline_wrunlock(aqs_rwlock_t *opaque) AQS_RELEASES(opaque) AQS_NO_ANALYSIS
{
	struct aqs_rwlock_object *lock = (struct aqs_rwlock_object *)opaque;
	__u64 id = aqs_internal_thread_page->active_id;

	if (AQS_UNLIKELY(!id || AQS_LOAD_RELAXED(&lock->object.owner) != id))
		return aqs_rwlock_wrunlock(opaque);
	aqs_release_write_hold(lock);
	return 0;
}

AQS_INLINE AQS_CHECK int aqs_inline_acquire(aqs_sem_t *sem, int32_t n)
{
	return aqs_sem_acquire_fast(sem, n) ? 0 : aqs_sem_acquire(sem, n);
}

AQS_INLINE AQS_CHECK int aqs_inline_tryacquire(aqs_sem_t *sem, int32_t n)
{
	if (aqs_sem_lacks_permits(sem, n))
		return EBUSY;
	return aqs_sem_acquire_fast(sem, n) ? 0 : aqs_sem_tryacquire(sem, n);
}

AQS_INLINE AQS_CHECK int aqs_inline_acquire_until(aqs_sem_t *sem, int32_t n,
						  const struct timespec *deadline)
{
	if (aqs_inline_may_attempt(deadline) && aqs_sem_acquire_fast(sem, n))
		return 0;
	return aqs_sem_acquire_until(sem, n, deadline);
}

AQS_INLINE int aqs_inline_release(aqs_sem_t *sem, int32_t n)
{
	return aqs_sem_release_fast(sem, n) ? 0 : aqs_sem_release(sem, n);
}

AQS_INLINE AQS_CHECK int aqs_inline_trywait(aqs_latch_t *latch)
{
	return aqs_latch_is_pending(latch) ? EBUSY : aqs_latch_trywait(latch);
}

/* The value of a future is positive once it is done.  Its owner is the claimant. */
AQS_INLINE AQS_CHECK int aqs_inline_tryget(aqs_future_t *future, uint64_t *value)
{
	const struct aqs_object *object = (const struct aqs_object *)future;
	__u64 owner = AQS_LOAD_SEQ_CST(&object->owner);

	if ((!owner || aqs_is_cached_as_live(owner)) && AQS_LOAD_SEQ_CST(&object->value) <= 0)
		return EBUSY;
	return aqs_future_tryget(future, value);
}

AQS_INLINE AQS_CHECK int aqs_inline_tryput(aqs_queue_t *queue, const void *item)
{
	return aqs_queue_is_blocked(queue, AQS_QUEUE_PUT) ? EBUSY : aqs_queue_tryput(queue, item);
}

AQS_INLINE AQS_CHECK int aqs_inline_trytake(aqs_queue_t *queue, void *item)
{
	return aqs_queue_is_blocked(queue, AQS_QUEUE_TAKE) ? EBUSY : aqs_queue_trytake(queue, item);
}

AQS_INLINE void aqs_inline_sync_unlock(struct aqs_sync_object *const *sync)
{
	aqs_release_hold(aqs_internal_thread_page, &(*sync)->object);
}

/*
 * Apply @rule after aqs_sync_lock_fast(), and release the internal lock even if @rule throws an
 * exception.  If @rule is a constant, the compiler can inline it too.
 */
AQS_INLINE int aqs_inline_apply_rule(aqs_sync_t *opaque, int (*rule)(struct aqs_attempt *attempt),
				     uint64_t arg)
{
	struct aqs_sync_object *sync __attribute__((__cleanup__(aqs_inline_sync_unlock))) =
		(struct aqs_sync_object *)opaque;
	struct aqs_attempt attempt = { opaque, sync->state, arg, false };
	int rc = rule ? rule(&attempt) : EINVAL;

	if (AQS_LIKELY(!rc))
		aqs_sync_commit(sync, attempt.state);
	return rc;
}

AQS_INLINE AQS_CHECK int aqs_inline_sync_acquire(aqs_sync_t *sync, const struct aqs_rules *rules,
						 uint64_t arg)
{
	int rc = EBUSY;

	if (aqs_sync_lock_fast((struct aqs_sync_object *)sync))
		rc = aqs_inline_apply_rule(sync, rules->acquire, arg);
	return AQS_LIKELY(rc != EBUSY) ? rc : aqs_sync_acquire(sync, rules, arg);
}

AQS_INLINE AQS_CHECK int aqs_inline_sync_tryacquire(aqs_sync_t *sync, const struct aqs_rules *rules,
						    uint64_t arg)
{
	if (aqs_sync_lock_fast((struct aqs_sync_object *)sync))
		return aqs_inline_apply_rule(sync, rules->acquire, arg);
	return aqs_sync_tryacquire(sync, rules, arg);
}

AQS_INLINE AQS_CHECK int aqs_inline_sync_acquire_until(aqs_sync_t *sync,
						       const struct aqs_rules *rules, uint64_t arg,
						       const struct timespec *deadline)
{
	int rc = EBUSY;

	if (aqs_inline_may_attempt(deadline) && aqs_sync_lock_fast((struct aqs_sync_object *)sync))
		rc = aqs_inline_apply_rule(sync, rules->acquire, arg);
	return AQS_LIKELY(rc != EBUSY) ? rc : aqs_sync_acquire_until(sync, rules, arg, deadline);
}

AQS_INLINE int aqs_inline_sync_release(aqs_sync_t *sync, const struct aqs_rules *rules,
				       uint64_t arg)
{
	if (aqs_sync_lock_fast((struct aqs_sync_object *)sync))
		return aqs_inline_apply_rule(sync, rules->release, arg);
	return aqs_sync_release(sync, rules, arg);
}

#define aqs_mutex_lock(...)	     aqs_inline_lock(__VA_ARGS__)
#define aqs_mutex_trylock(...)	     aqs_inline_trylock(__VA_ARGS__)
#define aqs_mutex_lock_until(...)    aqs_inline_lock_until(__VA_ARGS__)
#define aqs_mutex_unlock(...)	     aqs_inline_unlock(__VA_ARGS__)
#define aqs_rwlock_rdlock(...)	     aqs_inline_rdlock(__VA_ARGS__)
#define aqs_rwlock_tryrdlock(...)    aqs_inline_tryrdlock(__VA_ARGS__)
#define aqs_rwlock_rdlock_until(...) aqs_inline_rdlock_until(__VA_ARGS__)
#define aqs_rwlock_rdunlock(...)     aqs_inline_rdunlock(__VA_ARGS__)
#define aqs_rwlock_wrlock(...)	     aqs_inline_wrlock(__VA_ARGS__)
#define aqs_rwlock_trywrlock(...)    aqs_inline_trywrlock(__VA_ARGS__)
#define aqs_rwlock_wrlock_until(...) aqs_inline_wrlock_until(__VA_ARGS__)
#define aqs_rwlock_wrunlock(...)     aqs_inline_wrunlock(__VA_ARGS__)
#define aqs_sem_acquire(...)	     aqs_inline_acquire(__VA_ARGS__)
#define aqs_sem_tryacquire(...)	     aqs_inline_tryacquire(__VA_ARGS__)
#define aqs_sem_acquire_until(...)   aqs_inline_acquire_until(__VA_ARGS__)
#define aqs_sem_release(...)	     aqs_inline_release(__VA_ARGS__)
#define aqs_latch_trywait(...)	     aqs_inline_trywait(__VA_ARGS__)
#define aqs_future_tryget(...)	     aqs_inline_tryget(__VA_ARGS__)
#define aqs_queue_tryput(...)	     aqs_inline_tryput(__VA_ARGS__)
#define aqs_queue_trytake(...)	     aqs_inline_trytake(__VA_ARGS__)
#define aqs_sync_acquire(...)	     aqs_inline_sync_acquire(__VA_ARGS__)
#define aqs_sync_tryacquire(...)     aqs_inline_sync_tryacquire(__VA_ARGS__)
#define aqs_sync_acquire_until(...)  aqs_inline_sync_acquire_until(__VA_ARGS__)
#define aqs_sync_release(...)	     aqs_inline_sync_release(__VA_ARGS__)

#endif /* AQS_LIBRARY */

#ifdef __cplusplus
}
#endif

#endif /* AQS_INLINE_H */
