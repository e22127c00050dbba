/* SPDX-License-Identifier: MIT */
/*
 * The files of aqs_open().  A file consists of a header of HEADER_SIZE bytes, followed by the
 * program's memory.  Include this before any system header, so that off_t has 64 bits.
 */
#ifndef AQS_FILE_H
#define AQS_FILE_H

#undef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../core/thread.h"

#pragma GCC visibility push(hidden)

constexpr int OPEN_FLAGS = O_RDWR | O_CLOEXEC | O_NOCTTY;
constexpr size_t HEADER_SIZE = 4096;
constexpr size_t BOOT_ID_LENGTH = 36;

/**
 * struct aqs_file_header - the start of a file, which fits in one disk sector
 * @magic: the string "aqsfile"
 * @version: identifies the format of the header and the layout of every type of object
 * @ready: set once the initializer has succeeded
 * @size: the size of the program's memory, or 0 until the initialized memory is on disk
 * @lock: serializes all changes to the fields other than @magic and @version
 * @in_use: set while the memory may differ from its copy on disk
 * @needs_repair: set from the discovery of an unclean shutdown until aqs_recover_file() succeeds
 * @boot_id: the boot in which @in_use was set, or zeros if that is unknown
 * @needs_descriptor: set if the current users must each keep a descriptor of the file
 * @max_size: the limit to which @size can grow, or 0 if it is fixed
 * @pending_size: the target of the latest growth, for which the file's space is on disk, or 0
 *
 * Release 0.1.0 left every field after @lock zero.
 */
struct aqs_file_header {
	__aligned_u64 magic;
	__u32 version;
	__u32 ready;
	__aligned_u64 size;
	aqs_mutex_t lock;
	__u32 in_use;
	__u32 needs_repair;
	char boot_id[BOOT_ID_LENGTH];
	__u32 needs_descriptor;
	__aligned_u64 max_size;
	__aligned_u64 pending_size;
};

/**
 * struct aqs_file - an open file, for the duration of one call
 * @fd: its descriptor
 * @status: the result of fstat() when the call began
 * @length_unit: the file's length must be a multiple of this, which is 1 except on hugetlbfs
 * @header: a mapping of the header alone
 * @was_flushed: this call has written the header to disk while it held the header's lock
 */
struct aqs_file {
	int fd;
	struct stat status;
	size_t length_unit;
	struct aqs_file_header *header;
	bool was_flushed;
};

/**
 * struct aqs_mapping - the private record of a mapping, which directly precedes the mapped file
 * @path: the file's canonical path when it was opened, or "" if it had none
 * @device: the file's st_dev
 * @inode: the file's st_ino
 * @length: the number of bytes of the file that are mapped
 * @max_size: the number of bytes of the program's memory that @length has room for
 * @fd: a descriptor for growing the file or for keeping the user's lock, or -1 if none is needed
 * @is_fd_borrowed: @fd belongs to the program
 * @checksum: derived from the record's address and @length, or 0 until aqs_open() succeeds
 */
struct aqs_mapping {
	char path[PATH_MAX];
	uint64_t device;
	uint64_t inode;
	uint64_t length;
	uint64_t max_size;
	int32_t fd;
	uint32_t is_fd_borrowed;
	uint64_t checksum;
};

/* The public calls preserve errno and are not cancellation points. */
struct aqs_caller_state {
	int saved_errno;
	int cancel_state;
};

static inline struct aqs_caller_state aqs_save_caller_state(void)
{
	struct aqs_caller_state state = { .saved_errno = errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
	return state;
}

static inline void aqs_restore_caller_state(struct aqs_caller_state state)
{
	pthread_setcancelstate(state.cancel_state, nullptr);
	errno = state.saved_errno;
}

static inline size_t aqs_round_up(size_t value, size_t unit)
{
	return (value + unit - 1) / unit * unit;
}

/* Return the length that @file has if the program's memory is @size bytes. */
static inline size_t aqs_get_file_length(const struct aqs_file *file, size_t size)
{
	return aqs_round_up(HEADER_SIZE + size, file->length_unit);
}

static inline struct aqs_file_header *aqs_get_mapped_header(struct aqs_mapping *mapping)
{
	return (struct aqs_file_header *)(mapping + 1);
}

static inline void *aqs_get_mapped_memory(struct aqs_mapping *mapping)
{
	return (char *)aqs_get_mapped_header(mapping) + HEADER_SIZE;
}

/* header.c */
[[nodiscard]] int aqs_duplicate_descriptor(int fd, int *new_fd);
[[nodiscard]] int aqs_stat_file(struct aqs_file *file);
[[nodiscard]] int aqs_allocate_file(const struct aqs_file *file, size_t start, size_t size);
[[nodiscard]] int aqs_map_header(struct aqs_file *file);
[[nodiscard]] int aqs_create_or_map_header(struct aqs_file *file, size_t size);
void aqs_release_file(struct aqs_file *file);
[[nodiscard]] int aqs_lock_header(struct aqs_file_header *header);
[[nodiscard]] int aqs_flush_header(struct aqs_file *file);
void aqs_unlock_header(struct aqs_file *file);

/* mapping.c */
[[nodiscard]] int aqs_create_mapping(const struct aqs_file *file, const char *path, size_t size,
				     size_t max_size, struct aqs_mapping **mapping);
void aqs_publish_mapping(struct aqs_mapping *mapping);
struct aqs_mapping *aqs_find_mapping(void *mem);
bool aqs_has_descriptor(const struct aqs_mapping *mapping);
bool aqs_reopen_file(const struct aqs_mapping *mapping, struct aqs_file *file);
int aqs_destroy_mapping(struct aqs_mapping *mapping);

/* in_use.c */
[[nodiscard]] int aqs_mark_file_in_use(struct aqs_file *file, struct aqs_mapping *mapping);
void aqs_close_kept_descriptor(const struct aqs_mapping *mapping);
void aqs_mark_file_unused(struct aqs_file *file);

/* grow.c */
[[nodiscard]] int aqs_finish_growth(struct aqs_file *file);

#pragma GCC visibility pop

#endif /* AQS_FILE_H */
