// SPDX-License-Identifier: GPL-2.0-only
/* The reference model of threads, processes, mappings and waiting. */
#include <aqs.h>

#include "reference_model.h"

static void init_segment(struct model *model, int segment)
{
	const struct configuration *configuration = &model->configuration;

	for (int i = 0; i < OBJECT_COUNT; i++) {
		model->objects[segment][i] = object_create(configuration->types[i],
							   configuration->flags[i]);
		model->has_abandoned_cond_wait[segment][i] = false;
	}
}

void model_init(struct model *model, const struct configuration *configuration)
{
	*model = (struct model){ .configuration = *configuration };
	for (int segment = 0; segment < SEGMENT_COUNT; segment++)
		init_segment(model, segment);
}

unsigned int model_get_live_threads(const struct model *model, int process)
{
	unsigned int threads = 0;

	for (int i = get_first_thread(process); i < get_first_thread(process + 1); i++)
		if (model->threads[i].is_alive)
			threads |= BIT(i);
	return threads;
}

unsigned int model_get_suspended_threads(const struct model *model)
{
	unsigned int threads = 0;

	for (int i = 0; i < THREAD_COUNT; i++)
		if (model->threads[i].in_handler ||
		    model->processes[get_process_index(i)].is_stopped)
			threads |= BIT(i);
	return threads;
}

unsigned int model_get_waiters(const struct model *model, int segment, int object)
{
	unsigned int threads = 0;

	for (int i = 0; i < THREAD_COUNT; i++) {
		const struct model_call *call = &model->threads[i].calls[0];

		if (call->is_pending && call->segment == segment && call->step.object == object)
			threads |= BIT(i);
	}
	return threads;
}

unsigned int model_get_cond_waiters(const struct model *model, int segment, int object,
				    enum cond_state state)
{
	unsigned int threads = model_get_waiters(model, segment, object);

	for (int i = 0; i < THREAD_COUNT; i++)
		if (model->threads[i].calls[0].cond_state != state)
			threads &= ~BIT(i);
	return threads;
}

const struct model_call *model_get_active_call(const struct model *model, int thread)
{
	const struct model_call *call =
		&model->threads[thread].calls[model->threads[thread].in_handler];

	if (!call->is_pending || model->processes[get_process_index(thread)].is_stopped)
		return nullptr;
	return call;
}

/* Move the condition waiters in the bit mask @threads to the wait queue of their lock. */
static void end_cond_waits(struct model *model, unsigned int threads, enum cond_state state)
{
	for (int i = 0; i < THREAD_COUNT; i++) {
		if (threads & BIT(i)) {
			model->threads[i].calls[0].cond_state = state;
			model->threads[i].calls[0].arrival_time = model->time;
		}
	}
}

static void end_all_cond_waits(struct model *model, int segment, int object, enum cond_state state)
{
	end_cond_waits(model, model_get_cond_waiters(model, segment, object, COND_WAITING), state);
}

/* Return the bit of the waiter in @threads that arrived first and before @time_limit, or 0. */
static unsigned int find_first_waiter(const struct model *model, unsigned int threads,
				      int time_limit)
{
	unsigned int first_waiter = 0;

	for (int i = 0; i < THREAD_COUNT; i++) {
		if ((threads & BIT(i)) && model->threads[i].calls[0].arrival_time < time_limit) {
			time_limit = model->threads[i].calls[0].arrival_time;
			first_waiter = BIT(i);
		}
	}
	return first_waiter;
}

/* A suspended waiter receives a signal only if no other waiter can. */
static void signal_cond(struct model *model, int segment, int object, int signal_time)
{
	unsigned int waiters = model_get_cond_waiters(model, segment, object, COND_WAITING);
	unsigned int receiver = find_first_waiter(model,
						  waiters & ~model_get_suspended_threads(model),
						  signal_time);

	end_cond_waits(model, receiver ?: find_first_waiter(model, waiters, signal_time),
		       COND_SIGNALLED);
}

static void release_thread_holds(struct model *model, int thread)
{
	for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
		for (int i = 0; i < OBJECT_COUNT; i++) {
			if (model->objects[segment][i].owner == thread)
				end_all_cond_waits(model, segment, i, COND_OWNER_DIED);
			object_remove_thread(&model->objects[segment][i], thread);
		}
	}
}

static void release_process_permits(struct model *model, int process)
{
	for (int segment = 0; segment < SEGMENT_COUNT; segment++)
		for (int i = 0; i < OBJECT_COUNT; i++)
			model->objects[segment][i].held_permits[process] = 0;
}

static void terminate_thread(struct model *model, int thread)
{
	struct model_call call = model->threads[thread].calls[0];
	int process = get_process_index(thread);

	model->threads[thread] = (struct model_thread){};
	if (call.is_pending && call.cond_state == COND_SIGNALLED)
		signal_cond(model, call.segment, call.step.object, call.arrival_time);
	release_thread_holds(model, thread);
	if (!model_get_live_threads(model, process))
		release_process_permits(model, process);
}

