// SPDX-License-Identifier: MIT
/*
 * pthread_cond_t, implemented with aqs_cond_t.
 *
 * Some waits cannot use aqs, mainly those whose mutex is implemented by glibc.  They sleep on a
 * futex that is stored next to the aqs condition, and that wakes waiters in priority order.
 * Neither kind of waiter writes to the condition after releasing the mutex, so a waiter's death
 * does no harm, and the condition may be freed immediately after a broadcast.
 */
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload.h"

struct cond {
	aqs_cond_t aqs;
	clockid_t clock;
	uint32_t sequence; /* the futex word: 0 until the first futex wait, and odd afterwards */
};

ASSERT_FITS(struct cond, pthread_cond_t);
static_assert(CLOCK_REALTIME == 0, "PTHREAD_COND_INITIALIZER must select CLOCK_REALTIME");

/*
 * Return @cond as a struct cond, or nullptr if a process without the preload initialized it.  glibc
 * marks a process-shared condition in a field that the preload leaves zero.
 */
static struct cond *get_preload_cond(pthread_cond_t *cond)
{
	return unlikely(load_relaxed(&cond->__data.__wrefs) & 1) ? nullptr : (struct cond *)cond;
}

int preload_pthread_cond_init(pthread_cond_t *cond, const pthread_condattr_t *attr)
{
	*cond = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	return attr ? pthread_condattr_getclock(attr, &((struct cond *)cond)->clock) : 0;
}

int preload_pthread_cond_destroy(pthread_cond_t *cond)
{
	return get_preload_cond(cond) ? 0 : GLIBC(pthread_cond_destroy)(cond);
}

static int call_futex(uint32_t *word, int op, uint32_t value, const struct timespec *deadline)
{
	int saved_errno = errno;
	int rc = syscall(SYS_futex, word, op, value, deadline, nullptr, FUTEX_BITSET_MATCH_ANY);

	rc = rc < 0 ? errno : 0;
	errno = saved_errno;
	return rc;
}

static void wake_futex(struct cond *c, int count)
{
	if (likely(!load_seq_cst(&c->sequence)))
		return;
	__atomic_fetch_add(&c->sequence, 2, __ATOMIC_SEQ_CST);
	call_futex(&c->sequence, FUTEX_WAKE, count, nullptr);
}

/* Wake up to @count waiters of each kind.  @wake_aqs does that for the aqs condition. */
static int wake_waiters(struct cond *c, int count, int (*wake_aqs)(aqs_cond_t *cond))
{
	int rc;

	wake_futex(c, count);
	while (unlikely(rc = wake_aqs(&c->aqs)))
		handle_module_error(c, rc);
	return 0;
}

int preload_pthread_cond_signal(pthread_cond_t *cond)
{
	struct cond *c = get_preload_cond(cond);

	return c ? wake_waiters(c, 1, aqs_cond_signal) : GLIBC(pthread_cond_signal)(cond);
}

int preload_pthread_cond_broadcast(pthread_cond_t *cond)
{
	struct cond *c = get_preload_cond(cond);

	return c ? wake_waiters(c, INT_MAX, aqs_cond_broadcast) :
		   GLIBC(pthread_cond_broadcast)(cond);
}

/*
 * Return the futex word, initializing it on first use.  The initial value comes from the clock, so
 * that a delayed waiter does not mistake a new condition at the same address for its own.
 */
