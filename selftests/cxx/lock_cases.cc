// SPDX-License-Identifier: GPL-2.0-only
/* The mutexes, the guards and the condition variable. */
#include "peer.hpp"

static_assert(sizeof(aqs::mutex) == sizeof(aqs_mutex_t) && std::is_standard_layout_v<aqs::mutex>);
static_assert(sizeof(aqs::shared_mutex) == sizeof(aqs_rwlock_t));
static_assert(!std::is_copy_constructible_v<aqs::mutex> && !std::is_move_assignable_v<aqs::mutex>);

namespace
{

struct lock_state {
	aqs::mutex mutex, second_mutex;
	aqs::shared_mutex rwlock;
	aqs::condition_variable changed;
	aqs::latch is_held{ 1 }, may_exit{ 1 };
	int value;
};

class locks : public peer_fixture<lock_state>
{
protected:
	void expect_no_holds()
	{
		EXPECT_EQ(0, aqs_mutex_holds(mutex.native_handle()));
		EXPECT_EQ(0, aqs_mutex_holds(state->second_mutex.native_handle()));
		EXPECT_EQ(0, aqs_rwlock_write_holds(rwlock.native_handle()));
		EXPECT_EQ(0, aqs_rwlock_read_holds(rwlock.native_handle()));
	}

	void TearDown() override
	{
		expect_no_holds();
	}

	/*
	 * Every way to acquire @lock must throw, and must leave it unlocked and in need of repair.
	 */
	void expect_needs_repair(auto &lock)
	{
		EXPECT_THROW(lock.lock(), aqs::owner_dead_error);
		EXPECT_THROW((void)lock.try_lock(), aqs::owner_dead_error);
		EXPECT_THROW((void)lock.try_lock_for(1h), aqs::owner_dead_error);
		EXPECT_THROW((void)lock.try_lock(std::stop_token()), aqs::owner_dead_error);
		EXPECT_THROW((void)std::scoped_lock(lock), aqs::owner_dead_error);
		EXPECT_THROW((void)aqs::guard(lock), aqs::owner_dead_error);
		EXPECT_THROW(lock.with_lock([] { ADD_FAILURE(); }), aqs::owner_dead_error);
		expect_no_holds();
	}

	/* The peer takes the mutex during the caller's condition wait, and dies holding it. */
	peer start_dying_signaller()
	{
		return start_peer([&] { mutex.lock(); });
	}

