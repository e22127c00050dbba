// SPDX-License-Identifier: MIT
/* The release number of the library. */
#include "core/atomic.h"

unsigned int aqs_get_version(void)
{
	return AQS_VERSION_NUMBER;
}
