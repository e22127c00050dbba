/* SPDX-License-Identifier: GPL-2.0-only */
/* Wait queue heads, and files that can be polled; see pollfd.c. */
#ifndef AQS_HOSTED_FILE_H
#define AQS_HOSTED_FILE_H

#include <fcntl.h>
#include <sys/epoll.h>

#include "sched.h"

struct wait_queue_entry;

typedef int (*wait_queue_func_t)(struct wait_queue_entry *entry, unsigned int mode, int flags,
				 void *key);

struct wait_queue_entry {
	struct list_head entry;
	unsigned int flags;
	wait_queue_func_t function;
	void *private;
};

typedef struct wait_queue_head {
	spinlock_t lock; /* protects @head */
	struct list_head head;
} wait_queue_head_t;

static inline void init_waitqueue_head(wait_queue_head_t *head)
{
	spin_lock_init(&head->lock);
	INIT_LIST_HEAD(&head->head);
}

static inline void init_waitqueue_func_entry(struct wait_queue_entry *entry,
					     wait_queue_func_t function)
{
	entry->function = function;
	entry->flags = 0;
}

static inline void add_wait_queue(wait_queue_head_t *head, struct wait_queue_entry *entry)
{
	spin_lock(&head->lock);
	list_add_tail(&entry->entry, &head->head);
	spin_unlock(&head->lock);
}

static inline void remove_wait_queue(wait_queue_head_t *head, struct wait_queue_entry *entry)
{
	spin_lock(&head->lock);
	list_del(&entry->entry);
	spin_unlock(&head->lock);
}

static inline bool wq_has_sleeper(wait_queue_head_t *head)
{
	smp_mb(); /* Orders the event before the test, as the kernel's function does. */
	return !list_empty(&head->head);
}

static inline void wake_up_all(wait_queue_head_t *head)
{
	struct wait_queue_entry *entry;

	spin_lock(&head->lock);
	list_for_each_entry(entry, &head->head, entry)
		entry->function(entry, 0, 0, nullptr);
	spin_unlock(&head->lock);
}

/* No entry is exclusive, because the program waits for a pipe and not in these queues. */
#define WQ_FLAG_EXCLUSIVE	1
#define wake_up			wake_up_all
#define wake_up_nr(head, count) ((void)(count), wake_up_all(head))

struct inode;

struct file {
	void *private_data;
};

/* A file is on one wait queue, from its first poll until it is released. */
typedef struct poll_table_struct {
	wait_queue_head_t *head;
	struct wait_queue_entry entry;
} poll_table;

struct file_operations {
	void *owner;
	__poll_t (*poll)(struct file *file, poll_table *table);
	int (*release)(struct inode *inode, struct file *file);
};

#define THIS_MODULE nullptr

static inline void poll_wait(struct file *file, wait_queue_head_t *head, poll_table *table)
{
	if (!table->head)
		add_wait_queue(head, &table->entry);
	table->head = head;
}

int aqs_port_open_file(const char *name, const struct file_operations *operations,
		       void *private_data, int flags);
#define anon_inode_getfd aqs_port_open_file

#endif /* AQS_HOSTED_FILE_H */
