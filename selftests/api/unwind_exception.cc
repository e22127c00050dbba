// SPDX-License-Identifier: GPL-2.0-only
/* The C++ part of unwind_test.c. */
#include <stdexcept>

#include "unwind_exception.h"

void throw_exception(void)
{
	throw std::runtime_error("the callback failed");
}

int call_and_catch(int (*function)(void *arg), void *arg)
{
	try {
		return function(arg);
	} catch (const std::runtime_error &) {
		return CAUGHT;
	}
}
