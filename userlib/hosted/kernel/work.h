/* SPDX-License-Identifier: GPL-2.0-only */
/* Work items.  One thread runs those of every workqueue; see worker.c. */
#ifndef AQS_HOSTED_WORK_H
#define AQS_HOSTED_WORK_H

#include "sched.h"

struct work_struct;
struct workqueue_struct;

typedef void (*work_func_t)(struct work_struct *work);

/**
 * struct work_struct - a function that the worker thread is to call
 * @function: the function
 * @link: entry in the list of pending items, or empty
 * @due_time: when a pending item is to run
 */
struct work_struct {
	work_func_t function;
	struct list_head link;
	ktime_t due_time;
};

struct delayed_work {
	struct work_struct work;
};

struct rcu_work {
	struct work_struct work;
};

void aqs_port_queue_work(struct work_struct *work, s64 delay_ns);
bool aqs_port_dequeue_work(struct work_struct *work);
void aqs_port_cancel_work(struct work_struct *work);

static inline void INIT_WORK(struct work_struct *work, work_func_t function)
{
	work->function = function;
	INIT_LIST_HEAD(&work->link);
}

#define INIT_DELAYED_WORK(item, function) INIT_WORK(&(item)->work, function)
#define to_delayed_work(item)		  container_of(item, struct delayed_work, work)
#define delayed_work_pending(item)	  (!list_empty(&(item)->work.link))
#define cancel_delayed_work(item)	  aqs_port_dequeue_work(&(item)->work)
#define cancel_delayed_work_sync(item)	  aqs_port_cancel_work(&(item)->work)

static inline void queue_work(struct workqueue_struct *workqueue, struct work_struct *work)
{
	aqs_port_queue_work(work, 0);
}

static inline void queue_delayed_work(struct workqueue_struct *workqueue, struct delayed_work *item,
				      unsigned long jiffies)
{
	aqs_port_queue_work(&item->work, jiffies * TICK_NSEC);
}

#endif /* AQS_HOSTED_WORK_H */
