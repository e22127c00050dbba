/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Linked lists and hash tables.  Every link is stored with release order, so the plain operations
 * also serve as the _rcu and _careful ones.
 */
#ifndef AQS_HOSTED_LIST_H
#define AQS_HOSTED_LIST_H

#include "atomic.h"

/* Returns the structure of @type whose @member is at @link, or null if @link is null. */
#define container_or_null(link, type, member) \
	((type *)offset_unless_null(link, -(ptrdiff_t)offsetof(type, member)))

static inline void *offset_unless_null(const void *pointer, ptrdiff_t offset)
{
	return pointer ? (char *)pointer + offset : nullptr;
}

struct list_head {
	struct list_head *next, *prev;
};

#define LIST_HEAD(name) struct list_head name = { &(name), &(name) }

static inline void link_list_nodes(struct list_head *prev, struct list_head *next)
{
	smp_store_release(&next->prev, prev);
	smp_store_release(&prev->next, next);
}

static inline void INIT_LIST_HEAD(struct list_head *list)
{
	link_list_nodes(list, list);
}

static inline void list_add(struct list_head *node, struct list_head *prev)
{
	link_list_nodes(node, prev->next);
	link_list_nodes(prev, node);
}

static inline void list_add_tail(struct list_head *node, struct list_head *list)
{
	list_add(node, list->prev);
}

static inline void list_del(struct list_head *node)
{
	link_list_nodes(node->prev, node->next);
}

static inline void list_del_init(struct list_head *node)
{
	list_del(node);
	INIT_LIST_HEAD(node);
}

static inline void list_move_tail(struct list_head *node, struct list_head *list)
{
	list_del(node);
	list_add_tail(node, list);
}

static inline struct list_head *list_first_or_null(const struct list_head *list)
{
	struct list_head *first = READ_ONCE(list->next);

	return first == list ? nullptr : first;
}

static inline bool list_empty(const struct list_head *list)
{
	return !list_first_or_null(list);
}

static inline bool list_is_singular(const struct list_head *list)
{
	return list_first_or_null(list) == list->prev;
}

#define list_add_tail_rcu      list_add_tail
#define list_del_init_careful  list_del_init
#define list_empty_careful     list_empty
#define list_entry	       container_of
#define list_first_or_null_rcu list_first_entry_or_null

#define list_first_entry(head, type, member) list_entry((head)->next, type, member)
#define list_first_entry_or_null(list, type, member) \
	container_or_null(list_first_or_null(list), type, member)
#define list_last_entry(list, type, member) list_entry((list)->prev, type, member)
#define list_next_entry(entry, member) list_entry((entry)->member.next, typeof(*(entry)), member)

/* Iterates from the link @first.  @step is an expression that yields the next link. */
#define list_iterate(entry, first, list, member, step)                                          \
	for ((entry) = list_entry(first, typeof(*(entry)), member); &(entry)->member != (list); \
	     (entry) = list_entry(step, typeof(*(entry)), member))

/* The same, but saves the neighbour in @direction, so that the body may remove @entry. */
#define list_iterate_safe(entry, saved, first, list, member, direction)                         \
	for ((entry) = list_entry(first, typeof(*(entry)), member);                             \
	     &(entry)->member != (list) &&                                                      \
	     ((saved) = list_entry((entry)->member.direction, typeof(*(entry)), member), true); \
	     (entry) = (saved))

#define list_for_each(node, list) \
	for ((node) = (list)->next; (node) != (list); (node) = (node)->next)
#define list_for_each_entry(entry, list, member) \
	list_iterate(entry, (list)->next, list, member, (entry)->member.next)
#define list_for_each_entry_continue(entry, list, member) \
	list_iterate(entry, (entry)->member.next, list, member, (entry)->member.next)
#define list_for_each_entry_safe(entry, saved, list, member) \
	list_iterate_safe(entry, saved, (list)->next, list, member, next)
