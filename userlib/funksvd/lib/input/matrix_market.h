/* SPDX-License-Identifier: MIT */
/* The parts of the Matrix Market format that precede its rows: banner, comments and size line. */
#ifndef FSVD_MATRIX_MARKET_H
#define FSVD_MATRIX_MARKET_H

#include "lines.h"

struct fsvd_matrix_market {
	uint64_t rows, columns, entries;
	int transpose_sign; /* 1 if symmetric, -1 if skew-symmetric, otherwise 0 */
};

bool fsvd_matrix_market_is_banner(const char *line);

/* Parse @banner, and consume @lines up to and including the size line. */
int fsvd_matrix_market_read_header(struct fsvd_matrix_market *matrix_market, const char *banner,
				   struct fsvd_lines *lines);

int fsvd_matrix_market_check_entry(const struct fsvd_matrix_market *matrix_market, const char *row,
				   const char *column);

#endif /* FSVD_MATRIX_MARKET_H */
