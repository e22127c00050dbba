// SPDX-License-Identifier: GPL-2.0-only
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os.h"
#include "reference_controller.h"
#include "reference_worker.h"

static struct model model;

/* The log of the current sequence, which is a memory stream. */
static FILE *log_stream;
static char *log_text;
static size_t log_size;

const struct model *controller_begin_sequence(const struct configuration *configuration)
{
	if (log_stream)
		fclose(log_stream);
	free(log_text);
	log_stream = open_memstream(&log_text, &log_size);
	MUST(log_stream);
	print_configuration(log_stream, configuration);

	*control = (struct control_block){ .configuration = *configuration };
	create_files();
	model_init(&model, configuration);
	return &model;
}

void controller_print_log(void)
{
	MUST(!fflush(log_stream));
	fputs(log_text, stdout);
	fflush(stdout);
}

static void log_result(const char *label, int thread, struct result result)
{
	fprintf(log_stream, "#        thread %d %s: ", thread, label);
	if (result.error == WOULD_BLOCK)
		fprintf(log_stream, "blocked\n");
	else
		fprintf(log_stream, "%s, value %d\n", strerrorname_np(result.error) ?: "invalid",
			result.value);
}

static bool log_failure(int thread, const char *message)
{
	fprintf(log_stream, "# FAILURE: thread %d %s\n", thread, message);
	return false;
}

static bool has_exited(pid_t tid)
{
	char state = os_get_task_state(tid);

	return !state || state == 'Z' || state == 'X';
}

static struct mailbox *get_active_mailbox(int thread)
{
	return &control->workers[thread].mailboxes[model.threads[thread].in_handler];
}

/* Sleep while control->event_count is @event_count, for a limited time.  Returns false if it is. */
static bool wait_for_event(int event_count)
{
	static const struct timespec poll_interval = { 0, 100 * NS_PER_MS };

	syscall(SYS_futex, &control->event_count, FUTEX_WAIT, event_count, &poll_interval);
	return control->event_count != event_count;
}

static bool wait_until_idle(int thread, const struct mailbox *mailbox)
{
	struct poll_timer timer = {};

	for (;;) {
		int event_count = control->event_count;

		if (mailbox->state == MAILBOX_IDLE)
			return true;
		if (!wait_for_event(event_count) && !poll_timer_is_running(&timer))
			return log_failure(thread, "did not finish the step before the timeout");
	}
}

static void send_step(const struct step *step)
{
	struct mailbox *mailbox = get_active_mailbox(step->thread);

	mailbox->step = *step;
	mailbox->state = MAILBOX_REQUESTED;
	syscall(SYS_futex, &mailbox->state, FUTEX_WAKE, 1);
}

/* SIGCHLD is ignored, so a process disappears when its last thread has exited. */
static bool wait_until_reaped(int thread)
{
	return WAIT_UNTIL(kill(control->workers[thread].pid, 0)) ||
	       log_failure(thread, "belongs to a process that did not exit");
}

static bool stop_process(int process)
{
	unsigned int threads = model_get_live_threads(&model, process);

	MUST(!kill(control->workers[__builtin_ctz(threads)].pid, SIGSTOP));
	for (int i = 0; i < THREAD_COUNT; i++)
		if ((threads & BIT(i)) &&
		    !WAIT_UNTIL(os_get_task_state(control->workers[i].tid) == 'T'))
			return log_failure(i, "did not stop");
	return true;
}

static void spawn_process(int thread)
{
	pid_t pid = fork();

	MUST(pid >= 0);
	if (!pid)
		run_worker_process(thread);
}

