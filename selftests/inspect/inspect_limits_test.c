// SPDX-License-Identifier: GPL-2.0-only
/*
 * An object that cannot be read, or has too many holders, makes the output of aqsctl incomplete.
 * It does not make aqsctl fail or hang, and it hides no other object.
 */
#include <fcntl.h>
#include <linux/aqs_inspect.h>
#include <linux/fuse.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "fixture.h"

#include "ctl.h"

/* The limit on the threads of one object; see struct aqs_inspect. */
constexpr int MAX_LISTED_THREADS = 65536;

FIXTURE(limits){};

SETUP_WITH_ACTORS(limits)
{
	aqs_mutex_t *mutex = NEW_NAMED(aqs_mutex_t, "readable");

	if (!os_is_test_vm())
		SKIP(return, "needs the test VM, to mount a file system");
	CALL_OK(A, aqs_mutex_lock, mutex);
	START_QUEUED(B, aqs_mutex_lock, mutex);
	/* The test's own process is the faulty one, so it must not be needed for the name. */
	ASSERT_OK(aqs_set_name(mutex, nullptr));
}

#define ASSERT_LISTING_IS_INCOMPLETE()                            \
	do {                                                      \
		const char *output_ = ctl_run("locks");           \
		ASSERT_EQ(0, ctl_exit_status);                    \
		ASSERT_CONTAINS(output_, "result is incomplete"); \
		ASSERT_CONTAINS(output_, "mutex readable");       \
	} while (0)

static void start_waiter_thread(aqs_latch_t *latch)
{
	MUST(!aqs_latch_init(latch, 1));
	actor_spawn(C, false);
	MUST(actor_is_blocked(START(C, aqs_latch_wait, latch)));
}

TEST_F(limits, userfaultfd_page_is_never_supplied)
{
	aqs_latch_t *latch = os_map(getpagesize(), false);
	struct uffdio_register range = {
		.range = { (uintptr_t)latch, getpagesize() },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	int userfault_fd = syscall(SYS_userfaultfd, O_CLOEXEC);

	if (userfault_fd < 0)
		SKIP(return, "userfaultfd: %s", strerror(errno));
	start_waiter_thread(latch);
	ASSERT_FALSE(!!strstr(ctl_run("locks"), "incomplete"));
	ASSERT_OK(ioctl(userfault_fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	ASSERT_OK(ioctl(userfault_fd, UFFDIO_REGISTER, &range));
	ASSERT_OK(madvise(latch, getpagesize(), MADV_DONTNEED));
	ASSERT_LISTING_IS_INCOMPLETE();
}

static void send_fuse_reply(int fuse_fd, const struct fuse_in_header *request, int error,
			    void *data, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, -error, request->unique };

	(void)!writev(fuse_fd, (struct iovec[]){ { &header, sizeof(header) }, { data, size } }, 2);
}

/* Serve a file system in which every name is a file of one page.  Only one read is answered. */
static int serve_fuse_requests(int fuse_fd)
{
	alignas(struct fuse_in_header) static char buffer[1 << 16];
	static char zero_page[AQS_PAGE_SIZE];
	struct fuse_in_header *request = (struct fuse_in_header *)buffer;
	struct fuse_init_out init = { .major = FUSE_KERNEL_VERSION,
				      .minor = FUSE_KERNEL_MINOR_VERSION };
	struct fuse_entry_out entry = {
		.nodeid = 2,
		.attr_valid = 3600,
		.attr = { .ino = 2, .size = sizeof(zero_page), .mode = S_IFREG | 0600, .nlink = 1 },
	};
	int read_count = 0;

	while (read(fuse_fd, buffer, sizeof(buffer)) > 0) {
		if (request->opcode == FUSE_INIT)
			send_fuse_reply(fuse_fd, request, 0, &init, sizeof(init));
		else if (request->opcode == FUSE_LOOKUP)
			send_fuse_reply(fuse_fd, request, 0, &entry, sizeof(entry));
		else if (request->opcode != FUSE_READ)
			send_fuse_reply(fuse_fd, request, ENOSYS, nullptr, 0);
		else if (!read_count++)
			send_fuse_reply(fuse_fd, request, 0, zero_page, sizeof(zero_page));
	}
	return 0;
}

/* Mount that file system in a private namespace, with E as its server, and open its file. */
static int open_fuse_file(void)
{
	int fuse_fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	char options[64];

	if (fuse_fd < 0)
		return -1;
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", fuse_fd);
	MUST(!unshare(CLONE_NEWNS) && !mount("test", "/dev/shm", "fuse", 0, options));
	START(E, serve_fuse_requests, fuse_fd);
	close(fuse_fd);
	return open("/dev/shm/file", O_RDWR | O_CLOEXEC);
}

TEST_F(limits, fuse_page_is_never_supplied)
{
	int fd = open_fuse_file();
	aqs_latch_t *latch;

	if (fd < 0)
		SKIP(return, "/dev/fuse: %s", strerror(errno));
	latch = mmap(nullptr, AQS_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	start_waiter_thread(latch);
	ASSERT_FALSE(!!strstr(ctl_run("locks"), "incomplete"));
	ASSERT_OK(madvise(latch, AQS_PAGE_SIZE, MADV_DONTNEED));
	ASSERT_OK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	ASSERT_LISTING_IS_INCOMPLETE();
}

/* Fill the process's undo table with records for one semaphore, as libaqs never does. */
static int register_duplicate_records(struct aqs_undo_sem *sem)
{
	struct aqs_attach attach = { .abi = AQS_ABI_VERSION };
	int device_fd = open("/dev/aqs", O_RDWR);
	struct aqs_undo_table *table;

	MUST(!aqs_init() && ioctl(device_fd, AQS_IOC_ATTACH, &attach) && errno == EEXIST);
	table = (void *)(uintptr_t)((struct aqs_thread_page *)(uintptr_t)attach.thread_page)
			->undo_table;
	for (int i = 0; i < AQS_UNDO_RECORDS; i++) {
		table->records[i] = (struct aqs_undo_record){ .address = (uintptr_t)sem,
							      .count = 1,
							      .id = sem->id };
		MUST(!ioctl(device_fd, AQS_IOC_REGISTER_UNDO,
			    &(struct aqs_register_undo){ i, sem->id }));
	}
	return 0;
}

TEST_F(limits, holders_are_truncated)
{
	constexpr int process_count = MAX_LISTED_THREADS / AQS_UNDO_RECORDS;
	int device_fd = open("/dev/aqs", O_RDWR);
	atomic_int *ready_count = NEW(atomic_int);
	aqs_sem_t *sem = NEW(aqs_sem_t);
	struct aqs_inspect arg = {};

	ASSERT_OK(aqs_sem_init(sem, 1, AQS_UNDO));
	ASSERT_OK(aqs_sem_acquire(sem, 1));
	START_QUEUED(C, aqs_sem_acquire, sem, 1);
	for (int i = 0; i < process_count; i++) {
		if (fork())
			continue;
		MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
		register_duplicate_records((struct aqs_undo_sem *)sem);
		atomic_fetch_add(ready_count, 1);
		for (;;)
			pause();
	}
	AWAIT(atomic_load(ready_count) == process_count);

	ASSERT_EQ(-1, ioctl(device_fd, AQS_IOC_INSPECT, &arg));
	ASSERT_EQ(EMSGSIZE, errno);
	ASSERT_EQ(1, arg.incomplete);
	ASSERT_LE(arg.size, 2 * sizeof(struct aqs_object_info) +
				    (MAX_LISTED_THREADS + 2) * sizeof(struct aqs_thread_info));
}

TEST_MAIN
