// SPDX-License-Identifier: GPL-2.0-only
/* Lower bounds for comparison: a bare compare-and-swap, inline and called, and no lock. */
#include "../baseline.h"
#include "implementations.h"

static int skip_operation(void *object)
{
	return 0;
}

static int skip_init(void *object, unsigned int count, bool shared)
{
	return 0;
}

#define WORD .never_sleeps = true, .size = sizeof(uint64_t), .init = skip_init

DEFINE_IMPLEMENTATION(baseline_inline, .name = "cas", WORD, .acquire = baseline_cas,
		      .release = baseline_store);
DEFINE_IMPLEMENTATION(baseline_called, .name = "cas-call", WORD, .acquire = baseline_lock,
		      .release = baseline_unlock);
DEFINE_IMPLEMENTATION(baseline_none, .name = "none", .no_exclusion = true, .init = skip_init,
		      .acquire = skip_operation, .release = skip_operation);
