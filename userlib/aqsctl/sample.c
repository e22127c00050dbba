// SPDX-License-Identifier: MIT
/*
 * Copies a thread's registers and stack, without changing the result of what the thread does.
 *
 * A ptrace stop interrupts a system call.  Most calls then restart unnoticed, but epoll_wait()
 * fails with EINTR, a write returns a short count, and other threads overtake an aqs waiter.  So a
 * blocked thread is first sampled through /proc, which does not stop it but reveals only the stack
 * pointer and the program counter.  The caller asks for a stop only if the thread is running, or if
 * it needs the other registers and the system call is known to restart.
 */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "aqsctl.h"

/* A thread in an uninterruptible sleep does not stop until that ends. */
constexpr int STOP_TIMEOUT_US = 2'000'000;
constexpr int STOP_POLL_US = 100;

#if defined(__x86_64__)
constexpr int SP_REGISTER = 7;

static void copy_registers(struct sample *sample, const struct user_regs_struct *regs)
{
	const Dwarf_Word values[] = {
		regs->rax, regs->rdx, regs->rcx, regs->rbx, regs->rsi, regs->rdi,
		regs->rbp, regs->rsp, regs->r8,	 regs->r9,  regs->r10, regs->r11,
		regs->r12, regs->r13, regs->r14, regs->r15, regs->rip,
	};

	memcpy(sample->registers, values, sizeof(values));
	sample->register_mask = (1U << G_N_ELEMENTS(values)) - 1;
	sample->pc = regs->rip;
}

/*
 * Whether system call @number fails with EINTR after a mere stop, as signal(7) lists, and has then
 * done nothing.  An aqs request is not such a call: libaqs resumes it with different arguments.
 */
