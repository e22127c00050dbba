// SPDX-License-Identifier: MIT
/* --stacks: captures the stack of each listed thread once, and prints it wherever it is listed. */
#include "aqsctl.h"

/* The JSON arrays of stack records, by get_stacks_key().  It is null without --stacks. */
static GHashTable *stacks_by_thread;

/* Permits belong to a process, so their holder has the stacks of all of its threads. */
static void *get_stacks_key(const struct aqs_thread_info *thread)
{
	return GINT_TO_POINTER(thread->role == AQS_ROLE_PERMITS ? -thread->pid : thread->tid);
}

static json_t *unwind_listed_thread(struct unwinder *unwinder, const struct aqs_thread_info *thread)
{
	g_autoptr(GDir) tasks = nullptr;
	g_autofree char *path = g_strdup_printf("/proc/%d/task", thread->pid);
	json_t *stacks = json_array();
	const char *name;

	if (thread->role == AQS_ROLE_PERMITS && thread->threads > 1)
		tasks = g_dir_open(path, 0, nullptr);
	if (!tasks)
		json_array_append_new(stacks, unwind_thread(unwinder, thread->tid));
	while (tasks && (name = g_dir_read_name(tasks)))
		json_array_append_new(stacks, unwind_thread(unwinder, atoi(name)));
	return stacks;
}

static int compare_pids(const void *a, const void *b)
{
	return (*(const struct aqs_thread_info *const *)a)->pid -
	       (*(const struct aqs_thread_info *const *)b)->pid;
}

/* Capture the stacks of @threads.  This sorts the array, so that each process is loaded once. */
void capture_stacks(GPtrArray *threads)
{
	struct unwinder *unwinder = nullptr;
	pid_t loaded_pid = 0;

	stacks_by_thread = g_hash_table_new(nullptr, nullptr);
	g_ptr_array_sort(threads, compare_pids);
	for (guint i = 0; i < threads->len; i++) {
		const struct aqs_thread_info *thread = threads->pdata[i];

		/* Hidden and dead threads have no PID. */
		if (!thread->pid || g_hash_table_contains(stacks_by_thread, get_stacks_key(thread)))
			continue;
		if (thread->pid != loaded_pid) {
			g_clear_pointer(&unwinder, unwinder_close);
			unwinder = unwinder_open(thread->pid, thread->tid);
			loaded_pid = thread->pid;
		}
		g_hash_table_insert(stacks_by_thread, get_stacks_key(thread),
				    unwind_listed_thread(unwinder, thread));
	}
	g_clear_pointer(&unwinder, unwinder_close);
}

static json_t *find_stacks(const struct aqs_thread_info *thread)
{
	return stacks_by_thread ? g_hash_table_lookup(stacks_by_thread, get_stacks_key(thread)) :
				  nullptr;
}

bool has_stacks(const struct aqs_thread_info *thread)
{
	return find_stacks(thread);
}

void add_stacks_to_json(json_t *json, const struct aqs_thread_info *thread)
{
	json_t *stacks = find_stacks(thread);

	if (stacks)
		json_object_set(json, "stacks", stacks);
}

/* Return the string at @key of @json in printable form, or nullptr if there is none. */
static char *get_escaped_string(const json_t *json, const char *key)
{
	const char *text = json_string_value(json_object_get(json, key));

	return text ? escape_text(text) : nullptr;
}

static void print_frame(const json_t *frame, int indent)
{
	g_autofree char *function = get_escaped_string(frame, "function");
	g_autofree char *address = get_escaped_string(frame, "address");
	g_autofree char *module = get_escaped_string(frame, "module");
	g_autofree char *offset = get_escaped_string(frame, "offset");
	g_autofree char *file = get_escaped_string(frame, "file");

	printf("%*sat %s", indent, "", function ?: address);
	if (file)
		printf(" (%s:%d)", file, (int)json_integer_value(json_object_get(frame, "line")));
	else if (module)
		printf(" (%s+%s)", module, offset);
	putchar('\n');
}

/* Print the captured stacks of @thread, if it has any, indented by @indent spaces. */
void print_stacks(const struct aqs_thread_info *thread, int indent)
{
	json_t *stack, *frame, *stacks = find_stacks(thread);
	size_t i, j;

	json_array_foreach(stacks, i, stack) {
		const char *error = json_string_value(json_object_get(stack, "error"));

		if (json_array_size(stacks) > 1)
			printf("%*sthread %d:\n", indent - 2, "",
			       (int)json_integer_value(json_object_get(stack, "tid")));
		json_array_foreach(json_object_get(stack, "frames"), j, frame)
			print_frame(frame, indent);
		if (error)
			printf("%*sno stack: %s\n", indent, "", error);
		else if (json_is_false(json_object_get(stack, "complete")))
			printf("%*s(the outer frames are unknown)\n", indent, "");
	}
}
