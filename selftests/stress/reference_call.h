/* SPDX-License-Identifier: GPL-2.0-only */
/* The libaqs calls that implement the reference test's operations on objects. */
#ifndef SELFTESTS_REFERENCE_CALL_H
#define SELFTESTS_REFERENCE_CALL_H

#include <aqs.h>

#include "reference_step.h"

/* The memory of one object.  A lock has its own condition variable. */
struct object {
	union {
		aqs_mutex_t mutex;
		aqs_rwlock_t rwlock;
		aqs_sem_t sem;
		aqs_latch_t latch;
		aqs_future_t future;
		uint64_t queue[64];
	};
	aqs_cond_t cond;
};

/* Copy the loaded libaqs to the current directory, and load the copy into this process. */
void create_library_copy(void);
void load_library_copy(void);

/* Initialize the OBJECT_COUNT objects of a segment. */
void init_objects(struct object *objects, const struct configuration *configuration);

/* Execute @step on @object.  OP_COPY_OBJECT is not a library call and is not accepted. */
struct result call_library(struct object *object, enum kind type, const struct step *step);

#endif
