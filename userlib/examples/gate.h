/* SPDX-License-Identifier: MIT */
/* A one-shot gate built on aqs_sync_t.  The state changes from 0 to 1 when the gate opens. */
#ifndef GATE_H
#define GATE_H

#include <aqs.h>

struct gate {
	aqs_sync_t sync;
};

static inline int gate_acquire_rule(struct aqs_attempt *attempt)
{
	return attempt->state ? 0 : EBUSY;
}

static inline int gate_release_rule(struct aqs_attempt *attempt)
{
	attempt->state = 1;
	return 0;
}

static const struct aqs_rules gate_rules = {
	.acquire = gate_acquire_rule,
	.release = gate_release_rule,
	.shared = true,
};

static inline int gate_init(struct gate *gate)
{
	return aqs_sync_init(&gate->sync, 0, 0);
}

static inline int gate_wait(struct gate *gate)
{
	return aqs_sync_acquire(&gate->sync, &gate_rules, 0);
}

static inline int gate_trywait(struct gate *gate)
{
	return aqs_sync_tryacquire(&gate->sync, &gate_rules, 0);
}

static inline int gate_wait_until(struct gate *gate, const struct timespec *deadline)
{
	return aqs_sync_acquire_until(&gate->sync, &gate_rules, 0, deadline);
}

static inline int gate_open(struct gate *gate)
{
	return aqs_sync_release(&gate->sync, &gate_rules, 0);
}

#endif
