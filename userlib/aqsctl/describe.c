// SPDX-License-Identifier: MIT
/*
 * Describes objects and threads as text and as JSON.  The format_ functions return allocated
 * strings that are safe to print, and the get_ functions return constants.
 */
#include "aqsctl.h"

const char *get_type_name(const struct object *object)
{
	static const char *const names[AQS_NR_TYPES] = {
		[AQS_TYPE_OTHER] = "object",  [AQS_TYPE_MUTEX] = "mutex",
		[AQS_TYPE_RWLOCK] = "rwlock", [AQS_TYPE_SEM] = "semaphore",
		[AQS_TYPE_LATCH] = "latch",   [AQS_TYPE_BARRIER] = "barrier",
		[AQS_TYPE_FUTURE] = "future", [AQS_TYPE_QUEUE] = "queue",
		[AQS_TYPE_SYNC] = "sync",     [AQS_TYPE_MQ] = "message queue",
	};

	if (object->info.queue == AQS_COND_QUEUE || object->info.type == AQS_TYPE_CONDITION)
		return "condition";
	if (object->info.type == AQS_TYPE_PARK)
		return "park";
	if (object->info.type == AQS_TYPE_WAIT_ANY)
		return "wait_any";
	return names[object->info.type < AQS_NR_TYPES ? object->info.type : AQS_TYPE_OTHER];
}

/* Return the verb for the operation that @waiter is waiting to perform on @object. */
const char *get_operation_name(const struct object *object, const struct aqs_thread_info *waiter)
{
	if (object->info.queue == AQS_COND_QUEUE)
		return "be signalled";
	if (object->info.type == AQS_TYPE_PARK)
		return "be unparked";
	if (waiter->role == AQS_ROLE_PARTY)
		return "pass";
	if (object->info.type == AQS_TYPE_RWLOCK)
		return waiter->flags & AQS_INFO_SHARED ? "read" : "write";
	if (object->info.queue == AQS_LOCK_QUEUE)
		return object->info.type == AQS_TYPE_MUTEX ? "lock" : "enter";

	switch (object->info.type) {
	case AQS_TYPE_LATCH:
		return "pass";
	case AQS_TYPE_FUTURE:
		return "get";
	case AQS_TYPE_QUEUE:
		return waiter->value > 0 ? "take" : "put";
	case AQS_TYPE_MQ:
		return waiter->value > 0 ? "receive" : "send";
	default:
		return "acquire";
	}
}

const char *get_role_name(const struct object *object, const struct aqs_thread_info *thread)
{
	switch (thread->role) {
	case AQS_ROLE_OWNER:
		if (object->info.queue == AQS_COND_QUEUE)
			return "lock owner";
		if (object->info.type == AQS_TYPE_FUTURE)
			return "claimant";
		if (object->info.type == AQS_TYPE_SEM && object->info.queue == AQS_VALUE_QUEUE)
			return "last taker";
		return object->info.type == AQS_TYPE_RWLOCK ? "writer" : "owner";
	case AQS_ROLE_READER:
		return "reader";
	case AQS_ROLE_PERMITS:
		return "holder";
	case AQS_ROLE_MEMBER:
		return object->info.type == AQS_TYPE_QUEUE ? "producer" : "member";
	default:
		return "waiter";
	}
}

/* Return the call in which @waiter waits without a position in the queue, or nullptr. */
const char *get_unqueued_call_name(const struct aqs_thread_info *waiter)
{
	if (waiter->flags & AQS_INFO_POLL)
		return "poll";
	return waiter->flags & AQS_INFO_WAIT_ANY ? "aqs_wait_any" : nullptr;
}

static bool has_permit_count(const struct object *object, const struct aqs_thread_info *thread)
{
	return object->info.type == AQS_TYPE_SEM && object->info.queue == AQS_VALUE_QUEUE &&
	       thread->role != AQS_ROLE_OWNER && !(thread->flags & AQS_INFO_HIDDEN);
}

char *format_object(const struct object *object)
{
	g_autofree char *name = escape_text(object->name);

	return g_strdup_printf("%s %s", get_type_name(object), name);
}

