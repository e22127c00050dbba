/* SPDX-License-Identifier: MIT */
/*
 * aqs(3): synchronizers for threads and processes, with recovery from a holder's death
 *
 * libaqs provides a mutex, a condition variable, a read-write lock, a semaphore, a
 * latch, a barrier, a future, a queue, a message queue and user-defined synchronizers.
 * It needs the aqs kernel module.  libaqs-hosted has the same calls and needs no module,
 * but serves only the threads of one process.
 *
 * Objects:
 * An object contains no pointers.  It works in writable memory that is private, or that
 * is a shared mapping of a regular file.  That includes MAP_SHARED | MAP_ANONYMOUS,
 * tmpfs, hugetlbfs, memfd_create() and System V shared memory.  In a shared mapping of
 * a device, such as device DAX or a block device, a call that needs the module returns
 * EFAULT.
 *
 * It must be aligned to 8 bytes, and must not be moved or copied while it is in use.
 * There are no destroy calls: an object may be freed as soon as the last call that
 * acquires it has returned.
 *
 * A hold belongs to the object, not to an address.  It can be released through any
 * mapping of the object, moves with mremap(), and outlasts munmap() and aqs_close().
 * Initializing or zeroing an object that has no waiters ends every hold on it.  A copy
 * of an idle object, or of its file, is a separate object.  The exception is a read hold
 * or AQS_UNDO permit whose address has been unmapped: it also counts on such a copy,
 * unless the copy has been initialized again or was made before the object's first use.
 *
 * Every copy of libaqs in a process shares the same thread ids and holds.  A child of
 * vfork() is a new thread, which holds nothing.
 *
 * A thread that has joined a latch, a barrier or a queue must keep it mapped.  If it
 * unmaps the object without leaving, it may count as dead from then on.
 *
 * Death of a thread:
 * A thread is dead once it has exited, crashed, been killed or called exec.  The death
 * of a waiting thread harms no object, except that it breaks a barrier.  The
 * description of each type says what the death of a holder does.  Two things are not
 * recovered: the permits of a semaphore without AQS_UNDO, and whatever a thread held
 * of a user-defined synchronizer.
 *
 * Blocking calls:
 * An operation that can block has up to three forms.  The plain form waits without a
 * time limit.  The try form returns EBUSY instead of waiting for the object, and
 * overtakes queued threads even if the object is fair.  The _until form takes an
 * absolute CLOCK_MONOTONIC deadline, or NULL for none, and returns ETIMEDOUT once the
 * deadline has passed.
 *
 * Only the _until form responds to aqs_interrupt().  It tests the thread's interrupt
 * flag before it acquires anything, and clears the flag when it returns EINTR.  A
 * POSIX signal that is handled does not end a wait.  aqs_make_deadline() adds flags to
 * a deadline, which change both of these rules and the clock for one call.
 *
 * Internal locks:
 * Both kinds of queue, latches, barriers, AQS_UNDO semaphores and user-defined
 * synchronizers have an internal lock, which a call holds briefly.  If a thread is
 * stopped, frozen or throttled while it holds that lock, a try form returns EBUSY
 * within a few milliseconds, and an _until form still ends at its deadline or at an
 * interrupt.  The other calls that need the lock wait until that thread continues or
 * dies.  A thread that cannot run while it only waits for an object blocks no other
 * thread, and keeps its position in the queue.
 *
 * Signal handlers:
 * These calls are async-signal-safe: aqs_sem_release() on any semaphore, aqs_self(),
 * aqs_unpark(), aqs_interrupt(), aqs_interrupt_self(), aqs_is_interrupted() and
 * aqs_clear_interrupt().  So are aqs_rwlock_rdlock(), aqs_rwlock_tryrdlock(),
 * aqs_rwlock_rdlock_until() and aqs_rwlock_rdunlock(), provided that the handler
 * releases each read hold that it takes, and no other, before it returns.  A handler may
 * use siglongjmp() to leave a call that is asleep, after which the thread does not hold
 * the object.  It must not do so at any other point of a call, so prefer aqs_interrupt().
 *
 * Callbacks:
 * A callback may throw a C++ exception, unwind in a Rust panic or end its thread.  The
 * call then releases what it holds, as it does when the callback returns an error, and
 * the unwinding continues.  A callback must not leave its call by longjmp(), nor switch
 * to a coroutine that runs another callback.
 *
 * The device:
 * The library opens and maps /dev/aqs when it is loaded or, failing that, on a later
 * call.  From then on, every call works in all threads and forked children, even if the
 * program closes or reuses the descriptor, changes its root or runs out of descriptors.
 * Each copy of the library connects separately, so load it before changing the root.
 *
 * Inline fast paths:
 * In a program that is optimized for speed, the calls that acquire and release a mutex,
 * a read-write lock, a semaphore or an aqs_sync_t are also macros, which avoid the
 * function call when there is no contention.  aqs_latch_trywait() and aqs_future_tryget()
 * avoid it while the object is pending, aqs_queue_trytake() while the queue is empty, and
 * aqs_queue_tryput() while it is full.  Define AQS_NO_INLINE to get smaller code, to
 * intercept those calls, or if a function can migrate between threads while it runs, as
 * some coroutines do.
 *
 * Return: Unless its description says otherwise, a call returns 0 on success or a
 * positive error number.  No call changes errno.  The description of each call lists
 * its own errors.  In addition, any call that returns an error number can return the
 * common errors below.
 *
 * Errors:
 *   EACCES      The caller has no permission to open /dev/aqs.
 *   EDEADLK     The call needs an internal lock that the calling thread already holds,
 *               because it was made from a signal handler or a callback during another
 *               call on the same object.
 *   EFAULT      The module could not access an object, because it is not in ordinary
 *               writable memory.  Most invalid pointers raise SIGSEGV instead.
 *   EINVAL      An object is not aligned to 8 bytes, or the tv_nsec field of a
 *               deadline is not between 0 and 999,999,999, unless
 *               aqs_make_deadline() stored it for valid arguments.
 *   ENODEV      The library has never been able to open /dev/aqs, usually because the
 *               module is not loaded.
 *   ENOMEM      The library or the module could not allocate memory.
 *   EPROTO      The module has an ABI version that this library does not support.
 *   EXDEV       Two processes use the object, and one of them runs on libaqs-hosted.
 */
#ifndef AQS_H
#define AQS_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include <linux/aqs_version.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Internal: libaqs is built with the C library's default layout of struct timespec. */
#if defined(__TIMESIZE) && __TIMESIZE == 32 && defined(_TIME_BITS) && _TIME_BITS == 64
#error "libaqs has a 32-bit time_t on this architecture: compile without -D_TIME_BITS=64"
#endif

/* Internal: these mark a result that must be used, and reserve the storage of an object. */
#define AQS_CHECK	  __attribute__((warn_unused_result))
#define AQS_OPAQUE(bytes) uint64_t opaque[(bytes) / 8] __attribute__((aligned(8)))

/* Internal: this marks calls so short that a jump through the PLT is a measurable cost. */
#if defined(__GNUC__) && !defined(__clang__)
#define AQS_HOT __attribute__((noplt))
#else
#define AQS_HOT
#endif

/* Internal: these are the attributes for clang's -Wthread-safety. */
#ifdef __clang__
#define AQS_ANALYSIS(...) __attribute__((__VA_ARGS__))
#else
#define AQS_ANALYSIS(...)
#endif
#define AQS_LOCKABLE AQS_ANALYSIS(capability("mutex"))

/*
 * Internal: clang's analysis cannot model a reentrant lock, or one that is held after
 * either of two results (0 and EOWNERDEAD).  Lock calls therefore assert the
 * capability instead of acquiring it, so that correct code gets no warning.
 */
#define AQS_LOCKS(lock)	       AQS_ANALYSIS(assert_capability(lock))
#define AQS_LOCKS_SHARED(lock) AQS_ANALYSIS(assert_shared_capability(lock))

/*
 * Types, macros and general calls:
 * These annotations let clang's -Wthread-safety report data that is accessed, or a
 * lock that is released, by a thread that does not hold the lock.  The analysis does
 * not report a missing unlock.
 */
#define AQS_GUARDED_BY(lock)	  AQS_ANALYSIS(guarded_by(lock))
#define AQS_REQUIRES(lock)	  AQS_ANALYSIS(requires_capability(lock))
#define AQS_REQUIRES_SHARED(lock) AQS_ANALYSIS(requires_shared_capability(lock))
#define AQS_RELEASES(lock)	  AQS_ANALYSIS(release_capability(lock))
#define AQS_RELEASES_SHARED(lock) AQS_ANALYSIS(release_shared_capability(lock))
#define AQS_NO_ANALYSIS		  AQS_ANALYSIS(no_thread_safety_analysis)

/* The _init calls take these flags.  Each call says which of them it accepts. */
#define AQS_FAIR      0x1u /* Grant the object in order of arrival. */
#define AQS_NO_REPAIR 0x2u /* Recover a lock without returning EOWNERDEAD. */
#define AQS_UNDO      0x4u /* Return a semaphore's permits when their process dies. */

/* A call that would exceed one of these limits returns EOVERFLOW and changes nothing. */
#define AQS_MAX_HOLDS	   INT32_MAX /* recursive holds of one lock */
#define AQS_MAX_READ_LOCKS 250	     /* locks that one thread holds for reading at once */
#define AQS_MAX_UNDO_SEMS  256	     /* AQS_UNDO semaphores that one process holds at once */
#define AQS_MAX_CHOICES	   1024	     /* objects in one aqs_wait_any() */
#define AQS_MAX_NAMES	   131072    /* objects that one process has named */
#define AQS_MAX_NAME	   63	     /* bytes in a name */

/*
 * These are the object types, whose contents are private.  A mutex, a condition
 * variable, a read-write lock or a future that is filled with zero bytes is ready for
 * use, with no flags.  The other types need their _init call or their initializer.
 */
