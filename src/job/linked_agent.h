/* An agent whose coordinator is in another trainrun, the head. It runs one attempt, says what happens, and
 * does what it is told. Cut off from the head, it kills its ranks. */
#ifndef TRAINRUN_JOB_LINKED_AGENT_H
#define TRAINRUN_JOB_LINKED_AGENT_H

#include "relay.h"
#include "trainrun/job/job.h"

/* As attempts_run. The status is 0 whatever the ranks did, or the engine would cut the others' grace short.
 */
struct job_end linked_agent_run(const struct job *job, struct relay_ends ends);

#endif
