// SPDX-License-Identifier: GPL-2.0-only
/*
 * The death log, from which AQS_IOC_DEATH tells who left a lock's data inconsistent.
 *
 * A lock has no room for that, and a dying thread does not know which locks it holds.  So there are
 * two ring buffers of fixed size.  One maps a thread id to an identity, and is written when a thread
 * dies with a hold.  The other maps a lock to a thread id, and is written when another thread finds
 * that owner dead.  Each overwrites its oldest entry, so the answer for a lock is either its latest
 * event or nothing.
 */
#include <linux/spinlock.h>

#include "identity.h"

struct lock_event {
	struct aqs_key key;
	u64 id;
	u64 time_ns;
	u32 flags;
};

/* The exit probes take this lock with interrupts disabled.  The ids are apart for a quick search. */
static DEFINE_RAW_SPINLOCK(identities_lock);
static u64 identity_ids[AQS_DEATH_LOG_SIZE];
static struct aqs_identity identities[AQS_DEATH_LOG_SIZE];
static unsigned int nr_identities;

static DEFINE_SPINLOCK(events_lock);
static struct lock_event events[AQS_DEATH_LOG_SIZE];
static unsigned int nr_events;

/* Returns the index of the entry that was written @age entries before the latest of @count. */
static unsigned int get_ring_index(unsigned int count, unsigned int age)
{
	return (count - 1 - age) % AQS_DEATH_LOG_SIZE;
}

static void append_identity(const struct aqs_thread *thread)
{
	unsigned int index = get_ring_index(++nr_identities, 0);

	lockdep_assert_held(&identities_lock);
	identity_ids[index] = thread->id;
	aqs_capture_identity(&identities[index], thread);
}

/*
 * Logs the identity of the dead @thread, once, if it may own a lock.  Its exit probe calls this, so
 * the first call is never later than that probe.
 */
void aqs_log_death(struct aqs_thread *thread)
{
	unsigned long irq_flags;

	raw_spin_lock_irqsave(&identities_lock, irq_flags);
	if (!thread->is_death_logged &&
	    (READ_ONCE(thread->page->held) || READ_ONCE(thread->page->nr_held)))
		append_identity(thread);
	thread->is_death_logged = true;
	raw_spin_unlock_irqrestore(&identities_lock, irq_flags);
}

static bool find_identity(u64 id, struct aqs_identity *identity)
{
	struct aqs_thread *thread = aqs_thread_get_by_id(id);
	unsigned int age = 0;

	/* A waiter can detect a death before the exit probe has run. */
	if (thread && aqs_thread_is_dead(thread))
		aqs_log_death(thread);
	aqs_thread_put(thread);

	raw_spin_lock_irq(&identities_lock);
	while (age < AQS_DEATH_LOG_SIZE && identity_ids[get_ring_index(nr_identities, age)] != id)
		age++;
	if (age < AQS_DEATH_LOG_SIZE)
		*identity = identities[get_ring_index(nr_identities, age)];
	raw_spin_unlock_irq(&identities_lock);
	return age < AQS_DEATH_LOG_SIZE;
}

/* Returns the latest event of @key among the last @max_count events, or NULL. */
static const struct lock_event *find_event(const struct aqs_key *key, unsigned int max_count)
{
	unsigned int age;

	lockdep_assert_held(&events_lock);
	for (age = 0; age < max_count; age++) {
		const struct lock_event *event = &events[get_ring_index(nr_events, age)];

		if (aqs_keys_are_equal(&event->key, key))
			return event;
	}
	return NULL;
}

/* A dead owner is reported to every thread that asks, until one replaces it. */
#define NR_EVENTS_TO_DEDUPLICATE 32

static void append_event(const struct aqs_key *key, u64 id, u32 flags)
{
	const struct lock_event *latest;

	spin_lock(&events_lock);
	latest = find_event(key, NR_EVENTS_TO_DEDUPLICATE);
	if (!latest || latest->id != id || latest->flags != flags ||
	    (!key->shared && !aqs_process_existed_at(latest->time_ns)))
		events[get_ring_index(++nr_events, 0)] =
			(struct lock_event){ *key, id, ktime_get_ns(), flags };
	spin_unlock(&events_lock);
}

/* Logs that thread @id died while it owned the object whose lock queue has @key. */
void aqs_log_dead_owner(const struct aqs_key *key, u64 id)
{
	append_event(key, id, 0);
}

/* Logs that @self marked the data of the lock whose lock queue has @key inconsistent. */
void aqs_log_inconsistency(const struct aqs_key *key, const struct aqs_thread *self)
{
	raw_spin_lock_irq(&identities_lock);
	append_identity(self);
	raw_spin_unlock_irq(&identities_lock);
	append_event(key, self->id, AQS_DEATH_MARKED);
}

int aqs_ioctl_death(struct aqs_death_query __user *user_arg)
{
	const struct lock_event *event;
	struct aqs_death_query query = {};
	struct aqs_identity identity;
	struct aqs_key key;
	int err = get_user(query.object, &user_arg->object) ?:
			  aqs_get_key(query.object, AQS_LOCK_QUEUE, &key);

	if (err)
		return err;
	spin_lock(&events_lock);
	event = find_event(&key, AQS_DEATH_LOG_SIZE);
	/* A private key may be that of an earlier address space at the same kernel address. */
	if (event && (key.shared || aqs_process_existed_at(event->time_ns))) {
		query.id = event->id;
		query.flags = event->flags;
	}
	spin_unlock(&events_lock);

	if (!query.id || !find_identity(query.id, &identity))
		return -ENODATA;
	err = aqs_describe_identity(&identity, &query);
	if (!err && copy_to_user(user_arg, &query, sizeof(query)))
		err = -EFAULT;
	return err;
}

/* This needs no permission, because only a process that can read a thread's locks knows its id. */
int aqs_ioctl_was_killed(u64 id)
{
	struct aqs_identity identity;

	return id && find_identity(id, &identity) ? identity.was_killed : -ENODATA;
}
