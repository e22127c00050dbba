// SPDX-License-Identifier: GPL-2.0-only
/*
 * Translating the id in an object's owner word to a live thread.
 *
 * fork() copies private memory, and with it the ids of the parent's threads.  In the child,
 * the thread that returned from fork() owns what the forking thread owned, which it can
 * recognize because the two have the same AQS_FORK_ID().  Other copied owners count as dead.
 */
#include "module.h"

/* Returns a reference to thread @id if it is alive and can map the object at @key, or NULL. */
static struct aqs_thread *get_live_thread(const struct aqs_key *key, u64 id)
{
	struct aqs_thread *thread = aqs_thread_get_by_id(id);

	if (thread && (key->shared || thread->process->mm == key->space) &&
	    !aqs_thread_is_dead(thread))
		return thread;
	aqs_thread_put(thread);
	return NULL;
}

/*
 * Returns a reference to the live thread that owns the object at @key under @id, or NULL.
 * @process is a process that maps the object, or NULL if that process has not attached.
 */
struct aqs_thread *aqs_get_live_owner(const struct aqs_key *key, const struct aqs_process *process,
				      u64 id)
{
	struct aqs_thread *thread = get_live_thread(key, id);
	u64 child_id;

	if (thread || key->shared || !process)
		return thread;
	child_id = READ_ONCE(process->fork_child_id);
	if (!child_id || AQS_FORK_ID(child_id) != AQS_FORK_ID(id))
		return NULL;
	return get_live_thread(key, child_id);
}

/**
 * aqs_check_owner_death() - test whether a thread died while it owned an object
 * @key: any key of the object
 * @address: the object's address in the calling process
 * @id: a value that the caller has read from the owner word
 *
 * Since that read, thread @id may have released the object and then exited.  A dead thread
 * cannot change the owner word, so a second read after the liveness test is conclusive.
 *
 * Return: 1 if thread @id is dead and is still the owner, 0 if not, -EFAULT, or -EXDEV if
 * the thread belongs to libaqs-hosted.
 */
int aqs_check_owner_death(const struct aqs_key *key, u64 address, u64 id)
{
	struct aqs_thread *owner;
	u64 current_id;

	if (!id)
		return 0;
	if (key->shared && aqs_is_hosted_id(id))
		return -EXDEV;
	owner = aqs_get_live_owner(key, aqs_find_process(current), id);
	aqs_thread_put(owner);
	if (owner)
		return 0;

	smp_rmb(); /* Orders the liveness test before the second read. */
	if (aqs_nofault(get_user(current_id, &aqs_to_user_object(address)->owner)))
		return -EFAULT;
	return current_id == id;
}
