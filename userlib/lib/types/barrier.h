/* SPDX-License-Identifier: MIT */
/* The part of the barrier that only the pthread preload uses. */
#ifndef AQS_BARRIER_H
#define AQS_BARRIER_H

#include "../core/atomic.h"

#pragma GCC visibility push(hidden)

/* Wait until no party of a completed round still accesses @barrier, so that it can be freed. */
[[nodiscard]] int aqs_wait_for_late_parties(aqs_barrier_t *barrier);

#pragma GCC visibility pop

#endif /* AQS_BARRIER_H */
