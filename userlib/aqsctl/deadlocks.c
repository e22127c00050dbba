// SPDX-License-Identifier: MIT
/* aqsctl deadlocks: prints the cycles that cycle.c finds, as text, JSON or a Graphviz graph. */
#include "aqsctl.h"

/*
 * The delay before the second snapshot.  It lets a woken thread leave its queue, and a thread that
 * is being stopped reach the stopped state.
 */
constexpr int CONFIRM_DELAY_US = 100000;

/* A retrying thread can spend up to a second between two waits, so it gets this many delays. */
constexpr int MAX_CONFIRM_COUNT = 11;

/* Return the phrase that goes between the object's name and the blocker's name. */
static const char *get_blocking_phrase(const struct edge *edge)
{
	const struct aqs_object_info *object = &edge->object->info;

	switch (edge->blocker->role) {
	case AQS_ROLE_OWNER:
		if (object->queue == AQS_COND_QUEUE)
			return "whose lock is held by";
		if (object->type == AQS_TYPE_FUTURE)
			return "which is claimed by";
		if (object->type == AQS_TYPE_BARRIER)
			return "whose action is being run by";
		return object->type == AQS_TYPE_RWLOCK ? "which is held for writing by" :
							 "which is held by";
	case AQS_ROLE_READER:
		return "which is held for reading by";
	case AQS_ROLE_PERMITS:
		return "whose permits are held by";
	case AQS_ROLE_MEMBER:
		if (object->type == AQS_TYPE_QUEUE)
			return "which is to be filled by";
		return object->type == AQS_TYPE_LATCH ? "which is to be counted down by" :
							"which has yet to be reached by";
	default:
		return object->type == AQS_TYPE_RWLOCK ? "but is queued behind the writer" :
							 "but is queued behind";
	}
}

static const char *get_preposition(const struct object *object)
{
	if (object->info.queue == AQS_COND_QUEUE)
		return " on";
	if (object->info.type == AQS_TYPE_SEM)
		return " of";
	return object->info.type == AQS_TYPE_QUEUE ? " from" : "";
}

static void print_edge(const struct snapshot *snapshot, const struct edge *edge)
{
	g_autofree char *waiter = format_thread(edge->waiter);
	g_autofree char *operation = format_operation(edge->object, edge->waiter);
	g_autofree char *object = format_object(edge->object);
	g_autofree char *blocker = format_thread(edge->blocker);
	g_autofree char *retries = format_retries(snapshot, edge->waiter);

	printf("  %s waits to %s%s %s,", waiter, operation, get_preposition(edge->object), object);
	if (edge->waiter->timeouts)
		printf(" %s,", retries);
	printf("\n    %s %s.\n", get_blocking_phrase(edge), blocker);
	if (has_stacks(edge->waiter))
		printf("    Stack of thread %d:\n", edge->waiter->tid);
	print_stacks(edge->waiter, 6);
}

static void print_advice(const struct cycle *cycle)
{
	bool only_holds = true, behind_writer = false;

	for_each_edge(edge, cycle) {
		if (edge->blocker->role == AQS_ROLE_MEMBER ||
		    edge->object->info.queue == AQS_COND_QUEUE ||
		    edge->object->info.type == AQS_TYPE_FUTURE)
			only_holds = false;
		if (is_waiter(edge->blocker) && edge->object->info.type == AQS_TYPE_RWLOCK)
			behind_writer = true;
	}
	if (cycle->edges->len == 1)
		puts("To fix it: the thread waits for itself, so make it release or signal before it waits.");
	else if (only_holds)
		puts("To fix it: take these in one order everywhere, or release one before waiting.");
	else
		puts("To fix it: make one of these threads release or signal before it waits.");
	if (cycle->is_retrying)
		puts("A timeout helps only if the thread releases what it holds before it retries.");
	if (behind_writer)
		puts("The order matters for read locks too: a queued writer stops new readers.");
}

static void print_cycle(const struct snapshot *snapshot, const struct cycle *cycle)
{
	g_autofree char *age =
		format_duration((double)(snapshot->start_time - get_cycle_start(cycle)) / 1e9);

	printf("Deadlock of %u thread%s%s, for %s:\n", cycle->edges->len,
	       cycle->edges->len == 1 ? "" : "s",
	       cycle->is_retrying ? ", retrying after timeouts" : "", age);
	for_each_edge(edge, cycle)
		print_edge(snapshot, edge);
	if (cycle->nr_blocked)
		printf("  %u more %s blocked behind it.\n", cycle->nr_blocked,
		       cycle->nr_blocked == 1 ? "thread is" : "threads are");
	print_advice(cycle);
}

static void print_text(const struct snapshot *snapshot, const GPtrArray *cycles, bool shows_stacks)
{
	for (guint i = 0; i < cycles->len; i++) {
		if (i)
			putchar('\n');
		print_cycle(snapshot, cycles->pdata[i]);
	}
	if (cycles->len && !shows_stacks)
		puts("To see where: aqsctl deadlocks --stacks");
	if (!cycles->len)
		puts(geteuid() ? "No deadlock among the processes that you may inspect." :
				 "No deadlock.");
}

