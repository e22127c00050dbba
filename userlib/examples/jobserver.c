// SPDX-License-Identifier: MIT
/*
 * jobserver FILE SLOTS COMMAND...: wait until fewer than SLOTS jobs that use FILE are running, and
 * then run COMMAND.  The process that creates FILE sets the number of slots.  A slot is an AQS_UNDO
 * permit, so it is released even if the jobserver process is killed.
 */
#include <aqs.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static int init_slots(void *slots, void *slot_count)
{
	return aqs_sem_init(slots, *(int *)slot_count, AQS_FAIR | AQS_UNDO);
}

int main(int argc, char **argv)
{
	int slot_count = argc > 3 ? atoi(argv[2]) : 0;
	pid_t job_pid;
	void *slots;
	int status;

	if (slot_count < 1)
		error(2, 0, "usage: jobserver FILE SLOTS COMMAND...");
	CHECK(aqs_open(argv[1], 0600, sizeof(aqs_sem_t), init_slots, &slot_count, &slots));
	CHECK(aqs_sem_acquire(slots, 1));

	/* An exec counts as a death and would release the permit, so run the job as a child. */
	CHECK(posix_spawnp(&job_pid, argv[3], nullptr, nullptr, argv + 3, environ));
	CHECK_SYS(waitpid(job_pid, &status, 0));
	CHECK(aqs_sem_release(slots, 1));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
