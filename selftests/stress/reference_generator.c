// SPDX-License-Identifier: GPL-2.0-only
/* The generator draws random steps and rejects those whose preconditions are false. */
#include <aqs.h>

#include "reference_generator.h"
#include "rng.h"

/* How many sets of parameters are drawn for an operation before another one is chosen. */
static constexpr int ATTEMPTS_PER_OPERATION = 12;
/* These limits keep the counts small, so that objects often become free or exhausted. */
static constexpr int MAX_RECURSION = 2;
static constexpr int MAX_PERMITS = INITIAL_COUNT + 1;

static bool is_object_unused(const struct model *model, int segment, int object)
{
	return !model_get_waiters(model, segment, object) &&
	       !object_has_holds(&model->objects[segment][object]);
}

/* aqs.h does not say what a fork does to memberships and claims in private memory. */
static bool is_object_accessible(const struct model *model, int thread, int view, int object)
{
	return model_get_segment(model, thread, view) != NO_SEGMENT &&
	       (view != PRIVATE_VIEW || model->configuration.types[object] < KIND_LATCH);
}

static bool is_copy_valid(const struct model *model, const struct step *step)
{
	int source = model_get_segment(model, step->thread, step->view);
	int target = model_get_segment(model, step->thread, step->target_view);
	const enum kind *types = model->configuration.types;

	return is_object_accessible(model, step->thread, step->target_view, step->target_object) &&
	       (source != target || step->object != step->target_object) &&
	       types[step->object] == types[step->target_object] &&
	       is_object_unused(model, source, step->object) &&
	       is_object_unused(model, target, step->target_object);
}

/*
 * The module cannot distinguish a wait that siglongjmp() has abandoned from one whose thread is
 * still in the handler.  The receiver of a signal is then known only if a waiter is not suspended.
 */
static bool is_signal_receiver_known(const struct model *model, int segment, int object)
{
	unsigned int waiters = model_get_cond_waiters(model, segment, object, COND_WAITING);

	return !model->has_abandoned_cond_wait[segment][object] || !waiters ||
	       (waiters & ~model_get_suspended_threads(model));
}

static bool is_object_state_valid(const struct model *model, const struct step *step, int segment)
{
	const struct model_object *object = &model->objects[segment][step->object];
	bool has_waiters = model_get_waiters(model, segment, step->object);
	bool is_member = object->members & BIT(step->thread);

	switch (step->operation) {
	case OP_LOCK:
		return object->owner != step->thread || object->hold_count < MAX_RECURSION;
	case OP_READ_LOCK:
		return object->read_holds[step->thread] < MAX_RECURSION;
	case OP_READ_UNLOCK:
		return !model->threads[step->thread].in_handler ||
		       object->handler_read_holds[step->thread];
	case OP_COND_WAIT:
		return step->form == FORM_PLAIN || step->form == FORM_INTERRUPTIBLE;
	case OP_COND_SIGNAL:
		if (!is_signal_receiver_known(model, segment, step->object))
			return false;
		[[fallthrough]];
	case OP_COND_BROADCAST:
		/* Either the signal or the earlier death could end such a wait. */
		return !model_get_cond_waiters(model, segment, step->object, COND_OWNER_DIED);
	case OP_SEM_RELEASE:
		return object->type == KIND_UNDO || object->count + step->argument <= MAX_PERMITS;
	case OP_SEM_ADJUST:
		if (step->argument > 0)
			return object->count < MAX_PERMITS;
		/* A queued request must not come to exceed the total, which would be EDEADLK. */
		return object->type == KIND_SEMAPHORE || (!has_waiters && object->count > 1);
	case OP_LATCH_JOIN:
		return object->count && !(is_member && object->is_broken);
	case OP_FUTURE_CLAIM:
	case OP_FUTURE_COMPLETE:
	case OP_FUTURE_FAIL:
		/* A suspended waiter could observe either the death or the replacement's result. */
		return object->owner != DEAD_THREAD || !has_waiters;
	case OP_QUEUE_JOIN:
		return !(is_member && object->is_broken);
	case OP_QUEUE_LEAVE:
		return is_member || !object->is_broken;
	case OP_QUEUE_GET_CRASHES:
		return !object->was_closed_explicitly;
	case OP_FUTURE_RESET:
	case OP_INIT_OBJECT:
	case OP_ZERO_OBJECT:
		return !has_waiters && !object->members;
	case OP_COPY_OBJECT:
		return is_copy_valid(model, step);
	default:
		return true;
	}
}

