// SPDX-License-Identifier: GPL-2.0-only
/*
 * A process of mixed_test.c. FILE holds the shared objects.
 *
 * "peer FILE work" runs with two other peers. Each increments counters under every type of
 * synchronizer, and prints the totals.
 *
 * "peer FILE die" acquires every kind of hold, and exits without releasing any.
 *
 * "peer FILE recover" checks that the previous peer's death is reported, and then does the same as
 * "die".
 */
#include <aqs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static constexpr int PEER_COUNT = 3;
static constexpr int ROUNDS = 500;

struct shared {
	aqs_mutex_t mutex;
	aqs_cond_t sequence_changed;
	aqs_rwlock_t write_locked, read_locked;
	aqs_sem_t sem, undo;
	aqs_latch_t latch;
	aqs_barrier_t barrier;
	aqs_future_t future, claimed;
	aqs_sync_t sync;
	aqs_thread_t threads[PEER_COUNT];
	uint64_t queue[128];
	int32_t sequence, by_rwlock, by_sem, by_undo, by_sync, by_queue;
};

static int sync_lock(struct aqs_attempt *attempt)
{
	if (attempt->state)
		return EBUSY;
	attempt->state = attempt->arg;
	return 0;
}

static int sync_unlock(struct aqs_attempt *attempt)
{
	attempt->state -= attempt->arg;
	return 0;
}

static const struct aqs_rules rules = { sync_lock, sync_unlock, .shared = false };

#define CHECK(condition) ((condition) ? (void)0 : exit_with_failure(__LINE__, #condition))

[[noreturn]] static void exit_with_failure(int line, const char *condition)
{
	fprintf(stderr, "# mixed_peer.c:%d: failed: %s\n", line, condition);
	exit(1);
}

static int init_shared(void *mem, void *arg)
{
	struct shared *shared = mem;
	int32_t zero = 0;

	CHECK(aqs_queue_bytes(1, sizeof(zero)) <= sizeof(shared->queue));
	CHECK(!aqs_queue_init((aqs_queue_t *)shared->queue, 1, sizeof(zero), 0));
	CHECK(!aqs_queue_put((aqs_queue_t *)shared->queue, &zero));
	CHECK(!aqs_sem_init(&shared->sem, 1, 0) && !aqs_sem_init(&shared->undo, 1, AQS_UNDO));
	CHECK(!aqs_latch_init(&shared->latch, PEER_COUNT) &&
	      !aqs_barrier_init(&shared->barrier, PEER_COUNT));
	return aqs_sync_init(&shared->sync, 0, 0);
}

static void increment_counters(struct shared *shared, int32_t own_index)
{
	aqs_queue_t *queue = (aqs_queue_t *)shared->queue;
	int32_t token;

	CHECK(!aqs_mutex_lock(&shared->mutex));
	while (shared->sequence % PEER_COUNT != own_index)
		CHECK(!aqs_cond_wait_until(&shared->sequence_changed, &shared->mutex,
					   AQS_IN_MS(INT64_MAX)));
	shared->sequence++;
	CHECK(!aqs_cond_broadcast(&shared->sequence_changed) && !aqs_mutex_unlock(&shared->mutex));

	CHECK(!aqs_rwlock_wrlock(&shared->write_locked));
	token = ++shared->by_rwlock;
	CHECK(!aqs_rwlock_rdlock(&shared->write_locked) &&
	      !aqs_rwlock_wrunlock(&shared->write_locked));
	CHECK(!aqs_sem_acquire(&shared->sem, 1));
	shared->by_sem++;
	CHECK(!aqs_sem_release(&shared->sem, 1));
	CHECK(token == shared->by_rwlock && !aqs_rwlock_rdunlock(&shared->write_locked));

	CHECK(!aqs_sem_acquire(&shared->undo, 1));
	shared->by_undo++;
	CHECK(!aqs_sem_release(&shared->undo, 1));

	CHECK(!aqs_sync_acquire(&shared->sync, &rules, 1ULL << 40));
	shared->by_sync++;
	CHECK(!aqs_sync_release(&shared->sync, &rules, 1ULL << 40));

	CHECK(!aqs_queue_take(queue, &token));
	shared->by_queue = ++token;
	CHECK(!aqs_queue_put(queue, &token));
}

static void run_workload(struct shared *shared)
{
	uint64_t value;
	int32_t own_index;

	CHECK(!aqs_latch_join(&shared->latch) && !aqs_barrier_wait(&shared->barrier, &own_index));
	shared->threads[own_index] = aqs_self();
	for (int i = 0; i < ROUNDS; i++)
		increment_counters(shared, own_index);
	CHECK(!aqs_unpark(shared->threads[(own_index + 1) % PEER_COUNT]) && !aqs_park(nullptr));
	CHECK(!aqs_latch_count_down(&shared->latch) && !aqs_latch_wait(&shared->latch));

	CHECK(own_index || !aqs_future_complete(&shared->future, shared->threads[0]));
	CHECK(!aqs_future_get(&shared->future, &value) && value == shared->threads[0]);
	printf("%d %d %d %d %d %d, queue of %zu bytes\n", shared->sequence, shared->by_rwlock,
	       shared->by_sem, shared->by_undo, shared->by_sync, shared->by_queue,
	       aqs_queue_bytes(3, 5));
}

static void acquire_all(struct shared *shared, bool is_recovering)
{
	int rc = is_recovering ? EOWNERDEAD : 0;

	CHECK(aqs_mutex_lock(&shared->mutex) == rc &&
	      aqs_rwlock_wrlock(&shared->write_locked) == rc);
	CHECK(!aqs_rwlock_wrlock(&shared->read_locked) && !aqs_rwlock_rdlock(&shared->read_locked));
	CHECK(!aqs_rwlock_wrunlock(&shared->read_locked) && !aqs_sem_acquire(&shared->undo, 1));
	CHECK(aqs_future_tryget(&shared->claimed, nullptr) == (is_recovering ? EPIPE : EBUSY));
	CHECK(!aqs_future_claim(&shared->claimed));
}

int main(int argc, char **argv)
{
	void *mem;

	CHECK(argc == 3 &&
	      !aqs_open(argv[1], 0600, sizeof(struct shared), init_shared, nullptr, &mem));
	if (!strcmp(argv[2], "work"))
		run_workload(mem);
	else
		acquire_all(mem, !strcmp(argv[2], "recover"));
	return 0;
}
