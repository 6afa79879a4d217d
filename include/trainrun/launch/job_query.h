/* Asking the scheduler what the environment cannot tell. */
#ifndef TRAINRUN_LAUNCH_JOB_QUERY_H
#define TRAINRUN_LAUNCH_JOB_QUERY_H

#include "trainrun/cluster/scheduler.h"

/* The scheduler's own text on a task's step, or else on the job; or NULL. */
const char *job_query_text(const struct surroundings *job);
/* False where there is no scheduler, or no answer. */
bool job_query(const struct surroundings *job, struct job_state *state);
/* After `job_query` has failed: whether the scheduler itself says that it has no such job. */
bool job_query_is_forgotten(const struct surroundings *job);
bool job_query_preempted(const struct surroundings *job);

#endif
