// SPDX-License-Identifier: MIT
/*
 * Turns a thread's sample into a list of frames, with libdw.  It works on the copy, so the thread
 * is not kept stopped while debug information is read.
 */
#include <dwarf.h>
#include <inttypes.h>

#include "aqsctl.h"

constexpr guint MAX_FRAMES = 256;

struct unwinder {
	struct address_space space;
	const char *error; /* why no thread of the process can be unwound, or null */
	GArray *addresses; /* for each frame, an address within its current instruction */
	struct sample sample;
};

static pid_t get_next_thread(Dwfl *dwfl, void *unwinder, void **thread_arg)
{
	return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *unwinder, void **thread_arg)
{
	*thread_arg = unwinder;
	return true;
}

static bool read_stack_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *unwinder)
{
	const struct sample *sample = &((struct unwinder *)unwinder)->sample;
	uint64_t offset = address - sample->sp;

	if (offset >= sample->stack_size || sample->stack_size - offset < sizeof(*word))
		return false;
	memcpy(word, sample->stack + offset, sizeof(*word));
	return true;
}

static bool set_initial_registers(Dwfl_Thread *thread, void *unwinder)
{
	const struct sample *sample = &((struct unwinder *)unwinder)->sample;

	for (int i = 0; i < MAX_REGISTERS; i++)
		if ((sample->register_mask & (1U << i)) &&
		    !dwfl_thread_state_registers(thread, i, 1, &sample->registers[i]))
			return false;
	dwfl_thread_state_register_pc(thread, sample->pc);
	return true;
}

/* A 64-bit process has its main stack above 4 GiB.  @space must have a mapping. */
static bool is_32_bit_process(const struct address_space *space)
{
	return g_array_index(space->mappings, struct mapping, space->mappings->len - 1).start <=
	       UINT32_MAX;
}

/* Prepare to unwind the threads of process @pid, of which @tid is one. */
struct unwinder *unwinder_open(pid_t pid, pid_t tid)
{
	static const Dwfl_Thread_Callbacks callbacks = {
		.next_thread = get_next_thread,
		.get_thread = get_thread,
		.memory_read = read_stack_word,
		.set_initial_registers = set_initial_registers,
	};
	struct unwinder *unwinder = g_new0(struct unwinder, 1);

	unwinder->addresses = g_array_new(false, false, sizeof(Dwarf_Addr));
	space_open(&unwinder->space, pid, tid);
	space_load_code(&unwinder->space);
	if (!dwfl_attach_state(unwinder->space.dwfl, nullptr, pid, &callbacks, unwinder))
		unwinder->error = "its program cannot be read through /proc";
	else if (is_32_bit_process(&unwinder->space))
		unwinder->error = "32-bit programs are not supported";
	return unwinder;
}

void unwinder_close(struct unwinder *unwinder)
{
	space_close(&unwinder->space);
	g_array_unref(unwinder->addresses);
	g_free(unwinder);
}

static int append_frame_address(Dwfl_Frame *frame, void *data)
{
	GArray *addresses = data;
	bool is_activation;
	Dwarf_Addr address;

	if (!dwfl_frame_pc(frame, &address, &is_activation))
		return DWARF_CB_ABORT;
	/* A return address is after the call, and may belong to the next line or function. */
	address -= !is_activation;
	g_array_append_val(addresses, address);
	return addresses->len < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* dwfl_addrmodule() can return the nearest module for an address that is in none. */
static Dwfl_Module *find_module(struct unwinder *unwinder, Dwarf_Addr address)
{
	const struct mapping *mapping = space_find_mapping(&unwinder->space, address);

	return mapping && mapping->inode ? space_get_module(&unwinder->space, mapping) : nullptr;
}

/*
 * Whether the code at @address is the entry point of a thread, which declares that it has no return
 * address.  libdw reports the end of the stack also when it lacks a register to go further.
 */
static bool is_outermost_frame(struct unwinder *unwinder, Dwarf_Addr address)
{
	g_autofree Dwarf_Frame *frame = nullptr;
	Dwfl_Module *module = find_module(unwinder, address);
	Dwarf_Op buffer[3], *operations;
	size_t operation_count;
	Dwarf_Addr bias;
	Dwarf_CFI *cfi = dwfl_module_eh_cfi(module, &bias);

	return cfi && !dwarf_cfi_addrframe(cfi, address - bias, &frame) &&
	       !dwarf_frame_register(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr),
				     buffer, &operations, &operation_count) &&
	       operations && !operation_count;
}

/* Fill in unwinder->addresses from the sample.  Returns whether they reach the entry point. */
static bool unwind_sample(struct unwinder *unwinder, pid_t tid)
{
	GArray *addresses = g_array_set_size(unwinder->addresses, 0);

	dwfl_getthread_frames(unwinder->space.dwfl, tid, append_frame_address, addresses);
	if (!addresses->len)
		g_array_append_val(addresses, unwinder->sample.pc);
	return is_outermost_frame(unwinder,
				  g_array_index(addresses, Dwarf_Addr, addresses->len - 1));
}

