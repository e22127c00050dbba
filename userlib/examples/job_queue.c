// SPDX-License-Identifier: MIT
/*
 * A supervisor sends its arguments as jobs to a pool of workers, and replaces each worker that
 * dies.  The job "crash" kills every worker that processes it, until one of them sets it aside.
 */
#include <aqs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

constexpr int WORKER_COUNT = 3;
constexpr size_t MAX_JOB_SIZE = 256;
constexpr uint32_t MAX_DELIVERIES = 2;

static void process_job(const char *job)
{
	if (!strcmp(job, "crash"))
		raise(SIGKILL);
	printf("done: %s\n", job);
}

static void run_worker(aqs_mq_t *jobs)
{
	struct aqs_message message;

	while (!aqs_mq_receive(jobs, &message)) {
		if (message.delivery_count > MAX_DELIVERIES)
			printf("set aside: %s\n", (char *)message.data);
		else
			process_job(message.data);
		CHECK(aqs_mq_ack(jobs, &message));
	}
}

static void start_worker(aqs_mq_t *jobs)
{
	if (CHECK_SYS(fork()))
		return;
	run_worker(jobs);
	exit(0);
}

int main(int argc, char **argv)
{
	aqs_mq_t *jobs = (aqs_mq_t *)CHECK_SYS(mmap(nullptr, aqs_mq_bytes(argc, MAX_JOB_SIZE),
						    PROT_READ | PROT_WRITE,
						    MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	int death_count = 0;

	setlinebuf(stdout);
	CHECK(aqs_mq_init(jobs, argc, MAX_JOB_SIZE, 0));
	for (int i = 1; i < argc; i++)
		CHECK(aqs_mq_send(jobs, argv[i], strlen(argv[i]) + 1));
	/* The workers get EPIPE, and exit, once every job has been acknowledged. */
	CHECK(aqs_mq_close(jobs));

	for (int i = 0; i < WORKER_COUNT; i++)
		start_worker(jobs);
	for (int status; wait(&status) > 0;) {
		if (WIFSIGNALED(status)) {
			death_count++;
			start_worker(jobs);
		}
	}
	printf("%d workers replaced\n", death_count);
	return 0;
}
