/* Runs a job's attempts: the coordinator decides, a crew acts, and this carries events and commands between
 * them. */
#ifndef TRAINRUN_JOB_ATTEMPTS_H
#define TRAINRUN_JOB_ATTEMPTS_H

#include "relay.h"
#include "trainrun/job/job.h"

/* The caller has blocked the signals and made us a subreaper. */
struct job_end attempts_run(const struct job *job, struct relay_ends ends);

#endif
