/* Whether trainrun is the ranks' parent, and whether the supervision options can be honoured. */
#ifndef TRAINRUN_PLAN_SUPERVISION_H
#define TRAINRUN_PLAN_SUPERVISION_H

#include "planner.h"

/* Whether some trainrun is to be the parent of the ranks. */
bool supervision_applies(const struct planner *planner);
bool supervision_settle(struct planner *planner);

#endif
