// SPDX-License-Identifier: GPL-2.0-only
/* A process on the module shares an object with hosted_peer.c, which runs on libaqs-hosted. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "fixture.h"

FIXTURE(peer)
{
	int fd;
	void *object;
	pid_t pid;
};

FIXTURE_SETUP(peer)
{
	self->fd = memfd_create("object", 0);
	ASSERT_OK(ftruncate(self->fd, getpagesize()));
	self->object = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, self->fd, 0);
	ASSERT_NE(MAP_FAILED, self->object);
}

FIXTURE_TEARDOWN(peer)
{
	if (self->pid)
		kill(self->pid, SIGKILL);
}

/* Return the result of @operation in a hosted process, which stays alive if that is 0. */
static int run_peer(FIXTURE_DATA(peer) * self, const char *operation)
{
	char fd_text[16];
	int status;
	pid_t pid;

	snprintf(fd_text, sizeof(fd_text), "%d", self->fd);
	pid = fork();
	if (!pid)
		MUST(!execlp("hosted-peer", "hosted-peer", fd_text, operation, nullptr));
	MUST(waitpid(pid, &status, WUNTRACED) == pid && !WIFSIGNALED(status));
	self->pid = WIFSTOPPED(status) ? pid : 0;
	return WIFSTOPPED(status) ? 0 : WEXITSTATUS(status);
}

TEST_F(peer, hosted_owner_is_not_reported_dead)
{
	ASSERT_OK(run_peer(self, "lock"));
	ASSERT_RC(EXDEV, aqs_mutex_trylock(self->object));
	ASSERT_RC(EXDEV, aqs_mutex_lock(self->object));
}

TEST_F(peer, hosted_reader_excludes_writer)
{
	ASSERT_OK(run_peer(self, "rdlock"));
	ASSERT_RC(EXDEV, aqs_rwlock_trywrlock(self->object));
	ASSERT_RC(EXDEV, aqs_rwlock_wrlock(self->object));
}

TEST_F(peer, hosted_process_cannot_take_held_mutex)
{
	ASSERT_OK(aqs_mutex_lock(self->object));
	ASSERT_RC(EXDEV, run_peer(self, "lock"));
}

TEST_F(peer, hosted_process_cannot_read_lock_of_module)
{
	ASSERT_OK(aqs_rwlock_rdlock(self->object));
	ASSERT_RC(EXDEV, run_peer(self, "rdlock"));
}

TEST_F(peer, hosted_process_cannot_wait)
{
	ASSERT_RC(EXDEV, run_peer(self, "acquire"));
}

TEST_F(peer, hosted_process_cannot_hold_undo_permits)
{
	ASSERT_OK(aqs_sem_init(self->object, 1, AQS_UNDO));
	ASSERT_RC(EXDEV, run_peer(self, "acquire"));
	ASSERT_OK(aqs_sem_tryacquire(self->object, 1));
}

TEST_F(peer, hosted_process_cannot_join)
{
	ASSERT_OK(aqs_latch_init(self->object, 1));
	ASSERT_RC(EXDEV, run_peer(self, "join"));
	ASSERT_RC(EBUSY, aqs_latch_trywait(self->object));
}

TEST_MAIN