static bool is_object_step_valid(const struct model *model, const struct step *step)
{
	int segment = model_get_segment(model, step->thread, step->view);
	const struct model_object *object;
	struct model next_model;
	bool must_complete;

	if (!(operations[step->operation].types & BIT(model->configuration.types[step->object])) ||
	    !is_object_accessible(model, step->thread, step->view, step->object) ||
	    !is_object_state_valid(model, step, segment))
		return false;

	object = &model->objects[segment][step->object];
	next_model = *model;
	model_start_step(&next_model, step);
	must_complete = model_must_complete(&next_model, step->thread);

	/* Whether a new request overtakes on a semaphore without AQS_FAIR depends on timing. */
	if (model_is_overtaking(&next_model, step->thread) &&
	    (step->form == FORM_EXPIRED ||
	     (step->operation == OP_SEM_ACQUIRE && !(object->flags & AQS_FAIR))))
		return false;
	/* Blocked producers can complete in any order, so their items must be equal. */
	if (step->operation == OP_QUEUE_PUT && step->argument && !must_complete)
		return false;
	return must_complete || !(step->in_vfork_child || model->threads[step->thread].in_handler);
}

/* A process must keep an object mapped while one of its threads is a waiter or a member. */
static bool is_view_in_use(const struct model *model, int process, int view)
{
	int segment = model->processes[process].view_segments[view];

	for (int i = get_first_thread(process); i < get_first_thread(process + 1); i++)
		if (model->threads[i].calls[0].is_pending &&
		    model->threads[i].calls[0].step.view == view)
			return true;
	for (int i = 0; segment != NO_SEGMENT && i < OBJECT_COUNT; i++)
		if (model->objects[segment][i].members & model_get_live_threads(model, process))
			return true;
	return false;
}

/*
 * aqs.h says that a shared hold on an object that has a byte copy may count on both, once the
 * address through which it was taken is unmapped.
 */
static bool has_hold_on_copied_object(const struct model *model, int process)
{
	for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
		for (int i = 0; i < OBJECT_COUNT; i++) {
			const struct model_object *object = &model->objects[segment][i];
			int hold_count = object->held_permits[process];

			for (int j = 0; j < THREADS_PER_PROCESS; j++)
				hold_count += object->read_holds[get_first_thread(process) + j];
			if (hold_count && model->may_share_id[segment][i])
				return true;
		}
	}
	return false;
}

static bool is_view_step_valid(const struct model *model, const struct step *step)
{
	int process = get_process_index(step->thread);
	int segment = model_get_segment(model, step->thread, step->view);
	bool is_in_use = is_view_in_use(model, process, step->view);
	bool uses_mmap = !model->configuration.uses_aqs_open;

	if (step->view == PRIVATE_VIEW || has_hold_on_copied_object(model, process))
		return false;

	switch (step->operation) {
	case OP_MAP_FILE:
		return segment == NO_SEGMENT;
	case OP_UNMAP_VIEW:
		return segment != NO_SEGMENT && !is_in_use;
	case OP_REMAP_VIEW:
		return uses_mmap && (segment == step->argument || !is_in_use);
	default:
		return uses_mmap && segment != NO_SEGMENT && step->target_view != PRIVATE_VIEW &&
		       step->target_view != step->view &&
		       !is_view_in_use(model, process, step->target_view) &&
		       (step->operation == OP_DUPLICATE_VIEW || !is_in_use);
	}
}

/*
 * A signalled waiter that dies passes its signal to the next waiter.  The receiver is not known if
 * other threads die at the same time, or if the condition has an abandoned wait.
 */
static bool is_process_death_valid(const struct model *model, int process)
{
	for (int i = get_first_thread(process); i < get_first_thread(process + 1); i++) {
		const struct model_call *call = &model->threads[i].calls[0];

		if (call->is_pending && call->cond_state == COND_SIGNALLED &&
		    (model_get_live_threads(model, process) != BIT(i) ||
		     model->has_abandoned_cond_wait[call->segment][call->step.object]))
			return false;
	}
	return true;
}

static bool has_handler_read_holds(const struct model *model, int thread)
{
	for (int segment = 0; segment < SEGMENT_COUNT; segment++)
		for (int i = 0; i < OBJECT_COUNT; i++)
			if (model->objects[segment][i].handler_read_holds[thread])
				return true;
	return false;
}

