// SPDX-License-Identifier: GPL-2.0-only
/* Runs each program in userlib/examples, and checks its output and exit status. */
#include "fixture.h"

EMPTY_FIXTURE(example);

TEST_F(example, counter_loses_no_increment)
{
	struct program programs[8];
	int printed_mask = 0;

	for (int i = 0; i < ARRAY_SIZE(programs); i++)
		PROGRAM_START(&programs[i], "example-counter", scratch_path);
	for (int i = 0; i < ARRAY_SIZE(programs); i++) {
		printed_mask |= 1 << atoi(program_read_line(&programs[i]));
		ASSERT_OK(program_finish(&programs[i]));
	}
	/* Each of the values 1 to 8 was printed, so no increment was lost. */
	ASSERT_EQ(0x1fe, printed_mask);
}

TEST_F(example, cache_is_repaired_after_each_death)
{
	struct program cache;

	PROGRAM_START(&cache, "example-cache");
	ASSERT_STREQ("20 workers killed, 20 repairs\n", program_read_line(&cache));
	ASSERT_OK(program_finish(&cache));
}

TEST_F(example, raw_mutex_recovers_from_dead_holder)
{
	struct program mutex;

	PROGRAM_START(&mutex, "example-raw-mutex");
	ASSERT_STREQ("8000 increments, 1 holder died\n", program_read_line(&mutex));
	ASSERT_OK(program_finish(&mutex));
}

/* The job prints a line once it has a slot, and exits with status 3 when its input is closed. */
static void start_job(struct program *job)
{
	PROGRAM_START(job, "example-jobserver", scratch_path, "2", "sh", "-c",
		      "echo go; read _; exit 3");
}

TEST_F(example, jobserver_frees_slot_on_exit_and_on_kill)
{
	struct program jobs[4];
	aqs_sem_t *slots = nullptr;

	for (int i = 0; i < 2; i++) {
		start_job(&jobs[i]);
		ASSERT_STREQ("go\n", program_read_line(&jobs[i]));
	}
	ASSERT_OK(aqs_open(scratch_path, 0600, sizeof(*slots), nullptr, nullptr, (void **)&slots));
	for (int i = 2; i < 4; i++) {
		start_job(&jobs[i]);
		AWAIT(COUNT_WAITERS(slots) == i - 1);
	}

	ASSERT_RC(3, program_finish(&jobs[0]));
	ASSERT_STREQ("go\n", program_read_line(&jobs[2]));
	ASSERT_EQ(1, COUNT_WAITERS(slots));
	ASSERT_OK(kill(jobs[1].pid, SIGKILL));
	ASSERT_STREQ("go\n", program_read_line(&jobs[3]));
	for (int i = 1; i < 4; i++)
		ASSERT_RC(i == 1 ? 128 + SIGKILL : 3, program_finish(&jobs[i]));
}

TEST_F(example, pipeline_drains_queues_on_sigint)
{
	int limit = 0, prime_count = 0, expected_count = 0;
	struct program pipeline;

	PROGRAM_START(&pipeline, "example-pipeline");
	ASSERT_STREQ("100 primes so far\n", program_read_line(&pipeline));
	ASSERT_OK(kill(pipeline.pid, SIGINT));
	while (sscanf(program_read_line(&pipeline), "%d primes below %d", &prime_count, &limit) !=
	       2)
		ASSERT_RC(false, feof(pipeline.out));
	ASSERT_OK(program_finish(&pipeline));

	/* The count is exact only if the numbers that were queued at the signal were processed. */
	for (int n = 2; n < limit; n++) {
		int divisor = 2;

		while (divisor * divisor <= n && n % divisor)
			divisor++;
		expected_count += divisor * divisor > n;
	}
	ASSERT_EQ(expected_count, prime_count);
}

TEST_F(example, job_queue_sets_aside_a_job_that_kills_its_workers)
{
	struct program pool;

	PROGRAM_START(&pool, "sh", "-c", "example-job-queue one crash two | sort");
	ASSERT_STREQ("2 workers replaced\n", program_read_line(&pool));
	ASSERT_STREQ("done: one\n", program_read_line(&pool));
	ASSERT_STREQ("done: two\n", program_read_line(&pool));
	ASSERT_STREQ("set aside: crash\n", program_read_line(&pool));
	ASSERT_STREQ("", program_read_line(&pool));
	ASSERT_OK(program_finish(&pool));
}

TEST_F(example, event_loop_distinguishes_exit_from_crash)
{
	struct program loop;

	for (int crash = 0; crash < 2; crash++) {
		PROGRAM_START(&loop, "example-event-loop");
		fputs("12\n", loop.in);
		ASSERT_STREQ("144\n", program_read_line(&loop));
		fputs(crash ? "-1\n" : "3\n", loop.in);
		if (!crash) {
			MUST(freopen("/dev/null", "w", loop.in));
			ASSERT_STREQ("9\n", program_read_line(&loop));
		}
		ASSERT_STREQ(crash ? "the worker crashed\n" : "done\n", program_read_line(&loop));
		ASSERT_RC(crash, program_finish(&loop));
	}
}

TEST_MAIN
