/* SPDX-License-Identifier: MIT */
/* The message queue with acknowledgement and redelivery.  See aqs_mq(3). */
#ifndef AQS_MESSAGE_QUEUE_HPP
#define AQS_MESSAGE_QUEUE_HPP

#include <aqs/object.hpp>
#include <aqs/wait_limit.hpp>

#include <cstdint>
#include <ranges>
#include <span>
#include <string_view>

namespace aqs
{
namespace detail
{

/* This is aqs_mq_bytes() as a constant expression. */
consteval std::size_t get_message_queue_size(std::size_t capacity, std::size_t max_size)
{
	auto align = [](std::size_t size) {
		return (size + cache_line_size - 1) & ~(cache_line_size - 1);
	};

	return align(256 + std::bit_ceil(capacity) * 24) + capacity * align(max_size);
}

template <class Payload> std::span<const std::byte> get_payload_bytes(const Payload &payload)
{
	if constexpr (std::convertible_to<const Payload &, std::string_view>) {
		return std::as_bytes(std::span(std::string_view(payload)));
	} else if constexpr (std::ranges::contiguous_range<const Payload>) {
		static_assert(
			transferable<std::ranges::range_value_t<const Payload>>,
			"the elements of a message must be trivially copyable, and not pointers");
		return std::as_bytes(std::span(payload));
	} else {
		static_assert(
			transferable<Payload> && !std::ranges::view<Payload>,
			"a message must be text, a contiguous range or a trivially copyable value");
		return std::as_bytes(std::span(std::addressof(payload), 1));
	}
}

/* A thread's hold on a slot.  The destructor passes a hold that has not ended to @Abandon. */
template <int Abandon(aqs_mq_t *, const aqs_message *)> class slot_hold
{
public:
	/* Take over a hold that a C call, such as aqs_wait_any(), has stored in @slot. */
	slot_hold(aqs_mq_t *queue, const aqs_message &slot) noexcept : queue_(queue), slot_(slot)
	{
	}

	slot_hold(slot_hold &&other) noexcept
		: queue_(std::exchange(other.queue_, nullptr)),
		  slot_(std::exchange(other.slot_, {}))
	{
	}

	slot_hold &operator=(slot_hold &&other) noexcept
	{
		slot_hold previous(std::move(other));

		std::swap(queue_, previous.queue_);
		std::swap(slot_, previous.slot_);
		return *this;
	}

	~slot_hold()
	{
		if (queue_)
			Abandon(queue_, &slot_);
	}

	/* The bytes are in the queue's memory.  The span is empty once the hold has ended. */
	[[nodiscard]] std::span<std::byte> get_bytes() const noexcept
	{
		return { static_cast<std::byte *>(slot_.data), slot_.size };
	}

protected:
	/* End the hold with the C function @call.  Of its errors, only EPIPE also ends the hold. */
	template <class Call, class... Arguments>
	void end_hold(const char *operation, Call call, Arguments... arguments)
	{
		int rc = queue_ ? call(queue_, &slot_, arguments...) : EPERM;

		if (!rc || rc == EPIPE) {
			queue_ = nullptr;
			slot_.data = nullptr;
			slot_.size = 0;
		}
		check_result(rc, operation);
	}

	aqs_mq_t *queue_;
	aqs_message slot_;
};

} // namespace detail

/*
 * A received message.  Unless it has been acknowledged, its destructor returns it to the queue, so
 * an exception loses no message.  It belongs to the thread that received it, which alone can
 * acknowledge or return it.
 */
class message : public detail::slot_hold<aqs_mq_requeue>
{
public:
	using slot_hold::slot_hold;

	[[nodiscard]] std::string_view get_text() const noexcept
	{
		return { static_cast<const char *>(slot_.data), slot_.size };
	}

	/* If the message does not have the size of @T, this call throws EBADMSG. */
	template <transferable T> [[nodiscard]] T get_value() const
	{
		if (slot_.size != sizeof(T))
			detail::throw_error(EBADMSG,
					    "aqs: the message and the type differ in size");
		return detail::load_value<T>(slot_.data);
	}

	/* The count is 1 for the first delivery. */
	[[nodiscard]] std::uint32_t get_delivery_count() const noexcept
	{
		return slot_.delivery_count;
	}

	void acknowledge()
	{
		end_hold("aqs_mq_ack", aqs_mq_ack);
	}

	void requeue()
	{
		end_hold("aqs_mq_requeue", aqs_mq_requeue);
	}
};

/*
 * A slot in which its thread writes a message.  The destructor cancels it unless it was committed.
 */
class reservation : public detail::slot_hold<aqs_mq_cancel>
{
public:
	using slot_hold::slot_hold;

