/* SPDX-License-Identifier: MIT */
/*
 * An ordered pipeline: jobs run on several threads, and are retired on the submitting thread in
 * the order of submission. The number of jobs in progress is bounded, and so is their memory.
 *
 * The submitting thread runs jobs while it waits, so a pipeline works even if no thread can be
 * created. The library and the command both compile this file.
 */
#ifndef FSVD_PIPELINE_H
#define FSVD_PIPELINE_H

#include <pthread.h>
#include <stdint.h>

#include "../../funksvd.h"

/* The first member of the caller's job structure. */
struct fsvd_job {
	struct fsvd_job *next;
	bool is_done;
};

/* The caller sets the first three members, and zeroes the others. */
struct fsvd_pipeline {
	void (*run)(struct fsvd_job *job);
	void (*retire)(struct fsvd_job *job); /* owns @job */
	uint32_t thread_limit;		      /* including the submitting thread */

	/* Used only by the submitting thread. */
	uint32_t job_count, thread_count;
	pthread_t threads[FUNKSVD_MAX_WORKERS];

	/* @lock protects the members below it, and those of each &struct fsvd_job. */
	pthread_mutex_t lock;
	pthread_cond_t job_submitted, job_done;
	struct fsvd_job *oldest, *next_to_run, *newest;
	bool is_stopping;
};

/* Queue @job, and retire an earlier job if the pipeline is full. */
void fsvd_pipeline_submit(struct fsvd_pipeline *pipeline, struct fsvd_job *job);

/* Retire all remaining jobs and join the threads. */
void fsvd_pipeline_finish(struct fsvd_pipeline *pipeline);

#endif /* FSVD_PIPELINE_H */
