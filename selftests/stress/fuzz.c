// SPDX-License-Identifier: GPL-2.0-only
/*
 * Issue random ioctls from several threads, while changing their memory mappings and their process.
 *
 * Most arguments are plausible, because argument validation would reject purely random ones before
 * they reached any other code.  Every address is either in the arena or invalid, so the module
 * never writes to the fuzzer's own variables.
 */
#include <linux/aqs_inspect.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "rng.h"
#include "fuzz.h"

static constexpr int THREAD_COUNT = 4;
static constexpr int STEPS_PER_THREAD = 400;

/* These descriptors are replaced with dup2(), so that no other file can take their numbers. */
static constexpr int DEVICE_FD = 100;
static constexpr int FIRST_POLL_FD = 101;
static constexpr int NR_POLL_FDS = 4;

#define ONE_OF(...)                                                          \
	({                                                                   \
		const int64_t values_[] = { __VA_ARGS__ };                   \
		values_[random_below(sizeof(values_) / sizeof(values_[0]))]; \
	})

static struct fuzz_run *fuzz_run;
static int arena_fd, epoll_fd;
static _Atomic __u64 ids[THREAD_COUNT];
static struct aqs_thread_page *thread_pages; /* one for each thread, then the undo table */
static thread_local int thread_index;
static thread_local struct aqs_wait last_wait;

/* These two functions use system calls, so an unmapped address fails instead of crashing. */
static void try_write_memory(__u64 address, __u64 value, size_t size)
{
	struct iovec from = { &value, size }, to = { (void *)(uintptr_t)address, size };

	process_vm_writev(gettid(), &from, 1, &to, 1, 0);
}

static __u64 try_read_memory(const void *address)
{
	__u64 value = 0;
	struct iovec to = { &value, sizeof(value) }, from = { (void *)address, sizeof(value) };

	process_vm_readv(gettid(), &to, 1, &from, 1, 0);
	return value;
}

static __u32 random_extreme_value(void)
{
	return (__u32)ONE_OF(INT32_MAX, INT32_MIN, -1, 1U << random_below(32),
			     random_below(RAND_MAX));
}

/* Return a random number below @n, or occasionally an extreme value. */
static __u32 random_mostly_below(unsigned int n)
{
	return random_one_in(40) ? random_extreme_value() : random_below(n);
}

static __u64 random_object(void)
{
	return address_of(get_arena_address(fuzz_run->arena, random_below(ARENA_PAGES),
					    random_one_in(2) ? 0 : random_below(OFFSETS_PER_PAGE)));
}

static __u64 random_address(void)
{
	return random_one_in(30) ? ONE_OF(0, 8, -8, -PAGE, random_object() + 1 + random_below(7)) :
				   random_object();
}

static __u64 random_id(void)
{
	return ONE_OF(0, ids[thread_index], ids[thread_index], ids[random_below(THREAD_COUNT)],
		      ids[random_below(THREAD_COUNT)] ^ 1,
		      fuzz_run->foreign_ids[random_below(NR_FOREIGN_THREADS)]);
}

static __s64 random_deadline(void)
{
	return ONE_OF(0, INT64_MIN, AQS_FOREVER, AQS_FOREVER - 1,
		      os_get_time_ns(CLOCK_MONOTONIC) + random_below(NS_PER_MS));
}

static struct aqs_predicate random_predicate(enum aqs_predicate_kind kind)
{
	struct aqs_predicate predicate = { .object = random_address(),
					   .kind = kind,
					   .type = random_mostly_below(AQS_NR_TYPES) };
	bool fill_all_fields = random_one_in(30);

