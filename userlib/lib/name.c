// SPDX-License-Identifier: MIT
/*
 * Object names for aqsctl to show.  They are kept in a hash table in the process's own memory,
 * which the module reads during an inspection.
 *
 * A single store links or unlinks a record.  If a death or a fork interrupts an update, the table
 * therefore stays valid and loses at most that record.
 */
#include <linux/aqs_inspect.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "core/thread.h"

static_assert(AQS_MAX_NAMES == AQS_NAME_RECORDS);
static_assert(AQS_MAX_NAME + 1 == AQS_NAME_SIZE);

/**
 * struct name_table - the names, and the state that all copies of the library in a process share
 * @names: the part that the module reads
 * @lock: serializes updates
 * @last_used_record: the highest record number that has been allocated
 * @first_free_record: the head of the list of unused records up to @last_used_record
 *
 * Record numbers start at 1, as in the hash chains, so that 0 means none.
 */
struct name_table {
	struct aqs_names names;
	aqs_mutex_t lock;
	__u32 last_used_record;
	__u32 first_free_record;
};

/* The table that this copy of the library used last, which a forked child has to register. */
static struct name_table *known_table;

static struct aqs_name *get_record(struct name_table *table, __u32 number)
{
	return &table->names.records[number - 1];
}

/* Register *@table, which may be null, unless the process has a table.  Stores that in *@table. */
static int register_table(struct name_table **table)
{
	__u64 address = to_address(*table);
	int rc = -aqs_call_device_attached(AQS_IOC_NAMES, &address);

	*table = rc ? nullptr : (struct name_table *)(uintptr_t)address;
	if (*table)
		store_release(&known_table, *table);
	return rc;
}

/* The table is large, but only the pages in which names are stored consume memory. */
static int create_table(struct name_table **table)
{
	struct name_table *new_table = mmap(nullptr, sizeof(*new_table), PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int rc;

	if (new_table == MAP_FAILED)
		return ENOMEM;
	madvise(new_table, sizeof(*new_table), MADV_NOHUGEPAGE);
	*table = new_table;
	rc = register_table(table);
	if (*table != new_table)
		munmap(new_table, sizeof(*new_table));
	return rc;
}

/* Returns the link to the record for @object or, if it has none, the zero link ending the chain. */
static __u32 *find_link(struct name_table *table, const void *object)
{
	__u32 *link = &table->names.chains[AQS_NAME_CHAIN(to_address(object))];

	while (*link && get_record(table, *link)->object != to_address(object))
		link = &get_record(table, *link)->next;
	return link;
}

/* Move the record that @link refers to, if there is one, to the free list. */
static void remove_record(struct name_table *table, __u32 *link)
{
	__u32 number = *link;

	if (!number)
		return;
	store_release(link, get_record(table, number)->next);
	store_release(&get_record(table, number)->next, table->first_free_record);
	store_release(&table->first_free_record, number);
}

static int add_record(struct name_table *table, __u32 *link, const void *object, const char *name)
{
	struct aqs_name *record;
	__u32 number;

	if (table->first_free_record) {
		number = table->first_free_record;
		table->first_free_record = get_record(table, number)->next;
	} else if (table->last_used_record < AQS_NAME_RECORDS) {
		number = ++table->last_used_record;
	} else {
		return EOVERFLOW;
	}
	record = get_record(table, number);
	store_release(&record->next, 0);
	record->object = to_address(object);
	memcpy(record->text, name, strlen(name) + 1);
	store_release(link, number);
	return 0;
}

static int replace_name(struct name_table *table, const void *object, const char *name)
{
	int rc = aqs_mutex_lock(&table->lock);

	if (!AQS_HELD(rc))
		return rc;
	remove_record(table, find_link(table, object));
	rc = *name ? add_record(table, find_link(table, object), object, name) : 0;
	aqs_mutex_unlock(&table->lock);
	return rc;
}

int aqs_set_name(const void *object, const char *name)
{
	struct name_table *table = load_seq_cst(&known_table);
	int saved_errno = errno, rc;

	name = name ?: "";
	if (!object || to_address(object) % 8)
		return EINVAL;
	if (strnlen(name, AQS_NAME_SIZE) > AQS_MAX_NAME)
		return EOVERFLOW;

	rc = register_table(&table);
	if (!rc && !table && *name)
		rc = create_table(&table);
	if (table)
		rc = replace_name(table, object, name);
	errno = saved_errno;
	return rc;
}

/* A forked child inherits the table, but the module needs its address for each process. */
static void register_table_in_child(void)
{
	struct name_table *table = known_table;

	if (table)
		register_table(&table);
}

[[gnu::constructor]] static void register_fork_handler(void)
{
	pthread_atfork(nullptr, nullptr, register_table_in_child);
}
