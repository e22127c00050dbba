// SPDX-License-Identifier: GPL-2.0-only
/* The properties and the names of the reference test's operations. */
#include "reference_step.h"

#define LOCKS	   (KIND(MUTEX) | KIND(RWLOCK))
#define SEMAPHORES (KIND(SEMAPHORE) | KIND(UNDO))
#define ALL_TYPES  (BIT(TYPE_COUNT) - 1)
#define HANDLER	   ALLOWED_IN_HANDLER
#define VFORK	   ALLOWED_IN_VFORK_CHILD
#define CONTROLLER EXECUTED_BY_CONTROLLER

const struct operation_info operations[OPERATION_COUNT] = {
	[OP_LOCK] = { "LOCK", 30, LOCKS, .flags = CAN_BLOCK | VFORK },
	[OP_UNLOCK] = { "UNLOCK", 40, LOCKS, .flags = VFORK },
	[OP_GET_HOLDS] = { "GET_HOLDS", 10, LOCKS, .flags = VFORK },
	[OP_MARK_CONSISTENT] = { "MARK_CONSISTENT", 6, LOCKS, .flags = VFORK },
	[OP_READ_LOCK] = { "READ_LOCK", 30, KIND(RWLOCK), .flags = CAN_BLOCK | HANDLER | VFORK },
	[OP_READ_UNLOCK] = { "READ_UNLOCK", 40, KIND(RWLOCK), .flags = HANDLER | VFORK },
	[OP_GET_READ_HOLDS] = { "GET_READ_HOLDS", 10, KIND(RWLOCK), .flags = HANDLER | VFORK },
	[OP_COND_WAIT] = { "COND_WAIT", 20, LOCKS, KIND(CONDITION), .flags = CAN_BLOCK },
	[OP_COND_SIGNAL] = { "COND_SIGNAL", 10, LOCKS, .kinds = KIND(CONDITION) },
	[OP_COND_BROADCAST] = { "COND_BROADCAST", 3, LOCKS, .kinds = KIND(CONDITION) },
	[OP_SEM_ACQUIRE] = { "SEM_ACQUIRE", 30, SEMAPHORES, 0, CAN_BLOCK | VFORK, "permits" },
	[OP_SEM_RELEASE] = { "SEM_RELEASE", 35, SEMAPHORES, 0, HANDLER | VFORK, "permits" },
	[OP_SEM_ADJUST] = { "SEM_ADJUST", 3, SEMAPHORES, .argument_name = "delta" },
	[OP_SEM_DRAIN] = { "SEM_DRAIN", 3, .types = SEMAPHORES },
	[OP_SEM_GET_AVAILABLE] = { "SEM_GET_AVAILABLE", 10, SEMAPHORES, .flags = VFORK },
	[OP_LATCH_WAIT] = { "LATCH_WAIT", 12, KIND(LATCH), .flags = CAN_BLOCK },
	[OP_LATCH_COUNT_DOWN] = { "LATCH_COUNT_DOWN", 8, .types = KIND(LATCH) },
	[OP_LATCH_JOIN] = { "LATCH_JOIN", 8, .types = KIND(LATCH) },
	[OP_LATCH_BREAK] = { "LATCH_BREAK", 1, .types = KIND(LATCH) },
	[OP_LATCH_GET_COUNT] = { "LATCH_GET_COUNT", 2, .types = KIND(LATCH) },
	[OP_FUTURE_GET] = { "FUTURE_GET", 12, KIND(FUTURE), .flags = CAN_BLOCK },
	[OP_FUTURE_CLAIM] = { "FUTURE_CLAIM", 8, .types = KIND(FUTURE) },
	[OP_FUTURE_COMPLETE] = { "FUTURE_COMPLETE", 4, KIND(FUTURE), .argument_name = "value" },
	[OP_FUTURE_FAIL] = { "FUTURE_FAIL", 2, KIND(FUTURE), .argument_name = "value" },
	[OP_FUTURE_CANCEL] = { "FUTURE_CANCEL", 2, .types = KIND(FUTURE) },
	[OP_FUTURE_RESET] = { "FUTURE_RESET", 10, .types = KIND(FUTURE) },
	[OP_QUEUE_PUT] = { "QUEUE_PUT", 20, KIND(QUEUE), 0, CAN_BLOCK, "item" },
	[OP_QUEUE_TAKE] = { "QUEUE_TAKE", 20, KIND(QUEUE), .flags = CAN_BLOCK },
	[OP_QUEUE_CLOSE] = { "QUEUE_CLOSE", 1, .types = KIND(QUEUE) },
	[OP_QUEUE_JOIN] = { "QUEUE_JOIN", 5, .types = KIND(QUEUE) },
	[OP_QUEUE_LEAVE] = { "QUEUE_LEAVE", 2, .types = KIND(QUEUE) },
	[OP_QUEUE_GET_SIZE] = { "QUEUE_GET_SIZE", 2, .types = KIND(QUEUE) },
	[OP_QUEUE_GET_CRASHES] = { "QUEUE_GET_CRASHES", 2, .types = KIND(QUEUE) },
	[OP_INIT_OBJECT] = { "INIT_OBJECT", 6, ALL_TYPES, KIND(INIT), .argument_name = "flags" },
	[OP_ZERO_OBJECT] = { "ZERO_OBJECT", 3, LOCKS | KIND(FUTURE), .kinds = KIND(INIT) },
	[OP_COPY_OBJECT] = { "COPY_OBJECT", 6, ALL_TYPES, KIND(COPY), .flags = USES_TARGET },

	[OP_MAP_FILE] = { "MAP_FILE", 10, 0, KIND(MUNMAP), USES_VIEW, "file" },
	[OP_UNMAP_VIEW] = { "UNMAP_VIEW", 5, 0, KIND(MUNMAP), .flags = USES_VIEW },
	[OP_REMAP_VIEW] = { "REMAP_VIEW", 5, 0, KIND(MAP_FIXED), USES_VIEW, "file" },
	[OP_MOVE_VIEW] = { "MOVE_VIEW", 5, 0, KIND(MREMAP), .flags = USES_VIEW | USES_TARGET },
	[OP_DUPLICATE_VIEW] = { "DUPLICATE_VIEW", 5, 0, KIND(MREMAP),
				.flags = USES_VIEW | USES_TARGET },

	[OP_CLOSE_DESCRIPTORS] = { "CLOSE_DESCRIPTORS", 3, .kinds = KIND(DESCRIPTORS) },
	[OP_REUSE_DESCRIPTORS] = { "REUSE_DESCRIPTORS", 3, .kinds = KIND(DESCRIPTORS) },
	[OP_CHROOT] = { "CHROOT", 2, .kinds = KIND(CHROOT) },
	[OP_LIMIT_DESCRIPTORS] = { "LIMIT_DESCRIPTORS", 2, .kinds = KIND(RLIMIT) },
	[OP_CREATE_THREAD] = { "CREATE_THREAD", 6, .argument_name = "new_thread" },
	[OP_FORK] = { "FORK", 6, 0, KIND(FORK), .argument_name = "new_thread" },
	[OP_EXEC] = { "EXEC", 1, .kinds = KIND(EXEC) },
	[OP_EXIT_PROCESS] = { "EXIT_PROCESS", 1, .kinds = KIND(EXIT) },
	[OP_EXIT_THREAD] = { "EXIT_THREAD", 4, .kinds = KIND(EXIT) },
	[OP_RETURN_FROM_HANDLER] = { "RETURN_FROM_HANDLER", 6, .flags = HANDLER },
	[OP_LONGJMP] = { "LONGJMP", 10, 0, KIND(LONGJMP), .flags = HANDLER },
	[OP_SPAWN_PROCESS] = { "SPAWN_PROCESS", 6, .flags = CONTROLLER },
	[OP_KILL_PROCESS] = { "KILL_PROCESS", 2, 0, KIND(EXIT), .flags = CONTROLLER },
	[OP_STOP_PROCESS] = { "STOP_PROCESS", 4, 0, KIND(STOP), .flags = CONTROLLER },
	[OP_CONTINUE_PROCESS] = { "CONTINUE_PROCESS", 10, .flags = CONTROLLER },
	[OP_INTERRUPT_THREAD] = { "INTERRUPT_THREAD", 4, 0, KIND(INTERRUPT), .flags = CONTROLLER },
	[OP_ENTER_HANDLER] = { "ENTER_HANDLER", 12, 0, KIND(HANDLER), .flags = CONTROLLER },
};

