// SPDX-License-Identifier: MIT
/*
 * Reading and changing the dynamic symbol table of the process's libc.
 *
 * Preloading alone does not replace a function everywhere.  A plug-in that is loaded with
 * RTLD_DEEPBIND, a call of dlvsym(), and a later preload's dlsym(RTLD_NEXT) all find glibc's
 * definition, and two implementations would then use one object.  The preload therefore changes
 * the process's copy of libc's symbols, so that every later lookup finds the replacement.
 *
 * In the other direction, the preload must reach libc without passing through another preload.  A
 * wrapper of ioctl() that locks a mutex would recurse, and libfaketime would falsify deadlines.
 *
 * This code runs before the sanitizers' runtimes are initialized, and a call of a function that
 * they intercept would initialize them too early.  It therefore calls none until it has bound the
 * preload's imports.
 */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "preload.h"

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): libc always has the tables that are read. */

/* A symbol version that has this bit is not the default. */
constexpr Elf64_Half VERSION_HIDDEN = 0x8000;

/* The header of a DT_GNU_HASH table, which the filter, the buckets and the chains follow. */
struct gnu_hash_table {
	uint32_t bucket_count;
	uint32_t first_symbol;
	uint32_t filter_size;
	uint32_t filter_shift;
	uint64_t filter[];
};

/* Describes the loaded library that contains @address. */
static struct dl_find_object find_library(const void *address)
{
	struct dl_find_object library;

	_dl_find_object((void *)address, &library);
	return library;
}

static struct dl_find_object find_libc(void)
{
	return find_library(gnu_get_libc_version());
}

static struct dl_find_object find_preload(void)
{
	return find_library(_DYNAMIC);
}

/* Returns the value of the entry @tag in the dynamic section of @map, or 0 if it has none. */
static uintptr_t get_dynamic_value(const struct link_map *map, Elf64_Sxword tag)
{
	for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The dynamic linker relocates the addresses in a dynamic section only if that is writable. */
static void *get_dynamic_table(const struct link_map *map, Elf64_Sxword tag)
{
	uintptr_t address = get_dynamic_value(map, tag);

	return (void *)(address < map->l_addr ? address + map->l_addr : address);
}

static bool are_names_equal(const char *first, const char *second)
{
	while (*first && *first == *second) {
		first++;
		second++;
	}
	return *first == *second;
}

/* The tables with which to look up a symbol of libc. */
struct symbol_tables {
	uintptr_t base;
	Elf64_Sym *symbols;
	const char *names;
	const Elf64_Half *versions;
	const struct gnu_hash_table *hash_table;
};

static struct symbol_tables get_libc_tables(void)
{
	const struct link_map *libc = find_libc().dlfo_link_map;

	return (struct symbol_tables){
		.base = libc->l_addr,
		.symbols = get_dynamic_table(libc, DT_SYMTAB),
		.names = get_dynamic_table(libc, DT_STRTAB),
		.versions = get_dynamic_table(libc, DT_VERSYM),
		.hash_table = get_dynamic_table(libc, DT_GNU_HASH),
	};
}

/* Returns the index of the first definition of @name above @previous_index, or 0 if none is. */
static uint32_t find_next_version(const struct symbol_tables *libc, const char *name,
				  uint32_t previous_index)
{
	const struct gnu_hash_table *table = libc->hash_table;
	const uint32_t *buckets = (const uint32_t *)&table->filter[table->filter_size];
	const uint32_t *chains = buckets + table->bucket_count;
	uint32_t hash = 5381;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	for (uint32_t i = buckets[hash % table->bucket_count]; i; i++) {
		if (i > previous_index &&
		    are_names_equal(name, libc->names + libc->symbols[i].st_name))
			return i;
		if (chains[i - table->first_symbol] & 1)
			break;
	}
	return 0;
}

/* Returns the default version of the function @name, or null if libc has no such function. */
static void *find_function(const struct symbol_tables *libc, const char *name)
{
	uint32_t i = 0;
	void *address;

	do {
		i = find_next_version(libc, name, i);
	} while (i && (libc->versions[i] & VERSION_HIDDEN));
	address = (void *)(libc->base + libc->symbols[i].st_value);

	switch (ELF64_ST_TYPE(libc->symbols[i].st_info)) {
	case STT_FUNC:
		return address;
	case STT_GNU_IFUNC:
		/* The argument is AT_HWCAP on some architectures.  0 selects portable code. */
		return ((void *(*)(unsigned long))address)(0);
	default:
		return nullptr;
	}
}

/*
 * Give the first segment of @type in @library that contains @address its normal protection plus
 * @extra_protection.  As the dynamic linker does for PT_GNU_RELRO, this omits a last partial page.
 */
static bool protect_segment(const struct symbol_tables *libc, struct dl_find_object library,
			    Elf64_Word type, const void *address, int extra_protection)
{
	typeof(getauxval) *get_auxiliary_value = find_function(libc, "getauxval");
	typeof(mprotect) *set_protection = find_function(libc, "mprotect");
	const Elf64_Ehdr *header = library.dlfo_map_start;
	const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);
	uintptr_t page_mask = -get_auxiliary_value(AT_PAGESZ);

	for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum;
	     segment++) {
		uintptr_t start = library.dlfo_link_map->l_addr + segment->p_vaddr;
		uintptr_t end = (start + segment->p_memsz) & page_mask;

		if (segment->p_type == type && to_address(address) >= start &&
		    to_address(address) < end)
			return !set_protection((void *)(start & page_mask),
					       end - (start & page_mask),
					       PROT_READ | extra_protection |
						       (segment->p_flags & PF_W ? PROT_WRITE : 0) |
						       (segment->p_flags & PF_X ? PROT_EXEC : 0));
	}
	return false;
}

