// SPDX-License-Identifier: MIT
/*
 * sem_t.  The value of its aqs object counts the permits, and the owner word names the last thread
 * that took one.
 *
 * A semaphore has no holder, so release_on_death must infer whether it is used as a lock.  Only a
 * process-shared semaphore whose initial value is 1 can be, and only until a thread posts it without
 * having taken it.  Until then a post clears the owner word, so that names the holder, if any.
 */
#include "preload.h"

/* What has been observed of a semaphore's use. */
enum usage : __u8 {
	USAGE_SIGNAL,  /* It is not a lock. */
	USAGE_UNKNOWN, /* It has never been posted. */
	USAGE_AMBIGUOUS, /* The same, and its taker has posted another semaphore, as a producer does. */
	USAGE_LOCK,	 /* Every post came from the thread that had taken it. */
};

/**
 * struct history - the fields that change together
 * @usage: what has been observed of the semaphore's use
 * @is_shared: the semaphore is process-shared, which never changes
 * @released_count: the number of dead takers that release_on_death has replaced.  A post for one of
 *	them, by a supervisor or a consumer, adds no permit.
 * @word: all fields, for atomic access
 */
struct history {
	union {
		struct {
			enum usage usage;
			bool is_shared;
			__u16 released_count;
		};
		__u32 word;
	};
};

/*
 * The first two fields are glibc's count and futex flags.  To a process without the preload they
 * show no permit, one waiter and an invalid futex operation, so glibc's sem_trywait() fails, and its
 * sem_wait() and sem_post() abort with a message.
 */
struct sem {
	__u64 glibc_counts;
	__u32 marker;
	struct history history;
	struct aqs_object object;
};

constexpr __u64 GLIBC_ONE_WAITER = 1ULL << 32;
constexpr __u32 PRELOAD_MARKER = 0x61717000;

ASSERT_FITS(struct sem, sem_t);

/* A thread for which a cancellation is pending tests for it at this interval. */
constexpr int64_t CANCEL_TEST_INTERVAL_NS = 10 * NS_PER_MS;

/* The last semaphore that this thread took while it had USAGE_UNKNOWN.  It may be unmapped. */
static thread_local struct sem *unclassified_sem;

/* Return @sem as a struct sem, or nullptr if glibc implements it. */
static struct sem *get_preload_sem(sem_t *sem)
{
	return is_aligned(sem) && ((struct sem *)sem)->marker == PRELOAD_MARKER ?
		       (struct sem *)sem :
		       nullptr;
}

static struct sem *get_operation_sem(const struct aqs_operation *op)
{
	return (struct sem *)((char *)aqs_get_object(op) - offsetof(struct sem, object));
}

static struct history load_history(const struct sem *s)
{
	return (struct history){ .word = load_seq_cst(&s->history.word) };
}

static void change_usage(struct sem *s, enum usage from, enum usage to)
{
	struct history next = load_history(s), old = next;

	old.usage = from;
	next.usage = to;
	cmpxchg_seq_cst(&s->history.word, &old.word, next.word);
}

/* Convert @error, which is 0 or an errno, to the result of a semaphore call. */
static int report_error(int error)
{
	if (likely(!error))
		return 0;
	errno = error;
	return -1;
}

int preload_sem_init(sem_t *sem, int shared, unsigned int value)
{
	if (!is_aligned(sem) || value > INT32_MAX)
		return GLIBC(sem_init)(sem, shared, value);
	*(struct sem *)sem = (struct sem){
		.glibc_counts = GLIBC_ONE_WAITER,
		.marker = PRELOAD_MARKER,
		.history.usage = shared && value == 1 ? USAGE_UNKNOWN : USAGE_SIGNAL,
		.history.is_shared = shared,
		.object.value = value,
	};
	return 0;
}

int preload_sem_getvalue(sem_t *restrict sem, int *restrict value)
{
	struct sem *s = get_preload_sem(sem);

	if (!s)
		return GLIBC(sem_getvalue)(sem, value);
	*value = load_relaxed(&s->object.value);
	return 0;
}

/* The taker of a possible lock records a hold, so that its death wakes the waiters. */
static void record_taker(struct sem *s)
{
	enum usage usage = load_history(s).usage;

	if (usage != USAGE_SIGNAL)
		aqs_begin_hold(aqs_internal_thread_page, &s->object);
	if (usage == USAGE_UNKNOWN)
		unclassified_sem = s;
	store_relaxed(&s->object.owner, aqs_internal_thread_page->id);
}

