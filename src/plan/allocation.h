/* What a job's shell holds, where its variables do not say. */
#ifndef TRAINRUN_PLAN_ALLOCATION_H
#define TRAINRUN_PLAN_ALLOCATION_H

#include "planner.h"

/* Asks the scheduler if need be, corrects `job`, and unsets what another job left in the environment. */
bool allocation_confirm(struct planner *planner, struct surroundings *job);

#endif