static uint32_t read_sequence(struct cond *c)
{
	uint32_t sequence = load_seq_cst(&c->sequence);
	struct timespec now;

	if (sequence)
		return sequence;
	clock_gettime(CLOCK_MONOTONIC, &now);
	__atomic_compare_exchange_n(&c->sequence, &sequence, (uint32_t)now.tv_nsec << 1 | 1, false,
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	return load_seq_cst(&c->sequence);
}

struct futex_waiter {
	uint32_t *futex_word;
	uint32_t sequence;
	pthread_mutex_t *mutex;
};

/* A cancelled waiter may have consumed a wake-up, so it wakes another waiter. */
static void clean_up_cancelled_waiter(void *arg)
{
	const struct futex_waiter *futex_waiter = arg;

	call_futex(futex_waiter->futex_word, FUTEX_WAKE, 1, nullptr);
	preload_pthread_mutex_lock(futex_waiter->mutex);
}

static int sleep_cancellably(uint32_t *word, uint32_t value, struct aqs_timeout timeout)
{
	int clock_flag = timeout.wait_flags & AQS_WAIT_REALTIME ? FUTEX_CLOCK_REALTIME : 0;
	struct timespec time = { timeout.deadline_ns / NS_PER_SEC,
				 timeout.deadline_ns % NS_PER_SEC };
	const struct timespec *deadline = timeout.mode == TIMEOUT_MODE_NONE ? nullptr : &time;
	int type, rc;

	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	do {
		rc = call_futex(word, FUTEX_WAIT_BITSET | clock_flag, value, deadline);
	} while (rc == EINTR);
	pthread_setcanceltype(type, nullptr);

	/*
	 * glibc's cancellation signal may still be in flight, and would overwrite the result of a
	 * thread that returns in the meantime.  A zero-length sleep is one of glibc's cancellation
	 * points, which wait for that signal.
	 */
	if (is_cancel_requested())
		clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){}, nullptr);
	return rc == ETIMEDOUT ? rc : 0;
}

static int wait_on_futex(struct cond *c, pthread_mutex_t *mutex, struct aqs_timeout timeout)
{
	struct futex_waiter futex_waiter = { &c->sequence, read_sequence(c), mutex };
	int rc = preload_pthread_mutex_unlock(mutex);

	if (rc)
		return rc;
	pthread_cleanup_push(clean_up_cancelled_waiter, &futex_waiter);
	rc = sleep_cancellably(futex_waiter.futex_word, futex_waiter.sequence, timeout);
	pthread_cleanup_pop(false);
	return preload_pthread_mutex_lock(mutex) ?: rc;
}

/* Returns as wait_with_mutex() does.  After EAGAIN, the caller must wait on the futex. */
static int wait_on_aqs(struct cond *c, pthread_mutex_t *mutex, struct aqs_timeout timeout)
{
	int rc = EAGAIN;

	timeout = make_interruptible(timeout);
	if (begin_cancellable_wait())
		rc = wait_with_mutex(&c->aqs, mutex, timeout);
	end_cancellable_wait();
	return rc;
}

static int wait_on_cond(struct cond *c, pthread_mutex_t *mutex, struct aqs_timeout timeout)
{
	int rc;

	if (timeout.mode == TIMEOUT_MODE_INVALID)
		return EINVAL;
	pthread_testcancel();

	rc = wait_on_aqs(c, mutex, timeout);
	if (rc == EAGAIN)
		return wait_on_futex(c, mutex, timeout);
	if (rc != EINTR)
		return rc;
	/* If the thread is not cancelled here, this is a spurious wake-up. */
	if (!is_cancel_requested())
		aqs_interrupt_self();
	pthread_testcancel();
	return 0;
}

int preload_pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
	struct cond *c = get_preload_cond(cond);

	if (c)
		return wait_on_cond(c, mutex, NO_TIMEOUT);
	return is_private_preload_mutex(mutex) ? EINVAL : GLIBC(pthread_cond_wait)(cond, mutex);
}

int preload_pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
				   const struct timespec *deadline)
{
	struct cond *c = get_preload_cond(cond);

	if (c)
		return wait_on_cond(c, mutex, make_timeout(c->clock, deadline));
	return is_private_preload_mutex(mutex) ?
		       EINVAL :
		       GLIBC(pthread_cond_timedwait)(cond, mutex, deadline);
}

int preload_pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock,
				   const struct timespec *deadline)
{
	struct cond *c = get_preload_cond(cond);

	if (c)
		return wait_on_cond(c, mutex, make_timeout(clock, deadline));
	return is_private_preload_mutex(mutex) ?
		       EINVAL :
		       GLIBC(pthread_cond_clockwait)(cond, mutex, clock, deadline);
}
