/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_MAPPING_LOAD_H
#define SELFTESTS_MAPPING_LOAD_H

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "os.h"

/*
 * Keep the address space's lock busy with large mprotect() calls that are @pause_ns apart, until
 * *@stop is set. Increments *@change_count after each call, and returns 0.
 */
static inline int protect_repeatedly(atomic_int *change_count, const atomic_bool *stop,
				     int pause_ns)
{
	constexpr size_t size = 16 << 20;
	char *memory = os_map(size, false);

	MUST(!madvise(memory, size, MADV_NOHUGEPAGE) || errno == EINVAL);
	memset(memory, 1, size);
	for (; !*stop; ++*change_count) {
		MUST(!mprotect(memory, size, PROT_READ | (*change_count % 2 ? PROT_WRITE : 0)));
		if (pause_ns)
			os_sleep_ns(pause_ns);
	}
	return 0;
}

#endif