/* Bind the relocations in the preload's table @tag, whose size in bytes is in @size_tag. */
static void bind_relocations(const struct symbol_tables *libc, const struct link_map *preload,
			     Elf64_Sxword tag, Elf64_Sxword size_tag)
{
	const Elf64_Rela *relocations = get_dynamic_table(preload, tag);
	const Elf64_Sym *symbols = get_dynamic_table(preload, DT_SYMTAB);
	const char *names = get_dynamic_table(preload, DT_STRTAB);

	for (size_t i = 0; i < get_dynamic_value(preload, size_tag) / sizeof(*relocations); i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		void *function = find_function(libc, names + symbol->st_name);

		if (function && symbol->st_shndx == SHN_UNDEF)
			*(void **)(preload->l_addr + relocations[i].r_offset) = function;
	}
}

/* Make every call from the preload to a function of libc bypass all other definitions of it. */
void bind_imports_to_libc(void)
{
	struct symbol_tables libc = get_libc_tables();
	struct dl_find_object preload = find_preload();

	if (!protect_segment(&libc, preload, PT_GNU_RELRO, _DYNAMIC, PROT_WRITE))
		return;
	bind_relocations(&libc, preload.dlfo_link_map, DT_RELA, DT_RELASZ);
	bind_relocations(&libc, preload.dlfo_link_map, DT_JMPREL, DT_PLTRELSZ);
	protect_segment(&libc, preload, PT_GNU_RELRO, _DYNAMIC, 0);
}

/* The first call precedes redirect_libc_symbols(), and the creation of any thread. */
const struct function_table *get_glibc_functions(void)
{
	static struct function_table functions;
	struct symbol_tables libc;

	if (likely(functions.sem_wait))
		return &functions;
	libc = get_libc_tables();
#define FIND_FUNCTION(name) functions.name = find_function(&libc, #name);
	FOR_EACH_FUNCTION(FIND_FUNCTION)
	return &functions;
}

/* If dlopen() loaded the preload, the program is already bound to glibc and must stay so. */
static bool is_loaded_before_libc(void)
{
	const struct link_map *map = find_preload().dlfo_link_map;

	while (map && map != find_libc().dlfo_link_map)
		map = map->l_next;
	return map;
}

/* Make later lookups in libc find the targets of @redirections.  Returns false on failure. */
bool redirect_libc_symbols(const struct redirection *redirections, size_t count)
{
	struct symbol_tables libc = get_libc_tables();

	get_glibc_functions();
	if (!is_loaded_before_libc() ||
	    !protect_segment(&libc, find_libc(), PT_LOAD, libc.symbols, PROT_WRITE))
		return false;
	for (const struct redirection *entry = redirections; entry < redirections + count; entry++)
		for (uint32_t i = 0; (i = find_next_version(&libc, entry->name, i));)
			libc.symbols[i].st_value = to_address(entry->target) - libc.base;
	protect_segment(&libc, find_libc(), PT_LOAD, libc.symbols, 0);
	return true;
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */
