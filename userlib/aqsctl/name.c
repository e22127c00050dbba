// SPDX-License-Identifier: MIT
/*
 * Chooses a name for each object.  In order of preference, it is the name from aqs_set_name(), the
 * symbol, the file and offset, or the address.  This reads /proc/PID/maps and ELF files, and never
 * the memory of a process.
 */
#include <inttypes.h>

#include "aqsctl.h"

static void set_name(struct object *object, const char *source, const char *base, uint64_t offset)
{
	object->name_source = source;
	object->name = offset ? g_strdup_printf("%s+%#" PRIx64, base, offset) : g_strdup(base);
}

static bool name_in_image(struct object *object, Dwfl_Module *module)
{
	g_autofree char *demangled = nullptr;
	uint64_t address = object->info.address;
	const char *path, *symbol;
	Dwarf_Addr start, end;
	GElf_Off offset;
	GElf_Sym sym;

	path = dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
	if (!path || address < start || address >= end)
		return false;

	symbol = dwfl_module_addrinfo(module, address, &offset, &sym, nullptr, nullptr, nullptr);
	if (!symbol || offset >= sym.st_size) {
		set_name(object, "file", path, address - start);
		return true;
	}
	demangled = demangle_symbol(symbol);
	set_name(object, "symbol", demangled, offset);
	return true;
}

static void name_by_location(struct object *object, struct address_space *space)
{
	__u64 address = object->info.address;
	const struct mapping *mapping = space_find_mapping(space, address);
	Dwfl_Module *module = mapping ? space_get_module(space, mapping) : nullptr;

	if (module && name_in_image(object, module))
		return;

	/* Shared anonymous memory appears as "/dev/zero (deleted)", which is no useful name. */
	if (mapping && mapping->inode && strcmp(mapping->path, "/dev/zero (deleted)")) {
		set_name(object, "file", mapping->path, address - mapping->start + mapping->offset);
	} else {
		object->name_source = "address";
		object->name = g_strdup_printf("%#llx", address);
	}
}

static int compare_objects(const void *a, const void *b)
{
	const struct aqs_object_info *x = &(*(struct object *const *)a)->info;
	const struct aqs_object_info *y = &(*(struct object *const *)b)->info;

	if (x->pid != y->pid)
		return x->pid - y->pid;
	return x->address != y->address ? (x->address > y->address ? 1 : -1) : x->queue - y->queue;
}

/*
 * Name each of @objects.  This sorts the array by process and address, so that the mappings of each
 * process are read once.
 */
void name_objects(GPtrArray *objects)
{
	struct address_space space = {};

	g_ptr_array_sort(objects, compare_objects);
	for (guint i = 0; i < objects->len; i++) {
		struct object *object = objects->pdata[i];

		if (object->name)
			continue;
		if (object->info.name[0]) {
			set_name(object, "program", object->info.name, 0);
			continue;
		}
		if (object->info.type == AQS_TYPE_PARK) {
			set_name(object, "builtin", "permit", 0);
			continue;
		}
		if (space.mappings && space.pid != object->info.pid)
			space_close(&space);
		if (!space.mappings || space.pid != object->info.pid)
			space_open(&space, object->info.pid, object->info.tid);
		name_by_location(object, &space);
	}
	if (space.mappings)
		space_close(&space);
}
