/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading a process's mappings from /proc, with async-signal-safe calls. */
#ifndef AQS_HOSTED_MAPS_H
#define AQS_HOSTED_MAPS_H

#include "kernel.h"

/* The location of a byte in a file.  Anonymous shared memory is also a file. */
struct file_location {
	u64 device;
	u64 inode;
	u64 offset;
};

/* Returns whether @address is in a shared mapping, and if so stores its @location. */
bool aqs_port_locate_shared(u64 address, struct file_location *location);

/* Returns how many shared mappings of @location the process has whose /proc entry is @name. */
unsigned int aqs_port_count_mappings(const char *name, const struct file_location *location);

#endif /* AQS_HOSTED_MAPS_H */
