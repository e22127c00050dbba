// SPDX-License-Identifier: GPL-2.0-only
/* The cheapest possible lock in a shared library, as a lower bound on the cost of a call. */
#include "baseline.h"

int baseline_lock(void *word)
{
	return baseline_cas(word);
}

int baseline_unlock(void *word)
{
	return baseline_store(word);
}
