// SPDX-License-Identifier: GPL-2.0-only
/* Objects work in any writable memory, at any address, and need no destroy call. */
#include <sys/resource.h>
#include <sys/shm.h>

#include "fixture.h"

/* Each type is no larger than its pthread or sem_t equivalent on x86-64. */
#define ASSERT_LAYOUT(object, max_size) \
	static_assert(sizeof(object) <= (max_size) && alignof(object) == 8, #object)
ASSERT_LAYOUT(aqs_mutex_t, 40);
ASSERT_LAYOUT(aqs_cond_t, 48);
ASSERT_LAYOUT(aqs_rwlock_t, 56);
ASSERT_LAYOUT(aqs_barrier_t, 32);
ASSERT_LAYOUT(aqs_sem_t, 32);

EMPTY_FIXTURE(object);
ALL_TYPES(KIND_VARIANTS, object);

TEST_F(object, works_through_two_mappings)
{
	void *object = os_map(OBJECT_SIZE, true);
	void *alias = mremap(object, 0, OBJECT_SIZE, MREMAP_MAYMOVE);

	ASSERT_OK(type->init(object, test_variant.flags));
	ASSERT_OK(type->make_unavailable(object));
	CALL_EXPECT(A, EBUSY, type->try_acquire, alias);
	START_QUEUED(A, type->acquire, alias);
	START_QUEUED(B, type->acquire, object);
	ASSERT_EQ(2, COUNT_WAITERS(alias));
	ASSERT_OK(type->make_available(object));
	ASSERT_RETURNS(A, 0);
	CALL_OK(A, type->release, alias);
	ASSERT_RETURNS(B, 0);
}

static int acquire_and_reuse(void *object)
{
	int flags = MAP_FIXED | MAP_ANONYMOUS | MAP_PRIVATE;

	MUST(!type->acquire(object) && !type->release(object));
	if (rand() % 2 && !variant_has_processes())
		MUST(mmap(object, OBJECT_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0) == object);
	memset(object, 0xa5, OBJECT_SIZE);
	return 0;
}

/* This differs from robust futexes, which can write to a lock after its release. */
TEST_F(object, may_be_freed_while_its_releaser_returns)
{
	void *object = os_map(OBJECT_SIZE, variant_has_processes());
	char pattern[OBJECT_SIZE];

	memset(pattern, 0xa5, sizeof(pattern));
	for (int round = 0; round < 20; round++) {
		ASSERT_OK(type->init(object, test_variant.flags));
		ASSERT_OK(type->make_unavailable(object));
		START(A, acquire_and_reuse, object);
		if (round % 2)
			ASSERT_BLOCKED(A);
		ASSERT_OK(type->make_available(object));
		ASSERT_RETURNS(A, 0);
		ASSERT_OK(memcmp(object, pattern, sizeof(pattern)));
	}

	/* The death of a thread that used the object earlier does not write to it either. */
	KILL_ACTOR(A);
	ASSERT_OK(memcmp(object, pattern, sizeof(pattern)));
}

EMPTY_FIXTURE(memory);

static void *map_file(int fd, int flags, off_t offset)
{
	void *memory = mmap(nullptr, getpagesize(), PROT_READ | PROT_WRITE, flags, fd, offset);

	MUST(memory != MAP_FAILED);
	return memory;
}

static int create_file(void)
{
	int fd = memfd_create("objects", 0);

	MUST(!ftruncate(fd, 2 * getpagesize()));
	return fd;
}

static void *map_segment(void)
{
	int id = shmget(IPC_PRIVATE, OBJECT_SIZE, 0600);
	void *memory = shmat(id, nullptr, 0);

	MUST(!shmctl(id, IPC_RMID, nullptr));
	return memory;
}

TEST_F(memory, mutex_works_in_every_kind_of_memory)
{
	static aqs_mutex_t in_data;
	aqs_mutex_t on_stack = {};
	aqs_mutex_t *mutexes[] = {
		map_file(create_file(), MAP_SHARED, getpagesize()),
		map_segment(),
		/* The remaining mappings are private. */
		map_file(create_file(), MAP_PRIVATE, 0),
		(aqs_mutex_t *)sbrk(OBJECT_SIZE),
		&in_data,
		&on_stack,
	};

	for (int i = 0; i < ARRAY_SIZE(mutexes); i++) {
		actor_spawn(A, i < 2);
		CALL_OK(A, aqs_mutex_lock, mutexes[i]);
		actor_spawn(B, false);
		START_QUEUED(B, aqs_mutex_lock, mutexes[i]);
		actor_die(A, i < 2 ? DEATH_KILL : DEATH_THREAD_EXIT);
		ASSERT_RETURNS(B, EOWNERDEAD);
		actor_die(B, DEATH_THREAD_EXIT);
	}
}

TEST_F(memory, equal_offsets_or_addresses_in_other_memory_are_distinct)
{
	int fd = create_file();
	aqs_future_t *futures[] = {
		map_file(fd, MAP_SHARED, 0),
		map_file(fd, MAP_SHARED, getpagesize()),
		map_file(create_file(), MAP_SHARED, 0),
		os_map(OBJECT_SIZE, false),
	};

	/* Actor A has its own copy of the private mapping, at the same address. */
	START_BLOCKED(A, aqs_future_get, futures[3], nullptr);
	START_QUEUED(B, aqs_future_get, futures[0], nullptr);
	for (int i = 1; i < ARRAY_SIZE(futures); i++) {
		ASSERT_RC(0, COUNT_WAITERS(futures[i]));
		ASSERT_OK(aqs_future_complete(futures[i], 0));
	}
	ASSERT_BLOCKED(A);
	ASSERT_BLOCKED(B);
}

TEST_F(memory, holds_are_the_same_at_either_address)
{
	struct locks {
		aqs_mutex_t mutex;
		aqs_cond_t cond;
		aqs_rwlock_t rwlock;
	} *one = os_map(sizeof(*one), true), *other = mremap(one, 0, sizeof(*one), MREMAP_MAYMOVE);

	CALL_OK(A, aqs_mutex_lock, &one->mutex);
	START_QUEUED(A, aqs_cond_wait, &one->cond, &one->mutex);
	ASSERT_OK(aqs_mutex_lock(&one->mutex));
	ASSERT_OK(aqs_mutex_trylock(&other->mutex));
	ASSERT_OK(aqs_cond_signal(&other->cond));
	ASSERT_OK(aqs_mutex_unlock(&one->mutex));
	ASSERT_OK(aqs_mutex_unlock(&other->mutex));
	ASSERT_RETURNS(A, 0);

	/* Recovery from a dead reader finds the live one, which used the other address. */
	CALL_OK(A, aqs_rwlock_rdlock, &one->rwlock);
	CALL_OK(B, aqs_rwlock_rdlock, &other->rwlock);
	KILL_ACTOR(A);
	START_QUEUED(C, aqs_rwlock_wrlock, &one->rwlock);
	CALL_OK(B, aqs_rwlock_rdunlock, &other->rwlock);
	ASSERT_RETURNS(C, 0);
}

EMPTY_FIXTURE(alias);
KILL_VARIANT(alias, mutex, &type_mutex, 0);
KILL_VARIANT(alias, wrlock, &type_wrlock, 0);
KILL_VARIANT(alias, rdlock, &type_rdlock, 0);
KILL_VARIANT(alias, sem, &type_sem, 0);
KILL_VARIANT(alias, undo, &type_undo, 0);

TEST_F(alias, hold_is_released_through_other_mapping)
{
	void *object = os_map(OBJECT_SIZE, true);
	void *alias = mremap(object, 0, OBJECT_SIZE, MREMAP_MAYMOVE);

	ASSERT_OK(type->init(object, 0));
	ASSERT_OK(type->acquire(object));
	ASSERT_OK(type->release(alias));
	ASSERT_RC(type == &type_sem ? 0 : EPERM, type->release(object));
	CALL_OK(A, type->make_unavailable, object);
}

TEST_F(alias, hold_outlasts_its_mapping)
{
	void *object = os_map(OBJECT_SIZE, true);
	void *alias = mremap(object, 0, OBJECT_SIZE, MREMAP_MAYMOVE);

	ASSERT_OK(type->init(object, 0));
	CALL_OK(A, type->acquire, alias);
	CALL_OK(A, munmap, alias, OBJECT_SIZE);
	ASSERT_RC(EBUSY, (type == &type_rdlock ? &type_wrlock : type)->try_acquire(object));
}

static constexpr int OBJECT_COUNT = 100'000;

static int time_out_on_sampled_sems(aqs_sem_t *sems)
{
	for (int i = 0; i < OBJECT_COUNT; i += 40) {
		struct timespec deadline;
		int64_t ns = os_get_time_ns(CLOCK_MONOTONIC) + NS_PER_MS / 10;

		deadline = (struct timespec){ ns / NS_PER_SEC, ns % NS_PER_SEC };
		MUST(aqs_sem_acquire_until(&sems[i], 1, &deadline) == ETIMEDOUT);
	}
	return 0;
}

/* Modelled on Proton, which can run out of descriptors if each object needs one. */
TEST_F(memory, objects_cost_no_descriptor)
{
	aqs_mutex_t *mutexes = actors_alloc(OBJECT_COUNT * sizeof(*mutexes));
	aqs_sem_t *sems = actors_alloc(OBJECT_COUNT * sizeof(*sems));
	int descriptor_count, fd;

	ASSERT_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 }));
	ASSERT_OK(aqs_init());
	descriptor_count = os_count_descriptors();
	for (int i = 0; i < OBJECT_COUNT; i++)
		ASSERT_OK(aqs_mutex_lock(&mutexes[i]) ?: aqs_sem_init(&sems[i], 0, 0));
	ASSERT_OK(time_out_on_sampled_sems(sems));
	START_QUEUED(A, aqs_mutex_lock, &mutexes[OBJECT_COUNT / 2]);
	for (int i = OBJECT_COUNT; i--;)
		ASSERT_OK(aqs_mutex_unlock(&mutexes[i]) ?: aqs_sem_release(&sems[i], 1));
	ASSERT_RETURNS(A, 0);
	ASSERT_EQ(descriptor_count, os_count_descriptors());

	ASSERT_OK(aqs_sem_pollfd(&sems[0], 1, &fd));
	ASSERT_EQ(descriptor_count + 1, os_count_descriptors());
	ASSERT_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }));
	ASSERT_RC(EMFILE, aqs_sem_pollfd(&sems[0], 1, &fd));
}