static bool is_process_slot_free(const struct model *model, int thread)
{
	return thread % THREADS_PER_PROCESS == 0 &&
	       !model_get_live_threads(model, get_process_index(thread));
}

static bool is_thread_step_valid(const struct model *model, const struct step *step)
{
	int process = get_process_index(step->thread);
	const struct model_thread *thread = &model->threads[step->thread];
	const struct model_call *call = &thread->calls[0];

	switch (step->operation) {
	case OP_CREATE_THREAD:
		return get_process_index(step->argument) == process &&
		       !model->threads[step->argument].is_alive;
	case OP_FORK:
		return is_process_slot_free(model, step->argument);
	case OP_EXEC:
		return !model->processes[process].is_chrooted &&
		       is_process_death_valid(model, process);
	case OP_EXIT_PROCESS:
	case OP_KILL_PROCESS:
		return is_process_death_valid(model, process);
	case OP_LONGJMP:
		/* aqs.h does not say who then receives the wait's signal or interrupt. */
		if (!call->is_pending || call->cond_state == COND_SIGNALLED ||
		    call->cond_state == COND_INTERRUPTED)
			return false;
		[[fallthrough]];
	case OP_RETURN_FROM_HANDLER:
		return thread->in_handler && !has_handler_read_holds(model, step->thread);
	case OP_INTERRUPT_THREAD:
		return !thread->in_handler && call->is_pending &&
		       call->step.form == FORM_INTERRUPTIBLE && call->cond_state <= COND_WAITING;
	case OP_ENTER_HANDLER:
		return !thread->in_handler;
	default:
		return true;
	}
}

bool is_step_valid(const struct model *model, const struct step *step)
{
	const struct operation_info *info = &operations[step->operation];
	const struct model_thread *thread = &model->threads[step->thread];
	bool is_stopped = model->processes[get_process_index(step->thread)].is_stopped;

	if (step->operation == OP_SPAWN_PROCESS)
		return is_process_slot_free(model, step->thread);
	if (!thread->is_alive)
		return false;
	if (step->operation != OP_KILL_PROCESS &&
	    is_stopped != (step->operation == OP_CONTINUE_PROCESS))
		return false;
	if (info->flags & EXECUTED_BY_CONTROLLER)
		return is_thread_step_valid(model, step);

	if (thread->in_handler ? !(info->flags & ALLOWED_IN_HANDLER) || step->in_vfork_child :
				 thread->calls[0].is_pending)
		return false;
	if (info->types)
		return is_object_step_valid(model, step);
	if (info->flags & USES_VIEW)
		return is_view_step_valid(model, step);
	return is_thread_step_valid(model, step);
}

static unsigned int generate_flags(enum kind type)
{
	unsigned int flags = random_one_in(2) ? AQS_FAIR : 0;

	if (type == KIND_LATCH || type == KIND_FUTURE)
		return 0;
	if ((type == KIND_MUTEX || type == KIND_RWLOCK) && random_one_in(4))
		flags |= AQS_NO_REPAIR;
	return flags;
}

static enum kind generate_type(unsigned int kinds)
{
	/* Read holds and AQS_UNDO permits have the most state outside the object. */
	static const enum kind types[] = { KIND_MUTEX,	KIND_MUTEX,	KIND_RWLOCK, KIND_RWLOCK,
					   KIND_RWLOCK, KIND_SEMAPHORE, KIND_UNDO,   KIND_UNDO,
					   KIND_LATCH,	KIND_FUTURE,	KIND_QUEUE };
	enum kind type;

	do {
		type = types[random_below(sizeof(types) / sizeof(*types))];
	} while (!(kinds & BIT(type)));
	return type;
}

struct configuration generate_configuration(unsigned int kinds)
{
	struct configuration configuration = { .uses_aqs_open = random_one_in(4) };

	/* Omitting some kinds makes long interactions between the others more probable. */
	for (enum kind kind = TYPE_COUNT; kind < KIND_COUNT; kind++)
		if (!random_one_in(3))
			configuration.kinds |= kinds & BIT(kind);
	if (configuration.kinds & KIND(LONGJMP))
		configuration.kinds |= KIND(HANDLER);
	for (int i = 0; i < OBJECT_COUNT; i++) {
		configuration.types[i] = generate_type(kinds);
		configuration.flags[i] = generate_flags(configuration.types[i]);
	}
	return configuration;
}

