// SPDX-License-Identifier: MIT
/* Serialisation and validation of the model file, whose layout is in model_file.h. */
#include <math.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "model_file.h"

enum direction {
	DIRECTION_READ,
	DIRECTION_WRITE,
};

struct stream {
	FILE *file;
	XXH3_state_t *hash;
	enum direction direction;
	bool ok;
};

static struct stream start_stream(FILE *file, enum direction direction)
{
	XXH3_state_t *hash = XXH3_createState();

	return (struct stream){ file, hash, direction, hash && XXH3_64bits_reset(hash) == XXH_OK };
}

/*
 * Read or write @data, so that one function describes the layout for both directions. After a
 * failure, later calls do nothing.
 */
static void transfer_bytes(struct stream *stream, void *data, size_t size)
{
	if (!stream->ok || !size)
		return;
	stream->ok = stream->direction == DIRECTION_WRITE ? fwrite(data, size, 1, stream->file) :
							    fread(data, size, 1, stream->file);
	if (stream->ok)
		XXH3_64bits_update(stream->hash, data, size);
}

static void transfer_body(struct stream *stream, const struct fsvd_header *header,
			  const struct funksvd_model *model, char *const ids[2])
{
	uint64_t expected, checksum;

	for_each_side(side) {
		transfer_bytes(stream, ids[side], header->id_bytes[side]);
		transfer_bytes(stream, model->biases[side], header->count[side] * sizeof(float));
		for (uint32_t i = 0; i < header->count[side]; i++)
			transfer_bytes(stream, fsvd_get_vector(model, side, i),
				       model->width * sizeof(float));
	}
	transfer_bytes(stream, model->first, (header->count[FUNKSVD_USERS] + 1) * sizeof(uint32_t));
	transfer_bytes(stream, model->rated, header->ratings * sizeof(uint32_t));

	expected = stream->ok ? XXH3_64bits_digest(stream->hash) : 0;
	checksum = expected;
	transfer_bytes(stream, &checksum, sizeof(checksum));
	stream->ok &= checksum == expected;
}

bool fsvd_model_write(const struct funksvd_model *model, FILE *file)
{
	const struct fsvd_ids *users = &model->ids[FUNKSVD_USERS],
			      *items = &model->ids[FUNKSVD_ITEMS];
	struct stream stream = start_stream(file, DIRECTION_WRITE);
	struct fsvd_header header = {
		.magic = FSVD_MAGIC,
		.format = FSVD_FORMAT,
		.ratings = model->first[users->count],
		.count = { users->count, items->count },
		.id_bytes = { users->text_size, items->text_size },
		.params = model->params,
	};

	transfer_bytes(&stream, &header, sizeof(header));
	transfer_body(&stream, &header, model, (char *[]){ users->text, items->text });
	XXH3_freeState(stream.hash);
	return stream.ok;
}

static int fail_corrupt(const char *reason)
{
	return fsvd_fail(EBADMSG, "the model is damaged: %s", reason);
}

static bool is_in_range(double value, double low, double high)
{
	return value >= low && value <= high;
}

static bool is_header_valid(const struct fsvd_header *header)
{
	const double max_value = 2 * FUNKSVD_MAX_MAGNITUDE, min_value = 1e-60;
	const struct fsvd_params *params = &header->params;

	for_each_side(side)
		if (!is_in_range(header->count[side], 1, FUNKSVD_MAX_IDS) ||
		    !is_in_range((double)header->id_bytes[side], header->count[side], 0x1p60) ||
		    !is_in_range(params->prior.variance[side], min_value, max_value))
			return false;
	return params->method <= FUNKSVD_FUNK &&
	       is_in_range(params->factors, 1, FUNKSVD_MAX_FACTORS) &&
	       is_in_range(params->min, -max_value, params->max) && params->max <= max_value &&
	       is_in_range(params->mean, -max_value, max_value) &&
	       is_in_range(params->scale, min_value, max_value) &&
	       fabs(params->mean / params->scale) < max_value &&
	       is_in_range(params->prior.noise, min_value, max_value) &&
	       is_in_range(params->prior.reg, FUNKSVD_AUTO, max_value);
}