/* Execute @step, which has no object, and wait until it has taken effect. */
static bool execute_system_step(const struct step *step)
{
	int thread = step->thread, process = get_process_index(thread);
	int program_count = control->program_count;
	struct worker *worker = &control->workers[thread];
	struct mailbox *mailbox = get_active_mailbox(thread), *new_mailbox;

	switch (step->operation) {
	case OP_SPAWN_PROCESS:
		mailbox->state = MAILBOX_STARTING;
		spawn_process(thread);
		return wait_until_idle(thread, mailbox);
	case OP_CREATE_THREAD:
	case OP_FORK:
		new_mailbox = get_active_mailbox(step->argument);
		new_mailbox->state = MAILBOX_STARTING;
		send_step(step);
		return wait_until_idle(thread, mailbox) &&
		       wait_until_idle(step->argument, new_mailbox);
	case OP_EXEC:
		worker = &control->workers[get_first_thread(process)];
		send_step(step);
		/* Until then, the old program's first thread may be serving the same mailbox. */
		if (!WAIT_UNTIL(control->program_count != program_count))
			return log_failure(thread, "did not start the new program");
		return wait_until_idle(thread, &worker->mailboxes[0]);
	case OP_EXIT_THREAD:
		send_step(step);
		if (model_get_live_threads(&model, process) == BIT(thread))
			return wait_until_reaped(thread);
		return WAIT_UNTIL(has_exited(worker->tid)) || log_failure(thread, "did not exit");
	case OP_EXIT_PROCESS:
		send_step(step);
		return wait_until_reaped(thread);
	case OP_KILL_PROCESS:
		MUST(!kill(worker->pid, SIGKILL));
		return wait_until_reaped(thread);
	case OP_STOP_PROCESS:
		return stop_process(process);
	case OP_CONTINUE_PROCESS:
		MUST(!kill(worker->pid, SIGCONT));
		return true;
	case OP_INTERRUPT_THREAD:
		return !aqs_interrupt(worker->id) || log_failure(thread, "cannot be interrupted");
	case OP_ENTER_HANDLER:
		worker->mailboxes[1].state = MAILBOX_STARTING;
		MUST(!tgkill(worker->pid, worker->tid, HANDLER_SIGNAL));
		return wait_until_idle(thread, &worker->mailboxes[1]);
	case OP_LONGJMP:
		send_step(step);
		return wait_until_idle(thread, &worker->mailboxes[0]);
	default:
		send_step(step);
		return wait_until_idle(thread, mailbox);
	}
}

/*
 * The module removes a dead waiter, and passes its signal on, asynchronously.  Wait until it has
 * done so for each condition that lost a waiter since @old_model and still has one.
 */
static bool wait_for_cond_cleanup(const struct model *old_model)
{
	for (int thread = 0; thread < THREAD_COUNT; thread++) {
		const struct model_call *call = &old_model->threads[thread].calls[0];
		int segment = call->segment, object = call->step.object;
		unsigned int waiter_count;

		if (!call->is_pending || model.threads[thread].calls[0].is_pending ||
		    call->cond_state == COND_NONE || segment >= FILE_COUNT ||
		    model.has_abandoned_cond_wait[segment][object])
			continue;
		waiter_count = __builtin_popcount(
			model_get_cond_waiters(&model, segment, object, COND_WAITING));
		if (waiter_count &&
		    !WAIT_UNTIL(count_cond_waiters(segment, object) == waiter_count))
			return log_failure(thread, "died, and aqs_cond_waiters() remains wrong");
	}
	return true;
}

static bool has_returned(int thread)
{
	return get_active_mailbox(thread)->state == MAILBOX_IDLE;
}

/* A call that started in this step must not overtake a waiter of a fair object. */
static bool violates_fairness(int thread)
{
	const struct model_call *call = model_get_active_call(&model, thread);

	return call->arrival_time == model.time &&
	       (model.objects[call->segment][call->step.object].flags & AQS_FAIR) &&
	       model_is_overtaking(&model, thread);
}

/* Apply the returned call of @thread to the model, if the model can now produce its result. */
static bool accept_result(int thread)
{
	struct result expected = model_predict_result(&model, thread);
	struct result actual = get_active_mailbox(thread)->result;

	if (actual.error != expected.error || actual.value != expected.value ||
	    violates_fairness(thread))
		return false;
	log_result("returned", thread, model_complete_call(&model, thread));
	return true;
}

