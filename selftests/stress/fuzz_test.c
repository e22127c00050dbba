// SPDX-License-Identifier: GPL-2.0-only
/*
 * One user fuzzes the module's ioctls while another user's threads, the foreign threads, wait at
 * the same addresses.  Every fuzzer must exit, the kernel must log no warning, and the foreign
 * threads must be unaffected.
 *
 *   AQS_FUZZ_SECONDS	the duration
 *   AQS_SEED		the first fuzzer's seed; it repeats the choices, but not the scheduling
 */
#include <sys/prctl.h>
#include <sys/resource.h>

#include "cgroup.h"
#include "rng.h"
#include "fuzz.h"
#include "fixture.h"

thread_local unsigned int rng_state;

static long get_duration_seconds(void)
{
	return get_env_number("AQS_FUZZ_SECONDS", 4);
}

FIXTURE(fuzz)
{
	struct fuzz_run *fuzz_run;
	volatile struct aqs_object *lock, *cond, *count, *unused;
	volatile struct aqs_cyclic_barrier *barrier;
	char arena_snapshot[ARENA_PAGES * PAGE];
};

static int park_forever(void)
{
	return raw_ioctl(AQS_IOC_PARK, PARK_UNTIL(AQS_FOREVER));
}

static int get_pending_flags(void)
{
	return thread_page->permit | thread_page->interrupt;
}

SETUP_WITH_ACTORS(fuzz)
{
	char *arena;

	if (!os_is_test_vm())
		SKIP(return, "runs only in the test VM");

	/* A guard page at each end catches accesses that extend beyond the arena. */
	arena = (char *)os_map((ARENA_PAGES + 2) * PAGE, true) + PAGE;
	ASSERT_OK(mprotect(arena - PAGE, PAGE, PROT_NONE));
	ASSERT_OK(mprotect(arena + ARENA_PAGES * PAGE, PAGE, PROT_NONE));
	self->fuzz_run = os_map(sizeof(*self->fuzz_run), true);
	self->fuzz_run->arena = arena;
	self->lock = get_arena_address(arena, 0, 0);
	self->cond = get_arena_address(arena, 1, 0);
	self->barrier = get_arena_address(arena, 2, 0);
	self->unused = get_arena_address(arena, 2, 1);
	self->count = get_arena_address(arena, 3, 0);
	ASSERT_EQ(self->count, mmap((void *)self->count, PAGE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));

	for (int actor = A; actor <= E; actor++)
		CALL_OK(actor, raw_set_user, UID_B);
	for (int i = 0; i < NR_FOREIGN_THREADS; i++) {
		self->fuzz_run->foreign_ids[i] = actor_get_id(A + i);
		self->fuzz_run->foreign_pids[i] = actor_get_tid(A + i);
	}
	START_BLOCKED(B, raw_cond_wait, self->lock, self->cond, AQS_WAIT_INTERRUPTIBLE);
	CALL_OK(A, raw_take_ownership, self->lock);
	CALL_OK(A, raw_set_read_record, self->cond);
	CALL_OK(A, raw_set_undo_record, self->cond, 3);
	self->barrier->group.user_data = actor_get_id(A); /* a random id */
	CALL_OK(A, raw_member, self->barrier, AQS_VALUE_QUEUE, AQS_MEMBER_JOIN);
	START_BLOCKED(A, park_forever);
	START_BLOCKED(C, raw_arrive_and_wait, self->barrier, AQS_WAIT_INTERRUPTIBLE);
	START_BLOCKED(D, raw_wait, self->count, AQS_PREDICATE_COUNT, 1, AQS_WAIT_INTERRUPTIBLE);
	memcpy(self->arena_snapshot, arena, sizeof(self->arena_snapshot));
}

/* Reap the exited processes of @group, including orphans, and return whether none remains. */
static bool reap_process_group(pid_t group)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-group, &status, WNOHANG)) > 0)
		MUST(WIFEXITED(status) ?
			     !WEXITSTATUS(status) :
			     WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGALRM);
	return pid < 0;
}

static pid_t start_fuzzer(struct fuzz_run *fuzz_run, unsigned int seed)
{
	pid_t pid = fork();

	MUST(pid >= 0);
	setpgid(pid, 0);
	if (!pid) {
		cgroup_enter();
		MUST(!raw_set_user(UID_A) && !prctl(PR_SET_DUMPABLE, 1));
		run_fuzzer(fuzz_run, seed);
	}
	return pid;
}

TEST_F_TIMEOUT(fuzz, does_not_affect_another_user, get_duration_seconds() + TEST_TIMEOUT_DEFAULT)
{
	int64_t end_ns = os_get_time_ns(CLOCK_MONOTONIC) + get_duration_seconds() * NS_PER_SEC;
	struct fuzz_run *fuzz_run = self->fuzz_run;
	unsigned int first_seed = choose_seed(), seed = first_seed;
	long pinned_before = count_pinned_pages();

	TH_LOG("AQS_SEED=%u", first_seed);
	ASSERT_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	cgroup_create();
	do {
		pid_t group = start_fuzzer(fuzz_run, seed);

		for (int i = 0; i < 4; i++) {
			CALL_EXPECT(E, 0, raw_count, self->unused, AQS_COUNT_ANY_READER_FENCED);
			CALL_EXPECT(E, 3, raw_count, self->cond, AQS_COUNT_PERMITS);
			os_sleep_ns(10 * NS_PER_MS);
		}
		if (seed % 4 == 0)
			kill(-group, SIGKILL);
		ASSERT_TRUE(WAIT_UNTIL(reap_process_group(group)) && !fuzz_run->failed)
		TH_LOG("with AQS_SEED=%u", seed);
		seed++;
	} while (os_get_time_ns(CLOCK_MONOTONIC) < end_ns || fuzz_run->call_count < 5000);
	TH_LOG("%u fuzzers made %ld calls", seed - first_seed, fuzz_run->call_count);

	for (int nr = 0; nr <= _IOC_NRMASK; nr++) {
		ASSERT_EQ(atomic_load(&fuzz_run->tried[nr]), atomic_load(&fuzz_run->succeeded[nr]))
		TH_LOG("request %#x was always refused", nr);
	}
	AWAIT(count_pinned_pages() <= pinned_before);
	cgroup_remove();

	ASSERT_EQ(0, memcmp(self->arena_snapshot, fuzz_run->arena, sizeof(self->arena_snapshot)));
	for (int actor = A; actor <= D; actor++)
		ASSERT_BLOCKED(actor);
	CALL_EXPECT(E, 1, raw_count, self->cond, AQS_COUNT_COND_WAITERS);
	CALL_OK(E, raw_complete_round, self->barrier);
	ASSERT_RETURNS(C, 0);
	CALL_OK(C, get_pending_flags);
	CALL_OK(E, raw_ioctl, AQS_IOC_SIGNAL, self->cond);
	KILL_ACTOR(A);
	ASSERT_RETURNS(B, AQS_WOKE_RECOVER);
	CALL_OK(B, get_pending_flags);
}

TEST_MAIN
