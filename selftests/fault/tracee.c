// SPDX-License-Identifier: GPL-2.0-only
/*
 * Single-stepping to each of n instructions would take n^2 steps in all.  So only the recording run
 * is single-stepped, and on x86 each later run goes straight to its injection point by means of a
 * breakpoint.  Other architectures single-step every run.
 */
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os.h"
#include "tracee.h"

/* Only the first MAX_VISITS iterations of a loop are injection points. */
static constexpr int MAX_VISITS = 2;
/* Every spin loop in libaqs has a time limit, so it ends after a few single-stepped iterations. */
static constexpr int MAX_STEPS = 100000;
static constexpr size_t MAX_SHARED_SIZE = 4096;

#if defined(__x86_64__)
#define IP_OFFSET offsetof(struct user, regs.rip)
#elif defined(__i386__)
#define IP_OFFSET offsetof(struct user, regs.eip)
#else
#define IP_OFFSET 0 /* breakpoints are not implemented */
#endif
static constexpr long INT3 = 0xcc;

enum tracee_state {
	EXITED,
	STOPPED, /* in a ptrace stop, before or after the injection point */
	RUNNING,
	FROZEN /* held at the injection point */
};

static struct {
	struct trace *trace; /* null unless this run is being recorded */
	struct trace_point target;
	enum fault fault;
	bool stepping;
	bool injected;

	enum tracee_state state;
	pid_t pid;
	uint64_t initial_stack_pointer;
	int step_count, visit_count;
	long saved_text; /* the word that the breakpoint overwrote */
	bool was_in_library, just_left_library, reads_clock;
} tracee;

static aqs_thread_t *tracee_id;
static uint64_t library_base, text_start, text_end;

/*
 * This overrides the C library's function.  The vDSO version retries whenever a timer tick occurs
 * during the read, so it hardly ever finishes when it is single-stepped.
 */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	return syscall(SYS_clock_gettime, clock, time);
}

static int find_library(struct dl_phdr_info *info, size_t size, void *arg)
{
	if (!strstr(info->dlpi_name, "libaqs.so"))
		return 0;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		if (info->dlpi_phdr[i].p_type == PT_LOAD && (info->dlpi_phdr[i].p_flags & PF_X)) {
			library_base = info->dlpi_addr;
			text_start = library_base + info->dlpi_phdr[i].p_vaddr;
			text_end = text_start + info->dlpi_phdr[i].p_memsz;
		}
	}
	return 1;
}

static sigset_t sigchld;

static void reset_tracee(void)
{
	memset(&tracee, 0, sizeof(tracee));
	if (tracee_id)
		return;
	tracee_id = os_map(sizeof(*tracee_id), true);
	MUST(dl_iterate_phdr(find_library, nullptr));
	sigemptyset(&sigchld);
	sigaddset(&sigchld, SIGCHLD);
	MUST(!sigprocmask(SIG_BLOCK, &sigchld, nullptr));
}

long get_library_offset(const struct trace_point *point)
{
	return point->ip - library_base;
}

void tracee_plan_recording(struct trace *trace)
{
	reset_tracee();
	MUST(trace->shared_size <= MAX_SHARED_SIZE);
	trace->point_count = 0;
	tracee.trace = trace;
	tracee.stepping = true;
}

void tracee_plan_fault(const struct trace_point *point, enum fault fault)
{
	reset_tracee();
	tracee.target = *point;
	tracee.fault = fault;
	tracee.stepping = !IP_OFFSET;
}

static void call_ptrace(enum __ptrace_request request, long address, long word)
{
	MUST(!ptrace(request, tracee.pid, address, word));
}

static void set_breakpoint(void)
{
	tracee.saved_text = ptrace(PTRACE_PEEKTEXT, tracee.pid, (long)tracee.target.ip, nullptr);
	call_ptrace(PTRACE_POKETEXT, tracee.target.ip, (tracee.saved_text & ~0xffL) | INT3);
}

/* After the breakpoint was hit, restore the instruction and move the instruction pointer to it. */
static void remove_breakpoint(void)
{
	call_ptrace(PTRACE_POKETEXT, tracee.target.ip, tracee.saved_text);
	call_ptrace(PTRACE_POKEUSER, IP_OFFSET, tracee.target.ip);
}

static void step_over_breakpoint(void)
{
	int status;

	call_ptrace(PTRACE_SINGLESTEP, 0, 0);
	MUST(waitpid(tracee.pid, &status, 0) == tracee.pid && WIFSTOPPED(status));
	set_breakpoint();
}

static struct trace_point get_current_point(void)
{
	struct __ptrace_syscall_info info;

	MUST(ptrace(PTRACE_GET_SYSCALL_INFO, tracee.pid, sizeof(info), &info) > 0);
	return (struct trace_point){ info.instruction_pointer,
				     tracee.initial_stack_pointer - info.stack_pointer, 0,
				     tracee.step_count, false };
}