typedef struct AQS_LOCKABLE aqs_mutex {
	AQS_OPAQUE(16);
} aqs_mutex_t;
typedef struct aqs_cond {
	AQS_OPAQUE(16);
} aqs_cond_t;
typedef struct AQS_LOCKABLE aqs_rwlock {
	AQS_OPAQUE(32);
} aqs_rwlock_t;
typedef struct aqs_sem {
	AQS_OPAQUE(24);
} aqs_sem_t;
typedef struct aqs_latch {
	AQS_OPAQUE(24);
} aqs_latch_t;
typedef struct aqs_barrier {
	AQS_OPAQUE(32);
} aqs_barrier_t;
typedef struct aqs_future {
	AQS_OPAQUE(24);
} aqs_future_t;
typedef struct aqs_sync {
	AQS_OPAQUE(24);
} aqs_sync_t;
typedef struct aqs_queue aqs_queue_t;
typedef struct aqs_mq aqs_mq_t;

/* Internal: these build the 64-bit word that has an object's value and flags. */
#ifdef __cplusplus
#define AQS_CONVERT(type, value) static_cast<type>(value)
#else
#define AQS_CONVERT(type, value) ((type)(value))
#endif
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define AQS_INITIAL_WORD(value, flags) \
	(AQS_CONVERT(uint32_t, value) | AQS_CONVERT(uint64_t, flags) << 57)
#else
#define AQS_INITIAL_WORD(value, flags) \
	(AQS_CONVERT(uint64_t, value) << 32 | AQS_CONVERT(uint64_t, flags) << 1)
#endif

/* clang-format off */

/*
 * These initializers have the effect of the _init calls, and are constant expressions
 * if their arguments are.  They do not check that the arguments are valid.
 */
#define AQS_MUTEX_INIT(flags)	     { { 0, AQS_INITIAL_WORD(0, flags) } }
#define AQS_COND_INIT		     { { 0 } }
#define AQS_RWLOCK_INIT(flags)	     { { 0, AQS_INITIAL_WORD(0, flags) } }
#define AQS_SEM_INIT(permits, flags) { { 0, AQS_INITIAL_WORD(permits, flags) } }
#define AQS_LATCH_INIT(count)	     { { 0, AQS_INITIAL_WORD(-(count), 0) } }
#define AQS_BARRIER_INIT(parties)    { { 0, 0, 0, AQS_INITIAL_WORD(parties, 0) } }
#define AQS_FUTURE_INIT		     { { 0 } }
#define AQS_SYNC_INIT(state, flags)  { { 0, AQS_INITIAL_WORD(0, flags), (state) } }

/* clang-format on */

/*
 * AQS_VERSION_NUMBER is the release that this header belongs to, in the form that
 * AQS_MAKE_VERSION() computes.  A later release has a greater number.
 */
#define AQS_MAKE_VERSION(major, minor, patch) ((major) * 1000000u + (minor) * 1000u + (patch))
#define AQS_VERSION_NUMBER AQS_MAKE_VERSION(AQS_VERSION_MAJOR, AQS_VERSION_MINOR, AQS_VERSION_PATCH)

/*
 * Get the release of the library that the program is running with.  This call does not
 * need the module.
 *
 * Return: The result is the library's AQS_VERSION_NUMBER.
 */
unsigned int aqs_get_version(void);

/*
 * A thread id identifies a thread on this machine, in any process or PID namespace.
 * It is never 0.
 */
typedef uint64_t aqs_thread_t;

/*
 * Test whether the result @rc of a lock call means that the caller holds the lock,
 * which is so for 0 and EOWNERDEAD.
 */
#define AQS_HELD(rc) aqs_result_held(rc)

/* Internal: this is a function so that AQS_HELD() evaluates its argument once. */
static inline bool aqs_result_held(int rc)
{
	return rc == 0 || rc == EOWNERDEAD;
}

/* Internal: AQS_TEMPORARY_TIME is a pointer to a temporary struct timespec. */
#ifdef __cplusplus
struct aqs_deadline_storage {
	struct timespec ts;
	struct timespec *get()
	{
		return &ts;
	}
};
#define AQS_TEMPORARY_TIME (aqs_deadline_storage().get())
#else
#define AQS_TEMPORARY_TIME (&(struct timespec){ 0, 0 })
#endif

/*
 * Make a deadline that is @ms milliseconds from now.  The pointer is valid until the
 * end of the full expression.
 */
#define AQS_IN_MS(ms) aqs_deadline_in_ms(AQS_TEMPORARY_TIME, (ms))

/*
 * Set *@deadline to @ms milliseconds from now on CLOCK_MONOTONIC.  A time that is out
 * of range saturates.
 *
 * Return: The result is @deadline.
 */
const struct timespec *aqs_deadline_in_ms(struct timespec *deadline, int64_t ms);

/* A deadline can have these flags. */
#define AQS_END_ON_SIGNAL 0x100u /* Return EINTR after a signal handler has run. */
#define AQS_RESTART	  0x200u /* Exempt handlers that have SA_RESTART from that. */
#define AQS_NO_INTERRUPT  0x400u /* Ignore the interrupt flag, and leave it as it is. */
#define AQS_REALTIME	  0x800u /* The time is on CLOCK_REALTIME, and follows its changes. */

/*
 * Make a deadline from @time and @flags, as aqs_make_deadline() does.  The pointer is
 * valid until the end of the full expression.
 */
#define AQS_DEADLINE(time, flags) aqs_make_deadline(AQS_TEMPORARY_TIME, (time), (flags))

/*
 * Set *@deadline to @time with @flags, for aqs_park() or any _until form.  @time is an
 * absolute time, which is rounded up to a microsecond, or NULL for none.  It may be
 * @deadline itself, and keeps any flags that it already has.  The result can be copied,
 * but its fields are private.  If @time or @flags is invalid, the call that is given
 * the deadline returns EINVAL.
 *
 * With AQS_END_ON_SIGNAL, a call returns EINTR if its thread runs a signal handler
 * while the call is asleep, unless the operation can then complete.  The effect on the
 * object is that of an interrupt, but the interrupt flag is not changed.  Stopping and
 * continuing the thread does not end the wait.  As with a system call, neither does a
 * handler that runs just before the sleep, so a handler that must not be missed should
 * call aqs_interrupt_self().
 *
 * Return: The result is @deadline.
 */
const struct timespec *aqs_make_deadline(struct timespec *deadline, const struct timespec *time,
					 unsigned int flags);

/*
 * Attach the calling thread to the module, and so check that the module is usable.
 * This call is optional, because every thread attaches on first use.
 */
AQS_CHECK int aqs_init(void);

/*
 * Get the flags with which an @object of any type was initialized.
 *
 * Return: The result is 0 or a combination of AQS_FAIR, AQS_NO_REPAIR and AQS_UNDO.
 */
unsigned int aqs_get_flags(const void *object);

/*
 * aqs_open(3): share objects between unrelated processes
 *
 * These calls map a file, make sure that its contents are initialized exactly once,
 * and detect that it was in use when the machine went down.  The file can be on any
 * file system that supports shared mappings and record locks, including tmpfs and
 * hugetlbfs.  The memory of such a file is called a segment.
 *
 * The calls take a lock in the file's header, so they can wait while another thread
 * is inside one of them for the same file, even if that thread is stopped.
 */

/*
 * Map @size bytes of the file at @path, and store their address in *@mem.  If the file
 * does not exist, create it with the permissions @mode, as modified by the umask.
 *
 * The memory of a new file is filled with zeros.  Unless @init is NULL, one opener
 * calls it with the memory and @arg.  No opener gets the memory until @init has
 * returned 0 and the file is on disk.  If @init fails, its caller dies or the power
 * fails, the next opener starts again from zeros.  A creation that returns an error
 * frees all of the file's space except its header.
 *
 * An existing file is opened whoever owns it, even in a sticky directory such as
 * /dev/shm or /tmp, where fs.protected_regular would refuse O_CREAT.  Any user who can
 * create @path first can therefore supply, read and change the memory.  If you do not
 * trust them all, use a directory that they cannot write to.
 *
 * While the memory is mapped, the first byte of the file has an open file description
 * read lock.  A program that locks the file itself must use flock(2), or leave that
 * byte out of its fcntl(2) and lockf(3) write locks.
 *
 * Errors:
 *   EINVAL      @path or @mem is NULL, or @size is 0; or the file is not a regular
 *               file, was not created by aqs_open(), or was created with another
 *               @size.
 *   EOVERFLOW   @size plus the file's header exceeds PTRDIFF_MAX.
 *   EPROTO      The file has a format version that this library does not support.
 *   EUCLEAN     Release 0.1.0 created the file, and its header does not say whether the
 *               creation finished.  The contents are left unchanged.  The manual's
 *               page on recovery says how to keep or discard them.
 *   EAGAIN      A program has a write lock on the first byte of the file.
 *   EDEADLK     The caller is inside an @init or repair function for the same file.
 *   EPERM       The caller is a child that was forked inside @init and returned from
 *               it.  The parent's initialization is not affected.
 *   other       A non-zero result of @init is returned unchanged.  So is an error from
 *               open(2), fstat(2), fstatfs(2), pread(2), ftruncate(2), fcntl(2),
 *               posix_fallocate(3), mmap(2), msync(2), fsync(2) or fdatasync(2),
 *               such as EACCES, ENOENT or ENOSPC.
 */
AQS_CHECK int aqs_open(const char *path, mode_t mode, size_t size,
		       int (*init)(void *mem, void *arg), void *arg, void **mem);

/*
 * These are the options of aqs_open_segment().  Set the fields that are not used to
 * zero.  @mode, @init and @arg are as for aqs_open().
 *
 * @path names the file.  If it is NULL, @fd is a descriptor that is open for reading
 * and writing, either of a segment or of an empty file, such as a new memfd.
 *
 * @size is the size of a new segment, and the least size of an existing one.  If it is
 * 0, the segment must already exist.
 *
 * @max_size is the limit to which the segment can grow, and 0 stands for @size.  It is
 * fixed when the segment is created.  An existing segment must have this limit, unless
 * both sizes are 0.
 */
struct aqs_segment_options {
	const char *path;
	int fd;
	mode_t mode;
	size_t size;
	size_t max_size;
	int (*init)(void *mem, void *arg);
	void *arg;
};