static void terminate_process(struct model *model, int process)
{
	for (int i = get_first_thread(process); i < get_first_thread(process + 1); i++)
		terminate_thread(model, i);
	model->processes[process] = (struct model_process){};
}

/* A new program maps file N at view N. */
static void start_program(struct model *model, int process)
{
	int *view_segments = model->processes[process].view_segments;

	for (int view = 0; view < SHARED_VIEW_COUNT; view++)
		view_segments[view] = view < FILE_COUNT ? view : NO_SEGMENT;
	view_segments[PRIVATE_VIEW] = FILE_COUNT + process;
	init_segment(model, FILE_COUNT + process);
	model->threads[get_first_thread(process)].is_alive = true;
}

/* In its private memory, the child has the forking thread's exclusive holds and no other hold. */
static void fork_process(struct model *model, int parent_thread, int child_thread)
{
	int parent = get_process_index(parent_thread), child = get_process_index(child_thread);

	start_program(model, child);
	model->processes[child] = model->processes[parent];
	model->processes[child].view_segments[PRIVATE_VIEW] = FILE_COUNT + child;
	for (int i = 0; i < OBJECT_COUNT; i++) {
		struct model_object *copy = &model->objects[FILE_COUNT + child][i];

		*copy = model->objects[FILE_COUNT + parent][i];
		if (copy->owner == parent_thread)
			copy->owner = child_thread;
		for (int j = get_first_thread(parent); j < get_first_thread(parent + 1); j++)
			object_remove_thread(copy, j);
		copy->held_permits[parent] = 0;
	}
}

static void start_call(struct model *model, const struct step *step)
{
	struct model_thread *thread = &model->threads[step->thread];
	struct model_call *call = &thread->calls[thread->in_handler];
	struct model_object *lock;

	*call = (struct model_call){
		.is_pending = true,
		.step = *step,
		.segment = model_get_segment(model, step->thread, step->view),
		.arrival_time = model->time,
	};
	if (step->operation != OP_COND_WAIT)
		return;

	lock = &model->objects[call->segment][step->object];
	if (lock->owner != step->thread)
		return;
	call->cond_state = COND_WAITING;
	call->saved_hold_count = lock->hold_count;
	call->saved_read_holds = lock->read_holds[step->thread];
	lock->owner = NO_THREAD;
	lock->hold_count = 0;
	lock->read_holds[step->thread] = 0;
}

void model_start_step(struct model *model, const struct step *step)
{
	int process = get_process_index(step->thread);
	int *view_segments = model->processes[process].view_segments;
	struct model_thread *thread = &model->threads[step->thread];
	struct model_call *call = &thread->calls[0];

	model->time++;
	model->last_thread = step->thread;
	switch (step->operation) {
	case OP_MAP_FILE:
	case OP_REMAP_VIEW:
		view_segments[step->view] = step->argument;
		break;
	case OP_UNMAP_VIEW:
		view_segments[step->view] = NO_SEGMENT;
		break;
	case OP_MOVE_VIEW:
		view_segments[step->target_view] = view_segments[step->view];
		view_segments[step->view] = NO_SEGMENT;
		break;
	case OP_DUPLICATE_VIEW:
		view_segments[step->target_view] = view_segments[step->view];
		break;
	case OP_CLOSE_DESCRIPTORS:
	case OP_REUSE_DESCRIPTORS:
	case OP_LIMIT_DESCRIPTORS:
		break;
	case OP_CHROOT:
		model->processes[process].is_chrooted = true;
		break;
	case OP_CREATE_THREAD:
		model->threads[step->argument].is_alive = true;
		break;
	case OP_FORK:
		fork_process(model, step->thread, step->argument);
		break;
	case OP_EXEC:
	case OP_SPAWN_PROCESS:
		terminate_process(model, process);
		start_program(model, process);
		break;
	case OP_EXIT_PROCESS:
	case OP_KILL_PROCESS:
		terminate_process(model, process);
		break;
	case OP_EXIT_THREAD:
		terminate_thread(model, step->thread);
		break;
	case OP_STOP_PROCESS:
	case OP_CONTINUE_PROCESS:
		model->processes[process].is_stopped = step->operation == OP_STOP_PROCESS;
		break;
	case OP_INTERRUPT_THREAD:
		if (call->cond_state == COND_WAITING)
			end_cond_waits(model, BIT(step->thread), COND_INTERRUPTED);
		else
			call->is_interrupted = true;
		break;
	case OP_ENTER_HANDLER:
	case OP_RETURN_FROM_HANDLER:
		thread->in_handler = step->operation == OP_ENTER_HANDLER;
		break;
	case OP_LONGJMP:
		if (call->cond_state != COND_NONE)
			model->has_abandoned_cond_wait[call->segment][call->step.object] = true;
		call->is_pending = false;
		thread->in_handler = false;
		break;
	default:
		start_call(model, step);
	}
}

