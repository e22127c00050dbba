/* SPDX-License-Identifier: GPL-2.0-only */
/* A fixture whose cases run once with threads as their peers, and once with processes. */
#ifndef SELFTESTS_PEER_HPP
#define SELFTESTS_PEER_HPP

#include <aqs.hpp>

#include <csignal>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/prctl.h>
#include <thread>

extern "C" {
#include "os.h"
}

using namespace std::chrono_literals;

/*
 * A peer runs a function, and then dies with whatever it holds.  The function checks with MUST().
 */
class peer
{
public:
	peer(bool is_process, const std::function<void()> &function)
	{
		if (!is_process) {
			thread_ = std::thread([this, function] {
				tid_ = gettid();
				function();
			});
			return;
		}
		pid_t pid = fork();

		MUST(pid >= 0);
		if (!pid)
			run_process(function);
		tid_ = pid;
	}

	~peer()
	{
		if (!is_joined_)
			join();
	}

	/* Wait until the peer is dead, and return its thread id. */
	pid_t join()
	{
		is_joined_ = true;
		if (thread_.joinable()) {
			thread_.join();
			MUST(WAIT_UNTIL(!os_get_task_state(tid_)));
		} else {
			EXPECT_EQ(128 + SIGKILL, os_reap(tid_));
		}
		return tid_;
	}

private:
	static void run_process(const std::function<void()> &function) noexcept
	{
		MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
		function();
		raise(SIGKILL);
	}

	std::thread thread_;
	pid_t tid_ = 0;
	bool is_joined_ = false;
};

/* @State is in memory that the peers share. */
template <class State> class peer_fixture : public testing::TestWithParam<bool>
{
protected:
	peer start_peer(const std::function<void()> &function)
	{
		return peer(GetParam(), function);
	}

	pid_t run_peer(const std::function<void()> &function)
	{
		return start_peer(function).join();
	}

	aqs::segment<State> state{ aqs::anonymous };
};

#define PEER_VARIANTS(fixture)                                                         \
	INSTANTIATE_TEST_SUITE_P(, fixture, testing::Bool(), [](const auto &variant) { \
		return variant.param ? "processes" : "threads";                        \
	})

/* Return the error number of the std::system_error that @function throws, or 0 if it returns. */
inline int catch_error(const std::function<void()> &function)
{
	try {
		function();
	} catch (const std::system_error &error) {
		return error.code().value();
	}
	return 0;
}

#define EXPECT_ERRNO(expected, ...) EXPECT_EQ(expected, catch_error([&] { (void)(__VA_ARGS__); }))

/* Wait until @count_waiters, which is a C _waiters call, reports a thread queued for @object. */
inline void wait_until_queued(auto count_waiters, auto &object)
{
	unsigned int count = 0;

	MUST(WAIT_UNTIL(!count_waiters(object.native_handle(), &count) && count));
}

inline bool is_readable(const aqs::descriptor &file)
{
	pollfd request = { file.get(), POLLIN, 0 };

	return poll(&request, 1, 0) == 1 && request.revents == POLLIN;
}

/* An exception that the library does not know. */
struct test_exception {
};

inline void throw_test_exception()
{
	throw test_exception();
}

#endif
