// SPDX-License-Identifier: MIT
/* Error messages and output.  Names come from other programs, and may contain any bytes. */
#include "aqsctl.h"

void exit_with_error(int status, const char *format, ...)
{
	g_autofree char *message = nullptr;
	va_list args;

	va_start(args, format);
	message = g_strdup_vprintf(format, args);
	va_end(args);
	fprintf(stderr, "aqsctl: %s\n", message);
	exit(status);
}

/*
 * Return a copy of @bytes with \xNN for each backslash, invalid or unprintable byte, unless it is
 * one of the ASCII characters in @verbatim.
 */
char *escape_text_except(const char *bytes, const char *verbatim)
{
	GString *text = g_string_new(nullptr);

	while (*bytes) {
		gunichar c = g_utf8_get_char_validated(bytes, -1);

		if (strchr(verbatim, *bytes) ||
		    (c != '\\' && g_unichar_validate(c) && g_unichar_isprint(c))) {
			g_string_append_unichar(text, c);
			bytes = g_utf8_next_char(bytes);
		} else {
			g_string_append_printf(text, "\\x%02x", (unsigned char)*bytes++);
		}
	}
	return g_string_free(text, false);
}

char *escape_text(const char *bytes)
{
	return escape_text_except(bytes, "");
}

/* Return @bytes as a JSON string, with invalid UTF-8 replaced by U+FFFD. */
json_t *text_to_json(const char *bytes)
{
	g_autofree char *valid = g_utf8_make_valid(bytes, -1);

	return json_string(valid);
}

/* Print @json on one line, and drop the reference to it. */
void print_json(json_t *json)
{
	if (!json)
		exit_with_error(EXIT_ERROR, "out of memory");
	json_dumpf(json, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	json_decref(json);
	putchar('\n');
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		exit_with_error(EXIT_ERROR, "cannot write the output: %m");
}