	if (kind >= AQS_PREDICATE_COUNT || fill_all_fields)
		predicate.value = random_mostly_below(3);
	if (kind == AQS_PREDICATE_LOCK && random_one_in(8))
		predicate.flags = AQS_PREDICATE_NO_RECOVERY;
	if (kind == AQS_PREDICATE_COUNT || fill_all_fields) {
		predicate.flags = random_mostly_below(16);
		predicate.base = random_one_in(4) ? random_address() - predicate.object : 0;
		if (predicate.base && random_one_in(2))
			predicate.flags = ONE_OF(0, AQS_PREDICATE_DRAIN) | AQS_PREDICATE_RING;
	}
	if (kind == AQS_PREDICATE_LOCK && random_one_in(4))
		predicate.flags |= AQS_PREDICATE_NO_LATE_PARTY;
	if (kind == AQS_PREDICATE_CHANGE && random_one_in(2))
		predicate.flags |= AQS_PREDICATE_OWNED;
	return predicate;
}

static bool is_documented_error(int error)
{
	switch (error) {
	case EALREADY:
	case ECANCELED:
	case EEXIST:
	case EFAULT:
	case EINTR:
	case EINVAL:
	case EMSGSIZE:
	case ENODATA:
	case ENOENT:
	case ENOTCONN:
	case ENOTTY:
	case EPERM:
	case EPIPE:
	case EPROTO:
	case ESRCH:
	case ESTALE:
	case EXDEV:
	case ETIMEDOUT:
		return true;
	default:
		return false;
	}
}

static void report_failure(const char *reason, unsigned long request, int ret)
{
	dprintf(STDERR_FILENO, "# request %#lx returned %d: %s\n", request, ret, reason);
	fuzz_run->failed = true;
}

static void *device_mapping;

static int call_ioctl(unsigned long request, const void *arg)
{
	int ret;

	if (random_one_in(100))
		arg = (void *)(uintptr_t)ONE_OF(0, 4, -8);
	if (random_one_in(4))
		ret = syscall(SYS_msync, device_mapping, (long)AQS_MSYNC_LENGTH, (long)MS_SYNC,
			      request, arg);
	else
		ret = ioctl(DEVICE_FD, request, arg);
	fuzz_run->call_count++;
	fuzz_run->tried[_IOC_NR(request)] = true;
	if (ret >= 0)
		fuzz_run->succeeded[_IOC_NR(request)] = true;
	else if (!is_documented_error(errno))
		report_failure("the error code is not documented", request, -errno);
	return ret;
}

static void fuzz_attach(void)
{
	struct aqs_attach arg = {
		.thread_page = random_one_in(8) ? random_address() :
						  address_of(&thread_pages[thread_index]),
		.undo_table = random_one_in(8) ? random_address() :
						 address_of(&thread_pages[THREAD_COUNT]),
		.parent = random_one_in(2) ? random_id() : 0,
		.abi = AQS_ABI_VERSION + random_mostly_below(1),
		.reserved = random_mostly_below(1),
	};

	if (!call_ioctl(AQS_IOC_ATTACH, &arg))
		ids[thread_index] = try_read_memory((
			void *)(uintptr_t)(arg.thread_page + offsetof(struct aqs_thread_page, id)));
}

/* Make the barrier at @address, and the caller's arrival record, roughly those of @round. */
static void fuzz_arrival(__u64 address, __u32 round)
{
	try_write_memory(address + offsetof(struct aqs_object, word), round, 8);
	try_write_memory(address + offsetof(struct aqs_group, members), 0,
			 random_one_in(2) ? 8 : 0);
	try_write_memory(address + offsetof(struct aqs_cyclic_barrier, arrival_count),
			 random_below(3), 4);
	try_write_memory(address_of(&thread_pages[thread_index].arrival),
			 AQS_ARRIVAL(round, random_below(3), random_below(2)), 8);
}

