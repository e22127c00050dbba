/* SPDX-License-Identifier: MIT */
/*
 * The internal interface of aqsctl.  The files are declared from the lowest layer to the
 * highest, and each calls only those above it in this header.  main.c calls the commands.
 */
#ifndef AQSCTL_H
#define AQSCTL_H

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <glib.h>
#include <jansson.h>
#include <linux/aqs_inspect.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEVICE "/dev/aqs"

/* The exit statuses other than EXIT_SUCCESS. */
enum {
	EXIT_FOUND = 1, /* a deadlock, or a problem with the device */
	EXIT_ERROR = 2,
};

/* output.c */
[[noreturn]] [[gnu::format(printf, 2, 3)]]
void exit_with_error(int status, const char *format, ...);
char *escape_text_except(const char *bytes, const char *verbatim);
char *escape_text(const char *bytes);
json_t *text_to_json(const char *bytes);
void print_json(json_t *json);
void flush_output(void);

/* doctor.c */
void require_device(int status);

/* snapshot.c */

struct object {
	struct aqs_object_info info;
	const struct aqs_thread_info *threads; /* info.nr_threads entries in snapshot.records */
	char *name;			       /* set by name_objects(); may contain any bytes */
	const char *name_source;
};

struct snapshot {
	__s64 start_time; /* in nanoseconds, on the clock of aqs_thread_info.enqueue_time */
	GPtrArray *objects;
	void *records; /* the output of AQS_IOC_INSPECT */
};

/* Iterate over the waiters of @object, and then over its holders. */
#define for_each_thread(thread, object)                                \
	for (const struct aqs_thread_info *thread = (object)->threads; \
	     thread < (object)->threads + (object)->info.nr_threads; thread++)

[[nodiscard]] struct snapshot *snapshot_take(__u32 flags);
void snapshot_free(struct snapshot *snapshot);
double snapshot_get_wait_seconds(const struct snapshot *snapshot,
				 const struct aqs_thread_info *waiter);

double snapshot_get_retry_seconds(const struct snapshot *snapshot,
				  const struct aqs_thread_info *waiter);

static inline bool is_waiter(const struct aqs_thread_info *thread)
{
	return thread->role == AQS_ROLE_WAITER || thread->role == AQS_ROLE_PARTY;
}

/* address_space.c */

struct mapping {
	uint64_t start, end, offset, inode;
	bool shared, executable;
	const char *path;
	int image; /* index of the first mapping of the ELF image that may contain this, or -1 */
	bool loaded;
	Dwfl_Module *module; /* set when it is loaded, if the file is ELF */
};

struct address_space {
	pid_t pid, tid;
	char *maps;
	GArray *mappings;
	Dwfl *dwfl;
};

void space_open(struct address_space *space, pid_t pid, pid_t tid);
void space_close(struct address_space *space);
const struct mapping *space_find_mapping(const struct address_space *space, uint64_t address);
Dwfl_Module *space_get_module(struct address_space *space, const struct mapping *mapping);
void space_load_code(struct address_space *space);
char *demangle_symbol(const char *symbol);

/* sample.c */

/* The number of DWARF registers that unwinding uses, on any supported architecture. */
constexpr int MAX_REGISTERS = 32;

/* A copy of a thread's registers and of the top of its stack. */
struct sample {
	Dwarf_Word pc, sp;
	Dwarf_Word registers[MAX_REGISTERS]; /* by DWARF number */
	uint32_t register_mask;		     /* the registers that are known */
	bool may_stop; /* stopping the thread would not change its system call */
	size_t stack_size;
	char stack[1 << 20]; /* the memory from @sp */
};

[[nodiscard]] int sample_blocked_thread(const struct address_space *space, pid_t tid,
					struct sample *sample);
[[nodiscard]] int stop_and_sample_thread(const struct address_space *space, pid_t tid,
					 struct sample *sample);

/* unwind.c */
struct unwinder *unwinder_open(pid_t pid, pid_t tid);
void unwinder_close(struct unwinder *unwinder);
json_t *unwind_thread(struct unwinder *unwinder, pid_t tid);

/* stacks.c */
void capture_stacks(GPtrArray *threads);
bool has_stacks(const struct aqs_thread_info *thread);
void add_stacks_to_json(json_t *json, const struct aqs_thread_info *thread);
void print_stacks(const struct aqs_thread_info *thread, int indent);

/* name.c */
void name_objects(GPtrArray *objects);

/* cycle.c */

/* An edge of the wait-for graph.  @blocker holds @object, or is queued ahead of @waiter. */
struct edge {
	struct object *object;
	const struct aqs_thread_info *waiter;
	const struct aqs_thread_info *blocker;
};

struct cycle {
	GArray *edges;		 /* the blocker of each edge is the waiter of the next */
	unsigned int nr_blocked; /* threads outside the cycle that wait for it transitively */
	bool is_retrying;	 /* at least one of its waits times out and is repeated */
};

#define for_each_edge(edge, cycle)                                                \
	for (const struct edge *edge = (const struct edge *)(cycle)->edges->data; \
	     edge < (const struct edge *)(cycle)->edges->data + (cycle)->edges->len; edge++)

__s64 get_cycle_start(const struct cycle *cycle);
[[nodiscard]] GPtrArray *find_cycles(const struct snapshot *snapshot, const struct snapshot *later);

/* describe.c */
const char *get_type_name(const struct object *object);
const char *get_operation_name(const struct object *object, const struct aqs_thread_info *waiter);
const char *get_role_name(const struct object *object, const struct aqs_thread_info *thread);
const char *get_unqueued_call_name(const struct aqs_thread_info *waiter);
char *format_object(const struct object *object);
char *format_thread(const struct aqs_thread_info *thread);
char *format_operation(const struct object *object, const struct aqs_thread_info *waiter);
char *format_duration(double seconds);
char *format_retries(const struct snapshot *snapshot, const struct aqs_thread_info *waiter);
json_t *object_to_json(const struct object *object);
json_t *thread_to_json(const struct snapshot *snapshot, const struct object *object,
		       const struct aqs_thread_info *thread);

/* The commands, which are each in the file of the same name, and return the exit status. */

struct options {
	bool json;
	bool dot;
	bool all;
	bool stacks;
	pid_t pid;	      /* 0 selects all processes */
	double interval;      /* in seconds */
	unsigned int count;   /* 0 means unlimited */
	const char *on_death; /* null leaves AQS_ON_DEATH unchanged */
	char **command;
};

int run_locks_command(const struct options *options);
int run_deadlocks_command(const struct options *options);
int run_top_command(const struct options *options);
int run_metrics_command(const struct options *options);
int run_doctor_command(const struct options *options);
int run_exec_command(const struct options *options);

#endif /* AQSCTL_H */
