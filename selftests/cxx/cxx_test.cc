// SPDX-License-Identifier: GPL-2.0-only
/* Runs the GoogleTest cases of <aqs.hpp> in *_cases.cc, and prints their results as KTAP. */
#include "peer.hpp"

#include <cstdio>

namespace
{

constexpr unsigned int case_timeout_seconds = 180;

class ktap_printer : public testing::EmptyTestEventListener
{
	void OnTestIterationStart(const testing::UnitTest &tests, int) override
	{
		std::printf("KTAP version 1\n1..%d\n", tests.test_to_run_count());
	}

	void OnTestStart(const testing::TestInfo &test) override
	{
		std::printf("# RUN %s.%s\n", test.test_suite_name(), test.name());
		alarm(case_timeout_seconds);
	}

	void OnTestPartResult(const testing::TestPartResult &result) override
	{
		if (result.failed())
			std::printf("# %s:%d: %s\n", result.file_name() ?: "", result.line_number(),
				    result.message());
	}

	void OnTestEnd(const testing::TestInfo &test) override
	{
		std::printf("%s %d %s.%s\n", test.result()->Failed() ? "not ok" : "ok",
			    ++result_count_, test.test_suite_name(), test.name());
	}

	int result_count_ = 0;
};

} // namespace

int main(int argc, char **argv)
{
	std::setvbuf(stdout, nullptr, _IOLBF, 0);
	testing::InitGoogleTest(&argc, argv);

	testing::TestEventListeners &listeners = testing::UnitTest::GetInstance()->listeners();

	delete listeners.Release(listeners.default_result_printer());
	listeners.Append(new ktap_printer);
	return RUN_ALL_TESTS();
}
