// SPDX-License-Identifier: GPL-2.0-only
/* A parser of /proc/PID/maps. */
#include <unistd.h>

#include "maps.h"

struct maps_reader {
	int fd;
	ssize_t length;
	ssize_t position;
	char buffer[512];
};

struct mapping {
	u64 start;
	u64 end;
	bool is_shared;
	struct file_location location;
};

static void open_maps(struct maps_reader *reader, const char *name)
{
	char path[sizeof("/proc//maps") + NAME_MAX];

	stpcpy(stpcpy(stpcpy(path, "/proc/"), name), "/maps");
	reader->fd = open(path, O_RDONLY | O_CLOEXEC);
	reader->length = 0;
	reader->position = 0;
}

/* Returns a newline at the end of the file, and after an error. */
static char read_character(struct maps_reader *reader)
{
	if (reader->position >= reader->length) {
		reader->length = read(reader->fd, reader->buffer, sizeof(reader->buffer));
		reader->position = 0;
	}
	return reader->length > 0 ? reader->buffer[reader->position++] : '\n';
}

/* Reads digits of @base and the one character that follows them. */
static u64 read_number(struct maps_reader *reader, unsigned int base)
{
	static const char digits[] = "0123456789abcdef";
	const char *digit;
	u64 number = 0;

	while ((digit = memchr(digits, read_character(reader), base)))
		number = number * base + (digit - digits);
	return number;
}

/* Reads a line of the form "START-END rw-s OFFSET MAJOR:MINOR INODE PATH", if there is one. */
static bool read_mapping(struct maps_reader *reader, struct mapping *mapping)
{
	char permissions[sizeof("rw-s")];

	mapping->start = read_number(reader, 16);
	mapping->end = read_number(reader, 16);
	for (size_t i = 0; i < sizeof(permissions); i++)
		permissions[i] = read_character(reader);
	mapping->is_shared = permissions[3] == 's';
	mapping->location.offset = read_number(reader, 16);
	mapping->location.device = read_number(reader, 16) << 32;
	mapping->location.device |= read_number(reader, 16);
	mapping->location.inode = read_number(reader, 10);
	while (read_character(reader) != '\n')
		;
	return reader->length > 0;
}

bool aqs_port_locate_shared(u64 address, struct file_location *location)
{
	struct maps_reader reader;
	struct mapping mapping;
	bool is_found = false;

	open_maps(&reader, "thread-self");
	while (!is_found && read_mapping(&reader, &mapping))
		is_found = address >= mapping.start && address < mapping.end;
	close(reader.fd);
	*location = mapping.location;
	location->offset += address - mapping.start;
	return is_found && mapping.is_shared;
}

unsigned int aqs_port_count_mappings(const char *name, const struct file_location *location)
{
	struct maps_reader reader;
	struct mapping mapping;
	unsigned int count = 0;

	open_maps(&reader, name);
	while (read_mapping(&reader, &mapping))
		count += mapping.is_shared && mapping.location.device == location->device &&
			 mapping.location.inode == location->inode &&
			 location->offset - mapping.location.offset < mapping.end - mapping.start;
	close(reader.fd);
	return count;
}
