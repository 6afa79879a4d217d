/* Asking the scheduler what the environment cannot tell, since it has changed after the job's start. */
#ifndef TRAINRUN_LAUNCH_JOB_QUERY_H
#define TRAINRUN_LAUNCH_JOB_QUERY_H

#include "trainrun/cluster/scheduler.h"

/* False where there is no scheduler, or no answer. */
bool job_query(const struct surroundings *job, struct job_state *state);
bool job_query_preempted(const struct surroundings *job);

#endif
