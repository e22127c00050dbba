/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A trap is a breakpoint: it pauses an actor inside a library call, so that a test can force one
 * specific interleaving. Traps work by interposing libc's ioctl() and clock_gettime(), or by
 * protecting a page.
 */
#ifndef SELFTESTS_TRAP_H
#define SELFTESTS_TRAP_H

#include <linux/aqs.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* A pseudo-request for trap_set() that matches clock_gettime(). */
static constexpr unsigned int TRAP_CLOCK = 1;

struct trap {
	unsigned int request;
	unsigned int skip_count; /* how many matching calls to ignore first */
	void *page;
	atomic_bool hit;
	atomic_bool cleared;
};

/* Pause @actor just before its next ioctl() with @request. */
struct trap *trap_set(int actor, unsigned int request);

/*
 * Pause @actor just before its next access to the page of @object that @protection forbids. The
 * actor must be a process.
 */
struct trap *trap_set_on_access(int actor, void *object, int protection);

#define trap_set_on_write(actor, object) trap_set_on_access(actor, object, PROT_READ)

/* Wait until the actor is paused at @trap. Returns false on timeout. */
bool trap_wait_until_hit(struct trap *trap);

/* Let the actor continue. */
void trap_clear(struct trap *trap);

#endif
