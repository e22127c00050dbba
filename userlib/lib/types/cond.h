/* SPDX-License-Identifier: MIT */
/* The part of a condition wait that every type of lock shares. */
#ifndef AQS_COND_H
#define AQS_COND_H

#include "../core/lock.h"

#pragma GCC visibility push(hidden)

/* Returns the error with which a condition wait ends before it releases @lock, or 0. */
[[nodiscard]] int aqs_check_cond_wait(const struct aqs_object *lock, struct aqs_timeout timeout);

#pragma GCC visibility pop

#endif /* AQS_COND_H */
