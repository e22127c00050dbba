/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An actor is a thread or a process that executes calls on behalf of a test, one at a time.
 *
 * An actor is identified by an index. It is spawned on first use, and again on the first use after
 * its death. The test controls actors through futexes, so a bug in aqs cannot hang the test itself.
 */
#ifndef SELFTESTS_ACTOR_H
#define SELFTESTS_ACTOR_H

#include <aqs.h>

enum {
	A,
	B,
	C,
	D,
	E,
	MAX_ACTORS = 64
};

/* Pseudo-results of a call that did not return. */
enum {
	ACTOR_HUNG = -1001,
	ACTOR_DIED = -1002
};

enum death {
	/* These end a process. */
	DEATH_KILL,
	DEATH_CRASH,
	DEATH_EXEC,
	DEATH_EXIT,
	/* These end only a thread: by pthread_exit(), or by SYS_exit, which runs no destructors. */
	DEATH_THREAD_EXIT,
	DEATH_THREAD_RAW_EXIT,
};

/*
 * Make @actor start fn(...), without waiting for the result. As with syscall(), arguments are
 * passed as machine words: @fn takes up to five pointers or 32-bit integers and returns an int. A
 * pointer must refer to memory that the actor has mapped, such as memory from actors_alloc().
 */
#define START(actor, fn, ...)                                                   \
	((void)sizeof(char[sizeof((fn)(__VA_ARGS__)) == sizeof(int) ? 1 : -1]), \
	 actor_start(actor, (void (*)(void))(fn),                               \
		     ACTOR_WORDS(__VA_ARGS__ __VA_OPT__(, ) 0, 0, 0, 0, 0)))
#define ACTOR_WORDS(a, b, c, d, e, ...)                                              \
	((const long[]){ ACTOR_WORD(a), ACTOR_WORD(b), ACTOR_WORD(c), ACTOR_WORD(d), \
			 ACTOR_WORD(e) })
/* nullptr cannot be cast to an integer. */
#define ACTOR_WORD(value) ((long)_Generic((value), typeof(nullptr): 0, default: (value)))

/* Make @actor call fn(...), and return the result. */
#define CALL(actor, fn, ...) actor_wait_result(START(actor, fn __VA_OPT__(, ) __VA_ARGS__))

/* Set up actors: processes that share memory if @processes is true, and otherwise threads. */
void actors_open(bool processes);

/* Kill and reap the actor processes. Actor threads end when the test's process exits. */
void actors_close(void);

/* Allocate zeroed memory that is mapped in every actor, including those already spawned. */
void *actors_alloc(size_t size);

/* Return a deadline @ms milliseconds from now, stored in memory from actors_alloc(). */
const struct timespec *actors_make_deadline(int64_t ms);

/* Spawn @actor now, as a process if @process is true and otherwise as a thread. */
void actor_spawn(int actor, bool process);

aqs_thread_t actor_get_id(int actor);
pid_t actor_get_tid(int actor);

/* The implementation of START(). Returns @actor. */
int actor_start(int actor, void (*fn)(void), const long args[static 5]);

/* Wait for the actor's call to finish. Returns its result, ACTOR_HUNG or ACTOR_DIED. */
int actor_wait_result(int actor);

/* Return whether the actor's call has returned. */
bool actor_is_done(int actor);

/*
 * Wait until the actor's call either sleeps or returns, and return true if it sleeps. A wake-up
 * makes its target runnable before the waker returns, so true proves that an earlier operation did
 * not end the wait.
 */
bool actor_is_blocked(int actor);

/*
 * Send @signal to the actor, and wait until its signal handler has called @handler, which may be
 * null. @signal is SIGUSR1, which has no SA_RESTART, or SIGUSR2, which has it.
 */
void actor_signal(int actor, int signal, void (*handler)(void));

/* Block the actor in a signal handler, or stop its process, until actor_resume(). */
void actor_block_in_handler(int actor);
void actor_stop(int actor);
void actor_resume(int actor);

/* Terminate the actor as @death specifies, even during a call, and wait until it is dead. */
void actor_die(int actor, enum death death);

#endif