#define list_for_each_entry_safe_from(entry, saved, list, member) \
	list_iterate_safe(entry, saved, &(entry)->member, list, member, next)
#define list_for_each_entry_safe_reverse(entry, saved, list, member) \
	list_iterate_safe(entry, saved, (list)->prev, list, member, prev)

/**
 * struct hlist_node - an entry of a list whose head is one pointer
 * @next: the next entry, or null.  Removal leaves it intact, for concurrent readers.
 * @referrer: the address of the pointer to this entry
 */
struct hlist_node {
	struct hlist_node *next, **referrer;
};

struct hlist_head {
	struct hlist_node *first;
};

static inline void link_hlist_node(struct hlist_node **referrer, struct hlist_node *node)
{
	if (node)
		node->referrer = referrer;
	smp_store_release(referrer, node);
}

static inline void hlist_add_head(struct hlist_node *node, struct hlist_head *list)
{
	link_hlist_node(&node->next, list->first);
	link_hlist_node(&list->first, node);
}

static inline void hlist_del(struct hlist_node *node)
{
	link_hlist_node(node->referrer, node->next);
}

static inline void hlist_del_init(struct hlist_node *node)
{
	if (node->referrer)
		hlist_del(node);
	node->referrer = nullptr;
}

static inline bool hlist_empty(const struct hlist_head *list)
{
	return !READ_ONCE(list->first);
}

#define hlist_entry_safe container_or_null
#define hlist_iterate(entry, first, member) \
	for ((entry) = (first); (entry);    \
	     (entry) =                      \
		     container_or_null(READ_ONCE((entry)->member.next), typeof(*(entry)), member))
#define hlist_for_each_entry_from(entry, member) hlist_iterate(entry, (void *)(entry), member)
#define hlist_for_each_entry(entry, list, member)                                            \
	hlist_iterate(entry,                                                                 \
		      container_or_null(READ_ONCE((list)->first), typeof(*(entry)), member), \
		      member)

#define DEFINE_HASHTABLE(name, bits)   struct hlist_head name[1 << (bits)]
#define get_hash_bucket(table, key)    (&(table)[hash_64(key, __builtin_ctz(ARRAY_SIZE(table)))])
#define hash_add_rcu(table, node, key) hlist_add_head(node, get_hash_bucket(table, key))
#define hash_del_rcu		       hlist_del
#define hash_for_each_possible_rcu     hash_for_each_possible
#define hash_for_each_possible(table, entry, member, key) \
	hlist_for_each_entry(entry, get_hash_bucket(table, key), member)

/* A stack that needs no lock. */
struct llist_node {
	struct llist_node *next;
};

struct llist_head {
	struct llist_node *first;
};

static inline void llist_add(struct llist_node *node, struct llist_head *list)
{
	do
		node->next = READ_ONCE(list->first);
	while (!__sync_bool_compare_and_swap(&list->first, node->next, node));
}

static inline struct llist_node *llist_del_all(struct llist_head *list)
{
	return xchg(&list->first, nullptr);
}

static inline struct llist_node *llist_reverse_order(struct llist_node *first)
{
	struct llist_node *reversed = nullptr;

	while (first) {
		swap(first->next, reversed);
		swap(first, reversed);
	}
	return reversed;
}

#define hlist_for_each_entry_safe(entry, saved, list, member)                      \
	for ((entry) = container_or_null((list)->first, typeof(*(entry)), member); \
	     (entry) && ((saved) = (entry)->member.next, true);                    \
	     (entry) = container_or_null(saved, typeof(*(entry)), member))

#define llist_for_each_entry_safe(entry, saved, first, member)                                    \
	for ((entry) = container_or_null(first, typeof(*(entry)), member);                        \
	     (entry) &&                                                                           \
	     ((saved) = container_or_null((entry)->member.next, typeof(*(entry)), member), true); \
	     (entry) = (saved))

#endif /* AQS_HOSTED_LIST_H */
