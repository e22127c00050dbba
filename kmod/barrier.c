// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module's part of a barrier: finding out about deaths, resetting, and the sleep of a party.
 *
 * User space completes the rounds; see userlib/lib/types/barrier.c.  A party that stops spinning
 * waits on the requeue list of the barrier's value queue, and everything here runs under the lock
 * of that queue.
 *
 * The barrier counts its arrivals, and each has a record in a thread page.  If fewer live threads
 * have a record than it counts, a party has died.  That test does not take the internal lock, whose
 * holder may be stopped.  It relies on a party storing its record before the count, and on a trip
 * zeroing the count before it changes the round.
 */
#include "module.h"

static struct aqs_cyclic_barrier __user *to_user_barrier(u64 address)
{
	return u64_to_user_ptr(address);
}

/* Reads the fields that the module uses, and describes the barrier for a scan in @target. */
static int read_barrier(struct aqs_wait_queue *queue, u64 address, struct aqs_cyclic_barrier *copy,
			struct aqs_scan_target *target)
{
	struct aqs_cyclic_barrier __user *barrier = to_user_barrier(address);

	if (aqs_nofault(get_user(copy->group.object.word, &barrier->group.object.word)))
		return -EFAULT;
	smp_rmb(); /* The count is not that of an earlier round. */
	if (aqs_nofault(get_user(copy->arrival_count, &barrier->arrival_count) ||
			get_user(copy->group.object.owner, &barrier->group.object.owner) ||
			get_user(copy->group.members, &barrier->group.members)))
		return -EFAULT;
	smp_rmb(); /* A scan sees the record of every arrival in the count. */

	return aqs_init_scan_target(target, queue, address, AQS_TYPE_BARRIER);
}

struct arrival_scan {
	struct aqs_cyclic_barrier barrier;
	u32 nr_live;
};

/* An arrival after the count was read must not make up for a dead one. */
static void count_arrival(struct aqs_thread *thread, u64 arrival, void *arg)
{
	struct arrival_scan *scan = arg;

	scan->nr_live += AQS_ARRIVAL_ROUND(arrival) == (u32)scan->barrier.group.object.value &&
			 AQS_ARRIVAL_POSITION(arrival) <= scan->barrier.arrival_count;
}

/* Returns 1 if a party of the round in @scan is dead, 0 if not, -EFAULT or -EINTR. */
static int check_party_deaths(u64 address, struct arrival_scan *scan,
			      const struct aqs_scan_target *target)
{
	int err = aqs_visit_arrivals(target, count_arrival, scan);
	s32 round;

	if (err || scan->nr_live >= scan->barrier.arrival_count)
		return err;
	smp_rmb(); /* Live parties also clear their records, once the round has changed. */
	if (aqs_nofault(get_user(round, &aqs_to_user_object(address)->value)))
		return -EFAULT;
	return round == scan->barrier.group.object.value;
}

/*
 * Sets AQS_OBJECT_BROKEN if a party, a member or the holder of the internal lock is dead.  Returns
 * -EPIPE if the barrier is then broken, 0 if it is not, -EFAULT or -EINTR.
 */
static int check_barrier(struct aqs_wait_queue *queue, u64 address)
{
	struct arrival_scan scan = {};
	const struct aqs_group *group = &scan.barrier.group;
	struct aqs_scan_target target;
	int ret = read_barrier(queue, address, &scan.barrier, &target);

	if (ret)
		return ret;
	if (group->object.flags & AQS_OBJECT_BROKEN)
		return -EPIPE;
	if (aqs_count_live_members(queue) >= group->members) {
		ret = aqs_check_owner_death(&queue->key, address, group->object.owner) ?:
			      check_party_deaths(address, &scan, &target);
		if (ret <= 0)
			return ret;
	}
	return aqs_nofault(put_user(group->object.flags | AQS_OBJECT_BROKEN,
				    &aqs_to_user_object(address)->flags)) ?:
		       -EPIPE;
}

/* Completes the wait of @party if its round has ended.  @address is in the calling process. */
static int complete_party_if_done(struct aqs_waiter *party, u64 address)
{
	struct aqs_object barrier;

	if (aqs_nofault(get_user(barrier.word, &aqs_to_user_object(address)->word)))
		return -EFAULT;
	if (barrier.value != party->predicate.value || (barrier.flags & AQS_OBJECT_BROKEN) ||
	    !READ_ONCE(party->thread->page->arrival))
		aqs_complete_party(party);
	return 0;
}

