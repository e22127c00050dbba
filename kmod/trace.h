/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM aqs

#if !defined(AQS_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define AQS_TRACE_H

#include <linux/tracepoint.h>

#include "module.h"

/* clang-format off */

#undef AQS_TYPES
#define AQS_TYPES(each, last)	\
	each(OTHER, "other")	\
	each(MUTEX, "mutex")	\
	each(RWLOCK, "rwlock")	\
	each(SEM, "sem")	\
	each(LATCH, "latch")	\
	each(BARRIER, "barrier")\
	each(FUTURE, "future")	\
	each(QUEUE, "queue")	\
	last(SYNC, "sync")

#define AQS_TYPE_ENUM(type, name)	TRACE_DEFINE_ENUM(AQS_TYPE_##type);
#define AQS_TYPE_NAME(type, name)	{ AQS_TYPE_##type, name },
#define AQS_TYPE_LAST(type, name)	{ AQS_TYPE_##type, name }

AQS_TYPES(AQS_TYPE_ENUM, AQS_TYPE_ENUM)

DECLARE_EVENT_CLASS(aqs_waiter,
	TP_PROTO(const struct aqs_waiter *waiter),
	TP_ARGS(waiter),

	TP_STRUCT__entry(
		__field(u64, object)
		__field(u64, cond)
		__field(s64, waited)
		__field(pid_t, tid)
		__field(u16, type)
	),

	TP_fast_assign(
		__entry->object = waiter->predicate.object;
		__entry->cond = waiter->cond_address;
		__entry->waited = ktime_sub(ktime_get(), waiter->enqueue_time);
		__entry->tid = waiter->thread->task->pid;
		__entry->type = waiter->predicate.type;
	),

	TP_printk("tid=%d type=%s object=0x%llx cond=0x%llx waited_ns=%lld", __entry->tid,
		  __print_symbolic(__entry->type, AQS_TYPES(AQS_TYPE_NAME, AQS_TYPE_LAST)),
		  __entry->object, __entry->cond, __entry->waited)
);

/* A thread starts to wait. */
DEFINE_EVENT(aqs_waiter, aqs_wait,
	TP_PROTO(const struct aqs_waiter *waiter),
	TP_ARGS(waiter));

/* A waiter is woken to check its object. */
DEFINE_EVENT(aqs_waiter, aqs_wake,
	TP_PROTO(const struct aqs_waiter *waiter),
	TP_ARGS(waiter));

/* A waiter returns to user space to acquire its object. */
DEFINE_EVENT(aqs_waiter, aqs_handoff,
	TP_PROTO(const struct aqs_waiter *waiter),
	TP_ARGS(waiter));

/* A wait ends because its deadline has passed. */
DEFINE_EVENT(aqs_waiter, aqs_timeout,
	TP_PROTO(const struct aqs_waiter *waiter),
	TP_ARGS(waiter));

/* A thread learns that an object's owner is dead. */
TRACE_EVENT(aqs_recover,
	TP_PROTO(u64 object, u64 owner),
	TP_ARGS(object, owner),

	TP_STRUCT__entry(
		__field(u64, object)
		__field(u64, owner)
	),

	TP_fast_assign(
		__entry->object = object;
		__entry->owner = owner;
	),

	TP_printk("object=0x%llx owner=%016llx", __entry->object, __entry->owner)
);

/* clang-format on */

#endif /* AQS_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