/*
 * Act as aqs_open() does, with @options.  The result counts as an address from
 * aqs_open() for the other calls.  The mapping takes address space for the segment's
 * maximum size, but the file takes space only for its current size.  While a segment
 * that was opened by its path can grow, the library keeps a close-on-exec descriptor.
 *
 * A descriptor in @options remains the caller's, and gets the lock on the first byte.
 * The file therefore counts as in use until that descriptor and its duplicates are
 * closed too.  Keep it open for aqs_grow_segment(), and if the file is on overlayfs.
 *
 * Errors:
 *   EINVAL      @options or @mem is NULL, or the maximum size is not 0 and is less than
 *               the size; or the file is not a regular file, is neither empty nor a
 *               segment, or does not have the sizes that @options asks for.
 *   ENODATA     The size in @options is 0, and the file has not been initialized yet.
 *   EBADF       There is no path, and the descriptor is not open.
 *   EOVERFLOW   A size plus the file's header exceeds PTRDIFF_MAX.
 *   other       The other errors are those of aqs_open().
 */
AQS_CHECK int aqs_open_segment(const struct aqs_segment_options *options, void **mem);

/*
 * Grow the segment at @mem to @size bytes, unless it is already that large.  The new
 * memory is filled with zeros.  It appears at once in every process that has the
 * segment open, and no address changes.  A program must not access the memory beyond
 * the current size, which may raise SIGBUS.
 *
 * The call writes the file to disk.  If its caller dies or the power fails, the segment
 * has either the old size or the new one, and never loses a size that a call reported.
 *
 * Errors:
 *   EINVAL      @mem is not an open address from aqs_open().
 *   EOVERFLOW   @size exceeds the segment's maximum size.
 *   EBADF       The segment's descriptor was closed, and the file can no longer be
 *               opened by its path.
 *   EDEADLK     The caller is inside a repair function for the same file.
 *   other       An error from fcntl(2), posix_fallocate(3), mmap(2), msync(2) or
 *               fdatasync(2), such as ENOSPC, is returned unchanged.
 */
AQS_CHECK int aqs_grow_segment(void *mem, size_t size);

/*
 * Store the current size of the segment at @mem in *@size, and its maximum size in
 * *@max_size.  Either pointer may be NULL.
 *
 * Errors:
 *   EINVAL      @mem is not an open address from aqs_open().
 */
AQS_CHECK int aqs_get_segment_size(void *mem, size_t *size, size_t *max_size);

/*
 * If the file was in use when the machine went down, call @repair with @arg and @mem,
 * which is an address from aqs_open().  Every process should make this call before it
 * uses the memory.
 *
 * A power failure or a kernel crash keeps what msync(2) had written.  Any other page
 * may be older or newer than the rest, including the pages of locks, so a lock call
 * can return 0 although its data is inconsistent.  @repair should check or rebuild all
 * of the memory, and may initialize the objects in it again.
 *
 * One caller runs @repair while the others wait.  Once it has returned 0, it does not
 * run again until the machine next goes down.  If it fails or its caller dies, the
 * next caller runs it.  The need for repair is stored in the file, so it outlasts
 * processes that do not make this call.
 *
 * A file counts as in use from aqs_open() until its last user calls aqs_close().  If
 * that user just exits or is killed, @repair runs after the next boot, even if the
 * shutdown was orderly.  It must therefore accept consistent data.  Without access to
 * /proc, a process cannot identify the boot, and assumes that it is a new one.
 *
 * Errors:
 *   EINVAL      @repair is NULL, or @mem is not an open address from aqs_open().
 *   EDEADLK     The caller is inside @repair for the same file.
 *   EPERM       The caller is a child that was forked inside @repair and returned from
 *               it.
 *   other       A non-zero result of @repair is returned unchanged.
 */
AQS_CHECK int aqs_recover_file(void *mem, int (*repair)(void *mem, void *arg), void *arg);

/*
 * Unmap the memory that aqs_open() returned in @mem.  The file is not removed, and the
 * caller keeps any locks and permits that it holds there.
 *
 * If no other mapping from aqs_open() remains in any process, this call also writes
 * the file to disk and records that it is no longer in use.  To do so it opens the file
 * again.  If that or the write fails, for example because the file was renamed, the
 * result is still 0 and the file still counts as in use.
 *
 * Errors:
 *   EINVAL      @mem is not an address from aqs_open(), or is already closed.
 */
int aqs_close(void *mem);

/*
 * aqs_set_name(3): name an object for aqsctl
 *
 * aqsctl shows an object that has no name by its symbol, or by its file and offset.
 * "aqsctl locks --all" lists an object that has no waiters only if it has a name.
 */

/*
 * Give @name to an object of any type.  A @name of NULL or "" removes the name, which
 * should be done before the object's memory is reused.
 *
 * The name is copied.  It belongs to the calling process, and is inherited across
 * fork.  A shared object needs to be named in only one of the processes that map it.
 *
 * Errors:
 *   EINVAL      @object is NULL.
 *   EOVERFLOW   @name is longer than AQS_MAX_NAME bytes, or the process has already
 *               named AQS_MAX_NAMES objects.
 */
int aqs_set_name(const void *object, const char *name);

/*
 * aqs_get_dead_holder(3): identify the thread that caused EOWNERDEAD
 *
 * The module keeps a log of the threads that died while they held a lock, so that a
 * program can report which one it is recovering from.  The log is shared by the whole
 * machine, keeps the last 1,024 such threads and the last 1,024 recoveries, and does not
 * outlast a reboot.
 */

/*
 * This describes a former holder.  @thread was its aqs_self().  @pid and @tid are in the
 * caller's PID namespace, and may have been reused.  @name is its command name, which
 * after an exec is that of the new program, as is @tid.  @marked is true if the thread
 * did not die, but marked the data inconsistent.
 */
struct aqs_dead_holder {
	aqs_thread_t thread;
	pid_t pid;
	pid_t tid;
	char name[16];
	bool marked;
};

/*
 * Store in *@holder the latest thread that was found dead as the owner of @object, or
 * that marked it inconsistent.  @object is a mutex or a read-write lock for which a call
 * has returned EOWNERDEAD, or a future whose claimant a call has found dead.  Any thread
 * may ask, even after the repair.  Initializing the object does not clear the answer.
 *
 * Errors:
 *   ENODATA     No such thread is known.  Either there was none, or the log no longer
 *               has it, or it is alive in the process from which the caller was forked.
 *   EPERM       The thread had no PID in the caller's PID namespace, or the caller would
 *               not have been allowed to inspect it with aqsctl.
 */
AQS_CHECK int aqs_get_dead_holder(const void *object, struct aqs_dead_holder *holder);

/*
 * aqs_thread(3): park, unpark and interrupt threads
 *
 * Each thread has one permit and one interrupt flag.  Only aqs_park() consumes the
 * permit; no synchronizer uses it.  The interrupt flag ends aqs_park() and the _until
 * forms, and stays set until it is cleared.
 */

/*
 * Get the id of the calling thread.
 *
 * Return: The result is the id, or 0 if the thread cannot attach to the module.
 * aqs_init() then returns the reason.
 */
AQS_HOT aqs_thread_t aqs_self(void);

/*
 * Wait until the calling thread's permit is available, and consume it.  @deadline is
 * an absolute CLOCK_MONOTONIC time, or NULL for none.
 *
 * Errors:
 *   ETIMEDOUT   @deadline passed.
 *   EINTR       The thread was interrupted.  Unlike the _until forms, this call leaves
 *               the interrupt flag set.
 */
AQS_CHECK int aqs_park(const struct timespec *deadline);

/*
 * aqs_unpark() makes the permit of @thread available, and aqs_interrupt() sets its
 * interrupt flag.  Both are async-signal-safe.  Security modules (SELinux, AppArmor
 * and Landlock) control only whether the caller may use /dev/aqs: their rules for
 * signals do not apply.
 *
 * Errors:
 *   ESRCH       @thread is dead, or is not a thread id.
 *   EPERM       The caller's user ids and capabilities would not allow it to send a
 *               signal to @thread, or @thread has no PID in the caller's PID
 *               namespace.
 */
int aqs_unpark(aqs_thread_t thread);
int aqs_interrupt(aqs_thread_t thread);

/*
 * Set the interrupt flag of the calling thread.  This call is async-signal-safe, even
 * before the thread's first use of libaqs.
 */
void aqs_interrupt_self(void);

/*
 * Test the interrupt flag of the calling thread.  aqs_clear_interrupt() also clears
 * it.
 *
 * Return: The result is true if the flag was set.
 */
bool aqs_is_interrupted(void);
bool aqs_clear_interrupt(void);

/*
 * aqs_mutex(3): reentrant mutex
 *
 * A thread can lock a mutex that it already holds, and must unlock it as many times.
 * When a holder dies, the next thread to lock the mutex gets it together with the
 * result EOWNERDEAD, and should repair the data that the mutex protects:
 *
 *	int rc = aqs_mutex_lock(&lock);
 *
 *	if (!AQS_HELD(rc))
 *		return rc;
 *	if (rc == EOWNERDEAD) {
 *		repair();
 *		aqs_mutex_consistent(&lock);
 *	}
 *	update();
 *	return aqs_mutex_unlock(&lock);
 *
 * The child of a fork holds no mutex in shared memory.  In its copy of private memory
 * it holds the mutexes that the forking thread held, and those that other threads held
 * behave as if their holders had died.
 */

/*
 * Initialize @mutex.  @flags is 0 or a combination of AQS_FAIR and AQS_NO_REPAIR.
 *
 * Errors:
 *   EINVAL      @mutex is NULL, or @flags has another bit set.
 */
AQS_CHECK int aqs_mutex_init(aqs_mutex_t *mutex, unsigned int flags);

/*
 * Take the mutex, or add one hold if the caller already has it.
 *
 * Errors:
 *   EOWNERDEAD  The caller now holds @mutex, but an earlier holder died or marked
 *               the data inconsistent, and no thread has called aqs_mutex_consistent()
 *               since.
 *   EOVERFLOW   The caller already has AQS_MAX_HOLDS holds.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_HOT AQS_CHECK int aqs_mutex_lock(aqs_mutex_t *mutex) AQS_LOCKS(mutex);
AQS_HOT AQS_CHECK int aqs_mutex_trylock(aqs_mutex_t *mutex) AQS_LOCKS(mutex);
AQS_CHECK int aqs_mutex_lock_until(aqs_mutex_t *mutex, const struct timespec *deadline)
	AQS_LOCKS(mutex);

/*
 * Release one hold.  The mutex becomes free when the last hold is released.
 *
 * Errors:
 *   EPERM       The caller does not hold @mutex.
 */
