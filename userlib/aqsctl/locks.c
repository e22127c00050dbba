// SPDX-License-Identifier: MIT
/* aqsctl locks: lists each contended or held object, with its holders and its waiters. */
#include <signal.h>

#include "aqsctl.h"

static bool involves_process(const struct object *object, pid_t pid)
{
	for_each_thread(thread, object)
		if (thread->pid == pid || thread->tid == pid)
			return true;
	return false;
}

static void print_thread(const struct snapshot *snapshot, const struct object *object,
			 const struct aqs_thread_info *thread)
{
	g_autofree char *waited = format_duration(snapshot_get_wait_seconds(snapshot, thread));
	g_autofree char *operation = format_operation(object, thread);
	g_autofree char *retries = format_retries(snapshot, thread);
	g_autofree char *description = format_thread(thread);

	printf("  %-10s %s", get_role_name(object, thread), description);
	if (thread->role == AQS_ROLE_PERMITS && thread->value)
		printf(", with %d", thread->value);
	if (is_waiter(thread) && !(thread->flags & AQS_INFO_HIDDEN))
		printf(", to %s, for %s", operation, waited);
	if (get_unqueued_call_name(thread))
		printf(", through %s", get_unqueued_call_name(thread));
	if (thread->flags & AQS_INFO_TIMED)
		printf(", with a deadline");
	if (thread->timeouts)
		printf(", %s", retries);
	if (thread->flags & AQS_INFO_STOPPED)
		printf(", stopped");
	else if (thread->flags & AQS_INFO_SUSPENDED)
		printf(", in a signal handler");
	putchar('\n');
	print_stacks(thread, 15);
}

static void print_object(const struct snapshot *snapshot, const struct object *object)
{
	g_autofree char *text = format_object(object);

	printf("%s", text);
	if (strcmp(object->name_source, "address"))
		printf(", at %#llx", object->info.address);
	printf(" in process %d\n", object->info.pid);
	for_each_thread(thread, object)
		if (!is_waiter(thread))
			print_thread(snapshot, object, thread);
	for_each_thread(thread, object)
		if (is_waiter(thread))
			print_thread(snapshot, object, thread);
}

static json_t *listing_to_json(const struct snapshot *snapshot, const struct object *object)
{
	json_t *json = object_to_json(object), *holders = json_array(), *waiters = json_array();

	for_each_thread(thread, object)
		json_array_append_new(is_waiter(thread) ? waiters : holders,
				      thread_to_json(snapshot, object, thread));
	json_object_set_new(json, "holders", holders);
	json_object_set_new(json, "waiters", waiters);
	return json;
}

/*
 * Exit with an error if @pid does not exist or cannot be inspected, because an empty list would
 * wrongly suggest that it has no contention.
 */
static void check_process(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
	char target;

	if (kill(pid, 0) && errno == ESRCH)
		exit_with_error(EXIT_ERROR, "there is no process %d", pid);
	if (readlink(path, &target, 1) < 0 && errno == EACCES)
		exit_with_error(EXIT_ERROR, "you may not inspect process %d; try sudo", pid);
}

/*
 * Return the objects of @snapshot that involve @pid, or all of them if it is 0.  The module lists a
 * held object for each process that has named it, and also if it is contended, so this omits those
 * duplicates.
 */
static GPtrArray *select_objects(const struct snapshot *snapshot, pid_t pid)
{
	g_autoptr(GHashTable) cookies = g_hash_table_new(g_int64_hash, g_int64_equal);
	GPtrArray *objects = g_ptr_array_new();

	for (guint i = 0; i < snapshot->objects->len; i++) {
		struct object *object = snapshot->objects->pdata[i];

		if (object->info.listing == AQS_LISTING_WAITERS)
			g_hash_table_add(cookies, &object->info.cookie);
	}
	for (guint i = 0; i < snapshot->objects->len; i++) {
		struct object *object = snapshot->objects->pdata[i];

		if (!object->info.nr_threads || (pid && !involves_process(object, pid)))
			continue;
		if (object->info.listing == AQS_LISTING_WAITERS ||
		    g_hash_table_add(cookies, &object->info.cookie))
			g_ptr_array_add(objects, object);
	}
	return objects;
}

static void capture_object_stacks(const GPtrArray *objects)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();

	for (guint i = 0; i < objects->len; i++)
		for_each_thread(thread, (const struct object *)objects->pdata[i])
			g_ptr_array_add(threads, (void *)thread);
	capture_stacks(threads);
}

int run_locks_command(const struct options *options)
{
	g_autoptr(GPtrArray) objects = nullptr;
	struct snapshot *snapshot = snapshot_take(options->all ? AQS_INSPECT_HELD : 0);
	json_t *list = json_array();

	objects = select_objects(snapshot, options->pid);
	if (options->pid && !objects->len)
		check_process(options->pid);
	if (options->stacks)
		capture_object_stacks(objects);
	name_objects(objects);

	for (guint i = 0; i < objects->len; i++) {
		if (options->json) {
			json_array_append_new(list, listing_to_json(snapshot, objects->pdata[i]));
			continue;
		}
		if (i)
			putchar('\n');
		print_object(snapshot, objects->pdata[i]);
	}
	if (options->json)
		print_json(json_pack("{s:O}", "objects", list));
	else if (!objects->len)
		puts(options->all ? "Nothing is contended, and no named object is held." :
				    "Nothing is contended.");
	json_decref(list);
	snapshot_free(snapshot);
	return EXIT_SUCCESS;
}
