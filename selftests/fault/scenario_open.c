// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scenarios for aqs_open().  Every process must map the same memory, and must see it only after
 * exactly one complete initialization, and after a complete repair if the file needs one.
 */
#include <fcntl.h>
#include <unistd.h>

#include "program.h"
#include "scenario.h"

/* Indices into shared->counters. */
enum {
	INIT_COUNT,
	OPEN_COUNT,
	REPAIR_COUNT
};

struct content {
	int init_start_count;
	aqs_mutex_t mutex;
	int init_finish_count;
	atomic_int open_count;
	bool is_damaged;
};

/* Return the file's path, which is in shared memory so that every process has it. */
static char *get_path(void)
{
	return (char *)shared->object;
}

static int init_content(void *memory, void *arg)
{
	struct content *content = memory;

	MUST(checker_add_weight(&shared->checker, current_slot, 1) == 1);
	content->init_start_count++;
	MUST(!aqs_mutex_init(&content->mutex, 0));
	content->init_finish_count++;
	shared->counters[INIT_COUNT]++;
	checker_remove_weight(&shared->checker, current_slot);
	return 0;
}

static int repair_content(void *memory, void *arg)
{
	MUST(checker_add_weight(&shared->checker, current_slot, 1) == 1);
	((struct content *)memory)->is_damaged = false;
	shared->counters[REPAIR_COUNT]++;
	checker_remove_weight(&shared->checker, current_slot);
	return 0;
}

static int block_in_init(void *memory, void *arg)
{
	((struct content *)memory)->init_start_count++;
	return pause();
}

static int open_and_block(void)
{
	void *memory;

	return aqs_open(get_path(), 0600, sizeof(struct content), block_in_init, nullptr, &memory);
}

static int open_and_count(void)
{
	struct content *content;
	void *memory;
	int previous_open_count;

	MUST(!aqs_open(get_path(), 0600, sizeof(*content), init_content, nullptr, &memory));
	content = memory;
	MUST(!aqs_recover_file(memory, repair_content, nullptr) && !content->is_damaged);
	MUST(content->init_start_count == 1 && content->init_finish_count == 1);
	previous_open_count = shared->counters[OPEN_COUNT];
	MUST(content->open_count++ >= previous_open_count);
	shared->counters[OPEN_COUNT]++;
	return aqs_close(memory);
}

static void run_then_open_from_actors(void)
{
	tracee_run_to_end();
	start_call(B, open_and_count);
	start_call(C, open_and_count);
}

static void create_file(void)
{
	tracee_start(nullptr, open_and_count);
	run_then_open_from_actors();
}

static void open_existing_file(void)
{
	start_call(A, open_and_count);
	tracee_start(nullptr, open_and_count);
	run_then_open_from_actors();
}

static void replace_dead_creator(void)
{
	start_call(A, open_and_block);
	tracee_start(nullptr, open_and_count);
	tracee_run_until_blocked();
	kill_actor(A);
	run_then_open_from_actors();
}

/* Give the file the state that it has if it was in use when the machine went down. */
static void damage_file(void)
{
	static constexpr off_t IN_USE_OFFSET = 40;
	static constexpr off_t MEMORY_OFFSET = 4096;
	const struct {
		uint32_t in_use, needs_repair;
		char boot_id[36];
	} fields = { .in_use = 1, .boot_id = "an earlier boot" };
	int fd = open(get_path(), O_WRONLY);

	MUST(pwrite(fd, &fields, sizeof(fields), IN_USE_OFFSET) == sizeof(fields));
	MUST(pwrite(fd, "\1", 1, MEMORY_OFFSET + offsetof(struct content, is_damaged)) == 1);
	MUST(!close(fd));
}

static void repair_file(void)
{
	MUST(!open_and_count());
	damage_file();
	tracee_start(nullptr, open_and_count);
	run_then_open_from_actors();
}

/* Grow the segment by one page, and check that its size covers memory that exists. */
static int grow_by_one_page(void)
{
	const struct aqs_segment_options options = { .path = get_path(),
						     .mode = 0600,
						     .size = 1,
						     .max_size = 1 << 20 };
	size_t old_size, size;
	void *memory;

	MUST(!aqs_open_segment(&options, &memory));
	MUST(!aqs_get_segment_size(memory, &old_size, nullptr) && old_size % 4096 == 1);
	((char *)memory)[old_size - 1] = 1;
	MUST(!aqs_grow_segment(memory, old_size + 4096));
	MUST(!aqs_get_segment_size(memory, &size, nullptr) && size >= old_size + 4096);
	((char *)memory)[size - 1] = 1;
	return aqs_close(memory);
}

static void grow_file(void)
{
	MUST(!grow_by_one_page());
	tracee_start(nullptr, grow_by_one_page);
	tracee_run_to_end();
	start_call(B, grow_by_one_page);
	start_call(C, grow_by_one_page);
}

static const struct scenario growth_scenarios[] = { SCENARIO(grow_file), {} };

static const struct scenario scenarios[] = {
	SCENARIO(create_file),
	SCENARIO(open_existing_file),
	SCENARIO(replace_dead_creator),
	SCENARIO(repair_file),
	{},
};

static void set_up(unsigned int flags)
{
	scratch_init_path();
	snprintf(get_path(), sizeof(shared->object), "%s", scratch_path);
}

static void tear_down(void)
{
	MUST(!open_and_count());
	MUST(shared->counters[INIT_COUNT] <= 1 + shared->checker.death_count);
	MUST(shared->counters[REPAIR_COUNT] <= 1 + shared->checker.death_count);
	MUST(!unlink(get_path()));
}

const struct suite suite_open = { scenarios, set_up, tear_down, false, nullptr };

static void tear_down_growth(void)
{
	MUST(!grow_by_one_page());
	MUST(!unlink(get_path()));
}

const struct suite suite_growth = { growth_scenarios, set_up, tear_down_growth, false, nullptr };
