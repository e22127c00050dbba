/* SPDX-License-Identifier: MIT */
/*
 * Timeouts.  The plain, try and _until forms of a call share one implementation, which takes a
 * struct aqs_timeout by value.  Constructing one does not read the clock.
 */
#ifndef AQS_TIMEOUT_H
#define AQS_TIMEOUT_H

#include "atomic.h"

#pragma GCC visibility push(hidden)

constexpr int64_t NS_PER_MS = 1000000;
constexpr int64_t NS_PER_SEC = 1000000000;

enum aqs_timeout_mode : uint32_t {
	TIMEOUT_MODE_NONE,     /* The plain form waits indefinitely and ignores interrupts. */
	TIMEOUT_MODE_TRY,      /* The try form makes one attempt. */
	TIMEOUT_MODE_BOUNDED,  /* An internal wait lasts 1 ms and ignores interrupts. */
	TIMEOUT_MODE_DEADLINE, /* The _until form ends at its deadline, or as its flags say. */
	TIMEOUT_MODE_INVALID,  /* The deadline is malformed, so the call must fail with EINVAL. */
};

struct aqs_timeout {
	enum aqs_timeout_mode mode;
	__u32 wait_flags;    /* Any of AQS_WAIT_TIMEOUT_FLAGS, for TIMEOUT_MODE_DEADLINE only. */
	int64_t deadline_ns; /* An absolute time, for TIMEOUT_MODE_DEADLINE only. */
};

/*
 * These are macros because GCC loads a constexpr struct from memory, and the longer call sequence
 * makes it set up a stack frame on the fast paths.
 */
#define NO_TIMEOUT	((struct aqs_timeout){ .mode = TIMEOUT_MODE_NONE })
#define TRY_TIMEOUT	((struct aqs_timeout){ .mode = TIMEOUT_MODE_TRY })
#define BOUNDED_TIMEOUT ((struct aqs_timeout){ .mode = TIMEOUT_MODE_BOUNDED })

/* The result saturates at 0 and at AQS_FOREVER. */
static inline int64_t aqs_timespec_to_ns(const struct timespec *time)
{
	int64_t seconds = time->tv_sec;

	if (seconds < 0)
		return 0;
	if (seconds >= AQS_FOREVER / NS_PER_SEC)
		return AQS_FOREVER;
	return seconds * NS_PER_SEC + time->tv_nsec;
}

/* Convert a @deadline whose tv_nsec is out of range, which is valid if it has flags. */
struct aqs_timeout aqs_decode_deadline(const struct timespec *deadline);

/*
 * Validate and convert the @deadline of an _until call, which may be null.  The error is kept in
 * the mode for aqs_check_timeout() to report, because in some calls other results take precedence.
 */
static inline struct aqs_timeout aqs_make_timeout(const struct timespec *deadline)
{
	if (deadline && unlikely(deadline->tv_nsec < 0 || deadline->tv_nsec >= NS_PER_SEC))
		return aqs_decode_deadline(deadline);
	return (struct aqs_timeout){ TIMEOUT_MODE_DEADLINE, AQS_WAIT_INTERRUPTIBLE,
				     deadline ? aqs_timespec_to_ns(deadline) : AQS_FOREVER };
}

static inline bool aqs_is_interruptible(struct aqs_timeout timeout)
{
	return timeout.wait_flags & AQS_WAIT_INTERRUPTIBLE;
}

/* Returns whether a signal handler ends a wait that has @wait_flags. */
static inline bool aqs_ends_on_signal(__u32 wait_flags)
{
	return wait_flags & AQS_WAIT_RESTART_NOHAND;
}

/* Returns whether @deadline_ns has passed, on the clock that @wait_flags select. */
bool aqs_has_deadline_passed(__u32 wait_flags, int64_t deadline_ns);

/* Returns the time on CLOCK_MONOTONIC. */
int64_t aqs_get_time_ns(void);

/* Returns the absolute time at which a wait that begins now times out. */
int64_t aqs_get_deadline_ns(struct aqs_timeout timeout);

#pragma GCC visibility pop

#endif /* AQS_TIMEOUT_H */
