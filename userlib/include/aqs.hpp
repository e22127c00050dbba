/* SPDX-License-Identifier: MIT */
/*
 * The C++23 interface of libaqs.  Each class contains the C object of the same purpose, so the
 * rules in <aqs.h> apply to it, and native_handle() gives access to the calls that it does not
 * wrap.
 *
 * An operation that can block has two forms.  The plain form waits without a limit.  The try_ form
 * takes an optional aqs::wait_limit, and does not wait if it has none.  Errors other than a
 * timeout, a stop request or a closed queue are thrown as std::system_error.
 */
#ifndef AQS_HPP
#define AQS_HPP

#include <aqs/barrier.hpp>
#include <aqs/condition_variable.hpp>
#include <aqs/future.hpp>
#include <aqs/guard.hpp>
#include <aqs/latch.hpp>
#include <aqs/message_queue.hpp>
#include <aqs/mutex.hpp>
#include <aqs/queue.hpp>
#include <aqs/segment.hpp>
#include <aqs/semaphore.hpp>
#include <aqs/synchronizer.hpp>

#endif /* AQS_HPP */
