// SPDX-License-Identifier: GPL-2.0-only
/* The queries about owners, readers, waiters, flags and capacities. */
#include "fixture.h"

static bool has_waiter(void *object, int actor)
{
	aqs_thread_t thread = actor_get_id(actor);
	bool found;

	if (type == &type_mutex)
		MUST(!aqs_mutex_has_waiter(object, thread, &found));
	else if (type == &type_sem)
		MUST(!aqs_sem_has_waiter(object, thread, &found));
	else if (type == &type_sync_lock)
		MUST(!aqs_sync_has_waiter(object, thread, &found));
	else
		MUST(!aqs_rwlock_has_waiter(object, thread, &found));
	return found;
}

EMPTY_FIXTURE(waiter);
KIND_VARIANTS(waiter, mutex, &type_mutex, 0);
KIND_VARIANTS(waiter, wrlock, &type_wrlock, AQS_NO_REPAIR);
KIND_VARIANTS(waiter, rdlock, &type_rdlock, AQS_FAIR);
KIND_VARIANTS(waiter, sem, &type_sem, AQS_FAIR);
KIND_VARIANTS(waiter, sync_lock, &type_sync_lock, 0);

TEST_F(waiter, only_queued_threads_are_found)
{
	void *object = create_object();

	ASSERT_OK(type->make_unavailable(object));
	ASSERT_FALSE(has_waiter(object, A));
	START_QUEUED(A, type->acquire_until, object, nullptr);
	ASSERT_TRUE(has_waiter(object, A));
	ASSERT_FALSE(has_waiter(object, B));
	START_QUEUED(B, type->acquire, object);
	INTERRUPT_ACTOR(A);
	ASSERT_FALSE(has_waiter(object, A));
	ASSERT_TRUE(has_waiter(object, B));
	ASSERT_OK(type->make_available(object));
	ASSERT_RETURNS(B, 0);
	ASSERT_FALSE(has_waiter(object, B));
	ASSERT_EQ(test_variant.flags, aqs_get_flags(object));
}

EMPTY_FIXTURE(query);
KIND_VARIANTS(query, by, nullptr, 0);

TEST_F(query, signal_moves_waiter_from_condition_to_mutex)
{
	aqs_mutex_t *mutex = NEW(aqs_mutex_t);
	aqs_cond_t *cond = NEW(aqs_cond_t);
	bool on_cond, on_mutex;

	CALL_OK(A, aqs_mutex_lock, mutex);
	START_QUEUED(A, aqs_cond_wait, cond, mutex);
	ASSERT_OK(aqs_mutex_lock(mutex));
	for (int signal_count = 0; signal_count < 2; signal_count++) {
		ASSERT_OK(aqs_cond_has_waiter(cond, actor_get_id(A), &on_cond));
		ASSERT_OK(aqs_mutex_has_waiter(mutex, actor_get_id(A), &on_mutex));
		ASSERT_EQ(!signal_count, on_cond);
		ASSERT_EQ(signal_count, on_mutex);
		ASSERT_OK(aqs_cond_signal(cond));
	}
	ASSERT_RC(EINVAL, aqs_mutex_has_waiter(mutex, 0, &on_mutex));
}

static unsigned int count_readers(aqs_rwlock_t *lock)
{
	unsigned int count;

	MUST(!aqs_rwlock_count_readers(lock, &count));
	return count;
}

static int read_repeatedly(aqs_rwlock_t *lock)
{
	for (int i = 0; i < 10000; i++)
		MUST(!aqs_rwlock_rdlock(lock) && !aqs_rwlock_rdunlock(lock));
	return aqs_rwlock_rdlock(lock);
}

TEST_F(query, rwlock_reports_live_readers_and_its_writer)
{
	aqs_rwlock_t *lock = NEW(aqs_rwlock_t);

	ASSERT_EQ(0, count_readers(lock));
	CALL_OK(A, aqs_rwlock_rdlock, lock);
	CALL_OK(A, aqs_rwlock_rdlock, lock);
	/* So many reads bias the lock, after which its value does not count the readers. */
	CALL_OK(B, read_repeatedly, lock);
	START_QUEUED(C, aqs_rwlock_wrlock, lock);
	START_QUEUED(D, aqs_rwlock_rdlock, lock);
	ASSERT_EQ(2, count_readers(lock));
	ASSERT_EQ(0, aqs_rwlock_get_owner(lock));

	KILL_ACTOR(A);
	ASSERT_EQ(1, count_readers(lock));
	CALL_OK(B, aqs_rwlock_rdunlock, lock);
	ASSERT_RETURNS(C, 0);
	ASSERT_BLOCKED(D);
	ASSERT_EQ(0, count_readers(lock));
	ASSERT_EQ(actor_get_id(C), aqs_rwlock_get_owner(lock));
	CALL_OK(C, aqs_rwlock_wrunlock, lock);
	ASSERT_RETURNS(D, 0);
	ASSERT_EQ(0, aqs_rwlock_get_owner(lock));
}

TEST_F(query, peek_copies_the_oldest_item_and_leaves_it)
{
	aqs_queue_t *queue = actors_alloc(OBJECT_SIZE);
	int *item = NEW(int);

	ASSERT_RC(EINVAL, aqs_queue_peek(queue, item));
	ASSERT_OK(aqs_queue_init(queue, 3, sizeof(int), AQS_FAIR));
	ASSERT_EQ(AQS_FAIR, aqs_get_flags(queue));
	ASSERT_EQ(3, aqs_queue_get_capacity(queue));
	ASSERT_EQ(sizeof(int), aqs_queue_get_item_size(queue));
	CALL_EXPECT(A, EBUSY, aqs_queue_peek, queue, item);

	/* The positions go around the ring several times. */
	ASSERT_OK(aqs_queue_put(queue, &(int){ 0 }));
	for (int i = 0; i < 8; i++) {
		ASSERT_OK(aqs_queue_put(queue, &(int){ i + 1 }));
		CALL_OK(A, aqs_queue_peek, queue, item);
		ASSERT_EQ(i, *item);
		ASSERT_EQ(1, aqs_queue_get_remaining_capacity(queue));
		*item = -1;
		ASSERT_OK(aqs_queue_take(queue, item));
		ASSERT_EQ(i, *item);
	}

	CALL_OK(A, aqs_queue_join, queue);
	KILL_ACTOR(A);
	ASSERT_OK(aqs_queue_peek(queue, item));
	ASSERT_OK(aqs_queue_take(queue, item));
	ASSERT_RC(EPIPE, aqs_queue_peek(queue, item));
}

TEST(objects_report_their_init_arguments)
{
	aqs_barrier_t barrier = AQS_BARRIER_INIT(5);
	aqs_sem_t sem = AQS_SEM_INIT(-1, AQS_UNDO | AQS_FAIR);

	ASSERT_EQ(5, aqs_barrier_get_parties(&barrier));
	ASSERT_OK(aqs_barrier_break(&barrier));
	ASSERT_EQ(0, aqs_get_flags(&barrier));
	ASSERT_EQ(AQS_UNDO | AQS_FAIR, aqs_get_flags(&sem));
}

TEST_MAIN