AQS_HOT int aqs_mutex_unlock(aqs_mutex_t *mutex) AQS_RELEASES(mutex);

/*
 * Declare that the protected data is consistent, so that lock calls no longer return
 * EOWNERDEAD.  The call also succeeds if no holder has died.
 *
 * Errors:
 *   EPERM       The caller does not hold @mutex.
 */
int aqs_mutex_consistent(aqs_mutex_t *mutex) AQS_REQUIRES(mutex);

/*
 * Declare that the protected data is inconsistent, for example because an exception or
 * a panic has cut an update short.  The caller keeps its holds.  For other threads the
 * effect is that of the caller's death: lock calls return EOWNERDEAD until
 * aqs_mutex_consistent() is called, unless @mutex has AQS_NO_REPAIR, and the current
 * condition waits end.
 *
 * Errors:
 *   EPERM       The caller does not hold @mutex.
 */
int aqs_mutex_mark_inconsistent(aqs_mutex_t *mutex) AQS_REQUIRES(mutex);

/*
 * Get the calling thread's hold count.
 *
 * Return: The result is the number of holds, or 0 if the caller does not hold @mutex.
 */
unsigned int aqs_mutex_holds(aqs_mutex_t *mutex);

/*
 * Get the owner of the mutex.
 *
 * Return: The result is the id of the thread that holds @mutex or died holding it, or
 * 0 if @mutex is free.
 */
aqs_thread_t aqs_mutex_owner(const aqs_mutex_t *mutex);

/*
 * Store in *@count the number of threads that are queued for @mutex in the module.
 * The number includes stopped threads, but not those that are still spinning.
 */
int aqs_mutex_waiters(aqs_mutex_t *mutex, unsigned int *count);

/*
 * Store in *@found whether @thread is one of those that aqs_mutex_waiters() counts.
 *
 * Errors:
 *   EINVAL      @thread is 0.
 */
int aqs_mutex_has_waiter(aqs_mutex_t *mutex, aqs_thread_t thread, bool *found);

/*
 * aqs_cond(3): condition variable
 *
 * A condition variable works with a mutex, a write lock or a user-defined
 * synchronizer.  A signal is never lost to a waiter that times out, is interrupted or
 * dies: it goes to the next waiter instead.
 */

/*
 * Release all of the caller's holds of @mutex, wait for a signal on @cond, and restore
 * the holds.  The caller holds @mutex again after the results 0, EOWNERDEAD, ETIMEDOUT
 * and EINTR, so the call can return later than @deadline.
 *
 * aqs_cond_wait_realtime() is an _until form whose @deadline is on CLOCK_REALTIME, and
 * follows changes to that clock.
 *
 * The death of a holder of @mutex also ends the wait, because that thread may have
 * been about to signal.  The result is then EOWNERDEAD, or 0 if @mutex has
 * AQS_NO_REPAIR.  There are no other spurious wake-ups.
 *
 * Errors:
 *   EPERM       The caller does not hold @mutex.
 *   EOWNERDEAD  A holder of @mutex died, and the data may need repair.  This result
 *               takes precedence over ETIMEDOUT and EINTR, and leaves the interrupt
 *               flag as it is.
 *   ETIMEDOUT   The _until forms only: @deadline passed before a signal.
 *   EINTR       The _until forms only: the thread was interrupted before a signal.
 */
AQS_CHECK int aqs_cond_wait(aqs_cond_t *cond, aqs_mutex_t *mutex) AQS_REQUIRES(mutex);
AQS_CHECK int aqs_cond_wait_until(aqs_cond_t *cond, aqs_mutex_t *mutex,
				  const struct timespec *deadline) AQS_REQUIRES(mutex);
AQS_CHECK int aqs_cond_wait_realtime(aqs_cond_t *cond, aqs_mutex_t *mutex,
				     const struct timespec *deadline) AQS_REQUIRES(mutex);

/*
 * aqs_cond_signal() moves the thread that has waited longest to the wait queue of its
 * lock, and aqs_cond_broadcast() moves all waiting threads.  The caller need not hold
 * that lock.  After a broadcast, the threads acquire a lock without AQS_FAIR in an
 * unspecified order.
 */
AQS_HOT int aqs_cond_signal(aqs_cond_t *cond);
AQS_HOT int aqs_cond_broadcast(aqs_cond_t *cond);

/* Store in *@count the number of threads that wait for a signal on @cond. */
int aqs_cond_waiters(aqs_cond_t *cond, unsigned int *count);

/*
 * Store in *@found whether @thread is one of those that aqs_cond_waiters() counts.
 *
 * Errors:
 *   EINVAL      @thread is 0.
 */
int aqs_cond_has_waiter(aqs_cond_t *cond, aqs_thread_t thread, bool *found);

/*
 * aqs_rwlock(3): reentrant read-write lock
 *
 * Any number of readers, or one writer, can hold the lock, and neither kind starves.
 * A writer can also take read holds, and downgrades to a reader by then releasing its
 * write holds.  A reader cannot upgrade to a writer.
 *
 * When a reader dies, its holds are released and no error is reported.  When a writer
 * dies, later lock calls return EOWNERDEAD, as for aqs_mutex(3).
 */

/*
 * Initialize @lock.  @flags is 0 or a combination of AQS_FAIR and AQS_NO_REPAIR.
 *
 * Errors:
 *   EINVAL      @lock is NULL, or @flags has another bit set.
 */
AQS_CHECK int aqs_rwlock_init(aqs_rwlock_t *lock, unsigned int flags);

/*
 * Take a read hold.  A thread that already holds @lock for reading or writing never
 * waits.
 *
 * Errors:
 *   EOWNERDEAD  The caller now has the read hold, but a writer died and no thread has
 *               called aqs_rwlock_consistent() since.
 *   EOVERFLOW   The caller already has AQS_MAX_HOLDS read holds of @lock, or holds
 *               AQS_MAX_READ_LOCKS other locks for reading.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_HOT AQS_CHECK int aqs_rwlock_rdlock(aqs_rwlock_t *lock) AQS_LOCKS_SHARED(lock);
AQS_HOT AQS_CHECK int aqs_rwlock_tryrdlock(aqs_rwlock_t *lock) AQS_LOCKS_SHARED(lock);
AQS_CHECK int aqs_rwlock_rdlock_until(aqs_rwlock_t *lock, const struct timespec *deadline)
	AQS_LOCKS_SHARED(lock);

/*
 * Take a read hold, and make sure that the data is consistent.  If a writer has died,
 * first take the write lock, call @repair with @arg and, if it returns 0, declare the
 * data consistent.
 *
 * Errors:
 *   EDEADLK     The data needs repair, but the caller already holds @lock for reading
 *               only.
 *   EOVERFLOW   The caller already has AQS_MAX_HOLDS read holds of @lock, or holds
 *               AQS_MAX_READ_LOCKS other locks for reading.
 *   other       A non-zero result of @repair is returned unchanged.  The caller then
 *               has no new hold, and the data still needs repair.
 */
AQS_CHECK int aqs_rwlock_rdlock_repair(aqs_rwlock_t *lock, int (*repair)(void *arg), void *arg)
	AQS_LOCKS_SHARED(lock);

/*
 * Take the write lock, or add one write hold if the caller already has it.
 *
 * Errors:
 *   EOWNERDEAD  The caller now has the write hold, but an earlier writer died and no
 *               thread has called aqs_rwlock_consistent() since.
 *   EDEADLK     The caller holds @lock for reading only.
 *   EOVERFLOW   The caller already has AQS_MAX_HOLDS write holds.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_HOT AQS_CHECK int aqs_rwlock_wrlock(aqs_rwlock_t *lock) AQS_LOCKS(lock);
AQS_HOT AQS_CHECK int aqs_rwlock_trywrlock(aqs_rwlock_t *lock) AQS_LOCKS(lock);
AQS_CHECK int aqs_rwlock_wrlock_until(aqs_rwlock_t *lock, const struct timespec *deadline)
	AQS_LOCKS(lock);

/*
 * Release one read hold or one write hold.
 *
 * Errors:
 *   EPERM       The caller has no hold of that kind.
 */
AQS_HOT int aqs_rwlock_rdunlock(aqs_rwlock_t *lock) AQS_RELEASES_SHARED(lock);
AQS_HOT int aqs_rwlock_wrunlock(aqs_rwlock_t *lock) AQS_RELEASES(lock);

/*
 * Declare that the protected data is consistent, so that lock calls no longer return
 * EOWNERDEAD.
 *
 * Errors:
 *   EPERM       The caller does not hold @lock for writing.
 */
int aqs_rwlock_consistent(aqs_rwlock_t *lock) AQS_REQUIRES(lock);

/*
 * Declare that the protected data is inconsistent, as aqs_mutex_mark_inconsistent()
 * does.  Both readers and writers then get EOWNERDEAD.
 *
 * Errors:
 *   EPERM       The caller does not hold @lock for writing.
 */
int aqs_rwlock_mark_inconsistent(aqs_rwlock_t *lock) AQS_REQUIRES(lock);

/*
 * Wait on @cond as aqs_cond_wait() does, with the write lock as the mutex.  The
 * caller's read holds of @lock are released and restored too.
 *
 * Errors:
 *   EPERM       The caller does not hold @lock for writing.
 *   EOWNERDEAD  A writer died, and the data may need repair.  This result takes
 *               precedence over ETIMEDOUT and EINTR.
 *   ETIMEDOUT   The _until form only: @deadline passed before a signal.
 *   EINTR       The _until form only: the thread was interrupted before a signal.
 */
AQS_CHECK int aqs_rwlock_cond_wait(aqs_cond_t *cond, aqs_rwlock_t *lock) AQS_REQUIRES(lock);
AQS_CHECK int aqs_rwlock_cond_wait_until(aqs_cond_t *cond, aqs_rwlock_t *lock,
					 const struct timespec *deadline) AQS_REQUIRES(lock);

/*
 * Get the calling thread's read hold count or write hold count.
 *
 * Return: The result is the number of holds of that kind, which can be 0.
 */
