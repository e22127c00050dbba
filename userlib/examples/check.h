/* SPDX-License-Identifier: MIT */
/* Error checks that the examples share. */
#ifndef CHECK_H
#define CHECK_H

#include <errno.h>
#include <error.h>

/* Exit with a message if @call, an aqs or pthread call, returns an error number. */
#define CHECK(call) check_error(call, #call)

static inline void check_error(int error_number, const char *call_text)
{
	if (error_number)
		error(1, error_number, "%s", call_text);
}

/* Exit with a message if @call returns -1 and sets errno.  Otherwise, yield its result. */
#define CHECK_SYS(call) check_syscall((long)(call), #call)

static inline long check_syscall(long result, const char *call_text)
{
	check_error(result == -1 ? errno : 0, call_text);
	return result;
}

#endif