/* Looks for deaths on behalf of all parties.  A dead thread may also have left them unwoken. */
static int recheck_parties(struct aqs_wait_queue *queue, u64 address)
{
	int err = check_barrier(queue, address);
	struct aqs_waiter *party, *next;

	if (err && err != -EPIPE)
		return err;
	list_for_each_entry_safe(party, next, &queue->requeue_list, link)
		if ((party->flags & AQS_WAIT_PARTY) && complete_party_if_done(party, address))
			return -EFAULT;
	queue->needs_recheck = false;
	return 0;
}

/*
 * Completes the wait of the caller's @party if its round has ended, and otherwise follows the
 * protocol for a value in wait_queue.c.  Returns 0, -EFAULT or -EINTR.
 */
int aqs_party_step(struct aqs_waiter *party, bool check_deaths)
{
	u64 address = party->predicate.object;
	int err;

	aqs_update_party_slot(party->thread, &party->queue->key);
	if (check_deaths)
		err = recheck_parties(party->queue, address);
	else
		err = complete_party_if_done(party, address);
	if (err || party->state == AQS_WAITER_COMPLETED)
		return err;
	err = aqs_predicate_request_wake(&party->predicate);
	return err ?: complete_party_if_done(party, address);
}

static int check_and_wake(struct aqs_wait_queue *queue, u64 address)
{
	int err = check_barrier(queue, address);

	if (err == -EPIPE)
		aqs_complete_parties(queue);
	return err;
}

/* The thread may have left since its record was read, and arrived at another barrier. */
static void fail_arrival(struct aqs_thread *thread, u64 arrival, void *round)
{
	if (AQS_ARRIVAL_ROUND(arrival) == *(u32 *)round)
		cmpxchg(&thread->page->arrival, arrival, 0);
}

/*
 * The records are cleared while the caller still has the internal lock, so that no party can see
 * the round of its failed arrival complete.  Each step can be repeated after a fault.
 */
static int reset_and_unlock(struct aqs_thread *self, struct aqs_wait_queue *queue, u64 address)
{
	struct aqs_cyclic_barrier __user *barrier = to_user_barrier(address);
	struct aqs_object __user *object = &barrier->group.object;
	struct aqs_scan_target target;
	struct aqs_cyclic_barrier old;
	int err = read_barrier(queue, address, &old, &target);

	if (err)
		return err;
	if (old.group.object.owner != self->id)
		return -EPERM;
	/* The first store only tests that the last one, which follows the scan, will not fault. */
	if (aqs_nofault(put_user(self->id, &object->owner) ||
			put_user(0, &barrier->arrival_count) ||
			put_user(old.group.object.flags & ~AQS_OBJECT_BROKEN, &object->flags)))
		return -EFAULT;
	err = aqs_visit_arrivals(&target, fail_arrival, &old.group.object.value);
	if (err)
		return err;
	aqs_complete_parties(queue);
	smp_mb(); /* Orders all of the above before the release. */
	return aqs_nofault(put_user(0, &object->owner));
}

/* A party that the reset fails may free the barrier as soon as its AQS_COUNT_PARTIES returns. */
static int reset_barrier(struct aqs_thread *self, struct aqs_wait_queue *queue, u64 address)
{
	int err = mutex_lock_killable(&queue->reset_lock);

	if (err)
		return err;
	err = aqs_run_locked(queue, address, sizeof(struct aqs_cyclic_barrier),
			     reset_and_unlock(self, queue, address));
	mutex_unlock(&queue->reset_lock);
	return err;
}

int aqs_ioctl_barrier(struct aqs_thread *self, const struct aqs_barrier_request *arg)
{
	struct aqs_wait_queue *queue;
	int err;

	if (arg->op == AQS_BARRIER_ASSIGN_SLOT && arg->slot < AQS_PARTY_SLOTS)
		return aqs_assign_party_slot(self, arg->slot, arg->object);
	if (arg->op > AQS_BARRIER_RESET || arg->slot)
		return -EINVAL;
	queue = aqs_wait_queue_get(arg->object, AQS_VALUE_QUEUE);
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	if (arg->op == AQS_BARRIER_RESET)
		err = reset_barrier(self, queue, arg->object);
	else
		err = aqs_run_locked(queue, arg->object, sizeof(struct aqs_cyclic_barrier),
				     check_and_wake(queue, arg->object));
	aqs_wait_queue_put(queue);
	return err;
}

/* The caller may have abandoned an arrival, which the parties that are asleep must notice. */
int aqs_ioctl_count_death(struct aqs_thread *self)
{
	int slot;

	aqs_count_death();
	for (slot = 0; slot < AQS_WAIT_SLOTS; slot++)
		if (self->waiters[slot].queue && (self->waiters[slot].flags & AQS_WAIT_PARTY))
			aqs_wait_queue_recheck(self->waiters[slot].queue);
	return 0;
}