static void fuzz_wait(void)
{
	struct aqs_wait *arg = &last_wait;

	if (random_one_in(3)) {
		arg->flags |= AQS_WAIT_RESUME;
	} else {
		bool is_party = random_one_in(5);

		*arg = (struct aqs_wait){
			.predicate = random_predicate(
				is_party ? AQS_PREDICATE_CHANGE :
					   random_mostly_below(AQS_PREDICATE_CHANGE + 1)),
			.cond = !is_party && random_one_in(3) ? random_address() : 0,
			.flags = is_party ? AQS_WAIT_PARTY | random_below(2) :
					    random_mostly_below(AQS_WAIT_PARTY) & ~AQS_WAIT_RESUME,
			.slot = random_mostly_below(AQS_WAIT_SLOTS),
		};
		if (random_one_in(4))
			arg->flags |= ONE_OF(AQS_WAIT_REALTIME, AQS_WAIT_KEEP_LEASE, AQS_WAIT_FRONT,
					     AQS_WAIT_SET_WAITERS_FLAG, AQS_WAIT_RESTART_NOHAND,
					     AQS_WAIT_RESTART_SYS);
		if (is_party)
			fuzz_arrival(arg->predicate.object, arg->predicate.value);
		if (arg->cond)
			try_write_memory(arg->predicate.object, ids[thread_index], 8);
	}
	arg->deadline = random_deadline();
	call_ioctl(AQS_IOC_WAIT, arg);
}

static void fuzz_end_lease(void)
{
	call_ioctl(AQS_IOC_END_LEASE,
		   &(struct aqs_end_lease){ last_wait.predicate.object, random_mostly_below(2),
					    random_one_in(4) ? random_mostly_below(AQS_WAIT_SLOTS) :
							       last_wait.slot });
}

static void fuzz_wake(void)
{
	call_ioctl(ONE_OF(AQS_IOC_RELEASED, AQS_IOC_WAKE, AQS_IOC_SIGNAL, AQS_IOC_BROADCAST,
			  AQS_IOC_INCONSISTENT, AQS_IOC_WAKE_LOCK),
		   (void *)(uintptr_t)random_address());
}

static void fuzz_records(void)
{
	__u32 group = random_one_in(4) ? random_extreme_value() : thread_pages->own_lock_group;
	struct aqs_register_undo undo = { random_mostly_below(2), random_mostly_below(3) };
	struct aqs_is_copy is_copy = {
		.object = random_address(),
		.other = random_address(),
		.type = random_mostly_below(AQS_NR_TYPES),
	};

	call_ioctl(AQS_IOC_REGISTER_READER, &group);
	call_ioctl(AQS_IOC_REGISTER_UNDO, &undo);
	call_ioctl(AQS_IOC_IS_COPY, &is_copy);
}

static void fuzz_park(void)
{
	struct aqs_park_wait arg = { random_deadline(), random_mostly_below(2),
				     random_mostly_below(1) };

	call_ioctl(ONE_OF(AQS_IOC_PARK, AQS_IOC_YIELD), &arg);
	thread_pages[thread_index].permit = 0;
	thread_pages[thread_index].interrupt = 0;
}

static void fuzz_unpark(void)
{
	unsigned long request = ONE_OF(AQS_IOC_UNPARK, AQS_IOC_INTERRUPT);
	__u64 id = random_id();

	if (call_ioctl(request, &id))
		return;
	for (int i = 0; i < NR_FOREIGN_THREADS; i++)
		if (id == fuzz_run->foreign_ids[i])
			report_failure("the call reached another user's thread", request, 0);
}

static void fuzz_barrier(void)
{
	struct aqs_barrier_request arg = { random_address(),
					   random_mostly_below(AQS_BARRIER_ASSIGN_SLOT + 1), 0 };

	arg.slot = random_mostly_below(arg.op == AQS_BARRIER_ASSIGN_SLOT ? 2 : 1);
	try_write_memory(arg.object, ids[thread_index], random_one_in(2) ? 8 : 0);
	call_ioctl(AQS_IOC_BARRIER, &arg);
}

static void fuzz_cancel(void)
{
	call_ioctl(AQS_IOC_CANCEL,
		   &(struct aqs_cancel){ random_address(), random_below(3), random_below(3),
					 random_mostly_below(1), random_mostly_below(1) });
}