static bool log_mismatch(int thread)
{
	struct result blocked = { .error = WOULD_BLOCK };

	log_result("expected", thread,
		   violates_fairness(thread) ? blocked : model_predict_result(&model, thread));
	log_result("actual", thread,
		   has_returned(thread) ? get_active_mailbox(thread)->result : blocked);
	return log_failure(thread, has_exited(control->workers[thread].tid) ?
					   "has exited unexpectedly" :
					   "differs from the model");
}

/*
 * Return whether the call of @thread is asleep.  A wake-up makes its target runnable before the
 * waker returns, so true proves that no completed call has ended the wait.
 */
static bool is_asleep(int thread)
{
	return os_get_task_state(control->workers[thread].tid) == 'S' &&
	       get_active_mailbox(thread)->state == MAILBOX_EXECUTING;
}

/* The active calls, by their state in the worker and in the model.  Each member is a bit mask. */
struct call_sets {
	unsigned int accepted; /* it has returned, and has now been applied to the model */
	unsigned int rejected; /* it has returned a result that the model cannot produce now */
	unsigned int required; /* it has not returned, but must */
	unsigned int blocked;  /* it has not returned, and need not */
};

/* Classify the active calls, beginning with @first_thread.  Stops when one is accepted. */
static struct call_sets classify_calls(int first_thread)
{
	struct call_sets sets = {};

	for (int i = 0; i < THREAD_COUNT && !sets.accepted; i++) {
		int thread = (first_thread + i) % THREAD_COUNT;

		if (!model_get_active_call(&model, thread))
			continue;
		if (has_returned(thread))
			*(accept_result(thread) ? &sets.accepted : &sets.rejected) |= BIT(thread);
		else if (model_must_complete(&model, thread))
			sets.required |= BIT(thread);
		else
			sets.blocked |= BIT(thread);
	}
	return sets;
}

/* Return the part of the bit mask @threads whose calls are not asleep. */
static unsigned int find_running_threads(unsigned int threads)
{
	for (int i = 0; i < THREAD_COUNT; i++)
		if ((threads & BIT(i)) && is_asleep(i))
			threads &= ~BIT(i);
	return threads;
}

/*
 * Accept results in any order that the model allows, until the remaining calls are asleep and none
 * of them has to return.  A rejected result is an error only once no other call can precede it.
 */
static bool wait_for_quiescence(int first_thread)
{
	struct poll_timer timer = {};

	for (;;) {
		int event_count = control->event_count;
		struct call_sets sets = classify_calls(first_thread);
		unsigned int running_threads;

		if (sets.accepted)
			continue;
		if (sets.required) {
			int thread = __builtin_ctz(sets.rejected ?: sets.required);

			if (!wait_for_event(event_count) &&
			    (has_exited(control->workers[thread].tid) ||
			     !poll_timer_is_running(&timer)))
				return log_mismatch(thread);
			continue;
		}

		running_threads = find_running_threads(sets.blocked);
		if (running_threads && !poll_timer_sleep(&timer))
			return log_failure(__builtin_ctz(running_threads),
					   "neither returned nor slept before the timeout");
		if (!running_threads)
			return !sets.rejected || log_mismatch(__builtin_ctz(sets.rejected));
	}
}

bool controller_execute_step(const struct step *step)
{
	struct model old_model = model;

	fprintf(log_stream, "# %4d ", model.time + 1);
	print_step(log_stream, step);
	if (operations[step->operation].types)
		send_step(step);
	else if (!execute_system_step(step))
		return false;
	model_start_step(&model, step);
	return wait_for_cond_cleanup(&old_model) && wait_for_quiescence(step->thread);
}

void controller_end_sequence(void)
{
	for (int i = 0; i < THREAD_COUNT; i++)
		if (model.threads[i].is_alive)
			kill(control->workers[i].pid, SIGKILL);
	/* SIGCHLD is ignored, so wait() fails once no child remains. */
	MUST(wait(nullptr) < 0 && errno == ECHILD);
}
