/* Supervising a job: starts its ranks, here or through an engine, watches them, and leaves nothing behind. */
#ifndef TRAINRUN_JOB_JOB_H
#define TRAINRUN_JOB_JOB_H

#include "trainrun/cluster/engine.h"
#include "trainrun/link/ticket.h"
#include "trainrun/node/layout.h"

/* The name of the process that is the ranks' parent. */
#define JOB_SUPERVISOR "rank-supervisor"

/* Why there is to be another attempt. */
struct setback {
    int attempt;        /* the next one's number */
    bool shrinks_batch; /* a device ran out of memory */
    bool has_restart;   /* one is left */
    bool lost_agent;
    bool is_rerun; /* there was no setback: the job has ended, and --watch starts it anew */
    int node;      /* where the last attempt first went wrong, among its nodes; or -1 */
};

struct sequel {
    const struct job *job; /* NULL ends the job */
    bool is_free;          /* the attempt counts as no restart */
    const char *news;      /* lines for the report, or NULL */
};

/* A job has either `ranks` or `engine`. */
struct job {
    const struct node_work *work; /* its folders exist */
    struct rank_plans ranks;
    struct {
        struct words argv; /* with the link's placeholder */
        struct engine_route route;
        int world_size;
    } engine;
    const struct ticket *ticket; /* where we are an agent of another trainrun, which is the head */

    const struct table *values;    /* the plan's, for the outcome; may be NULL */
    const struct machine *machine; /* for the evidence in a report */
    struct words secrets;          /* values that no log or report of ours may show */
    bool in_step;                  /* we are one task of a scheduler that has `signals_whole_step` */
    const struct surroundings *surroundings; /* after a requeue, the folder may hold earlier attempts */
    const char *watched_folder;              /* with --watch */

    /* NULL repeats the job as it is. It runs in the process that supervises, and may change its environment.
     */
    struct sequel (*plan_again)(void *planning, struct setback setback);
    void *planning;
};

static inline int job_first_rank(const struct job *job)
{
    return job->ranks.count ? job->ranks.items[0].rank : 0;
}

struct job_end {
    int status;
    bool warned;     /* by the scheduler, with no failure and no cancellation; the status is then 0 */
    bool terminated; /* TERM came from outside or an agent was lost, either of which may be a preemption */
};

/* Every signal that has a meaning is still blocked on return, so that a late one cannot replace the status.
 */
struct job_end job_supervise(const struct job *job);

#endif