static void fuzz_member(void)
{
	call_ioctl(AQS_IOC_MEMBER,
		   &(struct aqs_member){ .object = random_address(),
					 .queue = random_mostly_below(2),
					 .op = random_mostly_below(AQS_MEMBER_COUNT + 1),
					 .reserved = random_mostly_below(1) });
}

static void fuzz_queries(void)
{
	struct aqs_death_query death = { .object = random_address() };

	call_ioctl(AQS_IOC_VERSION, &(struct aqs_version){});
	call_ioctl(AQS_IOC_OWNER, &(struct aqs_owner){ random_address(), random_id() });
	call_ioctl(AQS_IOC_COUNT_DEATH, nullptr);
	call_ioctl(AQS_IOC_IS_STALLED, &(__u64){ random_id() });
	call_ioctl(AQS_IOC_WAS_KILLED, &(__u64){ random_id() });
	call_ioctl(AQS_IOC_COUNT, &(struct aqs_count){ random_address(),
						       random_mostly_below(AQS_COUNT_READERS + 1),
						       random_mostly_below(1),
						       random_one_in(4) ? random_id() : 0 });
	if (random_one_in(2))
		call_ioctl(AQS_IOC_INCONSISTENT, (void *)(uintptr_t)death.object);
	call_ioctl(AQS_IOC_DEATH, &death);
}

static void check_listing(const char *next, const char *end)
{
	while (next < end) {
		const struct aqs_object_info *object = (const void *)next;
		const struct aqs_thread_info *threads = (const void *)(object + 1);

		for (__u32 i = 0; i < object->nr_threads; i++)
			for (int j = 0; j < NR_FOREIGN_THREADS; j++)
				if (threads[i].pid == fuzz_run->foreign_pids[j])
					report_failure("the call listed another user's thread",
						       AQS_IOC_INSPECT, 0);
		next = (const char *)(threads + object->nr_threads);
	}
}

static void fuzz_inspect(void)
{
	__u64 buffer[PAGE / 8];
	struct aqs_inspect arg = {
		.buffer = random_one_in(8) ? random_address() : address_of(buffer),
		.size = random_one_in(4) ? random_below(PAGE) : PAGE,
		.flags = random_mostly_below(8),
	};
	struct aqs_recovered recovered = {
		.object = random_address(),
		.type = random_mostly_below(AQS_NR_TYPES),
	};

	call_ioctl(AQS_IOC_RECOVERED, &recovered);
	call_ioctl(AQS_IOC_NAMES, &(__u64){ random_address() });
	if (!call_ioctl(AQS_IOC_INSPECT, &arg) && arg.buffer == address_of(buffer))
		check_listing((char *)buffer, (char *)buffer + arg.size);
}

static void fuzz_pollfd(void)
{
	struct aqs_predicate predicate = random_predicate(AQS_PREDICATE_COUNT);
	struct epoll_event event = { .events = EPOLLIN | (random_one_in(2) ? EPOLLET : 0) };
	int fd = call_ioctl(AQS_IOC_POLLFD, &predicate),
	    target_fd = FIRST_POLL_FD + random_below(NR_POLL_FDS);

	if (fd < 0)
		return;
	dup2(fd, target_fd);
	close(fd);
	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, target_fd, &event);
}

static void fuzz_poll(void)
{
	poll(&(struct pollfd){ .fd = FIRST_POLL_FD + random_below(NR_POLL_FDS), .events = POLLIN },
	     1, random_below(2));
	epoll_wait(epoll_fd, &(struct epoll_event){}, 1, 0);
}

static void fuzz_wait_any(void)
{
	struct aqs_predicate predicates[4];
	struct aqs_wait_any arg = {
		.predicates = random_one_in(20) ? random_address() : address_of(predicates),
		.deadline = random_deadline(),
		.count = random_one_in(20) ? ONE_OF(0, AQS_MAX_PREDICATES + 1, -1) :
					     1 + random_below(4),
		.flags = random_mostly_below(2),
	};

	for (int i = 0; i < 4; i++)
		predicates[i] = random_predicate(AQS_PREDICATE_COUNT);
	call_ioctl(AQS_IOC_WAIT_ANY, &arg);
}