static int complete_cond_wait(struct model_object *lock, const struct model_call *call)
{
	static const struct step lock_step = { .operation = OP_LOCK };
	int error;

	if (call->cond_state == COND_NONE)
		return EPERM;
	if (call->cond_state == COND_WAITING)
		return WOULD_BLOCK;
	error = object_apply_step(lock, call->step.thread, &lock_step).error;
	if (error == WOULD_BLOCK)
		return error;

	lock->hold_count = call->saved_hold_count;
	lock->read_holds[call->step.thread] = call->saved_read_holds;
	if (error || (call->cond_state == COND_OWNER_DIED && !(lock->flags & AQS_NO_REPAIR)))
		return EOWNERDEAD;
	return call->cond_state == COND_INTERRUPTED ? EINTR : 0;
}

static struct result apply_call(struct model *model, const struct model_call *call)
{
	const struct step *step = &call->step;
	struct model_object *object = &model->objects[call->segment][step->object];
	int target_segment;

	if (call->is_interrupted)
		return (struct result){ .error = EINTR };

	switch (step->operation) {
	case OP_COND_WAIT:
		return (struct result){ .error = complete_cond_wait(object, call) };
	case OP_COND_SIGNAL:
		signal_cond(model, call->segment, step->object, model->time);
		break;
	case OP_COND_BROADCAST:
		end_all_cond_waits(model, call->segment, step->object, COND_BROADCAST);
		break;
	case OP_INIT_OBJECT:
		*object = object_create(object->type, step->argument);
		break;
	case OP_ZERO_OBJECT:
		*object = object_create(object->type, 0);
		break;
	case OP_COPY_OBJECT:
		target_segment = model_get_segment(model, step->thread, step->target_view);
		model->objects[target_segment][step->target_object] = *object;
		model->may_share_id[target_segment][step->target_object] = true;
		model->may_share_id[model_get_segment(model, step->thread, step->view)]
				   [step->object] = true;
		break;
	default:
		return object_apply_step(object, step->in_vfork_child ? VFORK_THREAD : step->thread,
					 step);
	}
	return (struct result){};
}

struct result model_complete_call(struct model *model, int thread)
{
	bool in_handler = model->threads[thread].in_handler;
	struct model_call *call = &model->threads[thread].calls[in_handler];
	struct model_object *object = &model->objects[call->segment][call->step.object];
	int old_read_holds = object->read_holds[thread];
	struct result result = apply_call(model, call);

	if (result.error == WOULD_BLOCK && call->step.form == FORM_TRY)
		result.error = EBUSY;
	if (result.error == WOULD_BLOCK && call->step.form == FORM_EXPIRED)
		result.error = ETIMEDOUT;
	if (result.error == WOULD_BLOCK)
		return result;

	call->is_pending = false;
	if (in_handler)
		object->handler_read_holds[thread] += object->read_holds[thread] - old_read_holds;
	if (call->step.in_vfork_child) {
		release_thread_holds(model, VFORK_THREAD);
		release_process_permits(model, get_process_index(VFORK_THREAD));
	}
	return result;
}

struct result model_predict_result(const struct model *model, int thread)
{
	struct model copy = *model;

	return model_complete_call(&copy, thread);
}

/*
 * Only a new reader or a request for permits can be satisfiable while an earlier request in the
 * same wait queue is not.
 */
static bool can_overtake(const struct model *model, const struct model_call *call)
{
	const struct step *step = &call->step;
	const struct model_object *object = &model->objects[call->segment][step->object];

	if (step->form == FORM_TRY || call->is_interrupted)
		return false;
	if (step->operation == OP_READ_LOCK)
		return object->owner < 0 && !object->read_holds[step->thread];
	return step->operation == OP_SEM_ACQUIRE &&
	       !model_predict_result(model, step->thread).error;
}

bool model_is_overtaking(const struct model *model, int thread)
{
	const struct model_call *call = model_get_active_call(model, thread);
	unsigned int waiters;

	if (!can_overtake(model, call))
		return false;

	waiters = model_get_waiters(model, call->segment, call->step.object) &
		  ~model_get_suspended_threads(model);
	for (int i = 0; i < THREAD_COUNT; i++) {
		const struct model_call *other = &model->threads[i].calls[0];

		if ((waiters & BIT(i)) && other->arrival_time < call->arrival_time &&
		    other->cond_state != COND_WAITING &&
		    model_predict_result(model, i).error == WOULD_BLOCK)
			return true;
	}
	return false;
}

bool model_must_complete(const struct model *model, int thread)
{
	return model_predict_result(model, thread).error != WOULD_BLOCK &&
	       !model_is_overtaking(model, thread);
}
