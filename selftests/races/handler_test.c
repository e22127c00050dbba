// SPDX-License-Identifier: GPL-2.0-only
/*
 * A signal handler that uses read locks or releases permits, between every two instructions of a
 * call.  The processor's trap flag raises the signals, so these tests need x86.
 */
#include <aqs_inline.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "fixture.h"
#include "read_bucket.h"

[[maybe_unused]] static constexpr long TRAP_FLAG = 0x100;

static void (*step_action)(void);
static volatile sig_atomic_t is_stepping;
static int step_count;

/*
 * This replaces libc's function for libaqs too.  The vDSO repeats its read whenever a timer tick
 * intervenes, so it never returns if stepping through it takes longer than a tick.
 */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	return syscall(SYS_clock_gettime, clock, time);
}

static void handle_step(int signal_number, siginfo_t *info, void *context)
{
#if defined(__x86_64__) || defined(__i386__)
	greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];

	*flags = is_stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
#endif
	if (is_stepping && info->si_code != SI_TKILL) {
		step_count++;
		step_action();
	}
}

/* Call @function, with step_action() in a signal handler after each of its instructions. */
static int call_with_steps(int (*function)(void *object), void *object)
{
	int rc;

	is_stepping = true;
	raise(SIGTRAP);
	rc = function(object);
	is_stepping = false;
	return rc;
}

FIXTURE(handler)
{
	aqs_rwlock_t *locks;
};

SETUP_WITH_ACTORS(handler)
{
	struct sigaction action = { .sa_sigaction = handle_step, .sa_flags = SA_SIGINFO };

#if !defined(__x86_64__) && !defined(__i386__)
	SKIP(return, "needs the x86 trap flag");
#endif
	self->locks = actors_alloc(4 * sizeof(*self->locks));
	ASSERT_OK(aqs_init());
	ASSERT_OK(sigaction(SIGTRAP, &action, nullptr));
}

static aqs_rwlock_t *handler_lock;
static int expected_result;

static void try_read_and_unlock(void)
{
	int rc = aqs_rwlock_tryrdlock(handler_lock);

	MUST(rc == expected_result && (rc || !aqs_rwlock_rdunlock(handler_lock)));
}

static int try_write_and_unlock(aqs_rwlock_t *lock)
{
	return aqs_rwlock_trywrlock(lock) ?: aqs_rwlock_wrunlock(lock);
}

/* The holds are taken on one lock, on a second one, and again on the second. */
static void check_holds_survive(struct __test_metadata *_metadata, aqs_rwlock_t *locks)
{
	static const int lock_indices[] = { 0, 1, 1 };

	step_action = try_read_and_unlock;
	for (int i = 0; i < ARRAY_SIZE(lock_indices); i++) {
		aqs_rwlock_t *lock = &locks[lock_indices[i]];

		ASSERT_OK(call_with_steps(type_rdlock.acquire, lock));
		ASSERT_EQ(i ?: 1, aqs_rwlock_read_holds(lock));
		CALL_EXPECT(A, EBUSY, try_write_and_unlock, lock);
	}
	for (int i = ARRAY_SIZE(lock_indices); i--;) {
		CALL_EXPECT(A, EBUSY, try_write_and_unlock, &locks[lock_indices[i]]);
		ASSERT_OK(call_with_steps(type_rdlock.release, &locks[lock_indices[i]]));
	}
	for (int i = 0; i < 3; i++)
		CALL_OK(A, try_write_and_unlock, &locks[i]);
	ASSERT_LT(100, step_count);
}

TEST_F(handler, read_lock_leaves_the_interrupted_holds_intact)
{
	/* The handler takes each lock of the interrupted code, and then one of its own. */
	for (int i = 0; i < 3; i++) {
		handler_lock = &self->locks[i];
		check_holds_survive(_metadata, self->locks);
	}
}

TEST_F(handler, read_lock_leaves_colliding_holds_intact)
{
	for (int i = 0; i < 3; i++)
		assign_read_bucket(&self->locks[i], AQS_READ_RECORDS - 1, i);
	for (int i = 0; i < 3; i++) {
		handler_lock = &self->locks[i];
		check_holds_survive(_metadata, self->locks);
	}
}

TEST_F(handler, is_not_admitted_on_the_record_of_an_interrupted_attempt)
{
	handler_lock = self->locks;
	ASSERT_OK(aqs_rwlock_rdlock(handler_lock) ?: aqs_rwlock_rdunlock(handler_lock));
	CALL_OK(A, aqs_rwlock_wrlock, handler_lock);
	step_action = try_read_and_unlock;
	expected_result = EBUSY;
	ASSERT_RC(EBUSY, call_with_steps(type_rdlock.try_acquire, handler_lock));
	ASSERT_LT(20, step_count);
}

static bool is_writer_queued;

