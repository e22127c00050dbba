/* SPDX-License-Identifier: MIT */
/* A table that maps text ids to indexes, in order of insertion. All-zero is an empty table. */
#ifndef FSVD_IDS_H
#define FSVD_IDS_H

#include "util.h"

#define FSVD_NO_ID UINT32_MAX

struct fsvd_ids {
	uint32_t count;
	char *text; /* the NUL-terminated ids, concatenated in index order */
	size_t text_size, text_capacity;
	size_t *start; /* the offset of each id in @text */
	size_t start_capacity;
	struct fsvd_id_slot *slots; /* open addressing, at most half full */
	unsigned int slot_bits;
	uint64_t salt;

	/* The integer spellings of ids such as "7.0", and the index that each maps to. */
	struct fsvd_ids *aliases;
	uint32_t *alias_targets;
	size_t alias_capacity;
};

static inline const char *fsvd_ids_get_text(const struct fsvd_ids *ids, uint32_t index)
{
	return ids->text + ids->start[index];
}

/* Prefetch the hash slot that a lookup of @id reads first. */
void fsvd_ids_prefetch(const struct fsvd_ids *ids, const char *id);

/* Return the index of @id, or FSVD_NO_ID. */
uint32_t fsvd_ids_find(const struct fsvd_ids *ids, const char *id);

/*
 * Like fsvd_ids_find(), but if there is no exact match, "7" and "7.0" match each other. A model
 * keeps the spelling that it was trained with, which may differ from that of a query.
 */
uint32_t fsvd_ids_find_equivalent(const struct fsvd_ids *ids, const char *id);

/* Set *@index to the index of @id, which is added if it is new. */
int fsvd_ids_intern(struct fsvd_ids *ids, const char *id, uint32_t *index);

/* Intern every id in @size bytes of concatenated NUL-terminated ids. */
int fsvd_ids_intern_all(struct fsvd_ids *ids, const char *text, size_t size);
void fsvd_ids_free(struct fsvd_ids *ids);

/* Return the index in @to[@side] of the id that has @index in @from[@side], or FSVD_NO_ID. */
static inline uint32_t fsvd_ids_translate(const struct fsvd_ids *to, const struct fsvd_ids *from,
					  int side, uint32_t index)
{
	return fsvd_ids_find_equivalent(&to[side], fsvd_ids_get_text(&from[side], index));
}

#endif /* FSVD_IDS_H */
