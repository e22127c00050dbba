// SPDX-License-Identifier: MIT
/*
 * A pipeline of three stages that generate numbers, filter out those that are not prime, and count
 * the rest.  On SIGINT the first stage stops, and the others finish the items that are queued.
 */
#include <aqs.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

constexpr int FILTER_COUNT = 3;
constexpr size_t QUEUE_CAPACITY = 64;

static aqs_queue_t *candidates, *primes;
static aqs_barrier_t start_barrier;
static aqs_thread_t generator_thread;

static aqs_queue_t *create_queue(void)
{
	aqs_queue_t *queue = malloc(aqs_queue_bytes(QUEUE_CAPACITY, sizeof(uint64_t)));

	CHECK(queue ? aqs_queue_init(queue, QUEUE_CAPACITY, sizeof(uint64_t), 0) : ENOMEM);
	return queue;
}

static bool is_prime(uint64_t number)
{
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

static void *filter_primes([[maybe_unused]] void *arg)
{
	/* The queue closes when its last producer leaves, so all must join before any leaves. */
	CHECK(aqs_queue_join(primes));
	CHECK(aqs_barrier_wait(&start_barrier, nullptr));
	for (uint64_t number; !aqs_queue_take(candidates, &number);)
		if (is_prime(number))
			CHECK(aqs_queue_put(primes, &number));
	CHECK(aqs_queue_leave(primes));
	return nullptr;
}

static void *count_primes(void *arg)
{
	uint64_t *prime_count = arg;
	uint64_t next_report = 100;

	for (uint64_t prime; !aqs_queue_take(primes, &prime);) {
		if (++*prime_count == next_report) {
			printf("%" PRIu64 " primes so far\n", *prime_count);
			next_report *= 10;
		}
	}
	return nullptr;
}

static void handle_sigint([[maybe_unused]] int signal_number)
{
	aqs_interrupt(generator_thread);
}

int main(void)
{
	pthread_t filter_threads[FILTER_COUNT], counter_thread;
	uint64_t number = 2, prime_count = 0;

	CHECK(aqs_init());
	CHECK(aqs_barrier_init(&start_barrier, FILTER_COUNT));
	candidates = create_queue();
	primes = create_queue();
	generator_thread = aqs_self();
	signal(SIGINT, handle_sigint);
	setlinebuf(stdout);
	CHECK(pthread_create(&counter_thread, nullptr, count_primes, &prime_count));
	for (int i = 0; i < FILTER_COUNT; i++)
		CHECK(pthread_create(&filter_threads[i], nullptr, filter_primes, nullptr));

	/* An interrupt ends only an _until call.  The other stages run until they get EPIPE. */
	while (!aqs_queue_put_until(candidates, &number, nullptr))
		number++;
	CHECK(aqs_queue_close(candidates));
	for (int i = 0; i < FILTER_COUNT; i++)
		CHECK(pthread_join(filter_threads[i], nullptr));
	CHECK(pthread_join(counter_thread, nullptr));
	printf("%" PRIu64 " primes below %" PRIu64 "\n", prime_count, number);
	return 0;
}
