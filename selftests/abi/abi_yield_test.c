// SPDX-License-Identifier: GPL-2.0-only
/* AQS_IOC_YIELD, on a CPU that an actor shares with the test. */
#include "races/cpu.h"
#include "raw.h"
#include "fixture.h"

static int try_yield(void)
{
	return raw_ioctl(AQS_IOC_YIELD, nullptr);
}

FIXTURE(yield)
{
	atomic_bool *running;
};

SETUP_WITH_ACTORS(yield)
{
	raw_attach();
	self->running = NEW(atomic_bool);
	if (bind_to_cpu(0, SCHED_OTHER) || CALL(A, bind_to_cpu, 0, SCHED_OTHER))
		SKIP(return, "needs CPU 0");
}

#define START_BUSY_LOOP(yields)                                \
	do {                                                   \
		START(A, keep_running, self->running, yields); \
		AWAIT(atomic_load(self->running));             \
	} while (0)

TEST_F(yield, yields_only_on_oversubscribed_cpu)
{
	AWAIT(try_yield() == 0);
	START_BUSY_LOOP(true);
	AWAIT(try_yield() == 1);
	ASSERT_TRUE(thread_page->oversubscribed);
}

TEST_F(yield, does_not_yield_under_sched_batch)
{
	START_BUSY_LOOP(true);
	AWAIT(try_yield() == 1);
	ASSERT_OK(bind_to_cpu(0, SCHED_BATCH));
	ASSERT_OK(try_yield());
}

/*
 * The module accounts the time that each yield loses to a CPU-bound task, up to a limit. The number
 * of yields before that is unknown, because the scheduler may select the caller again.
 */
TEST_F(yield, stops_yielding_to_cpu_bound_task)
{
	struct poll_timer timer = {};
	int ret = 1;

	START_BUSY_LOOP(true);
	AWAIT(try_yield() == 1);
	atomic_store(self->running, false);
	ASSERT_RETURNS(A, 0);

	START_BUSY_LOOP(false);
	while (ret == 1 && poll_timer_is_running(&timer))
		ret = try_yield();
	ASSERT_EQ(0, ret);
}

TEST_MAIN
