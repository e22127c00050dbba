// SPDX-License-Identifier: MIT
/*
 * One thread waits in epoll for the results of a worker process and for SIGINT.  The worker squares
 * the numbers on standard input, and crashes when it reads a negative one.
 */
#include <aqs.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "check.h"

constexpr size_t QUEUE_CAPACITY = 16;

[[noreturn]] static void run_worker(aqs_queue_t *results)
{
	CHECK(aqs_queue_join(results));
	for (int number; scanf("%d", &number) == 1;) {
		long long square = (long long)number * number;

		if (number < 0)
			raise(SIGKILL);
		CHECK(aqs_queue_put(results, &square));
	}
	CHECK(aqs_queue_leave(results));
	_exit(0);
}

static void add_to_epoll(int epoll_fd, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	CHECK_SYS(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event));
}

int main(void)
{
	size_t queue_size = aqs_queue_bytes(QUEUE_CAPACITY, sizeof(long long));
	aqs_queue_t *results = (void *)CHECK_SYS(mmap(nullptr, queue_size, PROT_READ | PROT_WRITE,
						      MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	int epoll_fd = CHECK_SYS(epoll_create1(EPOLL_CLOEXEC));
	unsigned int crash_count;
	sigset_t signals;
	int results_fd;

	CHECK(aqs_queue_init(results, QUEUE_CAPACITY, sizeof(long long), 0));
	if (!CHECK_SYS(fork()))
		run_worker(results);

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	CHECK_SYS(sigprocmask(SIG_BLOCK, &signals, nullptr));
	add_to_epoll(epoll_fd, CHECK_SYS(signalfd(-1, &signals, SFD_CLOEXEC)));
	CHECK(aqs_queue_pollfd(results, AQS_QUEUE_TAKE, &results_fd));
	add_to_epoll(epoll_fd, results_fd);
	setlinebuf(stdout);

	for (;;) {
		struct epoll_event event;
		long long square;
		int rc;

		CHECK_SYS(TEMP_FAILURE_RETRY(epoll_wait(epoll_fd, &event, 1, -1)));
		if (event.data.fd != results_fd)
			return 128 + SIGINT;
		/* Readiness reserves no item, so EBUSY is normal: it means poll again. */
		while (!(rc = aqs_queue_trytake(results, &square)))
			printf("%lld\n", square);
		if (rc == EPIPE)
			break;
		if (rc != EBUSY)
			error(1, rc, "cannot take a result");
	}
	CHECK(aqs_queue_crashes(results, &crash_count));
	puts(crash_count ? "the worker crashed" : "done");
	return crash_count != 0;
}