static bool take_permit(struct sem *s, enum aqs_try_flags try_flags)
{
	struct aqs_object next, old = aqs_load_state(&s->object);

	do {
		if (!old.value || (old.queued[AQS_VALUE_QUEUE] && !(try_flags & TRY_BARGE)))
			return false;
		next = old;
		next.value--;
	} while (!cmpxchg_seq_cst(&s->object.word, &old.word, next.word));
	record_taker(s);
	return true;
}

/*
 * Take over the permit of a dead taker, if the semaphore is a lock.  A thread that takes a
 * semaphore's first permit and then exits normally has probably left it for another to post.
 */
static int replace_dead_taker(struct sem *s, aqs_thread_t taker)
{
	struct history next, old = load_history(s);

	if (old.usage == USAGE_AMBIGUOUS || (old.usage == USAGE_UNKNOWN && !was_killed(taker)))
		change_usage(s, old.usage, USAGE_SIGNAL);
	old = load_history(s);
	if (old.usage == USAGE_SIGNAL)
		return RETRY_OPERATION;
	if (!replace_owner(&s->object, taker))
		return EBUSY;
	do {
		if (old.usage == USAGE_SIGNAL) {
			aqs_end_hold(aqs_internal_thread_page);
			return RETRY_OPERATION;
		}
		next = old;
		next.released_count += old.released_count < UINT16_MAX;
	} while (!cmpxchg_seq_cst(&s->history.word, &old.word, next.word));
	report_release(&s->object, AQS_TYPE_SEM);
	return 0;
}

static int try_take_permit(struct aqs_operation *op, enum aqs_try_flags try_flags)
{
	struct sem *s = get_operation_sem(op);
	aqs_thread_t dead_taker;

	if (take_permit(s, try_flags))
		return 0;
	if (!(op->wait.predicate.flags & AQS_PREDICATE_OWNER_DEAD))
		return EBUSY;
	dead_taker = find_dead_owner(&s->object, try_flags);
	return dead_taker ? replace_dead_taker(s, dead_taker) : EBUSY;
}

static int acquire_permit(struct sem *s, struct aqs_timeout timeout)
{
	int rc;

	do {
		bool may_recover = release_on_death && load_history(s).usage != USAGE_SIGNAL;
		struct aqs_operation op = {
			.try_acquire = try_take_permit,
			.wait.predicate.object = to_address(&s->object),
			.wait.predicate.value = 1,
			.wait.predicate.kind = AQS_PREDICATE_COUNT,
			.wait.predicate.type = AQS_TYPE_SEM,
			.wait.predicate.flags = may_recover ? AQS_PREDICATE_OWNER_DEAD : 0,
			.wait.flags = AQS_WAIT_LEASE,
		};

		rc = run_operation(&op, timeout);
	} while (rc == RETRY_OPERATION);
	return rc;
}

int preload_sem_trywait(sem_t *sem)
{
	struct sem *s = get_preload_sem(sem);

	if (!s)
		return GLIBC(sem_trywait)(sem);
	if (likely(aqs_internal_thread_page->active_id) && !release_on_death)
		return report_error(take_permit(s, TRY_BARGE) ? 0 : EAGAIN);
	return report_error(acquire_permit(s, TRY_TIMEOUT) ? EAGAIN : 0);
}

/* Wait for at most CANCEL_TEST_INTERVAL_NS, ignoring interrupts.  Returns EBUSY after that time. */
static int wait_for_interval(struct sem *s, struct aqs_timeout timeout)
{
	struct aqs_timeout interval = timeout;
	int rc;

	interval.wait_flags &= ~(AQS_WAIT_INTERRUPTIBLE | AQS_WAIT_REALTIME);
	interval.deadline_ns = aqs_get_time_ns() + CANCEL_TEST_INTERVAL_NS;
	rc = acquire_permit(s, interval);
	if (rc == ETIMEDOUT && !aqs_has_deadline_passed(timeout.wait_flags, timeout.deadline_ns))
		return EBUSY;
	return rc;
}

