// SPDX-License-Identifier: MIT
/*
 * Growing a segment while other processes use it.
 *
 * Every mapping already covers the segment's maximum size, so growing only extends the file.  The
 * holder of the header's lock takes three steps:
 *
 *   1. It allocates the space, and writes the file's new length to disk.
 *   2. It stores the new size as pending_size, and writes the header to disk.
 *   3. It stores the new size as size, which permits programs to use the memory.
 *
 * After a death or a power failure, the next holder of the lock finishes a growth whose
 * pending_size it finds.  So a size that any program has seen is never lost, and no size exceeds
 * the file's length.  selftests/model/segment_growth.pml models this protocol.
 */
#include "file.h"

#include <unistd.h>

/* Perform what remains of steps 2 and 3.  The caller holds the header's lock. */
int aqs_finish_growth(struct aqs_file *file)
{
	struct aqs_file_header *header = file->header;
	int rc;

	if (header->pending_size <= header->size)
		return 0;
	rc = aqs_flush_header(file);
	if (!rc)
		store_release(&header->size, header->pending_size);
	return rc;
}

static int grow_locked_file(struct aqs_file *file, size_t size)
{
	int rc = aqs_finish_growth(file);

	if (rc || size <= file->header->size)
		return rc;
	rc = aqs_allocate_file(file, aqs_get_file_length(file, file->header->size), size);
	if (!rc && fdatasync(file->fd))
		rc = errno;
	if (rc) {
		/* A failed allocation may have taken all of the file system's free space. */
		while (ftruncate(file->fd, aqs_get_file_length(file, file->header->size)) &&
		       errno == EINTR)
			;
		return rc;
	}
	store_release(&file->header->pending_size, size);
	return aqs_finish_growth(file);
}

static int open_mapped_file(const struct aqs_mapping *mapping, struct aqs_file *file)
{
	if (aqs_has_descriptor(mapping))
		return aqs_duplicate_descriptor(mapping->fd, &file->fd) ?: aqs_stat_file(file);
	return aqs_reopen_file(mapping, file) ? 0 : EBADF;
}

static int grow_mapped_file(struct aqs_mapping *mapping, size_t size)
{
	struct aqs_file file = {};
	int rc;

	if (size > mapping->max_size)
		return EOVERFLOW;
	if (size <= load_seq_cst(&aqs_get_mapped_header(mapping)->size))
		return 0;
	rc = open_mapped_file(mapping, &file) ?: aqs_map_header(&file);
	rc = rc ?: aqs_lock_header(file.header);
	if (!rc) {
		rc = grow_locked_file(&file, size);
		aqs_unlock_header(&file);
	}
	aqs_release_file(&file);
	return rc;
}

int aqs_grow_segment(void *mem, size_t size)
{
	struct aqs_caller_state caller_state = aqs_save_caller_state();
	struct aqs_mapping *mapping = aqs_find_mapping(mem);
	int rc = mapping ? grow_mapped_file(mapping, size) : EINVAL;

	aqs_restore_caller_state(caller_state);
	return rc;
}

int aqs_get_segment_size(void *mem, size_t *size, size_t *max_size)
{
	int saved_errno = errno;
	struct aqs_mapping *mapping = aqs_find_mapping(mem);
	uint64_t current_size;

	errno = saved_errno;
	if (!mapping)
		return EINVAL;
	current_size = load_seq_cst(&aqs_get_mapped_header(mapping)->size);
	if (size)
		*size = current_size < mapping->max_size ? current_size : mapping->max_size;
	if (max_size)
		*max_size = mapping->max_size;
	return 0;
}
