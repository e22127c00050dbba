// SPDX-License-Identifier: MIT
#include "pipeline.h"

#define JOBS_PER_THREAD 4

/* The caller holds @pipeline->lock, which is released while the job runs. */
static void run_next_job(struct fsvd_pipeline *pipeline)
{
	struct fsvd_job *job = pipeline->next_to_run;

	pipeline->next_to_run = job->next;
	pthread_mutex_unlock(&pipeline->lock);
	pipeline->run(job);
	pthread_mutex_lock(&pipeline->lock);
	job->is_done = true;
	pthread_cond_signal(&pipeline->job_done);
}

static void *run_thread(void *arg)
{
	struct fsvd_pipeline *pipeline = arg;

	pthread_mutex_lock(&pipeline->lock);
	while (!pipeline->is_stopping) {
		if (pipeline->next_to_run)
			run_next_job(pipeline);
		else
			pthread_cond_wait(&pipeline->job_submitted, &pipeline->lock);
	}
	pthread_mutex_unlock(&pipeline->lock);
	return nullptr;
}

static void retire_oldest_job(struct fsvd_pipeline *pipeline)
{
	struct fsvd_job *job;

	pthread_mutex_lock(&pipeline->lock);
	job = pipeline->oldest;
	while (!job->is_done) {
		if (pipeline->next_to_run)
			run_next_job(pipeline);
		else
			pthread_cond_wait(&pipeline->job_done, &pipeline->lock);
	}
	pipeline->oldest = job->next;
	pthread_mutex_unlock(&pipeline->lock);
	pipeline->job_count--;
	pipeline->retire(job);
}

void fsvd_pipeline_submit(struct fsvd_pipeline *pipeline, struct fsvd_job *job)
{
	*job = (struct fsvd_job){};
	pthread_mutex_lock(&pipeline->lock);
	if (pipeline->oldest)
		pipeline->newest->next = job;
	else
		pipeline->oldest = job;
	pipeline->newest = job;
	pipeline->next_to_run = pipeline->next_to_run ?: job;
	pthread_mutex_unlock(&pipeline->lock);
	pthread_cond_signal(&pipeline->job_submitted);

	/* Each job but the first may start a thread, so a single job starts none. */
	if (pipeline->job_count++ && pipeline->thread_count + 1 < pipeline->thread_limit &&
	    !pthread_create(&pipeline->threads[pipeline->thread_count], nullptr, run_thread,
			    pipeline))
		pipeline->thread_count++;
	if (pipeline->job_count >= JOBS_PER_THREAD * (pipeline->thread_count + 1))
		retire_oldest_job(pipeline);
}

void fsvd_pipeline_finish(struct fsvd_pipeline *pipeline)
{
	while (pipeline->job_count)
		retire_oldest_job(pipeline);
	pthread_mutex_lock(&pipeline->lock);
	pipeline->is_stopping = true;
	pthread_mutex_unlock(&pipeline->lock);
	pthread_cond_broadcast(&pipeline->job_submitted);
	while (pipeline->thread_count)
		pthread_join(pipeline->threads[--pipeline->thread_count], nullptr);
}
