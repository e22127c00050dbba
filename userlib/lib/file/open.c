// SPDX-License-Identifier: MIT
/*
 * aqs_open(), aqs_open_segment(), aqs_recover_file() and aqs_close().
 *
 * The holder of the header's lock initializes a file in three steps, each of which is on disk
 * before the next begins: the header, the memory, and the header's size field.  Until that field is
 * set, the next opener starts again, whether the creator failed, died or lost power.
 */
#include "file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../core/callback.h"

constexpr uint64_t MAX_SEGMENT_SIZE = PTRDIFF_MAX - HEADER_SIZE;

/* The state of one call that runs @callback under the header's lock. */
struct file_call {
	int (*callback)(void *mem, void *arg);
	void *arg;
	struct aqs_caller_state caller_state;
	struct aqs_file file;
	struct aqs_mapping *mapping;
};

/*
 * If the callback forks and the child returns from it, the result in the child is EPERM, because
 * the lock is still the parent's.
 */
static int run_callback(void *context)
{
	const struct file_call *call = context;
	int rc = call->callback(aqs_get_mapped_memory(call->mapping), call->arg);

	return aqs_mutex_holds(&aqs_get_mapped_header(call->mapping)->lock) ? rc : EPERM;
}

/*
 * Under fs.protected_regular, O_CREAT fails with EACCES on another user's file in a sticky
 * directory.  So it is used only for a missing file, which another user may yet create first.
 */
static int open_or_create_file(const char *path, mode_t mode, int *fd)
{
	*fd = open(path, OPEN_FLAGS);
	if (*fd < 0 && errno == ENOENT) {
		*fd = open(path, OPEN_FLAGS | O_CREAT, mode);
		if (*fd < 0 && errno == EACCES) {
			*fd = open(path, OPEN_FLAGS);
			return *fd < 0 ? EACCES : 0;
		}
	}
	return *fd < 0 ? errno : 0;
}

/* Make the file's name durable, unless its directory is unreadable or does not support fsync(). */
static int flush_directory(const struct aqs_mapping *mapping)
{
	const char *last_slash = strrchr(mapping->path, '/');
	char directory[sizeof(mapping->path)] = {};
	int fd, rc;

	if (!last_slash)
		return 0;
	memcpy(directory, mapping->path, last_slash + 1 - mapping->path);
	fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	rc = fsync(fd) && errno != EINVAL ? errno : 0;
	close(fd);
	return rc;
}

/*
 * Reduce @file to its header, unless the caller is a child that was forked inside the initializer.
 * On hugetlbfs the header's page also contains part of the memory.
 */
static int discard_contents(const struct aqs_file *file)
{
	size_t length = aqs_get_file_length(file, 0);

	if (!aqs_mutex_holds(&file->header->lock))
		return EPERM;
	store_release(&file->header->size, 0);
	store_release(&file->header->ready, 0);
	memset((char *)file->header + HEADER_SIZE, 0, length - HEADER_SIZE);
	return ftruncate(file->fd, length) ? errno : 0;
}

/* Release what @call has acquired, which includes its mapping if that is still set. */
static void end_open_call(struct file_call *call)
{
	if (call->mapping)
		aqs_destroy_mapping(call->mapping);
	aqs_release_file(&call->file);
	aqs_restore_caller_state(call->caller_state);
}

static void abort_initialization(void *context, bool is_thread_exiting)
{
	struct file_call *call = context;

	discard_contents(&call->file);
	aqs_unlock_header(&call->file);
	end_open_call(call);
}

static int initialize_contents(struct file_call *call, size_t size)
{
	struct aqs_file *file = &call->file;
	int rc = aqs_allocate_file(file, aqs_get_file_length(file, 0), size);

	if (!rc && call->callback)
		rc = aqs_call_with_cleanup(run_callback, abort_initialization, call);
	if (rc)
		return rc;

	store_relaxed(&file->header->max_size,
		      size < call->mapping->max_size ? call->mapping->max_size : 0);
	store_release(&file->header->ready, 1);
	rc = fdatasync(file->fd) ? errno : flush_directory(call->mapping);
	if (rc)
		return rc;
	store_release(&file->header->size, size);
	return aqs_mark_file_in_use(file, call->mapping);
}

static int create_mapping(struct file_call *call, const struct aqs_segment_options *options,
			  size_t size, size_t max_size)
{
	char fd_path[sizeof("/proc/thread-self/fd/-2147483648")];
	int rc;

	if (options->path)
		return aqs_create_mapping(&call->file, options->path, size, max_size,
					  &call->mapping);
	snprintf(fd_path, sizeof(fd_path), "/proc/thread-self/fd/%d", call->file.fd);
	rc = aqs_create_mapping(&call->file, fd_path, size, max_size, &call->mapping);
	if (rc)
		return rc;
	call->mapping->fd = options->fd;
	call->mapping->is_fd_borrowed = true;
	return 0;
}

static int map_new_contents(struct file_call *call, const struct aqs_segment_options *options)
{
	int rc;

	if (!options->size)
		return ENODATA;
	rc = discard_contents(&call->file) ?: aqs_flush_header(&call->file);
	rc = rc ?: create_mapping(call, options, options->size, options->max_size ?: options->size);
	rc = rc ?: initialize_contents(call, options->size);
	if (rc)
		discard_contents(&call->file);
	return rc;
}

