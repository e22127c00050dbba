// SPDX-License-Identifier: GPL-2.0-only
/*
 * Poll descriptors.
 *
 * The kernel asks the module for a descriptor's state whenever a program polls it.  Here that state
 * has to be stored in advance: the descriptor is the read end of a pipe, which is not empty while
 * the predicate holds.  A request that wakes the file updates the pipe before it returns, and the
 * library sends such a request after an acquisition too; see aqs_refresh_pollers().
 *
 * The port keeps only the write end, so that it can tell when the program has closed every copy of
 * the read end.  The object may have been freed from then on.
 */
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "port.h"

/**
 * struct port_file - a poll descriptor
 * @file: the part that the module accesses
 * @operations: the module's methods
 * @table: its entry in the object's wait queue
 * @link: entry in the list of files
 * @write_fd: the write end of the pipe
 * @inode: the pipe's inode number, because the program may close @write_fd and reuse its number
 * @is_stale: the file has been woken since its pipe was updated
 */
struct port_file {
	struct file file;
	const struct file_operations *operations;
	poll_table table;
	struct list_head link;
	int write_fd;
	ino_t inode;
	bool is_stale;
};

/* This lock also serializes the updates of each pipe. */
static struct mutex files_lock;
static LIST_HEAD(files);

static int mark_file_stale(struct wait_queue_entry *entry, unsigned int mode, int flags, void *key)
{
	struct port_file *file = container_of(entry, struct port_file, table.entry);

	/* Pairs with the exchange in aqs_port_refresh_files(). */
	smp_store_release(&file->is_stale, true);
	get_current_request()->has_stale_files = true;
	return 0;
}

static bool has_write_end(const struct port_file *file)
{
	struct stat status;

	return !fstat(file->write_fd, &status) && S_ISFIFO(status.st_mode) &&
	       status.st_ino == file->inode;
}

static bool is_file_open(const struct port_file *file)
{
	return has_write_end(file) && !poll(&(struct pollfd){ .fd = file->write_fd }, 1, 0);
}

/*
 * Leaves one byte in the pipe if the file is ready, and otherwise none.  A new byte replaces the old
 * one, because edge-triggered epoll reports only writes.  Returns false and sets errno on failure.
 */
static bool update_pipe(struct port_file *file)
{
	bool had_byte, has_failed;
	char path[64], byte = 0;
	int read_fd;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", file->write_fd);
	read_fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (read_fd < 0)
		return false;
	had_byte = poll(&(struct pollfd){ .fd = read_fd, .events = POLLIN }, 1, 0) > 0;
	has_failed = (file->operations->poll(&file->file, &file->table) &&
		      write(file->write_fd, &byte, 1) < 0) ||
		     (had_byte && read(read_fd, &byte, 1) < 0);
	close(read_fd);
	return !has_failed;
}

static void release_file(struct port_file *file)
{
	list_del(&file->link);
	if (file->table.head)
		remove_wait_queue(file->table.head, &file->table.entry);
	file->operations->release(nullptr, &file->file);
	if (has_write_end(file))
		close(file->write_fd);
	kfree(file);
}

/* Updates the pipe of each file that has been woken.  The worker repeats an update that fails. */
void aqs_port_refresh_files(void)
{
	struct port_file *file;

	get_current_request()->has_stale_files = false;
	mutex_lock(&files_lock);
	list_for_each_entry(file, &files, link)
		if (xchg(&file->is_stale, false) && is_file_open(file) && !update_pipe(file))
			WRITE_ONCE(file->is_stale, true);
	mutex_unlock(&files_lock);
}

void aqs_port_release_closed_files(void)
{
	struct port_file *file, *next;

	mutex_lock(&files_lock);
	list_for_each_entry_safe(file, next, &files, link)
		if (!is_file_open(file))
			release_file(file);
	mutex_unlock(&files_lock);
}

/* After a fork, the parent goes on updating the pipes. */
void aqs_port_reset_files(void)
{
	while (!list_empty(&files))
		release_file(list_entry(files.next, struct port_file, link));
}

static int create_pipe(struct port_file *file, int flags)
{
	struct stat status;
	int fds[2], err;

	if (pipe2(fds, flags | O_NONBLOCK))
		return -errno;
	fstat(fds[1], &status);
	file->write_fd = fds[1];
	file->inode = status.st_ino;
	if (update_pipe(file))
		return fds[0];
	err = -errno;
	close(fds[0]);
	close(fds[1]);
	return err;
}

int aqs_port_open_file(const char *name, const struct file_operations *operations,
		       void *private_data, int flags)
{
	struct port_file *file = kzalloc(sizeof(*file), GFP_KERNEL);
	int ret;

	if (!file)
		return -ENOMEM;
	file->file.private_data = private_data;
	file->operations = operations;
	init_waitqueue_func_entry(&file->table.entry, mark_file_stale);

	/* A program that opens and closes descriptors quickly must not run out of them. */
	aqs_port_release_closed_files();
	mutex_lock(&files_lock);
	ret = create_pipe(file, flags);
	if (ret >= 0)
		list_add_tail(&file->link, &files);
	mutex_unlock(&files_lock);
	if (ret < 0)
		kfree(file);
	return ret;
}