static void corrupt_object(void)
{
	__u64 object = random_object();

	if (random_one_in(2))
		try_write_memory(object, random_one_in(2) ? 0 : random_id(), 8);
	else
		try_write_memory(object + 8 + 4 * random_below(3), random_mostly_below(3), 4);
}

static void corrupt_thread_page(void)
{
	struct aqs_thread_page *page = &thread_pages[random_below(THREAD_COUNT)];
	struct aqs_undo_table *table = (struct aqs_undo_table *)&thread_pages[THREAD_COUNT];
	__u64 object = random_address(),
	      lock_id = (__u64)page->own_lock_group << 32 | random_below(3);
	struct aqs_undo_record undo = { .address = object, .count = random_mostly_below(3) };

	/* Few ids are in use, so that records often match an object or a copy of it. */
	undo.id = random_below(3);
	try_write_memory(object + offsetof(struct aqs_undo_sem, id), undo.id, 4);
	try_write_memory(object + offsetof(struct aqs_write_lock, id), lock_id, 8);
	page->records[random_below(2)] = (struct aqs_read_record){
		(__u32)lock_id + random_mostly_below(2) * AQS_READ_DISPLACED,
		object | random_below(2) * AQS_READ_COUNTED
	};
	table->records[random_below(2)] = undo;
	page->held = random_address();
	if (random_one_in(4))
		((__u32 *)page)[random_below(offsetof(struct aqs_thread_page, records) / 4)] =
			random_extreme_value();
}

static void map_page(char *page)
{
	int flags = ONE_OF(MAP_SHARED, MAP_SHARED, MAP_PRIVATE, MAP_PRIVATE | MAP_ANONYMOUS,
			   MAP_SHARED | MAP_ANONYMOUS);

	MUST(mmap(page, PAGE, PROT_READ | PROT_WRITE, flags | MAP_FIXED, arena_fd,
		  random_below(2) * PAGE) == page);
}

static void remap_arena(void)
{
	char *page = get_arena_address(fuzz_run->arena, random_below(ARENA_PAGES), 0);

	switch (random_below(12)) {
	case 0:
		munmap(page, PAGE);
		break;
	case 1:
		mprotect(page, PAGE, ONE_OF(PROT_NONE, PROT_READ));
		break;
	case 2:
		madvise(random_one_in(8) ? (char *)&thread_pages[random_below(THREAD_COUNT + 1)] :
					   page,
			PAGE, MADV_DONTNEED);
		break;
	case 3:
		mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		       get_arena_address(fuzz_run->arena, random_below(ARENA_PAGES), 0));
		break;
	case 4:
		MUST(!ftruncate(arena_fd, random_below(2) * PAGE));
		break;
	case 5 ... 7:
		MUST(!ftruncate(arena_fd, 2 * PAGE));
		break;
	default:
		map_page(page);
	}
}

static void reopen_device(void)
{
	int fd = open("/dev/aqs", O_RDWR);

	MUST(dup2(fd, DEVICE_FD) == DEVICE_FD && !close(fd));
}

static void on_tick(int signal)
{
}

static void run_steps(int step_count);
static bool is_child;

static void run_child(void)
{
	is_child = true;
	run_steps(STEPS_PER_THREAD / 4);
	_exit(0);
}

static void change_process(void)
{
	if (random_one_in(40))
		execlp("true", "true", nullptr);
	else if (random_one_in(40))
		kill(getpid(), SIGKILL);
	else if (thread_index && random_one_in(8))
		syscall(SYS_exit, 0);
	else if (is_child || !random_one_in(4))
		reopen_device();
	else if (!_Fork())
		run_child();
}

