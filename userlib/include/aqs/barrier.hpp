/* SPDX-License-Identifier: MIT */
/* The cyclic barrier.  See aqs_barrier(3). */
#ifndef AQS_BARRIER_HPP
#define AQS_BARRIER_HPP

#include <aqs/object.hpp>
#include <aqs/wait_limit.hpp>

#include <cstdint>
#include <functional>

namespace aqs
{

/*
 * A wait returns the caller's arrival index, which is 0 for the last party.  That party calls
 * @action before any is released; an exception from @action breaks the barrier.  While the barrier
 * is broken, waits throw std::system_error with EPIPE.
 */
class barrier : public detail::object<aqs_barrier_t>
{
public:
	constexpr explicit barrier(std::int32_t parties)
		: object(aqs_barrier_t AQS_BARRIER_INIT(std::max(parties, 1)))
	{
		detail::check_argument(parties >= 1, "aqs: a barrier needs at least one party");
	}

	std::int32_t arrive_and_wait()
	{
		std::int32_t index = 0;

		detail::check_result(aqs_barrier_wait(native_handle(), &index), "aqs_barrier_wait");
		return index;
	}

	template <std::invocable Action> std::int32_t arrive_and_wait(Action action)
	{
		std::int32_t index = 0;
		int rc = aqs_barrier_wait_action(native_handle(), &index, call_action<Action>,
						 &action);

		detail::check_result(rc, "aqs_barrier_wait_action");
		return index;
	}

	/*
	 * The result is empty if @limit ended the wait, which breaks the barrier.  The wait cannot
	 * be resumed, so a clock other than steady_clock and system_clock is read only at its
	 * start.
	 */
	[[nodiscard]] std::optional<std::int32_t> try_arrive_and_wait(const wait_limit &limit)
	{
		return wait_with_limit(limit, [&](auto index, auto deadline) {
			return aqs_barrier_wait_until(native_handle(), index, deadline);
		});
	}

	template <std::invocable Action>
	[[nodiscard]] std::optional<std::int32_t> try_arrive_and_wait(const wait_limit &limit,
								      Action action)
	{
		return wait_with_limit(limit, [&](auto index, auto deadline) {
			return aqs_barrier_wait_action_until(native_handle(), index,
							     call_action<Action>, &action,
							     deadline);
		});
	}

	/* Between join() and leave(), the death of the calling thread breaks the barrier. */
	void join()
	{
		detail::check_result(aqs_barrier_join(native_handle()), "aqs_barrier_join");
	}

	void leave()
	{
		detail::check_result(aqs_barrier_leave(native_handle()), "aqs_barrier_leave");
	}

	void mark_broken()
	{
		detail::check_result(aqs_barrier_break(native_handle()), "aqs_barrier_break");
	}

	/* Make the barrier usable again if it is broken. */
	void mend()
	{
		detail::check_result(aqs_barrier_mend(native_handle()), "aqs_barrier_mend");
	}

private:
	template <class Action> static int call_action(void *action)
	{
		std::invoke(*static_cast<Action *>(action));
		return 0;
	}

	template <class WaitUntil>
	static std::optional<std::int32_t> wait_with_limit(const wait_limit &limit,
							   WaitUntil wait_until)
	{
		std::int32_t index = 0;
		int rc = limit.wait_once(
			[&](auto deadline) { return wait_until(&index, deadline); });

		if (!detail::check_try_result(rc, "aqs_barrier_wait_until"))
			return std::nullopt;
		return index;
	}
};

} // namespace aqs

#endif /* AQS_BARRIER_HPP */
