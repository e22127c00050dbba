// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lost wake-ups. A single release is made at varying points on a waiter's path to sleep. In a
 * stress test the next release would hide a lost wake-up, but here there is none.
 *
 * The releaser shares the waiter's CPU and preempts it when a timer expires, so the test does not
 * need two CPUs to run at the same time.
 */
#include "cpu.h"
#include "fixture.h"

/* The delays range from before the waiter enters the module until after it sleeps, even in QEMU. */
static constexpr int64_t MIN_DELAY_NS = 1000;
static constexpr int64_t MAX_DELAY_NS = NS_PER_MS;

FIXTURE(race)
{
	void *object;
};

SETUP_WITH_ACTORS(race)
{
	int cpu = sched_getcpu();

	self->object = create_object();
	CALL_OK(A, bind_to_cpu, cpu, SCHED_OTHER);
	if (bind_to_cpu(cpu, SCHED_FIFO))
		SKIP(return, "needs SCHED_FIFO");
}

VARIANT(race, mutex, &type_mutex, 0, DEATH_KILL);
VARIANT(race, undo, &type_undo, 0, DEATH_KILL);

TEST_F(race, waiter_misses_no_release)
{
	for (int64_t delay_ns = MIN_DELAY_NS; delay_ns < MAX_DELAY_NS; delay_ns += delay_ns / 100) {
		ASSERT_OK(type->acquire(self->object));
		START(A, type->acquire, self->object);
		os_sleep_ns(delay_ns);
		ASSERT_OK(type->release(self->object));
		ASSERT_RETURNS(A, 0);
		CALL_OK(A, type->release, self->object);
	}
}

TEST_MAIN
