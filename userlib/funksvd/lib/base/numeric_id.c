// SPDX-License-Identifier: MIT
#include "numeric_id.h"

/* A double represents every integer up to 2^53. */
#define MAX_EXACT_INTEGER 9007199254740992ULL

enum fsvd_id_form fsvd_convert_float_id(const char *id, char mark,
					char integer[static FSVD_INTEGER_ID_SIZE])
{
	const char *digits = id + (*id == '-'), *end = fsvd_skip_digits(digits), *fraction = end;
	size_t integer_length = end - digits, fraction_length = 0, exponent = 0;
	bool has_exponent_sign = false;
	char *out = integer;

	if (!integer_length || !*end || (*digits == '0' && integer_length > 1))
		return FSVD_ID_TEXT;
	if (mark ? *end == mark : *end == '.' || *end == ',') {
		fraction = end + 1;
		end = fsvd_skip_digits(fraction);
		fraction_length = end - fraction;
		if (!fraction_length)
			return FSVD_ID_TEXT;
	}
	/* Without a sign or a fraction, as in "12e3", the id may be hexadecimal. */
	if ((*end == 'e' || *end == 'E') && integer_length == 1) {
		has_exponent_sign = end[1] == '+';
		end += 1 + has_exponent_sign;
		if (!fsvd_is_digit(*end) || (!has_exponent_sign && !fraction_length))
			return FSVD_ID_TEXT;
		exponent = strtoul(end, nullptr, 10);
		end = fsvd_skip_digits(end);
	}
	if (*end || exponent > FSVD_INTEGER_ID_SIZE ||
	    integer_length + exponent > FSVD_INTEGER_ID_SIZE - 2 || (*digits == '0' && exponent))
		return FSVD_ID_TEXT;
	for (size_t i = exponent; i < fraction_length; i++)
		if (fraction[i] != '0')
			return FSVD_ID_TEXT;

	out = mempcpy(out, id, digits - id + integer_length);
	for (size_t i = 0; i < exponent; i++)
		*out++ = i < fraction_length ? fraction[i] : (char)'0';
	*out = '\0';

	/*
	 * R writes round numbers as 1.2e+07 and Java writes 1.234E7, which are exact. Spreadsheets
	 * and "%g" round to a few digits, and always sign the exponent.
	 */
	if (has_exponent_sign && fraction_length >= 2 && fraction_length < exponent)
		return FSVD_ID_ROUNDED;
	if (exponent && strtoull(integer + (*id == '-'), nullptr, 10) > MAX_EXACT_INTEGER)
		return FSVD_ID_ROUNDED;
	return FSVD_ID_FLOAT;
}

/* Return the length of the thousands separator at the start of @text, or 0. */
static size_t match_group_separator(const char *text, char decimal_mark)
{
	/* The last two are the no-break space and the narrow no-break space. */
	static const char *const separators[] = { ",", ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf" };

	for (size_t i = 0; i < ARRAY_SIZE(separators) && *text != decimal_mark; i++)
		if (!strncmp(text, separators[i], strlen(separators[i])))
			return strlen(separators[i]);
	return 0;
}

bool fsvd_convert_grouped_id(const char *id, char decimal_mark,
			     char integer[static FSVD_INTEGER_ID_SIZE])
{
	const char *rest = fsvd_skip_digits(id);
	char *out = integer;

	if (rest == id || rest > id + 3 || !*rest || *id == '0' ||
	    strlen(id) >= FSVD_INTEGER_ID_SIZE)
		return false;
	out = mempcpy(out, id, rest - id);
	while (*rest) {
		const char *group = rest + match_group_separator(rest, decimal_mark);

		rest = fsvd_skip_digits(group);
		if (rest != group + 3)
			return false;
		out = mempcpy(out, group, 3);
	}
	*out = '\0';
	return true;
}
