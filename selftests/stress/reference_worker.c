// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os.h"
#include "reference_worker.h"

/* A multiple of every page size. */
static constexpr size_t SEGMENT_SIZE = 64 << 10;
static constexpr int REUSED_DESCRIPTOR_COUNT = 8;
static const char *const file_paths[FILE_COUNT] = { "file0", "file1" };

struct control_block *control;

/* Without aqs_open(), a shared view has a constant address, which is reserved while unmapped. */
static struct object *views[VIEW_COUNT];
static bool is_descriptor_limit_zero;

static thread_local struct worker *current_worker;
static thread_local sigjmp_buf jump_buffer;

[[noreturn]] static void run_worker_thread(int thread);

static void *map_path(const char *path, size_t size, void *address)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);

	MUST(fd >= 0 && !ftruncate(fd, size));
	address = mmap(address, size, PROT_READ | PROT_WRITE,
		       MAP_SHARED | (address ? MAP_FIXED : 0), fd, 0);
	MUST(address != MAP_FAILED && !close(fd));
	return address;
}

void map_control_block(void)
{
	control = map_path("control", sizeof(*control), nullptr);
}

/* Map @file at @address.  If that is null, or with aqs_open(), the kernel chooses the address. */
static struct object *map_file(int file, void *address)
{
	if (!control->configuration.uses_aqs_open)
		return map_path(file_paths[file], SEGMENT_SIZE, address);
	MUST(!aqs_open(file_paths[file], 0600, SEGMENT_SIZE, nullptr, nullptr, &address));
	return address;
}

static void unmap_file(void *address)
{
	if (control->configuration.uses_aqs_open)
		MUST(!aqs_close(address));
	else
		MUST(!munmap(address, SEGMENT_SIZE));
}

void create_files(void)
{
	for (int file = 0; file < FILE_COUNT; file++) {
		struct object *objects;

		MUST(!unlink(file_paths[file]) || errno == ENOENT);
		objects = map_file(file, nullptr);
		init_objects(objects, &control->configuration);
		unmap_file(objects);
	}
}

unsigned int count_cond_waiters(int file, int object)
{
	struct object *objects = map_file(file, nullptr);
	unsigned int waiter_count;

	MUST(!aqs_cond_waiters(&objects[object].cond, &waiter_count));
	unmap_file(objects);
	return waiter_count;
}

/* Set the soft RLIMIT_NOFILE to 0 or to the hard limit. */
static void set_descriptor_limit(bool is_zero)
{
	struct rlimit limit;

	MUST(!getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = is_zero ? 0 : limit.rlim_max;
	MUST(!setrlimit(RLIMIT_NOFILE, &limit));
}

static void close_descriptors(void)
{
	MUST(!close_range(STDERR_FILENO + 1, ~0U, 0));
}

static void reserve_view(int view)
{
	if (!control->configuration.uses_aqs_open)
		MUST(mmap(views[view], SEGMENT_SIZE, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == views[view]);
}

/* With an @old_size of 0, mremap() creates a second mapping and keeps the first. */
static void remap_view(const struct step *step, size_t old_size)
{
	MUST(mremap(views[step->view], old_size, SEGMENT_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
		    views[step->target_view]) == views[step->target_view]);
}

static void *start_thread(void *thread)
{
	run_worker_thread((intptr_t)thread);
}

static void create_thread(int thread)
{
	pthread_attr_t attributes;
	pthread_t handle;

	MUST(!pthread_attr_init(&attributes));
	MUST(!pthread_attr_setstacksize(&attributes, 256 << 10));
	MUST(!pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED));
	MUST(!pthread_create(&handle, &attributes, start_thread, (void *)(intptr_t)thread));
	MUST(!pthread_attr_destroy(&attributes));
}

static void fork_worker(int child_thread)
{
	pid_t pid = fork();

	MUST(pid >= 0);
	if (!pid)
		run_worker_thread(child_thread);
}

static void exec_worker(int thread)
{
	char argument[16];

	snprintf(argument, sizeof(argument), "%d", get_first_thread(get_process_index(thread)));
	/* /proc/self/exe does not exist after the main thread has exited. */
	MUST(!execl("/proc/thread-self/exe", WORKER_PROGRAM_NAME, argument, nullptr));
}

/* Execute a step that has no object. */
static void execute_system_step(const struct step *step)
{
	switch (step->operation) {
	case OP_MAP_FILE:
	case OP_REMAP_VIEW:
		set_descriptor_limit(false);
		views[step->view] = map_file(step->argument, views[step->view]);
		break;
	case OP_UNMAP_VIEW:
		unmap_file(views[step->view]);
		reserve_view(step->view);
		break;
	case OP_MOVE_VIEW:
		remap_view(step, SEGMENT_SIZE);
		reserve_view(step->view);
		break;
	case OP_DUPLICATE_VIEW:
		remap_view(step, 0);
		break;
	case OP_CLOSE_DESCRIPTORS:
		close_descriptors();
		break;
	case OP_REUSE_DESCRIPTORS:
		close_descriptors();
		set_descriptor_limit(false);
		for (int i = 0; i < REUSED_DESCRIPTOR_COUNT; i++)
			MUST(eventfd(0, EFD_CLOEXEC) >= 0);
		break;
	case OP_CHROOT:
		MUST(!aqs_init() && !chroot("."));
		close_descriptors();
		break;
	case OP_LIMIT_DESCRIPTORS:
		MUST(!aqs_init());
		close_descriptors();
		is_descriptor_limit_zero = true;
		break;
	case OP_CREATE_THREAD:
		create_thread(step->argument);
		break;
	case OP_FORK:
		fork_worker(step->argument);
		break;
	case OP_EXEC:
		set_descriptor_limit(false);
		exec_worker(step->thread);
		break;
	case OP_EXIT_PROCESS:
		_exit(0);
	case OP_EXIT_THREAD:
		/* pthread_exit() loads libgcc_s, which is impossible after chroot(). */
		syscall(SYS_exit, 0);
		break;
	default:
		abort();
	}
	set_descriptor_limit(is_descriptor_limit_zero);
}

static void call_in_vfork_child(struct object *object, enum kind type, struct mailbox *mailbox)
{
	pid_t pid = vfork();

	if (!pid) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Vfork): this is the behaviour under test. */
		mailbox->result = call_library(object, type, &mailbox->step);
		_exit(0);
	}
	/* SIGCHLD is ignored, so waitpid() fails once the child has been reaped. */
	MUST(pid > 0 && waitpid(pid, nullptr, 0) < 0 && errno == ECHILD);
}

