/* Starting the ranks that fall to this process, whether it planned them or is a stage. */
#ifndef TRAINRUN_LAUNCH_OWN_SHARE_H
#define TRAINRUN_LAUNCH_OWN_SHARE_H

#include "trainrun/job/job.h"

/* Execs the one rank, or supervises them all. `is_task` says that an engine of ours started us as a
 * scheduler's. */
struct job_end own_share_start(const struct job *job, bool is_task);

#endif
