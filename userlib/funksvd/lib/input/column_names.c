// SPDX-License-Identifier: MIT
#include "column_names.h"

#define NAME_SIZE 48

/* A list of words that ends with nullptr. */
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, nullptr })

static const char *const *const nouns[] = {
	[FSVD_USER] = WORDS("user", "customer", "reviewer", "member", "visitor", "client",
			    "account", "reader", "rater", "person"),
	[FSVD_ITEM] = WORDS("item", "movie", "product", "book", "film", "song", "track", "anime",
			    "game", "business", "article", "artist"),
};

static const char *const *const id_names[] = {
	[FSVD_USER] = WORDS("uid"),
	[FSVD_ITEM] = WORDS("iid", "isbn", "asin", "parentasin", "sku", "titleid"),
};

/* Keep only the ASCII letters and digits of @name, in lower case. */
static void normalize_name(char normalized[static NAME_SIZE], const char *name)
{
	size_t length = 0;

	for (; *name && length + 1 < NAME_SIZE; name++) {
		char lower = (char)(*name | 0x20);

		if (fsvd_is_digit(*name) || (lower >= 'a' && lower <= 'z'))
			normalized[length++] = lower;
	}
	normalized[length] = '\0';
}

static bool equals_any(const char *text, const char *const *words)
{
	while (*words && strcmp(text, *words))
		words++;
	return *words;
}

static bool contains_any(const char *text, const char *const *words)
{
	while (*words && !strstr(text, *words))
		words++;
	return *words;
}

static bool ends_with(const char *text, const char *suffix)
{
	return strlen(text) >= strlen(suffix) && !strcmp(strchr(text, 0) - strlen(suffix), suffix);
}

/* If @text is one of @prefixes followed by one of @suffixes, return that prefix. */
static const char *match_compound(const char *text, const char *const *prefixes,
				  const char *const *suffixes)
{
	for (; *prefixes; prefixes++)
		if (!strncmp(text, *prefixes, strlen(*prefixes)) &&
		    equals_any(text + strlen(*prefixes), suffixes))
			break;
	return *prefixes;
}

static struct fsvd_match match_id_name(enum fsvd_role role, const char *name)
{
	const char *noun = match_compound(name, nouns[role], WORDS("id", "ids", "key", "uuid"));

	if (noun || equals_any(name, id_names[role]))
		return (struct fsvd_match){ FSVD_MATCH_EXACT, noun };
	noun = match_compound(name, nouns[role], WORDS("", "s"));
	if (noun)
		return (struct fsvd_match){ FSVD_MATCH_NOUN, noun };
	noun = match_compound(name, nouns[role], WORDS("name", "title"));
	if (noun)
		return (struct fsvd_match){ FSVD_MATCH_LABEL, noun };
	if (role == FSVD_ITEM && equals_any(name, WORDS("title", "titles")))
		return (struct fsvd_match){ .strength = FSVD_MATCH_WEAK };
	return (struct fsvd_match){};
}

static enum fsvd_match_strength match_rating_name(const char *name)
{
	if (!strcmp(name, "overall") ||
	    match_compound(name, WORDS("", "user", "my", "your", "review", "star", "book", "movie"),
			   WORDS("rating", "ratings", "score", "scores", "star", "stars", "grade",
				 "grades")))
		return FSVD_MATCH_NOUN;
	return match_compound(name, WORDS("rate", "vote", "value"), WORDS("", "s")) ?
		       FSVD_MATCH_WEAK :
		       FSVD_MATCH_NONE;
}

static enum fsvd_match_strength match_time_name(const char *name)
{
	if (!strcmp(name, "timestamp"))
		return FSVD_MATCH_EXACT;
	if (equals_any(name, WORDS("time", "date", "datetime", "ts", "ratedat")))
		return FSVD_MATCH_NOUN;
	/* "edat" ends names such as created_at. */
	if (strstr(name, "timestamp") || !strncmp(name, "date", 4) || ends_with(name, "date") ||
	    ends_with(name, "edat"))
		return FSVD_MATCH_WEAK;
	return FSVD_MATCH_NONE;
}

struct fsvd_match fsvd_match_name(enum fsvd_role role, const char *name)
{
	char normalized[NAME_SIZE] = "";

	normalize_name(normalized, name);
	if (role == FSVD_RATING)
		return (struct fsvd_match){ .strength = match_rating_name(normalized) };
	if (role == FSVD_TIME)
		return (struct fsvd_match){ .strength = match_time_name(normalized) };
	return match_id_name(role, normalized);
}

enum fsvd_match_strength fsvd_match_specified_name(const char *specified, const char *name)
{
	/* NumPy writes "# " before the first name. */
	if (*specified != '#')
		name += strspn(name, "# ");
	if (!*specified || strcasecmp(specified, name))
		return FSVD_MATCH_NONE;
	return strcmp(specified, name) ? FSVD_MATCH_NOUN : FSVD_MATCH_EXACT;
}

bool fsvd_may_name_rating(const char *name)
{
	char normalized[NAME_SIZE] = "";

	normalize_name(normalized, name);
	return contains_any(normalized, WORDS("rating", "score", "stars", "grade")) &&
	       !contains_any(normalized,
			     WORDS("avg", "average", "mean", "count", "num", "time", "date")) &&
	       !ends_with(normalized, "id");
}

bool fsvd_is_description_name(const char *name)
{
	char normalized[NAME_SIZE] = "";

	normalize_name(normalized, name);
	return match_compound(normalized,
			      WORDS("review", "comment", "remark", "note", "text", "description",
				    "genre", "tag", "year"),
			      WORDS("", "s", "text"));
}

bool fsvd_is_index_name(const char *name)
{
	return equals_any(name, WORDS("", "index", "Unnamed: 0"));
}

long fsvd_parse_generated_name(const char *name)
{
	char normalized[NAME_SIZE] = "";
	char *digits;
	long number;

	if (fsvd_is_digit(*name))
		return *fsvd_skip_digits(name) ? -1 : strtol(name, nullptr, 10);
	normalize_name(normalized, name);
	digits = strpbrk(normalized, "0123456789");
	if (!digits || *fsvd_skip_digits(digits))
		return -1;
	number = strtol(digits, nullptr, 10);
	*digits = '\0';
	return equals_any(normalized, WORDS("v", "x", "c", "col", "column", "field", "var")) ?
		       number :
		       -1;
}
