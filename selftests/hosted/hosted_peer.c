// SPDX-License-Identifier: GPL-2.0-only
/*
 * hosted-peer FD OPERATION: run on libaqs-hosted, and apply OPERATION to the object at the start of
 * the file FD.  After a success the process stops itself.  Otherwise it exits with the error number.
 */
#include <aqs.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static int run_operation(const char *operation, void *object)
{
	if (!strcmp(operation, "lock"))
		return aqs_mutex_lock(object);
	if (!strcmp(operation, "rdlock"))
		return aqs_rwlock_rdlock(object);
	if (!strcmp(operation, "join"))
		return aqs_latch_join(object);
	return aqs_sem_acquire(object, 1);
}

int main(int argc, char **argv)
{
	void *object = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, atoi(argv[1]), 0);

	return run_operation(argv[2], object) ?: raise(SIGSTOP);
}