char *format_thread(const struct aqs_thread_info *thread)
{
	g_autofree char *comm = escape_text(thread->comm);

	if (thread->flags & AQS_INFO_DEAD)
		return g_strdup("a dead thread");
	if (thread->flags & AQS_INFO_HIDDEN)
		return g_strdup("a thread that you may not inspect");
	if (thread->role == AQS_ROLE_PERMITS ||
	    (thread->threads == 1 && thread->tid == thread->pid))
		return g_strdup_printf("process %d (%s)", thread->pid, comm);
	return g_strdup_printf("thread %d (%s) of process %d", thread->tid, comm, thread->pid);
}

char *format_operation(const struct object *object, const struct aqs_thread_info *waiter)
{
	if (has_permit_count(object, waiter))
		return g_strdup_printf("acquire %d", waiter->value);
	return g_strdup(get_operation_name(object, waiter));
}

char *format_duration(double seconds)
{
	long whole_seconds = (long)seconds;

	if (seconds < 1)
		return g_strdup_printf("%.1f ms", seconds * 1000);
	if (whole_seconds < 60)
		return g_strdup_printf("%.1f s", seconds);
	if (whole_seconds < 3600)
		return g_strdup_printf("%ld min %ld s", whole_seconds / 60, whole_seconds % 60);
	return g_strdup_printf("%ld h %ld min", whole_seconds / 3600, whole_seconds / 60 % 60);
}

/* Describe the retries of @waiter, which has timed out at least once. */
char *format_retries(const struct snapshot *snapshot, const struct aqs_thread_info *waiter)
{
	g_autofree char *duration = format_duration(snapshot_get_retry_seconds(snapshot, waiter));

	return g_strdup_printf("after %llu timeout%s in %s", waiter->timeouts,
			       waiter->timeouts == 1 ? "" : "s", duration);
}

/* 64-bit values are written as strings, because many JSON parsers would round them. */
json_t *object_to_json(const struct object *object)
{
	return json_pack("{s:o, s:s, s:o, s:s, s:i, s:o}", "id",
			 json_sprintf("%016llx", object->info.cookie), "type",
			 get_type_name(object), "name", text_to_json(object->name), "name_source",
			 object->name_source, "pid", object->info.pid, "address",
			 json_sprintf("%#llx", object->info.address));
}

static const char *get_state_name(const struct aqs_thread_info *thread)
{
	if (thread->flags & (AQS_INFO_DEAD | AQS_INFO_HIDDEN))
		return thread->flags & AQS_INFO_DEAD ? "dead" : "hidden";
	if (thread->flags & AQS_INFO_STOPPED)
		return "stopped";
	return thread->flags & AQS_INFO_SUSPENDED ? "in handler" : "alive";
}

json_t *thread_to_json(const struct snapshot *snapshot, const struct object *object,
		       const struct aqs_thread_info *thread)
{
	json_t *json = json_pack("{s:s, s:s}", "role", get_role_name(object, thread), "state",
				 get_state_name(thread));

	if (thread->flags & (AQS_INFO_DEAD | AQS_INFO_HIDDEN))
		return json;
	json_object_set_new(json, "pid", json_integer(thread->pid));
	if (thread->role != AQS_ROLE_PERMITS)
		json_object_set_new(json, "tid", json_integer(thread->tid));
	json_object_set_new(json, "command", text_to_json(thread->comm));
	add_stacks_to_json(json, thread);
	if (has_permit_count(object, thread))
		json_object_set_new(json, "permits", json_integer(thread->value));
	if (!is_waiter(thread))
		return json;

	json_object_set_new(json, "wants", json_string(get_operation_name(object, thread)));
	json_object_set_new(json, "waited", json_real(snapshot_get_wait_seconds(snapshot, thread)));
	if (get_unqueued_call_name(thread))
		json_object_set_new(json, "via", json_string(get_unqueued_call_name(thread)));
	json_object_set_new(json, "deadline", json_boolean(thread->flags & AQS_INFO_TIMED));
	if (thread->timeouts) {
		json_object_set_new(json, "timeouts", json_integer(thread->timeouts));
		json_object_set_new(json, "retried",
				    json_real(snapshot_get_retry_seconds(snapshot, thread)));
	}
	return json;
}