unsigned int aqs_rwlock_read_holds(aqs_rwlock_t *lock);
unsigned int aqs_rwlock_write_holds(aqs_rwlock_t *lock);

/*
 * Get the owner of the write lock.
 *
 * Return: The result is the id of the thread that holds @lock for writing or died
 * holding it, or 0 if there is none.
 */
aqs_thread_t aqs_rwlock_get_owner(const aqs_rwlock_t *lock);

/*
 * Store in *@count the number of live threads that hold @lock for reading.  Each counts
 * once, however many holds it has.  A thread that is just taking or releasing a hold may
 * be counted.
 */
int aqs_rwlock_count_readers(aqs_rwlock_t *lock, unsigned int *count);

/* Store in *@count the number of readers and writers that are queued for @lock. */
int aqs_rwlock_waiters(aqs_rwlock_t *lock, unsigned int *count);

/*
 * Store in *@found whether @thread is one of those that aqs_rwlock_waiters() counts.
 *
 * Errors:
 *   EINVAL      @thread is 0.
 */
int aqs_rwlock_has_waiter(aqs_rwlock_t *lock, aqs_thread_t thread, bool *found);

/*
 * aqs_sem(3): counting semaphore
 *
 * Queued requests are served in order, so a large request is not overtaken by smaller
 * ones that queued later.
 *
 * By default permits have no owner: any thread can release them, and those that a dead
 * thread had acquired are lost.  With AQS_UNDO, permits belong to the process that
 * acquired them, and return to the semaphore when that process dies.
 */

/*
 * Initialize @sem with a count of @permits, which may be negative.  @flags is 0 or a
 * combination of AQS_FAIR and AQS_UNDO.
 *
 * Errors:
 *   EINVAL      @sem is NULL, or @flags has another bit set.
 */
AQS_CHECK int aqs_sem_init(aqs_sem_t *sem, int32_t permits, unsigned int flags);

/*
 * Acquire @n permits atomically: either all of them or none.
 *
 * Errors:
 *   EINVAL      @n is negative.
 *   EDEADLK     AQS_UNDO only: fewer than @n permits exist, including those that are
 *               held.
 *   EOVERFLOW   AQS_UNDO only: the process already holds permits of AQS_MAX_UNDO_SEMS
 *               other semaphores.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_HOT AQS_CHECK int aqs_sem_acquire(aqs_sem_t *sem, int32_t n);
AQS_HOT AQS_CHECK int aqs_sem_tryacquire(aqs_sem_t *sem, int32_t n);
AQS_CHECK int aqs_sem_acquire_until(aqs_sem_t *sem, int32_t n, const struct timespec *deadline);

/*
 * Release @n permits.
 *
 * Errors:
 *   EINVAL      @n is negative.
 *   EOVERFLOW   The count would exceed INT32_MAX.
 *   EPERM       AQS_UNDO only: the process holds fewer than @n permits.
 */
AQS_HOT int aqs_sem_release(aqs_sem_t *sem, int32_t n);

/*
 * Add @delta permits, or remove permits if @delta is negative, without waiting.  The
 * count can become negative.  The caller's death does not undo the change, even with
 * AQS_UNDO.
 *
 * Errors:
 *   EOVERFLOW   The count would not fit in an int32_t.
 */
int aqs_sem_adjust(aqs_sem_t *sem, int32_t delta);

/*
 * Acquire all available permits or, if the count is negative, raise it to zero.  Store
 * the previous count in *@n.
 *
 * Errors:
 *   EOVERFLOW   AQS_UNDO only: the process already holds permits of AQS_MAX_UNDO_SEMS
 *               other semaphores.
 */
AQS_CHECK int aqs_sem_drain(aqs_sem_t *sem, int32_t *n);

/* Store in *@n the number of available permits, which can be negative. */
int aqs_sem_available(aqs_sem_t *sem, int32_t *n);

/* Store in *@count the number of threads that are queued for @sem. */
int aqs_sem_waiters(aqs_sem_t *sem, unsigned int *count);

/*
 * Store in *@found whether @thread is one of those that aqs_sem_waiters() counts.
 *
 * Errors:
 *   EINVAL      @thread is 0.
 */
int aqs_sem_has_waiter(aqs_sem_t *sem, aqs_thread_t thread, bool *found);

/*
 * Open a descriptor that polls as readable while aqs_sem_tryacquire() for @n permits
 * would not return EBUSY, and store it in *@fd.  Polling acquires nothing.
 *
 * The descriptor is close-on-exec and does not support read(2).  It works in any
 * process that maps the object at the same address, and reports POLLERR in others.
 * Close it before the object is freed.
 *
 * If several epoll instances poll one descriptor with EPOLLEXCLUSIVE, each permit or
 * queue item wakes one of them.  An event that lets all of them proceed, such as the
 * opening of a latch, wakes them all.
 *
 * Errors:
 *   EINVAL      @n is negative.
 *   EMFILE      The process has no free descriptor.
 *   ENFILE      The system has too many open files.
 */
AQS_CHECK int aqs_sem_pollfd(aqs_sem_t *sem, int32_t n, int *fd);

/*
 * aqs_latch(3): count-down latch
 *
 * A latch opens when its count reaches zero, and then stays open.  Until then it can
 * be broken, by aqs_latch_break() or by the death of a member, and then stays broken.
 */

/*
 * Initialize @latch with @count.
 *
 * Errors:
 *   EINVAL      @latch is NULL, or @count is negative.
 */
AQS_CHECK int aqs_latch_init(aqs_latch_t *latch, int32_t count);

/*
 * Wait until the count is zero.
 *
 * Errors:
 *   EPIPE       The latch is broken.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_CHECK int aqs_latch_wait(aqs_latch_t *latch);
AQS_CHECK int aqs_latch_trywait(aqs_latch_t *latch);
AQS_CHECK int aqs_latch_wait_until(aqs_latch_t *latch, const struct timespec *deadline);

/*
 * Decrement the count unless it is zero.  If the caller is a member, its membership
 * ends.
 *
 * Errors:
 *   EPIPE       The latch is broken.
 */
int aqs_latch_count_down(aqs_latch_t *latch);

/*
 * Make the calling thread a member of @latch.  The latch breaks if a member dies
 * before it has called aqs_latch_count_down().  All memberships end when the latch
 * opens or breaks, and the call has no effect on an open latch.
 *
 * Errors:
 *   EALREADY    The caller is already a member.
 *   EPIPE       The latch is broken.
 *   EOVERFLOW   The caller is already a member of 4,096 latches, barriers and queues.
 */
AQS_CHECK int aqs_latch_join(aqs_latch_t *latch);

/*
 * Break the latch, so that all current and later waits return EPIPE.  The call has no
 * effect on an open latch.
 */
int aqs_latch_break(aqs_latch_t *latch);

/*
 * Get the count of the latch.
 *
 * Return: The result is the number of count-downs that are still needed.
 */
int32_t aqs_latch_count(const aqs_latch_t *latch);

/* Store in *@count the number of threads that are queued for @latch. */
int aqs_latch_waiters(aqs_latch_t *latch, unsigned int *count);

/*
 * Open a descriptor that polls as readable once the latch is open or broken, and store
 * it in *@fd.  See aqs_sem_pollfd() for its properties.
 *
 * Errors:
 *   EMFILE      The process has no free descriptor.
 *   ENFILE      The system has too many open files.
 */
AQS_CHECK int aqs_latch_pollfd(aqs_latch_t *latch, int *fd);

/*
 * aqs_barrier(3): cyclic barrier
 *
 * A fixed number of threads, the parties, wait until all of them have arrived.  The
 * barrier then trips: it releases them and starts the next round.
 *
 * A barrier breaks when a waiting party times out, is interrupted or dies, and when a
 * member dies.  All current and later waits then return EPIPE, until
 * aqs_barrier_mend() or aqs_barrier_reset() is called.  A wait that siglongjmp() has left
 * counts as a dead party once its thread waits at any barrier again.
 *
 * Every wait counts as an acquisition, so free a barrier only after all of its parties
 * have returned.
 */

/*
 * Initialize @barrier for @parties threads.
 *
 * Errors:
 *   EINVAL      @barrier is NULL, or @parties is less than 1.
 */
AQS_CHECK int aqs_barrier_init(aqs_barrier_t *barrier, int32_t parties);

/*
 * Wait until all parties have arrived.  Unless @index is NULL, store the caller's
 * arrival index in it: the number of parties minus 1 for the first to arrive, down to
 * 0 for the last.
 *
 * Errors:
 *   EPIPE       The barrier is broken.
 *   EINVAL      @barrier is filled with zeros and has not been initialized.
 *   EDEADLK     The call was made from an action of this barrier.
 *   ETIMEDOUT   The _until form only: @deadline passed, which breaks the barrier.
 *   EINTR       The _until form only: the thread was interrupted, which breaks the
 *               barrier.
 */
AQS_CHECK int aqs_barrier_wait(aqs_barrier_t *barrier, int32_t *index);
AQS_CHECK int aqs_barrier_wait_until(aqs_barrier_t *barrier, int32_t *index,
				     const struct timespec *deadline);

/*
 * Wait as aqs_barrier_wait() does.  If the caller is the last to arrive, it calls
 * @action with @arg before any party is released.  The deadlines and interrupts of the
 * other parties still apply while @action runs.  If one of them breaks the barrier,
 * the caller gets EPIPE although @action has run.  So does a child that @action forks.
 * If @action throws an exception or its thread is cancelled, the barrier breaks.
 *
 * Errors:
 *   EPIPE       The barrier is broken.
 *   EINVAL      @barrier is filled with zeros and has not been initialized.
 *   EDEADLK     The call was made from an action of this barrier.
 *   ETIMEDOUT   The _until form only: @deadline passed, which breaks the barrier.
 *   EINTR       The _until form only: the thread was interrupted, which breaks the
 *               barrier.
 *   other       A non-zero result of @action breaks the barrier, and is returned
 *               unchanged.
 */
AQS_CHECK int aqs_barrier_wait_action(aqs_barrier_t *barrier, int32_t *index,
				      int (*action)(void *arg), void *arg);
