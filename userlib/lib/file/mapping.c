// SPDX-License-Identifier: MIT
/*
 * Mapping a file behind a private record that describes the mapping.
 *
 * Other processes can change the file but not the record.  The record is found from the address of
 * the memory alone, so it also serves a child of fork() and a second copy of the library.
 */
#include "file.h"

#include <stdlib.h>
#include <unistd.h>

#include <linux/mman.h>

constexpr uint64_t CHECKSUM_SEED = 0x6171732d6d617031;
/* A mapping can use transparent huge pages only if it is aligned to their size. */
constexpr size_t TRANSPARENT_HUGE_PAGE_SIZE = 2 << 20;

/* Return the length of the private pages that precede a mapped file. */
static size_t get_prefix_length(void)
{
	return aqs_round_up(sizeof(struct aqs_mapping), getpagesize());
}

static uint64_t compute_checksum(const struct aqs_mapping *mapping)
{
	return CHECKSUM_SEED ^ to_address(mapping) ^ mapping->length;
}

static size_t choose_alignment(const struct aqs_file *file, size_t length)
{
	if (file->length_unit > 1)
		return file->length_unit;
	return length < TRANSPARENT_HUGE_PAGE_SIZE ? (size_t)getpagesize() :
						     TRANSPARENT_HUGE_PAGE_SIZE;
}

/* Find an aligned address that has @length free bytes after it and a free prefix before it. */
static char *find_free_range(size_t length, size_t alignment)
{
	size_t total_length = get_prefix_length() + alignment - getpagesize() + length;
	char *range = mmap(nullptr, total_length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (range == MAP_FAILED)
		return nullptr;
	munmap(range, total_length);
	return (char *)aqs_round_up((uintptr_t)range + get_prefix_length(), alignment);
}

/*
 * Returns EEXIST if another thread has mapped part of the range.  MAP_FIXED over a reservation
 * would avoid that, but when it fails it may leave a gap, which the caller could not safely unmap.
 */
static int map_at_address(char *address, size_t length, int flags, int fd)
{
	void *result = mmap(address, length, PROT_READ | PROT_WRITE, flags | MAP_FIXED_NOREPLACE,
			    fd, 0);

	if (result == address)
		return 0;
	if (result == MAP_FAILED)
		return errno;
	/* An emulator that ignores MAP_FIXED_NOREPLACE treats @address as a hint. */
	munmap(result, length);
	return EEXIST;
}

static int map_prefix_and_file(char *address, size_t length, int flags, int fd)
{
	size_t prefix_length = get_prefix_length();
	int rc = map_at_address(address - prefix_length, prefix_length, MAP_PRIVATE | MAP_ANONYMOUS,
				-1);

	if (rc)
		return rc;
	rc = map_at_address(address, length, flags, fd);
	if (rc)
		munmap(address - prefix_length, prefix_length);
	return rc;
}

/*
 * Map the header and @max_size bytes of memory of @file, which was opened as @path.  Only @size
 * bytes exist yet, and MAP_NORESERVE keeps hugetlbfs from reserving pages for the rest.
 */
int aqs_create_mapping(const struct aqs_file *file, const char *path, size_t size, size_t max_size,
		       struct aqs_mapping **mapping)
{
	int flags = MAP_SHARED | (size < max_size ? MAP_NORESERVE : 0);
	size_t length = aqs_get_file_length(file, max_size);
	struct aqs_mapping *record;
	char *address;
	int rc;

	do {
		address = find_free_range(length, choose_alignment(file, length));
		rc = address ? map_prefix_and_file(address, length, flags, file->fd) : ENOMEM;
	} while (rc == EEXIST);
	if (rc)
		return rc;

	record = (struct aqs_mapping *)address - 1;
	if (!realpath(path, record->path))
		record->path[0] = '\0';
	record->device = file->status.st_dev;
	record->inode = file->status.st_ino;
	record->length = length;
	record->max_size = max_size;
	record->fd = -1;
	*mapping = record;
	return 0;
}

/* Make aqs_find_mapping() recognize @mapping. */
void aqs_publish_mapping(struct aqs_mapping *mapping)
{
	mapping->checksum = compute_checksum(mapping);
}

/* Return the record of the mapping whose memory starts at @mem, or null if there is none. */
struct aqs_mapping *aqs_find_mapping(void *mem)
{
	uintptr_t header_address = (uintptr_t)mem - HEADER_SIZE;
	struct aqs_mapping *mapping = (struct aqs_mapping *)header_address - 1;
	size_t page_size = getpagesize();

	/* MADV_POPULATE_READ fails if the range is unaligned, or if reading it would raise a signal. */
	if (!mem || madvise((void *)(header_address - page_size), page_size, MADV_POPULATE_READ))
		return nullptr;
	return mapping->checksum == compute_checksum(mapping) ? mapping : nullptr;
}

static bool is_mapped_file(const struct aqs_mapping *mapping, const struct stat *status)
{
	return status->st_dev == mapping->device && status->st_ino == mapping->inode;
}

/* Returns whether the descriptor of @mapping refers to its file.  The program may have closed it. */
bool aqs_has_descriptor(const struct aqs_mapping *mapping)
{
	struct stat status;

	return mapping->fd >= 0 && !fstat(mapping->fd, &status) && is_mapped_file(mapping, &status);
}

/* Open the file of @mapping again.  Returns false if its path no longer leads to it. */
bool aqs_reopen_file(const struct aqs_mapping *mapping, struct aqs_file *file)
{
	file->fd = open(mapping->path, OPEN_FLAGS | O_NOFOLLOW | O_NONBLOCK);
	return file->fd >= 0 && !aqs_stat_file(file) && is_mapped_file(mapping, &file->status);
}

int aqs_destroy_mapping(struct aqs_mapping *mapping)
{
	size_t prefix_length = get_prefix_length();
	char *prefix = (char *)aqs_get_mapped_header(mapping) - prefix_length;

	return munmap(prefix, prefix_length + mapping->length) ? errno : 0;
}
