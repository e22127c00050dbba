// SPDX-License-Identifier: GPL-2.0-only
/* A plain C++ program, unaware of aqs, whose two threads lock two mutexes in opposite orders. */
#include <atomic>
#include <mutex>
#include <thread>

namespace bank
{
std::mutex accounts;
std::mutex journal;
} // namespace bank

static std::atomic<int> holder_count;

static void lock_both(std::mutex *first, std::mutex *second)
{
	first->lock();
	for (holder_count++; holder_count < 2;)
		std::this_thread::yield();
	second->lock();
}

int main()
{
	std::jthread other_thread(lock_both, &bank::journal, &bank::accounts);

	lock_both(&bank::accounts, &bank::journal);
}
