/* SPDX-License-Identifier: MIT */
/* Internal: the base class of the synchronizers. */
#ifndef AQS_OBJECT_HPP
#define AQS_OBJECT_HPP

#include <aqs/descriptor.hpp>
#include <aqs/error.hpp>

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <memory>
#include <type_traits>

namespace aqs
{

/* A type is transferable if a copy of its bytes can be meaningful in another process. */
template <class T>
concept transferable = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> &&
		       !std::is_array_v<T>;

namespace detail
{

/* @Storage holds a @Native object.  They differ if the C type has a variable size. */
template <class Native, class Storage = Native> class object
{
public:
	using native_handle_type = Native *;

	object(const object &) = delete;
	object &operator=(const object &) = delete;

	[[nodiscard]] Native *native_handle() noexcept
	{
		return static_cast<Native *>(static_cast<void *>(&storage_));
	}

	[[nodiscard]] const Native *native_handle() const noexcept
	{
		return static_cast<const Native *>(static_cast<const void *>(&storage_));
	}

	/* Name the object for aqsctl, as aqs_set_name() does. */
	void set_name(const char *name)
	{
		check_result(aqs_set_name(native_handle(), name), "aqs_set_name");
	}

protected:
	object() = default;

	constexpr explicit object(const Storage &initial) noexcept : storage_(initial)
	{
	}

private:
	Storage storage_;
};

inline constexpr std::size_t cache_line_size = 64;

template <std::size_t Size> struct alignas(cache_line_size) raw_storage {
	std::byte bytes[Size];
};

template <class T> using bytes_of = std::array<std::byte, sizeof(T)>;

/* Copy a @T from memory of any alignment.  @T need not have a default constructor. */
template <transferable T> T load_value(const void *source) noexcept
{
	bytes_of<T> bytes;

	std::memcpy(bytes.data(), source, sizeof(T));
	return std::bit_cast<T>(bytes);
}

/* The static initializers do not check their arguments, so the constructors do. */
constexpr void check_argument(bool is_valid, const char *requirement)
{
	check_result(is_valid ? 0 : EINVAL, requirement);
}

/* Call one of the C functions that store a pollable descriptor in their last argument. */
template <class Open, class... Arguments>
descriptor open_pollfd(const char *operation, Open open, Arguments... arguments)
{
	int fd = -1;

	check_result(open(arguments..., &fd), operation);
	return descriptor(fd);
}

} // namespace detail

} // namespace aqs

#endif /* AQS_OBJECT_HPP */
