/* SPDX-License-Identifier: MIT */
/*
 * Each function here returns the predicate that holds while the type's try call would not return
 * EBUSY.  The type's own waits, its pollfd call and aqs_wait_any() all use it.
 */
#ifndef AQS_PREDICATES_H
#define AQS_PREDICATES_H

#include "../core/object.h"

#pragma GCC visibility push(hidden)

struct aqs_predicate aqs_sem_make_predicate(aqs_sem_t *sem, int32_t n);
struct aqs_predicate aqs_latch_make_predicate(aqs_latch_t *latch);
struct aqs_predicate aqs_future_make_predicate(aqs_future_t *future);
struct aqs_predicate aqs_queue_make_predicate(aqs_queue_t *queue, enum aqs_queue_end side);
struct aqs_predicate aqs_mq_make_predicate(aqs_mq_t *mq, enum aqs_queue_end side);

#pragma GCC visibility pop

#endif /* AQS_PREDICATES_H */