static json_t *cycles_to_json(const struct snapshot *snapshot, const GPtrArray *cycles)
{
	json_t *list = json_array();

	for (guint i = 0; i < cycles->len; i++) {
		const struct cycle *cycle = cycles->pdata[i];
		json_t *edges = json_array();

		for_each_edge(edge, cycle) {
			json_t *waiter = thread_to_json(snapshot, edge->object, edge->waiter);
			json_t *blocker = thread_to_json(snapshot, edge->object, edge->blocker);

			json_array_append_new(edges,
					      json_pack("{s:o, s:o, s:o}", "waiter", waiter,
							"object", object_to_json(edge->object),
							"blocker", blocker));
		}
		json_array_append_new(list,
				      json_pack("{s:o, s:i, s:b}", "cycle", edges, "stuck_behind",
						cycle->nr_blocked, "retrying", cycle->is_retrying));
	}
	return json_pack("{s:o}", "deadlocks", list);
}

/*
 * Print @text as the label that ends a DOT statement, and free it.  Graphviz interprets backslash
 * escapes and HTML entities in labels, so those are escaped.
 */
static void print_label(char *text)
{
	g_autoptr(GString) label = g_string_new(text);

	g_free(text);
	g_string_replace(label, "\\", "\\\\", 0);
	g_string_replace(label, "\"", "\\\"", 0);
	g_string_replace(label, "&", "&amp;", 0);
	printf(" [label=\"%s\"];\n", label->str);
}

static void print_dot(const GPtrArray *cycles)
{
	puts("digraph deadlocks {\n\tnode [shape=box];");
	for (guint i = 0; i < cycles->len; i++) {
		const struct cycle *cycle = cycles->pdata[i];

		for_each_edge(edge, cycle) {
			g_autofree char *operation = format_operation(edge->object, edge->waiter);
			g_autofree char *object = format_object(edge->object);

			printf("\tt%d", edge->waiter->tid);
			print_label(format_thread(edge->waiter));
			printf("\tt%d -> t%d", edge->waiter->tid, edge->blocker->tid);
			print_label(g_strdup_printf("%s to %s%s %s, %s",
						    edge->waiter->timeouts ? "retries" : "waits",
						    operation, get_preposition(edge->object),
						    object, get_blocking_phrase(edge)));
		}
	}
	puts("}");
}

static void name_cycles(const GPtrArray *cycles)
{
	g_autoptr(GPtrArray) objects = g_ptr_array_new();

	for (guint i = 0; i < cycles->len; i++) {
		const struct cycle *cycle = cycles->pdata[i];

		for_each_edge(edge, cycle)
			g_ptr_array_add(objects, edge->object);
	}
	name_objects(objects);
}

static void capture_cycle_stacks(const GPtrArray *cycles)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();

	for (guint i = 0; i < cycles->len; i++)
		for_each_edge(edge, (const struct cycle *)cycles->pdata[i])
			g_ptr_array_add(threads, (void *)edge->waiter);
	capture_stacks(threads);
}

static bool has_retrying_cycle(const GPtrArray *cycles)
{
	for (guint i = 0; i < cycles->len; i++)
		if (((const struct cycle *)cycles->pdata[i])->is_retrying)
			return true;
	return false;
}

/* Return the cycles of @snapshot that a later snapshot confirms. */
static GPtrArray *find_confirmed_cycles(const struct snapshot *snapshot)
{
	g_autoptr(GPtrArray) candidates = find_cycles(snapshot, snapshot);
	int remaining_count = has_retrying_cycle(candidates) ? MAX_CONFIRM_COUNT : 1;
	GPtrArray *cycles = g_ptr_array_new();

	while (cycles->len < candidates->len && remaining_count--) {
		struct snapshot *later;

		g_usleep(CONFIRM_DELAY_US);
		later = snapshot_take(AQS_INSPECT_RETRIES);
		g_ptr_array_unref(cycles);
		cycles = find_cycles(snapshot, later);
		snapshot_free(later);
	}
	return cycles;
}

int run_deadlocks_command(const struct options *options)
{
	g_autoptr(GPtrArray) cycles = nullptr;
	struct snapshot *snapshot = snapshot_take(AQS_INSPECT_RETRIES);

	cycles = find_confirmed_cycles(snapshot);
	if (options->stacks)
		capture_cycle_stacks(cycles);
	name_cycles(cycles);

	if (options->json)
		print_json(cycles_to_json(snapshot, cycles));
	else if (options->dot)
		print_dot(cycles);
	else
		print_text(snapshot, cycles, options->stacks);
	snapshot_free(snapshot);
	return cycles->len ? EXIT_FOUND : EXIT_SUCCESS;
}
