/* SPDX-License-Identifier: MIT */
/*
 * The mutex and the read-write lock.  Both are reentrant, and work with the standard lock guards.
 *
 * Every call that acquires a lock checks whether the data needs repair.  If so, and the call has a
 * repair function, it runs the function with the lock held exclusively and then declares the data
 * consistent.  Otherwise, or if the function throws, the call releases its hold and throws, and the
 * data still needs repair.  A repair function must not acquire the same lock again.
 */
#ifndef AQS_MUTEX_HPP
#define AQS_MUTEX_HPP

#include <aqs/object.hpp>
#include <aqs/wait_limit.hpp>

#include <functional>
#include <mutex>
#include <shared_mutex>

namespace aqs
{
namespace detail
{

/* This is the default repair function, which makes the call throw owner_dead_error. */
struct no_repair {
	void operator()() const noexcept
	{
	}
};

/* These structures give the C calls for each kind of hold the same names. */
#define AQS_FORWARD_CALL(name, call)                                              \
	[[gnu::always_inline]] static int name(auto... arguments) AQS_NO_ANALYSIS \
	{                                                                         \
		return call(arguments...);                                        \
	}

struct mutex_calls {
	AQS_FORWARD_CALL(lock, aqs_mutex_lock)
	AQS_FORWARD_CALL(try_lock, aqs_mutex_trylock)
	AQS_FORWARD_CALL(lock_until, aqs_mutex_lock_until)
	AQS_FORWARD_CALL(unlock, aqs_mutex_unlock)
	AQS_FORWARD_CALL(mark_consistent, aqs_mutex_consistent)
	AQS_FORWARD_CALL(mark_inconsistent, aqs_mutex_mark_inconsistent)
	AQS_FORWARD_CALL(wait_until, aqs_cond_wait_until)
};

struct write_calls {
	AQS_FORWARD_CALL(lock, aqs_rwlock_wrlock)
	AQS_FORWARD_CALL(try_lock, aqs_rwlock_trywrlock)
	AQS_FORWARD_CALL(lock_until, aqs_rwlock_wrlock_until)
	AQS_FORWARD_CALL(unlock, aqs_rwlock_wrunlock)
	AQS_FORWARD_CALL(mark_consistent, aqs_rwlock_consistent)
	AQS_FORWARD_CALL(mark_inconsistent, aqs_rwlock_mark_inconsistent)
	AQS_FORWARD_CALL(wait_until, aqs_rwlock_cond_wait_until)
};

#undef AQS_FORWARD_CALL

/* The members that aqs::mutex and the write side of aqs::shared_mutex have in common. */
template <class Native, class Calls> class exclusive_lock : public object<Native>
{
public:
	using object<Native>::native_handle;

	template <std::invocable Repair = no_repair>
	[[gnu::always_inline]] void lock(Repair &&repair = {})
	{
		if (int rc = Calls::lock(native_handle())) [[unlikely]]
			recover_or_throw(rc, repair);
	}

	[[nodiscard, gnu::always_inline]] bool try_lock()
	{
		return finish_try(Calls::try_lock(native_handle()), no_repair());
	}

	template <std::invocable Repair = no_repair>
	[[nodiscard]] bool try_lock(const wait_limit &limit, Repair &&repair = {})
	{
		auto try_now = [&] { return Calls::try_lock(native_handle()); };
		auto wait_until = [&](auto deadline) {
			return Calls::lock_until(native_handle(), deadline);
		};

		return finish_try(limit.wait(try_now, wait_until), repair);
	}

	template <class Rep, class Period>
	[[nodiscard]] bool try_lock_for(const std::chrono::duration<Rep, Period> &duration)
	{
		return try_lock(duration);
	}

	template <class Clock, class Duration>
	[[nodiscard]] bool try_lock_until(const std::chrono::time_point<Clock, Duration> &time)
	{
		return try_lock(time);
	}

	[[gnu::always_inline]] void unlock()
	{
		check_result(Calls::unlock(native_handle()), "aqs: unlock");
	}

	/* Make the next acquirer repair the data.  The caller must hold the lock exclusively. */
	void mark_inconsistent()
	{
		check_result(Calls::mark_inconsistent(native_handle()), "aqs: mark_inconsistent");
	}

	/*
	 * Call @update with the lock held, and return its result.  If it throws, exits its thread
	 * or is cancelled, the data is marked inconsistent.
	 */
	template <std::invocable Update, std::invocable Repair = no_repair>
	decltype(auto) with_lock(Update &&update, Repair &&repair = {})
	{
		lock(repair);

		scoped_release release{ native_handle() };

		try {
			return std::invoke(std::forward<Update>(update));
		} catch (...) {
			abandon_update();
			throw;
		}
	}

	/* The result is empty if aqs_get_dead_holder() cannot identify the thread. */
	[[nodiscard]] std::optional<aqs_dead_holder> get_dead_holder() const noexcept
	{
		aqs_dead_holder holder;

		if (aqs_get_dead_holder(native_handle(), &holder))
			return std::nullopt;
		return holder;
	}

protected:
	friend struct lock_access;
	using calls = Calls;

	constexpr exclusive_lock(const Native &initial, unsigned int flags)
		: object<Native>(initial)
	{
		check_argument(!(flags & ~(AQS_FAIR | AQS_NO_REPAIR)),
			       "aqs: the flags of a lock must be AQS_FAIR or AQS_NO_REPAIR");
	}

	/* Handle the non-zero result @rc.  If this function throws, the caller has no new hold. */
	template <class Repair>
	[[gnu::cold, gnu::noinline]] void recover_or_throw(int rc, Repair &repair)
	{
		if (rc != EOWNERDEAD)
			throw_error(rc, "aqs: lock");
		try {
			repair_data(repair);
		} catch (...) {
			Calls::unlock(native_handle());
			throw;
		}
	}

private:
	/* The error is ignored because the child of a fork has no hold to release. */
	struct scoped_release {
		Native *handle;

		[[gnu::always_inline]] ~scoped_release()
		{
			Calls::unlock(handle);
		}
	};

	template <class Repair> [[gnu::always_inline]] bool finish_try(int rc, Repair &&repair)
	{
		if (is_wait_abandoned(rc))
			return false;
		if (rc) [[unlikely]]
			recover_or_throw(rc, repair);
		return true;
	}

	template <class Repair> void repair_data(Repair &repair)
	{
		if constexpr (std::same_as<std::remove_cv_t<Repair>, no_repair>) {
			throw owner_dead_error(this, get_dead_holder());
		} else {
			static_assert(std::is_void_v<std::invoke_result_t<Repair &>>,
				      "a repair function returns void, and throws if it fails");
			std::invoke(repair);
			check_result(Calls::mark_consistent(native_handle()), "aqs: repair");
		}
	}

	/*
	 * Data that already needs repair is not marked again, which would replace the identity of
	 * the dead holder.  Re-entering the lock reveals whether that is the case.
	 */
	[[gnu::cold, gnu::noinline]] void abandon_update() noexcept
	{
		int rc = Calls::try_lock(native_handle());

		if (AQS_HELD(rc))
			Calls::unlock(native_handle());
		if (rc != EOWNERDEAD)
			Calls::mark_inconsistent(native_handle());
	}
};

/* The guard and the condition variable use a lock's internals through this structure. */
struct lock_access {
	template <class Mutex> using calls = typename Mutex::calls;

