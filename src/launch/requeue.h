/* --requeue. Only the batch script's own process knows when every node has checkpointed, so it stays as the
 * engine's parent and requeues the job once, after the engine has ended. */
#ifndef TRAINRUN_LAUNCH_REQUEUE_H
#define TRAINRUN_LAUNCH_REQUEUE_H

#include "trainrun/plan/plan.h"

/* The file in which the stage on this node notes the warning; NULL on an error. */
const char *requeue_create_warning_file(struct error *error);
/* In the stage. `path` may be NULL. */
void requeue_note_warning(const char *path);
/* Runs the engine as a child, and returns its status. */
int requeue_run_engine(const struct plan *plan, bool *warned);
int requeue_job(const struct surroundings *job);

#endif
