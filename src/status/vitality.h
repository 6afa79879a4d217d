/* Whether the supervisor that wrote a progress file is still there, and whether another will follow it. */
#ifndef TRAINRUN_STATUS_VITALITY_H
#define TRAINRUN_STATUS_VITALITY_H

#include "trainrun/cluster/surroundings.h"

/* From the least to the most telling, where the supervisors of one job differ. */
enum vitality { VITALITY_ENDED, VITALITY_REQUEUED, VITALITY_UNKNOWN, VITALITY_DIED, VITALITY_RUNNING };

struct supervisor {
    const char *host;
    int pid;
    const char *birth, *boot, *pid_namespace; /* as in process/inspection.h */
    struct surroundings job;                  /* only the scheduler, the job's names and its requeues */
};

const char *vitality_name(enum vitality vitality);
/* Neither ended nor requeued. `why` gets the evidence, unless it is running. */
enum vitality vitality_of(const struct supervisor *supervisor, const char **why);
/* Ended or requeued, for a job whose last attempt was cut short. `why` gets the scheduler's evidence, if any.
 */
enum vitality vitality_after_attempt(const struct surroundings *job, bool was_warned, const char **why);
/* Whether it has this machine's name, but pids that mean nothing to us, as in a container or after a restart.
 */
bool vitality_has_foreign_pids(const struct supervisor *supervisor);

#endif
