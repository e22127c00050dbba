// SPDX-License-Identifier: MIT
#include <unistr.h>
#include <xxhash.h>

#include "numeric_id.h"
#include "ids.h"

/*
 * An id of up to seven bytes is packed into its key, so a lookup reads only the hash slot. The key
 * of a longer id is its hash with KEY_HASHED set, and a match is confirmed by comparing the text.
 * Key 0 marks a free slot.
 */
#define KEY_HASHED (1ULL << 63)

struct fsvd_id_slot {
	uint64_t key;
	uint32_t index;
};

static inline uint64_t compute_key(const struct fsvd_ids *ids, const char *id)
{
	uint64_t key = 1;

	for (int i = 0; id[i]; i++) {
		if (i == 7)
			return XXH3_64bits_withSeed(id, strlen(id), ids->salt) | KEY_HASHED;
		key = key << 8 | (unsigned char)id[i];
	}
	return key;
}

static size_t get_home_slot(const struct fsvd_ids *ids, uint64_t key)
{
	uint64_t state = key ^ ids->salt;

	return fsvd_random(&state) >> (64 - ids->slot_bits);
}

void fsvd_ids_prefetch(const struct fsvd_ids *ids, const char *id)
{
	if (ids->count)
		__builtin_prefetch(&ids->slots[get_home_slot(ids, compute_key(ids, id))]);
}

/* Return the slot that contains @id, or the free slot in which to insert it. */
static struct fsvd_id_slot *find_slot(const struct fsvd_ids *ids, uint64_t key, const char *id)
{
	size_t mask = ((size_t)1 << ids->slot_bits) - 1;

	for (size_t i = get_home_slot(ids, key);; i++) {
		struct fsvd_id_slot *slot = &ids->slots[i & mask];

		if (slot->key == key &&
		    (!(key & KEY_HASHED) || !strcmp(fsvd_ids_get_text(ids, slot->index), id)))
			return slot;
		if (!slot->key)
			return slot;
	}
}

static int grow_table(struct fsvd_ids *ids)
{
	unsigned int bits = ids->slots ? ids->slot_bits + 1 : 6;
	struct fsvd_id_slot *slots = fsvd_map(1ULL << bits, sizeof(*slots), FSVD_PRIVATE);

	if (!slots)
		return fsvd_fail_no_memory();
	fsvd_unmap(ids->slots);
	ids->slots = slots;
	ids->slot_bits = bits;
	/* An unpredictable salt prevents an input file from forcing hash collisions. */
	ids->salt = (uintptr_t)slots ^ (uint64_t)(fsvd_get_seconds() * 1e9);
	for (uint32_t i = 0; i < ids->count; i++) {
		const char *id = fsvd_ids_get_text(ids, i);
		uint64_t key = compute_key(ids, id);

		*find_slot(ids, key, id) = (struct fsvd_id_slot){ key, i };
	}
	return 0;
}

uint32_t fsvd_ids_find(const struct fsvd_ids *ids, const char *id)
{
	const struct fsvd_id_slot *slot;

	if (!ids->count)
		return FSVD_NO_ID;
	slot = find_slot(ids, compute_key(ids, id), id);
	return slot->key ? slot->index : FSVD_NO_ID;
}

static bool convert_to_integer(const char *id, char integer[static FSVD_INTEGER_ID_SIZE])
{
	return fsvd_convert_grouped_id(id, '.', integer) ||
	       fsvd_convert_float_id(id, 0, integer) == FSVD_ID_FLOAT;
}

uint32_t fsvd_ids_find_equivalent(const struct fsvd_ids *ids, const char *id)
{
	uint32_t index = fsvd_ids_find(ids, id);
	char integer[FSVD_INTEGER_ID_SIZE];

	if (index == FSVD_NO_ID && convert_to_integer(id, integer)) {
		id = integer;
		index = fsvd_ids_find(ids, id);
	}
	if (index != FSVD_NO_ID || !ids->aliases)
		return index;
	index = fsvd_ids_find(ids->aliases, id);
	return index == FSVD_NO_ID ? index : ids->alias_targets[index];
}

static int append_id(struct fsvd_ids *ids, const char *id)
{
	size_t size = strlen(id) + 1;
	uint64_t key;

	if (u8_check((const uint8_t *)id, size))
		return fsvd_fail(EILSEQ, "the id \"%s\" is not UTF-8", ESCAPED(id));
	if (ids->count == FUNKSVD_MAX_IDS)
		return fsvd_fail(EOVERFLOW, "more than %u users or items", FUNKSVD_MAX_IDS);
	if (fsvd_reserve(&ids->text, &ids->text_capacity, ids->text_size + size, 1) ||
	    fsvd_reserve(&ids->start, &ids->start_capacity, ids->count + 1, sizeof(*ids->start)))
		return ENOMEM;
	if ((!ids->slots || ids->count >> (ids->slot_bits - 1)) && grow_table(ids))
		return ENOMEM;

	key = compute_key(ids, id);
	*find_slot(ids, key, id) = (struct fsvd_id_slot){ key, ids->count };
	memcpy(ids->text + ids->text_size, id, size);
	ids->start[ids->count++] = ids->text_size;
	ids->text_size += size;
	return 0;
}

static int add_alias(struct fsvd_ids *ids, const char *id, uint32_t index)
{
	char integer[FSVD_INTEGER_ID_SIZE];

	if (!convert_to_integer(id, integer))
		return 0;
	ids->aliases = ids->aliases ?: calloc(1, sizeof(*ids->aliases));
	if (!ids->aliases || fsvd_reserve(&ids->alias_targets, &ids->alias_capacity,
					  ids->aliases->count + 1, sizeof(*ids->alias_targets)))
		return fsvd_fail_no_memory();
	if (fsvd_ids_find(ids->aliases, integer) != FSVD_NO_ID)
		return 0;
	ids->alias_targets[ids->aliases->count] = index;
	return append_id(ids->aliases, integer);
}

int fsvd_ids_intern(struct fsvd_ids *ids, const char *id, uint32_t *index)
{
	*index = fsvd_ids_find(ids, id);
	if (*index != FSVD_NO_ID)
		return 0;
	*index = ids->count;
	return append_id(ids, id) ?: add_alias(ids, id, *index);
}

int fsvd_ids_intern_all(struct fsvd_ids *ids, const char *text, size_t size)
{
	uint32_t index;
	int err = 0;

	for (size_t offset = 0; offset < size && !err; offset += strlen(text + offset) + 1)
		err = fsvd_ids_intern(ids, text + offset, &index);
	return err;
}

void fsvd_ids_free(struct fsvd_ids *ids)
{
	if (ids->aliases)
		fsvd_ids_free(ids->aliases);
	free(ids->aliases);
	free(ids->alias_targets);
	free(ids->text);
	free(ids->start);
	fsvd_unmap(ids->slots);
}