const char *const kind_names[KIND_COUNT] = {
	[KIND_MUTEX] = "mutex",
	[KIND_RWLOCK] = "rwlock",
	[KIND_SEMAPHORE] = "semaphore",
	[KIND_UNDO] = "undo",
	[KIND_LATCH] = "latch",
	[KIND_FUTURE] = "future",
	[KIND_QUEUE] = "queue",
	[KIND_CONDITION] = "condition",
	[KIND_INTERRUPT] = "interrupt",
	[KIND_INIT] = "init",
	[KIND_COPY] = "copy",
	[KIND_MUNMAP] = "munmap",
	[KIND_MAP_FIXED] = "map_fixed",
	[KIND_MREMAP] = "mremap",
	[KIND_DESCRIPTORS] = "descriptors",
	[KIND_CHROOT] = "chroot",
	[KIND_RLIMIT] = "rlimit",
	[KIND_FORK] = "fork",
	[KIND_VFORK] = "vfork",
	[KIND_EXEC] = "exec",
	[KIND_EXIT] = "exit",
	[KIND_STOP] = "stop",
	[KIND_HANDLER] = "handler",
	[KIND_LONGJMP] = "longjmp",
	[KIND_LIBRARY_COPY] = "library_copy",
};

void print_step(FILE *stream, const struct step *step)
{
	static const char *const form_names[] = { "plain", "try", "expired", "interruptible" };
	const struct operation_info *info = &operations[step->operation];

	fprintf(stream, "process %d thread %d: %s", get_process_index(step->thread), step->thread,
		info->name);
	if (info->types || (info->flags & USES_VIEW))
		fprintf(stream, " view=%d%s", step->view,
			step->view == PRIVATE_VIEW ? "(private)" : "");
	if (info->types)
		fprintf(stream, " object=%d", step->object);
	if (info->flags & USES_TARGET)
		fprintf(stream, " target_view=%d", step->target_view);
	if (info->types && (info->flags & USES_TARGET))
		fprintf(stream, " target_object=%d", step->target_object);
	if (info->argument_name)
		fprintf(stream, " %s=%d", info->argument_name, step->argument);
	if (info->flags & CAN_BLOCK)
		fprintf(stream, " form=%s", form_names[step->form]);
	if (step->in_vfork_child)
		fprintf(stream, " in_vfork_child");
	if (step->in_library_copy)
		fprintf(stream, " in_library_copy");
	fprintf(stream, "\n");
}

void print_configuration(FILE *stream, const struct configuration *configuration)
{
	fprintf(stream, "# ");
	for (int i = 0; i < OBJECT_COUNT; i++)
		fprintf(stream, "object %d: %s, flags %#x; ", i,
			kind_names[configuration->types[i]], configuration->flags[i]);
	fprintf(stream, "files are mapped by %s\n",
		configuration->uses_aqs_open ? "aqs_open" : "mmap");
}
