// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <uniconv.h>
#include <unistd.h>

#include "lines.h"

#define CHUNK_SIZE	((size_t)128 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Discard the text before @lines->pos, and append the next chunk of the file. */
static int read_chunk(struct fsvd_lines *lines)
{
	int byte_count, status;

	lines->size -= lines->pos;
	if (lines->pos)
		memmove(lines->text, lines->text + lines->pos, lines->size);
	lines->pos = 0;
	if (fsvd_reserve(&lines->text, &lines->capacity, lines->size + CHUNK_SIZE + 1, 1))
		return ENOMEM;

	byte_count = gzread(lines->file, lines->text + lines->size, CHUNK_SIZE);
	gzerror(lines->file, &status);
	if (status == Z_ERRNO) {
		int err = errno ?: EIO;

		return fsvd_fail(err, "%s", strerror(err));
	}
	if (byte_count < 0 || status != Z_OK)
		return fsvd_fail(EIO, "the gzip data is truncated or damaged");
	lines->at_end = !byte_count;
	lines->size += byte_count;
	lines->text[lines->size] = '\0';
	return 0;
}

/* Read the rest of the file, and convert all of it to UTF-8. @file_size is 0 for a pipe. */
static int decode_file(struct fsvd_lines *lines, const char *encoding, uint64_t file_size)
{
	size_t size = 0;
	char *text;

	while (!lines->at_end) {
		int err;

		if (MAX(file_size, lines->size) > FUNKSVD_MAX_ENCODED_BYTES)
			return fsvd_fail(
				EOVERFLOW,
				"a file in %s is limited to %llu bytes; convert it to UTF-8 with iconv",
				ESCAPED(encoding), FUNKSVD_MAX_ENCODED_BYTES);
		err = read_chunk(lines);
		if (err)
			return err;
	}
	text = (char *)u8_conv_from_encoding(encoding, iconveh_error, lines->text, lines->size,
					     nullptr, nullptr, &size);
	if (!text && errno == EINVAL)
		return fsvd_fail(EINVAL, "unknown encoding \"%s\"", ESCAPED(encoding));
	if (!text && errno == EILSEQ)
		return fsvd_fail(EILSEQ, "the text is not valid %s; check --encoding",
				 ESCAPED(encoding));
	if (!text)
		return fsvd_fail_no_memory();
	free(lines->text);
	lines->text = text;
	lines->capacity = size;
	if (fsvd_reserve(&lines->text, &lines->capacity, size + 1, 1))
		return ENOMEM;
	lines->text[size] = '\0';
	lines->size = size;
	return 0;
}

int fsvd_lines_open(struct fsvd_lines *lines, const char *path, const char *encoding)
{
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) :
				     fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	int err = errno;
	struct stat st;

	*lines = (struct fsvd_lines){};
	if (fd < 0)
		return fsvd_fail(err ?: EIO, "%s", strerror(err));
	lines->file = gzdopen(fd, "r");
	if (!lines->file) {
		close(fd);
		return fsvd_fail_no_memory();
	}
	err = read_chunk(lines);
	if (err)
		return err;

	/* A byte-order mark declares the encoding. */
	if (!encoding &&
	    (!strncmp(lines->text, "\xff\xfe", 2) || !strncmp(lines->text, "\xfe\xff", 2)))
		encoding = "UTF-16";
	if (encoding && strcasecmp(encoding, "UTF-8"))
		err = decode_file(lines, encoding, fstat(fd, &st) ? 0 : st.st_size);
	if (!err && !strncmp(lines->text, BYTE_ORDER_MARK, 3))
		lines->pos = 3;
	return err;
}

void fsvd_lines_close(struct fsvd_lines *lines)
{
	if (lines->file)
		gzclose(lines->file);
	free(lines->text);
}

void fsvd_add_error_location(const char *path, uint64_t line_number)
{
	const char *name = strcmp(path, "-") ? ESCAPED_PATH(path) : "standard input";

	if (line_number)
		fsvd_set_error("%s: line %" PRIu64 ": %s", name, line_number, funksvd_error());
	else
		fsvd_set_error("%s: %s", name, funksvd_error());
}

int fsvd_lines_next(struct fsvd_lines *lines, char **line, size_t *length)
{
	size_t len = 0, available;
	char *start;
	int err;

	lines->number++;
	for (;;) {
		start = lines->text + lines->pos;
		available = lines->size - lines->pos;
		if (len < available)
			len += strcspn(start + len, "\r\n");
		if (len < available && !start[len])
			return fsvd_fail(
				EILSEQ,
				"a NUL byte; export a binary file as CSV, or specify --encoding");
		if (len > FUNKSVD_MAX_ROW_BYTES)
			return fsvd_fail(EOVERFLOW, "the line is longer than %u bytes",
					 FUNKSVD_MAX_ROW_BYTES);
		/* The byte after a CR must be in the buffer, in case it is an LF. */
		if (len + 1 < available || lines->at_end)
			break;
		err = read_chunk(lines);
		if (err)
			return err;
	}

	*line = available ? start : nullptr;
	*length = len;
	if (len < available)
		len += start[len] == '\r' && start[len + 1] == '\n' ? 2 : 1;
	lines->pos += len;
	return 0;
}