static void run_steps(int step_count)
{
	static void (*const operations[])(void) = {
		fuzz_wait,	fuzz_wait,	     fuzz_wait,	    fuzz_wait,	  fuzz_wait,
		fuzz_end_lease, fuzz_wake,	     fuzz_wake,	    fuzz_wake,	  fuzz_park,
		fuzz_records,	fuzz_unpark,	     fuzz_barrier,  fuzz_member,  fuzz_queries,
		fuzz_pollfd,	fuzz_poll,	     fuzz_wait_any, fuzz_attach,  corrupt_object,
		corrupt_object, corrupt_thread_page, remap_arena,   fuzz_inspect, fuzz_cancel,
	};
	const struct timespec tick = { 0, 3 * NS_PER_MS };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	timer_t timer;

	/* A signal must end any ioctl, so a thread that hangs despite this timer shows a bug. */
	event._sigev_un._tid = gettid();
	MUST(!timer_create(CLOCK_MONOTONIC, &event, &timer));
	fuzz_attach();
	while (step_count--) {
		MUST(!timer_settime(timer, 0, &(struct itimerspec){ tick, tick }, nullptr));
		if (random_one_in(60))
			change_process();
		else
			operations[random_below(sizeof(operations) / sizeof(operations[0]))]();
	}
}

static unsigned int seeds[THREAD_COUNT];

static void *run_thread(void *arg)
{
	thread_index = (intptr_t)arg;
	rng_state = seeds[thread_index];
	run_steps(STEPS_PER_THREAD);
	return nullptr;
}

/*
 * The foreign threads wait on, read-lock and hold permits of their own objects at the same
 * addresses.  AQS_IOC_COUNT must not include them.
 */
static void check_foreign_threads_not_counted(void)
{
	raw_attach();
	for (int i = 0; i < ARENA_PAGES * OFFSETS_PER_PAGE; i++) {
		void *object = get_arena_address(fuzz_run->arena, i / OFFSETS_PER_PAGE,
						 i % OFFSETS_PER_PAGE);
		/* A holder scan reads the object's id, which may lie beyond the end of the arena. */
		bool is_truncated = (char *)object + sizeof(struct aqs_write_lock) >
				    fuzz_run->arena + ARENA_PAGES * PAGE;

		for (int count_kind = 0; count_kind <= AQS_COUNT_READERS; count_kind++)
			if (raw_count(object, count_kind) !=
			    (is_truncated && count_kind >= AQS_COUNT_PERMITS ? -EFAULT : 0))
				report_failure("the call counted another user's threads",
					       AQS_IOC_COUNT, count_kind);
	}
}

void run_fuzzer(struct fuzz_run *shared, unsigned int seed)
{
	pthread_t threads[THREAD_COUNT];

	fuzz_run = shared;
	rng_state = seed;
	MUST(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick }, nullptr));
	thread_pages = os_map((THREAD_COUNT + 1) * PAGE, false);
	arena_fd = memfd_create("arena", 0);
	epoll_fd = epoll_create1(0);
	MUST(!ftruncate(arena_fd, 2 * PAGE) && epoll_fd >= 0);
	for (int i = 0; i < ARENA_PAGES; i++)
		map_page(get_arena_address(fuzz_run->arena, i, 0));
	reopen_device();
	device_mapping = mmap(nullptr, PAGE, PROT_NONE, MAP_SHARED, DEVICE_FD, 0);
	MUST(device_mapping != MAP_FAILED);
	if (random_one_in(8))
		check_foreign_threads_not_counted();

	for (intptr_t i = 1; i < THREAD_COUNT; i++) {
		seeds[i] = random_below(RAND_MAX);
		MUST(!pthread_create(&threads[i], nullptr, run_thread, (void *)i));
	}
	run_steps(STEPS_PER_THREAD);
	for (int i = 1; i < THREAD_COUNT && !random_one_in(4); i++)
		MUST(!pthread_join(threads[i], nullptr));
	_exit(0);
}
