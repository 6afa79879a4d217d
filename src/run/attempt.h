/* How one attempt at the job went, and the two ways of telling it: a report for people, an outcome file for
 * programs. */
#ifndef TRAINRUN_RUN_ATTEMPT_H
#define TRAINRUN_RUN_ATTEMPT_H

#include "ranks.h"

enum verdict {
    VERDICT_FINISHED, /* nothing has gone wrong */
    VERDICT_FAILED,   /* a rank failed */
    VERDICT_HUNG,     /* all ranks fell silent */
    VERDICT_STOPPED,  /* a signal asked us to stop */
    VERDICT_WARNED,   /* the scheduler's warning came */
    VERDICT_BROKEN,   /* we could not start a rank */
};

struct attempt {
    int number; /* from 0 */
    enum verdict verdict;
    double decided;     /* when the verdict fell */
    size_t culprit;     /* VERDICT_FAILED: an index into the ranks */
    int stop_signal;    /* VERDICT_STOPPED */
    struct error error; /* VERDICT_BROKEN */
    double *last_heard; /* VERDICT_HUNG: for each rank, 0 for never */
    long oom_kills;     /* the cgroup's count at the start */
    double allowed;     /* the seconds that passed between the request to stop and SIGKILL; else 0 */
    bool stuck;         /* something outlived SIGKILL */
};

/* Lines for stderr; "" where there is nothing to say. */
const char *attempt_report(const struct attempt *attempt, const struct ranks *ranks,
                           const struct output *output);
/* What to say of a /dev/shm that is too small, or NULL. */
const char *attempt_shm_advice(const struct machine *machine);

struct cJSON;

/* Adds the attempt to `*outcome`, which starts as NULL, and replaces the file in the job's record_dir. */
bool attempt_record(struct cJSON **outcome, const struct attempt *attempt, const struct ranks *ranks,
                    int status, struct error *error);

#endif
