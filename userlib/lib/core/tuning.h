/* SPDX-License-Identifier: MIT */
/*
 * The constants that affect only speed.  spin.c and rwlock.h describe the policies that use them,
 * and `make bench-quick` measures their effect on real cores.
 */
#ifndef AQS_TUNING_H
#define AQS_TUNING_H

#include <stdint.h>

/* How long a thread spins before it sleeps: a few times the cost of sleeping and being woken. */
constexpr int64_t SPIN_NS = 50000;

/* The limit of a spin for a value on an oversubscribed CPU: about the cost of one sleep. */
constexpr int64_t OVERSUBSCRIBED_SPIN_NS = 10000;

/* After this many such spins in which the value did not change, a thread yields instead. */
constexpr unsigned int MAX_IDLE_SPINS = 64;

/* It then still spins in one of this many waits, to find out whether spinning is useful again. */
constexpr unsigned int WAITS_PER_IDLE_SPIN = 256;

/* How often a thread that waits for an event yields an oversubscribed CPU before it sleeps. */
constexpr int YIELD_COUNT = 16;

/* The range of the exponential backoff. */
constexpr int64_t MIN_PAUSE_NS = 32;
constexpr int64_t MAX_PAUSE_NS = 8192;

/* The time to move a cache line between two cores.  Threads that acquire faster should take turns. */
constexpr int64_t TRANSFER_NS = 80;

/* The time that a collision itself takes, which is a few transfers. */
constexpr int64_t COLLISION_NS = 4 * TRANSFER_NS;

/* How long one thread may keep using a saturated lock while others wait. */
constexpr int64_t TIME_SLICE_NS = 500000;

/* How long a writer excludes new readers before it releases the owner field and queues. */
constexpr int64_t DRAIN_NS = 5000;

/* Revoking the reader bias costs about as much as this many counted reads. */
constexpr uint32_t READS_BEFORE_BIAS = 512;

/* This is prime, so that a thread that reads several locks in rotation samples all of them. */
constexpr uint32_t READS_PER_SAMPLE = 61;

/* A bias that was not amortized stays off for this many times the duration of its revocation. */
constexpr int UNBIASED_FACTOR = 9;

#endif /* AQS_TUNING_H */
