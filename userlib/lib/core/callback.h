/* SPDX-License-Identifier: MIT */
/* Running a program's callback, which may throw an exception or end its thread. */
#ifndef AQS_CALLBACK_H
#define AQS_CALLBACK_H

#include <unwind.h>

#include "atomic.h"

#pragma GCC visibility push(hidden)

/*
 * Call @function with @context and return its result.  If the stack is unwound through this call
 * instead, @clean_up runs with @context, and the unwinding then continues.  @is_thread_exiting is
 * true for pthread_exit() or a cancellation, and false for a C++ exception or a Rust panic.
 */
[[nodiscard]] int aqs_call_with_cleanup(int (*function)(void *context),
					void (*clean_up)(void *context, bool is_thread_exiting),
					void *context);

/* This is the personality routine of aqs_call_with_cleanup(), which only the unwinder calls. */
_Unwind_Reason_Code aqs_run_cleanup(int version, _Unwind_Action actions,
				    _Unwind_Exception_Class exception_class,
				    struct _Unwind_Exception *exception,
				    struct _Unwind_Context *frame);

#pragma GCC visibility pop

#endif /* AQS_CALLBACK_H */
