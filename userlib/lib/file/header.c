// SPDX-License-Identifier: MIT
/*
 * Creating, validating and locking the header of a file.
 *
 * Concurrent openers create the header without a lock, which is safe because they all store the
 * same bytes and never shrink the file.  They store through a mapping, because hugetlbfs does not
 * support write().
 */
#include "file.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <linux/magic.h>

constexpr __u32 FORMAT_VERSION = 1;

static const union {
	char text[8];
	__u64 word;
} file_magic = { "aqsfile" };

static_assert(offsetof(struct aqs_file_header, in_use) == 40, "format 1 has 40 bytes of fields");

/* Store a close-on-exec duplicate of @fd in *@new_fd, or -1 after an error. */
int aqs_duplicate_descriptor(int fd, int *new_fd)
{
	*new_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return *new_fd < 0 ? errno : 0;
}

/* Fill in the status and length_unit of @file, whose fd is set. */
int aqs_stat_file(struct aqs_file *file)
{
	struct statfs filesystem;

	if (fstat(file->fd, &file->status) || fstatfs(file->fd, &filesystem))
		return errno;
	file->length_unit = (__u32)filesystem.f_type == HUGETLBFS_MAGIC ? filesystem.f_bsize : 1;
	return S_ISREG(file->status.st_mode) ? 0 : EINVAL;
}

/*
 * Allocate space from offset @start to the end of @size bytes of memory, so that a full file system
 * does not raise SIGBUS at a later access.  The range must not be in use, because libc writes zeros
 * to it if the file system cannot allocate.  Signals are blocked because tmpfs starts again after
 * each one.
 */
int aqs_allocate_file(const struct aqs_file *file, size_t start, size_t size)
{
	size_t end = aqs_get_file_length(file, size);
	sigset_t all_signals, saved_mask;
	int rc;

	/* On hugetlbfs, the last huge page may already contain the new memory. */
	if (start && start == end)
		return 0;
	sigfillset(&all_signals);
	pthread_sigmask(SIG_SETMASK, &all_signals, &saved_mask);
	do {
		rc = posix_fallocate(file->fd, start, end - start);
	} while (rc == EINTR);
	pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
	return rc;
}

/*
 * Test whether @file is new, or is what a power failure leaves of a creation whose header did not
 * reach the disk: only zeros, and the length of a header or of a file for @size bytes.
 */
static bool is_file_blank(const struct aqs_file *file, size_t size)
{
	static const char zeros[1024];
	uint64_t length = file->status.st_size;
	char buffer[sizeof(zeros)];
	ssize_t byte_count;

	if (length && length != aqs_get_file_length(file, 0) &&
	    length != aqs_get_file_length(file, size))
		return false;
	for (uint64_t offset = 0; offset < length; offset += byte_count) {
		byte_count = pread(file->fd, buffer, sizeof(buffer), offset);
		if (byte_count <= 0 || memcmp(buffer, zeros, byte_count) != 0)
			return false;
	}
	return true;
}

static int check_magic(const struct aqs_file *file)
{
	__u64 magic;
	ssize_t byte_count = pread(file->fd, &magic, sizeof(magic), 0);

	if (byte_count < 0)
		return errno;
	return byte_count == sizeof(magic) && magic == file_magic.word ? 0 : EINVAL;
}

static int check_version(const struct aqs_file *file)
{
	return load_seq_cst(&file->header->version) == FORMAT_VERSION ? 0 : EPROTO;
}

static int map_header_page(struct aqs_file *file)
{
	void *header = mmap(nullptr, aqs_get_file_length(file, 0), PROT_READ | PROT_WRITE,
			    MAP_SHARED, file->fd, 0);

	if (header == MAP_FAILED)
		return errno;
	file->header = header;
	return 0;
}

/* Map and validate the header that @file already has. */
int aqs_map_header(struct aqs_file *file)
{
	return check_magic(file) ?: map_header_page(file) ?: check_version(file);
}

/*
 * Map and validate the header of @file, after creating whatever part of it is missing.  If @size is
 * 0, the caller cannot initialize the file, so a blank one is left unchanged.
 */
int aqs_create_or_map_header(struct aqs_file *file, size_t size)
{
	bool is_blank = is_file_blank(file, size);
	int rc = is_blank ? 0 : check_magic(file);
	__u32 missing_version = 0;

	if (is_blank && !size)
		return ENODATA;
	if (!rc && (is_blank || file->status.st_size < (off_t)HEADER_SIZE))
		rc = aqs_allocate_file(file, 0, 0);
	rc = rc ?: map_header_page(file);
	if (rc)
		return rc;

	if (is_blank)
		store_release(&file->header->magic, file_magic.word);
	if (!load_seq_cst(&file->header->size))
		cmpxchg_seq_cst(&file->header->version, &missing_version, FORMAT_VERSION);
	return check_version(file);
}

/* Unmap the header of @file and close its descriptor, if it has them. */
void aqs_release_file(struct aqs_file *file)
{
	if (file->header)
		munmap(file->header, aqs_get_file_length(file, 0));
	if (file->fd >= 0)
		close(file->fd);
}

/*
 * The header is valid after each store to it, so the death of a holder needs no repair.  Returns
 * EDEADLK if the caller is inside a callback for the same file.
 */
int aqs_lock_header(struct aqs_file_header *header)
{
	int rc = aqs_mutex_holds(&header->lock) ? EDEADLK : aqs_mutex_lock(&header->lock);

	return rc == EOWNERDEAD ? aqs_mutex_consistent(&header->lock) : rc;
}

/* Write the header to disk.  The caller holds its lock. */
int aqs_flush_header(struct aqs_file *file)
{
	file->was_flushed = true;
	return msync(file->header, HEADER_SIZE, MS_SYNC) ? errno : 0;
}

/*
 * If the disk records the caller as the lock's owner, write the header again.  Otherwise, if the
 * file system failed and was mounted again, the lock would stay held for as long as the caller lived.
 */
void aqs_unlock_header(struct aqs_file *file)
{
	if (!aqs_mutex_unlock(&file->header->lock) && file->was_flushed)
		msync(file->header, HEADER_SIZE, MS_SYNC);
}
