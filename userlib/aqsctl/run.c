// SPDX-License-Identifier: MIT
/* aqsctl run: executes a program with libaqs-pthread.so preloaded. */
#include <dlfcn.h>

#include "aqsctl.h"

/* These follow env(1), and differ from the statuses that most commands use. */
enum {
	EXIT_NOT_STARTED = 125,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

#define PRELOAD_FILE_NAME "libaqs-pthread.so"

/* Return the path of the preload, which is in the directory of the libaqs that aqsctl loaded. */
static char *find_preload(void)
{
	g_autofree char *directory = nullptr, *unresolved_path = nullptr;
	Dl_info library;
	char *path;

	if (!dladdr(dlsym(RTLD_NEXT, "aqs_init"), &library))
		exit_with_error(EXIT_NOT_STARTED, "cannot find libaqs");
	directory = g_path_get_dirname(library.dli_fname);
	unresolved_path = g_build_filename(directory, PRELOAD_FILE_NAME, nullptr);
	path = realpath(unresolved_path, nullptr);
	if (!path || access(path, R_OK))
		exit_with_error(EXIT_NOT_STARTED, "cannot read %s: %m", unresolved_path);
	if (strpbrk(path, " :"))
		exit_with_error(EXIT_NOT_STARTED,
				"cannot preload %s: its path has a space or a colon", path);
	return path;
}

int run_exec_command(const struct options *options)
{
	const char *inherited_list = getenv("LD_PRELOAD");
	g_autofree char *preload_path = nullptr, *preload_list = nullptr;
	int err;

	require_device(EXIT_NOT_STARTED);
	preload_path = find_preload();
	/* Append the library, because a sanitizer's runtime must be first in LD_PRELOAD. */
	preload_list = inherited_list && *inherited_list ?
			       g_strjoin(":", inherited_list, preload_path, nullptr) :
			       g_strdup(preload_path);
	if (!setenv("LD_PRELOAD", preload_list, true) &&
	    !(options->on_death && setenv("AQS_ON_DEATH", options->on_death, true)))
		execvp(options->command[0], options->command);
	err = errno;
	exit_with_error(err == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE, "cannot run %s: %s",
			escape_text(options->command[0]), strerror(err));
}
