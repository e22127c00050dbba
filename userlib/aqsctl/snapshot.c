// SPDX-License-Identifier: MIT
/* Takes a snapshot of the objects with AQS_IOC_INSPECT. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "aqsctl.h"

static void object_free(void *data)
{
	struct object *object = data;

	g_free(object->name);
	g_free(object);
}

static void warn_incomplete_once(void)
{
	static bool warned;

	if (!warned)
		fputs("aqsctl: the result is incomplete, because some objects could not be read or exceeded a limit\n",
		      stderr);
	warned = true;
}

/* Fill in @snapshot->records, growing the buffer until they fit.  Returns their size in bytes. */
static size_t read_records(struct snapshot *snapshot, __u32 flags)
{
	static size_t capacity = 1 << 16;
	static int device_fd = -1;

	if (device_fd < 0) {
		require_device(EXIT_ERROR);
		device_fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	}
	for (;;) {
		struct aqs_inspect arg = { .size = capacity, .flags = flags };

		snapshot->records = g_malloc(capacity);
		arg.buffer = (uintptr_t)snapshot->records;
		if (!ioctl(device_fd, AQS_IOC_INSPECT, &arg)) {
			if (arg.incomplete)
				warn_incomplete_once();
			snapshot->start_time = arg.start_time;
			return arg.size;
		}
		if (errno != EMSGSIZE)
			exit_with_error(EXIT_ERROR, "cannot inspect " DEVICE ": %m");
		g_free(snapshot->records);
		capacity = 2 * arg.size;
	}
}

/* @flags are the AQS_INSPECT_* flags that select what to list. */
struct snapshot *snapshot_take(__u32 flags)
{
	struct snapshot *snapshot = g_new(struct snapshot, 1);
	size_t size = read_records(snapshot, flags);
	const char *next = snapshot->records, *end = next + size;

	snapshot->objects = g_ptr_array_new_with_free_func(object_free);
	while (next < end) {
		struct object *object = g_new0(struct object, 1);

		memcpy(&object->info, next, sizeof(object->info));
		object->threads = (const void *)(next + sizeof(object->info));
		next = (const void *)(object->threads + object->info.nr_threads);
		g_ptr_array_add(snapshot->objects, object);
	}
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	g_ptr_array_unref(snapshot->objects);
	g_free(snapshot->records);
	g_free(snapshot);
}

static double get_seconds_since(const struct snapshot *snapshot, __s64 time)
{
	return time && time < snapshot->start_time ? (double)(snapshot->start_time - time) / 1e9 :
						     0;
}

/* Return the seconds for which @waiter had waited when @snapshot began, or 0 if unknown. */
double snapshot_get_wait_seconds(const struct snapshot *snapshot,
				 const struct aqs_thread_info *waiter)
{
	return get_seconds_since(snapshot, waiter->enqueue_time);
}

/* Return the seconds for which @waiter had been retrying when @snapshot began, or 0. */
double snapshot_get_retry_seconds(const struct snapshot *snapshot,
				  const struct aqs_thread_info *waiter)
{
	return get_seconds_since(snapshot, waiter->retry_start);
}