static bool fails_after_stop(long number)
{
	static const long numbers[] = {
		SYS_accept,	  SYS_accept4,	       SYS_connect,	 SYS_epoll_pwait,
		SYS_epoll_pwait2, SYS_epoll_wait,      SYS_io_getevents, SYS_io_uring_enter,
		SYS_read,	  SYS_readv,	       SYS_recvfrom,	 SYS_recvmmsg,
		SYS_recvmsg,	  SYS_rt_sigtimedwait, SYS_semop,	 SYS_semtimedop,
		SYS_sendmmsg,	  SYS_sendmsg,	       SYS_sendto,	 SYS_write,
		SYS_writev,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (number == numbers[i])
			return true;
	return false;
}

/*
 * If the stop has made a system call fail, have the kernel restart it.  With this restart code, the
 * call still fails with EINTR if a signal handler runs.
 */
static void restart_interrupted_call(pid_t tid, struct user_regs_struct *regs)
{
	constexpr int ERESTARTNOHAND = 514;

	if ((int64_t)regs->rax != -EINTR || !fails_after_stop((long)regs->orig_rax))
		return;
	regs->rax = -ERESTARTNOHAND;
	ptrace(PTRACE_SETREGS, tid, nullptr, regs);
}

/* A restart would begin a relative timeout again, so only a wait without one may be stopped. */
static bool is_restartable_on_arch(long number, const uint64_t args[])
{
	if (number == SYS_epoll_wait || number == SYS_epoll_pwait)
		return (int)args[3] < 0;
	return number == SYS_poll || number == SYS_select || number == SYS_pause;
}
#elif defined(__aarch64__)
constexpr int SP_REGISTER = 31;

static void copy_registers(struct sample *sample, const struct user_regs_struct *regs)
{
	memcpy(sample->registers, regs->regs, sizeof(regs->regs));
	sample->registers[SP_REGISTER] = regs->sp;
	sample->register_mask = UINT32_MAX;
	sample->pc = regs->pc;
}

/* The result has overwritten the call's first argument, so the call cannot be restarted. */
static void restart_interrupted_call(pid_t tid, struct user_regs_struct *regs)
{
}

static bool is_restartable_on_arch(long number, const uint64_t args[])
{
	return false;
}
#else
#error "aqsctl supports x86-64 and arm64"
#endif

/* Whether a thread that is blocked in system call @number, or in none if it is -1, may be stopped. */
static bool is_restartable(long number, const uint64_t args[])
{
	switch (number) {
	case -1:
	case SYS_clock_nanosleep:
	case SYS_futex:
	case SYS_nanosleep:
	case SYS_ppoll:
	case SYS_pselect6:
	case SYS_restart_syscall:
	case SYS_rt_sigsuspend:
	case SYS_wait4:
	case SYS_waitid:
		return true;
	case SYS_ioctl:
		return _IOC_TYPE(args[1]) == AQS_IOC_MAGIC;
	case SYS_msync:
		return args[1] == AQS_MSYNC_LENGTH;
	default:
		return is_restartable_on_arch(number, args);
	}
}

static int open_thread_file(pid_t tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, name);

	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Only anonymous memory is read, because a FUSE server could block the read of a mapped file. */
static void copy_stack(const struct address_space *space, int memory_fd, struct sample *sample)
{
	const struct mapping *mapping = space_find_mapping(space, sample->sp);
	ssize_t size = 0;

	if (mapping && !mapping->inode)
		size = pread(memory_fd, sample->stack,
			     MIN(sizeof(sample->stack), mapping->end - sample->sp), sample->sp);
	sample->stack_size = MAX(size, 0);
}

/* Parse a line of /proc/TID/syscall.  Returns false if the thread is running. */
static bool parse_syscall_line(const char *line, struct sample *sample)
{
	g_auto(GStrv) fields = g_strsplit(line, " ", 0);
	guint field_count = g_strv_length(fields);
	uint64_t args[6] = {};

	if (field_count < 3)
		return false;
	for (guint i = 0; i < MIN(G_N_ELEMENTS(args), field_count - 3); i++)
		args[i] = strtoull(fields[i + 1], nullptr, 16);
	sample->sp = strtoull(fields[field_count - 2], nullptr, 16);
	sample->pc = strtoull(fields[field_count - 1], nullptr, 16);
	sample->registers[SP_REGISTER] = sample->sp;
	sample->register_mask = 1U << SP_REGISTER;
	sample->may_stop = is_restartable(strtol(fields[0], nullptr, 10), args);
	return true;
}

static int sample_through_proc(const struct address_space *space, int memory_fd, int syscall_fd,
			       struct sample *sample)
{
	char before[256] = "", after[256] = "";

	if (pread(syscall_fd, before, sizeof(before) - 1, 0) < 0)
		return errno;
	if (!parse_syscall_line(before, sample))
		return EAGAIN;
	copy_stack(space, memory_fd, sample);
	if (pread(syscall_fd, after, sizeof(after) - 1, 0) < 0)
		return errno;
	return strcmp(before, after) ? EAGAIN : 0;
}

/*
 * Sample thread @tid without stopping it.  The kernel requires the same permission as for ptrace.
 * Returns 0, EAGAIN if the thread ran meanwhile, or another errno.
 */
int sample_blocked_thread(const struct address_space *space, pid_t tid, struct sample *sample)
{
	int syscall_fd, err, memory_fd = open_thread_file(tid, "mem");

	if (memory_fd < 0)
		return errno;
	syscall_fd = open_thread_file(tid, "syscall");
	err = syscall_fd < 0 ? errno : sample_through_proc(space, memory_fd, syscall_fd, sample);
	if (syscall_fd >= 0)
		close(syscall_fd);
	close(memory_fd);
	return err;
}

struct stop_request {
	const struct address_space *space;
	pid_t tid;
	int memory_fd;
	struct sample *sample;
};

/* Wait for the tracee to stop.  *@signal is the signal that it was about to handle, or 0. */
static int wait_for_stop(pid_t tid, long *signal)
{
	gint64 deadline = g_get_monotonic_time() + STOP_TIMEOUT_US;
	int status;
	pid_t result;

	while (!(result = waitpid(tid, &status, __WALL | WNOHANG))) {
		if (g_get_monotonic_time() > deadline)
			return ETIMEDOUT;
		g_usleep(STOP_POLL_US);
	}
	if (result < 0 || !WIFSTOPPED(status))
		return ESRCH;
	*signal = status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
	return 0;
}

static int sample_tracee(const struct stop_request *request)
{
	struct user_regs_struct regs = {};
	struct iovec buffer = { &regs, sizeof(regs) };

	if (ptrace(PTRACE_GETREGSET, request->tid, (void *)NT_PRSTATUS, &buffer))
		return errno;
	restart_interrupted_call(request->tid, &regs);
	copy_registers(request->sample, &regs);
	request->sample->sp = request->sample->registers[SP_REGISTER];
	copy_stack(request->space, request->memory_fd, request->sample);
	return 0;
}

/* Unlike PTRACE_ATTACH, PTRACE_SEIZE sends no SIGSTOP that could outlive this process. */
static void *run_tracer(void *data)
{
	const struct stop_request *request = data;
	long signal = 0;
	int err;

	if (ptrace(PTRACE_SEIZE, request->tid, nullptr, nullptr))
		return GINT_TO_POINTER(errno == EPERM ? EBUSY : errno);
	ptrace(PTRACE_INTERRUPT, request->tid, nullptr, nullptr);
	err = wait_for_stop(request->tid, &signal) ?: sample_tracee(request);
	ptrace(PTRACE_DETACH, request->tid, nullptr, (void *)signal);
	return GINT_TO_POINTER(err);
}

/*
 * Stop thread @tid, sample it with all of its registers, and let it continue.  Returns 0, EBUSY if
 * ptrace refuses, ETIMEDOUT, or another errno.
 *
 * A tracee that has not stopped cannot be detached, and would stay stopped once it did.  The tracer
 * is therefore a thread of its own, whose exit detaches in any state.  Signals are blocked, so that
 * Ctrl-Z does not leave the tracee stopped.
 */
int stop_and_sample_thread(const struct address_space *space, pid_t tid, struct sample *sample)
{
	struct stop_request request = { space, tid, open_thread_file(tid, "mem"), sample };
	sigset_t all_signals, saved_mask;
	void *result;

	if (request.memory_fd < 0)
		return errno;
	sigfillset(&all_signals);
	pthread_sigmask(SIG_BLOCK, &all_signals, &saved_mask);
	result = g_thread_join(g_thread_new("tracer", run_tracer, &request));
	pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
	close(request.memory_fd);
	return GPOINTER_TO_INT(result);
}
