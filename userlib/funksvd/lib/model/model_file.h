/* SPDX-License-Identifier: MIT */
/*
 * Format 1, little-endian and without padding:
 *
 *	struct fsvd_header
 *	for the users, then the items:
 *		char	ids[id_bytes]		each NUL-terminated
 *		float	biases[count]
 *		float	vectors[count][width]
 *	u32	first[users + 1]
 *	u32	rated[ratings]
 *	u64	XXH3-64 of all the above
 */
#ifndef FSVD_MODEL_FILE_H
#define FSVD_MODEL_FILE_H

#include <stdio.h>

#include "model.h"

#define FSVD_MAGIC \
	"\x89"     \
	"FSVD\r\n\x1a"
#define FSVD_FORMAT 1

struct fsvd_header {
	[[gnu::nonstring]] char magic[8];
	uint32_t format;
	uint32_t ratings;
	uint32_t count[2];
	uint64_t id_bytes[2];
	struct fsvd_params params;
};

static_assert(sizeof(struct fsvd_header) == 112, "the header is part of the format");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

/* Write @model to @file. On failure, set errno and return false. */
bool fsvd_model_write(const struct funksvd_model *model, FILE *file);

#endif /* FSVD_MODEL_FILE_H */
