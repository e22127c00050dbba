// SPDX-License-Identifier: GPL-2.0-only
/* Kills the workers of the example service at random, and checks the result of every job. */
#include <fcntl.h>

#include "fixture.h"
#include "rng.h"

thread_local unsigned int rng_state;

constexpr unsigned int JOB_COUNT = 5000;
constexpr unsigned int WORKER_COUNT = 4;
constexpr unsigned int KEY_COUNT = 100;

/*
 * The pipe and the stream's buffer hold fewer lines than this.  Until fewer jobs remain, the service
 * cannot have finished, so the PID of a worker that the test has not killed is still valid.
 */
constexpr unsigned int UNREAD_LINE_LIMIT = 500;

EMPTY_FIXTURE(service);

TEST_F(service, completes_every_job_under_random_kills)
{
	unsigned int reported_count = 0, redelivered_count = 0, kill_count = 0, worker_count = 0;
	unsigned int job, delivery_count, value;
	static bool is_reported[JOB_COUNT];
	pid_t workers[WORKER_COUNT], pid;
	struct program service;
	char argument[16];

	rng_state = choose_seed();
	TH_LOG("AQS_SEED=%u", rng_state);
	snprintf(argument, sizeof(argument), "%u", JOB_COUNT);
	/* The shell delays the service until its output pipe has been made small. */
	PROGRAM_START(&service, "sh", "-c", "read _; exec example-service $0", argument);
	ASSERT_EQ(4096, fcntl(fileno(service.out), F_SETPIPE_SZ, 4096));
	fputs("\n", service.in);

	while (reported_count < JOB_COUNT) {
		const char *line = program_read_line(&service);

		if (sscanf(line, "worker %d", &pid) == 1) {
			ASSERT_LT(worker_count, WORKER_COUNT);
			workers[worker_count++] = pid;
			continue;
		}
		ASSERT_EQ(3, sscanf(line, "job %u delivery %u value %u", &job, &delivery_count,
				    &value));
		ASSERT_LT(job, JOB_COUNT);
		ASSERT_FALSE(is_reported[job]);
		ASSERT_EQ((job % KEY_COUNT) * (job % KEY_COUNT), value);
		is_reported[job] = true;
		reported_count++;
		redelivered_count += delivery_count > 1;

		if (reported_count < JOB_COUNT - UNREAD_LINE_LIMIT && worker_count &&
		    random_one_in(8)) {
			unsigned int index = random_below(worker_count);

			os_sleep_ns(random_below(NS_PER_MS));
			ASSERT_OK(kill(workers[index], SIGKILL));
			workers[index] = workers[--worker_count];
			kill_count++;
		}
	}
	ASSERT_STREQ("2 connections free\n", program_read_line(&service));
	ASSERT_OK(program_finish(&service));
	TH_LOG("%u workers killed, %u jobs redelivered", kill_count, redelivered_count);
	ASSERT_GT(redelivered_count, 0);
}

TEST_F(service, rejects_invalid_job_count)
{
	struct program service;

	PROGRAM_START(&service, "example-service", "12x");
	ASSERT_STREQ("", program_read_line(&service));
	ASSERT_RC(1, program_finish(&service));
}

TEST_MAIN
