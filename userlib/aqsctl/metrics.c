// SPDX-License-Identifier: MIT
/* aqsctl metrics: prints the module's counters in Prometheus's text format, version 0.0.4. */
#include <stddef.h>

#include "aqsctl.h"

constexpr __u64 NS_PER_SECOND = 1'000'000'000;

static const struct metric {
	const char *name, *type, *json_key;
	size_t offset;	  /* of its field in struct aqs_counters */
	bool is_duration; /* the field is in nanoseconds, and is printed in seconds */
	const char *help;
} metrics[] = {
	{ "aqs_waits_total", "counter", "waits", offsetof(struct aqs_counters, waits), false,
	  "Waits that have begun in the module." },
	{ "aqs_wait_seconds_total", "counter", "waited", offsetof(struct aqs_counters, wait_time),
	  true, "Time that threads have spent in waits, including unfinished ones." },
	{ "aqs_timeouts_total", "counter", "timeouts", offsetof(struct aqs_counters, timeouts),
	  false, "Waits that ended at their deadline." },
	{ "aqs_recoveries_total", "counter", "recoveries",
	  offsetof(struct aqs_counters, recoveries), false, "Locks taken over from a dead owner." },
	{ "aqs_waiters", "gauge", "waiters", offsetof(struct aqs_counters, waiters), false,
	  "Threads that are waiting now." },
};

/* The objects that have the same labels.  The format allows only one line for each label set. */
struct series {
	const struct object *object; /* the first of them */
	__u64 values[G_N_ELEMENTS(metrics)];
};

/* An address would give each object on the heap a series of its own, so it is not a label. */
static const char *get_name_label(const struct object *object)
{
	bool has_name = object->info.address && strcmp(object->name_source, "address");

	return has_name ? object->name : "";
}

/* A label value must be valid UTF-8, with backslashes, quotes and line feeds escaped. */
static char *escape_label_value(const char *bytes)
{
	g_autofree char *text = escape_text_except(bytes, "\\\n");
	GString *value = g_string_new(text);

	g_string_replace(value, "\\", "\\\\", 0);
	g_string_replace(value, "\"", "\\\"", 0);
	g_string_replace(value, "\n", "\\n", 0);
	return g_string_free(value, false);
}

static char *format_labels(const struct object *object)
{
	g_autofree char *command = escape_label_value(object->threads->comm);
	g_autofree char *name = escape_label_value(get_name_label(object));

	return g_strdup_printf("pid=\"%d\",command=\"%s\",type=\"%s\",name=\"%s\"",
			       object->threads->pid, command, get_type_name(object), name);
}

static void add_to_series(GTree *series_by_labels, const struct object *object)
{
	g_autofree char *labels = format_labels(object);
	struct series *series = g_tree_lookup(series_by_labels, labels);

	if (!series) {
		series = g_new0(struct series, 1);
		series->object = object;
		g_tree_insert(series_by_labels, g_steal_pointer(&labels), series);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
		series->values[i] += G_STRUCT_MEMBER(__u64, &object->info.counters,
						     metrics[i].offset);
}

static gboolean print_sample(void *labels, void *series, void *data)
{
	const struct metric *metric = data;
	__u64 value = ((const struct series *)series)->values[metric - metrics];

	printf("%s{%s} ", metric->name, (const char *)labels);
	if (metric->is_duration)
		printf("%llu.%09llu\n", value / NS_PER_SECOND, value % NS_PER_SECOND);
	else
		printf("%llu\n", value);
	return false;
}

static void print_text(GTree *series_by_labels)
{
	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
		printf("# HELP %s %s\n", metrics[i].name, metrics[i].help);
		printf("# TYPE %s %s\n", metrics[i].name, metrics[i].type);
		g_tree_foreach(series_by_labels, print_sample, (void *)&metrics[i]);
	}
}

static gboolean append_series_json(void *labels, void *data, void *list)
{
	const struct series *series = data;
	const struct object *object = series->object;
	json_t *json = json_pack("{s:i, s:o, s:s, s:o}", "pid", object->threads->pid, "command",
				 text_to_json(object->threads->comm), "type", get_type_name(object),
				 "name", text_to_json(get_name_label(object)));

	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
		json_object_set_new(json, metrics[i].json_key,
				    metrics[i].is_duration ?
					    json_real((double)series->values[i] / NS_PER_SECOND) :
					    json_integer(series->values[i]));
	json_array_append_new(list, json);
	return false;
}

static int compare_labels(const void *a, const void *b, void *data)
{
	return strcmp(a, b);
}

int run_metrics_command(const struct options *options)
{
	g_autoptr(GTree)
		series_by_labels = g_tree_new_full(compare_labels, nullptr, g_free, g_free);
	struct snapshot *snapshot = snapshot_take(AQS_INSPECT_COUNTERS);

	name_objects(snapshot->objects);
	for (guint i = 0; i < snapshot->objects->len; i++) {
		const struct object *object = snapshot->objects->pdata[i];

		/* The process may have exited or changed its user during the snapshot. */
		if (object->info.nr_threads && !(object->threads->flags & AQS_INFO_HIDDEN))
			add_to_series(series_by_labels, object);
	}
	if (options->json) {
		json_t *list = json_array();

		g_tree_foreach(series_by_labels, append_series_json, list);
		print_json(json_pack("{s:o}", "metrics", list));
	} else {
		print_text(series_by_labels);
	}
	snapshot_free(snapshot);
	return EXIT_SUCCESS;
}
