// SPDX-License-Identifier: MIT
/*
 * Every request to /dev/aqs goes through this file, all of which is async-signal-safe.
 *
 * A request is normally an ioctl.  But the program may close the library's descriptor and reuse its
 * number, and may then be unable to open the device, because it has changed its root or has no free
 * descriptor.  A release must still wake its waiter.  The library therefore also maps the device,
 * and sends requests through that mapping when it has no descriptor.
 *
 * Each thread caches a descriptor that it has verified in its thread page.  The module zeroes that
 * cache whenever the process closes a descriptor of the device.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "device.h"

/* The values of &aqs_thread_page.descriptor that are not descriptors. */
enum : __s32 {
	DESCRIPTOR_UNKNOWN = 0,
	DESCRIPTOR_BEING_VERIFIED = -1,
	DESCRIPTOR_UNAVAILABLE = -2,
};

static const struct aqs_device_page unmapped_page;

/* The device's number is valid once the mapping is set, and the mapping keeps the module loaded. */
const struct aqs_device_page *aqs_internal_device_page = &unmapped_page;
static dev_t device_number;

/* The descriptor that the library opened last.  The program may have closed it since. */
static int device_fd = -1;

static bool is_device_mapped(void)
{
	return load_seq_cst(&aqs_internal_device_page) != &unmapped_page;
}

static int send_by_ioctl(int fd, unsigned long request, const void *arg)
{
	int ret = ioctl(fd, request, arg);

	return ret < 0 ? -errno : ret;
}

/* libc's msync() would drop the last two arguments, and is a cancellation point. */
static int send_by_msync(unsigned long request, const void *arg)
{
	int ret = syscall(SYS_msync, load_seq_cst(&aqs_internal_device_page),
			  (long)AQS_MSYNC_LENGTH, (long)MS_SYNC, request, arg);

	return ret < 0 ? -errno : ret;
}

static bool is_device(int fd)
{
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && S_ISCHR(status.st_mode) &&
	       status.st_rdev == load_relaxed(&device_number);
}