static uint64_t compute_file_size(const struct fsvd_header *header, uint64_t width)
{
	uint64_t size = sizeof(*header) + sizeof(uint64_t);

	for_each_side(side)
		size += header->id_bytes[side] + header->count[side] * (1 + width) * sizeof(float);
	return size + (header->count[FUNKSVD_USERS] + 1ULL + header->ratings) * sizeof(uint32_t);
}

static int read_header(struct stream *stream, struct fsvd_header *header)
{
	transfer_bytes(stream, header, sizeof(*header));
	if (memcmp(header->magic, FSVD_MAGIC, sizeof(header->magic)))
		return fsvd_fail(EINVAL, "not a funksvd model");
	if (header->format > FSVD_FORMAT)
		return fsvd_fail(EPROTO, "the model has format %u, which needs a later funksvd",
				 header->format);
	if (!stream->ok)
		return fail_corrupt("it is truncated");
	return header->format && is_header_valid(header) ? 0 :
							   fail_corrupt("its header is not valid");
}

static bool are_rated_items_valid(const struct funksvd_model *model,
				  const struct fsvd_header *header)
{
	uint32_t users = header->count[FUNKSVD_USERS];
	bool valid = !model->first[0] && model->first[users] == header->ratings;

	for (uint32_t u = 0; u < users; u++)
		valid &= model->first[u] <= model->first[u + 1];
	for (uint32_t n = 0; n < header->ratings; n++)
		valid &= model->rated[n] < header->count[FUNKSVD_ITEMS];
	return valid;
}

static int read_body(struct stream *stream, const struct fsvd_header *header,
		     struct funksvd_model *model, char *const ids[2])
{
	model->first = fsvd_map(header->count[FUNKSVD_USERS] + 1, sizeof(uint32_t), FSVD_PRIVATE);
	model->rated = fsvd_map(header->ratings, sizeof(uint32_t), FSVD_PRIVATE);
	if (!ids[0] || !ids[1] || !model->first || !model->rated ||
	    fsvd_model_map(model, header->count, FSVD_PRIVATE))
		return fsvd_fail_no_memory();

	transfer_body(stream, header, model, ids);
	if (!stream->ok)
		return fail_corrupt(ferror(stream->file) ? strerror(errno) :
							   "its checksum is wrong");
	for_each_side(side) {
		int err = fsvd_ids_intern_all(&model->ids[side], ids[side], header->id_bytes[side]);

		if (err == ENOMEM)
			return err;
		if (err || model->ids[side].count != header->count[side])
			return fail_corrupt("its ids are not valid");
	}
	if (!are_rated_items_valid(model, header) || !fsvd_model_is_finite(model))
		return fail_corrupt("it has numbers out of range");
	return 0;
}

/* The file size is checked before any allocation, so a corrupt header cannot exhaust memory. */
static int read_model(struct stream *stream, uint64_t size, struct funksvd_model **model)
{
	struct fsvd_header header = { 0 };
	uint64_t expected;
	char *ids[2];
	int err;

	err = stream->ok ? read_header(stream, &header) : fsvd_fail_no_memory();
	if (err)
		return err;
	*model = fsvd_model_new(&header.params);
	if (!*model)
		return fsvd_fail_no_memory();
	expected = compute_file_size(&header, (*model)->width);
	if (size != expected)
		return fail_corrupt(size < expected ? "it is truncated" : "it is too long");

	for_each_side(side)
		ids[side] = fsvd_map(header.id_bytes[side] + 1, 1, FSVD_PRIVATE);
	err = read_body(stream, &header, *model, ids);
	for_each_side(side)
		fsvd_unmap(ids[side]);
	return err;
}

int funksvd_load(const char *path, struct funksvd_model **result)
{
	struct funksvd_model *model = nullptr;
	FILE *file = fopen(path, "re");
	struct stream stream;
	struct stat st;
	int err;

	if (!file)
		return fsvd_fail_path(path);
	stream = start_stream(file, DIRECTION_READ);
	if (fstat(fileno(file), &st) || !S_ISREG(st.st_mode))
		err = fsvd_fail(EINVAL, "not a regular file");
	else
		err = read_model(&stream, st.st_size, &model);
	XXH3_freeState(stream.hash);
	fclose(file);
	if (err) {
		funksvd_model_free(model);
		return fsvd_fail(err, "%s: %s", ESCAPED_PATH(path), funksvd_error());
	}
	*result = model;
	return 0;
}
