/* SPDX-License-Identifier: MIT */
/* The count-down latch.  See aqs_latch(3). */
#ifndef AQS_LATCH_HPP
#define AQS_LATCH_HPP

#include <aqs/object.hpp>
#include <aqs/wait_limit.hpp>

#include <cstdint>

namespace aqs
{

/* Once the latch is broken, its operations throw std::system_error with EPIPE. */
class latch : public detail::object<aqs_latch_t>
{
public:
	constexpr explicit latch(std::int32_t count)
		: object(aqs_latch_t AQS_LATCH_INIT(std::max(count, 0)))
	{
		detail::check_argument(count >= 0,
				       "aqs: the count of a latch must not be negative");
	}

	void count_down()
	{
		detail::check_result(aqs_latch_count_down(native_handle()), "aqs_latch_count_down");
	}

	void wait()
	{
		detail::check_result(aqs_latch_wait(native_handle()), "aqs_latch_wait");
	}

	[[nodiscard]] bool try_wait(const wait_limit &limit = {})
	{
		auto try_now = [&] { return aqs_latch_trywait(native_handle()); };
		auto wait_until = [&](auto deadline) {
			return aqs_latch_wait_until(native_handle(), deadline);
		};

		return detail::check_try_result(limit.wait(try_now, wait_until), "aqs_latch_wait");
	}

	void arrive_and_wait()
	{
		count_down();
		wait();
	}

	/* Break the latch if the calling thread dies before its count_down(). */
	void join()
	{
		detail::check_result(aqs_latch_join(native_handle()), "aqs_latch_join");
	}

	void mark_broken()
	{
		detail::check_result(aqs_latch_break(native_handle()), "aqs_latch_break");
	}

	[[nodiscard]] std::int32_t get_count() const noexcept
	{
		return aqs_latch_count(native_handle());
	}

	/* The descriptor polls as readable once the latch is open or broken. */
	[[nodiscard]] descriptor open_pollfd()
	{
		return detail::open_pollfd("aqs_latch_pollfd", aqs_latch_pollfd, native_handle());
	}
};

} // namespace aqs

#endif /* AQS_LATCH_HPP */
