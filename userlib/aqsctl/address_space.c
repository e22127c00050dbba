// SPDX-License-Identifier: MIT
/* The mappings of another process, and the ELF images in them.  This never reads its memory. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "aqsctl.h"

char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

static struct mapping *get_mapping(const struct address_space *space, int index)
{
	return &g_array_index(space->mappings, struct mapping, index);
}

static void add_mapping(struct address_space *space, const char *line)
{
	int index = space->mappings->len, path = 0;
	struct mapping mapping = { .image = -1 };
	char perms[5];

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
		   &mapping.start, &mapping.end, perms, &mapping.offset, &mapping.inode,
		   &path) != 5)
		return;
	mapping.shared = perms[3] == 's';
	mapping.executable = perms[2] == 'x';
	mapping.path = line + path;

	/* An anonymous mapping inherits the preceding image, because it may be its .bss. */
	if (index)
		mapping.image = get_mapping(space, index - 1)->image;
	if (mapping.inode && !mapping.shared && !mapping.offset &&
	    (mapping.image < 0 || get_mapping(space, mapping.image)->inode != mapping.inode))
		mapping.image = index;
	g_array_append_val(space->mappings, mapping);
}

/* A /proc that was mounted for another PID namespace would show the wrong processes. */
static bool is_proc_in_own_namespace(void)
{
	g_autofree char *self = g_file_read_link("/proc/self", nullptr);

	return self && atoi(self) == getpid();
}

/* Read the mappings of process @pid through its thread @tid.  They are empty after a failure. */
void space_open(struct address_space *space, pid_t pid, pid_t tid)
{
	/* Look for separate debug files locally, and never through debuginfod. */
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", tid);

	*space = (struct address_space){
		.pid = pid,
		.tid = tid,
		.mappings = g_array_new(false, false, sizeof(struct mapping)),
		.dwfl = dwfl_begin(&callbacks),
	};
	if (!is_proc_in_own_namespace() ||
	    !g_file_get_contents(path, &space->maps, nullptr, nullptr))
		return;
	for (char *rest = space->maps; rest;)
		add_mapping(space, strsep(&rest, "\n"));
}

void space_close(struct address_space *space)
{
	dwfl_end(space->dwfl);
	g_array_unref(space->mappings);
	g_free(space->maps);
}

/*
 * Open @path if it is the regular file that @mapping maps, and free @path.  The inspected process
 * could have put a FIFO or a device there, so the inode is checked through an O_PATH descriptor
 * first.  Without O_NONBLOCK, a lease on the file would block the open.
 */
static int open_if_mapped(const struct mapping *mapping, char *path)
{
	int fd = -1, path_fd = open(path, O_PATH | O_CLOEXEC);
	g_autofree char *reopen_path = g_strdup_printf("/proc/self/fd/%d", path_fd);
	struct stat st;

	g_free(path);
	if (path_fd < 0)
		return -1;
	if (!fstat(path_fd, &st) && S_ISREG(st.st_mode) && st.st_ino == mapping->inode)
		fd = open(reopen_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(path_fd);
	return fd;
}

/* Try several paths, because the file may be in a container, or deleted or replaced. */
static int open_mapped(pid_t tid, const struct mapping *mapping)
{
	int fd = open_if_mapped(mapping, g_strdup_printf("/proc/%d/exe", tid));

	if (fd < 0)
		fd = open_if_mapped(mapping,
				    g_strdup_printf("/proc/%d/root%s", tid, mapping->path));
	if (fd < 0)
		fd = open_if_mapped(mapping, g_strdup(mapping->path));
	return fd;
}

static Dwfl_Module *load_image(struct address_space *space, struct mapping *image)
{
	int fd;

	if (image->loaded)
		return image->module;
	image->loaded = true;
	fd = open_mapped(space->tid, image);
	if (fd < 0)
		return nullptr;

	dwfl_report_begin_add(space->dwfl);
	image->module = dwfl_report_elf(space->dwfl, image->path, image->path, fd, image->start,
					false);
	dwfl_report_end(space->dwfl, nullptr, nullptr);
	if (!image->module)
		close(fd);
	return image->module;
}

static int compare_address(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct mapping *mapping = element;

	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *space_find_mapping(const struct address_space *space, uint64_t address)
{
	if (!space->mappings->len)
		return nullptr;
	return bsearch(&address, space->mappings->data, space->mappings->len,
		       sizeof(struct mapping), compare_address);
}

/* Return the ELF image that may contain @mapping, which is loaded if necessary, or nullptr. */
Dwfl_Module *space_get_module(struct address_space *space, const struct mapping *mapping)
{
	if (mapping->shared || mapping->image < 0)
		return nullptr;
	return load_image(space, get_mapping(space, mapping->image));
}

/* Load every image that has code, as libdw needs them all before it unwinds a stack. */
void space_load_code(struct address_space *space)
{
	for (guint i = 0; i < space->mappings->len; i++)
		if (get_mapping(space, i)->executable)
			space_get_module(space, get_mapping(space, i));
}

/* Return a copy of @symbol, demangled if it is a C++ name. */
char *demangle_symbol(const char *symbol)
{
	char *demangled = g_str_has_prefix(symbol, "_Z") ?
				  __cxa_demangle(symbol, nullptr, nullptr, nullptr) :
				  nullptr;

	return demangled ?: g_strdup(symbol);
}
