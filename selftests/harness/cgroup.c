// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cgroup.h"
#include "os.h"

static char cgroup_directory[32] = "/sys/fs/cgroup/aqs-XXXXXX";

void cgroup_create(void)
{
	MUST(os_is_test_vm() && mkdtemp(cgroup_directory));
}

void cgroup_remove(void)
{
	cgroup_write_file("cgroup.kill", "1");
	MUST(WAIT_UNTIL(!rmdir(cgroup_directory)));
}

void cgroup_enter(void)
{
	cgroup_write_file("cgroup.procs", "0");
}

void cgroup_write_file(const char *file, const char *text)
{
	MUST(!os_write(text, "%s/%s", cgroup_directory, file));
}

static long read_field(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	char name[64];
	long value;

	MUST(file);
	do {
		MUST(fscanf(file, "%63s %ld", name, &value) == 2);
	} while (strcmp(name, key) != 0);
	fclose(file);
	return value;
}

long cgroup_read_field(const char *file, const char *key)
{
	char path[128];

	snprintf(path, sizeof(path), "%s/%s", cgroup_directory, file);
	return read_field(path, key);
}

long cgroup_get_slab_bytes(void)
{
	return cgroup_read_field("memory.stat", "slab_unreclaimable");
}

long count_pinned_pages(void)
{
	MUST(!os_write("1", "/proc/sys/vm/stat_refresh"));
	return read_field("/proc/vmstat", "nr_foll_pin_acquired") -
	       read_field("/proc/vmstat", "nr_foll_pin_released");
}