/* As in glibc, a signal handler ends the wait, unless it has SA_RESTART and there is no deadline. */
static noinline int wait_for_permit(struct sem *s, struct aqs_timeout timeout)
{
	int rc;

	timeout.wait_flags |= AQS_WAIT_RESTART_NOHAND |
			      (timeout.mode == TIMEOUT_MODE_NONE ? AQS_WAIT_RESTART_SYS : 0);
	timeout = make_interruptible(timeout);
	do {
		bool is_interruptible = begin_cancellable_wait();

		rc = is_interruptible ? acquire_permit(s, timeout) : wait_for_interval(s, timeout);
		end_cancellable_wait();
		if (rc)
			pthread_testcancel();
		/* The interrupt came from pthread_cancel(), but the thread has cancellation disabled. */
		if (rc == EINTR && is_interruptible && is_cancel_requested())
			rc = EBUSY;
	} while (rc == EBUSY);
	/* POSIX allows no timeout while a permit is available, even if another thread is queued. */
	return rc == ETIMEDOUT && take_permit(s, TRY_BARGE) ? 0 : rc;
}

static int wait_on_sem(struct sem *s, struct aqs_timeout timeout)
{
	if (unlikely(timeout.mode == TIMEOUT_MODE_INVALID))
		return report_error(EINVAL);
	pthread_testcancel();
	if (likely(aqs_internal_thread_page->active_id) && take_permit(s, TRY_DEFAULT))
		return 0;
	return report_error(wait_for_permit(s, timeout));
}

int preload_sem_wait(sem_t *sem)
{
	struct sem *s = get_preload_sem(sem);

	return s ? wait_on_sem(s, NO_TIMEOUT) : GLIBC(sem_wait)(sem);
}

int preload_sem_clockwait(sem_t *restrict sem, clockid_t clock,
			  const struct timespec *restrict deadline)
{
	struct sem *s = get_preload_sem(sem);

	return s ? wait_on_sem(s, make_timeout(clock, deadline)) :
		   GLIBC(sem_clockwait)(sem, clock, deadline);
}

int preload_sem_timedwait(sem_t *restrict sem, const struct timespec *restrict deadline)
{
	struct sem *s = get_preload_sem(sem);

	return s ? wait_on_sem(s, make_timeout(CLOCK_REALTIME, deadline)) :
		   GLIBC(sem_timedwait)(sem, deadline);
}

/* The caller is posting a shared semaphore that it did not take.  The query fails if @s is unmapped. */
static void note_post_of_other_sem(struct sem *s)
{
	unclassified_sem = nullptr;
	if (aqs_query_count(&s->object, AQS_COUNT_VALUE_WAITERS) >= 0 &&
	    get_preload_sem((sem_t *)s) && load_relaxed(&s->object.owner) == aqs_self())
		change_usage(s, USAGE_UNKNOWN, USAGE_AMBIGUOUS);
}

/* Update the history for a post by the caller.  Returns false if the post must add no permit. */
static bool record_post(struct sem *s, bool by_taker)
{
	struct history next, old = load_history(s);

	do {
		next = old;
		if (by_taker)
			next.usage = old.usage == USAGE_SIGNAL ? USAGE_SIGNAL : USAGE_LOCK;
		else if (old.released_count)
			next.released_count--;
		else
			next.usage = USAGE_SIGNAL;
	} while (next.word != old.word && !cmpxchg_seq_cst(&s->history.word, &old.word, next.word));
	return next.released_count == old.released_count;
}

int preload_sem_post(sem_t *sem)
{
	struct sem *s = get_preload_sem(sem);
	aqs_thread_t taker;
	bool ends_hold;
	int rc;

	if (!s)
		return GLIBC(sem_post)(sem);
	/* Another thread may unmap the semaphore after this post. */
	if (unclassified_sem == s)
		unclassified_sem = nullptr;
	taker = load_relaxed(&s->object.owner);
	ends_hold = load_history(s).usage != USAGE_SIGNAL && taker && taker == aqs_self();
	if (unlikely(unclassified_sem) && load_history(s).is_shared && taker != aqs_self())
		note_post_of_other_sem(unclassified_sem);
	if (!record_post(s, ends_hold))
		return 0;
	if (ends_hold)
		store_relaxed(&s->object.owner, 0);
	while (unlikely(rc = aqs_sem_release((aqs_sem_t *)&s->object, 1)) && rc != EOVERFLOW)
		handle_module_error(s, rc);
	if (ends_hold)
		aqs_end_hold(aqs_internal_thread_page);
	return report_error(rc);
}