static enum operation generate_operation(const struct configuration *configuration)
{
	unsigned int types = 0, total_weight = 0;
	enum operation chosen = OP_SPAWN_PROCESS;

	for (int i = 0; i < OBJECT_COUNT; i++)
		types |= BIT(configuration->types[i]);

	/* This is weighted reservoir sampling of one element. */
	for (enum operation operation = 0; operation < OPERATION_COUNT; operation++) {
		const struct operation_info *info = &operations[operation];

		if ((info->kinds & ~configuration->kinds) ||
		    (info->types && !(info->types & types)))
			continue;
		total_weight += info->weight;
		if (random_below(total_weight) < info->weight)
			chosen = operation;
	}
	return chosen;
}

static int generate_argument(const struct model *model, const struct step *step)
{
	switch (step->operation) {
	case OP_SEM_ACQUIRE:
	case OP_SEM_RELEASE:
		return random_one_in(2) ? 1 : 1 + random_below(INITIAL_COUNT);
	case OP_SEM_ADJUST:
		return random_one_in(2) ? 1 : -1;
	case OP_FUTURE_COMPLETE:
	case OP_FUTURE_FAIL:
	case OP_QUEUE_PUT:
		return random_one_in(3) ? 0 : model->time;
	case OP_INIT_OBJECT:
		return generate_flags(model->configuration.types[step->object]);
	case OP_MAP_FILE:
	case OP_REMAP_VIEW:
		return random_below(FILE_COUNT);
	case OP_CREATE_THREAD:
		return get_first_thread(get_process_index(step->thread)) +
		       random_below(THREADS_PER_PROCESS);
	case OP_FORK:
		return get_first_thread(random_below(PROCESS_COUNT));
	default:
		return 0;
	}
}

static struct step generate_parameters(const struct model *model, enum operation operation)
{
	const struct operation_info *info = &operations[operation];
	unsigned int kinds = model->configuration.kinds;
	struct step step = { .operation = operation };
	const struct step *last_call;

	step.thread = random_one_in(8) ? model->last_thread : random_below(THREAD_COUNT);
	last_call = &model->threads[step.thread].calls[0].step;
	/* Preferring one view concentrates the calls on few objects, which causes contention. */
	step.view = random_one_in(2) ? 0 : random_below(VIEW_COUNT);
	step.object = random_below(OBJECT_COUNT);
	/* State that is wrongly kept in a thread concerns the object that it used last. */
	if (random_one_in(3)) {
		step.view = last_call->view;
		step.object = last_call->object;
	}
	step.target_view = random_below(VIEW_COUNT);
	step.target_object = random_below(OBJECT_COUNT);
	step.argument = generate_argument(model, &step);
	if (info->flags & CAN_BLOCK)
		step.form = random_below(FORM_COUNT);
	if ((kinds & KIND(VFORK)) && (info->flags & ALLOWED_IN_VFORK_CHILD))
		step.in_vfork_child = random_one_in(24);
	if ((kinds & KIND(LIBRARY_COPY)) && info->types)
		step.in_library_copy = random_one_in(4);
	return step;
}

static int count_idle_threads(const struct model *model)
{
	unsigned int suspended_threads = model_get_suspended_threads(model);
	int idle_count = 0;

	for (int i = 0; i < THREAD_COUNT; i++)
		idle_count += model->threads[i].is_alive && !(suspended_threads & BIT(i)) &&
			      !model->threads[i].calls[0].is_pending;
	return idle_count;
}

/*
 * Reject most signals to idle threads, most calls that return EPERM, and any call that would leave
 * too few threads idle.
 */
static bool is_step_useful(const struct model *model, const struct step *step)
{
	struct model next_model = *model;

	if (step->operation == OP_ENTER_HANDLER)
		return model->threads[step->thread].calls[0].is_pending || random_one_in(8);
	if (!operations[step->operation].types)
		return true;
	model_start_step(&next_model, step);
	if (!model_must_complete(&next_model, step->thread))
		return count_idle_threads(&next_model) >= 2;
	return model_complete_call(&next_model, step->thread).error != EPERM ||
	       step->in_vfork_child || random_one_in(8);
}

struct step generate_step(const struct model *model)
{
	for (;;) {
		enum operation operation = generate_operation(&model->configuration);

		for (int i = 0; i < ATTEMPTS_PER_OPERATION; i++) {
			struct step step = generate_parameters(model, operation);

			if (is_step_valid(model, &step) && is_step_useful(model, &step))
				return step;
		}
	}
}
