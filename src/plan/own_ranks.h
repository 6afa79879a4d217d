/* The ranks that this very process starts or becomes: the launchers `local` and `none`. */
#ifndef TRAINRUN_PLAN_OWN_RANKS_H
#define TRAINRUN_PLAN_OWN_RANKS_H

#include "planner.h"

bool own_ranks_plan(struct planner *planner);

#endif
