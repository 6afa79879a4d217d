/* --wrap and --wrap-ranks, and the recipe's keys for them. */
#ifndef TRAINRUN_PLAN_WRAP_H
#define TRAINRUN_PLAN_WRAP_H

#include "planner.h"

bool wrap_settle(struct planner *planner);

#endif
