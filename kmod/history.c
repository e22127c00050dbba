// SPDX-License-Identifier: GPL-2.0-only
/*
 * Recording each blocking request for inspection.  The functions here wrap those requests, so the
 * wait protocols do not depend on anything that is recorded.
 *
 * Besides the counters, a thread has a history, which tells whether it is parked and whether it is
 * retrying.  A retry series is a sequence of waits for one object that all time out, each beginning
 * within MAX_RETRY_GAP_NS of the previous timeout.  It ends when such a wait succeeds, or when the
 * thread releases something.  The module learns of the relevant releases: a waiter that times out
 * leaves its waiter bit and flags set, so the holder's next release makes a request.
 */
#include "module.h"

#define MAX_RETRY_GAP_NS NSEC_PER_SEC

/* Returns whether @arg waits for an owner word that libaqs holds only for a few instructions. */
static bool is_internal_lock_wait(const struct aqs_wait *arg)
{
	u16 type = arg->predicate.type;

	return aqs_predicate_get_queue_kind(&arg->predicate) == AQS_LOCK_QUEUE &&
	       type != AQS_TYPE_MUTEX && type != AQS_TYPE_RWLOCK && type != AQS_TYPE_OTHER;
}

/* Repeated timeouts on a condition or a queue are not retries, but how an idle thread waits. */
static bool can_be_retry(const struct aqs_wait *arg)
{
	u16 type = arg->predicate.type;

	return arg->deadline != AQS_FOREVER && !arg->cond && !is_internal_lock_wait(arg) &&
	       (type == AQS_TYPE_MUTEX || type == AQS_TYPE_RWLOCK || type == AQS_TYPE_SEM ||
		type == AQS_TYPE_LATCH || type == AQS_TYPE_FUTURE);
}

static bool is_retrying(const struct aqs_history *history, ktime_t now)
{
	return history->nr_timeouts && ktime_before(now, history->retry_expiry);
}

static void record_attempt_start(struct aqs_thread *self, const struct aqs_wait *arg, ktime_t now)
{
	struct aqs_history *history = &self->history;

	spin_lock(&self->history_lock);
	if (!is_retrying(history, now) || history->predicate.object != arg->predicate.object) {
		history->nr_timeouts = 0;
		history->retry_start = now;
	}
	history->predicate = arg->predicate;
	history->wait_flags = arg->flags;
	if (!(arg->flags & AQS_WAIT_RESUME))
		history->attempt_start = now;
	history->retry_expiry = KTIME_MAX;
	spin_unlock(&self->history_lock);
}

static void record_attempt_end(struct aqs_thread *self, int result)
{
	struct aqs_history *history = &self->history;

	spin_lock(&self->history_lock);
	if (result == -ETIMEDOUT)
		history->nr_timeouts++;
	else if (result != -EINTR)
		history->nr_timeouts = 0;
	history->retry_expiry = ktime_add_ns(ktime_get(), MAX_RETRY_GAP_NS);
	spin_unlock(&self->history_lock);
}

/* Ends the caller's retry series, if it has one, because it has released something. */
void aqs_record_release(struct aqs_thread *self)
{
	/* Only this thread changes its history, so it can read that without the lock. */
	if (!self->history.nr_timeouts)
		return;
	spin_lock(&self->history_lock);
	self->history.nr_timeouts = 0;
	spin_unlock(&self->history_lock);
}

static struct aqs_counter_entry *get_wait_counters(struct aqs_thread *self,
						   const struct aqs_wait *arg)
{
	const struct aqs_predicate *predicate = &arg->predicate;

	if (predicate->type >= AQS_NR_TYPES)
		return NULL;
	if (arg->cond)
		return aqs_get_counter_entry(self->process, arg->cond, AQS_TYPE_CONDITION);
	return aqs_get_counter_entry(self->process, predicate->object + min(predicate->base, 0),
				     predicate->type);
}

int aqs_wait_and_record(struct aqs_thread *self, const struct aqs_wait *arg)
{
	struct aqs_counter_entry *entry = get_wait_counters(self, arg);
	ktime_t now = aqs_count_wait_start(entry, !(arg->flags & AQS_WAIT_RESUME));
	bool is_attempt = can_be_retry(arg);
	int ret, outcome;

	if (is_attempt)
		record_attempt_start(self, arg, now);
	ret = aqs_ioctl_wait(self, arg);
	/* libaqs ends a wait after a signal by resuming it with a negative deadline. */
	outcome = ret == -ETIMEDOUT && arg->deadline < 0 ? -ECANCELED : ret;
	if (is_attempt)
		record_attempt_end(self, outcome);
	/* libaqs uses timeouts of its own on an internal lock, to check on the holder. */
	aqs_count_wait_end(entry, outcome == -ETIMEDOUT && !is_internal_lock_wait(arg));
	return ret;
}

/* Records the start of a call of @type, which is AQS_TYPE_PARK or AQS_TYPE_WAIT_ANY. */
static struct aqs_counter_entry *record_call_start(struct aqs_thread *self, u16 type, s64 deadline)
{
	struct aqs_counter_entry *entry = aqs_get_counter_entry(self->process, 0, type);
	ktime_t now = aqs_count_wait_start(entry, true);

	spin_lock(&self->history_lock);
	self->history.call_start = now;
	self->history.call_type = type;
	self->history.is_call_timed = deadline != AQS_FOREVER;
	spin_unlock(&self->history_lock);
	return entry;
}

/* Records the end of that call, and returns its @result. */
static int record_call_end(struct aqs_thread *self, struct aqs_counter_entry *entry, int result)
{
	spin_lock(&self->history_lock);
	self->history.call_start = 0;
	spin_unlock(&self->history_lock);
	aqs_count_wait_end(entry, result == -ETIMEDOUT);
	return result;
}

int aqs_wait_any_and_record(struct aqs_thread *self, const struct aqs_wait_any *arg)
{
	struct aqs_counter_entry *entry = record_call_start(self, AQS_TYPE_WAIT_ANY, arg->deadline);

	return record_call_end(self, entry, aqs_ioctl_wait_any(self, arg));
}

int aqs_park_and_record(struct aqs_thread *self, const struct aqs_park_wait *arg)
{
	struct aqs_counter_entry *entry = record_call_start(self, AQS_TYPE_PARK, arg->deadline);

	return record_call_end(self, entry, aqs_ioctl_park(self, arg));
}

/* Returns a copy of the history of @thread, whose timeout count is 0 unless it is retrying. */
struct aqs_history aqs_read_history(struct aqs_thread *thread)
{
	struct aqs_history history;

	spin_lock(&thread->history_lock);
	history = thread->history;
	spin_unlock(&thread->history_lock);
	if (history.nr_timeouts && !is_retrying(&history, ktime_get()))
		history.nr_timeouts = 0;
	return history;
}
