/* While a job is supervised, its folder has a hidden file for --status: who supervises it, and the attempt as
 * it stands. A job that ends removes the file, so one that is left tells of a death. src/status/ reads it. */
#ifndef TRAINRUN_JOB_PROGRESS_H
#define TRAINRUN_JOB_PROGRESS_H

#include "outcome.h"

/* Start from {0}. */
struct progress {
    double next_look;
    size_t written; /* a digest of what the file says */
};

/* Rewrites the file if the ranks have changed. Returns when to call again, which is NEVER unless it was too
 * soon to look or the write failed. */
double progress_update(struct progress *progress, const struct job *job, int attempt,
                       const struct results *results);
void progress_end(const struct job *job);
/* For the relay of a supervisor that was killed. It renames the file, since another machine could not tell.
 */
void progress_note_death(const struct job *job);

#endif
