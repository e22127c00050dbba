/* SPDX-License-Identifier: GPL-2.0-only */
/* Throwing and catching a C++ exception from C. */
#ifndef SELFTESTS_UNWIND_EXCEPTION_H
#define SELFTESTS_UNWIND_EXCEPTION_H

#ifdef __cplusplus
extern "C" {
#endif

constexpr int CAUGHT = -1;

void throw_exception(void);

/* Return the result of @function for @arg, or CAUGHT if throw_exception() ended the call. */
int call_and_catch(int (*function)(void *arg), void *arg);

#ifdef __cplusplus
}
#endif

#endif
