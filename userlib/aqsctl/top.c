// SPDX-License-Identifier: MIT
/*
 * aqsctl top: shows which objects threads spend their time waiting for.
 *
 * It takes periodic snapshots, which show shared objects as a whole.  The mean number of waiters on
 * an object equals the seconds of waiting that it causes per second.
 */
#include <sys/ioctl.h>
#include <time.h>

#include "aqsctl.h"

constexpr int MEAN_PERIOD_US = 10000;
/* The sleep after a sample is at least this multiple of the CPU time that the sample took. */
constexpr int SLEEP_TO_CPU_RATIO = 9;

constexpr int HEADER_LINES = 3;

struct row {
	struct object object; /* must be first, for name_objects(); its threads are not set */
	guint64 waiter_sum;   /* the waiter counts of all samples, added up */
	unsigned int max_waiters;
	double longest_wait;
};

static void row_free(void *data)
{
	struct row *row = data;

	g_free(row->object.name);
	g_free(row);
}

static void add_object(GHashTable *rows, const struct snapshot *snapshot,
		       const struct object *object)
{
	struct row *row = g_hash_table_lookup(rows, &object->info.cookie);
	unsigned int waiter_count = 0;

	if (!row) {
		row = g_new0(struct row, 1);
		row->object.info = object->info;
		g_hash_table_insert(rows, &row->object.info.cookie, row);
	}
	for_each_thread(thread, object) {
		if (is_waiter(thread)) {
			waiter_count++;
			row->longest_wait = MAX(row->longest_wait,
						snapshot_get_wait_seconds(snapshot, thread));
		}
	}
	row->waiter_sum += waiter_count;
	row->max_waiters = MAX(row->max_waiters, waiter_count);
}

/* Accumulate snapshots into @rows for @interval seconds.  Returns the number of samples. */
static unsigned int collect_samples(GHashTable *rows, double interval)
{
	gint64 end = g_get_monotonic_time() + (gint64)(interval * G_USEC_PER_SEC);
	unsigned int sample_count = 0;
	gint64 remaining_us, sleep_us;

	do {
		clock_t start = clock();
		struct snapshot *snapshot = snapshot_take(0);
		gint64 cpu_us;

		for (guint i = 0; i < snapshot->objects->len; i++)
			add_object(rows, snapshot, snapshot->objects->pdata[i]);
		snapshot_free(snapshot);
		sample_count++;

		/* A random sleep keeps the samples from synchronizing with a periodic program. */
		sleep_us = g_random_int_range(MEAN_PERIOD_US / 2, MEAN_PERIOD_US * 3 / 2);
		cpu_us = (gint64)(clock() - start) * G_USEC_PER_SEC / CLOCKS_PER_SEC;
		remaining_us = end - g_get_monotonic_time();
		sleep_us = MAX(sleep_us, SLEEP_TO_CPU_RATIO * cpu_us);
		g_usleep(CLAMP(remaining_us, 0, sleep_us));
	} while (remaining_us > sleep_us);
	return sample_count;
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *x = *(struct row *const *)a, *y = *(struct row *const *)b;

	return (x->waiter_sum < y->waiter_sum) - (x->waiter_sum > y->waiter_sum);
}

static json_t *rows_to_json(const GPtrArray *rows, unsigned int sample_count, double interval)
{
	json_t *list = json_array();

	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];
		json_t *json = object_to_json(&row->object);

		json_object_set_new(json, "waiting",
				    json_real((double)row->waiter_sum / sample_count));
		json_object_set_new(json, "most", json_integer(row->max_waiters));
		json_object_set_new(json, "longest", json_real(row->longest_wait));
		json_array_append_new(list, json);
	}
	return json_pack("{s:f, s:i, s:o}", "interval", interval, "samples", sample_count,
			 "objects", list);
}

static void print_rows(const GPtrArray *rows, unsigned int sample_count, double interval)
{
	struct winsize window = {};
	guint shown_count = rows->len;
	double total = 0;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &window))
		fputs("\033[H\033[J", stdout);
	if (window.ws_row > HEADER_LINES)
		shown_count = MIN(shown_count, window.ws_row - HEADER_LINES - 1U);
	for (guint i = 0; i < rows->len; i++)
		total += (double)((const struct row *)rows->pdata[i])->waiter_sum / sample_count;

	printf("%.2f threads waiting, on average over %u samples in %g s\n\n", total, sample_count,
	       interval);
	printf("%9s %6s %6s %12s %8s  %s\n", "WAITING", "SHARE", "MOST", "LONGEST", "PID",
	       "OBJECT");
	for (guint i = 0; i < shown_count; i++) {
		g_autofree char *longest_wait = nullptr, *text = nullptr;
		const struct row *row = rows->pdata[i];
		double waiting = (double)row->waiter_sum / sample_count;

		longest_wait = format_duration(row->longest_wait);
		text = format_object(&row->object);
		printf("%9.2f %5.0f%% %6u %12s %8d  %s\n", waiting,
		       total ? 100 * waiting / total : 0, row->max_waiters, longest_wait,
		       row->object.info.pid, text);
	}
}

static void add_row(void *cookie, void *row, void *rows)
{
	g_ptr_array_add(rows, row);
}

static void print_report(const struct options *options, guint64 report_index)
{
	g_autoptr(GHashTable)
		by_cookie = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, row_free);
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	unsigned int sample_count = collect_samples(by_cookie, options->interval);

	g_hash_table_foreach(by_cookie, add_row, rows);
	name_objects(rows);
	g_ptr_array_sort(rows, compare_rows);
	if (options->json) {
		print_json(rows_to_json(rows, sample_count, options->interval));
	} else {
		if (report_index)
			putchar('\n');
		print_rows(rows, sample_count, options->interval);
	}
	flush_output();
}

int run_top_command(const struct options *options)
{
	for (guint64 i = 0; !options->count || i < options->count; i++)
		print_report(options, i);
	return EXIT_SUCCESS;
}
