/* SPDX-License-Identifier: GPL-2.0-only */
/* A temporary cgroup for a test.  It can be created only where os_is_test_vm() is true. */
#ifndef SELFTESTS_CGROUP_H
#define SELFTESTS_CGROUP_H

void cgroup_create(void);

/* Kill the processes that remain in the cgroup, and remove it. */
void cgroup_remove(void);

/* Move the calling process into the cgroup. */
void cgroup_enter(void);

/* Write @text to one of the cgroup's control files. */
void cgroup_write_file(const char *file, const char *text);

/* Return the number that follows @key in one of the cgroup's files, such as memory.stat. */
long cgroup_read_field(const char *file, const char *key);

/*
 * Return the bytes of unreclaimable slab memory that are charged to the cgroup.  The kernel's
 * figure can be several seconds old.
 */
long cgroup_get_slab_bytes(void);

/* Return the number of pinned user pages in the whole system. */
long count_pinned_pages(void);

#endif
