// SPDX-License-Identifier: MIT
/* The clock, and the deadlines that are computed from it. */
#include <stdckdint.h>

#include "timeout.h"

constexpr time_t MAX_TIME_T = (time_t)(sizeof(time_t) == 8 ? INT64_MAX : INT32_MAX);

constexpr int64_t BOUNDED_WAIT_NS = NS_PER_MS;

constexpr int32_t NS_PER_US = 1000;

constexpr unsigned int DEADLINE_FLAGS = AQS_END_ON_SIGNAL | AQS_RESTART | AQS_NO_INTERRUPT |
					AQS_REALTIME;

/*
 * A deadline that has flags is still one struct timespec, so every _until call accepts it and a
 * program can copy it.  Its tv_nsec, which may be only 32 bits wide, is ENCODED_BASE plus the
 * fields below.  That is less than -2 * NS_PER_SEC, so a sum or difference of two times that a
 * program has not normalized is still rejected.
 */
enum : int32_t {
	ENCODED_BASE = -0x7e000000,
	ENCODED_MICROSECONDS = 0xfffff,
	ENCODED_FLAGS_SHIFT = 12,
	ENCODED_FOREVER = 1 << 24,
	ENCODED_LIMIT = 1 << 25,
};

static_assert(DEADLINE_FLAGS << ENCODED_FLAGS_SHIFT == ENCODED_FOREVER - ENCODED_MICROSECONDS - 1,
	      "the flags lie between the other two fields");

static int64_t read_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return aqs_timespec_to_ns(&now);
}

int64_t aqs_get_time_ns(void)
{
	return read_clock_ns(CLOCK_MONOTONIC);
}

bool aqs_has_deadline_passed(__u32 wait_flags, int64_t deadline_ns)
{
	clockid_t clock = wait_flags & AQS_WAIT_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;

	return deadline_ns != AQS_FOREVER && read_clock_ns(clock) >= deadline_ns;
}

/* Returns the ENCODED_* fields that represent @time, which may be null, or -1 if it is invalid. */
static int32_t get_encoded_fields(const struct timespec *time)
{
	if (!time)
		return ENCODED_FOREVER;
	if (time->tv_nsec >= 0 && time->tv_nsec < NS_PER_SEC)
		return (time->tv_nsec + NS_PER_US - 1) / NS_PER_US;
	if (time->tv_nsec >= ENCODED_BASE && time->tv_nsec < ENCODED_BASE + ENCODED_LIMIT)
		return time->tv_nsec - ENCODED_BASE;
	return -1;
}

const struct timespec *aqs_make_deadline(struct timespec *deadline, const struct timespec *time,
					 unsigned int flags)
{
	int32_t fields = get_encoded_fields(time);

	deadline->tv_sec = time ? time->tv_sec : 0;
	if (fields < 0 || (flags & ~DEADLINE_FLAGS))
		deadline->tv_nsec = -1;
	else
		deadline->tv_nsec = ENCODED_BASE + (fields | (int32_t)flags << ENCODED_FLAGS_SHIFT);
	return deadline;
}

static __u32 convert_to_wait_flags(unsigned int flags)
{
	return (flags & AQS_NO_INTERRUPT ? 0 : AQS_WAIT_INTERRUPTIBLE) |
	       (flags & AQS_END_ON_SIGNAL ? AQS_WAIT_RESTART_NOHAND : 0) |
	       (flags & AQS_RESTART ? AQS_WAIT_RESTART_SYS : 0) |
	       (flags & AQS_REALTIME ? AQS_WAIT_REALTIME : 0);
}

struct aqs_timeout aqs_decode_deadline(const struct timespec *deadline)
{
	int32_t fields = get_encoded_fields(deadline);
	struct timespec time = { .tv_sec = deadline->tv_sec,
				 .tv_nsec = (long)(fields & ENCODED_MICROSECONDS) * NS_PER_US };

	if (fields < 0 || time.tv_nsec > NS_PER_SEC)
		return (struct aqs_timeout){ .mode = TIMEOUT_MODE_INVALID };
	return (struct aqs_timeout){
		.mode = TIMEOUT_MODE_DEADLINE,
		.wait_flags = convert_to_wait_flags(fields >> ENCODED_FLAGS_SHIFT),
		.deadline_ns = fields & ENCODED_FOREVER ? AQS_FOREVER : aqs_timespec_to_ns(&time),
	};
}

int64_t aqs_get_deadline_ns(struct aqs_timeout timeout)
{
	if (timeout.mode == TIMEOUT_MODE_NONE)
		return AQS_FOREVER;
	if (timeout.mode == TIMEOUT_MODE_BOUNDED)
		return aqs_get_time_ns() + BOUNDED_WAIT_NS;
	return timeout.deadline_ns;
}

const struct timespec *aqs_deadline_in_ms(struct timespec *deadline, int64_t ms)
{
	int64_t ns;

	if (ckd_mul(&ns, ms, NS_PER_MS) || ckd_add(&ns, ns, aqs_get_time_ns()))
		ns = ms < 0 ? 0 : AQS_FOREVER;
	if (ns < 0)
		ns = 0;
	/* Adding 0 detects a number of seconds that does not fit in a 32-bit time_t. */
	if (ckd_add(&deadline->tv_sec, ns / NS_PER_SEC, 0))
		deadline->tv_sec = MAX_TIME_T;
	deadline->tv_nsec = ns % NS_PER_SEC;
	return deadline;
}
