// SPDX-License-Identifier: GPL-2.0-only
/* Wait limits, and the semaphore, the latch, the barrier, the future and the synchronizer. */
#include "peer.hpp"

namespace
{

using std::chrono::steady_clock;

/* This clock has a negative epoch and a floating-point count, and runs at a quarter of the rate. */
struct slow_clock {
	using duration = std::chrono::duration<double, std::milli>;
	using rep = duration::rep;
	using period = duration::period;
	using time_point = std::chrono::time_point<slow_clock>;
	static constexpr bool is_steady = false;

	static time_point now()
	{
		return time_point(duration(steady_clock::now().time_since_epoch()) / 4 - 100000h);
	}
};

template <class Clock> void expect_timeout_on_clock()
{
	aqs::semaphore semaphore(0);
	auto deadline = Clock::now() + 5ms;

	EXPECT_FALSE(semaphore.try_acquire_until(deadline));
	EXPECT_GE(Clock::now(), deadline);
	EXPECT_FALSE(semaphore.try_acquire_until(Clock::time_point::min()));
}

TEST(wait_limit, timeout_is_never_early_on_any_clock)
{
	expect_timeout_on_clock<steady_clock>();
	expect_timeout_on_clock<std::chrono::system_clock>();
	expect_timeout_on_clock<std::chrono::file_clock>();
	expect_timeout_on_clock<slow_clock>();
}

TEST(wait_limit, extreme_limits_do_not_overflow)
{
	aqs::semaphore semaphore(0);

	EXPECT_FALSE(semaphore.try_acquire_for(std::chrono::hours::min()));
	for (const aqs::wait_limit &limit : std::initializer_list<aqs::wait_limit>{
		     std::chrono::hours::max(), steady_clock::time_point::max(),
		     std::chrono::sys_days::max(), slow_clock::time_point::max(),
		     std::chrono::duration<double>(std::numeric_limits<double>::infinity()) }) {
		std::jthread releaser([&] {
			wait_until_queued(aqs_sem_waiters, semaphore);
			semaphore.release();
		});

		EXPECT_TRUE(semaphore.try_acquire(limit));
	}
}

TEST(wait_limit, expired_limit_still_tries)
{
	aqs::semaphore semaphore(1);

	EXPECT_TRUE(semaphore.try_acquire_for(-1s));
}

TEST(wait_limit, stop_request_ends_wait)
{
	aqs::mutex mutex;
	std::scoped_lock lock(mutex);
	std::jthread waiter([&](std::stop_token token) {
		EXPECT_FALSE(mutex.try_lock(token));
		EXPECT_FALSE(mutex.try_lock({ token, 1h }));
		EXPECT_FALSE(aqs_is_interrupted());
	});

	wait_until_queued(aqs_mutex_waiters, mutex);
}

TEST(wait_limit, late_stop_request_leaves_no_interrupt)
{
	std::stop_source source;
	auto finish_then_stop = [&](const timespec *) {
		return source.request_stop() ? 0 : EINVAL;
	};

	EXPECT_EQ(0, aqs::wait_limit(source.get_token()).wait_once(finish_then_stop));
	EXPECT_FALSE(aqs_is_interrupted());
}

TEST(wait_limit, interrupt_ends_only_waits_with_token)
{
	aqs::queue<int, 1> queue;

	aqs_interrupt_self();
	EXPECT_EQ(aqs::wait_error::timeout, queue.try_pop(1ms).error());
	EXPECT_TRUE(aqs_is_interrupted());
	EXPECT_EQ(aqs::wait_error::stopped, queue.try_pop(std::stop_token()).error());
	EXPECT_FALSE(aqs_clear_interrupt());
}

TEST(construction, invalid_arguments_throw)
{
	EXPECT_ERRNO(EINVAL, aqs::semaphore(1, AQS_NO_REPAIR));
	EXPECT_ERRNO(EINVAL, aqs::latch(-1));
	EXPECT_ERRNO(EINVAL, aqs::barrier(0));
	EXPECT_ERRNO(EINVAL, aqs::synchronizer(0, AQS_UNDO));
}

struct wait_state {
	aqs::semaphore semaphore{ 3, AQS_UNDO };
	aqs::latch latch{ 2 };
	aqs::barrier barrier{ 2 };
	aqs::future<double> future;
	aqs::synchronizer gate;
	int action_count;
};

using waits = peer_fixture<wait_state>;
PEER_VARIANTS(waits);

TEST_P(waits, semaphore_counts_permits)
{
	aqs::semaphore &semaphore = state->semaphore;
	aqs::descriptor has_two_permits = semaphore.open_pollfd(2);

	{
		aqs::permit_guard permits(semaphore, 2);

		EXPECT_FALSE(is_readable(has_two_permits));
		run_peer(
			[&] { MUST(!semaphore.try_acquire(2) && !semaphore.try_acquire(1ms, 2)); });
	}
	EXPECT_TRUE(is_readable(has_two_permits));
	/* AQS_UNDO permits belong to the process, so the death of a thread does not return them. */
	run_peer([&] { semaphore.acquire(); });
	EXPECT_EQ(GetParam() ? 3 : 2, semaphore.get_available_permits());
	EXPECT_ERRNO(EINVAL, semaphore.acquire(-1));
}

TEST_P(waits, latch_opens)
{
	aqs::descriptor is_open = state->latch.open_pollfd();

	EXPECT_FALSE(state->latch.try_wait() || state->latch.try_wait(1ms) || is_readable(is_open));

	peer other = start_peer([&] { state->latch.arrive_and_wait(); });

	state->latch.arrive_and_wait();
	EXPECT_TRUE(state->latch.try_wait() && is_readable(is_open));
	EXPECT_EQ(0, state->latch.get_count());
}

TEST_P(waits, latch_breaks_when_member_dies)
{
	run_peer([&] { state->latch.join(); });
	EXPECT_ERRNO(EPIPE, state->latch.wait());
	EXPECT_ERRNO(EPIPE, state->latch.try_wait());
}

TEST_P(waits, barrier_runs_action_once_per_round)
{
	auto count_action = [&] { state->action_count++; };
	peer other = start_peer([&] {
		MUST(state->barrier.arrive_and_wait(count_action) == 1);
		MUST(state->barrier.try_arrive_and_wait(1h, count_action));
	});

	wait_until_queued(aqs_barrier_waiters, state->barrier);
	EXPECT_EQ(0, state->barrier.arrive_and_wait(count_action));
	EXPECT_TRUE(state->barrier.try_arrive_and_wait(1h, count_action));
	EXPECT_EQ(2, state->action_count);
}

TEST_P(waits, barrier_breaks_on_timeout_exception_and_death)
{
	aqs::barrier &barrier = state->barrier;

	EXPECT_FALSE(barrier.try_arrive_and_wait(1ms));
	EXPECT_ERRNO(EPIPE, barrier.arrive_and_wait());
	barrier.mend();

	peer other =
		start_peer([&] { MUST(catch_error([&] { barrier.arrive_and_wait(); }) == EPIPE); });

	wait_until_queued(aqs_barrier_waiters, barrier);
	EXPECT_THROW(barrier.arrive_and_wait(throw_test_exception), test_exception);
	other.join();
	barrier.mend();
	run_peer([&] { barrier.join(); });
	EXPECT_ERRNO(EPIPE, barrier.arrive_and_wait());
}

TEST_P(waits, future_delivers_each_outcome)
{
	aqs::future<double> &future = state->future;

	EXPECT_EQ(aqs::wait_error::timeout, future.try_get().error());
	run_peer([&] { MUST(future.try_claim()); });
	EXPECT_ERRNO(EPIPE, future.get());
	run_peer([&] { MUST(future.run([] { return -2.5; })); });
	EXPECT_EQ(-2.5, future.get());
	EXPECT_EQ(-2.5, future.try_get(1h).value());
	EXPECT_FALSE(future.set_value(1) || future.cancel());

	future.reset();
	EXPECT_TRUE(future.cancel());
	EXPECT_ERRNO(ECANCELED, future.try_get());

	future.reset();
	EXPECT_THROW(future.run([] { return throw_test_exception(), 0.0; }), test_exception);
	try {
		future.get();
		ADD_FAILURE() << "the failure was not reported";
	} catch (const aqs::task_error &error) {
		EXPECT_EQ(ENOTRECOVERABLE, error.get_value());
	}
}

TEST_P(waits, synchronizer_follows_rules)
{
	static constexpr aqs_rules rules = {
		.acquire = [](aqs_attempt *attempt) { return attempt->state ? 0 : EBUSY; },
		.release = [](aqs_attempt *attempt) { return attempt->state = attempt->arg, 0; },
		.shared = true,
	};

	EXPECT_FALSE(state->gate.try_acquire(rules) || state->gate.try_acquire(rules, 0, 1ms));

	peer other = start_peer([&] { state->gate.acquire(rules); });

	wait_until_queued(aqs_sync_waiters, state->gate);
	state->gate.release(rules, 7);
	EXPECT_EQ(7, state->gate.get_state());
}

} // namespace
