/* SPDX-License-Identifier: MIT */
/*
 * libaqs-pthread.so implements glibc's pthread synchronizers and POSIX semaphores.
 *
 * Each type is a try function for the acquire loop of libaqs, of which the preload contains its own
 * copy.  The public types of libaqs do not fit, because programs rely on what glibc does: any thread
 * may release a lock, a dead holder's lock stays held, and readers overtake writers.  An object that
 * glibc initialized, or that the preload cannot implement, is passed on to glibc.
 *
 * No code here allocates memory, so the locks work inside malloc().  The files are declared below
 * from the lowest layer to the highest, and exports.c is above them all.
 */
#ifndef AQS_PRELOAD_H
#define AQS_PRELOAD_H

#include <pthread.h>
#include <semaphore.h>

#include "../lib/core/lock.h"
#include "functions.h"

#pragma GCC visibility push(hidden)

#define ASSERT_FITS(aqs_type, pthread_type)                               \
	static_assert(sizeof(aqs_type) <= sizeof(pthread_type) &&         \
			      alignof(aqs_type) <= alignof(pthread_type), \
		      #aqs_type " must fit in " #pthread_type)

/* The module needs 8-byte alignment, which a packed structure can violate without harming glibc. */
static inline bool is_aligned(const void *object)
{
	return likely(!(to_address(object) % 8));
}

/* libc.c */

struct function_table {
#define DECLARE_POINTER(name) typeof(name) *(name);
	FOR_EACH_FUNCTION(DECLARE_POINTER)
};

#define DECLARE_IMPLEMENTATION(name) typeof(name) preload_##name;
FOR_EACH_FUNCTION(DECLARE_IMPLEMENTATION)

/* A function of glibc, and the function that lookups of its name should find instead. */
struct redirection {
	const char *name;
	void *target;
};

void bind_imports_to_libc(void);
bool redirect_libc_symbols(const struct redirection *redirections, size_t count);
const struct function_table *get_glibc_functions(void);

/* Evaluates to a pointer to glibc's own definition of the function @name. */
#define GLIBC(name) (get_glibc_functions()->name)

/* runtime.c */

/* Whether AQS_ON_DEATH is "release". */
extern bool release_on_death;

void initialize_runtime(char **arguments, char **environment);
void log_message(const void *object, const char *message);
void sleep_before_retry(void);
void handle_module_error(const void *object, int error);

/* acquire.c */

/* The results of a try function that end an operation without being a result for the program. */
enum : int {
	HOLDER_DIED = ENOLINK,	  /* The holder is dead, and the lock must stay held. */
	RETRY_OPERATION = ESTALE, /* The caller must begin a new operation. */
};

struct aqs_timeout make_timeout(clockid_t clock, const struct timespec *deadline);
int run_operation(struct aqs_operation *op, struct aqs_timeout timeout);
int acquire_lock(const struct aqs_operation *op, struct aqs_timeout timeout);

static inline bool is_supported_clock(clockid_t clock)
{
	return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC;
}

/* owner.c */
aqs_thread_t find_dead_owner(struct aqs_object *object, enum aqs_try_flags try_flags);
bool replace_owner(struct aqs_object *object, aqs_thread_t owner);
bool was_killed(aqs_thread_t thread);
void report_release(struct aqs_object *object, enum aqs_type type);
int try_own_free_lock(struct aqs_object *object, enum aqs_try_flags try_flags);
void wake_lock_queue(const struct aqs_object *object);
void revoke_owner(struct aqs_object *object, aqs_thread_t owner);

/* cancel.c */
bool begin_cancellable_wait(void);
void end_cancellable_wait(void);
bool is_cancel_requested(void);

static inline struct aqs_timeout make_interruptible(struct aqs_timeout timeout)
{
	return (struct aqs_timeout){ TIMEOUT_MODE_DEADLINE,
				     timeout.wait_flags | AQS_WAIT_INTERRUPTIBLE,
				     aqs_get_deadline_ns(timeout) };
}

/* counted_lock.c */
int lock_for_reading(struct aqs_write_lock *lock, bool prefers_writer, struct aqs_timeout timeout);
int lock_for_writing(struct aqs_write_lock *lock, struct aqs_timeout timeout);
void release_any_hold(struct aqs_write_lock *lock);

/* mutex.c */
bool is_private_preload_mutex(pthread_mutex_t *mutex);
int wait_with_mutex(aqs_cond_t *cond, pthread_mutex_t *mutex, struct aqs_timeout timeout);

#pragma GCC visibility pop

#endif /* AQS_PRELOAD_H */
