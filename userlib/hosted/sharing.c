// SPDX-License-Identifier: GPL-2.0-only
/*
 * Detecting that two processes use one object.
 *
 * The wait queues and the thread ids of this library belong to one process.  Acquiring and releasing
 * without a request is still correct between processes, so it is enough to check each request: it
 * fails with EXDEV if another process has the page of its object in its page tables.  A sleeping
 * request repeats the check at intervals, because the other process may arrive later.
 *
 * That protects against another hosted process, which makes the same check.  A process that uses the
 * kernel module does not.  So while the module is loaded, a request on any shared mapping fails, and
 * the ids that this process stores in objects have a tag that makes the module refuse them.
 */
#include <dirent.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "maps.h"
#include "port.h"

/* The bits of an entry of /proc/PID/pagemap that an unprivileged process may read. */
constexpr u64 PAGE_IS_EXCLUSIVE = BIT_ULL(56);
constexpr u64 PAGE_IS_FILE = BIT_ULL(61);

/* How long a page that was found to be private is assumed to remain so. */
constexpr s64 PRIVATE_CACHE_NS = 10 * NSEC_PER_MSEC;
constexpr unsigned int PRIVATE_CACHE_BITS = 9;

/* Each entry combines the number of a private page with the time of its check. */
static u64 private_pages[1 << PRIVATE_CACHE_BITS];

static bool is_module_loaded;

[[gnu::constructor(101)]] static void detect_module(void)
{
	int saved_errno = errno;

	is_module_loaded = !access("/sys/module/aqs", F_OK);
	errno = saved_errno;
}

bool aqs_port_is_module_loaded(void)
{
	return is_module_loaded;
}

/* A release cannot return its error, so the first one is also printed.  Returns -EXDEV. */
int aqs_port_report_sharing(const char *reason)
{
	static const char prefix[] = "libaqs-hosted: ";
	static const char suffix[] = "; link with libaqs to share objects between processes\n";
	static pid_t reporting_pid;
	const struct iovec parts[] = {
		{ (void *)prefix, sizeof(prefix) - 1 },
		{ (void *)reason, strlen(reason) },
		{ (void *)suffix, sizeof(suffix) - 1 },
	};
	pid_t pid = getpid();
	[[maybe_unused]] ssize_t length;

	if (xchg(&reporting_pid, pid) != pid)
		length = writev(STDERR_FILENO, parts, ARRAY_SIZE(parts));
	return -EXDEV;
}

/* Returns 0 if the entry cannot be read. */
static u64 read_pagemap_entry(u64 page_number)
{
	int fd = open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
	ssize_t length;
	u64 entry;

	length = pread64(fd, &entry, sizeof(entry), page_number * sizeof(entry));
	close(fd);
	return length == sizeof(entry) ? entry : 0;
}

static unsigned int count_mapping_processes(const struct file_location *location)
{
	int fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	alignas(struct dirent64) char buffer[512];
	unsigned int count = 0;
	ssize_t length;

	while ((length = getdents64(fd, buffer, sizeof(buffer))) > 0) {
		const struct dirent64 *entry;

		for (ssize_t offset = 0; offset < length; offset += entry->d_reclen) {
			entry = (const struct dirent64 *)(buffer + offset);
			if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
				count += aqs_port_count_mappings(entry->d_name, location) > 0;
		}
	}
	close(fd);
	return count;
}

/* The page at @address is in more than one page table entry, or the module is loaded. */
static int check_file_page(u64 address)
{
	struct file_location location;

	if (!aqs_port_locate_shared(address, &location))
		return 0;
	if (is_module_loaded)
		return aqs_port_report_sharing(
			"an object is in a shared mapping, and the aqs kernel module is loaded");
	/* If this process maps the page twice, both entries may be its own. */
	if (aqs_port_count_mappings("thread-self", &location) > 1 &&
	    count_mapping_processes(&location) < 2)
		return 0;
	return aqs_port_report_sharing("another process uses the memory of an object");
}

/* Returns 0, or -EXDEV if another process can be using the object at @address. */
int aqs_port_check_sharing(u64 address)
{
	u64 page_number = address / getpagesize();
	u64 *cache_slot = &private_pages[hash_64(page_number, PRIVATE_CACHE_BITS)];
	u64 cache_entry = page_number + ((u64)(ktime_get() / PRIVATE_CACHE_NS) << 44);
	u64 entry;

	if (READ_ONCE(*cache_slot) == cache_entry)
		return 0;

	entry = read_pagemap_entry(page_number);
	if (!(entry & PAGE_IS_FILE)) {
		WRITE_ONCE(*cache_slot, cache_entry);
		return 0;
	}
	get_current_request()->shared_address = address;
	return is_module_loaded || !(entry & PAGE_IS_EXCLUSIVE) ? check_file_page(address) : 0;
}
