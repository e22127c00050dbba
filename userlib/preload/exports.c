// SPDX-License-Identifier: MIT
/*
 * The preload's symbols and its constructor.
 *
 * The implementations take glibc's position, below every other library that wraps these functions,
 * whatever the order of LD_PRELOAD.  Each exported function therefore calls the next definition of
 * its name.  That is either a wrapper, such as ThreadSanitizer's, or libc's redirected symbol.
 */
#include <dlfcn.h>

#include "preload.h"

#define EXPORTED(symbol) __asm__(symbol) __attribute__((visibility("default")))

/* Every function has at most four arguments and one result, which are all passed in registers. */
typedef long generic_function_t(long a, long b, long c, long d);

#define DEFINE_EXPORT(name)                                             \
	static void *next_##name = preload_##name;                      \
	generic_function_t forward_##name EXPORTED(#name);              \
	long forward_##name(long a, long b, long c, long d)             \
	{                                                               \
		return ((generic_function_t *)next_##name)(a, b, c, d); \
	}

/* A wrapper may call an old name to reach glibc, so that name must not lead back to the wrapper. */
#define DEFINE_OLD_EXPORT(old_name, name)                                         \
	static void *volatile implementation_##name = preload_##name;             \
	generic_function_t call_##name EXPORTED(old_name);                        \
	long call_##name(long a, long b, long c, long d)                          \
	{                                                                         \
		return ((generic_function_t *)implementation_##name)(a, b, c, d); \
	}
#define DEFINE_PREFIXED_EXPORT(name) DEFINE_OLD_EXPORT("__" #name, name)

FOR_EACH_FUNCTION(DEFINE_EXPORT)
FOR_EACH_PREFIXED_FUNCTION(DEFINE_PREFIXED_EXPORT)
DEFINE_OLD_EXPORT("pthread_mutex_consistent_np", pthread_mutex_consistent)

/* AddressSanitizer refuses to start behind another library, lest that library hide its wrappers. */
const char *get_asan_options(void) EXPORTED("__asan_default_options");
const char *get_asan_options(void)
{
	return "verify_asan_link_order=0";
}

#define LIST_FUNCTION(name)	     { #name, preload_##name },
#define LIST_PREFIXED_FUNCTION(name) { "__" #name, preload_##name },
#define FIND_NEXT_DEFINITION(name)   next_##name = dlsym(RTLD_NEXT, #name);

/* clang-format off */
static const struct redirection redirections[] = {
	FOR_EACH_FUNCTION(LIST_FUNCTION)
	FOR_EACH_PREFIXED_FUNCTION(LIST_PREFIXED_FUNCTION)
	{ "pthread_mutex_consistent_np", preload_pthread_mutex_consistent },
};

/* clang-format on */

/* This runs before the constructors of libaqs, and even before libc's, so environ is not yet set. */
[[gnu::constructor(101)]] static void initialize_preload(int argument_count, char **arguments,
							 char **environment)
{
	bind_imports_to_libc();
	initialize_runtime(arguments, environment);
	if (!redirect_libc_symbols(redirections, sizeof(redirections) / sizeof(*redirections)))
		return;
	FOR_EACH_FUNCTION(FIND_NEXT_DEFINITION)
}
