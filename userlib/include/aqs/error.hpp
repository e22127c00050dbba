/* SPDX-License-Identifier: MIT */
/* The exceptions and the results of the C++ interface. */
#ifndef AQS_ERROR_HPP
#define AQS_ERROR_HPP

#if __cplusplus <= 202002L
#error "The C++ interface of aqs needs C++23: compile with -std=c++23, or use <aqs.h>"
#endif

#include <aqs.h>

#include <expected>
#include <optional>
#include <string>
#include <system_error>

namespace aqs
{

/* These are the reasons for which a try_ form of a queue or a future has no effect. */
enum class wait_error {
	timeout, /* The time limit expired, or there was none and the call would have to wait. */
	stopped, /* A stop was requested, or the thread was interrupted. */
	closed,	 /* The queue is closed and, for a consumer, has nothing left to deliver. */
};

template <class T> using wait_result = std::expected<T, wait_error>;

/* A holder of a lock died or marked its data inconsistent, and no thread has repaired the data. */
class owner_dead_error : public std::system_error
{
public:
	owner_dead_error(const void *lock, const std::optional<aqs_dead_holder> &holder)
		: std::system_error(EOWNERDEAD, std::generic_category(), describe_holder(holder)),
		  lock_(lock), holder_(holder)
	{
	}

	/* Get the address of the lock, which identifies it among those given to std::lock(). */
	[[nodiscard]] const void *get_lock() const noexcept
	{
		return lock_;
	}

	/* The result is empty if aqs_get_dead_holder() could not identify the thread. */
	[[nodiscard]] const std::optional<aqs_dead_holder> &get_holder() const noexcept
	{
		return holder_;
	}

private:
	static std::string describe_holder(const std::optional<aqs_dead_holder> &holder)
	{
		if (!holder)
			return "aqs: the lock's data needs repair";
		return "aqs: thread " + std::to_string(holder->tid) + " of process " +
		       std::to_string(holder->pid) + " left the lock's data in need of repair";
	}

	const void *lock_;
	std::optional<aqs_dead_holder> holder_;
};

namespace detail
{

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(int rc, const char *operation)
{
	throw std::system_error(rc, std::generic_category(), operation);
}

constexpr void check_result(int rc, const char *operation)
{
	if (rc) [[unlikely]]
		throw_error(rc, operation);
}

constexpr bool is_wait_abandoned(int rc) noexcept
{
	return rc == EBUSY || rc == ETIMEDOUT || rc == EINTR;
}

/* Return whether the call succeeded.  Throw unless it succeeded or merely stopped waiting. */
inline bool check_try_result(int rc, const char *operation)
{
	if (is_wait_abandoned(rc))
		return false;
	check_result(rc, operation);
	return true;
}

/* Convert the non-zero result @rc to a wait_error, or throw if it has no such equivalent. */
inline std::unexpected<wait_error> make_wait_error(int rc, const char *operation)
{
	if (rc == EPIPE)
		return std::unexpected(wait_error::closed);
	check_try_result(rc, operation);
	return std::unexpected(rc == EINTR ? wait_error::stopped : wait_error::timeout);
}

inline wait_result<void> make_wait_result(int rc, const char *operation)
{
	return rc ? make_wait_error(rc, operation) : wait_result<void>();
}

} // namespace detail

} // namespace aqs

#endif /* AQS_ERROR_HPP */
