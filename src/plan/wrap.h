/* --wrap and --wrap-ranks, and the recipe's keys for them. */
#ifndef TRAINRUN_PLAN_WRAP_H
#define TRAINRUN_PLAN_WRAP_H

#include "planner.h"

bool wrap_settle(struct planner *planner);
/* Whether --wrap stands in for the recipe's wrapper. The recipe's `wrap_ranks` was meant for that one. */
bool wrap_replaces_recipes(const struct planner *planner);

#endif
