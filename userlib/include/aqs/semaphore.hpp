/* SPDX-License-Identifier: MIT */
/* The counting semaphore.  See aqs_sem(3). */
#ifndef AQS_SEMAPHORE_HPP
#define AQS_SEMAPHORE_HPP

#include <aqs/object.hpp>
#include <aqs/wait_limit.hpp>

#include <cstdint>
#include <mutex>

namespace aqs
{

class semaphore : public detail::object<aqs_sem_t>
{
public:
	/*
	 * With AQS_UNDO in @flags, the permits of a process return to the semaphore when it dies.
	 */
	constexpr explicit semaphore(std::int32_t permits, unsigned int flags = 0)
		: object(aqs_sem_t AQS_SEM_INIT(permits, flags))
	{
		detail::check_argument(
			!(flags & ~(AQS_FAIR | AQS_UNDO)),
			"aqs: the flags of a semaphore must be AQS_FAIR or AQS_UNDO");
	}

	[[gnu::always_inline]] void acquire(std::int32_t count = 1)
	{
		detail::check_result(aqs_sem_acquire(native_handle(), count), "aqs_sem_acquire");
	}

	[[nodiscard, gnu::always_inline]] bool try_acquire(std::int32_t count = 1)
	{
		return detail::check_try_result(aqs_sem_tryacquire(native_handle(), count),
						"aqs_sem_tryacquire");
	}

	[[nodiscard]] bool try_acquire(const wait_limit &limit, std::int32_t count = 1)
	{
		auto try_now = [&] { return aqs_sem_tryacquire(native_handle(), count); };
		auto wait_until = [&](auto deadline) {
			return aqs_sem_acquire_until(native_handle(), count, deadline);
		};

		return detail::check_try_result(limit.wait(try_now, wait_until), "aqs_sem_acquire");
	}

	template <class Rep, class Period>
	[[nodiscard]] bool try_acquire_for(const std::chrono::duration<Rep, Period> &duration)
	{
		return try_acquire(duration);
	}

	template <class Clock, class Duration>
	[[nodiscard]] bool try_acquire_until(const std::chrono::time_point<Clock, Duration> &time)
	{
		return try_acquire(time);
	}

	[[gnu::always_inline]] void release(std::int32_t count = 1)
	{
		detail::check_result(aqs_sem_release(native_handle(), count), "aqs_sem_release");
	}

	[[nodiscard]] std::int32_t get_available_permits()
	{
		std::int32_t count = 0;

		detail::check_result(aqs_sem_available(native_handle(), &count),
				     "aqs_sem_available");
		return count;
	}

	/* The descriptor polls as readable while @count permits are available. */
	[[nodiscard]] descriptor open_pollfd(std::int32_t count = 1)
	{
		return detail::open_pollfd("aqs_sem_pollfd", aqs_sem_pollfd, native_handle(),
					   count);
	}
};

/* A permit_guard holds permits of a semaphore for its lifetime. */
class [[nodiscard]] permit_guard
{
public:
	[[nodiscard]] explicit permit_guard(semaphore &source, std::int32_t count = 1)
		: semaphore_(source), count_(count)
	{
		semaphore_.acquire(count_);
	}

	/* Take over permits that the caller has, for example from try_acquire(). */
	[[nodiscard]] permit_guard(semaphore &source, std::adopt_lock_t,
				   std::int32_t count = 1) noexcept
		: semaphore_(source), count_(count)
	{
	}

	permit_guard(const permit_guard &) = delete;
	permit_guard &operator=(const permit_guard &) = delete;

	~permit_guard()
	{
		aqs_sem_release(semaphore_.native_handle(), count_);
	}

private:
	semaphore &semaphore_;
	std::int32_t count_;
};

} // namespace aqs

#endif /* AQS_SEMAPHORE_HPP */
