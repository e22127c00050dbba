/* SPDX-License-Identifier: MIT */
/* The user-defined synchronizer.  See aqs_sync(3). */
#ifndef AQS_SYNCHRONIZER_HPP
#define AQS_SYNCHRONIZER_HPP

#include <aqs/object.hpp>
#include <aqs/wait_limit.hpp>

#include <cstdint>

namespace aqs
{

/* An error number that a rule returns is thrown as std::system_error. */
class synchronizer : public detail::object<aqs_sync_t>
{
public:
	constexpr explicit synchronizer(std::uint64_t state = 0, unsigned int flags = 0)
		: object(aqs_sync_t AQS_SYNC_INIT(state, flags))
	{
		detail::check_argument(!(flags & ~AQS_FAIR),
				       "aqs: the flags of a synchronizer must be 0 or AQS_FAIR");
	}

	[[gnu::always_inline]] void acquire(const aqs_rules &rules, std::uint64_t argument = 0)
	{
		detail::check_result(aqs_sync_acquire(native_handle(), &rules, argument),
				     "aqs_sync_acquire");
	}

	[[nodiscard]] bool try_acquire(const aqs_rules &rules, std::uint64_t argument = 0,
				       const wait_limit &limit = {})
	{
		auto try_now = [&] {
			return aqs_sync_tryacquire(native_handle(), &rules, argument);
		};
		auto wait_until = [&](auto deadline) {
			return aqs_sync_acquire_until(native_handle(), &rules, argument, deadline);
		};

		return detail::check_try_result(limit.wait(try_now, wait_until),
						"aqs_sync_acquire");
	}

	[[gnu::always_inline]] void release(const aqs_rules &rules, std::uint64_t argument = 0)
	{
		detail::check_result(aqs_sync_release(native_handle(), &rules, argument),
				     "aqs_sync_release");
	}

	[[nodiscard]] std::uint64_t get_state() const noexcept
	{
		return aqs_sync_state(native_handle());
	}
};

} // namespace aqs

#endif /* AQS_SYNCHRONIZER_HPP */