AQS_CHECK int aqs_barrier_wait_action_until(aqs_barrier_t *barrier, int32_t *index,
					    int (*action)(void *arg), void *arg,
					    const struct timespec *deadline);

/*
 * Break the barrier, so that the parties that are waiting get EPIPE.
 * aqs_barrier_reset() then removes dead members and makes the barrier usable again.
 *
 * Errors:
 *   EDEADLK     The call was made from an action of this barrier.
 */
int aqs_barrier_break(aqs_barrier_t *barrier);
int aqs_barrier_reset(aqs_barrier_t *barrier);

/*
 * Reset the barrier if it is broken, and otherwise do nothing.  After EPIPE, every
 * surviving party and every replacement can therefore call this and wait again, in any
 * order, without disturbing the parties that already wait.
 *
 * Errors:
 *   EDEADLK     The call was made from an action of this barrier.
 */
int aqs_barrier_mend(aqs_barrier_t *barrier);

/*
 * Make the calling thread a member of @barrier.  The death of a member breaks the
 * barrier even if that thread is not waiting.  The number of parties does not change.
 *
 * Errors:
 *   EALREADY    The caller is already a member.
 *   EOVERFLOW   The caller is already a member of 4,096 latches, barriers and queues.
 */
AQS_CHECK int aqs_barrier_join(aqs_barrier_t *barrier);

/*
 * End the calling thread's membership of @barrier.
 *
 * Errors:
 *   EPERM       The caller is not a member.
 */
int aqs_barrier_leave(aqs_barrier_t *barrier);

/*
 * Check that the barrier is not broken.
 *
 * Errors:
 *   EPIPE       The barrier is broken.
 *   EDEADLK     The call was made from an action of this barrier.
 */
int aqs_barrier_status(aqs_barrier_t *barrier);

/*
 * Get the number of the current round.
 *
 * Return: The result is the number of completed rounds, modulo 2^32.
 */
uint32_t aqs_barrier_round(const aqs_barrier_t *barrier);

/*
 * Get the number of parties of the barrier.
 *
 * Return: The result is the number that @barrier was initialized with.
 */
int32_t aqs_barrier_get_parties(const aqs_barrier_t *barrier);

/*
 * Store in *@count the number of parties that wait in the current round, other than those
 * that are still spinning.
 */
int aqs_barrier_waiters(aqs_barrier_t *barrier, unsigned int *count);

/*
 * aqs_future(3): result of a task
 *
 * One thread, the claimant, claims a future and produces its 64-bit result.  Any
 * number of threads wait for that result.  A future is done once it has been
 * completed, has failed or has been cancelled.
 */

/*
 * Make the calling thread the claimant.  If an earlier claimant has died, the caller
 * replaces it.
 *
 * Errors:
 *   EBUSY       A live thread, which may be the caller, already has the claim.
 *   EALREADY    The future is done.
 */
AQS_CHECK int aqs_future_claim(aqs_future_t *future);

/*
 * aqs_future_complete() makes the future done with the result @value, and
 * aqs_future_fail() with the task's @error.  If no live thread has the claim, the call
 * claims the future first.
 *
 * Errors:
 *   EPERM       Another live thread has the claim.
 *   EALREADY    The future had already been completed, or had failed.
 *   ECANCELED   The future has been cancelled.
 */
int aqs_future_complete(aqs_future_t *future, uint64_t value);
int aqs_future_fail(aqs_future_t *future, uint64_t error);

/*
 * Claim the future and call @task with @arg.  If @task returns 0, complete the future
 * with the value that @task stored.  Otherwise make the future fail with the result of
 * @task as its error; the call itself still returns 0.  If @task throws an exception,
 * the future fails with the error ENOTRECOVERABLE.  If it ends its thread, the claimant
 * is dead.
 *
 * If aqs_future_cancel() interrupts the task, the interrupt flag is cleared before the
 * call returns, unless it was already set when the call began.
 *
 * Errors:
 *   EBUSY       A live thread, which may be the caller, already has the claim.
 *   EALREADY    The future was already done, or @task itself made it done.
 *   ECANCELED   The future was cancelled while @task ran.
 */
AQS_CHECK int aqs_future_run(aqs_future_t *future, int (*task)(void *arg, uint64_t *value),
			     void *arg);

/*
 * Make the future done, with the result ECANCELED.  If @interrupt is true, also
 * interrupt the claimant, provided that aqs_interrupt() permits it.  A claimant of
 * another user, or outside the caller's PID namespace, may therefore run on until its
 * completion returns ECANCELED.
 *
 * Errors:
 *   EALREADY    The future was already done.
 */
int aqs_future_cancel(aqs_future_t *future, bool interrupt);

/*
 * Return a future that is done to its initial state.  All of its waiters must have
 * returned, and only one thread at a time may reset it.
 *
 * Errors:
 *   EBUSY       The future is not done, or it was cancelled and its claimant is still
 *               running the task.
 */
int aqs_future_reset(aqs_future_t *future);

/*
 * Wait until the future is done, and store its result in *@value unless @value is
 * NULL.  If the future is already done, the call reports neither a timeout nor an
 * interrupt.
 *
 * Errors:
 *   EREMOTE     The task failed, and *@value is its error.
 *   ECANCELED   The future was cancelled.
 *   EPIPE       The claimant is dead and has not been replaced; or the future was
 *               claimed again after a death, or was reset, during the wait.
 *   EDEADLK     The caller is the claimant.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_CHECK int aqs_future_get(aqs_future_t *future, uint64_t *value);
AQS_CHECK int aqs_future_tryget(aqs_future_t *future, uint64_t *value);
AQS_CHECK int aqs_future_get_until(aqs_future_t *future, uint64_t *value,
				   const struct timespec *deadline);

/* Store in *@count the number of threads that are queued for @future. */
int aqs_future_waiters(aqs_future_t *future, unsigned int *count);

/*
 * Open a descriptor that polls as readable while the future is done or its claimant is
 * dead, and store it in *@fd.  See aqs_sem_pollfd() for its properties.
 *
 * Errors:
 *   EMFILE      The process has no free descriptor.
 *   ENFILE      The system has too many open files.
 */
AQS_CHECK int aqs_future_pollfd(aqs_future_t *future, int *fd);

/*
 * aqs_queue(3): bounded blocking queue
 *
 * A queue holds copies of items of one fixed size, in first-in, first-out order.  If a
 * thread dies during a put or a take, the operation has happened either completely or
 * not at all, and the queue remains usable.  An item that a consumer had already taken
 * is lost with that consumer; aqs_mq(3) delivers it again instead.
 *
 * Both puts and takes count as acquiring a queue, so it may be freed only after all of
 * them have returned, or after its only consumer has received EPIPE.
 */

/*
 * Compute the size of a queue for @capacity items of @item_size bytes.
 *
 * Return: The result is the size in bytes.  It is 0 if an argument is 0 or greater
 * than 2^30, or if the size does not fit in a size_t.
 */
size_t aqs_queue_bytes(size_t capacity, size_t item_size);

/*
 * Initialize @queue, which points to aqs_queue_bytes() bytes that are aligned to 8
 * bytes.  @flags is 0 or AQS_FAIR.
 *
 * Errors:
 *   EINVAL      @queue is NULL, aqs_queue_bytes() returns 0 for @capacity and
 *               @item_size, or @flags has another bit set.
 */
AQS_CHECK int aqs_queue_init(aqs_queue_t *queue, size_t capacity, size_t item_size,
			     unsigned int flags);

/*
 * Wait until the queue has a free slot, and copy *@item into it.
 *
 * Errors:
 *   EPIPE       The queue is closed.
 *   EINVAL      @queue is filled with zeros and has not been initialized.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_HOT AQS_CHECK int aqs_queue_put(aqs_queue_t *queue, const void *item);
AQS_HOT AQS_CHECK int aqs_queue_tryput(aqs_queue_t *queue, const void *item);
AQS_CHECK int aqs_queue_put_until(aqs_queue_t *queue, const void *item,
				  const struct timespec *deadline);

/*
 * Wait until the queue has an item, then remove the oldest one and copy it to *@item.
 *
 * Errors:
 *   EPIPE       The queue is closed and empty.
 *   EINVAL      @queue is filled with zeros and has not been initialized.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_HOT AQS_CHECK int aqs_queue_take(aqs_queue_t *queue, void *item);
AQS_HOT AQS_CHECK int aqs_queue_trytake(aqs_queue_t *queue, void *item);
AQS_CHECK int aqs_queue_take_until(aqs_queue_t *queue, void *item, const struct timespec *deadline);

/*
 * Wait until the queue has a free slot, then atomically put as many of the @n @items
 * as fit.  Unless @moved is NULL, store the number of items put in it, which is 0
 * after an error.  If @n is 0, the call does not wait.
 *
 * Errors:
 *   EPIPE       The queue is closed.
 *   EINVAL      @queue is filled with zeros and has not been initialized.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_CHECK int aqs_queue_put_many(aqs_queue_t *queue, const void *items, size_t n, size_t *moved);
AQS_CHECK int aqs_queue_tryput_many(aqs_queue_t *queue, const void *items, size_t n, size_t *moved);
AQS_CHECK int aqs_queue_put_many_until(aqs_queue_t *queue, const void *items, size_t n,
				       size_t *moved, const struct timespec *deadline);

/*
 * Wait until the queue has an item, then atomically take up to @n of them into @items.
 * Unless @moved is NULL, store the number of items taken in it, which is 0 after an
 * error.  If @n is 0, the call does not wait.
 *
 * Errors:
 *   EPIPE       The queue is closed and empty.
 *   EINVAL      @queue is filled with zeros and has not been initialized.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_CHECK int aqs_queue_take_many(aqs_queue_t *queue, void *items, size_t n, size_t *moved);
AQS_CHECK int aqs_queue_trytake_many(aqs_queue_t *queue, void *items, size_t n, size_t *moved);
AQS_CHECK int aqs_queue_take_many_until(aqs_queue_t *queue, void *items, size_t n, size_t *moved,
					const struct timespec *deadline);

/*
 * Close the queue, so that all current and later puts return EPIPE.  Consumers can
 * still take the items that are in it.  The registered producers no longer need to
 * leave, and their later deaths do not count as crashes.
 */
