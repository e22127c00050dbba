// SPDX-License-Identifier: GPL-2.0-only
/*
 * AQS_IOC_MEMBER: tracking threads that others depend on although they hold no lock.
 *
 * aqs_group.members counts the threads that have joined, and the wait queue lists those that
 * are alive.  Joining and leaving change both under queue->lock, but a death changes only
 * the list.  The difference is the number of dead members, at any later time.
 *
 * Objects have no destroy call, so a thread may free one without leaving it.  Such memberships
 * are freed when the thread reaches its limit.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "module.h"

static struct aqs_membership *find_membership(const struct aqs_thread *thread,
					      const struct aqs_wait_queue *queue)
{
	struct aqs_membership *membership;

	list_for_each_entry(membership, &thread->memberships, thread_link)
		if (membership->queue == queue)
			return membership;
	return NULL;
}

static void free_membership(struct aqs_membership *membership)
{
	list_del(&membership->thread_link);
	membership->thread->nr_memberships--;
	aqs_wait_queue_put(membership->queue);
	kfree(membership);
}

/* Returns whether @membership, which may be NULL, is on its queue's list. */
static bool is_membership_linked(const struct aqs_membership *membership)
{
	return membership && !list_empty(&membership->queue_link);
}

static void unlink_membership(struct aqs_membership *membership)
{
	lockdep_assert_held(&membership->queue->lock);
	if (!is_membership_linked(membership))
		return;
	list_del_init(&membership->queue_link);
	membership->queue->nr_members--;
}

/*
 * Frees @membership and unlocks its queue, which the caller has locked.  The object may have been
 * freed, so its count stays unchanged and the member counts as dead.  Returns whether it was the
 * last member, which also affects waiters that have the group as their &aqs_predicate.base.
 */
static bool drop_membership(struct aqs_membership *membership)
{
	bool was_linked = is_membership_linked(membership);
	bool was_last = was_linked && membership->queue->nr_members == 1;

	unlink_membership(membership);
	aqs_wait_queue_unlock(membership->queue);
	if (was_linked)
		aqs_wait_queue_recheck(membership->queue);
	free_membership(membership);
	return was_last;
}

/* The dying @thread calls this before it is marked dead; see aqs_count_live_members(). */
void aqs_mark_memberships_dying(struct aqs_thread *thread)
{
	struct aqs_membership *membership;

	list_for_each_entry(membership, &thread->memberships, thread_link)
		atomic_inc(&membership->queue->nr_dying_members);
}

/*
 * Removes a dead @thread from each group that it had joined, and notifies the group's waiters.
 * Returns whether it was the last member of any.
 */
bool aqs_drop_memberships(struct aqs_thread *thread)
{
	struct aqs_membership *membership, *next;
	bool was_last = false;

	list_for_each_entry_safe(membership, next, &thread->memberships, thread_link) {
		mutex_lock(&membership->queue->lock);
		atomic_dec(&membership->queue->nr_dying_members);
		was_last |= drop_membership(membership);
		cond_resched();
	}
	return was_last;
}

/* Returns whether the caller has unmapped the group of @queue, or has initialized it again. */
static bool is_group_abandoned(const struct aqs_wait_queue *queue)
{
	u32 nr_joined;
	u64 address;
	int err = aqs_find_key_address(&queue->key, &address) ?:
			  get_user(nr_joined, &aqs_to_user_group(address)->members);

	return err ? err == -EFAULT : !nr_joined;
}

/*
 * Frees the caller's memberships that have ended or whose group it has abandoned, oldest first.
 * It stops at half the limit, so that the caller can still leave a group that ended recently.
 */
static int reclaim_memberships(struct aqs_thread *self)
{
	struct aqs_membership *membership, *next;
	bool was_last = false;
	int err = 0;

	list_for_each_entry_safe_reverse(membership, next, &self->memberships, thread_link) {
		bool abandoned = is_group_abandoned(membership->queue);

		err = fatal_signal_pending(current) ? -EINTR :
						      mutex_lock_killable(&membership->queue->lock);
		if (err)
			break;
		if (abandoned || !is_membership_linked(membership))
			was_last |= drop_membership(membership);
		else
			aqs_wait_queue_unlock(membership->queue);
		if (self->nr_memberships <= AQS_MAX_MEMBERSHIPS / 2)
			break;
		cond_resched();
	}
	if (was_last)
		aqs_notify_shared_queues();
	return err;
}

/* Returns a membership that is on the thread's list but not yet on the queue's. */
static struct aqs_membership *alloc_membership(struct aqs_thread *self,
					       struct aqs_wait_queue *queue)
{
	struct aqs_membership *membership;

