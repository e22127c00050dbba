/* SPDX-License-Identifier: MIT */
/* Reading a file, which may be gzipped, as lines of UTF-8 that end in LF, CR or CRLF. */
#ifndef FSVD_LINES_H
#define FSVD_LINES_H

#include <zlib.h>

#include "../base/util.h"

struct fsvd_lines {
	uint64_t number; /* of the line last returned, from 1 */

	gzFile file;
	bool at_end;
	char *text; /* unread from @pos up to @size; text[size] is NUL */
	size_t pos, size, capacity;
};

/* @encoding is an iconv name, or nullptr for UTF-8. Close @lines even if this fails. */
int fsvd_lines_open(struct fsvd_lines *lines, const char *path, const char *encoding);
void fsvd_lines_close(struct fsvd_lines *lines);

/*
 * Set *@line to the next line, or to nullptr at the end of the file. The line is valid until the
 * next call, and the caller may overwrite it and the byte that follows it.
 */
int fsvd_lines_next(struct fsvd_lines *lines, char **line, size_t *length);

/* Prefix the error message with @path and, unless it is 0, @line_number. */
void fsvd_add_error_location(const char *path, uint64_t line_number);

#endif /* FSVD_LINES_H */
