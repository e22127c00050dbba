// SPDX-License-Identifier: MIT
/*
 * sem_open().  glibc still opens, closes and unlinks named semaphores, but it would publish a new one
 * in its own layout.  A new semaphore is therefore created under a temporary name, initialized by
 * the preload, and then linked to its real name.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "preload.h"

#define SEM_PATH_PREFIX "/dev/shm/sem."

static bool link_sem(const char *temporary_name, const char *name)
{
	char old_path[64], new_path[sizeof(SEM_PATH_PREFIX) + NAME_MAX];

	snprintf(old_path, sizeof(old_path), SEM_PATH_PREFIX "%s", temporary_name);
	snprintf(new_path, sizeof(new_path), SEM_PATH_PREFIX "%s", name + strspn(name, "/"));
	return !link(old_path, new_path);
}

/*
 * Create the semaphore @name, which must not exist.  glibc returns one address for every open of a
 * name, so the result is opened under that name unless @mode or an unlink prevents that.
 */
static sem_t *create_sem(const char *name, mode_t mode, unsigned int value)
{
	char temporary_name[48];
	sem_t *sem, *reopened;
	int link_errno;
	bool is_linked;

	snprintf(temporary_name, sizeof(temporary_name), "aqs-%llx-%llx",
		 (unsigned long long)aqs_self(), (unsigned long long)aqs_get_time_ns());
	sem = GLIBC(sem_open)(temporary_name, O_CREAT | O_EXCL, mode, value);
	if (sem == SEM_FAILED)
		return sem;
	preload_sem_init(sem, true, value);
	is_linked = link_sem(temporary_name, name);
	link_errno = errno;
	sem_unlink(temporary_name);

	reopened = is_linked ? GLIBC(sem_open)(name, 0) : SEM_FAILED;
	if (is_linked && reopened == SEM_FAILED)
		return sem;
	sem_close(sem);
	errno = link_errno;
	return reopened;
}

sem_t *preload_sem_open(const char *name, int flags, ...)
{
	unsigned int value;
	va_list arguments;
	mode_t mode;
	sem_t *sem;

	if (!(flags & O_CREAT))
		return GLIBC(sem_open)(name, flags);
	va_start(arguments, flags);
	/* NOLINTNEXTLINE(clang-analyzer-security.VAList): it does not know C23's va_start(). */
	mode = va_arg(arguments, mode_t);
	value = va_arg(arguments, unsigned int);
	va_end(arguments);

	/* The attempt to open also makes glibc reject an invalid name. */
	do {
		sem = GLIBC(sem_open)(name, flags & ~(O_CREAT | O_EXCL));
		if (sem != SEM_FAILED && (flags & O_EXCL))
			sem_close(sem);
		else if (sem != SEM_FAILED ||
			 (errno != ENOENT && (errno != EACCES || !(flags & O_EXCL))))
			return sem;
		sem = create_sem(name, mode, value);
	} while (sem == SEM_FAILED && errno == EEXIST && !(flags & O_EXCL));
	return sem;
}
