// SPDX-License-Identifier: GPL-2.0-only
/* Runs the selected cases, and prints one line of JSON for each.  `report` reads the lines. */
#include <err.h>
#include <getopt.h>
#include <jansson.h>
#include <math.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "implementations/implementations.h"

constexpr int MAX_IMPLEMENTATIONS = 32;
constexpr double MIN_OVERLAP = 0.9;
constexpr int MAX_OVERLAP_PROBES = 30;

static const char usage[] = "Usage: aqs-bench [OPTION]...\n"
			    "Compare aqs with other libraries. Print a line of JSON per case.\n"
			    "\n"
			    "  --cells REGEX   run only the cases whose names match\n"
			    "  --threads       run only the cases whose workers are threads\n"
			    "  --processes     run only the cases whose workers are processes\n"
			    "  --peers REGEX   run only aqs and the implementations that match\n"
			    "  --ms N          the duration of a sample in milliseconds (100)\n"
			    "  --repeats N     the number of samples per implementation (3)\n"
			    "  --pin           keep each worker on one CPU\n"
			    "  --quick         do not measure waiting times and system calls\n"
			    "  --check         only check that the workloads give correct results\n"
			    "  --list          only list the cases and their implementations\n";

enum worker_kind {
	WORKERS_ANY,
	WORKERS_THREADS,
	WORKERS_PROCESSES
};

static struct {
	regex_t cases, impls;
	unsigned int ms, repeats;
	int worker_kind, pin, quick, check, list;
} options = { .ms = 100, .repeats = 3 };

bool is_hosted;

/* The implementations selected for one case, and their results so far. */
struct comparison {
	const struct bench_case *bench_case;
	const struct implementation *impls[MAX_IMPLEMENTATIONS];
	json_t *results[MAX_IMPLEMENTATIONS];
	unsigned int count;
	double overlap;
	bool failed;
};

static bool matches_pattern(const regex_t *pattern, const char *name)
{
	return !regexec(pattern, name, 0, nullptr, 0);
}

/* Append @value to the array named @figure in @result, unless it was not measured. */
static void append_reading(json_t *result, const char *figure, double value)
{
	if (!isfinite(value))
		return;
	if (!json_object_get(result, figure))
		json_object_set_new(result, figure, json_array());
	json_array_append_new(json_object_get(result, figure), json_real(value));
}

static void append_sample(json_t *result, enum pass pass, const struct sample *sample)
{
	if (pass == PASS_RATE) {
		append_reading(result, "rate", sample->rate);
		append_reading(result, "cpu_ns", sample->cpu_ns);
		append_reading(result, "cpus", sample->cpus);
		append_reading(result, "switches", sample->switches);
		append_reading(result, "share", sample->share);
	}
	append_reading(result, "syscalls", sample->syscalls);
	append_reading(result, "p50_ns", sample->p50_ns);
	append_reading(result, "p99_ns", sample->p99_ns);
	append_reading(result, "worst_ns", sample->worst_ns);
}

/*
 * Probe until two CPUs run in parallel or the probes run out, and record the lowest overlap with
 * which a sample was started.
 */
static void check_overlap(struct comparison *comparison)
{
	double overlap = 0;

	if (options.check)
		return;
	for (int i = 0; i < MAX_OVERLAP_PROBES && overlap < MIN_OVERLAP; i++)
		overlap = measure_cpu_overlap();
	comparison->overlap = fmin(comparison->overlap, overlap);
}

/* Take one sample of each implementation, starting at index @first. */
static void run_round(struct comparison *comparison, enum pass pass, unsigned int first,
		      unsigned int ms)
{
	struct sample sample;

	if (pass == PASS_SYSCALLS && !syscalls_start())
		return;
	for (unsigned int n = 0; n < comparison->count; n++) {
		unsigned int i = (first + n) % comparison->count;

		if (json_object_get(comparison->results[i], "error"))
			continue;
		if (pass == PASS_RATE)
			check_overlap(comparison);
		take_sample(comparison->bench_case, comparison->impls[i], pass, ms, &sample);
		if (sample.error[0]) {
			warnx("%s: %s: %s", comparison->bench_case->name,
			      comparison->impls[i]->name, sample.error);
			json_object_set_new(comparison->results[i], "error",
					    json_string(sample.error));
			comparison->failed = true;
		} else {
			append_sample(comparison->results[i], pass, &sample);
		}
	}
	syscalls_stop();
}

static void run_rounds(struct comparison *comparison)
{
	const struct bench_case *bench_case = comparison->bench_case;

	if (options.check || bench_case->single_sample_ms) {
		run_round(comparison, PASS_RATE, 0,
			  options.check ? options.ms : bench_case->single_sample_ms);
		return;
	}
	/* These passes run first to warm up the caches, including an emulator's translations. */
	if (!options.quick && !bench_case->workload->rate_pass_only) {
		run_round(comparison, PASS_WAITS, 0, options.ms);
		/*
		 * This pass patches a tracepoint into the kernel.  It runs second so that the
		 * previous case's output has been forwarded by then.
		 */
		run_round(comparison, PASS_SYSCALLS, 0, (options.ms + 3) / 4);
	}
	for (unsigned int i = 0; i < options.repeats; i++)
		run_round(comparison, PASS_RATE, i, options.ms);
}

static bool is_case_selected(const struct bench_case *bench_case)
{
	if (options.worker_kind == (bench_case->processes ? WORKERS_THREADS : WORKERS_PROCESSES))
		return false;
	return matches_pattern(&options.cases, bench_case->name) &&
	       !(is_hosted && bench_case->processes);
}

