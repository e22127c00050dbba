// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reading the names that programs give their objects.
 *
 * The names stay in the program's own memory, where they use no kernel memory, pin no file
 * and are inherited through fork().  The module stores only the address of each table.
 */
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "module.h"

/* A full table averages 8 records per chain, but a changing or corrupt chain may be cyclic. */
#define MAX_CHAIN_LENGTH 256

int aqs_ioctl_names(struct aqs_thread *self, u64 __user *user_arg)
{
	u64 address;

	if (get_user(address, user_arg))
		return -EFAULT;
	if (!IS_ALIGNED(address, 8))
		return -EINVAL;
	if (!access_ok(u64_to_user_ptr(address), sizeof(struct aqs_names)))
		return -EFAULT;
	return put_user(cmpxchg(&self->process->name_table_address, 0, address) ?: address,
			user_arg);
}

/* Calls @visit for each record of the chain that begins with @link, until it returns non-zero. */
static int visit_chain(const struct aqs_remote *remote, u32 link, aqs_name_visitor_t *visit,
		       void *arg)
{
	u64 table = READ_ONCE(remote->process->name_table_address);
	struct aqs_name name;
	int i, ret = 0;

	for (i = 0; i < MAX_CHAIN_LENGTH && link && link <= AQS_NAME_RECORDS && !ret; i++) {
		u64 record = table + offsetof(struct aqs_names, records[link - 1]);

		if (!aqs_remote_read(remote, record, &name, sizeof(name)))
			return 1;
		ret = visit(&name, arg);
		link = name.next;
	}
	return ret;
}

struct name_lookup {
	u64 address;
	char *text;
};

static int copy_matching_name(const struct aqs_name *name, void *arg)
{
	const struct name_lookup *lookup = arg;

	if (untagged_addr(name->object) != lookup->address)
		return 0;
	strscpy_pad(lookup->text, name->text, AQS_NAME_SIZE);
	return 1;
}

/* If @remote has a name for the object at its @address, fills in the AQS_NAME_SIZE bytes of @text. */
void aqs_read_remote_name(const struct aqs_remote *remote, u64 address, char *text)
{
	u64 table = READ_ONCE(remote->process->name_table_address);
	u64 chain = table + offsetof(struct aqs_names, chains[AQS_NAME_CHAIN(address)]);
	struct name_lookup lookup = { .address = address, .text = text };
	u32 link;

	if (table && aqs_remote_read(remote, chain, &link, sizeof(link)))
		visit_chain(remote, link, copy_matching_name, &lookup);
}

/*
 * Calls @visit for each name that @remote has given, until it returns non-zero.  Returns that
 * result, 1 if a part of the table is unreadable, -ENOMEM, or 0.
 */
int aqs_visit_remote_names(const struct aqs_remote *remote, aqs_name_visitor_t *visit, void *arg)
{
	u64 table = READ_ONCE(remote->process->name_table_address);
	u32 *chains;
	int i, ret;

	if (!table)
		return 0;
	chains = kvmalloc_array(AQS_NAME_CHAINS, sizeof(*chains), GFP_KERNEL_ACCOUNT);
	if (!chains)
		return -ENOMEM;
	ret = !aqs_remote_read(remote, table, chains, AQS_NAME_CHAINS * sizeof(*chains));
	for (i = 0; i < AQS_NAME_CHAINS && !ret; i++)
		ret = visit_chain(remote, chains[i], visit, arg);
	kvfree(chains);
	return ret;
}
