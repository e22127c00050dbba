// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actor.h"
#include "os.h"

static constexpr size_t ARENA_SIZE = 8 << 20;

/*
 * The test changes ACTOR_IDLE to ACTOR_REQUESTED, and resets the state of a dead actor. The actor
 * makes every other transition.
 */
enum {
	ACTOR_NOT_STARTED,
	ACTOR_IDLE,
	ACTOR_REQUESTED,
	ACTOR_CALLING
};

struct actor {
	atomic_int state;
	int (*fn)(long a, long b, long c, long d, long e);
	long args[5];
	int result;

	void (*handler)(void);
	atomic_int signal_count; /* how many times the signal handler has been entered */
	atomic_int in_handler;
	atomic_int stay_in_handler;
	bool stopped;

	bool process;
	pid_t tid;
	pthread_t thread;
	aqs_thread_t id;
};

static struct actor *actors;
static thread_local struct actor *current_actor;
static bool spawn_processes;
static char *arena;
static size_t arena_used;

/* Former actors that have called exec(). actors_close() kills them. */
static pid_t exec_pids[MAX_ACTORS];
static int exec_pid_count;

static void store_and_wake(atomic_int *word, int value)
{
	*word = value;
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

static void wait_on_futex(atomic_int *word, int value, const struct timespec *timeout)
{
	static const struct timespec signal_interval = { 0, 10 * NS_PER_MS };

	/* ThreadSanitizer defers a signal handler until the thread calls a function such as this. */
	if (os_is_hosted())
		os_get_time_ns(CLOCK_MONOTONIC);
	syscall(SYS_futex, word, FUTEX_WAIT, value,
		!timeout && os_is_hosted() ? &signal_interval : timeout);
}

static void handle_signal(int signal)
{
	void (*handler)(void) = current_actor->handler;
	int saved_errno = errno;

	current_actor->in_handler = true;
	current_actor->signal_count++;
	if (handler)
		handler();
	current_actor->in_handler = false;
	errno = saved_errno;
}

static void *run_actor(void *actor)
{
	current_actor = actor;
	if (!current_actor->process)
		current_actor->tid = gettid();
	current_actor->id = aqs_self();
	for (;;) {
		store_and_wake(&current_actor->state, ACTOR_IDLE);
		while (current_actor->state == ACTOR_IDLE)
			wait_on_futex(&current_actor->state, ACTOR_IDLE, nullptr);
		current_actor->state = ACTOR_CALLING;
		current_actor->result =
			current_actor->fn(current_actor->args[0], current_actor->args[1],
					  current_actor->args[2], current_actor->args[3],
					  current_actor->args[4]);
	}
	return nullptr;
}

void actors_open(bool processes)
{
	struct sigaction action = { .sa_handler = handle_signal };

	spawn_processes = processes;
	actors = os_map(MAX_ACTORS * sizeof(*actors), true);
	arena = os_map(ARENA_SIZE, processes);
	arena_used = 0;

	MUST(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	MUST(!sigaction(SIGUSR1, &action, nullptr));
	action.sa_flags = SA_RESTART;
	MUST(!sigaction(SIGUSR2, &action, nullptr));
}

static void kill_and_reap(pid_t pid)
{
	MUST(!kill(pid, SIGKILL));
	os_reap(pid);
}

void actors_close(void)
{
	for (int i = 0; i < MAX_ACTORS; i++)
		if (actors[i].process && actors[i].state != ACTOR_NOT_STARTED)
			actor_die(i, DEATH_KILL);
	while (exec_pid_count)
		kill_and_reap(exec_pids[--exec_pid_count]);
}

void *actors_alloc(size_t size)
{
	void *memory = arena + arena_used;

	arena_used += (size + 63) & ~63UL;
	MUST(arena_used <= ARENA_SIZE);
	return memory;
}

const struct timespec *actors_make_deadline(int64_t ms)
{
	return aqs_deadline_in_ms(actors_alloc(sizeof(struct timespec)), ms);
}

static bool has_exited(const struct actor *actor)
{
	siginfo_t info = {};

	return actor->process && !waitid(P_PID, actor->tid, &info, WEXITED | WNOHANG | WNOWAIT) &&
	       info.si_pid;
}

static int wait_until_idle(struct actor *actor)
{
	const struct timespec poll_interval = { 0, 100 * NS_PER_MS };
	struct poll_timer timer = {};
	int state;

	while ((state = actor->state) != ACTOR_IDLE) {
		wait_on_futex(&actor->state, state, &poll_interval);
		if (actor->state == ACTOR_IDLE)
			break;
		if (has_exited(actor))
			return ACTOR_DIED;
		if (!poll_timer_is_running(&timer))
			return ACTOR_HUNG;
	}
	return actor->result;
}

void actor_spawn(int index, bool process)
{
	struct actor *actor = &actors[index];

	MUST(index >= 0 && index < MAX_ACTORS && actor->state == ACTOR_NOT_STARTED);
	memset(actor, 0, sizeof(*actor));
	actor->process = process;
	if (process) {
		pid_t pid = fork();

		MUST(pid >= 0);
		if (!pid) {
			MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
			run_actor(actor);
		}
		actor->tid = pid;
	} else {
		MUST(!pthread_create(&actor->thread, nullptr, run_actor, actor));
	}
	MUST(!wait_until_idle(actor));
}

static struct actor *get_or_spawn_actor(int index)
{
	MUST(index >= 0 && index < MAX_ACTORS);
	if (actors[index].state == ACTOR_NOT_STARTED)
		actor_spawn(index, spawn_processes);
	return &actors[index];
}

aqs_thread_t actor_get_id(int index)
{
	return get_or_spawn_actor(index)->id;
}

pid_t actor_get_tid(int index)
{
	return get_or_spawn_actor(index)->tid;
}

int actor_start(int index, void (*fn)(void), const long args[static 5])
{
	struct actor *actor = get_or_spawn_actor(index);

	MUST(actor->state == ACTOR_IDLE);
	actor->fn = (typeof(actor->fn))fn;
	memcpy(actor->args, args, sizeof(actor->args));
	store_and_wake(&actor->state, ACTOR_REQUESTED);
	return index;
}

int actor_wait_result(int index)
{
	return wait_until_idle(&actors[index]);
}

bool actor_is_done(int index)
{
	return actors[index].state == ACTOR_IDLE;
}

/* libaqs-hosted also sleeps for its internal locks, but has all signals blocked when it does. */
static bool is_in_hosted_wait(pid_t tid)
{
	long switch_count = os_count_voluntary_switches(tid);

	return os_get_task_state(tid) == 'S' && !os_is_signal_blocked(tid, SIGHUP) &&
	       os_get_task_state(tid) == 'S' && os_count_voluntary_switches(tid) == switch_count;
}

static bool is_asleep(const struct actor *actor)
{
	return actor->state == ACTOR_CALLING && !actor->in_handler &&
	       (os_is_hosted() ? is_in_hosted_wait(actor->tid) :
				 os_get_task_state(actor->tid) == 'S');
}

bool actor_is_blocked(int index)
{
	return WAIT_UNTIL(actor_is_done(index) || is_asleep(&actors[index])) &&
	       !actor_is_done(index);
}

static void send_signal(struct actor *actor, int signal, void (*handler)(void))
{
	int old_count = actor->signal_count;

	actor->handler = handler;
	MUST(!tgkill(actor->process ? actor->tid : getpid(), actor->tid, signal));
	MUST(WAIT_UNTIL(actor->signal_count != old_count));
}

void actor_signal(int index, int signal, void (*handler)(void))
{
	struct actor *actor = get_or_spawn_actor(index);

	send_signal(actor, signal, handler);
	MUST(WAIT_UNTIL(!actor->in_handler));
}

static void block_until_resumed(void)
{
	while (current_actor->stay_in_handler)
		wait_on_futex(&current_actor->stay_in_handler, true, nullptr);
}

void actor_block_in_handler(int index)
{
	struct actor *actor = get_or_spawn_actor(index);

	actor->stay_in_handler = true;
	send_signal(actor, SIGUSR2, block_until_resumed);
}

void actor_stop(int index)
{
	struct actor *actor = get_or_spawn_actor(index);
	siginfo_t info;

	MUST(actor->process && !kill(actor->tid, SIGSTOP));
	MUST(!waitid(P_PID, actor->tid, &info, WSTOPPED));
	actor->stopped = true;
}

void actor_resume(int index)
{
	struct actor *actor = &actors[index];

	if (actor->stopped) {
		actor->stopped = false;
		MUST(!kill(actor->tid, SIGCONT));
	} else {
		store_and_wake(&actor->stay_in_handler, false);
		MUST(WAIT_UNTIL(!actor->in_handler));
	}
}

static void exec_sleep(void)
{
	MUST(!execlp("sleep", "sleep", "600", nullptr));
}

static void exit_process(void)
{
	_exit(0);
}

static void exit_thread(void)
{
	pthread_exit(nullptr);
}

static void exit_thread_raw(void)
{
	syscall(SYS_exit, 0);
}

void actor_die(int index, enum death death)
{
	struct actor *actor = get_or_spawn_actor(index);

	MUST(actor->process == (death < DEATH_THREAD_EXIT));
	switch (death) {
	case DEATH_KILL:
		kill_and_reap(actor->tid);
		break;
	case DEATH_CRASH:
		MUST(!kill(actor->tid, SIGSEGV));
		MUST(os_reap(actor->tid) == 128 + SIGSEGV);
		break;
	case DEATH_EXEC:
		send_signal(actor, SIGUSR1, exec_sleep);
		MUST(WAIT_UNTIL(os_task_is_named(actor->tid, "sleep")));
		MUST(exec_pid_count < MAX_ACTORS);
		exec_pids[exec_pid_count++] = actor->tid;
		break;
	case DEATH_EXIT:
		send_signal(actor, SIGUSR1, exit_process);
		MUST(!os_reap(actor->tid));
		break;
	case DEATH_THREAD_EXIT:
	case DEATH_THREAD_RAW_EXIT:
		send_signal(actor, SIGUSR1,
			    death == DEATH_THREAD_EXIT ? exit_thread : exit_thread_raw);
		MUST(!pthread_join(actor->thread, nullptr));
		break;
	}
	actor->state = ACTOR_NOT_STARTED;
}