int aqs_queue_close(aqs_queue_t *queue);

/*
 * Register the calling thread as a producer.  The queue closes when its last
 * registered producer leaves or dies, so all producers should join before any of them
 * leaves.  While a queue has registered producers, each put by another thread makes a
 * system call to test whether they are alive.
 *
 * Errors:
 *   EALREADY    The caller is already a registered producer.
 *   EPIPE       The queue is closed.
 *   EOVERFLOW   The caller is already a member of 4,096 latches, barriers and queues.
 */
AQS_CHECK int aqs_queue_join(aqs_queue_t *queue);

/*
 * Unregister the calling thread as a producer, and close the queue if no live producer
 * remains.
 *
 * Errors:
 *   EPERM       The caller has not joined, or has already left.  A closed
 *               queue also forgets a producer that has 2,048 other memberships, counting
 *               the current ones and all that began later.
 */
int aqs_queue_leave(aqs_queue_t *queue);

/*
 * Store in *@count the number of registered producers that died without leaving
 * while the queue was open.  A count of 0 after EPIPE means that the queue ended
 * normally.
 */
int aqs_queue_crashes(aqs_queue_t *queue, unsigned int *count);

/*
 * Get the length of the queue, which other threads can change at any time.
 *
 * Return: The result is the number of items that the queue had at some instant during
 * the call.
 */
size_t aqs_queue_size(const aqs_queue_t *queue);

/*
 * Get a dimension of the queue.
 *
 * Return: The results are the number of slots, the number of slots that were free at
 * some instant during the call, and the size of an item in bytes.
 */
size_t aqs_queue_get_capacity(const aqs_queue_t *queue);
size_t aqs_queue_get_remaining_capacity(const aqs_queue_t *queue);
size_t aqs_queue_get_item_size(const aqs_queue_t *queue);

/*
 * Act as aqs_queue_trytake() does, but leave the item in the queue.
 *
 * Errors:
 *   EPIPE       The queue is closed and empty.
 *   EINVAL      @queue is filled with zeros and has not been initialized.
 *   EBUSY       The queue is empty, or the holder of its internal lock cannot run.
 */
AQS_CHECK int aqs_queue_peek(aqs_queue_t *queue, void *item);

/* Store in *@count the number of producers and consumers that wait for @queue. */
int aqs_queue_waiters(aqs_queue_t *queue, unsigned int *count);

/* These values select an end of a queue for aqs_queue_pollfd() and aqs_mq_pollfd(). */
enum aqs_queue_end {
	AQS_QUEUE_TAKE,
	AQS_QUEUE_PUT
};

/*
 * Open a descriptor that polls as readable while the try form at @end of the queue
 * would not return EBUSY, and store it in *@fd.  See aqs_sem_pollfd() for its
 * properties.
 *
 * Errors:
 *   EINVAL      @end is neither AQS_QUEUE_TAKE nor AQS_QUEUE_PUT.
 *   EMFILE      The process has no free descriptor.
 *   ENFILE      The system has too many open files.
 */
AQS_CHECK int aqs_queue_pollfd(aqs_queue_t *queue, enum aqs_queue_end end, int *fd);

/*
 * aqs_mq(3): message queue with acknowledgement and redelivery
 *
 * A message queue has a fixed number of slots, each of which holds one message of any
 * length up to a limit.  Messages are received in the order in which they were sent.  A
 * consumer reads a message in its slot, and holds it until it acknowledges or requeues
 * it.  If the consumer dies first, the message is delivered again:
 *
 *	struct aqs_message message;
 *
 *	while (!aqs_mq_receive(mq, &message)) {
 *		if (message.delivery_count > 3)
 *			set_aside(message.data, message.size);
 *		else
 *			process(message.data, message.size);
 *		aqs_mq_ack(mq, &message);
 *	}
 *
 * Each message is acknowledged exactly once, but a consumer that dies may already have
 * processed it.  If a producer dies, its message has been sent either completely or not
 * at all, and a slot that it had reserved becomes free.  Producers and consumers do not
 * register, and no death closes the queue, so any of them can be replaced at any time.
 *
 * A held message or a reserved slot belongs to the thread that got it, and delays no
 * other.  A thread can hold any number of them, and give them up in any order and through
 * any mapping of the queue.  As with a mutex, the child of a fork holds none in shared
 * memory.  The queue may be freed once all calls on it have returned.
 */

/* These are the limits of a message queue. */
#define AQS_MAX_MESSAGES     1048576	/* slots in one queue */
#define AQS_MAX_MESSAGE_SIZE 1073741824 /* bytes in one message */

/*
 * This describes a held message or a reserved slot, and may be copied.  @data points to
 * @size bytes in the queue, and is valid until the hold ends.  Its offset from the queue
 * is a multiple of 64 bytes.  @delivery_count is 1 when a message is first received, and
 * counts each later delivery up to UINT32_MAX.  @token identifies the hold to libaqs.
 */
struct aqs_message {
	void *data;
	size_t size;
	uint32_t delivery_count;
	uint32_t token;
};

/*
 * Compute the size of a queue for @capacity messages of up to @max_size bytes each.
 *
 * Return: The result is the size in bytes.  It is 0 if an argument is 0, if @capacity
 * exceeds AQS_MAX_MESSAGES, if @max_size exceeds AQS_MAX_MESSAGE_SIZE, or if the size
 * does not fit in a size_t.
 */
size_t aqs_mq_bytes(size_t capacity, size_t max_size);

/*
 * Initialize @mq, which points to aqs_mq_bytes() bytes that are aligned to 8 bytes.  An
 * alignment of 64 bytes is faster.  @flags is 0 or AQS_FAIR.  The call does not write to
 * the slots, so a large @max_size need not use memory until long messages are sent.
 *
 * Errors:
 *   EINVAL      @mq is NULL, aqs_mq_bytes() returns 0 for @capacity and @max_size, or
 *               @flags has another bit set.
 */
AQS_CHECK int aqs_mq_init(aqs_mq_t *mq, size_t capacity, size_t max_size, unsigned int flags);

/*
 * Wait until the queue has a free slot, and send a copy of the @size bytes at @data.
 * @size may be 0.  Producers make these copies one at a time, under an internal lock, so
 * aqs_mq_reserve() is better for very long messages.
 *
 * Errors:
 *   EMSGSIZE    @size exceeds the queue's @max_size.  The call changes nothing.
 *   EPIPE       The queue is closed.
 *   EINVAL      @mq is filled with zeros and has not been initialized.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_HOT AQS_CHECK int aqs_mq_send(aqs_mq_t *mq, const void *data, size_t size);
AQS_HOT AQS_CHECK int aqs_mq_trysend(aqs_mq_t *mq, const void *data, size_t size);
AQS_CHECK int aqs_mq_send_until(aqs_mq_t *mq, const void *data, size_t size,
				const struct timespec *deadline);

/*
 * Wait until the queue has a free slot, reserve it and describe it in *@message, whose
 * size is the queue's @max_size.  The caller writes a message in place, and then calls
 * aqs_mq_commit() or aqs_mq_cancel().  The slot's initial contents are unspecified.
 *
 * Errors:
 *   EPIPE       The queue is closed.
 *   EINVAL      @mq is filled with zeros and has not been initialized.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_HOT AQS_CHECK int aqs_mq_reserve(aqs_mq_t *mq, struct aqs_message *message);
AQS_HOT AQS_CHECK int aqs_mq_tryreserve(aqs_mq_t *mq, struct aqs_message *message);
AQS_CHECK int aqs_mq_reserve_until(aqs_mq_t *mq, struct aqs_message *message,
				   const struct timespec *deadline);

/*
 * Send the first @size bytes of the reserved slot that @message describes, and end the
 * reservation.  This call determines the message's position in the queue.
 *
 * Errors:
 *   EMSGSIZE    @size exceeds the queue's @max_size.  The slot stays reserved.
 *   EPIPE       The queue is closed.  The reservation has been cancelled.
 *   EPERM       @message is not a current reservation of the caller in @mq.
 */
AQS_HOT AQS_CHECK int aqs_mq_commit(aqs_mq_t *mq, const struct aqs_message *message, size_t size);

/*
 * Free the reserved slot that @message describes, without sending anything.
 *
 * Errors:
 *   EPERM       @message is not a current reservation of the caller in @mq.
 */
int aqs_mq_cancel(aqs_mq_t *mq, const struct aqs_message *message);

/*
 * Wait until a message is ready, hold it and describe it in *@message.  The caller must
 * later call aqs_mq_ack() or aqs_mq_requeue().  A change that it makes to the message's
 * bytes is visible in later deliveries.
 *
 * A dead consumer's messages go to the front of the queue.  A call that finds no other
 * message gets them at once, even if it is already waiting.  Otherwise they are found by
 * a call that begins at least 30 ms after the death, or by an earlier one.
 *
 * Errors:
 *   EPIPE       The queue is closed, and every message has been acknowledged.
 *   EDEADLK     Not the try form: the queue is closed, no message is ready, and the caller
 *               itself still holds one.
 *   EINVAL      @mq is filled with zeros and has not been initialized.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_HOT AQS_CHECK int aqs_mq_receive(aqs_mq_t *mq, struct aqs_message *message);
AQS_HOT AQS_CHECK int aqs_mq_tryreceive(aqs_mq_t *mq, struct aqs_message *message);
AQS_CHECK int aqs_mq_receive_until(aqs_mq_t *mq, struct aqs_message *message,
				   const struct timespec *deadline);

/*
 * End the caller's hold on @message.  aqs_mq_ack() acknowledges it, which removes it and
 * frees its slot.  aqs_mq_requeue() returns it to the front of the queue, to be delivered
 * again.  Both work on a closed queue, and take time in proportion to the number of
 * earlier messages that are still held.
 *
 * Errors:
 *   EPERM       @message is not a current hold of the caller in @mq.
 */
AQS_HOT int aqs_mq_ack(aqs_mq_t *mq, const struct aqs_message *message);
int aqs_mq_requeue(aqs_mq_t *mq, const struct aqs_message *message);

/*
 * Close the queue, so that all current and later sends, reservations and commits return
 * EPIPE.  Consumers continue to receive, and to wait for messages that may be delivered
 * again, until every message has been acknowledged.
 */
