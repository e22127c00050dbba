// SPDX-License-Identifier: GPL-2.0-only
/* Boost.Interprocess, for message queues and for the cases whose workers are processes. */
#include <boost/interprocess/ipc/message_queue.hpp>
#include <boost/interprocess/sync/interprocess_condition.hpp>
#include <boost/interprocess/sync/interprocess_mutex.hpp>
#include <boost/interprocess/sync/interprocess_semaphore.hpp>
#include <boost/interprocess/sync/interprocess_sharable_mutex.hpp>
#include <boost/interprocess/sync/scoped_lock.hpp>
#include <string>
#include <unistd.h>

#include "adapters.hpp"

namespace ipc = boost::interprocess;

using Cond = ipc::interprocess_condition;
using Mutex = ipc::interprocess_mutex;
using RwLock = ipc::interprocess_sharable_mutex;
using Semaphore = ipc::interprocess_semaphore;

static int cond_init(void *cond, bool shared)
{
	return construct_object<Cond>(cond, 0, shared);
}

static int cond_wait(void *cond, void *mutex)
{
	ipc::scoped_lock<Mutex> lock(*static_cast<Mutex *>(mutex), ipc::accept_ownership);

	static_cast<Cond *>(cond)->wait(lock);
	lock.release();
	return 0;
}

/* This lock is larger than struct object, so it suits only workloads that allocate by .size. */
static int rwlock_init(void *lock, unsigned int count, bool shared)
{
	new (lock) RwLock();
	return 0;
}

#define BOOST(T) .name = "boost", .size = sizeof(T), .processes_only = true

DEFINE_IMPLEMENTATION(boost_mutex, BOOST(Mutex), .init = construct_object<Mutex>,
		      LOCK_OPERATIONS(Mutex), .cond_init = cond_init, .wait = cond_wait,
		      .signal = call_method<Cond, &Cond::notify_one>,
		      .broadcast = call_method<Cond, &Cond::notify_all>);
DEFINE_IMPLEMENTATION(boost_rwlock, BOOST(RwLock), .init = rwlock_init, LOCK_OPERATIONS(RwLock),
		      .acquire_shared = call_method<RwLock, &RwLock::lock_sharable>,
		      .release_shared = call_method<RwLock, &RwLock::unlock_sharable>);
DEFINE_IMPLEMENTATION(boost_sem, BOOST(Semaphore), .init = construct_counted<Semaphore>,
		      .acquire = call_method<Semaphore, &Semaphore::wait>,
		      .release = call_method<Semaphore, &Semaphore::post>);

/* The object is a pointer, which a fork keeps valid along with the queue's mapping. */
static ipc::message_queue *&get_message_queue(void *object)
{
	return *static_cast<ipc::message_queue **>(object);
}

static int create_message_queue(void *object, const struct bench_case *bench_case)
{
	const std::string name = "aqs-bench-" + std::to_string(getpid());

	get_message_queue(object) = new ipc::message_queue(ipc::create_only, name.c_str(),
							   bench_case->message_capacity,
							   bench_case->message_size);
	return ipc::message_queue::remove(name.c_str()) ? 0 : errno;
}

static int send_message(void *object, const void *data, size_t size)
{
	get_message_queue(object)->send(data, size, 0);
	return 0;
}

static int receive_message(void *object, void *buffer, size_t size)
{
	ipc::message_queue::size_type received_size;
	unsigned int priority;

	get_message_queue(object)->receive(buffer, size, received_size, priority);
	return 0;
}

const struct implementation boost_mq = {
	.name = "boost",
	.create_message_queue = create_message_queue,
	.send = send_message,
	.receive = receive_message,
};