TEST(init_rejects_invalid_arguments_without_writing)
{
	static const struct {
		const struct type *type;
		unsigned int flags;
	} valid_flags[] = {
		{ &type_mutex, AQS_FAIR | AQS_NO_REPAIR },
		{ &type_wrlock, AQS_FAIR | AQS_NO_REPAIR },
		{ &type_sem, AQS_FAIR | AQS_UNDO },
		{ &type_take, AQS_FAIR },
		{ &type_sync_lock, AQS_FAIR },
	};
	char *object = os_map(OBJECT_SIZE, false), pattern[OBJECT_SIZE];

	memset(pattern, 0xa5, sizeof(pattern));
	for (int i = 0; i < ARRAY_SIZE(valid_flags); i++) {
		memcpy(object, pattern, sizeof(pattern));
		for (unsigned int flag = 1; flag; flag <<= 1)
			if (!(flag & valid_flags[i].flags))
				ASSERT_RC(EINVAL, valid_flags[i].type->init(object, flag));
		ASSERT_RC(EINVAL, valid_flags[i].type->init(object + 4, 0));
		ASSERT_OK(memcmp(object, pattern, sizeof(pattern)));
		ASSERT_OK(valid_flags[i].type->init(object, valid_flags[i].flags));
	}
}

TEST_MAIN
