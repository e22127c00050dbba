/* SPDX-License-Identifier: MIT */
/* The bounded blocking queue.  See aqs_queue(3). */
#ifndef AQS_QUEUE_HPP
#define AQS_QUEUE_HPP

#include <aqs/object.hpp>
#include <aqs/wait_limit.hpp>

namespace aqs
{
namespace detail
{

/* This is aqs_queue_bytes() as a constant expression, without the final padding. */
consteval std::size_t get_queue_size(std::size_t capacity, std::size_t item_size)
{
	return 256 + capacity * item_size;
}

} // namespace detail

/* The queue contains its @Capacity slots.  An item that a consumer has popped dies with it. */
template <transferable T, std::size_t Capacity>
class queue
	: public detail::object<aqs_queue_t,
				detail::raw_storage<detail::get_queue_size(Capacity, sizeof(T))>>
{
	static_assert(Capacity >= 1 && Capacity <= 1 << 30 && sizeof(T) <= 1 << 30 &&
			      Capacity <= PTRDIFF_MAX / sizeof(T),
		      "the capacity and the item size must be between 1 and 2^30");

public:
	using value_type = T;

	queue() : queue(0)
	{
	}

	explicit queue(unsigned int flags)
	{
		detail::check_argument(aqs_queue_bytes(Capacity, sizeof(T)) <= sizeof(queue),
				       "aqs: the library's queue is larger than that of <aqs.hpp>");
		detail::check_result(aqs_queue_init(this->native_handle(), Capacity, sizeof(T),
						    flags),
				     "aqs_queue_init");
	}

	/* If the queue is closed, this call throws std::system_error with EPIPE. */
	void push(const T &item)
	{
		detail::check_result(aqs_queue_put(this->native_handle(), std::addressof(item)),
				     "aqs_queue_put");
	}

	[[nodiscard]] wait_result<void> try_push(const T &item, const wait_limit &limit = {})
	{
		const void *source = std::addressof(item);
		auto try_now = [&] { return aqs_queue_tryput(this->native_handle(), source); };
		auto wait_until = [&](auto deadline) {
			return aqs_queue_put_until(this->native_handle(), source, deadline);
		};

		return detail::make_wait_result(limit.wait(try_now, wait_until), "aqs_queue_put");
	}

	/* The result is empty once the queue is closed and empty. */
	[[nodiscard]] std::optional<T> pop()
	{
		detail::bytes_of<T> item;
		int rc = aqs_queue_take(this->native_handle(), &item);

		if (rc == EPIPE)
			return std::nullopt;
		detail::check_result(rc, "aqs_queue_take");
		return std::bit_cast<T>(item);
	}

	[[nodiscard]] wait_result<T> try_pop(const wait_limit &limit = {})
	{
		detail::bytes_of<T> item;
		auto try_now = [&] { return aqs_queue_trytake(this->native_handle(), &item); };
		auto wait_until = [&](auto deadline) {
			return aqs_queue_take_until(this->native_handle(), &item, deadline);
		};

		if (int rc = limit.wait(try_now, wait_until))
			return detail::make_wait_error(rc, "aqs_queue_take");
		return std::bit_cast<T>(item);
	}

	void close()
	{
		detail::check_result(aqs_queue_close(this->native_handle()), "aqs_queue_close");
	}

	/* The queue closes when the last producer that has joined leaves or dies. */
	void join()
	{
		detail::check_result(aqs_queue_join(this->native_handle()), "aqs_queue_join");
	}

	void leave()
	{
		detail::check_result(aqs_queue_leave(this->native_handle()), "aqs_queue_leave");
	}

	/* Get the number of producers that died without leaving. */
	[[nodiscard]] unsigned int get_crash_count()
	{
		unsigned int count = 0;

		detail::check_result(aqs_queue_crashes(this->native_handle(), &count),
				     "aqs_queue_crashes");
		return count;
	}

	[[nodiscard]] std::size_t size() const noexcept
	{
		return aqs_queue_size(this->native_handle());
	}

	[[nodiscard]] static constexpr std::size_t capacity() noexcept
	{
		return Capacity;
	}

	/* @end is AQS_QUEUE_PUT for try_push(), or AQS_QUEUE_TAKE for try_pop(). */
	[[nodiscard]] descriptor open_pollfd(aqs_queue_end end)
	{
		return detail::open_pollfd("aqs_queue_pollfd", aqs_queue_pollfd,
					   this->native_handle(), end);
	}
};

} // namespace aqs

#endif /* AQS_QUEUE_HPP */