	if (self->nr_memberships == AQS_MAX_MEMBERSHIPS && reclaim_memberships(self))
		return ERR_PTR(-EINTR);
	if (self->nr_memberships == AQS_MAX_MEMBERSHIPS)
		return ERR_PTR(-EOVERFLOW);
	membership = kzalloc(sizeof(*membership), GFP_KERNEL_ACCOUNT);
	if (!membership)
		return ERR_PTR(-ENOMEM);
	membership->thread = self;
	membership->queue = queue;
	refcount_inc(&queue->refs);
	INIT_LIST_HEAD(&membership->queue_link);
	list_add(&membership->thread_link, &self->memberships);
	self->nr_memberships++;
	return membership;
}

static void unlink_all_memberships(struct aqs_wait_queue *queue)
{
	struct aqs_membership *membership, *next;

	list_for_each_entry_safe(membership, next, &queue->members, queue_link)
		unlink_membership(membership);
}

static void end_all_memberships(struct aqs_wait_queue *queue)
{
	struct aqs_membership *membership;

	list_for_each_entry(membership, &queue->members, queue_link)
		membership->ended = true;
	unlink_all_memberships(queue);
}

/*
 * Performs arg->op and fills in the results in @arg.  @membership is the caller's, linked or
 * not.  It may be NULL, except for AQS_MEMBER_JOIN.
 */
static int apply_member_op(struct aqs_wait_queue *queue, struct aqs_membership *membership,
			   struct aqs_member *arg)
{
	u32 __user *user_count = &aqs_to_user_group(arg->object)->members;
	u32 nr_joined;

	if (aqs_nofault(get_user(nr_joined, user_count)))
		return -EFAULT;

	/* If the count is 0, the listed members joined an earlier object at this address. */
	if (!nr_joined)
		unlink_all_memberships(queue);

	arg->live = aqs_count_live_members(queue);
	arg->dead = nr_joined - min(nr_joined, arg->live);
	arg->joined = is_membership_linked(membership);

	switch (arg->op) {
	case AQS_MEMBER_JOIN:
		if (arg->joined)
			return -EALREADY;
		if (aqs_nofault(put_user(nr_joined + 1, user_count)))
			return -EFAULT;
		list_add_tail(&membership->queue_link, &queue->members);
		queue->nr_members++;
		membership->ended = false;
		return 0;
	case AQS_MEMBER_LEAVE:
		if (membership && membership->ended) {
			membership->ended = false;
			return 0;
		}
		if (!arg->joined)
			return -EPERM;
		if (aqs_nofault(put_user(nr_joined - 1, user_count)))
			return -EFAULT;
		unlink_membership(membership);
		return 0;
	case AQS_MEMBER_CLEAR_DEAD:
		return aqs_nofault(put_user(arg->live, user_count));
	case AQS_MEMBER_END_ALL:
		if (aqs_nofault(put_user(arg->dead, user_count)))
			return -EFAULT;
		end_all_memberships(queue);
		return 0;
	default:
		return 0;
	}
}

/* Also sets *@in_use to whether @membership must stay on its thread's list. */
static int apply_and_check_membership(struct aqs_wait_queue *queue,
				      struct aqs_membership *membership, struct aqs_member *arg,
				      bool *in_use)
{
	int err = apply_member_op(queue, membership, arg);

	*in_use = membership && (membership->ended || is_membership_linked(membership));
	return err;
}

static int update_membership(struct aqs_thread *self, struct aqs_wait_queue *queue,
			     struct aqs_member *arg)
{
	struct aqs_membership *membership = find_membership(self, queue);
	bool in_use = true;
	int err;

	if (!membership && arg->op == AQS_MEMBER_JOIN)
		membership = alloc_membership(self, queue);
	if (IS_ERR(membership))
		return PTR_ERR(membership);

	err = aqs_run_locked(queue, arg->object, sizeof(struct aqs_group),
			     apply_and_check_membership(queue, membership, arg, &in_use));
	if (membership && !in_use)
		free_membership(membership);
	/* If the last live member has left, AQS_PREDICATE_ALL_DEAD has become true. */
	if (!err && arg->op == AQS_MEMBER_LEAVE && arg->dead)
		aqs_wait_queue_recheck(queue);
	return err;
}

int aqs_ioctl_member(struct aqs_thread *self, struct aqs_member __user *user_arg)
{
	struct aqs_wait_queue *queue;
	struct aqs_member arg;
	int err;

	/* Copy back at once, so that a read-only @user_arg fails before anything changes. */
	if (copy_from_user(&arg, user_arg, sizeof(arg)) ||
	    copy_to_user(user_arg, &arg, sizeof(arg)))
		return -EFAULT;
	if (arg.queue > AQS_VALUE_QUEUE || arg.op > AQS_MEMBER_COUNT || arg.reserved)
		return -EINVAL;

	queue = aqs_wait_queue_get(arg.object, arg.queue);
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	err = update_membership(self, queue, &arg);
	aqs_wait_queue_put(queue);
	return err ?: (copy_to_user(user_arg, &arg, sizeof(arg)) ? -EFAULT : 0);
}
