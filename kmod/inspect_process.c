// SPDX-License-Identifier: GPL-2.0-only
/*
 * The parts of AQS_IOC_INSPECT that are found through a process and not through a wait queue: its
 * parked and retrying threads, its named objects and its counters.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "inspect.h"

static void add_parked_entry(struct inspection *ctx, const struct aqs_thread *thread,
			     const struct aqs_history *history)
{
	struct inspect_entry *entry = aqs_add_thread_entry(ctx, thread, AQS_ROLE_WAITER);
	struct aqs_predicate permit = {
		.object = thread->page_user_address,
		.type = AQS_TYPE_PARK,
	};

	if (!entry)
		return;
	aqs_init_waiter_entry(entry, &permit, 0, history->call_start);
	if (history->is_call_timed)
		entry->info.flags |= AQS_INFO_TIMED;
}

static void add_retry_entry(struct inspection *ctx, const struct aqs_thread *thread,
			    const struct aqs_history *history)
{
	struct inspect_entry *entry = aqs_add_thread_entry(ctx, thread, AQS_ROLE_WAITER);

	if (!entry)
		return;
	aqs_init_waiter_entry(entry, &history->predicate, history->wait_flags,
			      history->attempt_start);
	entry->info.flags |= AQS_INFO_TIMED;
	entry->info.timeouts = history->nr_timeouts;
	entry->info.retry_start = history->retry_start;
}

static int collect_unqueued_waiters(struct inspection *ctx)
{
	struct aqs_process *process = ctx->process;
	struct aqs_thread *thread;

	if (mutex_lock_killable(&process->threads_lock))
		return -EINTR;
	list_for_each_entry(thread, &process->threads, process_link) {
		struct aqs_history history = aqs_read_history(thread);

		if (history.call_start && history.call_type == AQS_TYPE_PARK &&
		    !(ctx->flags & AQS_INSPECT_COUNTERS))
			add_parked_entry(ctx, thread, &history);
		if (history.nr_timeouts && (ctx->flags & AQS_INSPECT_RETRIES))
			add_retry_entry(ctx, thread, &history);
	}
	mutex_unlock(&process->threads_lock);
	return 0;
}

static int report_unqueued_waiter(struct inspection *ctx, const struct inspect_entry *waiter)
{
	struct aqs_object_info permit = { .type = AQS_TYPE_PARK };

	if (!aqs_remote_is_visible(&waiter->remote) || aqs_check_user_limits(ctx))
		return 0;
	if (waiter->predicate.type == AQS_TYPE_PARK)
		return aqs_report_entry(ctx, waiter, &permit);
	return aqs_report_retry(ctx, waiter);
}

static int report_unqueued_waiters(struct inspection *ctx)
{
	int err = aqs_collect_entries(ctx, collect_unqueued_waiters);
	struct inspect_entry *waiters = ctx->entries;
	size_t i, nr_waiters = ctx->nr_entries;

	if (!nr_waiters)
		return err;
	/* Each report collects entries of its own, so this function takes over the array. */
	ctx->incomplete |= !!ctx->nr_dropped;
	ctx->entries = NULL;
	ctx->nr_entries = 0;
	ctx->capacity = 0;
	for (i = 0; i < nr_waiters; i++) {
		err = err ?: report_unqueued_waiter(ctx, &waiters[i]);
		aqs_remote_put(&waiters[i].remote);
		cond_resched();
	}
	kvfree(waiters);
	return err;
}

struct name_visit {
	struct inspection *ctx;
	const struct aqs_remote *remote;
};

static int report_name_if_held(const struct aqs_name *name, void *arg)
{
	const struct name_visit *visit = arg;

	cond_resched();
	return aqs_check_user_limits(visit->ctx) ?
		       1 :
		       aqs_report_if_held(visit->ctx, visit->remote, name);
}

static int report_held_objects(struct inspection *ctx, const struct aqs_remote *remote)
{
	struct name_visit visit = { .ctx = ctx, .remote = remote };
	int ret = aqs_visit_remote_names(remote, report_name_if_held, &visit);

	ctx->incomplete |= ret > 0 && aqs_remote_is_live(remote);
	return min(ret, 0);
}

static int report_counter_entry(struct inspection *ctx, const struct aqs_remote *remote,
				struct aqs_counter_entry *counter_entry)
{
	struct inspect_entry process = {
		.remote = *remote,
		.info.role = AQS_ROLE_PROCESS,
		.address = counter_entry->address,
	};
	struct aqs_object_info object = {
		.type = counter_entry->type,
		.listing = AQS_LISTING_COUNTERS,
		.counters = aqs_read_counters(counter_entry),
	};

	cond_resched();
	return aqs_check_user_limits(ctx) ? 1 : aqs_report_entry(ctx, &process, &object);
}

static int report_counters(struct inspection *ctx, const struct aqs_remote *remote)
{
	struct aqs_process *process = remote->process;
	struct aqs_counter_entry *entry;
	int i, ret = 0;

	for (i = 0; i < ARRAY_SIZE(process->counters); i++)
		/* Pairs with the insertion in counters.c. */
		for (entry = smp_load_acquire(&process->counters[i]); entry && !ret;
		     entry = entry->next)
			ret = report_counter_entry(ctx, remote, entry);
	return ret;
}

/* Returns 0 to continue, 1 to skip the user's remaining processes, or a negative errno. */
int aqs_inspect_process(struct inspection *ctx, struct aqs_process *process)
{
	struct aqs_remote remote = aqs_remote_get_process(process);
	int ret = fatal_signal_pending(current);

	if (!ret && remote.task && aqs_remote_is_visible(&remote)) {
		ctx->process = process;
		ret = aqs_check_user_limits(ctx) ? 1 : report_unqueued_waiters(ctx);
		if (!ret && (ctx->flags & AQS_INSPECT_HELD))
			ret = report_held_objects(ctx, &remote);
		if (!ret && (ctx->flags & AQS_INSPECT_COUNTERS))
			ret = report_counters(ctx, &remote);
	}
	aqs_remote_put(&remote);
	return ret;
}
