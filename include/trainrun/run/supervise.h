/* Starts this node's ranks, watches them, and leaves nothing behind. */
#ifndef TRAINRUN_RUN_SUPERVISE_H
#define TRAINRUN_RUN_SUPERVISE_H

#include "trainrun/machine/machine.h"
#include "trainrun/plan/ranks.h"

struct supervision {
    const struct rank_plan *ranks;
    size_t rank_count;
    const struct machine *machine; /* for the evidence in a report */

    double grace;        /* seconds from the request to stop until SIGKILL */
    double hang_timeout; /* seconds of silence from all ranks; 0 for no limit */
    int max_restarts;
    int stdin_rank; /* the rank, not the local rank, that reads our stdin; -1 for none */
    bool tag_output;
    const char *log_dir;    /* this run's own folder, which exists, or NULL; nodes may share it */
    const char *record_dir; /* the same, for the outcome of each rank and attempt as JSON */
    struct words secrets;   /* values that no report of ours may show */

    /* We are one task of an srun step. srun returns the highest status among its tasks, so a task that is
     * merely stopped by SIGTERM stays quiet and returns 1, and the failed rank's status wins. */
    bool srun_task;
    /* SIGUSR1 is the scheduler's warning: it is forwarded, and the ranks then have `grace` to checkpoint. */
    bool requeue;
};

/* Returns trainrun's exit status. `*warned` is set, and the status is 0, when the job ended by the
 * scheduler's warning with no failure and no cancellation.
 *
 * The signals that we forward, SIGCHLD, SIGCONT, SIGPIPE and SIGXFSZ are still blocked on return, so that a
 * late one cannot replace the status. Clear the mask in any process that is started afterwards. */
int supervise(const struct supervision *job, bool *warned);

#endif
