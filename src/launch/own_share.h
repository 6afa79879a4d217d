/* Starting the ranks that fall to this process, whether it planned them or is a stage. */
#ifndef TRAINRUN_LAUNCH_OWN_SHARE_H
#define TRAINRUN_LAUNCH_OWN_SHARE_H

#include "trainrun/cluster/scheduler.h"
#include "trainrun/node/layout.h"

/* Execs the one rank, or supervises them all. `step` is the scheduler whose task we are, where an engine of
 * ours started us; else NULL. `*warned` is set where the scheduler's warning ended the ranks. */
int own_share_start(const struct node_work *work, struct rank_plans ranks, const struct scheduler *step,
                    const struct machine *machine, bool *warned);

#endif
