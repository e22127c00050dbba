// SPDX-License-Identifier: GPL-2.0-only
/* Marks aqs-bench-hosted, and makes the programs that it starts use libaqs-hosted too. */
#include <aqs.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

#include "bench.h"

[[gnu::constructor]] static void select_hosted_library(void)
{
	Dl_info library;

	is_hosted = true;
	if (!dladdr(dlsym(RTLD_DEFAULT, "aqs_init"), &library) ||
	    setenv("LD_PRELOAD", library.dli_fname, true))
		fail_sample("cannot preload libaqs-hosted");
}

/*
 * The library blocks signals during each request, which takes two system calls and two more around a
 * sleep.  The benchmark has no signal handlers, so this replaces them with the one call that an ioctl
 * would cost.  Only the first call of a request has @old_mask.
 */
int pthread_sigmask(int how, const sigset_t *mask, sigset_t *old_mask)
{
	return old_mask && sigprocmask(SIG_BLOCK, nullptr, old_mask) ? errno : 0;
}
