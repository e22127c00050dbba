/* SPDX-License-Identifier: MIT */
/* Where the header and the first data row of a file are. */
#ifndef FSVD_LAYOUT_H
#define FSVD_LAYOUT_H

#include "columns.h"
#include "sample.h"

struct fsvd_layout {
	struct fsvd_columns columns;
	struct fsvd_table table; /* points into the sample */
	uint64_t line;		 /* the first line of data, or the line that caused a failure */
};

/* Fill in @layout, whose columns are initialised, from the rows of @sample. */
int fsvd_layout_detect(struct fsvd_layout *layout, const struct fsvd_sample *sample,
		       const struct funksvd_input *input);

#endif /* FSVD_LAYOUT_H */
