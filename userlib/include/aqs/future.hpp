/* SPDX-License-Identifier: MIT */
/* The future.  See aqs_future(3). */
#ifndef AQS_FUTURE_HPP
#define AQS_FUTURE_HPP

#include <aqs/object.hpp>
#include <aqs/wait_limit.hpp>

#include <cstdint>
#include <cstring>
#include <functional>

namespace aqs
{

/* The task of a future failed.  The error code is EREMOTE. */
class task_error : public std::system_error
{
public:
	explicit task_error(std::uint64_t value)
		: std::system_error(EREMOTE, std::generic_category(),
				    "aqs: the task failed with error " + std::to_string(value)),
		  value_(value)
	{
	}

	/* Get the argument of set_error(), or ENOTRECOVERABLE if the task threw an exception. */
	[[nodiscard]] std::uint64_t get_value() const noexcept
	{
		return value_;
	}

private:
	std::uint64_t value_;
};

/*
 * One object is both the promise and the future of a value of up to 8 bytes.  get() and try_get()
 * throw task_error if the task failed, and std::system_error with ECANCELED if it was cancelled or
 * with EPIPE if its claimant is dead.
 */
template <transferable T> class future : public detail::object<aqs_future_t>
{
	static_assert(sizeof(T) <= sizeof(std::uint64_t), "a future holds at most 8 bytes");

public:
	constexpr future() noexcept : object(aqs_future_t AQS_FUTURE_INIT)
	{
	}

	/* Become the claimant.  The result is false if a live one exists or the future is done. */
	[[nodiscard]] bool try_claim()
	{
		return check_transition(aqs_future_claim(native_handle()), "aqs_future_claim");
	}

	/* These three calls return false if the future was already done, or was cancelled. */
	bool set_value(const T &value)
	{
		return check_transition(aqs_future_complete(native_handle(), encode_value(value)),
					"aqs_future_complete");
	}

	bool set_error(std::uint64_t error)
	{
		return check_transition(aqs_future_fail(native_handle(), error), "aqs_future_fail");
	}

	bool cancel(bool interrupt = false)
	{
		return check_transition(aqs_future_cancel(native_handle(), interrupt),
					"aqs_future_cancel");
	}

	/*
	 * Claim the future and complete it with the result of @task.  The result is false if the
	 * claim failed or the future was cancelled.  An exception from @task fails the future.
	 */
	template <std::invocable Task> bool run(Task task)
	{
		auto call_task = [](void *argument, std::uint64_t *word) {
			*word = encode_value(std::invoke(*static_cast<Task *>(argument)));
			return 0;
		};

		return check_transition(aqs_future_run(native_handle(), call_task, &task),
					"aqs_future_run");
	}

	T get()
	{
		std::uint64_t word = 0;
		int rc = aqs_future_get(native_handle(), &word);

		return decode_result(rc, word);
	}

	[[nodiscard]] wait_result<T> try_get(const wait_limit &limit = {})
	{
		std::uint64_t word = 0;
		auto try_now = [&] { return aqs_future_tryget(native_handle(), &word); };
		auto wait_until = [&](auto deadline) {
			return aqs_future_get_until(native_handle(), &word, deadline);
		};
		int rc = limit.wait(try_now, wait_until);

		if (detail::is_wait_abandoned(rc))
			return detail::make_wait_error(rc, "aqs_future_get");
		return decode_result(rc, word);
	}

	void reset()
	{
		detail::check_result(aqs_future_reset(native_handle()), "aqs_future_reset");
	}

	/* The descriptor polls as readable while the future is done or its claimant is dead. */
	[[nodiscard]] descriptor open_pollfd()
	{
		return detail::open_pollfd("aqs_future_pollfd", aqs_future_pollfd, native_handle());
	}

private:
	static bool check_transition(int rc, const char *operation)
	{
		return rc != EALREADY && rc != ECANCELED && detail::check_try_result(rc, operation);
	}

	static std::uint64_t encode_value(const T &value) noexcept
	{
		std::uint64_t word = 0;

		std::memcpy(&word, std::addressof(value), sizeof(T));
		return word;
	}

	static T decode_result(int rc, std::uint64_t word)
	{
		if (rc == EREMOTE)
			throw task_error(word);
		detail::check_result(rc, "aqs_future_get");
		return detail::load_value<T>(&word);
	}
};

} // namespace aqs

#endif /* AQS_FUTURE_HPP */