	static void repair_data(auto &mutex, auto &repair)
	{
		mutex.repair_data(repair);
	}

	static void abandon_update(auto &mutex) noexcept
	{
		mutex.abandon_update();
	}
};

} // namespace detail

/* See aqs_mutex(3). */
class mutex : public detail::exclusive_lock<aqs_mutex_t, detail::mutex_calls>
{
public:
	constexpr mutex() noexcept : mutex(0)
	{
	}

	constexpr explicit mutex(unsigned int flags)
		: exclusive_lock(aqs_mutex_t AQS_MUTEX_INIT(flags), flags)
	{
	}
};

/* See aqs_rwlock(3). */
class shared_mutex : public detail::exclusive_lock<aqs_rwlock_t, detail::write_calls>
{
public:
	constexpr shared_mutex() noexcept : shared_mutex(0)
	{
	}

	constexpr explicit shared_mutex(unsigned int flags)
		: exclusive_lock(aqs_rwlock_t AQS_RWLOCK_INIT(flags), flags)
	{
	}

	/* A thread that already has a read hold cannot repair the data, and gets EDEADLK. */
	template <std::invocable Repair = detail::no_repair>
	[[gnu::always_inline]] void lock_shared(Repair &&repair = {})
	{
		if (int rc = aqs_rwlock_rdlock(native_handle())) [[unlikely]]
			recover_shared(rc, repair, nullptr);
	}

	[[nodiscard, gnu::always_inline]] bool try_lock_shared()
	{
		return finish_try_shared(aqs_rwlock_tryrdlock(native_handle()), detail::no_repair(),
					 nullptr);
	}

	template <std::invocable Repair = detail::no_repair>
	[[nodiscard]] bool try_lock_shared(const wait_limit &limit, Repair &&repair = {})
	{
		auto try_now = [&] { return aqs_rwlock_tryrdlock(native_handle()); };
		auto wait_until = [&](auto deadline) {
			return aqs_rwlock_rdlock_until(native_handle(), deadline);
		};

		return finish_try_shared(limit.wait(try_now, wait_until), repair, &limit);
	}

	template <class Rep, class Period>
	[[nodiscard]] bool try_lock_shared_for(const std::chrono::duration<Rep, Period> &duration)
	{
		return try_lock_shared(duration);
	}

	template <class Clock, class Duration>
	[[nodiscard]] bool try_lock_shared_until(
		const std::chrono::time_point<Clock, Duration> &time)
	{
		return try_lock_shared(time);
	}

	[[gnu::always_inline]] void unlock_shared() AQS_NO_ANALYSIS
	{
		detail::check_result(aqs_rwlock_rdunlock(native_handle()), "aqs: unlock_shared");
	}

private:
	template <class Repair>
	[[gnu::always_inline]] bool finish_try_shared(int rc, Repair &&repair,
						      const wait_limit *limit)
	{
		return !rc || (!detail::is_wait_abandoned(rc) && recover_shared(rc, repair, limit));
	}

	/*
	 * Exchange the read hold for a write hold, whose acquisition repairs the data, and then
	 * downgrade.  The result is false if @limit, which may be null, ends the wait.
	 */
	template <class Repair>
	[[gnu::cold, gnu::noinline]] bool recover_shared(int rc, Repair &repair,
							 const wait_limit *limit)
	{
		if (rc != EOWNERDEAD)
			detail::throw_error(rc, "aqs: lock_shared");
		unlock_shared();
		if constexpr (std::same_as<std::remove_cv_t<Repair>, detail::no_repair>) {
			throw owner_dead_error(this, get_dead_holder());
		} else {
			if (!limit)
				lock(repair);
			else if (!try_lock(*limit, repair))
				return false;

			std::lock_guard write_hold(*this, std::adopt_lock);

			lock_shared();
			return true;
		}
	}
};

} // namespace aqs

#endif /* AQS_MUTEX_HPP */