static bool can_run_case(const struct implementation *impl, const struct bench_case *bench_case)
{
	if (bench_case->processes ? impl->threads_only : impl->processes_only)
		return false;
	return !impl->never_sleeps ||
	       bench_case->workers <= (bench_case->one_cpu ? 1 : get_cpu_count());
}

static void select_implementations(struct comparison *comparison)
{
	const struct bench_case *bench_case = comparison->bench_case;

	for (const struct implementation *const *impl = bench_case->impls; *impl; impl++) {
		bool is_aqs = impl == bench_case->impls || !strcmp((*impl)->name, "inline");

		if (can_run_case(*impl, bench_case) &&
		    (is_aqs || matches_pattern(&options.impls, (*impl)->name)))
			comparison->impls[comparison->count++] = *impl;
	}
}

static void print_json(json_t *line)
{
	if (json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(4)) || puts("") < 0 ||
	    fflush(stdout))
		err(1, "cannot write the results");
	json_decref(line);
}

static bool run_case(const struct bench_case *bench_case)
{
	struct comparison comparison = { .bench_case = bench_case, .overlap = 1 };
	json_t *impls = json_object();

	select_implementations(&comparison);
	for (unsigned int i = 0; i < comparison.count; i++) {
		comparison.results[i] = json_object();
		if (comparison.impls[i]->never_sleeps || comparison.impls[i]->no_exclusion)
			json_object_set_new(comparison.results[i], "limit", json_true());
		json_object_set_new(impls, comparison.impls[i]->name, comparison.results[i]);
	}
	run_rounds(&comparison);
	print_json(json_pack("{ss,si,si,si,sf,so}", "cell", bench_case->name, "workers",
			     bench_case->workers, "hold_ns", bench_case->hold_ns, "gap_ns",
			     bench_case->gap_ns, "overlap", comparison.overlap, "peers", impls));
	return !comparison.failed;
}

static void list_case(const struct bench_case *bench_case)
{
	struct comparison comparison = { .bench_case = bench_case };

	select_implementations(&comparison);
	printf("%-32s", bench_case->name);
	for (unsigned int i = 0; i < comparison.count; i++)
		printf(" %s", comparison.impls[i]->name);
	puts("");
}

static json_t *read_cpu_model(void)
{
	FILE *info = fopen("/proc/cpuinfo", "re");
	char line[256], model[128] = "unknown";

	if (!info)
		err(1, "/proc/cpuinfo");
	while (fgets(line, sizeof(line), info) &&
	       sscanf(line, "model name : %127[^\n]", model) != 1)
		;
	fclose(info);
	return json_string(model);
}

static void print_machine(void)
{
	struct utsname system;

	uname(&system);
	print_json(json_pack("{s{so,si,ss,sb,sb,sb,si,si}}", "machine", "cpu", read_cpu_model(),
			     "cpus", get_cpu_count(), "kernel", system.release, "guest",
			     !!getenv("AQS_GUEST"), "hosted", is_hosted, "pinned", options.pin,
			     "ms", options.ms, "repeats", options.repeats));
}

static unsigned int parse_count(const char *text)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > MILLION)
		errx(2, "'%s' is not a number from 1 to %d", text, MILLION);
	return count;
}

static void parse_pattern(regex_t *pattern, const char *text)
{
	if (regcomp(pattern, text, REG_EXTENDED | REG_NOSUB))
		errx(2, "'%s' is not a regular expression", text);
}

static void parse_options(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "cells", required_argument, nullptr, 'c' },
		{ "threads", no_argument, &options.worker_kind, WORKERS_THREADS },
		{ "processes", no_argument, &options.worker_kind, WORKERS_PROCESSES },
		{ "peers", required_argument, nullptr, 'p' },
		{ "ms", required_argument, nullptr, 'm' },
		{ "repeats", required_argument, nullptr, 'r' },
		{ "pin", no_argument, &options.pin, 1 },
		{ "quick", no_argument, &options.quick, 1 },
		{ "check", no_argument, &options.check, 1 },
		{ "list", no_argument, &options.list, 1 },
		{ "help", no_argument, nullptr, 'h' },
		{},
	};
	const char *cases = "", *impls = "";
	int option;

	while ((option = getopt_long(argc, argv, "h", long_options, nullptr)) != -1) {
		switch (option) {
		case 'c':
			cases = optarg;
			break;
		case 'p':
			impls = optarg;
			break;
		case 'm':
			options.ms = parse_count(optarg);
			break;
		case 'r':
			options.repeats = parse_count(optarg);
			break;
		case 'h':
			fputs(usage, stdout);
			exit(0);
		case '?':
			exit(2);
		}
	}
	if (optind < argc)
		errx(2, "unexpected argument '%s'; see --help", argv[optind]);
	parse_pattern(&options.cases, cases);
	parse_pattern(&options.impls, impls);
}

int main(int argc, char **argv)
{
	struct bench_case *bench_case;
	bool passed = true;

	parse_options(argc, argv);
	machine_init();
	if (!options.list) {
		sysv_create();
		print_machine();
	}
	while ((bench_case = get_next_case())) {
		if (!is_case_selected(bench_case))
			continue;
		bench_case->pinned = options.pin;
		if (options.list)
			list_case(bench_case);
		else
			passed &= run_case(bench_case);
	}
	return !passed;
}
