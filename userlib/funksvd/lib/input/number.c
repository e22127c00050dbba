// SPDX-License-Identifier: MIT
#include <math.h>

#include "number.h"

#define NOT_A_NUMBER "is not a number"

/* The value digits * 10^exponent. Digits that would overflow @digits are dropped. */
struct decimal {
	uint64_t digits;
	long exponent;
};

/* Append the digits at *@text to @number, advance *@text past them, and return their count. */
static size_t parse_digits(const char **text, struct decimal *number)
{
	const char *start = *text, *p;

	for (p = start; fsvd_is_digit(*p); p++) {
		if (number->digits < UINT64_MAX / 100)
			number->digits = number->digits * 10 + (*p - '0');
		else
			number->exponent++;
	}
	*text = p;
	return p - start;
}

static double to_double(struct decimal number)
{
	static const double powers[] = { 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8 };

	if (number.exponent <= 0 && number.exponent > -(long)ARRAY_SIZE(powers))
		return (double)number.digits / powers[-number.exponent];
	return number.digits ? (double)number.digits * pow(10, (double)number.exponent) : 0;
}

/*
 * Record @mark in @notation, and return whether it is certainly a decimal mark. The comma in
 * "1,234" is one only if the file has an unambiguous decimal comma. The point in "1.234" is one
 * unless the file has a decimal comma, before or after it.
 */
static bool classify_decimal_mark(struct fsvd_notation *notation, char mark, bool may_be_grouping)
{
	if (mark == '.')
		notation->ambiguous_point |= may_be_grouping;
	else if (!may_be_grouping)
		notation->decimal_comma = true;
	else if (!notation->decimal_comma)
		return false;
	return !(notation->decimal_comma && notation->ambiguous_point);
}

const char *fsvd_parse_number(struct fsvd_notation *notation, const char *text, double *value)
{
	const char *first = text + (*text == '-' || *text == '+'), *p = first;
	struct decimal number = { 0 };
	size_t integer_digits, fraction_digits = 0;
	char mark = 0;

	integer_digits = parse_digits(&p, &number);
	while (notation->decimal && integer_digits &&
	       *p == (notation->decimal == '.' ? ',' : '.')) {
		p++;
		if (parse_digits(&p, &number) != 3)
			return NOT_A_NUMBER;
	}
	if ((*p == '.' || *p == ',') && (!notation->decimal || *p == notation->decimal)) {
		mark = *p++;
		fraction_digits = parse_digits(&p, &number);
		number.exponent -= (long)fraction_digits;
	}
	if (!integer_digits && !fraction_digits)
		return NOT_A_NUMBER;
	if ((*p == 'e' || *p == 'E') && fsvd_is_digit(p[1 + (p[1] == '-' || p[1] == '+')])) {
		char *end;

		number.exponent += (long)fmax(-1e9, fmin(1e9, (double)strtol(p + 1, &end, 10)));
		fraction_digits = 0;
		p = end;
	}
	if (*p)
		return NOT_A_NUMBER;
	if (mark && !notation->decimal &&
	    !classify_decimal_mark(notation, mark,
				   fraction_digits == 3 && integer_digits && integer_digits <= 3 &&
					   *first != '0'))
		return FSVD_AMBIGUOUS_MARK;

	*value = *text == '-' ? -to_double(number) : to_double(number);
	return fabs(*value) <= FUNKSVD_MAX_MAGNITUDE ? nullptr : "is out of range";
}

bool fsvd_is_missing_value(const char *text)
{
	static const char *const markers[] = { "na",  "n/a",  "#n/a", "<na>", "nan", "null",
					       "\\n", "none", "inf",  "-",    "?" };

	for (size_t i = 0; i < ARRAY_SIZE(markers); i++)
		if (!strcasecmp(text, markers[i]))
			return true;
	return false;
}

bool fsvd_is_number(const char *text)
{
	double value;

	return !fsvd_parse_number(&(struct fsvd_notation){ .decimal = '.' }, text, &value) ||
	       !fsvd_parse_number(&(struct fsvd_notation){ .decimal = ',' }, text, &value);
}