int aqs_mq_close(aqs_mq_t *mq);

/*
 * This is the state of a message queue.  @capacity and @max_size are the arguments of
 * aqs_mq_init().  @message_count is the number of messages that have been sent and not
 * acknowledged.  @held_count is how many of them consumers hold, including dead consumers
 * whose messages no call has found yet.
 */
struct aqs_mq_info {
	size_t capacity;
	size_t max_size;
	size_t message_count;
	size_t held_count;
	bool closed;
};

/*
 * Store the state of @mq in *@info, without waiting for any thread.  Each count is one
 * that the queue had at some instant during the call.
 *
 * Return: The call has no result.
 */
void aqs_mq_get_info(const aqs_mq_t *mq, struct aqs_mq_info *info);

/*
 * Store in *@count the number of producers and consumers that are queued for @mq.
 * Consumers that wait for a closed queue are not queued.
 */
int aqs_mq_waiters(aqs_mq_t *mq, unsigned int *count);

/*
 * Open a descriptor that polls as readable while a try form would not return EBUSY, and
 * store it in *@fd.  @end is AQS_QUEUE_TAKE for aqs_mq_tryreceive(), or AQS_QUEUE_PUT
 * for aqs_mq_trysend() and aqs_mq_tryreserve().  See aqs_sem_pollfd() for its properties.
 *
 * Errors:
 *   EINVAL      @end is neither AQS_QUEUE_TAKE nor AQS_QUEUE_PUT.
 *   EMFILE      The process has no free descriptor.
 *   ENFILE      The system has too many open files.
 */
AQS_CHECK int aqs_mq_pollfd(aqs_mq_t *mq, enum aqs_queue_end end, int *fd);

/*
 * aqs_wait_any(3): wait for any of several objects
 *
 * One call can wait for any mixture of semaphores, latches, futures, queues and
 * message queues, and performs an operation on exactly one of them.
 */

/* These values select the operation of a choice. */
enum aqs_choice_kind {
	AQS_CHOOSE_SEM,	    /* Acquire @n permits of a semaphore. */
	AQS_CHOOSE_LATCH,   /* Wait for a latch. */
	AQS_CHOOSE_FUTURE,  /* Get a future's result into the uint64_t at @data, if any. */
	AQS_CHOOSE_TAKE,    /* Take an item from a queue into @data. */
	AQS_CHOOSE_PUT,	    /* Put the item at @data into a queue. */
	AQS_CHOOSE_RECEIVE, /* Receive from a message queue into the aqs_message at @data. */
	AQS_CHOOSE_RESERVE, /* Reserve a slot of a message queue in the same way. */
};

/*
 * A choice is one operation on @object.  @kind determines the type of @object and the
 * meanings of @n and @data.
 */
struct aqs_choice {
	enum aqs_choice_kind kind;
	int32_t n;
	void *object;
	void *data;
};

/*
 * Wait until one of the @n @choices can be performed, and perform the first one whose
 * try form does not return EBUSY.  Like a try form, the call overtakes queued threads.
 *
 * The result is that of the chosen operation, whose index is stored in *@index.  If no
 * operation was chosen, *@index is set to @n.
 *
 * Errors:
 *   EINVAL      @n is 0; or a choice has an unknown kind, a NULL object or a negative
 *               number of permits; or the chosen queue has not been initialized.
 *   EOVERFLOW   @n exceeds AQS_MAX_CHOICES, or the chosen semaphore would exceed
 *               AQS_MAX_UNDO_SEMS.
 *   EPIPE       The chosen latch is broken, the chosen queue is closed, or the
 *               claimant of the chosen future is dead.
 *   EREMOTE     The task of the chosen future failed.
 *   ECANCELED   The chosen future was cancelled.
 *   EDEADLK     The caller is the claimant of the chosen future, or the chosen
 *               AQS_UNDO semaphore has too few permits in total.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 */
AQS_CHECK int aqs_wait_any(const struct aqs_choice *choices, size_t n, size_t *index);
AQS_CHECK int aqs_trywait_any(const struct aqs_choice *choices, size_t n, size_t *index);
AQS_CHECK int aqs_wait_any_until(const struct aqs_choice *choices, size_t n, size_t *index,
				 const struct timespec *deadline);

/*
 * aqs_sync(3): user-defined synchronizer
 *
 * The program supplies two callbacks, called rules, that acquire and release 64 bits
 * of state.  The library supplies the wait queue, fairness, deadlines, interrupts and
 * condition variables.
 *
 * The death of a waiter does not harm a synchronizer.  The death of a holder is not
 * recovered, because only the rules know what a hold is: the state stays as the dead
 * thread left it.
 */

/*
 * This is the argument of a rule.  The rules of one synchronizer run one at a time
 * under its internal lock, so they need no atomic operations.  They must be short, and
 * must not block.  If a rule throws an exception or its thread is cancelled, the state
 * is unchanged and the internal lock is released.  C code that such an exception can
 * unwind must be compiled with -fexceptions or AQS_NO_INLINE.
 *
 * @state is a copy of the synchronizer's state, and is stored back atomically if the
 * rule returns 0.  @arg is the argument of the acquire or release call.  @behind is
 * true if queued threads should go first; an acquire rule should then return EBUSY,
 * unless the caller is already a holder.
 */
struct aqs_attempt {
	aqs_sync_t *sync;
	uint64_t state;
	uint64_t arg;
	bool behind;
};

/*
 * These are the rules for one mode of a synchronizer.  @acquire returns 0 on success,
 * EBUSY to make the caller wait, or another error number to fail the call.  @release
 * returns 0 or an error number.  @shared tells aqsctl that several threads can hold
 * the mode at once.  In every mode, the next queued thread tries as soon as its
 * predecessor has succeeded.  Declare the structure static const, so that the compiler
 * can inline the rules.
 */
struct aqs_rules {
	int (*acquire)(struct aqs_attempt *attempt);
	int (*release)(struct aqs_attempt *attempt);
	bool shared;
};

/*
 * Initialize @sync with @state.  @flags is 0 or AQS_FAIR.  With AQS_FAIR, rules see
 * @behind set whenever a thread is queued.  Otherwise they see it once the first
 * queued thread has waited for a millisecond.
 *
 * Errors:
 *   EINVAL      @sync is NULL, or @flags has another bit set.
 */
AQS_CHECK int aqs_sync_init(aqs_sync_t *sync, uint64_t state, unsigned int flags);

/*
 * Call the acquire rule of @rules with @arg.  While the rule returns EBUSY, wait for
 * the state to change and call it again.
 *
 * Errors:
 *   EINVAL      The acquire rule is NULL.
 *   EDEADLK     The call was made from a rule of this synchronizer.
 *   EBUSY       The try form only: the call would have to wait.
 *   ETIMEDOUT   The _until form only: @deadline passed.
 *   EINTR       The _until form only: the thread was interrupted.
 *   other       Any other result of the acquire rule is returned unchanged.
 */
AQS_HOT AQS_CHECK int aqs_sync_acquire(aqs_sync_t *sync, const struct aqs_rules *rules,
				       uint64_t arg);
AQS_HOT AQS_CHECK int aqs_sync_tryacquire(aqs_sync_t *sync, const struct aqs_rules *rules,
					  uint64_t arg);
AQS_CHECK int aqs_sync_acquire_until(aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg,
				     const struct timespec *deadline);

/*
 * Call the release rule of @rules with @arg and, if it returns 0, wake the first
 * waiter.
 *
 * Errors:
 *   EINVAL      The release rule is NULL.
 *   EDEADLK     The call was made from a rule of this synchronizer.
 *   other       A non-zero result of the release rule is returned unchanged.
 */
AQS_HOT int aqs_sync_release(aqs_sync_t *sync, const struct aqs_rules *rules, uint64_t arg);

/*
 * Wait on @cond as aqs_cond_wait() does, with @sync as the mutex.  The call releases
 * @sync with @arg, which must release it completely, waits for a signal, and acquires
 * @sync again with @arg.
 *
 * Errors:
 *   EINVAL      A rule is NULL.
 *   EDEADLK     The call was made from a rule of this synchronizer.
 *   EOWNERDEAD  A thread died while it held the internal lock of @sync, which ended
 *               the wait.  The caller has acquired @sync again.
 *   ETIMEDOUT   The _until form only: @deadline passed before a signal.
 *   EINTR       The _until form only: the thread was interrupted before a signal.
 *   other       An error from the release rule is returned without waiting.  An error
 *               from the acquire rule is returned with @sync not acquired.
 */
AQS_CHECK int aqs_sync_cond_wait(aqs_cond_t *cond, aqs_sync_t *sync, const struct aqs_rules *rules,
				 uint64_t arg);
AQS_CHECK int aqs_sync_cond_wait_until(aqs_cond_t *cond, aqs_sync_t *sync,
				       const struct aqs_rules *rules, uint64_t arg,
				       const struct timespec *deadline);

/*
 * Get the state of the synchronizer.
 *
 * Return: The result is the state that was last stored.
 */
uint64_t aqs_sync_state(const aqs_sync_t *sync);

/* Store in *@count the number of threads that are queued for @sync. */
int aqs_sync_waiters(aqs_sync_t *sync, unsigned int *count);

/*
 * Store in *@found whether @thread is one of those that aqs_sync_waiters() counts.
 *
 * Errors:
 *   EINVAL      @thread is 0.
 */
int aqs_sync_has_waiter(aqs_sync_t *sync, aqs_thread_t thread, bool *found);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/*
 * Internal: a sanitizer reports false errors if it sees only the inline part of an
 * operation, so sanitized programs do not get the inline fast paths.
 */
#ifdef __has_feature
#define AQS_HAS_FEATURE(feature) __has_feature(feature)
#else
#define AQS_HAS_FEATURE(feature) 0
#endif

#if defined(AQS_LIBRARY)
/* Internal: libaqs itself defines the calls, so it needs no wrappers. */
#elif defined(__SANITIZE_THREAD__) || AQS_HAS_FEATURE(thread_sanitizer)
#include <aqs_tsan.h>
#elif defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(AQS_NO_INLINE) && \
	!AQS_HAS_FEATURE(memory_sanitizer)
#include <aqs_inline.h>
#endif

#endif /* AQS_H */
