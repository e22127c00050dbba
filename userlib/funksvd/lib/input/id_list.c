// SPDX-License-Identifier: MIT
/* Files that have one id per line, quoted as in CSV where necessary. */
#include <unistr.h>

#include "fields.h"
#include "lines.h"

static int check_row(const struct fsvd_row *row)
{
	const char *id = fsvd_get_field(row, 0);

	if (row->extent > 1)
		return fsvd_fail(
			EINVAL,
			"%zu fields where one id is expected; quote an id that contains a comma",
			row->count);
	if (u8_check((const uint8_t *)id, strlen(id)))
		return fsvd_fail(EILSEQ, "\"%s\" is not UTF-8; specify the file's --encoding",
				 ESCAPED(id));
	return 0;
}

int funksvd_scan_ids(const struct funksvd_input *input, int (*fn)(void *arg, const char *id),
		     void *arg)
{
	struct fsvd_splitter splitter;
	struct fsvd_lines lines;
	size_t length;
	char *line;
	int err;

	fsvd_set_error("stopped by the caller");
	fsvd_splitter_init(&splitter, ',');
	err = fsvd_lines_open(&lines, input->path, input->format.encoding);
	while (!err) {
		err = fsvd_lines_next(&lines, &line, &length);
		if (err || !line)
			break;
		err = fsvd_split(&splitter, line, length, lines.number);
		if (!err && splitter.complete && splitter.row.extent)
			err = check_row(&splitter.row) ?: fn(arg, fsvd_get_field(&splitter.row, 0));
	}
	if (!err && !splitter.complete)
		err = fsvd_fail(EINVAL, "a quote is never closed");
	if (err)
		fsvd_add_error_location(input->path,
					splitter.complete ? lines.number : splitter.row.line);
	fsvd_lines_close(&lines);
	fsvd_splitter_free(&splitter);
	return err;
}