static int map_existing_contents(struct file_call *call, const struct aqs_segment_options *options)
{
	size_t expected_max_size = options->max_size ?: options->size;
	struct aqs_file *file = &call->file;
	uint64_t size, max_size;
	struct stat status;
	int rc;

	/*
	 * Release 0.1.0 set the size, flushed the file, and then set the ready flag without flushing
	 * it.  A size without the flag is thus either data that was in use at a power failure, or an
	 * initialization that was only partly flushed.  Only the user can tell which.
	 */
	if (!file->header->ready)
		return EUCLEAN;
	rc = fstat(file->fd, &status) ? errno : aqs_finish_growth(file);
	if (rc)
		return rc;

	size = load_relaxed(&file->header->size);
	max_size = load_relaxed(&file->header->max_size) ?: size;
	if ((expected_max_size && max_size != expected_max_size) || size < options->size ||
	    size > max_size)
		return EINVAL;
	if (max_size > MAX_SEGMENT_SIZE)
		return EOVERFLOW;
	if ((uint64_t)status.st_size < HEADER_SIZE + size)
		return EINVAL;
	return create_mapping(call, options, size, max_size) ?:
		       aqs_mark_file_in_use(file, call->mapping);
}

static int map_contents(struct file_call *call, const struct aqs_segment_options *options,
			void **mem)
{
	int rc = aqs_lock_header(call->file.header);

	if (rc)
		return rc;
	rc = call->file.header->size ? map_existing_contents(call, options) :
				       map_new_contents(call, options);
	aqs_unlock_header(&call->file);
	if (rc)
		return rc;

	aqs_publish_mapping(call->mapping);
	*mem = aqs_get_mapped_memory(call->mapping);
	call->mapping = nullptr;
	return 0;
}

static int open_file(const struct aqs_segment_options *options, int *fd)
{
	if (!options->path)
		return aqs_duplicate_descriptor(options->fd, fd);
	if (options->size)
		return open_or_create_file(options->path, options->mode, fd);
	*fd = open(options->path, OPEN_FLAGS);
	return *fd < 0 ? errno : 0;
}

int aqs_open_segment(const struct aqs_segment_options *options, void **mem)
{
	struct file_call call = {};
	int rc;

	if (!options || !mem || (options->max_size && options->max_size < options->size))
		return EINVAL;
	if (options->size > MAX_SEGMENT_SIZE || options->max_size > MAX_SEGMENT_SIZE)
		return EOVERFLOW;
	rc = aqs_ensure_attached();
	if (rc)
		return rc;

	call.callback = options->init;
	call.arg = options->arg;
	call.caller_state = aqs_save_caller_state();
	rc = open_file(options, &call.file.fd) ?: aqs_stat_file(&call.file);
	rc = rc ?: aqs_create_or_map_header(&call.file, options->size);
	rc = rc ?: map_contents(&call, options, mem);
	end_open_call(&call);
	return rc;
}

int aqs_open(const char *path, mode_t mode, size_t size, int (*init)(void *mem, void *arg),
	     void *arg, void **mem)
{
	const struct aqs_segment_options options = { .path = path,
						     .mode = mode,
						     .size = size,
						     .init = init,
						     .arg = arg };

	return path && size ? aqs_open_segment(&options, mem) : EINVAL;
}

static void abort_repair(void *context, bool is_thread_exiting)
{
	const struct file_call *call = context;

	aqs_mutex_unlock(&aqs_get_mapped_header(call->mapping)->lock);
	aqs_restore_caller_state(call->caller_state);
}

/* The cleared flag needs no flush: in_use is set on disk, so a power failure would set it again. */
static int repair_contents(struct file_call *call)
{
	struct aqs_file_header *header = aqs_get_mapped_header(call->mapping);
	int rc;

	if (!load_seq_cst(&header->needs_repair))
		return 0;
	rc = aqs_lock_header(header);
	if (rc)
		return rc;
	if (header->needs_repair) {
		rc = aqs_call_with_cleanup(run_callback, abort_repair, call);
		if (!rc)
			store_release(&header->needs_repair, 0);
	}
	aqs_mutex_unlock(&header->lock);
	return rc;
}

int aqs_recover_file(void *mem, int (*repair)(void *mem, void *arg), void *arg)
{
	struct file_call call = { .callback = repair, .arg = arg };
	int rc;

	call.caller_state = aqs_save_caller_state();
	call.mapping = aqs_find_mapping(mem);
	rc = call.mapping && repair ? repair_contents(&call) : EINVAL;
	aqs_restore_caller_state(call.caller_state);
	return rc;
}

static int close_mapping(struct aqs_mapping *mapping)
{
	struct aqs_file file = {};
	bool is_reopened = aqs_reopen_file(mapping, &file);
	int rc;

	aqs_close_kept_descriptor(mapping);
	rc = aqs_destroy_mapping(mapping);
	if (!rc && is_reopened)
		aqs_mark_file_unused(&file);
	aqs_release_file(&file);
	return rc;
}

int aqs_close(void *mem)
{
	struct aqs_caller_state caller_state = aqs_save_caller_state();
	struct aqs_mapping *mapping = aqs_find_mapping(mem);
	int rc = mapping ? close_mapping(mapping) : EINVAL;

	aqs_restore_caller_state(caller_state);
	return rc;
}