static void execute_object_step(struct mailbox *mailbox)
{
	const struct step *step = &mailbox->step;
	enum kind type = control->configuration.types[step->object];
	struct object *object = &views[step->view][step->object];

	if (step->form == FORM_INTERRUPTIBLE)
		current_worker->id = aqs_self();

	if (step->operation == OP_COPY_OBJECT) {
		views[step->target_view][step->target_object] = *object;
		mailbox->result = (struct result){};
	} else if (step->in_vfork_child) {
		call_in_vfork_child(object, type, mailbox);
	} else {
		mailbox->result = call_library(object, type, step);
	}

	/* A condition wait that returns EOWNERDEAD does not clear the interrupt flag. */
	if (step->operation == OP_COND_WAIT && mailbox->result.error == EOWNERDEAD)
		aqs_clear_interrupt();
}

static void report_idle(struct mailbox *mailbox)
{
	mailbox->state = MAILBOX_IDLE;
	control->event_count++;
	syscall(SYS_futex, &control->event_count, FUTEX_WAKE, 1);
}

/* Execute the steps that arrive in @mailbox, until one is OP_RETURN_FROM_HANDLER. */
static void serve_mailbox(struct mailbox *mailbox)
{
	for (;;) {
		report_idle(mailbox);
		while (mailbox->state == MAILBOX_IDLE)
			syscall(SYS_futex, &mailbox->state, FUTEX_WAIT, MAILBOX_IDLE, nullptr);
		mailbox->state = MAILBOX_EXECUTING;

		if (mailbox->step.operation == OP_RETURN_FROM_HANDLER)
			return;
		if (mailbox->step.operation == OP_LONGJMP)
			siglongjmp(jump_buffer, 1);
		if (operations[mailbox->step.operation].types)
			execute_object_step(mailbox);
		else
			execute_system_step(&mailbox->step);
	}
}

static void handle_signal(int signal)
{
	int saved_errno = errno;

	serve_mailbox(&current_worker->mailboxes[1]);
	report_idle(&current_worker->mailboxes[1]);
	errno = saved_errno;
}

static void run_worker_thread(int thread)
{
	current_worker = &control->workers[thread];
	current_worker->pid = getpid();
	current_worker->tid = gettid();
	sigsetjmp(jump_buffer, true);
	serve_mailbox(&current_worker->mailboxes[0]);
	abort();
}

void run_worker_process(int thread)
{
	MUST(!sigaction(HANDLER_SIGNAL, &(struct sigaction){ .sa_handler = handle_signal },
			nullptr));
	for (int view = 0; view < VIEW_COUNT; view++)
		views[view] = os_map(SEGMENT_SIZE, false);
	for (int file = 0; file < FILE_COUNT; file++)
		views[file] = map_file(file, views[file]);
	init_objects(views[PRIVATE_VIEW], &control->configuration);
	control->workers[thread].mailboxes[0].state = MAILBOX_STARTING;
	control->program_count++;
	run_worker_thread(thread);
}
