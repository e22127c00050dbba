// SPDX-License-Identifier: MIT
#include <math.h>
#include <time.h>

#include "number.h"
#include "timestamp.h"

#define SECONDS_PER_DAY 86400
#define DATE_RADIX	32 /* exceeds every day and month */

enum {
	NOTATION_NUMBER = 1 << 0,
	NOTATION_UNAMBIGUOUS_DATE = 1 << 1,
	NOTATION_YEAR_LAST = 1 << 2,
	NOTATION_DAY_FIRST = 1 << 3,   /* a year-last date that cannot start with the month */
	NOTATION_MONTH_FIRST = 1 << 4, /* a year-last date that cannot start with the day */
};

/* Parse up to @max_digits digits and advance *@text. Return -1 if there is none. */
static int parse_integer(const char **text, int max_digits)
{
	int value = fsvd_is_digit(**text) ? 0 : -1;

	while (max_digits-- && fsvd_is_digit(**text))
		value = 10 * value + *(*text)++ - '0';
	return value;
}

/* If *@text starts with @prefix, advance past the prefix and any spaces, and return true. */
static bool skip_prefix(const char **text, const char *prefix)
{
	if (strncasecmp(*text, prefix, strlen(prefix)))
		return false;
	*text += strlen(prefix);
	*text += strspn(*text, " ");
	return true;
}

/* Parse "[HH:MM[:SS[.fraction]]] [AM|PM] [Z|UTC|+HH[:MM]]" into seconds after midnight UTC. */
static double parse_time_of_day(const char *text)
{
	double seconds = 0;
	int hour;

	if (!*text)
		return 0;
	text += strspn(text, " T,");
	hour = parse_integer(&text, 2);
	if (hour < 0 || !skip_prefix(&text, ":"))
		return NAN;
	seconds += 60 * parse_integer(&text, 2);
	if (skip_prefix(&text, ":"))
		seconds += parse_integer(&text, 2);
	if (skip_prefix(&text, "."))
		for (double unit = 10; fsvd_is_digit(*text); unit *= 10)
			seconds += (*text++ - '0') / unit;
	text += strspn(text, " ");
	if (skip_prefix(&text, "AM"))
		hour %= 12;
	else if (skip_prefix(&text, "PM"))
		hour = hour % 12 + 12;

	if (!skip_prefix(&text, "Z"))
		skip_prefix(&text, "UTC");
	if (*text == '+' || *text == '-') {
		int sign = *text++ == '+' ? 1 : -1;

		hour -= sign * parse_integer(&text, 2);
		if (skip_prefix(&text, ":") || *text)
			seconds -= sign * 60 * parse_integer(&text, 2);
	}
	return *text ? NAN : 3600.0 * hour + seconds;
}

/* Count days in the Gregorian calendar, with years that start in March. */
static int count_days(int year, int month, int day)
{
	year -= month <= 2;
	return 365 * year + year / 4 - year / 100 + year / 400 +
	       (153 * ((month + 9) % 12) + 2) / 5 + day;
}

/* Interpret a two-digit year as POSIX does. */
static int expand_year(int year)
{
	return year >= 100 ? year : year + (year < 69 ? 2000 : 1900);
}

static double parse_named_month_date(const char *text, unsigned int *notations)
{
	static const char *const formats[] = { "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm date = {};
		const char *rest = strptime(text, formats[i], &date);
		int day_count;

		if (!rest)
			continue;
		*notations |= NOTATION_UNAMBIGUOUS_DATE;
		day_count = count_days(expand_year(date.tm_year + 1900), date.tm_mon + 1,
				       date.tm_mday);
		return (double)day_count * SECONDS_PER_DAY + parse_time_of_day(rest);
	}
	return NAN;
}

static double parse_numeric_date(const char *text, unsigned int *notations)
{
	int first = parse_integer(&text, 4), second, third;
	char separator[2] = { *text };
	double seconds;

	if (first < 1 || !*separator || !strchr("-/.", *separator))
		return NAN;
	text++;
	second = parse_integer(&text, 2);
	third = skip_prefix(&text, separator) ? parse_integer(&text, 4) : -1;
	seconds = parse_time_of_day(text);
	if (second < 1 || second >= DATE_RADIX || third < 0 || isnan(seconds))
		return NAN;
	if (first >= DATE_RADIX) {
		*notations |= NOTATION_UNAMBIGUOUS_DATE;
		return (double)count_days(first, second, third) * SECONDS_PER_DAY + seconds;
	}

	/* The key assumes that the month is first, until fsvd_resolve_times() corrects it. */
	if (seconds < 0 || seconds >= SECONDS_PER_DAY)
		return NAN;
	*notations |= NOTATION_YEAR_LAST;
	*notations |= first > 12 || *separator == '.' ? NOTATION_DAY_FIRST : 0;
	*notations |= second > 12 ? NOTATION_MONTH_FIRST : 0;
	return (double)((expand_year(third) * DATE_RADIX + first) * DATE_RADIX + second) *
		       SECONDS_PER_DAY +
	       seconds;
}

double fsvd_parse_time(const char *text, unsigned int *notations)
{
	double value;

	if (!fsvd_parse_number(&(struct fsvd_notation){}, text, &value)) {
		*notations |= NOTATION_NUMBER;
		return value;
	}
	value = parse_numeric_date(text, notations);
	return isnan(value) ? parse_named_month_date(text, notations) : value;
}

static double swap_day_and_month(double key)
{
	int64_t date = (int64_t)(key / SECONDS_PER_DAY);
	int64_t day = date / DATE_RADIX % DATE_RADIX, month = date % DATE_RADIX;

	return key + (double)((month - day) * (DATE_RADIX - 1) * SECONDS_PER_DAY);
}

void fsvd_resolve_times(double *keys, size_t count, unsigned int notations)
{
	bool is_day_first = notations == (NOTATION_YEAR_LAST | NOTATION_DAY_FIRST);

	if (notations == NOTATION_NUMBER || notations == NOTATION_UNAMBIGUOUS_DATE ||
	    notations == (NOTATION_YEAR_LAST | NOTATION_MONTH_FIRST))
		return;
	for (size_t i = 0; i < count; i++)
		keys[i] = is_day_first && !isnan(keys[i]) ? swap_day_and_month(keys[i]) : NAN;
}

bool fsvd_is_timestamp(const char *text)
{
	unsigned int notations = 0;
	double key = fsvd_parse_time(text, &notations);

	if (notations != NOTATION_NUMBER)
		return !isnan(key);
	/* These bounds are in the years 1973 and 2106. */
	for (int64_t unit = 1; unit <= 1000000000; unit *= 1000)
		if (key >= 1e8 * (double)unit && key < 0x1p32 * (double)unit)
			return true;
	return false;
}
