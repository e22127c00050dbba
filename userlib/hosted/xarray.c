// SPDX-License-Identifier: GPL-2.0-only
/* A map from integers to pointers. */
#include "port.h"

static struct xarray_slot *find_slot(struct xarray *array, unsigned long index)
{
	struct xarray_slot *slot;

	hlist_for_each_entry(slot, &array->slots, node)
		if (slot->index == index)
			break;
	return slot;
}

void *aqs_port_xa_load(struct xarray *array, unsigned long index)
{
	struct xarray_slot *slot;
	void *entry;

	spin_lock(&array->lock);
	slot = find_slot(array, index);
	entry = slot ? slot->entry : nullptr;
	spin_unlock(&array->lock);
	return entry;
}

/* Returns the entry that @entry replaces, or an error pointer. */
void *aqs_port_xa_store(struct xarray *array, unsigned long index, void *entry, int gfp)
{
	struct xarray_slot *slot;

	spin_lock(&array->lock);
	slot = find_slot(array, index);
	if (!slot) {
		slot = kzalloc(sizeof(*slot), gfp);
		if (slot) {
			slot->index = index;
			hlist_add_head(&slot->node, &array->slots);
		}
	}
	if (slot)
		swap(slot->entry, entry);
	spin_unlock(&array->lock);
	return slot ? entry : ERR_PTR(-ENOMEM);
}

void aqs_port_xa_destroy(struct xarray *array)
{
	while (!hlist_empty(&array->slots)) {
		struct xarray_slot *slot = container_of(array->slots.first, struct xarray_slot,
							node);

		hlist_del(&slot->node);
		kfree(slot);
	}
}