/* Once the interrupted call has counted itself, a writer queues, and then the handler reads. */
static void read_behind_writer(void)
{
	if (!((struct aqs_object *)handler_lock)->value || is_writer_queued)
		return;
	is_writer_queued = true;
	MUST(actor_is_blocked(START(A, aqs_rwlock_wrlock, handler_lock)));
	MUST(!aqs_rwlock_rdlock(handler_lock) && !aqs_rwlock_rdunlock(handler_lock));
}

TEST_F(handler, does_not_queue_behind_a_writer_that_waits_for_the_interrupted_call)
{
	handler_lock = self->locks;
	actor_spawn(A, true);
	ASSERT_OK(aqs_rwlock_rdlock(handler_lock) ?: aqs_rwlock_rdunlock(handler_lock));
	step_action = read_behind_writer;
	ASSERT_OK(call_with_steps(type_rdlock.acquire, handler_lock));
	ASSERT_TRUE(is_writer_queued);
	ASSERT_BLOCKED(A);
	ASSERT_OK(aqs_rwlock_rdunlock(handler_lock));
	ASSERT_RETURNS(A, 0);
}

static bool has_handler_read;

/* Read at the first instruction after the interrupted unlock has cleared its record's address. */
static void read_before_wakeup(void)
{
	__u64 lock_id = ((struct aqs_write_lock *)handler_lock)->id;
	int rc;

	if (aqs_get_bucket(aqs_internal_thread_page, lock_id)->address || has_handler_read)
		return;
	has_handler_read = true;
	rc = aqs_rwlock_rdlock_until(handler_lock, actors_make_deadline(10'000));
	MUST(!rc && !aqs_rwlock_rdunlock(handler_lock));
}

static int write_and_unlock(aqs_rwlock_t *lock)
{
	return aqs_rwlock_wrlock(lock) ?: aqs_rwlock_wrunlock(lock);
}

TEST_F(handler, wakes_the_writer_that_the_interrupted_unlock_has_yet_to_wake)
{
	handler_lock = self->locks;
	ASSERT_OK(aqs_rwlock_rdlock(handler_lock));
	START_QUEUED(A, write_and_unlock, handler_lock);
	step_action = read_before_wakeup;
	ASSERT_OK(call_with_steps(type_rdlock.release, handler_lock));
	ASSERT_TRUE(has_handler_read);
	ASSERT_RETURNS(A, 0);
}

static int read_count;

static void read_expecting_ownerdead(void)
{
	int rc;

	if (((struct aqs_object *)handler_lock)->owner != aqs_self())
		return;
	rc = aqs_rwlock_tryrdlock(handler_lock);
	MUST(rc == EOWNERDEAD && !aqs_rwlock_rdunlock(handler_lock));
	read_count++;
}

TEST_F(handler, learns_of_the_death_that_the_interrupted_call_is_recovering_from)
{
	handler_lock = self->locks;
	actor_spawn(A, true);
	CALL_OK(A, aqs_rwlock_wrlock, handler_lock);
	actor_die(A, DEATH_KILL);
	step_action = read_expecting_ownerdead;
	ASSERT_RC(EOWNERDEAD, call_with_steps(type_wrlock.try_acquire, handler_lock));
	ASSERT_LT(0, read_count);
}

static constexpr int32_t PERMIT_COUNT = 100'000;
static aqs_sem_t *handler_sem;

/* A release at every instruction would make each compare-and-exchange fail forever. */
static int release_phase;
static constexpr int RELEASE_PERIOD = 37;
static int released_count;

static void release_permit(void)
{
	if (step_count % RELEASE_PERIOD != release_phase)
		return;
	MUST(!aqs_sem_release(handler_sem, 1));
	released_count++;
}

static int acquire_and_release(void *sem)
{
	return aqs_sem_acquire(sem, 1) ?: aqs_sem_release(sem, 1);
}

TEST_F(handler, releases_permits_of_the_interrupted_semaphore)
{
	static const unsigned int flags[] = { 0, AQS_UNDO };
	int32_t available;

	handler_sem = NEW(aqs_sem_t);
	step_action = release_permit;
	for (int i = 0; i < ARRAY_SIZE(flags); i++) {
		released_count = 0;
		ASSERT_OK(aqs_sem_init(handler_sem, PERMIT_COUNT + 1, flags[i]));
		ASSERT_OK(aqs_sem_acquire(handler_sem, PERMIT_COUNT));
		for (release_phase = 0; release_phase < RELEASE_PERIOD; release_phase++) {
			step_count = 0;
			ASSERT_OK(call_with_steps(acquire_and_release, handler_sem));
		}
		ASSERT_LT(0, released_count);
		CALL_OK(A, aqs_sem_tryacquire, handler_sem, released_count + 1);
		CALL_EXPECT(A, EBUSY, aqs_sem_tryacquire, handler_sem, 1);
		ASSERT_OK(aqs_sem_available(handler_sem, &available));
		ASSERT_EQ(0, available);
	}
}

TEST_MAIN
