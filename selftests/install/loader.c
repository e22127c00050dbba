// SPDX-License-Identifier: GPL-2.0-only
/* loader [FILLER]... LIBAQS: load the fillers that fit, and then use the TLS of libaqs. */
#include <dlfcn.h>
#include <error.h>

int main(int argc, char **argv)
{
	void (*interrupt_self)(void);
	bool (*is_interrupted)(void);
	void *library = nullptr;

	for (int i = 1; i < argc; i++)
		library = dlopen(argv[i], RTLD_NOW);
	if (!library)
		error(1, 0, "%s", dlerror());
	interrupt_self = dlsym(library, "aqs_interrupt_self");
	is_interrupted = dlsym(library, "aqs_is_interrupted");
	if (!interrupt_self || !is_interrupted)
		error(1, 0, "the last library is not libaqs");
	interrupt_self();
	return !is_interrupted();
}
