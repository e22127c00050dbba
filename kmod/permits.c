// SPDX-License-Identifier: GPL-2.0-only
/*
 * The holder scan for permits that return when their process dies.
 *
 * A process records such permits in its undo table.  The count of held permits in the semaphore
 * is only a cache of those records, and is too high after a holder has died.  The true count is
 * the sum over the live processes that have registered a record for the semaphore's id.
 */
#include "module.h"

struct permit_scan {
	const struct aqs_scan_target *target;
	aqs_permit_visitor_t *visit;
	void *arg;
};

/* A record joins its semaphore's scan set under its own index in the undo table. */
int aqs_ioctl_register_undo(struct aqs_thread *self, const struct aqs_register_undo *arg)
{
	if (arg->index >= AQS_UNDO_RECORDS || !arg->id)
		return -EINVAL;
	return aqs_scan_set_join(self->process, arg->index, aqs_undo_tag(arg->id));
}

static int scan_undo_record(struct aqs_process *process, u32 index, void *arg)
{
	const struct aqs_undo_record *record = &process->undo_table->records[index];
	const struct permit_scan *scan = arg;
	struct aqs_undo_record copy;

	/* Pairs with the user-space update that releases permits after a critical section. */
	copy.word = smp_load_acquire(&record->word);
	if (copy.count && copy.id == scan->target->id && !aqs_process_is_dead(process) &&
	    aqs_record_matches(process, READ_ONCE(record->address), scan->target))
		scan->visit(process, copy.count, scan->arg);
	return 0;
}

/* Calls @visit for each live process that holds permits of @target.  Returns 0 or -EINTR. */
int aqs_visit_permit_holders(const struct aqs_scan_target *target, aqs_permit_visitor_t *visit,
			     void *arg)
{
	struct permit_scan scan = { .target = target, .visit = visit, .arg = arg };

	return aqs_scan_set_visit(aqs_undo_tag(target->id), scan_undo_record, &scan);
}

static void add_permits(struct aqs_process *process, u32 nr_permits, void *arg)
{
	*(u64 *)arg += nr_permits;
}

/* Returns how many permits of @target live processes hold, at most INT_MAX, or -EINTR. */
int aqs_count_held_permits(const struct aqs_scan_target *target)
{
	u64 nr_permits = 0;
	int err = aqs_visit_permit_holders(target, add_permits, &nr_permits);

	return err ?: min_t(u64, nr_permits, INT_MAX);
}

/* Returns whether @process holds permits of any semaphore. */
bool aqs_process_has_permits(const struct aqs_process *process)
{
	int i;

	for (i = 0; i < AQS_UNDO_RECORDS; i++)
		if (READ_ONCE(process->undo_table->records[i].count))
			return true;
	return false;
}

/* Notifies the waiters of each semaphore of which the dead @process held permits. */
void aqs_notify_permit_waiters(const struct aqs_process *process)
{
	struct aqs_undo_record record;
	int i;

	for (i = 0; i < AQS_UNDO_RECORDS; i++) {
		record.word = READ_ONCE(process->undo_table->records[i].word);
		if (record.count)
			aqs_undo_index_notify(record.id);
	}
}
