/* Telling a bare script's user of the recipe for its framework. */
#ifndef TRAINRUN_PLAN_RECIPE_ADVICE_H
#define TRAINRUN_PLAN_RECIPE_ADVICE_H

#include "planner.h"

bool recipe_advice_plan(struct planner *planner);

#endif
