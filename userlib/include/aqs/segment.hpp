/* SPDX-License-Identifier: MIT */
/* An object in shared memory.  See aqs_open(3). */
#ifndef AQS_SEGMENT_HPP
#define AQS_SEGMENT_HPP

#include <aqs/descriptor.hpp>
#include <aqs/error.hpp>

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <concepts>
#include <filesystem>
#include <functional>
#include <memory>
#include <new>
#include <type_traits>

namespace aqs
{

/* This selects a segment without a name, which forked children share. */
inline constexpr struct anonymous_t {
	explicit anonymous_t() = default;
} anonymous;

struct segment_options {
	mode_t mode = 0600;	  /* The permissions of a new file, before the umask. */
	std::size_t size = 0;	  /* The initial size, if it exceeds that of the object. */
	std::size_t max_size = 0; /* The limit for grow(), or 0 for the initial size. */
	bool create = true; /* If false, the segment must exist, and supplies its own sizes. */
};

/*
 * A segment owns a mapping that starts with a @T.  Exactly one opener constructs the @T, from the
 * @arguments that follow the options.  If that constructor throws or its thread dies, the next
 * opener starts again.  The @T outlives the mapping, so it is never destroyed, and it must contain
 * no pointers.
 */
template <class T> class segment
{
	static_assert(std::is_trivially_destructible_v<T> && !std::is_polymorphic_v<T>,
		      "an object in a segment must have no destructor and no virtual functions");
	static_assert(alignof(T) <= 4096, "a segment is aligned to 4096 bytes");

public:
	template <class... Arguments>
	explicit segment(const std::filesystem::path &path, const segment_options &options = {},
			 Arguments &&...arguments)
	{
		map_file(path.c_str(), options, std::forward<Arguments>(arguments)...);
	}

	/* @fd is an empty file or a segment.  It is duplicated, and remains the caller's. */
	template <class... Arguments>
	explicit segment(int fd, const segment_options &options = {}, Arguments &&...arguments)
		: file_(adopt_descriptor(::fcntl(fd, F_DUPFD_CLOEXEC, 0), "aqs: duplicating fd"))
	{
		map_file(nullptr, options, std::forward<Arguments>(arguments)...);
	}

	template <class... Arguments>
	explicit segment(anonymous_t, const segment_options &options = {}, Arguments &&...arguments)
		: file_(adopt_descriptor(::memfd_create("aqs", MFD_CLOEXEC), "memfd_create"))
	{
		map_file(nullptr, options, std::forward<Arguments>(arguments)...);
	}

	[[nodiscard]] T *get() const noexcept
	{
		return static_cast<T *>(mapping_.get());
	}

	T *operator->() const noexcept
	{
		return get();
	}

	T &operator*() const noexcept
	{
		return *get();
	}

	/* Get a descriptor to send to another process, or -1 if the segment was opened by path. */
	[[nodiscard]] int get_descriptor() const noexcept
	{
		return file_.get();
	}

	[[nodiscard]] std::size_t get_size() const
	{
		std::size_t size = 0;

		detail::check_result(aqs_get_segment_size(mapping_.get(), &size, nullptr),
				     "aqs_get_segment_size");
		return size;
	}

	/* Extend the segment to @size bytes in every process.  No address changes. */
	void grow(std::size_t size)
	{
		detail::check_result(aqs_grow_segment(mapping_.get(), size), "aqs_grow_segment");
	}

	/*
	 * Call @repair if the file was in use when the machine went down; see aqs_recover_file().
	 */
	template <std::invocable<T &> Repair> void recover_file(Repair repair)
	{
		auto repair_memory = [&](void *memory) {
			std::invoke(repair, *static_cast<T *>(memory));
		};
		int rc = aqs_recover_file(mapping_.get(), call_function<decltype(repair_memory)>,
					  &repair_memory);

		detail::check_result(rc, "aqs_recover_file");
	}

private:
	struct mapping_deleter {
		void operator()(void *memory) const noexcept
		{
			aqs_close(memory);
		}
	};

	static descriptor adopt_descriptor(int fd, const char *operation)
	{
		detail::check_result(fd < 0 ? errno : 0, operation);
		return descriptor(fd);
	}

	template <class Function> static int call_function(void *memory, void *function)
	{
		(*static_cast<Function *>(function))(memory);
		return 0;
	}

	template <class... Arguments>
	void map_file(const char *path, const segment_options &options, Arguments &&...arguments)
	{
		auto construct = [&](void *memory) {
			if constexpr (std::constructible_from<T, Arguments...>)
				::new (memory) T(std::forward<Arguments>(arguments)...);
		};
		const aqs_segment_options native_options = {
			.path = path,
			.fd = file_.get(),
			.mode = options.mode,
			.size = options.create ? std::max(options.size, sizeof(T)) : 0,
			.max_size = options.create ? options.max_size : 0,
			.init = call_function<decltype(construct)>,
			.arg = &construct,
		};
		std::string operation = std::string("aqs: opening the segment ") +
					(path ? path : "in fd");
		void *memory = nullptr;

		/* An opener that does not create the segment needs no constructor arguments. */
		static_assert(!sizeof...(Arguments) || std::constructible_from<T, Arguments...>,
			      "the arguments do not match a constructor of the segment's object");
		if (options.create && !std::constructible_from<T, Arguments...>)
			detail::throw_error(EINVAL,
					    (operation + " without constructor arguments").c_str());
		detail::check_result(aqs_open_segment(&native_options, &memory), operation.c_str());
		mapping_.reset(memory);
		if (get_size() < sizeof(T))
			detail::throw_error(EINVAL,
					    (operation + ", which is smaller than its object")
						    .c_str());
	}

	descriptor file_;
	std::unique_ptr<void, mapping_deleter> mapping_;
};

} // namespace aqs

#endif /* AQS_SEGMENT_HPP */
