/* SPDX-License-Identifier: MIT */
/* What the name of a column indicates about its role. Case and punctuation are ignored. */
#ifndef FSVD_COLUMN_NAMES_H
#define FSVD_COLUMN_NAMES_H

#include "../base/util.h"

enum fsvd_role {
	FSVD_USER,
	FSVD_ITEM,
	FSVD_RATING,
	FSVD_TIME,
	FSVD_ROLES
};

enum fsvd_match_strength {
	FSVD_MATCH_NONE,
	FSVD_MATCH_WEAK,  /* often has another meaning: "title", "value", "release_date" */
	FSVD_MATCH_LABEL, /* "user_name", "movie_title" */
	FSVD_MATCH_NOUN,  /* "user", "rating", "date" */
	FSVD_MATCH_EXACT, /* "user_id", "timestamp" */
};

struct fsvd_match {
	enum fsvd_match_strength strength;
	const char *noun; /* for a user or item, the same pointer for "movie" and "movie_id" */
};

struct fsvd_match fsvd_match_name(enum fsvd_role role, const char *name);

/* Return how well @name matches the name that the user @specified. */
enum fsvd_match_strength fsvd_match_specified_name(const char *specified, const char *name);

/* Return whether @name could be one user's rating: "imdb_score" could, "avg_rating" cannot. */
bool fsvd_may_name_rating(const char *name);

/* Return whether @name denotes a description of an item or a review, which is not an id. */
bool fsvd_is_description_name(const char *name);

/* Return whether @name is what pandas or R calls a column of row numbers, which may be "". */
bool fsvd_is_index_name(const char *name);

/* If @name is generated, such as "0", "V1" or "column2", return its number, and otherwise -1. */
long fsvd_parse_generated_name(const char *name);

#endif /* FSVD_COLUMN_NAMES_H */
