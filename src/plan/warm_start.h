/* Where --warm and --watch apply. Whether the worker can be forked is found out where its ranks start. */
#ifndef TRAINRUN_PLAN_WARM_START_H
#define TRAINRUN_PLAN_WARM_START_H

#include "planner.h"

/* Once the engine is chosen. */
bool warm_start_settle(struct planner *planner);
/* Once the worker is known. */
bool warm_start_plan_watch(struct planner *planner);

#endif
