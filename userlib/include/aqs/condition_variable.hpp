/* SPDX-License-Identifier: MIT */
/* The condition variable.  See aqs_cond(3). */
#ifndef AQS_CONDITION_VARIABLE_HPP
#define AQS_CONDITION_VARIABLE_HPP

#include <aqs/guard.hpp>

#include <condition_variable>

namespace aqs
{

/*
 * The @lock of a wait is an aqs::guard or a std::unique_lock, of either kind of mutex.  If a holder
 * dies during the wait, the call runs the guard's repair function or throws owner_dead_error.  As
 * the standard requires, @lock owns the mutex again even then, and its destructor releases it.
 */
class condition_variable : public detail::object<aqs_cond_t>
{
public:
	constexpr condition_variable() noexcept : object(aqs_cond_t AQS_COND_INIT)
	{
	}

	void notify_one()
	{
		detail::check_result(aqs_cond_signal(native_handle()), "aqs_cond_signal");
	}

	void notify_all()
	{
		detail::check_result(aqs_cond_broadcast(native_handle()), "aqs_cond_broadcast");
	}

	template <class Lock> void wait(Lock &lock)
	{
		timespec forever{};

		aqs_make_deadline(&forever, nullptr, AQS_NO_INTERRUPT);
		finish_wait(lock, wait_for_signal(get_mutex(lock), &forever));
	}

	template <class Lock, std::predicate Predicate> void wait(Lock &lock, Predicate predicate)
	{
		while (!predicate())
			wait(lock);
	}

	/* Wait until @predicate is true or @limit ends the wait, and return its last result. */
	template <class Lock, std::predicate Predicate>
	bool wait(Lock &lock, const wait_limit &limit, Predicate predicate)
	{
		while (!predicate()) {
			if (!wait_once(lock, limit))
				return predicate();
		}
		return true;
	}

	/* The remaining members have the signatures of std::condition_variable_any. */
	template <class Lock, class Clock, class Duration>
	std::cv_status wait_until(Lock &lock, const std::chrono::time_point<Clock, Duration> &time)
	{
		return wait_once(lock, time) ? std::cv_status::no_timeout : std::cv_status::timeout;
	}

	template <class Lock, class Rep, class Period>
	std::cv_status wait_for(Lock &lock, const std::chrono::duration<Rep, Period> &duration)
	{
		return wait_once(lock, duration) ? std::cv_status::no_timeout :
						   std::cv_status::timeout;
	}

	template <class Lock, class Clock, class Duration, std::predicate Predicate>
	bool wait_until(Lock &lock, const std::chrono::time_point<Clock, Duration> &time,
			Predicate predicate)
	{
		return wait(lock, time, std::move(predicate));
	}

	template <class Lock, class Rep, class Period, std::predicate Predicate>
	bool wait_for(Lock &lock, const std::chrono::duration<Rep, Period> &duration,
		      Predicate predicate)
	{
		return wait(lock, duration, std::move(predicate));
	}

	template <class Lock, class Clock, class Duration, std::predicate Predicate>
	bool wait_until(Lock &lock, std::stop_token token,
			const std::chrono::time_point<Clock, Duration> &time, Predicate predicate)
	{
		return wait(lock, { std::move(token), time }, std::move(predicate));
	}

	template <class Lock, class Rep, class Period, std::predicate Predicate>
	bool wait_for(Lock &lock, std::stop_token token,
		      const std::chrono::duration<Rep, Period> &duration, Predicate predicate)
	{
		return wait(lock, { std::move(token), duration }, std::move(predicate));
	}

private:
	template <class Mutex, class Repair> static Mutex &get_mutex(guard<Mutex, Repair> &lock)
	{
		return lock.mutex_;
	}

	template <class Mutex> static Mutex &get_mutex(std::unique_lock<Mutex> &lock)
	{
		if (!lock.owns_lock())
			detail::throw_error(
				EPERM, "aqs: a condition wait needs a lock that owns its mutex");
		return *lock.mutex();
	}

	template <class Mutex, class Repair> static void repair_data(guard<Mutex, Repair> &lock)
	{
		detail::lock_access::repair_data(lock.mutex_, lock.repair_);
	}

	template <class Mutex> static void repair_data(std::unique_lock<Mutex> &lock)
	{
		detail::no_repair repair;

		detail::lock_access::repair_data(*lock.mutex(), repair);
	}

	template <class Mutex> int wait_for_signal(Mutex &mutex, const timespec *deadline)
	{
		return detail::lock_access::calls<Mutex>::wait_until(native_handle(),
								     mutex.native_handle(),
								     deadline);
	}

	template <class Lock> static void finish_wait(Lock &lock, int rc)
	{
		if (rc == EOWNERDEAD)
			repair_data(lock);
		else
			detail::check_try_result(rc, "aqs: condition wait");
	}

	/*
	 * Return false if @limit ended the wait.  An early timeout counts as a spurious wake-up and
	 * is not retried, because a signal may have been sent while the thread reacquired the
	 * mutex.
	 */
	template <class Lock> bool wait_once(Lock &lock, const wait_limit &limit)
	{
		auto &mutex = get_mutex(lock);
		int rc = limit.wait_once(
			[&](auto deadline) { return wait_for_signal(mutex, deadline); });

		finish_wait(lock, rc);
		return rc != EINTR && !(rc == ETIMEDOUT && limit.has_expired());
	}
};

} // namespace aqs

#endif /* AQS_CONDITION_VARIABLE_HPP */
