/* --requeue. Only the batch script's own process knows when every node has checkpointed, so it requeues the
 * job, once. */
#ifndef TRAINRUN_LAUNCH_REQUEUE_H
#define TRAINRUN_LAUNCH_REQUEUE_H

#include "trainrun/job/job.h"
#include "trainrun/plan/plan.h"

int requeue_job(const struct surroundings *job, const char *reason);

/* Where the engine cannot carry the link, we stay as its parent all the same, and learn of the warning
 * through a file. */

/* The file in which the stage on this node notes the warning; NULL on an error. */
const char *requeue_create_warning_file(struct error *error);
/* In the stage. `path` may be NULL. */
void requeue_note_warning(const char *path);
struct job_end requeue_run_engine(const struct plan *plan);

#endif