	/* Send the first @size bytes of get_bytes(). */
	void commit(std::size_t size)
	{
		end_hold("aqs_mq_commit", aqs_mq_commit, size);
	}
};

/*
 * The queue contains its @Capacity slots of @MaxSize bytes.  A payload is text, a contiguous range
 * or one trivially copyable value.  A payload longer than @MaxSize throws EMSGSIZE.  If the queue
 * is closed, send() and reserve() throw EPIPE.
 */
template <std::size_t Capacity, std::size_t MaxSize>
class message_queue
	: public detail::object<
		  aqs_mq_t, detail::raw_storage<detail::get_message_queue_size(Capacity, MaxSize)>>
{
	static_assert(Capacity >= 1 && Capacity <= AQS_MAX_MESSAGES,
		      "the capacity must be between 1 and AQS_MAX_MESSAGES");
	static_assert(MaxSize >= 1 && MaxSize <= AQS_MAX_MESSAGE_SIZE,
		      "the maximum size must be between 1 and AQS_MAX_MESSAGE_SIZE");

public:
	message_queue() : message_queue(0)
	{
	}

	explicit message_queue(unsigned int flags)
	{
		std::size_t size = aqs_mq_bytes(Capacity, MaxSize);

		detail::check_argument(size <= sizeof(message_queue),
				       "aqs: the library's queue is larger than that of <aqs.hpp>");
		detail::check_result(aqs_mq_init(this->native_handle(), Capacity, MaxSize, flags),
				     "aqs_mq_init");
	}

	template <class Payload> void send(const Payload &payload)
	{
		auto bytes = detail::get_payload_bytes(payload);

		detail::check_result(aqs_mq_send(this->native_handle(), bytes.data(), bytes.size()),
				     "aqs_mq_send");
	}

	template <class Payload>
	[[nodiscard]] wait_result<void> try_send(const Payload &payload,
						 const wait_limit &limit = {})
	{
		auto bytes = detail::get_payload_bytes(payload);
		aqs_mq_t *handle = this->native_handle();
		auto try_now = [&] { return aqs_mq_trysend(handle, bytes.data(), bytes.size()); };
		auto wait_until = [&](auto deadline) {
			return aqs_mq_send_until(handle, bytes.data(), bytes.size(), deadline);
		};

		return detail::make_wait_result(limit.wait(try_now, wait_until), "aqs_mq_send");
	}

	[[nodiscard]] reservation reserve()
	{
		aqs_message slot;

		detail::check_result(aqs_mq_reserve(this->native_handle(), &slot),
				     "aqs_mq_reserve");
		return { this->native_handle(), slot };
	}

	[[nodiscard]] wait_result<reservation> try_reserve(const wait_limit &limit = {})
	{
		aqs_message slot;
		auto try_now = [&] { return aqs_mq_tryreserve(this->native_handle(), &slot); };
		auto wait_until = [&](auto deadline) {
			return aqs_mq_reserve_until(this->native_handle(), &slot, deadline);
		};

		if (int rc = limit.wait(try_now, wait_until))
			return detail::make_wait_error(rc, "aqs_mq_reserve");
		return reservation(this->native_handle(), slot);
	}

	/* The result is empty once the queue is closed and every message has been acknowledged. */
	[[nodiscard]] std::optional<message> receive()
	{
		aqs_message slot;
		int rc = aqs_mq_receive(this->native_handle(), &slot);

		if (rc == EPIPE)
			return std::nullopt;
		detail::check_result(rc, "aqs_mq_receive");
		return message(this->native_handle(), slot);
	}

	[[nodiscard]] wait_result<message> try_receive(const wait_limit &limit = {})
	{
		aqs_message slot;
		auto try_now = [&] { return aqs_mq_tryreceive(this->native_handle(), &slot); };
		auto wait_until = [&](auto deadline) {
			return aqs_mq_receive_until(this->native_handle(), &slot, deadline);
		};

		if (int rc = limit.wait(try_now, wait_until))
			return detail::make_wait_error(rc, "aqs_mq_receive");
		return message(this->native_handle(), slot);
	}

	void close()
	{
		detail::check_result(aqs_mq_close(this->native_handle()), "aqs_mq_close");
	}

	[[nodiscard]] aqs_mq_info get_info() const noexcept
	{
		aqs_mq_info info;

		aqs_mq_get_info(this->native_handle(), &info);
		return info;
	}

	/* @end is AQS_QUEUE_PUT for try_send() and try_reserve(), or AQS_QUEUE_TAKE. */
	[[nodiscard]] descriptor open_pollfd(aqs_queue_end end)
	{
		return detail::open_pollfd("aqs_mq_pollfd", aqs_mq_pollfd, this->native_handle(),
					   end);
	}
};

} // namespace aqs

#endif /* AQS_MESSAGE_QUEUE_HPP */
