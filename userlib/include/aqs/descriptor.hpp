/* SPDX-License-Identifier: MIT */
/* An owned file descriptor. */
#ifndef AQS_DESCRIPTOR_HPP
#define AQS_DESCRIPTOR_HPP

#include <unistd.h>

#include <utility>

namespace aqs
{

class descriptor
{
public:
	descriptor() = default;

	explicit descriptor(int fd) noexcept : fd_(fd)
	{
	}

	descriptor(descriptor &&other) noexcept : fd_(other.release())
	{
	}

	descriptor &operator=(descriptor other) noexcept
	{
		std::swap(fd_, other.fd_);
		return *this;
	}

	~descriptor()
	{
		if (fd_ >= 0)
			::close(fd_);
	}

	/* The result is -1 if the object owns no descriptor. */
	[[nodiscard]] int get() const noexcept
	{
		return fd_;
	}

	[[nodiscard]] int release() noexcept
	{
		return std::exchange(fd_, -1);
	}

private:
	int fd_ = -1;
};

} // namespace aqs

#endif /* AQS_DESCRIPTOR_HPP */
