/* SPDX-License-Identifier: MIT */
/* Time limits and stop tokens, and their conversion to the deadlines of the C calls. */
#ifndef AQS_WAIT_LIMIT_HPP
#define AQS_WAIT_LIMIT_HPP

#include <aqs/error.hpp>

#include <algorithm>
#include <chrono>
#include <limits>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace aqs
{

/*
 * A wait_limit says when a try_ form stops waiting.  It converts from a duration, a time point of
 * any clock, a stop token, or a braced stop token and time.  A duration counts from the
 * construction of the limit, so one limit can bound a series of calls.  The default limit permits
 * no waiting.
 *
 * A stop request is delivered as aqs_interrupt(), so a wait that has a stop token also ends if its
 * thread is interrupted.  All other waits leave the interrupt flag as it is.
 */
class wait_limit
{
public:
	wait_limit() = default;

	template <class Clock, class Duration>
	wait_limit(const std::chrono::time_point<Clock, Duration> &time)
		: time_(time.time_since_epoch()), read_clock_(read_clock<Clock>)
	{
	}

	template <class Rep, class Period>
	wait_limit(const std::chrono::duration<Rep, Period> &duration)
		: time_(read_clock<steady_clock>() + wide_duration(duration)),
		  read_clock_(read_clock<steady_clock>)
	{
	}

	template <class Time> wait_limit(std::stop_token token, const Time &time) : wait_limit(time)
	{
		token_ = std::move(token);
	}

	wait_limit(std::stop_token token) : wait_limit(std::move(token), wide_duration::max())
	{
	}

	/* Return whether the time limit has been reached on its own clock. */
	[[nodiscard]] bool has_expired() const
	{
		return !read_clock_ || !(read_clock_() < time_);
	}

	/*
	 * Call @wait_until, which is a C _until form with only its deadline left to supply, and
	 * return its result.  A clock other than steady_clock and system_clock is approximated by
	 * steady_clock, so the result can be ETIMEDOUT before has_expired() is true.
	 */
	template <class WaitUntil> int wait_once(WaitUntil wait_until) const
	{
		timespec deadline = make_deadline();

		if (!token_)
			return wait_until(&deadline);

		interrupt_request request;
		std::stop_callback callback(*token_, [&request] { request.send(); });

		return request.result = wait_until(&deadline);
	}

	/*
	 * Call @try_now if the limit permits no waiting, and otherwise @wait_until up to the limit.
	 */
	template <class Try, class WaitUntil> int wait(Try try_now, WaitUntil wait_until) const
	{
		int rc;

		if (!read_clock_)
			return try_now();
		do {
			rc = wait_once(wait_until);
		} while (rc == ETIMEDOUT && !has_expired());
		return rc;
	}

private:
	using steady_clock = std::chrono::steady_clock;
	/* Conversions to this type cannot overflow, even from hours::max(). */
	using wide_duration = std::chrono::duration<long double, std::nano>;

	/* This outlives the stop callback, and withdraws an interrupt that came too late. */
	struct interrupt_request {
		aqs_thread_t thread = aqs_self();
		bool was_interrupted = aqs_is_interrupted();
		bool is_sent = false;
		int result = 0;

		void send() noexcept
		{
			is_sent = !aqs_interrupt(thread);
		}

		~interrupt_request()
		{
			if (is_sent && (!was_interrupted || result == EINTR))
				aqs_clear_interrupt();
		}
	};

	template <class Clock> static wide_duration read_clock()
	{
		return Clock::now().time_since_epoch();
	}

	timespec make_deadline() const
	{
		constexpr auto ns_per_second = std::nano::den;
		/* The largest time fits both in time_t and in 64 bits of nanoseconds. */
		constexpr wide_duration max_time =
			std::chrono::seconds(std::min<long long>(std::numeric_limits<time_t>::max(),
								 INT64_MAX / ns_per_second) -
					     1);
		unsigned int flags = token_ ? 0 : AQS_NO_INTERRUPT;
		wide_duration time = time_;
		timespec deadline{};

		if (read_clock_ == read_clock<std::chrono::system_clock>) {
			flags |= AQS_REALTIME;
		} else if (read_clock_ && read_clock_ != read_clock<steady_clock>) {
			time -= read_clock_();
			time += read_clock<steady_clock>();
		}
		if (time > wide_duration::zero()) {
			auto ns = std::chrono::ceil<std::chrono::nanoseconds>(
				std::min(time, max_time));

			deadline.tv_sec = static_cast<time_t>(ns.count() / ns_per_second);
			deadline.tv_nsec = static_cast<long>(ns.count() % ns_per_second);
		}
		aqs_make_deadline(&deadline, &deadline, flags);
		return deadline;
	}

	wide_duration time_{};
	wide_duration (*read_clock_)() = nullptr;
	std::optional<std::stop_token> token_;
};

} // namespace aqs

#endif /* AQS_WAIT_LIMIT_HPP */
