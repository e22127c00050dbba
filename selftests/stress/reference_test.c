// SPDX-License-Identifier: GPL-2.0-only
/*
 * A model-based test.  It executes random sequences of libaqs calls, mixed with system calls that
 * change threads, processes, mappings and descriptors, and compares every result with a model.
 *
 * Each sequence has its own seed and starts with new objects and processes.  A seed determines its
 * sequence, except after a step at which several waiters can legally acquire an object first.
 *
 *   AQS_SEED			the seed of the first sequence, which the next ones increment
 *   AQS_REFERENCE_STEPS	the total number of steps
 *   AQS_REFERENCE_KINDS	the kinds of step, such as "rwlock,mremap" or "all,-vfork"
 *   AQS_REFERENCE_SHRINK	1 to reduce a failing sequence; use a small AQS_TEST_TIMEOUT
 */
#include <ftw.h>
#include <sys/prctl.h>

#include "fixture.h"
#include "reference_controller.h"
#include "reference_generator.h"
#include "reference_worker.h"
#include "rng.h"

static constexpr int SEQUENCE_LENGTH = 250;
static constexpr long DEFAULT_STEP_COUNT = 4000;
static constexpr unsigned int DEFAULT_SEED = 1;

thread_local unsigned int rng_state;

struct sequence {
	struct configuration configuration;
	int step_count;
	struct step steps[SEQUENCE_LENGTH];
};

static unsigned int find_kinds(const char *name)
{
	if (!strcmp(name, "all"))
		return BIT(KIND_COUNT) - 1;
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (!strcmp(name, kind_names[kind]))
			return BIT(kind);
	ksft_exit_fail_msg("AQS_REFERENCE_KINDS has the unknown kind \"%s\"\n", name);
}

static unsigned int get_enabled_kinds(void)
{
	char *list = strdupa(getenv("AQS_REFERENCE_KINDS") ?: "all");
	unsigned int kinds = 0;

	for (const char *name = strsep(&list, ","); name; name = strsep(&list, ",")) {
		if (*name == '-')
			kinds &= ~find_kinds(name + 1);
		else
			kinds |= find_kinds(name);
	}
	if (!(kinds & (BIT(TYPE_COUNT) - 1)))
		ksft_exit_fail_msg("AQS_REFERENCE_KINDS has no object type\n");
	if (geteuid() && (kinds & KIND(CHROOT))) {
		ksft_print_msg("the kind chroot is disabled, because it needs root\n");
		kinds &= ~KIND(CHROOT);
	}
	return kinds;
}

/* Generate and execute the sequence for @seed, and record it in @sequence.  Returns its success. */
static bool run_random_sequence(struct sequence *sequence, unsigned int seed, unsigned int kinds)
{
	const struct model *model;
	bool passed = true;

	rng_state = seed;
	*sequence = (struct sequence){ .configuration = generate_configuration(kinds) };
	model = controller_begin_sequence(&sequence->configuration);
	while (passed && sequence->step_count < SEQUENCE_LENGTH) {
		struct step *step = &sequence->steps[sequence->step_count++];

		*step = generate_step(model);
		passed = controller_execute_step(step);
	}
	controller_end_sequence();
	return passed;
}

/*
 * Execute @sequence without the @omitted_count steps at @omitted_index, and without the steps that
 * this makes invalid.  If that fails, replace @sequence with the executed steps and return true.
 */
static bool try_omitting_steps(struct sequence *sequence, int omitted_index, int omitted_count)
{
	struct sequence reduced = { .configuration = sequence->configuration };
	const struct model *model = controller_begin_sequence(&sequence->configuration);
	bool passed = true;

	for (int i = 0; passed && i < sequence->step_count; i++) {
		const struct step *step = &sequence->steps[i];

		if ((i >= omitted_index && i < omitted_index + omitted_count) ||
		    !is_step_valid(model, step))
			continue;
		reduced.steps[reduced.step_count++] = *step;
		passed = controller_execute_step(step);
	}
	controller_end_sequence();
	if (!passed)
		*sequence = reduced;
	return !passed;
}

static void shrink_sequence(struct sequence *sequence)
{
	for (int count = sequence->step_count / 2; count; count /= 2) {
		for (int index = 0; index < sequence->step_count;)
			if (!try_omitting_steps(sequence, index, count))
				index += count;
	}
	if (try_omitting_steps(sequence, 0, 0)) {
		ksft_print_msg("the reduced sequence:\n");
		controller_print_log();
	} else {
		ksft_print_msg("the reduced sequence does not fail on every run\n");
	}
}

static int remove_entry(const char *path, const struct stat *status, int flag, struct FTW *position)
{
	return remove(path);
}

static long get_step_count(void)
{
	return get_env_number("AQS_REFERENCE_STEPS", DEFAULT_STEP_COUNT);
}

FIXTURE(reference)
{
	char directory[32];
};

FIXTURE_SETUP(reference)
{
	strcpy(self->directory, "/tmp/aqs-reference-XXXXXX");
	MUST(mkdtemp(self->directory));
	ASSERT_OK(chdir(self->directory));
	map_control_block();
	create_library_copy();
	load_library_copy();

	/* Every worker process is reaped automatically, even if its parent has exited. */
	ASSERT_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	MUST(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
}

FIXTURE_TEARDOWN(reference)
{
	ASSERT_OK(nftw(self->directory, remove_entry, 1, FTW_DEPTH | FTW_PHYS));
}

TEST_F_TIMEOUT(reference, results_match_model, TEST_TIMEOUT_DEFAULT + get_step_count() / 50)
{
	unsigned int first_seed = get_env_number("AQS_SEED", DEFAULT_SEED);
	unsigned int kinds = get_enabled_kinds();
	struct sequence sequence;

	for (long i = 0; i * SEQUENCE_LENGTH < get_step_count(); i++) {
		unsigned int seed = first_seed + i;
		bool passed = run_random_sequence(&sequence, seed, kinds);

		if (!passed) {
			ksft_print_msg("the sequence for AQS_SEED=%u failed:\n", seed);
			controller_print_log();
			if (get_env_number("AQS_REFERENCE_SHRINK", 0))
				shrink_sequence(&sequence);
			fflush(stdout);
		}
		ASSERT_TRUE(passed);
	}
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[0], WORKER_PROGRAM_NAME)) {
		map_control_block();
		load_library_copy();
		run_worker_process(atoi(argv[1]));
	}
	return run_tests(argc, argv);
}
