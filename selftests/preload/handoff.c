// SPDX-License-Identifier: GPL-2.0-only
/*
 * A plain pthread program that must work beside other preloads, under sanitizers and with a plug-in.
 * Two threads alternately acquire each kind of object, and then a timed wait expires.
 *
 * Usage: handoff [PLUGIN]
 *
 * PLUGIN is this file built as a shared object.  It is loaded with RTLD_DEEPBIND, and one of the two
 * threads then runs its copy of the code.
 */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

constexpr int ROUNDS = 200;

/* Each plain counter is protected by one kind of object only. */
struct shared_state {
	atomic_int thread_count;
	pthread_mutex_t mutex;
	pthread_cond_t cond;
	pthread_rwlock_t rwlock;
	pthread_barrier_t barrier;
	sem_t sem;
	int handoff_count, write_count, sem_count;
};

void *run_rounds(void *arg);

static struct timespec get_deadline(int seconds, long nanoseconds)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	nanoseconds += time.tv_nsec;
	return (struct timespec){ time.tv_sec + seconds + nanoseconds / 1000000000,
				  nanoseconds % 1000000000 };
}

void *run_rounds(void *arg)
{
	struct shared_state *state = arg;
	struct timespec deadline = get_deadline(600, 0);
	int index = state->thread_count++, rc = 0;

	for (int i = 0; i < ROUNDS; i++) {
		rc |= pthread_mutex_lock(&state->mutex);
		while (!rc && state->handoff_count % 2 != index)
			rc = pthread_cond_timedwait(&state->cond, &state->mutex, &deadline);
		state->handoff_count++;
		rc |= pthread_cond_signal(&state->cond) | pthread_mutex_unlock(&state->mutex);

		rc |= pthread_rwlock_wrlock(&state->rwlock);
		state->write_count++;
		rc |= pthread_rwlock_unlock(&state->rwlock);

		rc |= sem_wait(&state->sem);
		state->sem_count++;
		rc |= sem_post(&state->sem);
		assert(!rc);
	}
	pthread_barrier_wait(&state->barrier);
	return nullptr;
}

/* With libfaketime, the wait must follow the clock that the program sees. */
static void check_timeout(struct shared_state *state)
{
	struct timespec deadline = get_deadline(0, 50000000), now;
	int rc = pthread_mutex_lock(&state->mutex);

	while (!rc)
		rc = pthread_cond_timedwait(&state->cond, &state->mutex, &deadline);
	now = get_deadline(0, 0);
	assert(rc == ETIMEDOUT && now.tv_sec >= deadline.tv_sec);
	pthread_mutex_unlock(&state->mutex);
}

int main(int argc, char **argv)
{
	static struct shared_state state;
	void *(*thread_function)(void *arg) = run_rounds;
	pthread_t thread;

	if (argc > 1)
		thread_function = dlsym(dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND), "run_rounds");
	if (!thread_function || pthread_cond_init(&state.cond, nullptr) ||
	    pthread_barrier_init(&state.barrier, nullptr, 2) || sem_init(&state.sem, false, 1) ||
	    pthread_create(&thread, nullptr, thread_function, &state))
		return 1;
	run_rounds(&state);
	assert(state.write_count == 2 * ROUNDS && state.sem_count == 2 * ROUNDS);
	pthread_join(thread, nullptr);
	check_timeout(&state);
	return 0;
}
