// SPDX-License-Identifier: GPL-2.0-only
/* cxx_header_test.sh compares the code of each function cxx_NAME with that of c_NAME. */
#include <aqs.hpp>

#include <cstdlib>

extern "C" {

void c_mutex(aqs_mutex_t *mutex, int *value) AQS_NO_ANALYSIS
{
	if (aqs_mutex_lock(mutex))
		std::abort();
	++*value;
	if (aqs_mutex_unlock(mutex))
		std::abort();
}

void cxx_mutex(aqs::mutex &mutex, int *value)
{
	mutex.lock();
	++*value;
	mutex.unlock();
}

void cxx_guard(aqs::mutex &mutex, int *value)
{
	aqs::guard guard(mutex);

	++*value;
}

void cxx_with_lock(aqs::mutex &mutex, int *value)
{
	mutex.with_lock([&] { ++*value; });
}

void c_read(aqs_rwlock_t *lock, int *value) AQS_NO_ANALYSIS
{
	if (aqs_rwlock_rdlock(lock))
		std::abort();
	++*value;
	if (aqs_rwlock_rdunlock(lock))
		std::abort();
}

void cxx_read(aqs::shared_mutex &mutex, int *value)
{
	aqs::shared_guard guard(mutex);

	++*value;
}

void c_semaphore(aqs_sem_t *semaphore, int *value)
{
	if (aqs_sem_acquire(semaphore, 1))
		std::abort();
	++*value;
	if (aqs_sem_release(semaphore, 1))
		std::abort();
}

void cxx_semaphore(aqs::semaphore &semaphore, int *value)
{
	aqs::permit_guard permit(semaphore);

	++*value;
}
}
