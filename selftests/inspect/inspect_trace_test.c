// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tests the tracepoints through ftrace and through perf_event_open().  The tests turn off ftrace's
 * record-cmd option and count per CPU, not per task, because both would make the kernel patch its
 * scheduler code, which can crash QEMU 7.2.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "fixture.h"

#define TRACEFS "/sys/kernel/tracing"

static const char *read_file(const char *path)
{
	static char text[1 << 16];
	FILE *file = fopen(path, "r");

	MUST(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return text;
}

static bool is_event_traced(const char *event, int actor, const void *mutex)
{
	char line[128];

	snprintf(line, sizeof(line), "%s: tid=%d type=mutex object=%p cond=0x0 waited_ns=", event,
		 actor_get_tid(actor), mutex);
	return strstr(read_file(TRACEFS "/trace"), line);
}

FIXTURE(trace)
{
	aqs_mutex_t *mutex;
};

SETUP_WITH_ACTORS(trace)
{
	self->mutex = NEW(aqs_mutex_t);
	CALL_OK(A, aqs_mutex_lock, self->mutex);
}

TEST_F(trace, ftrace_records_each_event_and_no_fast_path)
{
	char recovery_line[128];

	if (!os_is_test_vm())
		SKIP(return, "changing the tracing settings requires the test VM");
	ASSERT_OK(os_write("0", TRACEFS "/options/record-cmd"));
	ASSERT_OK(os_write("1", TRACEFS "/events/aqs/enable"));
	CALL_OK(A, aqs_mutex_unlock, self->mutex);
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	EXPECT_EQ(NULL, strstr(read_file(TRACEFS "/trace"), "aqs_"));

	CALL_EXPECT(C, ETIMEDOUT, aqs_mutex_lock_until, self->mutex, actors_make_deadline(100));
	EXPECT_TRUE(is_event_traced("aqs_timeout", C, self->mutex));
	START_QUEUED(B, aqs_mutex_lock, self->mutex);
	EXPECT_TRUE(is_event_traced("aqs_wait", B, self->mutex));
	EXPECT_FALSE(is_event_traced("aqs_handoff", B, self->mutex));

	snprintf(recovery_line, sizeof(recovery_line), "aqs_recover: object=%p owner=%016llx",
		 self->mutex, (unsigned long long)actor_get_id(A));
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, EOWNERDEAD);
	EXPECT_TRUE(is_event_traced("aqs_wake", B, self->mutex));
	EXPECT_TRUE(is_event_traced("aqs_handoff", B, self->mutex));
	EXPECT_NE(NULL, strstr(read_file(TRACEFS "/trace"), recovery_line));
	ASSERT_OK(os_write("0", TRACEFS "/events/aqs/enable"));
}

TEST_F(trace, perf_counts_waits)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr) };
	cpu_set_t first_cpu = {};
	uint64_t count;
	int counter_fd;

	if (!os_is_test_vm())
		SKIP(return, "changing the tracing settings requires the test VM");
	attr.config = atoi(read_file(TRACEFS "/events/aqs/aqs_wait/id"));
	CPU_SET(0, &first_cpu);
	ASSERT_OK(sched_setaffinity(actor_get_tid(B), sizeof(first_cpu), &first_cpu));
	counter_fd = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
	ASSERT_LE(0, counter_fd);
	for (int i = 0; i < 3; i++) {
		START_QUEUED(B, aqs_mutex_lock_until, self->mutex, NULL);
		INTERRUPT_ACTOR(B);
	}
	ASSERT_EQ(sizeof(count), read(counter_fd, &count, sizeof(count)));
	ASSERT_EQ(3, count);
}

TEST_MAIN