/* Check the module's version through @fd, and map the device.  Returns 0 or a negative errno. */
static int map_device(int fd)
{
	const struct aqs_device_page *no_mapping = &unmapped_page;
	struct aqs_version version = {};
	struct stat status;
	void *mapping;

	if (fstat(fd, &status) || !S_ISCHR(status.st_mode) ||
	    send_by_ioctl(fd, AQS_IOC_VERSION, &version) || version.abi != AQS_ABI_VERSION)
		return -EPROTO;
	mapping = mmap(nullptr, AQS_MSYNC_LENGTH, PROT_READ, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		return errno == EACCES || errno == EPERM ? -EACCES : -ENOMEM;
	store_relaxed(&device_number, status.st_rdev);
	if (!cmpxchg_seq_cst(&aqs_internal_device_page, &no_mapping, mapping))
		munmap(mapping, AQS_MSYNC_LENGTH);
	return 0;
}

/* A daemon that has closed descriptors 0 to 2 expects its next open() to return them. */
static int move_above_standard_streams(int fd)
{
	int new_fd = fd;

	if (fd <= STDERR_FILENO) {
		new_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(fd);
	}
	return new_fd;
}

/*
 * Replace @stale_fd with @fd, unless another thread has reopened the device first, possibly with
 * the same number.  @stale_fd is not closed, because the program may now use that number.
 */
static void replace_device_fd(int stale_fd, int fd)
{
	if (fd < 0 || fd == stale_fd)
		return;
	if (is_device(stale_fd) || (!cmpxchg_seq_cst(&device_fd, &stale_fd, fd) && stale_fd != fd))
		close(fd);
}

/* Open the device to replace @stale_fd, and map it if necessary.  Returns 0 or a negative errno. */
static int open_device(int stale_fd)
{
	int cancel_state, fd, ret;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	/* The last two flags matter only if the path names another file, as it may in a new root. */
	fd = open("/dev/aqs", O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0)
		ret = errno == EACCES || errno == EPERM ? -EACCES : -ENODEV;
	else if (is_device_mapped())
		ret = is_device(fd) ? 0 : -ENODEV;
	else
		ret = map_device(fd);
	if (!ret)
		replace_device_fd(stale_fd, move_above_standard_streams(fd));
	else if (fd >= 0)
		close(fd);
	pthread_setcancelstate(cancel_state, nullptr);
	return ret;
}

/* Returns the library's descriptor if it still refers to the device, or DESCRIPTOR_UNAVAILABLE. */
static int verify_device_fd(void)
{
	int fd = load_seq_cst(&device_fd);

	return is_device(fd) ? fd : DESCRIPTOR_UNAVAILABLE;
}

static int verify_or_reopen_device_fd(void)
{
	int fd = load_seq_cst(&device_fd);

	if (is_device(fd))
		return fd;
	return open_device(fd) ? DESCRIPTOR_UNAVAILABLE : verify_device_fd();
}

int aqs_get_descriptor(struct aqs_thread_page *page)
{
	__s32 fd, expected;

	/* The caller may be a vfork child, which has its parent's variables but not its descriptors. */
	if (!load_relaxed(&page->active_id))
		return verify_device_fd();

	fd = load_relaxed(&page->descriptor);
	if (fd != DESCRIPTOR_UNKNOWN && fd != DESCRIPTOR_BEING_VERIFIED)
		return fd;

	/* A close after the verification zeroes the field, and so makes the last step fail. */
	do {
		expected = DESCRIPTOR_BEING_VERIFIED;
		exchange_seq_cst(&page->descriptor, expected);
		fd = verify_or_reopen_device_fd();
		/* A failed reopen may itself have closed the device, so a retry might never end. */
		if (fd == DESCRIPTOR_UNAVAILABLE) {
			store_relaxed(&page->descriptor, fd);
			break;
		}
	} while (!cmpxchg_seq_cst(&page->descriptor, &expected, fd));
	return fd;
}

static int connect_device(void)
{
	return is_device_mapped() ? 0 : open_device(-1);
}

/*
 * The program's first call may come after it has lost access to the device, so the library connects
 * when it is loaded.  After a failure, each request tries again and reports the error.
 */
[[gnu::constructor]] static void connect_device_at_load(void)
{
	int saved_errno = errno;

	connect_device();
	errno = saved_errno;
}

/*
 * Returns whether a closed descriptor or another kind of file could have returned @ret.  When the
 * module returns one of these errors, the request has had no effect and can be repeated.
 */
static bool is_stale_fd_error(int ret)
{
	return ret == -EBADF || ret == -ENOTTY || ret == -EINVAL || ret == -ENOSYS ||
	       ret == -EOPNOTSUPP || ret == -EIO || ret == -EACCES || ret == -ENXIO;
}

static int send_request(struct aqs_thread_page *page, unsigned long request, const void *arg)
{
	int fd = load_relaxed(&page->descriptor), ret;

	if (unlikely(fd <= 0)) {
		ret = connect_device();
		if (ret)
			return ret;
		fd = aqs_get_descriptor(page);
		if (fd == DESCRIPTOR_UNAVAILABLE)
			return send_by_msync(request, arg);
	}

	/*
	 * Another thread or a signal handler can close @fd between the load above and this call.  No
	 * library can prevent that, and only this race makes the error a necessary test.
	 */
	ret = send_by_ioctl(fd, request, arg);
	if (likely(!is_stale_fd_error(ret)))
		return ret;
	if (load_relaxed(&page->descriptor))
		store_relaxed(&page->descriptor, DESCRIPTOR_UNKNOWN);
	return send_by_msync(request, arg);
}

int aqs_send_request(struct aqs_thread_page *page, unsigned long request, const void *arg)
{
	int saved_errno = errno;
	int ret = send_request(page, request, arg);

	errno = saved_errno;
	return ret == -ENOTTY ? -EPROTO : ret;
}
