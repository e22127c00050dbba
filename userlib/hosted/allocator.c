// SPDX-License-Identifier: GPL-2.0-only
/*
 * Memory allocation.  A request may come from a signal handler that has interrupted malloc(), so
 * the port keeps free lists of its own.  Sanitizers check only memory from malloc(), and get that.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "port.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

void *aqs_port_allocate(size_t size)
{
	return calloc(1, size);
}

void aqs_port_free(void *memory)
{
	free(memory);
}

#else

constexpr size_t CHUNK_SIZE = 64 << 10;

/* This precedes each allocation.  Together they have a size of 2 to the power of @order. */
struct block {
	alignas(max_align_t) struct block *next_free;
	unsigned int order;
};

static struct mutex free_lists_lock;
static struct block *free_lists[SIZE_WIDTH];

static void refill_free_list(unsigned int order)
{
	size_t size = max(CHUNK_SIZE, BIT(order));
	char *chunk = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			   0);

	for (size_t offset = 0; chunk != MAP_FAILED && offset < size; offset += BIT(order)) {
		struct block *block = (struct block *)(chunk + offset);

		*block = (struct block){ free_lists[order], order };
		free_lists[order] = block;
	}
}

/* Returns @size zeroed bytes, or null. */
void *aqs_port_allocate(size_t size)
{
	unsigned int order = LONG_WIDTH - __builtin_clzl(sizeof(struct block) + size - 1);
	struct block *block;

	mutex_lock(&free_lists_lock);
	if (!free_lists[order])
		refill_free_list(order);
	block = free_lists[order];
	if (block)
		free_lists[order] = block->next_free;
	mutex_unlock(&free_lists_lock);
	return block ? memset(block + 1, 0, size) : nullptr;
}

void aqs_port_free(void *memory)
{
	struct block *block = offset_unless_null(memory, -(ptrdiff_t)sizeof(*block));

	if (!block)
		return;
	mutex_lock(&free_lists_lock);
	block->next_free = free_lists[block->order];
	free_lists[block->order] = block;
	mutex_unlock(&free_lists_lock);
}

#endif

/* The memory that the worker thread frees after its next grace period. */
static struct llist_head rcu_batch;

void aqs_port_free_rcu(void *memory, struct rcu_head *head)
{
	head->memory = memory;
	llist_add(&head->node, &rcu_batch);
}

struct llist_node *aqs_port_take_rcu_batch(void)
{
	return llist_del_all(&rcu_batch);
}

void aqs_port_free_rcu_batch(struct llist_node *batch)
{
	struct rcu_head *head, *next;

	llist_for_each_entry_safe(head, next, batch, node)
		kfree(head->memory);
}
