// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "actor.h"
#include "ctl.h"
#include "os.h"

void (*ctl_pre_exec_hook)(void);
int ctl_exit_status;

static pid_t actor_tids[E + 1];
static char summary[4096];

void ctl_spawn_actors(void)
{
	for (int actor = A; actor <= E; actor++)
		actor_tids[actor] = actor_get_tid(actor);
}

[[noreturn]] static void exec_aqsctl(char *arguments, int output)
{
	char *argv[16] = { "aqsctl" };

	for (int i = 1; i < 15; i++)
		argv[i] = strsep(&arguments, " ");
	MUST(dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0);
	if (ctl_pre_exec_hook)
		ctl_pre_exec_hook();
	execvp(argv[0], argv);
	_exit(127);
}

const char *ctl_run(const char *format, ...)
{
	static char *text;
	static size_t size;
	char arguments[128];
	va_list args;
	FILE *output;
	int pipe_fds[2];
	pid_t pid;

	va_start(args, format);
	vsnprintf(arguments, sizeof(arguments), format, args);
	va_end(args);

	MUST(!pipe(pipe_fds));
	pid = fork();
	MUST(pid >= 0);
	if (!pid)
		exec_aqsctl(arguments, pipe_fds[1]);
	close(pipe_fds[1]);
	output = fdopen(pipe_fds[0], "r");
	if (getdelim(&text, &size, '\0', output) < 0)
		*text = '\0';
	fclose(output);
	ctl_exit_status = os_reap(pid);
	return text;
}

json_t *ctl_run_json(const char *arguments)
{
	const char *text = ctl_run("%s --json", arguments);
	static json_t *json;

	json_decref(json);
	json = json_loads(text, JSON_DISABLE_EOF_CHECK, nullptr);
	if (!json)
		fprintf(stderr, "# aqsctl %s printed invalid JSON: %s\n", arguments, text);
	MUST(json);
	return json;
}

[[gnu::format(printf, 1, 2)]] static void append_text(const char *format, ...)
{
	size_t length = strlen(summary);
	va_list args;

	va_start(args, format);
	vsnprintf(summary + length, sizeof(summary) - length, format, args);
	va_end(args);
}

static const char *get_string(const json_t *json, const char *key)
{
	return json_string_value(json_object_get(json, key)) ?: "";
}

/* Return the actor's letter for @thread, 'T' for the test process, or '?' for any other. */
static char get_actor_letter(const json_t *thread)
{
	pid_t tid = json_integer_value(json_object_get(thread, "tid") ?:
					       json_object_get(thread, "pid"));

	for (int actor = A; actor <= E; actor++)
		if (tid && actor_tids[actor] == tid)
			return 'A' + actor;
	return tid == getpid() ? 'T' : '?';
}

static void append_thread(const json_t *thread)
{
	const json_t *permits = json_object_get(thread, "permits");

	append_text("%c", get_actor_letter(thread));
	if (*get_string(thread, "wants"))
		append_text(" %s", get_string(thread, "wants"));
	if (permits)
		append_text(" %d", (int)json_integer_value(permits));
	if (*get_string(thread, "via"))
		append_text(" via %s", get_string(thread, "via"));
	if (json_is_true(json_object_get(thread, "deadline")))
		append_text(" timed");
	if (strcmp(get_string(thread, "state"), "alive"))
		append_text(" %s", get_string(thread, "state"));
}

const char *ctl_summarize_listing(const char *arguments)
{
	json_t *object, *thread, *json = ctl_run_json(arguments);
	size_t i, j;

	*summary = '\0';
	json_array_foreach(json_object_get(json, "objects"), i, object) {
		append_text("%s%s %s:", i ? "; " : "", get_string(object, "type"),
			    get_string(object, "name"));
		json_array_foreach(json_object_get(object, "holders"), j, thread) {
			append_text("%s %s ", j ? "," : "", get_string(thread, "role"));
			append_thread(thread);
		}
		json_array_foreach(json_object_get(object, "waiters"), j, thread) {
			append_text(j ? ", " : " | ");
			append_thread(thread);
		}
	}
	return summary;
}

static void append_cycle(const json_t *edges)
{
	size_t first = 0, length = json_array_size(edges);

	for (size_t i = 0; i < length; i++)
		if (get_actor_letter(json_object_get(json_array_get(edges, i), "waiter")) <
		    get_actor_letter(json_object_get(json_array_get(edges, first), "waiter")))
			first = i;
	for (size_t i = 0; i < length; i++) {
		const json_t *edge = json_array_get(edges, (first + i) % length);
		const json_t *waiter = json_object_get(edge, "waiter");
		const json_t *blocker = json_object_get(edge, "blocker");

		append_text("%s%c %s %s <- %s %c", i ? ", " : "", get_actor_letter(waiter),
			    get_string(waiter, "wants"),
			    get_string(json_object_get(edge, "object"), "name"),
			    get_string(blocker, "role"), get_actor_letter(blocker));
	}
}

const char *ctl_summarize_deadlocks(void)
{
	json_t *deadlock, *json = ctl_run_json("deadlocks");
	size_t i;

	*summary = '\0';
	json_array_foreach(json_object_get(json, "deadlocks"), i, deadlock) {
		int blocked_count = json_integer_value(json_object_get(deadlock, "stuck_behind"));

		if (i)
			append_text("; ");
		append_cycle(json_object_get(deadlock, "cycle"));
		if (blocked_count)
			append_text(", +%d", blocked_count);
		if (json_is_true(json_object_get(deadlock, "retrying")))
			append_text(", retrying");
	}
	return summary;
}