static void trace_child(pid_t pid, int (*prologue)(void), int (*operation)(void))
{
	int status;

	MUST(pid >= 0);
	if (!pid) {
		MUST(!prologue || !prologue());
		MUST(!ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) && !kill(getpid(), SIGSTOP));
		MUST(!operation());
		_exit(0);
	}
	MUST(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
	MUST(!ptrace(PTRACE_SETOPTIONS, pid, nullptr, (long)PTRACE_O_EXITKILL));
	tracee.pid = pid;
	tracee.initial_stack_pointer = -get_current_point().stack_depth;
	tracee.state = STOPPED;
	if (!tracee.stepping)
		set_breakpoint();
}

void tracee_start(int (*prologue)(void), int (*operation)(void))
{
	pid_t pid = fork();

	if (!pid)
		*tracee_id = aqs_self();
	trace_child(pid, prologue, operation);
}

void tracee_start_unattached(int (*operation)(void))
{
	trace_child(_Fork(), nullptr, operation);
}

/* Return whether the shared memory has changed since the previous call. */
static bool has_memory_changed(const struct trace *trace)
{
	static char snapshot[MAX_SHARED_SIZE];

	if (!memcmp(snapshot, trace->shared_memory, trace->shared_size))
		return false;
	memcpy(snapshot, trace->shared_memory, trace->shared_size);
	return true;
}

static void record_point(struct trace *trace, struct trace_point point)
{
	bool in_library = point.ip >= text_start && point.ip < text_end;
	bool leaving = tracee.was_in_library && !in_library;

	if (leaving)
		tracee.reads_clock = point.ip == (uintptr_t)clock_gettime;
	tracee.was_in_library = in_library;
	if (!in_library && !leaving)
		return;

	point.is_edge = has_memory_changed(trace);
	if (point.is_edge && trace->point_count)
		trace->points[trace->point_count - 1].is_edge = true;
	point.is_edge |= (leaving || tracee.just_left_library) && !tracee.reads_clock;
	tracee.just_left_library = leaving;

	for (int i = 0; i < trace->point_count; i++)
		point.visit_index += trace->points[i].ip == point.ip &&
				     trace->points[i].stack_depth == point.stack_depth;
	MUST(trace->point_count < MAX_POINTS);
	if (point.visit_index < MAX_VISITS)
		trace->points[trace->point_count++] = point;
}

/* Handle a single-step or breakpoint trap.  Return true if the tracee is at its injection point. */
static bool handle_trap(void)
{
	MUST(++tracee.step_count < MAX_STEPS);
	if (tracee.trace) {
		record_point(tracee.trace, get_current_point());
		return false;
	}
	if (tracee.stepping)
		return tracee.step_count == tracee.target.step;
	remove_breakpoint();
	if (get_current_point().stack_depth == tracee.target.stack_depth &&
	    tracee.visit_count++ == tracee.target.visit_index)
		return true;
	step_over_breakpoint();
	return false;
}

static void kill_tracee(void)
{
	on_tracee_dying();
	MUST(!kill(tracee.pid, SIGKILL) && os_reap(tracee.pid) == 128 + SIGKILL);
	tracee.state = EXITED;
	on_tracee_dead();
}

static void inject_fault(void)
{
	tracee.injected = true;
	tracee.state = FROZEN;
	if (tracee.fault == FAULT_KILL)
		kill_tracee();
}

/* Handle the tracee's next stop or exit.  Return false if there is none within the timeout. */
static bool wait_for_event(void)
{
	const struct timespec timeout = { 0, NS_PER_MS / 2 };
	int status;

	while (!waitpid(tracee.pid, &status, WNOHANG))
		if (sigtimedwait(&sigchld, nullptr, &timeout) < 0)
			return false;

	if (!WIFSTOPPED(status)) {
		MUST(WIFEXITED(status) && !WEXITSTATUS(status));
		tracee.state = EXITED;
		return true;
	}
	MUST(WSTOPSIG(status) == SIGTRAP);
	tracee.state = STOPPED;
	if (handle_trap())
		inject_fault();
	return true;
}

static void advance_tracee(bool wait_while_blocked)
{
	struct poll_timer timer = { 0 };

	while (tracee.state == STOPPED || tracee.state == RUNNING) {
		if (tracee.state == STOPPED)
			MUST(!ptrace(tracee.stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, tracee.pid,
				     nullptr, nullptr));
		tracee.state = RUNNING;
		if (wait_for_event()) {
			timer = (struct poll_timer){ 0 };
			continue;
		}
		if (!wait_while_blocked && os_get_task_state(tracee.pid) == 'S')
			return;
		MUST(poll_timer_is_running(&timer));
	}
}

void tracee_run_until_blocked(void)
{
	advance_tracee(false);
}

void tracee_run_to_end(void)
{
	advance_tracee(true);
}

void tracee_resume(void)
{
	tracee_run_until_blocked();
	if (tracee.state != FROZEN)
		return;
	if (tracee.fault != FAULT_STOP) {
		kill_tracee();
		return;
	}
	tracee.stepping = false;
	tracee.state = STOPPED;
	tracee_run_until_blocked();
}

void tracee_interrupt(void)
{
	int rc = aqs_interrupt(*tracee_id);

	MUST(!rc || rc == ESRCH);
}

bool tracee_has_exited(void)
{
	return tracee.state == EXITED;
}

bool tracee_fault_was_injected(void)
{
	return tracee.injected;
}
