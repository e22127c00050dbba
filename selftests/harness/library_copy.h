/* SPDX-License-Identifier: GPL-2.0-only */
/* A second copy of libaqs in the test's process. */
#ifndef SELFTESTS_LIBRARY_COPY_H
#define SELFTESTS_LIBRARY_COPY_H

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "os.h"
#include "program.h"

/* Load the library's file again under another name, with its own variables. */
static inline void *load_library_copy(void)
{
	int copy = open(scratch_path, O_CREAT | O_WRONLY, 0700);
	Dl_info info;
	void *handle;

	MUST(dladdr(dlsym(RTLD_NEXT, "aqs_init"), &info));
	MUST(sendfile(copy, open(info.dli_fname, O_RDONLY), nullptr, INT_MAX) > 0 && !close(copy));
	handle = dlopen(scratch_path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
	MUST(handle && dlsym(handle, "aqs_init") != dlsym(RTLD_NEXT, "aqs_init"));
	return handle;
}

#define FROM_COPY(handle, name) ((typeof(&name))dlsym(handle, #name))

#endif
