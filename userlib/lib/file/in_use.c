// SPDX-License-Identifier: MIT
/*
 * Detecting that a file was in use when the machine went down.
 *
 * The header's in_use flag is on disk before any process gets the memory, and is cleared only when
 * no process has the memory and all of it is on disk.  A flag from another boot therefore means
 * that the disk may have a mixture of old and new pages.  selftests/model/file_in_use.pml models
 * this protocol.
 *
 * The kernel counts the users: each holds a read lock on the file's first byte.  That lock belongs
 * to the open file description, which the mapping references.  So it needs no descriptor, is
 * inherited by fork(), and ends with the last copy of the mapping, however the process ends.
 *
 * On a stacked file system such as overlayfs, the mapping references the backing file instead.  The
 * first user tests for that, and every user then keeps a descriptor until aqs_close().
 */
#include "file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Returns false if another open file description locks the first byte, or if that is unknown. */
static bool is_first_byte_unlocked(const struct aqs_file *file)
{
	struct flock lock = { .l_type = F_WRLCK, .l_len = 1 };

	return !fcntl(file->fd, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK;
}

/*
 * Returns true if a lock is certainly that of another aqs_open(), and not of some other program.
 * Users that were given one descriptor share its open file description, whose own lock
 * F_OFD_GETLK would not report.
 */
static bool has_other_user(const struct aqs_file *file)
{
	struct flock lock = { .l_type = F_WRLCK, .l_len = 1 };

	return !fcntl(file->fd, F_GETLK, &lock) && lock.l_type == F_RDLCK && lock.l_len == 1;
}

static int register_user(const struct aqs_file *file)
{
	struct flock lock = { .l_type = F_RDLCK, .l_len = 1 };

	return fcntl(file->fd, F_OFD_SETLK, &lock) ? errno : 0;
}

static bool read_boot_id(char boot_id[static BOOT_ID_LENGTH])
{
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	ssize_t byte_count;

	if (fd < 0)
		return false;
	byte_count = read(fd, boot_id, BOOT_ID_LENGTH);
	close(fd);
	return byte_count == BOOT_ID_LENGTH;
}

/* An unknown boot id counts as another boot, because an unnecessary repair loses nothing. */
static int record_boot(struct aqs_file *file)
{
	struct aqs_file_header *header = file->header;
	char boot_id[BOOT_ID_LENGTH] = {};
	bool is_same_boot = read_boot_id(boot_id) &&
			    memcmp(boot_id, header->boot_id, sizeof(boot_id)) == 0;

	/* The order of the stores preserves the evidence if this thread is killed between them. */
	if (header->in_use && !is_same_boot)
		store_relaxed(&header->needs_repair, 1);
	compiler_barrier();
	memcpy(header->boot_id, boot_id, sizeof(boot_id));
	store_release(&header->in_use, 1);
	return aqs_flush_header(file);
}

/*
 * Test whether the lock of a second open file description outlasts its descriptor while it is
 * mapped.  Returns false if that is unknown, as it is when the first byte already has a lock.
 */
static bool does_mapping_keep_lock(const struct aqs_file *file, const struct aqs_mapping *mapping)
{
	struct aqs_file probe = { .fd = -1 };
	bool is_kept = false;

	if (is_first_byte_unlocked(file) && aqs_reopen_file(mapping, &probe) &&
	    !aqs_map_header(&probe) && !register_user(&probe)) {
		close(probe.fd);
		probe.fd = -1;
		is_kept = has_other_user(file);
	}
	aqs_release_file(&probe);
	return is_kept;
}

static int prepare_first_use(struct aqs_file *file, const struct aqs_mapping *mapping)
{
	int rc = record_boot(file);

	if (rc)
		return rc;
	/* If this thread is killed during the test, the next opener may take its lock for a user's. */
	store_relaxed(&file->header->needs_descriptor, 1);
	if (does_mapping_keep_lock(file, mapping))
		store_relaxed(&file->header->needs_descriptor, 0);
	return 0;
}

/*
 * The program may close a kept descriptor and reuse its number, even for the same file.  The file
 * offset, which is otherwise unused, therefore identifies the descriptor of @mapping.  It is below
 * 2 GiB, which every file system accepts.
 */
static off_t get_identifying_offset(const struct aqs_mapping *mapping)
{
	return (to_address(mapping) / HEADER_SIZE & INT32_MAX) | 1 << 30;
}

static int keep_descriptor(const struct aqs_file *file, struct aqs_mapping *mapping)
{
	if (lseek(file->fd, get_identifying_offset(mapping), SEEK_SET) < 0)
		return errno;
	return aqs_duplicate_descriptor(file->fd, &mapping->fd);
}

void aqs_close_kept_descriptor(const struct aqs_mapping *mapping)
{
	if (!mapping->is_fd_borrowed && aqs_has_descriptor(mapping) &&
	    lseek(mapping->fd, 0, SEEK_CUR) == get_identifying_offset(mapping))
		close(mapping->fd);
}

/*
 * Make the header durable and register @mapping as a user.  The caller holds the header's lock.
 * Registration follows the flush, so another user proves that the header is already on disk.
 */
int aqs_mark_file_in_use(struct aqs_file *file, struct aqs_mapping *mapping)
{
	int rc = file->header->in_use && has_other_user(file) ? 0 :
								prepare_first_use(file, mapping);

	rc = rc ?: register_user(file);
	if (rc || mapping->is_fd_borrowed)
		return rc;
	if (file->header->needs_descriptor || file->header->size < mapping->max_size)
		return keep_descriptor(file, mapping);
	return 0;
}

/*
 * Write @file to disk and clear its in_use flag, if it has no user.  After any error the flag stays
 * set.  The first test only avoids waiting for the lock.
 */
void aqs_mark_file_unused(struct aqs_file *file)
{
	if (!is_first_byte_unlocked(file) || aqs_map_header(file) || aqs_lock_header(file->header))
		return;
	if (is_first_byte_unlocked(file) && !fdatasync(file->fd)) {
		store_relaxed(&file->header->in_use, 0);
		file->was_flushed = true;
	}
	/* This also writes the cleared flag to disk. */
	aqs_unlock_header(file);
}
