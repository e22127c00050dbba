// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "actor.h"
#include "os.h"
#include "trap.h"

/* The pseudo-request that matches a fault on the protected page. */
static constexpr unsigned int TRAP_ACCESS = 2;

static thread_local struct trap *armed_trap;

static int arm_trap(struct trap *trap)
{
	int rc = aqs_init();

	armed_trap = trap;
	return rc;
}

struct trap *trap_set(int actor, unsigned int request)
{
	struct trap *trap = actors_alloc(sizeof(*trap));

	trap->request = request;
	MUST(!CALL(actor, arm_trap, trap));
	return trap;
}

bool trap_wait_until_hit(struct trap *trap)
{
	return WAIT_UNTIL(atomic_load(&trap->hit));
}

void trap_clear(struct trap *trap)
{
	atomic_store(&trap->cleared, true);
}

static void pause_if_trapped(unsigned int request)
{
	struct trap *trap = armed_trap;

	if (!trap || trap->request != request)
		return;
	if (trap->skip_count) {
		trap->skip_count--;
		return;
	}
	armed_trap = nullptr;
	atomic_store(&trap->hit, true);
	while (!atomic_load(&trap->cleared))
		os_sleep_ns(NS_PER_MS);
}

static void handle_access_fault(int signal)
{
	MUST(!mprotect(armed_trap->page, 1, PROT_READ | PROT_WRITE));
	pause_if_trapped(TRAP_ACCESS);
}

static int protect_page(struct trap *trap, int protection)
{
	struct sigaction action = { .sa_handler = handle_access_fault, .sa_flags = SA_RESETHAND };

	return sigaction(SIGSEGV, &action, nullptr) ?: mprotect(trap->page, 1, protection);
}

struct trap *trap_set_on_access(int actor, void *object, int protection)
{
	struct trap *trap = trap_set(actor, TRAP_ACCESS);

	trap->page = (char *)object - (uintptr_t)object % getpagesize();
	MUST(!CALL(actor, protect_page, trap, protection));
	return trap;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	pause_if_trapped(request);
	return syscall(SYS_ioctl, fd, request, arg);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
	pause_if_trapped(TRAP_CLOCK);
	return syscall(SYS_clock_gettime, clock, now);
}
