/* Joins the coordinator to an agent in the same process: what the agent sees becomes events, and commands
 * become calls. relay.c forks this process, and tells why. */
#ifndef TRAINRUN_JOB_LINK_H
#define TRAINRUN_JOB_LINK_H

#include "trainrun/job/job.h"

struct link_ends {
    int relay;         /* gives one byte for each signal to the first process, and ends when that one dies */
    int signals;       /* a signalfd for our own */
    bool shares_stdin; /* the work's stdin_rank may read it */
};

/* As job_supervise. The caller has blocked the signals and made us a subreaper. */
int link_run(const struct job *job, struct link_ends ends, bool *warned);

#endif
