// SPDX-License-Identifier: GPL-2.0-only
/*
 * The memory barriers that the module runs on another thread's CPU. A store leaves the store buffer
 * too quickly for a test to observe a missing barrier, so these tests count the inter-processor
 * interrupts (IPIs) that execute the barriers. selftests/model shows that the barriers are
 * sufficient.
 */
#include <fcntl.h>
#include <linux/aqs.h>
#include <sys/ioctl.h>

#include "cpu.h"
#include "fixture.h"

/* Each round is checked separately, because unrelated IPIs could inflate a total. */
static constexpr int ROUNDS = 20;

FIXTURE(fence)
{
	aqs_mutex_t *mutex;
	aqs_rwlock_t *rwlock;
	atomic_bool *running;
};

/* A holds the mutex, is a registered reader of the rwlock, and runs on CPU 0.  B is on CPU 1. */
SETUP_WITH_ACTORS(fence)
{
	self->mutex = NEW(aqs_mutex_t);
	self->rwlock = NEW(aqs_rwlock_t);
	self->running = NEW(atomic_bool);
	if (CALL(A, bind_to_cpu, 0, SCHED_OTHER) || CALL(B, bind_to_cpu, 1, SCHED_OTHER) ||
	    bind_to_cpu(1, SCHED_OTHER))
		SKIP(return, "needs CPUs 0 and 1");
	CALL_OK(A, aqs_mutex_lock, self->mutex);
	CALL_OK(A, aqs_rwlock_rdlock, self->rwlock);
	CALL_OK(A, aqs_rwlock_rdunlock, self->rwlock);
	START(A, keep_running, self->running, false);
	AWAIT(atomic_load(self->running));
}

static long count_cpu_0_ipis(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	char *line = nullptr;
	long count = -1;
	size_t size;

	MUST(file);
	while (count < 0 && getline(&line, &size, file) > 0)
		if (strstr(line, "Function call interrupts"))
			count = strtol(strchr(line, ':') + 1, nullptr, 10);
	free(line);
	fclose(file);
	MUST(count >= 0);
	return count;
}

TEST_F(fence, waiter_sends_ipi_to_running_holder_before_sleeping)
{
	for (int i = 0; i < ROUNDS; i++) {
		long before = count_cpu_0_ipis();

		START_QUEUED(B, aqs_mutex_lock_until, self->mutex, nullptr);
		ASSERT_LT(before, count_cpu_0_ipis());
		INTERRUPT_ACTOR(B);
	}
}

TEST_F(fence, holder_scan_sends_ipi_to_possible_biased_reader)
{
	struct aqs_count count = {
		.object = (uintptr_t)self->rwlock,
		.kind = AQS_COUNT_ANY_READER_FENCED,
	};
	int device = open("/dev/aqs", O_RDWR);

	ASSERT_OK(aqs_init());
	for (int i = 0; i < ROUNDS; i++) {
		long before = count_cpu_0_ipis();

		ASSERT_OK(ioctl(device, AQS_IOC_COUNT, &count));
		ASSERT_LT(before, count_cpu_0_ipis());
	}
}

TEST_MAIN