/* A position in the source code.  @file is null if it is unknown. */
struct source_line {
	const char *file;
	int number;
};

static json_t *frame_to_json(Dwfl_Module *module, Dwarf_Addr address, const char *symbol,
			     struct source_line line)
{
	json_t *json = json_pack("{s:o}", "address", json_sprintf("%#" PRIx64, address));
	g_autofree char *function = symbol ? demangle_symbol(symbol) : nullptr;
	Dwarf_Addr start;
	const char *path = dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr,
					    nullptr, nullptr);

	if (function)
		json_object_set_new(json, "function", text_to_json(function));
	if (path) {
		json_object_set_new(json, "module", text_to_json(path));
		json_object_set_new(json, "offset", json_sprintf("%#" PRIx64, address - start));
	}
	if (line.file) {
		json_object_set_new(json, "file", text_to_json(line.file));
		json_object_set_new(json, "line", json_integer(line.number));
	}
	return json;
}

static const char *get_function_name(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute)) ?:
		       dwarf_diename(function);
}

static struct source_line get_call_site(Dwarf_Die *unit, Dwarf_Die *inlined_call)
{
	Dwarf_Word file_index, line_number;
	Dwarf_Attribute attribute;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(inlined_call, DW_AT_call_file, &attribute), &file_index) ||
	    dwarf_formudata(dwarf_attr(inlined_call, DW_AT_call_line, &attribute), &line_number) ||
	    dwarf_getsrcfiles(unit, &files, nullptr))
		return (struct source_line){};
	return (struct source_line){ dwarf_filesrc(files, file_index, nullptr, nullptr),
				     (int)line_number };
}

/*
 * Append a frame for each function that is inlined at @address, and then one for the function that
 * contains them.  The calls of aqs.h are inline, so only that last frame has the program's line.
 */
static void append_frames(json_t *frames, Dwfl_Module *module, Dwarf_Addr address)
{
	g_autofree Dwarf_Die *lexical_scopes = nullptr, *scopes = nullptr;
	struct source_line line = {};
	int scope_count = 0;
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias);

	line.file = dwfl_lineinfo(dwfl_module_getsrc(module, address), nullptr, &line.number,
				  nullptr, nullptr, nullptr);
	/* The first list leaves an inlined call for its definition, and the second does not. */
	if (unit && dwarf_getscopes(unit, address - bias, &lexical_scopes) > 0)
		scope_count = dwarf_getscopes_die(lexical_scopes, &scopes);
	for (int i = 0; i < scope_count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		json_array_append_new(frames, frame_to_json(module, address,
							    get_function_name(&scopes[i]), line));
		line = get_call_site(unit, &scopes[i]);
	}
	json_array_append_new(frames, frame_to_json(module, address,
						    module ? dwfl_module_addrname(module, address) :
							     nullptr,
						    line));
}

static const char *describe_sample_error(int err)
{
	switch (err) {
	case EACCES:
	case EPERM:
		return "you may not ptrace this thread; try sudo";
	case EBUSY:
		return "the thread is running, and ptrace is forbidden or a debugger is attached";
	case ENOENT:
	case ESRCH:
		return "the thread has exited";
	case ETIMEDOUT:
		return "the thread did not stop";
	default:
		return g_strerror(err);
	}
}

/* Sample and unwind thread @tid.  Returns 0 or an errno. */
static int find_frame_addresses(struct unwinder *unwinder, pid_t tid, bool *is_complete)
{
	int stop_err, err = sample_blocked_thread(&unwinder->space, tid, &unwinder->sample);

	if (err && err != EAGAIN)
		return err;
	if (!err) {
		*is_complete = unwind_sample(unwinder, tid);
		if (*is_complete || !unwinder->sample.may_stop)
			return 0;
	}
	stop_err = stop_and_sample_thread(&unwinder->space, tid, &unwinder->sample);
	/* If the thread was blocked, its incomplete stack is better than none. */
	if (stop_err)
		return err ? stop_err : 0;
	*is_complete = unwind_sample(unwinder, tid);
	return 0;
}

/* Return the stack record of thread @tid, as docs/inspecting.md describes it. */
json_t *unwind_thread(struct unwinder *unwinder, pid_t tid)
{
	bool is_complete = false;
	json_t *frames;
	int err;

	if (unwinder->error)
		return json_pack("{s:i, s:s}", "tid", tid, "error", unwinder->error);
	err = find_frame_addresses(unwinder, tid, &is_complete);
	if (err)
		return json_pack("{s:i, s:s}", "tid", tid, "error", describe_sample_error(err));

	frames = json_array();
	for (guint i = 0; i < unwinder->addresses->len; i++) {
		Dwarf_Addr address = g_array_index(unwinder->addresses, Dwarf_Addr, i);

		append_frames(frames, find_module(unwinder, address), address);
	}
	return json_pack("{s:i, s:o, s:b}", "tid", tid, "frames", frames, "complete", is_complete);
}
