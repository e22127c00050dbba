// SPDX-License-Identifier: MIT
/*
 * A mutex that recovers from its holder's death, built on the ioctls without libaqs.
 * docs/abi.md explains the protocol.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aqs.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int WORKER_COUNT = 4;
constexpr int INCREMENTS_PER_WORKER = 2000;

static int device_fd;
static volatile struct aqs_thread_page *thread_page;

static void *map_page(int flags)
{
	void *page = mmap(nullptr, AQS_PAGE_SIZE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1,
			  0);

	if (page == MAP_FAILED)
		err(1, "mmap");
	return page;
}

static void attach_thread(void)
{
	struct aqs_attach arg = { .abi = AQS_ABI_VERSION };

	thread_page = map_page(MAP_PRIVATE);
	arg.thread_page = (uintptr_t)thread_page;
	arg.undo_table = (uintptr_t)map_page(MAP_PRIVATE);
	if (ioctl(device_fd, AQS_IOC_ATTACH, &arg))
		err(1, "AQS_IOC_ATTACH");
}

/* Make the caller the owner if the owner is still @expected.  Returns whether it was. */
static bool cmpxchg_owner(struct aqs_object *mutex, __u64 expected)
{
	return __sync_bool_compare_and_swap(&mutex->owner, expected, thread_page->id);
}

static bool replace_dead_owner(struct aqs_object *mutex)
{
	struct aqs_owner arg = {
		.object = (uintptr_t)mutex,
		.id = __atomic_load_n(&mutex->owner, __ATOMIC_RELAXED),
	};

	return ioctl(device_fd, AQS_IOC_OWNER, &arg) == AQS_OWNER_DEAD &&
	       cmpxchg_owner(mutex, arg.id);
}

/* Returns whether the previous holder died with the mutex held. */
static bool lock_mutex(struct aqs_object *mutex)
{
	struct aqs_wait wait = {
		.predicate = { .object = (uintptr_t)mutex, .kind = AQS_PREDICATE_LOCK },
		.deadline = AQS_FOREVER,
		.flags = AQS_WAIT_LEASE,
	};
	bool held = cmpxchg_owner(mutex, 0), owner_died = false;

	while (!held) {
		int wake_flags = ioctl(device_fd, AQS_IOC_WAIT, &wait);

		wait.flags |= AQS_WAIT_RESUME;
		if (wake_flags < 0 && errno == EINTR)
			continue;
		if (wake_flags < 0)
			err(1, "AQS_IOC_WAIT");

		owner_died = (wake_flags & AQS_WOKE_RECOVER) && replace_dead_owner(mutex);
		held = owner_died || cmpxchg_owner(mutex, 0);
		if (held && (wake_flags & AQS_WOKE_LEASE))
			ioctl(device_fd, AQS_IOC_END_LEASE,
			      &(struct aqs_end_lease){ .object = (uintptr_t)mutex });
	}
	return owner_died;
}

static void unlock_mutex(struct aqs_object *mutex)
{
	__atomic_store_n(&mutex->owner, 0, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (thread_page->waiter_bits & AQS_WAITER_BIT((uintptr_t)mutex))
		ioctl(device_fd, AQS_IOC_RELEASED, mutex);
}

struct shared_state {
	struct aqs_object mutex;
	int counter;
	int death_count;
};

static void acquire_state(struct shared_state *state)
{
	if (lock_mutex(&state->mutex))
		state->death_count++;
}

static void increment_counter(struct shared_state *state)
{
	for (int i = 0; i < INCREMENTS_PER_WORKER; i++) {
		int old_value;

		acquire_state(state);
		old_value = state->counter;
		if (i % 100 == 0)
			usleep(100); /* Make the other workers queue. */
		state->counter = old_value + 1;
		unlock_mutex(&state->mutex);
	}
}

static void die_holding_mutex(struct shared_state *state)
{
	acquire_state(state);
	raise(SIGKILL);
}

static void start_process(void (*run)(struct shared_state *state), struct shared_state *state)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		attach_thread();
		run(state);
		_exit(0);
	}
}

int main(void)
{
	struct shared_state *state = map_page(MAP_SHARED);

	device_fd = open("/dev/aqs", O_RDWR | O_CLOEXEC);
	if (device_fd < 0)
		err(1, "/dev/aqs");
	start_process(die_holding_mutex, state);
	for (int i = 0; i < WORKER_COUNT; i++)
		start_process(increment_counter, state);
	while (wait(nullptr) > 0)
		;

	attach_thread();
	acquire_state(state);
	printf("%d increments, %d holder died\n", state->counter, state->death_count);
	return 0;
}