	aqs::mutex &mutex = state->mutex;
	aqs::shared_mutex &rwlock = state->rwlock;
	int repair_count = 0;
	std::function<void()> repair = [this] { repair_count++; };
};

PEER_VARIANTS(locks);

TEST(lock_construction, checks_flags_and_is_constant)
{
	static constinit aqs::mutex fair_mutex(AQS_FAIR);
	static constinit aqs::shared_mutex rwlock;

	EXPECT_EQ(AQS_FAIR, aqs_get_flags(fair_mutex.native_handle()));
	EXPECT_EQ(0, aqs_get_flags(rwlock.native_handle()));
	EXPECT_ERRNO(EINVAL, aqs::mutex(AQS_UNDO));
	EXPECT_ERRNO(EINVAL, aqs::shared_mutex(AQS_UNDO));
	EXPECT_ERRNO(EPERM, fair_mutex.unlock());
	EXPECT_ERRNO(EPERM, fair_mutex.mark_inconsistent());
	EXPECT_ERRNO(EPERM, rwlock.unlock_shared());
}

TEST_P(locks, scoped_lock_excludes_in_either_order)
{
	constexpr int increment_count = 2000;
	auto increment = [&](auto &first, auto &second) {
		for (int i = 0; i < increment_count; i++) {
			std::scoped_lock lock(first, second);
			int value = state->value;

			if (i % 100 == 0)
				std::this_thread::yield();
			state->value = value + 1;
		}
	};
	peer other = start_peer([&] { increment(rwlock, mutex); });

	increment(mutex, rwlock);
	other.join();
	EXPECT_EQ(2 * increment_count, state->value);
}

TEST_P(locks, readers_share_and_exclude_writers)
{
	peer reader = start_peer([&] {
		std::shared_lock lock(rwlock);

		state->is_held.count_down();
		state->may_exit.wait();
	});

	state->is_held.wait();
	EXPECT_TRUE(std::shared_lock(rwlock, std::try_to_lock));
	EXPECT_TRUE(std::shared_lock(rwlock, 1h));
	EXPECT_FALSE(std::unique_lock(rwlock, std::try_to_lock));
	EXPECT_FALSE(std::unique_lock(rwlock, 1ms));
	state->may_exit.count_down();
	EXPECT_TRUE(std::unique_lock(rwlock, std::chrono::system_clock::time_point::max()));
}

TEST_P(locks, writer_excludes_readers)
{
	std::unique_lock lock(rwlock);

	run_peer([&] {
		MUST(!rwlock.try_lock_shared() && !rwlock.try_lock_shared_for(1ms));
		MUST(!rwlock.try_lock_shared_until(std::chrono::steady_clock::now()));
	});
}

TEST_P(locks, death_is_reported_until_repair)
{
	run_peer([&] { std::lock(mutex, rwlock); });
	expect_needs_repair(mutex);
	expect_needs_repair(rwlock);
	EXPECT_THROW((void)std::shared_lock(rwlock), aqs::owner_dead_error);
	EXPECT_THROW((void)std::shared_lock(rwlock, 1h), aqs::owner_dead_error);
	EXPECT_THROW((void)rwlock.try_lock_shared(), aqs::owner_dead_error);
	EXPECT_THROW((void)aqs::shared_guard(rwlock), aqs::owner_dead_error);
	expect_no_holds();

	for (int i = 0; i < 2; i++) {
		aqs::guard first(mutex, repair);
		aqs::guard second(rwlock, repair);

		EXPECT_EQ(2, repair_count);
	}
	EXPECT_NO_THROW((void)std::scoped_lock(mutex, rwlock));
}

TEST_P(locks, lock_of_several_reports_which_and_holds_none)
{
	aqs::mutex &other = state->second_mutex;
	pid_t tid = run_peer([&] { mutex.lock(); });
	auto expect_report = [&](auto &...lockables) {
		try {
			std::scoped_lock lock(lockables...);

			ADD_FAILURE() << "the death was not reported";
		} catch (const aqs::owner_dead_error &error) {
			EXPECT_EQ(std::errc::owner_dead, error.code());
			EXPECT_EQ(&mutex, error.get_lock());
			EXPECT_EQ(tid, error.get_holder().value().tid);
			EXPECT_FALSE(error.get_holder().value().marked);
		}
		expect_no_holds();
	};

	expect_report(other, mutex);
	expect_report(mutex, other);
	expect_report(rwlock, other, mutex);
	expect_report(mutex, rwlock);
	EXPECT_THROW((void)std::try_lock(other, rwlock, mutex), aqs::owner_dead_error);
	EXPECT_NO_THROW((void)std::scoped_lock(other, rwlock));
}

TEST_P(locks, failed_repair_releases_and_is_repeated)
{
	run_peer([&] { std::lock(mutex, rwlock); });
	EXPECT_THROW((void)aqs::guard(mutex, throw_test_exception), test_exception);
	EXPECT_THROW((void)aqs::shared_guard(rwlock, throw_test_exception), test_exception);
	expect_needs_repair(mutex);
	expect_needs_repair(rwlock);
	ASSERT_TRUE(mutex.try_lock(1h, repair));
	mutex.unlock();
	ASSERT_TRUE(rwlock.try_lock_shared(1h, repair));
	rwlock.unlock_shared();
	EXPECT_EQ(2, repair_count);
}

TEST_P(locks, reader_repairs_under_write_lock)
{
	unsigned int write_holds = 0;

	run_peer([&] { rwlock.lock(); });

	aqs::shared_guard guard(rwlock, [&] {
		write_holds = aqs_rwlock_write_holds(rwlock.native_handle());
	});

	EXPECT_EQ(1, write_holds);
	EXPECT_EQ(0, aqs_rwlock_write_holds(rwlock.native_handle()));
	EXPECT_EQ(1, aqs_rwlock_read_holds(rwlock.native_handle()));
}

TEST_P(locks, exception_through_guard_marks_data)
{
	pid_t tid = run_peer([&] {
		try {
			aqs::guard first(mutex);
			aqs::guard second(rwlock);

			throw_test_exception();
		} catch (const test_exception &) {
			MUST(!aqs_mutex_owner(mutex.native_handle()));
		}
	});

	expect_needs_repair(mutex);
	expect_needs_repair(rwlock);
	EXPECT_EQ(tid, mutex.get_dead_holder().value().tid);
	EXPECT_TRUE(mutex.get_dead_holder().value().marked);
}

TEST_P(locks, guard_inside_unwinding_destructor_does_not_mark_data)
{
	struct updater {
		aqs::mutex &mutex;

		~updater()
		{
			aqs::guard guard(mutex);
		}
	};

	EXPECT_THROW((updater{ mutex }, throw_test_exception()), test_exception);
	EXPECT_NO_THROW((void)aqs::guard(mutex));
}

TEST_P(locks, with_lock_marks_data_on_exception_and_cancellation)
{
	EXPECT_EQ(&state->value, &mutex.with_lock([&]() -> int & { return state->value; }));
	EXPECT_THROW(mutex.with_lock(throw_test_exception), test_exception);
	expect_needs_repair(mutex);

	std::thread([&] {
		rwlock.with_lock([] {
			pthread_cancel(pthread_self());
			pthread_testcancel();
		});
	}).join();
	expect_needs_repair(rwlock);
}

TEST_P(locks, condition_wait_receives_notification)
{
	auto exchange_values = [&](auto &lockable) {
		std::unique_lock lock(lockable);
		peer other = start_peer([&] {
			aqs::guard guard(lockable);

			state->value++;
			state->changed.notify_one();
			state->changed.wait(guard, [&] { return state->value % 2 == 0; });
		});

		state->changed.wait(lock, [&] { return state->value % 2 == 1; });
		state->value++;
		state->changed.notify_all();
		lock.unlock();
	};

	exchange_values(mutex);
	exchange_values(rwlock);
	EXPECT_EQ(4, state->value);
}

TEST_P(locks, condition_wait_ends_at_limit)
{
	std::unique_lock lock(mutex);
	auto is_changed = [&] { return state->value != 0; };
	std::stop_source source;
	std::jthread stopper([&] {
		wait_until_queued(aqs_cond_waiters, state->changed);
		source.request_stop();
	});

	EXPECT_FALSE(state->changed.wait(lock, source.get_token(), is_changed));
	EXPECT_FALSE(state->changed.wait_for(lock, source.get_token(), 1h, is_changed));
	EXPECT_EQ(std::cv_status::timeout, state->changed.wait_for(lock, 1ms));
	EXPECT_FALSE(state->changed.wait_until(lock, std::chrono::system_clock::now(), is_changed));
	EXPECT_EQ(1, aqs_mutex_holds(mutex.native_handle()));
	lock.unlock();
	EXPECT_ERRNO(EPERM, state->changed.wait(lock));
}

TEST_P(locks, condition_wait_runs_repair_of_guard)
{
	aqs::guard guard(mutex, repair);
	peer other = start_dying_signaller();

	state->changed.wait(guard);
	EXPECT_EQ(1, repair_count);
	EXPECT_NO_THROW((void)aqs::guard(mutex));
}

TEST_P(locks, condition_wait_reports_death_and_keeps_identity)
{
	std::unique_ptr<peer> other;
	auto wait_with = [&](auto &&lock) {
		other.reset(new peer(start_dying_signaller()));
		state->changed.wait(lock);
	};

	EXPECT_THROW(wait_with(aqs::guard(mutex)), aqs::owner_dead_error);
	EXPECT_EQ(other->join(), mutex.get_dead_holder().value().tid);
	expect_needs_repair(mutex);
	mutex.with_lock([] {}, repair);
	EXPECT_THROW(wait_with(std::unique_lock(mutex)), aqs::owner_dead_error);
	expect_needs_repair(mutex);
}

} // namespace
