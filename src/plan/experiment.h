/* The recipe that repeats a run: the whole merged recipe, with the values that this run used. */
#ifndef TRAINRUN_PLAN_EXPERIMENT_H
#define TRAINRUN_PLAN_EXPERIMENT_H

#include "planner.h"

/* Does nothing unless the run is recorded. */
bool experiment_plan(struct planner *planner);

#endif
