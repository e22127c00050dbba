/* SPDX-License-Identifier: MIT */
/*
 * Integer ids that were saved as formatted numbers: "7.0" by pandas, "7.000000e+00" by NumPy,
 * "1e+05" by R, or "1,009" by a spreadsheet.
 */
#ifndef FSVD_NUMERIC_ID_H
#define FSVD_NUMERIC_ID_H

#include "util.h"

#define FSVD_INTEGER_ID_SIZE 32

enum fsvd_id_form {
	FSVD_ID_TEXT,	 /* not an integer in floating-point notation */
	FSVD_ID_FLOAT,	 /* an integer, which can be recovered */
	FSVD_ID_ROUNDED, /* an integer that has lost digits, such as 1.23457E+12 */
};

/*
 * Classify @id, in which @mark is the decimal mark, or either mark if @mark is 0. For
 * FSVD_ID_FLOAT, store the integer's usual spelling in @integer.
 */
enum fsvd_id_form fsvd_convert_float_id(const char *id, char mark,
					char integer[static FSVD_INTEGER_ID_SIZE]);

/* If @id is an integer with thousands separators, store it without them and return true. */
bool fsvd_convert_grouped_id(const char *id, char decimal_mark,
			     char integer[static FSVD_INTEGER_ID_SIZE]);

#endif /* FSVD_NUMERIC_ID_H */
