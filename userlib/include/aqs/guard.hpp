/* SPDX-License-Identifier: MIT */
/* Lock guards that take a repair function. */
#ifndef AQS_GUARD_HPP
#define AQS_GUARD_HPP

#include <aqs/mutex.hpp>

#include <exception>

namespace aqs
{

/*
 * A guard holds an aqs::mutex or an aqs::shared_mutex exclusively for its lifetime.  If an
 * exception unwinds through it, it marks the data inconsistent.  A condition wait on the guard also
 * uses its repair function.
 *
 * A destructor cannot detect pthread_exit() or cancellation, so code that is subject to them should
 * use with_lock() instead.
 */
template <class Mutex, std::invocable Repair = detail::no_repair> class [[nodiscard]] guard
{
public:
	using mutex_type = Mutex;

	[[nodiscard, gnu::always_inline]] explicit guard(Mutex &mutex, Repair repair = {})
		: mutex_(mutex), repair_(std::move(repair))
	{
		mutex_.lock(repair_);
	}

	/* Take over a hold that the caller has, for example from try_lock(). */
	[[nodiscard]] guard(Mutex &mutex, std::adopt_lock_t, Repair repair = {})
		: mutex_(mutex), repair_(std::move(repair))
	{
	}

	guard(const guard &) = delete;
	guard &operator=(const guard &) = delete;

	[[gnu::always_inline]] ~guard()
	{
		if (std::uncaught_exceptions() > exception_count_) [[unlikely]]
			detail::lock_access::abandon_update(mutex_);
		/* The error is ignored because the child of a fork has no hold to release. */
		detail::lock_access::calls<Mutex>::unlock(mutex_.native_handle());
	}

private:
	friend class condition_variable;

	Mutex &mutex_;
	[[no_unique_address]] Repair repair_;
	int exception_count_ = std::uncaught_exceptions();
};

/* A shared_guard has a read hold for its lifetime.  A reader never makes data inconsistent. */
class [[nodiscard]] shared_guard
{
public:
	template <std::invocable Repair = detail::no_repair>
	[[nodiscard, gnu::always_inline]] explicit shared_guard(shared_mutex &mutex,
								Repair &&repair = {})
		: mutex_(mutex)
	{
		mutex_.lock_shared(repair);
	}

	shared_guard(const shared_guard &) = delete;
	shared_guard &operator=(const shared_guard &) = delete;

	[[gnu::always_inline]] ~shared_guard() AQS_NO_ANALYSIS
	{
		aqs_rwlock_rdunlock(mutex_.native_handle());
	}

private:
	shared_mutex &mutex_;
};

} // namespace aqs

#endif /* AQS_GUARD_HPP */
