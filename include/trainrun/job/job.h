/* Supervising a job: starts this node's ranks, watches them, and leaves nothing behind. */
#ifndef TRAINRUN_JOB_JOB_H
#define TRAINRUN_JOB_JOB_H

#include "trainrun/node/layout.h"

struct job {
    const struct node_work *work; /* its folders exist */
    struct rank_plans ranks;
    const struct machine *machine; /* for the evidence in a report */
    struct words secrets;          /* values that no log or report of ours may show */
    bool in_step;                  /* we are one task of a scheduler that has `signals_whole_step` */
};

/* Returns trainrun's exit status. `*warned` is set, and the status is 0, when the job ended by the
 * scheduler's warning with no failure and no cancellation.
 *
 * Every signal that has a meaning is still blocked on return, so that a late one cannot replace the status.
 */
int job_supervise(const struct job *job, bool *warned);

#endif
