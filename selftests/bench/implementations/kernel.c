// SPDX-License-Identifier: GPL-2.0-only
/* Synchronizers that the kernel implements: a System V semaphore and an eventfd. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/sem.h>
#include <unistd.h>

#include "implementations.h"

/*
 * A System V semaphore would leak if its sample crashed, so the main process creates one for all
 * samples and removes it at exit.
 */
static int sysv_id;
static pid_t sysv_owner_pid;

static void sysv_remove(void)
{
	if (getpid() == sysv_owner_pid)
		semctl(sysv_id, 0, IPC_RMID);
}

static void sysv_remove_on_signal(int signal_number)
{
	sysv_remove();
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

void sysv_create(void)
{
	sysv_owner_pid = getpid();
	sysv_id = semget(IPC_PRIVATE, 1, 0600);
	if (sysv_id < 0)
		err(1, "semget");
	atexit(sysv_remove);
	signal(SIGHUP, sysv_remove_on_signal);
	signal(SIGINT, sysv_remove_on_signal);
	signal(SIGPIPE, sysv_remove_on_signal);
	signal(SIGTERM, sysv_remove_on_signal);
}

static int sysv_init(void *unused, unsigned int count, bool shared)
{
	union {
		int val;
		void *pointer;
	} value = { .val = count };

	return semctl(sysv_id, 0, SETVAL, value) ? errno : 0;
}

static int sysv_add(short delta, short flags)
{
	return semop(sysv_id, &(struct sembuf){ .sem_op = delta, .sem_flg = flags }, 1) ? errno : 0;
}

static int sysv_down(void *unused)
{
	return sysv_add(-1, 0);
}

static int sysv_up(void *unused)
{
	return sysv_add(1, 0);
}

static int sysv_undo_down(void *unused)
{
	return sysv_add(-1, SEM_UNDO);
}

static int sysv_undo_up(void *unused)
{
	return sysv_add(1, SEM_UNDO);
}

static int sysv_try_down(void *unused)
{
	return sysv_add(-1, IPC_NOWAIT) ? EBUSY : 0;
}

static int sysv_undo_try_down(void *unused)
{
	return sysv_add(-1, IPC_NOWAIT | SEM_UNDO) ? EBUSY : 0;
}

DEFINE_IMPLEMENTATION(sysv_sem, .name = "sysv", .init = sysv_init, .acquire = sysv_down,
		      .release = sysv_up, .try_acquire = sysv_try_down);
DEFINE_IMPLEMENTATION(sysv_undo_sem, .name = "sysv-undo", .init = sysv_init,
		      .acquire = sysv_undo_down, .release = sysv_undo_up,
		      .try_acquire = sysv_undo_try_down);

static int event_init(void *object, unsigned int count, bool shared)
{
	int *fd = object;

	*fd = eventfd(count, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC);
	return *fd < 0 ? errno : 0;
}

static int event_acquire(void *fd)
{
	struct pollfd ready = { .fd = *(int *)fd, .events = POLLIN };
	eventfd_t value;

	return poll(&ready, 1, -1) < 0 || eventfd_read(ready.fd, &value) ? errno : 0;
}

static int event_release(void *fd)
{
	return eventfd_write(*(int *)fd, 1) ? errno : 0;
}

const struct implementation polled_eventfd = {
	.name = "eventfd",
	.threads_only = true,
	.init = event_init,
	.acquire = event_acquire,
	.release = event_release,
};
