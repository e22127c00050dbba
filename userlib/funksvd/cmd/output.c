// SPDX-License-Identifier: MIT
/* CSV fields and JSON objects for standard output. */
#include <csv.h>
#include <pthread.h>
#include <unistd.h>

#include "cmd.h"

static bool is_terminal;

static void detect_terminal(void)
{
	is_terminal = isatty(STDOUT_FILENO);
}

/* Return whether a spreadsheet would evaluate @text. A negative integer is harmless. */
static bool is_formula(const char *text)
{
	if (*text == '-' && !text[1 + strspn(text + 1, "0123456789")])
		return false;
	return *text && strchr("=+-@\t\r", *text);
}

static void print_field(FILE *file, const char *text)
{
	size_t length = strlen(text);

	/* Spreadsheets in some locales split at semicolons. */
	if (strpbrk(text, ",;\"\r\n\t") || (length && (*text == ' ' || text[length - 1] == ' ')))
		csv_fwrite(file, text, length);
	else
		fwrite_unlocked(text, 1, length, file);
	putc_unlocked(',', file);
}

/* A terminal gets escaped control characters, and a file gets a ' before a formula. */
void print_id(FILE *file, const char *id)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char *escaped;
	size_t size;

	pthread_once(&once, detect_terminal);
	if (!is_terminal && !is_formula(id)) {
		print_field(file, id);
		return;
	}
	size = 4 * strlen(id) + 16;
	escaped = check_allocation(malloc(size));
	if (is_terminal)
		funksvd_escape(escaped, size, id);
	else
		snprintf(escaped, size, "'%s", id);
	print_field(file, escaped);
	free(escaped);
}

void print_number(FILE *file, double value, char terminator)
{
	char text[32];

	fwrite_unlocked(text, 1, strfromd(text, sizeof(text), "%.7g", value), file);
	putc_unlocked(terminator, file);
}

[[noreturn]] static void exit_with_json_error(void)
{
	exit_with_error(EXIT_FAILURE, "cannot create JSON: an id is not UTF-8, or out of memory");
}

void set_member(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value))
		exit_with_json_error();
}

void set_count(json_t *object, const char *key, uint64_t count)
{
	set_member(object, key, json_integer((json_int_t)count));
}

static int write_json_text(const char *text, size_t size, void *file)
{
	fwrite_unlocked(text, 1, size, file);
	return 0;
}

void print_json(FILE *file, json_t *value)
{
	if (!value || json_dump_callback(value, write_json_text, file,
					 JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9)))
		exit_with_json_error();
	putc_unlocked('\n', file);
	json_decref(value);
}
